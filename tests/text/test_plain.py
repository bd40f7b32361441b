import pytest

from recap.text.plain import plain_prose
from recap.text.special_tokens import without_thinking


@pytest.mark.parametrize(
    ("reply", "prose"),
    [
        ('Sure! Here is a caption:\n\n"A dog on a red sofa."', "A dog on a red sofa."),
        ("**Caption:** A dog.\n\nLet me know if you need more!", "A dog."),
        ("A cat. TEXT: None", "A cat."),
        ("A cat.\nText: N/A", "A cat."),
        ('A shop.\nTEXT: "OPEN"', 'A shop. The text reads "OPEN".'),
        ("1. A dog runs.\n2. The sky is blue.", "A dog runs. The sky is blue."),
        ("1. A dog runs. 2. The sky is blue.", "A dog runs. The sky is blue."),
        ("A desk with:\n- A lamp\n- Two pens", "A desk with a lamp, two pens."),
        ("**Subject:** a girl\n**Hair:** Long and red", "A girl. Hair: long and red."),
        ("**Jeep**:\n- Parked on grass.", "Jeep: parked on grass."),
        ("- **Hair:** It is red.\n- **Pose:** She sits.", "The hair is red. She sits."),
        ("- **Top left:** There is a cup.", "In the top left, there is a cup."),
        ("# Overview\nA *black* cat.\n\n---\n\nIt sleeps.", "A black cat. It sleeps."),
        ("```\nA cat on a mat.\n```", "A cat on a mat."),
        ("A dog on\na red sofa.", "A dog on a red sofa."),
        ("A [tower](https://example.com/a) at dusk.", "A tower at dusk."),
    ],
)
def test_scaffolding_goes(reply, prose):
    assert plain_prose(reply) == prose
    assert plain_prose(prose) == prose


@pytest.mark.parametrize(
    "text",
    [
        'A card reading "I\'m sorry"',
        'A sign with "**SALE**" on it.',
        r"saber \(fate\), blue_hair, :d, {a|b}, [trigger], __colors__ ||| solo",
        "Star Wars: a poster with two droids",
        "Here is a dog.",
        "",
    ],
)
def test_plain_text_stays(text):
    assert plain_prose(text) == text


def test_an_echoed_instruction_goes():
    instruction = "Write a caption for this image. Use no lists at all."
    assert plain_prose("Write a caption for this image. A cat.", instruction) == "A cat."


def test_thinking():
    assert without_thinking("hmm</think>A cat.") == "A cat."
    assert without_thinking("<think>a</think>\nA cat.") == "A cat."
    assert without_thinking("<think>hmm") is None
