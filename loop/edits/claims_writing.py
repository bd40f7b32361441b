"""Write out what is left of a pruned caption, in its own spelling and spacing."""

import re

from recap.audit.claims.attachment import is_setting
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import article, takes_article
from recap.audit.claims.syntax import Parse, Sentence
from recap.audit.claims.tokens import Token
from recap.loop.edits.claims_agreement import copula
from recap.loop.edits.claims_pruning import Pruning
from recap.loop.edits.claims_rescue import rescued, standing

_JOINTS = frozenset({"COMMA", "CC", "BREAK"})
_MARK = re.compile(r"[(\[]|(?::[\d.]+)?[)\]]")  # of emphasis, as in "(red car:1.2)"
_EMPTY_MARKS = re.compile(r" ?[(\[]\s*(?::[\d.]+)?[)\]]")


def write(parsed: Parse, pruning: Pruning) -> str | None:
    """None if a protected term would be lost."""
    writer = _Writer(parsed, pruning)
    text = writer.caption()
    protected = (t for sentence in parsed.sentences for t in sentence.tokens if t.protected)
    return text if writer.written.issuperset(protected) else None


class _Writer:
    def __init__(self, parsed: Parse, pruning: Pruning) -> None:
        self.parsed, self.pruning, self.source = parsed, pruning, parsed.caption
        self.named: set[str] = set()
        self.written: set[Token] = set()
        tokens = [token for sentence in parsed.sentences for token in sentence.tokens]
        self.previous = dict(zip(tokens[1:], tokens, strict=False))

    def caption(self) -> str:
        pieces: list[str] = []
        position = 0
        for at, sentence in enumerate(self.parsed.sentences):
            last = sentence.tokens[-1]
            stop = last.word if last.tag == "STOP" else ""
            is_final = at == len(self.parsed.sentences) - 1
            end = len(self.source) if is_final and not stop else last.end
            whole, position = self.source[position : end - len(stop)], end
            old = whole.strip()
            indent, space = whole.partition(old)[::2] if old else (whole, "")
            new = self._sentence(sentence, old, is_first=not any(pieces), at=at)
            if stop:
                self.written.add(last)
            if new == old or _MARK.sub("", new):
                pieces.append(indent + new + space + stop)
            elif stop == "\n" or last.protected or (self.parsed.is_tag_list and stop != ","):
                kept = "".join(pieces).removesuffix(",") + new  # the stop outlives the last tag
                pieces = [kept + space + stop if kept or stop != "." else ""]
            else:
                pieces.append(new)
        return _tidy("".join(pieces) + self.source[position:], self.source)

    def _sentence(self, sentence: Sentence, old: str, is_first: bool, at: int) -> str:
        pruning = self.pruning
        if at in pruning.dropped:
            return _marks(old)
        roots = [root for root in sentence.roots if root not in pruning.cut]
        kept = [node for root in roots for node in standing(root, pruning)]
        if all(_is_lead_in(root) for root in roots) and len(roots) < len(sentence.roots):
            kept = []
        self.named.update(node.target for node in kept if node.visible and node.head not in pruning.gone)
        body = [token for token in sentence.tokens if token.tag != "STOP"]
        if len(kept) == sum(len(root.subtree()) for root in sentence.roots):
            if pruning.gone.isdisjoint(body):
                self.written.update(body)
                return old
        orphans = rescued(sentence, set(kept), self.named, pruning)
        is_prose = not self.parsed.is_tag_list and any(node.finite for node in sentence.phrases)
        tokens = self._tokens(kept, body, is_alone=len(roots) < 2 <= len(sentence.roots))
        parts = [self._spell(tokens, body[0])] if tokens else []
        if orphans:
            comes_first = not tokens or orphans[0][0].items()[0].head.start < tokens[0].start
            introduce = is_prose and not (is_first and comes_first)
            parts[0 if comes_first else 1 : 0 if comes_first else 1] = self._orphans(orphans, body, introduce)
        if not parts:
            return _marks(old)
        start = self.source.index(old, max(0, body[0].start - len(old)))
        opening, closing = self.source[start : body[0].start], self.source[body[-1].end : start + len(old)]
        capital = self.source[body[0].start].isupper() and not self.parsed.is_tag_list
        if capital or (is_prose and len(parts) > 1):
            parts = [self._capitalise(part) if capital or at else part for at, part in enumerate(parts)]
        text = opening + (". " if is_prose else ", ").join(parts) + closing
        lost_stop = body[-1] is sentence.tokens[-1] and body[-1].tag == "QUOTE" and body[-1].word[-2] in ".!?"
        return text + "." if lost_stop and not text.endswith(body[-1].word) else text

    def _capitalise(self, text: str) -> str:
        verbatim = any(t.protected and text.startswith(self.source[t.start : t.end]) for t in self.written)
        return text if verbatim else text[:1].upper() + text[1:]

    def _tokens(self, nodes: list[Node], body: list[Token], is_alone: bool) -> list[Token]:
        """The words of some phrases, less the joints that no longer join anything."""
        wanted = {token for node in nodes for token in node.lead + node.tokens + node.tail}
        tokens: list[Token] = []
        for token in body:
            if token in wanted and token not in self.pruning.gone:
                after_joint = not tokens or tokens[-1].tag in ("COMMA", "BREAK")
                if token.tag in ("COMMA", "BREAK") and after_joint:
                    continue
                is_moved = not tokens and (token is not body[0] or is_alone)
                if not (is_moved and token.tag in ("CC", "SUB", "REL")):
                    tokens.append(token)
        while tokens and tokens[-1].tag in _JOINTS and not tokens[-1].protected:
            tokens.pop()
        return tokens

    def _orphans(self, orphans: list[list[Node]], body: list[Token], introduce: bool) -> list[str]:
        """One sentence that lists the orphaned things, then one for each orphaned clause."""
        clauses: list[str] = []
        things: list[str] = []
        for nodes in orphans:
            top, link = nodes[0], nodes[0].parent
            nouns = [noun for noun in top.items() if noun in nodes]
            stands_alone = top.child("predicate") in nodes or nouns[0].head.protected
            self.pruning.gone.update(top.lead)
            if things and link and link.kind == "preposition" and is_setting(link) and not link.lead:
                if not stands_alone and link.head.word in ("in", "at", "inside"):
                    things[-1] += " " + self._spell(link.tokens + self._tokens(nodes, body, True), body[0])
                    continue
            if not stands_alone:
                self._make_indefinite(nouns)
            text = self._spell(self._tokens(nodes, body, is_alone=True), body[0], lower=True)
            if stands_alone:
                clauses.append(text)
            else:
                things.append(f"there {copula(nouns[0])} {text}" if introduce and not things else text)
        if len(things) > 1 and not self.parsed.is_tag_list:
            things[-2:] = [(", and " if " and " in things[-2] + things[-1] else " and ").join(things[-2:])]
        return ([", ".join(things)] if things else []) + clauses

    def _make_indefinite(self, nouns: list[Node]) -> None:
        for noun in nouns:
            first = noun.tokens[0]
            if first.protected or noun.head.tag != "NOUN":
                continue
            if first.word in ("the", "this", "these", "those", "each") or first.tag == "POSS":
                if takes_article(noun.quantity[-2].word if noun.quantity else noun.head.word):
                    self.pruning.spelling[first] = "a"
                else:
                    self.pruning.gone.add(first)

    def _spell(self, tokens: list[Token], opener: Token, lower: bool = False) -> str:
        self.written.update(tokens)
        words = []
        for token in tokens:
            word = self.pruning.spelling.get(token, self.source[token.start : token.end])
            is_displaced = token is opener and (lower or token in self.pruning.inserted)
            if is_displaced and token.tag != "NAME" and not token.protected and word[1:] == word[1:].lower():
                word = word[:1].lower() + word[1:]
            if inserted := self.pruning.inserted.get(token):
                word = f"{article(word) if inserted in ('a', 'an') else inserted} {word}"
            words.append(word)
        text = ""
        for at, (token, word) in enumerate(zip(tokens, words, strict=True)):
            if word.lower() in ("a", "an") and at + 1 < len(tokens) and not token.protected:
                if token in self.pruning.spelling or self.previous[tokens[at + 1]] is not token:
                    word = word[0] + article(words[at + 1])[1:]
            text += self._gap(tokens[at - 1], token, word) + word if at else word
        return text

    def _gap(self, before: Token, token: Token, word: str) -> str:
        if word[0] in ", ":
            return _marks(self.source[before.end : token.start])
        if self.previous[token] is before:
            return self.source[before.end : token.start]
        marks = _marks(self.source[before.end : token.start])
        closing = marks.rstrip("([")
        space = "_" if self.source[token.start - 1] == "_" == self.source[before.end] else " "
        return closing + ("" if word[0] in ";:" else space) + marks[len(closing) :]


def _is_lead_in(root: Node) -> bool:
    return root.kind == "adverb" and root.head.word not in WORDS["viewpoints"]


def _marks(text: str) -> str:
    """The brackets of removed text that pair with one outside it."""
    marks = "".join(_MARK.findall(re.sub(r"\\[()]|:[()]", "", text)))
    while (fewer := _EMPTY_MARKS.sub("", marks)) != marks:
        marks = fewer
    return marks


def _tidy(text: str, source: str) -> str:
    """Close up the lines and spaces that removed sentences leave."""
    lines: list[str] = []
    for new, old in zip(text.split("\n"), source.split("\n"), strict=False):
        if new == old:
            if new.strip() or (lines and lines[-1].strip()) or not lines:
                lines.append(new)
        elif new.strip():
            indent = old[: len(old) - len(old.lstrip())]
            lines.append(indent + re.sub(r"([(\[]) ", r"\1", new.lstrip()))
    return "\n".join(lines).strip() + source[len(source.rstrip()) :] if any(map(str.strip, lines)) else ""
