"""Text that no edit may touch: quotations, trainer syntax and the user's own terms."""

import re
from functools import lru_cache

from recap.text.special_tokens import TOKEN

# A literal is swapped for one character of the private-use planes while the rest is edited.
STAND_IN = "[\U000f0000-\U0010ffff]"
_FIRST, _MOST = 0xF0000, 0x20000

# A quotation's marks and its last stop stay visible, since they may end a sentence.
_LITERAL = re.compile(
    r"""(?=[^\w ])(?:(["“])([^"“”\n]*?[^"“”\n.!?,])([.!?,]*["”])"""
    r"""|((?<![^\s(:])['‘])([^\s'‘’](?:[^'‘’\n]|['’](?=\w)){0,200}?)([.!?,]*['’](?!\w))"""
    rf"|()(?!{TOKEN})(\{{[^{{}}\n]*\}}|\[[\w ]+\](?!\()|<[^<>\s]+>|\\\([^\n()]*\\\)|{STAND_IN})())"
)
_MAY_HOLD_LITERAL = ('"', " '", "{", "[", "<", "\\(")


def hide_literals(text: str, terms: tuple[str, ...] = ()) -> tuple[str, dict[int, str]]:
    """The text with a stand-in for each literal, and the table that `show_literals` needs."""
    stand_ins: dict[str, str] = {}

    def hide(literal: str) -> str:
        if len(stand_ins) == _MOST:
            return literal
        return stand_ins.setdefault(literal, chr(_FIRST + len(stand_ins)))

    def hide_inside(found: re.Match[str]) -> str:
        before, literal, after = (group for group in found.groups() if group is not None)
        return before + hide(literal) + after

    if not text.isascii() or any(map(text.__contains__, _MAY_HOLD_LITERAL)):
        text = _LITERAL.sub(hide_inside, text)
    if terms:
        text = term_pattern(terms).sub(lambda found: hide(found[0]), text)
    return text, {ord(stand_in): literal for literal, stand_in in stand_ins.items()}


def show_literals(text: str, table: dict[int, str]) -> str:
    return text.translate(table) if table else text


def trainer_syntax(text: str) -> list[str]:
    """Each `{a|b}`, `[trigger]` and `<token>`."""
    return [found[8] for found in _LITERAL.finditer(text) if found[8] and found[8][0] in "{[<"]


@lru_cache(maxsize=256)
def term_pattern(terms: tuple[str, ...]) -> re.Pattern[str]:
    """Match any of the terms as whole words: in any case, with spaces or underscores, and with
    brackets escaped or not.
    """
    spellings = [
        r"(?:[ _]+| ?\r?\n)".join(re.sub(r"\\([()])", r"\\\\?\\\1", re.escape(w)) for w in words)
        for term in sorted(terms, key=len, reverse=True)
        if (words := re.sub(r"\\(?=[()])", "", term).replace("_", " ").split())
    ]
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(spellings) or '(?!)'})(?![^\W_])", re.IGNORECASE)
