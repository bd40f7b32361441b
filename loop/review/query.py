"""The word filter: whole words and "quoted phrases", with and, or, not and brackets."""

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache

from recap.audit.lora.words import holds, parts, segments, words
from recap.errors import UsageError
from recap.sample import Sample
from recap.text.structure import as_prose

Test = Callable[[Sample], bool]

_TOKEN = re.compile(r'"[^"]*"?|[()]|[^\s()"]+')
_MOST_TOKENS = 100


def parse_query(query: str) -> Test:
    """Read a filter. One that is half typed, such as `cat and (`, means what it says so far."""
    tokens = deque(_TOKEN.findall(re.sub("[“”]", '"', query)))
    if len(tokens) > _MOST_TOKENS:
        raise UsageError(f"A filter takes at most {_MOST_TOKENS} words.")
    tests = []
    while tokens:
        tests.append(_either(tokens))
    return _joined(all, tests) or (lambda _: True)


def has_term(term: str) -> Test:
    """Match whole words, in any case, with spaces or underscores. A tag may have no word: `^_^`."""
    if wanted := parts(words(term)):
        return lambda sample: holds(_words_of(sample.caption), wanted)
    return lambda sample: term.strip() in segments(sample.caption)


def _either(tokens: deque[str]) -> Test | None:
    """Read up to a closing bracket. `and`, which may be left out, binds tighter than `or`."""
    groups: list[list[Test | None]] = [[]]
    while tokens and (token := tokens.popleft()) != ")":
        if token.lower() == "or":
            groups.append([])
        elif token.lower() != "and":
            groups[-1].append(_single(token, tokens))
    return _joined(any, [_joined(all, group) for group in groups])


def _single(token: str, tokens: deque[str]) -> Test | None:
    if token.lower() == "not":
        test = _single(tokens.popleft(), tokens) if tokens and tokens[0] != ")" else None
        return test and (lambda sample: not test(sample))
    if token == "(":
        return _either(tokens)
    if token.lower().startswith("file:"):
        return lambda sample: token[5:].casefold() in (sample.file or sample.key).casefold()
    term = token.strip('"')
    return has_term(term) if term.strip(" ,") else None


def _joined(how: Callable[..., bool], tests: list[Test | None]) -> Test | None:
    given = [test for test in tests if test]
    return (lambda sample: how(test(sample) for test in given)) if given else None


@lru_cache(maxsize=1 << 14)
def _words_of(caption: str) -> tuple[str, ...]:
    """With a comma after each segment, so that no phrase runs across one."""
    return tuple(
        word for each in segments(as_prose(caption)) for word in (*parts(words(each)), ",")
    )
