"""Splits a model's text into passages: its sentences, whole or without their trailing clauses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, pairwise

from recap.audit.claims.claim import Claim
from recap.audit.claims.lexicon import VISIBLE, look_up
from recap.audit.claims.nodes import Node
from recap.audit.claims.parser import statements
from recap.audit.claims.statement import spell
from recap.audit.claims.syntax import Parse, Sentence, parse
from recap.audit.claims.tokens import Token
from recap.loop.control.doubts import Doubt, omission
from recap.loop.edits.terms import remove_term
from recap.sample import Reason
from recap.text.structure import json_strings
from recap.text.words import word_set

FEWEST_WORDS = 5  # of a shortened sentence; less is a stub
TOO_LONG = 1.25  # times --words
SCENERY = word_set("wall floor ground sky ceiling surface road grass tree cloud room")

_OPENS_A_CLAUSE = word_set("with while which where as but all each its their including such") | {
    "such as",
    "along with",
    "as if",
    "as though",
    "as well as",
}
_OPENS_A_PHRASE = word_set("with while near beside behind that who") | {"next to", "in front of"}
_RUNS_ON = word_set("there he she it they one")
_PRONOUNS = word_set("he she it they his her its their him them")
_GRAMMAR = word_set("DET BE CC POSS PRON TO AUX PREP REL SUB")
_EMPTY = word_set("visible present placed located positioned situated made also there s")
_SIDE = re.compile(r"(?:(?:placed|located|positioned) )?(?:on|to|towards) the (?:left|right)\b")
_OPENS = re.compile(r"(?:An?|Two|Three|Four|Several) ")
# These continue the sentence before them, whatever that was.
_FOLLOWS_ON = re.compile(
    r"(?:This|These|That|Those|One|Another|Others?|Some(?= of| are| have)|Both|Each|All|Also"
    r"|However|But|And|The (?:other|first|second|third|same|latter|rest|two))\b"
)


@dataclass(frozen=True, eq=False)
class Passage:
    text: str
    place: int  # which sentence of its text it is
    claims: tuple[Claim, ...]
    nouns: tuple[Node, ...]
    subject: Node | None

    @cached_property
    def words(self) -> int:
        return len(self.text.split())

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    @property
    def follows_on(self) -> bool:
        return bool(_FOLLOWS_ON.match(self.text))

    @property
    def things(self) -> set[str]:
        """The head nouns that it names outright."""
        return {noun.head.entry.singular for noun in self.nouns if noun.head.tag == "NOUN"}


def passages(parsed: Parse, doubts: Sequence[Doubt]) -> list[list[Passage]]:
    """Give each sentence's forms that hold no doubt, longest first. There may be none."""
    caption, stated = parsed.caption, [found.claim for found in statements(parsed)]
    starts = [0, *(s.tokens[0].start for s in parsed.sentences[1:]), len(caption)]
    forms: list[list[Passage]] = []
    for sentence, (start, end) in zip(parsed.sentences, pairwise(starts), strict=False):
        limit = min((doubt.start for doubt in doubts if start <= doubt.start < end), default=end)
        cuts = [] if parsed.is_tag_list else list(_cuts(sentence))
        texts = {end: caption[start:end].strip(" ,")}
        for cut in reversed(cuts):
            if len((kept := caption[start:cut]).split()) >= FEWEST_WORDS and _is_closed(kept):
                texts[cut] = kept.strip() + "."
        nouns = [node for node in sentence.phrases if node.kind == "noun" and node.tokens]
        subject = next((r.items()[0] for r in sentence.roots if r.items()[0] in nouns), None)
        forms.append(
            [
                Passage(
                    text,
                    len(forms),
                    tuple(c for c in stated if start <= c.span[0] and c.span[1] <= stop),
                    tuple(noun for noun in nouns if noun.head.start < stop),
                    subject,
                )
                for stop, text in texts.items()
                if stop <= limit and text
            ]
        )
    return forms


def without_doubts(parsed: Parse, doubts: Sequence[Doubt]) -> str:
    """Drop each doubted tag, trailing clause or sentence, and whatever then dangles.

    A doubted opening stays unless the rest can stand without it: it names the subject.
    """
    if not (doubts and parsed.sentences):
        return parsed.caption
    if parsed.is_tag_list:
        tags = re.finditer(r"[^,]+", parsed.caption)
        clean = (t[0] for t in tags if not any(t.start() <= d.start < t.end() for d in doubts))
        return ",".join(clean).strip() or parsed.caption
    wholes, forms = passages(parsed, ()), passages(parsed, doubts)
    kept = _coherent(wholes, forms)
    if not forms[0]:
        words = sum(passage.words for passage in kept)
        if not (kept and _OPENS.match(kept[0].text) and 2 * words > len(parsed.caption.split())):
            kept = _coherent(wholes, [wholes[0], *forms[1:]])
    return " ".join(passage.text for passage in kept) or parsed.caption


def without_terms(
    text: str, terms: Sequence[str], keep: Sequence[str]
) -> tuple[str, tuple[Reason, ...]]:
    """Take out each --omit term where a clean edit can."""
    reasons = []
    for term in terms:
        if (shorter := remove_term(text, term, keep)) not in (text, ""):
            text = shorter
            reasons.append(omission(term))
    return text, tuple(reasons)


def shortened(text: str, words: int) -> str:
    """Cut a text that is far over `words` at the tag, clause or sentence nearest to that."""
    parsed = parse(text)
    if len(text.split()) <= TOO_LONG * words or json_strings(text) is not None:
        return text
    joint, kept, endings = ", " if parsed.is_tag_list else " ", list[str](), [text]
    for forms in filter(None, passages(parsed, ())):
        endings += [joint.join([*kept, form.text]) for form in forms]
        kept.append(forms[0].text)
    return min(endings, key=lambda ending: abs(len(ending.split()) - words))


def stems(text: str) -> set[str]:
    """Give the words that carry meaning, each in one form."""
    plain = text.lower().replace("grey", "gray").replace("wooden", "wood")
    entries = map(look_up, re.findall(r"[^\W_]+", plain))
    return {
        entry.stem if entry.tag in ("VERB", "ING", "PART") else entry.singular
        for entry in entries
        if entry.tag not in _GRAMMAR and entry.singular not in _EMPTY
    }


def is_scenery(noun: str) -> bool:
    """Tell whether most images have such a thing, as they do a floor, a sky or a hand."""
    return look_up(noun).kind == "body" or noun in SCENERY


def _coherent(wholes: list[list[Passage]], forms: list[list[Passage]]) -> list[Passage]:
    """Take each sentence's longest form that points at nothing that is gone."""
    named: set[str] = set()
    lost: set[str] = set()
    kept: list[Passage] = []
    after_a_gap = False
    for whole, clean in zip(wholes, forms, strict=True):
        fitting = (p for p in clean if not _dangles(p, lost - named, after_a_gap, not kept))
        if passage := next(fitting, None):
            kept.append(passage)
            named |= passage.things
        lost |= whole[0].things if whole else set()
        after_a_gap = passage is None
    return kept


def pronouns(passage: Passage) -> Iterator[tuple[Node, Node | None]]:
    """Yield each noun phrase that points out of its passage, with what it points at."""
    for noun in passage.nouns:
        if noun.head.word in _PRONOUNS and noun.antecedent not in passage.nouns:
            yield noun, noun.antecedent
        elif noun.determiner.word in _PRONOUNS and noun.possessor not in passage.nouns:
            yield noun, noun.possessor


def _dangles(passage: Passage, lost: set[str], after_a_gap: bool, opens: bool) -> bool:
    if after_a_gap and passage.follows_on:
        return True
    for _, meant in pronouns(passage):
        if (after_a_gap and opens) or (meant and meant.head.entry.singular in lost):
            return True
    return any(
        noun.determiner.word == "the" and noun.visible and noun.head.entry.singular in lost
        for noun in passage.nouns
        if noun is passage.subject or noun.animate
    )


def _cuts(sentence: Sentence) -> Iterator[int]:
    """Yield the offsets at which all that follows is a trailing clause."""
    tokens = sentence.tokens
    verbs = [verb.head for root in sentence.roots if (verb := root.child("predicate"))]
    verbs = verbs or [token for token in tokens if token.tag == "BE"]
    verbs = [verb for verb in verbs[:1] if not _follows_a_comma(verb, tokens)]
    fronted = [n for node in sentence.phrases if node.role == "fronted" for n in node.subtree()]
    earliest = max((token.end for token in (*verbs, *(n.head for n in fronted))), default=0)
    in_a_list = in_a_clause = False
    for at in range(1, len(tokens) - 2):
        last, token, rest = tokens[at - 1], tokens[at], tokens[at + 1 :]
        in_a_clause |= token.word in ("between", "both", "either")
        if last.end <= earliest:
            continue
        if token.tag == "COMMA":
            opens = rest[0].word in _OPENS_A_CLAUSE or _is_verb_phrase(rest) or _is_aside(rest)
            opens |= rest[0].word in _OPENS_A_PHRASE
            opens |= rest[1].tag == "BE" and rest[0].word in _RUNS_ON
            if opens or (rest[0].word == "and" and (not in_a_list or _has_verb(rest))):
                in_a_list |= tokens[at - 2].tag == "COMMA"  # "an orange, teal, and blue truck"
                if not in_a_list and last.tag in ("NOUN", "ADJ", "PRON", "QUOTE", "ADV"):
                    yield last.end
                in_a_list, in_a_clause = False, True
            elif last.tag != "ADJ" or rest[0].tag != "ADJ" or at < 2 or tokens[at - 2].tag == "BE":
                in_a_list = rest[0].word != "and"
        elif token.word == "and" and in_a_list:
            in_a_list = False
        elif token.word in _OPENS_A_PHRASE or (token.word == "and" and _adds_more(rest)):
            is_needed = token.word == "that" and last.entry.kind not in VISIBLE  # "in a way that"
            if last.tag == "NOUN" and not (in_a_list or in_a_clause or is_needed):
                yield last.end
            in_a_clause |= token.word in ("while", "that", "who") or rest[0].tag == "POSS"
        elif _is_purpose(tokens[at:]) or _SIDE.match(spell(tokens[at : at + 4])):
            can_end = last.tag in ("NOUN", "ING") and not (in_a_list or in_a_clause)
            if can_end:
                yield last.end


def _follows_a_comma(verb: Token, tokens: Sequence[Token]) -> bool:
    """Tell whether a verb is that of a run-on clause, as in "A cat on a mat, there is a ball"."""
    at = tokens.index(verb) if verb in tokens else 0
    return at > FEWEST_WORDS and tokens[at - 2].tag == "COMMA" and tokens[at - 1].word in _RUNS_ON


def _is_verb_phrase(tokens: Sequence[Token]) -> bool:
    """Tell "holding a cup" and "surrounded by" from "running shoes" and "sliced bread"."""
    return tokens[0].tag in ("ING", "PART") and tokens[1].tag != "NOUN"


def _is_purpose(tokens: Sequence[Token]) -> bool:
    return (tokens[0].tag, tokens[1].tag) == ("TO", "VERB")


def _is_aside(tokens: Sequence[Token]) -> bool:
    return tokens[0].word in ("possibly", "likely", "probably", "perhaps", "ready")


def _adds_more(tokens: Sequence[Token]) -> bool:
    """Tell "and a kite", "and blue jeans" and "and is red" from "salt and pepper shakers"."""
    is_verb = tokens[0].tag in ("BE", "VERB") or _is_verb_phrase(tokens)
    noun, *rest = [*dropwhile(lambda token: token.tag == "ADJ", tokens)] or tokens
    is_last_item = noun.tag == "NOUN" and (not rest or not rest[0].word[0].isalnum())
    opens = tokens[0].word in ("a", "an", "some", "there", "it", "appears")
    return is_verb or is_last_item or opens


def _has_verb(tokens: Sequence[Token]) -> bool:
    return any(token.tag == "BE" for token in tokens[:5])


def _is_closed(text: str) -> bool:
    return text.count('"') % 2 == 0 and text.count("(") == text.count(")")
