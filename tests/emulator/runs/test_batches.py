import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from hetric.core.errors import Unavailable
from hetric_emulator import runs
from hetric_emulator.runs import pools
from hetric_emulator.scenarios import load_scenario


def test_an_interrupted_batch_runs_only_what_is_missing(tmp_path, monkeypatch):
    cell = load_scenario("quiet").override(policy="stock", slots=400).updated(keep_records=True)
    batch = [cell, load_scenario("pricing-paper").override(slots=10), cell.override(seed=2)]
    whole, ran, run_scenario = runs.run_many(batch, jobs=1), [], runs.run_scenario
    monkeypatch.setattr(runs, "run_scenario", lambda scenario: ran.append(scenario) or run_scenario(scenario))

    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runs.run_many(batch, jobs=1, resume=tmp_path, progress=interrupt)
    resumed = runs.run_many(batch, jobs=1, resume=tmp_path)
    assert ran == batch
    assert [result.summary() for result in resumed] == [result.summary() for result in whole]
    np.testing.assert_equal(resumed[0].packets(), whole[0].packets())
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    assert runs.run_many(batch[:1], jobs=1, resume=tmp_path)[0].summary() == whole[0].summary()


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_when_their_parent_is_killed():
    program = """
import multiprocessing, time
from hetric_emulator.runs.pools import finish_each
for _ in finish_each(time.sleep, {0: 0, 1: 600, 2: 600}, 2, None):
    print(*(child.pid for child in multiprocessing.active_children()), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        workers = [int(pid) for pid in parent.stdout.readline().split()]
        parent.kill()
    deadline_s = time.monotonic() + 30
    while (left := list(filter(is_running, workers))) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert (len(workers), left) == (2, [])


@pytest.mark.slow
def test_a_dask_cluster_without_workers_or_a_scheduler_says_so(monkeypatch, caplog):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    monkeypatch.setattr(pools, "_DASK_CONNECT_TIMEOUT_S", 3)
    with LocalCluster(n_workers=0, **loopback) as cluster:
        monkeypatch.setattr(pools, "_NO_WORKERS_TIMEOUT_S", 0.1)
        with pytest.raises(Unavailable, match="has no workers"):
            list(pools.finish_each(abs, {0: 1}, None, cluster.scheduler_address))
        assert "has no workers. Waiting" in caplog.text
        monkeypatch.setattr(pools, "_NO_WORKERS_TIMEOUT_S", 60)
        monkeypatch.setattr(pools._log, "warning", lambda *_: cluster.close())
        with pytest.raises(Unavailable, match=r"lost the cluster .* after 0 of 1 runs"):
            list(pools.finish_each(abs, {0: 1}, None, cluster.scheduler_address))
