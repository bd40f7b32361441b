"""Picks next tokens, each row with its own settings and seed, by the same rules as vLLM."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from recap.engines.interface import Sampling


class Sampler:
    def __init__(self, sampling: Sampling, prompt_tokens: torch.Tensor) -> None:
        self.drawn: list[int] = []
        self._sampling = sampling
        self._random = random.Random(sampling.seed)
        self._seen: set[int] = set(prompt_tokens.tolist())

    @staticmethod
    def draw(samplers: Sequence["Sampler"], logits: torch.Tensor) -> list[int]:
        """Draw one token for each sampler, from its row of `logits`."""
        # A penalty only lowers tokens, so the winners are among this many of the best.
        needed = max(sampler._candidates(logits.shape[-1]) for sampler in samplers)
        scores, tokens = logits.float().topk(min(needed, logits.shape[-1]))
        rows = zip(samplers, scores.cpu().numpy(), tokens.cpu().numpy(), strict=True)
        return [sampler._pick(*row) for sampler, *row in rows]

    def _candidates(self, vocabulary: int) -> int:
        sampling = self._sampling
        best = (sampling.top_k or vocabulary) if sampling.temperature else 1
        return best + (len(self._seen) if sampling.repetition_penalty != 1 else 0)

    def _pick(self, scores: np.ndarray, tokens: np.ndarray) -> int:
        sampling = self._sampling
        if (penalty := sampling.repetition_penalty) != 1:
            seen = np.fromiter((token in self._seen for token in tokens.tolist()), bool)
            scores = np.where(seen, np.minimum(scores / penalty, scores * penalty), scores)
        order = np.lexsort((tokens, -scores))[: sampling.top_k or None]
        choice = 0
        if sampling.temperature:
            weights = np.exp((scores[order] - scores[order[0]]) / sampling.temperature).cumsum()
            last = np.searchsorted(weights, sampling.top_p * weights[-1])
            choice = int(np.searchsorted(weights, self._random.random() * weights[last]))
        token = int(tokens[order[choice]])
        self.drawn.append(token)
        self._seen.add(token)
        return token
