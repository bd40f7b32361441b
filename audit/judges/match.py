"""Scores each caption against its image, with no vision-language model."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from recap.audit.judges.embeddings import Vectors, embedder, open_picture
from recap.errors import SampleError
from recap.progress import Progress
from recap.sample import Reason, Sample

_BATCH = 64
_RIVALS = 256  # the best of more images would beat more right captions by chance
_MARGIN = 0.08  # in cosine
_POOR = 0.04  # under this cosine any better pair will do, since a small set has few rivals
_STAGE = "Matching captions to images"


def score_matches(samples: Sequence[Sample], progress: Progress | None = None) -> None:
    """Set each sample's `match`, and add a finding where its caption fits another image better.

    A sample with no caption, or no image that can be read, is left as it is.
    """
    progress = progress or Progress()
    pairs = [sample for sample in samples if sample.image and sample.caption.strip()]
    batches = [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]
    progress.expect(_STAGE, len(pairs))
    scored: list[Sample] = []
    images: list[Vectors] = []
    texts: list[Vectors] = []
    with ThreadPoolExecutor() as threads:  # the next batch is decoded while this one is embedded
        decoding = (threads.map(_picture, batch) for batch in batches)
        ahead = next(decoding, iter(()))
        for batch in batches:
            found = {s: picture for s, picture in zip(batch, ahead, strict=True) if picture}
            ahead = next(decoding, iter(()))
            scored += found
            images.append(embedder().images(list(found.values())))
            texts.append(embedder().texts([sample.caption for sample in found]))
            progress.advance(_STAGE, len(batch))
    if not scored:
        return
    own, better = compare(np.concatenate(images), np.concatenate(texts))
    for sample, match, rival in zip(scored, own.tolist(), better, strict=True):
        sample.match = round(match, 4)
        if rival is not None:
            key = scored[rival].key
            sample.findings += (Reason("mismatch", key, text=f"fits the image {key} better"),)


def compare(
    images: Vectors, texts: Vectors, each: float = 1e-4, both: float = _MARGIN
) -> tuple[Vectors, list[int | None]]:
    """Give each pair's cosine, and the row of an image that clearly fits its text better.

    A plain caption such as "a dog" fits many images, so its image must have a better text too.
    The two rivals must lead by `each`, and together by `both`.
    """
    own = (images * texts).sum(axis=1)
    better: list[int | None] = []
    for rows in np.array_split(np.arange(len(own)), -(-len(own) // _RIVALS)):
        cosines = texts[rows] @ images[rows].T
        by_image, by_text = (cosines.max(axis=axis) - own[rows] for axis in (1, 0))
        is_clear = (by_image + by_text > both) | (own[rows] < _POOR)
        beaten = is_clear & (np.minimum(by_image, by_text) > each)
        best = rows[cosines.argmax(axis=1)].tolist()
        better += [row if lost else None for row, lost in zip(best, beaten, strict=True)]
    return own, better


def _picture(sample: Sample) -> Image.Image | None:
    assert sample.image
    try:
        return open_picture(sample.image())
    except (OSError, SampleError):
        return None
