"""Carries a repair or a filter on from its stored results, alone or as one of several ranks."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from recap.cluster import Cluster
from recap.data.files import as_text
from recap.loop.execution.scheduler import Collect
from recap.loop.execution.workers import process_parts
from recap.loop.part import PartT
from recap.loop.pipeline import Pipeline
from recap.loop.result import Result
from recap.loop.state.job import JobState


def carry_on(
    command: str,
    pipeline: Pipeline[Any, PartT],
    parts: Sequence[PartT],
    cluster: Cluster | None,
    collect: Collect[PartT],
    is_stored: Callable[[PartT], bool] = lambda part: True,
) -> dict[str, Any] | None:
    """Do this rank's unfinished parts, and collect the result of every part, in order.

    `is_stored` tells whether a finished part's output is still there. While other ranks have
    parts left, this returns the rank's report instead.
    """
    settings, state = pipeline.settings, pipeline.state
    if not isinstance(state, JobState):
        process_parts(pipeline, parts, cluster, collect)
        return None
    state.begin(command, pipeline.profile, parts)
    done = state.done()
    left = [p for p in settings.share([*parts]) if not (p.name in done and is_stored(p))]
    waiting = deque(parts)

    def collect_up_to(part: PartT | None, result: Result) -> None:
        while waiting and (earlier := waiting.popleft()) is not part:
            collect(earlier, state.load(earlier.name))
        if part:
            collect(part, result)

    if (settings.world_size or 1) == 1:
        process_parts(pipeline, left, cluster, collect_up_to)
    else:
        process_parts(pipeline, left, cluster, lambda *_: None)
        if unfinished := len({part.name for part in parts} - state.done()):
            return {"rank": settings.share_report(as_text(settings.out), len(left), unfinished)}
    collect_up_to(None, Result())
    return None
