"""Finding how a folder is laid out."""

import os
import re
from dataclasses import replace
from pathlib import Path

from recap.data.fields import names_an_image
from recap.data.folders.clashes import settle_clashes
from recap.data.folders.entries import Concept
from recap.data.folders.folder import Folder
from recap.data.folders.index import Index
from recap.data.folders.pairing import Pairing
from recap.data.folders.scan import Directory, scan, stem
from recap.errors import UsageError
from recap.settings.shared import InputSettings

_SEARCH_DEPTH = 3  # how far below a folder of images, or of captions, the other half is sought
_MOST_NOTES = 2  # so few text files, with no image, above a folder of images are not the set
_INDEX_NAME = re.compile(r"metadata\.(jsonl|csv|parquet)|captions\.(jsonl?|csv)", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"(^|/)(masks?|conditioning(_images)?)/$", re.IGNORECASE)


def read_folder(
    path: str | Path, settings: InputSettings | None = None, recursive: bool = False
) -> Folder:
    """Pair the images of a folder with their captions.

    Without `recursive`, the set is the folder itself and its kohya folders. Other subfolders are
    read only when the folder holds no more than half of a set: just images, just captions, or
    neither. `path` may also be an index file, whose images are then sought beside it.
    """
    settings = settings or InputSettings()
    root = _existing(path)
    stored = _existing(settings.captions) if settings.captions else None
    if root.is_file():
        root, stored = root.parent, root
    if not stored and not settings.images_dir:
        folder = _read_together(root, _top(root, settings), settings, recursive)
        return replace(folder, caption_field=settings.caption_field)
    images_home = _existing(settings.images_dir) if settings.images_dir else None
    folder = _read_apart(root, _top(images_home or root, settings), stored, settings, recursive)
    return replace(folder, images_home=images_home, caption_field=settings.caption_field)


def _read_apart(
    root: Path, image_top: Directory, stored: Path | None, settings: InputSettings, recursive: bool
) -> Folder:
    """The user has said where the images are, or the captions."""
    images = _own(image_top, recursive, wanted="images")
    if stored and stored.is_file():
        indexes = [(Index(stored, settings), _prefix_within(stored.parent, root))]
        pairing = _pair(images, [], indexes)
        if not recursive and any(entry.image is None for entry in pairing.others):
            images = _linked(images, _rest(image_top, images), [], indexes)[0]
            pairing = _pair(images, [], indexes)
    else:
        captions = _own(_top(stored or root, settings), recursive, wanted="captions")
        if not stored:  # images beside the captions count too
            known = {directory.path for directory in images}
            images = [directory for directory in captions if directory.path not in known] + images
        indexes = _indexes(captions, images, settings)
        pairing = _pair(images, captions, indexes)
    return _finish(root, pairing, indexes, _unread(image_top, images), stored or root)


def _read_together(root: Path, top: Directory, settings: InputSettings, recursive: bool) -> Folder:
    images = captions = _own(top, recursive)
    indexes = _indexes(captions, images, settings)
    if not (recursive or indexes or any(d.images or d.sidecars for d in images)):
        images = captions = _set_below(top)
        indexes = _indexes(captions, images, settings)
    pairing = _pair(images, captions, indexes)
    lacks_images = any(entry.row is not None and not entry.image for entry in pairing.others)
    if not recursive and (lacks_images or not pairing.has_pairs):
        rest = _rest(top, images + captions)
        if pairing.images:
            indexes += _indexes([d for d in rest if not d.images], images, settings)
        if rest:
            images, captions, indexes = _linked(images, rest, captions, indexes)
            pairing = _pair(images, captions, indexes)
        only_notes = not (pairing.images or indexes) and len(pairing.others) <= _MOST_NOTES
        only_notes &= not any(entry.has("video") for entry in pairing.others)
        if only_notes and any(directory.images for directory in rest):
            images = captions = _set_below(top)[1:]
            indexes = _indexes(captions, images, settings)
            pairing = _pair(images, captions, indexes)
    return _finish(root, pairing, indexes, [] if recursive else _unread(top, images), None)


def _existing(path: str | Path) -> Path:
    full = Path(os.path.normpath(Path(path).expanduser().absolute()))
    if not full.exists():
        raise UsageError(f"{path} does not exist.")
    return full


def _top(root: Path, settings: InputSettings) -> Directory:
    return scan(str(root), settings.caption_field, concept=Concept.of(root.name))


def _prefix_within(folder: Path, root: Path) -> str:
    parts = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    return "".join(f"{part}/" for part in parts)


def _own(top: Directory, recursive: bool, wanted: str | None = None) -> list[Directory]:
    """The directories that are the set without any search: all, if the rest lack `wanted`."""
    if not recursive:
        own = [top, *top.children(only_concepts=True)]
        images = any(directory.images for directory in own)
        captions = any(directory.sidecars or directory.indexes for directory in own)
        if {None: True, "images": images, "captions": captions}[wanted]:
            return own
    return _without_masks([top, *top.below()])


def _rest(top: Directory, known: list[Directory]) -> list[Directory]:
    paths = {directory.path for directory in known}
    return [d for d in _without_masks([top, *top.below(_SEARCH_DEPTH)]) if d.path not in paths]


def _without_masks(directories: list[Directory]) -> list[Directory]:
    """Leave out a `masks` folder whose images only echo the names of others."""
    masks = {d.path for d in directories if _MASK_FOLDER.search(d.prefix) and not d.sidecars}
    if not masks:
        return directories
    stems = {stem(name) for d in directories if d.path not in masks for name in d.images}
    return [
        d for d in directories if d.path not in masks or not stems.issuperset(map(stem, d.images))
    ]


def _set_below(top: Directory) -> list[Directory]:
    """`top` and the directories of the set, where `top` holds neither images nor captions."""
    below = _without_masks(list(top.below()))
    if any(directory.concept and directory.images for directory in below):
        below = [d for d in below if d.concept or not d.images]  # not a trainer's sample images
    holders = [directory for directory in below if directory.sidecars]
    if len(holders) > 1 and not any(d.images or d.concept for d in below):
        raise UsageError(
            f"{top.path} has captions in {holders[0].prefix} and in {holders[1].prefix}: "
            "name one of them, or read all as one set with --recursive."
        )
    return [top, *below]


def _linked(
    images: list[Directory],
    rest: list[Directory],
    captions: list[Directory],
    indexes: list[tuple[Index, str]],
) -> tuple[list[Directory], list[Directory], list[tuple[Index, str]]]:
    """Add those of `rest` that hold the images of known captions, or captions of known images."""
    more_images = [d for d in rest if d.images and not d.sidecars]
    seek_captions = captions and any(directory.images for directory in images)
    more_captions = [d for d in rest if not d.images] if seek_captions else []
    own, used, sources = {directory.path for directory in images + captions}, set(), set()
    for entry in _pair(images + more_images, captions + more_captions, indexes).entries():
        if entry.image and entry.source:
            homes = {_home(entry.image), _home(entry.source)}
            if homes & own or not captions:
                used |= homes
                sources.add(entry.source)
    return (
        images + [directory for directory in more_images if directory.path in used],
        captions + [directory for directory in more_captions if directory.path in used],
        [
            (index, prefix)
            for index, prefix in indexes
            if str(index.path) in sources or _home(str(index.path)) in own or not captions
        ],
    )


def _home(file: str) -> str:
    return file.rpartition(os.sep)[0] + os.sep


def _indexes(
    directories: list[Directory], images: list[Directory], settings: InputSettings
) -> list[tuple[Index, str]]:
    """The JSON and CSV files that caption images, each with the prefix of its folder."""
    found, pairing = [], None
    for directory in directories:
        for name in directory.indexes:
            try:
                index = Index(Path(directory.path + name), settings)
            except UsageError:
                if _INDEX_NAME.fullmatch(name) and not any(d.sidecars for d in directories):
                    raise
                continue  # a trainer's settings, say
            names = [row.name for row in index.rows[:100]]
            if not any(map(names_an_image, names)):
                pairing = pairing or Pairing(images)
                if 2 * sum(map(bool, pairing.named(names))) <= len(names):
                    continue
            found.append((index, directory.prefix))
    return found


def _pair(
    images: list[Directory], captions: list[Directory], indexes: list[tuple[Index, str]]
) -> Pairing:
    pairing = Pairing(images, [*images, *captions])
    holders = [directory for directory in captions if directory.sidecars]
    for directory in holders:
        if directory.path in pairing.images:
            pairing.attach_beside(directory)
    pairing.attach_apart(d for d in holders if d.path not in pairing.images)
    for index, prefix in indexes:
        # diffusion-pipe reads captions.json in place of the sidecars beside it.
        pairing.attach_index(index, prefix, overrides=index.path.name == "captions.json")
    return pairing


def _unread(top: Directory, read: list[Directory]) -> list[str]:
    """Subfolders with images that are not part of the set."""
    paths = {directory.path for directory in read}
    if all(f"{top.path}{name}{os.sep}" in paths for name in top.folders):
        return []
    below = _without_masks([top, *top.below(1)])
    return [d.prefix for d in below if d.images and d.path not in paths]


def _finish(
    root: Path,
    pairing: Pairing,
    indexes: list[tuple[Index, str]],
    unread: list[str],
    stored: Path | None,
) -> Folder:
    entries = list(pairing.entries())
    settle_clashes(entries)
    entries.sort(key=lambda entry: entry.key)
    bad_records = [record for index, _ in indexes for record in index.bad_records]
    by_path = {str(index.path): index for index, _ in indexes}
    return Folder(root, entries, by_path, bad_records, unread, stored)
