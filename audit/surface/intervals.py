"""95% intervals for shares and for figures with a standard error."""

Z = 1.959964
_POISSON_LOW = (0.0, 0.0253, 0.2422, 0.6187)  # exact lower bounds for 0 to 3 hits


def wilson(hits: int, n: int) -> list[float]:
    """Wilson's interval, but exact below for a few hits, where his is too narrow."""
    share, weight = hits / n, Z**2 / n
    middle = (share + weight / 2) / (1 + weight)
    reach = Z * (share * (1 - share) / n + weight / (4 * n)) ** 0.5 / (1 + weight)
    low = _POISSON_LOW[hits] / n if hits < len(_POISSON_LOW) else middle - reach
    return [low, middle + reach if hits < n else 1.0]


def around(value: float | None, error: float | None) -> list[float] | None:
    """The interval of a figure that lies between 0 and 1."""
    if value is None or error is None:
        return None
    return [max(value - Z * error, 0.0), min(value + Z * error, 1.0)]
