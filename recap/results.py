"""The keys of what each public function returns, for editors and type checkers."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]


class TargetResult(TypedDict):
    """One figure beside its target."""

    figure: str
    value: float | None
    interval: list[float] | None
    n: int
    target: float | None
    bound: Literal["at_most", "at_least"]
    reference: float | None
    status: Literal["met", "missed", "undecided", "informs"]
    doubt: str | None
    reading: str


class _Headed(TypedDict):
    headline: str
    decision: Literal["train", "look", "wait", "fix"]


class _Figures(_Headed):
    format: str
    signature: str
    profile: str
    verdicts: list[TargetResult]
    surface: Json
    claims: Json | None
    shards: list[Json]


class _LoraChecks(TypedDict, total=False):
    meta: Json
    pairing: Json
    trigger: Json
    df: Json
    redundancy: Json
    distribution: Json
    interpretation: Json
    summary: Json
    trainer: Json
    fixes: list[Json]


class AuditReport(_Figures, _LoraChecks):
    """With `compare`, it has `comparison`, and each set's own report is in `compare`."""

    sweep: list[Json]
    input: Json
    match: NotRequired[Json]
    gallery: NotRequired[Json]
    comparison: NotRequired[Json]
    compare: NotRequired[list["AuditReport"]]


class RunReport(_Figures):
    """While other ranks have work it has only `rank`, and with nothing to caption it is empty."""

    run: Json
    loop: Json
    lora: NotRequired[Json]
    rank: NotRequired[Json]


class CaptionChange(TypedDict):
    key: str
    before: str | None
    after: str
    reasons: list[str]


class Side(TypedDict):
    """A set's figures before a repair, or after it."""

    surface: Json
    claims: Json | None
    lora: Json | None
    verdicts: list[TargetResult]


class RepairReport(_Headed):
    """While other ranks have work it has only `rank`."""

    format: int
    inputs: list[str]
    out: str | None
    written: bool
    plan: str | None
    profile: str
    captioner: str | None
    steering_judge: str | None
    changed: int
    reasons: dict[str, int]
    changes: list[CaptionChange]
    suggestions: list[CaptionChange]
    withheld: list[str]
    skipped: dict[str, str]
    bad_records: int
    failed: int
    questions: list[str]
    unmended: list[str]
    remembered: Json | None
    before: Side
    after: Side
    loop: Json
    stages: dict[str, Json]
    fused: Json
    dropped: dict[str, dict[str, int]]
    stale_caches: list[str]
    records: list[Json]
    page: str | None
    missed: list[str]
    exit_code: int
    captions: Any  # only for captions in memory: the same kind of object, repaired
    rank: NotRequired[Json]


class DroppedSample(TypedDict):
    input: str
    key: str
    reason: str
    caption: str | None


class FilterReport(TypedDict):
    """While other ranks have work it has only `rank`."""

    format: str
    inputs: list[str]
    out: str | None
    profile: str
    samples: int
    kept: int
    reasons: dict[str, int]
    dropped: list[DroppedSample]
    records: list[str]
    exit_code: int
    captions: Any  # only for captions in memory: the same kind of object, filtered
    rank: NotRequired[Json]


class StatusReport(_Headed):
    format: str
    command: Literal["run", "repair", "filter"]
    output: str
    model: str | None
    finished: bool
    partial: bool
    shards: dict[str, int]
    workers: int
    samples: int
    total_samples: int | None
    samples_a_second: float
    hours_left: float | None
    errors: dict[str, int]
    error_examples: list[dict[str, str]]
    unreadable_shards: dict[str, str]
    audited_shards: int
    audit: Json
