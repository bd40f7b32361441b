"""Reads a batch of prompts into a key-value cache."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from recap.engines.local import cpu
from recap.engines.local.prompts import Prompt, Prompter

TOKENS_PER_PASS = 640  # on a CPU, larger passes fall out of its caches


def prefill(
    prompter: Prompter, prompts: Sequence[Prompt], mask: torch.Tensor, room: int
) -> tuple[DynamicCache, torch.Tensor]:
    """The cache, ready for `room` more tokens, and the logits of each prompt's next token."""
    config, width = prompter.model.config, mask.shape[1]
    cache = DynamicCache(config=config)
    on_fast_cpu_path = config.get_text_config()._attn_implementation == cpu.ATTENTION
    if not (on_fast_cpu_path and has_only_full_attention(cache)):
        return cache, prompter.forward(prompts, attention_mask=mask, cache=cache, logits_to_keep=1)
    layers = [_RoomyLayer(len(prompts), width, room) for _ in cache.layers]
    logits = []
    step = max(1, TOKENS_PER_PASS // width)
    for start in range(0, len(prompts), step):
        rows, part = slice(start, start + step), DynamicCache(config=config)
        inputs = {"attention_mask": mask[rows], "cache": part, "logits_to_keep": 1}
        logits.append(prompter.forward(prompts[rows], width, **inputs))
        for layer, filled in zip(layers, part.layers, strict=True):
            layer.fill(rows, filled)
    cache.layers = list(layers)
    return cache, torch.cat(logits)


def has_only_full_attention(cache: DynamicCache) -> bool:
    return all(type(layer) is DynamicLayer for layer in cache.layers)


class _RoomyLayer(DynamicLayer):
    """Keys and values of a fixed shape, so that a new token copies none of the old ones."""

    def __init__(self, rows: int, length: int, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._rows, self._length, self._size = rows, length, length + room
        self._stores: list[torch.Tensor] = []

    def fill(self, rows: slice, source: Any) -> None:
        states = (source.keys, source.values)
        self._stores = self._stores or [
            s.new_zeros(self._rows, s.shape[1], self._size, s.shape[3]) for s in states
        ]
        for store, state in zip(self._stores, states, strict=True):
            store[rows, :, : self._length] = state

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (store[: len(key_states)] for store in self._stores)
        keys[:, :, self._length, None] = key_states
        values[:, :, self._length, None] = value_states
        self._length += 1
        return keys, values

    def get_seq_length(self) -> int:
        return self._length

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._size, 0

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        """In place, so no row may move to where a later one is still to come from."""
        for row, source in enumerate(beam_idx.tolist()):
            if row != source:
                for store in self._stores:
                    store[row] = store[source]
