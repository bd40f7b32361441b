"""How many workers a cluster gets for work with models, and what each is given."""

from recap.cluster import Cluster, Shape
from recap.engines import hardware
from recap.engines.placement import gpus_needed
from recap.settings.judge import JudgeSettings


def model_workers(cluster: Cluster, settings: JudgeSettings, captioner: str | None) -> Shape:
    """One for each engine. A default model always fits one GPU, so only named ones are sized."""
    if settings.server:
        return cluster.for_servers(len(settings.server))
    if not cluster.most_gpus:
        return cluster.for_cpu_models()
    [card] = cluster.map(_hardware, [None], cluster.for_gpus(1))
    named = (captioner or "", *settings.judge, settings.extractor)
    needed = max(gpus_needed(model, card) for model in named if "@" not in model)
    return cluster.for_gpus(min(settings.tensor_parallel or needed, cluster.most_gpus))


def _hardware(_: None) -> hardware.Hardware:
    return hardware.detect()
