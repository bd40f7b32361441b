"""The repairs of a user's captions that need no model: before the controller's work, and after."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from recap.audit.lora.checks import LoraAudit, audit_lora
from recap.audit.surface.flags import flag_captions
from recap.data.folders import Entry, Folder
from recap.loop.edits.text import edit_text
from recap.loop.edits.triggers import fix_typos, place_triggers
from recap.loop.state.repair_records import NetChange
from recap.sample import Change, Reason, Sample
from recap.settings.repair import RepairSettings
from recap.text.faults import FAULTS

BOM = Reason("bom", text="byte-order mark")


def lora_audit(
    samples: Sequence[Sample], folder: Folder | None, label: str, settings: RepairSettings
) -> LoraAudit | None:
    """Run the LoRA checks on the captions as they now stand, if it is a folder or has a trigger."""
    if folder:
        changed = {sample.key: sample.caption for sample in samples if sample.changes}
        entries = [_rewritten(e, changed[e.key]) if e.key in changed else e for e in folder.entries]
        if not any(entry.caption is not None for entry in entries):
            return None
        return audit_lora(replace(folder, entries=entries), settings, label, settings.encoder)
    rows = [(s.key, s.caption) for s in samples if s.caption] if settings.trigger else []
    return audit_lora(rows, settings, label, settings.encoder) if rows else None


def lora_figures(audit: LoraAudit) -> dict[str, Any]:
    """Give what a run or a repair reports of the LoRA checks."""
    fixes = [fix for fix in audit.report["fixes"] if fix["severity"] != "INFO"]
    fused = {
        row.thing: {"share": row.df_ratio, "severity": row.severity}
        for row in reversed(audit.terms)
        if row.needs_fixing
    }
    return {**audit.report["summary"], "fixes": fixes, "fused": dict(reversed(fused.items()))}


def protect(
    samples: Sequence[Sample],
    folder: Folder | None,
    lora: LoraAudit | None,
    settings: RepairSettings,
) -> tuple[str, ...]:
    """Give each sample the terms that survive every repair. Returns triggers and class words."""
    lead = lora.lead_words if lora else (*settings.trigger, *settings.class_word)
    terms = (*lead, *settings.fuse, *(c.trigger for c in (folder.concepts if folder else ())))
    # The user's word outranks an inference.
    unwanted = {
        term.lower() for term in (*settings.drop, *settings.omit, *dict(settings.replacements))
    }
    keep = tuple({term: None for term in terms if term and term.lower() not in unwanted})
    for sample in samples:
        sample.keep = keep
    return lead


def tidy(
    samples: Sequence[Sample],
    folder: Folder | None,
    lora: LoraAudit | None,
    settings: RepairSettings,
) -> dict[str, dict[str, int]]:
    """Mend triggers' spelling, drop and replace terms, and repair the text.

    Returns, for each dropped term, how many captions it left and how many it is still in.
    """
    if lora:
        fix_typos({sample.key: sample for sample in samples}, lora.triggers)
    for sample in samples if folder else ():
        if folder and folder.by_key[sample.key].has("bom") and sample.allows(BOM):
            sample.changes += (Change("text", sample.caption, sample.caption, (BOM,)),)
    dropped = {term: _drop(samples, term) for term in (*settings.drop, *settings.omit)}
    for old, new in settings.replacements:
        _replace(samples, old, new)
    for sample in _with_fixable_faults(samples, settings.budget):
        caption, reasons = edit_text(sample.caption, sample.keep)
        if reasons:
            sample.change("text", caption, *reasons)
    return dropped


def finish(
    samples: Sequence[Sample], lora: LoraAudit | None, settings: RepairSettings
) -> list[str]:
    """Put the triggers in their places, and take the suggestions if asked. Returns questions."""
    questions = []
    if lora and settings.rounds != 0:
        by_key = {sample.key: sample for sample in samples}
        questions = place_triggers(by_key, lora.triggers, settings.class_word)
    for sample in samples if settings.accept else ():
        for suggestion in sample.suggestions:
            sample.change("claims", suggestion.edit(sample.caption), suggestion.reason)
        sample.suggestions = ()
    return [] if settings.accept and len(settings.trigger) < 2 else questions


def offers(sample: Sample) -> Iterator[NetChange]:
    """Word a sample's suggestions, each on top of those before it."""
    before = sample.caption
    for suggestion in sample.suggestions:
        if (after := suggestion.edit(before)) != before and after.strip():
            yield NetChange(sample.key, before, after, (suggestion.reason,))
            before = after


def _with_fixable_faults(samples: Sequence[Sample], budget: int) -> Iterator[Sample]:
    """Pick the captions that a text repair may change, which is much faster for all at once."""
    if samples:
        flags = flag_captions([sample.caption for sample in samples], budget, samples[0].keep)
        fixable = [flags[fault.name] for fault in FAULTS.values() if fault.fix]
        yield from compress(samples, np.logical_or.reduce(fixable).tolist())


def _rewritten(entry: Entry, caption: str) -> Entry:
    return msgspec.structs.replace(
        entry,
        caption=caption,
        source=entry.source or entry.image,
        problems=tuple(problem for problem in entry.problems if problem.kind != "bom"),
    )


def _drop(samples: Sequence[Sample], term: str) -> dict[str, int]:
    from recap.loop.edits.terms import find_mentions, remove_term  # its parser is slow to load

    counts, reason = {"from": 0, "still_in": 0}, Reason("drop", term, text=f"--drop {term}")
    for sample in samples:
        if find_mentions(sample.caption, term):
            shorter = remove_term(sample.caption, term, sample.keep)
            counts["from"] += sample.change("text", shorter, reason)
            counts["still_in"] += bool(find_mentions(sample.caption, term))
    return counts


def _replace(samples: Sequence[Sample], old: str, new: str) -> None:
    from recap.loop.edits.terms import replace_words

    reason = Reason("replace", f"{old}={new}", text=f"--replace {old}={new}")
    for sample in samples:
        sample.change("text", replace_words(sample.caption, old, new), reason)
