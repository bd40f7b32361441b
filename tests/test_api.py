"""The typed Python API, captions in memory, and Hugging Face datasets."""

import runpy
from pathlib import Path
from typing import get_type_hints

import datasets
import pandas as pd
import polars as pl
import pytest
from support.scripted_server import good_caption, numbered_image
from support.shards import numbered_shard, write_tar

import recap
from recap import results

CAPTIONS = {"fox": "The image shows a red fox.", "hen": "A hen in a yard."}
ROWS = [{"key": key, "caption": caption} for key, caption in CAPTIONS.items()]
REPAIRED = ["A red fox.", "A hen in a yard."]


def test_the_keywords_are_those_of_the_settings():
    script = runpy.run_path(Path(__file__).parents[1] / "scripts" / "write_keywords.py")
    assert script["TARGET"].read_text() == script["module"](), "run scripts/write_keywords.py"


def test_every_key_of_a_result_is_declared(server, tmp_path):
    shard, out = numbered_shard(tmp_path / "in/0.tar", range(3)), tmp_path / "out"
    audit = recap.audit_captions(CAPTIONS, trigger="sks", format="html")
    for kind, result in (
        (results.RunReport, recap.run(shard, out=out, server=server.url)),
        (results.StatusReport, recap.status(out)),
        (results.AuditReport, audit),
        (results.TargetResult, audit["verdicts"][0]),
        (results.RepairReport, recap.repair(CAPTIONS)),
        (results.FilterReport, recap.filter_captions(CAPTIONS)),
    ):
        assert kind.__required_keys__ <= result.keys() <= get_type_hints(kind).keys()


@pytest.mark.parametrize(
    ("given", "captions_of"),
    [
        (CAPTIONS, lambda mapping: list(mapping.values())),
        (ROWS, lambda rows: [row["caption"] for row in rows]),
        (pl.DataFrame(ROWS), lambda frame: list(frame["caption"])),
        (pd.DataFrame(ROWS), lambda frame: list(frame["caption"])),
        (datasets.Dataset.from_list(ROWS), lambda dataset: list(dataset["caption"])),
    ],
)
def test_captions_in_memory_come_back_in_their_own_form(given, captions_of):
    assert recap.audit_captions(given)["surface"]["examples"]["frame"] == ["fox"]
    repaired = recap.repair(given)["captions"]
    assert type(repaired) is type(given) and captions_of(repaired) == REPAIRED
    assert captions_of(given) == list(CAPTIONS.values())


def test_a_list_of_strings_is_paths_and_the_error_says_how_to_pass_captions():
    with pytest.raises(recap.UsageError, match=r"\{key: caption\}"):
        recap.audit_captions(list(CAPTIONS.values()))


def test_sets_in_memory_are_compared():
    report = recap.audit_captions([CAPTIONS, pl.DataFrame(ROWS)], compare=True)
    assert report["comparison"]["paired"]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def load(path, tmp_path):
    return datasets.load_dataset(str(path), split="train", cache_dir=tmp_path / "cache")


def test_a_runs_output_loads_in_datasets(server, tmp_path):
    server.script = lambda call: (
        0.99
        if call.is_question
        else "The image shows a" * (call.number > 6) + good_caption(call.number)[call.number > 6 :]
    )
    for shard in range(2):
        numbered_shard(tmp_path / f"in/{shard}.tar", range(7 * shard, 7 * shard + 7))
    write_tar(tmp_path / "in/2.tar", [("p.png", numbered_image(20, "PNG")), ("p.json", b"{}")])
    report = recap.run(tmp_path / "in", out=tmp_path / "out", server=server.url)
    loaded = load(report["run"]["dataset"], tmp_path)
    assert len(loaded) == 15 and loaded[3]["jpg"].size == (67, 64)
    assert loaded[3]["txt"] == good_caption(3) and loaded[13]["recap.json"]["repairs"]


@pytest.mark.parametrize("given", ["set", "set/data/train-00000-of-00001.parquet"])
def test_parquet_with_images_gets_captions_and_keeps_its_features(server, tmp_path, given):
    images = [numbered_image(0), b"no image", numbered_image(2)]
    rows = {"image": [{"bytes": image, "path": None} for image in images], "label": [0, 1, 1]}
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["a", "b"])}
    dataset = datasets.Dataset.from_dict(rows, datasets.Features(features))
    (tmp_path / "set/data").mkdir(parents=True)
    dataset.to_parquet(tmp_path / "set/data/train-00000-of-00001.parquet")
    report = recap.run(tmp_path / given, out=tmp_path / "out", server=server.url)
    assert recap.status(tmp_path / "out")["finished"]
    for path in (report["run"]["dataset"], tmp_path / "out"):
        loaded = load(path, tmp_path)
        assert dataset.features.items() <= loaded.features.items()
        assert list(loaded["label"]) == [0, 1] and all(loaded["text"])
