"""The parts of a caption that are edited apart: JSON's strings, and lines that are variants."""

import json
import re
from collections.abc import Callable, Sequence

from recap.text.endings import OPEN_WORDS, is_tag_list

_JSON_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')
_JSON_START = re.compile(r'\s*(?:```(?:json)?\s*)?(?=\{\s*"|\[\s*["{\[])')
_FIRST_CHARACTERS = frozenset("{[` \n\t\r")
_LINE_BREAK = re.compile(r"([ \t]*(?:\r?\n[ \t]*)+)")
_ENDS_A_LINE = tuple('.!?。！？"”')
_LEADS_ON = OPEN_WORDS | {"in", "on", "at", "by", "for", "near", "under", "over", "behind", "her"}
_WRAPPED_FROM = 40  # characters; nobody wraps text narrower than this


def may_be_json(captions: Sequence[str]) -> list[int]:
    """The rows of the captions that start as JSON does."""
    rows = [row for row, text in enumerate(captions) if text[:1] in _FIRST_CHARACTERS]
    return [row for row in rows if _JSON_START.match(captions[row])]


def json_strings(caption: str) -> list[tuple[int, int, str]] | None:
    """The start, end and text of each string value; None unless the caption is JSON."""
    if not (start := _JSON_START.match(caption)):
        return None
    try:
        json.loads(caption[start.end() :].rstrip().removesuffix("```"), strict=False)
    except (ValueError, RecursionError):
        return None
    values = (found for found in _JSON_STRING.finditer(caption) if not found[2])
    return [(*found.span(1), json.loads(found[1], strict=False)) for found in values]


def as_prose(caption: str) -> str:
    """The string values of a JSON caption, one a line. Any other caption is returned as it is."""
    if (strings := json_strings(caption)) is None:
        return caption
    return "\n".join(text for *_, text in strings).encode(errors="replace").decode()


def readable(caption: str) -> str:
    """The caption as the parser reads it, with every word in its place.

    Of JSON only the string values are left, each on a line, and wrapped lines are joined.
    """
    if (strings := json_strings(caption)) is not None:
        text = ""
        for start, end, _ in strings:
            value = re.sub(r"\\(?:u....|.)", _blank_escape, caption[start + 1 : end - 1])
            text += " " * (start + 1 - len(text)) + value + "\n"
        return text.ljust(len(caption))
    if "\n" in caption and len(variants(caption)) == 1:
        return re.sub(r"(?<=[\w,])\r?\n(?=[^\W\d])", lambda found: " " * len(found[0]), caption)
    return caption


def edit_strings(caption: str, edit: Callable[[str], str]) -> str:
    """Edit each string value of a JSON caption, and nothing else of it; or else the caption."""
    strings = json_strings(caption)
    return edit(caption) if strings is None else _with_strings(caption, strings, edit)


def edit_once_each(caption: str, edit: Callable[[str], str], last: bool = False) -> str:
    """Edit each text that a trainer may read by itself once, as when a trigger is added.

    That is each of `variants`; of JSON it is the first string that reads as a description, or
    the `last` one.
    """
    if (strings := json_strings(caption)) is None:
        parts = variants(caption)
        parts[::2] = [edit(part) if part.strip() else part for part in parts[::2]]
        return "".join(parts)
    fewest = min(3, max((len(text.split()) for *_, text in strings), default=0))
    described = [string for string in strings if len(string[2].split()) >= fewest]
    return _with_strings(caption, described[-1:] if last else described[:1], edit)


def variants(caption: str) -> list[str]:
    """The captions that the lines hold, at even places, with the breaks between them at odd ones.

    Wrapped lines and paragraphs of prose are one caption.
    """
    body = caption.strip()
    if "\n" not in body:
        return [caption]
    pieces = _LINE_BREAK.split(body)
    lines, breaks = pieces[::2], pieces[1::2]
    starts = {line.split(",")[0].split(" ")[0] for line in lines}
    share_a_trigger = len(starts) == 1 and not starts & {"A", "An", "The", "In", "a", "an", "the"}
    paragraphs = any(gap.count("\n") > 1 for gap in breaks) and not is_tag_list(lines[0])
    if not share_a_trigger and (paragraphs or any(map(_runs_on, lines, lines[1:]))):
        return [caption]
    pieces[0] = caption[: caption.index(body)] + pieces[0]
    pieces[-1] += caption[len(caption.rstrip()) :]
    return pieces


def _runs_on(line: str, following: str) -> bool:
    """Tell whether a line stops inside a sentence that the next one carries on."""
    if line.endswith(_ENDS_A_LINE):
        return False
    if line.endswith((":", ";")) or line.rpartition(" ")[2] in _LEADS_ON:
        return True
    if is_tag_list(line) and is_tag_list(following):
        return line.endswith(",") != following.endswith(",") and line.endswith(",")
    first = following.partition(" ")[0]
    if line.endswith(",") or first in _LEADS_ON - {"a", "an", "the"}:
        return True
    ends_as_prose = following.endswith(_ENDS_A_LINE) or ". " in following
    is_long = len(line) >= _WRAPPED_FROM and first.lower() not in ("a", "an", "the")
    return first[0].islower() and (ends_as_prose or line[0].isupper() or is_long)


def _blank_escape(found: re.Match[str]) -> str:
    return {'\\"': ' "', "\\n": " \n"}.get(found[0], " " * len(found[0]))


def _with_strings(
    caption: str, strings: list[tuple[int, int, str]], edit: Callable[[str], str]
) -> str:
    for start, end, text in reversed(strings):
        if (edited := edit(text)) != text:
            spelt = json.dumps(edited, ensure_ascii="\\u" in caption[start:end])
            caption = caption[:start] + spelt + caption[end:]
    return caption
