import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recap.loop.edits import reasons
from recap.loop.edits.text import edit_text
from recap.text.frames import opens_with_frame

FRAMES = {
    "The image shows a man.": "A man.",
    "Features a man in a hat.": "A man in a hat.",
    "Appears to be a news broadcast.": "A news broadcast.",
    "In this image we can see a dog on the floor.": "A dog on the floor.",
    "In the image, there is a cake.": "A cake.",
    "A cat. In the background of the image, we can see a dog.": "A cat. In the background, a dog.",
    "The image shows that a dog is sleeping.": "A dog is sleeping.",
    "The image is a watercolor of a fox.": "A watercolor of a fox.",
    "This oil painting depicts a fox.": "An oil painting of a fox.",
    "The black and white image captures a man.": "A black and white image of a man.",
    "The image is a close-up of a bee and features a rose.": "A close-up of a bee, with a rose.",
    "The image depicts a serene scene of a lake.": "A lake.",
    "The scene takes place in a kitchen, where a man cooks.": "In a kitchen, a man cooks.",
    "The main subject of the image is a fox.": "A fox.",
    "The man in the image is bald.": "The man is bald.",
    "A road. Two cars can be seen behind it.": "A road. Two cars are behind it.",
    "A road. The image also features a bus.": "A road. A bus.",
    "The image shows iPhone cases.": "iPhone cases.",
    "The image shows sks1 in a hat.": "sks1 in a hat.",
    "ohwx man, In this image, a man sits.": "ohwx man, a man sits.",
    "[trigger] The image shows a woman.": "[trigger] A woman.",
    "The image shows a dog.\nThe image shows a puppy.": "A dog.\nA puppy.",
    "The image shows a dog.\n\nIt is brown.": "A dog. It is brown.",
}
HEDGES = {
    "A dog that appears to be wet.": "A dog that is wet.",
    "Two men seem to be talking.": "Two men are talking.",
    "A box that seems to carry a label.": "A box that carries a label.",
    "A man in what appears to be an office.": "A man in an office.",
    "A possibly old tower.": "An old tower.",
    "A field. The sky might be cloudy.": "A field. The sky is cloudy.",
}
FILLER = {
    "A dog that adds charm to the scene.": "A dog.",
    "A red vase, adding a touch of elegance, sits on a desk.": "A red vase sits on a desk.",
    "A lake. The overall mood is peaceful and calm.": "A lake.",
    "A lake. The mood is calm, with a boat at the pier.": "A lake. A boat at the pier.",
    "A man on a bench, possibly waiting for someone.": "A man on a bench.",
    "A desk. A small brass lamp adds a cozy touch.": "A desk. A small brass lamp.",
    "A desk. Additionally, there is a lamp.": "A desk. There is a lamp.",
}
REPEATS = {
    "white, black, " * 40: "white, black,",
    "A cat on a mat on a mat on a mat on a mat.": "A cat on a mat.",
    "A desk, a pen, a cup, a key, a cup, a pen, a key, a pen.": "A desk, a pen, a cup, a key.",
    "A dog runs. A dog runs. A dog ru": "A dog runs.",
    r"tk, blue_hair, :d, blue hair, saber \(fate\)": r"tk, blue_hair, :d, saber \(fate\)",
    "tk, hat ||| smile, hat, smile": "tk, hat ||| smile, hat",
}
ENDINGS = {
    "A dog sits on a mat. The overall": "A dog sits on a mat.",
    "A dog sits. A red ball lies next to the": "A dog sits. A red ball lies.",
    "a woman in a red dress and a": "a woman in a red dress",
}
SCAFFOLDING = {
    "**Subject:** A dog.\n**Background:** Green grass.": "A dog. The background is green grass.",
    "Sure! Here is a caption: A dog.": "A dog.",
    "hmm</think>A cat.": "A cat.",
    "A bus on a road. Answer: The bus is on a road.": "A bus on a road.",
}
UNTOUCHED = [
    "A watercolor of a fox.",
    "a photo of sks dog \n",
    "The photo on the wall shows a ship.",
    "A framed photo hangs on a wall. The photo shows a ship.",
    "A hall. The painting shows a horse.",
    'A sign reading "The image shows a dog, possibly".',
    'A card reading "I\'m sorry"',
    "A girl posing in the photo booth.",
    "A chef creating a colorful display.",
    "A man making a face, giving a thumbs up, adding salt to a pan.",
    "A lamp, creating a warm glow.",
    "A red car and a blue bus. A blue car.",
    "The man looks at the cat, and the cat looks at the man.",
    "One wears a red cap, black pants, and a vest, while one wears a hat, black pants, and a vest.",
    "A street. The atmosphere is foggy.",
    "A dog runs.\n\nA dog plays with a ball.",
    "1girl, solo, {a|b}, [trigger], :d, blue_hair ;;; smile",
    "一只猫坐在垫子上。",
    "The image shows",
    "",
]
KINDS = [
    (FRAMES, reasons.FRAME),
    (HEDGES, reasons.HEDGE),
    (FILLER, reasons.FILLER),
    (REPEATS, reasons.REPEAT),
    (ENDINGS, reasons.CUT_OFF),
    (SCAFFOLDING, reasons.SCAFFOLDING),
]


@pytest.mark.parametrize(
    ("caption", "repaired", "reason"),
    [(old, new, reason) for cases, reason in KINDS for old, new in cases.items()],
)
def test_repair(caption, repaired, reason):
    assert edit_text(caption) == (repaired, (reason,))
    assert edit_text(repaired) == (repaired, ())


@pytest.mark.parametrize("caption", UNTOUCHED)
def test_no_finding_no_change(caption):
    assert edit_text(caption) == (caption, ())


@pytest.mark.parametrize(
    ("caption", "repaired"),
    [
        ("A fork on a bowl, suggesting that a guest is about to eat.", "A fork on a bowl."),
        (
            "A bird with a fruit, possibly a berry, sits on a rail.",
            "A bird with a fruit sits on a rail.",
        ),
        ("A panda. There are no other animals or people.", "A panda."),
        ("A bakery, creating a welcoming ambiance for customers.", "A bakery."),
        (
            "A sink. The room has a cozy atmosphere, and the light is dim.",
            "A sink. The light is dim.",
        ),
        (
            "A ship. The sky is gray, suggesting an overcast day.",
            "A ship. The sky is gray on an overcast day.",
        ),
        ("A table. The lighting suggests it's daytime.", "A table. It is daytime."),
        ("A home, as indicated by the presence of a couch.", "A home, with a couch."),
        ("A cat, focusing on its green eyes.", "A cat, focusing on its green eyes."),
        ("A lamp, creating long shadows.", "A lamp, creating long shadows."),
        ('A door, indicating "EXIT".', 'A door, indicating "EXIT".'),
        ("A dog. The sky is overcast, suggesting a cloudy day.", "A dog. The sky is overcast."),
        ("A bar. The presence of a cat adds to the mood.", "A bar. There is a cat."),
        ('A sign reads "Tea," suggesting a cafe.', 'A sign reads "Tea".'),
        ("A cat looks up, as if it wants food.", "A cat looks up."),
        ("A woolly sheep, as indicated by the texture and color.", "A woolly sheep."),
        ("A pen. There are no animals, but there is a man.", "A pen. There is a man."),
        (
            "There's a glass on the table, possibly for a drink, a fork, and a cup.",
            "There's a glass on the table, a fork, and a cup.",
        ),
        ("A skier. The scene captures the thrill of skiing.", "A skier."),
        ("A cake on a surface, which could be a desk.", "A cake on a surface."),
        ("A cake. The surface is not clear, but it appears to be a table.", "A cake."),
    ],
)
def test_a_caption_of_our_own_also_loses_guesses_and_absences(caption, repaired):
    assert edit_text(caption, freely=True)[0] == repaired
    assert edit_text(repaired, freely=True) == (repaired, ())


def test_kept_terms_survive_in_their_own_spelling():
    caption = "The image shows ohwx. The mood is Dreamy_Vibe, creating a calm atmosphere."
    assert edit_text(caption, ["ohwx", "dreamy vibe"])[0] == "ohwx. The mood is Dreamy_Vibe."
    assert edit_text("A cat. The mood is calm.", ["calm"])[1] == ()


def test_variants_that_each_carry_the_trigger_stay_apart():
    caption = "sks, the image shows a dog.\n\nsks, a puppy."
    assert edit_text(caption, ["sks"])[0] == "sks, a dog.\n\nsks, a puppy."


THINGS = ["kettle", "zebra", "lantern", "violin", "canoe"]
OPENINGS = ["The image shows a {}", "In this photo, we can see a {}", "Features a {}", "A {}"]
SENTENCES = [
    "A {} can be seen on the left side of the image",
    "The {} appears to be old",
    "Overall, the mood is calm, with a {} nearby",
    "The {} adds charm to the scene",
    'A {} marked "it seems to be"',
]
TAILS = [
    "",
    ", adding a touch of warmth",
    ", possibly near a {}",
    ", creating a cozy mood for the {}",
]


@st.composite
def captions(draw):
    shapes = [draw(st.sampled_from(OPENINGS)), *draw(st.lists(st.sampled_from(SENTENCES)))]
    text = " ".join(shape + draw(st.sampled_from(TAILS)) + "." for shape in shapes)
    return text.format(*(draw(st.sampled_from(THINGS)) for _ in range(text.count("{}"))))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(captions())
def test_every_thing_survives_and_a_second_pass_finds_nothing(caption):
    repaired, _ = edit_text(caption)
    assert [thing in repaired for thing in THINGS] == [thing in caption for thing in THINGS]
    assert ('"it seems to be"' in repaired) == ('"it seems to be"' in caption)
    assert not opens_with_frame(repaired)
    assert edit_text(repaired) == (repaired, ())


PIECES = [
    *'.,:?"*#|\n-',
    " ",
    " ",
    "The image shows ",
    "a ",
    "dog",
    "1. ",
    "adding ",
    "mood ",
    "|||",
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_any_text_gets_a_caption_back(text):
    repaired, why = edit_text(text)
    assert repaired.strip() if why else repaired == text
