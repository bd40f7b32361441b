"""Measure the claim parser against people's atomic facts, and its speed against a model's.

python scripts/benchmark_claims.py DATA_FOLDER [--server URL] [--model ID]
"""

import argparse
import asyncio
import json
import random
import re
import time
from pathlib import Path
from typing import Any

from recap.audit.claims.extractors import Extraction, ModelExtractor
from recap.audit.claims.lexicon import look_up
from recap.audit.claims.parser import parse_claims
from recap.engines.fleet import Fleet
from recap.loop.edits.claims import remove_claims
from recap.settings.engine import EngineSettings

BUDGET = 64
EXISTENCE = re.compile(r"\s*there (?:is|are) (.+?)\.?\s*$", re.IGNORECASE)
QUANTITY = re.compile(r".*\b(?:pair|group|piece|slice|pile|variety|bunch|herd|couple|body)s? of ")
AFTER_HEAD = re.compile(
    r"\s*\(|,| (?:of|in|on|at|with|near|next|behind|under|around|for|to|from|that|which|by) "
)


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def fact_heads(row: dict[str, Any], skip_quantities: bool) -> set[str]:
    """The head noun of each "There is ..." fact: its last word before any preposition."""
    phrases = [found[1].lower() for fact in row["atomic_facts"] if (found := EXISTENCE.match(fact))]
    if skip_quantities:
        phrases = [QUANTITY.sub("", phrase) for phrase in phrases]
    return {look_up(AFTER_HEAD.split(phrase)[0].split()[-1]).singular for phrase in phrases}


def score_objects(rows: list[dict[str, Any]], skip_quantities: bool) -> str:
    hits = wanted = given = scored = 0
    for row in rows:
        if truth := fact_heads(row, skip_quantities):
            found = {c.noun for c in parse_claims(row["caption"], None) if c.type == "object"}
            hits, wanted, given = hits + len(truth & found), wanted + len(truth), given + len(found)
            scored += 1
    return (
        f"{scored} rows, {wanted} objects: recall {hits / wanted:.3f}, precision {hits / given:.3f}"
    )


def report_accuracy(data: Path) -> None:
    rows = read_rows(data / "claims" / "faithscore_atomic_facts.jsonl")
    half = len(rows) // 2
    for skip_quantities in (True, False):
        print(f'The head of "a pair of boots" is "{"boot" if skip_quantities else "pair"}":')
        for name, part in (("tuning", rows[:half]), ("held out", rows[half:]), ("all", rows)):
            print(f"  {name}, {score_objects(part, skip_quantities)}")


def report_speed(name: str, captions: list[str]) -> None:
    start = time.perf_counter()
    claims = [parse_claims(caption, BUDGET) for caption in captions]
    parsed = time.perf_counter()
    for caption, own in zip(captions, claims, strict=True):
        remove_claims(caption, own[:1])
    parsing, removing = (
        len(captions) / (parsed - start),
        len(captions) / (time.perf_counter() - parsed),
    )
    density = sum(map(len, claims)) / len(captions)
    print(
        f"{name}: {density:.1f} claims a caption; parses {parsing:,.0f}/s, edits {removing:,.0f}/s"
    )


def report_removal(name: str, captions: list[str]) -> None:
    """Reject one object of each caption at random, and parse what is left."""
    pick = random.Random(0)
    tried = removed = others = kept = 0
    for caption in captions:
        claims = parse_claims(caption, None)
        if objects := [claim for claim in claims if claim.type == "object"]:
            rejected = pick.choice(objects)
            left = {claim.key for claim in parse_claims(remove_claims(caption, [rejected]), None)}
            tried, removed = tried + 1, removed + (rejected.key not in left)
            others += len(objects) - 1
            kept += sum(claim.key in left for claim in objects if claim is not rejected)
    print(f"{name}: {removed} of {tried} objects removed; {kept / others:.3f} of the others kept")


async def report_model(captions: list[str], servers: list[str], model: str | None) -> None:
    async with Fleet(EngineSettings(server=tuple(servers))) as fleet:
        engine = await fleet.engine(model or await fleet.default_model())
        extractor = ModelExtractor(engine, max_tokens=400)
        await extractor.extract("A cat.", BUDGET)  # loading is not timed
        start = time.perf_counter()
        results: list[Extraction] = await asyncio.gather(
            *(extractor.extract(caption, BUDGET) for caption in captions)
        )
        seconds = time.perf_counter() - start
    print(
        f"{extractor.name}: {len(captions)} captions at once in {seconds:.1f} s; "
        f"{sum(len(r.claims) for r in results)} claims, {sum(r.discarded for r in results)} "
        f"discarded, {sum(r.failed for r in results)} failed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--server", action="append", default=[], help="also time a served model")
    parser.add_argument("--model", help="also time this model, in process unless it is served")
    options = parser.parse_args()

    captions = [r["caption"] for r in read_rows(options.data / "captions" / "vlm_llava_coco.jsonl")]
    start = time.perf_counter()
    for caption in captions[:1000]:
        parse_claims(caption, BUDGET)
    print(
        f"parser: 1,000 captions in {time.perf_counter() - start:.2f} s, lexicon loading included"
    )
    if options.server or options.model:
        asyncio.run(report_model(captions[:10], options.server, options.model))
    report_accuracy(options.data)
    for name in ("human_coco", "vlm_mplug_coco", "human_iiw"):
        rows = read_rows(options.data / "captions" / f"{name}.jsonl")
        report_speed(name, [row["caption"] for row in rows[:1000]])
        report_removal(name, [row["caption"] for row in rows[:300]])
    prompts = (options.data / "prompts" / "diffusiondb.txt").read_text(encoding="utf-8")
    report_speed("diffusiondb", prompts.splitlines()[:1000])


if __name__ == "__main__":
    main()
