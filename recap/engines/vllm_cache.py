"""A vLLM's prefix cache: how large it is, and which flag it lacks if it gives no hits."""

import re
from dataclasses import dataclass

MATCH_UNIT = 8  # tokens. The words that all questions open with are longer than this
_LONG_BLOCK = 128
_BLOCKS_AN_IMAGE = 120  # each question fills four to seven blocks of a recurrent model
_MOST_IMAGES_ASKED = 32

_CACHING, _DETAILS = "--enable-prefix-caching", "--enable-prompt-tokens-details"
_MATCHING = f"--prefix-match-unit {MATCH_UNIT}"


@dataclass(frozen=True)
class Cache:
    settings: dict[str, str]  # as the metrics page gives them; none if there is no such page

    @property
    def images_asked(self) -> int:
        """How many images can be asked about at once without pushing each other out."""
        blocks = self._number("num_gpu_blocks") or 4 * _BLOCKS_AN_IMAGE
        return max(1, min(_MOST_IMAGES_ASKED, blocks // _BLOCKS_AN_IMAGE))

    def advice(self, reports_hits: bool) -> str | None:
        """Say what to change on a server that reports few cache hits, or does not report them."""
        if not self.settings:
            counting = "" if reports_hits else f", and {_DETAILS} to report its hits"
            return f"start it with {_CACHING}, and for Qwen3.5 with {_MATCHING}{counting}"
        is_off = self.settings.get("enable_prefix_caching") == "False"
        unit = self._number("prefix_match_unit") or self._number("block_size")
        if lacking := [_CACHING] * is_off + [_MATCHING] * (unit > _LONG_BLOCK):
            return f"start it with {' '.join(lacking)}"
        return "lower --concurrency, or give it more memory" if reports_hits else None

    def _number(self, name: str) -> int:
        value = self.settings.get(name, "")
        return int(value) if value.isdecimal() else 0


def read_cache(metrics: str) -> Cache:
    line = re.search(r"(?m)^vllm:cache_config_info\{.*", metrics)
    return Cache(dict(re.findall(r'(\w+)="([^"]*)"', line[0] if line else "")))
