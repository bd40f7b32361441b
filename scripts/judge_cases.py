"""Claims with known answers, made from labelled COCO photos, for benchmark_judges.py."""

import io
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from recap.audit.claims.claim import SCENE, Claim, ClaimType
from recap.audit.claims.parser import parse_claims
from recap.audit.claims.phrasing import indefinite

Row = dict[str, Any]

COLOURS = ("red", "green", "blue", "yellow", "black", "white", "pink", "brown", "orange", "purple")
OPPOSITES = {"on top of": "under", "on": "under", "under": "on top of"}
OPPOSITES |= {"in front of": "behind", "behind": "in front of"}
NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
PLURALS = {"person": "people", "knife": "knives", "mouse": "mice", "sheep": "sheep"}
UNCOUNTED = {"skis", "scissors", "broccoli"}
SIGNS = ("OPEN", "Fresh Bread", "EXIT 24", "Main Street", "SALE", "Happy Birthday", "Hotel Roma")
SIGNS += ("No Parking", "WELCOME", "Limiter 7", "Summer 1998", "DANGER")
COMMON_TERMS = 8


def _tinted(image: Image.Image, colour: str) -> Image.Image:
    return Image.blend(image, ImageOps.colorize(image.convert("L"), "black", "white", colour), 0.7)


# Each edit makes one claim true that is taken to be false of the photo before it.
EDITS: list[tuple[ClaimType, str, Any]] = [
    ("style", "a black and white style", lambda image: image.convert("L")),
    ("style", "a pencil sketch", lambda image: image.convert("L").filter(ImageFilter.CONTOUR)),
    ("style", "a pixel art style", lambda image: image.reduce(12).resize(image.size, 0)),
    ("lighting", "dim lighting", lambda image: ImageEnhance.Brightness(image).enhance(0.3)),
    ("lighting", "warm lighting", lambda image: _tinted(image, "#e08a20")),
    ("lighting", "cool blue lighting", lambda image: _tinted(image, "#3070e0")),
    ("camera", "a blurry view", lambda image: image.filter(ImageFilter.GaussianBlur(5))),
    (
        "camera",
        "a tilted angle",
        lambda image: ImageOps.crop(image.rotate(20), min(image.size) // 6),
    ),
    ("camera", "a close-up view", lambda image: ImageOps.crop(image, min(image.size) * 3 // 8)),
]


@dataclass(frozen=True)
class Case:
    """`group` is contrast (a claim and its hard foil), own, other or term."""

    group: str
    claim: Claim
    true: bool
    caption: int = 0  # which caption of its group, for `own` and `other`
    size: float = 1.0  # of the largest labelled box, as a share of the image


@dataclass(frozen=True)
class Photo:
    name: str
    held_out: bool
    image: bytes
    cases: list[Case]
    row: Row


def labelled_photos(data: Path) -> list[Photo]:
    """Each photo, then an edited copy of it. Odd lines of the truth file are held out."""
    lines = (data / "photos_truth.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    labels = [thing["name"] for row in rows for thing in row["objects"]]
    terms = sorted(set(labels), key=lambda name: (-labels.count(name), name))[:COMMON_TERMS]
    photos = []
    for index, row in enumerate(rows):
        rng = random.Random(row["file"])
        image = (data / "photos" / row["file"]).read_bytes()
        other = rng.choice([r for r in rows[index % 2 :: 2] if r is not row])
        kind, phrase, edit = EDITS[index // 2 % len(EDITS)]
        look = Claim(kind, phrase, SCENE, (0, 0), phrase)
        sign, wrong_sign = rng.sample(SIGNS, 2)
        cases = [
            *_label_cases(row, terms, rng),
            *_caption_cases(row, other, rng),
            *_sentence_cases(row),
            Case("contrast", look, False),
        ]
        photos.append(Photo(row["file"], index % 2 == 1, image, cases, row))
        edited = edit(Image.open(io.BytesIO(image)).convert("RGB")).convert("RGB")
        cases = [Case("contrast", look, True)]
        cases += [Case("contrast", _text(text), text == sign) for text in (sign, wrong_sign)]
        photos.append(Photo("edited", index % 2 == 1, _with_sign(edited, sign, rng), cases, row))
    return photos


def object_claim(name: str) -> Claim:
    noun = name.split()[-1]
    phrase = name if name in UNCOUNTED else indefinite(name, noun)
    return Claim("object", name, name, (0, 0), phrase, name in ("skis", "scissors"), noun)


def _count(name: str, number: int) -> Claim:
    plural = PLURALS.get(name, name + ("es" if name.endswith(("s", "ch", "sh")) else "s"))
    phrase = f"{NUMBERS[number]} {plural}"
    return Claim("count", str(number), name, (0, 0), phrase, True, name.split()[-1], number)


def _text(text: str) -> Claim:
    return Claim("text", text, "text", (0, 0), f'the text "{text}"')


def _label_cases(row: Row, terms: list[str], rng: random.Random) -> Iterator[Case]:
    for thing in row["objects"]:
        name, number = thing["name"], thing["count"]
        yield Case("contrast", object_claim(name), True, size=thing["max_box_frac"])
        if number in NUMBERS and name not in UNCOUNTED:
            wrong = rng.choice([n for n in (number - 1, number + 1) if n in NUMBERS])
            yield Case("contrast", _count(name, number), True)
            yield Case("contrast", _count(name, wrong), False)
    for name in row["absent_hard"]:
        yield Case("contrast", object_claim(name), False)
    for term in terms:
        yield Case("term", object_claim(term), any(o["name"] == term for o in row["objects"]))


def _caption_cases(row: Row, other: Row, rng: random.Random) -> Iterator[Case]:
    own: dict[tuple[str, str, str], Claim] = {}
    for number, caption in enumerate(row["captions"]):
        for claim in parse_claims(caption, 64):
            own[claim.key] = claim
            yield Case("own", claim, True, number)
    for number, caption in enumerate(other["captions"][:2]):
        for claim in parse_claims(caption, 64):
            yield Case("other", claim, False, number)
    said = " ".join(row["captions"]).lower()
    for claim in own.values():
        if foil := _foil(claim, said, rng):
            yield Case("contrast", claim, True)
            yield Case("contrast", foil, False)


def _foil(claim: Claim, said: str, rng: random.Random) -> Claim | None:
    """The claim with a colour that no caption names, or with the opposite place."""
    if claim.type == "attribute" and claim.text in COLOURS:
        old, new = claim.text, rng.choice([c for c in COLOURS if c not in said])
    elif claim.type == "relation" and (
        places := [place for place in OPPOSITES if f" {place} " in f" {claim.text} "]
    ):
        old = max(places, key=len)
        new = OPPOSITES[old]
    else:
        return None
    phrase = f" {claim.phrase}".replace(f" {old} ", f" {new} ", 1).strip()
    phrase = phrase.replace("a orange", "an orange").replace(f"an {new}", indefinite(new, "car"))
    if phrase == claim.phrase:
        return None
    return replace(claim, text=claim.text.replace(old, new, 1), phrase=phrase)


def _sentence_cases(row: Row) -> Iterator[Case]:
    """Attributes and relations that tell a published true sentence from its false twin."""
    pairs: dict[str, dict[bool, list[Claim]]] = {}
    for sentence in row["claims"]:
        if sentence["kind"].endswith(("_att", "_rel", "relations", "spatial")):
            kind = "attribute" if sentence["kind"].endswith("_att") else "relation"
            claims = [claim for claim in parse_claims(sentence["text"], None) if claim.type == kind]
            pairs.setdefault(sentence["pair"] or sentence["text"], {})[sentence["label"]] = claims
    for pair in pairs.values():
        for true, claims in pair.items():
            twin = {claim.key for claim in pair.get(not true, [])}
            yield from (Case("contrast", c, true) for c in claims if c.key not in twin)


def _with_sign(image: Image.Image, text: str, rng: random.Random) -> bytes:
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(max(10, min(image.size) // rng.choice((8, 12, 18))))
    corner = (rng.uniform(0, 0.2) * image.width, rng.uniform(0, 0.8) * image.height)
    draw.rectangle(draw.textbbox(corner, f" {text} ", font), fill="white", width=0)
    draw.text(corner, f" {text} ", fill="black", font=font)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()
