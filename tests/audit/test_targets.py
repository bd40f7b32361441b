import pytest
from support.plain_surface import numbered, varied_captions

from recap.audit.surface.figures import measure
from recap.audit.surface.pools import load_pools
from recap.audit.targets import choose_profile, missed, rules, verdicts
from recap.audit.wording import WORDINGS, shown

FRAME = "The image shows a "


def judged(captions, claims=None, profile="corpus", budget=64):
    surface = measure(numbered(len(captions)), captions, load_pools(), budget)
    return {v["figure"]: v for v in verdicts(surface, claims, profile)}


def claims_object(density=6.0, supported=5.0, risk=(0.02, 0.01, 0.03), **judge):
    final = {"risk": risk[0], "risk_ci": list(risk[1:]), "coverage": 1.0, "human_risk": None}
    final |= {"supported_per_caption": supported, "supported_per_caption_ci": [supported] * 2}
    final |= {"covered": 100, "failed": 0, "abstained": 0, "self_judged": False}
    counted = {
        "captions": 30,
        "budget": 64,
        "per_caption": density,
        "per_caption_ci": [density] * 2,
    }
    return counted | {"extractor": "parser", "final": final | judge}


def test_every_target_has_words():
    assert set(rules()) <= set(WORDINGS)


def test_a_template_misses_and_varied_captions_do_not():
    assert missed(judged(varied_captions(300)).values()) == ["jsd"]
    template = varied_captions(300, words=2, opening=FRAME + "room with a view of the ")
    assert set(missed(judged(template).values())) >= {
        *("frame_rate", "opening_collision", "prefix_mass_raw", "prefix_mass_content", "distinct_3")
    }


@pytest.mark.parametrize(
    ("framed", "n", "status"),
    [(1, 8, "undecided"), (3, 8, "missed"), (3, 100, "undecided"), (60, 2000, "missed")],
)
def test_a_target_is_missed_only_when_the_interval_excludes_it(framed, n, status):
    captions = varied_captions(framed, opening=FRAME) + varied_captions(n - framed, 1)
    verdict = judged(captions)["frame_rate"]
    assert verdict["value"] > verdict["target"]
    assert verdict["status"] == status


def test_what_size_makes_meaningless_is_never_flagged():
    found = judged(["A red car on a road at night."] * 12)
    for figure in (
        "prefix_mass_raw",
        "prefix_mass_content",
        "distinct_3",
        "jsd",
        "opening_collision",
    ):
        assert found[figure]["status"] == "undecided"
    assert found["duplicate_rate"]["status"] == "missed"


def test_word_measures_do_not_apply_to_japanese():
    found = judged([f"赤いソファの上で、猫が{n}匹眠っている。" for n in range(250)])
    assert missed(found.values()) == []
    assert "do not apply" in found["opening_collision"]["reading"]


def test_the_lora_profile_counts_frames_and_false_claims_only():
    captions, claims = varied_captions(60, opening=FRAME), claims_object(1, 0.5, (0.5, 0.4, 0.6))
    assert missed(judged(captions, claims, "lora").values()) == ["frame_rate", "risk"]
    assert judged(captions, claims, "lora")["opening_collision"]["status"] == "informs"


def test_the_reference_follows_size_and_length():
    long, few, short = (
        judged(varied_captions(n, words=w)) for n, w in ((500, 64), (60, 64), (500, 11))
    )
    assert long["distinct_3"]["reference"] == pytest.approx(0.816, abs=0.005)
    assert few["distinct_3"]["reference"] > 0.88
    assert short["jsd"]["reference"] > long["jsd"]["reference"] + 0.05


def test_claim_targets():
    def misses(**claims):
        return set(missed(judged(varied_captions(30, words=12), claims_object(**claims)).values()))

    assert misses() == set()
    assert misses(density=1, supported=1, risk=(0, 0, 0)) == {
        "claims_per_caption",
        "supported_per_caption",
    }
    assert misses(supported=1, coverage=0.3, covered=30, abstained=70) == set()
    assert misses(risk=(0.09, 0.07, 0.11)) == {"risk"}
    assert misses(risk=(0.09, 0.07, 0.11), human_risk=0.1) == set()


@pytest.mark.parametrize("risk", [(0.02, 0.01, 0.03), (0.3, 0.2, 0.4)])
@pytest.mark.parametrize(
    ("judge", "doubt"),
    [({"self_judged": True}, "self_judged"), ({"coverage": 0.49}, "narrow_judge")],
)
def test_a_weak_judge_leaves_the_risk_undecided(risk, judge, doubt):
    result = judged(varied_captions(30), claims_object(risk=risk, **judge))["risk"]
    assert (result["status"], result["doubt"]) == ("undecided", doubt)


def test_failed_questions_never_lower_the_floor():
    def support(**judge):
        claims = claims_object(supported=0.3, **judge)
        return judged(varied_captions(30, words=12), claims)["supported_per_caption"]

    failing = support(coverage=0.05, covered=5, failed=95)
    assert failing["target"] == support()["target"]
    assert failing["status"] == "missed"


@pytest.mark.parametrize(
    ("asked", "trigger", "size", "profile"),
    [
        ("auto", False, None, "corpus"),
        ("auto", True, None, "lora"),
        ("auto", False, 40, "lora"),
        ("auto", False, 40_000, "corpus"),
        ("corpus", True, 40, "corpus"),
    ],
)
def test_profile(asked, trigger, size, profile):
    assert choose_profile(asked, trigger=trigger, folder_size=size) == profile


def test_a_rare_fault_is_not_shown_as_none_nor_a_common_one_as_all():
    values = (0, 0.00002, 0.03, 0.0312, 0.99999, 1)
    assert [shown("frame_rate", v) for v in values] == [
        "0%",
        "0.002%",
        "3%",
        "3.1%",
        "99.9%",
        "100%",
    ]
