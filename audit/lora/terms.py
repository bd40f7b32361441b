"""Document frequency: in what share of the captions each term stands, and how grave that is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recap.audit.lora.corpus import Corpus, Mask, Numbers, distinct
from recap.audit.lora.findings import RANK, Severity
from recap.audit.lora.phrases import Commonness, Shared, segment_term, shared_terms
from recap.audit.lora.vocabulary import RELATIONAL_WORDS, names_nothing
from recap.audit.lora.words import Words, core_of, holds, is_unspaced, joined, parts, words
from recap.settings.lora import LoraSettings

MOST_FILES = 5_000  # named in one row of the JSON report
_SMALLEST_SUBJECT = 5  # captions; in fewer, every word looks common
_PARSED = 40  # of the captions that hold a term, to see what it stands for
_GOLDEN = (5**0.5 - 1) / 2
_VIEWS = {0: "segment", 1: "unigram", 2: "bigram", 3: "trigram"}
_VIEW_ORDER = {"segment": 0, "trigram": 1, "bigram": 2, "unigram": 3}
_REASONS = {"EXPECTED": "declared trigger/class word", "INTENDED": "declared --fuse"}


@dataclass(eq=False)
class Term:
    term: str
    words: Words
    n: int
    """Words in the phrase view that found it; 0 if only a whole segment did."""
    views: list[str]
    captions: Numbers
    df_ratio: float = 0.0
    weighted_ratio: float = 0.0
    """The share of training steps, given kohya's repeats."""
    p_given_trigger: float = 0.0
    by_trigger: dict[str, float] = field(default_factory=dict)
    """The share among each subject's captions, in a set of several."""
    subject: str | None = None
    """The trigger whose captions make it graver than the whole set does."""
    severity: Severity = "INFO"
    flagged: bool = True
    suppressed_reason: str | None = None
    subsumed_by: str | None = None
    declared: bool = False
    stands_for: list[str] | None = None
    """For a fragment such as "a white", the commonest of the things that it is part of."""

    @property
    def thing(self) -> str:
        """The term as a person would name it: "painting" for "a painting"."""
        return self.term if "segment" in self.views else core_of(self.term)

    @property
    def df(self) -> int:
        return len(self.captions)

    @property
    def share(self) -> float:
        """The share of the captions that set its severity: the whole set's, or its subject's."""
        return self.p_given_trigger if self.subject else self.df_ratio

    @property
    def view(self) -> str:
        return "+".join(sorted(self.views, key=lambda view: _VIEW_ORDER.get(view, 9)))

    @property
    def is_primary(self) -> bool:
        return self.flagged and not self.subsumed_by

    @property
    def needs_fixing(self) -> bool:
        return self.is_primary and self.severity in ("CRITICAL", "WARNING")

    def row(self, names: list[str]) -> dict[str, Any]:
        return {
            "term": self.term,
            "view": self.view,
            "views": self.view.split("+"),
            "n": self.n,
            "size": len(self.words),
            "df": self.df,
            "df_ratio": self.df_ratio,
            "p_given_trigger": self.p_given_trigger,
            "severity": self.severity,
            "flagged": self.flagged,
            "suppressed_reason": self.suppressed_reason,
            "subsumed_by": self.subsumed_by,
            "declared": self.declared,
            "files": [names[caption] for caption in self.captions[:MOST_FILES].tolist()],
            "weighted_ratio": self.weighted_ratio,
            "by_trigger": self.by_trigger,
            "subject": self.subject,
            "thing": self.thing if self.stands_for is None else None,
            "stands_for": self.stands_for,
        }


def severity_of(share: float, settings: LoraSettings) -> Severity:
    if share >= settings.critical_threshold:
        return "CRITICAL"
    return "WARNING" if share >= settings.warn_threshold else "INFO"


class TermTable:
    """`subjects` gives, for each trigger, the captions that hold it."""

    def __init__(
        self,
        corpus: Corpus,
        subjects: Mapping[str, Mask],
        class_words: tuple[str, ...],
        repeats: Numbers,
        settings: LoraSettings,
    ) -> None:
        self._corpus, self._settings, self._repeats = corpus, settings, repeats
        self._triggered = np.any([np.zeros(corpus.size, bool), *subjects.values()], axis=0)
        self._subjects = {
            trigger: held
            for trigger, held in subjects.items()
            if len(subjects) > 1 and held.sum() >= _SMALLEST_SUBJECT
        }
        self._expected = [term for term in map(corpus.spelt, [*subjects, *class_words]) if term]
        self._fused = [term for term in map(corpus.spelt, settings.fuse) if term]
        self.terms = self._gathered()
        for term in self.terms:
            self._measure(term)
            self._classify(term)
        _fold_fragments(self.terms)
        if not settings.no_stopwords:
            self._keep_things((*subjects, *class_words))
        self.terms.sort(
            key=lambda t: (RANK[t.severity], bool(t.subsumed_by), -t.df, -len(t.words), t.term)
        )

    def report(self, names: list[str]) -> dict[str, Any]:
        rows = [term.row(names) for term in self.terms]
        whole = [row for row in rows if not row["subsumed_by"]]
        return {
            "n_captions": self._corpus.size,
            "n_with_trigger": int(self._triggered.sum()),
            "rows": rows,
            "flagged": [row for row in rows if row["flagged"]],
            "primary": [row for row in whole if row["flagged"]],
            "suppressed": [r for r in whole if not r["flagged"] and r["severity"] not in _REASONS],
            "intended": [row for row in whole if row["severity"] == "INTENDED"],
        }

    def _gathered(self) -> list[Term]:
        """One term for each text and frequency, however many views found it."""
        corpus, declared = self._corpus, list(dict.fromkeys(self._expected + self._fused))
        weights: list[Numbers] = [np.ones(corpus.size, np.int64)]
        weights += [held.astype(np.int64) for held in self._subjects.values()]
        weights += [self._repeats] if self._repeats.min() != self._repeats.max() else []
        commonness = Commonness(weights, self._settings.info_threshold)
        found = list(shared_terms(corpus, commonness, self._settings.ngram_max, declared))
        for spelt in declared:
            found += self._declared_views(spelt)
        merged: dict[tuple[str, int], Term] = {}
        for text, spelt, length, captions in sorted(found, key=lambda shared: not shared.length):
            term = merged.setdefault((text, len(captions)), Term(text, spelt, length, [], captions))
            if (view := _VIEWS.get(length, f"{length}-gram")) not in term.views:
                term.views.append(view)
        terms, seen = list(merged.values()), {text for text, _ in merged}
        terms += [
            Term(joined(words), words, len(words), ["declared"], self._captions_with(words))
            for words in declared
            if joined(words) not in seen
        ]
        texts = set(map(joined, declared))
        for term in terms:
            term.declared = term.term in texts
        return terms

    def _declared_views(self, words: Words) -> Iterator[Shared]:
        """A declared term keeps its rows however rare it is."""
        corpus, text, captions = self._corpus, joined(words), self._captions_with(words)
        if len(captions) and (len(words) <= self._settings.ngram_max or is_unspaced(text)):
            yield Shared(text, words, len(words), captions)
        if (number := corpus.segment_numbers.get(text)) is not None:
            yield segment_term(text, distinct(corpus.segment_caption[corpus.segment_ids == number]))

    def _captions_with(self, words: Words) -> Numbers:
        return distinct(self._corpus.caption[self._corpus.find(words, "segment")])

    def _keep_things(self, lead: Words) -> None:
        """Leave one CRITICAL or WARNING term for each thing, and make INFO of what names none."""
        grave = [t for t in self.terms if t.flagged and t.severity != "INFO"]
        meanings: dict[Term, tuple[str | None, list[str]]] = {}
        leaders: dict[str, Term] = {}
        whole: set[str] = set()
        for term in sorted(grave, key=lambda t: (-t.df, -len(t.words), t.term)):
            if term.subsumed_by not in whole:
                term.subsumed_by, meanings[term] = None, self._meaning(term, lead)
                if meanings[term][0] == term.thing:
                    whole.add(term.term)
                    leaders.setdefault(term.thing, term)
        for term, (name, _) in meanings.items():
            if name and name != term.thing:
                leaders[name] = self._row_for(name, leaders.get(name), lead)
        for term, (name, others) in meanings.items():
            leader = leaders.get(name) if name else None
            if leader is term:
                continue
            if leader and not leader.flagged:  # a piece of a declared term
                term.severity, term.flagged = leader.severity, False
                term.suppressed_reason = leader.suppressed_reason
            if leader and (RANK[leader.severity] <= RANK[term.severity] or name == term.thing):
                term.subsumed_by = leader.term
            else:
                term.severity, term.stands_for = "INFO", others

    def _meaning(self, term: Term, lead: Words) -> tuple[str | None, list[str]]:
        """The thing that a term stands for often enough to flag, and the commonest of all."""
        is_segment = "segment" in term.views
        if (is_segment and not {"is", "are"}.intersection(term.words)) or not term.term.isascii():
            return term.thing, []
        from recap.audit.lora.things import stands_for  # the parser takes a moment to load

        order = np.argsort(term.captions * _GOLDEN % 1)  # spread out, and alike for every term
        texts = [self._corpus.texts[n] for n in term.captions[order[:_PARSED]].tolist()]
        uses = Counter(name for text in texts for name in stands_for(text, term.term, lead))
        ranks = {
            name: RANK[severity_of(term.share * (count / len(texts)), self._settings)]
            for name, count in uses.items()
        }
        if 2 * uses[term.thing] > len(texts):  # the parser misses a use now and then
            ranks[term.thing] = RANK[term.severity]
        if is_segment and min(ranks.values(), default=9) > RANK[term.severity]:
            return term.thing, []  # a stock clause
        names = sorted(uses, key=lambda name: (ranks[name], -name.count(" "), -uses[name], name))
        commonest = sorted(uses, key=lambda name: (-uses[name], name))[:3]
        return (names[0] if names and ranks[names[0]] < RANK["INFO"] else None), commonest

    def _row_for(self, name: str, known: Term | None, lead: Words) -> Term:
        """A thing's row: that of its words, unless other wordings of it make it graver."""
        from recap.audit.lora.things import things_in

        if known and (known.severity == "CRITICAL" or "claim" in known.views):
            return known
        corpus, spelt = self._corpus, words(name)
        held = corpus.mask(self._captions_with(spelt))
        possible = np.all([corpus.holding((word,)) for word in spelt], axis=0) & ~held
        for number in np.flatnonzero(possible).tolist():
            held[number] = name in things_in(corpus.texts[number], lead)
        term = Term(name, spelt, len(spelt), ["claim"], np.flatnonzero(held))
        self._measure(term)
        self._classify(term)
        if known and RANK[known.severity] <= RANK[term.severity]:
            return known
        for other in self.terms:
            if other.term == name:
                other.subsumed_by = name
        self.terms.append(term)
        return term

    def _measure(self, term: Term) -> None:
        def share(weights: Numbers | Mask) -> float:
            return int(weights[term.captions].sum()) / max(int(weights.sum()), 1)

        term.df_ratio = term.df / self._corpus.size
        term.weighted_ratio = share(self._repeats)
        term.p_given_trigger = share(self._triggered)
        term.by_trigger = {trigger: share(held) for trigger, held in self._subjects.items()}
        term.severity = severity_of(term.df_ratio, self._settings)
        for trigger, within in sorted(term.by_trigger.items(), key=lambda item: -item[1]):
            severity = severity_of(within, self._settings)
            rare = term.df_ratio < self._settings.info_threshold <= within
            if RANK[severity] < RANK[term.severity] or (rare and not term.subject):
                term.severity, term.subject, term.p_given_trigger = severity, trigger, within
        if term.subject:  # its files come first
            outside = ~self._subjects[term.subject][term.captions]
            term.captions = term.captions[np.argsort(outside, kind="stable")]

    def _classify(self, term: Term) -> None:
        pieces = parts(term.words)
        if any(_belongs_to(term, expected) for expected in self._expected):
            term.severity = "EXPECTED"
        elif any(holds(pieces, parts(f)) or holds(parts(f), pieces) for f in self._fused):
            term.severity = "INTENDED"
        elif _is_grammar(term) and not self._settings.no_stopwords:
            relational = RELATIONAL_WORDS.intersection(term.words)
            term.suppressed_reason = "relational word" if relational else "function word"
        term.suppressed_reason = _REASONS.get(term.severity, term.suppressed_reason)
        term.flagged = term.suppressed_reason is None


def _belongs_to(term: Term, declared: Words) -> bool:
    """Whether the two share a word. One character of a longer word is not enough."""
    shared = set(term.words).intersection(declared)
    return holds(term.words, declared) or not all(map(is_unspaced, shared))


def _is_grammar(term: Term) -> bool:
    """A term that ends on a function word is the start of a phrase, not a thing in an image."""
    if is_unspaced(term.term):
        return all(map(names_nothing, term.words))
    return names_nothing(term.words[-1])


def _fold_fragments(terms: list[Term]) -> None:
    """Put each term under the longest that holds it and is just as frequent."""
    holders: dict[tuple[int, str], list[Term]] = defaultdict(list)
    for term in sorted(terms, key=lambda term: (-len(term.words), not term.n, term.term)):
        for word in set(term.words):
            holders[term.df, word].append(term)
    for term in terms:
        for holder in holders[term.df, term.words[0]] if term.words else ():
            if len(holder.words) <= len(term.words):
                break
            # A flagged term must not vanish under one that is not.
            if (holder.flagged or not term.flagged) and holds(holder.words, term.words):
                term.subsumed_by = holder.term
                break
