"""`recap repair`: audit a caption set, repair what the audit finds, and audit it again."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import msgspec

from recap.audit.headline import with_headline
from recap.audit.lora.decisions import with_decisions
from recap.audit.surface.pools import load_pools
from recap.audit.targets import choose_profile
from recap.cluster import cluster_of
from recap.data.files import Location
from recap.data.inputs import is_folder
from recap.data.memory import Captions, MemorySource
from recap.data.source import Source
from recap.data.sources import find_sources
from recap.data.spans import Span
from recap.errors import UsageError
from recap.loop.commands.repair_report import repair_report, write_page
from recap.loop.edits.text import edit_text
from recap.loop.execution.jobs import carry_on
from recap.loop.part import MODEL_PART_BYTES, split, with_cards
from recap.loop.pipelines.repair import MOST_LISTED, RepairPart, RepairPipeline
from recap.loop.result import Result
from recap.loop.state.copies import check_copy, copy_paths, is_written, write_copy
from recap.loop.state.history import History
from recap.loop.state.job import JobState, check_unchanged, settings_digest, stamped
from recap.loop.state.layouts import layout_of
from recap.loop.state.plans import check_plan_path, load_plan, save_plan
from recap.loop.state.repair_records import NetChange
from recap.settings.base import load_settings
from recap.settings.repair import RepairSettings

if TYPE_CHECKING:
    from recap.keywords import RepairKeywords
    from recap.results import RepairReport

TEXT_PART_BYTES = 2**20
_WHOLE = 2**62
_GALLERY_CARDS, _GALLERY_PARTS = 400, 4
_MOST_PEERS = 1000  # captions of the first part, by which the others see what is overused


def repair(inputs: Captions, **options: "Unpack[RepairKeywords]") -> "RepairReport":
    """Repair folders in place, or any input into a copy, and return what was done.

    `options` are the flags of `recap repair`, with underscores: `repair("set", dry_run=True)`.
    Captions in memory come back repaired as `result["captions"]`, in the form that they came in.
    """
    settings = load_settings(RepairSettings, options)
    settings.check()
    sources = _sources(inputs, settings)
    if len(sources) == 1 and (folder := sources[0].folder):
        settings = with_decisions(settings, folder.root)
    targets = _targets(sources, settings)
    pipeline = _pipeline(sources, targets, settings)
    parts = _parts(sources, targets, pipeline)
    with ExitStack() as stack:
        for source, target in targets.items():
            if target == source.path and isinstance(target, Path):
                stack.enter_context(History(target).locked())
        return cast("RepairReport", _carry_out(pipeline, parts, stack))


def _carry_out(
    pipeline: RepairPipeline, parts: list[RepairPart], stack: ExitStack
) -> dict[str, Any]:
    settings, state, total = pipeline.settings, pipeline.state, Result()
    sources = list({part.source: None for part in parts})
    if settings.scores_out:
        from recap.loop.scores import with_duplicate_groups
        from recap.loop.table_file import pieces_for, write_table

        scores = stack.enter_context(pieces_for("--scores-out", settings.scores_out))

    def collect(part: RepairPart, result: Result) -> None:
        if settings.scores_out:
            scores.add(result.tables.pop("scores"))
        total.merge(result)
        if part.target and part.source.path:
            del total.changes[MOST_LISTED:]

    def is_stored(part: RepairPart) -> bool:
        return not part.is_whole or bool(part.target and is_written(part.target))

    with cluster_of(settings) as cluster:
        if share := carry_on("repair", pipeline, parts, cluster, collect, is_stored):
            return with_headline(share)
    if not total.samples and not sources[0].folder and sources[0].format != "webdataset":
        raise UsageError(f"{sources[0].name} holds no captions that can be read.")
    if state:
        total.records += _write_split_copies(state, parts)
    if settings.plan:
        save_plan(Path(settings.plan), total.changes, total.suggestions)
    if settings.scores_out:
        write_table(with_duplicate_groups(scores.rows()), settings.scores_out)
    report = repair_report(pipeline, sources, total)
    if targets := list({part.target: None for part in parts if part.target}):
        report["page"] = write_page(report, total.gallery, targets, in_place=not settings.out)
    for folder in () if settings.out else targets:
        History(cast("Path", folder)).finish(pipeline.digest)
    if state:
        audit = {"profile": pipeline.profile, **report["after"]}
        state.finish({"samples": total.samples, "audit": audit}, bool(settings.world_size))
    if isinstance(sources[0], MemorySource):
        report["captions"] = sources[0].edited({c.key: c.after for c in total.changes})
    return report


def _sources(inputs: Captions, settings: RepairSettings) -> list[Source]:
    sources = find_sources(
        inputs,
        settings,
        recursive=settings.recursive,
        with_images=settings.uses_models,
        prefix_keys=False,
    )
    if not sources:
        raise UsageError("Name a folder, a shard or a file of captions.")
    for source in sources:
        if source.folder and not source.folder.entries:
            hint = ": read its subfolders with --recursive" if source.folder.unread else ""
            raise UsageError(f"{source.name} holds no images or captions{hint}.")
    return sources


def _targets(sources: Sequence[Source], settings: RepairSettings) -> dict[Source, Location]:
    """Say where each source's repaired captions go. In a dry run they go nowhere."""
    if settings.out:
        return dict(zip(sources, copy_paths(sources, settings.out), strict=True))
    targets = {source: source.path for source in sources if source.path and settings.writes}
    for source, path in targets.items():
        if not (source.folder and is_folder(path)):
            raise UsageError(
                f"Only a folder is repaired in place: give --out for a copy of {source.name}."
            )
    return targets


def _pipeline(
    sources: Sequence[Source], targets: dict[Source, Location], settings: RepairSettings
) -> RepairPipeline:
    if settings.plan:
        check_plan_path(Path(settings.plan))
    plan = load_plan(Path(settings.apply)) if settings.apply else None
    sizes = [len(source.folder.entries) for source in sources if source.folder]
    profile = choose_profile(
        settings.profile, trigger=bool(settings.trigger), folder_size=sum(sizes) if sizes else None
    )
    digest, state = settings_digest("repair", settings, plan), None
    if targets and settings.writes and sources[0].path:
        state = JobState.of(list(targets.values()), not settings.out, digest)
    has_images = any(source.has_images for source in sources)
    pools = load_pools(settings.pool)
    return RepairPipeline(settings, pools, profile, state, digest, plan, has_images)


def _parts(
    sources: Sequence[Source], targets: dict[Source, Location], pipeline: RepairPipeline
) -> list[RepairPart]:
    """Split the sources, and refuse any copy that would destroy something."""
    settings, state = pipeline.settings, pipeline.state
    size = MODEL_PART_BYTES if pipeline.uses_models else TEXT_PART_BYTES
    # A plan's keys and the LoRA checks are of a whole source.
    plain = split(sources, _WHOLE if settings.trigger or settings.plan or settings.apply else size)
    parts = [
        RepairPart(
            **vars(part),
            target=targets.get(part.source) if settings.writes else None,
            prefix=f"{part.source.name}:" * (len(sources) > 1),
        )
        for part in (stamped(plain, targets) if state else plain)
    ]
    done = state.done() if state else set()
    begun = {part.source for part in parts if part.name in done}
    for source, target in targets.items() if settings.out else ():
        check_copy(source.path, target, source in begun)
        if source.folder and isinstance(source.path, Path) and is_folder(source.path):
            layout = layout_of(History(source.path), settings, settings.recursive)
            if any(str(value).startswith("..") for value in layout.values()):
                raise UsageError(
                    "--out copies one folder: --captions and --images-dir must be inside it."
                )
    if settings.recaption and len(parts) > 1:
        batches = parts[0].source.batches(parts[0].span)
        rows = (row for batch in batches for row in zip(batch.keys, batch.captions, strict=True))
        peers = {key: edit_text(caption)[0] for key, caption in islice(rows, _MOST_PEERS)}
        pipeline.peers = {parts[0].name: peers}
    return with_cards(parts, _GALLERY_CARDS, _GALLERY_PARTS) if parts[0].target else parts


def _write_split_copies(state: JobState, parts: Sequence[RepairPart]) -> list[dict[str, Any]]:
    """Write the copy of each table that was repaired in several parts, from their results."""
    records = []
    for (source, target, prefix), some in groupby(parts, lambda p: (p.source, p.target, p.prefix)):
        if target and (split_parts := [part for part in some if not part.is_whole]):
            check_unchanged(split_parts[0], target)
            names = {part.span: part.name for part in split_parts}
            changes = partial(_stored_changes, state, names, prefix)
            records.append({"path": write_copy(source, target, [*names], changes), "run": None})
    return records


def _stored_changes(
    state: JobState, names: dict[Span, str], prefix: str, span: Span
) -> list[NetChange]:
    stored = state.load(names[span], "changes").changes
    return [msgspec.structs.replace(c, key=c.key.removeprefix(prefix)) for c in stored]
