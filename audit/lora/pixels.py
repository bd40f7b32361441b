"""What the pixels of a set show with no model: a plain backdrop, a fixed mark, and copies."""

import colorsys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

Array = NDArray[Any]

SIDE = 320  # of the pictures as they are laid over each other
_PLAIN_RIM = 0.7  # the share of a picture's rim that has one colour, if its backdrop is plain
_SAME_COLOUR = 22  # in levels of 255
_CELL = 8
_CROPS = [(0.0, 0.0, 0.0)] + [  # the share cut from the left, from the top, and in all
    (cut * left, cut * top, cut)
    for cut in (0.06, 0.12, 0.18, 0.25)
    for left in (0, 0.5, 1)
    for top in (0, 0.5, 1)
]
_ALIKE, _BY_CHANCE = 0.05, 0.2  # how well pictures agree where a mark is; more, among a few
_HUES = {15: "red", 42: "orange", 68: "yellow", 165: "green", 200: "teal", 255: "blue"}
_HUES |= {295: "purple", 345: "pink", 360: "red"}


class Mark(NamedTuple):
    holders: list[int]
    place: str  # such as "bottom right"
    strength: float


def backdrop_colour(picture: Image.Image) -> str | None:
    """Name the colour of a picture's backdrop, if that is plain."""
    small = np.asarray(picture.resize((48, 48), Image.Resampling.NEAREST), np.int16)
    rim = np.concatenate(
        [part.reshape(-1, 3) for part in (small[1:4], small[:, 1:4], small[:, -4:-1])]
    )
    usual = np.median(rim, axis=0)
    rim_share, share = (
        (np.abs(p - usual).max(axis=-1) <= _SAME_COLOUR).mean() for p in (rim, small)
    )
    if rim_share < _PLAIN_RIM or share == 1:  # a blank picture is the backdrop of nothing
        return None
    hue, saturation, value = colorsys.rgb_to_hsv(*usual / 255)
    if value < 0.15 or saturation < 0.12:
        return "black" if value < 0.2 else "white" if value > 0.88 else "gray"
    name = next(name for limit, name in _HUES.items() if 360 * hue <= limit)
    if name == "orange" and (value < 0.65 or saturation < 0.35):
        return "brown" if value < 0.65 else "beige"
    return "pink" if name == "red" and saturation < 0.45 and value > 0.7 else name


def fixed_mark(pictures: Sequence[Image.Image]) -> Mark | None:
    """Find fine detail that many pictures have in one place, as a watermark or a border is.

    The pictures are laid over each other in several ways, since their shapes may differ.
    """
    grays = [picture.convert("L") for picture in pictures]
    stretched = [_detail(gray.resize((SIDE, SIDE))) for gray in grays]
    marks = [_mark_in(np.array(stretched))]
    if len({round(gray.width / gray.height, 1) for gray in grays}) > 1:
        for sides in zip(*((max(g.size), min(g.size), g.width) for g in grays), strict=True):
            scaled = [_detail(_scaled(g, SIDE / n)) for g, n in zip(grays, sides, strict=True)]
            for anchor in ((0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5), (1, 0.5)):
                marks.append(_mark_in(np.array([_anchored(each, *anchor) for each in scaled])))
    best = max(marks, key=lambda mark: mark.strength)
    return best if best.strength >= _ALIKE + _BY_CHANCE / len(grays) else None


def _scaled(gray: Image.Image, by: float) -> Image.Image:
    width, height = (min(max(round(side * by), 1), 4 * SIDE) for side in gray.size)
    return gray.resize((width, height))


def _detail(gray: Image.Image) -> Array:
    """1 where a pixel is clearly lighter than those around it, -1 where it is darker, else 0."""
    lift = np.asarray(gray, np.int16) - np.asarray(gray.filter(ImageFilter.BoxBlur(2)), np.int16)
    return (lift > 3).astype(np.int8) - (lift < -3)


def _anchored(detail: Array, down: float, across: float) -> Array:
    """Pad or crop to a square, keeping one corner, edge or the centre in place."""
    padded = np.pad(detail, SIDE)
    top, left = (
        SIDE + round(anchor * (length - SIDE))
        for anchor, length in zip((down, across), detail.shape, strict=True)
    )
    return padded[top : top + SIDE, left : left + SIDE]


def _mark_in(details: Array) -> Mark:
    """Find the window of 2 by 3 cells in which the pictures agree best, pair by pair."""
    count, total = len(details), details.sum(axis=0, dtype=np.int32)
    agreement = (total**2 - np.abs(details).sum(axis=0)) / (count * (count - 1))
    cells = agreement.reshape(SIDE // _CELL, _CELL, -1, _CELL).mean(axis=(1, 3))
    windows = np.lib.stride_tricks.sliding_window_view(cells, (2, 3)).mean(axis=(2, 3))
    row, column = np.unravel_index(windows.argmax(), windows.shape)
    there = np.s_[..., row * _CELL : (row + 2) * _CELL, column * _CELL : (column + 3) * _CELL]
    fits = (details[there] * (total[there] - details[there])).mean(axis=(1, 2))
    down = ("top", "", "bottom")[3 * row // len(windows)]
    across = ("left", "", "right")[3 * column // windows.shape[1]]
    holders = np.flatnonzero(fits >= 0.25 * np.quantile(fits, 0.75)).tolist()
    return Mark(holders, f"{down} {across}".strip() or "middle", float(windows.max()))


def likeness(one: Image.Image, other: Image.Image) -> float:
    """Correlate two small gray pictures, at the best crop and mirroring of either."""
    best = 0.0
    for whole, part in ((one, other), (other, one)):
        targets = np.array([outline(part), outline(ImageOps.mirror(part))])
        width, height = whole.size
        for left, top, cut in _CROPS:
            box = left * width, top * height, (1 - cut + left) * width, (1 - cut + top) * height
            best = max(best, float((targets @ outline(whole, box)).max()))
    return best


def outline(gray: Image.Image, box: tuple[float, float, float, float] | None = None) -> Array:
    """Give the slopes of a tiny copy of a picture, as a unit vector. A blank one gives zeros."""
    tiny = np.asarray(gray.resize((20, 20), Image.Resampling.BILINEAR, box), np.float32)
    slopes = np.concatenate([np.diff(tiny, axis=0).ravel(), np.diff(tiny, axis=1).ravel()])
    return np.asarray(slopes / max(float(np.linalg.norm(slopes)), 1.0))
