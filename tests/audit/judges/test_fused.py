from functools import partial

import pytest
from support.judging import with_judges
from support.scripted_server import numbered_image

from recap.audit.judges.fused import TermSightings, cause_of, diagnose_terms, term_claim
from recap.audit.judges.verdict import Verdict

LETTERS = {"y": Verdict("yes"), "n": Verdict("no"), "u": Verdict("uncertain")}
LETTERS["N"] = Verdict("no", firm=True)


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("yyyyyyyyyyyy", "everywhere"),
        ("yyyyyyyyyynu", "everywhere"),
        ("yyyyyynnnnnn", "varies"),
        ("yyyyyyyyyNNN", "varies"),
        ("y" * 700 + "n" * 300, "varies"),
        ("uuuuuuuuyyyy", "unsure"),
        ("yy", "unsure"),
    ],
    ids=lambda value: value[:12],
)
def test_cause(said, cause):
    assert cause_of([LETTERS[letter] for letter in said]) == cause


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
    assert hat.verdicts["9"].firm
    assert (praise.cause, praise.asked) == ("unsure", None)


def test_judges_that_contradict_each_other_leave_an_image_uncertain():
    sightings = TermSightings({"hat": []})
    for key, said in (("a", "yn"), ("b", "un"), ("c", "yu")):
        for letter in said:
            sightings.add(key, [LETTERS[letter]])
    verdicts = sightings.diagnoses()[0].verdicts
    assert [verdict.answer for verdict in verdicts.values()] == ["uncertain", "no", "yes"]
