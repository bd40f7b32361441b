"""What a caption says again, word for word: loops, and a sentence or tag that stands twice."""

import re
import zlib
from collections import Counter

from recap.text.endings import is_tag_list, split_sentences
from recap.text.units import units

# Prose deflates to about half its size, and a loop to far less.
_LOOP_RATIO, _LOOP_WINDOW, _SHORTEST_LOOP = 0.22, 240, 60
_BYTES_A_NEW_WORD = 2.5  # at the least, once deflated
_STUTTER = re.compile(r"(\b[^\W\d][^\n]{0,40}?)(?:[ ,.\n]+\1\b){3}")
_MARK_AGAIN = re.compile(r"([^\w\s])\1{9}")
_THRICE = re.compile(
    r"(?i)\b(?!\d+\b(?! [a-z]))((?:[\w'-]+,? ){0,11}?[\w'-]+)(?:,? (?:and )?\1\b){2,}"
)
_FEWEST_WORDS = 4  # a shorter sentence may be true of two things
# "He wears a cap." may be said of two men in turn.
_POINTS_BACK = re.compile(r"(?:He|She|It|They|His|Her|Its|Their|This|These)\b")
_FIELDS_END = re.compile(r"(\|\|\||;;;|\n)")


def is_loop(text: str) -> bool:
    """Tell whether the text, or its end, says the same few words over and over."""
    if _deflates_far(text) or _deflates_far(text[-_LOOP_WINDOW:]):
        return True
    unquoted = re.sub(r'"[^"]*"', '""', text) + " "
    if _MARK_AGAIN.search(unquoted):
        return True
    words = units(unquoted)
    triples = Counter(zip(words, words[1:], words[2:], strict=False))
    # Four of a phrase hold a triple three times, and four of a word one such as "no no no".
    may_stutter = any(n > 2 or a == b == c for (a, b, c), n in triples.items() if n > 1)
    return may_stutter and _STUTTER.search(unquoted) is not None


def has_repeat(text: str) -> bool:
    """Tell whether a line holds the same sentence, or a tag list the same tag, twice."""
    if ". " in text:
        parts = f"{text} ".split(". ")
    else:
        tags = re.sub(r" ?\|\|\||\r?\n", ",", text) if "|" in text or "\n" in text else text
        tags = tags.lower().replace("_", " ").rstrip(" ,.")
        parts = tags.replace(", ", ",").split(",")
    return len(set(parts)) < len(parts) and without_repeats(text) != text


def without_repeats(text: str) -> str:
    """Keep the first of each sentence or tag, line by line."""
    parts = _FIELDS_END.split(text)
    parts[::2] = [
        _tags_once(part) if is_tag_list(part) else _sentences_once(part, _FEWEST_WORDS)
        for part in parts[::2]
    ]
    return "".join(parts)


def without_loops(text: str) -> str:
    """Say each looping phrase once."""
    text = _THRICE.sub(r"\1", re.sub(r"([!?,])\1{3,}", r"\1", text))
    lines = dict.fromkeys(_sentences_once(line, 1) for line in without_repeats(text).split("\n"))
    return "\n".join(lines)


def _sentences_once(line: str, fewest_words: int) -> str:
    sentences = split_sentences(line.rstrip())
    kept: list[str] = []
    seen: set[str] = set()
    for sentence in sentences:
        is_again = sentence in seen and sentence.count(" ") + 1 >= fewest_words
        if is_again and (
            fewest_words == 1 or sentence == kept[-1] or not _POINTS_BACK.match(sentence)
        ):
            continue
        kept.append(sentence)
        seen.add(sentence)
    if kept == sentences:
        return line
    if any(other != kept[-1] and other.startswith(kept[-1]) for other in seen):
        kept.pop()  # the repeat that the token limit cut short
    return " ".join(kept) + line[len(line.rstrip()) :]


def _tags_once(tags: str) -> str:
    if re.search(r"(?<!\\)[(\[][^)\]]*,", tags):  # "(red, hat:1.2)" is one group
        return tags
    body = tags.rstrip(" ,.\r")
    firsts: dict[str, str] = {}
    for tag in body.split(","):
        name = tag.strip().lower().replace("_", " ")
        firsts.setdefault(name if name and not name.isdigit() else f",{len(firsts)}", tag)
    return ",".join(firsts.values()) + tags[len(body) :]


def _deflates_far(text: str) -> bool:
    raw = text.encode(errors="replace")
    most = _LOOP_RATIO * len(raw)
    is_varied = _BYTES_A_NEW_WORD * len(set(raw.split())) >= most  # and far quicker to tell
    return len(raw) >= _SHORTEST_LOOP and not is_varied and len(zlib.compress(raw)) < most
