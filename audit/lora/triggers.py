"""Whether the trigger is in every caption, spelt one way, and in one place."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from recap.audit.lora.corpus import Corpus, Mask, Numbers, distinct
from recap.audit.lora.dataset import Dataset
from recap.audit.lora.typos import NearMiss, near_misses
from recap.audit.lora.words import Span, find_term, joined, parts, words
from recap.data.folders import Concept

Place = Literal["first", "last", "mixed"]

_EXAMPLES = 100
_HABIT = 0.6  # the share of its uses that makes a place the trigger's own


class Typo(NamedTuple):
    key: str
    text: str


@dataclass(frozen=True)
class TriggerUse:
    """What a repair needs to know about one trigger. Captions are given by key."""

    trigger: str
    declared: bool
    keys_with: list[str]
    missing: list[str]
    """Captions that hold no trigger, and are known to be of this one's subject."""
    typos: list[Typo]
    """Near misses in captions that hold no trigger, and other spellings of its spaces."""
    place: Place | None
    misplaced: list[str]
    examples: list[str]
    """Some captions that hold it, which show how the set writes it."""


class Trigger:
    """One trigger, as a set uses it."""

    def __init__(self, text: str, corpus: Corpus, declared_words: set[str]) -> None:
        self.text, self._corpus = text, corpus
        self.words = corpus.spelt(text)
        self._starts = corpus.find(self.words)
        captions = corpus.caption[self._starts]
        self.held = corpus.mask(captions)
        self.positions = np.full(corpus.size, np.iinfo(np.int64).max)
        """For each caption that holds it, the number of words before its first use."""
        np.minimum.at(self.positions, captions, self._starts - corpus.starts[captions])
        self.near_misses: dict[NearMiss, Numbers] = {
            miss: distinct(corpus.caption[starts])
            for miss, starts in near_misses(corpus, self.words, declared_words).items()
        }

    @cached_property
    def respelt(self) -> dict[int, list[Span]]:
        """Uses with an underscore for a space, or the reverse. A text encoder tells them apart."""
        wanted, found = words(self.text), {}
        for caption in np.flatnonzero(self.held).tolist() if len(parts(wanted)) > 1 else ():
            text = self._corpus.texts[caption]
            if "_" in self.text and self.text.lower() in text.lower():
                continue
            if "_" in self.text or "_" in text:
                spans = find_term(text, self.text)
                if spans and all(words(text[start:end]) != wanted for start, end in spans):
                    found[caption] = spans
        return found

    def habit(self) -> tuple[Place | None, Mask]:
        """Where the set puts this trigger, and the captions that have it elsewhere."""
        corpus, captions = self._corpus, self._corpus.caption[self._starts]
        ends = self._starts + len(self.words) == corpus.starts[captions + 1]
        places: dict[Place, Mask] = {
            "first": self.positions == 0,
            "last": corpus.mask(captions[ends]),
        }
        for place, there in places.items():
            if there.any() and there.sum() >= _HABIT * self.held.sum():
                return place, self.held & ~there
        return "mixed" if self.held.any() else None, np.zeros(corpus.size, bool)


class Triggers:
    """All the triggers of a set. A caption needs one, unless it is in a folder `without` any."""

    def __init__(
        self,
        corpus: Corpus,
        dataset: Dataset,
        texts: tuple[str, ...],
        other_terms: tuple[str, ...],
        without: Container[Concept | None],
    ) -> None:
        self._corpus, self._dataset = corpus, dataset
        declared = {
            word for term in texts + other_terms for word in words(term) + corpus.spelt(term)
        }
        self.each = [Trigger(text, corpus, declared) for text in texts]
        self.held = np.any([np.zeros(corpus.size, bool), *(t.held for t in self.each)], axis=0)
        self.needed = np.full(corpus.size, bool(texts))
        for concept, members in dataset.concepts.items():
            self.needed[members] &= concept not in without

    def owed(self, trigger: Trigger) -> Mask:
        """The captions that are known to be of this trigger's subject."""
        if len(self.each) == 1:
            return self.needed
        owed = np.zeros(self._corpus.size, bool)
        for concept, members in self._dataset.concepts.items():
            if concept and [t for t in self.each if t.held[members].any()] == [trigger]:
                owed[members] = True
        return owed

    def variants(self) -> Iterator[tuple[Trigger, NearMiss, Numbers]]:
        """Each near miss once, with the trigger that it is nearest to."""
        found = [(t, miss, captions) for t in self.each for miss, captions in t.near_misses.items()]
        seen = set()
        for variant in sorted(found, key=lambda variant: (variant[1].distance, -len(variant[2]))):
            trigger, miss, captions = variant
            # Two edits turn a short trigger into almost any short word.
            by_chance = 2 * miss.distance >= len(trigger.text) and self.held[captions].all()
            if miss.words not in seen and not by_chance:
                seen.add(miss.words)
                yield variant

    def figures(self, held: Mask, positions: Numbers) -> dict[str, Any]:
        present, size = int(held.sum()), self._corpus.size
        counts = Counter(positions[held].tolist())
        return {
            "present": present,
            "total": size,
            "coverage": present / size,
            "positions": {str(position): counts[position] for position in sorted(counts)},
            "first_token_pct": counts[0] / size,
        }

    def use(self, trigger: Trigger, declared: bool) -> TriggerUse:
        def keys(chosen: Mask) -> list[str]:
            return [self._dataset.entries[number].key for number in np.flatnonzero(chosen)]

        place, misplaced = trigger.habit()
        missing = keys(self.owed(trigger) & ~self.held)
        typos = sorted(set(self._typos(trigger)))
        held = keys(trigger.held)
        examples = [self._corpus.texts[n] for n in np.flatnonzero(trigger.held)[:_EXAMPLES]]
        return TriggerUse(
            trigger.text, declared, held, missing, typos, place, keys(misplaced), examples
        )

    def _typos(self, trigger: Trigger) -> Iterator[Typo]:
        entries, owed = self._dataset.entries, self.owed(trigger)
        found = dict.fromkeys(trigger.respelt, trigger.text)
        for miss, captions in sorted(
            trigger.near_misses.items(), key=lambda item: -item[0].distance
        ):
            rivals = [
                other
                for other in self.each
                if other is not trigger
                and any(
                    m.words == miss.words and m.distance <= miss.distance for m in other.near_misses
                )
            ]
            if self.held[captions].sum() > 1:
                continue  # the set uses this word beside the trigger, so it means something else
            for number in captions[~self.held[captions]].tolist():
                if owed[number] or not rivals:
                    found[number] = joined(miss.words)
        for number, written in found.items():
            caption = self._corpus.texts[number]
            for start, end in find_term(caption, written):
                yield Typo(entries[number].key, caption[start:end])
