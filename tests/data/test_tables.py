import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recap.data.tables import open_table
from recap.data.tables import text as text_tables
from recap.errors import UsageError

ROWS = [("a", "A cat, asleep."), ("b", 'A "café"')]
CSV = 'a,"A cat, asleep."\nb,"A ""café"""\n'
JSONL = "".join(json.dumps({"key": key, "caption": text}) + "\n" for key, text in ROWS)


def read(path, content=None, **fields):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    batches = list(open_table(path, **fields).batches())
    rows = [row for batch in batches for row in zip(batch.keys, batch.captions, strict=True)]
    return rows, [f"{bad.place}: {bad.problem}" for batch in batches for bad in batch.bad]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "key,caption\n" + CSV),
        ("a.csv", "\ufeffKey, Caption \r\n" + CSV.replace("\n", "\r\n")),
        ("a.csv", "key,caption\r" + CSV.replace("\n", "\r")),
        ("a.csv", "Captions\n\nkey,caption\n,\n" + CSV + ",\n"),
        ("a.csv", 'sep=;\nid;text;\na;A cat, asleep.;\nb;"A ""café""";'),
        ("a.tsv", 'file\tprompt\na\tA cat, asleep.\nb\tA "café"\n'),
        ("a.csv.gz", gzip.compress(("key,caption\n" + CSV).encode())),
        ("a.jsonl", JSONL),
        ("a.JSONL", "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.jsonl", JSONL.replace("\n", "\r")),
        ("a.jsonl", JSONL.replace('"caption"', '"n": NaN, "Text"').rstrip()),
        ("a.jsonl", "".join(json.dumps({"id": k, "captions": [c]}) + "\n" for k, c in ROWS)),
        ("a.json", json.dumps(dict(ROWS))),
        ("a.json", json.dumps({key: {"caption": text} for key, text in ROWS})),
        ("a.json", json.dumps([{"image": key, "text": text} for key, text in ROWS])),
        (
            "a.json",
            json.dumps(
                {
                    "images": [{"id": 1}],
                    "annotations": [{"image_id": k, "caption": c} for k, c in ROWS],
                }
            ),
        ),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, content):
    assert read(tmp_path / name, content) == (ROWS, [])


def test_text_lines_are_keyed_by_number(tmp_path):
    content = b"a cat\r\n\r\nwoman\x92s hat\r\na\xe2\x80\xa8dog"
    assert read(tmp_path / "a.txt", content) == (
        [("1", "a cat"), ("4", "a\u2028dog")],
        ["line 3: not UTF-8 (at position 5 of the caption)"],
    )


def test_bad_json_lines_are_located(tmp_path):
    lines = [b'{"caption": "a cat"}', b'{"caption": nul', b'{"caption": null}', b'{"other": 1}']
    lines += [b'{"caption": ["x", 1]}', b'{"caption": 5}', b'{"caption": "\x92"}', b"[]"]
    lines += [b'{"caption": "' + b"x" * 100_001 + b'"}', b"[" * 100_000, b'{"caption": "a dog"}']
    rows, bad = read(tmp_path / "a.jsonl", b"\n".join(lines))
    assert rows == [("1", "a cat"), ("11", "a dog")]
    causes = [
        "not valid JSON",
        "no caption",
        "no caption",
        "is list",
        "is int",
        "not UTF-8",
    ]
    causes += ["no caption", "over 100,000 characters", "nested too deeply"]
    for line, (found, cause) in enumerate(zip(bad, causes, strict=True), 2):
        assert found.startswith(f"line {line}: ") and cause in found


def test_a_note_among_file_names_is_no_caption(tmp_path):
    content = json.dumps({"version": "first try", "a.jpg": "a cat", "b.png": "a dog"})
    rows, bad = read(tmp_path / "a.json", content)
    assert (rows, [found[:6] for found in bad]) == (
        [("a.jpg", "a cat"), ("b.png", "a dog")],
        ["item 1"],
    )


def test_a_bad_csv_row_spoils_no_other(tmp_path):
    content = (
        'key,caption\na,"two\nlines"\nb,"never closed\nc,fine\nd,one, two\ne\nkey,caption\nf,"ok"\n'
    )
    rows, bad = read(tmp_path / "a.csv", content)
    assert rows == [("a", "two\nlines"), ("c", "fine"), ("f", "ok")]
    assert [found.split(":")[0] for found in bad] == ["line 4", "line 6", "line 7", "line 8"]
    assert "3 cells for 2 columns" in bad[1]


def test_tsv_without_quoting_or_header(tmp_path):
    content = 'u1\t"Stop", says a sign, in red\nu2\t"An open quote\nu3\tA cat\n'
    rows, bad = read(tmp_path / "a.tsv", content, caption_field="2", key_field="1")
    assert (rows, bad) == (
        [("u1", '"Stop", says a sign, in red'), ("u2", '"An open quote'), ("u3", "A cat")],
        [],
    )


def test_rows_survive_any_cut_into_chunks(tmp_path, monkeypatch):
    @settings(max_examples=60)
    @given(
        st.lists(st.text('ab é,;"\n', max_size=12).map("x{}x".format), min_size=1, max_size=12),
        st.integers(1, 60),
    )
    def check(captions, size):
        monkeypatch.setattr(text_tables, "BATCH_BYTES", size)
        rows = [(f"k{number}", caption) for number, caption in enumerate(captions)]
        csv.writer(text := io.StringIO()).writerows([("key", "caption"), *rows])
        assert read(tmp_path / "a.csv", text.getvalue()) == (rows, [])
        lines = "\r\n".join(json.dumps({"key": key, "caption": caption}) for key, caption in rows)
        assert read(tmp_path / "a.jsonl", lines + "\r\n{") == (
            rows,
            [f"line {len(rows) + 1}: not valid JSON"],
        )

    check()


def test_fields_can_be_chosen_inside_records(tmp_path):
    content = '{"text": "alt", "meta": {"n": 7, "long": ["a cat", "a dog"]}}'
    fields = {"caption_field": "meta.long.1", "key_field": "meta.n"}
    assert read(tmp_path / "a.jsonl", content, **fields) == ([("7", "a dog")], [])
    pl.DataFrame([json.loads(content)]).write_parquet(path := tmp_path / "a [1].parquet")
    assert read(path, **fields) == ([("7", "a dog")], [])


def test_parquet_rows_of_a_run_that_failed_are_not_bad(tmp_path):
    columns = {"caption": ["a cat", None, None, "a dog"]}
    columns |= {"status": ["ok", "error", "ok", "ok"], "error": [None, "cut off", None, None]}
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    assert read(path) == ([("1", "a cat"), ("4", "a dog")], ["row 3: no caption"])
    assert sum(batch.failed for batch in open_table(path).batches()) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name,words\na,b\n", "it has 'name', 'words': choose one with --caption-field"),
        ("a.csv", "caption,caption\na,b\n", "two columns named"),
        ("a.csv", "key,caption\n".encode("utf-16"), "save it as UTF-8"),
        ("a.txt", "a cat\n".encode("utf-16"), "save it as UTF-8"),
        ("a.jsonl", "a cat\n", "not JSON Lines"),
        ("a.json", '{"a": "x",\n"b" "y"}', "line 2 column 5"),
        ("a.json", JSONL, r"name it \.jsonl"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-12], "Cannot read"),
        ("a.parquet", "key,caption\n" * 3, "as Parquet"),
        ("a.xlsx", "PK", "is not a folder, a .tar shard or a table"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name, content)
