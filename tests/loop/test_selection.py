"""Choosing a caption from a small model's drafts, and trimming a text without building any."""

import random

import pytest
from support.shards import numbered_shard, read_rows

import recap
from recap.audit.claims.parser import parse_claims
from recap.audit.claims.syntax import parse
from recap.audit.judges.judged import JudgedText
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.loop.control.doubts import doubted_claims, judge_allows
from recap.loop.control.passages import without_doubts
from recap.loop.control.selection import Drafts, Wanted
from recap.text.endings import sentences_of

MAN = "A man in a red coat is standing in a field."


def judged(text, absent=(), p_yes=0.99):
    def verdict(claim):
        if claim.type not in ("object", "attribute"):
            return ABSTAINED
        is_absent = any(word in claim.phrase for word in absent)
        return Verdict("no", 0.01) if is_absent else Verdict("yes", p_yes)

    claims = parse_claims(text, None)
    return JudgedText(text, claims, [verdict(claim) for claim in claims])


def choose(*drafts, absent=(), p_yes=0.99, words=64, **wanted):
    readings = [judged(draft, absent, p_yes) for draft in drafts]
    choice = Drafts(readings, Wanted(words, lambda _: True, **wanted))
    captions = choice.captions()
    return max(captions, key=captions.get) if captions else choice.safest()[0]


def trim(text, *absent):
    parsed = parse(text)
    return without_doubts(parsed, list(doubted_claims(judged(text, absent), (), judge_allows)))


@pytest.mark.parametrize(
    "sentence",
    [
        "There is a wooden fence along the field.",
        "He is holding a long stick.",
        "The sky is cloudy.",
        "The coat buttons are black.",
    ],
)
def test_a_verified_sentence_that_adds_something_joins_the_opening(sentence):
    other = f"A man is standing in a field. {sentence}"
    assert choose(MAN, other, other) == f"{MAN} {sentence}"


@pytest.mark.parametrize(
    "sentence",
    [
        "A unicorn is grazing near a wooden fence.",
        "The man has a blue coat on his shoulders.",
        "A man in a hat is near the fence.",
        "The woman is near a wooden fence.",
        "The other one is near a wooden fence.",
        "There is a fence.",
        "In the background, there is a fence.",
        "A wooden fence is to the left of the man.",
        "The man is looking at a wooden fence.",
        'A wooden sign reads "Blue Moon Diner".',
        "There are five goats near a wooden fence.",
        "The lighting is bright and natural.",
        "The fence might be a wooden gate.",
        "The mountains of Peru rise over the field.",
        "The man is wearing black hat.",
        "The red coat is made up of green color wool.",
        "The wooden fence along the field includes.",
        "The man is wearing a black color hat.",
        "There are few wooden benches in the field.",
        "The tall grass has green color.",
        "The field is filled with tools like rakes, shovels.",
    ],
)
def test_what_is_false_repeated_contradictory_dangling_or_unchecked_is_left_out(sentence):
    assert choose(MAN, f"A man is standing in a field. {sentence}", absent=["unicorn"]) == MAN


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The field has a wooden fence.", "The field is enclosed by a tall fence."),
        ("The man is on a wooden ladder.", "The man is on a red tractor."),
        ("The field has a fence, tall trees and a barn.", "A tractor passes a fence and a barn."),
        ("In the background, there is a tall red barn.", "In the background, a train passes."),
    ],
)
def test_of_two_sentences_that_tell_the_same_only_one_is_taken(first, second):
    drafts = [f"{MAN} {sentence}" for sentence in (first, second) * 2]
    assert choose(*drafts) in drafts


def test_other_drafts_vouch_for_what_the_judge_only_leans_to():
    bare, more = "A man is standing in a field.", "There is a bucket near the man."
    assert "bucket" not in choose(f"{bare} {more}", bare, bare, p_yes=0.8)
    assert "bucket" in choose(f"{bare} {more}", f"{bare} {more}", f"{bare} {more}", p_yes=0.8)


def test_another_opening_is_taken_when_one_is_overused_or_too_long():
    other = "A farmer is standing in a field."
    assert choose(MAN, other) == MAN
    assert choose(MAN, other, openings=("a man in",)) == choose(MAN, other, words=8) == other


@pytest.mark.parametrize(
    ("text", "trimmed"),
    [
        ("A man standing in a field with a herd of goats.", "A man standing in a field."),
        ("A man sits on a bench, while a goat eats hay.", "A man sits on a bench."),
        (f"{MAN} A goat eats hay. It is white. The sky is blue.", f"{MAN} The sky is blue."),
        (f"{MAN} Two goats eat hay. One is white.", MAN),
        (f"{MAN} A pen holds a cow, a goat, and a hen.", MAN),
        (f"{MAN} The old farmer by the barn, holding a goat, is smiling.", MAN),
        (f"{MAN} A hen stands between a cow and a goat.", MAN),
        ("A goat stands on a rock. It is white.", "A goat stands on a rock."),
        (f"{MAN} A hen stands by an orange, teal, and blue goat.", MAN),
        ("A man leads a brown horse and white goats.", "A man leads a brown horse."),
        (f"{MAN} A shelf holds some cow and goat bells.", MAN),
        (f"{MAN} The pens are laid out in a way that suits a goat.", MAN),
        ("man, field, goat, red coat", "man, field, red coat"),
    ],
)
def test_only_tags_trailing_clauses_and_sentences_are_dropped(text, trimmed):
    assert trim(text, "goat") == trimmed


def test_every_sentence_of_a_caption_is_the_start_of_one_that_the_model_wrote():
    things = ["dog", "bench", "kite", "lamp", "bucket", "horse", "boat", "ladder"]
    shapes = [
        "A {} is standing near a {}, with a {} behind it.",
        "There is a {} next to a {} and a {}.",
        "The {} is red, while a {} leans on a {}.",
        "It is beside a {}, a {}, and a {}.",
    ]
    for seed in range(40):
        pick = random.Random(seed)
        drafts = [
            " ".join(
                s.format(*pick.sample(things, 3)) for s in [shapes[0], *pick.sample(shapes, 2)]
            )
            for _ in range(3)
        ]
        absent = pick.sample(things, 2)
        written = [sentence for draft in drafts for sentence in sentences_of(draft)]
        for caption in (choose(*drafts, absent=absent), trim(drafts[0], *absent)):
            first, *rest = sentences_of(caption)
            assert all(any(w.startswith(s[:-1]) for w in written) for s in (first, *rest))
            assert not any(word in sentence for word in absent for sentence in rest)


@pytest.mark.parametrize(("options", "requests"), [({}, 8), ({"rounds": 0}, 1)])
def test_a_small_model_drafts_and_recap_selects(server, tmp_path, options, requests):
    def script(call):
        if call.is_question:
            return 0.001 if "piano" in call.prompt else 0.999
        if call.prompt == "Describe the background.":
            return " there is a wooden fence near a barn."
        fails = any(words in call.prompt for words in ("every object", "wearing", "What color"))
        return 400 if fails else " a man with a dog, next to a piano."

    server.script, server.models = script, ["scripted/smolvlm"]
    shard = numbered_shard(tmp_path / "in/0.tar", [0])
    recap.run(shard, out=tmp_path / "out", server=server.url, profile="lora", **options)
    chosen = "A man with a dog. In the background, there is a wooden fence near a barn."
    expected = "A man with a dog, next to a piano." if options else chosen
    assert read_rows(tmp_path / "out")["0"]["caption"] == expected
    assert len({call.body["seed"] for call in server.captionings}) == requests


@pytest.mark.parametrize(
    ("answer", "added"),
    [
        (" on the table.", " There is a cake on the table."),
        (" on the table, next to a piano.", " There is a cake on the table."),
        (" in the background of the image.", " There is a cake in the background."),
        (" on a piano.", " A cake is near the man."),
        (" on the ground.", " A cake is near the man."),
        (400, " A cake is near the man."),
    ],
)
def test_a_small_model_is_asked_where_a_confirmed_thing_is(server, tmp_path, answer, added):
    def script(call):
        if call.is_question:
            return 0.001 if "piano" in call.prompt else 0.999
        if call.prompt.startswith("Where"):
            return answer
        if call.prompt.endswith("near?"):
            return " man."
        if "every object" in call.prompt:
            return " a piano, a cake, a hat and a table."
        fails = any(word in call.prompt for word in ("background", "wearing", "look like"))
        return 400 if fails else " a man sitting at a table."

    server.script, server.models = script, ["scripted/smolvlm"]
    shard = numbered_shard(tmp_path / "in/0.tar", [0])
    recap.run(shard, out=tmp_path / "out", server=server.url, profile="lora")
    assert read_rows(tmp_path / "out")["0"]["caption"] == f"A man sitting at a table.{added}"
    asked = [c.body["messages"][1] for c in server.captionings if c.prompt.startswith("Where")]
    assert [message["content"] for message in asked] == ["There is a cake"]


def drafted(draft):
    choice = Drafts([judged(draft)] * 2, Wanted(64, lambda _: True))
    [caption] = choice.captions()
    return choice, caption


@pytest.mark.parametrize(
    ("draft", "asked"),
    [
        (
            "A man with some dogs on the grass.",
            [("outfit", "man", False), ("colour", "dogs", True)],
        ),
        ("A man wearing a hat on a red tractor.", [("parts", "tractor", False)]),
        ("A man wearing a hat near the moon.", []),
        ("A brown dog lying on the grass.", []),
        ("A red tractor near a barn.", [("looks", "barn", False), ("parts", "tractor", False)]),
    ],
)
def test_follow_ups_ask_what_the_caption_does_not_yet_say_of_its_main_things(draft, asked):
    choice, caption = drafted(draft)
    assert choice.follow_ups(caption, {}) == asked


@pytest.mark.parametrize(("p_yes", "asked"), [(0.99, ["a bench"]), (0.96, [])])
def test_a_thing_that_no_draft_names_needs_more_evidence(p_yes, asked):
    choice, caption = drafted("A man wearing a hat on the grass.")
    surveyed = dict.fromkeys(parse_claims("A bench and a person.", None), Verdict("yes", p_yes))
    assert [q.thing for q in choice.follow_ups(caption, surveyed) if q.kind == "there"] == asked


@pytest.mark.parametrize(
    ("seen", "asked"),
    [
        ("A woman.", ["a woman"]),
        ("A truck bed.", []),
        ("A vegetable.", []),
        ("A bench, a lamp, a kite and a boat.", ["a bench", "a lamp", "a kite"]),
    ],
)
def test_only_a_few_whole_things_are_asked_for(seen, asked):
    choice, caption = drafted("A white truck parked on the grass.")
    surveyed = dict.fromkeys(parse_claims(seen, None), Verdict("yes", 0.99))
    assert [q.thing for q in choice.follow_ups(caption, surveyed) if q.kind == "near"] == asked


@pytest.mark.parametrize(
    ("answers", "added"),
    [
        (["There is a cup on the wooden table."], 1),
        (["There is a cup on the table.", "There is a fork on the table."], 1),
        (["There is a cup on the table.", "A cup is near the bowl."], 1),
        (["An apple is near the apples."], 0),
        (["The bowl is a round ceramic dish."], 0),
        (["The table is made of wood."], 0),
        (["The bowl has a green color."], 0),
        (["A cup is near the teapot."], 0),
        (["A cup is near the wall."], 1),
        (["The bowl has a purple color scheme."], 0),
        (["The bowl has a green color scheme."], 1),
    ],
)
def test_an_answer_is_added_if_it_is_checked_and_says_something_new(answers, added):
    choice, caption = drafted("A bowl of soup on a wooden table.")
    readings = [judged(answer, absent=["purple"]) for answer in answers]
    assert choice.extended(caption, readings) == " ".join([caption, *answers[:added]])


@pytest.mark.parametrize(
    ("other", "asked"), [("An apple and a ruler.", []), ("A pepper, an apple.", ["an apple"])]
)
def test_another_name_for_the_subject_is_not_taken_for_a_second_thing(other, asked):
    caption = "A green pepper is on the grass."
    choice = Drafts([judged(caption), judged(other)], Wanted(64, lambda _: True))
    choice.captions()
    assert [q.thing for q in choice.follow_ups(caption, {}) if q.kind == "there"] == asked


def test_an_answer_loses_a_clause_that_the_caption_has_as_a_sentence():
    first, last = "A horse is standing in a field.", "There are tall trees in the background."
    choice, caption = drafted(f"{first} {last}")
    answer = judged("The field is green and muddy, and there are tall trees in the background.")
    assert choice.extended(caption, [answer]) == f"{first} The field is green and muddy. {last}"


def test_answers_do_not_vouch_for_each_other():
    choice, caption = drafted("A bowl of soup on a wooden table.")
    answers = [judged(f"A ladle is near the {thing}.", p_yes=0.85) for thing in ("bowl", "soup")]
    assert choice.extended(caption, answers) == caption


def test_an_answer_on_the_subject_goes_before_the_rest_and_never_parts_a_pronoun():
    subject, rest = f"{MAN} He is holding a long stick.", "The sky is cloudy."
    choice, caption = drafted(f"{subject} {rest}")
    outfit, other = "The man has black boots.", "There is also a bench near the man."
    longer = choice.extended(caption, [judged(other), judged(outfit)])
    assert longer == f"{subject} {outfit} {rest} {other}"
