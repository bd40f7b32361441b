import csv
import json

import polars as pl
import pytest
from support.plain_surface import numbered, varied_captions, write_jsonl
from support.scripted_server import MODEL, numbered_image
from support.shards import write_tar
from support.tokenizer import save_tokenizer

from recap import UsageError, audit_captions
from recap.audit.reports.output import render

CAPTIONS = [
    *varied_captions(20),
    'The image shows a "café", at night.',
    "A desk: 1. a lamp 2. a pen",
    "猫",
]
ROWS = list(zip(numbered(len(CAPTIONS)), CAPTIONS, strict=True))


def save(path):
    match path.name:
        case "set.parquet":
            pl.DataFrame(ROWS, ["id", "text"], orient="row").write_parquet(path)
        case "set.csv" | "set.tsv":
            with path.open("w", newline="", encoding="utf-8-sig") as file:
                separator = ";" if path.suffix == ".csv" else "\t"
                csv.writer(file, delimiter=separator).writerows([("Key", "Caption"), *ROWS])
        case "set.json":
            path.write_text(json.dumps(dict(ROWS)))
        case "text.tar":
            write_tar(path, [(f"{key}.txt", f"{text}\n".encode()) for key, text in ROWS])
        case "json.tgz":
            write_tar(path, [(f"{k}.json", json.dumps({"caption": t}).encode()) for k, t in ROWS])
        case "sidecars":
            path.mkdir()
            for key, text in ROWS:
                (path / f"{key}.txt").write_bytes(f"\ufeff{text}\r\n".encode())
        case "indexed":
            path.mkdir()
            lines = (json.dumps({"file_name": f"{key}.jpg", "text": text}) for key, text in ROWS)
            (path / "metadata.jsonl").write_text("\n".join(lines))
            for key, _ in ROWS:
                (path / f"{key}.jpg").touch()
        case "tables":
            path.mkdir()
            write_jsonl(path / "0.jsonl", CAPTIONS[:9])
            write_jsonl(path / "1.jsonl", CAPTIONS[9:], numbered(len(CAPTIONS))[9:])
    return path


@pytest.mark.parametrize(
    "name",
    [
        "set.parquet",
        "set.csv",
        "set.tsv",
        "set.json",
        "text.tar",
        "json.tgz",
        "sidecars",
        "indexed",
        "tables",
    ],
)
def test_every_format_gives_the_same_figures(tmp_path, name):
    expected = audit_captions(write_jsonl(tmp_path / "clean.jsonl", CAPTIONS))
    report = audit_captions(save(tmp_path / name))
    assert (report["surface"], report["signature"]) == (expected["surface"], expected["signature"])


def test_lines_of_text_give_the_same_figures_under_other_keys(tmp_path):
    (tmp_path / "set.txt").write_text("\n".join(CAPTIONS), encoding="utf-8")
    expected = audit_captions(write_jsonl(tmp_path / "clean.jsonl", CAPTIONS))
    report = audit_captions(tmp_path / "set.txt")
    assert [v["value"] for v in report["verdicts"]] == [v["value"] for v in expected["verdicts"]]
    assert report["surface"]["examples"]["frame"] == ["21"]


def test_a_bad_shard_stands_out(tmp_path):
    for shard in range(5):
        captions = varied_captions(60, shard, opening="The image shows " * (shard == 3))
        members = [(f"{shard}_{n}.txt", text.encode()) for n, text in enumerate(captions)]
        write_tar(
            tmp_path / f"{shard}.tar", members + [("x.txt", b"\x92"), ("y.jpg", b"")] * (shard == 1)
        )
    write_tar(tmp_path / "5.tar", [])
    (tmp_path / "0.parquet").write_text("never read: the tars are the dataset")
    report = audit_captions(tmp_path)
    assert [sorted(shard["stands_out"]) for shard in report["shards"]] == [
        [],
        [],
        [],
        ["frame_rate", "opening_collision"],
        [],
        [],
    ]
    assert report["surface"]["frame_rate"] == 0.2
    alone = audit_captions(tmp_path / "3.tar")["surface"]
    assert all(report["shards"][3][name] == alone[name] for name in ("distinct_3", "pools"))
    assert [(bad["file"][-5:], bad["place"]) for bad in report["input"]["bad"]] == [
        ("1.tar", "sample x"),
        ("1.tar", "sample y"),
    ]
    text = render(report)
    assert "3.tar: frames 100% against a median of 0%" in text
    assert "1.tar: bad records: 2" in text and "5.tar: no caption" in text


def test_saved_statistics_merge_into_the_figures_of_one_pass(tmp_path):
    tables = save(tmp_path / "tables")
    for name in "01":
        audit_captions(tables / f"{name}.jsonl", stats_out=tmp_path / name)
    assert (
        audit_captions(tmp_path / "*.recap-stats")["surface"] == audit_captions(tables)["surface"]
    )
    with pytest.raises(UsageError, match="budget 64"):
        audit_captions(tmp_path / "*.recap-stats", budget=32)


def test_a_sweep_equals_one_audit_at_each_budget(tmp_path):
    tables = save(tmp_path / "tables")
    report = audit_captions(tables, budget="8, 64,128")
    assert [each["budget"] for each in report["sweep"]] == [8, 64, 128]
    assert report["surface"] == audit_captions(tables)["surface"]
    assert report["sweep"][0]["pools"] == audit_captions(tables, budget=8)["surface"]["pools"]
    assert "By budget" in render(report)


def test_overflow_counts_the_whole_caption_with_its_trigger(tmp_path):
    captions = ["sks " + "cat " * 13, "sks " + "cat " * 14]
    encoder = f"{save_tokenizer(tmp_path)}:16"
    surface = audit_captions(
        write_jsonl(tmp_path / "a.jsonl", captions), encoder=encoder, trigger="sks"
    )["surface"]
    assert (surface["overflow"], surface["examples"]["overflow"]) == (0.5, ["00001"])


def test_lora_checks_run_on_folders_and_with_a_trigger(tmp_path):
    table = write_jsonl(tmp_path / "a.jsonl", [f"sks, {text}" for text in CAPTIONS])
    assert "summary" not in audit_captions(table)
    assert audit_captions(table, trigger="sks")["profile"] == "lora"
    both = audit_captions([save(tmp_path / "sidecars"), save(tmp_path / "indexed")])
    assert (both["surface"]["captions"], len(both["shards"])) == (46, 2)
    assert sorted(both["surface"]["examples"]["frame"]) == ["indexed/00020", "sidecars/00020"]
    assert "summary" in both


@pytest.mark.parametrize("kind", ["shards", "index", "apart"])
def test_a_judge_sees_each_captions_own_image(tmp_path, server, kind):
    server.script = lambda call: 0.001 if call.number == 2 else 0.999
    source, options = tmp_path, {}
    for n in range(4):
        if kind == "shards":
            write_tar(
                tmp_path / f"{n}.tgz",
                [(f"{n}.jpg", numbered_image(n)), (f"{n}.txt", b"A red car.")],
            )
        else:
            (tmp_path / f"{n}.jpg").write_bytes(numbered_image(n))
    if kind == "index":
        source = write_jsonl(
            tmp_path / "c.jsonl", ["A red car."] * 4, [f"{n}.jpg" for n in range(4)]
        )
    if kind == "apart":
        (tmp_path / "text").mkdir()
        source = write_jsonl(tmp_path / "text" / "c.jsonl", ["A red car."] * 4, list("0123"))
        options = {"images_dir": tmp_path}
    report = audit_captions(source, judge=f"{MODEL}@{server.url}", **options)
    assert [row["key"] for row in report["claims"]["riskiest"]] == ["2"]
    assert report["signature"].endswith("extractor:parser")


@pytest.mark.parametrize("content", ["", '{"caption": 5}\n'])
def test_an_input_with_no_caption_is_refused(tmp_path, content):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(UsageError, match=r"holds no caption" + ".*line 1" * bool(content)):
        audit_captions(tmp_path / "a.jsonl")


@pytest.mark.parametrize("captions", [["..."], ["cat"], ["a cat", "the"], ["a cat sat"] * 5])
def test_the_smallest_sets_still_get_a_report(tmp_path, captions):
    path = write_jsonl(tmp_path / "a.jsonl", captions)
    for options in ({}, {"budget": "1,2"}, {"trigger": "cat"}):
        for report in (
            audit_captions(path, **options),
            audit_captions([path, path], compare=True, **options),
        ):
            assert json.loads(render(report, "json")) == report
            assert report["signature"] in render(report, "term").replace("\n", "")


def test_an_inferred_trigger_hides_no_frame_and_changes_no_other_figure(tmp_path):
    captions = varied_captions(9, opening="sks1, The image shows ")
    (folder := tmp_path / "set").mkdir()
    for key, text in zip(numbered(9), captions, strict=True):
        (folder / f"{key}.txt").write_text(text)
    surface = audit_captions(folder)["surface"]
    assert (surface["frame_rate"], surface["mean_units"]) == (1, 24)


@pytest.mark.parametrize("name", ["a.txt", "set/a.txt"])
def test_no_break_spaces_hide_no_frame(tmp_path, name):
    (tmp_path / "set").mkdir()
    (tmp_path / name).write_text("The\xa0image\xa0shows a cat.", "utf-8")
    assert audit_captions(tmp_path / name.removesuffix("/a.txt"))["surface"]["frame_rate"] == 1
