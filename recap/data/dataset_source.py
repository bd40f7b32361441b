"""A Hugging Face dataset's folder as one source: Parquet files, or `save_to_disk`'s Arrow files."""

import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import xxhash
from msgspec.structs import replace

from recap.data.batches import Batch
from recap.data.files import Location, as_text, read_if_there, write_whole
from recap.data.folders.copies import copied_folder
from recap.data.source import Edits, Source
from recap.data.spans import Span
from recap.data.tables.source import TableSource
from recap.errors import UsageError
from recap.sample import Sample
from recap.settings.shared import InputSettings

_CARD_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---\r?\n(.*?\n)---", re.DOTALL)
_SIZES = ("splits", "download_checksums", "download_size", "dataset_size", "size_in_bytes")


def declared_files(folder: Path) -> list[Path]:
    """List a dataset's tables, if a card or `save_to_disk` says that the folder is one."""
    files = _saved_files(folder)
    return parquet_files(folder, "**/*.parquet") if not files and _has_card(folder) else files


def _has_card(folder: Path) -> bool:
    header = _CARD_HEADER.match(read_if_there(folder / "README.md") or b"")
    return bool(header and re.search(rb"(?m)^(dataset_info|configs):", header[1]))


def _saved_files(folder: Path) -> list[Path]:
    try:
        if content := read_if_there(folder / "dataset_dict.json"):
            splits = json.loads(content)["splits"]
            files = [file for split in splits for file in _files_of_split(folder / split)]
        else:
            files = _files_of_split(folder) if (folder / "dataset_info.json").exists() else []
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"Cannot tell which files make the dataset {folder}: {error!r}.") from None
    if any(".." in file.parts[len(folder.parts) :] or folder not in file.parents for file in files):
        raise UsageError(f"The dataset {folder} names files outside its folder.")
    return files


def parquet_files(folder: Path, pattern: str) -> list[Path]:
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (skips hidden ones)
    paths = (folder / name for name in sorted(names))
    return [path for path in paths if path.name != "metadata.parquet" and path.is_file()]


class DatasetSource(Source):
    """A dataset's tables in order. Its copy is a folder that `datasets` loads in the same way."""

    format = "dataset"
    path: Path

    def __init__(self, path: Path, settings: InputSettings, files: Sequence[Path]) -> None:
        super().__init__(path, settings)
        self._names = [file.relative_to(path).as_posix() for file in files]

    @cached_property
    def has_images(self) -> bool:
        return any(self._table(file).has_images for file in range(len(self._names)))

    def spans(self, size: int) -> list[Span]:
        spans = []
        for file in range(len(self._names)):
            table = self._table(file)
            spans += [replace(span, file=file + 1) for span in table.spans(size)]
            self._note_columns(table)
        return spans

    def batches(self, span: Span | None = None) -> Iterator[Batch]:
        for file in self._files_of(span):
            table = self._table(file)
            for batch in table.batches(span):
                where = f"{as_text(self._names[file])}, "
                batch.bad = [bad._replace(place=where + bad.place) for bad in batch.bad]
                yield batch
            self._note_columns(table)

    @contextmanager
    def open(self, span: Span | None = None, *, to_caption: bool = False) -> Iterator[list[Sample]]:
        by_key: dict[str, Sample] = {}
        for file in self._files_of(span):
            table = self._table(file)
            with table.open(span, to_caption=to_caption) as samples:  # which holds no file open
                for sample in samples:
                    if sample.key in by_key:
                        sample.key = f"{as_text(self._names[file])}:{sample.key}"
                    by_key[sample.key] = sample
            self._note_columns(table)
        yield list(by_key.values())

    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        if not all(span.file for span in spans):
            raise ValueError("A dataset is copied by the spans that `spans` gives.")
        tables = {self.path / name for name in self._names}
        changes = _Changes()

        def is_left_out(path: Path) -> bool:
            is_cache = path.name in (".git", ".cache") or path.match("cache-*.arrow")
            return is_cache or path in tables

        with copied_folder(self.path, target, is_left_out) as copy:
            for file, own in groupby(spans, lambda span: span.file - 1):
                name = self._names[file]
                self._table(file).write_copy(copy / name, list(own), changes.noting(edits))
                changes.note_column(self.path / name, copy / name)
            changes.describe(copy, {(copy / name).parent for name in self._names})

    def _files_of(self, span: Span | None) -> Sequence[int]:
        return [span.file - 1] if span and span.file else range(len(self._names))

    def _table(self, file: int) -> TableSource:
        table = TableSource(self.path / self._names[file], self.settings)
        own = [as_text(self._names[file])] * (len(self._names) > 1)
        table.set_apart("/".join(filter(None, [self.key_prefix, *own])))
        return table

    def _note_columns(self, table: TableSource) -> None:
        self.keyed, self.field = table.keyed, table.field


class _Changes:
    """What the files that describe a dataset must say about its copy."""

    def __init__(self) -> None:
        self._digest = xxhash.xxh64()
        self._has_lost_rows = False
        self._text_columns: set[str] = set()  # that were not there, or held only nulls

    def noting(self, edits: Edits) -> Edits:
        def noted(span: Span) -> dict[str, str | None]:
            changes = dict(edits(span))
            self._has_lost_rows |= None in changes.values()
            self._digest.update(ascii((span, changes)).encode())
            return changes

        return noted

    def note_column(self, old: Path, new: Path) -> None:
        from recap.data.tables.parquet import column_types  # pyarrow is slow to import

        before, after = column_types(old), column_types(new)
        texts = (name for name, kind in after.items() if kind == "string")
        self._text_columns.update(name for name in texts if before.get(name) != "string")

    def describe(self, copy: Path, homes: set[Path]) -> None:
        for home in sorted(homes):
            if content := read_if_there(home / "state.json"):
                state = json.loads(content)
                # `datasets` would take results that it cached for the original.
                self._digest.update(ascii(state.get("_fingerprint")).encode())
                state["_fingerprint"] = self._digest.hexdigest()
                write_whole(home / "state.json", json.dumps(state, indent=2).encode())
        if not (self._has_lost_rows or self._text_columns):
            return
        for path in (copy / "dataset_infos.json", *(home / "dataset_info.json" for home in homes)):
            if content := read_if_there(path):
                about = json.loads(content)
                self._update([about] if path.name == "dataset_info.json" else about.values())
                write_whole(path, json.dumps(about, indent=2).encode())
        self._update_card(copy / "README.md")

    def _update_card(self, path: Path) -> None:
        from huggingface_hub import metadata_load, metadata_save

        card = metadata_load(path) if _has_card(path.parent) else None
        if card and (about := card.get("dataset_info")):
            self._update(about if isinstance(about, list) else [about])
            metadata_save(path, card)

    def _update(self, descriptions: Any) -> None:
        """Declare the new columns, and take out row counts that `datasets` would find wrong."""
        for about in descriptions:
            for name in _SIZES * self._has_lost_rows:
                about.pop(name, None)
            features = about.get("features")
            for name in sorted(self._text_columns):
                if isinstance(features, dict):
                    features[name] = {"dtype": "string", "_type": "Value"}
                elif isinstance(features, list):
                    by_name = {feature["name"]: feature for feature in features}
                    features[:] = (by_name | {name: {"name": name, "dtype": "string"}}).values()


def _files_of_split(folder: Path) -> list[Path]:
    state = json.loads(read_if_there(folder / "state.json") or b'{"_data_files": []}')
    return [folder / file["filename"] for file in state["_data_files"]]
