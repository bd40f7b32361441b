"""Where the values of a JSON object or array stand in its text."""

import json
import re
from typing import Any

Span = tuple[int, int]

_BETWEEN = re.compile(r"[^ \t\r\n,:]")
_decode = json.JSONDecoder().raw_decode


def members(text: str, start: int) -> dict[Any, Span]:
    """The span of each value, by key or position, in the valid container that follows `start`."""

    def next_token(position: int) -> int:
        found = _BETWEEN.search(text, position)
        return found.start() if found else len(text)

    position = next_token(start)
    keyed = text[position] == "{"
    spans: dict[Any, Span] = {}
    position = next_token(position + 1)
    while text[position] not in "}]":
        key: Any = len(spans)
        if keyed:
            key, position = _decode(text, position)
            position = next_token(position)
        end = _decode(text, position)[1]
        spans[key] = (position, end)
        position = next_token(end)
    return spans
