"""Which caption belongs to which image."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from recap.data.folders.entries import Entry, Problem
from recap.data.folders.indexes import Index, names_an_image
from recap.data.folders.scan import Directory, stem
from recap.data.folders.sidecars import read_sidecar
from recap.errors import UsageError

_NAME_MISMATCH = Problem("name_mismatch", "the names differ in case or in how accents are stored")


def folded(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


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
        for entries in self.images.values():
            yield from entries
        yield from self.others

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
        """Pair sidecars with images in other folders, by the longest common end of their paths."""
        sidecars, claims = [], defaultdict(list)
        for directory in directories:
            for name, files in _sidecars_by_stem(directory).items():
                depth, owners = self._closest(directory.prefix + name, apart=True)
                sidecars.append((directory, files, depth, owners))
                for entry in owners:
                    claims[id(entry)].append((depth, directory.path))
        for directory, files, depth, owners in sidecars:
            for entry in owners:
                best, *rest = sorted(claims[id(entry)], reverse=True)
                if rest and rest[0][0] == best[0]:
                    raise _two_sources(entry, rest[0][1], best[1])
            owners = [entry for entry in owners if depth == max(claims[id(entry)])[0]]
            self._attach_sidecar(directory, files, owners)

    def attach_index(self, index: Index, prefix: str, overrides: bool) -> None:
        """Pair the rows of an index whose own folder is `prefix`."""
        source, problems = str(index.path), index.problems()
        for number, row in enumerate(index.rows):
            name = row.name.replace("\\", "/").removeprefix("./")
            found = Entry("", None, row.caption, source, number, None, problems.get(number, ()))
            owners = self.named(prefix + name)
            if len(owners) != 1:
                found.key = stem(name) if names_an_image(name) else name
                self.others.append(found)
            else:
                self._attach_row(owners[0], found, overrides)

    def named(self, name: str) -> list[Entry]:
        """The images that a row may mean. Its path may be from another machine."""
        if not names_an_image(name):
            return self._closest(name)[1]
        suffix = name[name.rindex(".") :].lower()
        owners = self._closest(stem(name))[1]
        return [entry for entry in owners if (entry.image or "").lower().endswith(suffix)]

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

    @cached_property
    def _by_ending(self) -> dict[str, list[Entry]]:
        """Each image under `c`, `b/c`, `a/b/c` and, for the whole of its path, `/a/b/c`."""
        by_ending = defaultdict(list)
        for entries in self.images.values():
            for entry in entries:
                for ending in _endings(entry.key):
                    by_ending[ending].append(entry)
        return by_ending

    def _closest(self, name: str, apart: bool = False) -> tuple[int, list[Entry]]:
        for ending in _endings(name):
            owners = self._by_ending.get(ending, [])
            if apart:
                owners = [
                    entry for entry in owners if _directory_of(entry) not in self._captioned_beside
                ]
            if owners:
                base = name.rpartition("/")[2]
                exact = [entry for entry in owners if entry.key.endswith(base)]
                return ending.count("/"), exact or owners
        return 0, []


def _directory_of(entry: Entry) -> str:
    return (entry.image or "").rpartition(os.sep)[0] + os.sep


def _endings(name: str) -> Iterator[str]:
    ending = "/" + folded(name)
    while ending:
        yield ending
        ending = ending.partition("/")[2]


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
