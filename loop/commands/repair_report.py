"""Turns a repair's result into its report, and writes its `report.html`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from recap.audit.gallery import Gallery
from recap.audit.headline import exit_code, with_headline
from recap.audit.surface.figures import surface_object
from recap.audit.targets import missed, verdicts
from recap.data.files import Location, as_text, read_if_there, write_whole
from recap.data.inputs import is_folder
from recap.data.source import Source
from recap.loop.pipelines.repair import RepairPipeline
from recap.loop.reports.repair import repair_page
from recap.loop.result import Result
from recap.loop.state.folder import STATE
from recap.loop.state.plans import worded

VERSION = 1
_PAGE = "report.html"


def repair_report(
    pipeline: RepairPipeline, sources: Sequence[Source], total: Result
) -> dict[str, Any]:
    settings = pipeline.settings
    after = _side(pipeline, total, first=False)
    judge = after["claims"] and after["claims"]["final"]
    unmet = missed(after["verdicts"])
    stops = Counter(total.stopped or ["round limit" if settings.rounds == 0 else "targets met"])
    if unmet or (total.lora and total.lora["critical"]):  # the controller sees only its own
        stops["no gain"] += stops.pop("targets met", 0) + stops.pop("none missed", 0)
    report = {
        "format": VERSION,
        "inputs": [source.name for source in sources],
        "out": settings.out,
        "written": settings.writes and bool(settings.out or sources[0].path),
        "plan": settings.plan,
        "profile": pipeline.profile,
        "captioner": total.captioner,
        "steering_judge": total.steering,
        "changed": total.changed,
        "reasons": dict(Counter(total.reasons).most_common()),
        "changes": list(map(worded, total.changes)),
        "suggestions": list(map(worded, total.suggestions)),
        "withheld": total.withheld,
        "skipped": total.skipped,
        "bad_records": total.unreadable,
        "failed": sum(total.errors.values()),
        "questions": total.questions,
        "unmended": total.unmended,
        "remembered": total.remembered,
        "before": _side(pipeline, total, first=True, judge=judge and judge["name"]),
        "after": after,
        "loop": total.loop_figures() | {"stopped": {} if settings.apply else dict(+stops)},
        "stages": total.stage_figures(),
        "fused": total.fused,
        "dropped": total.dropped,
        "stale_caches": total.stale_caches,
        "records": total.records,
        "page": None,
        "missed": unmet,
    }
    plain = with_headline(msgspec.to_builtins(report))
    return plain | {"exit_code": exit_code(plain)}


def write_page(
    report: dict[str, Any], gallery: Gallery | None, targets: Sequence[Location], in_place: bool
) -> str:
    """Write the page, and say where. A repair that changes nothing leaves an earlier one's."""
    path = _page_path(targets, in_place)
    if report["changed"] or report["out"] or not path.exists():
        write_whole(path, repair_page(report, gallery or Gallery()).encode())
    return as_text(path)


def _side(
    pipeline: RepairPipeline, total: Result, first: bool, judge: str | None = None
) -> dict[str, Any]:
    """Give the figures before the repair, or after it. `judge` names the one to go by."""
    stats = total.first_stats if first else total.stats[pipeline.budget]
    assert stats
    surface, claims = surface_object(stats, pipeline.pools), None
    if tally := total.first_tally if first else total.tally:
        from recap.audit.judges.figures import claims_object

        steered = [total.steering] if total.steering and not first else []
        claims = claims_object(tally, total.captioner, steered, judge)
    return {
        "surface": surface,
        "claims": claims,
        "lora": total.first_lora if first else total.lora,
        "verdicts": verdicts(surface, claims, pipeline.profile),
    }


def _page_path(targets: Sequence[Location], in_place: bool) -> Location:
    """Choose a folder's `.recap/`, or else beside the copies, unless that file is not ours."""
    first = targets[0]
    if is_folder(first) and (len(targets) == 1 or in_place):
        return first / STATE / _PAGE
    name = _PAGE if len(targets) > 1 else f"{first.name}.{_PAGE}"
    there = read_if_there(first.parent / name)
    is_free = there is None or b'name="generator" content="recap ' in there[:2000]
    return first.parent / name if is_free else first.parent / STATE / name
