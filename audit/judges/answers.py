"""Asks judges through a journal, so that none is asked the same thing twice."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from recap.audit.claims.claim import Claim
from recap.audit.judges.judge import Judge
from recap.audit.judges.survey import MATCH, MOST_PROMINENT, PROMINENT, things
from recap.audit.judges.verdict import ABSTAINED, Verdict
from recap.errors import ImageError
from recap.sample import Sample

ValueT = TypeVar("ValueT")


class Memory(Protocol):
    """Where answers are kept, so that they are not asked for again. A journal is one."""

    def get(self, stage: str, key: str, kind: type[ValueT]) -> ValueT | None: ...

    def put(self, stage: str, key: str, value: object) -> None: ...


async def verdicts_of(
    judge: Judge,
    sample: Sample,
    claims: Sequence[Claim],
    journal: Memory,
    context: Sequence[Claim] = (),
) -> list[Verdict]:
    """Give a verdict on each claim. `context` is what else is said of the image.

    Only answers are kept, so a question that failed is asked again the next time.
    """
    assert sample.image
    if judge.scorer.is_blind([*claims, *context]):
        return [ABSTAINED] * len(claims)
    key = f"{judge.spec.name}\t{sample.key}"

    def stored() -> dict[str, Verdict]:
        entry = journal.get("judge", key, dict[str, Verdict]) or {}
        return {name: verdict for name, verdict in entry.items() if verdict.answered}

    known = stored()
    if new := {_name(claim): claim for claim in claims if _name(claim) not in known}:
        fresh = dict(
            zip(new, await judge.check_file(sample.image, list(new.values())), strict=True)
        )
        if answers := {name: verdict for name, verdict in fresh.items() if verdict.answered}:
            journal.put("judge", key, stored() | answers)  # another task may have added some
        known |= fresh
    return [known[_name(claim)] for claim in claims]


async def matches_of(
    judge: Judge, sample: Sample, texts: Sequence[str], journal: Memory
) -> list[float] | None:
    """Give each text's cosine with the image, or None if the image cannot be read."""
    return await _survey(judge, sample, [MATCH + text for text in texts], journal)


async def candidates_of(judge: Judge, sample: Sample, journal: Memory) -> list[Claim]:
    """List what seems prominent in the image, most prominent first."""
    ranks = [f"{PROMINENT}{rank}" for rank in range(MOST_PROMINENT)]
    places = await _survey(judge, sample, ranks, journal) or ()
    return [things()[int(place)] for place in places if place >= 0]


async def _survey(
    judge: Judge, sample: Sample, questions: Sequence[str], journal: Memory
) -> list[float] | None:
    assert sample.image
    key = f"{await judge.scorer.identity()}\t{sample.key}"
    known = journal.get("survey", key, dict[str, float]) or {}
    if new := [question for question in questions if _valid(question) not in known]:
        try:
            fresh = await judge.ask(sample.image, new)
        except ImageError:
            return None
        known = known | {_valid(q): score for q, score in fresh.items() if score is not None}
        journal.put("survey", key, known)
    return [known[_valid(question)] for question in questions]


def _name(claim: Claim) -> str:
    return _valid(f"{claim.type}: {claim.phrase}")


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()
