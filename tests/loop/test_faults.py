"""A seeded few of the faults of scripts/benchmark_cluster.py. Those on Ray are in test_ray.py."""

import os

import pytest
from support import faults

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals and limits")


@pytest.mark.parametrize("fault", [faults.kill_driver, faults.restart_server, faults.fill_disk])
def test_after_a_rerun_every_sample_is_there_once(tmp_path, fault):
    faults.survive(fault, faults.Rig(tmp_path, 1))


@pytest.mark.parametrize(
    ("rig", "fault"),
    [
        (faults.ShardRepair, faults.kill_driver),
        (faults.CopyRepair, faults.kill_at_a_write),
        (faults.RunInPlace, faults.kill_at_a_write),
        (faults.RepairInPlace, faults.fail_a_write),
        (faults.Undo, faults.kill_at_a_write),
    ],
)
def test_likewise_for_repair_and_undo(tmp_path, rig, fault):
    faults.survive(fault, rig(tmp_path, 1))


@pytest.mark.parametrize("fault", [faults.kill_driver, faults.fail_storage])
def test_likewise_in_object_storage(tmp_path, storage, fault):
    faults.survive(fault, faults.Rig(tmp_path, 2, storage))


@pytest.mark.parametrize("remote", [False, True])
def test_two_racing_runs_mix_nothing(tmp_path, storage, remote):
    faults.race(faults.Rig(tmp_path, 3, storage if remote else None))
