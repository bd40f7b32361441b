"""`--scores-out` and `recap filter`."""

import json

import polars as pl
import pytest
from support.scripted_server import good_caption, numbered_image
from support.shards import numbered_shard, read_samples, recap_cli, snapshot, write_tar

import recap
from recap.loop.commands import filter as command

REFUSAL = "I'm sorry, I can't help with that."
CAPTIONS = {
    "good": good_caption(0),
    "framed": "The image shows a red fox in the snow.",
    "empty": "",
    "refusal": REFUSAL,
    "name": "IMG_2034.JPG",
    "error": "Error: the request timed out.",
    "twin": good_caption(0),
}


@pytest.fixture
def table(tmp_path):
    lines = (json.dumps({"key": key, "caption": text, "n": 7}) for key, text in CAPTIONS.items())
    (tmp_path / "in.jsonl").write_text("\n".join(lines) + "\n")
    return tmp_path / "in.jsonl"


def test_every_caption_gets_a_row_of_scores(table, tmp_path):
    recap_cli("audit", table, "--scores-out", tmp_path / "scores.parquet", "--claims")
    scores = pl.read_parquet(tmp_path / "scores.parquet")
    assert scores.equals(recap.score_captions(CAPTIONS, claims=True))
    rows = {row["key"]: row for row in scores.to_dicts()}
    assert list(rows) == list(CAPTIONS)
    assert [key for key, row in rows.items() if row["frame"]] == ["framed"]
    assert (rows["framed"]["words"], rows["framed"]["risk"]) == (9, None)
    assert rows["framed"]["claims"] >= 2 and rows["refusal"]["refusal"]
    groups = {key: row["duplicate_group"] for key, row in rows.items() if row["duplicate_group"]}
    assert groups == {"good": "good", "twin": "good"}


def test_run_and_repair_tables_have_the_score_columns(server, tmp_path):
    shard = numbered_shard(tmp_path / "in/0.tar", range(3))
    recap.run(shard, out=tmp_path / "out", server=server.url)
    recap.repair(shard, dry_run=True, text_only=True, scores_out=tmp_path / "repair.parquet")
    columns = recap.score_captions(shard).schema.items()
    for name in ("out/0.parquet", "repair.parquet"):
        assert columns <= pl.read_parquet(tmp_path / name).schema.items()
    assert pl.read_parquet(tmp_path / "out/0.parquet")["risk"].to_list() == [0, 0, 0]


def test_a_report_is_not_written_under_a_tables_name(table, tmp_path):
    result = recap_cli("audit", table, "--out", tmp_path / "scores.parquet")
    assert result.exit_code == 2 and "--scores-out" in result.stderr
    assert recap_cli("audit", table, "--scores-out", table).exit_code == 2


@pytest.mark.parametrize("part_bytes", [2**20, 100])
def test_what_cannot_be_trained_on_is_left_out_and_listed(table, tmp_path, monkeypatch, part_bytes):
    monkeypatch.setattr(command, "TEXT_PART_BYTES", part_bytes)
    lines = table.read_text().splitlines()
    result = recap_cli("filter", table, "--out", tmp_path / "out.jsonl")
    assert result.exit_code == 0 and "Kept 3 of 7" in result.stdout
    assert (tmp_path / "out.jsonl").read_text().splitlines() == [lines[n] for n in (0, 1, 6)]
    assert table.read_text().splitlines() == lines
    record = (tmp_path / ".recap/out.jsonl.changes.jsonl").read_text().splitlines()[1:]
    assert {row["key"]: row["reason"] for row in map(json.loads, record)} == {
        "empty": "empty",
        "refusal": "refusal",
        "name": "file_name",
        "error": "error_message",
    }


def test_where_keeps_the_rows_that_meet_it():
    report = recap.filter_captions(CAPTIONS, where="words > 5 AND NOT frame")
    assert list(report["captions"]) == ["good", "twin"] and report["reasons"]["where"] == 1


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("wrods > 5", "The columns are key"),
        ("words >", "Cannot use --where"),
        ("words", "Cannot use --where"),
        ("risk < 0.1", "--judge auto"),
        ("match > 0.1", "--match"),
    ],
)
def test_a_bad_condition_is_refused_before_any_work(table, tmp_path, where, message):
    with pytest.raises(recap.UsageError, match=message):
        recap.filter_captions(table, out=tmp_path / "out.jsonl", where=where)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_a_duplicate_has_both_the_image_and_the_caption_of_another_in_any_shard(tmp_path):
    def shard(name, *samples):
        fields = [(key, {"jpg": numbered_image(n), "txt": t.encode()}) for key, n, t in samples]
        members = [(f"{key}.{f}", data) for key, some in fields for f, data in some.items()]
        write_tar(tmp_path / "in" / name, members)

    one, other = good_caption(1), good_caption(2)
    shard("0.tar", ("a", 1, one), ("b", 1, other), ("r", 3, REFUSAL))
    shard("1.tar", ("c", 1, one), ("d", 2, one))
    before, options = snapshot(tmp_path / "in"), {"out": tmp_path / "out", "world_size": 2}
    share = recap.filter_captions(tmp_path / "in", rank=1, **options)
    assert share["rank"]["unfinished_shards"] == 1
    assert recap.status(tmp_path / "out")["shards"]["done"] == 1
    report = recap.filter_captions(tmp_path / "in", rank=0, **options)
    assert report["reasons"] == {"refusal": 1, "duplicate": 1}
    assert list(read_samples(tmp_path / "out")) == ["a", "b", "d"]
    assert snapshot(tmp_path / "in") == before


def test_a_kohya_image_without_a_caption_stays(tmp_path):
    for folder in ("10_sks dog", "other"):
        (tmp_path / "set" / folder).mkdir(parents=True)
        (tmp_path / "set" / folder / "0.jpg").write_bytes(numbered_image(len(folder)))
    recap.filter_captions(tmp_path / "set", out=tmp_path / "out", recursive=True)
    assert [p.parent.name for p in (tmp_path / "out").rglob("*.jpg")] == ["10_sks dog"]
