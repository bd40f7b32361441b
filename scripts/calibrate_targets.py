"""Rebuild the built-in pools and the human reference, and show how each caption set fares.

    python scripts/calibrate_targets.py DATA [--write]

DATA holds prompts/*.txt and captions/*.jsonl, among them human_iiw.jsonl (ImageInWords). Without
--write nothing changes, and only the verdicts are printed.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from recap import configs
from recap.audit.claims.parser import parse_claims
from recap.audit.surface.figures import measure
from recap.audit.surface.pools import build_pool, load_pools
from recap.audit.surface.resampling import Subsets
from recap.audit.surface.windows import Units
from recap.audit.targets import missed
from recap.loop.commands.audit import audit_captions

CONFIGS = Path(configs.__file__).parent
SIZES = (10, 15, 22, 33, 50, 75, 100, 125, 150, 200, 250, 320, 400, 500)
BUDGETS = (6, 8, 11, 16, 24, 32, 48, 64, 96, 128)
DRAWS = 30


def human_reference(captions: list[str]) -> dict[str, Any]:
    """Each figure by window length, and for those that depend on it by size."""
    pools, units, chance = load_pools(), Units.of(captions), random.Random(0)
    keys = [str(number) for number in range(len(captions))]
    draws = [
        [np.isin(range(len(keys)), chance.sample(range(len(keys)), size)) for _ in range(DRAWS)]
        for size in SIZES
    ]
    sized = {name: name for name in ("prefix_mass_raw", "prefix_mass_content", "distinct_3")}
    sized |= {f"jsd.{pool.digest}": f"pools.{pool.name}.jsd" for pool in pools}
    by_size: dict[str, list[list[float]]] = {name: [] for name in sized}
    by_length: dict[str, list[float]] = {}
    for budget in BUDGETS:
        subsets = Subsets(units, budget, pools)
        figures = [[subsets.figures(chosen) for chosen in row] for row in draws]
        for name, figure in sized.items():
            means = [fmean(draw[figure] or 0 for draw in row) for row in figures]
            by_size[name].append([round(value, 4) for value in means])
        surface = measure(keys, captions, [], budget)
        claims = fmean(len(parse_claims(caption, budget)) for caption in captions[::4])
        surface["claims_per_caption"] = claims
        surface["claims_per_100_units"] = 100 * claims / surface["mean_window_units"]
        for name, value in surface.items():
            wanted = name in ("mean_window_units", "opening_collision", "rep_4")
            if wanted or name.endswith("_rate") or name.startswith("claims_"):
                by_length.setdefault(name, []).append(round(value, 4))
    return {
        "format": 1,
        "source": "Figures of 612 ImageInWords descriptions (Garg et al. 2024, CC BY 4.0)",
        "sizes": SIZES,
        "lengths": by_length.pop("mean_window_units"),
        "by_length": by_length,
        "by_length_and_size": by_size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    if args.write:
        for prompts in sorted((args.data / "prompts").glob("*.txt")):
            build_pool(prompts, CONFIGS / "pools" / f"{prompts.stem}.npz")
        with (args.data / "captions" / "human_iiw.jsonl").open(encoding="utf-8") as lines:
            reference = human_reference([json.loads(line)["caption"] for line in lines])
        text = json.dumps(reference, separators=(",", ":")).replace(',"', ',\n"')
        (CONFIGS / "human_reference.json").write_text(text + "\n", encoding="utf-8")
    for path in sorted((args.data / "captions").glob("*.jsonl")):
        report = audit_captions(path)
        print(f"| {path.stem} | {report['surface']['captions']:,} |", end=" ")
        print(", ".join(missed(report["verdicts"])) or "none", "|")


if __name__ == "__main__":
    main()
