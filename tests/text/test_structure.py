import pytest

from recap.text.grammar import article
from recap.text.structure import edit_once_each


@pytest.mark.parametrize(
    ("caption", "marked"),
    [
        (
            "A potter shapes a\ntall vase on the\nbench.",
            "@A potter shapes a\ntall vase on the\nbench.",
        ),
        ("A potter shapes\nvases by a window.", "@A potter shapes\nvases by a window."),
        ("A dog runs.\n\nIt is brown.", "@A dog runs.\n\nIt is brown."),
        ("A dog runs.\r\nA puppy plays.\r\n", "@A dog runs.\r\n@A puppy plays.\r\n"),
        ("a dog on grass\na puppy outdoors", "@a dog on grass\n@a puppy outdoors"),
        ("1girl, hat, solo\nsmile, hat, sky", "@1girl, hat, solo\n@smile, hat, sky"),
        ("1girl, hat, solo,\nsmile, bag, sky", "@1girl, hat, solo,\nsmile, bag, sky"),
        ('{\n"id": "7",\n"text": "A dog runs."\n}', '{\n"id": "7",\n"text": "@A dog runs."\n}'),
    ],
)
def test_each_text_that_a_trainer_may_read_is_edited_once(caption, marked):
    assert edit_once_each(caption, "@{}".format) == marked


def test_articles_go_by_sound():
    for words in ("uninhabited", "hour", "SUV", "8-ball", "L-shaped", "éclair", "1800s", "usher"):
        assert article(words) == "an"
    for words in ("unicorn", "one-eyed", "European", "U-shaped", "utensil", "house", "1"):
        assert article(words) == "a"
