"""What a review stores, what it refuses, and whom it serves."""

import json
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.lora_sets import varied
from support.scripted_server import numbered_image

import recap
from recap.errors import UsageError
from recap.loop.commands.review import review

FRAMED = "The image shows a dog on a rug."


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".recap" not in file.parts)
    return {file: file.read_bytes() for file in files}


def test_each_save_is_one_step_for_recap_undo(make_set, start):
    folder = make_set({"a": b"a hen\r\n", "b": None})
    before, page = contents(folder), start(folder)
    page.act("save", key="a", seen="a hen", caption="a red hen")
    page.act("save", key="b", seen="", caption="an ox")
    assert (folder / "a.txt").read_bytes() == b"a red hen\r\n"
    assert recap.undo(folder).removed == ["b.txt"]
    assert recap.undo(folder).restored == ["a.txt"]
    assert contents(folder) == before


@pytest.mark.parametrize("seed", range(4))
def test_undo_takes_any_steps_back_to_the_byte(tmp_path, make_set, start, seed):
    rng, folder = random.Random(seed), make_set([*varied("sks", "hat", size=3), FRAMED, None])
    if seed % 2:
        rows = [{"file_name": f"{f.stem}.png", "text": f.read_text()} for f in folder.glob("*.txt")]
        (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        for file in folder.glob("*.txt"):
            file.unlink()
    before, page = contents(folder), start(folder)
    for number in range(8):
        keys = page.listed()
        key, version = rng.choice(keys), page.view("status", since=-1)["version"]
        rewording = {"how": rng.choice(["replace", "drop", "append"]), "old": "hat", "new": "cap"}
        action, fields = rng.choice(
            [
                ("save", {"key": key, "seen": page.view("one", key=key)["caption"]}),
                ("reword", {"rewording": rewording, "keys": keys, "version": version}),
                ("answerall", {"accept": number % 2 == 0, "title": "Tidy the wording"}),
                ("decide", {"term": "hat", "role": "fuse"}),
            ]
        )
        page.act(action, **{"caption": f"sks, hat {number}", "keys": keys} | fields)
    assert contents(folder) != before
    while page.act("undo").get("undo"):
        pass
    assert contents(folder) == before


def test_a_file_that_changed_on_disk_is_never_overwritten(make_set, start):
    folder = make_set({"a": "a hen in a hat", "b": "an ox in a hat", "c": None})
    page = start(folder)
    rewording = {"how": "replace", "old": "hat", "new": "orange cap"}
    preview = page.view("preview", rewording=rewording, keys=["a", "b"])
    (folder / "a.txt").write_text("my own hat")
    (folder / "c.txt").write_text("mine")
    answer = page.act("reword", rewording=rewording, keys=["a", "b"], version=preview["version"])
    assert answer["error"].startswith("Saved 1 caption. Not saved: a ")
    assert "Not saved" in page.act("save", key="c", seen="", caption="a new one")["error"]
    texts = [(folder / f"{key}.txt").read_text() for key in "abc"]
    assert texts == ["my own hat", "an ox in an orange cap", "mine"]
    again = page.act("reword", rewording=rewording, keys=["a"], version=preview["version"])
    assert "changed since this preview" in again["error"]
    assert page.view("one", key="a")["caption"] == "my own hat"


def test_what_cannot_be_stored_is_refused(make_set, start):
    folder = make_set({"a": "a hen", "b": b"caf\xe9"})
    before, page = contents(folder), start(folder)
    assert "empty" in page.act("save", key="a", seen="a hen", caption=" \n")["error"]
    assert "meanwhile" in page.act("save", key="a", seen="an ox", caption="x")["error"]
    assert "no longer" in page.act("save", key="../a", seen="", caption="x")["error"]
    locked = page.view("one", key="b")
    assert "Not saved" in page.act("save", key="b", seen=locked["caption"], caption="x")["error"]
    assert page.request("action", {"action": "save", "key": "\ud83d"})[0] == 400
    assert (locked["locked"], contents(folder)) == (True, before)


def test_a_rejection_is_remembered_unless_it_is_undone(make_set, start):
    folder = make_set({"a": FRAMED, "b": FRAMED.replace("dog", "cat")})
    page = start(folder)
    for key in "ab":
        page.act("answerall", accept=False, title="Tidy the wording", keys=[key])
    page.act("undo")
    assert page.listed("offer:Tidy the wording") == ["b"]
    assert start(folder).listed("offer:Tidy the wording") == ["b"]
    assert recap.repair(folder, text_only=True)["withheld"] == ["a"]


def test_decisions_are_remembered_for_audits_and_repairs(make_set, start):
    folder = make_set([*varied("sks", "red scarf"), "red scarf, a hen"])
    start(folder, trigger="sks").act("decide", term="red scarf", role="fuse")
    assert recap.repair(folder, text_only=True)["changed"] == 1
    report = recap.audit_captions(folder)
    assert report["meta"]["remembered"] == {"trigger": ["sks"], "fuse": ["red scarf"]}
    assert report["summary"]["critical"] == 0
    start(folder).act("decide", term="Red scarf", role=None)
    assert recap.audit_captions(folder)["summary"]["critical"] == 1


def test_a_plan_is_reviewed(tmp_path, make_set, start):
    folder = make_set({"a": FRAMED, "b": "a hen, a hat"})
    recap.repair(folder, text_only=True, drop="hat", plan=tmp_path / "plan.json")
    page = start(folder, plan=tmp_path / "plan.json")
    assert page.listed("offer:Tidy the wording") == ["a"]
    page.act("answerall", accept=True, title="Drop a term", keys=["a", "b"])
    assert [(folder / f"{key}.txt").read_text() for key in "ab"] == [FRAMED, "a hen"]


def test_a_byte_order_mark_is_offered_for_removal(make_set, start):
    folder = make_set({"a": b"\xef\xbb\xbfa hen"})
    page = start(folder)
    page.act("answerall", accept=True, title="Remove the byte-order mark", keys=["a"])
    assert ((folder / "a.txt").read_bytes(), page.listed("encoding")) == (b"a hen", [])


def test_a_folder_with_no_caption_at_all_can_be_written(make_set, start):
    page = start(make_set({"a": None, "b": None}))
    page.act("save", key="a", seen="", caption="a hen")
    assert (page.listed("uncaptioned"), page.listed()) == (["b"], ["b", "a"])


def test_only_its_own_page_is_served(tmp_path, make_set, start):
    folder = make_set({"a": "a hen", "link": "an ox"})
    (tmp_path / "outside.png").write_bytes(numbered_image(1, "PNG"))
    (tmp_path / "notes").write_text("private")
    (folder / "link.png").unlink()
    (folder / "link.png").symlink_to(tmp_path / "notes")
    page, undo = start(folder), {"action": "undo"}
    assert page.address.startswith("http://127.0.0.1:")
    assert [page.request(path)[0] for path in ("", "picture?key=a", "review.js")] == [200] * 3
    refused = [
        page.request("", token=""),
        page.request("picture?key=a", token="token=%C3%A9"),
        page.request("", Host="other.example"),
        page.request("", Host="localhost:1@other.example"),
        page.request("action", undo, Origin="http://other.example"),
        page.request("action", undo, Origin=None),
    ]
    assert [status for status, _ in refused] == [403] * len(refused)
    for path in ("picture?key=../outside", "picture?key=link", "a.txt", "../outside.png"):
        status, body = page.request(path)
        assert status in (404, 409)
        assert b"private" not in body


def test_bad_usage_is_named(tmp_path, make_set):
    folder = make_set(["a hen"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for path, options, said in [
            (folder / "000.txt", {}, "not a folder"),
            (folder, {"out": "copy"}, "--out is for"),
            (folder, {"plan": tmp_path / "none.json"}, "Cannot read the plan"),
            (folder, {"port": taken.getsockname()[1]}, "change --port"),
        ]:
            with pytest.raises(UsageError, match=said):
                review(path, no_browser=True, **options)


def test_the_command_prints_its_address_and_ends_on_finish(make_set, start):
    command = [Path(sys.executable).with_name("recap"), "review", make_set(["a hen"])]
    with subprocess.Popen([*command, "--no-browser", "--no-judge"], stdout=-1, text=True) as run:
        client = type(start(command[-1]))(run.stdout.readline().strip())
        assert client.request("finish", {})[0] == 200
        assert (run.stdout.read(), run.wait()) == ("", 0)


def test_a_row_whose_image_is_gone_can_be_removed(make_set, start):
    folder = make_set({"a": None, "b": None})
    rows = [json.dumps({"file_name": f"{key}.png", "text": f"hen {key}"}) + "\n" for key in "ab"]
    (index := folder / "metadata.jsonl").write_text("".join(rows))
    page = start(folder)
    (folder / "a.png").unlink()
    page.act("reload")
    [key] = page.listed("no_image")
    assert key in page.act("save", key=key, seen="hen a", caption="")["gone"]
    assert index.read_text() == rows[1]
    page.act("undo")
    assert (index.read_text(), page.listed("no_image")) == ("".join(rows), [key])
