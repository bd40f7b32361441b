"""`recap status`: how far a run, a repair or a filter has come, read from its output alone."""

import os
import random
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, cast

import msgspec

from recap.audit.headline import with_headline
from recap.audit.surface.figures import surface_object
from recap.audit.surface.pools import load_pools
from recap.audit.surface.threads import in_threads
from recap.audit.targets import choose_profile, verdicts
from recap.data.files import Location, as_text, listing, location, read_if_there
from recap.errors import UsageError
from recap.loop.commands.run_report import audit_of, gather
from recap.loop.pipelines.run import RunPipeline
from recap.loop.result import Result
from recap.loop.state.estimates import sizes_of, total_samples
from recap.loop.state.folder import STATE, StateFolder
from recap.loop.state.heartbeat import recent_beats
from recap.loop.state.job import JobState
from recap.loop.state.manifest import Manifest
from recap.loop.state.output import Output
from recap.loop.state.shard_plan import ShardPlan
from recap.settings.run import RunSettings

if TYPE_CHECKING:
    from recap.results import StatusReport

FORMAT = "recap-status/1"
MOST_AUDITED = 50  # parts whose captions are read for the audit so far
_AUDIT_KEYS = ("profile", "verdicts", "surface", "claims", "lora")
_MOST_EXAMPLES = 20


def status(out: str | os.PathLike[str]) -> "StatusReport":
    """Give shards by state, errors, rate, time left and the audit so far. It writes nothing."""
    root = location(out, writing=True)
    run, job = _find_run(root), JobState.find(root)
    if job and not (run and job.job().summary):
        found = _of_job(job)
    elif run:
        found = _of_run(*run)
    else:
        raise UsageError(f"No run has begun in {root}: give the --out of run, repair or filter.")
    report = {"format": FORMAT, "output": as_text(root), **found}
    return cast("StatusReport", with_headline(msgspec.to_builtins(report)))


def _of_run(output: Output, manifest: Manifest) -> dict[str, Any]:
    plan = ShardPlan(output.plan)
    written = [name for name in plan.shards if name in output.written]
    audited = _some_of(written)
    settings = msgspec.convert(manifest.settings | {"encoder": None}, RunSettings)
    profile = choose_profile(settings.profile, trigger=bool(settings.trigger), folder_size=None)
    pipeline = RunPipeline(settings, load_pools(), profile, state=output, manifest=manifest)
    total, stored = gather(pipeline, written, audited), read_if_there(output.report)
    audit = msgspec.json.decode(stored) if stored else audit_of(pipeline, total)
    done = [name for name in written if output.is_done(name)]
    return _progress(output, sizes_of(plan), done, total) | {
        "command": "run",
        "output": as_text(output.root),
        "model": manifest.model,
        "audited_shards": len(written if stored else audited),
        "audit": {name: audit.get(name) for name in _AUDIT_KEYS},
    }


def _of_job(state: JobState) -> dict[str, Any]:
    job, total = state.job(), Result()
    done = list(job.parts.keys() if job.summary else job.parts.keys() & state.done())
    audit: dict[str, Any] = {"profile": job.profile, "verdicts": [], "surface": {}, "claims": None}
    audited = done
    if job.summary:
        total.samples, audit = job.summary["samples"], audit | job.summary.get("audit", {})
    else:
        counts = in_threads(lambda name: state.load(name, "samples", "errors"), done, waits=True)
        for name, result in zip(done, counts, strict=True):
            total.merge(result).input_samples[name] = result.samples
        for name in (audited := _some_of(done)):
            total.merge(state.load(name, "stats"))
        for stats in total.stats.values():
            surface = surface_object(stats, load_pools())
            audit |= {"surface": surface, "verdicts": verdicts(surface, None, job.profile)}
    progress = _progress(state, job.parts, done, total)
    return progress | {
        "command": job.command,
        "model": None,
        "finished": bool(job.summary),
        "partial": not job.summary,
        "total_samples": total.samples if job.summary else progress["total_samples"],
        "audited_shards": len(audited),
        "audit": {name: audit.get(name) for name in _AUDIT_KEYS},
    }


def _progress(
    state: StateFolder, sizes: Mapping[str, tuple[int, int]], done: Collection[str], total: Result
) -> dict[str, Any]:
    beats = recent_beats(state.workers)
    running = {name for beat in beats for name in beat.shards}.intersection(sizes).difference(done)
    failed = sorted(state.failed_parts() - running - set(done))
    expected, rate = total_samples(sizes, total.input_samples), sum(beat.rate for beat in beats)
    hours = (expected - total.samples) / rate / 3600 if expected and rate else None
    return {
        "finished": len(done) == len(sizes),
        "partial": len(done) < len(sizes),
        "shards": {
            "total": len(sizes),
            "done": len(done),
            "running": len(running),
            "failed": len(failed),
            "waiting": len(sizes) - len(done) - len(running) - len(failed),
        },
        "workers": sum(beat.workers for beat in beats),
        "samples": total.samples,
        "total_samples": expected,
        "samples_a_second": round(rate, 3),
        "hours_left": hours and round(hours, 3),
        "errors": total.commonest_errors(),
        "error_examples": total.error_examples[:_MOST_EXAMPLES],
        "unreadable_shards": {name: state.failure(name) for name in failed[:_MOST_EXAMPLES]},
    }


def _some_of(names: Collection[str]) -> list[str]:
    return random.Random(0).sample(sorted(names), min(MOST_AUDITED, len(names)))


def _find_run(root: Location) -> tuple[Output, Manifest] | None:
    """Find a run's output, or the latest run of a folder that is captioned in place."""
    if manifest := Manifest.read(root / STATE / "run.json"):
        return Output(root, tars=manifest.tars), manifest
    for name in reversed(listing(root / STATE)):
        folder = root / STATE / name
        if name.startswith("run-") and (manifest := Manifest.read(folder / "run.json")):
            return Output(folder, tars=False, home=folder), manifest
    return None
