"""How many planted faults the picture checks find, and how many false alarms clean sets get.

    python scripts/benchmark_pictures.py DATA [tune|check]
    python scripts/benchmark_pictures.py DATA looks    what would replace a stock phrase, to be read

DATA holds `lora/`, `photos/` and `photos_check/`. It needs SigLIP 2 and Debian's openclipart-png.
"""

import argparse
import asyncio
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from recap.audit.lora.aspects import option_shown
from recap.audit.lora.findings import Finding
from recap.audit.lora.picture_findings import picture_findings
from recap.audit.lora.pictures import look_at_pictures
from recap.progress import Progress
from recap.sample import Sample
from recap.settings.audit import AuditSettings

sys.path.insert(0, str(Path(__file__).parent))
from picture_cases import Case, cases  # type: ignore[import-not-found]

ASPECTS, LOOKED_AT = ("lighting", "background", "framing"), 40
# The findings that count as having found each kind of fault.
KINDS = {
    "prop": ("unnamed_thing",),
    "background": ("unnamed_thing", "watermark"),
    "watermark": ("watermark",),
    "copy": ("duplicate_images",),
    "swap": ("mismatch",),
    "framing": ("one_framing",),
}


def findings_of(case: Case) -> list[Finding]:
    samples = [Sample(key, text, partial(bytes, image)) for key, image, text in case.files()]
    by_pixels = case.kind in ("watermark", "copy") or "one colour" in case.name
    settings = AuditSettings(judge=("detector",) if by_pixels else ())  # so, without SigLIP
    seen = asyncio.run(look_at_pictures(samples, settings, Progress()))
    return list(picture_findings(seen, {s.key: s.caption for s in samples}, {}, ()))


def is_found(case: Case, findings: list[Finding]) -> bool:
    """A finding must be of the right kind, and name the prop or some of the planted images."""
    for finding in findings:
        named = set(map(int, finding.details if finding.files is None else finding.files))
        is_right = case.kind != "prop" or case.name.rpartition(" ")[2] in finding.message
        if finding.kind in KINDS[case.kind] and is_right and named & (case.planted or named):
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", nargs="?", choices=["tune", "check", "looks"], default="check")
    args = parser.parse_args()
    if args.split == "looks":
        for photo in sorted((args.data / "photos_check").glob("*.jpg"))[:LOOKED_AT]:
            print(photo.name, *(option_shown(name, photo.read_bytes) for name in ASPECTS), sep="\t")
        return
    sets, scores = Counter[str](), Counter[str]()
    for case in cases(args.data, args.split):
        findings, kind = findings_of(case), case.kind or "false alarms in clean sets"
        score = is_found(case, findings) if case.kind else len(findings)
        sets[kind] += 1
        scores[kind] += score
        print(f"{case.name}: {score}", *(f"  {each.message}" for each in findings), sep="\n")
    for kind, count in sets.items():
        print(f"{kind}: {scores[kind]} in {count} sets")


if __name__ == "__main__":
    main()
