"""The HTML report: the verdict, what to do, the measures, the gallery, and then every figure."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from markupsafe import Markup

from recap import __version__
from recap.audit.gallery import MOST_CARDS, MOST_TERMS, REJECTED, Card, Gallery, choose
from recap.audit.headline import Facts, Headline, facts_of, fused_rows, gravest_first, headline
from recap.audit.lora.findings import counted, some
from recap.audit.reports.blocks import Block, Grid
from recap.audit.reports.claims import judge_grid
from recap.audit.reports.comparison import comparison_details
from recap.audit.reports.html import plots
from recap.audit.reports.html.cards import filters
from recap.audit.reports.html.markup import tag
from recap.audit.reports.html.measures import measures
from recap.audit.reports.html.templates import environment, script, stylesheet
from recap.audit.reports.html.terms import FusedTerm
from recap.audit.reports.sections import detail_blocks
from recap.audit.reports.summary import STYLES
from recap.audit.targets import falls_short
from recap.audit.wording import advice, label, says, set_letter, shown
from recap.settings.audit import DEFAULT_BUDGET
from recap.settings.lora import LoraSettings
from recap.text.faults import FAULTS

Figures = Mapping[str, Any]

MOST_BYTES = 9_300_000  # of cards, so that a page stays under 10 MB
_FILTERS = {fault.figure: fault.label for fault in FAULTS.values()} | {"risk": str(REJECTED)}


class Task(NamedTuple):
    """Something left to do. `show` names the gallery's filter, or the section, that shows it."""

    text: str
    title: str = ""
    level: str = ""
    style: str = "warn"
    show: str = ""


@dataclass
class HtmlReport:
    """What `page.html` shows. An empty section is left out."""

    title: str
    subject: str
    headline: Headline
    gallery: Gallery
    captions: int  # in the whole set
    details: Sequence[Block]
    measures: Markup | None = None
    plots: Markup | None = None
    tasks: Sequence[Task] = ()
    terms: Sequence[FusedTerm] = ()
    judges: Grid | None = None
    rounds: Markup | None = None
    shards: Markup | None = None
    sets: Mapping[str, tuple[str, Headline]] | None = None
    edits_first: bool = False

    def render(self) -> str:
        templates = environment()
        draw = templates.get_template("card.html").module.card  # type: ignore[attr-defined]
        cards: list[Card] = []
        drawn, size = [], 0
        for card in self.gallery.cards:
            html = draw(card, f"card-{len(cards)}", open=self.edits_first)
            if size + len(html.encode()) <= MOST_BYTES:
                size += len(html.encode())
                cards.append(card)
                drawn.append(html)
        counts = Counter(found for card in cards for found in filters(card))
        groups: dict[str, list[str]] = {}
        for (heading, name), _ in counts.most_common():
            groups.setdefault(heading, []).append(name)
        code = script("zoom.js", "page.js")
        page = templates.get_template("page.html").render(
            page=self,
            cards=cards,
            drawn=Markup("").join(drawn),
            chosen=self._chosen(len(cards)),
            filter_groups=groups,
            filter_counts={name: count for (_, name), count in counts.items()},
            style=stylesheet("base.css", "card.css", "page.css"),
            script=code,
            digest=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
            version=__version__,
            STYLES=STYLES,
        )
        return page.lstrip() + "\n"

    def _chosen(self, cards: int) -> str:
        if cards >= self.captions:
            return f"All {cards:,} captions." if cards > 1 else "The only caption."
        seen = self.gallery.seen
        among = f"a sample of {seen:,} of the " * (cards < seen < self.captions)
        edits = ", the most changed" * any(card.changed for card in self.gallery.cards)
        how = f": the worst{edits}, and examples of each finding" * (cards < seen)
        return f"{cards:,} of {among}{self.captions:,} captions{how}."


def set_page(
    title: str, subject: str, report: Figures, gallery: Gallery, details: Sequence[Block]
) -> HtmlReport:
    """Fill in the page of one set, from the report of an audit, a run or a repair."""
    figures = report.get("after", report)
    sets, claims = {"": figures}, figures["claims"]
    before = (report.get("before") or report.get("loop", {}).get("before") or {}).get("claims")
    charts = [
        *plots.openings(sets),
        *plots.lengths({"": gallery}, figures["surface"].get("budget", DEFAULT_BUDGET)),
        *plots.claim_types(sets),
        *plots.support_and_risk({"before repair": before, "after repair" * bool(before): claims}),
    ]
    return HtmlReport(
        title,
        subject,
        headline(report),
        gallery,
        _captions(figures),
        details,
        measures(figures),
        plot_grid(charts),
        list(_tasks(facts_of(report))),
        judges=judge_grid(claims["judges"]) if claims and claims["judges"] else None,
        shards=plot_grid(plots.shards(figures.get("shards", []))),
    )


def audit_page(report: Figures, settings: LoraSettings) -> str:
    if "compare" in report:
        return _comparison_page(report, settings).render()
    subject = f"{counted(_captions(report), 'caption')} in {report['input']['name']}"
    details = detail_blocks(report, settings)
    page = set_page("Caption audit", subject, report, _gallery(report), details)
    judged = {found["term"]: found for found in (report["claims"] or {}).get("fused_terms", [])}
    table = report.get("df", {})
    page.terms = [
        FusedTerm(name, row["severity"], row["df"], table["n_captions"], judged.get(name))
        for name, row in fused_rows(report).items()
    ][:MOST_TERMS]
    return page.render()


def plot_grid(charts: Iterable[Markup]) -> Markup | None:
    return tag("div", drawn, class_="plots") if (drawn := list(charts)) else None


def _comparison_page(report: Figures, settings: LoraSettings) -> HtmlReport:
    sets = {set_letter(place): each for place, each in enumerate(report["compare"])}
    galleries = {letter: _gallery(each) for letter, each in sets.items()}
    together = Gallery()
    for letter, gallery in galleries.items():
        gallery.cards = choose(gallery.cards, MOST_CARDS // len(sets))
        for card in gallery.cards:
            card.group = letter
        together.merge(gallery)
    charts = [
        plots.openings(sets),
        plots.lengths(galleries, report["comparison"]["budget"]),
        plots.claim_types(sets),
        plots.support_and_risk({letter: each["claims"] for letter, each in sets.items()}),
    ]
    names = {letter: each["input"]["name"] for letter, each in sets.items()}
    tiles = (
        (tag("h3", tag("span", letter, class_="letter"), " ", names[letter]), measures(each))
        for letter, each in sets.items()
    )
    return HtmlReport(
        "Caption comparison",
        counted(len(sets), "set"),
        headline(report),
        together,
        sum(map(_captions, sets.values())),
        comparison_details(report, settings, with_sets=False),
        tag("div", tiles),
        tag("div", map(plot_grid, charts)),
        sets={letter: (names[letter], headline(each)) for letter, each in sets.items()},
    )


def _tasks(facts: Facts) -> Iterator[Task]:
    yield from _findings(facts, "CRITICAL", "bad")
    if facts.fused:
        level = "CRITICAL" if "CRITICAL" in facts.fused.values() else "WARNING"
        said = f"Most captions hold {some(facts.fused, 8)}."
        style = "bad" if level == "CRITICAL" else "warn"
        yield Task(said, counted(len(facts.fused), "fused term"), level, style, "fused-terms")
    if facts.mismatched:
        fit = counted(facts.mismatched, "caption fits", "captions fit")
        yield Task(
            "Check that they are paired right.", f"{fit} another image better", show="mismatch"
        )
    for miss in gravest_first(facts.results):
        figure = miss["figure"]
        said = f"{says(miss)} {advice(figure, facts.command)}"
        yield Task(said, label(figure), "missed", "bad", _FILTERS.get(figure, ""))
    yield from _findings(facts, "WARNING", "warn")
    unsure = {r["figure"]: r for r in facts.results if r["status"] == "undecided"}
    if risk := unsure.pop("risk", None):
        yield Task(says(risk), label("risk"), "undecided", show=_FILTERS["risk"])
    close = [f"{label(f)} {shown(f, r['value'])}" for f, r in unsure.items() if falls_short(r)]
    if close:
        said = f"Past their targets, but by no more than chance explains: {', '.join(close)}."
        yield Task(said, "too close to call", "undecided")


def _findings(facts: Facts, severity: str, style: str) -> Iterator[Task]:
    for fix in facts.fixes:
        if fix["severity"] == severity:
            said = f"{fix['effect']} {fix['action']}"
            title = fix["message"].rstrip(".") + (
                f": {some(fix['details'], 3)}" if fix["details"] else ""
            )
            yield Task(said, title, severity, style, fix["kind"].replace("_", " "))


def _captions(report: Figures) -> int:
    return int(report["surface"]["captions"] + report["surface"].get("empty", 0))


def _gallery(report: Figures) -> Gallery:
    return Gallery.from_builtins(report.get("gallery") or {})
