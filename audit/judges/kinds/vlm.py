"""A vision-language model as a judge, asked in one of two ways."""

import asyncio
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from recap.audit.claims.claim import CLAIM_TYPES, Claim
from recap.audit.judges.panel import JudgeSpec
from recap.audit.judges.presets import JudgePreset, judge_preset
from recap.audit.judges.scorer import Scorer
from recap.audit.judges.verdict import Thresholds
from recap.engines.addresses import public_url
from recap.engines.fleet import Fleet
from recap.engines.interface import Engine, Request, Sampling
from recap.engines.models import model_preset
from recap.presets import template, template_source
from recap.settings.judge import JudgeSettings

log = logging.getLogger(__name__)

_PAPER_THRESHOLDS = Thresholds(firm_below=0.0, no_below=0.25, yes_from=0.75, even_at=0.5)
_PAPER_ANSWERS = {"yes": 1.0, "no": 0.0, "uncertain": 0.5}
_PAPER_REPLY_TOKENS = 400
_PAPER_QUESTIONS = 32  # as many answers as surely fit in a reply


class ModelScorer(Scorer):
    kind = "vlm"

    def __init__(self, spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> None:
        self._spec = spec
        self._fleet = fleet
        self._settings = settings
        self._identity = ""
        self._identifying = asyncio.Lock()
        self.capacity = 4

    @classmethod
    def open(cls, spec: JudgeSpec, fleet: Fleet, settings: JudgeSettings) -> Scorer:
        return (PaperScorer if spec.protocol == "paper" else LogitScorer)(spec, fleet, settings)

    @classmethod
    def preset_for(cls, spec: JudgeSpec) -> JudgePreset:
        if spec.protocol == "paper":
            return JudgePreset(dict.fromkeys(CLAIM_TYPES, _PAPER_THRESHOLDS))
        return judge_preset(spec.model)

    @classmethod
    async def reserve(cls, spec: JudgeSpec, fleet: Fleet) -> None:
        await fleet.engine(spec.model, spec.url)

    async def identity(self) -> str:
        async with self._identifying:
            if not self._identity:
                model, url = self._spec.model, self._spec.public_url
                await self._engine()
                await self._fleet.pin(model)
                weights = self._fleet.revisions.get(model) or _last_change(Path(model))
                servers = [url] if url else sorted(map(public_url, self._settings.server))
                framing = self._spec.protocol == "paper" and template_source("judge_paper")
                seen = self._settings.max_side, model_preset(model).processor
                self._identity = json.dumps([model, weights, servers, seen, framing])
        return self._identity

    async def _engine(self) -> Engine:
        engine = await self._fleet.engine(self._spec.model, self._spec.url)
        self.capacity = engine.capacity
        return engine


KIND = ModelScorer


class LogitScorer(ModelScorer):
    """One question a claim, on an image that is encoded once; P(yes) is read from the logits."""

    _warned = False

    def question(self, claim: Claim) -> str:
        return template(judge_preset(self._spec.model).template).render(claim=claim)

    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        scores = await (await self._engine()).ask(image, questions)
        if not self._warned and {0.0, 1.0}.intersection(scores):
            self._warned = True
            log.warning(
                "The server of %s gives no logprobs: its answers are a bare yes or no, so no "
                "calibration applies and no rejection is firm.",
                self._spec.model,
            )
        return scores


class PaperScorer(ModelScorer):
    """All of a caption's questions in one request, answered yes, no or uncertain in JSON."""

    def question(self, claim: Claim) -> str:
        return json.dumps(f"{claim.target}: {claim.text}", ensure_ascii=False)

    async def score(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        scores: list[float | None] = []
        for start in range(0, len(questions), _PAPER_QUESTIONS):
            scores += await self._one_request(image, questions[start : start + _PAPER_QUESTIONS])
        return scores

    async def _one_request(self, image: bytes, questions: Sequence[str]) -> list[float | None]:
        numbers = [str(number) for number in range(1, len(questions) + 1)]
        one_answer = {"type": "string", "enum": list(_PAPER_ANSWERS)}
        request = Request(
            prompt=template("judge_paper").render(questions=questions),
            image=image,
            sampling=Sampling(max_tokens=_PAPER_REPLY_TOKENS),
            schema={
                "type": "object",
                "properties": dict.fromkeys(numbers, one_answer),
                "required": numbers,
                "additionalProperties": False,
            },
        )
        reply = await (await self._engine()).generate(request)
        try:
            # Where no schema is enforced, the object may come in a code fence.
            answers = json.loads(reply.text[reply.text.index("{") : reply.text.rindex("}") + 1])
            return [_PAPER_ANSWERS.get(str(answers.get(number)).lower()) for number in numbers]
        except ValueError:
            return [None] * len(questions)


def _last_change(folder: Path) -> tuple[str, int] | None:
    """Date a local model's files, since further training makes it another judge."""
    if not folder.is_dir():
        return None
    changes = (file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file())
    return str(folder.resolve()), max(changes, default=0)
