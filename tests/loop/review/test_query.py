import pytest
from hypothesis import given
from hypothesis import strategies as st

from recap.loop.review.query import parse_query
from recap.sample import Sample

CAPTIONS = {
    "a": "A cat in a red scarf.",
    "b": "scattered leaves, red, scarf, ^_^",
    "c": "Cat and dog, blue_hair",
    "d": "",
}


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("", "abcd"),
        ("cat", "ac"),
        ("cat red", "a"),
        ("cat AND not red", "c"),
        ("dog or leaves and red", "bc"),
        ("(dog or leaves) and red", "b"),
        ("not (cat or red)", "d"),
        ('"red scarf"', "a"),
        ('"blue hair"', "c"),
        ('"and"', "c"),
        ("^_^", "b"),
        ("file:B", "b"),
        ("cat and (not", "ac"),
        ('"red sc', ""),
    ],
)
def test_a_filter_takes_whole_words(query, keys):
    test = parse_query(query)
    assert "".join(key for key, text in CAPTIONS.items() if test(Sample(key, text))) == keys


@given(st.lists(st.sampled_from(["cat", "and", "or", "not", "(", ")", '"', "red"]), max_size=12))
def test_whatever_is_typed_is_a_filter(tokens):
    assert parse_query(" ".join(tokens))(Sample("a", "cat")) in (True, False)
