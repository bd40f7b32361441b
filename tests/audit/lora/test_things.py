"""Common terms are flagged as things that a person can act on, and decisions are remembered."""

import json

import pytest
from support.lora_sets import findings, generate_set, varied

from recap.audit.lora.decisions import decisions_path, save_decisions, with_decisions
from recap.audit.lora.terms import TermTable
from recap.audit.reports.lora import lora_blocks
from recap.audit.reports.term import to_term
from recap.errors import UsageError
from recap.sample import Reason
from recap.settings.lora import LoraSettings
from recap.settings.repair import RepairSettings

FOODS = ["rice", "pasta", "stew", "fish", "salad", "curry", "soup", "beans", "pie"]
MEALS = [
    f"zorvik, a high-angle {'close ' * (n % 3 == 0)}view of a white "
    f"{['', 'ceramic ', 'oval '][n % 3]}plate with {food} and a side of {FOODS[n - 1]}."
    for n, food in enumerate(FOODS)
]


def flagged(result):
    return {term.thing: term.severity for term in result.terms if term.needs_fixing}


def test_things_lead_however_they_are_worded(audit):
    result = audit(MEALS, trigger="zorvik")
    assert flagged(result) == {"white plate": "CRITICAL", "high-angle view": "CRITICAL"}
    assert len(result.flagged_terms()["white plate"]) == len(MEALS)
    rows = {row["term"]: row for row in result.report["df"]["rows"]}
    assert (rows["side"]["severity"], rows["side"]["df"]) == ("INFO", len(MEALS))
    assert rows["view"]["subsumed_by"] == "high-angle view"


def test_fusing_a_thing_clears_its_fragments(audit):
    result = audit(MEALS, trigger="zorvik", fuse=["white plate", "high-angle view"])
    assert flagged(result) == {}


@pytest.mark.parametrize(
    ("clauses", "thing"),
    [
        (["The lighting is bright.", "It has bright lighting."], "bright lighting"),
        (["Her hair is blue.", "She has blue hair."], "blue hair"),
        (["It is on a brown tray.", "It is on a plastic tray."], "tray"),
        (["There is a cat.", "There is a cat.", "There is one cat."], "cat"),
    ],
)
def test_each_thing_is_flagged_once(audit, clauses, thing):
    captions = [f"{own}. {clauses[n % len(clauses)]}" for n, own in enumerate(varied())]
    assert flagged(audit(captions)) == {thing: "CRITICAL"}


def test_no_stopwords_flags_fragments_too(audit):
    assert "view" in flagged(audit(MEALS, trigger="zorvik", no_stopwords=True))


@pytest.mark.parametrize("seed", range(0, 80, 4))
def test_the_table_keeps_every_row_and_count(monkeypatch, tmp_path, audit, seed):
    options = generate_set(tmp_path, seed)
    ours = audit(tmp_path, **options).terms
    monkeypatch.setattr(TermTable, "_keep_things", lambda *_: None)
    plain = audit(tmp_path, **options).terms
    counted = sorted((term.term, term.df) for term in ours if term.views != ["claim"])
    assert counted == sorted((term.term, term.df) for term in plain)
    things = [term.thing for term in ours if term.needs_fixing]
    assert options.get("no_stopwords") or len(things) == len(set(things))


def test_a_json_caption_is_read_by_its_values(audit):
    captions = [json.dumps({"subject": text, "mood": "calm"}) for text in varied("sks1")]
    assert flagged(audit(captions, trigger="sks1")) == {"calm": "CRITICAL"}


def test_findings_name_their_captions_by_key(audit):
    captions = {"a = b": "sks1, hat", "c, (d)": "sks1, hat", "e": "Error: the request timed out."}
    result = audit(captions | {"f": None}, trigger="sks1")
    found = result.reasons_by_key()
    assert found["a = b"] == found["c, (d)"] == [Reason("fused", "hat"), Reason("identical")]
    assert (Reason("error_message") in found["e"], found["f"]) == (True, [Reason("no_caption")])
    assert findings(result.report)["error_message"]["severity"] == "CRITICAL"


def test_an_audit_follows_and_names_what_was_decided(make_set, audit):
    folder = make_set(varied("sks1", "red scarf", "hat"))
    save_decisions(folder, LoraSettings(trigger=("sks1",), fuse=("red scarf",)))
    result = audit(folder)
    assert flagged(result) == {"hat": "CRITICAL"}
    assert not result.report["meta"]["trigger_inferred"]
    shown = to_term(lora_blocks(result.report, LoraSettings()), width=200)
    assert '--trigger sks1 --fuse "red scarf"' in shown
    assert flagged(audit(folder, fuse="hat")) == {}


def test_flags_win_over_what_was_decided(tmp_path):
    save_decisions(tmp_path, LoraSettings(trigger=("sks1",), fuse=("red scarf", "hat")))
    settings = with_decisions(RepairSettings(trigger=("ohwx",), drop=("Red_scarf",)), tmp_path)
    assert (settings.trigger, settings.fuse) == (("ohwx",), ("hat",))
    assert with_decisions(settings, tmp_path) == settings


@pytest.mark.parametrize("content", [b"{", b"\xff", b'{"version": 9}', b'{"version":1,"fuse":3}'])
def test_decisions_that_cannot_be_read_are_named(make_set, audit, content):
    path = decisions_path(folder := make_set(varied()))
    path.parent.mkdir()
    path.write_bytes(content)
    with pytest.raises(UsageError, match=r"decisions\.json"):
        audit(folder)
