import json
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recap.audit.surface.flags import flag_captions
from recap.loop.edits.text import edit_text
from recap.text.faults import FAULTS
from recap.text.frames import opens_with_frame

FRAMES = {
    "The image shows a man.": "A man.",
    "Features a man in a hat.": "A man in a hat.",
    "Appears to be a news broadcast.": "What appears to be a news broadcast.",
    "The image likely shows a church.": "What appears to be a church.",
    "This looks like a church.": "What looks like a church.",
    "In this image we can see a dog on the floor.": "A dog on the floor.",
    "In the image, there is a cake.": "A cake.",
    "In the center of the image, we can see a dog.": "In the center, a dog.",
    "The image shows that a dog is sleeping.": "A dog is sleeping.",
    "The image is a watercolor of a fox.": "A watercolor of a fox.",
    "This oil painting depicts a fox.": "An oil painting of a fox.",
    "The black and white image captures a man.": "A black and white image of a man.",
    "The image is in black and white and shows a man.": "A black and white image of a man.",
    "The image is a close-up of a bee and features a rose.": "A close-up of a bee, with a rose.",
    "The scene takes place in a kitchen, where a man cooks.": "In a kitchen, a man cooks.",
    "The main subject of the image is a fox.": "A fox.",
    "The man in the image is bald.": "The man is bald.",
    "The image shows iPhone cases.": "iPhone cases.",
    "The image shows sks1 in a hat.": "sks1 in a hat.",
    "ohwx man, In this image, a man sits.": "ohwx man, a man sits.",
    "zorvik,The image shows a dog.": "zorvik,a dog.",
    "zorvik, outdoors, solo, The image shows a dog.": "zorvik, outdoors, solo, a dog.",
    "zorvik. This photo depicts a dog.": "zorvik. A dog.",
    "[trigger] The image shows a woman.": "[trigger] A woman.",
    "The image shows a dog.\nThe image shows a puppy.": "A dog.\nA puppy.",
    "The image shows a dog.\n\nIt is brown.": "A dog.\n\nIt is brown.",
    "The image shows a\ntall vase on the\nbench.": "A\ntall vase on the\nbench.",
    '{"a": "The image shows a \\"cat\\".",\n "n": 1.50}': '{"a": "A \\"cat\\".",\n "n": 1.50}',
}
FILLER = {
    "A red vase, adding a touch of elegance, sits on a desk.": "A red vase sits on a desk.",
    "A desk with a lamp, creating a warm and cozy atmosphere.": "A desk with a lamp.",
    "A lake. The overall mood is peaceful and calm. A boat.": "A lake. A boat.",
}
REPEATS = {
    "white, black, " * 40: "white, black,",
    "A cat on a mat on a mat on a mat on a mat.": "A cat on a mat.",
    "A big dog runs. A big dog runs. A big dog ru": "A big dog runs.",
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
    'Caption: "A dog on a red sofa."\n\nLet me know if you need more!': "A dog on a red sofa.",
    "a **red** car\na **blue** bus": "a red car\na blue bus",
    "Sports car:\n- Paint: red\n- Doors: two": "Sports car. Paint: red, doors: two.",
    "Red sports car:\n- two doors\n- a spoiler": "Red sports car: two doors, a spoiler.",
}
SPECIAL_TOKENS = {
    "</s><s>A heron stands.</s><pad><pad>": "A heron stands.",
    "A heron<|im_end|>": "A heron",
    "<|begin_of_box|>A heron<|end_of_box|>.": "A heron.",
    "<answer>A heron.</answer>": "A heron.",
    "hmm</think>A cat.": "A cat.",
    "◁think▷It has legs.◁/think▷A heron.": "A heron.",
    "<|channel>thought\nIt has legs.<channel|>A heron.": "A heron.",
    "<|im_start|>user\nDescribe it.<|im_end|>\n<|im_start|>assistant\nA heron.": "A heron.",
    "AĠheronĠstands": "A heron stands",
    "▁A▁heron▁stands": "A heron stands",
    "arafed man in a suit": "man in a suit",
    "there is an arafed man": "there is a man",
    "<sks> dog <unk> on a rug": "<sks> dog on a rug",
}
UNTOUCHED = [
    "A watercolor of a fox.",
    "a photo of sks dog \n",
    "The photo on the wall shows a ship.",
    "On the wall, the picture shows a ship.",
    "A framed photo hangs on a wall. The photo shows a ship.",
    'A sign reading "The image shows a dog, possibly".',
    'A card reading "I\'m sorry"',
    "A potter shapes a\ntall vase on the\nbench by a window.",
    "A diver enters a pool, creating a splash, while a coach looks on.",
    "A tap has wet edges, suggesting it is running.",
    "Stones arranged in a way that suggests movement, with moss between them.",
    "The scene captures the thrill of street cooking.",
    "The scene appears to be during sunset, with long shadows.",
    "The image is blurry and dark.",
    "The image shows how a pump works.",
    "The image shows no people.",
    "The image is a close-up and focuses on a bee.",
    "A possibly uninhabited island",
    "A building that appears to be a church.",
    "A lamp, creating a warm glow.",
    "A street. The atmosphere is foggy.",
    "A man. He wears a cap. A boy. He wears a cap.",
    "A dog sits. The two swans are",
    "A dog sits. A woman is holding a",
    "a portrait, detailed facial features",
    "A dog runs.\n\nA dog plays with a ball.",
    "1girl, solo, {a|b}, [trigger], :d, blue_hair ;;; smile",
    "<s0><s1> at Ġgantija, beside a carafe",
    "<think>It has legs",
    "The user wants a caption. 1. Identify the subject: a dog. 2. Write.",
    '{"sampler": "euler a", "The image shows": 1}',
    "一只猫坐在垫子上。",
    "The image shows",
    "",
]
KINDS = {
    "frame": FRAMES,
    "filler": FILLER,
    "repeat": REPEATS,
    "cut_off": ENDINGS,
    "scaffolding": SCAFFOLDING,
    "special_token": SPECIAL_TOKENS,
}


def is_reported(caption):
    flags = flag_captions([caption])
    return any(flags[name][0] for name, fault in FAULTS.items() if fault.fix)


@pytest.mark.parametrize(
    ("caption", "repaired", "kind"),
    [(old, new, kind) for kind, cases in KINDS.items() for old, new in cases.items()],
)
def test_repair(caption, repaired, kind):
    edited, reasons = edit_text(caption)
    assert (edited, [reason.kind for reason in reasons]) == (repaired, [kind])
    assert is_reported(caption)
    assert edit_text(repaired) == (repaired, ())


@pytest.mark.parametrize("caption", UNTOUCHED)
def test_no_edit_is_better_than_a_doubtful_one(caption):
    assert edit_text(caption) == (caption, ())


@pytest.mark.parametrize(
    ("caption", "confirmed", "repaired"),
    [
        ("A possibly uninhabited island", ["an uninhabited island"], "An uninhabited island"),
        ("A hall that appears to be a church.", ["a church"], "A hall that is a church."),
        ("Two men seem to be talking.", ["men talking"], "Two men are talking."),
        ("A man in what appears to be an office.", ["office"], "A man in an office."),
        ("A hall that appears to be an old church.", ["a church", "a hall"], None),
        ("It does not appear to be a church.", ["a church"], None),
    ],
)
def test_a_hedge_goes_only_when_a_judge_confirms_the_guess(caption, confirmed, repaired):
    assert edit_text(caption, confirmed=confirmed)[0] == (repaired or caption)


@pytest.mark.parametrize(
    ("caption", "repaired"),
    [
        ("A fork on a bowl, suggesting that a guest is about to eat.", "A fork on a bowl."),
        ("A bird with a fruit, possibly a berry, sits on it.", "A bird with a fruit sits on it."),
        ("A panda. There are no other animals or people.", "A panda."),
        ("A bakery, creating a welcoming ambiance for customers.", "A bakery."),
        ("A table. The lighting suggests it's daytime.", "A table."),
        ('A sign reads "Tea," suggesting a cafe.', 'A sign reads "Tea".'),
        ("A cat looks up, as if it wants food.", "A cat looks up."),
        ("A skier. The scene captures the thrill of skiing.", "A skier."),
        ("A cake on a surface, which could be a desk.", "A cake on a surface."),
        ("A road. In the image, a bus waits.", "A road. A bus waits."),
        ("A road. A bus is on the left of the image.", "A road. A bus is on the left."),
        ("A lamp, creating long shadows.", None),
        ("A diver enters a pool, creating a splash.", None),
        ('A door, indicating "EXIT".', None),
        ("A glass, possibly for a drink, a fork, and a cup.", None),
        ("Stones arranged in a way that suggests movement.", None),
        ("A building that appears to be a church.", None),
    ],
)
def test_a_caption_of_our_own_also_loses_guesses_and_absences(caption, repaired):
    repaired = repaired or caption
    assert edit_text(caption, freely=True)[0] == repaired
    assert edit_text(repaired, freely=True) == (repaired, ())


def test_kept_terms_survive_in_their_own_spelling():
    caption = "The image shows ohwx in Dreamy_Vibe, creating a calm atmosphere."
    assert edit_text(caption, ["ohwx", "dreamy vibe"])[0] == "ohwx in Dreamy_Vibe."
    assert edit_text("A cat. The mood is calm.", ["calm"])[1] == ()


def test_variants_that_each_carry_the_trigger_stay_apart():
    caption = "sks, the image shows a dog.\n\nsks, the image shows a puppy."
    assert edit_text(caption, ["sks"])[0] == "sks, a dog.\n\nsks, a puppy."


FACTS = ["a kettle", "two zebras", "3 lanterns", "a splash", "a diver jumping", "a running tap"]
OPENINGS = [
    *("The image shows {}", "In this photo, we can see {}", "Features {}", "Close to {}"),
    *("zorvik,The image depicts {}", "Sure! Here is a caption: {}", "<s>There is {}"),
    "The scene appears to be {}",
]
SENTENCES = [
    "On the left side of the image is {}",
    "It appears to be {}",
    "Overall, the mood is calm, with {} nearby",
    "The overall mood is calm",
    "The scene captures the thrill of {}",
    "There is **{}**",
    'A box marked "it seems to be" holds {}',
]
TAILS = [
    *("", ", adding a touch of warmth", ", possibly near {}", ", creating {}"),
    *(", creating a cozy mood for {}", ", suggesting {}"),
]


@st.composite
def captions(draw):
    shapes = [draw(st.sampled_from(OPENINGS)), *draw(st.lists(st.sampled_from(SENTENCES)))]
    text = " ".join(shape + draw(st.sampled_from(TAILS)) + "." for shape in shapes)
    text = text.format(*(draw(st.sampled_from(FACTS)) for _ in range(text.count("{}"))))
    text += draw(st.sampled_from(["", "</s>", " The overall"]))
    return textwrap.fill(text, draw(st.sampled_from([24, 60, 9999])))


def facts(text):
    words = set(re.findall(r"\w+", text.lower()))
    return words & ({word for fact in FACTS for word in fact.split()} - {"a"} | {"seems"})


@settings(max_examples=200, derandomize=True, deadline=None)
@given(captions())
def test_every_noun_number_and_action_survives_and_a_second_pass_changes_nothing(caption):
    repaired, _ = edit_text(caption)
    assert facts(repaired) == facts(caption)
    assert repaired == caption or is_reported(caption)
    assert "\n" in caption or not opens_with_frame(repaired)
    assert edit_text(repaired) == (repaired, ())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(captions(), captions(), st.sampled_from([None, 2]), st.booleans())
def test_json_stays_json_and_only_its_strings_change(first, second, indent, ensure_ascii):
    def document(a, b):
        value = {"The image shows": a, "n": 1.5, "more": [{"é": b}, None]}
        return json.dumps(value, indent=indent, ensure_ascii=ensure_ascii)

    repaired, _ = edit_text(document(first, second))
    value = json.loads(repaired)
    strings = value["The image shows"], value["more"][0]["é"]
    assert repaired == document(*strings)
    assert list(map(facts, strings)) == [facts(first), facts(second)]
    assert edit_text(repaired) == (repaired, ())


PIECES = [*'.,:?"*#|\n-  ', "The image shows ", "a ", "dog", "1. ", "adding ", "mood ", "|||"]
PIECES += ["</s>", "</think>", "Sure! ", " the", "arafed ", "```"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join), st.booleans())
def test_any_text_gets_a_caption_back(text, freely):
    repaired, why = edit_text(text, freely=freely)
    assert repaired.strip() if why else repaired == text
