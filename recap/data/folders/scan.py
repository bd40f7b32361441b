"""Which files of a folder are images, sidecars and possible index files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from recap.data.fields import IMAGE_SUFFIXES, names_an_image
from recap.data.folders.entries import Concept
from recap.data.folders.sidecars import holds_caption, is_json
from recap.errors import UsageError

VIDEO_SUFFIXES = frozenset({"mp4", "m4v", "mov", "webm", "mkv", "avi", "wmv", "flv", "mpg", "mpeg"})
SIDECAR_SUFFIXES = ("txt", "caption")
INDEX_SUFFIXES = ("jsonl", "json", "csv", "tsv", "parquet")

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
    field: str | None
    """Where the user says that JSON holds the caption."""
    images: list[str] = []
    videos: list[str] = []
    sidecars: list[str] = []
    indexes: list[str] = []
    folders: list[str] = []

    def children(self, only_concepts: bool = False, strict: bool = True) -> Iterator["Directory"]:
        for name in self.folders:
            concept = Concept.of(self.prefix + name)
            if only_concepts and not concept:
                continue
            try:
                prefix = f"{self.prefix}{name}/"
                child = scan(self.path + name, self.field, prefix, concept or self.concept)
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


def owner_stem(name: str) -> str:
    """Give the stem of the image that a caption file is named after: `a` for `a.png.txt` too."""
    name = stem(name)
    return stem(name) if "." in name and names_an_image(name) else name


def scan(
    path: str, field: str | None, prefix: str = "", concept: Concept | None = None
) -> Directory:
    directory = Directory(path.rstrip(os.sep) + os.sep, prefix, concept, field)
    try:
        with os.scandir(path) as items:
            for item in items:
                _file_away(item, directory)
    except OSError as error:
        raise UsageError(f"Cannot read the folder {path}: {error.strerror}.") from None
    if directory.sidecars or directory.indexes:
        stems = set(map(stem, directory.images + directory.videos))
        directory.sidecars = [
            name
            for name in directory.sidecars
            if stem(name) in stems or stem(name).lower() not in _NOTES
        ]
        _find_json_sidecars(directory, stems)
    for names in (directory.images, directory.sidecars, directory.indexes, directory.folders):
        names.sort()
    return directory


def _find_json_sidecars(directory: Directory, stems: set[str]) -> None:
    """Take files named after an image out of the indexes, and keep those that are its caption."""
    files = [name for name in directory.indexes if is_json(name)]
    if stems or directory.sidecars:
        named = {name for name in directory.indexes if {stem(name), owner_stem(name)} & stems}
        captioned = set(map(owner_stem, directory.sidecars)) if named else set()
        files = [name for name in files if name in named and owner_stem(name) not in captioned]
        found = [name for name in files if holds_caption(directory.path + name, directory.field)]
    else:  # a folder of captions alone, or of a trainer's settings
        found = [n for n in files if holds_caption(directory.path + n, directory.field, True)]
        found = found if len(found) > max(1, len(files) / 2) else []
        named = set(found)
    directory.sidecars += found
    directory.indexes = [name for name in directory.indexes if name not in named]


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
    elif suffix in VIDEO_SUFFIXES:
        directory.videos.append(name)
    elif suffix in SIDECAR_SUFFIXES:
        directory.sidecars.append(name)
    elif suffix in INDEX_SUFFIXES and (suffix != "parquet" or base == "metadata"):
        directory.indexes.append(name)


def _leads_back(item: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder that the walk is already inside."""
    if not item.is_symlink():
        return False
    target = Path(item.path).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(item.path).parents)
