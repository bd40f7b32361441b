"""`recap status`: how far a run has come, read from its output alone."""

import os
import random
from collections.abc import Mapping
from typing import Any

import msgspec

from recap.audit.reports.blocks import Block, Heading, Paragraph
from recap.audit.reports.sections import verdict_blocks
from recap.audit.surface.pools import load_pools
from recap.data.files import Location, listing, location, read_if_there
from recap.data.samples import as_text
from recap.errors import UsageError
from recap.loop.estimates import total_samples
from recap.loop.reporting import Reporter
from recap.loop.reports.run import duration, error_blocks
from recap.loop.state.heartbeat import living_workers
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import STATE, Output
from recap.loop.state.parts import Plan
from recap.settings.run import RunSettings

FORMAT = "recap-status/1"
MOST_TABLES = 50  # read for the audit so far


def status(out: str | os.PathLike[str]) -> dict[str, Any]:
    """Shards by state, errors by cause, rate, time left and the audit so far. It writes nothing."""
    output, frozen = _find_run(location(out, writing=True))
    plan, workers = Plan(output.plan), living_workers(output.workers)
    done = [name for name in plan.parts if output.is_done(name)]
    running = {name for beat in workers for name in beat.shards}.difference(done)
    failed = sorted(output.failed - running - set(done))
    written = [name for name in plan.parts if name in output.written]
    sampled = set(random.Random(0).sample(written, min(MOST_TABLES, len(written))))
    settings = msgspec.convert(frozen.settings | {"encoder": None}, RunSettings)
    reporter = Reporter(settings, frozen, load_pools(), output)
    totals = reporter.gather(written, sampled)
    stored = read_if_there(output.report)
    audit = msgspec.json.decode(stored) if stored else reporter.audit(totals)
    total, rate = total_samples(plan, totals.input_samples), sum(beat.rate for beat in workers)
    report = {
        "format": FORMAT,
        "output": as_text(output.root),
        "model": frozen.model,
        "finished": len(done) == len(plan.parts),
        "shards": {
            "total": len(plan.parts),
            "done": len(done),
            "running": len(running),
            "failed": len(failed),
            "waiting": len(plan.parts) - len(done) - len(running) - len(failed),
        },
        "workers": len(workers),
        "samples": totals.samples,
        "total_samples": total,
        "samples_a_second": round(rate, 3),
        "hours_left": round((total - totals.samples) / rate / 3600, 3) if total and rate else None,
        "errors": dict(totals.errors.most_common()),
        "error_examples": totals.examples,
        "unreadable_shards": {
            name: (read_if_there(output.failures / name) or b"").decode() for name in failed[:20]
        },
        "audited_shards": len(written if stored else sampled),
        "audit": {name: audit[name] for name in ("profile", "verdicts", "surface", "claims")},
    }
    return dict(msgspec.to_builtins(report))


def status_blocks(report: Mapping[str, Any]) -> list[Block]:
    shards = report["shards"]
    states = ", ".join(f"{count:,} {state}" for state, count in shards.items() if state != "total")
    about = "" if report["finished"] else "about "
    of = f" of {about}{report['total_samples']:,}" if report["total_samples"] else ""
    blocks: list[Block] = [
        Paragraph(f"Shards: {states}, of {shards['total']:,}."),
        Paragraph(f"Samples: {report['samples']:,}{of}. {_pace(report)}"),
        *error_blocks(report),
    ]
    if report["audit"]["verdicts"]:
        title = "Audit" if report["finished"] else "Audit so far"
        if report["audited_shards"] < shards["done"]:
            title += f" (text measures on a sample of {report['audited_shards']} shards)"
        blocks += [Heading(title), *verdict_blocks(report["audit"]["verdicts"])]
    return blocks


def _pace(report: Mapping[str, Any]) -> str:
    if report["finished"]:
        return "The run is finished."
    if not report["workers"]:
        return "No worker is running: the same `recap run` carries on."
    pace = f"Workers: {report['workers']:,}, at {report['samples_a_second']:,.2f} a second"
    hours = report["hours_left"]
    return f"{pace}." if hours is None else f"{pace}; about {duration(hours)} left."


def _find_run(root: Location) -> tuple[Output, Manifest]:
    """Of a folder that is captioned in place, the latest run."""
    if frozen := Manifest.read(root / STATE / "run.json"):
        return Output(root, tars=not frozen.settings["captions_only"]), frozen
    for name in reversed(listing(root / STATE)):
        folder = root / STATE / name
        if name.startswith("run-") and (frozen := Manifest.read(folder / "run.json")):
            return Output(folder, tars=False, state=folder), frozen
    raise UsageError(f"No run has begun in {root}: give the --out of `recap run`.")
