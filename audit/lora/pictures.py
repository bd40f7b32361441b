"""Looks at a set's images for what no text shows. picture_findings.py says what that means."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageOps

from recap.audit.judges.embeddings import Vectors, fetch_embedder
from recap.audit.judges.kinds.embedding import object_chances, regions_of, text_vectors
from recap.audit.judges.kinds.ocr import read_lines
from recap.audit.judges.match import compare
from recap.audit.judges.sampling import is_sampled
from recap.audit.judges.survey import things
from recap.audit.lora.aspects import chances
from recap.audit.lora.pixels import backdrop_colour, fixed_mark, likeness, outline
from recap.data.images import open_image
from recap.errors import SampleError, UsageError
from recap.progress import Progress
from recap.sample import Sample
from recap.settings.audit import AuditSettings
from recap.settings.judge import JudgeSettings
from recap.settings.repair import RepairSettings

FEWEST_IMAGES = 5  # in fewer, anything may be in most by chance
_SIDE = 640
_COMPARED, _READ = 48, 6  # images that are laid over each other, and that OCR reads
_PRESENT = 0.75  # the embedding judge's chance
_COPY = 0.7  # copies in the tuning sets had 0.83 or more, and other pairs 0.55 at most
_RIVAL_LEAD = 0.0225  # in cosine
_STAGE = "Looking at the pictures"


@dataclass
class Pictures:
    """What was seen, by sample key. It holds for any captions, but for `mismatches`."""

    keys: list[str] = field(default_factory=list)
    backdrops: dict[str, str] = field(default_factory=dict)  # the colour of a plain one
    things: dict[str, list[str]] = field(default_factory=dict)  # phrases of configs/things.toml
    framings: dict[str, dict[str, float]] = field(default_factory=dict)
    mark: tuple[str, list[str], int] | None = None  # what it is, its images, and of how many
    copies: list[list[str]] = field(default_factory=list)
    mismatches: dict[str, tuple[str, str]] = field(default_factory=dict)  # caption, better image


async def look_at_pictures(
    samples: Sequence[Sample], settings: AuditSettings | RepairSettings, progress: Progress
) -> Pictures:
    """Without the embedding judge, only copies, a plain backdrop and a fixed mark are found."""
    seen, has_embeddings = Pictures(), await asyncio.to_thread(_has_embeddings, settings)
    fraction = settings.judge_fraction
    chosen = {s: s.image for s in samples if s.image and is_sampled(s.key, fraction, settings.seed)}
    compared: dict[str, Image.Image] = {}
    small: dict[Sample, Image.Image] = {}
    vectors: dict[Sample, Vectors] = {}

    def look(sample: Sample, is_compared: bool) -> None:
        picture = open_image(image := chosen[sample](), _SIDE)
        seen.keys.append(key := sample.key)
        small[sample] = picture.convert("L").resize((96, 96))
        if is_compared:
            compared[key] = picture
        if colour := backdrop_colour(picture):
            seen.backdrops[key] = colour
        if has_embeddings:
            regions = regions_of(image)
            vectors[sample], present = regions[0].copy(), object_chances(regions) >= _PRESENT
            seen.things[key] = [things()[row].phrase for row in np.flatnonzero(present)]
            seen.framings[key] = chances("framing", regions[0])
            text_vectors([sample.caption])  # now, so that a signal need not wait for them all

    def compare_all() -> None:
        seen.copies, seen.mismatches = _copies(small, vectors), _mismatches(vectors)
        repeated = {key for group in seen.copies for key in group[1:]}
        distinct = {key: picture for key, picture in compared.items() if key not in repeated}
        if len(distinct) >= FEWEST_IMAGES:
            seen.mark = _mark(distinct) or (_same_text(distinct) if has_embeddings else None)

    progress.expect(_STAGE, len(chosen))
    for number, sample in enumerate(chosen):
        with suppress(OSError, SampleError):  # the judges report an image that cannot be read
            await asyncio.to_thread(look, sample, number % (len(chosen) // _COMPARED + 1) == 0)
        progress.advance(_STAGE)
    await asyncio.to_thread(compare_all)
    return seen


def _has_embeddings(settings: JudgeSettings) -> bool:
    if settings.judge and {"auto", "siglip"}.isdisjoint(settings.judge):
        return False
    try:
        fetch_embedder()
    except UsageError:
        return False  # the choice of judges has said why
    return True


def _copies(small: dict[Sample, Image.Image], vectors: dict[Sample, Vectors]) -> list[list[str]]:
    """Group the copies. Embeddings alone would take two shots of one sitting for one."""
    keys, pictures = [sample.key for sample in small], list(small.values())
    rows = np.array([vectors[s] if s in vectors else _either_way(small[s]) for s in small])
    firsts = list(range(len(keys)))
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        for earlier in np.argsort(-(rows[:row] @ rows[row]))[:2].tolist():
            if likeness(pictures[earlier], pictures[row]) >= _COPY:
                firsts[row] = firsts[earlier]
        groups[firsts[row]].append(key)
    return [group for group in groups.values() if len(group) > 1]


def _either_way(small: Image.Image) -> Vectors:
    """Make a vector that a picture shares with its mirror image."""
    return outline(Image.blend(small, ImageOps.mirror(small), 0.5))


def _mismatches(vectors: dict[Sample, Vectors]) -> dict[str, tuple[str, str]]:
    """Find the captions that belong to another image. Those of one subject differ little."""
    if not (captioned := [sample for sample in vectors if sample.caption]):
        return {}
    texts = text_vectors([sample.caption for sample in captioned])
    images = np.array([vectors[sample] for sample in captioned])
    _, better = compare(images, texts, _RIVAL_LEAD, 2 * _RIVAL_LEAD)
    return {
        captioned[row].key: (captioned[row].caption, captioned[other].key)
        for row, other in enumerate(better)
        if other is not None
    }


def _mark(pictures: dict[str, Image.Image]) -> tuple[str, list[str], int] | None:
    keys, mark = list(pictures), fixed_mark(list(pictures.values()))
    if mark is None or 2 * len(mark.holders) < len(keys):
        return None
    return f"the same mark at the {mark.place}", [keys[n] for n in mark.holders], len(keys)


def _same_text(pictures: dict[str, Image.Image]) -> tuple[str, list[str], int] | None:
    """Find a watermark that moves about, by reading a few of the images."""
    if not find_spec("rapidocr"):
        return None
    keys = list(pictures)[:: len(pictures) // _READ or 1][:_READ]
    read: dict[str, set[str]] = {}
    for key in keys:
        read[key] = set(re.findall(r"[^\W_]{4,}", " ".join(read_lines(pictures[key])).casefold()))
        if len(read) == _READ // 2 and not any(read.values()):
            return None
    for word, count in Counter(w for words in read.values() for w in sorted(words)).most_common(1):
        if count >= 0.6 * len(keys):
            return f"the text '{word}'", [key for key in keys if word in read[key]], len(keys)
    return None
