"""Finds the sources that a command's inputs stand for."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from recap.data.batches import BadRecord, Batch, encodable
from recap.data.dataset_source import DatasetSource, declared_files, parquet_files
from recap.data.fields import names_an_image
from recap.data.files import Location
from recap.data.folders import Folder, read_folder
from recap.data.folders.source import FolderSource
from recap.data.inputs import SHARDED_TABLES, Inputs, expand, is_tar, visible_names
from recap.data.memory import Captions, MemorySource, in_memory
from recap.data.remote import Remote
from recap.data.shard_source import ShardSource
from recap.data.source import Source
from recap.data.tables import open_table, table_format, table_suffix
from recap.data.tables.source import TableSource
from recap.errors import UsageError
from recap.settings.shared import InputSettings

__all__ = [
    *("Captions", "Edits", "FolderSource", "Inputs", "MemorySource", "Source", "Span"),
    *("entry_sample", "find_sources", "in_memory", "read_prompts"),
]

log = logging.getLogger(__name__)


def find_sources(
    inputs: Captions | Sequence[Location],
    settings: InputSettings,
    *,
    recursive: bool,
    with_images: bool,
    prefix_keys: bool = True,
) -> list[Source]:
    """Make a source of each shard, table and folder that the inputs name, or of data in memory.

    `with_images` has a table of image names read as the index of a folder, if it is one. With
    `prefix_keys`, the row numbers and folder keys of several sources start with a source's name.
    """
    if isinstance(inputs, Iterator):
        inputs = list(inputs)
    if in_memory(inputs):
        return [MemorySource(inputs, settings)]
    is_found = isinstance(inputs, list | tuple) and any(isinstance(i, Remote) for i in inputs)
    paths = cast("Sequence[Location]", inputs) if is_found else expand(cast("Inputs", inputs))
    sources = [s for path in paths for s in _sources_at(path, settings, recursive, with_images)]
    if prefix_keys and len(sources) > 1:
        found = [source.path for source in sources if source.path]
        names = [encodable(path.absolute().name) for path in found]
        if len(set(names)) < len(names):
            names = [encodable(path.as_posix()) for path in found]
        for source, name in zip(sources, names, strict=True):
            source.set_apart(name)
    return sources


def read_prompts(paths: Iterable[Location], field: str | None) -> Iterator[list[str]]:
    """Read the texts of the inputs, for a prompt pool. Bad records are left out, with a warning."""
    settings = InputSettings(caption_field=field)
    for source in find_sources(list(paths), settings, recursive=False, with_images=False):
        bad: list[BadRecord] = []
        for batch in source.batches():
            bad += batch.bad
            if source.format == "text":  # where every kind of line break parts two prompts
                yield "\n".join(batch.captions).splitlines()
            else:
                yield batch.captions
        if bad:
            log.warning("%s: %d left out, the first at %s: %s.", source.path, len(bad), *bad[0])


def _sources_at(
    path: Location, settings: InputSettings, recursive: bool, with_images: bool
) -> Sequence[Source]:
    if isinstance(path, Path) and path.is_dir():
        return _folder_sources(path, settings, recursive)
    if settings.captions:
        raise UsageError(f"--captions goes with a folder of images, and {path} is a file.")
    if with_images and isinstance(path, Path) and (folder := _indexed(path, settings, recursive)):
        return [FolderSource(path, settings, folder)]
    return [ShardSource(path, settings) if is_tar(path) else TableSource(path, settings)]


def _folder_sources(path: Path, settings: InputSettings, recursive: bool) -> Sequence[Source]:
    """Make one source of a folder of images or a dataset, and one of each table in any other."""
    is_told = settings.captions or settings.images_dir
    if not is_told and (data := declared_files(path)):
        return [DatasetSource(path, settings, data)]
    files = [] if is_told else visible_names(path)
    if any(names_an_image(file) or file.lower().startswith("metadata.") for file in files):
        files = []
    suffixes = [table_suffix(file) for file in files]
    kind = next((suffix for suffix in (*SHARDED_TABLES, ".arrow") if suffix in suffixes), None)
    tables = [
        TableSource(path / file, settings)
        for file, suffix in zip(files, suffixes, strict=True)
        if kind and suffix == kind
    ]
    if kind in (".parquet", ".arrow") and len(tables) >= suffixes.count(".txt"):
        return tables
    folder = read_folder(path, settings, recursive)
    sidecars = sum(entry.row is None for entry in folder.entries)
    is_a_set = sidecars > len(tables) or len(folder.indexes) == len(tables) == 1
    if tables and not is_a_set and not any(entry.image for entry in folder.entries):
        return tables
    if not is_told and not any(entry.image and entry.source for entry in folder.entries):
        pattern = "data/**/*.parquet" if folder.entries else "**/*.parquet"
        if data := parquet_files(path, pattern):
            return [DatasetSource(path, settings, data)]
    return [FolderSource(path, settings, folder)]


def _indexed(path: Path, settings: InputSettings, recursive: bool) -> Folder | None:
    """Read a table as a folder's index, if its rows name images that are at hand."""
    if path.suffix.lower() not in (".jsonl", ".json", ".csv", ".tsv", ".parquet"):
        if settings.images_dir:
            raise UsageError(f"--images-dir goes with a folder or a table of images, not {path}.")
        return None
    if table_format(path.name) == "parquet" and not (
        settings.images_dir or path.stem == "metadata"
    ):
        return None
    table = open_table(path, settings.caption_field, settings.key_field)
    names = next(table.batches(), Batch()).keys
    if not (settings.images_dir or any(map(names_an_image, names[:100]))):
        return None
    named = replace(settings, key_field=".".join(table.key_path) or None)
    try:
        folder = read_folder(path, named, recursive)
    except UsageError:
        if settings.images_dir:
            raise
        return None
    paired = any(entry.image and entry.source for entry in folder.entries)
    return folder if paired or settings.images_dir else None
