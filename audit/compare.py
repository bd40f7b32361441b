"""Several caption sets side by side, at one budget and one size."""

from collections.abc import Sequence
from itertools import combinations
from math import hypot
from typing import Any

import numpy as np

from recap.audit.headline import with_headline
from recap.audit.matching import Matched, Rows, match
from recap.audit.report import FORMAT, Report, figure_of, rounded, signature
from recap.audit.surface.figures import RATES, plain_figures
from recap.audit.surface.flags import flag_captions, without_lead
from recap.audit.surface.intervals import Z
from recap.audit.surface.pools import Pool
from recap.audit.surface.resampling import Figures, Subsets, halves, mean, spread
from recap.audit.surface.stats import BLOCK, SurfaceStats, text_hashes
from recap.audit.surface.threads import in_threads
from recap.audit.surface.windows import Mask, Units
from recap.audit.targets import WORD_MEASURES, fewest_captions, has_words
from recap.data.batches import encodable
from recap.data.source import Source
from recap.settings.audit import AuditSettings
from recap.text.encoders import load_encoder
from recap.text.faults import FAULTS

LENGTH_TOLERANCE = 1.05  # the ratio of mean window lengths up to which they count as equal
_JUNK_SHARE = 0.2
_HALVES = 100
_FEWEST_CAPTIONS = 10
_NO_BETTER_SIDE = ("mean_units", "eligibility")
_HIGHER_IS_BETTER = ("distinct_3", "support", "claims_per_caption", "supported_per_caption")
_BY_LENGTH = ("jsd", "rep_4", *_HIGHER_IS_BETTER)
_ORDER = (
    *(*_NO_BETTER_SIDE, *(fault.figure for fault in FAULTS.values())),
    *("opening_collision", "prefix_mass_raw", "prefix_mass_content", "distinct_3", "rep_4"),
    *("duplicate_rate", "overflow", "jsd"),
)

Pair = tuple[int, int]


def compare_sets(
    sets: Sequence[Sequence[Source]],
    names: Sequence[str],
    reports: Sequence[Report],
    settings: AuditSettings,
    pools: Sequence[Pool],
) -> Report:
    """Put the sets' reports (`compare`) beside their matched figures (`comparison`)."""
    guessed = [word for report in reports for word in report["input"]["guessed_lead"]]
    matched = match(sets, settings.lead_words)
    n, budgets = len(matched.rows[0][0]), settings.budgets
    junk = [place for place, report in enumerate(reports) if _is_junk(report)]
    windows = [
        _at_budget(matched, b, settings, pools, reports, guessed, junk) for b in budgets if n
    ]
    claims = reports[0]["claims"]
    rows = windows[0]["figures"] if windows else []
    counted = [row for row in rows if not row["figure"].startswith("pools.")]
    comparison = {
        "sets": [encodable(name) for name in names],
        "n": n,
        "paired": matched.paired,
        "shared_keys": matched.shared_keys,
        **(windows[0] if windows else {"budget": budgets[0], "figures": []}),
        "junk": junk,
        "figures_won": [sum(p in row["best"] for row in counted) for p in range(len(sets))],
        "sweep": sorted(windows, key=lambda window: window["budget"]) if len(windows) > 1 else [],
    }
    report = {
        "format": FORMAT,
        "signature": signature(budgets[0], n, pools, claims and claims["extractor"]),
        "comparison": rounded(comparison),
        "compare": reports,
    }
    return with_headline(report)


def _is_junk(report: Report) -> bool:
    """Tell whether so many captions are unusable that the set's other figures say nothing."""
    surface, profile = report["surface"], report["profile"]
    unusable = [f.figure for f in FAULTS.values() if f.unusable and profile in f.counts_for]
    return not surface["captions"] or sum(surface[figure] for figure in unusable) >= _JUNK_SHARE


def _at_budget(
    matched: Matched,
    budget: int,
    settings: AuditSettings,
    pools: Sequence[Pool],
    reports: Sequence[Report],
    guessed: Sequence[str],
    junk: Sequence[int],
) -> dict[str, Any]:
    n = len(matched.rows[0][0])
    size = min(n, BLOCK)  # the spread is measured on one block, and scaled to the whole
    blank = SurfaceStats(budget, settings.lead_words, settings.encoder, guessed)

    def measure(place: int) -> tuple[dict[str, Any], list[Figures]]:
        figures = plain_figures(blank.fresh().add(*matched.rows[place]), pools)
        figures["jsd"] = mean([pool["jsd"] for pool in figures["pools"].values()])
        chosen = halves(size, _HALVES, settings.seed + (0 if matched.paired else place))
        return figures, _on_halves(matched.rows[place], chosen, blank, pools)

    wholes, parts = zip(*in_threads(measure, range(len(reports))), strict=True)
    lengths = [whole["mean_window_units"] for whole in wholes]
    sound = [length for place, length in enumerate(lengths) if place not in junk] or lengths
    obstacles = {"unequal lengths": max(sound) > LENGTH_TOLERANCE * min(sound)}
    obstacles["no word spaces"] = not all(map(has_words, wholes))
    pairs = list(combinations(range(len(wholes)), 2))
    rows = []
    of_pools = [f"pools.{pool.name}.{kind}" for kind in ("jsd", "support") for pool in pools]
    for figure in (*_ORDER, *of_pools):
        values = [figure_of(whole, figure) for whole in wholes]
        if any(value is not None for value in values):
            errors = {(a, b): _error(figure, parts[a], parts[b], size / n) for a, b in pairs}
            rows.append(_row(figure, values, errors, n, obstacles, junk))
    if budget == settings.budgets[0] and settings.counts_claims:
        rows += _claim_rows([report["claims"] for report in reports], pairs, obstacles, junk)
    winners = [row["winner"] for row in rows if row["figure"] in of_pools[: len(pools)]]
    return {
        "budget": budget,
        "mean_window_units": lengths,
        "equal_lengths": not obstacles["unequal lengths"],
        "fair_budget": _fair_budget(matched, budget, settings.lead_words),
        "pools_won": None
        if any(obstacles.values()) or n < fewest_captions("jsd")
        else [winners.count(p) for p in range(len(wholes))],
        "figures": rows,
    }


def _on_halves(
    rows: Rows, chosen: Mask, blank: SurfaceStats, pools: Sequence[Pool]
) -> list[Figures]:
    captions = rows[1][: chosen.shape[1]]
    if len(captions) < 4:
        return []
    units = Units.of(without_lead(captions, blank.lead))
    flags = flag_captions(captions, blank.budget, blank.lead + blank.guessed)
    each: dict[str, np.ndarray] = {figure: flags[flag] for figure, flag in RATES.items()}
    each |= {"mean_units": units.lengths, "eligibility": units.lengths >= blank.budget}
    if blank.encoder:
        each["overflow"] = (
            np.array(load_encoder(blank.encoder).count(captions))
            > load_encoder(blank.encoder).limit
        )
    subsets, hashes = Subsets(units, blank.budget, pools), text_hashes(captions)
    return [
        subsets.figures(half)
        | {figure: float(values[half].mean()) for figure, values in each.items()}
        | {"duplicate_rate": 1 - len(set(hashes[half].tolist())) / int(half.sum())}
        for half in chosen
    ]


def _error(figure: str, first: list[Figures], second: list[Figures], share: float) -> float | None:
    """Give the standard error of a difference, from halves of this share of the set."""
    both = ((a[figure], b[figure]) for a, b in zip(first, second, strict=True))
    error = spread([b - a for a, b in both if a is not None and b is not None])
    return None if error is None else error * share**0.5


def _row(
    figure: str,
    values: list[Any],
    errors: dict[Pair, float | None],
    n: int,
    obstacles: dict[str, bool],
    junk: Sequence[int],
) -> dict[str, Any]:
    """Compare one figure. The best sets are those that no other beats, interval and all."""
    kind = figure.rpartition(".")[2]
    sign = 1 if kind in _HIGHER_IS_BETTER else -1
    differences, beaten = [], set()
    for (a, b), error in errors.items():
        change = None if values[a] is None or values[b] is None else values[b] - values[a]
        interval = (
            None if change is None or error is None else [change - Z * error, change + Z * error]
        )
        differences.append({"sets": [a, b], "difference": change, "interval": interval})
        if interval and (interval[0] > 1e-9 or interval[1] < -1e-9):
            winner, loser = (b, a) if sign * interval[0] > 0 else (a, b)
            beaten |= set() if winner in junk else {loser}
    best = [p for p, value in enumerate(values) if value is not None and p not in {*beaten, *junk}]
    no_winner = None
    if kind in _NO_BETTER_SIDE:
        no_winner = "neither is better"
    elif junk and not (best and beaten):
        no_winner = "junk"  # which scores well on most figures, for the wrong reason
    elif obstacles["no word spaces"] and kind in (*WORD_MEASURES, *_BY_LENGTH):
        no_winner = "no word spaces"
    elif n < max(fewest_captions(figure), _FEWEST_CAPTIONS):
        no_winner = "too few captions"
    elif obstacles["unequal lengths"] and kind in _BY_LENGTH:
        no_winner = "unequal lengths"
    elif not best or not beaten:
        no_winner = "too close"
    best = [] if no_winner else best
    return {
        "figure": figure,
        "values": values,
        "differences": differences,
        "best": best,
        "winner": best[0] if len(best) == 1 else None,
        "no_winner": "tie" if len(best) > 1 else no_winner,
    }


def _claim_rows(
    claims: list[Any], pairs: list[Pair], obstacles: dict[str, bool], junk: Sequence[int]
) -> list[dict[str, Any]]:
    """Compare the claim figures of the whole sets: as means, they do not depend on size."""
    finals = [each["final"] for each in claims]
    wanted = [("claims_per_caption", "per_caption", claims)]
    if all(finals) and len({final["name"] for final in finals}) == 1:
        wanted += [(name, name, finals) for name in ("supported_per_caption", "risk")]
    rows = []
    for figure, name, holders in wanted:
        intervals = [each[f"{name}_ci"] for each in holders]
        errors = {(a, b): _joint_error(intervals[a], intervals[b]) for a, b in pairs}
        n = min(each["captions"] for each in claims)
        rows.append(_row(figure, [holder[name] for holder in holders], errors, n, obstacles, junk))
    return rows


def _joint_error(first: list[float] | None, second: list[float] | None) -> float | None:
    if first is None or second is None:
        return None
    return hypot(first[1] - first[0], second[1] - second[0]) / 2 / Z


def _fair_budget(matched: Matched, budget: int, lead: tuple[str, ...]) -> int:
    """Find the largest budget, up to this one, at which the sets' windows are equally long."""
    lengths = np.array([Units.of(without_lead(c[:BLOCK], lead)).lengths for _, c in matched.rows])
    for shorter in range(min(budget, int(lengths.max())), 0, -1):
        means = np.minimum(lengths, shorter).mean(axis=1)
        if means.max() <= LENGTH_TOLERANCE * means.min():
            return shorter
    return 1
