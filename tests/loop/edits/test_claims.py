import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.caption_strategies import scenes, word_salads

from recap.audit.claims.claim import Claim
from recap.audit.claims.parser import guessed_objects, parse_claims
from recap.loop.edits.claims import remove_claims, remove_term


def without(caption, phrases, keep=()):
    claims = {claim.phrase: claim for claim in parse_claims(caption, None, keep)}
    return remove_claims(caption, [claims[phrase] for phrase in phrases.split("|")], keep)


OBJECTS = [
    ("Two men sit. They are both wearing hats.", "a hat", "Two men sit."),
    ("A desk holds items like a pen and a cup.", "a pen", "A desk holds items like a cup."),
    ("A cat sits. A dog lies on a wooden floor.", "a dog|a wooden floor", "A cat sits."),
    ("A bar with a red cup and a blue cup.", "a red cup|a blue cup", "A bar with a cup."),
    ("A shelf with books and small objects.", "small objects", "A shelf with books."),
    ("A desk with a lamp, a cup, and a pen.", "a cup", "A desk with a lamp and a pen."),
    ("A desk with a lamp, a cup, and a pen.", "a pen", "A desk with a lamp and a cup."),
    ("A desk with a lamp, a cup, and a pen.", "a lamp|a cup|a pen", "A desk."),
    ("A plate with a fork and knife.", "a fork", "A plate with a knife."),
    ("A man and a dog walk on a beach.", "a dog", "A man walks on a beach."),
    ("There are trees and a bench.", "a tree", "There is a bench."),
    ("A cat on a blanket on a bed.", "a blanket", "A cat on a bed."),
    ("A man holds a racket on a court.", "a racket", "A man is on a court."),
    ("A girl is holding a cup and smiling.", "a cup", "A girl is smiling."),
    ("A table with a vase on it.", "a vase", "A table."),
    ("A plate of rice on a table.", "a plate", "Rice on a table."),
    ("A cat sleeps at the edge of a bed.", "a bed", "A cat sleeps."),
    ("A dog lies on a red couch near a window.", "a dog", "A red couch near a window."),
    ("A room. A dog lies on the red couch.", "a dog", "A room. There is a red couch."),
    ("A bus. On the roof is a bird.", "a roof", "A bus. There is a bird."),
    ("A bus. Behind a fence, a cow grazes.", "a fence", "A bus. A cow grazes."),
    ("A bus. A man waits. He smiles. His hat is red.", "a man", "A bus."),
    ("A boy with a tennis racket. The racket is red.", "a tennis racket", "A boy."),
    ("A cat sleeps, and a dog barks.", "a cat", "A dog barks."),
    ("A cat sleeps while a dog barks.", "a cat", "A dog barks."),
    ("A cat, wearing a hat, sits on a rug.", "a hat", "A cat sits on a rug."),
    ("A bear and a teddy bear.", "a bear", "A teddy bear."),
    ("A dog. A yard with no dog.", "a dog", "A yard with no dog."),
    ("A cat.\n\nA dog.\n\nA bird.\n", "a dog", "A cat.\n\nA bird.\n"),
    ("a cat\na dog\na bird", "a dog", "a cat\na bird"),
    ("A woman is holding a glass of wine.", "a glass|wine", "A woman."),
    ("A desk with a pen and keys placed on it.", "a desk", "A pen and keys."),
    ("A bus. Description: a boy smiles.", "a boy", "A bus."),
    ("There are books, some of which are near a window.", "a window", "There are books."),
    ("A man throws a yellow frisbee in a park.", "a frisbee", "A man is in a park."),
    ("A kitchen. The floor is covered with tiles.", "a tile", "A kitchen."),
    ("The sheep are white with some having tags.", "a tag", "The sheep are white."),
    (
        "A man stands on a path, his arm extended towards the sky.",
        "a sky",
        "A man stands on a path.",
    ),
    ("A dog on a grassy area near a pond.", "a grassy area", "A dog near a pond."),
    ("A cat.", "a cat", ""),
]
OTHERS = [
    ("A red apple.", "a red apple", "An apple."),
    ("An old car and an old bus.", "an old car", "A car and an old bus."),
    ("A tall, green tree.", "a green tree", "A tall tree."),
    ("A tall, green tree.", "a tall tree", "A green tree."),
    ("A red car. The car is red and dirty.", "a red car", "A car. The car is dirty."),
    ("A partly eaten éclair.", "a partly eaten éclair", "An éclair."),
    ("Two dogs on a lawn.", "two dogs", "Dogs on a lawn."),
    ("There are a total of six cows.", "six cows", "There are cows."),
    ("A barn. A cat on a sofa.", "a cat on a sofa", "A barn. A cat. There is a sofa."),
    ("A room with a bed and a desk.", "a room with a desk", "A room with a bed. There is a desk."),
    ("A watercolor of an owl.", "a watercolor", "An owl."),
    ("A low-angle, close-up shot of a dog.", "a close-up view", "A low-angle shot of a dog."),
    ("Seen from a low angle, a gull flies.", "a low-angle view", "A gull flies."),
    ("A close-up captures the eye of a horse.", "a close-up view", "An eye of a horse."),
    ("A dog in soft lighting.", "soft lighting", "A dog."),
    ('A shop with a sign that reads "OPEN."', 'the text "OPEN"', "A shop with a sign."),
    ('A cap with the letter "A" on it.', 'the text "A"', "A cap."),
]
TAGS = [
    ("1girl, blue_hair, cat_ears, :d", "blue hair", "1girl, cat_ears, :d"),
    ("1girl,hat,smile", "a hat", "1girl,smile"),
    ("hat, saber \\(fate\\), ^_^, scarf", "a hat|a scarf", "saber \\(fate\\), ^_^"),
    ("1girl, smile, hat.", "a hat", "1girl, smile."),
    ("tk, blue_hair", "blue hair", "tk"),
    ("tk, hat ||| scarf, dress", "a hat", "tk ||| scarf, dress"),
    ("castle, (dragon:1.2), river", "a dragon", "castle, river"),
    ("castle, (dragon, moat:1.2), river", "a dragon", "castle, (moat:1.2), river"),
    ("a fox with a red scarf, forest, bokeh, 8k", "a scarf", "a fox, forest, bokeh, 8k"),
]


@pytest.mark.parametrize(("caption", "rejected", "expected"), OBJECTS + OTHERS + TAGS)
def test_removal(caption, rejected, expected):
    assert without(caption, rejected) == expected


@pytest.mark.parametrize(
    ("caption", "keep", "rejected", "expected"),
    [
        ("sks dog holds a ball.", "sks dog", "a ball", "sks dog."),
        ("A man hugs Ron the dog.", "Ron the dog", "a man", "Ron the dog."),
        ("a cat with a hat , by ohwx", "ohwx", "a hat", "a cat , by ohwx"),
        ("A woman near {a|b} on a rug.", "", "a rug", "A woman near {a|b}."),
        ("tk hat, scarf, dress", "tk", "a hat|a scarf", "tk hat, dress"),
    ],
)
def test_protected_terms_survive(caption, keep, rejected, expected):
    assert without(caption, rejected, keep=[keep]) == expected


def test_a_claim_on_a_protected_term_stays():
    caption = "1girl, blue_hair, smile"
    claims = [claim for claim in parse_claims(caption, None) if claim.target == "hair"]
    assert remove_claims(caption, claims, keep=["blue hair"]) == caption


def test_a_guess_can_be_removed():
    caption = "A cat on a bench or table."
    assert remove_claims(caption, guessed_objects(caption)[:1]) == "A cat on a table."


def test_a_models_wording_finds_the_parsers_statement():
    claim = Claim("relation", "resting on the sofa", "cat", (6, 23), "a cat resting on the sofa")
    assert remove_claims("A cat rests on the sofa.", [claim]) == "A cat rests. There is a sofa."


def test_a_claim_that_is_not_there_changes_nothing():
    caption = "A  cat ,on a mat . "
    assert remove_claims(caption, parse_claims("a dog", None)) == caption


@pytest.mark.parametrize(
    ("caption", "term", "expected"),
    [
        ("A girl with blue eyes and a hat.", "blue eyes", "A girl with a hat."),
        ("A dog on a rug, soft lighting.", "soft lighting", "A dog on a rug."),
        ("A man wearing glasses on a pier.", "wearing glasses", "A man on a pier."),
        ("An orange cat.", "orange", "A cat."),
        ("A cat against a white background.", "white background", "A cat."),
        ("A woman smiling, indoors.", "indoors", "A woman smiling."),
        ("tk, 1girl, blue_eyes, solo", "blue eyes", "tk, 1girl, solo"),
        ("tk, 1girl, :d, solo", ":d", "tk, 1girl, solo"),
        ("tk, ^_^, solo", "^_^", "tk, solo"),
        ("tk, saber \\(fate\\), solo", "saber (fate)", "tk, solo"),
        ('A sign reads "blue eyes".', "blue eyes", 'A sign reads "blue eyes".'),
        ("A catalog.", "cat", "A catalog."),
    ],
)
def test_remove_term(caption, term, expected):
    assert remove_term(caption, term) == expected


def things(caption):
    return {claim.target for claim in parse_claims(caption, None) if claim.type == "object"}


@settings(max_examples=200)
@given(scenes, st.data())
def test_only_what_is_rejected_goes_and_the_rest_reads_well(caption, data):
    claims = parse_claims(caption, None)
    rejected = data.draw(st.lists(st.sampled_from(claims), min_size=1, max_size=3))
    edited = remove_claims(caption, rejected)
    assert things(edited) == things(caption) - {c.target for c in rejected if c.type == "object"}
    assert not {c.key for c in rejected} & {c.key for c in parse_claims(edited, None)}
    assert re.fullmatch(r"(?:[A-Z][a-z, ]*[a-z]\. ?)*", edited)
    assert not re.search(
        r"(?i)\ba [aou]|\ban [^aou]|,,|  |\b(?:a|an|and|with|is|to|on)[,.]", edited
    )


@settings(max_examples=200)
@given(word_salads | scenes, st.data())
def test_nothing_is_added_and_nothing_protected_is_lost(caption, data):
    claims = [claim for claim in parse_claims(caption, None, ["sks"]) if data.draw(st.booleans())]
    edited = remove_claims(caption, claims, ["sks"])
    glue = {"a", "an", "the", "there", "is", "are", "and", "has", "have"}
    before, after = (set(re.findall(r"[a-z]+", text.lower())) for text in (caption, edited))
    assert all({word, word + "s", word[:-1]} & before for word in after - glue)
    for protected in ("sks", "{a|b}", "|||"):
        assert edited.count(protected) == caption.count(protected)
