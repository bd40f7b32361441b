from functools import partial

import pytest
from support.judging import two_families, with_judges
from support.scripted_server import MODEL, ScriptedServer, numbered_image

from recap.audit.judges.fused import cause_of, diagnose_terms, term_claim

EVIDENCE = {"Y": 4.0, "y": 1.0, "u": 0.0, "n": -1.0, "N": -4.0}


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("YYYYYYYYYYYY", "everywhere"),
        ("YYYYYYYYYYYN", "everywhere"),
        ("YYYYYYyyynnn", "everywhere"),
        ("YYYYYYNNNNNN", "varies"),
        ("YYYYYYYYYNNN", "varies"),
        ("NNNNNNNNNNNN", "varies"),
        ("Y" * 700 + "N" * 300, "varies"),
        ("uuuuuuuuuuuy", "unsure"),
        ("YY", "unsure"),
    ],
    ids=lambda value: value[:12],
)
def test_cause(said, cause):
    assert cause_of([EVIDENCE[letter] for letter in said]) == cause


@pytest.mark.parametrize(
    ("term", "phrase"),
    [
        ("blue_hair", "blue hair"),
        ("soft lighting", "soft lighting"),
        ("1girl", "a girl"),
        ("sitting", "someone or something sitting"),
        ("masterpiece", None),
    ],
)
def test_what_is_asked_for_a_term(term, phrase):
    claim = term_claim(term)
    assert (claim and claim.phrase) == phrase


def test_both_causes_and_the_images_that_lack_the_term(server):
    server.script = lambda call: 0.99 if "sofa" in call.prompt or call.number < 5 else 0.01
    images = {str(number): partial(numbered_image, number) for number in range(10)}
    terms = {"sofa": images, "hat": list("01234567"), "masterpiece": images}
    sofa, hat, praise = with_judges(
        lambda judges: diagnose_terms(judges, terms, images), server=(server.url,)
    )
    assert (sofa.cause, sofa.showing, sofa.lacking) == ("everywhere", 10, [])
    assert (hat.cause, hat.lacking, hat.wrongly_named) == ("varies", list("56789"), list("567"))
    assert hat.may_not_know and not hat.verdicts["9"].firm  # one judge is never firm
    assert (praise.cause, praise.asked) == ("unsure", None)


def test_judges_that_contradict_each_other_leave_an_image_uncertain(server):
    server.script = lambda call: [0.99, 0.5, 0.99][call.number]
    images = {str(number): partial(numbered_image, number) for number in range(3)}
    with ScriptedServer(lambda call: [0.01, 0.01, 0.5][call.number]) as other:
        (hat,) = with_judges(
            lambda judges: diagnose_terms(judges, {"hat": images}, images),
            judge=(f"{MODEL}@{server.url}", f"{MODEL}@{other.url}"),
        )
    assert [verdict.answer for verdict in hat.verdicts.values()] == ["uncertain", "no", "yes"]


def test_a_judge_that_is_always_uncertain_says_so(server):
    server.script = lambda call: 0.5
    images = {str(number): partial(numbered_image, number) for number in range(20)}
    (hat,) = with_judges(lambda js: diagnose_terms(js, {"hat": []}, images), server=(server.url,))
    assert hat.cause == "unsure"


def test_a_term_that_no_judge_finds_may_be_unknown_to_them_and_is_never_firm(server):
    server.script = lambda call: 0.99 if call.number == 0 else 0.001
    images = {str(number): partial(numbered_image, number) for number in range(12)}
    (tray,) = with_judges(
        lambda judges: diagnose_terms(judges, {"tray": images}, images), **two_families(server)
    )
    assert (tray.cause, len(tray.wrongly_named)) == ("unknown", 11)
    assert "may not know this thing" in tray.advice
    assert not any(verdict.firm for verdict in tray.verdicts.values())
