"""Decoys: claims that are very likely false of any image, mixed in to test a judge."""

import random
from collections.abc import Callable, Sequence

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


def decoys_for(
    key: str,
    caption: str,
    claims: Sequence[Claim],
    count: int,
    question: Callable[[Claim], str | None],
) -> list[Claim]:
    """Pick decoys that a judge has a `question` for, the same each time and none in the caption.

    A judge with nothing to check in the caption gets none, so that it need not look at the image.
    """
    if caption and not any(map(question, claims)):
        return []
    said = caption.casefold()
    shuffled = random.Random(key.encode(errors="surrogatepass")).sample(DECOYS, len(DECOYS))
    fit = (d for d in shuffled if question(d) and (d.noun or d.text).casefold() not in said)
    return sorted(fit, key=lambda decoy: decoy.type != "object")[:count]
