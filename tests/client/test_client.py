"""The Python client, against a server that is slow or missing."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health, health_pb2_grpc

import hetric
from support.calls import CONFIG, refused, ue_reports


@pytest.mark.parametrize("stream", [False, True])
def test_a_missed_deadline_leaves_the_session_usable_and_in_step(server, client, stream):
    client.configure("lab", CONFIG)
    with client.uplink("lab", stream=stream) as session:
        session.schedule(ue_reports(0))
        server.freeze()
        os.waitpid(server.process.pid, os.WUNTRACED)
        try:
            for _ in range(3):
                with refused(hetric.DeadlineExceeded):
                    session.schedule(ue_reports(1), timeout_s=0.02)
        finally:
            server.process.send_signal(signal.SIGCONT)
        for ue_id in (70, 71):
            grants = session.schedule(hetric.UeReports([ue_id], [9000], [10], [0]), timeout_s=60)
            assert grants.ue_id.tolist() == [ue_id]


def test_a_missing_server_or_a_bad_address_is_one_clear_error(tmp_path):
    with hetric.Client("unix:/nonexistent/hetric") as client, refused(hetric.Unavailable, match="cannot reach"):
        client.networks()
    with refused(hetric.Unavailable, match="closed"):
        client.networks()
    for address in ("localhost", "http://localhost:1", "localhost:99999", "unix:"):
        with refused(hetric.InvalidArgument, match="address"):
            hetric.Client(address)


@pytest.mark.parametrize("stream", [False, True])
def test_an_oversized_slot_is_refused_as_past_a_limit(client, stream):
    client.configure("lab", CONFIG)
    ues = hetric.UeReports(np.arange(10**6, dtype=np.uint64) << 40, np.full(10**6, 2**31, np.uint32))
    with refused(hetric.LimitExceeded, "LIMIT_EXCEEDED", "larger than max"):
        client.uplink("lab", stream=stream).schedule(ues)


def test_each_way_to_write_a_tcp_address_reaches_the_server():
    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool)
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            for host in ("127.0.0.1", "[127.0.0.1]", "localhost", "dns:///127.0.0.1"):
                with hetric.Client(f"{host}:{port}") as client:
                    assert client.healthy()
        finally:
            server.stop(None)
