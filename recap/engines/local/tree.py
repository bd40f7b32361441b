"""Reads several texts after one image in one pass, computing what they share only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from recap.engines.local.prompts import Opening, Prompter, States


@dataclass(frozen=True)
class Tree:
    logits: torch.Tensor  # for each text, of the token that follows it
    states: States
    paths: list[list[int]]  # for each text, the places in `states` of its whole prompt
    computed: list[int]  # for each text, the tokens that no earlier one had


def can_read_trees(prompter: Prompter, opening: Opening) -> bool:
    """Tell whether the model can follow a tree. Recurrent and sliding-window layers cannot."""
    layers = DynamicCache(config=prompter.model.config).layers
    has_one_axis = opening.prompt.positions.ndim == 1
    return has_one_axis and all(type(layer) is DynamicLayer for layer in layers)


def read_tree(prompter: Prompter, opening: Opening, texts: Sequence[Sequence[int]]) -> Tree:
    """Lay the texts out as a tree with no padding, in which each sees only its own words."""
    start = len(opening.prompt.tokens)
    known = start if opening.states else 0
    nodes: dict[tuple[int, int], int] = {}  # (parent's place, token) -> place in the sequence
    paths, computed = [], []
    for text in texts:
        path, before = list(range(start)), len(nodes)
        for token in text:
            path.append(nodes.setdefault((path[-1], token), start + len(nodes)))
        paths.append(path)
        computed.append(len(nodes) - before)
    computed[0] += start - known
    whole = opening.prompt.followed_by([token for _, token in nodes])
    visible = torch.eye(len(whole.tokens), dtype=torch.bool).numpy()
    visible[:start, :start] = torch.ones(start, start, dtype=torch.bool).tril().numpy()
    for (parent, _), place in nodes.items():
        visible[place] |= visible[parent]
    mask = torch.from_numpy(visible)
    whole = replace(whole, positions=whole.positions[0] + mask.sum(-1) - 1)
    dtype = prompter.model.dtype
    cache = DynamicCache(config=prompter.model.config)
    for layer, (keys, values) in enumerate(opening.states):
        cache.update(keys, values, layer)
    logits = prompter.forward(
        [whole.after(known) if known else whole],
        cache=cache,
        attention_mask=torch.where(mask[None, None, known:], 0, torch.finfo(dtype).min).to(dtype),
        logits_to_keep=torch.tensor([path[-1] - known for path in paths]),
    )
    states = [(keys, values) for keys, values, *_ in cache]
    if prompter.on_cpu and not known:
        opening.states = [(k[:, :, :start].clone(), v[:, :, :start].clone()) for k, v in states]
    return Tree(logits[0], states, paths, computed)
