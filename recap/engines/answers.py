"""P(yes) from the start of a reply."""

import math
from collections.abc import Iterable

TOP_TOKENS = 20  # the most that vLLM and OpenAI report
LEAST_MASS = 0.2  # with less on yes and no together, the reply is something else, such as <think>
_NEVER_CERTAIN = 1e-6  # exactly 0 and 1 are kept for answers that come without probabilities


def p_yes(top_logprobs: Iterable[tuple[str, float]]) -> float | None:
    """Weigh yes against no, however each is spelt; None if the model will likely say neither."""
    mass = {"yes": 0.0, "no": 0.0}
    for token, logprob in top_logprobs:
        if (word := _bare(token)) in mass:
            mass[word] += math.exp(logprob)
    if (total := mass["yes"] + mass["no"]) < LEAST_MASS:
        return None
    return min(max(mass["yes"] / total, _NEVER_CERTAIN), 1 - _NEVER_CERTAIN)


def stated_answer(reply: str) -> float | None:
    """Read a reply that opens with yes as 1, and one that opens with no as 0."""
    return {"yes": 1.0, "no": 0.0}.get(_bare(next(iter(reply.split()), "")))


def _bare(token: str) -> str:
    return token.strip(" \n*\"'.,!▁Ġ").lower()
