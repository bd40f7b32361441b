"""Takes out what a caption says again, word for word."""

import re
from itertools import pairwise

_THRICE = re.compile(r"(?i)\b((?:[\w'-]+,? ){0,11}?[\w'-]+)(?:,? (?:and )?\1\b){2,}")
# Twice is a loop only if nothing new follows: not in "at the cat, and the cat is asleep".
_TWICE = re.compile(r"(?i)\b((?:[\w'-]+ ){2,15}[\w'-]+)(?:,? (?:and )?\1(?=[,.]|$))")
_MARK_AGAIN = re.compile(r"([!?,])\1{3,}")


def may_loop(words: list[str], distinct: int) -> bool:
    """A cheap test that spares most sentences the search for a loop."""
    if distinct > 0.7 * len(words):
        return False
    pairs = len(words) - 1
    return len(set(pairwise(words))) < pairs and _says_again_at_once(words)


def _says_again_at_once(words: list[str]) -> bool:
    """Whether some words follow themselves, or so many recur that a list may be looping."""
    words = [word for word in words if word != "and"]
    if len(set(words)) < 0.6 * len(words):
        return True
    places: dict[str, list[int]] = {}
    for place, word in enumerate(words):
        earlier = places.setdefault(word, [])
        if any(words[start:place] == words[place : 2 * place - start] for start in earlier):
            return True
        earlier.append(place)
    return False


def said_before(words: list[str], earlier: list[list[str]], whole: bool) -> bool:
    """Whether an earlier sentence starts with these words. One not `whole` may end mid-word."""
    last = len(words) - 1
    for other in earlier:
        may_be = len(other) > last >= 0 and other[last].startswith(words[last])
        if may_be and other[:last] == words[:last] and (not whole or other[last] == words[last]):
            return True
    return False


def without_loops(sentence: str) -> str:
    sentence = _TWICE.sub(r"\1", _THRICE.sub(r"\1", _MARK_AGAIN.sub(r"\1", sentence)))
    body = sentence.rstrip(".!")
    fields = body.split(", ")
    firsts: dict[str, str] = {}
    for field in fields:
        firsts.setdefault(field.removeprefix("and ").lower(), field)
    # Two people may both wear "black pants", so only a list that is mostly repeats is a loop.
    if len(fields) < 6 or len(firsts) > 0.6 * len(fields) or min(map(len, firsts)) < 4:
        return sentence
    return ", ".join(firsts.values()) + sentence[len(body) :]


def without_repeated_tags(tags: str) -> str:
    body = tags.rstrip(" ,.")
    firsts: dict[str, str] = {}
    for tag in body.split(","):
        firsts.setdefault(tag.strip().lower().replace("_", " ") or f",{len(firsts)}", tag)
    return ",".join(firsts.values()) + tags[len(body) :]
