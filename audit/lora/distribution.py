"""How long the captions are, and how varied their words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recap.audit.lora.corpus import Corpus
from recap.audit.lora.findings import Check, Finding, counted
from recap.audit.lora.vocabulary import FUNCTION_WORDS
from recap.audit.lora.words import is_unspaced

_OUTLIER = 2.0  # standard deviations
_LOW_VARIETY = 0.25


def check_distribution(corpus: Corpus, names: list[str], bare: bool) -> Check:
    written = np.flatnonzero([bool(text) for text in corpus.texts])
    lengths = corpus.lengths[written] if len(written) else np.zeros(1, np.int64)
    mean, spread = float(lengths.mean()), _sample_deviation(lengths.tolist())
    scores = (lengths - mean) / (spread or np.inf)
    outliers = sorted(np.flatnonzero(np.abs(scores) >= _OUTLIER), key=lambda i: -abs(scores[i]))
    uses = np.bincount(corpus.ids, minlength=len(corpus.vocabulary))
    total, unique, once = len(corpus.ids), int((uses > 0).sum()), int((uses == 1).sum())
    middle = np.sort(lengths)[[(len(lengths) - 1) // 2, len(lengths) // 2]].tolist()
    figures = {
        "min": int(lengths.min()),
        "max": int(lengths.max()),
        "median": middle[0] if len(lengths) % 2 else sum(middle) / 2,
        "mean": mean,
        "stdev": spread,
        "total_tokens": total,
        "unique_tokens": unique,
        "type_token_ratio": unique / max(total, 1),
        "hapax": once,
        "hapax_ratio": once / max(unique, 1),
        "content_unique": unique - len(FUNCTION_WORDS.intersection(corpus.numbers)),
        "outliers": [
            {"file": names[written[i]], "tokens": int(lengths[i]), "z": float(scores[i])}
            for i in outliers
        ],
        "bare_trigger": bare,
    }
    counts_characters = 2 * uses[corpus.words_where(is_unspaced)].sum() > total
    return Check(figures, list(_findings(figures, counts_characters)))


def _sample_deviation(lengths: list[int]) -> float:
    """In whole numbers until the last step, so that a caption at exactly 2 deviations counts."""
    n, total = len(lengths), sum(lengths)
    squares = sum(length * length for length in lengths)
    return float(np.sqrt((n * squares - total * total) / max(n * (n - 1), 1)))


def _findings(figures: dict[str, Any], counts_characters: bool) -> Iterator[Finding]:
    if outliers := figures["outliers"]:
        yield Finding(
            "INFO",
            "length_outliers",
            f"{counted(len(outliers), 'caption is', 'captions are')} unusually long or short "
            f"(the median is {figures['median']:g} words)",
            "Such a caption is often cut off, or written in another style.",
            "Read them.",
            [f"{outlier['file']} ({outlier['tokens']})" for outlier in outliers[:20]],
            [outlier["file"] for outlier in outliers],
        )
    ratio = figures["type_token_ratio"]
    counts = [f"{figures['unique_tokens']:,} distinct words in {figures['total_tokens']:,}"]
    if ratio and figures["bare_trigger"]:
        yield Finding(
            "INFO",
            "bare_trigger",
            "every caption is only the trigger and class words",
            "The trigger will stand for all that the images share; no part can be prompted alone.",
            "",
            counts,
        )
    elif 0 < ratio < _LOW_VARIETY and not counts_characters:
        yield Finding(
            "WARNING",
            "low_variety",
            f"the wording varies little (type-token ratio {ratio:.3f})",
            "Prompts in other words than these may work less well.",
            "Name what is particular to each image. The ratio also falls as a set grows, so "
            "compare it only between sets of one size.",
            counts,
        )
