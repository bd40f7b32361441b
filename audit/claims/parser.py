"""The default extractor: claims from a caption's phrase trees, with no model."""

from collections.abc import Iterable, Iterator, Sequence

from recap.audit.claims import scene
from recap.audit.claims.claim import SCENE, Claim, ClaimType, distinct, window
from recap.audit.claims.hosts import is_setting
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import NUMBER_WORDS, indefinite, read_number, text_phrase
from recap.audit.claims.scene import is_thing
from recap.audit.claims.statement import Statement, span, spell
from recap.audit.claims.syntax import Parse, parse
from recap.audit.claims.tokens import EDGE, Token
from recap.text.structure import readable

_NOT_SPATIAL = frozenset({"for", "as", "about", "during", "after", "before", "despite", "per"})
_NOT_SPATIAL |= {"including", "such as", "because of", "due to", "in addition to", "besides"}
_NOT_SPATIAL |= {
    "apart from",
    "aside from",
    "throughout",
    "along with",
    "together with",
    "except",
    "except for",
}
_BACKGROUNDS = frozenset({"background", "backdrop"})
_MADE = frozenset({"made", "crafted", "constructed"})
_TITLED = frozenset({"titled", "called", "named", "entitled", "movie", "film", "from", "by"})
_UNCHECKABLE = WORDS["opinions"] | WORDS["framing_verbs"] | WORDS["hedges"]


def parse_claims(caption: str, budget: int | None, ignore: Iterable[str] = ()) -> list[Claim]:
    """The distinct claims of the first `budget` words. Terms in `ignore` claim nothing."""
    parsed = parse(window(readable(caption), budget), ignore)
    return distinct([found.claim for found in statements(parsed)])


def guessed_objects(caption: str, ignore: Iterable[str] = ()) -> list[Claim]:
    """Things named only under a hedge, as in "possibly a dog" or "a bench or table".

    They are not claims and no figure counts them, but a repair may want them checked.
    """
    nouns = [
        node
        for sentence in parse(caption, ignore).sentences
        for node in sentence.phrases
        if node.visible and is_thing(node) and not node.head.protected
    ]
    asserted = {noun.target for noun in nouns if not noun.doubted}
    guessed = [noun for noun in nouns if noun.target not in asserted and not noun.denied]
    return distinct([_about(noun, "object", noun.target, noun.name) for noun in guessed])


def statements(parsed: Parse) -> list[Statement]:
    """Every place where a claim is stated, repeats included."""
    found: list[Statement] = []
    topic = None  # what a loose phrase such as the tag "holding_umbrella" is said of
    for sentence in parsed.sentences:
        for node in sentence.phrases:
            if node.doubted:
                continue
            if node.kind == "noun" and (of_its_owner := list(_aspects(node))):
                found += of_its_owner
            elif node.kind == "noun":
                if topic is None and node.visible and node.animate:
                    topic = node
                found += _noun_statements(node, topic)
                found += _relations(node, topic)
            elif node.kind != "preposition":
                found += _predications(node, topic)
    return found


def _about(
    noun: Node,
    kind: ClaimType,
    text: str,
    words: Sequence[Token],
    before: str = "",
    after: str = "",
) -> Claim:
    """A claim about `noun`, whose phrase is its name between `before` and `after`."""
    named = noun.referent
    head = named.head
    is_one = not noun.plural and (noun.head.tag == "NOUN" or noun.head.word in WORDS["partitives"])
    singular = kind == "object" or is_one
    word = head.entry.singular if singular else head.word
    name = noun.target if singular else spell(named.name)
    phrase = indefinite(f"{before} {name} {after}".strip(), word)
    plural = word in WORDS["always_plural"] or word != head.entry.singular
    return Claim(kind, text, noun.target, span(words), phrase, plural, noun.target.split()[-1])


def _noun_statements(noun: Node, topic: Node | None) -> Iterator[Statement]:
    for quote in noun.quotes:
        text = quote.word[1:-1].strip().rstrip(",.")
        if any(map(str.isalnum, text)) and not (noun.parent and noun.parent.head.word in _TITLED):
            claim = Claim("text", text, SCENE, span([quote]), text_phrase(text))
            yield Statement(claim, noun, [quote] if is_thing(noun) else ())
    is_colour = noun.head.tag == "ADJ" and noun.head.word in WORDS["colours"] and noun.modifiers
    if is_colour and noun.parent and noun.parent.head.tag == "BE":  # "is a pale blue"
        yield from _attributes(noun, None, spell(noun.modifiers[-1]), "")
    if noun.head.tag != "NOUN":
        return
    if noun.head.word in WORDS["expressions"]:
        yield from _attributes(noun, topic, "", noun.head.entry.gerund)
    if scene.is_about_scene(noun):
        yield from scene.noun_statements(noun)
        return
    thing = noun.visible
    if thing and not noun.head.protected and not _is_material(noun):
        yield Statement(_about(noun, "object", noun.target, noun.name), noun)
    if thing and (count := _count(noun)):
        yield count
    for words in noun.modifiers:
        if found := scene.word_statement(noun, words, of_picture=False):
            yield found
        elif (thing or noun.head.word in _BACKGROUNDS) and words[-1].word not in _UNCHECKABLE:
            text = spell(words)
            yield Statement(_about(noun, "attribute", text, words, before=text), noun, words)


def _aspects(noun: Node) -> Iterator[Statement]:
    """Read "the kite has a red color" as "a red kite", and likewise an animal's "coat"."""
    is_coat = noun.head.entry.singular == "coat"
    if not (noun.modifiers and (is_coat or spell(noun.name) in WORDS["aspects"])):
        return
    link = noun.whole().parent
    if not (link and noun.whole().role == "object" and _link(link) == "with"):
        return
    for owner in _things(link, None):
        if is_coat and (link.kind != "verb" or owner.referent.head.entry.kind != "animal"):
            continue
        for words in noun.modifiers:
            if words[-1].word not in _UNCHECKABLE:
                claim = _about(owner, "attribute", spell(words), words, before=spell(words))
                whole = Statement(claim, noun if noun.role == "item" else link)
                yield Statement(claim, noun, words) if noun.modifiers[1:] else whole


def _is_material(noun: Node) -> bool:
    """As in "made of wood", which is an attribute."""
    link = noun.whole().parent
    return bool(link and link.parent and link.parent.head.word in _MADE and link.head.word != "by")


def _count(noun: Node) -> Statement | None:
    words = next((m for m in noun.modifiers if m[0].word == "single"), None)
    number = 1 if words else None
    if noun.number is not EDGE and noun.tokens[0].tag != "ADV":  # "at least two" is not exact
        words, number = [noun.number], read_number(noun.number.word)
    if not words or not number or number >= len(NUMBER_WORDS) or words[0].word == "1":
        return None
    if number > 1 and not noun.head.entry.plural and words[0].word.isdigit():  # "a 3 story house"
        return None
    head = noun.head.entry.singular.split()[-1]
    phrase = f"{NUMBER_WORDS[number]} {spell(noun.name)}"
    where = (words[0].start, noun.head.end)
    claim = Claim("count", str(number), noun.target, where, phrase, number > 1, head, number)
    return Statement(claim, noun, words)


def _things(node: Node, topic: Node | None) -> list[Node]:
    """The things that a verb, adjective or preposition is said of."""
    subject = node.subject()
    if subject is None:
        return [topic] if topic else []
    if node.whole().role == "fronted" and not is_thing(subject.items()[0]):
        verb = subject.child("predicate")  # "On the table, there is a cup"
        subject = (verb and verb.child("object")) or subject
    if node.kind == "adjective" and subject.head.word in _BACKGROUNDS:
        return [subject]
    return [noun for noun in subject.items() if noun.kind == "noun" and is_thing(noun)]


def _action(verb: Node) -> str | None:
    """The verb as it follows a noun: "sitting", "parked"; "" for "is"; None if it shows nothing."""
    head = verb.head
    if head.tag == "BE" or head.word in WORDS["framing_verbs"]:
        return ""
    if verb.tokens[0].tag == "TO" or head.tag == "AUX":
        return None
    if head.entry.stem in WORDS["having_verbs"]:
        return "with"
    if head.entry.stem in WORDS["empty_verbs"] or head.word in WORDS["opinions"]:
        return None
    particles = [
        c.head.word
        for c in verb.children[:1]
        if c.kind == "adverb" and c.head.word in WORDS["particles"]
    ]
    return " ".join([head.entry.gerund if head.tag == "VERB" else head.word, *particles])


def _relations(noun: Node, topic: Node | None) -> Iterator[Statement]:
    """What ties a noun, as the object of a verb or a preposition, to something else."""
    link = noun.whole().parent
    if link is None or noun.whole().role != "object":
        return
    how = _link(link)
    if not how:
        return
    head = noun.head.word
    if how == "with" and noun.head.entry.kind == "body":  # "a man with a nose" says nothing new
        return
    if is_thing(noun):
        named = noun.referent
        text, place = (
            f"{how} {noun.target}",
            f"{how} {indefinite(spell(named.name), named.head.word)}",
        )
        if noun.target in ("sky", "ground", "floor", "sun", "ocean"):
            place = f"{how} the {noun.target}"
        elif _is_material(noun):
            place = text
    elif link.kind != "preposition":
        return
    elif head in WORDS["positions"] and noun.determiner.word == "the" and not noun.modifiers:
        text = place = f"{link.head.word} the {head}"
    elif head in WORDS["pictures"] and link.head.word.count(" ") > 2:  # "on the left of the image"
        text = place = link.head.word.removesuffix(" of")
    elif head in ("viewer", "camera") and how != link.head.word:
        text = place = f"{how} the camera"
    else:
        return
    for thing in _things(link, topic):
        if thing.referent is not noun.referent:
            kind: ClaimType = "attribute" if _is_material(noun) else "relation"
            claim = _about(thing, kind, text, [link.head, noun.head], after=place)
            yield Statement(claim, noun if noun.role == "item" else link)


def _link(link: Node) -> str | None:
    if link.kind == "verb":
        return _action(link) if link.head.tag != "PART" else None
    word = link.head.word
    if word in _NOT_SPATIAL:
        return None
    verb = link.whole().parent
    if verb is None or verb.kind in ("noun", "list") or link.lead:
        return None if word == "to" or (word == "with" and link.lead) else word
    if verb.kind != "verb":
        return None
    action = _action(verb)
    if action is None or (action == "with" and word == "with"):
        return None
    is_first = next(c for c in verb.children if c.kind != "adverb") is link.whole()
    if not is_first and verb.child("object") and not is_setting(link):
        return None
    if not is_first or not action:
        return word if word not in ("to", "of", "with", "by", "from", "into") else None
    return f"{action} {word}"


def _predications(node: Node, topic: Node | None) -> Iterator[Statement]:
    """An adjective after its noun, a verb with nothing after it, or a loose word of a prompt."""
    if found := scene.loose_statement(node):
        yield found
    elif node.kind == "adverb" or any(child.kind != "adverb" for child in node.children):
        return
    elif node.kind == "adjective":
        is_noun = node.parent is not None and node.parent.kind == "preposition"  # "in red"
        if node.head.word not in _UNCHECKABLE and not is_noun:
            yield from _attributes(node, None, spell(node.tokens), "")
    elif (action := _action(node)) and action != "with":
        if node.head.tag == "PART":
            yield from _attributes(node, topic, *(("", action) if " " in action else (action, "")))
        elif node.head.entry.stem in WORDS["whole_verbs"]:
            yield from _attributes(node, topic, "", action)


def _attributes(node: Node, topic: Node | None, before: str, after: str) -> Iterator[Statement]:
    for thing in _things(node, topic):
        yield Statement(
            _about(thing, "attribute", before or after, node.tokens, before, after), node
        )
