"""recap beside caption-audit: the same results, but for the differences in docs/lora-checks.md."""

import json

import pytest
from support.lora_sets import disagreements, findings, generate_set, severities, varied, write_set

from recap.audit.lora import redundancy, terms


@pytest.mark.parametrize("seed", range(80))
def test_generated_sets_get_the_same_report(monkeypatch, tmp_path, audit, baseline, seed):
    monkeypatch.setattr(terms.TermTable, "_keep_things", lambda *_: None)  # see test_things.py
    options = generate_set(tmp_path, seed)
    ours = json.loads(json.dumps(audit(tmp_path, **options).report))
    assert disagreements(baseline(tmp_path, **options), ours) == []


def test_the_comparison_notices_a_difference(audit, baseline):
    theirs = baseline(varied("sks1", "red scarf"), trigger="sks1")
    assert disagreements(theirs, audit(varied("sks1", "red hat"), trigger="sks1").report)
    assert disagreements(
        baseline(varied("sks1"), trigger="sks1"),
        audit(varied("sks1", "hat"), trigger="sks1").report,
    )


def test_an_ordinary_word_is_not_a_typo(audit, baseline):
    captions = ["sks1, blue sky", "sks1, on a ski slope", "sks1, pale skin"]
    assert len(baseline(captions, trigger="sks1")["trigger"]["variants"]) == 3
    ours = audit(captions, trigger="sks1").report
    assert (ours["trigger"]["variants"], ours["summary"]["critical"]) == ([], 0)
    lacking = audit([*captions, "skis in the snow"], trigger="sks1")
    assert (lacking.report["trigger"]["variants"], lacking.triggers[0].typos) == ([], [])


def test_a_near_miss_beside_the_trigger_is_only_a_warning(audit, baseline):
    captions = [*varied("sks1"), "sks1, sks2"]
    assert baseline(captions, trigger="sks1")["summary"]["critical"] == 1
    assert audit(captions, trigger="sks1").report["summary"] == {"critical": 0, "warning": 1}
    assert audit([*varied("sks1"), "sks1, ss"], trigger="sks1").report["trigger"]["variants"] == []


@pytest.mark.parametrize(("trigger", "typo"), [("zyra quell", "zyra quel"), ("ohwx77", "ohw x77")])
def test_typos_of_several_words_are_found(audit, baseline, trigger, typo):
    captions = [*varied(trigger), f"{typo}, hat"]
    assert baseline(captions, trigger=trigger)["trigger"]["variants"] == []
    variants = audit(captions, trigger=trigger).report["trigger"]["variants"]
    assert [variant["token"] for variant in variants] == [typo]


def test_the_trigger_is_inferred_from_the_first_field(audit, baseline):
    captions = varied("tk", "1girl")
    assert baseline(captions)["trigger"]["trigger"] == "1girl"
    assert audit(captions).report["trigger"]["trigger"] == "tk"


def test_a_common_word_is_not_taken_for_a_trigger(audit, baseline):
    captions = [f"a flower, {caption}, the center is pale" for caption in varied()]
    assert baseline(captions)["meta"]["trigger_inferred"]
    ours = audit(captions).report
    assert (ours["trigger"]["trigger"], ours["meta"]["trigger_inferred"]) == (None, False)


def test_a_set_with_no_trigger_is_not_failed_for_it(audit, baseline):
    assert baseline(varied()) is None
    assert audit(varied()).report["summary"] == {"critical": 0, "warning": 0}


def test_a_set_may_have_several_triggers(audit, baseline):
    captions = varied("ohwx") + varied("zyra")
    assert baseline(captions, trigger=["ohwx", "zyra"])["trigger"]["coverage"] == 0.5
    assert audit(captions, trigger=["ohwx", "zyra"]).report["trigger"]["coverage"] == 1


def test_files_of_one_name_in_two_folders_stay_apart(audit, baseline):
    captions = {"x/1": "sks1, hat", "y/1": "sks1, boots"}
    assert baseline(captions, trigger="sks1", recursive=True)["pairing"]["captions"] == 1
    rows = audit(captions, trigger="sks1", recursive=True).report["df"]["rows"]
    assert rows[-1]["files"] == ["x/1", "y/1"]


@pytest.mark.parametrize(
    ("sentence", "term"),
    [
        ("{} в красном шарфе на {}", "в красном шарфе"),
        ("{} με κόκκινο κασκόλ {}", "με κόκκινο κασκόλ"),
        ("{} लाल दुपट्टा {}", "लाल दुपट्टा"),
        ("{} 빨간 스카프 {}", "빨간 스카프"),
        ("{}戴着红色围巾的{}", "红色围巾"),
        ("{}が赤いマフラーを{}", "赤いマフラー"),
        ("{}ผ้าพันคอสีแดง{}", "ผ้าพันคอสีแดง"),
    ],
)
def test_words_and_phrases_are_seen_in_other_scripts(audit, baseline, sentence, term):
    captions = [f"sks1, {sentence.format(n, n + 50)}" for n in range(10)]
    assert severities(baseline(captions, trigger="sks1")) == {}
    assert severities(audit(captions, trigger="sks1").report) == {term: "CRITICAL"}


def test_a_fragment_of_several_things_is_not_critical(audit, baseline):
    things = ["plate", "cup", "wall", "door", "shirt"]
    captions = [f"sks1 near a white {thing}" for thing in things]
    assert severities(baseline(captions, trigger="sks1"))["near a white"] == "CRITICAL"
    assert set(severities(audit(captions, trigger="sks1").report).values()) == {"INFO"}


def test_a_refusal_is_critical(audit, baseline):
    captions = [*varied("sks1"), "sks1, I'm sorry, but I can't describe this image."]
    assert baseline(captions, trigger="sks1")["summary"]["critical"] == 0
    assert findings(audit(captions, trigger="sks1").report)["refusal"]["keys"] == ["010"]


def test_dress_is_a_thing(audit, baseline):
    captions = varied("sks1", "blue dress")
    assert "blue dress" not in severities(baseline(captions, trigger="sks1"))
    assert severities(audit(captions, trigger="sks1").report) == {"blue dress": "CRITICAL"}


def test_underscores_and_spaces_spell_one_term(audit, baseline):
    captions = varied("sks1", "blue_hair")[:5] + varied("sks1", "blue hair")[5:]
    assert severities(baseline(captions, trigger="sks1")) == {
        "blue_hair": "INFO",
        "blue hair": "INFO",
    }
    assert severities(audit(captions, trigger="sks1").report) == {"blue hair": "CRITICAL"}


@pytest.mark.parametrize(
    ("written", "fuse"), [("blue_hair", "blue hair"), ("blue hair", "blue_hair")]
)
def test_fuse_matches_either_spelling(audit, baseline, written, fuse):
    captions = varied("sks1", written)
    assert baseline(captions, trigger="sks1", fuse=fuse)["summary"]["critical"] == 1
    table = audit(captions, trigger="sks1", fuse=fuse).report["df"]
    assert (table["primary"], [(r["term"], r["df"]) for r in table["intended"]]) == (
        [],
        [(written, 10)],
    )


def test_trainer_syntax_is_understood(audit, baseline):
    captions = varied("[trigger] ||| {red|green} hat")
    assert baseline(captions, trigger="sks1")["trigger"]["present"] == 0
    ours = audit(captions, trigger="sks1").report
    assert ours["trigger"]["present"] == 10
    assert set(severities(ours)) == {"red", "green", "hat"}


def test_other_layouts_are_read(tmp_path, audit, baseline):
    write_set(tmp_path / "10_sks1 woman", varied("sks1"))
    assert baseline(tmp_path, trigger="sks1") is None
    assert audit(tmp_path, trigger="sks1").report["pairing"]["captions"] == 10


def test_masks_and_notes_are_not_samples_and_other_formats_are(tmp_path, audit, baseline):
    write_set(tmp_path, {"a": "sks1, hat", "a-masklabel": None})
    write_set(tmp_path, {"b": "sks1, boots", "README": "My set"}, images=False)
    (tmp_path / "b.avif").touch()
    assert len(baseline(tmp_path, trigger="sks1")["pairing"]["findings"]) == 2
    assert audit(tmp_path, trigger="sks1").report["pairing"]["findings"] == []


def test_trainer_findings_count_in_the_summary(audit, baseline):
    captions = [f"{caption}\nsks1" for caption in varied("sks1")]
    assert baseline(captions, trigger="sks1")["summary"]["warning"] == 0
    assert audit(captions, trigger="sks1").report["summary"] == {"critical": 0, "warning": 1}


def test_long_lists_are_cut_short(monkeypatch, audit, baseline):
    monkeypatch.setattr(redundancy, "MOST_PAIRS", 20)
    monkeypatch.setattr(redundancy, "_SAMPLE", 5)
    monkeypatch.setattr(terms, "MOST_FILES", 3)
    shared = " ".join(f"word{n}" for n in range(30))
    captions = [f"sks1 {shared} own{n}" for n in range(10)]
    assert len(baseline(captions, trigger="sks1")["redundancy"]["near"]) == 45
    ours = audit(captions, trigger="sks1").report
    assert (len(ours["redundancy"]["near"]), ours["redundancy"]["near_complete"]) == (5, False)
    assert [len(group) for group in ours["redundancy"]["near_groups"]] == [10]
    assert "over 20 pairs" in findings(ours)["near_duplicates"]["message"]
    assert {(row["df"], len(row["files"])) for row in ours["df"]["rows"]} == {(10, 3)}
