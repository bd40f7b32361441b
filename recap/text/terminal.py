"""Users' text, made safe to print."""

import re

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Show control characters as escapes, so that a terminal never acts on them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
