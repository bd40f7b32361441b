"""Small charts in SVG. Series differ in shape as well as colour, and every mark has a title."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from recap.audit.lora.findings import counted
from recap.audit.reports.html.markup import Content, tag

Format = Callable[[float], str]

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 46, 18, 14, 36
_SHAPES = ("●", "■", "▲", "◆", "▼")


class Bar(NamedTuple):
    label: str
    value: float
    text: str


class Point(NamedTuple):
    x: float
    y: float
    title: str
    series: int = 0
    x_range: Sequence[float] | None = None
    y_range: Sequence[float] | None = None


class Frame:
    """Axes around the given extents."""

    def __init__(self, xs: Iterable[float], ys: Iterable[float], height: int = 210) -> None:
        self.height = height
        self._xs, self.y_ticks = sorted(xs), ticks(ys)
        self._x_span = (self._xs[-1] - self._xs[0]) or 1

    def x(self, value: float) -> float:
        return round(_LEFT + (value - self._xs[0]) / self._x_span * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(self, value: float) -> float:
        share = (value - self.y_ticks[0]) / (self.y_ticks[-1] - self.y_ticks[0])
        return round(self.height - _BOTTOM - share * (self.height - _BOTTOM - _TOP), 1)

    def rule(self, y: float, text: str) -> Content:
        line = tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=self.y(y), y2=self.y(y), class_="rule")
        return line, tag("text", text, x=_WIDTH - _RIGHT, y=self.y(y) - 4, text_anchor="end")

    def dot(self, point: Point) -> Markup:
        x, y = self.x(point.x), self.y(point.y)
        parts = [tag("title", point.title)]
        if point.x_range:
            parts.append(
                tag("path", d=f"M{self.x(point.x_range[0])} {y}H{self.x(point.x_range[1])}")
            )
        if point.y_range:
            parts.append(
                tag("path", d=f"M{x} {self.y(point.y_range[0])}V{self.y(point.y_range[1])}")
            )
        parts.append(tag("text", _shape(point.series), x=x, y=y + 4, class_="dot"))
        return tag("g", parts, class_=_series(point.series))

    def svg(
        self, about: str, marks: Content, x_ticks: Mapping[float, str], x_title: str, form: Format
    ) -> Markup:
        floor, axes = self.height - _BOTTOM, []
        for tick in self.y_ticks:
            y = self.y(tick)
            axes.append(tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y, class_="grid"))
            axes.append(tag("text", form(tick), x=_LEFT - 6, y=y + 4, text_anchor="end"))
        for tick, text in x_ticks.items():
            axes.append(tag("text", text, x=self.x(tick), y=floor + 15, text_anchor="middle"))
        middle = (_WIDTH + _LEFT - _RIGHT) / 2
        axes.append(tag("text", x_title, x=middle, y=self.height - 3, text_anchor="middle"))
        box = f"0 0 {_WIDTH} {self.height}"
        return tag("svg", axes, marks, viewBox=box, role="img", aria_label=about)


def ticks(values: Iterable[float], most_steps: float = 4.5) -> list[float]:
    """Choose a few round numbers that span the values."""
    low, *_, high = sorted([*(values := list(values)), values[0]])
    span = (high - low) or abs(high) or 1
    power = 10 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= most_steps)
    first = math.floor(low / step + 1e-9)
    last = max(first + 1, math.ceil(high / step - 1e-9))
    return [round(number * step, 10) for number in range(first, last + 1)]


def figure(title: str, note: str, *content: Content) -> Markup:
    caption = tag("figcaption", tag("h3", title), tag("p", note, class_="dim") if note else None)
    return tag("figure", caption, content)


def legend(names: Mapping[int, str]) -> Markup:
    keys = (tag("li", tag("span", _shape(n), class_=_series(n)), " ", t) for n, t in names.items())
    return tag("ul", keys, class_="legend")


def bars(rows: Sequence[Bar], most: float, series: int = 0) -> Markup:
    """Draw bars, in HTML and not SVG so that long labels wrap."""

    def row(bar: Bar) -> Markup:
        width = f"width:{100 * bar.value / (most or 1):.1f}%"
        length = tag("td", tag("span", class_=f"bar {_series(series)}", style=width))
        return tag("tr", tag("th", bar.label, scope="row"), length, tag("td", bar.text))

    return tag("table", tag("tbody", map(row, rows)), class_="bars")


def histogram(
    counts: Mapping[int, int], unit: str, limit: int, limit_name: str, most: int
) -> Markup:
    """Draw a histogram. Lengths past `most` go in the last bar."""
    width = max(1, math.ceil(most / 30))
    bins = [0] * (most // width + 1)
    for length, count in counts.items():
        bins[min(max(length - 1, 0) // width, len(bins) - 1)] += count
    frame = Frame((0, len(bins) * width), (0, max(4, *bins)))
    marks: list[Content] = [
        tag(
            "rect",
            tag("title", f"{counted(count, 'caption')} from {place * width + 1} {unit}"),
            x=frame.x(place * width),
            y=frame.y(count),
            width=round(0.85 * (frame.x(width) - frame.x(0)), 1),
            height=round(frame.y(0) - frame.y(count), 1),
            class_=_series(0),
        )
        for place, count in enumerate(bins)
        if count
    ]
    x, side = frame.x(limit), "end" if limit > most / 2 else "start"
    marks.append(tag("line", x1=x, x2=x, y1=2, y2=frame.y(0), class_="rule"))
    marks.append(
        tag("text", limit_name, x=x + (4 if side == "start" else -4), y=10, text_anchor=side)
    )
    x_ticks = {tick: f"{tick:g}" for tick in ticks((0, most), 7) if tick <= len(bins) * width}
    return frame.svg(f"Captions by length in {unit}", marks, x_ticks, unit, "{:,.0f}".format)


def _shape(series: int) -> str:
    return _SHAPES[series % len(_SHAPES)]


def _series(series: int) -> str:
    return f"s{series % len(_SHAPES)}"
