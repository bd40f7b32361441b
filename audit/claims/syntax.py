"""Parse a caption into sentences of phrase trees."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from recap.audit.claims.attachment import attach
from recap.audit.claims.chunks import chunk
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.reference import resolve
from recap.audit.claims.tagging import retag
from recap.audit.claims.tokens import Token, tokenize
from recap.text.endings import is_tag_list
from recap.text.structure import readable

_PRESENT = frozenset({"visible", "present", "seen", "shown"})
_LONGEST_SENTENCE = 400  # tokens; a longer run, such as a model's loop, is read in pieces


class Sentence(NamedTuple):
    tokens: list[Token]  # with what closes it
    roots: list[Node]
    phrases: list[Node]  # in the caption's order


class Parse(NamedTuple):
    caption: str
    sentences: list[Sentence]  # in a tag list, each tag is one
    is_tag_list: bool


def parse(caption: str, protect: Iterable[str] = ()) -> Parse:
    """Parse a caption. Callers may share the result, so none may change it."""
    return _parse(caption, tuple(protect))


@lru_cache(maxsize=256)  # each step of a revision reads the same few texts
def _parse(caption: str, protect: tuple[str, ...]) -> Parse:
    text = readable(caption)
    tags = is_tag_list(text)
    tokens = tokenize(text, protect)
    if _is_foreign(tokens):
        return Parse(caption, [], tags)
    if tags:
        for token in tokens:
            if token.tag in ("COMMA", "BREAK"):
                token.tag = "STOP"
    retag(tokens, caption)
    sentences = []
    start = 0
    for end, token in enumerate(tokens, 1):
        closed = token.tag == "STOP" or (token.tag == "QUOTE" and ends_sentence(token, caption))
        if closed or end == len(tokens) or end - start == _LONGEST_SENTENCE:
            sentences.append(_sentence(tokens[start:end]))
            start = end
    resolve([node for sentence in sentences for node in sentence.phrases if node.kind == "noun"])
    return Parse(caption, sentences, tags)


def _is_foreign(tokens: list[Token]) -> bool:
    """Read as English, its words would be judged as things, and cut."""
    foreign = sum(map(WORDS["foreign"].__contains__, [token.word for token in tokens]))
    return foreign >= 2 and foreign > sum(token.tag in ("DET", "PREP", "CC") for token in tokens)


def ends_sentence(quote: Token, caption: str) -> bool:
    """The full stop of `It reads "OPEN." A man ...` is inside the quotation marks."""
    following = caption[quote.end : quote.end + 2].strip()
    has_stop = quote.tag == "QUOTE" and quote.word[-2] in ".!?"
    return has_stop and (not following or following[0].isupper())


def _denies_presence(verb: Node) -> bool:
    """As in "the street is not visible"."""
    return verb.denied and any(node.head.word in _PRESENT for node in (verb, *verb.children))


def _escapes_doubt(node: Node, parent: Node) -> bool:
    """In "what may be a park with trees", only the park is a guess."""
    is_place = parent.kind == "noun" and parent.head.entry.singular in WORDS["places"]
    return node.role == "fronted" or (is_place and node.head.word == "with" and not parent.denied)


def _sentence(tokens: list[Token]) -> Sentence:
    chunks = chunk(tokens[:-1] if tokens[-1].tag == "STOP" else tokens)
    phrases = []
    for node in chunks:
        phrases += node.subtree()[::-1] if node.children else [node]  # owners come first
    roots = attach(chunks)
    for root in roots:
        for node in root.subtree():
            if node.role == "predicate" and node.parent and _denies_presence(node):
                node.parent.doubted = True
            if node.parent and node.parent.doubted and not _escapes_doubt(node, node.parent):
                node.doubted = True
    return Sentence(tokens, roots, phrases)
