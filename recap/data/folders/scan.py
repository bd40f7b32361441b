"""Which files of a folder are images, sidecars and possible index files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from recap.data.fields import IMAGE_SUFFIXES
from recap.data.folders.entries import Concept
from recap.errors import UsageError

SIDECAR_SUFFIXES = ("txt", "caption")
INDEX_SUFFIXES = ("jsonl", "json", "csv", "tsv")

_NOT_SAMPLES = re.compile(
    r"\..*|__MACOSX|__pycache__|_controls|@eaDir|lost\+found|\$RECYCLE\.BIN"
    r"|System Volume Information|(.*[_-])?cache|cache[_-](dir|latents?|text).*",
    re.IGNORECASE,
)
_REGULARISATION = re.compile(r"reg|regulari[sz]ation|reg[_-].*|.*[_-]reg", re.IGNORECASE)
_LABEL_IMAGES = ("-masklabel", "-condlabel")
_NOTES = frozenset({"readme", "license", "licence", "requirements"})


class Directory(Struct):
    """The names in one directory, each list sorted."""

    path: str
    """Ends with a separator."""
    prefix: str
    """Its POSIX path below the folder that was scanned: empty, or ending with a slash."""
    concept: Concept | None
    images: list[str] = []
    sidecars: list[str] = []
    indexes: list[str] = []
    folders: list[str] = []

    def children(self, only_concepts: bool = False, strict: bool = True) -> Iterator["Directory"]:
        for name in self.folders:
            concept = Concept.of(self.prefix + name)
            if only_concepts and not concept:
                continue
            try:
                child = scan(self.path + name, f"{self.prefix}{name}/", concept or self.concept)
            except UsageError:
                if strict:
                    raise
                continue
            if not (_REGULARISATION.fullmatch(name) and any(map(Concept.of, child.folders))):
                yield child

    def below(self, depth: int | None = None) -> Iterator["Directory"]:
        """Every directory under this one. A search to `depth` levels skips unreadable ones."""
        if depth == 0:
            return
        for child in self.children(strict=depth is None):
            yield child
            yield from child.below(depth and depth - 1)


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def scan(path: str, prefix: str = "", concept: Concept | None = None) -> Directory:
    directory = Directory(path.rstrip(os.sep) + os.sep, prefix, concept)
    try:
        with os.scandir(path) as items:
            for item in items:
                _file_away(item, directory)
    except OSError as error:
        raise UsageError(f"Cannot read the folder {path}: {error.strerror}.") from None
    if directory.sidecars or directory.indexes:
        # A JSON file named after an image is that image's metadata.
        stems = set(map(stem, directory.images))
        directory.indexes = [name for name in directory.indexes if stem(name) not in stems]
        directory.sidecars = [
            name
            for name in directory.sidecars
            if stem(name) in stems or stem(name).lower() not in _NOTES
        ]
    for names in (directory.images, directory.sidecars, directory.indexes, directory.folders):
        names.sort()
    return directory


def _file_away(item: os.DirEntry[str], directory: Directory) -> None:
    name = item.name
    if item.is_dir():
        if not _NOT_SAMPLES.fullmatch(name) and not _leads_back(item):
            directory.folders.append(name)
        return
    base, _, suffix = name.rpartition(".")
    if not base or name[0] == "." or not (item.is_file() or item.is_symlink()):
        return
    suffix = suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        if not base.endswith(_LABEL_IMAGES):
            directory.images.append(name)
    elif suffix in SIDECAR_SUFFIXES:
        directory.sidecars.append(name)
    elif suffix in INDEX_SUFFIXES:
        directory.indexes.append(name)


def _leads_back(item: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder that the walk is already inside."""
    if not item.is_symlink():
        return False
    target = Path(item.path).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(item.path).parents)
