"""Ratios over captions, with bootstrap intervals, from counts that merge in flat memory."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

# How many captions had each row of counts, as {"12,3": 40}. That is all a bootstrap needs.
Histogram = dict[str, int]

RESAMPLES = 2000


def record(histogram: Histogram, counts: Iterable[int]) -> None:
    row = ",".join(map(str, counts))
    histogram[row] = histogram.get(row, 0) + 1


def absorb(histogram: Histogram, other: Histogram) -> None:
    for row, captions in other.items():
        histogram[row] = histogram.get(row, 0) + captions


def total(histogram: Histogram, column: int) -> int:
    return sum(int(row.split(",")[column]) * captions for row, captions in histogram.items())


def ratio(
    name: str, histogram: Histogram, parts: Callable[[Sequence[int]], tuple[float, float]]
) -> dict[str, float | list[float] | None]:
    """`name` and `name_ci`. `parts` gives the numerator and denominator of one caption's row."""
    cells: dict[tuple[float, float], int] = {}
    for row, captions in histogram.items():
        cell = parts([int(count) for count in row.split(",")])
        cells[cell] = cells.get(cell, 0) + captions
    counted = sorted(cell for cell in cells if cell[1])
    if not counted:
        return {name: None, f"{name}_ci": None}
    pairs = np.array(counted, dtype=float)
    weights = np.array([cells[cell] for cell in counted])
    numerator, denominator = weights @ pairs
    figures = {name: round(float(numerator / denominator), 6), f"{name}_ci": None}
    if weights.sum() < 2:
        return {**figures}
    draws = np.random.default_rng(0).multinomial(weights.sum(), weights / weights.sum(), RESAMPLES)
    resampled = draws @ pairs
    interval = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return {**figures, f"{name}_ci": interval.round(6).tolist()}
