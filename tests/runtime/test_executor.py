import math
import os
import time

import psutil
import pytest

from trono.runtime import InputError, TronoError
from trono.runtime.executor import open_executor, results_in_order


def test_one_worker_is_this_process_and_errors_wait_in_the_future():
    with open_executor(1) as pool:
        assert pool.submit(os.getpid).result() == os.getpid()
        assert isinstance(pool.submit(math.sqrt, -1).exception(), ValueError)


def test_results_come_in_order_and_tasks_are_submitted_only_as_needed():
    started = []
    with open_executor(1) as pool:
        results = results_in_order(pool, lambda n: started.append(n) or -n, range(100), ahead=2)
        assert [next(results), next(results)] == [0, -1]
    assert started == [0, 1, 2, 3]


def test_an_exception_stops_the_running_tasks():
    workers = []

    def interrupted():
        with open_executor(2) as pool:
            workers.append(pool.submit(os.getpid).result())
            pool.submit(time.sleep, 600)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert workers != [os.getpid()]
    assert not psutil.pid_exists(workers[0])


def test_a_dead_worker_is_reported():
    with pytest.raises(TronoError, match="worker process died"), open_executor(2) as pool:
        pool.submit(os._exit, 1).result()


@pytest.mark.parametrize("workers", [0, -1, 1.5, 10**6])
def test_bad_worker_counts(workers):
    with pytest.raises(InputError, match="workers must be"), open_executor(workers):
        pass
