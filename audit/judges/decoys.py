"""Decoys: claims that are very likely false of any image, mixed in to test a judge."""

import random
from collections.abc import Callable

from recap.audit.claims.claim import Claim

# Rare, and unlike each other, so that a set on any one subject makes few of them true.
_THINGS = (
    "a walrus, an accordion, a bulldozer, a flamingo, a submarine, an armadillo, a pineapple, "
    "a typewriter, a porcupine, a saxophone, an igloo, a lawn mower, a kangaroo, a chainsaw, "
    "a hot air balloon, a lobster, a sewing machine, a rhinoceros, a tuba, a forklift, "
    "a zebra, a giraffe, a parking meter, a toaster, a snowboard, a fire hydrant, an elephant, "
    "a toothbrush"
)
_TEXTS = ("QUIVZORK 739", "Jyxwup Blvgh", "ZWOMFY 4816")

DECOYS = (
    *(
        Claim("object", name, name, (0, 0), phrase, noun=name.split()[-1])
        for phrase in _THINGS.split(", ")
        for name in [phrase.partition(" ")[2]]
    ),
    *(Claim("text", text, "text", (0, 0), f'the text "{text}"') for text in _TEXTS),
)


def decoys_for(key: str, caption: str, count: int, fits: Callable[[Claim], bool]) -> list[Claim]:
    """Pick decoys for one image, the same each time, and none that its caption names."""
    said = caption.casefold()
    unsaid = [d for d in DECOYS if (d.noun or d.text).casefold() not in said and fits(d)]
    draw = random.Random(key.encode(errors="surrogatepass"))
    return draw.sample(unsaid, min(count, len(unsaid)))
