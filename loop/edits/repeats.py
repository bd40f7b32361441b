"""Takes out what a caption says again, word for word."""

import re

_PHRASE_AGAIN = re.compile(r"(?i)\b((?:[\w'-]+,? ){1,7}[\w'-]+)(?:,? (?:and )?\1\b)+")
_WORD_AGAIN = re.compile(r"(?i)\b([\w'-]+)(?:,? (?:and )?\1\b){2,}")
_MARK_AGAIN = re.compile(r"([!?,])\1{3,}")


def may_loop(words: list[str], distinct: set[str]) -> bool:
    """A cheap test that spares most sentences the search for a loop."""
    return len(words) - len(distinct) >= 0.3 * len(words)


def said_before(words: list[str], earlier: list[list[str]], whole: bool) -> bool:
    """Whether an earlier sentence starts with these words. One not `whole` may end mid-word."""
    last = len(words) - 1
    for other in earlier:
        may_be = len(other) > last >= 0 and other[last].startswith(words[last])
        if may_be and other[:last] == words[:last] and (not whole or other[last] == words[last]):
            return True
    return False


def without_loops(sentence: str) -> str:
    sentence = _MARK_AGAIN.sub(r"\1", _WORD_AGAIN.sub(r"\1", sentence))
    sentence = _PHRASE_AGAIN.sub(r"\1", sentence)
    body = sentence.rstrip(".!")
    fields = body.split(", ")
    # "a cup, a plate, a cup": a lone word such as "red" may rightly come twice.
    names = [field.removeprefix("and ").lower() for field in fields]
    kept = [
        field
        for place, (field, name) in enumerate(zip(fields, names, strict=True))
        if name not in names[:place] or (" " not in name and names.count(name) < 3)
    ]
    return ", ".join(kept) + sentence[len(body) :]


def without_repeated_tags(tags: str) -> str:
    body = tags.rstrip(" ,.")
    firsts: dict[str, str] = {}
    for tag in body.split(","):
        firsts.setdefault(tag.strip().lower().replace("_", " ") or f",{len(firsts)}", tag)
    return ",".join(firsts.values()) + tags[len(body) :]
