import json
import sys
from pathlib import Path

import pytest

from recap import RunError, UsageError, undo
from recap.loop.state import history as module
from recap.loop.state.history import History
from recap.loop.state.repair_records import reason_from_wording
from recap.sample import Reason, Sample

LAYOUT = {"recursive": False}
FRAME = Reason("frame")


def changed(key, before, after, reason=FRAME):
    sample = Sample(str(key), before or "", original=before)
    sample.change("text", after, reason)
    return sample


def save(folder, *samples, job="job", **options):
    """Each call has its own History, as another process would."""
    return History(folder).save_captions(samples, LAYOUT, job=job, **options)


def row(number, text):
    return json.dumps({"file_name": f"{number}.jpg", "text": text}) + "\n"


def test_the_saves_of_a_job_are_one_step_until_it_is_finished(make_set, snapshot):
    folder = make_set(["a", "b", None])
    original = snapshot(folder)
    assert save(folder, changed(0, "a", "A")).run == 1
    assert save(folder, changed(1, "b", "B"), changed(0, "A", "AA")).run == 1
    assert save(folder, changed(2, None, "C")).run == 1
    History(folder).finish("job")
    between = snapshot(folder)
    saved = save(folder, changed(1, "B", "BB"))
    assert (saved.run, json.loads(Path(saved.record).read_text())["version"]) == (2, 2)
    assert undo(folder).keys == ["1"]
    assert snapshot(folder) == between
    undone = undo(folder)
    assert (undone.restored, undone.removed) == (["0.txt", "1.txt"], ["2.txt"])
    assert snapshot(folder) == original


def test_what_changed_on_disk_is_left_alone(make_set, captions_in):
    folder = make_set(["a", "b", None, None, "e", None])
    history = History(folder)
    history.save_captions([changed(0, "a", "A")], LAYOUT, job="job")
    (folder / "1.txt").write_text("mine")
    assert history.save_captions([changed(1, "b", "B")], LAYOUT, job="job").skipped.keys() == {"1"}
    (folder / "2.txt").write_text("mine too")
    (folder / "3.jpg").unlink()
    (folder / "4.txt").unlink()
    samples = [changed(2, None, "C"), changed(3, None, "D"), changed(4, "e", "E")]
    saved = history.save_captions([*samples, changed(5, None, "F")], LAYOUT, job="job")
    assert saved.skipped.keys() == {"2", "3", "4"}
    assert captions_in(folder) == ["A", "mine", "mine too", "F"]


def test_a_row_added_meanwhile_outlasts_the_save_and_its_undo(make_set):
    folder = make_set([None] * 4)
    index = folder / "metadata.jsonl"
    index.write_text(row(0, "a"))
    history = History(folder)
    history.save_captions([changed(1, None, "B")], LAYOUT, job="job")
    index.write_text(row(2, "mine") + index.read_text())
    saved = history.save_captions([changed(2, None, "C"), changed(3, None, "D")], LAYOUT, job="job")
    assert list(saved.skipped) == ["2"]
    assert index.read_text() == row(2, "mine") + row(0, "a") + row(1, "B") + row(3, "D")
    assert not undo(folder).kept
    assert index.read_text() == row(2, "mine") + row(0, "a")


def test_undo_keeps_a_row_that_only_lacked_its_caption(make_set):
    folder = make_set([None] * 3)
    index = folder / "metadata.jsonl"
    index.write_text(row(0, "a") + row(1, None))
    save(folder, changed(1, None, "B"))
    index.write_text(index.read_text() + row(2, "mine"))
    undo(folder)
    assert index.read_text() == row(0, "a") + row(1, "") + row(2, "mine")


def test_many_saves_list_the_folder_once_and_keep_an_index_once(make_set, snapshot, monkeypatch):
    listings, read = [], module.read_layout
    monkeypatch.setattr(module, "read_layout", lambda *given: listings.append(1) or read(*given))
    history = History(make_set(["a", None] * 4))
    for key in range(8):
        history.save_captions([changed(key, None if key % 2 else "a", "b")], LAYOUT, job="job")
    assert len(listings) == 1

    folder = make_set([None] * 4, "indexed")
    (folder / "metadata.jsonl").write_text(row(0, "a"))
    original = snapshot(folder)
    for key in range(1, 4):
        save(folder, changed(key, None, "b"))
    assert len(list(folder.rglob("*.original"))) == 1
    undo(folder)
    assert snapshot(folder) == original


@pytest.mark.parametrize("made_again", [False, True])
def test_a_folder_that_was_renamed_gets_no_captions(make_set, tmp_path, made_again):
    folder = make_set([None, None])
    history = History(folder)
    history.save_captions([changed(0, None, "A")], LAYOUT, job="job")
    folder.rename(tmp_path / "moved")
    if made_again:
        (folder / ".recap").mkdir(parents=True)
    with pytest.raises(RunError, match="was moved"):
        history.save_captions([changed(1, None, "B")], LAYOUT, job="job")
    assert folder.exists() == made_again
    assert not list(folder.glob("*.txt"))


def test_a_change_that_leaves_the_text_alike_still_mends_its_file(make_set):
    folder = make_set([b"\xef\xbb\xbfa"])
    assert save(folder, Sample("0", "a", original="a")).run == 1
    assert (folder / "0.txt").read_bytes() == b"a"


def test_recall_knows_what_was_declined_settled_and_dropped(make_set):
    folder = make_set(["a red fox", "a red hen", "a red owl"])
    red = Reason("drop", "red")
    both = changed(0, "a red fox", "a fox", red), changed(1, "a red hen", "a hen", red)
    save(folder, *both, settings="same")
    assert save(folder, job="click", declined={"2": [FRAME]}).run == 2
    undo(folder, "1.txt")
    samples = [
        Sample(k, original=c)
        for k, c in zip("012", ["a fox", "a red hen", "a red owl"], strict=True)
    ]
    assert History(folder).recall(samples, "same") == ({"0"}, ("red",))
    assert [sample.declined for sample in samples] == [set(), {red}, {FRAME}]
    assert History(folder).recall(samples, "other").settled == set()
    assert undo(folder).runs == [1]


def test_a_change_that_a_kill_left_unwritten_is_not_taken_for_declined(make_set, monkeypatch):
    folder = make_set(["a big red fox"])
    save(folder, changed(0, "a big red fox", "a red fox"), job="first")
    monkeypatch.setattr(module, "replace_file", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        save(folder, changed(0, "a red fox", "a fox"), job="second")
    sample = Sample("0", original="a red fox")
    History(folder).recall([sample], "")
    assert not sample.declined


def test_a_lost_original_or_record_does_not_hold_up_the_rest(make_set, captions_in):
    folder = make_set(["a", "b", "c"])
    Path(save(folder, changed(2, "c", "C"), job="first").record).rename(folder / ".recap/moved")
    (folder / ".recap/repair-0002").mkdir()
    save(folder, changed(0, "a", "A"), changed(1, "b", "B"))
    next(folder.rglob("1.txt.*.original")).unlink()
    with pytest.raises(UsageError, match=r"that of 1\.txt"):
        undo(folder)
    assert captions_in(folder) == ["a", "B", "C"]
    assert undo(folder).runs == []


def test_a_link_that_a_move_has_broken_comes_back_as_its_bytes(make_set, tmp_path):
    folder = make_set([None, None, "b"])
    (tmp_path / "real.txt").write_text("a")
    (folder / "0.txt").symlink_to("../real.txt")
    (folder / "1.txt").symlink_to("2.txt")
    save(folder, changed(0, "a", "A"), changed(1, "b", "B"), changed(2, "b", "B"))
    (tmp_path / "elsewhere").mkdir()
    folder = folder.rename(tmp_path / "elsewhere/set")
    assert not undo(folder).kept
    assert [(folder / f"{n}.txt").read_text() for n in range(3)] == ["a", "b", "b"]
    assert [(folder / f"{n}.txt").is_symlink() for n in range(3)] == [False, True, False]


@pytest.mark.parametrize(
    ("wording", "reason"),
    [
        ("describe-frame", FRAME),
        ("opens with a frame", FRAME),
        ("is cut off", Reason("cut_off")),
        ("--drop banner (object)", Reason("drop", "banner (object)")),
        ('the judge does not see a "STOP" sign', Reason("unseen", 'a "STOP" sign')),
        ('"skss" is a misspelt trigger', Reason("trigger_typo", "skss")),
        ('lacks the trigger "sks"', Reason("trigger_missing", "sks")),
        ("the set puts the trigger last", Reason("trigger_place")),
        ('fused "soft light": this image shows dusk', Reason("fused", "soft light")),
        ('fused "smile" is not in this image', Reason("fused", "smile")),
        ("my own note", Reason("other", "my own note")),
    ],
)
def test_old_wordings_become_reasons(wording, reason):
    migrated = reason_from_wording(wording)
    assert (migrated, str(migrated)) == (reason, wording)
