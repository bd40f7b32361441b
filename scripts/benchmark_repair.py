"""Measure the repairs: what text edits do, and what is taken for junk.

python scripts/benchmark_repair.py DATA_FOLDER text
python scripts/benchmark_repair.py DATA_FOLDER junk
"""

import argparse
import json
import random
import re
import tempfile
from pathlib import Path
from typing import Any

import recap
from recap.audit.claims.parser import parse_claims
from recap.audit.lora.words import find_term
from recap.audit.surface.flags import flag_captions
from recap.loop.edits.text import edit_text
from recap.text.faults import FAULTS

DANGLING = re.compile(
    r"(?:Shows|Features|Depicts|Captures|Displays|Showcases|Is|Are|Of|That|And|Appears)\b"
    r"|[^.]*\b(?:that|which|who|and|a|an|the)\."
)
OBJECT_SAMPLE = 500  # captions of each set; parsing takes far longer than repairing


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def objects(caption: str) -> set[str]:
    return {claim.noun for claim in parse_claims(caption, None) if claim.type == "object"}


def share_kept(before: str, after: str) -> float:
    """Of the objects that the parser finds before, those still found, or still named, after."""
    found, left = objects(before), objects(after)
    kept = [noun for noun in found if noun in left or find_term(after, noun)]
    return len(kept) / len(found) if found else 1.0


def text(data: Path, scratch: Path) -> None:
    print("set | changed | frames | opening collision | objects kept | captions that keep 95% |")
    print("dangling openings | changed by a second pass")
    for path in sorted((data / "captions").glob("*.jsonl")):
        copy = scratch / path.name
        report = recap.repair(path, text_only=True, out=copy)
        old, new = ([row["caption"] for row in read_rows(file)] for file in (path, copy))
        pairs = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
        sample = random.Random(0).sample(pairs, min(OBJECT_SAMPLE, len(pairs)))
        kept = [share_kept(*pair) for pair in sample] or [1.0]
        first, last = report["before"]["surface"], report["after"]["surface"]
        cells = [
            path.stem,
            f"{len(pairs) / len(old):.1%}",
            f"{first['frame_rate']:.1%} to {last['frame_rate']:.2%}",
            f"{first['opening_collision']:.3f} to {last['opening_collision']:.3f}",
            f"{sum(kept) / len(kept):.1%}",
            f"{sum(share >= 0.95 for share in kept) / len(kept):.1%}",
            sum(bool(DANGLING.match(after)) for _, after in pairs),
            sum(bool(edit_text(after)[1]) for _, after in pairs),
        ]
        print("|", " | ".join(map(str, cells)), "|")


def junk(data: Path) -> None:
    """Count the junk flags on real text, and those raised when each text's words are shuffled."""
    sets = {
        path.stem: [row["caption"] for row in read_rows(path)]
        for folder in ("captions", "claims")
        for path in sorted((data / folder).glob("*.jsonl"))
    }
    photos = read_rows(data / "photos_truth.jsonl")
    sets["photos"] = [caption for photo in photos for caption in photo["captions"]]
    for path in sorted((data / "prompts").glob("*.txt")):
        sets[path.stem] = path.read_text(encoding="utf-8").splitlines()
    names = [name for name, fault in FAULTS.items() if not fault.fix]
    print("set | captions | flagged | shuffled copies found")
    for name, captions in sets.items():
        flags, pick = flag_captions(captions), random.Random(0)
        shuffled = [" ".join(pick.sample(words, len(words))) for words in map(str.split, captions)]
        found = flag_captions(shuffled[:OBJECT_SAMPLE])["shuffled"].mean()
        flagged = {fault: count for fault in names if (count := int(flags[fault].sum()))}
        print(f"| {name} | {len(captions)} | {flagged} | {found:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["text", "junk"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.part == "text":
            text(args.data, Path(scratch))
        else:
            junk(args.data)


if __name__ == "__main__":
    main()
