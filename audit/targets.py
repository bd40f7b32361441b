"""Verdicts: each figure beside its target and its human-written reference."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from recap.audit.surface.figures import MATCHED
from recap.audit.surface.human import covers, human_figure
from recap.audit.surface.resampling import mean
from recap.audit.wording import WORDINGS, shown
from recap.presets import preset

Verdict = dict[str, Any]
Figures = Mapping[str, Any]

WORD_MEASURES = ("opening_collision", "rep_4", *MATCHED)
LARGEST_LORA = 1000  # captions; a larger folder without a trigger is a corpus
_MOST_UNSPACED = 0.2
_FULL_FLOOR_FROM = 32  # a smaller budget has room for fewer claims


@dataclass
class _Measured:
    figure: str
    value: float | None
    interval: list[float] | None
    n: int
    reference: float | None = None
    basis: float | None = None  # what a relative target starts from, if not the reference
    scale: float = 1.0  # of a fixed floor


def choose_profile(asked: str, *, trigger: bool, folder_size: int | None) -> str:
    """What `--profile auto` means. `folder_size` is None for anything but a folder."""
    if asked != "auto":
        return asked
    small_folder = folder_size is not None and folder_size <= LARGEST_LORA
    return "lora" if trigger or small_folder else "corpus"


def verdicts(
    surface: Figures, claims: Figures | None = None, profile: str = "corpus"
) -> list[Verdict]:
    """One for each measured figure. A target is missed only if its interval excludes it."""
    if not surface["captions"]:
        return []
    measured = [*_surface_figures(surface), *(_claim_figures(surface, claims) if claims else ())]
    return [_verdict(each, profile, has_words(surface)) for each in measured]


def missed(judged: Iterable[Verdict]) -> list[str]:
    return [verdict["figure"] for verdict in judged if verdict["status"] == "missed"]


def has_words(surface: Figures) -> bool:
    """False for a set in Chinese, Japanese or the like, whose units are whole clauses."""
    return bool(surface.get("unspaced_rate", 0) <= _MOST_UNSPACED)


def fewest_captions(figure: str) -> int:
    """The size below which a figure means nothing."""
    name = "jsd" if figure.startswith("pools.") else figure
    return int(preset("targets").get(name, {}).get("fewest_captions", 1))


def _surface_figures(surface: Figures) -> Iterator[_Measured]:
    matched = surface["matched"]
    for figure in preset("targets"):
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
        support = judge["supported_per_caption"], judge["supported_per_caption_ci"]
        basis, scale = human and human * judge["coverage"], scale * judge["coverage"]
        yield _Measured("supported_per_caption", *support, n, basis=basis, scale=scale)
        yield _Measured("risk", judge["risk"], judge["risk_ci"], n, judge["human_risk"])


def _human(figure: str, n: int, surface: Figures) -> float | None:
    length = surface["mean_window_units"]
    if figure == "empty_rate":
        return 0.0
    by_length = figure.partition(".")[0] in ("distinct_3", "jsd", "rep_4", "claims_per_caption")
    return None if by_length and not covers(length) else human_figure(figure, n, length)


def _target(measured: _Measured, rule: Figures) -> float | None:
    """The most lenient of the upper bounds, or the strictest of the lower ones."""
    human = measured.reference if measured.basis is None else measured.basis
    bounds = [rule[name] * measured.scale for name in ("at_most", "at_least") if name in rule]
    if human is not None:
        if "over_human" in rule:
            bounds.append(min(human + rule["over_human"], 1.0))
        if "share_of_human" in rule:
            bounds.append(human * rule["share_of_human"])
        if measured.figure == "risk":
            bounds.append(human)
    return max(bounds, default=None)


def _verdict(measured: _Measured, profile: str, worded: bool) -> Verdict:
    figure, value, interval = measured.figure, measured.value, measured.interval
    rule, wording = preset("targets")[figure], WORDINGS[figure]
    at_most = "at_most" in rule or "over_human" in rule
    target = _target(measured, rule)
    status, reading = "meaningless", wording.says.format(shown(figure, value))
    if not worded and (figure in WORD_MEASURES or figure.endswith("_per_caption")):
        reading = "Word measures do not apply to Chinese, Japanese and other text without spaces."
    elif measured.n < fewest_captions(figure):
        reading = f"Meaningless below {fewest_captions(figure)} captions."
    elif value is None or interval is None:
        reading = "The captions are too few or too short."
    elif target is None or profile not in rule["counts_for"]:
        status = "informs"
    elif interval[0] > target if at_most else interval[1] < target:
        status, reading = "missed", f"{reading} {wording.advice}"
    else:
        status = "met"
        if value > target if at_most else value < target:
            reading += " That is past the target, but by no more than chance explains."
    return {
        "figure": figure,
        "value": value,
        "interval": interval,
        "n": measured.n,
        "target": target,
        "bound": "at_most" if at_most else "at_least",
        "reference": measured.reference,
        "status": status,
        "reading": reading,
    }
