"""What is sent to a vLLM: each image once, to one replica, with primers before its questions."""

import asyncio

import pytest
from support.scripted_server import MODEL, numbered_image
from support.scripted_vllm import IMAGE_TOKENS, ScriptedVllm

from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.engines.interface import Request
from recap.engines.usage import Usage, counting
from recap.settings.engine import EngineSettings

IMAGE = numbered_image(1)
QUESTIONS = [f"Does it show thing {number}?" for number in range(12)]


def on(servers, work):
    async def main():
        async with Fleet(EngineSettings(server=tuple(s.url for s in servers))) as fleet:
            return await work(await fleet.engine(MODEL))

    return run_blocking(main())


async def loop(engine, image=IMAGE):
    await asyncio.gather(*(engine.generate(Request(text, image)) for text in ("Draft.", "Again.")))
    answers = await engine.ask(image, QUESTIONS)
    await engine.generate(Request("Rewrite.", image))
    return answers + await engine.ask(image, QUESTIONS[:3])


def test_each_image_is_uploaded_once_and_stays_on_one_replica():
    with ScriptedVllm() as one, ScriptedVllm() as other:
        images = [numbered_image(number) for number in range(6)]
        on([one, other], lambda engine: asyncio.gather(*(loop(engine, i) for i in images)))
    assert one.uploads and other.uploads and one.uploads + other.uploads == len(images)
    assert {c.number for c in one.calls}.isdisjoint(c.number for c in other.calls)


@pytest.mark.parametrize(
    ("work", "primers"),
    [(loop, {""}), (lambda engine: engine.ask(IMAGE, QUESTIONS), {"", "Does it show thing"})],
)
def test_questions_share_their_first_words_unless_a_rewrite_may_need_the_bare_image(work, primers):
    with ScriptedVllm() as server:
        on([server], work)
    assert set(server.primers) == primers


def test_a_follow_up_question_does_not_queue_behind_other_images():
    async def twice(engine):
        await engine.ask(numbered_image(0), QUESTIONS)
        await engine.ask(numbered_image(0), ["And this?"])

    async def work(engine):
        await engine.ask(numbered_image(9), QUESTIONS[:1])
        others = (engine.ask(numbered_image(number), QUESTIONS) for number in range(1, 6))
        await asyncio.gather(twice(engine), *others)

    with ScriptedVllm(settings={"num_gpu_blocks": 100}) as server:
        on([server], work)
    follow_up = [call.prompt for call in server.calls].index("And this?")
    assert {call.number for call in server.calls[follow_up:]} >= {4, 5}


def test_usage_goes_to_the_block_that_caused_it():
    async def counted(engine, number):
        with counting() as usage:
            await engine.ask(numbered_image(number), QUESTIONS[:number])
        return usage

    async def work(engine):
        await engine.ask(IMAGE, QUESTIONS[:1])
        with counting() as total:
            return total, *await asyncio.gather(counted(engine, 2), counted(engine, 5))

    with ScriptedVllm() as server:
        total, two, five = on([server], work)
    assert two == Usage(4, 4 * (IMAGE_TOKENS + 10), 4 * IMAGE_TOKENS, 0, len(numbered_image(2)))
    assert (five.requests, total.requests, total.computed_tokens) == (7, 11, 110)


def test_an_image_that_the_server_forgot_is_sent_again():
    async def work(engine):
        await engine.generate(Request("Draft.", IMAGE))
        server.images.clear()
        return await engine.ask(IMAGE, QUESTIONS)

    with ScriptedVllm() as server:
        assert on([server], work) == pytest.approx([0.99] * 12)
    assert server.uploads == 2


def test_an_old_vllm_that_skips_named_images_always_gets_the_file():
    with ScriptedVllm(knows_uuids=False) as server:
        on([server], loop)
    assert len(server.calls) == 18 and all(call.image == IMAGE for call in server.calls)


ON = {"enable_prefix_caching": True, "block_size": 1056, "prefix_match_unit": None}


@pytest.mark.parametrize(
    ("cached", "settings", "advice"),
    [
        (0, ON, "start it with --prefix-match-unit 8."),
        (None, ON, "start it with --prefix-match-unit 8."),
        (0, {"enable_prefix_caching": False, "block_size": 16}, "with --enable-prefix-caching."),
        (0, ON | {"prefix_match_unit": 32}, "lower --concurrency"),
        (None, None, "--enable-prompt-tokens-details"),
        (None, ON | {"prefix_match_unit": 32}, None),
        (IMAGE_TOKENS, ON, None),
    ],
)
def test_a_vllm_without_cache_hits_is_told_the_flag_it_lacks(caplog, cached, settings, advice):
    with ScriptedVllm(cached, settings) as server:
        on([server], lambda engine: engine.ask(IMAGE, QUESTIONS * 5))
    warnings = [message for message in caplog.messages if "cache hits" in message]
    assert [advice in warning for warning in warnings] == [True] * bool(advice)
