"""The one spelling of a set's tags: `long hair` or `long_hair`."""

import re
from collections.abc import Iterable
from itertools import islice

from recap.text.endings import is_tag_list

_SAMPLE = 1000  # captions
_JOINT = re.compile(r"(?<=[^\W_]{2})_(?=[\w(\\])|(?<=\w)_(?=[^\W_]{2})")  # not in ^_^ or o_o


def uses_underscores(captions: Iterable[str]) -> bool:
    """Tell whether most tags of several words in these captions are joined by underscores."""
    lists = filter(is_tag_list, islice(filter(None, captions), _SAMPLE))
    tags = [tag.strip() for text in lists for tag in text.split(",")]
    return sum(bool(_JOINT.search(tag)) for tag in tags) > sum(" " in tag for tag in tags)


def respelt(tag_list: str, underscores: bool) -> str:
    """Spell every tag in one way, and keep each once."""
    tags = (_JOINT.sub(" ", tag).split() for tag in tag_list.split(","))
    joint = "_" if underscores else " "
    return ", ".join(dict.fromkeys(joint.join(words) for words in tags if words))
