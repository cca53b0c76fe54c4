"""A policy that hangs, or a thread that cannot start, costs the rest of a real server nothing."""

import os
import resource
import threading
import time
from contextlib import suppress

import pytest

import hetric
from hetric.server.workers import Workers
from support.calls import CONFIG, changed, drive_uplink, refused, ue_reports
from support.server import Server, install_policies, wait_until

PLUGIN = """
import time, hetric

class Hangs(hetric.UplinkPolicy):
    used = False

    def hang(self, method):
        if self.used and self.config.options["within"] == method:
            time.sleep(3600)

    def decide(self, slot):
        self.used = True
        self.hang("decide")

    def learn(self, sample):
        self.hang("learn")

    def save(self):
        self.hang("save")
        return {}
"""


@pytest.mark.slow
def test_a_policy_that_hangs_costs_only_its_own_network(tmp_path):
    methods = ["decide", "learn", "save"]
    environment = {**os.environ, "PYTHONPATH": install_policies(tmp_path, PLUGIN, hangs="Hangs")}
    with Server(tmp_path, "--checkpoint-s", 0.1, metrics=True, env=environment) as server:
        with hetric.Client(server.address) as client:
            client.configure("good", CONFIG)
            spare = client.export_network("good")
            for method in methods:
                client.configure(method, changed("uplink", policy="hangs", options={"within": method}))
            sessions = [client.uplink(method, stream=False) for method in methods]
            for session in sessions:
                with suppress(hetric.DeadlineExceeded):
                    for slot in range(3):
                        feedback = [hetric.UplinkFeedback(slot - 1)] if slot else []
                        session.schedule(ue_reports(slot), feedback=feedback, timeout_s=0.5)
            wait_until(lambda: [info.name for info in client.networks() if info.problem] == methods)
            assert server.metric("hetric_network_stalled") == 3
            assert client.healthy()
            assert client.set_price("good", pin=0.3).pinned
            with refused(hetric.Unavailable, "NETWORK_STALLED"):
                client.uplink("decide", take_over=True)
            drive_uplink(client.uplink("good"), range(20))
            quiet_since = time.monotonic()
            wait_until(lambda: time.monotonic() - quiet_since > client.get("good").checkpoint_age_s)

            client.delete("decide")
            client.import_network(spare, name="learn", replace=True)
            drive_uplink(client.uplink("learn"), range(10))
            assert server.stop() == 0
        with hetric.Controller(server.state_dir) as restarted:
            assert [restarted.get(name).learner_updates for name in ("good", "learn")] == [19, 9]


@pytest.mark.slow
def test_a_server_that_can_start_no_more_threads_refuses_streams_and_serves_the_rest(tmp_path):
    with Server(tmp_path, metrics=True) as server, hetric.Client(server.address) as client:
        for number in range(80):
            client.configure(str(number), {"uplink": CONFIG["uplink"]})
        first = client.uplink("0")
        drive_uplink(first, range(5))
        cap_bytes = int(server.metric("process_virtual_memory_bytes")) + 300 * 2**20
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (cap_bytes, cap_bytes))
        sessions = []
        with refused(hetric.LimitExceeded, match="threads"):
            for number in range(1, 80):
                sessions.append(client.uplink(str(number)))
                sessions[-1].schedule(ue_reports(0))
        drive_uplink(first, range(5, 10))
        assert client.healthy()
        assert server.stop() == 0
    with hetric.Controller(server.state_dir) as restarted:
        assert restarted.get("0").learner_updates == 9


def test_work_waits_for_a_free_thread_when_no_more_can_start(monkeypatch):
    def no_thread(_):
        raise RuntimeError("can't start new thread")

    with Workers("test", least=1, most=4) as workers:
        monkeypatch.setattr(threading.Thread, "start", no_thread)
        go_on = threading.Event()
        results = [workers.submit(go_on.wait, 60), workers.submit(pow, 2, 5)]
        assert not workers.reserve(2)
        go_on.set()
        assert [result.result(60) for result in results] == [True, 32]
