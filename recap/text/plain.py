"""A chat model's reply, with its preamble, Markdown and lists, as prose on one line."""

import re
from functools import lru_cache

from recap.text.defects import is_cut_off
from recap.text.endings import sentences_of
from recap.text.literals import STAND_IN, hide_literals, show_literals
from recap.text.words import word_set

_WRAPPED = re.compile(r'["“]([^"“”]*)["”]\.?')
_PREAMBLE = re.compile(
    r"(?i)^(?:[\s*#]*(?:"
    r"(?:sure|certainly|of course|okay|absolutely)(?: thing)?(?:!|[,.](?= +(?:here|i)\b))"
    r"|i(?:['’]d be happy to|['’]ll| will| can) (?:help|describe|write|provide)[^.:!\n]*[.:!]"
    r"|(?:here|below)(?: is|['’]s| are) [^.:\n]{0,60}(?:caption|description|prompt|tags)"
    r"(?:[^.:\n]{0,100}:|[^.:\n]{0,30}\.)"
    r"|(?:image )?(?:caption|description|prompt|answer|assistant|tags)\**:"
    r")(?:\*\*(?=\s))?)+\s*"
)
_SIGN_OFF = re.compile(
    r"(?i)(?:^|(?<=[.!?\"”])\s+)(?:let me know|i hope th|hope this helps|would you like"
    r"|feel free to|if you (?:need|want|would like|['’]d like|have any)|is there anything else).*"
)
_SIGN_OFF_CUES = ("let me know", "hope th", " you", "feel free", "anything else")
_NO_TEXT = re.compile(
    r"(?i)(?:^|(?<=[.,;!?]) |(?-i: (?=TEXT)))(?:visible |legible )?text: *"
    r"[\[(]?(?:none|n/a|no (?:\w+ ){0,2}text)(?: (?:is )?(?:visible|present))?[\])]?(?:\.|$)"
)
_RULE = re.compile(r"[-*_=|:\s]*")
_HEADING = re.compile(r"#{1,6}\s+(.*)|\*\*([^*]+)\*\*:?")
_ITEM = re.compile(r"(?:[-*+•>]|\d{1,2}[.)])\s+")
_FENCE = re.compile(r"```\w*")
_BLOCK = re.compile(
    r"(?m)^[ \t]*(?:#{1,6}\s|\||[-*+•] |\d{1,2}[.)] |\*\*[^*\n]+(?::\*\*|\*\*:|\*\*$))|```"
)
_NUMBERED = re.compile(r"(?:^|[:.] )1[.)] (?:[^\n1]|1[^.)\n])+ 2[.)] ")
_NUMBER = re.compile(r"(?:^| )(?=\d[.)] [^\d])")
_LINK = re.compile(r"!?\[([^\]\n]*)\]\(https?://[^)\s]*\)")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|`)(?=[^\s*])([^*`]+?)(?<=\S)\1(?![\w*])|\*\*")
_LABEL = re.compile(r"([A-Z][\w'’/-]*(?: [\w&'’/-]+){0,3}):\s+(?=\S)")
_IS_SENTENCE = re.compile(
    r"(?:The|It|Its|He|She|They|His|Her|Their|There|This|These)\b|.*\b(?:is|are|has|have)\b"
    r"|(?:An?|One|Two|Three|Several)(?: \S+){5,}\."
)
# Labels and headings that only sort a description, and name nothing in the image.
_SORTING_WORDS = word_set(
    "the and of & main primary key other additional overall general detailed visual image photo "
    "subject subjects object objects element elements detail details description caption prompt "
    "answer summary overview analysis conclusion impression appearance action actions pose "
    "setting scene composition clothing attire outfit feature features note notes"
)
_ABOUT_IT = re.compile(r"It( is)\b|They( are)\b")
_ABOUT_SOMEONE = re.compile(r"(?:He|She|They|His|Her|Their)\b")
_PLACES = word_set("background foreground center middle left right top bottom upper lower")
_LEADS_ON = word_set(
    "shows depicts features include includes contains with reads reading says is are"
)
_STOPS = tuple(".!?。！？")


def plain_prose(text: str, instruction: str = "") -> str:
    """The reply on one line, without scaffolding or any echoed sentence of `instruction`."""
    for sentence in _long_sentences(instruction):
        text = text.replace(sentence, "")
    text = _unwrapped(_PREAMBLE.sub("", text.strip()))
    hidden, literals = hide_literals(_LINK.sub(r"\1", text))
    return show_literals(without_list(hidden), literals)


def without_preamble(text: str) -> str:
    """Take off what a chat model says before and after the caption."""
    if not _PREAMBLE.match(text):
        return text
    return _unwrapped(_SIGN_OFF.sub("", _PREAMBLE.sub("", text)).strip())


def without_markdown(text: str) -> str:
    """Take out emphasis and links in place. Headings, labels and tables become prose."""
    text = _LINK.sub(r"\1", text)
    if _BLOCK.search(text):
        return without_list(text)
    return _EMPHASIS.sub(lambda found: found[2] or "", text)


def without_list(text: str) -> str:
    """Join items, headings and labelled lines into prose on one line."""
    if re.search(r"\b(?:reads|reading|says): +1[.)] ", text):  # the numbers are in the picture
        return text
    return _join_lines(_lines(_FENCE.sub("", text)))


def _unwrapped(text: str) -> str:
    """Take off quotation marks around a whole caption, which may be hidden as one literal."""
    wrapped = _WRAPPED.fullmatch(text)
    is_caption = wrapped and (wrapped[1].count(" ") >= 3 or re.match(STAND_IN, wrapped[1]))
    return wrapped[1] if wrapped and is_caption else text


@lru_cache(maxsize=16)
def _long_sentences(text: str) -> list[str]:
    sentences = (s for line in text.splitlines() for s in sentences_of(line.strip()))
    return [sentence for sentence in sentences if sentence.count(" ") >= 3]


def _lines(text: str) -> list[tuple[str, bool]]:
    """Each line that says something, and whether it is a list item."""
    raw_lines = [
        " ".join(part.split())
        for line in text.splitlines()
        for part in (_NUMBER.split(line) if " 2" in line and _NUMBERED.search(line) else [line])
        if part.strip()
    ]
    lines, title = [], ""
    for line, following in zip(raw_lines, [*raw_lines[1:], ""], strict=False):
        if _RULE.fullmatch(line) or (line[0] == "|" and "---" in following):
            continue
        if line[0] == line[-1] == "|":
            line = "- " + ": ".join(cell.strip() for cell in line.strip("|").split("|", 1))
        item = _ITEM.match(line)
        line = line[item.end() :] if item else line
        heading = _HEADING.fullmatch(line)
        in_list = bool(item) or line.startswith("**") or len(raw_lines) > 1
        line = line.lstrip("# ") if heading else line
        if "*" in line or "`" in line:
            line = _EMPHASIS.sub(lambda found: found[2] or "", line)
        line = _NO_TEXT.sub("", line) if ":" in line else line
        signs_off = any(map(line.lower().__contains__, _SIGN_OFF_CUES))
        line = (_SIGN_OFF.sub("", line) if signs_off else line).strip()
        if following and (heading or line.endswith(":")) and _is_title(line, text):
            lines += [] if _adds_nothing(title, text) else [(f"{title}.", False)]
            title = line.rstrip(":")
            continue
        if title and item and not _LABEL.match(line) and _LABEL.match(f"{title}: {line}"):
            line = f"{title}: {line}"
        elif not _adds_nothing(title, text):
            lines.append((f"{title}.", False))
        title = ""
        if line := _without_label(line, in_list):
            lines.append((line, bool(item)))
    return lines


def _is_title(line: str, text: str) -> bool:
    """Whether a line only heads what follows: a short label, or words that the text repeats."""
    words = line.rstrip(":").lower().split()
    if line.endswith(":") and len(words) <= 4:
        return bool(words) and words[0] not in ("a", "an") and _LEADS_ON.isdisjoint(words)
    return _adds_nothing(line.rstrip(":"), text)


def _adds_nothing(title: str, text: str) -> bool:
    words = [word for word in title.lower().split() if word not in _SORTING_WORDS]
    return all(text.lower().count(word) > 1 for word in words)


def _without_label(line: str, in_list: bool) -> str:
    """Drop a label that adds nothing. One that names a thing or a place stays in some form."""
    label = _LABEL.match(line)
    if not label:
        return line
    name, body = label[1].lower().removeprefix("the "), line[label.end() :]
    words = name.split()
    alone = body[0].upper() + body[1:]
    if _SORTING_WORDS.issuperset(words):
        return alone
    if not in_list or not _LEADS_ON.isdisjoint(words):
        return line
    if body.lower().rstrip(".") in ("none", "n/a"):
        return ""
    if all(word.removesuffix("s") in body.lower() for word in set(words) - _SORTING_WORDS):
        return alone
    if name == "text":
        return f"The text reads {body}"
    if about_it := _ABOUT_IT.match(body):
        return f"The {name}{about_it[1] or about_it[2]}{body[about_it.end() :]}"
    if _PLACES.isdisjoint(words):
        return alone if _ABOUT_SOMEONE.match(body) else f"{label[1]}: {_lower_first(body)}"
    if _IS_SENTENCE.match(body):
        return f"In the {name}, {_lower_first(body)}"
    is_backdrop = name in ("background", "foreground") and ":" not in body
    return f"The {name} is {_lower_first(body)}" if is_backdrop else line


def _join_lines(lines: list[tuple[str, bool]]) -> str:
    """Short items become one sentence with commas; other lines become sentences."""
    text, in_series = "", False
    for line, item in lines:
        short_item = item and not _IS_SENTENCE.match(line) and not line.endswith(_STOPS)
        if not text:
            text = line
        elif text.endswith(":"):
            text = f"{text[:-1]} {_lower_first(line)}" if short_item else f"{text[:-1]}. {line}"
        elif text.endswith((",", ";")) or (not item and line[0].islower() and not _stopped(text)):
            text = f"{text} {line}"
        elif short_item and in_series:
            text = f"{text}, {_lower_first(line)}"
        else:
            text = f"{text}{'' if _stopped(text) else '.'} {line[0].upper()}{line[1:]}"
        in_series = short_item
    needs_stop = lines and (lines[-1][1] or ". " in text) and len(lines) > 1 and not _stopped(text)
    return text + "." if needs_stop and not is_cut_off(text) else text


def _stopped(text: str) -> bool:
    return text.rstrip("\"”’')").endswith(_STOPS)


def _lower_first(text: str) -> str:
    """Undo a capital that only marks the start; "Eiffel Tower" and "LED" keep theirs."""
    first, _, rest = text.partition(" ")
    is_name = rest[:1].isupper() and first not in ("A", "An", "The")
    return text if is_name or first[1:] != first[1:].lower() else text[0].lower() + text[1:]
