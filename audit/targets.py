"""Each figure against its target: met, missed or undecided."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from recap.audit.surface.figures import MATCHED
from recap.audit.surface.human import covers, human_figure
from recap.audit.surface.resampling import mean
from recap.audit.wording import DOUBTS, WORDINGS, shown
from recap.presets import preset
from recap.text.faults import FAULTS

TargetResult = dict[str, Any]  # one of a report's `verdicts`
Figures = Mapping[str, Any]

WORD_MEASURES = ("opening_collision", "rep_4", *MATCHED)
LARGEST_LORA = 1000  # captions; a larger folder without a trigger is a corpus
_MOST_UNSPACED = 0.2
_FULL_FLOOR_FROM = 32  # a smaller budget has room for fewer claims
_LEAST_JUDGED = 0.5  # of the claims, for a risk to decide anything
_WITHOUT_MEANING = ("too_few", "too_short", "no_words", "no_judge")


@dataclass
class _Measured:
    figure: str
    value: float | None
    interval: list[float] | None
    n: int
    reference: float | None = None
    basis: float | None = None  # what a relative target starts from, if not the reference
    scale: float = 1.0  # of a fixed floor
    doubt: str | None = None  # a key of DOUBTS, if no value could decide the target


@cache
def rules() -> dict[str, Figures]:
    """Give each figure's target: those of the text faults, then those of configs/targets.toml."""
    return {fault.figure: fault.target for fault in FAULTS.values()} | preset("targets")


def choose_profile(asked: str, *, trigger: bool, folder_size: int | None) -> str:
    """Resolve `--profile auto`. `folder_size` is None for anything but a folder."""
    if asked != "auto":
        return asked
    small_folder = folder_size is not None and folder_size <= LARGEST_LORA
    return "lora" if trigger or small_folder else "corpus"


def verdicts(
    surface: Figures, claims: Figures | None = None, profile: str = "corpus"
) -> list[TargetResult]:
    """Hold each measured figure against its target."""
    if not surface["captions"]:
        return []
    measured = [*_surface_figures(surface), *(_claim_figures(surface, claims) if claims else ())]
    return [_result(each, profile, has_words(surface)) for each in measured]


def missed(results: Iterable[Figures]) -> list[str]:
    return [result["figure"] for result in results if result["status"] == "missed"]


def undecided(results: Iterable[Figures]) -> list[str]:
    return [result["figure"] for result in results if result["status"] == "undecided"]


def is_meaningful(result: Figures) -> bool:
    """Tell whether there was enough of the right kind of data for the value to say anything."""
    return result["doubt"] not in _WITHOUT_MEANING


def falls_short(result: Figures) -> bool:
    """Tell whether the value is on the wrong side of a target that counts, however unsurely."""
    if result["status"] == "informs" or not is_meaningful(result):
        return False
    return _is_past(result["value"], result["target"], result["bound"] == "at_most")


def has_words(surface: Figures) -> bool:
    """Tell whether word measures apply, as they do not to Chinese, Japanese and the like."""
    return bool(surface.get("unspaced_rate", 0) <= _MOST_UNSPACED)


def lost_every_judge(claims: Figures | None) -> bool:
    """Tell whether judges were asked, and none gave answers that can be used."""
    if not claims or claims["final"]:
        return False
    return any(judge.get("set_aside") or judge["failed"] for judge in claims["judges"])


def fewest_captions(figure: str) -> int:
    """Give the size below which a figure means nothing."""
    name = "jsd" if figure.startswith("pools.") else figure
    return int(rules().get(name, {}).get("fewest_captions", 1))


def _surface_figures(surface: Figures) -> Iterator[_Measured]:
    matched = surface["matched"]
    for figure in rules():
        source, n = (matched, matched["n"]) if figure in MATCHED else (surface, surface["captions"])
        if figure in source and (figure != "overflow" or surface[figure] is not None):
            names = [f"jsd.{pool}" for pool in matched["pools"]] if figure == "jsd" else [figure]
            reference = mean([_human(name, n, surface) for name in names])
            yield _Measured(figure, source[figure], source[f"{figure}_ci"], n, reference)


def _claim_figures(surface: Figures, claims: Figures) -> Iterator[_Measured]:
    n, scale = claims["captions"], min(claims["budget"] / _FULL_FLOOR_FROM, 1)
    parsed = claims["extractor"].startswith("parser")
    human = _human("claims_per_caption", 1, surface) if parsed else None
    density = claims["per_caption"], claims["per_caption_ci"]
    yield _Measured("claims_per_caption", *density, n, human, scale=scale)
    if judge := claims["final"]:
        # The floor shrinks for claims that the judge is never asked, and not for failures.
        asked = judge["covered"] + judge["failed"]
        reach = asked / (asked + judge["abstained"])
        yield _Measured(
            "supported_per_caption",
            judge["supported_per_caption"],
            judge["supported_per_caption_ci"],
            n,
            basis=human and human * reach,
            scale=scale * reach,
        )
        narrow = "narrow_judge" if judge["coverage"] < _LEAST_JUDGED else None
        doubt = "self_judged" if judge["self_judged"] else narrow
        risk = judge["risk"], judge["risk_ci"]
        yield _Measured("risk", *risk, n, judge["human_risk"], doubt=doubt)
    elif lost_every_judge(claims):
        for figure in ("supported_per_caption", "risk"):
            yield _Measured(figure, None, None, n, scale=scale, doubt="no_judge")


def _human(figure: str, n: int, surface: Figures) -> float | None:
    length = surface["mean_window_units"]
    if figure == "empty_rate":
        return 0.0
    by_length = figure.partition(".")[0] in ("distinct_3", "jsd", "rep_4", "claims_per_caption")
    return None if by_length and not covers(length) else human_figure(figure, n, length)


def _target(measured: _Measured, rule: Figures) -> float | None:
    """Take the most lenient of the upper bounds, or the strictest of the lower ones."""
    human = measured.reference if measured.basis is None else measured.basis
    bounds = [rule["at_most"]] if "at_most" in rule else []
    if "at_least" in rule:
        bounds.append(rule["at_least"] * measured.scale)
    if human is not None:
        if "over_human" in rule:
            bounds.append(min(human + rule["over_human"], 1.0))
        if "share_of_human" in rule:
            bounds.append(human * rule["share_of_human"])
        if measured.figure == "risk":
            bounds.append(human)
    return max(bounds, default=None)


def _is_past(value: float, target: float, at_most: bool) -> bool:
    return value > target if at_most else value < target


def _doubt(measured: _Measured, target: float | None, at_most: bool, worded: bool) -> str | None:
    """Find why the figure cannot decide its target, if it cannot."""
    figure, value, interval = measured.figure, measured.value, measured.interval
    if measured.doubt == "no_judge":
        return measured.doubt
    if not worded and (figure in WORD_MEASURES or figure.endswith("_per_caption")):
        return "no_words"
    if measured.n < fewest_captions(figure):
        return "too_few"
    if value is None or interval is None:
        return "too_short"
    if measured.doubt or target is None or not _is_past(value, target, at_most):
        return measured.doubt
    best = interval[0] if at_most else interval[1]
    return None if _is_past(best, target, at_most) else "within_error"


def _result(measured: _Measured, profile: str, worded: bool) -> TargetResult:
    figure, value = measured.figure, measured.value
    rule, wording = rules()[figure], WORDINGS[figure]
    at_most = "at_most" in rule or "over_human" in rule
    target = _target(measured, rule)
    doubt = _doubt(measured, target, at_most, worded)
    status = "undecided"
    if target is None or profile not in rule["counts_for"]:
        status, doubt = "informs", doubt if doubt in _WITHOUT_MEANING else None
    elif value is not None and not doubt:
        status = "missed" if _is_past(value, target, at_most) else "met"
    reading = [
        "" if doubt in _WITHOUT_MEANING else wording.says.format(shown(figure, value)),
        DOUBTS[doubt].long.format(fewest_captions(figure)) if doubt else "",
        wording.advice if status == "missed" else "",
    ]
    return {
        "figure": figure,
        "value": value,
        "interval": measured.interval,
        "n": measured.n,
        "target": target,
        "bound": "at_most" if at_most else "at_least",
        "reference": measured.reference,
        "status": status,
        "doubt": doubt,
        "reading": " ".join(filter(None, reading)),
    }
