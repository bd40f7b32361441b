"""Captions that describe no image: stored refusals, error messages and other junk."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from recap.audit.lora.dataset import Dataset
from recap.audit.lora.findings import Finding, counted
from recap.text.faults import Fault, unusable_faults


def unusable_captions(dataset: Dataset, lead: tuple[str, ...]) -> Iterator[Finding]:
    """`lead` holds the triggers and class words."""
    names: dict[Fault, list[str]] = defaultdict(list)
    for name, entry in zip(dataset.names, dataset.entries, strict=True):
        if entry.caption and (fault := _first_fault(entry.caption, lead)):
            names[fault].append(name)
    for fault, files in names.items():
        yield Finding(
            "CRITICAL",
            fault.name,
            f"{counted(len(files), 'caption is', 'captions are')} no description ({fault.label})",
            "The image is learnt with words that say nothing about it.",
            "Ask for new captions in `recap review`.",
            files,
        )


@lru_cache(maxsize=1 << 14)  # a review audits the set again after each edit
def _first_fault(caption: str, lead: tuple[str, ...]) -> Fault | None:
    return next(iter(unusable_faults(caption, "lora", lead)), None)
