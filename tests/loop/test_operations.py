"""`recap status`, `--retry-failed`, `--captions-only`, the error budget and a trial's estimate."""

import json
import threading
import time

import pytest
from support.scripted_server import Say, behave
from support.shards import numbered_shard, read_rows, read_samples, recap_cli, snapshot

import recap
from recap.loop.state import heartbeat as pulse
from recap.loop.state import output


@pytest.fixture
def job(server, tmp_path):
    for number in range(4):
        numbered_shard(tmp_path / f"in/{number}.tar", range(10 * number, 10 * number + 10))
    return ["run", tmp_path / "in", "--out", tmp_path / "out", "--server", server.url]


def failing(*numbers):
    return lambda call: 400 if call.number in numbers else behave(call)


def test_a_retry_redoes_the_error_rows_and_nothing_else(job, server, tmp_path):
    server.script = failing(3, 4, 25)
    recap_cli(*job)
    before, files = read_samples(tmp_path / "out"), snapshot(tmp_path / "out")
    server.script, server.calls = failing(4), []
    report = json.loads(recap_cli(*job, "--retry-failed", "--format", "json").stdout)
    assert {call.number for call in server.calls} == {3, 4, 25}
    after = read_samples(tmp_path / "out")
    assert after.keys() - before.keys() == {"3", "25"} and before.items() <= after.items()
    assert list(read_rows(tmp_path / "out")) == list(map(str, range(40)))
    assert (report["run"]["captioned"], report["claims"]["captions"]) == (39, 39)
    assert snapshot(tmp_path / "out")[tmp_path / "out/1.tar"] == files[tmp_path / "out/1.tar"]


@pytest.mark.parametrize("retry", [False, True])
def test_a_stop_between_a_shards_files_is_mended_with_no_model(
    job, server, tmp_path, monkeypatch, retry
):
    job[1] /= "0.tar"
    if retry:
        server.script = failing(3)
        recap_cli(*job)
        server.script = behave

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(output, "write_shard", full_disk)
        assert recap_cli(*job, "--retry-failed").exit_code == 3
    server.calls = []
    recap_cli(*job)
    assert len(read_samples(tmp_path / "out")) == 10 and not server.calls


def test_captions_only_writes_tables_that_audit_reads(job, tmp_path):
    report = json.loads(recap_cli(*job, "--captions-only", "--format", "json").stdout)
    assert not list(tmp_path.glob("out/*.tar")) and len(read_rows(tmp_path / "out")) == 40
    assert json.loads(read_rows(tmp_path / "out")["0"]["record"])["model"] == "scripted/vlm"
    assert recap.audit_captions(tmp_path / "out")["surface"] == report["surface"]
    assert "--captions-only, not no --captions-only" in recap_cli(*job).stderr
    assert recap.status(tmp_path / "out")["finished"]


def test_status_counts_shards_by_state_while_a_run_goes_on(job, server, tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "BEAT_SECONDS", 0.05)
    (tmp_path / "in/1.tar").write_bytes((tmp_path / "in/1.tar").read_bytes()[:3000])
    go_on = threading.Event()
    server.script = lambda call: (
        503 if call.number >= 30 and not go_on.is_set() else failing(2)(call)
    )
    options = {"out": job[3], "server": server.url, "rounds": 0}
    running = threading.Thread(target=recap.run, args=[job[1]], kwargs=options)
    running.start()
    wanted, seen = {"total": 4, "done": 2, "running": 1, "failed": 1, "waiting": 0}, {}
    try:
        for _ in range(300):
            time.sleep(0.1)
            seen = recap.status(job[3]) if (tmp_path / "out/2.tar").exists() else {}
            if seen.get("shards") == wanted and seen["hours_left"]:
                break
        shown = recap_cli("status", job[3]).stdout
    finally:
        go_on.set()
        running.join()
    assert seen["shards"] == wanted and seen["hours_left"] is not None
    assert seen["errors"] == {"the server rejected the request": 1}
    assert seen["audit"]["surface"]["captions"] == 19
    assert "1.tar is cut off" in " ".join(shown.split()) and "Audit so far" in shown
    assert "No worker is running" in recap_cli("status", job[3]).stdout
    assert recap_cli("status", tmp_path / "in").exit_code == 2


def test_a_trial_estimates_the_whole_input(job, server, tmp_path):
    server.script = lambda call: Say(behave(call), delay=0.01)
    job += ["--no-judge", "--rounds", 0]
    result = recap_cli(*job, "--limit", 5)
    estimate = json.loads((tmp_path / "out/audit.json").read_text())["run"]["estimate"]
    assert "Estimate for the whole input: 40 images" in result.stdout and estimate["hours"] >= 0
    recap_cli(*job)
    stored = sum(p.stat().st_size for p in (tmp_path / "out").glob("?.[tp]ar*"))
    assert 0.8 < estimate["bytes"] / stored < 1.3


def test_the_error_budget_can_be_tightened(job, server):
    server.script = failing(*range(0, 40, 3))
    result = recap_cli(*job, "--error-budget", 0.1)
    assert result.exit_code == 3 and "--error-budget" in result.stderr
    assert recap_cli(*job).exit_code in (0, 1)


def test_rejections_that_come_back_first_do_not_stop_a_sound_run(server, tmp_path):
    server.script = lambda call: Say(behave(call), delay=1) if call.number % 5 else 400
    shard = numbered_shard(tmp_path / "in/0.tar", range(100))
    report = recap.run(shard, out=tmp_path / "out", server=server.url, no_judge=True, rounds=0)
    assert report["run"]["captioned"] == 80


def test_a_long_row_of_unreadable_shards_stops_the_run(job, tmp_path):
    for number in range(30):
        (tmp_path / f"in/broken{number}.tar").write_bytes(b"x" * 600)
    result = recap_cli(*job, "--rounds", 0)
    assert result.exit_code == 3 and "20 shards in a row" in result.stderr
