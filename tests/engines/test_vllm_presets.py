"""Every flag and request field of every preset, against vLLM's own parser and request model."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from recap.captioning.policy import Policy
from recap.engines.hardware import Hardware
from recap.engines.interface import Request
from recap.engines.models import DEFAULT_MAX_SIDE
from recap.engines.placement import place
from recap.engines.server import with_image
from recap.engines.vllm import serve_arguments
from recap.engines.vllm_cache import Cache
from recap.engines.vllm_engine import VllmEngine
from recap.settings.base import load_settings, preset_names
from recap.settings.run import RunSettings

pytestmark = pytest.mark.vllm

# Runs in vLLM's environment. vLLM ignores unknown request fields, so they are looked for here.
CHECK = """
import argparse, json, sys
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser, serve = FlexibleArgumentParser(), ServeSubcommand()
serve.subparser_init(parser.add_subparsers(dest="subparser"))
commands, bodies = json.load(sys.stdin)
for command in commands:
    serve.validate(parser.parse_args(command))
for body in bodies:
    assert not ChatCompletionRequest(**body).model_extra, body
print("checked", len(commands), len(bodies))
"""


def produced(name):
    settings = load_settings(RunSettings, {"config": name})
    gb, count = (150.7, 8) if name == "paper" else (int(name[:-2]) * 1.07, 1)
    node = Hardware("cuda", "card", gb, tuple(map(str, range(count))), tuple(range(count)))
    side, image = settings.max_side or DEFAULT_MAX_SIDE, msgspec.Raw(b'"data:image/jpeg;base64,"')
    for model, at in place(
        [m for m in dict.fromkeys([settings.model, *settings.judge]) if "/" in m], node
    ).items():
        command = serve_arguments(model, "main", node, at, side, "Qwen" in model)
        engine = VllmEngine(SimpleNamespace(servers=[]), model, 1, side, Cache({}))
        requests = [
            Request("Hi", sampling=Policy.load(settings).sampling, stop=(".",)),
            Request("Hi", prefill="A"),
            Request("Hi", schema={"type": "object"}),
        ]
        bodies = [*map(engine.body, requests), engine.question_body("Hi?"), engine.primer_body("")]
        sent = [with_image(body, image_url={"url": image}, uuid="1") for body in bodies]
        yield (
            [*command, *settings.vllm_arg],
            [*sent[1:], with_image(bodies[0], image_url=None, uuid="1")],
        )


def test_vllm_accepts_all_that_the_presets_produce():
    program = Path(shutil.which(os.environ.get("RECAP_TEST_VLLM", "vllm")))
    commands, bodies = zip(
        *(each for name in preset_names() for each in produced(name)), strict=True
    )
    given = msgspec.json.encode([commands, [body for some in bodies for body in some]])
    done = subprocess.run(
        [program.with_name("python"), "-c", CHECK], input=given, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    assert f"checked {len(commands)} {5 * len(commands)}" in done.stdout.decode()
    assert json.dumps(commands).count("--tensor-parallel-size") == 1
