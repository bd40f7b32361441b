"""What the loop gains on labelled photos, and what it costs.

DATA holds photos/ and photos_truth.jsonl. SCORER is a Python file whose `mentions(text)` gives the
labelled classes that a text names. Runs are kept in WORK, so that the benchmark can be resumed.
"""

import argparse
import json
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np
from generate_loop import GenerateLoop

import recap
from recap.audit.claims.parser import parse_claims
from recap.audit.judges.judge import open_judges
from recap.audit.judges.panel import choose_panel
from recap.audit.surface.figures import measure
from recap.audit.surface.pools import load_pools
from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.engines.interface import Request, Sampling
from recap.engines.local.cpu import fastest_dtype
from recap.loop.state.records import read_record
from recap.loop.state.tables import read_captions
from recap.presets import preset, template
from recap.settings.judge import JudgeSettings

MODEL = preset("models")["default"]["cpu"]
BUDGET = 64
# Only the window is scored, and a reply's first 160 tokens do not depend on its limit.
NAIVE = {"policy": "naive", "rounds": 0, "no_judge": True, "max_tokens": 160}
# The specialists steer nothing. They judge all the captions of an image together, further down.
REPAIRED = {"judge": MODEL}
ONLOOKERS = ("detector", "HuggingFaceTB/SmolVLM-256M-Instruct")  # judges that did not steer

Captions = dict[str, list[dict[str, str]]]  # for each arm and seed, by key


def caption(options: argparse.Namespace) -> Captions:
    def arm(name: str, settings: dict[str, object], first: bool = False) -> list[dict[str, str]]:
        outs = {seed: options.work / f"{name}-{seed}" for seed in options.seeds}
        for seed, out in outs.items():
            recap.run(options.data / "photos", out=out, seed=seed, **settings)
        tables = (
            read_captions((out / "00000.parquet").read_bytes(), first) for out in outs.values()
        )
        return [dict(zip(*table, strict=True)) for table in tables]

    return {
        "naive": arm("naive", NAIVE),
        "unrepaired": arm("repaired", REPAIRED, first=True),
        "repaired": arm("repaired", REPAIRED),
    }


async def supported_claims(
    name: str, captions: Captions, photos: list[Path]
) -> dict[str, np.ndarray]:
    """For each arm and photo, the claims that one judge supports, summed over the seeds."""
    settings = JudgeSettings(judge=(name,))
    counts = {arm: np.zeros(len(photos)) for arm in captions}
    async with Fleet(settings) as fleet:
        [judge] = await open_judges(await choose_panel(settings, fleet), fleet, settings)
        for row, photo in enumerate(photos):
            claims = [
                (arm, claim)
                for arm, seeds in captions.items()
                for texts in seeds
                for claim in parse_claims(texts.get(photo.stem, ""), BUDGET)
            ]
            verdicts = await judge.check(photo.read_bytes(), [claim for _, claim in claims])
            for (arm, _), verdict in zip(claims, verdicts, strict=True):
                counts[arm][row] += verdict.answer == "yes"
    return counts


def object_counts(
    seeds: list[dict[str, str]], truth: list[dict], mentions: Callable[[str], set[str]]
) -> np.ndarray:
    """For each photo: true objects, false objects and words, summed over the seeds."""
    counts = np.zeros((len(truth), 3))
    for row, photo in enumerate(truth):
        present = {thing["name"] for thing in photo["objects"]}
        present |= mentions(" ".join(photo["captions"]))
        for texts in seeds:
            window = texts.get(Path(photo["file"]).stem, "").split()[:BUDGET]
            named = mentions(" ".join(window))
            counts[row] += len(named & present), len(named - present), len(window)
    return counts


def quality(options: argparse.Namespace) -> None:
    """Intervals are 95% bootstrap intervals over photos, and paired for the ratios."""
    lines = (options.data / "photos_truth.jsonl").read_text(encoding="utf-8").splitlines()
    truth, captions = list(map(json.loads, lines)), caption(options)
    mentions = runpy.run_path(options.scorer)["mentions"]
    photos = [options.data / "photos" / photo["file"] for photo in truth]
    supported = [run_blocking(supported_claims(name, captions, photos)) for name in ONLOOKERS]
    draws = np.random.default_rng(0).integers(len(truth), size=(10_000, len(truth)))
    draws[0] = range(len(truth))  # the first is the sample itself
    baseline: dict[str, np.ndarray] = {}
    for arm, seeds in captions.items():
        columns = [object_counts(seeds, truth, mentions), *(by_arm[arm] for by_arm in supported)]
        counts = np.column_stack(columns)
        true, false, words, *backed = counts[draws].mean(1).T / len(seeds)
        figures = {"false rate": false / (true + false), "true objects": true, "words": words}
        figures |= {f"supported by {j}": n for j, n in zip(ONLOOKERS, backed, strict=True)}
        baseline = baseline or figures
        print(arm)
        for name, values in figures.items():
            print(f"  {name}: {shown(values)}; against naive {shown(values / baseline[name])}")
        surfaces = [measure(list(texts), list(texts.values()), load_pools()) for texts in seeds]
        for name in ("frame_rate", "opening_collision", "rep_4", "distinct_3"):
            print(f"  {name}: {fmean(surface[name] for surface in surfaces):.3f}")
        for pool in surfaces[0]["pools"]:
            print(f"  JSD to {pool}: {fmean(s['pools'][pool]['jsd'] for s in surfaces):.3f}")


def shown(values: np.ndarray) -> str:
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.3f} ({low:.3f} to {high:.3f})"


def cost(options: argparse.Namespace) -> None:
    """A default run on every photo. Loading the model counts for recap, and not for the loop."""
    photos = sorted((options.data / "photos").glob("*.jpg"))
    out = options.work / f"cost-{time.time():.0f}"
    recap.run(options.data / "photos", out=out, no_cache=True)
    stages = read_record(out / "00000.audit.json").seconds
    ours = (stages["captioning"] + stages["repairing"]) / len(photos)
    print(f"recap, without the final audit: {ours:.2f} s an image; seconds by stage: {stages}")
    small = preset("policies")["prompt-style"]["small"]
    prompt = template("prompt-style").render(small=True, hints="").strip()
    request = Request(prompt, None, Sampling(**small["sampling"]), small["lead_in"])
    loop = GenerateLoop(MODEL, fastest_dtype())
    theirs = loop.seconds_per_image(photos[:32], request, 32)
    print(f"generate in {loop.model.dtype}: {theirs:.2f} s an image; recap {ours / theirs:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "cost"])
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--scorer", metavar="SCORER")
    parser.add_argument("--work", type=Path, metavar="WORK", required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    {"quality": quality, "cost": cost}[arguments.part](arguments)
