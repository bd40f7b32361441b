"""Generates a batch of replies. Unlike `generate`, it spends nothing on rows that have ended."""

from collections.abc import Iterator, Sequence

import torch

from recap.engines.interface import Reply, Sampling
from recap.engines.local.prefill import prefill
from recap.engines.local.prompts import Prompt, Prompter, left_padded
from recap.engines.local.sampler import Sampler


def decode_batch(
    prompter: Prompter, prompts: Sequence[Prompt], samplings: Sequence[Sampling]
) -> Iterator[list[tuple[int, Reply]]]:
    """After each token, the replies that it ended, with the index of their prompt."""
    mask = left_padded([torch.ones_like(prompt.tokens) for prompt in prompts])
    cache, logits = prefill(prompter, prompts, mask, max(s.max_tokens for s in samplings))
    positions = left_padded([prompt.positions[..., -1:] for prompt in prompts])
    samplers = [Sampler(s, p.tokens) for s, p in zip(samplings, prompts, strict=True)]
    ends = _end_tokens(prompter)
    rows = list(range(len(prompts)))
    while True:
        tokens = Sampler.draw([samplers[row] for row in rows], logits[:, -1])
        finished = {}
        for row, token in zip(rows, tokens, strict=True):
            drawn = samplers[row].drawn
            if token in ends or len(drawn) >= samplings[row].max_tokens:
                text = prompter.tokenizer.decode(drawn, skip_special_tokens=True)
                finished[row] = Reply(text, "stop" if token in ends else "length", len(drawn))
        yield list(finished.items())
        if len(finished) == len(rows):
            return
        if finished:
            kept = _fill_gaps([row not in finished for row in rows])
            cache.reorder_cache(torch.tensor(kept))  # type: ignore[arg-type]
            rows, tokens = [rows[i] for i in kept], [tokens[i] for i in kept]
            mask, positions = mask[kept], positions[..., kept, :]
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
        positions = positions + 1
        logits = prompter.step(torch.tensor(tokens)[:, None], positions, cache, attention_mask=mask)


def _fill_gaps(alive: list[bool]) -> list[int]:
    """The living rows, in an order that moves the fewest: the last ones take the free places."""
    count = sum(alive)
    movers = (index for index in range(count, len(alive)) if alive[index])
    return [index if alive[index] else next(movers) for index in range(count)]


def _end_tokens(prompter: Prompter) -> set[int]:
    configured = prompter.model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    return {token for token in (*listed, prompter.tokenizer.eos_token_id) if token is not None}
