import json
import os
import unicodedata

import pytest

from recap.data.folders import Concept, read_folder
from recap.errors import UsageError
from recap.settings.shared import InputSettings


def make(root, files):
    """A name alone is an empty file."""
    for name in files:
        content = files[name] if isinstance(files, dict) else ""
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def pairs(folder):
    return {entry.key: (entry.image is not None, entry.caption) for entry in folder.entries}


def store(folder, captions):
    for path, content in folder.writes(captions).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


LAYOUTS = {
    "sidecars": ("", {"a.txt": "one"}, "b.txt"),
    "caption sidecars": ("", {"a.caption": "one"}, "b.caption"),
    "kohya": ("10_sks woman/", {"10_sks woman/a.txt": "one"}, "10_sks woman/b.txt"),
    "one subfolder": ("set/", {"set/a.txt": "one"}, "set/b.txt"),
    "captions below": ("", {"captions/a.txt": "one"}, "captions/b.txt"),
    "images below": ("images/", {"a.txt": "one"}, "b.txt"),
    "side by side": ("img/5_x y/", {"captions/a.txt": "one"}, "captions/b.txt"),
    "diffusers": ("", {"metadata.jsonl": '{"file_name": "a.jpg", "text": "one"}\n'}, None),
    "diffusers, nested": (
        "t/",
        {"metadata.jsonl": '{"file_name": "t/a.jpg", "text": "one"}'},
        None,
    ),
    "kohya index": (
        "i/",
        {"x.jsonl": r'{"image_path": "D:\\set\\i\\a.jpg", "caption": "one"}'},
        None,
    ),
    "JSON beside": ("data/", {"prompts/captions.json": '{\n "a.jpg": "one"\n}\n'}, None),
    "JSON by stem": ("", {"meta_cap.json": '{"a": {"caption": "one", "tags": "x"}}'}, None),
    "JSON with a remark": ("", {"x.json": '{"a.jpg": "one", "c.jpg": null, "v": "2"}'}, None),
    "JSON of lists": ("", {"captions.json": '{"a.jpg": ["one"]}'}, None),
    "JSON records": ("", {"set.json": '[{"image": "a.jpg", "Caption": "one"}]'}, None),
    "CSV": ("", {"metadata.csv": "file_name,text\na.jpg,one\n"}, None),
    "spreadsheet": (
        "",
        {"metadata.csv": "My set;\r\n\r\nFile Name;Caption\r\na.jpg;one\r\n;\r\n"},
        None,
    ),
}


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_found_with_no_flags_and_written_back_the_same_way(tmp_path, layout, recursive):
    images, captions, new_sidecar = LAYOUTS[layout]
    make(tmp_path, {f"{images}a.jpg": "", f"{images}b.png": "", **captions})
    a, b = f"{images}a", f"{images}b"
    folder = read_folder(tmp_path, recursive=recursive)
    assert pairs(folder) == {a: (True, "one"), b: (True, None)}
    assert folder.writes({a: "one"}) == {}

    awkward = 'é, "two"; \\(x\\) {a|b}'
    store(folder, {b: "first try"})
    store(folder, {a: awkward, b: "three"})
    assert pairs(read_folder(tmp_path, recursive=recursive)) == {
        a: (True, awkward),
        b: (True, "three"),
    }
    files = {p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*") if p.is_file()}
    assert files - {f"{a}.jpg", f"{b}.png", *captions} == ({new_sidecar} - {None})


def test_a_folder_with_no_captions_gets_txt_sidecars(tmp_path):
    folder = read_folder(make(tmp_path, ["x/1.jpg", "y/z/v1.2 final.JPG"]))
    assert folder.writes({"x/1": "a", "y/z/v1.2 final": "b"}) == {
        tmp_path / "x/1.txt": b"a",
        tmp_path / "y/z/v1.2 final.txt": b"b",
    }


def test_the_same_name_in_two_folders_is_two_samples(tmp_path):
    make(tmp_path, {"x/1.jpg": "", "x/1.txt": "x", "y/1.jpg": "", "y/1.txt": "y", "z/1.jpg": ""})
    found = pairs(read_folder(tmp_path, recursive=True))
    assert found == {"x/1": (True, "x"), "y/1": (True, "y"), "z/1": (True, None)}


def test_captions_kept_apart_follow_the_folders_of_the_images(tmp_path):
    make(tmp_path, ["img/x/1.jpg", "img/y/1.jpg", "img/z/1.jpg"])
    make(tmp_path, {"txt/x/1.txt": "x", "txt/y/1.txt": "y"})
    folder = read_folder(tmp_path)
    assert [entry.caption for entry in folder.entries] == ["x", "y", None]
    assert folder.writes({"img/z/1": "z"}) == {tmp_path / "txt/z/1.txt": b"z"}


def test_a_new_caption_kept_apart_never_takes_the_file_of_another(tmp_path):
    make(tmp_path, {"img/x/1.jpg": "", "img/x/2.jpg": "", "img/y/2.jpg": "", "txt/1.txt": "one"})
    store(read_folder(tmp_path), {"img/x/2": "x2", "img/y/2": "y2"})
    assert [entry.caption for entry in read_folder(tmp_path).entries] == ["one", "x2", "y2"]


@pytest.mark.parametrize("name", ["v1.2 final", "café", "写真 1"])
def test_odd_names_pair(tmp_path, name):
    folder = read_folder(make(tmp_path, {f"{name}.JPG": "", f"{name}.TXT": "one"}))
    assert pairs(folder) == {name: (True, "one")}


@pytest.mark.parametrize("sidecar", ["CAFÉ.txt", unicodedata.normalize("NFD", "café.txt")])
def test_names_that_windows_or_macos_take_as_equal_pair_with_a_warning(tmp_path, sidecar):
    (entry,) = read_folder(make(tmp_path, {"café.jpg": "", sidecar: "one"})).entries
    assert entry.caption == "one"
    assert entry.has("name_mismatch")


@pytest.mark.parametrize("sidecars", [{}, {"a.txt": "one"}])
def test_neither_of_two_images_writes_a_shared_sidecar(tmp_path, sidecars):
    folder = read_folder(make(tmp_path, {"a.jpg": "", "a.png": "", **sidecars}))
    assert [entry.key for entry in folder.entries] == ["a.jpg", "a.png"]
    assert all(entry.has("shared_caption") and not entry.needs_caption for entry in folder.entries)
    with pytest.raises(UsageError, match="shared caption"):
        folder.writes({"a.jpg": "two"})


def test_an_index_tells_two_images_of_one_stem_apart(tmp_path):
    make(tmp_path, {"a.jpg": "", "a.png": "", "captions.json": '{"a.png": "p", "a.jpg": "j"}'})
    folder = read_folder(tmp_path)
    assert pairs(folder) == {"a.jpg": (True, "j"), "a.png": (True, "p")}
    assert all(entry.writable for entry in folder.entries)


def test_what_is_not_a_sample(tmp_path):
    make(
        tmp_path,
        ["a.jpg", "a-masklabel.png", "a-condlabel.png", "._a.jpg", "a_te.npz", "README.txt"],
    )
    hidden = ["__MACOSX", "_controls", "_latent_cache", "cache", ".recap", "masks", "reg/1_woman"]
    make(tmp_path, [f"{folder}/a.png" for folder in hidden])
    make(tmp_path, {"config.json": '{"steps": 5, "model": "x"}', "a.json": '{"b.jpg": "no"}'})
    assert pairs(read_folder(tmp_path, recursive=True)) == {"a": (True, None)}


def test_a_folder_of_pictures_of_masks_is_a_sample(tmp_path):
    make(tmp_path, ["hats/1.jpg", "masks/venetian.jpg"])
    assert list(pairs(read_folder(tmp_path, recursive=True))) == ["hats/1", "masks/venetian"]


def test_a_kohya_project_is_only_its_training_folders(tmp_path):
    make(tmp_path, ["img/3_sks dog/a.jpg", "reg/1_dog/r.jpg", "model/sample/s.png"])
    assert list(pairs(read_folder(tmp_path))) == ["img/3_sks dog/a"]


def test_other_subfolders_wait_for_recursive(tmp_path):
    make(tmp_path, {"a.jpg": "", "a.txt": "one", "old/a.jpg": "", "old/a.txt": "old"})
    folder = read_folder(tmp_path)
    assert (list(folder.by_key), folder.unread) == (["a"], ["old/"])
    assert list(read_folder(tmp_path, recursive=True).by_key) == ["a", "old/a"]


def test_a_backup_does_not_stand_in_for_a_missing_sidecar(tmp_path):
    make(tmp_path, {"a.jpg": "", "a.txt": "one", "b.jpg": "", "backup/b.txt": "old"})
    assert pairs(read_folder(tmp_path, recursive=True))["b"] == (True, None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("10_sks woman", (10, "sks", "woman")),
        ("10_darius kawasaki person", (10, "darius kawasaki", "person")),
        ("5_Wikipe-tan, young girl", (5, "Wikipe-tan", "young girl")),
        ("1_ohwx", (1, "ohwx", None)),
        ("2024_holiday", None),
        ("sks_10", None),
    ],
)
def test_kohya_folder_names(name, expected):
    concept = Concept.of(name)
    assert (concept and (concept.repeats, concept.trigger, concept.class_word)) == expected


def test_two_folders_of_captions_need_a_choice(tmp_path):
    make(tmp_path, {"img/a.jpg": "", "tags/a.txt": "tags", "prose/a.txt": "prose"})
    with pytest.raises(UsageError, match="--captions"):
        read_folder(tmp_path)
    chosen = InputSettings(captions=str(tmp_path / "prose"))
    assert pairs(read_folder(tmp_path, chosen)) == {"img/a": (True, "prose")}
    apart = InputSettings(images_dir=str(tmp_path / "img"))
    assert pairs(read_folder(tmp_path / "tags", apart)) == {"a": (True, "tags")}


def test_two_indexes_need_a_choice(tmp_path):
    make(tmp_path, {"a.jpg": "", "v1.json": '{"a.jpg": "one"}', "v2.json": '{"a.jpg": "two"}'})
    with pytest.raises(UsageError, match=r"v1\.json and .*v2\.json"):
        read_folder(tmp_path)
    assert pairs(read_folder(tmp_path / "v2.json")) == {"a": (True, "two")}


def test_new_captions_go_where_the_user_said(tmp_path):
    make(tmp_path, {"img/a.jpg": "", "img/a.txt": "not these", "out/.keep": ""})
    folder = read_folder(tmp_path / "img", InputSettings(captions=str(tmp_path / "out")))
    assert folder.writes({"a": "one"}) == {tmp_path / "out/a.txt": b"one"}


@pytest.mark.parametrize(("index", "caption"), [("captions.json", "index"), ("x.json", "sidecar")])
def test_only_captions_json_overrides_a_sidecar(tmp_path, index, caption):
    make(tmp_path, {"a.jpg": "", "a.txt": "sidecar", index: '{"a.jpg": "index"}'})
    (entry,) = read_folder(tmp_path).entries
    assert entry.caption == caption
    assert entry.has("second_caption")


@pytest.mark.parametrize(
    ("saved", "rewritten"),
    [
        (b"a\nb", b"a\nc"),
        (b"a\nb\n", b"a\nc\n"),
        (b"a\r\nb\r\n", b"a\r\nc\r\n"),
        (b"\xef\xbb\xbfa\r\nb", b"a\r\nc"),
    ],
)
def test_a_sidecar_reads_as_the_clean_file_and_keeps_its_line_ends(tmp_path, saved, rewritten):
    folder = read_folder(make(tmp_path, {"a.jpg": "", "a.txt": saved}))
    assert folder.entries[0].caption == "a\nb"
    assert folder.writes({"a": "a\nc"}) == {tmp_path / "a.txt": rewritten}


@pytest.mark.parametrize("name", ["a.txt", "captions.json"])
def test_an_unchanged_caption_loses_only_its_bom(tmp_path, name):
    text = b" one \r\n" if name == "a.txt" else b'{ "a.jpg" :" one "}\r\n'
    folder = read_folder(make(tmp_path, {"a.jpg": "", name: b"\xef\xbb\xbf" + text}))
    assert folder.entries[0].has("bom")
    assert folder.writes({"a": "one"}) == {tmp_path / name: text}


@pytest.mark.parametrize(
    ("saved", "offset"),
    [(b"a woman\x92s hat", 7), ("a hat".encode("utf-16"), 0), ("a hat".encode("utf-16-le"), 1)],
)
def test_bytes_that_are_not_utf8_are_located_and_never_overwritten(tmp_path, saved, offset):
    folder = read_folder(make(tmp_path, {"a.jpg": "", "a.txt": saved}))
    assert [p.detail for p in folder.entries[0].problems] == [f"not valid UTF-8 (byte {offset})"]
    with pytest.raises(UsageError, match="bad encoding"):
        folder.writes({"a": "a hat"})


def test_an_index_changes_only_in_the_caption_that_changed(tmp_path):
    lines = [
        b'{"n":1.50,  "text":"\\u00e9 old","file_name":"a.jpg"}\r\n',
        b"not json\r\n",
        b'{"file_name": "b.jpg", "text": "it\x92s"}\r\n',
        b'{"file_name": "c.jpg", "text": 7}\r\n',
    ]
    folder = read_folder(
        make(tmp_path, {"a.jpg": "", "b.jpg": "", "metadata.jsonl": b"".join(lines)})
    )
    assert [record.split(":")[0] for record in folder.bad_records] == [
        "metadata.jsonl, line 2",
        "metadata.jsonl, line 4",
    ]
    offset = b"".join(lines).index(b"\x92")
    assert folder.by_key["b"].problems[0].detail == f"not valid UTF-8 (byte {offset})"
    expected = b"".join(lines).replace(b"\\u00e9 old", b"new")
    assert folder.writes({"a": "new"}) == {tmp_path / "metadata.jsonl": expected}


def test_an_image_whose_record_is_bad_gets_no_second_one(tmp_path):
    rows = '{"file_name": "a.jpg", "text": "one"}\n{"file_name": "b.jpg", "text": "say "hi""}\n'
    folder = read_folder(make(tmp_path, {"a.jpg": "", "b.jpg": "", "metadata.jsonl": rows}))
    assert not folder.by_key["b"].needs_caption


def test_rows_of_one_image_stay_apart(tmp_path):
    rows = [{"file_name": "a.jpg", "text": text} for text in ("one", "two")]
    make(tmp_path, {"a.jpg": "", "metadata.jsonl": "\n".join(map(json.dumps, rows))})
    store(read_folder(tmp_path), {"a.jpg#2": "three"})
    assert pairs(read_folder(tmp_path)) == {"a.jpg": (True, "one"), "a.jpg#2": (True, "three")}


def test_an_index_that_changed_meanwhile_is_not_overwritten(tmp_path):
    folder = read_folder(make(tmp_path, {"captions.json": '{"a.jpg": "one", "b.jpg": "two"}'}))
    make(tmp_path, {"captions.json": '{"b.jpg": "two"}'})
    with pytest.raises(UsageError, match="was changed"):
        folder.writes({"a": "three"})


def test_a_stray_line_in_a_table_is_located(tmp_path):
    folder = read_folder(make(tmp_path, {"metadata.csv": "file_name,text\na.jpg,one\nThe end\n"}))
    assert folder.bad_records == ["metadata.csv, line 3: not a row of the table"]


def test_a_broken_index_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"captions\.json is not .*line 1"):
        read_folder(make(tmp_path, {"a.jpg": "", "captions.json": '{"a.jpg": "one",'}))


def test_an_index_never_reaches_outside_the_folder(tmp_path):
    make(tmp_path, {"secret.jpg": "", "set/captions.json": '{"../secret.jpg": "one"}'})
    assert [entry.image for entry in read_folder(tmp_path / "set").entries] == [None]


def test_a_huge_sidecar_is_refused(tmp_path):
    (entry,) = read_folder(make(tmp_path, {"a.jpg": "", "a.txt": "x" * (2 << 20)})).entries
    assert entry.has("unreadable")
    assert not entry.needs_caption


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    make(tmp_path, ["set/x/a.jpg", "elsewhere/b.jpg"])
    (tmp_path / "set/x/up").symlink_to(tmp_path / "set")
    (tmp_path / "set/more").symlink_to(tmp_path / "elsewhere")
    assert list(read_folder(tmp_path / "set", recursive=True).by_key) == ["more/b", "x/a"]


def test_text_caches_are_found_by_name(tmp_path):
    caches = ["a_te.npz", "a_te_outputs.npz", "a_flux_te.npz", "cache/a_wan_te.safetensors"]
    make(
        tmp_path,
        ["a.jpg", "a_2.jpg", "a_side.jpg", "a_2_te.npz", "a_side_te.npz", "a.npz", *caches],
    )
    assert read_folder(tmp_path).text_caches(["a"]) == {tmp_path / name: "a" for name in caches}


def test_a_caption_whose_image_is_gone_does_not_take_a_namesake(tmp_path):
    images = ["img/x/1.jpg", "img/x/2.jpg", "img/y/3.jpg"]
    captions = {"y/1": "gone", "y/2": "gone too", "y/3": "y3", "x/1": "x1"}
    make(tmp_path / "index", images)
    rows = {f"img/{name}.jpg": text for name, text in captions.items()}
    make(tmp_path / "index", {"captions.json": json.dumps(rows)})
    make(tmp_path / "apart", images)
    make(tmp_path / "apart", {f"txt/{name}.txt": text for name, text in captions.items()})
    for layout in ("index", "apart"):
        entries = read_folder(tmp_path / layout).entries
        assert [entry.caption for entry in entries if entry.image] == ["x1", None, "y3"]


def test_notes_above_a_set_are_not_the_set(tmp_path):
    make(tmp_path, {"notes.txt": "to do", "images/a.jpg": "", "captions/a.txt": "one"})
    assert pairs(read_folder(tmp_path)) == {"images/a": (True, "one")}


def test_another_set_below_does_not_caption_this_one(tmp_path):
    make(tmp_path, {"1.jpg": "", "old/1.jpg": "", "old/captions.json": '{"1.jpg": "old"}'})
    assert pairs(read_folder(tmp_path)) == {"1": (True, None)}


def test_captions_are_sought_past_an_unreadable_folder(tmp_path, monkeypatch):
    make(tmp_path, {"a.jpg": "", "locked/x": "", "txt/a.txt": "one"})
    scandir = os.scandir

    def refuse(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert pairs(read_folder(tmp_path)) == {"a": (True, "one")}
    with pytest.raises(UsageError, match="locked: Permission denied"):
        read_folder(tmp_path, recursive=True)
