"""Caption files and rows that are named in a way that trainers or recap could misread."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recap.data.folders import read_folder
from recap.data.tables import open_table
from recap.settings.shared import InputSettings


def make(root, files, **settings):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_folder(root, InputSettings(**settings))


def seen(folder):
    return {e.key: (e.caption, *(p.kind for p in e.problems)) for e in folder.entries}


def written(folder, captions, **options):
    return {path.name: new.decode() for path, new in folder.writes(captions, **options).items()}


@pytest.mark.parametrize("index", ["metadata.jsonl", "metadata.csv", "captions.json"])
@pytest.mark.parametrize(
    ("name", "is_wrong"),
    [
        *[(name, False) for name in ("sub/a.png", "./sub/a.png", "sub\\a.png", "../in/sub/a.png")],
        *[(name, True) for name in ("in/sub/a.png", "a.png", "/else/sub/a.png", "sub/A.PNG")],
    ],
)
def test_a_row_must_name_its_image_from_the_folder_of_the_index(tmp_path, index, name, is_wrong):
    content = {
        "metadata.jsonl": {"file_name": name, "text": "a hen"},
        "metadata.csv": f"file_name,text\n{name},a hen\n",
        "captions.json": {name: "a hen"},
    }[index]
    folder = make(tmp_path / "in", {"sub/a.png": "", index: content})
    assert seen(folder) == {"sub/a": ("a hen", *["wrong_path"] * is_wrong)}


@pytest.mark.parametrize("home", ["", "captions/"])
def test_a_sidecar_with_the_image_extension_is_paired_and_marked(tmp_path, home):
    files = {"a.png": "", "a.jpg": "", "b.v2.JPG": "", "c.png": ""}
    files |= {f"{home}a.png.txt": "png", f"{home}a.jpg.txt": "jpg", f"{home}b.v2.JPG.caption": "b"}
    folder = make(tmp_path, files)
    assert seen(folder) == {
        "a.png": ("png", "double_extension"),
        "a.jpg": ("jpg", "double_extension"),
        "b.v2": ("b", "double_extension"),
        "c": (None,),
    }
    assert written(folder, {"a.png": "new", "c": "c"}) == {"a.png.txt": "new", "c.txt": "c"}


def test_the_sidecar_that_trainers_read_wins(tmp_path):
    folder = make(tmp_path, {"a.png": "", "a.txt": "read", "a.png.txt": "ignored"})
    assert seen(folder) == {"a": ("read", "second_caption")}


@pytest.mark.parametrize(
    ("stored", "field"),
    [
        ('{"n": 1.50, "caption": "%s"}', None),
        ('{\n  "Text": ["%s"]\n}\n', None),
        ('"%s"', None),
        ('{"caption": "other", "long": {"en": "%s"}}', "long.en"),
    ],
)
def test_json_sidecars_are_read_and_written_in_place(tmp_path, stored, field):
    files = {"a.png": "", "a.json": stored % "a hen", "b.png": "", "b.json": '{"width": 5}'}
    folder = make(tmp_path, files | {"c.png": "", "d.png": "", "d.json": "{"}, caption_field=field)
    assert seen(folder) == {"a": ("a hen",), "b": (None,), "c": (None,), "d": (None,)}
    new = written(folder, dict.fromkeys("abcd", "new"))
    assert (new["a.json"], new["d.txt"].strip()) == (stored % "new", "new")
    assert json.loads(new["b.json"])["width"] == 5
    assert seen(make(tmp_path, new, caption_field=field)) == dict.fromkeys("abcd", ("new",))


def test_json_sidecars_may_be_kept_apart(tmp_path):
    files = {f"images/{n}.png": "" for n in "ab"} | {f"text/{n}.json": {"text": n} for n in "ab"}
    assert seen(make(tmp_path, files)) == {"images/a": ("a",), "images/b": ("b",)}


def test_other_facts_about_an_image_are_no_caption(tmp_path):
    facts = {"id": 1, "artist": "x", "score": 9, "tags": ["hen"], "description": "Buy my prints"}
    files = {"a.png": "", "a.json": facts, "b.png": "", "b.json": {"caption": "x"}, "b.txt": "b"}
    files |= {"c.png": "", "c.json": {"text": "x"}, "captions.json": {"c.png": "c"}}
    assert seen(make(tmp_path, files)) == {"a": (None,), "b": ("b",), "c": ("c",)}


def test_a_json_file_that_repeats_a_sidecar_changes_with_it(tmp_path):
    folder = make(tmp_path, {"a.png": "", "a.txt": "old", "a.json": '{"caption":"old","n":1.0}'})
    expected = {"a.txt": "new", "a.json": '{"caption":"new","n":1.0}'}
    assert written(folder, {"a": "new"}, with_repeats=True) == expected


def test_the_caption_of_a_video_is_no_orphan(tmp_path):
    files = {"a.png": "", "a.txt": "a", "clip.MP4": "", "clip.txt": "clip", "lost.txt": "lost"}
    files |= {"b.webm": "", "metadata.jsonl": '{"file_name": "b.webm", "text": "b"}\n'}
    files["metadata.jsonl"] += '{"file_name": "a.png", "text": "a"}'
    expected = {"a": ("a",), "b.webm": ("b", "video"), "clip": ("clip", "video"), "lost": ("lost",)}
    assert seen(make(tmp_path, files)) == expected


@pytest.mark.parametrize("name", ["captions.json", "metadata.jsonl", "metadata.parquet"])
def test_lists_are_read_alike_in_an_index_and_in_a_table_named_directly(tmp_path, name):
    rows = [{"file_name": "a.png", "text": ["A hen.", " A red hen. "], "n": 1}]
    rows.append({"file_name": "b.png", "text": None, "n": 2})
    files = {"captions.json": {row["file_name"]: row["text"] for row in rows}}
    files["metadata.jsonl"] = "\n".join(map(json.dumps, rows))
    if name in files:
        make(tmp_path, {name: files[name]})
    else:
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    folder = make(tmp_path, {"a.png": "", "b.png": "", "c.png": ""})
    assert seen(folder) == {"a": ("A hen.\n A red hen.",), "b": (None,), "c": (None,)}
    assert next(open_table(tmp_path / name).batches()).captions == [folder.entries[0].caption]
    for path, content in folder.writes({"a": "A fox.\nA red hen.", "b": "B", "c": "C"}).items():
        path.write_bytes(content)
    values = [value for cells in open_table(tmp_path / name).cells() for value in cells.values]
    assert (values[0], values[2]) == (["A fox.", " A red hen. "], ["C"])
    assert seen(read_folder(tmp_path))["b"] == ("B",)


def test_an_index_of_null_captions_takes_new_ones(tmp_path):
    folder = make(tmp_path, {"a.png": "", "metadata.jsonl": {"file_name": "a.png", "text": None}})
    assert written(folder, {"a": "A"}) == {"metadata.jsonl": '{"file_name": "a.png", "text": "A"}'}
