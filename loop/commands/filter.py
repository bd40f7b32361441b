"""`recap filter`: a copy of a set without the samples that cannot be trained on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

import polars as pl

from recap.audit.targets import choose_profile
from recap.cluster import Cluster, cluster_of
from recap.data.files import Location, as_text
from recap.data.memory import Captions, MemorySource
from recap.data.source import Source
from recap.data.sources import find_sources
from recap.errors import UsageError
from recap.loop.execution.jobs import carry_on
from recap.loop.execution.workers import process_parts
from recap.loop.part import MODEL_PART_BYTES, Part, split
from recap.loop.pipelines.filter import (
    OWN_COLUMNS,
    Copy,
    Copying,
    Scoring,
    condition,
    with_drop_reasons,
)
from recap.loop.result import Result
from recap.loop.state.copies import Dropped, check_copy, copy_paths, is_written, record_path
from recap.loop.state.job import JobState, check_unchanged, settings_digest, stamped
from recap.loop.table_file import pieces_for, write_table
from recap.settings.base import load_settings
from recap.settings.filter import FilterSettings

if TYPE_CHECKING:
    from recap.keywords import FilterKeywords
    from recap.results import FilterReport

FORMAT = "recap-filter/1"
TEXT_PART_BYTES = 2**23
MOST_LISTED = 1000  # dropped samples in the report; each copy's record has them all


def filter_captions(inputs: Captions, **options: "Unpack[FilterKeywords]") -> "FilterReport":
    """Copy a set without its empty captions, refusals, junk and duplicates, and list those.

    `options` are the flags of `recap filter`, with underscores. Without `out` nothing is written.
    Captions in memory come back filtered as `result["captions"]`, in the form that they came in.
    """
    settings = load_settings(FilterSettings, options)
    settings.check()
    condition(settings)
    looks = bool(settings.match or settings.judges_claims or settings.images_dir)
    sources = find_sources(
        inputs, settings, recursive=settings.recursive, with_images=looks, prefix_keys=False
    )
    if not sources:
        raise UsageError("Name a folder, a shard or a file of captions.")
    targets = (
        dict(zip(sources, copy_paths(sources, settings.out), strict=True)) if settings.out else {}
    )
    scoring, parts = _plan(sources, targets, settings)
    total = Result()
    with cluster_of(settings) as cluster, pieces_for("--scores-out", settings.scores_out) as pieces:

        def collect(_: Part, result: Result) -> None:
            pieces.add(result.tables.pop("scores"))
            total.merge(result)

        if share := carry_on("filter", scoring, parts, cluster, collect):
            return cast("FilterReport", share)
        if total.tally and settings.judges_claims:
            _check_judges(total)
        rows = with_drop_reasons(pieces.rows(), settings, scoring.profile)
        if settings.scores_out:
            write_table(rows.drop(OWN_COLUMNS), settings.scores_out)
        left_out = rows.filter(pl.col("dropped").is_not_null())
        dropped: dict[str, list[Dropped]] = {part.name: [] for part in parts}
        listed = left_out.select("part", "key", "dropped", pl.coalesce("caption", "error"))
        for name, *row in listed.collect().iter_rows():
            dropped[name].append(Dropped(*row))
        _write_copies(scoring, parts, targets, dropped, cluster)
    report = _report(scoring, parts, targets, dropped, total.samples)
    if isinstance(scoring.state, JobState):
        scoring.state.finish({"samples": total.samples}, bool(settings.world_size))
    if isinstance(sources[0], MemorySource):
        report["captions"] = sources[0].edited({one.key: None for one in dropped[parts[0].name]})
    return cast("FilterReport", report)


def _plan(
    sources: Sequence[Source], targets: dict[Source, Location], settings: FilterSettings
) -> tuple[Scoring, list[Part]]:
    """Split the sources, and refuse any copy that would destroy something."""
    sizes = [len(source.folder.entries) for source in sources if source.folder]
    profile = choose_profile(
        settings.profile, trigger=bool(settings.trigger), folder_size=sum(sizes) if sizes else None
    )
    state = None
    if targets and sources[0].path:
        state = JobState.of(list(targets.values()), False, settings_digest("filter", settings))
    lead = (*settings.trigger, *settings.class_word)
    scoring = Scoring(settings, profile=profile, state=state, lead=lead)
    parts = split(sources, MODEL_PART_BYTES if scoring.uses_models else TEXT_PART_BYTES)
    parts = list(stamped(parts, targets)) if state else parts
    scoring.first, done = parts[0].name, state.done() if state else set()
    begun = {part.source for part in parts if part.name in done}
    for source, target in targets.items():
        check_copy(source.path, target, source in begun)
    return scoring, parts


def _check_judges(total: Result) -> None:
    """Refuse to choose by scores that no judge stands behind."""
    from recap.audit.judges.figures import claims_object

    assert total.tally
    if why := claims_object(total.tally).get("risk_unknown"):
        raise UsageError(f"{why} Nothing was filtered: name another --judge.")


def _write_copies(
    scoring: Scoring,
    parts: Sequence[Part],
    targets: Mapping[Source, Location],
    dropped: Mapping[str, Sequence[Dropped]],
    cluster: Cluster | None,
) -> None:
    by_source: dict[Source, list[Part]] = {}
    for part in parts if targets else ():
        by_source.setdefault(part.source, []).append(part)
    copies = []
    for source, some in by_source.items():
        if scoring.state:
            check_unchanged(some[0], targets[source])
        by_span = {part.span: dropped[part.name] for part in some}
        # What a copy leaves out depends on the other inputs too, so that is in its name.
        name = f"{some[0].name}-copy-{sum(map(len, by_span.values()))}"
        size = sum(part.size for part in some)
        copies.append(Copy(name, source, size=size, target=targets[source], dropped=by_span))
    done = scoring.state.done() if isinstance(scoring.state, JobState) else set()
    left = [c for c in copies if not (c.name in done and is_written(targets[c.source]))]
    copying = Copying(scoring.settings, state=scoring.state)
    process_parts(copying, left, cluster, lambda *_: None)


def _report(
    scoring: Scoring,
    parts: Sequence[Part],
    targets: Mapping[Source, Location],
    dropped: Mapping[str, Sequence[Dropped]],
    samples: int,
) -> dict[str, Any]:
    sources = list({part.source: None for part in parts})
    every = [(part.source, one) for part in parts for one in dropped[part.name]]
    return {
        "format": FORMAT,
        "inputs": [source.name for source in sources],
        "out": scoring.settings.out,
        "profile": scoring.profile,
        "samples": samples,
        "kept": samples - len(every),
        "reasons": dict(Counter(one.reason for _, one in every).most_common()),
        "dropped": [
            {"input": source.name, "key": one.key, "reason": one.reason, "caption": one.caption}
            for source, one in every[:MOST_LISTED]
        ],
        "records": [as_text(record_path(target)) for target in targets.values()],
        "exit_code": int(samples == len(every)),
    }
