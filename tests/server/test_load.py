"""Long runs and many clients, against a real server."""

import os
import queue
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

import hetric
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire import codec
from support.calls import CONFIG, outcome, ue_reports
from support.server import Server, wait_until

pytestmark = pytest.mark.slow

IDLE_CLIENT = """
import sys, hetric
session = hetric.Client(sys.argv[1]).uplink("frozen")
session.schedule(hetric.UeReports())
print(flush=True)
input()
"""


def own_bytes(pid):
    """Without the libraries' pages, which the kernel may drop at any time, and so hide growth."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 1024 * sum(int(status[name].split()[0]) for name in ("RssAnon", "VmSwap"))


def test_memory_stays_flat_under_churn(tmp_path):
    """Each round has a new lease and a short-lived network, and a UE is replaced every ten slots."""
    rounds = int(os.environ.get("HETRIC_TEST_SLOTS", 20_000)) // 500
    with Server(tmp_path, "--checkpoint-s", 0.5, metrics=True) as server, hetric.Client(server.address) as client:
        client.configure("lab", CONFIG)
        resident = []
        for number in range(rounds):
            client.configure(f"passing {number}", CONFIG)
            with client.uplink("lab") as session:
                feedback = []
                for slot in range(500 * number, 500 * (number + 1)):
                    if slot % 10 == 0:
                        ues = ue_reports(slot, range(slot // 10, slot // 10 + 20))
                    feedback = [outcome(slot, session.schedule(ues, slot=slot, feedback=feedback))]
            client.delete(f"passing {number}")
            server.metrics_text()
            resident.append(own_bytes(server.process.pid))
        assert client.get("lab").uplink.slots == 500 * rounds
    warm, late = max(resident[: max(rounds // 10, 20)]), max(resident[-10:])
    print(f"{warm / 2**20:.1f} MiB after warm-up, {late / 2**20:.1f} MiB after {500 * rounds} slots")
    assert late < 1.05 * warm


def test_64_networks_are_served_beside_a_frozen_client_and_one_that_never_reads(tmp_path):
    names, slots = [f"net-{number}" for number in range(64)], 100
    with Server(tmp_path, metrics=True) as server, hetric.Client(server.address) as client:
        for name in (*names, "frozen"):
            client.configure(name, CONFIG)
        client.configure("deaf", {"uplink": {"policy": "max-rate", "priorities": True}})
        command = [sys.executable, "-c", IDLE_CLIENT, server.address]
        frozen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            frozen.stdout.readline()
            frozen.send_signal(signal.SIGSTOP)
            with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
                unread = flood(channel, client.acquire_lease("deaf", hetric.Loop.UPLINK)[0])
                with ThreadPoolExecutor(len(names)) as pool:
                    answers_s = list(pool.map(lambda name: stream_paced(client, name, slots), names))
                assert list(map(len, answers_s)) == [slots] * len(names)
                print("median, 99th percentile and longest answer, s:", np.percentile(answers_s, (50, 99, 100)))
                assert 0 < client.get("deaf").uplink.slots < 1000, "flow control holds it back"
                wait_until(lambda: server.metric("hetric_open_streams") == 1, timeout_s=120)
                assert client.uplink("frozen").schedule(ue_reports(0))
                started = time.monotonic()
                assert server.stop() == 0
                print(f"stopped in {time.monotonic() - started:.1f} s")
                unread.cancel()
        finally:
            frozen.kill()
            frozen.wait()


def flood(channel, lease):
    """Sends a thousand slots whose replies fill every buffer on the way, and reads none."""
    requests = queue.SimpleQueue()
    ues = hetric.UeReports(range(4000), [1] * 4000)
    for slot in range(1000):
        requests.put(request := pb.ScheduleStreamRequest())
        codec.put_slot_report(request.request, lease, hetric.SlotReport(slot, ues))
    requests.put(None)
    return ControllerServiceStub(channel).ScheduleStream(iter(requests.get, None))


def stream_paced(client, name, slots):
    """How long each slot that got grants waited for them."""
    ues, answers_s, feedback = ue_reports(0), [], []
    with client.uplink(name) as session:
        started = time.monotonic()
        for slot in range(slots):
            time.sleep(max(started + 0.02 * slot - time.monotonic(), 0))
            asked = time.monotonic()
            if grants := session.schedule(ues, feedback=feedback):
                answers_s.append(time.monotonic() - asked)
            feedback = [outcome(slot, grants)]
    return answers_s


def test_changes_to_a_large_network_leave_no_copies_in_memory(server, client):
    info = client.configure("lab", {"uplink": {}})
    client.uplink("lab", stream=False).schedule(hetric.UeReports(range(4096), [5000] * 4096))
    resident = []
    for price in range(1, 13):
        info = client.configure("lab", {"uplink": {"power_price": price}}, etag=info.etag)
        resident.append(own_bytes(server.process.pid))
    # The allocator keeps a few copies' worth at times. A leak would hold six or more at each of these.
    assert min(resident[6:]) - resident[0] < 3 * server.metric("hetric_network_memory_bytes")
