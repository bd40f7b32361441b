import random
import zlib
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.plain_surface import grams, numbered, plain_surface, plain_units, varied_captions

from recap.audit.surface import figures, stats
from recap.audit.surface.bigrams import bigram_buckets
from recap.audit.surface.figures import measure, plain_figures, surface_object
from recap.audit.surface.pools import Pool, occupied
from recap.audit.surface.stats import SurfaceStats
from recap.audit.surface.windows import Units
from recap.errors import UsageError

WORDS = ["a", "the", "image", "shows", "red", "Dog", "dog's", "собака", "猫が", "é", "!", ",", "\n"]
WORDS += ["eightchr", "eightchrs", "x" * 16, "x" * 17, "x" * 16 + "y", "long" * 30]
PROMPTS = ["a red dog", "the image shows собака é a", "eightchr eightchrs red dog"]
POOLS = [Pool.of("p", 3, *occupied(bigram_buckets(Units.of(PROMPTS))))]

caption = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)
rows = st.lists(st.tuples(st.sampled_from("abcdefgh"), caption), max_size=25)


def columns(pairs):
    return [key for key, _ in pairs], [text for _, text in pairs]


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (stats, figures):
        monkeypatch.setattr(module, "BLOCK", 4)
    monkeypatch.setattr(stats, "MOST_BLOCKS", 3)
    monkeypatch.setattr(stats, "_TOKENIZED_AT_ONCE", 300)
    monkeypatch.setattr(stats, "_MATCHED_AT_ONCE", 900)


def assert_agrees(got, expected):
    got = got | got.get("pools", {}).get("p", {})
    assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_figures_equal_the_plain_ones(small_blocks):
    @settings(max_examples=150)
    @given(rows, st.integers(1, 12))
    def check(pairs, budget):
        got = plain_figures(SurfaceStats(budget).add(*columns(pairs)), POOLS)
        assert_agrees(got, plain_surface(*columns(pairs), PROMPTS, budget, 4, 3))

    check()


def test_figures_equal_the_plain_ones_past_a_hundred_prefixes():
    chance = random.Random(1)
    captions = [" ".join(chance.choices(WORDS, k=chance.randint(0, 90))) for _ in range(700)]
    keys = numbered(700)
    assert_agrees(measure(keys, captions, POOLS), plain_surface(keys, captions, PROMPTS))


def test_merged_and_stored_shards_equal_a_single_pass(small_blocks):
    @settings(max_examples=30)
    @given(st.lists(rows, min_size=2, max_size=4), st.randoms(use_true_random=False))
    def check(shards, chance):
        whole = SurfaceStats(8).add(*columns([row for shard in shards for row in shard]))
        parts = [SurfaceStats(8).add(*columns(shard)) for shard in shards]
        chance.shuffle(parts)
        merged = SurfaceStats(8).merge(parts[0])
        for part in parts[1:]:
            merged.merge(SurfaceStats.from_bytes(part.to_bytes()))
        assert surface_object(merged, POOLS) == surface_object(whole, POOLS)

    check()


def test_merging_leaves_the_other_side_as_it_was():
    part = SurfaceStats().add(numbered(30), varied_captions(30))
    before = surface_object(part, POOLS)
    plain_figures(SurfaceStats().merge(part).merge(part).add(["x"], ["one more cat"]), POOLS)
    assert surface_object(part, POOLS) == before


def test_unlike_statistics_do_not_merge():
    with pytest.raises(UsageError, match=r"budget 32.*budget 64"):
        SurfaceStats(64).merge(SurfaceStats(32))
    with pytest.raises(UsageError, match="not statistics"):
        SurfaceStats.from_bytes(SurfaceStats().to_bytes()[:-5])


def test_buckets_are_the_crc_of_each_bigram_at_every_unit_length():
    chance = random.Random(2)
    words = ["".join(chance.choices("abcxyzé猫", k=chance.randint(1, 50))) for _ in range(3000)]
    expected = [zlib.crc32(" ".join(pair).encode()) % 2**18 for pair in grams(words, 2)]
    assert bigram_buckets(Units.of([" ".join(words)])).tolist() == expected


def test_units_that_differ_anywhere_have_different_hashes():
    words = {"a" * at + "b" + "a" * (size - at - 1) for size in range(1, 70) for at in range(size)}
    assert len(set(Units.of(words).hashes.tolist())) == len(words)


def test_the_trigger_does_not_count_as_an_opening():
    captions = varied_captions(20, opening="The image shows ")
    led = measure(numbered(20), [f"sks dog, {c}" for c in captions], POOLS, lead=("sks", "dog"))
    bare = measure(numbered(20), captions, POOLS)
    for name in ("frame_rate", "mean_units", "distinct_3", "openings", "pools"):
        assert led[name] == bare[name]
    assert led["frame_rate"] == 1


def test_empty_captions_and_duplicates_are_counted():
    surface = measure(list("abcde"), ["a cat", "...", "a cat", "A cat", ""], POOLS)
    assert (surface["captions"], surface["empty"], surface["empty_rate"]) == (3, 2, 0.4)
    assert surface["duplicate_rate"] == pytest.approx(1 / 3)
    assert sorted(surface["examples"]["empty"]) == ["b", "e"]
    assert [(d["text"], d["count"], sorted(d["keys"])) for d in surface["duplicates"]] == [
        ("a cat", 2, ["a", "c"])
    ]


def test_commonest_openings_are_counted_in_the_whole_set(monkeypatch):
    monkeypatch.setattr(stats, "SHOWN_FROM", 40)
    captions = varied_captions(120, 1, opening="A photo of ") + varied_captions(80, 2)
    surface = measure(numbered(200), captions, POOLS)
    counts = Counter(" ".join(plain_units(text)[:3]) for text in captions)
    assert [(row["text"], row["count"]) for row in surface["openings"]] == counts.most_common(1)
    assert all(int(key) < 120 for key in surface["openings"][0]["keys"])


def test_a_long_stock_phrase_is_listed_once_and_counted_by_caption():
    stock = " adding a touch of warmth and charm"
    captions = [text + stock * 2 for text in varied_captions(30)] + varied_captions(10, 1)
    phrases = measure(numbered(40), captions, POOLS)["phrases"]
    assert [(row["count"], row["text"] in stock * 2) for row in phrases] == [(30, True)]


def test_matched_figures_are_taken_at_500_captions():
    captions = varied_captions(1100, words=6)
    surface = measure(numbered(1100), captions, POOLS)
    assert (surface["matched"]["n"], surface["matched"]["blocks"]) == (500, 2)
    assert surface["matched"]["prefix_mass_raw"] == pytest.approx(100 / 500)
    assert surface["prefix_mass_raw"] == pytest.approx(100 / 1100)


def test_intervals_cover_the_mean_of_many_draws():
    chance = random.Random(3)
    words = [f"w{n}" for n in range(12)]

    def draw():
        texts = [" ".join(chance.choices(words, range(1, 13), k=8)) for _ in range(80)]
        texts = [chance.choice(["w1 w1 w1 ", "", ""]) + text for text in texts]
        surface = measure(numbered(80), texts, [])
        return surface | surface["matched"]

    draws = [draw() for _ in range(60)]
    for name in ("distinct_3", "opening_collision"):
        truth = sum(each[name] for each in draws) / len(draws)
        assert sum(each[f"{name}_ci"][0] <= truth <= each[f"{name}_ci"][1] for each in draws) >= 51
