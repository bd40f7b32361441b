"""The life of the vLLM child, with a stand-in for the `vllm` program."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.shards import numbered_shard, read_samples, recap_cli

from recap.engines import hardware
from recap.engines.vllm_log import cause_of_death

pytestmark = pytest.mark.skipif(os.name == "nt", reason="vLLM does not run on Windows")

STAND_IN = """#!{python}
import json, os, pathlib, subprocess, sys, time
sys.path.insert(0, {tests!r})
from support.scripted_server import Say, ScriptedServer, behave
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
seen = dict(pids=[os.getpid(), worker.pid], arguments=sys.argv[1:], environment=dict(os.environ))
cards = os.environ["CUDA_VISIBLE_DEVICES"].removeprefix("-1")
pathlib.Path({notes!r} + cards).write_text(json.dumps(seen))
{before_serving}
port = int(sys.argv[sys.argv.index("--port") + 1])
with ScriptedServer(lambda call: {answer}, models=[sys.argv[2]], port=port):
    time.sleep(120)
"""


@pytest.fixture
def job(tmp_path):
    def make(answer="behave(call)", before_serving=""):
        program, model = tmp_path / "vllm", tmp_path / "model"
        places = {"tests": str(Path(__file__).parents[1]), "notes": str(tmp_path / "notes.json")}
        program.write_text(
            STAND_IN.format(
                python=sys.executable, answer=answer, before_serving=before_serving, **places
            )
        )
        program.chmod(0o755)
        model.mkdir()
        (model / "config.json").write_text("{}")
        shard = numbered_shard(tmp_path / "in/0.tar", range(3))
        engine = ["--engine", "vllm", "--vllm-command", program, "--model", model]
        return ["run", shard, "--out", tmp_path / "out", "--no-judge", *engine]

    return make


def notes_once_all_are_gone(tmp_path):
    notes = json.loads((tmp_path / "notes.json").read_text())
    for _ in range(300):
        running = psutil.process_iter(["status"])
        if not any(p.pid in notes["pids"] and p.info["status"] != "zombie" for p in running):
            return notes
        time.sleep(0.1)
    pytest.fail("the server outlived recap")


def test_the_server_is_private_and_ends_with_the_run(job, tmp_path):
    recap_cli(*job())
    assert len(read_samples(tmp_path / "out")) == 3
    notes = notes_once_all_are_gone(tmp_path)
    arguments, environment = " ".join(notes["arguments"]), notes["environment"]
    assert "--host 127.0.0.1" in arguments and "trust-remote-code" not in arguments
    assert len(environment["VLLM_API_KEY"]) > 20 and environment["VLLM_API_KEY"] not in arguments
    assert environment["VLLM_NO_USAGE_STATS"] == "1"


def test_the_image_options_go_to_the_server_once_at_its_start(job, tmp_path):
    arguments = job("400 if 'mm_processor_kwargs' in call.body else behave(call)")
    arguments[-1] = (tmp_path / "model").rename(tmp_path / "qwen")
    recap_cli(*arguments)
    assert len(read_samples(tmp_path / "out")) == 3
    assert "longest_edge" in " ".join(notes_once_all_are_gone(tmp_path)["arguments"])


def test_the_server_ends_even_when_recap_is_killed(job, tmp_path):
    child = subprocess.Popen([sys.executable, "-m", "recap", *job("Say(delay=60)")])
    while not (tmp_path / "notes.json").exists():
        assert child.poll() is None
        time.sleep(0.05)
    child.kill()
    child.wait()
    assert len(notes_once_all_are_gone(tmp_path)["pids"]) == 2


@pytest.mark.parametrize(
    "fault",
    [
        {"before_serving": "raise ValueError('too little memory')"},
        {"answer": "print('ValueError: too little memory', flush=True) or os._exit(1)"},
    ],
)
def test_a_server_that_dies_gives_exit_3_and_its_cause(job, tmp_path, fault):
    result = recap_cli(*job(**fault))
    assert result.exit_code == 3 and "ValueError: too little memory" in result.stderr
    notes_once_all_are_gone(tmp_path)


def test_every_gpu_gets_a_replica_and_the_run_outlives_one(job, tmp_path, monkeypatch):
    machine = hardware.Hardware("cuda", "card", 85.5, ("4", "5", "6", "7"), (0, 1, 2, 3))
    monkeypatch.setattr(hardware, "detect", lambda: machine)
    answer = "os._exit(1) if cards == '4,5' else Say(behave(call), delay=1)"
    result = recap_cli(*job(answer), "--tensor-parallel", 2)
    assert len(read_samples(tmp_path / "out")) == 3
    assert "2 replicas on 2 GPUs, tensor parallel, with 77 GB of each card" in result.stderr
    for cards in ("4,5", "6,7"):
        arguments = json.loads((tmp_path / f"notes.json{cards}").read_text())["arguments"]
        assert "--tensor-parallel-size 2" in " ".join(arguments)


@pytest.fixture
def gpu(monkeypatch):
    card = hardware.Hardware("cuda", "card", 25.7, driver="550.54")
    monkeypatch.setattr(hardware, "detect", lambda: card)


def test_it_starts_again_with_the_number_that_vllm_names_and_needs_no_toolkit(job, tmp_path, gpu):
    refusal = "max_num_seqs (64) exceeds blocks (7). Please lower max_num_seqs to at most 7 or"
    recap_cli(*job(before_serving=f"if sys.argv[-3] != '7': raise ValueError({refusal!r})"))
    assert len(read_samples(tmp_path / "out")) == 3
    environment = json.loads((tmp_path / "notes.json0").read_text())["environment"]
    assert environment["VLLM_USE_FLASHINFER_SAMPLER"] == environment["VLLM_USE_DEEP_GEMM"] == "0"
    assert str(tmp_path) in environment["PATH"].split(os.pathsep)


def test_a_driver_too_old_for_the_wheel_is_named(job, gpu):
    result = recap_cli(*job(before_serving="raise RuntimeError('Failed to infer device type')"))
    assert result.exit_code == 3 and "driver is 550.54" in result.stderr and "580" in result.stderr


INVALID = """\x1b[36m(APIServer pid=7)\x1b[0m     raise error
(APIServer pid=7) pydantic_core._pydantic_core.ValidationError: 1 validation error for VllmConfig
(APIServer pid=7)   Assertion failed, Chunked prefill is required. [type=assertion_error, input=()]
(APIServer pid=7)     For further information visit https://errors.pydantic.dev/2.12/v/assertion
"""
NESTED = """(EngineCore pid=8) ERROR 01-05 21:00:00 [core.py:12] Traceback (most recent call last):
(EngineCore pid=8) ERROR 01-05 21:00:00 [core.py:12] torch.OutOfMemoryError: CUDA out of memory.
(APIServer pid=7)     raise RuntimeError(
(APIServer pid=7) RuntimeError: Engine core initialization failed. See root cause above.
"""


@pytest.mark.parametrize(
    ("log", "code", "ending"),
    [
        (INVALID, 1, "for VllmConfig Assertion failed, Chunked prefill is required."),
        (NESTED, 1, "torch.OutOfMemoryError: CUDA out of memory."),
        ("usage: vllm\nvllm: error: unrecognized arguments: --x\n", 2, "arguments: --x."),
        ("Loading weights", 137, "for want of system memory."),
    ],
)
def test_the_cause_of_death_is_found_in_the_log(log, code, ending):
    assert cause_of_death(log, code).endswith(ending)
