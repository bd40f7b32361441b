"""Captions that are the same, or nearly."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from recap.audit.lora.corpus import Corpus, Numbers
from recap.audit.lora.findings import Check, Finding, counted
from recap.audit.lora.similar import SimilarSets
from recap.audit.lora.words import joined

MOST_PAIRS = 250_000  # past this, the report has every group and only a sample of the pairs
_SAMPLE = 1_000

Copies = list[int]  # the captions with the same words in the same order
Pair = tuple[float, int, int]


def check_redundancy(corpus: Corpus, names: list[str], threshold: float, bare: bool) -> Check:
    identical = _with_equal(corpus.ids, corpus.starts)
    exact = [
        {"caption": joined(corpus.words_of(copies[0])), "files": [names[c] for c in copies]}
        for copies in sorted(identical, key=len, reverse=True)
        if len(copies) > 1
    ]
    pairs, groups = _near_duplicates(corpus, identical, threshold)
    complete = len(pairs) <= MOST_PAIRS
    near = [
        {"a": names[a], "b": names[b], "jaccard": -negated}
        for negated, a, b in sorted(pairs if complete else pairs[:_SAMPLE])
    ]
    figures: dict[str, Any] = {
        "exact": exact,
        "near": near,
        "threshold": threshold,
        "bare_trigger": bare,
        "near_complete": complete,
        "near_groups": [[names[caption] for caption in group] for group in groups],
    }
    return Check(figures, list(_findings(figures)))


def _with_equal(values: Numbers, starts: Numbers) -> list[Copies]:
    """The captions, gathered by their run of `values`. Empty ones are left out."""
    raw, bounds = values.tobytes(), (starts * values.itemsize).tolist()
    gathered = defaultdict(list)
    for caption in np.flatnonzero(np.diff(starts)).tolist():
        gathered[raw[bounds[caption] : bounds[caption + 1]]].append(caption)
    return list(gathered.values())


def _near_duplicates(
    corpus: Corpus, identical: list[Copies], threshold: float
) -> tuple[list[Pair], list[list[int]]]:
    """Pairs, up to one more than the limit, and all the groups that pairs link."""
    captions, words = corpus.postings
    same_words = _with_equal(words, np.searchsorted(captions, np.arange(corpus.size + 1)))
    chosen = corpus.mask(np.array([members[0] for members in same_words], np.int64))
    owners = (np.cumsum(chosen) - 1)[captions[chosen[captions]]]
    similar = SimilarSets(owners, words[chosen[captions]], threshold, MOST_PAIRS)
    copies_of = {copies[0]: copies for copies in identical}

    def pairs() -> Iterator[Pair]:
        for (first, second), similarity in similar.pairs.items():
            for a, b in product(same_words[first], same_words[second]):
                yield (-similarity, a, b) if a < b else (-similarity, b, a)
        for members in same_words if threshold <= 1 else ():
            if len(members) > 1:
                orders = [copies_of[member] for member in members if member in copies_of]
                for some_copies, other_copies in combinations(orders, 2):
                    for a, b in product(some_copies, other_copies):
                        yield -1.0, min(a, b), max(a, b)

    linked: dict[int, list[int]] = defaultdict(list)
    for members, group in zip(same_words, similar.groups.tolist(), strict=True):
        linked[group] += members
    groups = [
        sorted(g) for g in linked.values() if threshold <= 1 and len(g) > len(copies_of[g[0]])
    ]
    return list(islice(pairs(), MOST_PAIRS + 1)), sorted(groups, key=len, reverse=True)


def _findings(figures: dict[str, Any]) -> Iterator[Finding]:
    exact, groups, bare = figures["exact"], figures["near_groups"], figures["bare_trigger"]
    if exact:
        involved = sum(len(group["files"]) for group in exact)
        yield Finding(
            "INFO" if bare else "CRITICAL",
            "identical",
            f"{involved:,} captions have the same words as another, "
            f"in {counted(len(exact), 'group')}",
            "That is how a bare-trigger set is written."
            if bare
            else "No word tells those images apart, so the model learns a blend of them.",
            "" if bare else "Add what differs in each image, or drop images that are the same.",
            [" = ".join(g["files"][:4]) + " = ..." * (len(g["files"]) > 4) for g in exact],
            [name for group in exact for name in group["files"]],
        )
    if groups and not bare:
        pairs = len(figures["near"])
        how_many = (
            counted(pairs, "pair") if figures["near_complete"] else f"over {MOST_PAIRS:,} pairs"
        )
        yield Finding(
            "WARNING",
            "near_duplicates",
            f"{sum(map(len, groups)):,} captions share {figures['threshold']:.0%} of their words "
            f"with another ({how_many}, in {counted(len(groups), 'group')})",
            "Whatever else differs between those images is learnt with no word to prompt it by.",
            "Describe the pose, framing or setting that sets each apart.",
            [" ~ ".join(group[:4]) + " ~ ..." * (len(group) > 4) for group in groups],
            [name for group in groups for name in group],
        )
