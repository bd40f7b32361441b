"""A Ray cluster: joining it, sizing workers for it, and mapping a function over it."""

import logging
import os
import socket
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from recap.errors import RecapError, RunError, UsageError, require_extra
from recap.settings.shared import ClusterSettings

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

# Sent with each worker's arguments. A runtime environment would show them in process listings.
_FORWARDED = (
    *("RECAP_API_KEY", "HF_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    *("AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"),
    *("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT", "RECAP_CACHE_DIR"),
    "RECAP_SIGLIP",
)
_TASK_RETRIES = 3


@dataclass(frozen=True, repr=False)
class Surroundings:
    """What a worker needs of the driver's, so that relative paths and keys mean the same."""

    folder: Path
    environment: dict[str, str]

    def adopt(self) -> None:
        os.environ.update(self.environment)
        with suppress(OSError):
            os.chdir(self.folder)


@dataclass(frozen=True)
class Shape:
    count: int
    options: dict[str, Any]  # of a task or an actor

    def groups(self, items: Sequence[ItemT], most: int) -> list[Sequence[ItemT]]:
        """Enough groups for every worker, of at most so many."""
        size = max(1, min(most, -(-len(items) // self.count)))
        return [items[start : start + size] for start in range(0, len(items), size)]


class Cluster:
    def __init__(self, ray: Any, workers: int | None) -> None:
        self.ray = ray
        self._workers = workers
        keys = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
        self.surroundings = Surroundings(Path.cwd(), keys)
        self._nodes = [
            n["Resources"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")
        ]
        if not self._nodes:
            raise RunError("The Ray cluster has no node with a CPU for work.")
        self.most_gpus = int(max(node.get("GPU", 0) for node in self._nodes))

    def for_text(self) -> Shape:
        cores = sum(int(node["CPU"]) for node in self._nodes)
        return self._shape(cores, num_cpus=1)

    def for_servers(self, servers: int) -> Shape:
        return self._shape(max(servers, len(self._nodes)), num_cpus=1)

    def for_gpus(self, each: int) -> Shape:
        count = sum(int(node.get("GPU", 0)) // each for node in self._nodes)
        return self._shape(count, num_cpus=1, num_gpus=each)

    def for_cpu_models(self) -> Shape:
        on_a_node = -(-(self._workers or 1) // len(self._nodes))
        cores = int(min(node["CPU"] for node in self._nodes)) // on_a_node
        return self._shape(len(self._nodes), num_cpus=max(1, cores))

    def map(
        self, function: Callable[[ItemT], ResultT], items: Iterable[ItemT], shape: Shape
    ) -> Iterator[ResultT]:
        """In order. A call whose worker or node is lost is made again elsewhere."""
        task = self.ray.remote(_call).options(max_retries=_TASK_RETRIES, **shape.options)
        shared = self.ray.put(function), self.ray.put(self.surroundings)
        waiting: deque[Any] = deque()
        for item in items:
            waiting.append(task.remote(*shared, item))
            if len(waiting) >= shape.count * (1 if self._workers else 2):
                yield self._result(waiting.popleft())
        while waiting:
            yield self._result(waiting.popleft())

    def _result(self, reference: Any) -> Any:
        try:
            return unwrap(self.ray.get(reference))
        except self.ray.exceptions.RayError as error:
            raise worker_error(error) from None

    def _shape(self, count: int, **options: Any) -> Shape:
        return Shape(self._workers or count, options | {"scheduling_strategy": "SPREAD"})


@contextmanager
def cluster_of(settings: ClusterSettings) -> Iterator[Cluster | None]:
    """Join the cluster that --ray names, if any. A caller's connection is used, and left open."""
    if not settings.ray:
        yield None
        return
    require_extra("ray", "--ray", "ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        yield Cluster(ray, settings.workers)
        return
    _check_address(settings.ray)
    with redirect_stdout(sys.stderr):  # Ray prints its notices there, and results belong there
        try:
            ray.init(settings.ray, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise RunError(f"Cannot join the Ray cluster at {settings.ray}: {cause}") from None
        try:
            yield Cluster(ray, settings.workers)
        finally:
            ray.shutdown()


def unwrap(answer: Any) -> Any:
    """Workers return recap's own errors, since Ray would bury their message in a traceback."""
    if isinstance(answer, RecapError | OSError):
        raise answer
    return answer


def worker_error(error: Exception) -> RunError:
    cause = str(error).strip().rpartition("\n")[2]
    return RunError(f"A Ray worker failed ({cause}). Every node needs this version of recap.")


def _call(function: Callable[[Any], Any], surroundings: Surroundings, item: Any) -> Any:
    surroundings.adopt()
    try:
        return function(item)
    except (RecapError, OSError) as error:
        return error


def _check_address(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise UsageError(f"--ray takes auto or HOST:PORT, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise RunError(f"No Ray cluster answers at {address} ({error}).") from None
