"""Finds in a dead vLLM's log why it stopped."""

import re

_KILLED = 137
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PREFIX = re.compile(r"(?m)^(\(\w[^)\n]* pid=\d+\) ?)?(ERROR [\d: .-]+\[[^\]\n]+\] ?)?")
# An exception's line. Pydantic gives its cause on later, indented lines, under a field's name.
_ERROR = re.compile(
    r"(?m)^[\w.]*ValidationError: .*(?:\n(?:[\w.]+\n)?  \S.*)*"
    r"|^[\w. ]*(?:Error|Exception|: error)(?:: .*|$)"
)
_POINTS_ELSEWHERE = re.compile(r"root cause|EngineDeadError|CancelledError|^Exception ignored")
_NOISE = re.compile(r" \[type=.*|pydantic_core\.\w+\.")


def cause_of_death(log: str, exit_code: int) -> str:
    """Give the last error that names a cause. vLLM's own last one only points further up."""
    if exit_code == _KILLED:
        return "it was killed, most likely for want of system memory."
    text = _PREFIX.sub("", _COLOUR.sub("", log))
    errors = [error for error in _ERROR.findall(text) if not _POINTS_ELSEWHERE.search(error)]
    cause = (errors or text.strip().splitlines() or ["it printed nothing"])[-1]
    return " ".join(_NOISE.sub("", cause).split())[:800].rstrip(".") + "."
