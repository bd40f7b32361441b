"""Reads a batch of chats into a key-value cache, computing what they share only once."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from recap.engines.local import cpu
from recap.engines.local.prompts import Chat, Opening, Prompter, left_padded
from recap.engines.local.tree import can_read_trees, read_tree

# The cache, the logits of each chat's next token, and how many tokens each chat added to the work.
Prefilled = tuple[DynamicCache, torch.Tensor, list[int]]


def prefill(prompter: Prompter, chats: Sequence[Chat], mask: torch.Tensor, room: int) -> Prefilled:
    """Fill a cache with a row for each chat, padded as `mask` says, and room for more tokens."""
    attention = prompter.model.config.get_text_config()._attn_implementation
    if attention == cpu.ATTENTION and can_read_trees(prompter, chats[0].opening):
        return _image_by_image(prompter, chats, mask.shape[1], room)
    distinct = list(dict.fromkeys(chats))
    prompts = [chat.prompt for chat in distinct]
    mask = left_padded([torch.ones_like(prompt.tokens) for prompt in prompts])
    cache = DynamicCache(config=prompter.model.config)
    logits = prompter.forward(prompts, attention_mask=mask, cache=cache, logits_to_keep=1)
    sources = [distinct.index(chat) for chat in chats]
    if len(distinct) < len(chats):
        cache.reorder_cache(torch.tensor(sources))  # type: ignore[arg-type]
    lengths = {source: len(prompt.tokens) for source, prompt in enumerate(prompts)}
    return cache, logits[sources], [lengths.pop(source, 0) for source in sources]


def _image_by_image(prompter: Prompter, chats: Sequence[Chat], width: int, room: int) -> Prefilled:
    cache = DynamicCache(config=prompter.model.config)
    layers = [_RoomyLayer(len(chats), width, room) for _ in cache.layers]
    rows_of: dict[Opening, list[int]] = {}
    for row, chat in enumerate(chats):
        rows_of.setdefault(chat.opening, []).append(row)
    logits, computed = [torch.empty(0)] * len(chats), [0] * len(chats)
    for opening, rows in rows_of.items():
        tree = read_tree(prompter, opening, [chats[row].rest for row in rows])
        for text, row in enumerate(rows):
            logits[row], computed[row] = tree.logits[text], tree.computed[text]
            path = torch.tensor(tree.paths[text])
            for layer, states in zip(layers, tree.states, strict=True):
                layer.fill(row, [state[0, :, path] for state in states])
    cache.layers = list(layers)
    return cache, torch.stack(logits)[:, None], computed


class _RoomyLayer(DynamicLayer):
    """Keys and values of a fixed shape, so that a new token copies none of the old ones."""

    def __init__(self, rows: int, length: int, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._rows, self._length, self._size = rows, length, length + room
        self._stores: list[torch.Tensor] = []

    def fill(self, row: int, states: Sequence[torch.Tensor]) -> None:
        self._stores = self._stores or [
            s.new_zeros(self._rows, s.shape[0], self._size, s.shape[2]) for s in states
        ]
        for store, state in zip(self._stores, states, strict=True):
            store[row, :, self._length - state.shape[1] : self._length] = state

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
        """Move rows in place. None may move to where a later one is still to come from."""
        for row, source in enumerate(beam_idx.tolist()):
            if row != source:
                for store in self._stores:
                    store[row] = store[source]
