"""Answers many yes/no questions about one image, computing what they share only once."""

import os
from collections.abc import Sequence
from dataclasses import replace

import torch
from transformers.cache_utils import DynamicCache

from recap.engines.answers import TOP_TOKENS, p_yes
from recap.engines.local.prefill import has_only_full_attention
from recap.engines.local.prompts import Prompt, Prompter

QUESTIONS_PER_PASS = 48


def answer_questions(
    prompter: Prompter, image: bytes, questions: Sequence[str]
) -> list[float | None]:
    answers: list[float | None] = []
    for start in range(0, len(questions), QUESTIONS_PER_PASS):
        logits = next_token_logits(prompter, image, questions[start : start + QUESTIONS_PER_PASS])
        logprobs, tokens = logits.float().log_softmax(-1).topk(TOP_TOKENS)
        for row_tokens, row_logprobs in zip(tokens.tolist(), logprobs.tolist(), strict=True):
            words = prompter.tokenizer.convert_ids_to_tokens(row_tokens)
            answers.append(p_yes(zip((word or "" for word in words), row_logprobs, strict=True)))
    return answers


def next_token_logits(prompter: Prompter, image: bytes, questions: Sequence[str]) -> torch.Tensor:
    """For each question, the logits of the first token of its answer."""
    opening = prompter.opening(image)
    rests = [prompter.rest(question, has_image=True) for question in questions]
    cache = DynamicCache(config=prompter.model.config)
    if opening.positions.ndim == 1 and has_only_full_attention(cache):
        return _as_one_tree(prompter, opening, rests)
    return _from_copied_cache(prompter, opening, rests, cache)


def _as_one_tree(prompter: Prompter, opening: Prompt, rests: list[list[int]]) -> torch.Tensor:
    """One pass with no padding: questions share their first words, and see only their own."""
    start = len(opening.tokens)
    nodes: dict[tuple[int, int], int] = {}  # (parent's place, token) -> place in the sequence
    ends = []
    for rest in rests:
        place = start - 1
        for token in rest:
            place = nodes.setdefault((place, token), start + len(nodes))
        ends.append(place)
    tree = opening.followed_by([token for _, token in nodes])
    visible = torch.eye(len(tree.tokens), dtype=torch.bool).numpy()
    visible[:start, :start] = torch.ones(start, start, dtype=torch.bool).tril().numpy()
    for (parent, _), place in nodes.items():
        visible[place] |= visible[parent]
    mask = torch.from_numpy(visible)
    tree = replace(tree, positions=opening.positions[0] + mask.sum(-1) - 1)
    dtype = prompter.model.dtype
    added = torch.where(mask, 0.0, torch.finfo(dtype).min).to(dtype)[None, None]
    return prompter.forward([tree], attention_mask=added, logits_to_keep=torch.tensor(ends))[0]


def _from_copied_cache(
    prompter: Prompter, opening: Prompt, rests: list[list[int]], cache: DynamicCache
) -> torch.Tensor:
    """For recurrent and sliding-window layers, which cannot follow a tree: a row a question."""
    shared = os.path.commonprefix([rest[:-1] for rest in rests])  # noqa: RUF071
    prefix = opening.followed_by(shared)
    prompter.forward([prefix], cache=cache, logits_to_keep=1)
    cache.reorder_cache(torch.zeros(len(rests), dtype=torch.long))  # type: ignore[arg-type]
    tails = [torch.tensor(rest[len(shared) :]) for rest in rests]
    tokens = torch.nn.utils.rnn.pad_sequence(tails, batch_first=True)  # padding comes too late
    steps = torch.arange(1, tokens.shape[1] + 1).expand(len(rests), -1)
    positions = prefix.positions[..., -1:, None] + steps
    ends, end_of_row = torch.tensor([len(tail) - 1 for tail in tails]).unique(return_inverse=True)
    logits = prompter.step(tokens, positions, cache, logits_to_keep=ends)
    return logits[torch.arange(len(rests)), end_of_row]
