import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.plain_surface import plain_units

from recap.text.units import blank, split_lead, units

TRICKY = "aZ9 _'’“—\u0301\u093eकΣİßﬁ①猫😀\ufe0f\n-\x1c\x00"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's a 'red' dog's-eye view", ["it's", "a", "red", "dog's", "eye", "view"]),
        ("blue_hair, 1girl", ["blue", "hair", "1girl"]),
        ("woman’s “café”", ["woman's", "café"]),
        ("cafe\u0301 ＦＵＬＬ", ["café", "full"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("rock''n 'tis ❤\ufe0f", ["rock", "n", "tis"]),
        ("bad\udc92byte", ["bad", "byte"]),
        ("!!!", []),
    ],
)
def test_units(text, expected):
    assert units(text) == expected


@settings(max_examples=500)
@given(st.text(TRICKY, max_size=12) | st.text(max_size=12))
def test_units_equal_a_character_by_character_reading(text):
    assert units(text) == plain_units(text)


@given(st.lists(st.text(TRICKY, max_size=6), max_size=5))
def test_no_unit_reaches_into_the_next_text(texts):
    data, sizes = blank(texts)
    start = 0
    for text, size in zip(texts, sizes, strict=True):
        assert data[start : start + size].decode().split() == units(text)
        start += size + 1


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("sks woman, a red coat", "a red coat"),
        ("SKS, Woman: The image shows", "The image shows"),
        ("ron_the_dog sleeping", "sleeping"),
        ("sks", ""),
        ("sks1 on a sofa", "sks1 on a sofa"),
        ("sks's hat", "sks's hat"),
        ("a sks woman", "a sks woman"),
    ],
)
def test_only_a_leading_trigger_is_set_aside(text, rest):
    lead, left = split_lead(text, ("sks", "woman", "Ron the dog"))
    assert (lead + left, left) == (text, rest)
