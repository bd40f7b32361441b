"""Read a language model's list of claims, and keep those that the caption bears out."""

import re
from typing import Any

import msgspec

from recap.audit.claims.claim import CLAIM_TYPES, SCENE, Claim, ClaimType
from recap.audit.claims.lexicon import WORDS, look_up
from recap.audit.claims.phrasing import (
    NUMBER_WORDS,
    indefinite,
    pluralise,
    read_number,
    text_phrase,
)
from recap.text.literals import term_pattern
from recap.text.special_tokens import without_thinking

_FLAT_OBJECT = re.compile(r'\{(?:[^{}\[\]"]|"(?:[^"\\]|\\.)*")*+\}')
_ARTICLE = re.compile(r"^(?:an?|the) ", re.IGNORECASE)


class WrittenClaim(msgspec.Struct):
    type: ClaimType
    claim: str
    target: str
    span: str


def _object_schema(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_STRING = {"type": "string"}
_ITEM = _object_schema(
    type={"type": "string", "enum": list(CLAIM_TYPES)}, claim=_STRING, target=_STRING, span=_STRING
)
SCHEMA = _object_schema(claims={"type": "array", "items": _ITEM})


def written_claims(reply: str) -> list[WrittenClaim | None]:
    """Each whole item of the list, even of one cut off or fenced; None for a malformed one."""
    items: list[WrittenClaim | None] = []
    for item in _FLAT_OBJECT.findall(without_thinking(reply) or ""):
        try:
            items.append(msgspec.json.decode(item, type=WrittenClaim))
        except msgspec.DecodeError:
            items.append(None)
    return items


def to_claim(item: WrittenClaim, caption: str) -> Claim | None:
    """None if the item says nothing, or its span is not in the caption."""
    found = term_pattern((" ".join(item.span.split()),)).search(re.sub(r"\s", " ", caption))
    text = " ".join(item.claim.split()).strip('"“”')
    if not found or not text:
        return None
    if item.type == "text":
        return Claim("text", text, SCENE, found.span(), text_phrase(text))
    if item.type in ("style", "camera", "lighting"):
        return Claim(item.type, text, SCENE, found.span(), _scene_phrase(item.type, text))

    vague = item.type == "object" and item.target.strip().lower() in ("", SCENE)
    words = _ARTICLE.sub("", (text if vague else item.target).strip()).lower().split()
    if not words:
        return None
    name, head = " ".join(words), look_up(words[-1])
    target = " ".join([*words[:-1], head.singular])
    number, plural = None, head.plural
    if item.type == "object":
        text, phrase = target, indefinite(target, head.singular)
        plural = head.singular in WORDS["always_plural"]
    elif item.type == "count":
        number = read_number(text.lower().split()[0])
        if number is None:
            return None
        spelt = NUMBER_WORDS[number] if number < len(NUMBER_WORDS) else number
        plural = number != 1
        many = name if head.plural or not plural else pluralise(name)
        text, phrase = str(number), f"{spelt} {many}"
    else:
        said = (
            f"{text} {name}" if item.type == "attribute" and _precedes(text) else f"{name} {text}"
        )
        phrase = indefinite(said, words[-1])
    return Claim(item.type, text, target, found.span(), phrase, plural, head.singular, number)


def _precedes(attribute: str) -> bool:
    """Tell "a red car" from "a car made of tin"."""
    return all(look_up(word).tag not in ("PREP", "DET") for word in attribute.lower().split())


def _scene_phrase(kind: ClaimType, text: str) -> str:
    text = _ARTICLE.sub("", text)
    head = text.lower().split()[-1]
    if look_up(head).tag != "NOUN" or head in WORDS["views"] | WORDS["styles"]:
        head = {"style": "style", "camera": "view"}.get(kind, "lighting")
        text = f"{text} {head}"
    return indefinite(text, head)
