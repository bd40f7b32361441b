"""Merges the results of a run's finished shards into `audit.json` and `report.html`."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from recap.audit.gallery import Gallery
from recap.audit.headline import with_headline
from recap.audit.lora.checks import audit_lora
from recap.audit.report import make_report
from recap.audit.surface.figures import plain_figures, surface_object
from recap.audit.surface.threads import in_threads
from recap.cluster import Cluster
from recap.data.files import as_text, listing, write_whole
from recap.data.folders import Folder, read_folder
from recap.data.remote import Remote
from recap.loop.commands.run_preparation import Prepared
from recap.loop.pipelines.run import RunPipeline
from recap.loop.pipelines.text_repairs import lora_figures
from recap.loop.reports.run import run_page
from recap.loop.result import Result
from recap.loop.state.dataset import write_dataset
from recap.loop.state.records import read_record
from recap.loop.state.tables import read_captions
from recap.settings.lora import LoraSettings

SHARDS_A_TASK = 64
MOST_GALLERIES = 100
_ERROR_EXAMPLES, _CAPTION_EXAMPLES = 20, 4


def gather(
    pipeline: RunPipeline, names: Sequence[str], tables_of: Container[str] | None = None
) -> Result:
    """Merge the results of finished shards, with the captions of all of them or some."""
    output, stats, first = pipeline.state, pipeline.blank_stats(), pipeline.blank_stats()
    total = Result(stats={stats.budget: stats}, first_stats=first)

    def read(name: str) -> tuple[Result, bytes | None]:
        wanted = tables_of is None or name in tables_of
        result = read_record(output.audit(name)).result()
        return result, output.table(name).read_bytes() if wanted else None

    for result, table in in_threads(read, names, waits=isinstance(output.root, Remote)):
        total.merge(result)
        if table:
            stats.add(*read_captions(table))
        if table and pipeline.manifest.policy.rounds and tables_of is None:
            first.add(*read_captions(table, first=True))
    return total


def audit_of(pipeline: RunPipeline, total: Result) -> dict[str, Any]:
    budget, tally = pipeline.settings.budget, total.tally
    return make_report(
        surface_object(total.stats[budget], pipeline.pools),
        claims=pipeline.claims_figures(tally) if tally and tally.captions else None,
        profile=pipeline.profile,
        budget=budget,
        pools=pipeline.pools,
        shards=total.shards if len(total.shards) > 1 else [],
    )


def finish_run(
    pipeline: RunPipeline,
    prepared: Prepared,
    unreadable: Mapping[str, str],
    estimate: Mapping[str, Any] | None,
    cluster: Cluster | None,
) -> dict[str, Any]:
    """Report on every shard that is in the output, this run's or an earlier one's."""
    output, settings = pipeline.state, pipeline.settings
    names = [name for name in prepared.plan.shards if name in output.written]
    total = gather(pipeline, [] if cluster else names)
    if cluster:
        groups = (shape := cluster.for_text()).groups(names, SHARDS_A_TASK)
        for result in cluster.map(partial(gather, pipeline), groups, shape):
            total.merge(result)
    unfinished = sum(not output.is_done(name) for name in prepared.plan.shards)
    captioned = total.samples - sum(total.errors.values())
    shown = zip(*total.stats[settings.budget].captions.rows(), strict=True)
    dataset = write_dataset(output, prepared.tables, total.fields, settings) if captioned else None
    run = pipeline.origin | {
        "output": as_text(output.root),
        "page": as_text(output.page),
        "dataset": dataset,
        "sidecars": not settings.out,
        "partial": bool(unfinished),
        "shards": len(names),
        "unfinished_shards": unfinished,
        "unreadable_shards": {name: as_text(why) for name, why in unreadable.items()},
        "samples": total.samples,
        "captioned": captioned,
        "unreadable_samples": total.unreadable,
        "errors": total.commonest_errors(),
        "error_examples": total.error_examples[:_ERROR_EXAMPLES],
        "examples": [{"key": k, "caption": c} for k, c in [*shown][:_CAPTION_EXAMPLES]],
        "unmended": total.unmended,
        "stages": total.stage_figures(),
        "captions_only": settings.captions_only,
        "estimate": estimate if unfinished else None,
    }
    whole = audit_of(pipeline, total) | {"run": run, "loop": _loop_object(pipeline, total)}
    if pipeline.profile == "lora" and captioned and not unfinished:
        whole["lora"] = _lora_object(pipeline, prepared, names)
    report = with_headline(msgspec.json.decode(msgspec.json.encode(whole)))
    write_whole(output.page, run_page(report, _gallery(pipeline)).encode())
    write_whole(output.report, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    if not unfinished:
        output.finish(captioned)
    return report


def _lora_object(pipeline: RunPipeline, prepared: Prepared, names: Sequence[str]) -> dict[str, Any]:
    """Find the terms that `recap audit` will call fused. Its other findings are not the run's."""
    settings, output = pipeline.settings, pipeline.state
    tables = (read_captions(output.table(name).read_bytes()) for name in names)
    captions: Folder | Iterable[tuple[str, str]]
    captions = (row for table in tables for row in zip(*table, strict=True))
    if prepared.in_place:
        captions = read_folder(prepared.in_place, settings, recursive=True)
    declared = LoraSettings(
        trigger=settings.trigger, class_word=settings.class_word, fuse=settings.fuse
    )
    fused = lora_figures(audit_lora(captions, declared))["fused"]
    severities = [term["severity"] for term in fused.values()]
    counts = {"critical": severities.count("CRITICAL"), "warning": severities.count("WARNING")}
    return counts | {"fixes": [], "fused": fused}


def _loop_object(pipeline: RunPipeline, total: Result) -> dict[str, Any]:
    loop = total.loop_figures()
    if total.rounds and total.first_stats and total.first_tally and total.steered_tally:
        loop["before"] = {
            "surface": plain_figures(total.first_stats, pipeline.pools),
            "claims": pipeline.claims_figures(total.first_tally),
        }
        loop["after"] = {"claims": pipeline.claims_figures(total.steered_tally)}
    return loop


def _gallery(pipeline: RunPipeline) -> Gallery:
    folder, gallery = pipeline.state.galleries, Gallery()
    names = [name for name in listing(folder) if name.endswith(".json")]
    for name in names[:: len(names) // MOST_GALLERIES + 1]:
        gallery.merge(Gallery.from_json((folder / name).read_bytes()))
    return gallery
