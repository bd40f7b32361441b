import numpy as np
import pytest
from support.plain_surface import numbered, varied_captions

from recap.audit.surface import counts, distinct
from recap.audit.surface.counts import Counts
from recap.audit.surface.distinct import DistinctSet
from recap.audit.surface.figures import measure
from recap.audit.surface.windows import mix


def zipf_hashes(size, power):
    return mix(np.random.default_rng(0).zipf(power, size).astype(np.uint64) + np.uint64(1))


def merged(kind, hashes, parts):
    whole = kind()
    for part in np.array_split(hashes, parts):
        whole.merge(kind.of(part.copy()))
    return whole


def test_the_budgets_keep_two_million_captions_exact():
    assert distinct.EXACT_UP_TO >= 2_000_000 * 62
    assert counts.EXACT_UP_TO >= 2_000_000


def test_a_distinct_count_is_exact_within_its_budget(monkeypatch):
    monkeypatch.setattr(distinct, "_FEWEST_WAITING", 5000)
    monkeypatch.setattr(distinct, "_SORTED_AT_ONCE", 1000)
    hashes = zipf_hashes(100_000, 1.1)
    assert merged(DistinctSet, hashes, 37).count() == len(set(hashes.tolist()))


def test_a_distinct_estimate_is_close_and_the_same_in_any_grouping(monkeypatch):
    monkeypatch.setattr(distinct, "_FEWEST_WAITING", 50_000)
    monkeypatch.setattr(distinct, "EXACT_UP_TO", 200_000)
    monkeypatch.setattr(distinct, "SKETCH_SIZE", 2**17)
    hashes = zipf_hashes(1_500_000, 1.05)
    whole, halves = merged(DistinctSet, hashes, 40), merged(DistinctSet, hashes[:100_000], 2)
    halves.merge(merged(DistinctSet, hashes[100_000:][::-1], 7))
    assert whole.count() == halves.count() == pytest.approx(len(set(hashes.tolist())), rel=0.01)
    assert whole.level and sum(map(len, whole.runs)) <= 2**17


def test_pruned_counts_stay_within_one_percent(monkeypatch):
    hashes = zipf_hashes(1_500_000, 1.05)
    exact = Counts.of(hashes)
    monkeypatch.setattr(counts, "EXACT_UP_TO", 100_000)
    monkeypatch.setattr(counts, "_MOST_WAITING", 30_000)
    pruned = merged(Counts, hashes[:700_000], 50)
    pruned.merge(merged(Counts, hashes[700_000:], 50))
    assert pruned.settle().level and len(pruned.hashes) <= 100_000
    assert pruned.top_mass() == pytest.approx(exact.top_mass(), rel=0.01)
    assert pruned.collision() == pytest.approx(exact.collision(), rel=0.01)
    assert pruned.distinct() == pytest.approx(exact.distinct(), rel=0.01)


def test_estimates_are_marked(monkeypatch):
    keys, captions = numbered(300), varied_captions(300)
    assert measure(keys, captions, [])["estimated"] == []
    monkeypatch.setattr(counts, "EXACT_UP_TO", 100)
    monkeypatch.setattr(distinct, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(distinct, "SKETCH_SIZE", 500)
    assert set(measure(keys, captions, [])["estimated"]) == {
        *("distinct_3", "prefix_mass_raw", "prefix_mass_content"),
        *("opening_collision", "duplicate_rate"),
    }
