"""The sizes of vLLM's cache for the default models, worked out from their architectures."""

from math import ceil

QWEN = {  # layers, key-value heads, value heads of the linear attention
    "Qwen/Qwen3.5-0.8B": (24, 2, 16),
    "Qwen/Qwen3.5-2B": (24, 2, 16),
    "Qwen/Qwen3.5-4B": (32, 4, 32),
    "Qwen/Qwen3.5-9B": (32, 4, 32),
    "Qwen/Qwen3.5-27B": (64, 4, 48),
    "Qwen/Qwen3.5-35B-A3B-FP8": (40, 2, 32),
    "Qwen/Qwen3.5-35B-A3B": (40, 2, 32),
    "Qwen/Qwen3.5-397B-A17B": (60, 2, 64),
}
GEMMA = {  # bytes a token: sliding and global layers that keep a cache, by heads and head size
    "google/gemma-4-E2B-it": 4 * (12 * 1 * 256 + 3 * 1 * 512),
    "google/gemma-4-E4B-it": 4 * (20 * 2 * 256 + 4 * 2 * 512),
    "google/gemma-4-12B-it": 4 * (40 * 8 * 256 + 8 * 1 * 512),
    "google/gemma-4-31B-it": 4 * (50 * 16 * 256 + 10 * 4 * 512),
}


def qwen_block(layers, kv_heads, value_heads, gpus=1, alignment=16):
    """A block's tokens and bytes. It spans a quarter of the layers, and holds a recurrent state."""
    convolution = (2 * 16 + value_heads) * 128 * 3 * 2
    state = (convolution + value_heads * 128 * 128 * 4) / gpus
    token = 2 * max(1, kv_heads // gpus) * 256 * 2
    tokens = alignment * ceil(state / (alignment * token))
    return tokens, tokens * token * layers // 4
