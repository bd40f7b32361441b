"""Which captions of a large set are judged, and what that will cost."""

import hashlib
import logging

from recap.audit.judges.kinds import preset_of
from recap.audit.judges.panel import Panel

log = logging.getLogger(__name__)

TYPICAL_CLAIMS = 15.0  # in 64 words of a prompt-style caption
_LONG_SECONDS = 1800
_MANY_IMAGES = 5000


def is_sampled(key: str, fraction: float, seed: int, fresh: bool = False) -> bool:
    """Decide by the key alone, so every machine agrees and a larger fraction adds to a smaller.

    The `fresh` draw is independent of the other: it gives the final risk after a part was repaired.
    """
    return fraction >= 1 or draw(key, f"{seed}/{fresh}") < fraction * 2**64


def draw(key: str, salt: str) -> int:
    """Give a key a random 64-bit number, the same on every machine."""
    salted = f"{salt}/{key}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(salted, digest_size=8).digest())


def announce_cost(
    panel: Panel,
    images: int,
    of: int,
    claims_per_caption: float | None = None,
    on_cpu: bool = False,
) -> None:
    """Say what judging `images` of a set of `of` will cost, before any of it is spent."""
    claims = TYPICAL_CLAIMS if claims_per_caption is None else claims_per_caption
    part = f"{of:,}" if images == of else f"about {images:,} of {of:,}"
    message = (
        f"Judging {part} captions, about {round(images * claims):,} claims, "
        f"with {', '.join(judge.name for judge in panel.judges)}."
    )
    seconds = _cpu_seconds(panel, claims) * images if on_cpu else 0
    if seconds:
        message += f" That takes about {_duration(seconds)} on two CPU cores, less what is cached."
    if images == of and (seconds > _LONG_SECONDS or images > _MANY_IMAGES):
        message += " --judge-fraction judges a sample."
    log.info(message)


def _cpu_seconds(panel: Panel, claims: float) -> float:
    """Estimate the time for one image, or give 0 unless every judge has been timed."""
    seconds = 0.0
    for judge in panel.judges:
        cost = preset_of(judge).cpu_seconds
        if cost is None or judge.url:
            return 0
        seconds += cost[0] + cost[1] * claims
    return seconds


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
