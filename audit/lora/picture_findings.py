"""What the images will teach that the captions do not say."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from recap.audit.claims.lexicon import ANIMATE, look_up
from recap.audit.judges.survey import things, unnamed
from recap.audit.lora.findings import Finding, counted, option
from recap.audit.lora.pictures import FEWEST_IMAGES, Pictures
from recap.audit.lora.words import parts, words

_MOST, _FEW = 0.6, 0.35  # of the images, and of the captions of those
_ONE_FRAMING, _ONLY_FULL_BODY = 0.5, 0.75  # mean chances; most ordinary pictures lean to full-body
_MOST_THINGS = 3
_MARK_WORDS = frozenset({"watermark", "watermarked", "logo", "signature", "border", "username"})
_BAKED_IN = "The trigger learns whatever the images share and the captions leave out."


def picture_findings(
    seen: Pictures,
    captions: Mapping[str, str],
    subjects: Mapping[str, Sequence[str]],
    intended: Sequence[str],
) -> Iterator[Finding]:
    """`subjects` gives the keys of each part of the set. `intended` terms count as named."""
    keys = [key for key in seen.keys if key in captions]
    said = {key: " ".join(parts(words(" ".join([captions[key], *intended])))) for key in keys}
    divided = {name: [key for key in held if key in said] for name, held in subjects.items()}
    found: set[tuple[str, str]] = set()
    for name, held in [("", keys), *(divided.items() if len(divided) > 1 else ())]:
        whose = f" of '{name}'" if name else ""
        if len(held) >= FEWEST_IMAGES:
            for what, finding in _of_part(seen, {key: said[key] for key in held}, whose):
                if ("", what) not in found:
                    found.add((name, what))
                    yield finding
    yield from _mark(seen, said)
    if groups := [
        held for group in seen.copies if len(held := [k for k in group if k in said]) > 1
    ]:
        yield Finding(
            "WARNING",
            "duplicate_images",
            f"{sum(map(len, groups)):,} images are nearly the same as another",
            "Such a picture is trained on twice, and the LoRA will tend to copy it.",
            "Keep one of each.",
            [" ~ ".join(group) for group in groups],
            [key for group in groups for key in group],
        )
    wrong = {k: other for k, (text, other) in seen.mismatches.items() if captions.get(k) == text}
    if wrong:
        yield Finding(
            "WARNING",
            "mismatch",
            f"{counted(len(wrong), 'caption fits', 'captions fit')} another image better",
            "The words of one picture are learnt with another.",
            "Look at them, and correct any that were mixed up.",
            [f"{key} (fits {other})" for key, other in wrong.items()],
            list(wrong),
        )


def _of_part(seen: Pictures, said: Mapping[str, str], whose: str) -> Iterator[tuple[str, Finding]]:
    for phrase, held, silent in list(_shared(seen, said))[:_MOST_THINGS]:
        name = phrase.removeprefix("a ").removeprefix("an ").removeprefix("the ")
        yield (
            phrase,
            Finding(
                "WARNING",
                "unnamed_thing",
                f"{len(held):,} of {len(said):,} images{whose} show {phrase}, and "
                f"{counted(len(held) - len(silent), 'caption names', 'captions name')} it",
                _BAKED_IN,
                "Name it in those captions, and add images without it. If it is meant to be "
                f"learnt, say so with {option('--fuse', name)}.",
                silent,
            ),
        )
    chances = Counter[str]()
    for key in said:
        chances.update(seen.framings.get(key, {}))
    for framing, total in chances.most_common(1):
        if total >= len(said) * (_ONLY_FULL_BODY if framing == "full-body shot" else _ONE_FRAMING):
            finding = Finding(
                "WARNING",
                "one_framing",
                f"nearly all {len(said):,} images{whose} are {framing}s",
                "The LoRA will be poor at any other distance, and may keep to this one.",
                "Add images from nearer or farther.",
                files=list(said),
            )
            yield framing, finding


def _shared(seen: Pictures, said: Mapping[str, str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Give each thing in most images and few captions, its images, and those that lack its name."""
    colours = Counter(seen.backdrops[key] for key in said if key in seen.backdrops)
    for colour, count in colours.most_common(1):
        held = [key for key in said if seen.backdrops.get(key) == colour]
        silent = [k for k in held if {"background", "backdrop"}.isdisjoint(said[k].split())]
        if count >= _MOST * len(said) and len(silent) >= (1 - _FEW) * count:
            yield f"a plain {colour} background", held, silent
    claims = {thing.phrase: thing for thing in things()}
    counts = Counter(phrase for key in said for phrase in seen.things.get(key, ()))
    for phrase, count in counts.most_common():
        noun = claims[phrase].noun
        is_subject = look_up(noun).kind in ANIMATE  # which the trigger names
        if count >= _MOST * len(said) and not is_subject and noun not in colours:  # "oranges"
            held = [key for key in said if phrase in seen.things[key]]
            silent = [key for key in held if unnamed([claims[phrase]], said[key])]
            if len(silent) >= (1 - _FEW) * count:
                yield phrase, held, silent


def _mark(seen: Pictures, said: Mapping[str, str]) -> Iterator[Finding]:
    if seen.mark:
        what, held, total = seen.mark
        silent = [key for key in held if key in said and _MARK_WORDS.isdisjoint(said[key].split())]
        if len(silent) >= (1 - _FEW) * len(held):
            yield Finding(
                "WARNING",
                "watermark",
                f"{len(held):,} of {total:,} images that were compared have {what}: a watermark, "
                "a border or one backdrop",
                _BAKED_IN,
                "Crop it away or use other images. Failing that, name it in those captions.",
                silent,
            )
