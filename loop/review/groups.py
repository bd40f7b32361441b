"""The filters of a review: each finding, and each kind of offer, with the samples that it names."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from recap.audit.gallery import standing
from recap.audit.lora.findings import counted
from recap.loop.review.workbench import Workbench
from recap.sample import Reason, Sample
from recap.text.faults import FAULTS

Tone = Literal["CRITICAL", "WARNING", "INFO", "offer", "view"]

_WEIGHTS: dict[Tone, int] = {"CRITICAL": 1000, "WARNING": 10, "offer": 3, "INFO": 1, "view": 0}


@dataclass
class Group:
    id: str
    tone: Tone
    label: str  # on a sample's card
    message: str = ""  # about all of them
    advice: str = ""
    details: list[str] = field(default_factory=list)  # where it names no sample
    samples: dict[Sample, None] = field(default_factory=dict)

    @property
    def is_on_cards(self) -> bool:
        """Tell whether a card finds this out by itself."""
        return self.id in FAULTS or self.id == "rejected"


def groups_of(bench: Workbench) -> dict[str, Group]:
    """By id, gravest first."""
    groups: dict[str, Group] = {}

    def add(group: Group, samples: Iterable[Sample]) -> None:
        groups.setdefault(group.id, group).samples.update(dict.fromkeys(samples))

    for _, found in bench.lora.findings if bench.lora else ():
        assert bench.lora
        named = [bench.samples[k] for k in bench.lora.keys_of(found) if k in bench.samples]
        tone: Tone = found.severity if found.severity in ("CRITICAL", "WARNING") else "INFO"
        label, advice = found.kind.replace("_", " "), f"{found.effect} {found.action}"
        details = [] if named else list(found.details)
        add(Group(found.kind, tone, label, found.message, advice, details), named)
    for sample in bench.samples.values():
        if not bench.lora:
            add(Group("no_caption", "CRITICAL", "no caption"), [sample])
        if sample.verdicts and rejected_claims(sample):
            advice = "A judge does not see something that these captions name. Judges err: look."
            add(Group("rejected", "WARNING", "rejected claim", advice=advice), [sample])
        for reason in sample.findings:
            fault = FAULTS.get(reason.kind)
            label = fault.label if fault else reason.kind.replace("_", " ")
            advice = f"{fault.says.format('These captions')}" if fault else ""
            add(Group(reason.kind, "WARNING", label, advice=advice), [sample])
        for offer in bench.offers.get(sample, ()):
            add(Group(f"offer:{offer.title}", "offer", offer.title, offer.title), [sample])
    everything = bench.samples.values()
    add(Group("uncaptioned", "view", "no caption"), (s for s in everything if not s.caption))
    edited = (s for step in bench.steps if not step.declined for s in step.suggested)
    add(Group("edited", "view", "edited here"), (s for s in edited if s.key in bench.samples))
    for group in groups.values():
        group.message = group.message or f"{group.label}: {counted(len(group.samples), 'image')}"
    return dict(sorted(groups.items(), key=lambda item: -_WEIGHTS[item[1].tone]))


def worst_first(samples: Iterable[Sample], groups: Iterable[Group]) -> list[Sample]:
    """A finding about a few samples says more about each than one about most of them."""
    weights = Counter[Sample]()
    for group in groups:
        for sample in group.samples:
            weights[sample] += _WEIGHTS[group.tone] * (2 + (len(group.samples) < 10))
    return sorted(samples, key=lambda s: (bool(s.caption), -weights[s] - 5 * rejected_claims(s)))


def rejected_claims(sample: Sample) -> int:
    """Count the claims that a judge rejects, less those that the user has stood by."""
    judged = zip(sample.claims or (), *(sample.verdicts or {}).values(), strict=False)
    return sum(
        standing(verdicts) == "rejected" and Reason("unseen", claim.phrase) not in sample.declined
        for claim, *verdicts in judged
    )
