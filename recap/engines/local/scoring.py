"""Answers many yes/no questions about one image, computing what they share only once."""

import os
from collections.abc import Sequence

import torch
from transformers.cache_utils import DynamicCache

from recap.engines.answers import TOP_TOKENS, p_yes
from recap.engines.local.prompts import Prompt, Prompter
from recap.engines.local.tree import can_read_trees, read_tree
from recap.engines.usage import Usage


def answer_questions(
    prompter: Prompter, image: bytes, questions: Sequence[str]
) -> tuple[list[float | None], Usage]:
    logits, usage = next_token_logits(prompter, image, questions)
    logprobs, tokens = logits.float().log_softmax(-1).topk(TOP_TOKENS)
    answers = []
    for row_tokens, row_logprobs in zip(tokens.tolist(), logprobs.tolist(), strict=True):
        words = prompter.tokenizer.convert_ids_to_tokens(row_tokens)
        answers.append(p_yes(zip((word or "" for word in words), row_logprobs, strict=True)))
    return answers, usage


def next_token_logits(
    prompter: Prompter, image: bytes, questions: Sequence[str]
) -> tuple[torch.Tensor, Usage]:
    """Compute, for each question, the logits of the first token of its answer."""
    opening = prompter.opening(image)
    rests = [prompter.rest(question, has_image=True) for question in questions]
    if can_read_trees(prompter, opening):
        tree = read_tree(prompter, opening, rests)
        logits, computed = tree.logits, sum(tree.computed)
    else:
        logits, computed = _from_copied_cache(prompter, opening.prompt, rests)
    tokens = sum(len(opening.prompt.tokens) + len(rest) for rest in rests)
    return logits, Usage(len(rests), tokens, tokens - computed, len(rests))


def _from_copied_cache(
    prompter: Prompter, opening: Prompt, rests: list[list[int]]
) -> tuple[torch.Tensor, int]:
    """Read what the questions share, and then the rest of each in a row of its own."""
    shared = os.path.commonprefix([rest[:-1] for rest in rests])  # noqa: RUF071
    prefix = opening.followed_by(shared)
    cache = DynamicCache(config=prompter.model.config)
    prompter.forward([prefix], cache=cache, logits_to_keep=1)
    cache.reorder_cache(torch.zeros(len(rests), dtype=torch.long))  # type: ignore[arg-type]
    tails = [torch.tensor(rest[len(shared) :]) for rest in rests]
    tokens = torch.nn.utils.rnn.pad_sequence(tails, batch_first=True)  # padding comes too late
    steps = torch.arange(1, tokens.shape[1] + 1).expand(len(rests), -1)
    positions = prefix.positions[..., -1:, None] + steps
    ends, end_of_row = torch.tensor([len(tail) - 1 for tail in tails]).unique(return_inverse=True)
    logits = prompter.step(tokens, positions, cache, logits_to_keep=ends)
    return logits[torch.arange(len(rests)), end_of_row], len(prefix.tokens) + sum(map(len, tails))
