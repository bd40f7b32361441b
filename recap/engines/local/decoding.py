"""Generates a batch of replies. Unlike `generate`, it spends nothing on rows that have ended."""

from collections.abc import Iterator, Sequence

import torch

from recap.engines.interface import Reply, Request
from recap.engines.local.prefill import prefill
from recap.engines.local.prompts import Chat, Prompter, left_padded
from recap.engines.local.sampler import Sampler
from recap.engines.usage import Usage

_STOP_TOKENS = 16  # a stop string is looked for in so many of the latest tokens


def decode_batch(
    prompter: Prompter, chats: Sequence[Chat], requests: Sequence[Request]
) -> Iterator[list[tuple[int, Reply, Usage]]]:
    """Yield, after each token, the replies that it ended, with the index of their request."""
    prompts = [chat.prompt for chat in chats]
    mask = left_padded([torch.ones_like(prompt.tokens) for prompt in prompts])
    room = max(request.sampling.max_tokens for request in requests)
    cache, logits, computed = prefill(prompter, chats, mask, room)
    positions = left_padded([prompt.positions[..., -1:] for prompt in prompts])
    samplers = [Sampler(r.sampling, p.tokens) for r, p in zip(requests, prompts, strict=True)]
    ends = _end_tokens(prompter)
    rows = list(range(len(prompts)))
    while True:
        tokens = Sampler.draw([samplers[row] for row in rows], logits[:, -1])
        finished = {}
        for row in rows:
            if reply := _whole_reply(prompter, requests[row], samplers[row].drawn, ends):
                length = len(prompts[row].tokens)
                finished[row] = reply, Usage(1, length, length - computed[row], reply.tokens)
        yield [(row, *result) for row, result in finished.items()]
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


def _whole_reply(
    prompter: Prompter, request: Request, drawn: list[int], ends: set[int]
) -> Reply | None:
    """Return the reply if its last token ends it."""
    latest = prompter.tokenizer.decode(drawn[-_STOP_TOKENS:]) if request.stop else ""
    stopped = drawn[-1] in ends or any(stop in latest for stop in request.stop)
    if not stopped and len(drawn) < request.sampling.max_tokens:
        return None
    text = prompter.tokenizer.decode(drawn, skip_special_tokens=True)
    cuts = [text.index(stop) + len(stop) for stop in request.stop if stop in text]
    return Reply(text[: min(cuts, default=None)], "stop" if stopped else "length", len(drawn))


def _fill_gaps(alive: list[bool]) -> list[int]:
    """Order the living rows so that the fewest move: the last ones take the free places."""
    count = sum(alive)
    movers = (index for index in range(count, len(alive)) if alive[index])
    return [index if alive[index] else next(movers) for index in range(count)]


def _end_tokens(prompter: Prompter) -> set[int]:
    configured = prompter.model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    return {token for token in (*listed, prompter.tokenizer.eos_token_id) if token is not None}
