"""Puts a caption back where `recap.data.fields.dig` and `caption_from` found it."""

from collections.abc import Sequence
from typing import Any

from recap.data.fields import find_field


def put(value: Any, path: Sequence[str], caption: str) -> Any:
    """The JSON value with the caption at `path`. A list of one caption stays a list."""
    if not path:
        return [caption] if isinstance(value, list) else caption
    step, *rest = path
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        at = int(step)
        return [*value[:at], put(value[at], rest, caption), *value[at + 1 :]]
    record = value if isinstance(value, dict) else {}
    name = step if step in record else find_field(record, [step]) or step
    return record | {name: put(record.get(name), rest, caption)}
