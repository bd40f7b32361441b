"""Finds, removes and replaces a term that the user names, as --drop, --omit and --replace do."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from recap.audit.claims.lexicon import WORDS, look_up
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import statements
from recap.audit.claims.scene import is_about_scene
from recap.audit.claims.syntax import Parse, parse
from recap.audit.claims.tokens import Token, tokens_in
from recap.loop.edits.cuts import Cut, cut_all
from recap.text.endings import is_tag_list
from recap.text.grammar import cased_like, joined
from recap.text.literals import hide_literals, show_literals, term_pattern
from recap.text.structure import edit_strings, readable
from recap.text.units import units

Span = tuple[int, int]

_DESCRIBING_NOUNS = WORDS["materials"] | WORDS["styles"] | WORDS["media"]


def find_mentions(caption: str, term: str) -> list[Span]:
    """Where a caption mentions a term, in any case and with spaces or underscores.

    "blue hair" is also found in "blue-haired", "blue curly hair" and "her hair is blue", and a
    singular in its plural. Quoted text and the keys of JSON mention nothing.
    """
    spans = _as_a_tag(caption, term)
    if _may_mention(caption, term):
        spans += [span for span, _ in _mentions(parse(caption), term)]
    mentions: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not mentions or end > mentions[-1][1]:
            mentions.append((start, end))
    return mentions


def remove_term(caption: str, term: str, keep: Iterable[str] = ()) -> str:
    """Take out every mention that `find_mentions` gives, or leave them if no clean edit exists."""
    terms = tuple(keep)

    def remove(text: str) -> str:
        text = _without_tag(text, term, terms)
        return cut_all(text, terms, partial(_cuts, term)) if _may_mention(text, term) else text

    return edit_strings(caption, remove)


def replace_words(caption: str, old: str, new: str) -> str:
    """Replace whole words in any case, keep their capitals and underscores, and mend "a" or "an".

    With nothing as `new`, the term is removed.
    """
    if not new.strip():
        return remove_term(caption, old)
    return edit_strings(caption, partial(_replace, old=old, new=new.strip()))


def _replace(text: str, old: str, new: str) -> str:
    # Quotations and trainer syntax are left alone, unless they are what is named.
    is_syntax = "(" in old or hide_literals(old)[1]
    hidden, literals = (text, {}) if is_syntax else hide_literals(text)
    pattern = term_pattern((old,))
    is_underscored = "_" in hidden and " " not in hidden.replace(", ", ",").strip()
    already = [found.span() for found in term_pattern((new,)).finditer(hidden)]
    for found in reversed(list(pattern.finditer(hidden))):
        start, end = found.span()
        is_done = any(a <= start and end <= b and b - a > end - start for a, b in already)
        if is_done or re.match(r"['’](?!s\b)\w", hidden[end : end + 3]):
            continue
        words = new.replace(" ", "_") if is_underscored or "_" in found[0] else new
        if old.casefold() != new.casefold():  # or else the case is what is being changed
            if hidden[:start].rstrip()[-1:] in ("", ".", "!", "?") or (
                found[0].istitle() and old.islower()
            ):
                words = cased_like(words, found[0])
            words = words.upper() if hidden.isupper() else words
        if "\\" in found[0]:
            words = re.sub(r"(?<!\\)([()])", r"\\\1", words)
        hidden = joined(hidden[:start], words + hidden[end:])
    return show_literals(hidden, literals)


def _may_mention(caption: str, term: str) -> bool:
    """A quick test that spares most captions the parser."""
    text = caption.casefold()
    return all(word[:2] in text for word in units(term)) and any(map(str.isalnum, term))


def _as_a_tag(caption: str, term: str) -> list[Span]:
    """Comma fields that are the term itself, which may hold no word at all: "^_^"."""
    text = readable(caption)
    return [
        found.span()
        for found in term_pattern((term,)).finditer(text)
        if text[: found.start()].rstrip(" \t")[-1:] in ("", ",", "\n")
        and re.match(r"[ \t]*(?:[,\r\n]|\.?\s*$)", text[found.end() :])
    ]


def _without_tag(text: str, term: str, keep: tuple[str, ...]) -> str:
    """Drop the comma fields that are the term itself."""
    for start, end in reversed(_as_a_tag(text, term)):
        head, tail = text[:start].rstrip(" \t"), text[end:].lstrip(" \t")
        is_prose = not is_tag_list(text) and re.match(r",[^.]*\b(?:and|or) ", tail)
        is_prose = is_prose or term_pattern(keep).search(text, start, end)
        if not is_prose and tail.startswith(",") and tail[1:].strip():
            text = text[:start] + tail[1:].lstrip(" \t")
        elif not is_prose and head.endswith(","):
            text = head[:-1] + text[end:]
    return text


def _cuts(term: str, parsed: Parse) -> list[Cut]:
    cuts = [cut for _, cut in sorted(_mentions(parsed, term), key=lambda mention: mention[0])]
    return [c for c in cuts if not any(token.protected for token in c.words or [c.node.head])]


def _mentions(parsed: Parse, term: str) -> list[tuple[Span, Cut]]:
    tokens = [token for sentence in parsed.sentences for token in sentence.tokens]
    phrases = [node for sentence in parsed.sentences for node in sentence.phrases]
    phrase_of = {token: node for node in phrases for token in node.tokens}
    found: dict[Token, tuple[Span, Cut]] = {}
    for match in _spellings(term).finditer(parsed.caption):
        covered = [t for t in tokens_in(tokens, *match.span()) if t.tag != "QUOTE"]
        nodes = [phrase_of[token] for token in covered if token in phrase_of]
        if nodes and (cut := _cut_of(nodes, covered)):
            found[covered[-1]] = match.span(), cut
    for last, span, cut in _rewordings(parsed, phrases, units(term)):
        found.setdefault(last, (span, cut))
    return list(found.values())


def _spellings(term: str) -> re.Pattern[str]:
    """The term as it is written, with hyphens, and as an adjective: "blue-haired"."""
    words = units(term)
    forms = [term]
    if len(words) > 1 and " ".join(words) == term.lower().replace("_", " ").replace("-", " "):
        *first, last = words
        stem = look_up(last).singular
        endings = [last, stem.removesuffix("e") + "ed", stem + stem[-1] + "ed"]
        forms += [joint.join([*first, ending]) for joint in " -" for ending in endings]
    return term_pattern(tuple(forms))


def _cut_of(nodes: list[Node], covered: list[Token]) -> Cut | None:
    """The cut for words that lie in these phrases; None for the "dog" of "a dog bowl"."""
    node = min(nodes, key=lambda node: len(list(node.ancestry())))
    if node.kind != "noun":  # "wearing glasses" goes as its glasses do
        node = next((n for n in nodes if n.role in ("object", "item") and n.kind == "noun"), node)
    if node.head in covered or node.kind != "noun":
        return Cut(node, thing=node.target)
    if (
        covered[-1] in node.name
        and covered[-1].word not in _DESCRIBING_NOUNS
        and node.visible
        and not is_about_scene(node)
    ):
        return None
    words = [t for modifier in node.modifiers if set(modifier) & set(covered) for t in modifier]
    if any(token.tag == "CC" and token not in covered for token in words):  # "red and white"
        words = []
    words = [token for token in node.tokens if token in covered or token in words]
    is_bare = all(token in words or token.tag == "DET" for token in node.tokens[:-1])
    says_nothing = not node.visible and node.head.entry.singular not in WORDS["pictures"]
    return Cut(node) if is_bare and says_nothing else Cut(node, words)  # "watercolor style"


def _rewordings(
    parsed: Parse, phrases: list[Node], words: list[str]
) -> Iterator[tuple[Token, Span, Cut]]:
    """Plurals, adjectives that stand apart from their noun, and those after "is"."""
    *adjectives, head = words
    noun = look_up(head).singular
    for node in phrases:
        own = [token for modifier in node.modifiers for token in modifier] + node.name[:-1]
        is_same = node.head.word == head or (
            node.head.entry.singular == noun and (adjectives or head == noun)
        )
        if node.head.tag == "NOUN" and is_same and set(adjectives) <= {t.word for t in own}:
            first = next((token for token in own if token.word in adjectives), node.head)
            yield node.head, (first.start, node.head.end), Cut(node, thing=node.target)
        elif is_same and node.determiner.word == "whose":
            said = re.compile(rf"(?i) (?:is|are) {' '.join(adjectives)}\b")
            if found := said.match(parsed.caption, node.head.end):
                yield node.head, (node.head.start, found.end()), Cut(node)
    for claim, node, _ in statements(parsed) if adjectives else ():
        says_it = claim.noun == noun and units(claim.text)[-len(adjectives) :] == adjectives
        if claim.type == "attribute" and node.kind != "noun" and says_it:
            subject = (node.subject() or node).head
            start = subject.start if subject.entry.singular == noun else claim.span[0]
            yield node.head, (start, claim.span[1]), Cut(node, thing=claim.target)
