"""`recap repair`: audit a caption set, repair what the audit finds, and audit it again."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from recap.audit.surface.pools import load_pools
from recap.audit.targets import choose_profile
from recap.data.folders import Folder
from recap.data.inputs import Inputs, expand, is_tar, names_of
from recap.errors import UsageError
from recap.loop.repairing.account import Account
from recap.loop.repairing.changes import Change
from recap.loop.repairing.copies import copy_paths
from recap.loop.repairing.folder_part import folder_part, read_set
from recap.loop.repairing.history import History
from recap.loop.repairing.parts import Job, Part
from recap.loop.repairing.plans import Plan, apply_plan, check_plan_path, load_plan, save_plan
from recap.loop.repairing.treatment import finish_job, lora_audit, open_job, repair_text
from recap.settings.base import load_settings
from recap.settings.repair import RepairSettings


def repair(inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Repair folders in place, or any input into a copy, and return the account.

    `options` are the flags of `recap repair`, with underscores: `repair("set", dry_run=True)`.
    """
    settings = load_settings(RepairSettings, options)
    settings.check()
    paths = expand(inputs)
    if not paths:
        raise UsageError("Name a folder, a shard or a file of captions.")
    folders = {path: read_set(path, settings) for path in paths if path.is_dir()}
    if settings.writes and not settings.out and len(folders) < len(paths):
        other = next(path for path in paths if path not in folders)
        raise UsageError(f"Only a folder is repaired in place: give --out for a copy of {other}.")
    copies = copy_paths(paths, settings.out) if settings.out else [None] * len(paths)
    if settings.plan:
        check_plan_path(Path(settings.plan))
    plan = load_plan(Path(settings.apply)) if settings.apply else None
    pools = load_pools(settings.pool)
    size = sum(len(folder.entries) for folder in folders.values()) if folders else None
    profile = choose_profile(settings.profile, trigger=bool(settings.trigger), folder_size=size)
    account = Account(settings, "lora" if profile == "lora" else "corpus")

    with ExitStack() as stack:
        for path in folders if settings.writes and not settings.out else ():
            stack.enter_context(History(path).locked())
        parts = _parts(dict(zip(paths, copies, strict=True)), folders, settings)
        jobs = stack.enter_context(closing(_jobs(parts, len(paths) > 1, plan, settings, account)))
        for job in jobs:
            if job.needs_models(settings):
                from recap.blocking import run_blocking
                from recap.loop.repairing.modelwork import work_with_models

                run_blocking(work_with_models(chain([job], jobs), settings, account, pools))
    if settings.plan:
        save_plan(Path(settings.plan), account.changes, account.suggestions)
    return account.report(names_of(inputs), pools)


def _parts(
    copies: dict[Path, Path | None], folders: dict[Path, Folder], settings: RepairSettings
) -> Iterator[Part]:
    for path, copy in copies.items():
        opened: AbstractContextManager[Part]
        if path in folders:
            opened = nullcontext(folder_part(path, folders[path], settings, copy))
        elif is_tar(path):
            from recap.loop.repairing.shard_part import shard_part

            opened = shard_part(path, settings, copy)
        else:
            from recap.loop.repairing.table_part import table_part

            opened = nullcontext(table_part(path, settings, copy))
        with opened as part:
            yield part


def _jobs(
    parts: Iterator[Part],
    several: bool,
    plan: Plan | None,
    settings: RepairSettings,
    account: Account,
) -> Generator[Job, None, None]:
    """Each job is handed out for the models' work, and is finished and stored afterwards."""
    for part in parts:
        prefix = f"{part.name}:" if several else ""
        job = open_job(part, settings)
        declined: list[Change] = []
        with ThreadPoolExecutor(1) as meanwhile:
            audited = meanwhile.submit(account.add_captions, "before", part.captions, job.lead)
            if plan:
                declined = apply_plan(plan.within(prefix), job.draft, part.skipped)
            elif settings.rounds != 0:
                repair_text(job, settings, account)
            audited.result()
        if not plan:
            yield job
            finish_job(job, settings, account)
        _close(job, prefix, declined, settings, account)


def _close(
    job: Job, prefix: str, declined: Sequence[Change], settings: RepairSettings, account: Account
) -> None:
    part, draft = job.part, job.draft
    changes = draft.changes()
    with ThreadPoolExecutor(1) as meanwhile:
        audited = meanwhile.submit(account.add_captions, "after", draft.captions, job.lead)
        stored = part.store(changes, declined) if settings.writes else None
        audited.result()
    if stored:
        account.stored.append(stored)
        part.skipped |= stored.skipped
        changes = [change for change in changes if change.key not in stored.skipped]
    after = lora_audit(part, draft, settings) if changes else job.lora
    for side, audit in (("before", job.lora), ("after", after)):
        if audit:
            account.add_lora(side, audit)
    account.add_changes(_named(changes, prefix))
    account.suggestions += _named(draft.suggestions, prefix)
    account.withheld += [prefix + key for key in draft.withheld]
    account.skipped |= {prefix + key: why for key, why in part.skipped.items()}
    for term in part.dropped:
        account.dropped.setdefault(term, [0, 0])
    if part.folder and not settings.out:
        account.stale_caches += map(str, part.folder.text_caches(c.key for c in changes))


def _named(changes: list[Change], prefix: str) -> list[Change]:
    """Among several inputs, a key starts with the name of its own."""
    return [msgspec.structs.replace(c, key=prefix + c.key) for c in changes] if prefix else changes
