"""What recap assumes of vLLM, checked against a real one: `python scripts/test.py --vllm`."""

import asyncio
import json
import urllib.error
import urllib.request

import pytest
from support.photos import TEST_MODEL, copy_photos, photo
from support.real_vllm import Served

import recap
from recap.engines.interface import Request, Sampling
from recap.engines.transport import Rejected

pytestmark = pytest.mark.vllm

CAT = photo("chelsea.png")


@pytest.fixture(scope="module")
def vllm():
    with Served(TEST_MODEL) as served:
        yield served


def test_it_refuses_a_client_without_the_key(vllm):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{vllm.transport.address[0]}/models")


def test_a_prefill_is_continued_and_the_token_limit_is_reported(vllm):
    reply = vllm.generate("Describe it in detail.", CAT, Sampling(12), prefill="The image shows")
    assert "cat" in reply.text and "image shows" not in reply.text
    assert (reply.finish_reason, reply.tokens) == ("length", 12)


def test_the_seed_decides_the_sample(vllm):
    texts = [
        vllm.generate("Tell a story.", None, Sampling(16, 1.5, seed=s)).text for s in (1, 2, 1)
    ]
    assert texts[0] == texts[2] != texts[1]


def test_questions_get_probabilities(vllm):
    cat, bus = vllm.wait(vllm.engine.ask(CAT, ["Is there a cat?", "Is there a bus?"]))
    assert 0 < bus < 0.5 < cat < 1


def test_the_image_is_one_tile_and_is_cached_between_questions(vllm):
    usage = vllm.usage(vllm.engine.ask(photo("rocket.jpg"), ["Is it day?", "Is it night?"]))
    assert usage.prompt_tokens < 100 * usage.requests
    assert usage.cached_tokens >= 64 * (usage.requests - 1)


def test_a_stop_string_ends_the_reply_and_is_kept(vllm):
    reply = vllm.generate("Describe it in detail.", CAT, Sampling(80), stop=(".",))
    assert reply.finish_reason == "stop" and reply.text.index(".") == len(reply.text) - 1


def test_a_schema_is_enforced(vllm):
    answer = {"animal": {"enum": ["cat", "dog"]}}
    schema = {"properties": answer, "required": ["animal"], "additionalProperties": False}
    reply = vllm.generate("Which animal?", CAT, Sampling(60), schema=schema | {"type": "object"})
    assert json.loads(reply.text) == {"animal": "cat"}


def test_a_bad_request_fails_alone(vllm):
    with pytest.raises(Rejected):
        vllm.generate("word " * 9000)
    assert vllm.generate("Hi", None, Sampling(2)).tokens


def test_the_main_job(vllm, tmp_path, monkeypatch):
    url, key = vllm.transport.address
    monkeypatch.setenv("RECAP_API_KEY", key)
    photos = copy_photos(tmp_path / "in")
    report = recap.run(photos, out=tmp_path / "out", server=url, max_tokens=48, rounds=1)
    assert (report["run"]["captioned"], report["surface"]["frame_rate"]) == (4, 0)
    assert report["claims"]["judges"][0]["covered"] > 4


def test_more_seeded_prompts_than_one_step_holds(vllm):
    async def many():
        requests = (Request(f"{n} word " * 300, None, Sampling(2, 1.0, seed=n)) for n in range(12))
        return await asyncio.gather(*map(vllm.engine.generate, requests))

    assert all(reply.tokens for reply in vllm.wait(many()))
