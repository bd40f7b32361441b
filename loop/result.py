"""What the pipeline gives for a part. The results of parts merge into that of the whole input."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recap.audit.surface.stats import SurfaceStats
from recap.loop.control.rounds import Round, Trace, merge_rounds

if TYPE_CHECKING:
    from recap.audit.gallery import Gallery
    from recap.audit.judges.fused import TermDiagnosis
    from recap.audit.judges.tally import ClaimTally
    from recap.loop.state.repair_records import NetChange

MOST_EXAMPLES = 100  # of errors, and of what could not be mended
Json = dict[str, Any]


@dataclass
class Result:
    """Every command fills the fields that its stages know of. A `first_` field is before repair."""

    # The input
    samples: int = 0
    input_samples: dict[str, int] = field(default_factory=dict)  # by part; more in a trial
    errors: dict[str, int] = field(default_factory=dict)  # samples, by cause
    unreadable: int = 0  # of those samples, the ones that no model could have helped
    error_examples: list[dict[str, str]] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    caption_fields: set[str] = field(default_factory=set)
    fields: set[str] = field(default_factory=set)  # that a run's samples bring into their shards

    # Measures
    stats: dict[int, SurfaceStats] = field(default_factory=dict)  # by budget
    first_stats: SurfaceStats | None = None
    shards: list[Json] = field(default_factory=list)  # each shard's own figures
    tally: "ClaimTally | None" = None
    first_tally: "ClaimTally | None" = None
    steered_tally: "ClaimTally | None" = None  # by the judges that `first_tally` of a run goes by
    lora: Json | None = None
    first_lora: Json | None = None
    remembered: Json | None = None  # the folder's earlier decisions
    fused: "dict[str, TermDiagnosis]" = field(default_factory=dict)
    matches: Json = field(default_factory=dict)  # captions scored, and those of another image
    gallery: "Gallery | None" = None
    tables: dict[str, list[bytes]] = field(default_factory=dict)  # rows in Parquet, by table

    # The loop
    captioner: str | None = None
    steering: str | None = None
    notes: set[str] = field(default_factory=set)
    stopped: dict[str, int] = field(default_factory=dict)  # parts, by reason
    rounds: list[Round] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)
    stages: dict[str, Json] = field(default_factory=dict)  # what each cost
    drawn: dict[str, dict[str, str]] = field(default_factory=dict)  # captions, by part and key

    # What became of the user's captions
    changed: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    changes: "list[NetChange]" = field(default_factory=list)
    suggestions: "list[NetChange]" = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # why, by key
    questions: list[str] = field(default_factory=list)
    dropped: dict[str, dict[str, int]] = field(default_factory=dict)  # by term
    unmended: list[str] = field(default_factory=list)
    stale_caches: list[str] = field(default_factory=list)
    records: list[Json] = field(default_factory=list)

    def merge(self, other: "Result") -> "Result":
        """Add another part's result, which must not be used afterwards."""
        self.rounds = merge_rounds(self.rounds, other.rounds)
        for name in vars(self).keys() - {"rounds"}:
            setattr(self, name, merged(getattr(self, name), getattr(other, name)))
        del self.error_examples[MOST_EXAMPLES:], self.unmended[MOST_EXAMPLES:]
        return self

    def commonest_errors(self) -> dict[str, int]:
        return dict(Counter(self.errors).most_common())

    def loop_figures(self) -> Json:
        return {"stopped": self.stopped, "rounds": self.rounds, "trace": self.trace.means()}

    def stage_figures(self) -> Json:
        """Give each stage's time, rate and tokens."""
        figures = {}
        for name, spent in self.stages.items():
            counts = {kind: count for kind, count in spent.items() if kind != "busy"}
            seconds = busy_seconds(spent)
            rate = round(spent["images"] / seconds, 3) if seconds else None
            figures[name] = {"seconds": round(seconds, 2), "images_a_second": rate, **counts}
        return figures


def busy_seconds(spent: Json) -> float:
    """Give how long some part was in a stage. Parts overlap, so their times do not just add up."""
    seconds = latest = 0.0
    for start, end in sorted(map(tuple, spent["busy"])):
        seconds, latest = seconds + max(0, end - max(start, latest)), max(latest, end)
    return seconds


def merged(mine: Any, theirs: Any) -> Any:
    """Add two values: numbers sum, collections join, and of two names the first stays."""
    if mine is None or theirs is None:
        return theirs if mine is None else mine
    if isinstance(mine, dict):
        for key, value in theirs.items():
            mine[key] = merged(mine.get(key), value)
    elif isinstance(mine, set):
        mine |= theirs
    elif isinstance(mine, int | list):
        mine += theirs
    elif hasattr(mine, "merge"):
        mine.merge(theirs)
    return mine
