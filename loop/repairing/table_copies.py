"""Writes a table again with some captions replaced. Rows are given by their reader's numbers."""

import csv
import gzip
import io
import json
from collections.abc import Mapping

import msgspec

from recap.data.fields import parse_json
from recap.data.files import Location, whole_file
from recap.data.tables.base import Table
from recap.data.tables.delimited import Delimited
from recap.data.tables.json_files import Json, JsonLines
from recap.data.tables.parquet import Parquet
from recap.loop.repairing.changes import Change
from recap.loop.repairing.values import put

Rows = Mapping[int, Change]

_BOM = "\ufeff"


def write_copy(table: Table, rows: Rows, copy: Location) -> None:
    """In a format made of lines, those without a change are copied byte for byte."""
    if isinstance(table, Parquet):
        _write_parquet(table, rows, copy)
        return
    zipped = copy.suffix.lower() == ".gz"
    opener = gzip.open if zipped else open
    with opener(table.path, "rt", encoding="utf-8", errors="surrogateescape", newline="") as file:
        lines = file.readlines() or [""]
    # A spreadsheet needs the mark to read UTF-8, and a trainer chokes on it.
    mark = _BOM if lines[0].startswith(_BOM) and isinstance(table, Delimited) else ""
    lines[0] = lines[0].removeprefix(_BOM)
    if isinstance(table, Json):
        lines = [_json_document(table, "".join(lines), rows)] if rows else lines
    elif isinstance(table, Delimited):
        for number, change in rows.items():
            _replace_cell(table, lines, number - 1, change.after)
    else:
        for number, change in rows.items():
            line = lines[number - 1]
            body = line.rstrip("\r\n")
            is_json = isinstance(table, JsonLines)
            new = _json_line(table, body, change) if is_json else change.after.replace("\n", " ")
            lines[number - 1] = new + line[len(body) :]
    content = (mark + "".join(lines)).encode(errors="surrogateescape")
    with whole_file(copy) as out:
        out.write(gzip.compress(content, 6, mtime=0) if zipped else content)


def _json_line(table: Table, line: str, change: Change) -> str:
    old = msgspec.json.encode(change.before).decode()
    head, found, tail = line.partition(old)
    if found and old not in tail and not tail.lstrip().startswith(":"):
        name = msgspec.json.encode(table.caption_path[-1:]).decode()[1:-1]
        if head.rstrip(" :").endswith(name):
            return head + msgspec.json.encode(change.after).decode() + tail
    record = parse_json(line.encode(errors="surrogateescape"))
    path = table.caption_path if isinstance(record, dict) else ()
    return json.dumps(put(record, path, change.after), ensure_ascii=line.isascii())


def _json_document(table: Json, text: str, rows: Rows) -> str:
    document = json.loads(text)
    items = document if table.items_key is None else document[table.items_key]
    places = list(items) if isinstance(items, dict) else range(len(items))
    for number, change in rows.items():
        item = items[places[number - 1]]
        path = table.caption_path if isinstance(item, dict) else ()
        items[places[number - 1]] = put(item, path, change.after)
    second_line = text.strip().partition("\n")[2]
    indent = (
        second_line[: len(second_line) - len(second_line.lstrip(" \t"))] if second_line else None
    )
    return json.dumps(document, ensure_ascii=text.isascii(), indent=indent) + "\n"


def _replace_cell(table: Delimited, lines: list[str], start: int, caption: str) -> None:
    """A row's lines give way to one string and empty ones, so that no row's number moves."""
    following = (lines[at] for at in range(start, len(lines)))
    reader = csv.reader(following, delimiter=table.separator, strict=True)
    bare_cells = lines[start].rstrip("\r\n").split(table.separator)
    try:
        cells, end = next(reader), start + reader.line_num
    except csv.Error:  # TSV with a stray quote, which its reader takes as it stands
        cells, end = bare_cells, start + 1
    is_unquoted = cells == bare_cells and table.separator == "\t" and not caption.startswith('"')
    cells[table.header.index(table.caption_path[0])] = caption
    row = io.StringIO()
    csv.writer(row, delimiter=table.separator).writerow(cells)
    text = "\t".join(cells) if is_unquoted and "\n" not in caption else row.getvalue()[:-2]
    ending = lines[end - 1][len(lines[end - 1].rstrip("\r\n")) :]
    lines[start:end] = [text + ending, *[""] * (end - start - 1)]


def _write_parquet(table: Parquet, rows: Rows, copy: Location) -> None:
    import polars as pl

    name, *path = table.caption_path
    source = table.path.absolute()
    frame = pl.read_parquet(source, glob=False, hive_partitioning=False)
    kind, values = frame[name].dtype, frame[name].to_list()
    for number, change in rows.items():
        new = put(values[number - 1], path, change.after)
        values[number - 1] = new.encode() if kind == pl.Binary else new
    column = pl.Series(name, values, pl.String if kind == pl.Enum else kind)
    metadata = {k: v for k, v in pl.read_parquet_metadata(source).items() if k != "ARROW:schema"}
    with whole_file(copy) as file:
        frame.with_columns(column).write_parquet(file, metadata=metadata)
