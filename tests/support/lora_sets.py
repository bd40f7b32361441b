"""Seeded LoRA sets, and a comparison of recap's report on one with caption-audit's."""

import math
import random

from recap.text.words import word_set

TRIGGER = "ohwx7"
TAGS = [
    "red scarf",
    "blue eyes",
    "long hair",
    "smile",
    "outdoors",
    "night",
    "city street",
    "from side",
    "upper body",
    "white shirt",
    "black jacket",
    "open mouth",
    "close-up",
    "soft paper texture",
    "film grain",
    "sitting",
    "looking at viewer",
    "holding cup",
    "wearing glasses",
    "rain",
    "beach",
    "forest",
    "café",
    ":d",
    "hat",
    "boots",
    "saber \\(fate\\)",
    "depth of field",
    "warm light",
    "window",
    "standing",
    "arms crossed",
    "grey backdrop",
]
CLAUSES = (
    "{a} woman wearing a {colour} {thing}",
    "she is holding the {colour} {thing} in front of a {place}",
    "the woman’s {thing} is {colour}",
    "Soft light falls on the {place}",
    "a well-lit {place} with {number} {thing}s",
    "shot from above at 1.8 metres",
    "in the background there is {a} {place}",
)
SLOTS = {
    "a": ["a", "a young", "an older", "one"],
    "colour": ["red", "green", "pale blue", "black", "yellow", "striped", "dark"],
    "thing": ["scarf", "coat", "book", "umbrella", "bag", "lamp", "camera", "ring", "flower"],
    "place": ["wall", "garden", "kitchen", "harbour", "station", "library", "meadow"],
    "number": ["two", "three", "4", "many"],
}


def write_set(folder, captions, images=True):
    """`captions` is a list, or {name: text or bytes}; None leaves an image with no caption."""
    if not isinstance(captions, dict):
        captions = {f"{number:03d}": caption for number, caption in enumerate(captions)}
    for name, caption in captions.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if images:
            (folder / f"{name}.png").write_bytes(b"")
        if caption is not None:
            raw = caption if isinstance(caption, bytes) else caption.encode()
            (folder / f"{name}.txt").write_bytes(raw)
    return folder


def generate_set(folder, seed):
    """Write a set of random style with random faults, and return options to audit it with."""
    rng = random.Random(seed)
    style = rng.choice(["tags", "tags", "underscores", "prose", "prose", "mixed", "bare"])
    trigger = rng.choice([TRIGGER, TRIGGER, "Zyra Quell", "my_styl3"])
    rates = {
        tag: rng.choice([0.05, 0.1, 0.2, 0.2, 0.4, 0.7, 0.9, 1]) for tag in rng.sample(TAGS, 18)
    }
    if seed % 3 == 0:
        rates = dict.fromkeys(TAGS, 0.2)
    captions = [_caption(rng, style, trigger, rates) for _ in range(rng.randint(3, 60))]
    for fault in rng.sample(_FAULTS, rng.choice([0, 0, 1, 2, 4])):
        captions[rng.randrange(1, len(captions))] = fault(captions[0], trigger)
    write_set(folder, captions, images=rng.random() < 0.8)
    if rng.random() < 0.15:
        (folder / "stray.txt").write_text(f"{trigger}, a caption with no image\n")
    options = {
        "class_word": rng.choice([["woman"], ["young woman"], ["dog", "woman"]]),
        "fuse": rng.sample(["red scarf", "soft paper texture", "in front of a wall", "tiara"], 2),
        "ngram_max": rng.choice([1, 2, 5]),
        "jaccard": rng.choice([0.5, 0.75, 0.8, 1.0]),
        "info_threshold": rng.choice([0.1, 0.5]),
        "critical_threshold": rng.choice([0.7, 1.0]),
        "no_stopwords": True,
    }
    if style == "underscores":
        del options["fuse"]  # recap matches a term however its spaces are written
    return {"trigger": [trigger]} | {k: v for k, v in options.items() if rng.random() < 0.3}


def _caption(rng, style, trigger, rates):
    if style == "bare":
        return rng.choice([trigger, f"{trigger} woman"] if len(rates) > 18 else [trigger])
    if style == "prose" or (style == "mixed" and rng.random() < 0.5):
        clauses = rng.sample(CLAUSES, rng.randint(2, 5))
        filled = [c.format(**{slot: rng.choice(SLOTS[slot]) for slot in SLOTS}) for c in clauses]
        return f"{trigger} " + "".join(c + rng.choice([", ", ". ", "; ", " and "]) for c in filled)
    tags = [tag for tag, rate in rates.items() if rng.random() < rate]
    rng.shuffle(tags)
    if style == "underscores":
        tags = [tag.replace(" ", "_") for tag in tags]
    return ", ".join([trigger, *tags]) + rng.choice(["", "\n", "\r\n", "."])


_FAULTS = [
    lambda caption, trigger: caption,
    lambda caption, trigger: caption.upper(),
    lambda caption, trigger: caption.rstrip(",.;\r\n ") + ", extra",
    lambda caption, trigger: ", ".join(reversed(caption.strip().split(", "))),
    lambda caption, trigger: caption.replace(trigger, "someone"),
    lambda caption, trigger: caption.replace(trigger, trigger.replace(" ", "") + "q"),
    lambda caption, trigger: f"a photo of {caption}",
    lambda caption, trigger: " \n",
    lambda caption, trigger: None,
    lambda caption, trigger: b"\xef\xbb\xbf" + caption.encode() + b" again",
    lambda caption, trigger: caption.encode() + b" it\x92s",
]


def as_flags(options):
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            flags += [flag] if each is True else [flag, str(each)]
    return flags


def disagreements(theirs, ours):
    """Each place where recap's JSON lacks a key of caption-audit's, or gives another value.

    Sentences are each tool's own, so findings are compared by severity. recap's findings about
    trainers have no counterpart, and are taken off its totals.
    """
    extra = [severity.lower() for severity, _, _ in ours["trainer"]["findings"]]
    ours = ours | {"summary": {name: n - extra.count(name) for name, n in ours["summary"].items()}}
    return list(_differences(_comparable(theirs), _comparable(ours), ""))


def _comparable(report):
    report = {name: dict(report[name]) for name in _OBJECTS}
    report["meta"] |= {"tool": None, "version": None}
    for check in ("pairing", "trigger", "redundancy", "distribution"):
        report[check]["findings"] = [severity for severity, _, _ in report[check]["findings"]]
    report["trigger"]["variants"] = sorted(report["trigger"]["variants"], key=lambda v: v["token"])
    for name in ("rows", "flagged", "primary", "suppressed", "intended"):
        # caption-audit folds a fragment into either of two equally long phrases, by chance.
        rows = [row | {"subsumed_by": bool(row["subsumed_by"])} for row in report["df"][name]]
        report["df"][name] = {f"{row['term']} ({row['df']})": row for row in rows}
        report["df"][f"order of {name}"] = " | ".join(row["term"] for row in rows)
    report["interpretation"] = {
        term: dict.fromkeys(reading) for term, reading in report["interpretation"].items()
    }
    return report


_OBJECTS = (
    "meta",
    "pairing",
    "trigger",
    "df",
    "redundancy",
    "distribution",
    "interpretation",
    "summary",
)


def _differences(theirs, ours, where):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in theirs.items():
            yield from _differences(value, ours.get(key, "(absent)"), f"{where}/{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for number, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from _differences(*pair, f"{where}/{number}")
    elif theirs != ours and not (
        isinstance(theirs, float) and isinstance(ours, float) and math.isclose(theirs, ours)
    ):
        yield f"{where}: {str(theirs)[:200]} there, {str(ours)[:200]} here"


_NOUNS = sorted(
    word_set(
        "apple anchor arrow badge barrel basket bell bench blanket bottle bridge brush bucket "
        "button cabin candle canoe carpet castle chair cherry cloud comet crown desk drum "
        "eagle fence flag fountain glove guitar hammer island jar kettle ladder lemon marble "
        "mirror needle orchard pencil piano pillow rope saddle shovel statue tent tower "
        "violin wagon whistle "
    )
)


def varied(*fields, size=10):
    """Captions that have nothing in common but `fields`, which may hold {n}."""
    own = [" ".join(_NOUNS[3 * n : 3 * n + 3]) for n in range(size)]
    return [", ".join([*fields, text]).replace("{n}", str(n)) for n, text in enumerate(own)]


def severities(report):
    return {row["term"]: row["severity"] for row in report["df"]["primary"]}


def findings(report):
    """recap's findings by kind."""
    return {found["kind"]: found for found in report["fixes"]}
