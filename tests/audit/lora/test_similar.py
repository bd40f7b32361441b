import random
from itertools import combinations

import numpy as np
import pytest

from recap.audit.lora import similar
from recap.audit.lora.similar import SimilarSets


def random_sets(seed):
    """Families of edited copies, over a vocabulary that may be tiny or may overflow the bits."""
    rng = random.Random(seed)
    vocabulary = range(rng.choice([12, 40, 300, 3000]))
    size = min(rng.choice([3, 10, 30, 400]), len(vocabulary))
    sets = []
    for _ in range(150):
        if sets and rng.random() < 0.7:
            edits = set(rng.sample(vocabulary, rng.randint(0, 2)))
            parent = rng.choice(sets)
            edits |= set(rng.sample(sorted(parent), rng.randint(0, len(parent) // 8)))
            sets.append(parent ^ edits or parent)
        else:
            sets.append(frozenset(rng.sample(vocabulary, rng.randint(1, size))))
    return list(dict.fromkeys(sets))


def join(sets, threshold, most_pairs):
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    words = np.array([word for each in sets for word in sorted(each)])
    return SimilarSets(owners, words, threshold, most_pairs)


@pytest.mark.parametrize("threshold", [0.05, 0.5, 2 / 3, 0.8, 0.9, 1.0])
@pytest.mark.parametrize("seed", range(12))
def test_the_pairs_and_groups_are_those_of_trying_all(monkeypatch, seed, threshold):
    if seed % 2 and threshold > 0.5:
        monkeypatch.setattr(similar, "_ROWS", 7)
        monkeypatch.setattr(similar, "_COLUMNS", 30)
    sets = random_sets(seed)
    scores = {
        (i, j): len(a & b) / len(a | b) for (i, a), (j, b) in combinations(enumerate(sets), 2)
    }
    expected = {pair: score for pair, score in scores.items() if score >= threshold}
    groups = list(range(len(sets)))
    for i, j in expected:
        if groups[i] != groups[j]:
            low, high = sorted((groups[i], groups[j]))
            groups = [low if group == high else group for group in groups]

    found = join(sets, threshold, most_pairs=10**6)
    assert (found.pairs, found.groups.tolist()) == (expected, groups)
    capped = join(sets, threshold, most_pairs=3)
    assert capped.groups.tolist() == groups
    assert capped.complete == (len(expected) <= 3)
    assert capped.pairs.items() <= expected.items()
