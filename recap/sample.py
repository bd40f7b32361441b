"""The caption record: one caption with its image, origin, claims, verdicts and changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from recap.audit.claims.claim import Claim
    from recap.audit.judges.panel import JudgeSpec
    from recap.audit.judges.verdict import Verdict

Read = Callable[[], bytes]
ChangeKind = Literal["text", "claims", "selection", "rewrite", "recaption"]


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a caption is changed or flagged. Code compares `kind` and `subject`, never `text`."""

    kind: str  # such as "frame", "unseen" or "drop"
    subject: str = ""  # the claim or term that it is about
    text: str = field(default="", compare=False, kw_only=True)  # for people

    def __str__(self) -> str:
        return self.text or f"{self.kind} {self.subject}".strip()


NO_CAPTION = Reason("no_caption", text="no caption")


@dataclass(frozen=True, slots=True)
class Change:
    """One step from one wording of a caption to the next."""

    kind: ChangeKind
    before: str
    after: str
    reasons: tuple[Reason, ...]
    round: int = 1


@dataclass(frozen=True, slots=True)
class Suggestion:
    """One change that is left to the user. `edit` makes it on any wording of the caption."""

    reason: Reason
    edit: Callable[[str], str]


@dataclass(slots=True, eq=False)
class Sample:
    """A source makes it, each stage of the pipeline adds to it, and a source writes it back."""

    key: str  # valid Unicode, and unique in its part
    caption: str = ""  # as it now stands
    image: Read | None = None

    # Where it came from
    original: str | None = None  # the input's caption; None if it had none
    file: str | None = None  # the image's name in its folder
    fields: Mapping[str, Read] | None = None  # all that travels with it into a shard
    stored_key: str | None = None  # as a shard spells it, where that is not `key`
    error: str | None = None  # why it cannot be read, captioned or written

    # What may be done to it
    generated: bool = False  # recap writes this caption; the user's own are changed with care
    lead: tuple[str, ...] = ()  # terms that go before a generated caption
    keep: tuple[str, ...] = ()  # terms that survive every repair and claim nothing
    declined: frozenset[Reason] = frozenset()  # changes that the user took back before
    retry: int = 0  # of --retry-failed, which needs other seeds than those that failed

    # What was done to it
    notes: tuple[str, ...] = ()  # what the model's reply needed
    changes: tuple[Change, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    withheld: bool = False  # a change was not made, because the user had declined it

    # What was measured
    claims: "list[Claim] | None" = None  # of the caption's window; None if they were not counted
    verdicts: "Mapping[JudgeSpec, list[Verdict]] | None" = None  # each judge's, claim by claim
    match: float | None = None  # how well the whole caption fits its image
    coverage: float | None = None  # the share of the image's prominent things that it names
    left_out: tuple[str, ...] = ()  # the prominent things that it does not name
    findings: tuple[Reason, ...] = ()  # what checks of the whole set say about this one

    @property
    def first_caption(self) -> str:
        """The caption before any change."""
        return self.changes[0].before if self.changes else self.caption

    def allows(self, *reasons: Reason) -> bool:
        """Tell whether the user would want a change for these reasons, and note it if not."""
        allowed = self.declined.isdisjoint(reasons)
        self.withheld |= not allowed
        return allowed

    def change(self, kind: ChangeKind, caption: str, *reasons: Reason, round: int = 1) -> bool:
        """Change the caption, unless that changes nothing, leaves nothing, or was declined."""
        if caption == self.caption or not caption.strip() or not self.allows(*reasons):
            return False
        self.changes += (Change(kind, self.caption, caption, reasons, round),)
        self.caption = caption
        return True

    def suggest(self, reason: Reason, edit: Callable[[str], str]) -> None:
        """Offer a change, unless it was declined or is on offer already."""
        if self.allows(reason) and all(reason != other.reason for other in self.suggestions):
            self.suggestions += (Suggestion(reason, edit),)
