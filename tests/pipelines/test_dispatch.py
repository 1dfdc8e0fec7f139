from concurrent.futures import CancelledError

import pytest
from distributed import Client, LocalCluster

from support.jobs import wait_until
from vidcap.pipelines.workers.dispatch import _fetch


def test_a_result_that_died_with_its_worker_is_given_up_and_not_waited_for():
    private = {"processes": False, "protocol": "inproc://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **private) as cluster, Client(cluster, set_as_default=False) as client:
        (worker,) = cluster.workers.values()
        future = client.submit(abs, -3, workers=[worker.address])
        wait_until(future.done)
        assert _fetch(future) == 3
        cluster.sync(worker.close)
        wait_until(lambda: not future.done())
        with pytest.raises(CancelledError):
            _fetch(future)
