"""The repairs that need no model: those before the controller's work, and those after it."""

import time
from dataclasses import replace

import msgspec

from recap.audit.lora.checks import LoraAudit, audit_lora
from recap.audit.lora.words import find_term
from recap.data.folders import Entry
from recap.loop.edits.text import edit_text
from recap.loop.edits.triggers import fix_typos, place_triggers
from recap.loop.repairing.account import Account
from recap.loop.repairing.changes import BOM, Draft, drop_reason
from recap.loop.repairing.parts import Job, Part
from recap.settings.repair import RepairSettings


def open_job(part: Part, settings: RepairSettings) -> Job:
    draft = Draft(part.captions, part.permits)
    lora = lora_audit(part, draft, settings)
    concepts = part.folder.concepts if part.folder else []
    lead = lora.lead_words if lora else (*settings.trigger, *settings.class_word)
    keep = (*lead, *settings.fuse, *(concept.trigger for concept in concepts))
    dropped = {term.lower() for term in settings.drop}  # the user's word outranks an inference
    return Job(
        part, draft, lora, lead, tuple({t: None for t in keep if t and t.lower() not in dropped})
    )


def repair_text(job: Job, settings: RepairSettings, account: Account) -> None:
    started, draft = time.monotonic(), job.draft
    if job.lora:
        fix_typos(draft, job.lora.triggers)
    for entry in job.part.folder.entries if job.part.folder else ():
        if entry.has("bom") and entry.key in draft.captions and draft.allows(entry.key, [BOM]):
            draft.note(entry.key, BOM)
    for term in settings.drop:
        _drop(job, term, account)
    edits = [edit_text(caption, job.keep) for caption in draft.captions.values()]
    for key, (caption, reasons) in zip(list(draft.captions), edits, strict=True):
        if reasons:
            draft.change(key, caption, *map(str, reasons))
    account.add_work(1, len(draft), {"text": len(draft)}, time.monotonic() - started)


def finish_job(job: Job, settings: RepairSettings, account: Account) -> None:
    """Put the triggers in their places, and then make the suggestions."""
    draft = job.draft
    if job.lora and settings.rounds != 0:
        uses = job.lora.triggers
        questions, proposals = place_triggers(draft, uses, settings.class_word)
        account.questions += questions
        job.proposals += proposals
    suggested: dict[str, str] = {}
    for key, propose in job.proposals:
        before = suggested.get(key, draft.captions[key])
        after, reasons = propose(before)
        if draft.suggest(key, before, after, reasons):
            suggested[key] = after


def lora_audit(part: Part, draft: Draft, settings: RepairSettings) -> LoraAudit | None:
    """The LoRA checks of the part as the draft has it, where they apply and there are captions."""
    if part.folder:
        entries = [_as_drafted(entry, draft) for entry in part.folder.entries]
        if not any(entry.caption is not None for entry in entries):
            return None
        folder = replace(part.folder, entries=entries)
        return audit_lora(folder, settings, part.name, settings.encoder)
    rows = [
        (key, caption) for key, caption in draft.captions.items() if caption and settings.trigger
    ]
    return audit_lora(rows, settings, part.name, settings.encoder) if rows else None


def _as_drafted(entry: Entry, draft: Draft) -> Entry:
    if entry.key not in draft:
        return entry
    return msgspec.structs.replace(
        entry,
        caption=draft.captions[entry.key],
        source=entry.source or entry.image,
        problems=tuple(problem for problem in entry.problems if problem.kind != "bom"),
    )


def _drop(job: Job, term: str, account: Account) -> None:
    from recap.loop.edits.claims import remove_term  # its parser takes a moment to load

    dropped = account.dropped.setdefault(term, [0, 0])
    hint = max(term.lower().replace("_", " ").split(), key=len)
    for key, caption in list(job.draft.captions.items()):
        if hint in caption.lower() and (
            find_term(caption, term) or not any(map(str.isalnum, term))
        ):
            job.draft.change(key, remove_term(caption, term, job.keep), drop_reason(term))
            dropped[0] += job.draft.captions[key] != caption
            dropped[1] += bool(find_term(job.draft.captions[key], term))
