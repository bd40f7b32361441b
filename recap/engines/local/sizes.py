"""How much the in-process engine does at once. It imports no torch."""

from dataclasses import dataclass


@dataclass
class BatchSizes:
    """Sizes that shrink when memory runs out, and stay so when the model is loaded again."""

    capacity: int
    replies: int
    questions: int = 48
