"""Stops a run in which the model, and not the odd sample, is at fault."""

from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from itertools import chain

from recap.errors import RunError

WINDOW = 200
FEWEST_TO_STOP_EARLY = 16


class ErrorBudget:
    """Outcomes count in the order of asking, since a rejection comes back before any caption."""

    def __init__(self, share: float = 0.5) -> None:
        self.share = share
        self._recent: deque[str | None] = deque(maxlen=WINDOW)
        self._asked: OrderedDict[object, list[str | None] | None] = OrderedDict()

    def begin(self, sample: object) -> None:
        self._asked[sample] = None

    def end(self, sample: object, *outcome: str | None) -> None:
        """The failure, or None for a success, or nothing if it does not count."""
        self._asked[sample] = list(outcome)
        while self._asked and (first := next(iter(self._asked.items())))[1] is not None:
            del self._asked[first[0]]
            self._recent += first[1]
            if any(first[1]):
                self._check(self._recent, FEWEST_TO_STOP_EARLY)

    def check_all(self) -> None:
        """Before a shard that mostly failed is written: every outcome counts at once."""
        self._check([*self._recent, *chain.from_iterable(filter(None, self._asked.values()))], 3)

    def _check(self, outcomes: Sequence[str | None], fewest_failures: int) -> None:
        causes = Counter(filter(None, outcomes))
        if causes.total() >= fewest_failures and causes.total() > self.share * len(outcomes):
            raise RunError(
                f"Stopped because {causes.total()} of the last {len(outcomes)} images got no "
                f"usable caption, most often since {causes.most_common(1)[0][0]}. "
                "Finished work is saved, and --error-budget sets the share that may fail."
            )
