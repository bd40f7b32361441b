"""The five axes, each against its target and the human reference."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from recap.audit.reports.html.markup import tag
from recap.audit.targets import is_meaningful
from recap.audit.wording import label, shown

Figures = Mapping[str, Any]

# Each axis, its figure, and how to get it measured.
_AXES = (
    ("Prefix concentration", "opening_collision", ""),
    ("Variety", "distinct_3", ""),
    ("Distance to prompts", "jsd", ""),
    ("Claim density", "claims_per_caption", "Counted with --claims or a judge."),
    ("Judge risk", "risk", "Needs the images and --judge auto."),
)
_STATUS = {
    "met": ("✓ met", "good"),
    "missed": ("✗ missed", "bad"),
    "informs": ("informs only", "dim"),
    "undecided": ("? undecided", "warn"),
}


def axes(report: Figures) -> Markup:
    by_figure = {verdict["figure"]: verdict for verdict in report["verdicts"]}
    notes = {"risk": _who_judged((report["claims"] or {}).get("final"))}
    tiles = (_tile(title, by_figure.get(name), how, notes.get(name)) for title, name, how in _AXES)
    return tag("div", tiles, class_="axes")


def _who_judged(judge: Figures | None) -> Markup | None:
    if judge is None:
        return None
    if judge["self_judged"]:
        return tag("p", "! self-judged, which flatters it", class_="dim warn")
    name = judge["model"].rpartition("/")[2]
    return tag("p", f"by {name}, on {judge['coverage']:.0%} of the claims", class_="dim")


def _tile(title: str, verdict: Figures | None, how: str, note: Markup | None) -> Markup:
    if verdict is None:
        return tag("div", tag("h3", title), tag("p", f"Not measured. {how}", class_="dim"))
    figure, (word, style) = verdict["figure"], _STATUS[verdict["status"]]
    if verdict["status"] == "met" and _falls_short(verdict):
        word = "✓ within error"
    parts = [
        tag("h3", title),
        tag("p", tag("b", shown(figure, verdict["value"])), " ", tag("span", word, class_=style)),
        tag("p", label(figure), class_="dim"),
    ]
    if not is_meaningful(verdict):
        return tag("div", parts, tag("p", verdict["reading"], class_="dim"))
    keys = []
    if verdict["target"] is not None:
        sign = "≤" if verdict["bound"] == "at_most" else "≥"
        keys.append(f"┃ target {sign} {shown(figure, verdict['target'])}")
    if verdict["reference"] is not None:
        keys.append(f"◇ human {shown(figure, verdict['reference'])}")
    return tag("div", parts, _gauge(verdict), (tag("p", key, class_="dim") for key in keys), note)


def _falls_short(verdict: Figures) -> bool:
    gap = verdict["value"] - verdict["target"]
    return bool(gap > 0 if verdict["bound"] == "at_most" else gap < 0)


def _gauge(verdict: Figures) -> Markup:
    """The value with its interval, on a line where the side that meets the target is shaded."""
    target, human, interval = verdict["target"], verdict["reference"], verdict["interval"]
    known = [value for value in (target, human, *interval) if value is not None]
    margin = (max(known) - min(known)) / 5 or 0.01
    low, high = max(0, min(known) - margin), max(known) + margin

    def x(value: float) -> float:
        return round(float(8 + 184 * (value - low) / (high - low)), 1)

    marks = [tag("rect", x=2, y=8, width=196, height=10, rx=3, class_="track")]
    if target is not None:
        start, end = (2, x(target)) if verdict["bound"] == "at_most" else (x(target), 198)
        marks.append(
            tag("rect", x=start, y=8, width=round(end - start, 1), height=10, class_="met")
        )
        marks.append(tag("path", d=f"M{x(target)} 2v22", class_="target"))
    if human is not None:
        marks.append(tag("path", d=f"M{x(human)} 7l6 6l-6 6l-6 -6z", class_="human"))
    value = [tag("path", d=f"M{x(interval[0])} 13H{x(interval[1])}")]
    value.append(tag("circle", cx=x(verdict["value"]), cy=13, r=4.5))
    marks.append(tag("g", value, class_="s0"))
    return tag("svg", marks, viewBox="0 0 200 26", role="img", aria_label=verdict["reading"])
