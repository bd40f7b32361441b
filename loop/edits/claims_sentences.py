"""Spell out what is left of each sentence, in the caption's own spelling and spacing."""

import re
from itertools import pairwise

from recap.audit.claims.hosts import is_setting
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.syntax import Parse, Sentence, ends_sentence
from recap.audit.claims.tokens import Token
from recap.loop.edits.claims_changes import Changes
from recap.loop.edits.claims_grammar import copula, make_indefinite
from recap.loop.edits.claims_rescue import orphans_of
from recap.text.grammar import article

_BRACKET = re.compile(r"[(\[]|(?::[\d.]+)?[)\]]")  # of emphasis, as in "(red car:1.2)"
_EMPTY_BRACKETS = re.compile(r"[(\[](?::[\d.]+)?[)\]]")


def unpaired_brackets(removed: str) -> str:
    """The brackets of removed text that pair with one outside it."""
    brackets = "".join(_BRACKET.findall(re.sub(r"\\[()]|:[()]", "", removed)))
    while (fewer := _EMPTY_BRACKETS.sub("", brackets)) != brackets:
        brackets = fewer
    return brackets


class SentenceWriter:
    """Give it a caption's sentences in order."""

    def __init__(self, parsed: Parse, changes: Changes) -> None:
        self.source, self.is_tag_list, self.changes = parsed.caption, parsed.is_tag_list, changes
        self.named: set[str] = set()
        self.written: set[Token] = set()
        tokens = [token for sentence in parsed.sentences for token in sentence.tokens]
        self.following = dict(pairwise(tokens))
        self.openers = {sentence.tokens[0] for sentence in parsed.sentences}
        self.verbatim = tuple(self.source[t.start : t.end] for t in tokens if t.protected)

    def write(self, sentence: Sentence, body: list[Token]) -> str:
        """The new text from the first to the last token of `body`, the sentence less its stop."""
        changes, is_first = self.changes, not self.written
        roots = changes.left(sentence.roots)
        if len(roots) < len(sentence.roots) and all(map(self._is_lead_in, roots)):
            roots = []
        kept = [node for root in roots for node in changes.standing(root)]
        self.named.update(n.target for n in kept if n.visible and n.head not in changes.gone)
        if changes.cut.isdisjoint(sentence.phrases) and changes.gone.isdisjoint(body):
            self.written.update(body)
            return self.source[body[0].start : body[-1].end]

        has_verb = any(node.finite for node in sentence.phrases)
        is_prose = not self.is_tag_list and (has_verb or sentence.tokens[-1].word == ".")
        tokens = self._tokens(kept, body, stands_alone=len(roots) < 2 <= len(sentence.roots))
        parts = [self._spell(tokens)] if tokens else []
        if orphans := orphans_of(sentence, kept, self.named, changes):
            leads = not tokens or orphans[0][0].items()[0].head.start < tokens[0].start
            rescued = self._rescue(orphans, body, introduce=is_prose and not (is_first and leads))
            parts = rescued + parts if leads else parts + rescued
        had_capital = self.source[body[0].start].isupper()
        if parts and had_capital and (not self.is_tag_list or body[0].tag == "DET"):
            parts[0] = self._capitalise(parts[0])
        if is_prose:
            parts[1:] = map(self._capitalise, parts[1:])
        text = (". " if is_prose else ", ").join(parts)
        lost_stop = ends_sentence(body[-1], self.source) and not text.endswith(body[-1].word)
        return text + "." if text and lost_stop and body[-1] is sentence.tokens[-1] else text

    def _is_lead_in(self, root: Node) -> bool:
        """As "Additionally," and "Description:" are."""
        if root.kind == "adverb":
            return root.head.word not in WORDS["viewpoints"]
        is_label = bool(root.tokens) and self.source.startswith(":", root.tokens[-1].end)
        return is_label and not root.visible and not root.head.protected

    def _capitalise(self, text: str) -> str:
        return text if text.startswith(self.verbatim) else text[:1].upper() + text[1:]

    def _tokens(self, nodes: list[Node], body: list[Token], stands_alone: bool) -> list[Token]:
        """The words of some phrases, less the joints that no longer join anything."""
        wanted = {token for node in nodes for token in node.lead + node.tokens + node.tail}
        tokens: list[Token] = []
        for token in filter((wanted - self.changes.gone).__contains__, body):
            if token.tag in ("COMMA", "BREAK"):
                is_stray = not tokens or tokens[-1].tag in ("COMMA", "BREAK")
            else:
                is_moved = not tokens and (stands_alone or token is not body[0])
                is_stray = is_moved and token.tag in ("CC", "SUB", "REL")
            if not is_stray:
                tokens.append(token)
        while tokens and tokens[-1].tag in ("COMMA", "CC", "BREAK"):
            tokens.pop()
        return tokens

    def _rescue(self, orphans: list[list[Node]], body: list[Token], introduce: bool) -> list[str]:
        """One sentence that lists the orphaned things, then one for each orphaned clause."""
        clauses: list[str] = []
        things: list[str] = []
        for nodes in orphans:
            top, link = nodes[0], nodes[0].parent
            nouns = [noun for noun in top.items() if noun in nodes]
            self.changes.gone.update(top.lead)
            if top.child("predicate") in nodes or nouns[0].head.protected:
                clauses.append(self._spell(self._tokens(nodes, body, stands_alone=True)))
            elif things and link and _holds_all(link):
                things[-1] += " " + self._spell(self._tokens([link, *nodes], body, True))
            else:
                make_indefinite(self.changes, nouns)
                text = self._spell(self._tokens(nodes, body, stands_alone=True), is_moved=True)
                opens = introduce and not things
                things.append(f"there {copula(nouns[0])} {text}" if opens else text)
        if len(things) > 1 and not self.is_tag_list:
            joint = ", and " if " and " in things[-2] + things[-1] else " and "
            things[-2:] = [joint.join(things[-2:])]
        return ([", ".join(things)] if things else []) + clauses

    def _spell(self, tokens: list[Token], is_moved: bool = False) -> str:
        self.written.update(tokens)
        words = [self._word(token, is_moved) for token in tokens]
        for at, (token, after) in enumerate(pairwise(tokens)):
            is_changed = token in self.changes.respelt or self.following[token] is not after
            if is_changed and words[at].lower() in ("a", "an") and not token.protected:
                words[at] = words[at][0] + article(words[at + 1])[1:]
        gaps = ["", *map(self._gap, tokens, tokens[1:])]
        return "".join(gap + word for gap, word in zip(gaps, words, strict=False))

    def _word(self, token: Token, is_moved: bool) -> str:
        word = self.changes.respelt.get(token, self.source[token.start : token.end])
        inserted = self.changes.inserted.get(token)
        is_name = token.tag == "NAME" or token.protected or word[1:] != word[1:].lower()
        if token in self.openers and (is_moved or inserted) and not is_name:
            word = word.lower()
        if inserted in ("a", "an"):
            inserted = article(word)
        return f"{inserted} {word}" if inserted else word

    def _gap(self, before: Token, token: Token) -> str:
        between = self.source[before.end : token.start]
        is_new_joint = self.changes.respelt.get(token, "x")[0] in ", "
        if self.following[before] is token and not is_new_joint:
            return between
        brackets = unpaired_brackets(between)
        closing = brackets.rstrip("([")
        is_spaced = between.endswith(" ") or token.tag not in ("COMMA", "BREAK")
        space = "_" if between[:1] == "_" == between[-1:] else " "
        return (
            closing + (space if is_spaced and not is_new_joint else "") + brackets[len(closing) :]
        )


def _holds_all(link: Node) -> bool:
    """As "in a kitchen" does, so it can follow any thing of its sentence."""
    return link.head.word in ("in", "at", "inside") and not link.lead and is_setting(link)
