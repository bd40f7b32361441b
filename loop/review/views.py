"""What the review page asks to see, drawn from the templates in page/."""

from dataclasses import replace
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import PackageLoader

from recap.audit.gallery import Card, cards_of
from recap.audit.lora.findings import counted
from recap.audit.lora.terms import Term
from recap.audit.lora.words import parts, words
from recap.audit.reports.html import templates
from recap.loop.review.actions import Rewording, sample_of, samples_of
from recap.loop.review.background import Background
from recap.loop.review.groups import Group, groups_of, worst_first
from recap.loop.review.query import has_term, parse_query
from recap.sample import Reason, Sample
from recap.text.encoders import load_encoder

_MOST_TERMS = 60
_ROLES = {"trigger": "trigger", "class_word": "class word", "fuse": "part of it"}
_ANSWER_ORDER = ("no", "uncertain", "yes", "failed", "abstained")


class Pages:
    """Draws the pieces of one review's page. `token` goes into the address of each picture."""

    def __init__(self, background: Background, token: str) -> None:
        self.background, self.bench, self.token = background, background.bench, token
        self._environment = templates.environment(PackageLoader(__package__, "page"))
        self.draw: Any = self._environment.get_template("parts.html").module
        self._groups: tuple[int, dict[str, Group]] = -1, {}

    def whole(self) -> str:
        name = self.bench.path.resolve().name
        return self._environment.get_template("review.html").render(name=name, token=self.token)

    def stylesheet(self) -> str:
        return str(templates.stylesheet("base.css", "card.css")) + _own("review.css")

    def script(self) -> str:
        return _own("review.js")

    @property
    def groups(self) -> dict[str, Group]:
        if self._groups[0] != self.bench.version:
            self._groups = self.bench.version, groups_of(self.bench)
        return self._groups[1]

    @property
    def terms(self) -> dict[str, Term]:
        """The common terms that name something, gravest first."""
        terms: dict[str, Term] = {}
        for term in self.bench.lora.terms if self.bench.lora else ():
            if term.is_primary and term.stands_for is None:
                terms.setdefault(term.thing, term)
        return terms

    @property
    def decisions(self) -> list[tuple[str, str]]:
        settings = self.bench.settings
        return [(said, term) for role, said in _ROLES.items() for term in getattr(settings, role)]

    def holders(self, term: Term) -> set[str]:
        return set(self.bench.lora.holders(term) if self.bench.lora else ())

    def cards(self, samples: list[Sample]) -> list[Card]:
        """Fused terms are left off, since they are on nearly every card."""
        faults = [
            group
            for group in self.groups.values()
            if group.tone in ("CRITICAL", "WARNING") and not group.is_on_cards
        ]
        shown = [
            replace(s, findings=tuple(Reason(g.id, text=g.label) for g in faults if s in g.samples))
            for s in samples
        ]
        return cards_of(shown, self.bench.settings.budget, self.bench.lead)


class View(msgspec.Struct, tag=str.lower, tag_field="view", frozen=True):
    def show(self, pages: Pages) -> dict[str, Any]:
        raise NotImplementedError


class Status(View, frozen=True):
    """The verdict and, if anything has changed since a version, the side bar."""

    since: int

    def show(self, pages: Pages) -> dict[str, Any]:
        bench, background, groups = pages.bench, pages.background, list(pages.groups.values())
        terms = list(pages.terms.values())
        tones = [group.tone for group in groups] + [term.severity for term in terms]
        verdict = pages.draw.verdict(
            tones.count("CRITICAL"),
            tones.count("WARNING"),
            sum(map(len, bench.offers.values())),
            background.activity,
            background.problem,
        )
        if self.since == bench.version:
            return {"version": bench.version, "verdict": verdict}
        changed = bench.changed_in.items() if self.since >= 0 else ()
        guessed = bench.lora.trigger_words if bench.lora and not bench.settings.trigger else ()
        return {
            "version": bench.version,
            "verdict": verdict,
            "summary": pages.draw.summary(groups, terms[:_MOST_TERMS]),
            "subject": pages.draw.subject(pages.decisions, guessed),
            "options": pages.draw.options(groups, len(bench.samples)),
            "changed": [sample.key for sample, version in changed if version > self.since],
            "gone": [sample.key for sample, _ in changed if sample.key not in bench.samples],
            "undo": bench.steps[-1].label if bench.steps else None,
        }


class Listing(View, frozen=True):
    """The keys that pass a filter, worst first."""

    group: str
    query: str

    def show(self, pages: Pages) -> dict[str, Any]:
        bench, group = pages.bench, pages.groups.get(self.group)
        among = group.samples if group else () if self.group else bench.samples.values()
        found = worst_first(filter(parse_query(self.query), among), pages.groups.values())
        term = self.query.strip(' "')
        is_term = not {"and", "or", "not"}.intersection(words(term)) and ":" not in term
        can_caption = not bench.settings.text_only and any(sample.image for sample in found)
        html = pages.draw.heading(
            group, len(found), len(bench.samples), term if is_term else "", can_caption
        )
        return {"keys": [sample.key for sample in found], "html": html}


class Cards(View, frozen=True):
    keys: list[str]
    group: str  # the offers of this kind are shown

    def show(self, pages: Pages) -> dict[str, Any]:
        bench, samples = pages.bench, samples_of(pages.bench, self.keys)
        drawn = []
        for sample, card in zip(samples, pages.cards(samples), strict=True):
            offers = bench.offers[sample]
            shown = [offer for offer in offers if f"offer:{offer.title}" == self.group]
            waiting = counted(len(offers), "suggestion") if offers else ""
            drawn.append((sample.key, pages.draw.tile(sample, card, shown, waiting, pages.token)))
        return {"cards": drawn}


class One(View, frozen=True):
    key: str

    def show(self, pages: Pages) -> dict[str, Any]:
        bench = pages.bench
        sample = sample_of(bench, self.key)
        if sample in bench.unjudged:  # it is judged next
            bench.unjudged[sample] = bench.unjudged.pop(sample)
        verdicts = {
            judge: given
            for judge, given in (sample.verdicts or {}).items()
            if any(verdict.answer != "abstained" for verdict in given)
        }
        claims = sorted(
            zip(sample.claims or (), zip(*verdicts.values(), strict=True), strict=False),
            key=lambda row: min(_ANSWER_ORDER.index(verdict.answer) for verdict in row[1]),
        )
        fused = [term for term in pages.terms.values() if term.needs_fixing]
        return {
            "caption": sample.caption,
            "locked": bool(sample.error),
            "count": Count(sample.caption).show(pages),
            "about": pages.draw.about(sample, pages.cards([sample])[0], bench.is_stray_row(sample)),
            "offers": pages.draw.offered(
                sample,
                bench.offers[sample],
                claims,
                list(verdicts),
                [term.thing for term in fused if sample.key in pages.holders(term)],
                sample in bench.uncaptioned,
                sample.image and not (sample.error or bench.settings.text_only),
            ),
        }


class Count(View, frozen=True):
    """A draft's length, in the tokens of --encoder if that is given."""

    text: str

    def show(self, pages: Pages) -> dict[str, Any]:
        text, name = self.text.strip(), pages.bench.settings.encoder
        said = counted(len(text.split()), "word")
        if not name:
            return {"text": said, "over": False}
        encoder = load_encoder(name)
        [tokens] = encoder.count([text])
        said = f"{tokens:,} of {encoder.limit:,} tokens, {said}"
        if lost := text[encoder.fitting_length(text) :].strip():
            said += f". Cut off from “{lost[:40]}{'…' * (len(lost) > 40)}”"
        return {"text": said, "over": bool(lost)}


class WithAndWithout(View, tag="term", frozen=True):
    """The images whose captions hold a term, and the others."""

    text: str

    def show(self, pages: Pages) -> dict[str, Any]:
        samples, term = pages.bench.samples.values(), pages.terms.get(self.text)
        held = (
            pages.holders(term) if term else {s.key for s in filter(has_term(self.text), samples)}
        )
        sides = [[s for s in samples if (s.key in held) == holds] for holds in (True, False)]
        spelt = parts(words(self.text))
        role = next((role for role, each in pages.decisions if parts(words(each)) == spelt), None)
        diagnosis = pages.background.diagnoses.get(self.text)
        total = sum(bool(sample.caption) for sample in samples)
        html = pages.draw.term_page(self.text, term, role, sides, total, diagnosis, pages.token)
        return {"keys": [sample.key for sample in sides[0]], "html": html}


class Preview(View, frozen=True):
    rewording: Rewording
    keys: list[str]

    def show(self, pages: Pages) -> dict[str, Any]:
        bench, samples = pages.bench, samples_of(pages.bench, self.keys)
        edits, left = self.rewording.edits(bench, samples), 0
        if self.rewording.how == "drop":
            after = (replace(s, caption=edits[s][0]) if s in edits else s for s in samples)
            left = sum(map(has_term(self.rewording.old), after))
        html = pages.draw.preview(edits, len(samples), left, pages.token)
        return {"keys": [sample.key for sample in edits], "version": bench.version, "html": html}


AnyView = Status | Listing | Cards | One | Count | WithAndWithout | Preview


def _own(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")
