"""A real Ray cluster of several nodes, on loopback and with usage reporting off."""

import os
from contextlib import contextmanager
from unittest import mock

import psutil

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: the node's address is 127.0.0.1
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "0",
}
NODE = {"num_cpus": 1, "object_store_memory": 2**27, "node_ip_address": "127.0.0.1"}


@contextmanager
def ray_nodes(count):
    """The head does no work, so that any other node may be removed."""
    with mock.patch.dict(os.environ, ENVIRONMENT):
        from ray.cluster_utils import Cluster

        cluster = Cluster(True, head_node_args=NODE | {"num_cpus": 0, "include_dashboard": False})
        try:
            for _ in range(count):
                cluster.add_node(**NODE)
            yield cluster
        finally:
            cluster.shutdown()


def worker_actors():
    """The worker processes under this process's cluster, each with its raylet's id."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            if child.cmdline()[:1] and child.cmdline()[0].startswith("ray::WorkerActor"):
                found.append((child, child.ppid()))
        except psutil.Error:
            continue
    return found
