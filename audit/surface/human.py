"""What human-written descriptions score at a given size and window length."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np


def human_figure(figure: str, n: int, window_units: float) -> float | None:
    """Read off configs/human_reference.json, which ends at 500 captions and 124 units."""
    table = _table()
    if figure in table["by_length_and_size"]:
        rows = table["by_length_and_size"][figure]
        by_length = [np.interp(np.log(n), np.log(table["sizes"]), row) for row in rows]
    elif (by_length := table["by_length"].get(figure)) is None:
        return None
    return float(np.interp(np.log(window_units), np.log(table["lengths"]), by_length))


def covers(window_units: float) -> bool:
    """Whether the reference goes as far as windows of this mean length."""
    lengths = _table()["lengths"]
    return bool(0.5 * lengths[0] <= window_units <= 1.05 * lengths[-1])


@cache
def _table() -> dict[str, Any]:
    return dict(json.loads((files("recap.configs") / "human_reference.json").read_bytes()))
