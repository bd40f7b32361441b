import pytest
from support.lora_sets import findings, severities, varied

from recap.audit.lora.typos import edit_distance
from recap.errors import UsageError


def in_folder(folder, captions):
    return {f"{folder}/{number}": caption for number, caption in enumerate(captions)}


@pytest.mark.parametrize(
    ("captions", "trigger"),
    [
        (varied("ohwx woman"), "ohwx woman"),
        (varied("pixel art"), "pixel art"),
        (varied("初音ミク"), "初音ミク"),
        (varied("sks1 standing by door {n}"), "sks1"),
        (varied("ohwx standing by door {n}"), "ohwx"),
        (varied("a photo of sks dog"), "sks"),
        (varied("a portrait of [trigger] {n}"), "[trigger]"),
        ([*varied("ohwx"), "ohxw, hat"], "ohwx"),
        (varied("1girl"), None),
        (varied("score_9", "score_8_up"), None),
        (varied("best quality"), None),
        (varied("a woman"), None),
        (varied("anime girl {n}"), None),
        (varied("eine Frau mit {n} Hüten steht vor einem Haus"), None),
        (varied("hat {n}", "sks1"), None),
        (varied("ohwx")[:5] + varied("zyra")[5:], None),
        (["ohwx, hat"], None),
    ],
)
def test_inference(audit, captions, trigger):
    result = audit(captions)
    assert [(use.trigger, use.declared) for use in result.triggers] == [(trigger, False)] * bool(
        trigger
    )


def test_a_coined_word_that_is_not_inferred_gets_a_hint(audit):
    (reading,) = audit(varied("{n}", "sks1")).report["interpretation"].values()
    assert "--trigger sks1" in reading["notes"][-1]


def test_a_kohya_name_is_the_trigger_only_if_the_captions_bear_it_out(audit):
    captions = [f"{caption}, by zyra quell" for caption in varied()]
    meta = (borne_out := audit(in_folder("10_zyra quell person", captions))).report["meta"]
    assert (borne_out.lead_words, meta["trigger_source"]) == (("zyra quell",), "folder name")
    unused = audit(in_folder("10_zyra quell person", varied())).report
    assert unused["trigger"]["trigger"] is None
    assert findings(unused)["folder_name_unused"]["severity"] == "WARNING"


def test_each_kohya_concept_has_its_own_trigger_and_class_word(audit):
    dogs, cats = varied("ohwx dog", size=18)[:9], varied("zyra cat", size=18)[9:]
    result = audit(in_folder("5_ohwx dog", dogs) | in_folder("5_zyra cat", cats))
    assert result.lead_words == ("ohwx", "zyra", "dog", "cat")
    assert result.report["summary"] == {"critical": 0, "warning": 0}


def test_a_concept_with_no_trigger_is_not_failed_beside_one_that_has(audit):
    captions = in_folder("5_ohwx dog", varied("ohwx")) | in_folder(
        "1_scenery", varied(size=18)[10:]
    )
    assert audit(captions).report["summary"]["critical"] == 0
    assert audit(captions, trigger="ohwx").report["summary"]["critical"] == 1


def test_a_missing_trigger_is_owed_only_where_the_subject_is_known(audit):
    captions = in_folder("5_a", [*varied("ohwx"), "hat"]) | in_folder("5_b", varied("zyra"))
    assert [use.missing for use in audit(captions, trigger=["ohwx", "zyra"]).triggers] == [
        ["5_a/10"],
        [],
    ]
    loose = audit(list(captions.values()), trigger=["ohwx", "zyra"])
    assert [use.missing for use in loose.triggers] == [[], []]
    assert loose.report["trigger"]["missing_files"] == ["010"]


def test_a_term_is_fused_with_one_subject_of_several(audit):
    captions = varied("ohwx", "red collar", size=5) + varied("zyra", size=18)[5:]
    result = audit(captions, trigger=["ohwx", "zyra"])
    (row,) = result.report["df"]["primary"]
    assert (row["term"], row["severity"], row["subject"]) == ("red collar", "CRITICAL", "ohwx")
    assert row["by_trigger"] == {"ohwx": 1, "zyra": 0}
    assert result.flagged_terms() == {"red collar": ["000", "001", "002", "003", "004"]}


def test_a_declared_trigger_that_nothing_holds(audit):
    assert findings(audit(varied("ohwx"), trigger=["ohwx", "zyra"]).report)["trigger_unused"]


def test_typos_are_given_as_they_are_written(audit):
    captions = [*varied("Zyra Quell"), "ﬁne art, ZYRA Quel.", "zyraquell, hat", "zyra_quell, hat"]
    (use,) = audit(captions, trigger="Zyra Quell").triggers
    assert use.typos == [
        ("010", "ZYRA Quel"),
        ("011", "zyraquell"),
        ("012", "zyra_quell"),
    ]
    assert use.missing == ["010", "011"]


@pytest.mark.parametrize(
    ("triggers", "caption"),
    [
        (["Ron the dog"], "a fly on the dog"),
        (["tk"], "tj, hat"),
        (["sks1"], "sks1's hat"),
        (["redhead"], "a red head"),
        (["sks1", "sks2"], "sks3, hat"),
    ],
)
def test_what_no_repair_may_correct(audit, triggers, caption):
    captions = [text for trigger in triggers for text in varied(trigger)]
    assert not any(use.typos for use in audit([*captions, caption], trigger=triggers).triggers)


@pytest.mark.parametrize(
    ("captions", "place", "misplaced"),
    [
        ([*varied("ohwx"), "hat, ohwx"], "first", ["010"]),
        ([*(f"{text}, by ohwx." for text in varied()), "ohwx, hat"], "last", ["010"]),
        (varied("a photo of ohwx"), "mixed", []),
        (varied(), None, []),
    ],
)
def test_the_place_that_a_set_keeps_its_trigger_in(audit, captions, place, misplaced):
    (use,) = audit(captions, trigger="ohwx").triggers
    assert (use.place, use.misplaced) == (place, misplaced)


def test_a_trigger_in_an_unspaced_script(audit):
    captions = [f"小明戴着红色围巾在{place}" for place in "山海河湖桥"]
    report = audit(captions, trigger="小明").report
    assert report["trigger"]["coverage"] == 1
    assert severities(report) == {"红色围巾": "CRITICAL"}
    assert severities(audit(captions, trigger="小明", fuse="围巾").report) == {"红色": "CRITICAL"}


def test_a_trigger_with_no_word_is_refused(audit):
    with pytest.raises(UsageError, match="no letter or digit"):
        audit(varied(), trigger="***")


@pytest.mark.parametrize(
    ("a", "b", "distance"),
    [("sks1", "sks1", 0), ("sks", "sks1", 1), ("ohxw", "ohwx", 2), ("xsks1", "sks2", 2)],
)
def test_edit_distance(a, b, distance):
    assert edit_distance(a, b) == edit_distance(b, a) == distance
