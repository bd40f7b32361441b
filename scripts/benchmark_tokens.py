"""Counts what a real vLLM computes and receives for each image, in an audit and in a run.

DATA is a folder with photos/ and captions/. vLLM's CPU build serves a Qwen3.5 with random weights
and the 35B model's cache blocks. Every request goes to it, and its counts are reported. As it
knows nothing, a script's words and verdicts take the place of its replies.
"""

import argparse
import io
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from instant_server import SECOND_JUDGE, Script
from PIL import Image, ImageOps
from tokenizers import Tokenizer

import recap
from recap.data.tar_writer import write_shard
from recap.engines import fleet
from recap.engines.interface import Reply, Request
from recap.engines.placement import Placement
from recap.engines.usage import Usage, counting
from recap.engines.vllm_engine import VllmEngine

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.real_vllm import Served
from support.tiny_models import save_stand_in

PLAN = Placement(sequences=18)
BLOCKS = 160  # with those sequences, about what Qwen3.5-9B gets on an RTX 4090


class Meter:
    """Adds up each model's usage, and gives the script's replies."""

    script: Script

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.usage: dict[str, Usage] = defaultdict(Usage)
        self.questions: Counter[str] = Counter()
        generate, ask = VllmEngine.generate, VllmEngine.ask

        async def scripted_generate(engine: VllmEngine, request: Request) -> Reply:
            text = self.script.caption(hash(request.image), request.prompt)
            sampling = replace(request.sampling, max_tokens=len(tokenizer.encode(text)))
            with counting(self.usage[engine.model]):
                reply = await generate(engine, replace(request, sampling=sampling))
            return Reply(text, "stop", reply.tokens)

        async def scripted_ask(
            engine: VllmEngine, image: bytes, questions: Sequence[str]
        ) -> list[float]:
            self.questions[engine.model] += len(questions)
            with counting(self.usage[engine.model]):
                assert None not in await ask(engine, image, questions)
            return list(map(self.script.p_yes, questions))

        VllmEngine.generate, VllmEngine.ask = scripted_generate, scripted_ask

    def report(self, title: str, images: Sequence[bytes], size: tuple[int, int]) -> None:
        count, image_tokens = len(images), size[0] * size[1] // 32**2
        print(f"{title}: {count} images of {image_tokens} tokens. For each:")
        for model, used in self.usage.items():
            print(
                f"  {Path(model).name}: {self.questions[model] / count:.1f} questions, "
                f"{used.requests / count:.1f} requests, {used.computed_tokens / count:,.0f} tokens "
                f"computed ({used.computed_tokens / count / image_tokens:.2f}x the image), "
                f"{used.completion_tokens / count:.0f} of them written, "
                f"{used.cached_tokens / count:,.0f} cached, "
                f"{used.image_bytes / sum(map(len, images)):.2f}x the file sent",
                flush=True,
            )
        self.usage.clear()
        self.questions.clear()


def encoded(photo: Path, size: tuple[int, int], quality: int) -> bytes:
    ImageOps.fit(Image.open(photo).convert("RGB"), size).save(
        jpeg := io.BytesIO(), "JPEG", quality=quality
    )
    return jpeg.getvalue()


def main(options: argparse.Namespace, work: Path) -> None:
    model = save_stand_in(work / "qwen-stand-in")
    meter = Meter(Tokenizer.from_file(f"{model}/tokenizer.json"))
    blocks = f"--num-gpu-blocks-override={options.blocks}"
    flags = (blocks, "--served-model-name", model, SECOND_JUDGE)
    plan = {model: replace(PLAN, replicas=((0,),) * max(options.replicas))}
    with patch.object(fleet, "place", return_value=plan), Served(model, vllm_arg=flags) as served:
        os.environ["RECAP_API_KEY"] = served.transport.address[1]
        for replicas in options.replicas:
            photos = list(islice(sorted(options.data.glob("photos/*.jpg")), options.images))
            common = {
                "server": [str(server.url) for server in served.transport.servers[:replicas]],
                "concurrency": served.engine.capacity // max(options.replicas) * replicas,
                "no_cache": True,
            }
            for job in options.jobs:
                meter.script = Script(options.data / "captions/vlm_gpt4o_coco.jsonl")
                size = (960, 640) if job == "audit" else (1024, 1024)
                images = [encoded(photo, size, 90 + replicas) for photo in photos]
                samples = (
                    (str(key), {"jpg": image, "txt": meter.script.caption(key, "").encode()})
                    for key, image in enumerate(images)
                )
                write_shard(shard := work / f"{job}{replicas}/0.tar", samples)
                if job == "audit":
                    recap.audit_captions(shard, judge=model, **common)
                else:
                    out = work / f"out{replicas}"
                    recap.run(shard, out=out, model=model, judge=[model, SECOND_JUDGE], **common)
                meter.report(f"{job} on {replicas} replica(s)", images, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--jobs", nargs="+", choices=("audit", "run"), default=["audit", "run"])
    parser.add_argument("--replicas", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--images", type=int, default=30)
    parser.add_argument("--blocks", type=int, default=BLOCKS, help="the size of the cache")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
