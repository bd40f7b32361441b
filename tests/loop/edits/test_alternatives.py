import pytest

from recap.loop.edits.alternatives import replace_term


@pytest.mark.parametrize(
    ("caption", "term", "option", "expected"),
    [
        (
            "A hen in bright lighting.",
            "bright lighting",
            "direct sunlight",
            "A hen in direct sunlight.",
        ),
        ("A hen. Soft, even lighting.", "soft lighting", "window light", "A hen. Window light."),
        ("tk, soft_lighting, hat", "soft_lighting", "window light", "tk, window_light, hat"),
        (
            "A hen. The lighting is bright and even.",
            "bright lighting",
            "direct sunlight",
            "A hen. The lighting is direct sunlight.",
        ),
        ("The lighting is bright but cold.", "bright lighting", "direct sunlight", None),
        (
            "On a plain background.",
            "plain background",
            "orange background",
            "On an orange background.",
        ),
        (
            "The background is plain.",
            "plain background",
            "white background",
            "The background is white.",
        ),
        ('{"light": "soft lighting"}', "soft lighting", "neon light", '{"light": "neon light"}'),
        ("In a black and blue dress.", "blue dress", "red dress", None),
    ],
)
def test_a_stock_phrase_is_replaced_whole_or_not_at_all(caption, term, option, expected):
    assert replace_term(caption, term, option) == (expected or caption)
