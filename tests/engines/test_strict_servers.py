"""Servers that refuse fields, reason in secret, echo keys, or change their model."""

import asyncio
import json
import re

import pytest
from aiohttp import web
from support.scripted_server import MODEL, Say, ScriptedServer, numbered_image

from recap.blocking import run_blocking
from recap.engines.addresses import public_url
from recap.engines.answers import p_yes
from recap.engines.fleet import Fleet
from recap.engines.interface import Request
from recap.errors import RunError, SampleError, UsageError
from recap.settings.engine import EngineSettings

IMAGE = numbered_image(1)


class Rewriting(ScriptedServer):
    """Answers with whatever `answer` makes of the request."""

    async def _complete(self, request):
        return self.answer(request)


def completion(message, **fields):
    return web.json_response({"choices": [{"message": message}], **fields})


def with_engine(work, *urls, **settings):
    async def main():
        async with Fleet(EngineSettings(server=urls, **settings)) as fleet:
            return await work(await fleet.engine(MODEL))

    return run_blocking(main())


def generate(url, **settings):
    return with_engine(lambda engine: engine.generate(Request("Hi", IMAGE)), url, **settings)


@pytest.mark.parametrize(
    "field", ["top_k", "seed", "temperature", "top_p", "reasoning_effort", "response_format"]
)
def test_a_field_that_a_strict_server_refuses_is_dropped_once_and_named(server, caplog, field):
    refusal = Say(f"Unrecognized request argument supplied: {field}", status=400)
    server.script = lambda call: refusal if field in call.body else "A cat."

    async def work(engine):
        return [await engine.generate(Request("Hi", IMAGE, schema={"a": 1})) for _ in range(3)]

    assert [reply.text for reply in with_engine(work, server.url)] == ["A cat."] * 3
    assert len(server.calls) == 4 and caplog.text.count(f"refuses the field {field}") == 1


def test_the_token_limit_is_renamed_for_a_server_that_wants_that(server):
    refusal = Say("'max_tokens' is not supported. Use 'max_completion_tokens'.", status=400)
    server.script = lambda call: refusal if "max_tokens" in call.body else "A cat."
    assert generate(server.url).text == "A cat."
    assert server.calls[-1].body["max_completion_tokens"] == 256


@pytest.mark.parametrize("error", ["max_tokens and the prompt pass the context", "bad seed image"])
def test_one_bad_request_costs_the_others_no_field(server, error):
    server.script = lambda call: Say(error, status=400) if call.prompt == "Bad" else "A cat."

    async def work(engine):
        with pytest.raises(SampleError):
            await engine.generate(Request("Bad", IMAGE))
        await engine.generate(Request("Good", IMAGE))

    with_engine(work, server.url)
    assert {"max_tokens", "seed"} <= server.calls[-1].body.keys()


@pytest.mark.parametrize(
    ("message", "usage"),
    [
        ({"content": "", "reasoning_content": "The user wants"}, {}),
        ({"content": None, "reasoning": "The user wants"}, {}),
        ({"content": ""}, {"completion_tokens_details": {"reasoning_tokens": 256}}),
    ],
)
def test_hidden_reasoning_is_named_as_the_cause_of_an_empty_reply(message, usage):
    with Rewriting() as server, pytest.raises(SampleError, match="hidden reasoning"):
        server.answer = lambda _: completion(message, usage=usage)
        generate(server.url)


def test_an_answer_that_starts_to_think_is_a_failed_question():
    assert p_yes([("<think>", -0.001), ("Yes", -8.0), ("No", -12.0)]) is None
    assert p_yes([("The", -0.9), ("Yes", -0.8), ("No", -3.0)]) == pytest.approx(0.9, abs=0.01)


def test_a_server_that_comes_back_with_another_model_is_refused(server):
    async def work(engine):
        await engine.generate(Request("Hi", IMAGE))
        await asyncio.to_thread(server.stop)
        with ScriptedServer(models=["other/vlm"], port=server.port):
            calls = (engine.generate(Request("Hi", IMAGE)) for _ in range(8))
            return await asyncio.gather(*calls, return_exceptions=True)

    for result in with_engine(work, server.url):
        assert isinstance(result, RunError) and "now serves other/vlm" in str(result)


def test_an_answer_that_another_model_signed_is_refused():
    names = iter([f"{MODEL}-2026-01-31", MODEL, "other/vlm"])

    async def work(engine):
        for _ in range(2):
            await engine.generate(Request("Hi"))
        with pytest.raises(RunError, match="now serves other/vlm"):
            await engine.generate(Request("Hi"))

    with Rewriting() as server:
        server.answer = lambda _: completion({"content": "A cat."}, model=next(names))
        with_engine(work, server.url)


@pytest.mark.parametrize("status", [400, 404, 503])
@pytest.mark.parametrize("secret", ["S3CRET", "S3CRET%2Fb%2Bc%3D", "S3CRET/b+c"])
def test_a_key_that_a_server_echoes_is_hidden(status, secret):
    def echo(request):
        seen = [request.raw_path, dict(request.query), request.headers["Authorization"]]
        return web.Response(text=json.dumps(seen).replace("/", "\\/"), status=status)

    with Rewriting() as server, pytest.raises((RunError, SampleError)) as caught:
        server.answer = echo
        generate(f"{server.url.replace('//', '//me:PASSW0RD@')}?key={secret}", timeout=0.3)
    assert "completions" in str(caught.value)
    assert not re.search("S3CRET|PASSW0RD|bWU6UEFT", str(caught.value))


@pytest.mark.parametrize(
    "address",
    ["http://me:S3CRET@h/v1", "a/b@http://h/v1?k=S3CRET", "me:S3CRET@h:80", "http://me:S3CRET?@h"],
)
def test_a_public_url_holds_no_secret(address):
    assert "S3CRET" not in public_url(address)


def test_a_key_is_read_without_its_line_ending(server, monkeypatch):
    monkeypatch.setenv("RECAP_API_KEY", "hunter2\r\n")
    generate(server.url)
    assert server.calls[0].headers["Authorization"] == "Bearer hunter2"
    monkeypatch.setenv("RECAP_API_KEY", "hunter2\rsecond")
    with pytest.raises(UsageError, match="line break") as caught:
        generate(server.url)
    assert "hunter2" not in str(caught.value)


def test_connections_stay_within_the_limit_on_open_files(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (64, 64))
    peers = set()

    def answer(request):
        peers.add(request.transport.get_extra_info("peername"))
        return completion({"content": "A cat."})

    async def work(engine):
        return await asyncio.gather(*(engine.generate(Request("Hi")) for _ in range(100)))

    with Rewriting() as server:
        server.answer = answer
        assert len(with_engine(work, server.url, server.url)) == 100
    assert len(peers) <= 16
