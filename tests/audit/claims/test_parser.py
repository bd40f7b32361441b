import subprocess
import sys

import pytest
from hypothesis import given, settings
from support.caption_strategies import scenes, word_salads

from recap.audit.claims.claim import CLAIM_TYPES, window
from recap.audit.claims.parser import guessed_objects, parse_claims


def phrases(caption, kind, **options):
    return [c.phrase for c in parse_claims(caption, None, **options) if c.type == kind]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man holds a tennis racket.", ["a man", "a tennis racket"]),
        ("Two dogs play in the snow.", ["a dog", "snow"]),
        ("The image features a group of people.", ["a person"]),
        ("A bear stands near a stop sign.", ["a bear", "a stop sign"]),
        ("Knives and pizza slices on a dining table.", ["a knife", "a pizza", "a dining table"]),
        ("An orange and an orange cat.", ["an orange", "a cat"]),
        ("A trash can is beside a sink.", ["a trash can", "a sink"]),
        ("A woman drinking wine, wearing sunglasses.", ["a woman", "wine", "sunglasses"]),
        ("A tennis racket. The racket is old.", ["a tennis racket"]),
        ("A serene atmosphere with a sense of calm.", []),
        ("An empty street with no people.", ["a street"]),
        ("A man without a hat.", ["a man"]),
        ("A boy is not holding a kite.", ["a boy"]),
        ("A lamp glows, though the street is not visible.", ["a lamp"]),
        ("A bird, possibly a swan.", ["a bird"]),
        ("A woman might be carrying a bag.", ["a woman"]),
        ("A car can be seen behind a fence.", ["a car", "a fence"]),
        ("It appears to be a park with trees.", ["a tree"]),
        ("A painting of a horse.", ["a horse"]),
        ("A sofa under a painting.", ["a sofa", "a painting"]),
        ("A man looks at the camera.", ["a man"]),
        ("A man holds a camera.", ["a man", "a camera"]),
        ("a castle, artstation, 8k, by greg rutkowski and alphonse mucha", ["a castle"]),
        ("1girl, solo, blue_hair, cat_ears, :d", ["a girl", "hair", "a cat ear"]),
        ("(castle:1.2), ((dragon)), river", ["a castle", "a dragon", "a river"]),
        ("[trigger] holds {a cup|a mug} near a stove.", ["a stove"]),
        ("__animal__, cat, <lora:x:1>, hat", ["a cat", "a hat"]),
        ('A 12" pizza and a 5" cake.', ["a pizza", "a cake"]),
        ("A CAT ON A SOFA.\r\n", ["a cat", "a sofa"]),
        ("Men run on the playing field.", ["a man", "a field"]),
        ("一只猫坐在沙发上，旁边有一只狗。", []),
        ("Un chat noir sur un canapé rouge.", []),
        ("Eine Katze auf einem Sofa.", []),
        ("", []),
    ],
)
def test_objects(caption, expected):
    assert phrases(caption, "object") == expected


@pytest.mark.parametrize(
    ("caption", "kind", "expected"),
    [
        ("A beautiful old wooden boat.", "attribute", ["an old boat", "a wooden boat"]),
        ("A red and white bus.", "attribute", ["a red and white bus"]),
        ("The kite is light blue in color.", "attribute", ["a light blue kite"]),
        ("A cat sleeps.", "attribute", ["a cat sleeping"]),
        ("A bench made of stone.", "attribute", ["a bench made of stone"]),
        ("1girl, smile, white_background", "attribute", ["a girl smiling", "a white background"]),
        ("A cat sits on the sofa.", "relation", ["a cat sitting on a sofa"]),
        ("On the table is a cup.", "relation", ["a cup on a table"]),
        ("A man waves. He is wearing a hat.", "relation", ["a man wearing a hat"]),
        (
            "A boy in a coat holding a kite.",
            "relation",
            ["a boy in a coat", "a boy holding a kite"],
        ),
        ("A dog, behind it there is a tree.", "relation", ["a tree behind a dog"]),
        ("There is a bus in the background.", "relation", ["a bus in the background"]),
        ("1girl, solo, holding_umbrella", "relation", ["a girl holding an umbrella"]),
        ("Three sheep and 2 goats.", "count", ["three sheep", "two goats"]),
        ("At least four cars near a 3 story house.", "count", []),
        ("2girls, outdoors, smile", "count", ["two girls"]),
        ("An oil painting of a ship.", "style", ["an oil painting"]),
        ("a fox, anime, photorealistic", "style", ["an anime style", "a photorealistic style"]),
        ("A black and white photo of a pier.", "style", ["a black and white style", "a photo"]),
        ("A black and white dog.", "style", []),
        ("A low-angle, close-up shot of a dog.", "camera", ["a low-angle view", "a close-up view"]),
        ("A dog. The background is blurred.", "camera", ["a blurred background"]),
        ("1girl, from_above, bokeh", "camera", ["a view from above", "bokeh"]),
        ("A room in soft, warm lighting.", "lighting", ["soft lighting", "warm lighting"]),
        ("A pier at night. The light is dim.", "lighting", ["a night scene", "dim light"]),
        ('A sign reads "No dogs." A man waits.', "text", ['the text "No dogs"']),
        ("A banner that says GRAND OPENING.", "text", ['the text "GRAND OPENING"']),
        ("The dog's bowl and the cats' basket.", "text", []),
    ],
)
def test_other_types(caption, kind, expected):
    assert phrases(caption, kind) == expected


@pytest.mark.parametrize(
    ("caption", "objects", "attributes"),
    [
        ("The kite has a blue and white color scheme.", ["a kite"], ["a blue and white kite"]),
        ("A table with a wooden surface.", ["a table"], ["a wooden table"]),
        ("The vase has a tall, slender shape.", ["a vase"], ["a tall vase", "a slender vase"]),
        ("The dog has a brown coat.", ["a dog"], ["a brown dog"]),
        ("A dog with a red coat.", ["a dog", "a coat"], ["a red coat"]),
        ("The man has a brown coat.", ["a man", "a coat"], ["a brown coat"]),
        ("A cup on a wooden surface.", ["a cup", "a surface"], ["a wooden surface"]),
        ("The image has a warm color scheme.", [], []),
    ],
)
def test_a_colour_or_shape_that_a_thing_has_is_its_attribute(caption, objects, attributes):
    assert (phrases(caption, "object"), phrases(caption, "attribute")) == (objects, attributes)


def test_one_caption_can_hold_all_eight_types():
    caption = 'A close-up watercolor of two red cars beside a sign reading "OPEN", in soft light.'
    assert {claim.type for claim in parse_claims(caption, None)} == set(CLAIM_TYPES)


def test_specialists_get_a_noun_a_number_and_a_string():
    claims = {c.type: c for c in parse_claims('Two wine glasses and "Bar Luz".', None)}
    assert (claims["count"].noun, claims["count"].number) == ("glass", 2)
    assert claims["count"].target == claims["object"].target == "wine glass"
    assert claims["text"].text == "Bar Luz"


def test_spans_point_at_the_words():
    caption = "A  Red car\nnear two trees."
    stated = {c.phrase: caption[slice(*c.span)] for c in parse_claims(caption, None)}
    assert stated["a red car"] == "Red"
    assert stated["two trees"] == "two trees"


def test_only_the_window_is_read():
    assert [c.text for c in parse_claims("A dog and a cat.", 2)] == ["dog"]


def test_a_trigger_claims_nothing_but_its_class_word_carries_claims():
    claims = parse_claims("Ron the dog on a sofa", None, ignore=["Ron the dog"])
    assert [claim.phrase for claim in claims] == ["a sofa", "a dog on a sofa"]


def test_guesses_are_offered_apart():
    caption = "A cat on a bench or table, possibly near a cat and a dog, with no people."
    assert [claim.text for claim in guessed_objects(caption)] == ["bench", "table", "dog"]


def test_a_clause_under_an_opening_phrase_does_not_loop():
    assert phrases("Standing while a dog is on a rug.", "object") == ["a dog", "a rug"]


@pytest.mark.parametrize("loop", ["a cat on ", "red, ", "a dog and ", "the man's ", "'a ", "( "])
def test_a_long_loop_is_read(loop):
    assert len(parse_claims(loop * 3000, None)) < 10


def test_parsing_loads_no_heavy_library():
    code = (
        "import sys; from recap.audit.claims.parser import parse_claims; parse_claims('a cat', 64);"
        "assert not {'nltk', 'scipy', 'torch', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(max_examples=200)
@given(word_salads | scenes)
def test_claims_are_distinct_and_lie_in_the_window(caption):
    claims = parse_claims(caption, 12)
    assert len({claim.key for claim in claims}) == len(claims)
    for claim in claims:
        assert 0 <= claim.span[0] < claim.span[1] <= len(window(caption, 12))
        assert claim.phrase and claim.text and claim.target


@pytest.mark.parametrize(
    ("caption", "nouns"),
    [
        ("One giraffe walks, while the other stands near a gate.", ["giraffe", "gate"]),
        ("Donuts, ready for customers to grab and enjoy.", ["donut", "customer"]),
        ("There are people milling around.", ["person"]),
        ("A living room. A lamp lights the room.", ["room", "lamp"]),
        ("The lighting in the room is dim.", []),
    ],
)
def test_verbs_and_the_setting_are_no_objects(caption, nouns):
    assert [c.noun for c in parse_claims(caption, None) if c.type == "object"] == nouns
