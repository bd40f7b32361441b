"""The whole page: the verdict, the axes, the plots, the gallery, and then every figure."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import msgspec
from markupsafe import Markup

from recap import __version__
from recap.audit.gallery import Gallery
from recap.audit.reports.blocks import Block
from recap.audit.reports.comparison import comparison_details
from recap.audit.reports.html import plots
from recap.audit.reports.html.axes import axes
from recap.audit.reports.html.cards import fused_section, gallery_section
from recap.audit.reports.html.markup import Content, block_html, joined, tag
from recap.audit.reports.sections import detail_blocks
from recap.audit.wording import label
from recap.settings.audit import DEFAULT_BUDGET
from recap.settings.lora import LoraSettings

Figures = Mapping[str, Any]

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_ADVICE = 5
_MOST_TERMS = 12


@dataclass
class Page:
    title: str
    subject: str
    report: Figures  # with `verdicts`, `surface` and `claims`
    gallery: Gallery
    loop: Figures = field(default_factory=dict)
    fused: Mapping[str, Figures | None] = field(default_factory=dict)

    def render(self, details: Iterable[Block]) -> str:
        report, sets = self.report, {"": self.report}
        gallery, cards = gallery_section(self.gallery, _captions(report))
        before = self.loop.get("before", {}).get("claims")
        claims = {"before repair": before, "after repair" * bool(before): report["claims"]}
        charts = [
            *plots.openings(sets),
            *plots.lengths({"": self.gallery}, report["surface"].get("budget", DEFAULT_BUDGET)),
            *plots.claim_types(sets),
            *plots.support_and_risk(claims),
        ]
        sections = {
            "The five axes": axes(report),
            "Plots": _grid(charts),
            "Over the repairs": _grid(plots.rounds(self.loop.get("trace", {}), report["verdicts"])),
            "Shards": _grid(plots.shards(report.get("shards", []))),
            "Fused terms": fused_section(dict(list(self.fused.items())[:_MOST_TERMS]), cards),
            "Gallery": gallery if cards else None,
            "Every figure": list(map(block_html, details)),
        }
        return _document(self.title, self.subject, _verdict(report), sections)


def audit_page(report: Figures, settings: LoraSettings) -> str:
    if "compare" in report:
        return _comparison_page(report, comparison_details(report, settings))
    details = detail_blocks(report, settings)
    judged = {found["term"]: found for found in (report["claims"] or {}).get("fused_terms", [])}
    fused = {term: judged.get(term) for term in _fused_terms(report)}
    subject = f"{_captions(report):,} captions in {report['input']['name']}"
    return Page("Caption audit", subject, report, _gallery(report), fused=fused).render(details)


def _comparison_page(report: Figures, details: Sequence[Block]) -> str:
    sets = {f"{n}. {each['input']['name']}": each for n, each in enumerate(report["compare"], 1)}
    galleries = {name: _gallery(each) for name, each in sets.items()}
    together = Gallery()
    for number, gallery in enumerate(galleries.values(), 1):
        del gallery.cards[len(gallery.cards) // len(sets) + 1 :]
        for card in gallery.cards:
            card.key, card.repairs = f"{number}: {card.key}", [f"set {number}"]
        together.merge(gallery)
    charts = [
        plots.openings(sets),
        plots.lengths(galleries, report["comparison"]["budget"]),
        plots.claim_types(sets),
        plots.support_and_risk({name: each["claims"] for name, each in sets.items()}),
    ]
    sections: dict[str, Content] = {
        "Side by side": list(map(block_html, details)),
        "The five axes": [(tag("h3", name), axes(each)) for name, each in sets.items()],
        "Plots": list(map(_grid, charts)),
        "Gallery": gallery_section(together, sum(map(_captions, sets.values())))[0],
    }
    verdicts = [_verdict(each, name) for name, each in sets.items()]
    return _document("Caption comparison", f"{len(sets)} sets", verdicts, sections)


def _fused_terms(report: Figures) -> list[str]:
    rows = report.get("df", {}).get("primary", [])
    return [row["thing"] for row in rows if row["severity"] in ("CRITICAL", "WARNING")]


def _captions(report: Figures) -> int:
    return int(report["surface"]["captions"] + report["surface"].get("empty", 0))


def _gallery(report: Figures) -> Gallery:
    return msgspec.convert(report.get("gallery") or {}, Gallery, str_keys=True)


def _grid(charts: Iterable[Markup]) -> Markup | None:
    return tag("div", drawn, class_="plots") if (drawn := list(charts)) else None


def _verdict(report: Figures, name: str = "") -> Markup:
    counted = [v for v in report["verdicts"] if v["status"] in ("met", "missed")]
    misses = [v for v in counted if v["status"] == "missed"]
    lora = report.get("lora") or report.get("summary") or {"critical": 0, "warning": 0}
    said = (
        f"{len(misses)} of {len(counted)} targets missed"
        if misses
        else f"All {len(counted)} targets met"
    )
    if not counted:
        said = "No caption to measure"
    if lora["critical"] or lora["warning"]:
        said = f"{lora['critical']} critical and {lora['warning']} warning findings. {said}"
    is_bad = lora["critical"] or misses or not counted
    style, sign = ("bad", "✗") if is_bad else ("warn", "!") if lora["warning"] else ("good", "✓")
    fixes = [
        fix for fix in lora.get("fixes") or report.get("fixes", []) if fix["severity"] != "INFO"
    ]
    advice = [(fix["severity"], f"{fix['message']}. {fix['action']}") for fix in fixes]
    if terms := list(lora.get("fused", _fused_terms(report))):
        advice.insert(0, ("Fused terms", f"most captions hold {', '.join(terms[:8])}."))
    advice += [(label(miss["figure"]), miss["reading"]) for miss in misses]
    shown = [] if name else advice[:_MOST_ADVICE]
    items = [tag("li", tag("b", f"{what}: "), _with_code(text)) for what, text in shown]
    if shown and (more := len(advice) - len(shown)):
        items.append(tag("li", tag("a", f"{more} more", href="#every-figure")))
    headline = tag("p", f"{sign} {name}{': ' * bool(name)}{said}", class_="headline")
    return tag("div", headline, tag("ul", items) if items else None, class_=f"verdict {style}")


def _with_code(text: str) -> Content:
    return [tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`"))]


def _document(title: str, subject: str, verdict: Content, sections: Mapping[str, Content]) -> str:
    style, script = ((files(__package__) / n).read_text("utf-8") for n in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'"
    anchors = {
        name: name.lower().replace(" ", "-") for name, content in sections.items() if content
    }
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="generator", content=f"recap {__version__}"),
        tag("title", f"{title}: {subject}"),
        tag("style", Markup(style)),
    ]
    links = (tag("a", name, href=f"#{anchor}") for name, anchor in anchors.items())
    body = [
        tag(
            "header", tag("h1", title), tag("p", subject, class_="dim"), verdict, tag("nav", links)
        ),
        tag("main", (tag("section", tag("h2", n), sections[n], id=a) for n, a in anchors.items())),
        tag("script", Markup(script)),
    ]
    page = tag("html", tag("head", head), tag("body", body), lang="en")
    return f"<!doctype html>\n{joined(page)!s}\n"
