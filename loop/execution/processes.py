"""Workers in child processes, for work that needs no model and more than one core."""

import asyncio
import pickle
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from recap.blocking import first_error
from recap.errors import RunError
from recap.loop.part import Part
from recap.loop.pipeline import Pipeline
from recap.loop.result import Result

_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_pipeline: Pipeline[Any, Any]  # in a child
_runner = asyncio.Runner()  # its threads outlive a part, since Polars compiles patterns in each


class ProcessWorker:
    """One place in a pool of processes. It takes no part until a child has started."""

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool
        self._free = asyncio.Lock()
        self._started = False

    async def wait_for_room(self) -> None:
        self._started = self._started or await self._call(bool, True)
        await self._free.acquire()

    async def open(self, part: Part) -> int:
        return 0

    async def process(self, part: Part) -> Result:
        try:
            result: Result = await self._call(_process, part)
            return result
        finally:
            self._free.release()

    async def _call(self, function: Any, argument: Any) -> Any:
        try:
            return await asyncio.shield(asyncio.wrap_future(self._pool.submit(function, argument)))
        except BrokenProcessPool:
            raise RunError("A worker process was killed, perhaps for lack of memory.") from None


@contextmanager
def process_workers(pipeline: Pipeline[Any, Any], count: int) -> Iterator[list[ProcessWorker]]:
    with TemporaryDirectory(prefix="recap-") as folder:
        # A large argument would fill the pipe, and each child would wait for the last to start.
        (file := Path(folder, "pipeline")).write_bytes(pickle.dumps(pipeline))
        # Unlike the standard library's pool, loky's does not run the caller's script again.
        pool = ProcessPoolExecutor(count, initializer=_start, initargs=(file,), env=_ONE_THREAD)
        try:
            yield [ProcessWorker(pool) for _ in range(count)]
        finally:
            pool.shutdown(kill_workers=True)


def _start(file: Path) -> None:
    global _pipeline
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its children
    _pipeline = pickle.loads(file.read_bytes())


def _process(part: Part) -> Result:
    if (work := _pipeline.open(part)) is None:
        return Result()
    try:
        with work.closer:
            return _runner.run(_pipeline.process(work, None))
    except ExceptionGroup as group:
        raise first_error(group) from None
