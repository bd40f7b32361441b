"""Drops or renames the request fields that a strict server refuses."""

import logging
import re
from collections.abc import Mapping
from typing import Any

log = logging.getLogger(__name__)

Changes = Mapping[str, str | None]  # a field's new name, or None to leave it out

# Where an error names several, the first of these goes.
_DISPENSABLE = (
    *("chat_template_kwargs", "mm_processor_kwargs", "reasoning_effort", "repetition_penalty"),
    *("top_k", "add_generation_prompt", "continue_final_message", "include_stop_str_in_output"),
    *("stop", "seed", "top_p", "temperature", "response_format", "max_tokens"),
    "max_completion_tokens",
)
_ALSO_CALLED = {"response_format": "json_schema", "repetition_penalty": "repeat_penalty"}
_PROMPT_TOO_LONG = re.compile(r"(?i)context|input tokens|prompt (is too long|length)")


class Refusals:
    """A change is tried on one request, and kept for the others only if the server then answers."""

    def __init__(self) -> None:
        self.kept: dict[str, str | None] = {}

    def adapt(self, body: Mapping[str, Any], trial: Changes) -> dict[str, Any]:
        adapted = dict(body)
        for field, name in (self.kept | dict(trial)).items():
            if field in adapted:
                value = adapted.pop(field)
                adapted |= {name: value} if name else {}
        return adapted

    def keep(self, trial: Changes) -> None:
        for field, name in trial.items():
            if field not in self.kept:
                outcome = f"sent as {name}" if name else "left out"
                log.warning("The server refuses the field %s, so it is %s.", field, outcome)
                self.kept[field] = name


def change_for(error: str, sent: Mapping[str, Any]) -> Changes:
    """Find the field that an error blames, and what to try in its place."""
    for field in _DISPENSABLE:
        spellings = f"{field.replace('_', '[_ ]?')}|{_ALSO_CALLED.get(field, field)}"
        if field in sent and re.search(rf"(?i)\b({spellings})\b", error):
            if field.startswith("max_") and _PROMPT_TOO_LONG.search(error):
                break
            return {field: "max_completion_tokens" if field == "max_tokens" else None}
    return {}
