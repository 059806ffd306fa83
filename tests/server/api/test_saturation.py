import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from coview.server.api import saturation


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux places threads")
def test_the_threads_of_a_flood_share_a_core_until_it_ends(monkeypatch):
    def placement():
        return os.sched_getaffinity(0), os.sched_getscheduler(0)

    def placement_of_a_new_thread():
        return late.submit(placement).result()

    usual, worker = placement(), saturation.Saturation()
    monkeypatch.setattr(saturation, "SHARE_OF_A_CORE", 0)
    monkeypatch.setattr(saturation, "CALLS_A_SECOND", 0)
    with ThreadPoolExecutor(1) as calls, ThreadPoolExecutor(1) as late:
        calls.submit(worker.count_call).result()
        worker.review()
        cores, policy = calls.submit(placement).result()
        assert (len(cores), policy, placement()) == (1, os.SCHED_BATCH, usual)
        assert calls.submit(placement_of_a_new_thread).result() == (cores, policy)

        worker.review()
        assert calls.submit(placement).result() == placement_of_a_new_thread() == usual
