"""A real server, driven with raw stubs as a client in another language would."""

import json
import queue
import resource
import subprocess
import time

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

import hetric
from hetric.core import limits
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire.admin_codec import struct
from support.calls import CONFIG, changed, drive_uplink, refused, ue_reports
from support.server import wait_until


@pytest.fixture
def channel(server, client):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    stub = ControllerServiceStub(channel)
    stub.ConfigureNetwork(pb.ConfigureNetworkRequest(name="lab", config=struct(CONFIG)))
    return stub


def acquire(stub, loop=pb.LOOP_UPLINK):
    return stub.AcquireLease(pb.AcquireLeaseRequest(network="lab", loop=loop)).lease


def slot(lease, number, **columns):
    ues = pb.UeReports(**{"ue_id": [1, 2], "backlog_bytes": [9000, 9000], "cell": [0, 1], **columns})
    return pb.ScheduleRequest(lease=lease, slot=number, ues=ues)


def failure(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, timeout=60)
    return caught.value.code(), caught.value.details()


def test_refusals_carry_a_status_code_and_a_stable_reason(stub):
    lease = acquire(stub)
    assert list(stub.Schedule(slot(lease, 5)).grants.ue_id)
    short = slot(lease, 6, snr_db=[1])
    applied = pb.UplinkFeedback(slot=5, applied=pb.Grants(ue_id=[1, 2], power_dbm=[12]))
    other = pb.ConfigureNetworkRequest(name="lab", etag="old")
    for call, request, code, start in [
        (stub.Schedule, slot(lease, 4), StatusCode.FAILED_PRECONDITION, "STALE_SLOT: "),
        (stub.Schedule, short, StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT: ues.snr_db"),
        (stub.Schedule, pb.ScheduleRequest(), StatusCode.NOT_FOUND, "UNKNOWN_LEASE: "),
        (stub.ReportFeedback, pb.ReportFeedbackRequest(lease=lease), StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT: "),
        (
            stub.ReportFeedback,
            pb.ReportFeedbackRequest(lease=lease, uplink=applied),
            StatusCode.INVALID_ARGUMENT,
            "INVALID_ARGUMENT: feedback.applied.power_dbm",
        ),
        (
            stub.AcquireLease,
            pb.AcquireLeaseRequest(network="lab"),
            StatusCode.INVALID_ARGUMENT,
            "INVALID_ARGUMENT: loop",
        ),
        (stub.SetPrice, pb.SetPriceRequest(network="lab"), StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT: action"),
        (stub.GetNetwork, pb.GetNetworkRequest(name="\U0001f4e1" * 10**5), StatusCode.NOT_FOUND, "UNKNOWN_NETWORK: "),
        (stub.ConfigureNetwork, other, StatusCode.ABORTED, "ETAG_MISMATCH: "),
    ]:
        got_code, details = failure(call, request)
        assert (got_code, details[: len(start)]) == (code, start)


def test_a_stream_answers_each_request_in_order_and_survives_a_refusal(stub):
    lease = acquire(stub)
    requests = [slot(lease, 1), slot(lease, 0), slot(lease, 2, backlog_bytes=[1]), slot(lease, 2, backlog_bytes=[0, 0])]
    replies = list(stub.ScheduleStream(pb.ScheduleStreamRequest(request=request) for request in requests))
    assert [reply.error.reason for reply in replies] == ["", "STALE_SLOT", "INVALID_ARGUMENT", ""]
    assert [reply.response.slot or reply.error.slot for reply in replies] == [1, 0, 2, 2]


def test_reflection_describes_the_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"hetric.v1.ControllerService", "grpc.health.v1.Health"} <= set(database.get_services())
    assert database.FindFileContainingSymbol("hetric.v1.ScheduleRequest").name == "hetric/v1/controller.proto"


def test_reflection_answers_as_version_1_too(channel):
    call = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    (reply,) = call(iter([ServerReflectionRequest(list_services="").SerializeToString()]), timeout=60)
    assert b"hetric.v1.ControllerService" in reply


@pytest.mark.external
def test_grpcurl_needs_no_proto_files(server, stub):
    command = [
        "grpcurl",
        "-plaintext",
        "-d",
        '{"name": "lab"}',
        server.address,
        "hetric.v1.ControllerService/GetNetwork",
    ]
    assert json.loads(subprocess.check_output(command))["network"]["config"]["uplink"]["policy"] == "lookahead"


def test_health_and_unary_calls_answer_when_every_stream_is_taken(server, channel, stub):
    wait_until(lambda: server.metric("hetric_open_streams") == 0)
    idle = queue.SimpleQueue()
    streams = [stub.ScheduleStream(iter(idle.get, None)) for _ in range(4)]
    wait_until(lambda: server.metric("hetric_open_streams") == 4)
    code, details = failure(lambda *arguments, **options: next(stub.ScheduleStream(*arguments, **options)), iter([]))
    assert (code, details) == (StatusCode.RESOURCE_EXHAUSTED, "LIMIT_EXCEEDED: streams: the limit is 4")
    for service in ("", "hetric.v1.ControllerService"):
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=60)
        assert reply.status == reply.SERVING
    assert acquire(stub)
    assert next(stub.ExportNetwork(pb.ExportNetworkRequest(name="lab"))).piece, "so is a backup"
    for stream in streams:
        stream.cancel()
        idle.put(None)
    wait_until(lambda: server.metric("hetric_open_streams") == 0)


def oversized(stub):
    """Requests just past each limit, and far past some."""

    def configure(config):
        return stub.ConfigureNetwork, pb.ConfigureNetworkRequest(name="big", config=struct(config))

    def named(count):
        return [{"name": str(number)} for number in range(count)]

    def grid(count):
        return [number / count for number in range(count)]

    lease, pricing = acquire(stub), acquire(stub, pb.LOOP_PRICING)
    for ues in (limits.MAX_UES + 1, 1_000_000):
        yield stub.Schedule, slot(lease, 0, ue_id=range(ues), backlog_bytes=[1] * ues, cell=[1] * ues)
    yield stub.Schedule, pb.ScheduleRequest(lease="x" * limits.MAX_MESSAGE_BYTES)
    yield stub.Schedule, pb.ScheduleRequest(lease=lease, feedback=[pb.UplinkFeedback()] * 100_000)
    reports = pb.PricingFeedback(reports=[pb.StationReport()] * 100_000)
    yield stub.ReportFeedback, pb.ReportFeedbackRequest(lease=pricing, pricing=reports)
    yield stub.AcquireLease, pb.AcquireLeaseRequest(network="lab", loop=pb.LOOP_PRICING, stations=["a"] * 100_000)
    yield stub.ImportNetwork, iter([pb.ImportNetworkRequest(total_bytes=limits.MAX_EXPORT_BYTES + 1)])
    yield configure({"uplink": {"cells": named(limits.MAX_CELLS + 1)}})
    yield configure({"uplink": {"power_levels_dbm": grid(limits.MAX_POWER_LEVELS + 1)}})
    yield configure({"uplink": {"resource_blocks": limits.MAX_RESOURCE_BLOCKS + 1}})
    yield configure({"pricing": {"stations": named(limits.MAX_STATIONS + 1)}})
    yield configure({"pricing": {"prices": grid(limits.MAX_GRID_POINTS + 1)}})
    yield configure({"pricing": {"prices": [0.5] * 40_000}})
    yield configure({"padding": "x" * limits.MAX_CONFIG_BYTES})
    points = grid(limits.MAX_GRID_POINTS)
    yield configure({"pricing": {"policy": "hql", "stations": named(1024), "prices": points, "fractions": points}})


def test_input_past_each_limit_is_refused_under_a_memory_cap(server, client, stub):
    cap_bytes = int(server.metric("process_virtual_memory_bytes")) + 256 * 2**20
    before = resource.prlimit(server.process.pid, resource.RLIMIT_AS)
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (cap_bytes, before[1]))
    try:
        for call, request in oversized(stub):
            started = time.monotonic()
            code, details = failure(call, request)
            print(f"refused in {time.monotonic() - started:.3f} s: {details:.80}")
            assert code in (StatusCode.RESOURCE_EXHAUSTED, StatusCode.INVALID_ARGUMENT), details
            assert any(word in details for word in ("limit", "more than", "at most", "larger than max")), details
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, before)
    assert [(info.name, info.uplink.slots) for info in client.networks()] == [("lab", 0)]


def test_ues_that_would_pass_the_memory_limit_are_refused(client):
    client.configure("lab", changed("uplink", policy="olius", packet_bytes=1, feedback_window_slots=256))
    client.configure("other", client.get("lab").config)
    client.configure("third", client.get("lab").config)
    crowd = ue_reports(0, range(limits.MAX_UES))
    with refused(hetric.LimitExceeded, match="learner memory"):
        for name in ("lab", "other", "third"):
            client.uplink(name, stream=False).schedule(crowd)
    assert client.uplink(name, stream=False, take_over=True).schedule(ue_reports(0))


@pytest.mark.parametrize(("policy", "cause"), [("raises", "ZeroDivisionError"), ("greedy", "")])
def test_a_failing_policy_costs_its_slots_to_a_fallback_and_is_logged_once(server, client, policy, cause):
    client.configure(policy, changed("uplink", policy=policy))
    client.configure("sound", CONFIG)
    with client.uplink(policy) as faulty, client.uplink("sound") as sound:
        assert all(1 <= len(grants) <= 2 for grants in drive_uplink(faulty, range(30)))
        drive_uplink(sound, range(30))
    assert server.metric("hetric_uplink_policy_faults_total", network=policy) == 30
    assert server.metric("hetric_uplink_policy_faults_total", network="sound") == 0
    logged = wait_until(lambda: [event for event in server.events("policy failed") if event["network"] == policy])
    assert len(logged) < 30
    assert cause in logged[0]["cause"] == client.get(policy).uplink.last_fault
