"""The flags planned for each common card, against vLLM's arithmetic for its cache.

The arithmetic follows vLLM 0.33: `_align_hybrid_block_size` in platforms/interface.py,
`MambaSpec` in v1/kv_cache_interface.py, `request_memory` in v1/worker/utils.py, and the checks in
v1/core/kv_cache_planning.py and config/compilation.py. The contract tests compare its block size
with a real server's.
"""

from itertools import pairwise
from math import ceil

import pytest
from support.vllm_arithmetic import GEMMA, QWEN, qwen_block

from recap.engines.hardware import Hardware
from recap.engines.placement import default_captioner, fits, place
from recap.engines.vllm import serve_arguments
from recap.presets import preset
from recap.settings.base import load_settings, preset_names
from recap.settings.run import RunSettings

MIB = 2**20
CARDS = {  # MiB as nvidia-smi gives them, and the captioner that each should get
    "RTX 4060": (8188, "2B"),
    "RTX 3060": (12288, "2B"),
    "RTX 4080": (16376, "4B"),
    "L4": (23034, "4B"),
    "RTX 4090": (24564, "9B"),
    "RTX 5090": (32607, "9B"),
    "A100 40GB": (40960, "9B"),
    "L40S": (46068, "35B-A3B-FP8"),
    "H100": (81559, "35B-A3B-FP8"),
    "H200": (143771, "35B-A3B"),
    "B200": (183359, "35B-A3B"),
}
PRESET_CARDS = {"8gb": 8188, "12gb": 12288, "16gb": 16376, "24gb": 24564, "80gb": 81559}


def node(mib, count=1, taken_mib=0):
    places, gb = tuple(range(count)), mib * MIB / 1e9
    return Hardware("cuda", "card", gb, tuple(map(str, places)), places, gb - taken_mib * MIB / 1e9)


def check(models, machine, side=1024, fewest_requests=16):
    """Start each model as vLLM would, with 1.2 GB for its activations and graphs."""
    placed, free = place(models, machine), machine.free_gb * 1e9
    for model, at in placed.items():
        arguments = serve_arguments(model, None, machine, at, side, model in QWEN)
        flags = dict(pairwise(arguments))
        width = int(flags.get("--tensor-parallel-size", 1))
        requested = ceil(machine.gpu_gb * 1e9 * float(flags["--gpu-memory-utilization"]))
        assert requested <= free - 0.5e9  # what CUDA's context leaves
        free -= (requested + 0.5e9) * (at.share < 1)
        cache = requested - preset("models")["memory"][model]["weights_gb"] * 1e9 / width - 1.2e9
        sequences, longest = int(flags["--max-num-seqs"]), int(flags["--max-model-len"])
        assert fewest_requests <= sequences <= int(flags["--max-num-batched-tokens"])
        if model in QWEN:
            tokens, size = qwen_block(*QWEN[model], width)
            blocks = cache // size
            assert tokens % int(flags["--prefix-match-unit"]) == 0
            assert blocks > ceil(longest / tokens) + 3 * 2  # the longest request
            assert blocks >= sequences * (ceil((side**2 / 32**2 + 400) / tokens) + 3)
        else:
            assert "--prefix-match-unit" not in flags  # with one cache group, vLLM refuses it
            assert cache * width >= GEMMA[model] * max(longest, sequences * 700)
    return placed


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("taken_mib", [0, 700])
@pytest.mark.parametrize("card", CARDS)
def test_the_default_models_start_on_each_common_card(card, taken_mib, count):
    mib, expected = CARDS[card]
    machine = node(mib, count, taken_mib)
    captioner = default_captioner(machine, vllm=True)
    assert captioner == f"Qwen/Qwen3.5-{expected}"
    check([captioner], machine)
    for judge in GEMMA:
        if fits(judge, machine, vllm=True):
            check([captioner, judge], machine)


@pytest.mark.parametrize("name", preset_names())
def test_the_models_of_each_preset_start_on_its_hardware(name):
    settings = load_settings(RunSettings, {"config": name})
    machine = node(143771, 8) if name == "paper" else node(PRESET_CARDS[name])
    models = [model for model in dict.fromkeys([settings.model, *settings.judge]) if "/" in model]
    placed = check(models, machine, settings.max_side or 1024, 4 if name == "12gb" else 16)
    assert name != "80gb" or sum(at.share for at in placed.values()) <= 1


def test_the_memory_table_follows_from_the_architectures():
    table = preset("models")["memory"]
    expected = {model: 8 * qwen_block(*shape)[1] for model, shape in QWEN.items()}
    expected |= {model: 1024 * token for model, token in GEMMA.items()}
    for model, size in expected.items():
        assert table[model]["sequence_mb"] == pytest.approx(size / 1e6, rel=0.02)
    assert [qwen_block(*QWEN[f"Qwen/Qwen3.5-{s}"])[0] for s in ("9B", "35B-A3B")] == [528, 1056]
