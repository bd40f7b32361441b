"""Which caption belongs to which image."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from pathlib import Path

from recap.data.fields import names_an_image
from recap.data.folders.entries import Entry, Problem
from recap.data.folders.index import Index
from recap.data.folders.names import Wanted, folded, match_names
from recap.data.folders.scan import Directory, stem
from recap.data.folders.sidecars import read_sidecar
from recap.errors import UsageError

_NAME_MISMATCH = Problem("name_mismatch", "the names differ in case or in how accents are stored")


class Pairing:
    """Images, to which captions are attached one source at a time."""

    def __init__(self, directories: Iterable[Directory]) -> None:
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
        for name in exact.keys() - groups.keys():
            loose[folded(name)] += exact[name]
        for name, files in groups.items():
            near = loose.pop(folded(name), []) if loose else []
            if owners := exact.get(name, []) + near:
                self._captioned_beside.add(directory.path)
            self._attach_sidecar(directory, files, owners)
            for entry in near:
                entry.problems += (_NAME_MISMATCH,)

    def attach_apart(self, directories: Iterable[Directory]) -> None:
        """Pair sidecars with the images of folders that have none of their own."""
        sidecars = [
            (directory, name, files)
            for directory in directories
            for name, files in _sidecars_by_stem(directory).items()
        ]
        images = self._images(without=self._captioned_beside)
        matches = match_names([Wanted(d.prefix + name) for d, name, _ in sidecars], images)
        for (directory, _, files), owners in zip(sidecars, matches, strict=True):
            for entry in owners:
                if entry.source:
                    raise _two_sources(entry, entry.source, directory.path + files[0])
            self._attach_sidecar(directory, files, owners)

    def attach_index(self, index: Index, prefix: str, overrides: bool) -> None:
        """Pair the rows of an index whose own folder is `prefix`."""
        source, problems = str(index.path), index.problems
        matches = self.named([row.name for row in index.rows], prefix)
        for number, (row, owners) in enumerate(zip(index.rows, matches, strict=True)):
            found = Entry("", None, row.caption, source, number, None, problems.get(number, ()))
            if len(owners) == 1:
                self._attach_row(owners[0], found, overrides)
            elif found.caption is not None:
                found.key = _wanted(row.name).path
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
        caption, problems = read_sidecar(source)
        for name in files[1:]:
            if read_sidecar(directory.path + name)[0] != caption:
                problems += (Problem("second_caption", directory.path + name),)
        if not owners:
            owners = [Entry(directory.prefix + stem(files[0]), concept=directory.concept)]
            self.others += owners
        for entry in owners:
            entry.caption, entry.source, entry.problems = caption, source, problems


def _wanted(name: str, prefix: str = "") -> Wanted:
    path = posixpath.normpath(prefix + name.replace("\\", "/"))
    if not names_an_image(path):
        return Wanted(path)
    return Wanted(stem(path), path[path.rindex(".") :].lower())


def _sidecars_by_stem(directory: Directory) -> dict[str, list[str]]:
    """`a.txt` comes before `a.caption`."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in directory.sidecars:
        files = groups[stem(name)]
        files.insert(0 if name[-4:].lower() == ".txt" else len(files), name)
    return groups


def _two_sources(entry: Entry, first: str | None, second: str | None) -> UsageError:
    return UsageError(
        f"Both {first} and {second} hold a caption for {entry.key}: choose one with --captions."
    )
