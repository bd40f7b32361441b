"""The trigger of a set whose owner declared none."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from recap.audit.lora.corpus import Corpus, Numbers
from recap.audit.lora.dataset import Dataset
from recap.audit.lora.vocabulary import FUNCTION_WORDS, is_ordinary, is_stock_tag, names_nothing
from recap.audit.lora.words import Words, is_unspaced, joined, words
from recap.data.folders import Concept

PLACEHOLDER = re.compile(r"\[(?:trigger|name)\]")  # ai-toolkit puts the trigger in its place
_CONSTANT = 0.8  # leaves room for a typo in a set of five
_LONGEST = 4  # words
_LONGEST_UNSPACED = 8  # characters


@dataclass(frozen=True)
class Guess:
    trigger: str
    source: Literal["placeholder", "first field", "folder name"]
    class_word: str | None = None


def infer_triggers(corpus: Corpus, dataset: Dataset) -> dict[Concept | None, Guess]:
    """By kohya folder. Under None, for the captions that are in none."""
    written = np.flatnonzero(corpus.lengths)
    marks = Counter(found[0] for text in corpus.texts if (found := PLACEHOLDER.search(text)))
    if marks and marks.total() >= _CONSTANT * len(written):
        return dict.fromkeys(dataset.concepts, Guess(marks.most_common(1)[0][0], "placeholder"))
    everywhere = _first_field(corpus, written)
    guesses = {}
    for concept, members in dataset.concepts.items():
        members = members[corpus.lengths[members] > 0]
        field = everywhere or (_first_field(corpus, members) if len(dataset.concepts) > 1 else None)
        named = _folder_name(corpus, members, concept) if concept and len(members) else None
        if field and not (named and _agree(field, named)):
            guesses[concept] = Guess(field, "first field")
        elif named:
            guesses[concept] = named
    return guesses


def is_coined(word: str) -> bool:
    """Whether a word looks made up to be a trigger."""
    return word.isascii() and len(word) > 1 and not is_ordinary(word)


def _agree(field: str, named: Guess) -> bool:
    return words(field) in (words(named.trigger), words(f"{named.trigger} {named.class_word}"))


def _first_field(corpus: Corpus, members: Numbers) -> str | None:
    """A short first field that is constant; failing that, a coined word that always opens it."""
    if len(members) < 2:
        return None
    firsts = corpus.segment_ids[np.searchsorted(corpus.segment_caption, members)]
    if (number := _constant(firsts)) is not None:
        field = corpus.segments[number]
        if is_stock_tag(field):
            return None
        if _is_name(words(field)):
            return field
        if len(coined := set(filter(is_coined, words(field)))) == 1:
            return coined.pop()  # "a photo of sks dog"
    if (number := _constant(corpus.ids[corpus.starts[members]])) is not None:
        word = corpus.vocabulary[number]
        if is_coined(word) and (not word.isalpha() or _reads_as_english(corpus, but=number)):
            return word
    return None


def _constant(values: Numbers) -> int | None:
    counts = np.bincount(values)
    return int(counts.argmax()) if counts.max() >= _CONSTANT * len(values) else None


def _is_name(field: Words) -> bool:
    if is_unspaced(joined(field)):
        return len(field) <= _LONGEST_UNSPACED and field[0] not in FUNCTION_WORDS
    return 0 < len(field) <= _LONGEST and not names_nothing(field[0])


def _reads_as_english(corpus: Corpus, but: int) -> bool:
    """In German, "eine" is not in the lexicon either. Other scripts cannot be mistaken."""
    uses = np.bincount(corpus.ids)
    uses[but] = 0
    commonest = np.argsort(-uses)[:30]
    unknown = [is_coined(corpus.vocabulary[number]) for number in commonest]
    return bool(3 * uses[commonest[unknown]].sum() <= uses[commonest].sum())


def _folder_name(corpus: Corpus, members: Numbers, concept: Concept) -> Guess | None:
    def borne_out(term: str | None) -> bool:
        return bool(term and corpus.holding(corpus.spelt(term))[members].mean() >= _CONSTANT)

    if is_stock_tag(concept.trigger.lower()) or not borne_out(concept.trigger):
        return None
    class_word = concept.class_word if borne_out(concept.class_word) else None
    return Guess(concept.trigger, "folder name", class_word)
