"""Times `recap run` beside its baselines. DATA is a folder with photos/ and captions/."""

import argparse
import asyncio
import base64
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import aiohttp
from generate_loop import GenerateLoop
from instant_server import SECOND_JUDGE, instant_server
from PIL import Image, ImageOps

import recap
from recap.blocking import run_blocking
from recap.captioning.captioner import Captioner
from recap.captioning.fitting import Fitter
from recap.captioning.policy import Policy
from recap.data.tar_writer import write_shard
from recap.engines.fleet import Fleet
from recap.engines.interface import Request, Sampling
from recap.engines.models import model_preset
from recap.engines.usage import counting
from recap.loop.control.writer import Writer
from recap.loop.state.journal import Journal
from recap.presets import preset
from recap.progress import Progress
from recap.sample import Sample
from recap.settings.run import RunSettings

MODEL = preset("models")["default"]["cpu"]
CAPTIONS_ONLY = {"model": "instant", "no_judge": True, "rounds": 0}


def transformers_engine(photos: list[Path], _options: argparse.Namespace, _work: Path) -> None:
    """Loading the model is left out on both sides."""
    import torch

    from recap.engines.local.cpu import fastest_dtype

    batch = photos[:32]

    async def with_recap() -> tuple[float, Request]:
        settings = RunSettings()
        async with Fleet(settings) as fleet:
            engine = await fleet.engine(MODEL)
            await engine.generate(Request("Hi", photos[-1].read_bytes(), Sampling(2)))
            captioner = Captioner(engine, Policy.load(settings, model_preset(MODEL).small), 0)
            items = [Sample(photo.stem, image=photo.read_bytes) for photo in batch]
            started = time.perf_counter()
            await Writer(captioner, Progress()).caption(items, Journal())
            assert all(item.caption for item in items)
            return (time.perf_counter() - started) / len(batch), captioner.request(
                "", b"", Fitter()
            )

    ours, request = run_blocking(with_recap())
    print(f"recap: {ours:.2f} s an image")
    for dtype in dict.fromkeys((torch.float32, fastest_dtype())):
        loop = GenerateLoop(MODEL, dtype)
        loop.seconds_per_image(photos[-1:], Request("Hi", None, Sampling(2, 1.0, top_k=2)), 1)
        for size, some in ((32, batch), (1, batch[::8])):
            theirs = loop.seconds_per_image(some, request, size)
            name = f"generate in {loop.model.dtype}, batches of {size}"
            print(f"{name}: {theirs:.2f} s an image; recap is {theirs / ours:.2f}x as fast")


def whole_loop(photos: list[Path], options: argparse.Namespace, work: Path) -> None:
    """Time the default loop in CPU seconds of this process, on JPEGs of 1,024 pixels."""
    count = options.images or 316

    def images() -> Iterator[bytes]:
        for number, photo in enumerate(islice(cycle(photos), count + 1)):
            picture = ImageOps.contain(Image.open(photo).convert("RGB"), (1024, 1024))
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=90, comment=str(number))
            yield jpeg.getvalue()

    first, *others = images()
    warm_up, shards = pack(work / "few", [first], 1), pack(work / "in", others, 1000)
    for as_vllm in (True, False):
        with instant_server(options.data / "captions/vlm_gpt4o_coco.jsonl", as_vllm) as url:
            os.environ["RECAP_CACHE_DIR"] = str(work / f"cache{as_vllm}")
            judges = ["instant", f"{SECOND_JUDGE}@{url}"]
            job = {"server": url, "model": "instant", "judge": judges}
            recap.run(warm_up, out=work / f"few{as_vllm}", **job)
            started = time.process_time()
            with counting() as usage:
                timed_run(shards, count, job | {"out": work / f"out{as_vllm}"})
        rate, kind = (
            count / (time.process_time() - started),
            "vLLM" if as_vllm else "another server",
        )
        print(f"as {kind}: {rate:.1f} images a CPU second, {usage.requests // count} requests")


def overhead(photos: list[Path], options: argparse.Namespace, work: Path) -> None:
    """Through the Python function, and then through the command with its start-up."""
    import webdataset

    count = options.images or 10_000
    shards = pack(work / "in", islice(cycle([p.read_bytes() for p in photos]), count), 1000)

    def bodies() -> Iterator[bytes]:
        urls = sorted(map(str, shards.glob("*.tar")))
        for sample in webdataset.WebDataset(urls, shardshuffle=False):
            url = "data:image/jpeg;base64," + base64.b64encode(sample["jpg"]).decode()
            content = [{"type": "image_url", "image_url": {"url": url}}]
            yield json.dumps({"messages": [{"role": "user", "content": content}]}).encode()

    with instant_server(options.data / "captions/vlm_llava_coco.jsonl") as url:
        warm_up = pack(work / "few", [photos[0].read_bytes()], 1)
        timed_run(warm_up, 1, CAPTIONS_ONLY | {"out": work / "few-out", "server": url})
        theirs = asyncio.run(post_all(url, bodies(), 128))
        ours = timed_run(shards, count, CAPTIONS_ONLY | {"out": work / "out", "server": url})
        whole, _ = run_command(shards, work / "again", url)
    print(f"read and post only: {count / theirs:,.0f} images a second")
    for name, seconds in (("recap.run", ours), ("recap run", whole)):
        print(f"{name}: {count / seconds:,.0f} images a second, {theirs / seconds:.2f}x")


def memory(photos: list[Path], options: argparse.Namespace, work: Path) -> None:
    images, peaks = [photo.read_bytes() for photo in photos], []
    with instant_server(options.data / "captions/vlm_llava_coco.jsonl") as url:
        for count in (options.images or 3000, 10 * (options.images or 3000)):
            shards = pack(work / f"in{count}", islice(cycle(images), count), 1000)
            peaks.append(run_command(shards, work / f"out{count}", url)[1])
            print(f"{count:,} images: {peaks[-1]:.0f} MB at the peak, {peaks[-1] / peaks[0]:.2f}x")


def pack(folder: Path, images: Iterable[bytes], size: int) -> Path:
    samples = ((str(number), {"jpg": image}) for number, image in enumerate(images))
    for number, some in enumerate(iter(lambda: list(islice(samples, size)), [])):
        write_shard(folder / f"{number:05}.tar", some)
    return folder


async def post_all(url: str, bodies: Iterable[bytes], at_once: int) -> float:
    headers = {"Content-Type": "application/json"}
    connector, waiting = aiohttp.TCPConnector(limit=0), iter(bodies)
    patient = aiohttp.ClientTimeout(total=3600)
    async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=patient) as http:

        async def post() -> None:
            for body in waiting:
                async with http.post(f"{url}/chat/completions", data=body) as answer:
                    answer.raise_for_status()
                    await answer.json()

        started = time.perf_counter()
        await asyncio.gather(*(post() for _ in range(at_once)))
        return time.perf_counter() - started


def timed_run(shards: Path, count: int, options: dict[str, object]) -> float:
    run = recap.run
    started = time.perf_counter()
    assert run(shards, **options)["run"]["captioned"] == count
    return time.perf_counter() - started


def run_command(shards: Path, out: Path, url: str) -> tuple[float, float]:
    """Seconds and peak megabytes. Linux only."""
    flags = ["--out", str(out), "--server", url, "--model", "instant"]
    flags += ["--no-judge", "--rounds", "0"]
    report_peak = "print([a.split()[1] for a in open('/proc/self/status') if 'VmHWM' in a][0])"
    program = f"from recap.cli.main import main\ntry: main()\nfinally: {report_peak}"
    command: Sequence[str] = [sys.executable, "-c", program, "run", str(shards), *flags]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return time.perf_counter() - started, int(done.stdout.split()[-1]) / 1024


PARTS = {
    "transformers": transformers_engine,
    "loop": whole_loop,
    "overhead": overhead,
    "memory": memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--images", type=int, help="in place of each part's own number")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](sorted((arguments.data / "photos").glob("*.jpg")), arguments, Path(scratch))
