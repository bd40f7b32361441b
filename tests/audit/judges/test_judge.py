import json

import pytest
from support.judging import answers, check, thing, with_judges
from support.scripted_server import Say, ScriptedServer, numbered_image

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.verdict import Thresholds, Verdict

IMAGE = numbered_image(1)
SMALL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
BELIEFS = {"cat": 0.99, "dog": 0.001, "fox": 0.2, "owl": 0.5, "elk": 400}
ANIMALS = [thing(name) for name in BELIEFS]


def believe(call):
    return next(say for name, say in BELIEFS.items() if name in call.prompt)


@pytest.mark.parametrize(
    ("p_yes", "expected"),
    [
        (None, Verdict("failed")),
        (0.0, Verdict("no", 0.0)),
        (0.01, Verdict("no", 0.01, firm=True)),
        (0.1, Verdict("no", 0.1)),
        (0.4, Verdict("uncertain", 0.4)),
        (0.6, Verdict("yes", 0.6)),
    ],
)
def test_thresholds(p_yes, expected):
    assert Thresholds(firm_below=0.1, no_below=0.4, yes_from=0.6).verdict(p_yes) == expected


def test_each_answer_and_a_failure_apart(server):
    server.script = believe
    verdicts = check(IMAGE, ANIMALS, server=(server.url,))
    assert answers(verdicts) == ["yes", "no", "no", "uncertain", "failed"]
    assert [verdict.firm for verdict in verdicts] == [False, True, False, False, False]


def test_without_logprobs_it_answers_but_is_never_firm(caplog):
    with ScriptedServer(believe, logprobs=False) as server:
        verdicts = check(IMAGE, ANIMALS[:2], server=(server.url,))
    assert verdicts == [Verdict("yes", 1.0), Verdict("no", 0.0)]
    assert caplog.text.count("no logprobs") == 1


def test_a_judge_sees_one_claim_and_never_the_caption(server):
    check(IMAGE, parse_claims("A cat watches. A {{ x }} lantern glows.", 64), server=(server.url,))
    assert len(server.calls) >= 2
    assert not any("cat" in call.prompt and "lantern" in call.prompt for call in server.calls)


def test_only_new_claims_images_and_failures_are_paid_for(server):
    server.script = believe
    first = check(IMAGE, ANIMALS[:2] + ANIMALS[4:], server=(server.url,))
    server.calls.clear()
    second = check(IMAGE, ANIMALS, server=(server.url,))
    assert second[:2] == first[:2]
    assert sorted(call.prompt[-4:-1] for call in server.calls) == ["elk", "fox", "owl"]
    for other in ({"image": numbered_image(2)}, {"no_cache": True}, {"max_side": 256}):
        server.calls.clear()
        check(**{"image": IMAGE} | other, claims=ANIMALS[:1], server=(server.url,))
        assert len(server.calls) == 1


def test_another_server_with_the_same_model_name_is_another_judge(server):
    with ScriptedServer(lambda call: 0.01) as other:
        said = [check(IMAGE, ANIMALS[:1], server=(one.url,))[0] for one in (server, other)]
    assert answers(said) == ["yes", "no"]


def test_a_repeated_claim_is_asked_once(server):
    assert answers(check(IMAGE, ANIMALS[:1] * 3, server=(server.url,))) == ["yes"] * 3
    assert len(server.calls) == 1


def test_an_unreadable_image_fails_its_claims(server):
    assert answers(check(b"PK not an image", ANIMALS[:2], server=(server.url,))) == ["failed"] * 2


def test_a_missing_file_fails_its_claims(server, tmp_path):
    read = (tmp_path / "gone.jpg").read_bytes
    verdicts = with_judges(lambda js: js[0].check_file(read, ANIMALS[:1]), server=(server.url,))
    assert answers(verdicts) == ["failed"]


def test_a_small_judge_is_not_asked_what_it_cannot_answer():
    with ScriptedServer(models=[SMALL]) as server:
        claims = [thing("cat"), thing("cat on a sofa", "relation")]
        assert answers(check(IMAGE, claims, server=(server.url,))) == ["yes", "abstained"]
    assert len(server.calls) == 1


def test_the_paper_protocol_asks_everything_in_one_request(server):
    server.script = lambda call: json.dumps({"1": "yes", "2": "No", "3": "uncertain", "4": "hm"})
    verdicts = check(IMAGE, ANIMALS, server=(server.url,), protocol="paper")
    assert answers(verdicts) == ["yes", "no", "uncertain", "failed", "failed"]
    assert not verdicts[1].firm
    (call,) = server.calls
    assert '2. "dog: dog"' in call.prompt
    assert call.body["temperature"] == 0
    assert call.body["response_format"]["json_schema"]["schema"]["required"] == list("12345")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes.", "failed"),
        ('["yes"]', "failed"),
        (Say('{"1": "ye', "length"), "failed"),
        (400, "failed"),
        ('```json\n{"1": "yes"}\n```', "yes"),
    ],
)
def test_paper_replies_that_are_not_plain_json(server, reply, expected):
    server.script = lambda call: reply
    verdicts = check(IMAGE, ANIMALS[:1], server=(server.url,), protocol="paper")
    assert answers(verdicts) == [expected]


def test_many_paper_questions_are_split_so_that_the_reply_fits(server):
    server.script = lambda call: json.dumps({str(number): "no" for number in range(1, 33)})
    claims = [thing(f"thing{number}") for number in range(40)]
    assert answers(check(IMAGE, claims, server=(server.url,), protocol="paper")) == ["no"] * 40
    assert len(server.calls) == 2


@pytest.mark.model
def test_the_real_small_model_tells_what_is_there():
    from importlib.resources import files

    cat = (files("skimage") / "data" / "chelsea.png").read_bytes()
    claims = [thing("cat"), thing("bicycle")]
    verdicts = check(cat, claims, judge=("HuggingFaceTB/SmolVLM-256M-Instruct",))
    assert answers(verdicts) == ["yes", "no"]
