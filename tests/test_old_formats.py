"""What release 0.1.0 stored (tests/fixtures/version_1) opens whole, and its work is carried on."""

import json
import shutil
from pathlib import Path

import pytest
from support.shards import read_rows, read_samples

import recap
from recap.loop.state.history import History
from recap.sample import Reason

FIXTURES = Path(__file__).parent / "fixtures/version_1"


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A copy of the fixtures, as if that release had written them here."""
    root = Path(shutil.copytree(FIXTURES, tmp_path / "old")).resolve()
    for path in root.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"/fixtures", root.as_posix().encode()))
    monkeypatch.chdir(root)
    return root


def read_json(name):
    return json.loads(Path(name).read_bytes())


def sidecars(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.txt")}


def assert_holds(new, then, place=""):
    """Every old value is there. New keys are fine, and so is new wording for people."""
    if isinstance(then, dict):
        for key in then.keys() - {"reading", "notes", "seconds"}:
            assert key in new, f"{place}/{key}"
            assert_holds(new[key], then[key], f"{place}/{key}")
    elif isinstance(then, list):
        assert len(new) == len(then), place
        for one, other in zip(new, then, strict=True):
            assert_holds(one, other, place)
    else:
        assert new == (pytest.approx(then) if isinstance(then, float) else then), place


def as_json(report):
    return json.loads(json.dumps(report))


@pytest.mark.parametrize("keep_report", [True, False])
def test_a_finished_run_is_finished_and_its_audits_merge(old, server, keep_report):
    then, shards = read_json("finished/audit.json"), read_samples(old / "finished")
    if not keep_report:
        (old / "finished/audit.json").unlink()
        then["run"]["recap"] = recap.__version__  # a report names the release that wrote it
    assert_holds(recap.status("finished")["shards"], read_json("finished.status.json")["shards"])
    report = as_json(recap.run("shards", out="finished", server=server.url))
    assert not server.calls and read_samples(old / "finished") == shards
    for name in ("run", "surface", "claims", "loop"):
        assert_holds(report[name], then[name], name)
    assert recap.audit_captions("finished")["surface"]["captions"] == 6


@pytest.mark.parametrize("moved", [False, True])
def test_a_half_done_run_is_carried_on_without_captioning_again(old, server, monkeypatch, moved):
    if moved:
        old = old.rename(old.with_name("moved"))
        monkeypatch.chdir(old)
    first = (old / "half_done/0.tar").read_bytes()
    assert recap.status("half_done")["shards"]["done"] == 1
    report = recap.run("shards", out="half_done", server=server.url, no_cache=True)
    assert (report["run"]["captioned"], report["surface"]["captions"]) == (6, 6)
    assert (old / "half_done/0.tar").read_bytes() == first
    [page] = FIXTURES.glob("half_done/.recap/journal/1/caption.*")
    rows = read_rows(old / "half_done")
    for key, answer in read_json(page)["entries"].items():
        assert (rows[key]["first_caption"] or rows[key]["caption"]) == answer["body"]
    assert {call.number for call in server.calls} <= {None, 3, 4, 5}


def test_a_half_done_run_in_place_is_carried_on_and_undone(old, server):
    first = sidecars("half_in_place")
    report = recap.run("half_in_place", server=server.url, no_cache=True)
    assert report["run"]["captioned"] == len(sidecars("half_in_place")) == 6
    assert first.items() < sidecars("half_in_place").items()
    [page] = FIXTURES.glob("half_in_place/.recap/run-0001/journal/00001/caption.*")
    for key, answer in read_json(page)["entries"].items():
        assert Path(f"half_in_place/{key}.txt").read_text() == answer["body"]
    while recap.undo("half_in_place").runs:
        pass
    assert sidecars("half_in_place") == {}


def test_a_run_in_place_is_finished_and_can_be_undone(old, server):
    assert recap.run("in_place", server=server.url) == {} and not server.calls
    assert recap.undo("in_place").removed == ["1.txt", "2.txt"]
    assert sidecars("in_place") == {"0.txt": b"My own caption."}


def test_a_repair_record_keeps_every_change_and_reason(old):
    then = read_json("repaired/.recap/repair-0001/record.json")
    [record] = History(old / "repaired").steps()
    assert [(c.key, c.before, c.after, list(map(str, c.reasons))) for c in record.changes] == [
        tuple(change.values()) for change in then["changes"]
    ]
    assert {reason for change in record.changes for reason in change.reasons} == {
        *(Reason(kind) for kind in ("frame", "bom", "hedge", "trigger_place")),
        Reason("drop", "red"),
        Reason("unseen", "a lantern"),
        Reason("unseen", "a fox under a lantern"),
        Reason("trigger_typo", "zorvk"),
        Reason("trigger_missing", "zorvik"),
    }


def test_what_was_undone_stays_declined_and_the_rest_comes_back(old):
    report = recap.repair("repaired", trigger="zorvik", text_only=True, dry_run=True)
    assert (report["withheld"], list(report["dropped"])) == (["2"], ["red"])
    assert not any("zorvk" not in change["after"] for change in report["changes"])
    assert not recap.undo("repaired").kept
    assert sidecars("repaired") == sidecars("planned")


def test_a_plan_is_carried_out_and_what_was_struck_stays_declined(old):
    plan = read_json("plan.json")
    struck = plan["changes"].pop()
    Path("plan.json").write_text(json.dumps(plan))
    report = recap.repair("planned", trigger="zorvik", apply="plan.json")
    assert as_json(report["changes"]) == plan["changes"]
    for change in plan["changes"]:
        assert Path(f"planned/{change['key']}.txt").read_bytes() == change["after"].encode()
    again = recap.repair("planned", trigger="zorvik", text_only=True)
    assert (again["changed"], again["withheld"]) == (0, [struck["key"]])


def test_statistics_and_a_pool_give_the_figures_that_they_gave(old):
    then = read_json("captions.audit.json")["surface"]
    assert_holds(
        as_json(recap.audit_captions("captions.recap-stats", pool="ours.npz"))["surface"], then
    )
    assert_holds(
        as_json(recap.audit_captions("captions.jsonl", pool="ours.npz"))["surface"]["pools"],
        then["pools"],
    )
