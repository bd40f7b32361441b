import json
import os

import pytest

from recap import UsageError, repair, undo
from recap.loop.state.history import History

CAPTIONS = [
    b"The image shows a red fox.\r\n",
    b"A heron in reeds. ",
    b"\xef\xbb\xbfA goat on a roof.",
    b"The image shows a woman\x92s hat.",
    b"In this image, a cat is asleep.\n",
]
REPAIRED = [
    b"A red fox.\r\n",
    CAPTIONS[1],
    b"A goat on a roof.",
    CAPTIONS[3],
    b"A cat is asleep.\n",
]


def contents(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*.txt"))]


def test_repair_then_undo_gives_back_every_byte(make_set, snapshot):
    folder = make_set(CAPTIONS)
    (folder / "0.txt").chmod(0o640)
    original = snapshot(folder)
    report = repair(folder, text_only=True)
    assert contents(folder) == REPAIRED
    assert (folder / "0.txt").stat().st_mode & 0o777 == 0o640
    assert {c["key"]: list(c["reasons"]) for c in report["changes"]} == {
        "0": ["describe-frame"],
        "2": ["byte-order mark"],
        "4": ["describe-frame"],
    }
    assert "UTF-8" in report["skipped"]["3"]
    assert repair(folder, text_only=True)["changed"] == 0
    assert sorted(undo(folder).restored) == ["0.txt", "2.txt", "4.txt"]
    assert snapshot(folder) == original
    assert undo(folder).lines() == ["Nothing is left to undo."]


def test_a_dry_run_writes_nothing(make_set, snapshot):
    folder = make_set(CAPTIONS)
    original = snapshot(folder)
    assert repair(folder, text_only=True, dry_run=True)["changed"] == 3
    assert snapshot(folder) == original
    assert not (folder / ".recap").exists()


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_was_taken_back_is_not_done_again(make_set, by_hand):
    folder = make_set(CAPTIONS)
    repair(folder, text_only=True)
    if by_hand:
        (folder / "0.txt").write_bytes(CAPTIONS[0])
    else:
        undo(folder, "0.jpg")
    report = repair(folder, text_only=True)
    assert (report["changed"], report["withheld"]) == (0, ["0"])
    assert contents(folder) == [CAPTIONS[0], *REPAIRED[1:]]
    repair(folder, text_only=True, drop="red")
    assert contents(folder)[0] == b"The image shows a fox.\r\n"
    repair(folder, text_only=True, redo=True)
    assert contents(folder)[0] == b"A fox.\r\n"


def test_a_wholly_new_caption_is_repaired_afresh(make_set):
    folder = make_set(["The image shows a red fox."])
    repair(folder, text_only=True)
    (folder / "0.txt").write_text("This picture depicts two vixens asleep under pines.")
    repair(folder, text_only=True)
    assert contents(folder) == [b"Two vixens asleep under pines."]


def test_undo_keeps_what_the_user_has_edited_since(make_set):
    folder = make_set(CAPTIONS)
    repair(folder, text_only=True)
    (folder / "0.txt").write_text("My own words.")
    undone = undo(folder)
    assert contents(folder) == [b"My own words.", *CAPTIONS[1:]]
    assert list(undone.kept) == ["0.txt"]
    assert (folder / undone.kept["0.txt"]).read_bytes() == CAPTIONS[0]


def test_undo_goes_back_run_by_run_even_after_a_move(make_set, tmp_path):
    folder = make_set(["The image shows a red fox.", "The image shows a hare."])
    repair(folder, text_only=True)
    repair(folder, text_only=True, drop="red")
    folder = folder.rename(tmp_path / "moved")
    assert list(undo(folder, run=1).kept) == ["0.txt"]
    assert undo(folder).runs == [2]
    assert contents(folder) == [b"A red fox.", b"The image shows a hare."]
    undo(folder, run=1)
    assert contents(folder)[0] == b"The image shows a red fox."


def test_rows_of_an_index_come_back_one_by_one(make_set, snapshot):
    folder = make_set([None] * 3)
    index = folder / "metadata.jsonl"
    rows = [f'{{"file_name":"{n}.jpg",  "text": "The image shows cat {n}."}}\n' for n in range(3)]
    index.write_text("\ufeff" + "".join(rows), encoding="utf-8")
    original = snapshot(folder)
    repair(folder, text_only=True)
    undo(folder, "1.jpg")
    texts = [json.loads(line)["text"] for line in index.read_text().splitlines()]
    assert texts == ["Cat 0.", "The image shows cat 1.", "Cat 2."]
    undo(folder)
    assert snapshot(folder) == original

    repair(folder, text_only=True, redo=True)
    index.write_text(index.read_text().replace("Cat 2.", "Mine."))
    assert list(undo(folder).kept) == ["metadata.jsonl (2)"]
    assert index.read_text() == "".join(rows).replace("The image shows cat 2.", "Mine.")


def test_captions_kept_elsewhere_and_links_come_back(make_set, tmp_path):
    folder, words = make_set([None]), tmp_path / "words"
    words.mkdir()
    (tmp_path / "real.txt").write_text("The image shows a fox.")
    (words / "0.txt").symlink_to(tmp_path / "real.txt")
    repair(folder, text_only=True, captions=words)
    assert (words / "0.txt").read_text() == "A fox."
    undo(folder)
    assert (words / "0.txt").is_symlink()
    assert (words / "0.txt").read_text() == "The image shows a fox."


@pytest.mark.parametrize("survives", range(9))
@pytest.mark.parametrize("then", ["undo", "repair"])
def test_a_kill_at_any_write_loses_nothing(make_set, snapshot, monkeypatch, survives, then):
    folder = make_set(CAPTIONS)
    original, sync, done = snapshot(folder), os.fsync, []

    def dying(descriptor):
        if len(done) == survives:
            raise KeyboardInterrupt
        done.append(sync(descriptor))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", dying)
        with pytest.raises(KeyboardInterrupt):
            repair(folder, text_only=True)
    assert all(now in pair for now, *pair in zip(contents(folder), CAPTIONS, REPAIRED, strict=True))
    if then == "repair":
        repair(folder, text_only=True)
        assert contents(folder) == REPAIRED
    for _ in History(folder).runs():
        undo(folder)
    assert snapshot(folder) == original


def test_one_repair_at_a_time(make_set):
    folder = make_set(CAPTIONS)
    with History(folder).locked(), pytest.raises(UsageError, match="Another repair"):
        repair(folder, text_only=True)
    assert contents(folder) == CAPTIONS


def test_stale_caches_and_stray_files(make_set):
    folder = make_set(["The image shows a fox.", "A hare."])
    for name in ("0_te.npz", "1_te.npz"):
        (folder / name).touch()
    (folder / "notes.txt").write_text("The image shows nothing yet.")
    report = repair(folder, text_only=True)
    assert [os.path.split(path)[1] for path in report["stale_caches"]] == ["0_te.npz"]
    assert (folder / "notes.txt").read_text() == "The image shows nothing yet."
    assert len(undo(folder).stale_caches) == 1


def test_out_copies_a_folder_and_leaves_it_alone(make_set, snapshot, tmp_path):
    folder = make_set(CAPTIONS)
    original = snapshot(folder)
    repair(folder, text_only=True, out=tmp_path / "copy")
    assert snapshot(folder) == original
    assert contents(tmp_path / "copy") == REPAIRED
    assert snapshot(tmp_path / "copy").keys() == original.keys()
    with pytest.raises(UsageError, match="not empty"):
        repair(folder, text_only=True, out=tmp_path / "copy")


def test_bad_undo_requests(make_set):
    folder = make_set(CAPTIONS)
    with pytest.raises(UsageError, match="no repair to undo"):
        undo(folder)
    repair(folder, text_only=True)
    with pytest.raises(UsageError, match=r"changed 1\.txt"):
        undo(folder, ["0.txt", "1.txt"])
    with pytest.raises(UsageError, match="no repair 7"):
        undo(folder, run=7)
    assert contents(folder) == REPAIRED
