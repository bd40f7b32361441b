"""Faster matrix products and attention on x86 processors."""

from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

ATTENTION = "recap_cpu"
_SCORES_IN_CACHE = 2**20  # above this many attention scores, go head by head


def fastest_dtype() -> torch.dtype:
    """Choose bfloat16 where the processor has it. Emulated, it is slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out for oneDNN once, and not on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 64)
        self.bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")


def attend(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Attend by plain products, which oneDNN does twice as fast as torch's fused CPU kernel."""
    rows, heads, length, width = query.shape
    groups = key.shape[1]  # the query heads of a group share its keys, so they are not repeated
    query = (query * (scaling or width**-0.5)).reshape(rows, groups, -1, width)
    step = 1 if query.shape[2] * key.shape[2] >= _SCORES_IN_CACHE else groups
    parts = []
    for q, k, v in zip(*(tensor.split(step, 1) for tensor in (query, key, value)), strict=True):
        scores = q @ k.mT
        if attention_mask is not None:
            scores.view(rows, -1, length, key.shape[2]).add_(attention_mask)
        parts.append(scores.softmax(-1) @ v)
    return torch.cat(parts, 1).view(rows, heads, length, -1).transpose(1, 2).contiguous(), None


def speed_up(model: Any) -> None:
    if not (torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return
    if model.config._attn_implementation == "sdpa":  # so its attention has no special terms
        AttentionInterface.register(ATTENTION, attend)
        AttentionMaskInterface.register(ATTENTION, eager_mask)
        model.set_attn_implementation(ATTENTION)
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))
