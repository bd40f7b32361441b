"""Each command on a Hugging Face dataset, read back with the real library."""

import pytest
from support.scripted_server import numbered_image

import recap

TEXTS = ["The image shows a hen on a gate.", "", "A dog with a hat.", "A cat on a mat."]


def stored(datasets, tmp_path, layout, texts=TEXTS):
    columns = {"image": [{"bytes": numbered_image(n), "path": None} for n in range(4)]}
    data = datasets.Dataset.from_dict(columns | ({"text": texts} if texts else {}))
    data = data.cast_column("image", datasets.Image())
    if layout == "saved":
        data.save_to_disk(tmp_path / "in")
        return tmp_path / "in", lambda: datasets.load_from_disk(tmp_path / "out")
    data.to_parquet(file := tmp_path / "in/data/train-00000-of-00001.parquet")
    path = file if layout == "file" else tmp_path / "in"
    return path, lambda: datasets.load_dataset(str(tmp_path / "out"), split="train")


@pytest.fixture(params=["file", "hub", "saved"])
def layout(request):
    return request.param


def test_run_adds_captions(datasets, tmp_path, server, layout):
    path, _ = stored(datasets, tmp_path, layout, texts=None)
    server.script = lambda call: 0.99 if call.is_question else "A red hen on a gate."
    home = recap.run(path, out=tmp_path / "out", server=server.url)["run"]["dataset"]
    is_saved = layout == "saved"
    copy = datasets.load_from_disk(home) if is_saved else datasets.load_dataset(home, split="train")
    assert list(copy["text"]) == ["A red hen on a gate."] * 4
    assert copy.features["image"] == datasets.Image()


def test_repair_and_filter_keep_the_images(datasets, tmp_path, layout):
    path, load = stored(datasets, tmp_path, layout)
    recap.repair(path, out=tmp_path / "repaired", text_only=True)
    recap.filter_captions(tmp_path / "repaired", out=tmp_path / "out")
    copy = load()
    assert list(copy["text"]) == ["A hen on a gate.", *TEXTS[2:]]
    assert copy.features["image"] == datasets.Image()
    raw = copy.cast_column("image", datasets.Image(decode=False))
    assert [image["bytes"] for image in raw["image"]] == list(map(numbered_image, (0, 2, 3)))


def test_a_judge_sees_the_images(datasets, tmp_path, server, layout):
    path, _ = stored(datasets, tmp_path, layout)
    server.script = lambda call: 0.001 if "hat" in call.prompt else 0.99
    recap.audit_captions(path, server=server.url, judge="auto", judge_fraction=1)
    assert any(call.is_question and "hat" in call.prompt for call in server.calls)
