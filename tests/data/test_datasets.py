"""Hugging Face datasets, on disk and in memory, and the other kinds of data in memory."""

import copy
import io
import pickle

import pandas as pd
import polars as pl
import pytest
from PIL import Image

from recap.data.sources import find_sources
from recap.errors import UsageError
from recap.settings.shared import InputSettings

TEXTS = ["A hen.", "A dog.", None, "A cat."]


def png(number):
    Image.new("L", (8, 8), number).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def dataset(datasets, with_text=True):
    features = {"picture": datasets.Image(), "label": datasets.ClassLabel(names=["x", "y"])}
    columns = {"picture": [{"bytes": png(n), "path": None} for n in range(4)], "label": [0, 1] * 2}
    if with_text:
        features["text"], columns["text"] = datasets.Value("string"), TEXTS
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def source_of(data, **settings):
    (source,) = find_sources(data, InputSettings(**settings), recursive=False, with_images=True)
    return pickle.loads(pickle.dumps(source))


def save(datasets, data, path, layout):
    """Store a dataset, and give the function that loads a folder like it."""
    if layout == "saved":
        data.save_to_disk(path, num_shards=2)
        return datasets.load_from_disk
    if layout == "saved splits":
        datasets.DatasetDict(train=data).save_to_disk(path)
        return lambda path: datasets.load_from_disk(path)["train"]
    (path / "data").mkdir(parents=True)
    for n in range(2):
        data.shard(2, n).to_parquet(path / f"data/train-0000{n}-of-00002.parquet")
    info = datasets.DatasetInfo(
        features=data.features,
        splits=datasets.SplitDict(train=datasets.SplitInfo("train", num_examples=4)),
    )
    if layout == "card":
        from huggingface_hub import DatasetCardData

        datasets.info.DatasetInfosDict(default=info).to_dataset_card_data(card := DatasetCardData())
        (path / "README.md").write_text(f"---\n{card.to_yaml()}\n---\n# Hens\n")
        (path / "preview.png").write_bytes(png(9))
    return lambda path: datasets.load_dataset(str(path), split="train")


@pytest.mark.parametrize("with_text", [True, False])
@pytest.mark.parametrize("layout", ["saved", "saved splits", "card", "parquet"])
def test_a_copy_loads_with_its_features(datasets, tmp_path, layout, with_text):
    data = dataset(datasets, with_text)
    load = save(datasets, data, tmp_path / "in", layout)
    source = source_of(tmp_path / "in")
    by_image = {png(0): "A red hen.", png(2): None, png(3): None}  # a whole file goes

    def edits(span):
        with source.open(span, to_caption=True) as samples:
            return {s.key: by_image[s.image()] for s in samples if s.image() in by_image}

    source.write_copy(tmp_path / "out", source.spans(100), edits)
    loaded = load(tmp_path / "out")
    assert loaded.features == dataset(datasets).features
    assert list(loaded["text"]) == ["A red hen.", "A dog." if with_text else None]
    assert [image.getpixel((0, 0)) for image in loaded["picture"]] == [0, 1]
    assert loaded._fingerprint != load(tmp_path / "in")._fingerprint
    if layout == "card":
        assert (tmp_path / "out/README.md").read_text().endswith("---\n# Hens\n")


def test_a_dataset_is_read_alike_whole_and_in_spans(datasets, tmp_path):
    save(datasets, dataset(datasets), tmp_path, "parquet")
    source = source_of(tmp_path)
    keys = [key for span in source.spans(1) for batch in source.batches(span) for key in batch.keys]
    assert keys == [key for batch in source.batches() for key in batch.keys]
    assert keys[1:] == [f"data/train-0000{n}-of-00002.parquet:2" for n in range(2)]
    assert (source.field, source.keyed) == ("text", False)


def test_images_alone_cannot_be_audited_and_text_alone_cannot_be_captioned(datasets, tmp_path):
    dataset(datasets, with_text=False).to_parquet(tmp_path / "a.parquet")
    dataset(datasets).remove_columns("picture").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(UsageError, match=r"'picture', 'label'.*--caption-field"):
        list(source_of(tmp_path / "a.parquet").batches())
    with pytest.raises(UsageError, match="--image-field"):
        source_of(tmp_path / "b.parquet").open(to_caption=True).__enter__()


ROWS = [{"key": key, "text": text, "n": 1} for key, text in zip("abcd", TEXTS, strict=True)]
IN_MEMORY = {
    "mapping": lambda rows: {row["key"]: row["text"] for row in rows},
    "mapping of lists": lambda rows: {row["key"]: [row["text"]] for row in rows},
    "mapping of records": lambda rows: {row["key"]: {"text": row["text"]} for row in rows},
    "rows": list,
    "polars": pl.DataFrame,
    "pandas": lambda rows: pd.DataFrame(rows).set_index("key"),
    "dataset": None,
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_data_in_memory_is_read_and_given_back_in_its_own_kind(datasets, tmp_path, kind):
    make = IN_MEMORY[kind] or datasets.Dataset.from_list
    data = make(copy.deepcopy(ROWS))
    source = find_sources(data, InputSettings(), recursive=False, with_images=True)[0]
    (batch,) = pickle.loads(pickle.dumps(source)).batches()
    assert (batch.keys, batch.captions) == (["a", "b", "d"], ["A hen.", "A dog.", "A cat."])
    edits = {"a": "A red hen.", "b": None, "c": "A fox."}
    rows = [row | {"text": edits.get(row["key"], row["text"])} for row in ROWS if row["key"] != "b"]

    def is_equal(one, other):
        if kind == "dataset":
            return (one.to_list(), one.features) == (other.to_list(), other.features)
        return one.equals(other) if hasattr(one, "equals") else one == other

    assert is_equal(source.edited(edits), make(rows))
    assert is_equal(data, make(ROWS))
    assert len(source.edited(dict.fromkeys("abcd"))) == 0
    for name in ("a.jsonl", "a.parquet"):
        source.write_copy(tmp_path / name, source.spans(1), lambda span: edits)
        (batch,) = source_of(tmp_path / name).batches()
        assert (batch.keys, batch.captions) == (["a", "c", "d"], [row["text"] for row in rows])


def test_images_in_memory(datasets, tmp_path):
    (tmp_path / "3.png").write_bytes(png(3))
    cells = [png(3), Image.open(io.BytesIO(png(3))), tmp_path / "3.png", str(tmp_path / "3.png")]
    shuffled = dataset(datasets).select([3, 0])
    for data in (shuffled, *([{"image": cell, "text": "A cat."}] for cell in cells)):
        with source_of(data).open() as samples:
            assert Image.open(io.BytesIO(samples[0].image())).getpixel((0, 0)) == 3
    edited = source_of(shuffled).edited({"2": "A red hen."})
    assert (list(edited["text"]), edited.features) == (["A cat.", "A red hen."], shuffled.features)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["A hen on a gate.", "A dog."], "no such file .*pass captions as"),
        (["hen", "dog"], "pass captions as"),
        (pl.Series(["A hen on a gate."]), "pass captions as"),
        ([1, 2], "pass captions as"),
        ({"caption": ["A hen."], "key": ["a"]}, "dict of columns"),
        ({"train": pl.DataFrame(ROWS)}, r"one split .*data\['train'\]"),
        ([{"words": "A hen."}], "'words': choose one"),
        ([{"text": "A hen."}, "A dog."], "Only some"),
    ],
)
def test_other_data_is_told_how_to_pass_captions(data, message):
    with pytest.raises(UsageError, match=message):
        source_of(data)
