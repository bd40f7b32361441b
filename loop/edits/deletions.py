"""The deletions that leave good English: an adjective, a tag, a list item, a phrase, a sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import takes_article
from recap.audit.claims.scene import is_about_scene
from recap.audit.claims.syntax import Parse, Sentence
from recap.audit.claims.tokens import EDGE, Token
from recap.text.grammar import cased_like, joined

_CARRYING = frozenset({"on", "in", "at", "inside", "atop", "on top of"})
_PLACING = _CARRYING | {"near", "next to", "beside", "under", "in front of", "behind", "against"}
_POSTURES = WORDS["whole_verbs"] | {"park", "hang", "lay"}
_WHOLE_VERBS = WORDS["whole_verbs"] - {"lie", "rest", "lean", "perch"}
_NEEDS_TWO = re.compile(r"\b(?:each other|one another|together|side by side|both|between)\b")
_LONGEST_TAG = 4  # words; a longer one is edited as prose


class Deleter:
    """Gives the caption without one part of a sentence, in each way that is grammatical."""

    def __init__(self, parsed: Parse, sentence: Sentence) -> None:
        self._text, self._is_tag = parsed.caption, parsed.is_tag_list
        self._tokens, self._roots = sentence.tokens, sentence.roots
        self._body = [token for token in sentence.tokens if token.tag != "STOP"]

    def without(self, node: Node, words: Sequence[Token]) -> Iterator[str]:
        """Without some `words` of the phrase, or with none given without the phrase."""
        is_plain_tag = len(self._body) <= _LONGEST_TAG and all(t.tag != "DET" for t in self._body)
        if self._is_tag and is_plain_tag and not any(token.protected for token in self._body):
            yield self._without_sentence()
        if words:
            yield from self._without_modifier(node, words)
        else:
            yield from self._without_phrase(node)

    def _without_modifier(self, noun: Node, words: Sequence[Token]) -> Iterator[str]:
        """It goes with the comma or "and" that ties it to the next one, or else to the last."""
        if noun.kind != "noun" or noun.head in words or not set(words) <= set(noun.tokens):
            return
        first, last = noun.tokens.index(words[0]), noun.tokens.index(words[-1])
        before, after = noun.tokens[:first], noun.tokens[last + 1 :]
        joints = list(takewhile(_is_joint, after)) or list(takewhile(_is_joint, before[::-1]))
        is_hedged_count = words[0] is noun.number and before and before[-1].word != "the"
        if not is_hedged_count and sum(token.tag == "CC" for token in noun.tokens) < 2:
            yield from self._cut([*words, *joints])

    def _without_phrase(self, node: Node) -> Iterator[str]:
        parent = node.parent
        place = self._tokens.index(node.tokens[0]) if node.tokens else 0
        before = [token.tag for token in self._tokens[max(0, place - 2) : place]]
        if node.modifiers and before in (["ADJ", "COMMA"], ["ING", "COMMA"], ["PART", "COMMA"]):
            return  # in "ruffled, waxy petals" the first adjective may be its own too
        if node.kind == "noun" and is_about_scene(node) and node.role == "root":
            of = node.children[0] if len(node.children) == 1 else None
            is_short = sum(token.tag != "DET" for token in node.tokens) <= 2
            if of and of.head.word == "of" and is_short:  # "a watercolor of an owl"
                yield from self._cut(node.tokens + of.tokens)
        if parent is None:
            yield from self._without_root(node)
        elif node.role == "item":
            yield from self._without_item(node, parent)
        elif node.role == "fronted":
            if parent.kind == "list" or parent.head is not EDGE:  # not "On the roof is a bird"
                yield from self._cut(_words(node))
        elif node.role == "adjunct" and _stands_without(parent, node):
            yield from self._cut(_words(node))
        elif node.role != "owner":
            yield from self._without_parent(parent, node)

    def _without_parent(self, parent: Node, node: Node) -> Iterator[str]:
        """For a phrase that its parent cannot do without."""
        others = [c for c in parent.children if c is not node and c.kind != "adverb"]
        if all(other.role == "fronted" for other in others):
            yield from self._without_phrase(parent)
        if node.role != "object" or parent.role != "adjunct" or parent.finite or parent.lead:
            return
        # What is on a blanket on a bed is on the bed, and who wears a hat on a pier is on the pier.
        is_carried = parent.head.word in _CARRYING or parent.kind == "verb"
        onward = [*node.children, *others]
        if onward and all(_is_place(phrase) and phrase.head.word != "at" for phrase in onward):
            own = [t for t in _words(parent) if t.start < onward[0].tokens[0].start]
            if is_carried and node.kind == "noun" and parent.parent:
                is_action = parent.kind == "verb" and parent.parent.kind == "verb"
                yield from () if is_action else self._cut(own)

    def _without_root(self, root: Node) -> Iterator[str]:
        others = [other for other in self._roots if other is not root]
        if all(
            other.kind == "adverb" and other.head.word not in WORDS["viewpoints"]
            for other in others
        ):
            yield self._without_sentence()
        elif root is not self._roots[0]:
            is_labelled = any(token.word == ":" for token in root.lead)
            is_loose = root is self._roots[-1] or not root.led_by("CC")
            yield from self._cut(_words(root)) if root.lead and is_loose and not is_labelled else ()
        elif (
            others[0].kind in ("noun", "list")
            and others[0].lead
            and all(map(_is_joint, others[0].lead))
        ):
            yield from self._cut(_words(root) + others[0].lead)

    def _without_item(self, item: Node, group: Node) -> Iterator[str]:
        items = group.items()
        left = [other for other in items if other is not item]
        sentence = self._text[self._tokens[0].start : self._tokens[-1].end]
        if (len(left) == 1 and _NEEDS_TWO.search(sentence)) or not _agrees(group, item, left):
            return
        if items[0] is item and (item.finite, item.kind) != (left[0].finite, left[0].kind):
            if item.head.tag == left[0].head.tag == "ING":  # "is holding a cup and smiling"
                words = [token for token in _words(item) if token.start >= item.head.start]
                yield from self._cut(words + left[0].lead, *_new_joint(items, left))
            return
        # The phrases after a list's last item may be said of all of it.
        is_last = item is items[-1] and item.kind == "noun"
        shared = [child for child in item.children if is_last and child.head.word != "of"]
        for spared in ([], shared) if shared and all(map(_is_shared, shared)) else ([],):
            words = [t for t in _words(item) if not spared or t.start < _words(spared[0])[0].start]
            if item is items[0]:
                words += left[0].lead
                words = [t for t in words if t is not item.determiner or not _shares(item, left[0])]
            yield from self._cut(words, *_new_joint(items, left))

    def _without_sentence(self) -> str:
        text, first, stop = self._text, self._tokens[0], self._tokens[-1]
        start = len(text[: first.start].rstrip("([")) if self._is_tag else first.start
        end = stop.start if stop.tag == "STOP" else len(text.rstrip())
        if not _is_balanced(text[start:end]):
            return text
        head, tail = text[:start], text[end:]
        if stop.word == "," or (stop.word[0] in ".!?" and not head.rstrip().endswith(",")):
            tail = text[stop.end :]
        elif stop.word == "\n" and head[-1:] in ("", "\n"):
            return head + tail.lstrip("\r\n")
        if tail.strip() and not re.match(r"[.!?]|\s*(?:\|\|\||;;;)| *\r?\n", tail):
            return head + tail.lstrip(" ")
        if tail.strip() and (not head or head.endswith("\n")):
            return head + tail.lstrip()
        gap = text[len(text[:end].rstrip()) : end] if stop.protected else ""
        return head.rstrip().removesuffix(",") + gap + tail

    def _cut(self, words: list[Token], joint: Sequence[Token] = (), new: str = "") -> Iterator[str]:
        """Without a run of words, and with a `joint` of their list respelt as `new`."""
        places = sorted(map(self._tokens.index, set(words)))
        if not places or places[-1] - places[0] >= len(places):
            return
        text, first, last = self._text, self._tokens[places[0]], self._tokens[places[-1]]
        before = self._tokens[places[0] - 1] if places[0] else None
        after = self._tokens[places[-1] + 1] if places[-1] + 1 < len(self._tokens) else None
        is_followed = after is not None and after.tag not in ("STOP", "COMMA", "BREAK")
        if after and is_followed and not _is_joint(first):
            start, end = first.start, after.start
        elif before and (after is None or before.tag != "COMMA" or after.tag == "STOP"):
            start = (self._tokens[places[0] - 2] if before.tag == "COMMA" else before).end
            end = last.end
        elif before:
            start, end = before.start, last.end
        else:
            return
        gone = text[start:end]
        stop = re.search(r"[.!?](?=[\"”]$)", gone)  # it stood inside a quotation
        head, tail = text[:start], (stop[0] if stop and not after else "") + text[end:]
        if joint:
            a, b = self._tokens[self._tokens.index(joint[0]) - 1].end, joint[-1].end
            if b <= start:
                head = f"{head[:a]}{new} {head[b:].lstrip()}"
            elif a >= end:
                tail = f"{text[end:a]}{new} {text[b:].lstrip()}"
        if _is_balanced(gone):
            yield joined(head, tail if before else cased_like(tail, gone))


def _words(node: Node) -> list[Token]:
    """Every word under a phrase, with its joints, in the caption's order."""
    tokens = (t for below in node.subtree() for t in below.lead + below.tokens + below.tail)
    return sorted(tokens, key=lambda token: token.start)


def _is_joint(token: Token) -> bool:
    return token.tag in ("COMMA", "CC")


def _is_place(phrase: Node) -> bool:
    place = phrase.child("object")
    is_named = place is not None and place.items()[0].head.tag != "PRON"
    is_named &= place is not None and place.head.entry.kind != "body"
    return phrase.head.word in _PLACING and not phrase.lead and is_named


def _is_shared(phrase: Node) -> bool:
    return _is_place(phrase) or (phrase.kind == "verb" and not phrase.finite)


def _is_balanced(text: str) -> bool:
    marks = re.sub(r"[:;][()]", "", text)
    return (
        all(marks.count(a) == marks.count(b) for a, b in ("()", "[]", "“”"))
        and text.count('"') % 2 == 0
    )


def _stands_without(host: Node, phrase: Node) -> bool:
    """Tell "a cat on a mat" and "sits on a mat" from "the edge of a bed" and "is on a mat"."""
    if phrase.lead or phrase.kind == "adverb" or host.kind == "list":
        return True
    word = phrase.head.word
    if phrase.kind == "noun":  # "whose hair", or two nouns that were parsed wrongly
        return False
    if host.kind == "noun":
        if word == "of":
            return host.visible and not is_about_scene(host) and host.head.entry.kind != "body"
        is_named = (
            host.head.tag == "NAME" or host.head.protected or host.head.word in ("it", "them")
        )
        if host.head.entry.kind == "body" and host.role != "object" and host.led_by("COMMA"):
            return False  # ", his arm raised to the sky"
        return host.visible or is_named or is_about_scene(host)
    if host.kind != "verb":
        return False
    first, *later = [child for child in host.children if child.kind != "adverb"]
    if first is not phrase:
        return True
    stem, subject = host.head.entry.stem, host.subject()
    locates = host.head.tag == "BE" or host.head.word in WORDS["framing_verbs"] or stem in _POSTURES
    if later:
        return locates and word in _PLACING and _is_place(later[0])
    return subject is not None and subject.animate and stem in _WHOLE_VERBS


def _is_plural(noun: Node) -> bool:
    """As its verb sees it: "a group of dogs" is singular."""
    return noun.plural and not (noun.quantity and noun.quantity[0].word in ("a", "an"))


def _agrees(group: Node, item: Node, left: list[Node]) -> bool:
    """Tell whether the verb of a list of nouns still fits what is left of it."""
    if item.kind != "noun":
        return True
    if any(child.finite or child.items()[0].finite for child in group.children):
        return len(left) > 1 or _is_plural(left[0])
    verb = group.parent
    subject = verb.subject() if verb and verb.head.tag == "BE" and group.role == "object" else None
    if verb and subject and subject.kind == "noun" and subject.head.word in ("there", ""):
        is_many = _is_plural(left[0]) or (verb.head.word == "are" and len(left) > 1)
        return is_many == (verb.head.word == "are")
    return True


def _shares(first: Node, second: Node) -> bool:
    """Tell whether the first item's determiner serves the second, as in "a fork and knife"."""
    if second.determiner is not EDGE or second.quantity or second.head.tag != "NOUN":
        return False
    return first.determiner.word not in ("a", "an") or takes_article(second.head.word)


def _new_joint(items: list[Node], left: list[Node]) -> tuple[list[Token], str]:
    """The joint before the last item that is left, and how it now reads."""
    conjunctions = [token.word for token in items[-1].lead if token.tag == "CC"]
    joint = left[-1].lead
    if len(left) < 2 or not conjunctions or not joint or not all(map(_is_joint, joint)):
        return [], ""
    comma = "," if items[-1].led_by("COMMA") and len(left) > 2 else ""
    return joint, f"{comma} {conjunctions[0]}"
