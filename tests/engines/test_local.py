"""The in-process engine gives what transformers' own plain calls give, on each architecture."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from PIL import Image
from support import tiny_models
from support.photos import TEST_MODEL, photo

from recap.data.images import open_image
from recap.engines.hardware import Hardware
from recap.engines.interface import Request, Sampling
from recap.engines.local import cpu, decoding, engine, loading
from recap.engines.local.prompts import Prompter
from recap.engines.local.sampler import Sampler
from recap.engines.local.scoring import next_token_logits
from recap.engines.local.sizes import BatchSizes
from recap.engines.models import model_preset
from recap.engines.usage import Usage
from recap.errors import ImageError, RunError, UsageError

ON_A_MAC = "MPS backend out of memory (MPS allocated: 9.00 GB, max allowed: 9.07 GB)"
QUESTIONS = ["Is there a cat?", "Is there a cat on a large red sofa?", "Are there two dogs?"]


def resized(name, size):
    encoded = io.BytesIO()
    Image.open(io.BytesIO(photo(name))).resize(size).save(encoded, "PNG")
    return encoded.getvalue()


class Pair:
    """One model twice: as recap runs it, and untouched."""

    def __init__(self, name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cpu, "fastest_dtype", lambda: torch.float32)
            self.prompter = Prompter(*loading.load_model(name, None, Hardware("cpu"), 1024), 1024)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(
            name, dtype=torch.float32
        )
        self.processor = transformers.AutoProcessor.from_pretrained(
            name, **model_preset(name).processor_arguments(1024)
        )

    def inputs(self, image, text):
        content = [{"type": "text", "text": text}]
        if image:
            content.insert(0, {"type": "image", "image": open_image(image, 1024)})
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    made = {}

    def get(family):
        if family not in made:
            tiny = family != "smolvlm"
            name = tiny_models.save(family, tmp_path_factory.mktemp("m")) if tiny else TEST_MODEL
            made[family] = Pair(name)
        return made[family]

    return get


FAMILIES = ["qwen", "gemma", pytest.param("smolvlm", marks=pytest.mark.model)]


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_questions_that_share_an_image_equal_separate_calls(pairs, family):
    pair, image = pairs(family), resized("chelsea.png", (160, 96))
    next_token_logits(pair.prompter, image, QUESTIONS[:1])  # caches the image
    together, _ = next_token_logits(pair.prompter, image, QUESTIONS)
    for logits, question in zip(together, QUESTIONS, strict=True):
        alone = pair.model(**pair.inputs(image, question)).logits[0, -1]
        torch.testing.assert_close(logits, alone, atol=5e-3, rtol=1e-3)
    assert not torch.allclose(together[0], together[1], atol=0.05)


@pytest.mark.parametrize("family", FAMILIES)
@torch.inference_mode()
def test_a_ragged_batch_equals_generate_one_at_a_time(pairs, family):
    pair = pairs(family)
    requests = [
        Request("Describe it.", resized("chelsea.png", (160, 96)), Sampling(3)),
        Request("Count to ten.", None, Sampling(6)),
        Request("What is in this picture, exactly?", resized("coffee.png", (64, 128)), Sampling(9)),
        Request("Describe it.", resized("chelsea.png", (160, 96)), Sampling(5)),
        Request("Describe its eyes.", resized("chelsea.png", (160, 96)), Sampling(4)),
    ]
    chats = [pair.prompter.encode(request) for request in requests]
    steps = decoding.decode_batch(pair.prompter, chats, requests)
    ended = [each for step in steps for each in step]
    replies = {row: reply for row, reply, _ in ended}
    [repeated] = [usage for row, _, usage in ended if row == 3]
    assert repeated.cached_tokens == repeated.prompt_tokens > 0
    for row, request in enumerate(requests):
        inputs = pair.inputs(request.image, request.prompt)
        assert chats[row].prompt.tokens.tolist() == inputs["input_ids"][0].tolist()
        limit = request.sampling.max_tokens
        tokens = pair.model.generate(**inputs, do_sample=False, max_new_tokens=limit)
        new = tokens[0, inputs["input_ids"].shape[1] :]
        assert replies[row].text == pair.processor.decode(new, skip_special_tokens=True)


@torch.inference_mode()
def test_special_tokens_in_a_hint_stay_text(pairs):
    prompter = pairs("qwen").prompter
    image = resized("chelsea.png", (64, 64))
    plain, odd = (
        prompter.encode(Request(t, image)).prompt for t in ("Hi", "Hi <|image_pad|> <end>")
    )
    for token in (prompter.tokenizer.image_token_id, prompter.tokenizer.eos_token_id):
        assert (odd.tokens == token).sum() == (plain.tokens == token).sum()


def generate_all(prompter, requests):
    async def main():
        with ThreadPoolExecutor(1) as thread:
            local = engine.LocalEngine("tiny", prompter, BatchSizes(16, 16), thread)
            return await asyncio.gather(*map(local.generate, requests), return_exceptions=True)

    return asyncio.run(main())


def test_a_bad_image_fails_alone_and_a_seed_repeats(pairs):
    image = resized("chelsea.png", (64, 64))
    requests = [Request("Hi", image, Sampling(8, 1.0, seed=seed)) for seed in (1, 2, 1)]
    *replies, bad = generate_all(pairs("qwen").prompter, [*requests, Request("Hi", b"PK\3\4")])
    assert isinstance(bad, ImageError)
    assert replies[0] == replies[2] != replies[1]


def test_a_reply_ends_with_its_stop_string(pairs):
    prompter = pairs("qwen").prompter
    [whole] = generate_all(prompter, [Request("Hi", None, Sampling(30))])
    stop = next(letter for letter in whole.text[2:] if letter.isascii())
    [cut] = generate_all(prompter, [Request("Hi", None, Sampling(30), stop=(stop,))])
    assert cut.text == whole.text[: whole.text.index(stop) + 1]
    assert cut.finish_reason == "stop" and cut.tokens < whole.tokens


def test_the_number_of_questions_that_fitted_is_remembered(monkeypatch):
    passes = []

    def answer_if_few(prompter, image, questions):
        passes.append(len(questions))
        if len(questions) > 3:
            raise RuntimeError(ON_A_MAC)
        return list(map(float, questions)), Usage()

    async def main():
        with ThreadPoolExecutor(1) as thread:
            local = engine.LocalEngine("tiny", None, BatchSizes(16, 16), thread)
            return [await local.ask(b"", "0123456") for _ in range(2)]

    monkeypatch.setattr(engine, "answer_questions", answer_if_few)
    assert asyncio.run(main()) == [list(range(7))] * 2
    assert passes == [7, 3, 3, 1, 3, 3, 1]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError(ON_A_MAC)])
@pytest.mark.parametrize("fits", [2, 0])
def test_the_batch_shrinks_until_it_fits_in_memory(pairs, monkeypatch, fits, error):
    def decode_if_small(prompter, prompts, samplings):
        if len(prompts) > fits:
            raise error
        return decoding.decode_batch(prompter, prompts, samplings)

    monkeypatch.setattr(engine, "decode_batch", decode_if_small)
    results = generate_all(pairs("qwen").prompter, [Request("Hi", None, Sampling(2))] * 7)
    assert [isinstance(result, RunError) for result in results] == [not fits] * 7


def test_the_memory_cap_is_a_share_of_what_is_free(monkeypatch):
    caps = []
    answers = {"is_available": True, "mem_get_info": (6e9, 12e9), "memory_reserved": 0}
    for name, answer in (answers | {"set_device": None, "is_bf16_supported": True}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda f, _: caps.append(f))
    loading.prepare_device(Hardware("cuda", "RTX 3060", 12))
    assert 0.45 < caps[0] < 0.5


def test_a_card_beside_cpu_only_torch_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(UsageError, match=r"RTX 3060.*CPU-only.*pip install .*torch torchvision"):
        loading.prepare_device(Hardware("cuda", "NVIDIA GeForce RTX 3060", 12.9))


@pytest.mark.parametrize(
    ("sampling", "shares"),
    [
        ({"temperature": 1.0}, [0.5, 0.3, 0.15, 0.05]),
        ({"temperature": 1.0, "top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"temperature": 1.0, "top_p": 0.7}, [0.625, 0.375, 0, 0]),
        ({"repetition_penalty": 2.0}, [0, 1, 0, 0]),
    ],
)
def test_sampling_follows_the_settings(sampling, shares):
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05]).log().expand(8000, -1)
    samplers = [Sampler(Sampling(seed=seed, **sampling), torch.tensor([0])) for seed in range(8000)]
    drawn = Sampler.draw(samplers, logits)
    assert [drawn.count(token) / 8000 for token in range(4)] == pytest.approx(shares, abs=0.03)
