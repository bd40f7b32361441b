"""Which caption belongs to which image."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from pathlib import Path

from recap.data.fields import names_an_image
from recap.data.folders.entries import Entry, Problem
from recap.data.folders.index import Index
from recap.data.folders.names import Wanted, folded, match_names
from recap.data.folders.scan import VIDEO_SUFFIXES, Directory, stem
from recap.data.folders.sidecars import is_json, read_sidecar
from recap.errors import UsageError

_NAME_MISMATCH = Problem("name_mismatch", "the names differ in case or in how accents are stored")


class Pairing:
    """Images, to which captions are attached one source at a time."""

    def __init__(self, directories: Iterable[Directory], videos: Iterable[Directory] = ()) -> None:
        self.images = {
            directory.path: [
                Entry(
                    directory.prefix + stem(name), directory.path + name, concept=directory.concept
                )
                for name in directory.images
            ]
            for directory in directories
            if directory.images
        }
        self.others: list[Entry] = []
        """Captions with no image, and further rows for an image that has one."""
        self._captioned_beside: set[str] = set()
        self._videos = {folded(stem(name)): name for each in videos for name in each.videos}

    def entries(self) -> Iterator[Entry]:
        return chain(self._images(), self.others)

    @property
    def has_pairs(self) -> bool:
        return any(entry.source for entry in self._images())

    def attach_beside(self, directory: Directory) -> None:
        """Pair the sidecars of a directory with the images in it."""
        exact: dict[str, list[Entry]] = defaultdict(list)
        loose: dict[str, list[Entry]] = defaultdict(list)
        for entry, name in zip(self.images[directory.path], directory.images, strict=True):
            exact[stem(name)].append(entry)
        groups = _sidecars_by_stem(directory)
        self._attach_named_in_full(directory, groups, exact)
        for name in exact.keys() - groups.keys():
            loose[folded(name)] += exact[name]
        for name, files in groups.items():
            near = loose.pop(folded(name), []) if loose else []
            if owners := exact.get(name, []) + near:
                self._captioned_beside.add(directory.path)
            self._attach_sidecar(directory, files, owners)
            for entry in near:
                entry.problems += (_NAME_MISMATCH,)

    def _attach_named_in_full(
        self, directory: Directory, groups: dict[str, list[str]], images: dict[str, list[Entry]]
    ) -> None:
        """Pair `a.png.txt` with `a.png`, and take both out of those that are yet to be paired."""
        for name in [name for name in groups if "." in name and name not in images]:
            namesakes = images.get(stem(name), [])
            owners = [entry for entry in namesakes if _is_named_in_full(groups[name][0], entry)]
            if owners and stem(name) in groups:  # which trainers read in its place
                groups[stem(name)] += groups.pop(name)
            elif owners:
                self._captioned_beside.add(directory.path)
                self._attach_sidecar(directory, groups.pop(name), owners)
                images[stem(name)] = [entry for entry in namesakes if not entry.source]

    def attach_apart(self, directories: Iterable[Directory]) -> None:
        """Pair sidecars with the images of folders that have none of their own."""
        sidecars = [
            (directory, name, files)
            for directory in directories
            for name, files in _sidecars_by_stem(directory).items()
        ]
        images = list(self._images(without=self._captioned_beside)) if sidecars else []
        stems = {folded(entry.key.rpartition("/")[2]) for entry in images}
        wanted = [  # `a.png.txt` is for `a.png`, unless there is an `a.png.jpg`
            Wanted(d.prefix + name) if folded(name) in stems else _wanted(name, d.prefix)
            for d, name, _ in sidecars
        ]
        matches = match_names(wanted, images)
        for (directory, _, files), owners in zip(sidecars, matches, strict=True):
            for entry in owners:
                if entry.source:
                    raise _two_sources(entry, entry.source, directory.path + files[0])
            self._attach_sidecar(directory, files, owners)

    def attach_index(self, index: Index, prefix: str, overrides: bool) -> None:
        """Pair the rows of an index whose own folder is `prefix`."""
        source, problems = str(index.path), index.problems
        is_strict = index.has_relative_names
        matches = self.named([row.name for row in index.rows], prefix)
        for number, (row, owners) in enumerate(zip(index.rows, matches, strict=True)):
            found = Entry("", None, row.caption, source, number, None, problems.get(number, ()))
            if len(owners) == 1:
                if is_strict and not _leads_to(index.path, row.name, owners[0].image):
                    found.problems += (Problem("wrong_path", row.name),)
                self._attach_row(owners[0], found, overrides)
            elif found.caption is not None:
                found.key = _wanted(row.name).path
                is_video = row.name.rpartition(".")[2].lower() in VIDEO_SUFFIXES
                if is_video and _leads_to(index.path, row.name, None):
                    found.problems += (Problem("video", row.name),)
                self.others.append(found)
        for entry in self._images() if index.bad_names else ():
            if not entry.source and Path(entry.image or "").name in index.bad_names:
                entry.problems += (Problem("unreadable", f"a bad record in {index.path.name}"),)

    def named(self, names: list[str], prefix: str = "") -> list[list[Entry]]:
        """The images that each name in an index may mean."""
        return match_names([_wanted(name, prefix) for name in names], self._images())

    def _images(self, without: Container[str] = ()) -> Iterator[Entry]:
        for path, entries in self.images.items():
            if path not in without:
                yield from entries

    def _attach_row(self, entry: Entry, found: Entry, overrides: bool) -> None:
        if entry.source == found.source:
            found.key, found.image, found.concept = entry.key, entry.image, entry.concept
            self.others.append(found)
            return
        if entry.source and entry.row is None and is_json(entry.source):
            entry.source = None  # beside an index, it is the image's other facts
        loser = found.source
        differs = entry.source is not None and entry.caption != found.caption
        if differs and entry.row is not None:
            raise _two_sources(entry, entry.source, found.source)
        if entry.source is None or (overrides and entry.row is None):
            loser = entry.source
            entry.caption, entry.source, entry.row = found.caption, found.source, found.row
            entry.problems = found.problems
        if differs and loser:
            entry.problems += (Problem("second_caption", loser),)

    def _attach_sidecar(self, directory: Directory, files: list[str], owners: list[Entry]) -> None:
        source = directory.path + files[0]
        caption, problems = read_sidecar(source, directory.field)
        for name in files[1:]:
            if read_sidecar(directory.path + name, directory.field)[0] != caption:
                problems += (Problem("second_caption", directory.path + name),)
        if owners and _is_named_in_full(files[0], owners[0]):
            problems += (Problem("double_extension", files[0]),)
        if not owners:
            name = stem(files[0])
            if video := self._videos.get(folded(name)) or self._videos.get(folded(stem(name))):
                problems += (Problem("video", video),)
            owners = [Entry(directory.prefix + name, concept=directory.concept)]
            self.others += owners
        for entry in owners:
            entry.caption, entry.source, entry.problems = caption, source, problems


def _is_named_in_full(sidecar: str, owner: Entry) -> bool:
    """Tell whether a sidecar is called `a.png.txt` for `a.png`."""
    name = stem(sidecar)
    return "." in name and folded(name) == folded((owner.image or "").rpartition(os.sep)[2])


def _leads_to(index: Path, name: str, image: str | None) -> bool:
    """Tell whether a row's name, from the index's own folder, is this image or another file."""
    path = os.path.normpath(os.path.join(index.parent, name.replace("\\", "/")))  # noqa: PTH118
    return path == image or os.path.isfile(path)  # noqa: PTH113


def _wanted(name: str, prefix: str = "") -> Wanted:
    path = posixpath.normpath(prefix + name.replace("\\", "/"))
    if not names_an_image(path):
        return Wanted(path)
    return Wanted(stem(path), path[path.rindex(".") :].lower())


def _sidecars_by_stem(directory: Directory) -> dict[str, list[str]]:
    """Group a directory's sidecars by stem, with `a.txt` before `a.caption`."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in directory.sidecars:
        files = groups[stem(name)]
        files.insert(0 if name[-4:].lower() == ".txt" else len(files), name)
    return groups


def _two_sources(entry: Entry, first: str | None, second: str | None) -> UsageError:
    return UsageError(
        f"Both {first} and {second} hold a caption for {entry.key}: choose one with --captions."
    )
