"""The plots of a report. Each is left out when the report lacks what it shows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from statistics import median
from typing import Any

from markupsafe import Markup

from recap.audit.gallery import Gallery
from recap.audit.lora.findings import counted
from recap.audit.reports.html.charts import (
    Bar,
    Frame,
    Point,
    bars,
    figure,
    histogram,
    legend,
    ticks,
)
from recap.audit.reports.html.markup import Content, tag
from recap.audit.targets import is_meaningful
from recap.audit.wording import capitalized, judge_name, label, meaning, shown

Figures = Mapping[str, Any]
Sets = Mapping[str, Figures]  # reports by name; one set alone has an empty name

_OPENINGS = 8
_TRACED = ("frame_rate", "opening_collision", "distinct_3", "jsd", "rep_4")
_TRACED_CLAIMS = ("claims_per_caption", "supported_per_caption", "risk")
_BY_SHARD = ("mean_units", "frame_rate", "opening_collision", "distinct_3")
_MOST_SHARDS = 300


def openings(sets: Sets) -> Iterator[Markup]:
    common = [report["surface"].get("openings", [])[:_OPENINGS] for report in sets.values()]
    most = max((row["share"] for rows in common for row in rows), default=0)
    for series, (name, rows) in enumerate(zip(sets, common, strict=True)):
        lines = [Bar(row["text"], row["share"], shown("rep_4", row["share"])) for row in rows]
        chart = bars(lines, most, series) if lines else tag("p", "No two captions open alike.")
        yield figure(
            _titled("Commonest openings", name), "The share of the captions that start so.", chart
        )


def lengths(galleries: Mapping[str, Gallery], budget: int) -> Iterator[Markup]:
    drawn = {name: gallery for name, gallery in galleries.items() if gallery.seen}
    most = max(
        (max(_longest_usual(g), (g.limit or budget) * 6 // 5) for g in drawn.values()), default=0
    )
    for name, gallery in drawn.items():
        limit, unit = gallery.limit or budget, "tokens" if gallery.encoder else "words"
        over = sum(count for length, count in gallery.lengths.items() if length > limit)
        line = f"{gallery.encoder} reads {limit}" if gallery.encoder else f"window of {limit}"
        note = f"Past the line: {over:,} of {counted(gallery.seen, 'caption')}."
        if not gallery.encoder:
            note += " Most figures read only this window of first words."
        chart = histogram(gallery.lengths, unit, limit, line, most)
        yield figure(_titled("Lengths", name), note, chart)


def claim_types(sets: Sets) -> Iterator[Markup]:
    types_of = {name: r["claims"]["by_type"] for name, r in sets.items() if r["claims"]}
    most = max(
        (t["per_caption"] or 0 for types in types_of.values() for t in types.values()), default=0
    )
    for series, (name, types) in enumerate(types_of.items()):
        values = {kind: figures["per_caption"] or 0 for kind, figures in types.items()}
        rows = [Bar(kind, value, f"{value:.2f}") for kind, value in values.items()]
        yield figure(
            _titled("Claims by type", name),
            "How many of each a caption makes.",
            bars(rows, most, series),
        )


def support_and_risk(claims_by_name: Mapping[str, Figures | None]) -> Iterator[Markup]:
    judges = {
        ", ".join(filter(None, (judge_name(judge), name))): judge
        for name, claims in claims_by_name.items()
        for judge in (claims["judges"] if claims else ())
        if judge["risk"] is not None
        and judge.get("speaks_for_captions", True)
        and not judge.get("set_aside")
    }
    points = [
        Point(
            judge["risk"],
            judge["supported_per_caption"],
            f"{name}: {judge['supported_per_caption']:.1f} supported, risk {judge['risk']:.3f}",
            series,
            judge["risk_ci"],
            judge["supported_per_caption_ci"],
        )
        for series, (name, judge) in enumerate(judges.items())
    ]
    if points:
        xs = ticks([0, 0.05, *(x for point in points for x in point.x_range or [point.x])])
        frame = Frame(xs, [0, *(y for point in points for y in point.y_range or [point.y])])
        title, x_ticks = "Supported claims against false ones", {x: shown("risk", x) for x in xs}
        chart = frame.svg(title, map(frame.dot, points), x_ticks, "false claims", "{:g}".format)
        note = "Claims a caption that each judge accepts. Up and to the left is better."
        yield figure(title, note, chart, legend(dict(enumerate(judges))))


def rounds(
    trace: Mapping[str, Sequence[float]], results: Sequence[Figures], judge: str
) -> Iterator[Markup]:
    """Plot each figure over the repairs. `judge` says whose the judged ones are."""
    targets = {r["figure"]: r["target"] for r in results if r["status"] != "informs"}
    idle = {result["figure"] for result in results if not is_meaningful(result)}
    for name in (*_TRACED, *_TRACED_CLAIMS):
        if len(values := trace.get(name, ())) < 2 or name in idle:
            continue
        target = None if name in _TRACED_CLAIMS[1:] else targets.get(name)  # another judge's
        frame = Frame((-0.25, len(values) - 0.75), [*values, *filter(None, [target])], 150)
        names = ["before", *(["after"] if len(values) == 2 else map(str, range(1, len(values))))]
        points = [Point(x, y, f"{names[x]}: {shown(name, y)}") for x, y in enumerate(values)]
        line = " ".join(f"{frame.x(point.x)},{frame.y(point.y)}" for point in points)
        marks: list[Content] = [frame.rule(target, "target") if target else None]
        marks += [tag("polyline", points=line, class_="s0"), map(frame.dot, points)]
        note = f"From {shown(name, values[0])} to {shown(name, values[-1])}."
        x_ticks = {float(x): text for x, text in enumerate(names)}
        chart = frame.svg(f"{label(name)}. {note}", marks, x_ticks, "", partial(_tick, name))
        title = capitalized(label(name)) + f", by {judge}" * (name in _TRACED_CLAIMS[1:])
        yield figure(title, f"{note} {meaning(name)}", chart)


def shards(every: Sequence[Figures]) -> Iterator[Markup]:
    odd = [place for place, shard in enumerate(every) if shard["stands_out"]]
    step = len(every) // _MOST_SHARDS + 1
    places = sorted({*range(0, len(every), step), *odd[:_MOST_SHARDS]})
    for name in dict.fromkeys((*_BY_SHARD, *(n for p in odd for n in every[p]["stands_out"]))):
        values = {p: every[p][name] for p in places if every[p].get(name) is not None}
        if len(values) < 2:
            continue
        frame = Frame((-0.5, len(every) - 0.5), [0, *values.values()], 150)
        points = [
            Point(
                p, y, f"{every[p]['name']}: {shown(name, y)}", int(name in every[p]["stands_out"])
            )
            for p, y in values.items()
        ]
        marks = [frame.rule(median(values.values()), "median"), map(frame.dot, points)]
        x_ticks = {float(p): f"{p + 1:,}" for p in (0, len(every) - 1)}
        chart = frame.svg(f"{label(name)} by shard", marks, x_ticks, "shard", partial(_tick, name))
        far = [point.title.rpartition("/")[2] for point in points if point.series]
        note = (
            f"■ stands out: {'; '.join(far[:3])}{'; …' * (len(far) > 3)}"
            if far
            else "None stands out."
        )
        sampled = f" One shard in {step} is drawn." * (step > 1)
        yield figure(capitalized(label(name)), f"{meaning(name)} {note}{sampled}".strip(), chart)


def _longest_usual(gallery: Gallery) -> int:
    ordered = sorted(gallery.lengths)
    reached = accumulate(gallery.lengths[length] for length in ordered)
    return next(
        n for n, count in zip(ordered, reached, strict=True) if count >= 0.99 * gallery.seen
    )


def _tick(name: str, value: float) -> str:
    text = shown(name, value)
    return text if text.endswith("%") else f"{value:g}"


def _titled(title: str, name: str) -> str:
    return f"{title}: {name}" if name else title
