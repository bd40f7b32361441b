"""The same command again does only what is missing, whatever stopped the first."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from support.scripted_server import Say, behave
from support.shards import numbered_folder, numbered_shard, read_samples, recap_cli, snapshot

import recap

QUICK_SAVES = (
    "import recap.loop.state.journal as j, recap.cli.main as m; j.SAVE_SECONDS = 0.05; m.main()"
)


@pytest.fixture
def job(server, tmp_path):
    for number in range(3):
        numbered_shard(tmp_path / f"in/{number}.tar", range(10 * number, 10 * number + 10))
    return ["run", tmp_path / "in", "--out", tmp_path / "out", "--server", server.url]


def captioned_numbers(server):
    return sorted(call.number for call in server.captionings)


def test_a_finished_run_does_nothing_and_touches_no_model(job, server, tmp_path):
    first = recap_cli(*job)
    before, requests = snapshot(tmp_path / "out"), server.requests
    second = recap_cli(*job)
    assert (second.exit_code, second.stdout) == (first.exit_code, first.stdout)
    assert (snapshot(tmp_path / "out"), server.requests) == (before, requests)
    assert not (tmp_path / "out/.recap/journal").exists()


def test_a_dying_server_exits_3_and_the_rerun_ends_with_the_same_shards(job, server, tmp_path):
    recap_cli(*job, "--out", tmp_path / "unbroken", "--no-cache")
    asked, server.calls = len(server.calls), []
    answered = []

    def die_midway(call):
        if len(answered) >= asked // 2:
            return Say(drop=True)
        answered.append(call)
        return behave(call)

    server.script = die_midway
    result = recap_cli(*job, "--timeout", 0.5, "--no-cache", "--concurrency", 2)
    assert result.exit_code == 3 and "stopped working" in result.stderr
    assert not (tmp_path / "out/audit.json").exists()
    server.script, server.calls = behave, []
    recap_cli(*job, "--no-cache")
    assert not server.captionings and len(server.calls) < 0.65 * asked
    for number in range(3):
        shards = ((tmp_path / name / f"{number}.tar").read_bytes() for name in ("out", "unbroken"))
        assert len(set(shards)) == 1


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_loses_no_finished_caption(job, server, tmp_path, name):
    number = getattr(signal, name)
    server.script = lambda call: behave(call) if call.number < 15 else Say(delay=60)
    job += ["--no-judge", "--rounds", "0"]
    child = subprocess.Popen([sys.executable, "-c", QUICK_SAVES, *job], stderr=subprocess.PIPE)
    try:
        while not (list(tmp_path.glob("out/0.tar")) and list(tmp_path.glob("out/*/journal/1/c*"))):
            assert child.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
    finally:
        child.send_signal(number)
        errors = child.communicate(timeout=30)[1].decode()
    assert child.returncode == (-number if name == "SIGKILL" else 128 + number)
    assert "Traceback" not in errors
    assert len(read_samples(tmp_path / "out")) == 10
    server.script, server.calls = behave, []
    recap_cli(*job)
    assert captioned_numbers(server) == list(range(15, 30))
    assert len(read_samples(tmp_path / "out")) == 30


def test_a_trial_is_marked_partial_and_the_full_run_carries_on(job, server, tmp_path):
    job += ["--format", "json", "--rounds", 1]
    trial = json.loads(recap_cli(*job, "--limit", 13).stdout)["run"]
    assert (trial["partial"], trial["captioned"]) == (True, 13)
    assert len(read_samples(tmp_path / "out")) == 13
    requests = server.requests
    recap_cli(*job, "--limit", 13)
    assert server.requests == requests
    full = json.loads(recap_cli(*job).stdout)["run"]
    assert (full["partial"], full["captioned"]) == (False, 30)
    assert captioned_numbers(server) == list(range(30))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--seed", 1], "--seed 0, not --seed 1"),
        (["--policy", "tags"], "--policy prompt-style, not --policy tags"),
        (["--trigger", "sks"], "no --trigger, not --trigger sks"),
        (["--model", "other/vlm"], "--model scripted/vlm, not --model other/vlm"),
        (["--no-judge"], "not --no-judge"),
    ],
)
def test_changed_settings_are_refused(job, tmp_path, change, message):
    recap_cli(*job, "--limit", 1)
    before = snapshot(tmp_path / "out")
    result = recap_cli(*job, *change)
    assert result.exit_code == 2 and message in result.stderr
    assert snapshot(tmp_path / "out") == before


def test_an_edited_template_or_another_served_model_is_refused(job, server, tmp_path):
    policy = tmp_path / "mine.j2"
    policy.write_text("Describe it.")
    recap_cli(*job, "--policy", policy, "--limit", 1)
    server.models = ["other/vlm"]
    assert "has no model 'scripted/vlm'" in recap_cli(*job, "--policy", policy).stderr
    policy.write_text("Describe it well.")
    assert "other text in" in recap_cli(*job, "--policy", policy).stderr


def test_a_start_that_came_to_nothing_binds_nobody(job, tmp_path):
    assert recap_cli(*job, "--model", "mistyped").exit_code == 2
    recap_cli(*job, "--seed", 3)
    assert len(read_samples(tmp_path / "out")) == 30


def test_inputs_may_move_and_grow_but_not_change(job, server, tmp_path):
    job += ["--rounds", 0]
    recap_cli(*job)
    job[1] = (tmp_path / "in").rename(tmp_path / "moved")
    numbered_shard(job[1] / "3.tar", [30])
    recap_cli(*job)
    assert captioned_numbers(server) == list(range(31))
    numbered_shard(job[1] / "3.tar", [31])
    result = recap_cli(*job)
    assert result.exit_code == 2 and "3.tar has changed" in result.stderr


def test_images_added_to_a_packed_folder_get_a_shard_of_their_own(server, tmp_path):
    options = {"out": tmp_path / "out", "server": server.url, "rounds": 0}
    recap.run(numbered_folder(tmp_path / "in", ["b.jpg", "c.jpg"]), **options)
    report = recap.run(numbered_folder(tmp_path / "in", ["b.jpg", "c.jpg", "a.jpg"]), **options)
    assert list(read_samples(tmp_path / "out")) == ["b", "c", "a"]
    assert captioned_numbers(server) == [0, 1, 2] and report["surface"]["captions"] == 3


@pytest.mark.parametrize("shard_size", [2, 10, 100])
def test_mostly_bad_replies_stop_the_run_early_and_are_asked_again(server, tmp_path, shard_size):
    folder = numbered_folder(tmp_path / "in", [f"{number}.jpg" for number in range(100)])
    job = ["run", folder, "--out", tmp_path / "out", "--server", server.url, "--no-judge"]
    job += ["--concurrency", 4, "--rounds", 0, "--shard-size", shard_size]
    server.script = lambda call: "!!!!!!"
    result = recap_cli(*job)
    assert result.exit_code == 3 and "reply was empty" in result.stderr
    assert len(set(captioned_numbers(server))) < 25
    server.script = behave
    recap_cli(*job)
    assert len(read_samples(tmp_path / "out")) >= 98
