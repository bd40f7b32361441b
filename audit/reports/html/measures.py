"""The main figures as tiles, each explained and set against its target."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from recap.audit.reports.claims import coverage_sentence
from recap.audit.reports.html.markup import Content, tag
from recap.audit.reports.verdicts import STATUS
from recap.audit.targets import is_meaningful
from recap.audit.wording import DOUBTS, judge_name, label, says, shown

Figures = Mapping[str, Any]

_TILES = {
    "risk": "Are the captions true?",
    "image_coverage": "Do they name what is there?",
    "claims_per_caption": "Do they say enough?",
    "opening_collision": "Do they start differently?",
    "distinct_3": "Is the wording varied?",
    "jsd": "Do they read like prompts?",
}
_HOW = {
    "risk": "--judge auto",
    "image_coverage": "--judge auto, with the local extra",
    "claims_per_caption": "--claims",
}
_SIGNS = {"met": "✓ ", "missed": "✗ ", "undecided": "? ", "informs": ""}


def measures(report: Figures) -> Markup | None:
    """Draw a tile for each main figure that was measured, and name the others."""
    if not (results := {result["figure"]: result for result in report["verdicts"]}):
        return None
    claims = report["claims"] or {}
    tiles: list[Content] = []
    absent = []
    for figure, question in _TILES.items():
        result = results.get(figure)
        if figure == "image_coverage" and claims.get(figure) is not None:
            said = tag("p", coverage_sentence(claims), class_="says")
            tiles.append(tag("div", tag("h3", question), _value(figure, claims[figure]), said))
        elif result and (is_meaningful(result) or result["doubt"] == "no_judge"):
            tiles.append(_tile(question, result, claims.get("final") if figure == "risk" else None))
        else:
            why = DOUBTS[result["doubt"]].short if result else f"needs {_HOW[figure]}"
            absent.append(f"{label(figure)} ({why})")
    note = tag("p", f"No figure for {'; '.join(absent)}.", class_="dim") if absent else None
    return tag("div", tag("div", tiles, class_="axes"), note)


def _value(figure: str, value: float | None, by: str = "") -> Markup:
    return tag("p", tag("b", shown(figure, value)), tag("span", label(figure), by, class_="dim"))


def _tile(question: str, result: Figures, judge: Figures | None) -> Markup:
    figure, status = result["figure"], result["status"]
    pill = tag("span", _SIGNS[status], status, class_=f"pill {STATUS[status].style}")
    title, said = tag("h3", question, pill), tag("p", says(result), class_="says")
    if not is_meaningful(result):
        return tag("div", title, _value(figure, None), said)
    by = f", by {judge_name(judge)} on {judge['coverage']:.0%} of the claims" if judge else ""
    keys = [tag("span", tag("span", "●", class_="s0"), " this set")]
    if status != "informs":
        sign = "≤" if result["bound"] == "at_most" else "≥"
        keys.append(tag("span", f"┃ target {sign} {shown(figure, result['target'])}"))
    if result["reference"] is not None:
        keys.append(tag("span", f"◇ people {shown(figure, result['reference'])}"))
    value = _value(figure, result["value"], by)
    return tag("div", title, value, said, _gauge(result), tag("p", keys, class_="key"))


def _gauge(result: Figures) -> Markup:
    """Draw the value with its interval, and shade the side that meets the target."""
    target = None if result["status"] == "informs" else result["target"]
    human, interval = result["reference"], result["interval"]
    known = [value for value in (target, human, *interval) if value is not None]
    margin = (max(known) - min(known)) / 5 or 0.01
    low, high = max(0, min(known) - margin), max(known) + margin

    def x(value: float) -> float:
        return round(float(8 + 344 * (value - low) / (high - low)), 1)

    marks = [tag("rect", x=2, y=8, width=356, height=10, rx=3, class_="track")]
    if target is not None:
        start, end = (2, x(target)) if result["bound"] == "at_most" else (x(target), 358)
        marks.append(
            tag("rect", x=start, y=8, width=round(end - start, 1), height=10, class_="met")
        )
        marks.append(tag("path", d=f"M{x(target)} 2v22", class_="target"))
    if human is not None:
        marks.append(tag("path", d=f"M{x(human)} 7l6 6l-6 6l-6 -6z", class_="human"))
    value = [tag("path", d=f"M{x(interval[0])} 13H{x(interval[1])}")]
    value.append(tag("circle", cx=x(result["value"]), cy=13, r=4.5))
    marks.append(tag("g", value, class_="s0"))
    return tag("svg", marks, viewBox="0 0 360 26", role="img", aria_label=result["reading"])
