"""Generates a batch of replies. Unlike `generate`, it spends nothing on rows that have ended."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from recap.engines.interface import Reply, Sampling
from recap.engines.local.prompts import Prompt, Prompter, left_padded
from recap.engines.local.sampler import Sampler


class _RoomyLayer(DynamicLayer):
    """Keys and values with room to grow, so that a new token does not copy all the old ones."""

    def __init__(self, room: int) -> None:
        super().__init__()
        self._room = room
        self._stores: list[torch.Tensor] = []

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        rows, heads, added, _width = key_states.shape
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
            self._stores = [
                states.new_empty(rows, heads, added + self._room, states.shape[-1])
                for states in (key_states, value_states)
            ]
        for store, states in zip(self._stores, (key_states, value_states), strict=True):
            store[:rows, :, start : start + added] = states
        keys, values = (store[:rows, :, : start + added] for store in self._stores)
        self.keys, self.values = keys, values
        return keys, values

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        """Only for the order that `_fill_gaps` gives, in which no source row is overwritten."""
        length = self.get_seq_length()
        for row, source in enumerate(beam_idx.tolist()):
            if row != source:
                for store in self._stores:
                    store[row, :, :length] = store[source, :, :length]


def decode_batch(
    prompter: Prompter, prompts: Sequence[Prompt], samplings: Sequence[Sampling]
) -> Iterator[list[tuple[int, Reply]]]:
    """After each token, the replies that it ended, with the index of their prompt."""
    cache = DynamicCache(config=prompter.model.config)
    room = max(sampling.max_tokens for sampling in samplings)
    cache.layers = [_RoomyLayer(room) if type(a) is DynamicLayer else a for a in cache.layers]
    mask = left_padded([torch.ones_like(prompt.tokens) for prompt in prompts])
    logits = prompter.forward(prompts, attention_mask=mask, cache=cache, logits_to_keep=1)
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
