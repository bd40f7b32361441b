import re

import polars as pl
import pytest

from recap.text.defects import is_cut_off, is_empty, is_refusal
from recap.text.faults import FAULTS
from recap.text.repeats import is_loop

PATTERNS = {name: f.pattern for name, f in FAULTS.items() if f.pattern and not f.check}

CASES = {
    "Things:\n- a dog\n- a cat": {"list"},
    "1. A dog runs. 2. A cat sits.": {"list"},
    "A **red** car.": {"markdown"},
    "## Subject\nA car.": {"markdown"},
    "Sure! Here is a caption: a dog.": {"preamble"},
    "I'm sorry, I can't help with that.": {"refusal"},
    "I cannot describe this image.": {"refusal"},
    "Please provide the image.": {"refusal"},
    "As an AI, I have no eyes.": {"refusal"},
    "A dog sits on a mat. The overall": {"cut_off"},
    "A dog sits next to a": {"cut_off"},
    "A dog runs. In the background,": {"cut_off"},
    'A card reading "I\'m sorry"': set(),
    "Sorry written in sand": set(),
    "1girl, solo, :d, blue_hair,": set(),
    "A dog on a mat": set(),
    "A dog sits. The sky is blue": set(),
    "a soldier with a helmet on": set(),
    "a desk with a tv near by": set(),
    "A jersey marked #1, 2 x 3 * 4": set(),
    "A block with the letter A": set(),
}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_re_and_polars_find_the_same_defects(text, expected):
    assert {name for name, p in PATTERNS.items() if re.search(p, text)} == expected
    series = pl.Series([text])
    assert {name for name, p in PATTERNS.items() if series.str.contains(p).item()} == expected
    assert is_refusal(text) == ("refusal" in expected)
    assert is_cut_off(text) == ("cut_off" in expected)


@pytest.mark.parametrize(
    "text", ["white, black, " * 40, "A dog on a mat. " + "It is red. " * 5, "A cat " + "!" * 30]
)
def test_loops(text):
    assert is_loop(text)


@pytest.mark.parametrize(
    "text",
    [
        "A very, very long road.",
        'A banner reading "go go go go go".',
        "blue_hair, blue_eyes, blue_dress, blue_skirt, blue_sky, blue_background, blue_bow",
    ],
)
def test_not_loops(text):
    assert not is_loop(text)


def test_empty():
    assert [is_empty(text) for text in ("", "!!!!!!", "猫")] == [True, True, False]
