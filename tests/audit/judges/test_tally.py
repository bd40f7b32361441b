import random

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.judging import GEMMA, QWEN, thing

from recap.audit.claims.claim import CLAIM_TYPES
from recap.audit.judges.figures import claims_object
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.tally import ClaimTally
from recap.audit.judges.verdict import ANSWERS, Verdict
from recap.errors import UsageError

DETECTOR = JudgeSpec("facebook/detr-resnet-50", "specialists", kind="detector")
OCR = JudgeSpec("rapidocr", "specialists", kind="ocr")
LETTERS = {answer[0]: Verdict(answer) for answer in ANSWERS}


def tally_of(*captions):
    """Each caption maps judges to their answers' first letters."""
    tally = ClaimTally("parser", 64)
    for number, said in enumerate(captions):
        claims = [thing(f"thing{index}") for index in range(len(next(iter(said.values()))))]
        verdicts = {spec: [LETTERS[letter] for letter in text] for spec, text in said.items()}
        tally.add(f"key{number}", "one two three four five", claims, verdicts)
    return tally


def test_figures_by_their_definitions():
    report = claims_object(tally_of({QWEN: "yynu"}, {QWEN: "yfa"}, {QWEN: ""}, {QWEN: "f"}))
    assert (report["per_caption"], report["per_100_units"]) == (2, 40)
    assert report["by_type"]["object"]["per_caption"] == 2
    (judge,) = report["judges"]
    assert (judge["risk"], judge["uncertain"], judge["supported_per_caption"]) == (0.2, 0.2, 1.2)
    assert (judge["covered"], judge["failed"], judge["abstained"]) == (5, 2, 1)
    assert judge["by_type"]["object"]["risk"] == 0.2
    assert report["cross_family"] is None


def test_a_judge_that_answered_nothing_has_no_risk():
    report = claims_object(tally_of({QWEN: "ff"}, {QWEN: ""}))
    assert report["judges"][0]["risk"] is None
    assert report["judges"][0]["supported_per_caption"] is None
    assert report["final"] is None


def test_families_are_compared_where_both_answered():
    cross = claims_object(tally_of({QWEN: "ynnyn", DETECTOR: "ynyaf", OCR: "aaaya"}))[
        "cross_family"
    ]
    assert (cross["claims"], cross["risk_both"], cross["risk_either"]) == (4, 0.25, 0.5)
    assert cross["agreement"] == 0.75


def test_two_judges_of_one_family_are_no_cross_check():
    sibling = JudgeSpec("Qwen/Qwen3.5-2B", "qwen")
    assert claims_object(tally_of({QWEN: "n", sibling: "n"}))["cross_family"] is None


@pytest.mark.parametrize(
    ("said", "options", "final", "self_judged"),
    [
        ({QWEN: "yy", DETECTOR: "ya"}, {}, QWEN, False),
        ({QWEN: "yy", DETECTOR: "ya"}, {"steered": [QWEN.name]}, DETECTOR, False),
        ({QWEN: "yy", GEMMA: "yy"}, {"captioner": "Qwen/Qwen3.5-2B"}, GEMMA, False),
        ({QWEN: "yy", OCR: "ya"}, {"steered": [QWEN.name]}, QWEN, True),
        ({QWEN: "yy", DETECTOR: "aa"}, {"captioner": QWEN.model}, QWEN, True),
    ],
)
def test_the_final_figure_is_the_least_partial(said, options, final, self_judged):
    report = claims_object(tally_of(said), **options)
    assert (report["final"]["name"], report["final"]["self_judged"]) == (final.name, self_judged)


def test_the_riskiest_come_first_and_are_few():
    report = claims_object(tally_of(*[{QWEN: "yn"}] * 30, {QWEN: "nyn"}, {QWEN: "yy"}))
    assert len(report["riskiest"]) == 10
    assert report["riskiest"][0]["key"] == "key30"
    assert [one["claim"] for one in report["riskiest"][0]["rejected"]] == ["a thing0", "a thing2"]


def test_the_interval_is_a_bootstrap_over_captions():
    rng = random.Random(1)
    captions = [rng.choice("yyyn") * rng.randint(1, 12) for _ in range(200)]
    counts = np.array([(text.count("n"), len(text)) for text in captions])
    draws = counts[np.random.default_rng(1).integers(200, size=(4000, 200))].sum(axis=1)
    expected = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    judge = claims_object(tally_of(*({QWEN: text} for text in captions)))["judges"][0]
    assert judge["risk_ci"] == pytest.approx(expected, abs=0.01)


ANSWERED = st.tuples(st.sampled_from(CLAIM_TYPES), *[st.sampled_from(ANSWERS)] * 2)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.lists(ANSWERED, max_size=4)), max_size=16))
def test_stored_shards_merge_to_a_single_pass(captions):
    whole, merged, *shards = (ClaimTally("parser", 64) for _ in range(5))
    for number, (shard, rows) in enumerate(captions):
        claims = [thing("cat", row[0]) for row in rows]
        verdicts = {j: [Verdict(row[i]) for row in rows] for i, j in ((1, QWEN), (2, GEMMA))}
        for tally in (whole, shards[shard]):
            tally.add(str(number), "a cat", claims, verdicts)
    for shard in reversed(shards):
        merged.merge(msgspec.json.decode(msgspec.json.encode(shard), type=ClaimTally))
    assert claims_object(merged) == claims_object(whole)


def test_unlike_tallies_do_not_merge():
    with pytest.raises(UsageError, match="different extractors"):
        ClaimTally("parser", 64).merge(ClaimTally("a/model", 64))
