"""Claims about the picture as a whole: its style, its camera and its light."""

from collections.abc import Iterator, Sequence

from recap.audit.claims.claim import SCENE, Claim, ClaimType
from recap.audit.claims.lexicon import WORDS
from recap.audit.claims.nodes import Node
from recap.audit.claims.phrasing import indefinite
from recap.audit.claims.statement import Statement, span, spell
from recap.audit.claims.tokens import Token
from recap.text.grammar import article

_PICTURES = WORDS["pictures"] | WORDS["media"] | WORDS["camera_nouns"] | {"style", "aesthetic"}
_BACKGROUNDS = frozenset({"background", "backdrop", "foreground"})
_PRESENTERS = _BACKGROUNDS | {"there", "we", ""}  # subjects that present a thing
_NEEDS_QUALIFIER = WORDS["camera_nouns"] | {"style", "aesthetic"}
_LIGHTS = WORDS["lights"] | WORDS["light_nouns"]
_TIMES = {"night": "a night scene", "nighttime": "a night scene", "daytime": "daylight"}
_TIMES |= {time: f"{time} light" for time in ("dusk", "dawn", "golden hour", "blue hour")}
_TIMES |= {"twilight": "twilight", "chiaroscuro": "chiaroscuro lighting"}
_SCENE_WORDS = (
    WORDS["styles"] | WORDS["views"] | WORDS["viewpoints"] | WORDS["lit"] | WORDS["blurs"]
)
_SCENE_WORDS |= WORDS["light_qualities"] | {"white"}  # "black and white"
_HEADS = _PICTURES | _LIGHTS | WORDS["effects"] | WORDS["styles"] | WORDS["views"]


def is_thing(noun: Node) -> bool:
    """It names, or points at, something in the picture."""
    return noun.referent.visible and not is_about_scene(noun.referent)


def is_about_scene(noun: Node) -> bool:
    """Tell "a painting of a man" and "soft light" from "a painting on the wall" and "a light"."""
    head = noun.head.entry.singular
    if head not in _HEADS:
        return False
    if head not in WORDS["media"]:
        return head != "light" or not noun.visible
    if noun.plural or noun.determiner.tag == "POSS":
        return False
    around = [*noun.whole().items(), *noun.whole().ancestry()]
    if any(node is not noun and _is_in_scene(node) for node in around):
        return False
    words = {child.head.word for child in noun.children}
    return "of" in words or words.isdisjoint(("on", "above", "hangs", "hanging", "behind"))


def _is_in_scene(node: Node) -> bool:
    presents = node.kind == "noun" and node.head.word in _PRESENTERS
    return presents or (node.visible and node.head.entry.singular not in WORDS["media"])


def noun_statements(noun: Node) -> Iterator[Statement]:
    """Of a noun that `is_about_scene`."""
    head = noun.head.entry.singular
    qualifiers = noun.modifiers + [[token] for token in noun.name[:-1]]
    if head in _LIGHTS:
        yield from _light(noun, qualifiers)
        return
    if head in WORDS["effects"]:
        phrase = "a shallow depth of field" if head == "depth of field" else head
        yield _statement("camera", head, phrase, noun, ())
        return
    is_bare = len(qualifiers) == 1 and head in _NEEDS_QUALIFIER  # no "seen from an angle"
    for words in qualifiers:
        found = word_statement(noun, words, of_picture=True)
        if not found and head == "style" and words[-1].word not in WORDS["opinions"]:
            found = _styled(noun, words)
        if found:
            yield found._replace(words=()) if is_bare else found
    if head in WORDS["media"] and noun.determiner.word not in ("the", "this"):
        kept = [t for t in noun.name[:-1] if t.word not in WORDS["styles"] | WORDS["views"]][-1:]
        kept = kept or [m[0] for m in noun.modifiers if m[0].word == "digital"]
        medium = spell([*kept, noun.head])
        if medium not in ("art", "artwork", "photography"):
            kind: ClaimType = "camera" if head in ("portrait", "selfie") else "style"
            yield _statement(kind, medium, indefinite(medium, head), noun, ())
    elif found := word_statement(noun, [noun.head], of_picture=True):
        yield found._replace(words=())


def loose_statement(node: Node) -> Statement | None:
    """The claim of a word outside any noun phrase: "photorealistic", "is dimly lit"."""
    words = [token for token in node.tokens if token.tag not in ("BE", "AUX")]
    if not words or words[-1].word not in _SCENE_WORDS:
        return None
    subject = node.subject()
    is_light = subject and subject.head.word in ("light", "lighting") and is_about_scene(subject)
    if subject and is_light and words[-1].word in WORDS["light_qualities"]:
        text = f"{spell(words)} {subject.head.word}"  # "the light is soft"
        return _statement("lighting", text, text, node, words)._replace(words=())
    of_picture = subject is None or not subject.items()[0].visible or bool(node.whole().lead)
    found = word_statement(subject or node, words, of_picture)
    return found and Statement(found.claim, node)


def word_statement(node: Node, words: Sequence[Token], of_picture: bool) -> Statement | None:
    """The claim of one modifier. Most say something of the scene only when said of the picture."""
    word, text = words[-1].word, spell(words)
    if word in WORDS["viewpoints"]:
        text = word.replace("from side", "from the side")
        if word.startswith("at "):
            return _statement("camera", "eye-level", "an eye-level view", node, words)
        return _statement("camera", text, f"a view {text}", node, words)
    if word in WORDS["lit"] and text != "lit":
        return _statement("lighting", text, f"{article(text)} {text} scene", node, words)
    if word in WORDS["blurs"] and node.head.word in _BACKGROUNDS:
        text = f"blurred {node.head.word}"
        return _statement("camera", text, f"a {text}", node, words)
    if word in WORDS["views"] and (of_picture or word not in ("overhead", "aerial")):
        word = "close-up" if word in ("closeup", "close up") else word.replace(" ", "-")
        return _statement("camera", word, f"{article(word)} {word} view", node, words)
    if not of_picture:
        return None
    if word in WORDS["framings"] and node.head.word in WORDS["camera_nouns"]:
        text = f"{word} {node.head.word}"
        return _statement("camera", text, f"a {text}", node, words)
    if word in WORDS["styles"] or text == "black and white":
        return _styled(node, words if text == "black and white" else words[-1:])._replace(
            words=words
        )
    return None


def _styled(node: Node, words: Sequence[Token]) -> Statement:
    text = spell(words).replace("3 d", "3d").replace("black-and-white", "black and white")
    return _statement("style", text, f"{article(text)} {text} style", node, words)


def _light(noun: Node, qualifiers: list[list[Token]]) -> Iterator[Statement]:
    head = noun.head.word
    for words in qualifiers:
        if words[-1].word in WORDS["light_qualities"] or words[-1].word in WORDS["colours"]:
            text = f"{spell(words)} {head}"
            last = len(qualifiers) == 1 and noun.head.entry.singular in WORDS["light_nouns"]
            phrase = text if head == "light" else indefinite(text, head)
            found = _statement("lighting", text, phrase, noun, words)
            yield found._replace(words=()) if last else found
    if noun.head.entry.singular in WORDS["lights"]:
        head = noun.head.entry.singular
        yield _statement("lighting", head, _TIMES.get(head) or indefinite(head, head), noun, ())


def _statement(
    kind: ClaimType, text: str, phrase: str, node: Node, words: Sequence[Token]
) -> Statement:
    plural = phrase.endswith(("shadows", "lights", "beams"))
    return Statement(
        Claim(kind, text, SCENE, span(words or node.tokens), phrase, plural), node, words
    )
