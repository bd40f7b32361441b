"""Chooses where a pipeline runs: in this process, in child processes too, or on Ray."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from recap.audit.surface.threads import MOST_THREADS, usable_cores
from recap.blocking import run_blocking
from recap.cluster import Cluster, Shape
from recap.loop.execution.local import local_worker
from recap.loop.execution.scheduler import Collect, Worker, schedule
from recap.loop.part import Part, PartT
from recap.loop.pipeline import Pipeline
from recap.progress import Progress

_WORTH_A_PROCESS = 1.0  # seconds of work; a child takes about half that to start


def process_parts(
    pipeline: Pipeline[Any, PartT],
    parts: Sequence[PartT],
    cluster: Cluster | None,
    collect: Collect[PartT],
) -> None:
    """Start workers, have them process the parts, and collect the results in order."""

    async def work(progress: Progress) -> None:
        async with start_workers(pipeline, parts, cluster, shape, progress) as workers:
            await schedule(pipeline, parts, workers, progress, collect)

    if parts:
        shape = shape_for(pipeline, cluster)
        with Progress() as progress:
            run_blocking(work(progress))


def shape_for(pipeline: Pipeline[Any, Any], cluster: Cluster | None) -> Shape | None:
    """Say how many workers a cluster gets, and what each is given."""
    if not (cluster and pipeline.uses_models):
        return cluster.for_text() if cluster else None
    from recap.engines.workers import model_workers

    return model_workers(cluster, pipeline.settings, getattr(pipeline.settings, "model", None))


@asynccontextmanager
async def start_workers(
    pipeline: Pipeline[Any, Any],
    parts: Sequence[Part],
    cluster: Cluster | None,
    shape: Shape | None,
    progress: Progress,
) -> AsyncIterator[Sequence[Worker]]:
    if cluster and shape:
        from recap.loop.execution.ray_driver import ray_workers

        async with ray_workers(pipeline, cluster, shape, len(parts), progress) as workers:
            yield workers
    elif children := _children(pipeline, parts):
        from recap.loop.execution.processes import process_workers

        with process_workers(pipeline, children) as others:
            async with local_worker(pipeline, progress) as worker:
                yield [worker, *others]
    else:
        async with local_worker(pipeline, progress, min(usable_cores(), MOST_THREADS)) as worker:
            yield [worker]


def _children(pipeline: Pipeline[Any, Any], parts: Sequence[Part]) -> int:
    """Count the child processes that the parts can keep busy."""
    if pipeline.uses_models:
        return 0
    seconds = sum(part.size for part in parts) / pipeline.bytes_a_second
    return max(0, min(usable_cores(), len(parts), int(seconds / _WORTH_A_PROCESS)) - 1)
