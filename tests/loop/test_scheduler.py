"""What every command gets from the one scheduler: parts, processes, ranks, resume and status."""

import asyncio
import json
import signal

import pytest
from support.judging import two_families
from support.scripted_server import behave, good_caption, numbered_image
from support.shards import numbered_shard, read_samples, write_tar

import recap
from recap.loop.commands import audit_set, repair
from recap.loop.execution import workers


@pytest.fixture
def table(tmp_path):
    texts = (good_caption(n) for n in range(300))
    texts = [f"The image shows a{t[1:]}" if n % 3 else t for n, t in enumerate(texts)]
    lines = [json.dumps({"caption": text}) for text in texts]
    (tmp_path / "in.jsonl").write_text("\n".join([*lines[:200], "{broken", *lines[200:]]) + "\n")
    return tmp_path / "in.jsonl"


@pytest.fixture
def shards(tmp_path):
    for shard in range(4):
        numbers = range(6 * shard, 6 * shard + 6)
        fields = [(n, {"jpg": numbered_image(n), "txt": good_caption(n).encode()}) for n in numbers]
        members = [(f"{n}.{f}", data) for n, some in fields for f, data in some.items()]
        write_tar(tmp_path / f"in/{shard}.tar", members)
    return tmp_path / "in"


class OnlyChildren:
    """Stands in for the parent's own worker, which would finish before a child had started."""

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def wait_for_room(self):
        await asyncio.Event().wait()


def test_a_table_in_parts_and_processes_gives_what_it_gives_whole(table, tmp_path, monkeypatch):
    def both(name):
        repaired = recap.repair(table, out=tmp_path / name, text_only=True)
        same = {key: repaired[key] for key in ("changes", "before", "after", "skipped")}
        return recap.audit_captions(table), same, (tmp_path / name).read_bytes()

    whole = both("whole.jsonl")
    monkeypatch.setattr(audit_set, "PART_BYTES", 10_000)
    monkeypatch.setattr(repair, "TEXT_PART_BYTES", 10_000)
    assert both("parts.jsonl") == whole
    monkeypatch.setattr(workers, "_children", lambda *_: 1)
    monkeypatch.setattr(workers, "local_worker", lambda *_: OnlyChildren())
    assert both("processes.jsonl") == whole
    assert whole[0]["input"]["bad"][0]["place"] == "line 201"


def test_ranks_share_a_table_and_the_last_writes_its_copy(table, tmp_path, monkeypatch):
    whole = recap.repair(table, out=tmp_path / "whole.jsonl", text_only=True)
    monkeypatch.setattr(repair, "TEXT_PART_BYTES", 10_000)
    out = tmp_path / "out.jsonl"
    share = recap.repair(table, out=out, text_only=True, rank=1, world_size=2)["rank"]
    status = recap.status(out)
    assert (status["command"], status["finished"], out.exists()) == ("repair", False, False)
    assert status["shards"]["done"] == share["shards"] > 0 and status["audit"]["verdicts"]
    last = recap.repair(table, out=out, text_only=True, rank=0, world_size=2)
    assert last["after"] == whole["after"]
    assert out.read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert recap.status(out)["finished"] and recap.status(out)["samples"] == 301


def test_a_stopped_repair_asks_only_for_what_it_lacks(shards, server, tmp_path):
    def script(call):
        return 0.001 if call.is_question and "red" in call.prompt else behave(call)

    options = two_families(server) | {"no_cache": True, "concurrency": 2}
    server.script = script
    whole = recap.repair(shards, out=tmp_path / "whole", **options)
    unbroken = len(server.calls)
    server.calls.clear()

    def stopping(call):
        if len(server.calls) == unbroken // 2:
            signal.raise_signal(signal.SIGINT)
        return script(call)

    server.script = stopping
    with pytest.raises(recap.RecapError, match="carries on"):
        recap.repair(shards, out=tmp_path / "out", **options)
    assert not recap.status(tmp_path / "out")["finished"]
    server.script = script
    again = recap.repair(shards, out=tmp_path / "out", **options)
    assert len(server.calls) <= 1.2 * unbroken
    assert again["changes"] == whole["changes"] != []
    assert read_samples(tmp_path / "out") == read_samples(tmp_path / "whole")


def test_questions_that_failed_are_asked_again_by_the_same_command(server, tmp_path):
    shard = numbered_shard(tmp_path / "in/0.tar", range(6))
    options = {"out": tmp_path / "out", "server": server.url, "rounds": 0}
    server.script = lambda c: "Hm." if c.is_question and c.number % 2 else behave(c)
    assert recap.run(shard, **options)["claims"]["failed_questions"]
    captions, server.script = len(server.captionings), behave
    assert recap.run(shard, **options)["claims"]["failed_questions"] == 0
    requests = server.requests
    recap.run(shard, **options)
    assert (len(server.captionings), server.requests) == (captions, requests)


def test_a_judge_that_did_not_steer_can_be_replaced(server, tmp_path):
    server.models = ["x/qwen", "x/gemma", "x/internvl"]
    shard = numbered_shard(tmp_path / "in/0.tar", range(6))
    options = {"out": tmp_path / "out", "server": server.url, "model": "x/qwen", "limit": 2}
    recap.run(shard, judge=["x/qwen", "x/gemma"], **options)
    options["limit"] = None
    with pytest.raises(recap.UsageError, match="begun with --judge x/qwen"):
        recap.run(shard, judge=["x/internvl", "x/gemma"], **options)
    report = recap.run(shard, judge=["x/qwen", "x/internvl"], **options)
    assert report["claims"]["final"]["model"] == "x/internvl"
