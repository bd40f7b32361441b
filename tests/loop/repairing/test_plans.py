import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recap import UsageError, repair, undo
from recap.text.diffs import carry_over, word_diff

CAPTIONS = ["The image shows a fox.", "The image shows a hare.", "The image shows an owl."]


@pytest.fixture
def planned(make_set, tmp_path):
    folder, path = make_set(CAPTIONS), tmp_path / "plan.json"
    repair(folder, text_only=True, trigger="sks", plan=path)
    return folder, path, json.loads(path.read_text())


def test_only_what_is_left_is_carried_out(planned, captions_in):
    folder, path, plan = planned
    assert captions_in(folder) == CAPTIONS
    assert plan["suggestions"][0]["after"] == "sks, a fox."
    plan["changes"][1]["after"] = "A brown hare."
    del plan["changes"][2], plan["suggestions"][1:]
    path.write_text(json.dumps(plan))
    repair(folder, apply=path)
    assert captions_in(folder) == ["sks, a fox.", "A brown hare.", CAPTIONS[2]]
    assert repair(folder, apply=path)["changed"] == 0
    assert repair(folder, text_only=True)["withheld"] == ["2"]
    undo(folder)
    assert captions_in(folder) == CAPTIONS


def test_a_caption_edited_since_the_plan_is_kept(planned, captions_in):
    folder, path, _ = planned
    (folder / "0.txt").write_text("Mine.")
    assert "since the plan" in repair(folder, apply=path)["skipped"]["0"]
    assert captions_in(folder) == ["Mine.", "sks, a hare.", "sks, an owl."]


def test_a_plan_as_an_editor_saves_it(planned, captions_in):
    folder, path, plan = planned
    text = json.dumps(plan | {"suggestions": []}, indent=2).replace("}\n  ]", "},\n  ]")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    repair(folder, apply=path)
    assert captions_in(folder) == ["A fox.", "A hare.", "An owl."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "Cannot read the plan"),
        ('{"recap_plan": 2}', "not a plan of version 1"),
        ('{"recap_plan": 1, "changes": [{"key": "0"}]}', "missing required field"),
        ('{"recap_plan": 1, "changes": [{"key": "../x", "before": "", "after": "a"}]}', "names no"),
    ],
)
def test_bad_plans(planned, captions_in, content, message):
    folder, path, _ = planned
    path.write_text(content)
    with pytest.raises(UsageError, match=message):
        repair(folder, apply=path)
    assert captions_in(folder) == CAPTIONS


def test_a_plan_overwrites_no_other_file(make_set):
    folder = make_set(CAPTIONS)
    with pytest.raises(UsageError, match="not a plan"):
        repair(folder, text_only=True, plan=folder / "0.txt")


def test_an_edit_carries_over_unless_it_overlaps():
    before = "A dog with a hat on a sofa."
    assert carry_over(before, "A dog on a sofa.", f"So, {before}") == "So, A dog on a sofa."
    assert carry_over(before, "A dog on a sofa.", "A dog with a cap on a sofa.") is None


TEXTS = st.text("ab ,.\n", max_size=30).map(str.strip)


@given(TEXTS, TEXTS)
def test_a_diff_holds_both_texts(before, after):
    pieces = word_diff(before, after)
    assert "".join(text for kind, text in pieces if kind != "added") == before
    assert "".join(text for kind, text in pieces if kind != "removed") == after
