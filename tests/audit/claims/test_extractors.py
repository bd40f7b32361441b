import asyncio
import json

import pytest
from support.scripted_server import MODEL, Say

from recap.audit.claims.extractors import ModelExtractor, ParserExtractor
from recap.audit.claims.parser import parse_claims
from recap.engines.fleet import Fleet
from recap.settings.engine import EngineSettings

CAPTION = 'Woodcut of three red foxes on a log,\nlow angle, dim, with a "Keep Out" sign.'


def reply(*claims):
    fields = ("type", "claim", "target", "span")
    return json.dumps({"claims": [dict(zip(fields, claim, strict=True)) for claim in claims]})


def extract(server, answer, caption=CAPTION, budget=64, ignore=()):
    calls = []
    server.script = lambda call: calls.append(call) or answer

    async def run():
        async with Fleet(EngineSettings(server=(server.url,))) as fleet:
            return await ModelExtractor(await fleet.engine(MODEL)).extract(caption, budget, ignore)

    return asyncio.run(run()), calls


def test_every_type_gets_a_phrase_and_a_span(server):
    answer = reply(
        ("object", "foxes", "foxes", "foxes"),
        ("object", "fox", "the fox", "red foxes"),
        ("attribute", "red", "foxes", "red"),
        ("relation", "on a log", "foxes", "on a log, low"),
        ("count", "3", "fox", "three"),
        ("style", "woodcut", "image", "woodcut"),
        ("camera", "low-angle", "image", "low angle"),
        ("lighting", "dim", "image", "dim"),
        ("text", "Keep Out", "sign", '"Keep Out"'),
    )
    result, _ = extract(server, answer)
    assert [(claim.phrase, CAPTION[slice(*claim.span)]) for claim in result.claims] == [
        ("a fox", "foxes"),
        ("red foxes", "red"),
        ("foxes on a log", "on a log,\nlow"),
        ("three foxes", "three"),
        ("a woodcut", "Woodcut"),
        ("a low-angle view", "low angle"),
        ("dim lighting", "dim"),
        ('the text "Keep Out"', '"Keep Out"'),
    ]
    assert (result.claims[3].noun, result.claims[3].number) == ("fox", 3)
    assert (result.discarded, result.failed) == (0, False)


def test_the_request_holds_the_window_and_the_schema(server):
    _, (call,) = extract(server, reply(), caption="A {{ cat }} and a zebra.", budget=4)
    assert call.prompt.rstrip().endswith('"A {{ cat }}"')
    assert call.image is None
    assert call.body["temperature"] == 0
    assert call.body["response_format"]["json_schema"]["schema"]["required"] == ["claims"]


def test_invented_and_malformed_claims_are_discarded_and_counted(server):
    answer = reply(
        ("object", "log", "log", "a log"),
        ("object", "owl", "owl", "an owl"),
        ("object", "owl", "owl", ""),
        ("mood", "eerie", "image", "dim"),
        ("count", "many", "fox", "three"),
    )
    result, _ = extract(server, answer)
    assert ([claim.text for claim in result.claims], result.discarded) == (["log"], 4)


def test_a_fenced_or_cut_off_reply_keeps_its_whole_claims(server):
    whole = reply(("object", "log", "log", "log"), ("object", "sign", "sign", "sign"))
    result, _ = extract(server, Say("```json\n" + whole[:-12], finish_reason="length"))
    assert [claim.text for claim in result.claims] == ["log"]


@pytest.mark.parametrize(
    ("answer", "failed"),
    [(reply(), False), ("I cannot help.", True), ('{"claims": [{"ty', True), (400, True)],
)
def test_no_claims_is_not_a_failure(server, answer, failed):
    assert extract(server, answer)[0] == ([], 0, failed)


def test_a_trigger_is_no_claim(server):
    result, _ = extract(server, reply(("object", "sks", "sks", "sks")), "sks", ignore=["sks"])
    assert result == ([], 0, False)


def test_the_parser_has_the_same_interface():
    result = asyncio.run(ParserExtractor().extract(CAPTION, 6))
    assert result == (parse_claims(CAPTION, 6), 0, False)
