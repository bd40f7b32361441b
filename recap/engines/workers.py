"""How many workers a cluster gets for work with models, and what each is given."""

import logging

from recap.cluster import Cluster, Shape
from recap.engines import hardware
from recap.engines.placement import gpus_needed
from recap.errors import UsageError
from recap.settings.judge import JudgeSettings
from recap.settings.run import RunSettings

log = logging.getLogger(__name__)


def model_workers(cluster: Cluster, settings: JudgeSettings, captioner: str | None) -> Shape:
    """Plan one worker for each engine. A default model fits one GPU, so named ones are sized."""
    if settings.server:
        return cluster.for_servers(len(settings.server))
    if not cluster.most_gpus and not _can_add_gpus():
        if isinstance(settings, RunSettings) and not captioner:
            raise UsageError(
                "The Ray cluster has no GPU yet: wait for its GPU nodes to join, "
                "or name a --model to caption on its CPUs."
            )
        log.warning("The Ray cluster has no GPU, so the models run on its CPUs.")
        return cluster.for_cpu_models()
    if not cluster.most_gpus:
        log.warning("Waiting for the Ray cluster to add a GPU. --workers N asks it for more.")
    [card] = cluster.map(_hardware, [None], Shape(1, cluster.for_gpus(1).options))
    cluster = Cluster(cluster.ray, getattr(settings, "workers", None))  # with its new nodes
    named = (captioner or "", *settings.judge, settings.extractor)
    needed = max(gpus_needed(model, card) for model in named if "@" not in model)
    return cluster.for_gpus(min(settings.tensor_parallel or needed, cluster.most_gpus))


def _can_add_gpus() -> bool:
    """Ask the autoscaler whether it has a kind of node with GPUs, as Ray Data does."""
    from ray._private.state import state

    return bool((state.get_max_resources_from_cluster_config() or {}).get("GPU"))


def _hardware(_: None) -> hardware.Hardware:
    return hardware.detect()
