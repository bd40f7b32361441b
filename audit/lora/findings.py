"""Something that a check found: what it is, what it does to training, and what to do."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["CRITICAL", "WARNING", "INFO", "INTENDED", "EXPECTED"]
RANK = {"CRITICAL": 0, "WARNING": 1, "INFO": 2, "INTENDED": 3, "EXPECTED": 4}


@dataclass(frozen=True)
class Finding:
    severity: Severity
    kind: str
    """A stable name, for scripts."""
    message: str
    effect: str
    action: str
    details: Sequence[str] = ()
    files: Sequence[str] | None = None
    """The names of the samples that it is about, where `details` says more than those."""


@dataclass(frozen=True)
class Check:
    """The result of one check."""

    figures: dict[str, Any]
    findings: list[Finding]

    def report(self) -> dict[str, Any]:
        findings = [[f.severity, f.message, list(f.details)] for f in self.findings]
        return self.figures | {"findings": findings}


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: `1 image has`, `2 images have`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Iterable[str], most: int, total: int | None = None) -> str:
    """The first few names, and how many of the total are left out."""
    names = list(names)
    left_out = (total or len(names)) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {left_out:,} more" if left_out else "")


def option(flag: str, value: str) -> str:
    """A flag with its value, to paste into any shell. A value that one would act on is left out."""
    if re.fullmatch(r"\w[\w-]*", value):
        return f"{flag} {value}"
    return f'{flag} "{value}"' if re.fullmatch(r"[\w ',.:()\[\]-]+", value) else f"{flag} ..."
