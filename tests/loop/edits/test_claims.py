import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.caption_strategies import scenes, word_salads

from recap.audit.claims.claim import Claim
from recap.audit.claims.parser import guessed_objects, parse_claims
from recap.loop.edits.claims import remove_claims


def without(caption, phrases, keep=()):
    claims = {claim.phrase: claim for claim in parse_claims(caption, None, keep)}
    return remove_claims(caption, [claims[phrase] for phrase in phrases.split("|")], keep)


EDITS = [
    # an adjective
    ("A red apple.", "a red apple", "An apple."),
    ("An old car and an old bus.", "an old car", "A car and an old bus."),
    ("A tall, green tree.", "a green tree", "A tall tree."),
    ("A tall, green tree.", "a tall tree", "A green tree."),
    ("A red car. The car is red and dirty.", "a red car", "A car. The car is dirty."),
    ("A partly eaten éclair.", "a partly eaten éclair", "An éclair."),
    ("Two dogs on a lawn.", "two dogs", "Dogs on a lawn."),
    ("A low-angle, close-up shot of a dog.", "a close-up view", "A low-angle shot of a dog."),
    ("A watercolor of an owl.", "a watercolor", "An owl."),
    # a list item
    ("A desk holds items like a pen and a cup.", "a pen", "A desk holds items like a cup."),
    ("A desk with a lamp, a cup, and a pen.", "a lamp", "A desk with a cup and a pen."),
    ("A desk with a lamp, a cup, and a pen.", "a cup", "A desk with a lamp and a pen."),
    ("A desk with a lamp, a cup, and a pen.", "a pen", "A desk with a lamp and a cup."),
    ("A desk with a lamp, a cup, and a pen.", "a lamp|a cup|a pen", "A desk."),
    ("A plate with a fork and knife.", "a fork", "A plate with a knife."),
    ("A girl is holding a cup and smiling.", "a cup", "A girl is smiling."),
    ("A bear and a teddy bear.", "a bear", "A teddy bear."),
    # a phrase
    ("A cat on a blanket on a bed.", "a blanket", "A cat on a bed."),
    ("A table with a vase on it.", "a vase", "A table."),
    ("A cat sleeps at the edge of a bed.", "a bed", "A cat sleeps."),
    ("A bus. Behind a fence, a cow grazes.", "a fence", "A bus. A cow grazes."),
    ("A cat, wearing a hat, sits on a rug.", "a hat", "A cat sits on a rug."),
    ("Seen from a low angle, a gull flies.", "a low-angle view", "A gull flies."),
    ("A dog in soft lighting.", "soft lighting", "A dog."),
    ('A shop with a sign that reads "OPEN."', 'the text "OPEN"', "A shop with a sign."),
    (
        '{"a dog": "A dog near a \\"B\\" sign and a cat."}',
        "a cat",
        '{"a dog": "A dog near a \\"B\\" sign."}',
    ),
    ("A potter shapes a\ntall vase on the\nbench.", "a bench", "A potter shapes a\ntall vase."),
    # a sentence
    ("Two men sit. They are both wearing hats.", "a hat", "Two men sit."),
    ("A bus. A man waits. He smiles.", "a man", "A bus."),
    ("A boy with a tennis racket. The racket is red.", "a tennis racket", "A boy."),
    ("A cat sleeps, and a dog barks.", "a cat", "A dog barks."),
    ("A dog. A yard with no dog.", "a dog", "A yard with no dog."),
    ("A cat.\n\nA dog.\n\nA bird.\n", "a bird", "A cat.\n\nA dog.\n"),
    ("a cat\na dog\na bird", "a dog", "a cat\na bird"),
    # a tag
    ("1girl, blue_hair, cat_ears, :d", "blue hair", "1girl, cat_ears, :d"),
    ("1girl,hat,smile", "a hat", "1girl,smile"),
    ("hat, saber \\(fate\\), ^_^, scarf", "a hat|a scarf", "saber \\(fate\\), ^_^"),
    ("1girl, smile, hat.", "a hat", "1girl, smile."),
    ("tk, blue_hair", "blue hair", "tk"),
    ("tk, hat ||| scarf, dress", "a hat", "tk ||| scarf, dress"),
    ("castle, (dragon:1.2), river", "a dragon", "castle, river"),
    ("a fox with a red scarf, forest, bokeh, 8k", "a scarf", "a fox, forest, bokeh, 8k"),
]
NO_CLEAN_EDIT = [
    ("A man and a dog walk on a beach.", "a dog"),
    ("A man holds a racket on a court.", "a racket"),
    ("A room. A dog lies on the red couch.", "a dog"),
    ("A man standing in a field with a herd of goats.", "a field"),
    ("A plate of rice on a table.", "a plate"),
    ("A bus. On the roof is a bird.", "a roof"),
    ("A bus. A man waits. His hat is red.", "a man"),
    ("A barn. A cat on a sofa.", "a cat on a sofa"),
    ("A room with a bed and a desk.", "a room with a desk"),
    ("The sheep are white with some having tags.", "a tag"),
    ("A man stands on a path, his arm extended towards the sky.", "a sky"),
    ("A man holds a piece of paper, possibly a note.", "paper"),
    ("castle, (dragon, moat:1.2), river", "a dragon"),
    ("A cat.", "a cat"),
]


@pytest.mark.parametrize(("caption", "rejected"), NO_CLEAN_EDIT)
def test_a_caption_stays_where_no_edit_leaves_good_english(caption, rejected):
    assert without(caption, rejected) == caption


@pytest.mark.parametrize(("caption", "rejected", "expected"), EDITS)
def test_removal(caption, rejected, expected):
    assert without(caption, rejected) == expected


@pytest.mark.parametrize(
    ("caption", "keep", "rejected", "expected"),
    [
        ("sks dog with a ball.", "sks dog", "a ball", "sks dog."),
        ("A man hugs Ron the dog.", "Ron the dog", "a man", "A man hugs Ron the dog."),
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


def test_a_guess_can_be_removed_but_its_rival_never_becomes_a_fact():
    caption = "A cat on a bench, possibly near a dog."
    assert remove_claims(caption, guessed_objects(caption)) == "A cat on a bench."
    caption = "A cat on a bench or table."
    assert remove_claims(caption, guessed_objects(caption)[:1]) == caption


def test_a_models_wording_finds_the_parsers_statement():
    claim = Claim("relation", "asleep, sleeping", "cat", (14, 32), "a cat asleep on the sofa")
    caption = "A cat sleeps on the sofa."
    assert remove_claims(f"A sofa. {caption}", [claim]) == "A sofa. A cat sleeps."


def test_a_claim_that_is_not_there_changes_nothing():
    caption = "A  cat ,on a mat . "
    assert remove_claims(caption, parse_claims("a dog", None)) == caption


def things(caption):
    return {claim.target for claim in parse_claims(caption, None) if claim.type == "object"}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(scenes, st.data())
def test_only_what_is_rejected_goes_and_the_rest_reads_well(caption, data):
    claims = parse_claims(caption, None)
    rejected = data.draw(st.lists(st.sampled_from(claims), min_size=1, max_size=3))
    edited = remove_claims(caption, rejected)
    absent = {claim.target for claim in rejected if claim.type == "object"}
    assert things(caption) - absent <= things(edited) <= things(caption)
    left = {claim.key for claim in parse_claims(edited, None)}
    assert edited == caption or any(claim.key not in left for claim in rejected)
    assert re.fullmatch(r"(?:[A-Z][a-z, ]*[a-z]\. ?)*", edited)
    assert not re.search(
        r"(?i)\ba [aou]|\ban [^aou]|,,|  |\b(?:a|an|and|with|is|to|on)[,.]", edited
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(word_salads | scenes, st.data())
def test_nothing_is_added_and_nothing_protected_is_lost(caption, data):
    claims = [claim for claim in parse_claims(caption, None, ["sks"]) if data.draw(st.booleans())]
    edited = remove_claims(caption, claims, ["sks"])
    before, after = (set(re.findall(r"[a-z]+", text.lower())) for text in (caption, edited))
    assert after - {"a", "an"} <= before
    for protected in ("sks", "{a|b}", "|||"):
        assert edited.count(protected) == caption.count(protected)
