"""A real Dask scheduler, with worker processes of its own, on loopback."""

import os
import signal
import socket

import pytest

from curation_assets.resources.cluster import DaskWorkers
from curation_assets.resources.errors import CurateError
from tests.faults.projects import shard_bytes, write_project

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet, "processes": True}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def tasks_run(cluster):
    return sum(prefix.state_counts["memory"] for prefix in cluster.scheduler.task_prefixes.values())


@pytest.mark.parametrize("kill_during", [None, "web/rule_signals", "web/duplicate_clusters", "shards"])
def test_shards_equal_a_local_run_s_even_if_a_worker_is_killed(bench, cluster, expected, kill_during):
    write_project(bench, workers={"dask": cluster.scheduler_address})
    killed, before = [], tasks_run(cluster)

    def progress(node, done, total):
        if node.asset == kill_during and total and not killed:
            killed.append(next(iter(cluster.workers.values())).pid)
            os.kill(killed[0], signal.SIGKILL)

    assert shard_bytes(bench.run(workers=None, progress=progress)) == expected
    assert len(killed) == bool(kill_during)
    assert tasks_run(cluster) - before > 30


def test_a_scheduler_that_does_not_answer():
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(CurateError, match="cannot reach"):
            DaskWorkers(f"tcp://127.0.0.1:{closed.getsockname()[1]}").start()
