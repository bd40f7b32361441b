"""Stops a run in which the model, and not the odd sample, is at fault."""

from collections import Counter, deque

from recap.errors import RunError

WINDOW = 200
FEWEST_TO_STOP_EARLY = 16


class ErrorBudget:
    def __init__(self) -> None:
        self._recent: deque[str | None] = deque(maxlen=WINDOW)

    def record(self, failure: str | None) -> None:
        self._recent.append(failure)
        if failure:
            self.check(FEWEST_TO_STOP_EARLY)

    def check(self, fewest_failures: int = 3) -> None:
        """Raise if most of the latest samples failed."""
        causes = Counter(filter(None, self._recent))
        if causes.total() >= fewest_failures and 2 * causes.total() > len(self._recent):
            raise RunError(
                f"Stopped because {causes.total()} of the last {len(self._recent)} images got no "
                f"usable caption, most often since {causes.most_common(1)[0][0]}. "
                "Finished work is saved."
            )
