"""What the loop gains on labelled photos, and what it costs.

PHOTOS is a folder of images with PHOTOS_truth.jsonl beside it. TOOLS holds score_objects.py and
score_prose.py. Runs are kept in WORK, so the benchmark can be resumed, or widened with --photos.
"""

import argparse
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from generate_loop import GenerateLoop

import recap
from recap.audit.judges.embeddings import embedder, open_picture
from recap.engines.interface import Request, Sampling
from recap.engines.local.cpu import fastest_dtype
from recap.loop.state.tables import read_captions
from recap.presets import preset, template

MODEL = preset("models")["default"]["cpu"]
BUDGET = 64
# Only the window is scored, and a reply's first tokens do not depend on its limit.
NAIVE = {"policy": "naive", "rounds": 0, "no_judge": True, "max_tokens": 128}
CANDIDATES = 100  # photos, among which a caption has to pick out its own
PASS_TOKENS = 128  # of the baseline's one caption

Texts = dict[str, str]  # by key


def caption(options: argparse.Namespace) -> dict[str, list[Texts]]:
    """Give each arm's captions for each seed."""

    def arm(name: str, settings: dict[str, object], first: bool = False) -> list[Texts]:
        outs = {seed: options.work / f"{name}-{seed}" for seed in options.seeds}
        for seed, out in outs.items():
            recap.run(options.folder, out=out, seed=seed, limit=options.photos, **settings)
        tables = ((out / "00000.parquet").read_bytes() for out in outs.values())
        return [dict(zip(*read_captions(table, first), strict=True)) for table in tables]

    return {
        "naive": arm("naive", NAIVE),
        "first draft": arm("loop", {}, first=True),
        "loop": arm("loop", {}),
    }


def object_counts(
    seeds: list[Texts], truth: list[dict], mentions: Callable[[str], set[str]]
) -> np.ndarray:
    """Sum each photo's true objects, false objects and words over the seeds."""
    counts = np.zeros((len(truth), 3))
    for row, photo in enumerate(truth):
        present = {thing["name"] for thing in photo["objects"]}
        present |= mentions(" ".join(photo["captions"]))
        for texts in seeds:
            window = texts.get(Path(photo["file"]).stem, "").split()[:BUDGET]
            named = mentions(" ".join(window))
            counts[row] += len(named & present), len(named - present), len(window)
    return counts


def picked_out(seeds: list[Texts], keys: list[str], images: np.ndarray) -> np.ndarray:
    """Count for each photo the seeds whose caption fits it better than the other candidates."""
    hits = np.zeros(len(keys))
    for texts in seeds:
        scores = embedder().texts([texts.get(key, "") for key in keys]) @ images.T
        for row in range(len(keys)):
            rivals = (row + np.arange(min(CANDIDATES, len(images)))) % len(images)
            hits[row] += scores[row, rivals].argmax() == 0
    return hits


def quality(options: argparse.Namespace) -> None:
    """Print each figure with a 95% bootstrap interval over photos, paired for the ratios."""
    sys.path.insert(0, str(options.tools))
    objects, prose = map(importlib.import_module, ("score_objects", "score_prose"))
    every = objects.read_lines(options.folder.with_name(f"{options.folder.name}_truth.jsonl"))
    every.sort(key=lambda photo: photo["file"])
    truth, captions = every[: options.photos], caption(options)
    keys = [Path(photo["file"]).stem for photo in truth]
    files = (options.folder / photo["file"] for photo in every[: max(len(keys), CANDIDATES)])
    images = embedder().images([open_picture(file.read_bytes()) for file in files])
    draws = np.random.default_rng(0).integers(len(truth), size=(10_000, len(truth)))
    draws[0] = range(len(truth))  # the first is the sample itself
    baseline: dict[str, np.ndarray] = {}
    print(f"{len(truth)} photos, seeds {options.seeds}")
    for arm, seeds in captions.items():
        columns = [object_counts(seeds, truth, objects.mentions), picked_out(seeds, keys, images)]
        true, false, words, picked = np.column_stack(columns)[draws].mean(1).T / len(seeds)
        figures = {"false share": false / (true + false), "true objects": true, "words": words}
        figures["picks out its photo"] = picked
        baseline = baseline or figures
        print(arm, json.dumps(prose.prose([text for texts in seeds for text in texts.values()])))
        for name, values in figures.items():
            print(f"  {name}: {shown(values)}; against naive {shown(values / baseline[name])}")


def shown(values: np.ndarray) -> str:
    low, high = np.nanquantile(values[1:], [0.025, 0.975], method="nearest")
    return f"{values[0]:.3f} ({low:.3f} to {high:.3f})"


def cost(options: argparse.Namespace) -> None:
    """Time a whole default run, final audit and loading included, against one `generate` pass."""
    photos = sorted(options.folder.glob("*.jpg"))[: options.photos]
    out, started = options.work / f"cost-{time.time():.0f}", time.perf_counter()
    report = recap.run(options.folder, out=out, no_cache=True, limit=options.photos)
    ours = (time.perf_counter() - started) / len(photos)
    print(f"recap: {ours:.2f} s an image; by stage: {json.dumps(report['run']['stages'])}")
    small = preset("policies")["prompt-style"]["small"]
    prompt = template("prompt-style").render(small=True, hints="").strip()
    sampling = Sampling(**small["sampling"] | {"max_tokens": PASS_TOKENS})
    loop = GenerateLoop(MODEL, fastest_dtype())
    request = Request(prompt, None, sampling, small["lead_in"])
    theirs = loop.seconds_per_image(photos[:32], request, 32)
    print(f"generate in {loop.model.dtype}: {theirs:.2f} s an image; recap {ours / theirs:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "cost"])
    parser.add_argument("folder", type=Path, metavar="PHOTOS")
    parser.add_argument("--tools", type=Path, metavar="TOOLS")
    parser.add_argument("--work", type=Path, metavar="WORK", required=True)
    parser.add_argument("--photos", type=int, metavar="N", help="only the first N")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    {"quality": quality, "cost": cost}[arguments.part](arguments)
