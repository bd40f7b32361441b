import asyncio
import itertools

import pytest
from support.scripted_server import MODEL, Say, ScriptedServer, numbered_image

from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.engines.interface import Request, Sampling
from recap.errors import RunError, SampleError, UsageError
from recap.settings.engine import EngineSettings

IMAGE = numbered_image(1)


def with_engine(work, *urls, model=MODEL, **settings):
    async def main():
        async with Fleet(EngineSettings(server=urls, **settings)) as fleet:
            return await work(await fleet.engine(model))

    return run_blocking(main())


def generate(*urls, request=None, **settings):
    request = request or Request("Describe.", IMAGE)
    return with_engine(lambda engine: engine.generate(request), *urls, **settings)


def in_turn(*answers):
    """A script that gives these answers to requests with an image, and then repeats the last."""
    sequence = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda call: next(sequence) if call.image else "Hello"


def test_a_request_carries_all_sampling_the_prefill_and_the_untouched_jpeg(server, monkeypatch):
    monkeypatch.setenv("RECAP_API_KEY", "secret")
    server.script = in_turn("A cat")
    request = Request("Describe.", IMAGE, Sampling(50, 0.7, 0.9, 20, 1.1, 5), prefill="A")
    assert generate(server.url.removesuffix("/v1"), request=request).text == " cat"
    [call] = server.calls
    assert call.image == IMAGE
    assert call.headers["Authorization"] == "Bearer secret"
    assert (
        call.body.items()
        >= {
            **{"max_tokens": 50, "temperature": 0.7, "top_p": 0.9, "top_k": 20, "seed": 5},
            **{"continue_final_message": True, "add_generation_prompt": False},
        }.items()
    )
    assert call.body["messages"][-1] == {"role": "assistant", "content": "A"}


@pytest.mark.parametrize("trouble", [429, 503, 500, Say(drop=True), Say(delay=30)])
def test_passing_trouble_is_retried(server, trouble):
    server.script = in_turn(trouble, "A cat.")
    assert generate(server.url, timeout=0.5).text == "A cat."


@pytest.mark.parametrize(
    ("trouble", "tries"), [(400, 1), (422, 1), (500, 3), (Say(drop=True), 3), (Say(delay=30), 2)]
)
def test_trouble_with_one_image_on_a_healthy_server_is_that_samples_error(server, trouble, tries):
    server.script = in_turn(trouble)
    with pytest.raises(SampleError):
        generate(server.url, timeout=0.5)
    assert len(server.captionings) == tries


@pytest.mark.parametrize("trouble", [500, 503, Say(drop=True), Say(delay=30)])
def test_trouble_with_everything_ends_the_run(server, trouble):
    server.script = lambda call: trouble
    with pytest.raises(RunError, match="stopped working"):
        generate(server.url, timeout=0.3)


def test_waiting_in_a_slow_servers_queue_is_no_timeout(server):
    place = itertools.count(1)
    server.script = lambda call: Say("A cat.", delay=0.2 * next(place))

    async def work(engine):
        return await asyncio.gather(*(engine.generate(Request("Hi", IMAGE)) for _ in range(8)))

    assert len(with_engine(work, server.url, timeout=0.8)) == len(server.calls) == 8


def test_load_is_shared_and_a_dead_server_is_routed_around_and_taken_back(server):
    async def work(engine):
        async def burst():
            images = map(numbered_image, itertools.islice(numbers, 10))
            await asyncio.gather(*(engine.generate(Request("Hi", image)) for image in images))

        numbers = itertools.count()
        await burst()
        assert len(server.calls) == len(other.calls) == 5
        await asyncio.to_thread(other.stop)
        await burst()
        assert len(server.calls) == 15
        with ScriptedServer(server.script, port=other.port) as back:
            await asyncio.sleep(2)
            await burst()
        assert len(back.calls) == 5

    server.script = lambda call: Say("A cat.", delay=0.5)
    with ScriptedServer(server.script) as other:
        with_engine(work, server.url, other.url)


def test_a_wrong_model_is_named(server):
    with pytest.raises(UsageError, match="did you mean 'scripted/vlm'"):
        generate(server.url, model="scripted/vln")


def test_secrets_stay_out_of_errors(server, monkeypatch):
    server.script = lambda call: Say("bad key hunter2", status=401)
    with pytest.raises(RunError, match="RECAP_API_KEY") as caught:
        generate(server.url.replace("//", "//me:s3cret@") + "?token=s3cret")
    assert "s3cret" not in str(caught.value)
    monkeypatch.setenv("RECAP_API_KEY", "hunter2")
    with pytest.raises(RunError) as caught:
        generate(server.url.replace("//", "//me:s3cret@"))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("logprobs", "expected"), [(True, [0.9, 0.2, None, None]), (False, [1.0, 0.0, None, None])]
)
def test_questions_give_p_yes_and_a_failure_is_neither_answer(server, logprobs, expected):
    server.logprobs = logprobs
    server.script = lambda call: {"cat": 0.9, "dog": 0.2, "odd": "Maybe", "bad": 400}[call.prompt]
    answers = with_engine(
        lambda engine: engine.ask(IMAGE, ["cat", "dog", "odd", "bad"]), server.url
    )
    assert answers == pytest.approx(expected)
