"""A copy differs from its input only in the captions that were changed and the rows left out."""

import gzip
import io
import json
import pickle
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recap.data.sources import find_sources
from recap.settings.shared import InputSettings

WORDS = ["a", "hen", "café", "猫", '5"', '"Stop"', "x,y", "a;b", "back\\slash", "{a|b}", "\u2028z"]
# Spellings that a parser and a writer would not give back.
ODD_CELLS = ['5" nail', '"007"', '""', "1234567890.123456789012", " x ", '"a\nb"', ""]
ODD_JSON = ["1234567890.123456789012", "1E+2", "-0.0", '"\\ud83d"', '"\\u0041\\/"', "NaN", "[ ]"]


def source_of(path, **settings):
    (source,) = find_sources(path, InputSettings(**settings), recursive=True, with_images=False)
    return pickle.loads(pickle.dumps(source))


def caption(chance, number):
    return " ".join([f"n{number}", *chance.choices(WORDS, k=chance.randint(1, 5)), "end"])


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


# Each format makes its whole content from rows of (number, caption, odd), so that the right copy
# is the content made from the edited rows.


def jsonl(rows, end):
    line = '{{"é":{} , "file_name": "{}.png","text":{}}}'
    return "".join(line.format(ODD_JSON[odd], n, dumps(c)) + end for n, c, odd in rows)


def nested_jsonl(rows, end):
    line = '{{"é": {1}, "text": [{0}]}}'
    return "".join(line.format(dumps(c), ODD_JSON[o]) + end for _, c, o in rows)


def delimited(separator):
    def make(rows, end):
        lines = [["My set"], ["note", "file_name", "Caption", "more"]]
        lines += [[ODD_CELLS[o], f"{n}.png", quoted(c), ODD_CELLS[-o]] for n, c, o in rows]
        return "".join(separator.join(cells) + end for cells in lines)

    return make


def json_names(rows, end):
    return "{" + f",{end}  ".join(f'"{n}.png" : {dumps(c)}' for n, c, _ in rows) + "}" + end


def coco(rows, end):
    item = '{{"id": {}, "area":{},"caption": {}}}'
    items = f",{end}".join(item.format(n, ODD_JSON[o], dumps(c)) for n, c, o in rows)
    return f'{{"info": 1.50, "annotations": [{items}], "é": 1E2}}'


def lines(rows, end):
    return "".join(c + end for _, c, _ in rows)


TEXTS = {
    "a.jsonl": jsonl,
    "a.jsonl.gz": jsonl,
    "lists.jsonl": nested_jsonl,
    "a.csv": delimited(","),
    "b.csv": delimited(";"),
    "a.tsv": delimited("\t"),
    "a.json": json_names,
    "coco.json": coco,
    "a.txt": lines,
}


def plan(seed):
    """Make rows, the new caption (or None) for some old ones, and the rows that should result."""
    chance = random.Random(seed)
    rows = [(n, caption(chance, n), chance.randrange(7)) for n in range(chance.randint(2, 14))]
    new = {
        c: chance.choice([None, caption(chance, 100 + n)] if n else [caption(chance, 100)])
        for n, c, _ in rows
        if chance.random() < 0.6
    }
    return chance, rows, new, [(n, new.get(c, c), o) for n, c, o in rows if new.get(c, c)]


def copy_with(source, target, new, size):
    spans = source.spans(size)

    def edits(span):
        with source.open(span) as samples:
            return {s.key: new[s.original] for s in samples if s.original in new}

    source.write_copy(target, spans, edits)
    return spans


def pairs(source, spans=(None,)):
    batches = (batch for span in spans for batch in source.batches(span))
    return [pair for batch in batches for pair in zip(batch.keys, batch.captions, strict=True)]


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_table_keeps_every_other_byte(tmp_path, name):
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    for seed in range(12):
        chance, rows, new, expected = plan(seed)
        end, mark = chance.choice(["\n", "\r\n", "\r"]), chance.choice(["", "\ufeff"])
        (tmp_path / name).write_bytes(pack((mark + TEXTS[name](rows, end)).encode()))
        source, copy = source_of(tmp_path / name), tmp_path / "out" / name
        spans = copy_with(source, copy, new, chance.randint(1, 400))
        assert [text for _, text in pairs(source)] == [text for _, text, _ in rows]
        assert pairs(source, spans) == pairs(source)
        assert unpack(copy.read_bytes()).decode() == mark + TEXTS[name](expected, end), seed


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_spans_of_any_text_give_the_rows_of_a_whole_read(tmp_path, name):
    separator, most_spans = "," if name == "a.csv" else "\t", 0
    for seed in range(100):
        chance = random.Random(seed)
        body = "".join(chance.choices(["a", "b", separator, '"', "\n", "\r\n", '""'], k=60))
        (tmp_path / name).write_bytes(f'"Title\ncaption{separator}note\n{body}'.encode())
        source = source_of(tmp_path / name)
        spans = source.spans(chance.randint(1, 30))
        most_spans = max(most_spans, len(spans))
        assert pairs(source, spans) == pairs(source), seed
    assert most_spans > 5


@pytest.mark.parametrize(
    ("row", "new", "expected"),
    [
        ("a,old,x", "plain", "a,plain,x"),
        ("a,old,x", 'a 5" nail, bent', 'a,"a 5"" nail, bent",x'),
        ('5" nail\told\t"x" y', 'a "b"\nc', '5" nail\ta "b" c\t"x" y'),
        ("a\told\tx", 'a 5" nail', 'a\ta 5" nail\tx'),
        ("a\told\tx", '"Stop"', 'a\t"""Stop"""\tx'),
    ],
)
def test_a_cell_is_quoted_only_where_it_must_be(tmp_path, row, new, expected):
    header = "id\tcaption\tnote\n" if "\t" in row else "id,caption,note\n"
    (tmp_path / "a.csv").write_text(header + row)
    copy_with(source_of(tmp_path / "a.csv"), tmp_path / "b.csv", {"old": new}, 999)
    assert (tmp_path / "b.csv").read_text() == header + expected


def arrow_table(rows, kind):
    import decimal
    import uuid

    numbers = [n for n, _, _ in rows]
    wraps = {
        "string": (pa.string(), str),
        "large": (pa.large_string(), str),
        "view": (pa.string_view(), str),
        "bytes": (pa.binary(), str.encode),
        "list": (pa.list_(pa.string()), lambda text: [text, "A second."]),
        "category": (pa.dictionary(pa.int32(), pa.string()), str),
    }
    caption_type, wrap = wraps[kind]
    columns = {
        "caption": pa.array([wrap(c) for _, c, _ in rows], caption_type),
        "zoned": pa.array([n * 1_000_000_007 for n in numbers], pa.timestamp("ns", "+05:30")),
        "wide": pa.array([decimal.Decimal(10**60 + n) for n in numbers], pa.decimal256(70, 0)),
        "uuid": pa.array([uuid.UUID(int=n).bytes for n in numbers], pa.uuid()),
        "day": pa.array([n * 86_400_000 for n in numbers], pa.date64()),
        "time": pa.array(numbers, pa.time32("s")),
        "map": pa.array([[("k", n)] for n in numbers], pa.map_(pa.string(), pa.int8())),
        "pair": pa.array([[n, None] for n in numbers], pa.list_(pa.float32(), 2)),
    }
    return pa.table(columns, metadata={"origin": "mine"})


@pytest.mark.parametrize("kind", ["string", "large", "view", "bytes", "list", "category"])
@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_a_columnar_table_keeps_its_schema_and_other_values(tmp_path, kind, suffix):
    path, copy, right = (tmp_path / f"{name}{suffix}" for name in "abc")

    def write(rows, path, group, stored):
        table = arrow_table(rows, kind)
        if suffix == ".parquet":
            pq.write_table(table, path, group, compression="zstd", store_schema=stored)
            return pq.read_table(path)
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, group)
        return table

    for seed in range(5):
        chance, rows, new, expected = plan(seed)
        if kind == "list":
            new = {f"{old}\nA second.": text and f"{text}\nA second." for old, text in new.items()}
        write(rows, path, chance.randint(1, 14), seed % 2)
        source = source_of(path)
        spans = copy_with(source, copy, new, chance.randint(1, 4000))
        assert pairs(source, spans) == pairs(source)
        wanted = write(expected, right, 99, seed % 2)
        got = pq.read_table(copy) if suffix == ".parquet" else pa.ipc.open_stream(copy).read_all()
        assert got.schema.equals(wanted.schema, check_metadata=True)
        assert got["caption"].to_pylist() == wanted["caption"].to_pylist()
        assert got.drop_columns("caption").equals(wanted.drop_columns("caption"))
        if suffix == ".parquet":
            assert pq.read_metadata(copy).schema.equals(pq.read_metadata(path).schema)
            assert pq.read_metadata(copy).metadata == pq.read_metadata(path).metadata
            assert pq.read_metadata(copy).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(("unit", "time"), [("us", 253402214400_000001), ("ns", 1_000_000_001)])
def test_int96_times_keep_their_year_and_their_nanoseconds(tmp_path, unit, time):
    times = pa.array([time], pa.timestamp(unit))
    table = pa.table(
        {"text": ["old"], "at": times, "deep": pa.StructArray.from_arrays([times], "t")}
    )
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    copy_with(source_of(tmp_path / "a.parquet"), tmp_path / "b.parquet", {"old": "new"}, 99)
    copy = pq.ParquetFile(tmp_path / "b.parquet", coerce_int96_timestamp_unit=unit)
    assert copy.schema.column(1).physical_type == "INT96"
    assert copy.read().equals(table.set_column(0, "text", [["new"]]))


def test_a_caption_inside_a_struct_leaves_its_neighbours_alone(tmp_path):
    def table(text):
        at = pa.array([1, 2], pa.timestamp("ns", "+05:30"))
        inner = [at, pa.array([text, "A hen."])]
        return pa.table({"meta": pa.StructArray.from_arrays(inner, ["at", "long"])})

    pq.write_table(table("old"), tmp_path / "a.parquet")
    source = source_of(tmp_path / "a.parquet", caption_field="meta.long")
    copy_with(source, tmp_path / "b.parquet", {"old": "new"}, 99)
    assert pq.read_table(tmp_path / "b.parquet").equals(table("new"))


def test_a_parquet_caption_that_is_not_utf8_is_reported_and_copied(tmp_path):
    texts = pa.array([b"old", b"\x92"]).view(pa.string())
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    source = source_of(tmp_path / "a.parquet")
    assert next(source.batches()).bad[0].place == "row 2"
    copy_with(source, tmp_path / "b.parquet", {"old": "new"}, 99)
    copied = pq.read_table(tmp_path / "b.parquet")["text"]
    assert copied.cast(pa.binary()).to_pylist() == [b"new", b"\x92"]


def tar_members(rows, field):
    members = [("set", tarfile.DIRTYPE, b""), ("README", tarfile.REGTYPE, b"hi")]
    members.append(("latest", tarfile.SYMTYPE, "nowhere"))
    for n, text, odd in rows:
        record = f'{{"x":{ODD_JSON[odd]} ,"caption": {dumps(text)}, "alt": "é"}}'
        key = f"set/{'long' * 30 * (odd == 0)}{n}"
        link = (tarfile.SYMTYPE, "../README") if odd % 2 else (tarfile.LNKTYPE, "README")
        members.append((f"{key}.jpg", *link))
        members += [(f"{key}.txt", tarfile.REGTYPE, f"{text}\n".encode())] * ("txt" in field)
        members += [(f"{key}.json", tarfile.REGTYPE, record.encode())] * ("json" in field)
    return members


def write_tar(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        for name, kind, content in members:
            header = tarfile.TarInfo(name)
            header.type, header.uid, header.uname, header.mtime = kind, 7, "ann", 1e9 + len(name)
            if isinstance(content, str):
                header.linkname, content = content, b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def read_tar(path):
    with tarfile.open(path) as tar:
        return [
            (m.get_info() | {"chksum": 0}, tar.extractfile(m).read() if m.isreg() else None)
            for m in tar
        ]


@pytest.mark.parametrize("field", ["txt", "json", "txt and json"])
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_shard_keeps_its_links_owners_and_times(tmp_path, field, name):
    for seed in range(6):
        _, rows, new, expected = plan(seed)
        write_tar(tmp_path / name, tar_members(rows, field))
        write_tar(tmp_path / "right.tar", tar_members(expected, field))
        source = source_of(tmp_path / name)
        with source.open() as samples:
            assert [sample.image() for sample in samples] == [b"hi"] * len(rows)
        copy_with(source, tmp_path / "out" / name, new, 1)
        assert read_tar(tmp_path / "out" / name) == read_tar(tmp_path / "right.tar")


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
@pytest.mark.parametrize("edit", [{"a": "new"}, {"a": None}, {"b": "new"}, {"b": None}])
def test_an_edit_in_a_shard_never_reaches_through_a_link(tmp_path, kind, edit):
    links = [("b.txt", kind, "a.txt"), ("c.txt", kind, "b.txt")]
    write_tar(tmp_path / "a.tar", [("a.txt", tarfile.REGTYPE, b"old"), *links])
    source = source_of(tmp_path / "a.tar")
    source.write_copy(tmp_path / "b.tar", source.spans(1), lambda span: edit)
    expected = [(key, text) for key in "abc" if (text := edit.get(key, "old"))]
    assert pairs(source_of(tmp_path / "b.tar")) == expected


def folder_files(rows, layout):
    files = {"notes/README.md": "hi"}
    for n, text, odd in rows:
        files |= {f"{n}.png": f"image {n}", f"{n}.npz": "latents"}
        files |= {
            "beside": {f"{n}.txt": f"{text}\r\n", f"{n}.json": "{}"},
            "apart": {f"captions/{n}.caption": text},
            "json": {f"{n}.json": f'{{"x":{ODD_JSON[odd]} ,"caption": {dumps(text)}, "a": "é"}}'},
        }.get(layout, {})
    if layout in TEXTS:
        files[f"metadata{layout[1:]}"] = TEXTS[layout](rows, "\r\n")
    return files


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def read_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in paths}


@pytest.mark.parametrize(
    "layout", ["beside", "apart", "json", "a.jsonl", "a.csv", "a.tsv", "a.json"]
)
def test_a_folder_keeps_every_other_file(tmp_path, layout):
    for seed in range(6):
        _, rows, new, expected = plan(seed)
        write_files(folder := tmp_path / f"in{seed}", folder_files(rows, layout))
        copy_with(source_of(folder), copy := tmp_path / f"out{seed}", new, 1)
        assert read_files(copy) == folder_files(expected, layout)
        assert read_files(folder) == folder_files(rows, layout)
        assert (copy / "0.png").stat().st_mtime_ns == (folder / "0.png").stat().st_mtime_ns


def test_a_copy_holds_what_links_lead_to_and_never_writes_through_them(tmp_path):
    write_files(tmp_path / "far", elsewhere := {"a.png": "image", "a.txt": "old"})
    (folder := tmp_path / "in").mkdir()
    (folder / "10_cat").symlink_to("../far")
    (folder / "loop").symlink_to(folder)
    (folder / "empty").mkdir()
    copy_with(source_of(folder), tmp_path / "out", {"old": "new"}, 1)
    assert read_files(tmp_path / "out") == {"10_cat/a.png": "image", "10_cat/a.txt": "new"}
    assert (tmp_path / "out/empty").is_dir() and (tmp_path / "out/loop").samefile(tmp_path / "out")
    assert read_files(tmp_path / "far") == elsewhere
