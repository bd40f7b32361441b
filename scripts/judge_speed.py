"""The timings of benchmark_judges.py."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from judge_calibration import asked_everything
from judge_cases import Photo

from recap.audit.claims.claim import Claim, distinct
from recap.audit.claims.extractors import Extractor, ModelExtractor, ParserExtractor
from recap.audit.judges.judge import Judge, open_judge
from recap.audit.judges.panel import JudgeSpec, choose_panel
from recap.audit.judges.presets import family_of, judge_preset
from recap.audit.judges.verdict import Verdict
from recap.data.images import open_image
from recap.engines.answers import TOP_TOKENS, p_yes
from recap.engines.fleet import Fleet
from recap.engines.models import DEFAULT_MAX_SIDE
from recap.settings.judge import JudgeSettings

CLAIMS = 15
REPLY_TOKENS = 400


async def time_prefix(photos: Sequence[Photo], settings: JudgeSettings) -> None:
    """The baseline is a plain forward pass for each claim, on equally tuned weights."""
    from recap.engines.local.loading import load_model

    settings = replace(settings, no_cache=True)
    async with Fleet(settings) as fleet:
        spec = (await choose_panel(settings, fleet)).judges[0]
        judge = open_judge(spec, fleet, settings)
        thresholds = judge_preset(spec.model).thresholds
        model, processor = load_model(spec.model, None, fleet.hardware)
        await judge.check(photos[0].image, _claims(judge, photos[0]))
        _one_call(model, processor, photos[0].image, "Is there a cat?")
        together = apart = gap = 0.0
        same = asked = 0
        for photo in photos[1:]:
            claims = _claims(judge, photo)
            start = time.perf_counter()
            verdicts = await judge.check(photo.image, claims)
            middle = time.perf_counter()
            alone = [_one_call(model, processor, photo.image, judge.question(c)) for c in claims]
            together += middle - start
            apart += time.perf_counter() - middle
            for claim, verdict, score in zip(claims, verdicts, alone, strict=True):
                asked += 1
                same += thresholds[claim.type].verdict(score).answer == verdict.answer
                gap = max(gap, abs((score or 0) - (verdict.p_yes or 0)))
    images = len(photos) - 1
    print(f"{spec.model} in {model.dtype}, {images} images, {asked} claims")
    print(f"at once {together / images:.2f} s an image, apart {apart / images:.2f} s", end="")
    print(f": {apart / together:.1f}x; same verdict {same} of {asked}, widest gap {gap:.4f}")


def _claims(judge: Judge, photo: Photo) -> list[Claim]:
    claims = distinct(case.claim for case in photo.cases if case.group in ("own", "other", "term"))
    return [claim for claim in claims if judge.question(claim)][:CLAIMS]


def _one_call(model: Any, processor: Any, image: bytes, question: str | None) -> float | None:
    import torch

    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True, enable_thinking=False)
    picture = open_image(image, DEFAULT_MAX_SIDE)
    inputs = processor(text=[text], images=[[picture]], return_tensors="pt")
    with torch.inference_mode():
        logits = model(**inputs.to(model.device, model.dtype), logits_to_keep=1).logits[0, -1]
    logprobs, tokens = logits.float().log_softmax(-1).topk(TOP_TOKENS)
    words = processor.tokenizer.convert_ids_to_tokens(tokens.tolist())
    return p_yes(zip(words, logprobs.tolist(), strict=True))


async def time_protocols(photos: Sequence[Photo], count: int, settings: JudgeSettings) -> None:
    """Each way gets photos of its own, so that neither gains from the server's caches."""
    settings = replace(settings, no_cache=True)
    async with Fleet(settings) as fleet:
        model = await fleet.default_model()
        spec = JudgeSpec(model, family_of(model))
        paper = JudgeSpec(model, spec.family, protocol="paper")
        ways: dict[str, tuple[Extractor, Judge]] = {
            "default": (ParserExtractor(), open_judge(spec, fleet, settings)),
            "never abstaining": (ParserExtractor(), asked_everything(spec, fleet, settings)),
            "paper": (
                ModelExtractor(await fleet.engine(model), REPLY_TOKENS),
                open_judge(paper, fleet, settings),
            ),
        }
        rates = {}
        for index, (name, way) in enumerate(ways.items()):
            work = partial(_extract_and_judge, *way)
            await work(photos[-1 - index], 3)  # loads the parser, and compiles the schemas
            start = time.perf_counter()
            results = await asyncio.gather(*map(work, photos[index :: len(ways)][:count]))
            rates[name] = len(results) / (time.perf_counter() - start)
            answers = Counter(verdict.answer for verdicts in results for verdict in verdicts)
            empty = sum(not verdicts for verdicts in results)
            print(f"{name}: {rates[name]:.3f} captions a second, {dict(answers)}", end="")
            print(f", {empty} captions with no claim", flush=True)
    gains = {name: round(rate / rates["paper"], 1) for name, rate in rates.items()}
    print(f"{model}, {count} captions each, against the paper's way: {gains}")


async def _extract_and_judge(
    extractor: Extractor, judge: Judge, photo: Photo, budget: int = 64
) -> list[Verdict]:
    """A photo's five human captions, joined, are about as long as the window."""
    extraction = await extractor.extract(" ".join(photo.row["captions"]), budget)
    return await judge.check(photo.image, extraction.claims)
