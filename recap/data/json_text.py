"""Edits JSON as text, so that every character outside the edit stays as it was."""

import json
import re
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from recap.data.fields import find_field, with_caption

_TOKEN = re.compile(r"[^ \t\r\n,:\ufeff]")
_decode = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode  # numbers are only skipped


class Item(NamedTuple):
    """Where one member of an object or one element of a list is."""

    key: str  # in a list, its position
    start: int
    value: int
    end: int


def items_of(text: str, start: int = 0) -> list[Item]:
    """Locate the items of the valid object or list that follows `start`."""
    at = _next_token(text, start)
    is_object = text[at] == "{"
    items: list[Item] = []
    at = _next_token(text, at + 1)
    while text[at] not in "}]":
        key, value = str(len(items)), at
        if is_object:
            key, value = _decode(text, at)
            value = _next_token(text, value)
        items.append(Item(key, at, value, _decode(text, value)[1]))
        at = _next_token(text, items[-1].end)
    return items


def escapes(text: str) -> bool:
    """Tell whether the text's writer spells all that is not ASCII as escapes."""
    return text.isascii() and "\\u" in text


def put(text: str, path: Sequence[str], caption: str, escaped: bool = False) -> str:
    """Store a caption at `path` in a JSON value, adding the field if it is not there."""
    start = _next_token(text, 0)
    if path and text[start] in "{[":
        items = {item.key: item for item in items_of(text, start)}
        if item := items.get(find_field(items, path[:1]) or ""):
            new = put(text[item.value : item.end], path[1:], caption, escaped)
            return text[: item.value] + new + text[item.end :]
        if text[start] == "{":
            return appended(text, [dumps(with_caption(None, path, caption), escaped)[1:-1]])
    end = len(text.rstrip())
    value = with_caption(json.loads(text[start:end]), path, caption)
    return text[:start] + dumps(value, escaped) + text[end:]


def dumps(value: Any, escaped: bool) -> str:
    return json.dumps(value, ensure_ascii=escaped)


def appended(text: str, new: Iterable[str], start: int = 0) -> str:
    """Add items to the end of the object or list that follows `start`, laid out like its first."""
    inside = _next_token(text, start) + 1
    if not (items := items_of(text, start)):
        return text[:inside] + ", ".join(new) + text[inside:]
    gap, end = text[inside : items[0].start] or " ", items[-1].end
    return text[:end] + "".join(f",{gap}{item}" for item in new) + text[end:]


def rebuilt(text: str, items: Sequence[Item], values: dict[Item, str], gone: Container[str]) -> str:
    """Give some items new values, and leave out those whose keys are `gone`."""
    if not items:
        return text
    pieces = [text[: items[0].start]]
    for place, item in enumerate(items):
        if item.key not in gone:
            separator = text[items[place - 1].end : item.start] if len(pieces) > 1 else ""
            value = values.get(item) or text[item.value : item.end]
            pieces += [separator, text[item.start : item.value], value]
    return "".join([*pieces, text[items[-1].end :]])


def _next_token(text: str, start: int) -> int:
    found = _TOKEN.search(text, start)
    return found.start() if found else len(text)
