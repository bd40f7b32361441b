"""`recap repair`: audit a caption set, repair what the audit finds, and audit it again."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from recap.audit.surface.pools import Pool, load_pools
from recap.audit.targets import choose_profile
from recap.cluster import Cluster, cluster_of
from recap.data.files import Location
from recap.data.folders import Folder
from recap.data.inputs import Inputs, expand, is_tar, names_of
from recap.data.remote import Remote, without_secrets
from recap.errors import UsageError
from recap.loop.repairing.account import Account
from recap.loop.repairing.changes import Change
from recap.loop.repairing.copies import copy_paths
from recap.loop.repairing.folder_part import folder_part, read_set
from recap.loop.repairing.parts import Job, Part
from recap.loop.repairing.treatment import finish_job, lora_audit, open_job, repair_text
from recap.loop.reports.repair_page import MOST_LOOKED_AT, gallery_of, write_page
from recap.loop.state.history import History
from recap.loop.state.plans import Plan, apply_plan, check_plan_path, load_plan, save_plan
from recap.settings.base import load_settings
from recap.settings.repair import RepairSettings

_SOURCES_A_TASK = 64  # each task loads its models afresh


def repair(inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Repair folders in place, or any input into a copy, and return the account.

    `options` are the flags of `recap repair`, with underscores: `repair("set", dry_run=True)`.
    """
    settings = load_settings(RepairSettings, options)
    settings.check()
    paths = expand(inputs)
    if not paths:
        raise UsageError("Name a folder, a shard or a file of captions.")
    folders = {p: read_set(p, settings) for p in paths if isinstance(p, Path) and p.is_dir()}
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
    rules = _Rules(settings, "lora" if profile == "lora" else "corpus", pools, plan, len(paths) > 1)
    sources = [
        _Source(path, copy, folders.get(path) if isinstance(path, Path) else None)
        for path, copy in zip(paths, copies, strict=True)
    ]
    with cluster_of(settings) as cluster:
        account = rules.repair_on(cluster, sources) if cluster else rules.repair(sources)
    if settings.plan:
        save_plan(Path(settings.plan), account.changes, account.suggestions)
    report = account.report(list(map(without_secrets, names_of(inputs))), pools)
    if settings.writes:
        report["page"] = write_page(report, account.gallery, paths, copies)
    return report


class _Source(NamedTuple):
    path: Location
    copy: Location | None
    folder: Folder | None


@dataclass(frozen=True)
class _Rules:
    settings: RepairSettings
    profile: Literal["corpus", "lora"]
    pools: Sequence[Pool]
    plan: Plan | None
    several: bool

    def repair(self, sources: Sequence[_Source]) -> Account:
        settings = self.settings
        account = Account(settings, self.profile)
        with ExitStack() as stack:
            for source in sources if settings.writes and not settings.out else ():
                assert isinstance(source.path, Path)
                stack.enter_context(History(source.path).locked())
            jobs = _jobs(_parts(sources, settings), self.several, self.plan, settings, account)
            for job in stack.enter_context(closing(jobs)):
                if job.needs_models(settings):
                    from recap.blocking import run_blocking
                    from recap.loop.repairing.modelwork import work_with_models

                    run_blocking(
                        work_with_models(chain([job], jobs), settings, account, self.pools)
                    )
        return account

    def repair_on(self, cluster: Cluster, sources: Sequence[_Source]) -> Account:
        from recap.engines.workers import model_workers

        settings, shape = self.settings, cluster.for_text()
        if settings.uses_models and (settings.recaption or not settings.no_judge):
            shape = model_workers(cluster, settings, settings.model)
        accounts = cluster.map(self.repair, shape.groups(sources, _SOURCES_A_TASK), shape)
        account = next(accounts)
        for other in accounts:
            account.merge(other)
        return account


def _parts(sources: Sequence[_Source], settings: RepairSettings) -> Iterator[Part]:
    for path, copy, folder in sources:
        opened: AbstractContextManager[Part]
        if folder:
            assert isinstance(path, Path) and not isinstance(copy, Remote)
            opened = nullcontext(folder_part(path, folder, settings, copy))
        elif is_tar(path):
            from recap.loop.repairing.shard_part import shard_part

            opened = shard_part(path, settings, copy)
        else:
            from recap.loop.repairing.table_part import table_part

            opened = table_part(path, settings, copy)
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
    if settings.writes and account.gallery.seen < MOST_LOOKED_AT:
        account.gallery.merge(gallery_of(job, changes, after, prefix, settings))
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
