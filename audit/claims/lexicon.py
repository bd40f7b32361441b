"""What the parser knows of a word: its likeliest tag, its other uses, and its class as a noun."""

import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

VISIBLE = ("thing", "stuff", "person", "animal", "body")
ANIMATE = ("person", "animal")

_PENN_TAGS = {"NN": "NOUN", "NNS": "NOUN", "NNP": "NOUN", "NNPS": "NOUN", "FW": "NOUN"}
_PENN_TAGS |= {"JJ": "ADJ", "JJR": "ADJ", "JJS": "ADJ", "VBG": "ING", "VBN": "PART", "VBD": "PART"}
_PENN_TAGS |= {"VB": "VERB", "VBP": "VERB", "VBZ": "VERB", "CD": "NUM", "IN": "PREP"}
_SUFFIX_TAGS = (
    (re.compile(r"\d+$"), "NUM"),
    (re.compile(r".*[\d\u0370-\U0010ffff]"), "NAME"),  # or in another script
    (re.compile(r".{3,}ing$"), "ING"),
    (re.compile(r".{3,}ly$"), "ADV"),
    (re.compile(r".*-|.{3,}(ed|ble|ful|ish|ive|less|ic|ous|esque|like|al)$"), "ADJ"),
)
_ABSTRACT_SUFFIX = re.compile(r"(ness|ism|ity|tion|sion|ment|ance|ence|ncy|ship|logy|core|ing)$")


class Entry(NamedTuple):
    tag: str
    singular: str
    plural: bool
    kind: str  # as a noun: one of VISIBLE, "abstract", or "" when it is no known noun
    gerund: str  # as a verb, or "" when it is none
    stem: str  # as a verb


def _read_sections(name: str) -> dict[str, frozenset[str]]:
    text = (files(__package__) / "words" / name).read_text(encoding="utf-8")
    _, *parts = re.split(r"(?m)^\[(\w+)\]$", re.sub(r"(?m)^#.*", "", text))
    return {
        section: frozenset(word.replace("_", " ") for word in words.split())
        for section, words in zip(parts[::2], parts[1::2], strict=True)
    }


WORDS = _read_sections("grammar.txt") | _read_sections("scene.txt")
SINGULARS = dict(pair.split(":") for pair in WORDS["irregular_plurals"])
_GERUNDS = dict(pair.split(":") for pair in WORDS["irregular_gerunds"])


def _fixed_tags() -> dict[str, str]:
    tags = dict.fromkeys(
        WORDS["styles"] | WORDS["views"] | WORDS["blurs"] | WORDS["colours"], "ADJ"
    )
    tags |= dict.fromkeys(WORDS["effects"] | WORDS["lights"] | WORDS["media"], "NOUN")
    tags |= dict.fromkeys(WORDS["prompt_noise"], "NAME")
    tags |= dict.fromkeys(WORDS["viewpoints"], "ADV")
    tags |= {
        f"{preposition} the {region} of": "PREP"
        for preposition in WORDS["region_prepositions"]
        for region in WORDS["regions"]
    }
    for tag in filter(str.isupper, WORDS):
        tags |= dict.fromkeys(WORDS[tag], tag)
    return tags


FIXED_TAGS = _fixed_tags()


@cache
def _penn_tags() -> dict[str, str]:
    """The lexicon of TextBlob's tagger. Importing TextBlob itself would load NLTK and SciPy."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    text = path.read_text(encoding="utf-8")
    return dict(re.findall(r"(?m)^([A-Za-z]\S*) (\S+)", text))


@cache
def _noun_kinds() -> dict[str, str]:
    kinds: dict[str, str] = {}
    for sections in (_read_sections("nouns.txt"), WORDS):
        for kind in ("abstract", *VISIBLE):
            kinds |= dict.fromkeys(sections.get(kind, ()), kind)
    return kinds


@lru_cache(maxsize=1 << 16)
def look_up(word: str) -> Entry:
    penn = _penn_tags().get(word)
    singular = _singular(word)
    kind = _noun_kinds().get(singular) or _noun_kinds().get(singular.rpartition("-")[2], "")
    if word in FIXED_TAGS:
        tag = FIXED_TAGS[word]
    elif penn:
        tag = _PENN_TAGS.get(penn, "NOUN" if kind in VISIBLE else "ADV")
    elif singular in _noun_kinds() and not word.endswith("ing"):
        tag = "NOUN"
    elif _penn_tags().get(word.title()) == "NNP" and not kind:
        tag = "NAME"
    else:
        tag = next((tag for suffix, tag in _SUFFIX_TAGS if suffix.match(word)), "NOUN")
    if tag == "NOUN" and not kind and (len(word) < 3 or _ABSTRACT_SUFFIX.search(singular)):
        kind = "abstract"
    plural = singular != word or word in WORDS["always_plural"]
    return Entry(tag, singular, plural, kind, *_as_verb(word, tag))


def _singular(word: str) -> str:
    if word in SINGULARS:
        return SINGULARS[word]
    if " " in word and word not in WORDS["always_plural"]:
        first, _, last = word.rpartition(" ")
        return f"{first} {_singular(last)}"
    if word in WORDS["always_plural"] or not word.endswith("s") or word.endswith("ss"):
        return word
    if word in _noun_kinds() and _penn_tags().get(word) not in ("NNS", "VBZ"):
        return word
    stems = [word[:-3] + "y"] if word.endswith("ies") else []
    stems += [word[:-1], word[:-2]] if word.endswith("es") else [word[:-1]]
    guess = word if word.endswith(("us", "is")) or len(word) < 4 else word[:-1]
    return next((stem for stem in stems if stem in _noun_kinds()), guess)


def _as_verb(word: str, tag: str) -> tuple[str, str]:
    """The gerund and the stem. A word can be a verb if the lexicon knows its gerund."""
    known = _penn_tags()
    if word.endswith(("ing", "ed")) and len(word) > 4:
        root = word.removesuffix("ing") if word.endswith("ing") else word[:-2]
        stems = [root + "e", root, root[:-1]] if word != "lying" else ["lie"]
        verbs = [stem for stem in stems if known.get(stem, "")[:2] == "VB"]
        stem = next((s for s in verbs + stems[1:2] + stems if s in known), root)
        is_verb = (
            tag in ("ING", "PART") or any(s in known for s in stems[:2]) or root[-1] == root[-2]
        )
        return (root + "ing" if is_verb else ""), stem
    if word in _GERUNDS:
        return _GERUNDS[word], "have" if word.startswith("ha") else word.removesuffix("s")
    stems = [word]
    if word.endswith("s") and not word.endswith("ss"):
        stems = [word[:-1], word[:-2], word[:-3] + "y"] if word.endswith("es") else [word[:-1]]
    for stem in filter(None, stems):
        for gerund in (stem + stem[-1] + "ing", stem + "ing", stem.removesuffix("e") + "ing"):
            if gerund in known and len(stem) > 1:
                return gerund, stem
    return (stems[0].removesuffix("e") + "ing", stems[0]) if tag == "VERB" else ("", word)
