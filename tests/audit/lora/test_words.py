import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recap.audit.lora.checks import audit_lora
from recap.audit.lora.words import find_term, segments, words
from recap.audit.reports.lora import lora_blocks, lora_comparison_blocks
from recap.settings.lora import LoraSettings

PIECES = [
    *"ab1_-'’,.;|{}:\\()[] \n",
    "ohwx",
    "[trigger]",
    "|||",
    "É",
    "я",
    "红",
    "の",
    "ー",
    "ก",
    "ั",
    "ﬁ",
    "İ",
]
captions = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blue_Hair, close-up; it’s", ["blue_hair", "close-up", "it's"]),
        (r"saber \(fate\) ;;; :d", ["saber", "fate", "d"]),
        ("ｓｋｓ１、赤いマフラー", ["sks1", "赤", "い", "マフラー"]),
        ("लाल दुपट्टा", ["लाल", "दुपट्टा"]),
    ],
)
def test_words(text, expected):
    assert list(words(text)) == expected


@pytest.mark.parametrize(
    ("caption", "term", "found"),
    [
        ("A Red  scarf, red_scarf", "red scarf", ["Red  scarf", "red_scarf"]),
        ("blue hair", "blue_hair", ["blue hair"]),
        ("red, scarf. Red. Scarf {red|scarf}", "red scarf", []),
        ("blue_hair, hairy, red-hair", "hair", []),
        ("sks, woman", "sks, woman", ["sks, woman"]),
        ("戴着红色围巾。", "围巾", ["围巾"]),
        ("anything", "", []),
    ],
)
def test_find_term(caption, term, found):
    assert [caption[start:end] for start, end in find_term(caption, term)] == found


@given(captions)
def test_segments_hold_all_the_words(text):
    assert tuple(word for segment in segments(text) for word in words(segment)) == words(text)


@settings(max_examples=150)
@given(st.lists(captions, min_size=1, max_size=6), st.sampled_from([(), ("ohwx",), ("a_b", "红")]))
def test_any_text_gives_a_report(texts, triggers):
    options = LoraSettings(trigger=triggers, fuse=("b a",))
    audit = audit_lora(zip("abcdef", texts, strict=False), options)
    report = json.loads(json.dumps(audit.report, allow_nan=False))
    assert all(len(row["files"]) == row["df"] <= len(texts) for row in report["df"]["rows"])
    assert all(len(use.keys_with) <= len(texts) for use in audit.triggers)
    assert lora_blocks(report, options)
    assert lora_comparison_blocks([report, report], options)
