"""Parse a caption into sentences of phrase trees."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from recap.audit.claims.attachment import attach
from recap.audit.claims.chunks import chunk
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.reference import resolve
from recap.audit.claims.tagging import retag
from recap.audit.claims.tokens import Token, tokenize
from recap.text.endings import is_tag_list

_PROSE = re.compile(r", (?:and|with|which) | (?:is|are|has) |^(?:An?|The) .*\.$")
_BOORU = re.compile(r"[^ ]*_[^ ]*|.*,.*\w_\w[^ ]*|[^ ]*_[^ ]*,.*")  # too few tags to tell by count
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
    tags = _is_tags(caption)
    tokens = tokenize(caption, protect)
    if tags:
        for token in tokens:
            if token.tag in ("COMMA", "BREAK"):
                token.tag = "STOP"
    retag(tokens, caption)
    sentences = []
    start = 0
    for end, token in enumerate(tokens, 1):
        closed = token.tag == "STOP" or (token.tag == "QUOTE" and _closes(token, caption))
        if closed or end == len(tokens) or end - start == _LONGEST_SENTENCE:
            sentences.append(_sentence(tokens[start:end]))
            start = end
    resolve([node for sentence in sentences for node in sentence.phrases if node.kind == "noun"])
    return Parse(caption, sentences, tags)


def _is_tags(caption: str) -> bool:
    short_booru = len(caption) < 80 and _BOORU.fullmatch(caption)
    return bool(short_booru or is_tag_list(caption)) and not _PROSE.search(caption)


def _closes(quote: Token, caption: str) -> bool:
    """The full stop of `It reads "OPEN." A man ...` is inside the quotation marks."""
    following = caption[quote.end : quote.end + 2].strip()
    return quote.word[-2] in ".!?" and (not following or following[0].isupper())


def _denies_presence(verb: Node) -> bool:
    """As in "the street is not visible"."""
    if not verb.doubted or not any(t.word in WORDS["negations"] or "n't" in t.word for t in verb.tokens):
        return False
    return any(node.head.word in ("visible", "present", "seen", "shown") for node in (verb, *verb.children))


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
            if node.parent and node.parent.doubted and node.role != "fronted":
                node.doubted = True
    return Sentence(tokens, roots, phrases)
