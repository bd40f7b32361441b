"""What a real vLLM computes of an image, for a model with Qwen3.5-35B's cache blocks."""

import io
import itertools
import re

import pytest
from PIL import Image
from support import tiny_models
from support.photos import photo
from support.real_vllm import Served
from support.scripted_server import COLOURS, NOUNS
from support.vllm_arithmetic import qwen_block

from recap.engines.answers import p_yes
from recap.engines.interface import Request, Sampling
from recap.engines.vllm_cache import read_cache

pytestmark = pytest.mark.vllm

IMAGE_TOKENS = 600
QUESTIONS = [
    f"Answer yes or no. Does the image show {claim}?"
    for noun, colour in zip(NOUNS[:10], COLOURS, strict=False)
    for claim in (f"a {noun}", f"a {colour} {noun}")
]
_qualities = itertools.count(60)


def new_image():
    encoded = io.BytesIO()
    cat = Image.open(io.BytesIO(photo("chelsea.png"))).resize((960, 640))
    cat.save(encoded, "JPEG", quality=next(_qualities))
    return encoded.getvalue()


@pytest.fixture(scope="module")
def vllm(tmp_path_factory):
    model = tiny_models.save_stand_in(tmp_path_factory.mktemp("stand-in"))
    # As few blocks as Qwen3.5-9B gets on an RTX 4090.
    with Served(model, vllm_arg=("--num-gpu-blocks-override=160",)) as served:
        served.generate("Hi", new_image(), Sampling(1))
        yield served


def test_its_blocks_are_as_long_as_the_memory_plan_assumes(vllm):
    settings = read_cache(vllm.wait(vllm.transport.servers[0].metrics())).settings
    sizes = [qwen_block(4, 2, 32, alignment=alignment)[0] for alignment in (16, 128)]  # GPU, CPU
    assert int(settings["block_size"]) in sizes
    assert (settings["num_gpu_blocks"], settings["prefix_match_unit"]) == ("160", "8")


def test_twenty_questions_compute_and_send_the_image_once(vllm):
    image = new_image()
    usage = vllm.usage(vllm.engine.ask(image, QUESTIONS))
    print(usage, usage.computed_tokens)
    assert usage.cached_tokens >= len(QUESTIONS) * IMAGE_TOKENS
    assert IMAGE_TOKENS < usage.computed_tokens <= 2 * IMAGE_TOKENS
    assert usage.image_bytes == len(image)


def test_many_images_do_not_push_each_other_out_of_a_small_cache(vllm):
    usage = vllm.usage(*(vllm.engine.ask(new_image(), QUESTIONS) for _ in range(6)))
    print(usage, usage.computed_tokens)
    assert usage.computed_tokens <= 6 * 2 * IMAGE_TOKENS


def test_a_draft_its_questions_and_its_rewrite_share_the_image(vllm):
    async def loop():
        for prompt in ("Describe it.", "Write it again."):
            await vllm.engine.generate(Request(prompt, image, Sampling(4, 1.0)))
            assert all(0 < p < 1 for p in await vllm.engine.ask(image, QUESTIONS[:6]))

    image = new_image()
    usage = vllm.usage(loop())
    print(usage, usage.computed_tokens)
    assert usage.computed_tokens < 2 * IMAGE_TOKENS and usage.image_bytes == len(image)


def test_a_cached_image_gives_the_answers_of_one_that_is_computed_afresh(vllm):
    image, engine = new_image(), vllm.engine.running
    cached = vllm.wait(engine.ask(image, QUESTIONS[:3]))
    picture = vllm.wait(engine._picture(image))
    for question, answer in zip(QUESTIONS, cached, strict=False):
        fresh = vllm.wait(engine._send_with(engine.question_body(question), picture, uuid=question))
        assert not fresh.tokens.cached and re.fullmatch("Yes|No", fresh.text)
        tops = fresh.choices[0].logprobs.content[0].top_logprobs
        assert p_yes((top.token, top.logprob) for top in tops) == pytest.approx(answer, abs=0.03)


def test_an_image_that_it_does_not_know_is_sent_again(vllm):
    image = new_image()
    vllm.wait(vllm.engine.running._picture(image)).state.uploaded = True
    assert vllm.usage(vllm.engine.ask(image, QUESTIONS[:4])).image_bytes == len(image)
