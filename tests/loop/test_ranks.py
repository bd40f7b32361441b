"""`--rank` and `--world-size`, and the Slurm example of the cluster guide."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.shards import numbered_shard, read_samples, recap_cli, snapshot

import recap
from recap.loop.commands import run as running

GUIDE = Path(__file__).parents[2] / "docs" / "cluster.md"


@pytest.fixture
def job(server, tmp_path):
    for number in range(5):
        numbered_shard(tmp_path / f"data/{number:05}.tar", range(4 * number, 4 * number + 4))
    return ["run", tmp_path / "data", "--out", tmp_path / "out", "--server", server.url]


def test_a_rerun_with_another_world_size_resumes_and_the_last_rank_audits(job, server, tmp_path):
    first = recap_cli(*job, "--rounds", 0, "--rank", 1, "--world-size", 3)
    assert first.exit_code == 0 and "finished 2 shards, and 3 are left" in first.stdout
    for rank in (0, 1):
        assert not (tmp_path / "out/audit.json").exists()
        recap_cli(*job, "--rounds", 0, "--rank", rank, "--world-size", 2)
    assert sorted(call.number for call in server.captionings) == list(range(20))
    stored = recap.run(job[1], out=job[3], server=server.url, rounds=0)
    assert stored["surface"] == recap.audit_captions(job[3])["surface"]


def test_a_rank_with_no_share_loads_and_writes_nothing(job, server, tmp_path):
    assert recap_cli(*job, "--rank", 7, "--world-size", 8).exit_code == 0
    assert not server.requests and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--rank", 0],
        ["--rank", 2, "--world-size", 2],
        ["--workers", 2],
        ["--limit", 1, "--retry-failed"],
    ],
)
def test_flags_that_do_not_fit_together_are_refused(job, flags):
    assert recap_cli(*job, *flags).exit_code == 2


def test_of_two_first_starts_with_other_settings_the_later_is_refused(job, tmp_path, monkeypatch):
    prepare, before = running.prepare, {}

    def overtaken(*arguments):
        work = prepare(*arguments)
        monkeypatch.setattr(running, "prepare", prepare)
        recap.run(job[1], out=job[3], server=job[5], seed=1, limit=2)
        before.update(snapshot(tmp_path / "out"))
        return work

    monkeypatch.setattr(running, "prepare", overtaken)
    result = recap_cli(*job)
    assert result.exit_code == 2 and "--seed 1, not --seed 0" in result.stderr
    assert snapshot(tmp_path / "out") == before


@pytest.mark.skipif(os.name == "nt", reason="Slurm runs bash")
def test_the_sbatch_example_as_an_array(job, server, tmp_path):
    [script] = re.findall(r"```bash\n(#!/bin/bash\n#SBATCH.*?)```", GUIDE.read_text("utf-8"), re.S)
    (tmp_path / "job.sh").write_text(script)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    slurm = os.environ | {"PATH": path, "SLURM_ARRAY_TASK_COUNT": "3"}
    command = ["bash", "job.sh", "data", "--out", "out", "--server", server.url]
    tasks = [
        subprocess.Popen(command, cwd=tmp_path, env=slurm | {"SLURM_ARRAY_TASK_ID": str(rank)})
        for rank in range(3)
    ]
    assert {task.wait() for task in tasks} <= {0, 1}
    assert len(read_samples(tmp_path / "out")) == 20 and (tmp_path / "out/audit.json").exists()
