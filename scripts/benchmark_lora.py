"""`recap audit` beside caption-audit: agreement on real sets, and whole-process speed.

    python scripts/benchmark_lora.py DATA agreement
    python scripts/benchmark_lora.py DATA speed [--shape prose] [--size 5000] [--no-baseline]

DATA holds `lora/` (one folder for each set) and `captions/` (JSON Lines with a `caption` field).
"""

import argparse
import itertools
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from recap.data.folders import read_folder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.lora_sets import disagreements, write_set  # type: ignore[import-not-found]

TRIGGER = "sks1"
RECAP = [str(Path(sys.executable).with_name("recap")), "audit"]
BASELINE = [str(Path(sys.executable).with_name("caption-audit"))]
JSON = ["--format", "json"]
DRESS = re.compile(r"\bdress\b")  # a term to recap, a relational word to caption-audit
BASELINE_LIMIT = 5_000  # captions; it would need hours for 50,000
REAL_SETS = {
    "kohya_darius": ["--trigger", "darius kawasaki", "--class-word", "person"],
    "wikipetan_tk": ["--trigger", "tk", "--fuse", "solo"],
    "corgi_mflux": ["--trigger", "corgi"],
    "flowers_qwen3vl": ["--trigger", "macro shot"],
    "cat_metadata": ["--trigger", "cat"],
    "gnome_invoke": ["--trigger", "gnome"],
    "ron_smila_pets": ["--trigger", "Ron the dog"],
}


def prose(rng: random.Random, data: Path) -> Iterator[str]:
    """Two to four sentences, each from a different real caption."""
    lines = [line for path in sorted(data.glob("captions/*.jsonl")) for line in path.open("rb")]
    sentences = [
        s for line in lines for s in " ".join(json.loads(line)["caption"].split()).split(". ")
    ]
    while True:
        yield ". ".join(rng.choices(sentences, k=rng.randint(2, 4)))


def tags(rng: random.Random, data: Path) -> Iterator[str]:
    """15 to 35 draws from 3,000 tags, a few of them common."""
    names = [f"tag{number}" for number in range(3_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(names) + 1)))
    while True:
        yield ", ".join(
            dict.fromkeys(rng.choices(names, cum_weights=weights, k=rng.randint(15, 35)))
        )


def few_tags(rng: random.Random, data: Path) -> Iterator[str]:
    """20 of only 40 tags: no word is rare, so rare words cannot rule a pair out."""
    while True:
        yield ", ".join(f"tag{number}" for number in rng.sample(range(40), 20))


def alike(rng: random.Random, data: Path) -> Iterator[str]:
    """Every caption is a near-duplicate of every other."""
    shared = ", ".join(f"tag{number}" for number in range(30))
    return (f"{shared}, own{number}" for number in itertools.count())


def identical(rng: random.Random, data: Path) -> Iterator[str]:
    return itertools.repeat(next(alike(rng, data)))


SHAPES: dict[str, Callable[[random.Random, Path], Iterator[str]]] = {
    shape.__name__: shape for shape in (prose, tags, few_tags, alike, identical)
}


def make_captions(shape: str, size: int, data: Path, seed: int) -> list[str]:
    """In the varied shapes, one caption in twenty is an earlier one with a word or two changed."""
    rng = random.Random(seed)
    captions = [f"{TRIGGER}, {text}" for text in itertools.islice(SHAPES[shape](rng, data), size)]
    for number in range(10, size, 20) if shape not in ("alike", "identical") else ():
        words = captions[rng.randrange(number)].split()
        captions[number] = " ".join([*words[: len(words) - rng.randint(0, 2)], "altered"])
    return captions


def audit(command: list[str], repeats: int = 1) -> tuple[float, int, bytes]:
    """The median seconds, the exit code and the output."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, check=False)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), done.returncode, done.stdout


def agreement(data: Path) -> None:
    for name, flags in REAL_SETS.items():
        folder = data / "lora" / name
        readable = compare(name, folder, ["--recursive", *flags])
        entries = read_folder(folder).entries
        if not readable or any(DRESS.search(entry.caption or "") for entry in entries):
            with tempfile.TemporaryDirectory() as copy:
                for entry in entries:
                    caption = entry.caption and DRESS.sub("frock", entry.caption)
                    write_set(Path(copy), {Path(entry.key).name: caption}, bool(entry.image))
                compare("  as sidecars, with frock for dress", Path(copy), flags)
        inferred = [
            audit([*tool, str(folder), "--recursive", *JSON])[2] for tool in (BASELINE, RECAP)
        ]
        theirs, ours = (
            json.loads(out or "{}").get("trigger", {}).get("trigger") for out in inferred
        )
        print(f"  inferred trigger: {theirs} there, {ours} here")
    for path in sorted(data.glob("captions/*.jsonl")):
        with tempfile.TemporaryDirectory() as copy:
            lines = path.read_bytes().splitlines()[:300]
            write_set(Path(copy), [f"{TRIGGER}, {json.loads(line)['caption']}" for line in lines])
            compare(path.stem, Path(copy), ["--trigger", TRIGGER, "--jaccard", "0.7"])


def compare(name: str, folder: Path, flags: list[str]) -> bool:
    """Print how the two reports differ. False if caption-audit cannot read the set."""
    _, their_code, theirs = audit([*BASELINE, str(folder), *flags, *JSON])
    _, our_code, ours = audit([*RECAP, str(folder), *flags, *JSON])
    print(f"{name}: exit {their_code} there, {our_code} here", end="; ")
    if not theirs:
        print("caption-audit cannot read it")
        return False
    report = json.loads(theirs)
    found = disagreements(report, json.loads(ours))
    rows = len(report["df"]["rows"])
    print(f"{rows} term rows, {_pairs(json.loads(ours))}; {len(found)} differences")
    for line in found[:4]:
        print(f"    {line[:160]}")
    return True


def speed(data: Path, shape: str, size: int, seed: int, with_baseline: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_set(Path(folder), make_captions(shape, size, data, seed))
        arguments = [folder, "--trigger", TRIGGER]
        repeats = 15 if size <= 500 else 3
        term = audit(RECAP + arguments, repeats)[0]
        seconds, _, output = audit([*RECAP, *arguments, *JSON], repeats)
        ours = json.loads(output)
        line = f"{shape:9} {size:6,}  recap {term:.2f} s, as JSON {seconds:.2f} s; {_pairs(ours)}"
        if with_baseline and size <= BASELINE_LIMIT and not (shape == "alike" and size > 500):
            command = [*BASELINE, *arguments, *JSON]
            their_seconds, _, output = audit(command, repeats if size <= 500 else 1)
            theirs = json.loads(output)
            same = theirs["redundancy"]["near"] == ours["redundancy"]["near"]
            line += (
                f"; caption-audit as JSON {their_seconds:.3f} s, "
                f"ratio {their_seconds / seconds:.2f}; same pairs: {same}; "
                f"disagreements: {disagreements(theirs, ours)[:4]}"
            )
        print(line, flush=True)


def _pairs(report: dict[str, Any]) -> str:
    found = report["redundancy"]
    pairs = f"{len(found['near']):,} pairs" if found["near_complete"] else "too many pairs to list"
    return f"{pairs} in {len(found['near_groups']):,} groups"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["agreement", "speed"])
    parser.add_argument("--shape", action="append", choices=list(SHAPES))
    parser.add_argument("--size", action="append", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-baseline", action="store_true")
    args = parser.parse_args()
    if args.part == "agreement":
        return agreement(args.data)
    for shape, size in itertools.product(args.shape or SHAPES, args.size or (50, 5_000, 50_000)):
        speed(args.data, shape, size, args.seed, not args.no_baseline)
    return None


if __name__ == "__main__":
    main()
