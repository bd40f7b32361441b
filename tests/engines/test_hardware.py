"""What recap makes of nvidia-smi's answers. No GPU is taken for a CPU in silence."""

import asyncio
import os
import subprocess
from types import SimpleNamespace

import pytest

from recap.engines import hardware, workers
from recap.engines.fleet import Fleet
from recap.errors import UsageError
from recap.settings.engine import EngineSettings
from recap.settings.run import RunSettings

CARDS = (
    "0, GPU-aa11, 2048 MiB, NVIDIA T400, 900 MiB, 580.65, [N/A]\r\n"
    "1, GPU-bb22, 12288 MiB, RTX 3060, 12000 MiB, 580.65, [N/A]\r\n"
    "2, GPU-cc33, 12288 MiB, RTX 3060, 12100 MiB, 580.65, [N/A]\r\n"
)
SLICES = """GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-aa11)
  MIG 3g.40gb     Device  0: (UUID: MIG-1111)
  MIG 1g.10gb+me  Device  1: (UUID: MIG-2222)
"""


@pytest.fixture
def machine(monkeypatch):
    def make(query, visible=None, listing=""):
        def smi(command, **_):
            if isinstance(query, Exception):
                raise query
            return listing if "-L" in command else query

        monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
        monkeypatch.setattr(hardware.platform, "system", lambda: "Linux")
        monkeypatch.setattr(hardware.subprocess, "check_output", smi)
        return hardware.detect()

    return make


def default_model():
    return asyncio.run(Fleet(EngineSettings(engine="transformers")).default_model())


@pytest.mark.parametrize(
    ("visible", "used"),
    [(None, ["1", "2"]), ("2", ["2"]), ("2, 0,1", ["2", "1"]), ("GPU-bb22", ["GPU-bb22"])],
)
def test_the_largest_visible_cards_are_used(machine, visible, used):
    found = machine(CARDS, visible)
    assert (found.device, found.name, round(found.gpu_gb)) == ("cuda", "RTX 3060", 13)
    assert [found.visible[card] for card in found.cards] == used


@pytest.mark.parametrize("memory", ["81920 MiB", "[Insufficient Permissions]", "[N/A]"])
@pytest.mark.parametrize(
    ("visible", "gb", "name"), [(None, 40, "0"), ("0", 40, "0"), ("MIG-2222", 10, "MIG-2222")]
)
def test_a_mig_slice_is_a_gpu_of_its_own_size(machine, memory, visible, gb, name):
    found = machine(f"0, GPU-aa11, {memory}, A100, {memory}, 580.65, Enabled", visible, SLICES)
    assert (found.device, found.gpu_gb, found.visible) == ("cuda", gb, (name,))


def test_a_gpu_that_shares_system_memory_gets_half_of_it(machine, monkeypatch):
    monkeypatch.setattr(hardware, "_system_gb", lambda: 128.0)
    found = machine("0, GPU-aa11, [N/A], NVIDIA GB10, [N/A], 580.95, [N/A]")
    assert (found.device, found.gpu_gb, found.free_gb) == ("cuda", 128, 64)


@pytest.mark.parametrize(
    ("answer", "visible", "cause"),
    [
        ("0, GPU-aa11, [N/A], GRID A100, [N/A], 580.95, [N/A]", None, "how much memory the GRID"),
        (subprocess.TimeoutExpired("nvidia-smi", 1), None, "gave no answer"),
        (subprocess.CalledProcessError(18, "", "Driver/library mismatch"), None, "mismatch"),
        (CARDS, "7", "CUDA_VISIBLE_DEVICES=7 names none"),
    ],
)
def test_a_gpu_that_cannot_be_sized_gets_no_default_model(machine, answer, visible, cause):
    machine(answer, visible)
    with pytest.raises(UsageError, match=cause):
        default_model()


def test_memory_that_others_hold_is_not_planned_with(machine, caplog):
    machine("0, GPU-aa11, 24564 MiB, RTX 4090, 14000 MiB, 580.95, [N/A]")
    assert default_model() == "Qwen/Qwen3.5-4B"
    assert "hold 11.1 GB" in caplog.text and "not Qwen/Qwen3.5-9B" in caplog.text


def test_a_ray_cluster_without_gpus_gets_no_default_model(monkeypatch):
    monkeypatch.setattr(workers, "_can_add_gpus", lambda: False)
    cluster = SimpleNamespace(most_gpus=0, for_cpu_models=lambda: "on CPUs")
    with pytest.raises(UsageError, match="no GPU yet"):
        workers.model_workers(cluster, RunSettings(), None)
    assert workers.model_workers(cluster, RunSettings(), "a/model") == "on CPUs"


def test_a_ray_cluster_that_can_add_gpus_is_asked_for_one(monkeypatch):
    nodes, asked = [{"Alive": True, "Resources": {"CPU": 4}}], []

    def scale_up(self, function, items, shape):
        asked.append((shape.count, shape.options["num_gpus"]))
        nodes.append({"Alive": True, "Resources": {"CPU": 8, "GPU": 4}})
        return [hardware.Hardware("cuda", "H100", 85.5)]

    monkeypatch.setattr(workers, "_can_add_gpus", lambda: True)
    monkeypatch.setattr(workers.Cluster, "map", scale_up)
    cluster = workers.Cluster(SimpleNamespace(nodes=lambda: nodes), None)
    assert workers.model_workers(cluster, RunSettings(), None).count == 4
    assert asked == [(1, 1)]
