"""Whatever is sent, the answer is a reply or a clean refusal, and no learner holds a NaN."""

import hashlib
import json
import math
from contextlib import suppress
from functools import cache

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hetric
from hetric import HetricError, InvalidArgument, LimitExceeded, Loop, PricingConfig, UplinkConfig
from hetric.core import snapshot
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire import admin_codec, codec
from support.calls import CONFIG, STATIONS, changed, train

EDGES = [0, 1, 2, 1000, 2**31, 2**32 - 1]
counts = st.sampled_from(EDGES) | st.integers(0, 60_000)
floats = st.floats(-30, 60, width=32) | st.floats(width=32)
scalars = st.sampled_from([*EDGES, -1, 0.5, 1e-300, 1e300, math.nan, None, True, "", "olius", "hql"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("name"), inner))


def assert_sound(controller, name="lab"):
    """The learners are finite, and the network still saves, loads, reports and decides."""
    data = controller.export_network(name)
    for loop, state in snapshot.decode(data).learned.items():
        for key, array in state.arrays.items():
            if loop == "pricing" or key.startswith("policy."):
                columns = [array[field] for field in array.dtype.names] if array.dtype.names else [array]
                assert not any(np.isnan(column).any() for column in columns if column.dtype.kind == "f"), key
    copy = hetric.Controller()
    assert copy.import_network(data).learner_updates == controller.get(name).learner_updates


@st.composite
def schedule_requests(draw):
    ue_id = draw(st.lists(st.sampled_from([0, 1, 2, 3, 2**64 - 1]), max_size=5, unique=draw(st.integers(0, 9)) < 9))

    def column(entries, length=None, optional=True):
        length = len(ue_id) if length is None else length
        length = draw(st.sampled_from([length] * 30 + [0] * 10 * optional + [length + 1]))
        return draw(st.lists(entries, min_size=length, max_size=length))

    cell = column(st.sampled_from([0, 1] * 20 + [2]), optional=False)
    ues = pb.UeReports(
        ue_id=ue_id,
        cell=cell,
        backlog_bytes=column(counts, optional=False),
        snr_db=column(floats),
        cross_inr_db=column(floats, cell.count(0)),
        backlog_age_slots=column(counts),
        weight=column(floats),
        snr_age_slots=column(counts),
    )
    feedback = pb.UplinkFeedback(
        ue_id=ue_id, delivered_bytes=column(counts, optional=False), delay_ms=column(floats), packets=column(counts)
    )
    if draw(st.booleans()):
        feedback.applied.MergeFrom(pb.Grants(ue_id=ue_id, power_dbm=column(floats), resource_blocks=column(counts)))
    backhaul = column(counts | st.just(2**64 - 1), 2)
    return pb.ScheduleRequest(ues=ues, feedback=[feedback], backhaul_backlog_bytes=backhaul, input_age_ms=draw(floats))


@pytest.mark.parametrize(("policy", "blocks"), [("lookahead", 1), ("lookahead", 50), ("olius", 1)])
@settings(max_examples=25)
@given(requests=st.lists(schedule_requests(), min_size=3, max_size=6))
def test_any_schedule_request(policy, blocks, requests):
    controller = hetric.Controller()
    controller.configure("lab", {"uplink": changed("uplink", policy=policy, resource_blocks=blocks)["uplink"]})
    lease, _ = controller.acquire_lease("lab", Loop.UPLINK)
    for slot, request in enumerate(requests * 3, 1):
        request.slot, request.feedback[0].slot = slot, slot - 1
        with suppress(InvalidArgument):
            grants = controller.schedule(lease, codec.slot_report(request))
            assert set(grants.ue_id.tolist()) <= set(request.ues.ue_id)
    assert controller.get("lab").uplink.policy_faults == 0
    assert_sound(controller)


readings = st.floats(-30, 60) | st.floats() | st.none()
station_reports = st.builds(
    pb.StationReport,
    station=st.sampled_from([*STATIONS * 5, "", "zebra"]),
    licensed_fraction=st.floats(0, 1) | st.sampled_from([0.5, 0.5, 0.5, math.nan, -1]),
    **dict.fromkeys(("licensed_rate", "unlicensed_rate", "licensed_snr_db", "unlicensed_sinr_db"), readings),
)


@pytest.mark.parametrize("policy", ["forecast", "hql", "ihql"])
@settings(max_examples=25)
@given(slots=st.lists(st.lists(station_reports, max_size=2), min_size=4, max_size=8))
def test_any_pricing_report(policy, slots):
    controller = hetric.Controller()
    controller.configure("lab", {"pricing": changed("pricing", policy=policy, epoch_slots=2)["pricing"]})
    lease, offer = controller.acquire_lease("lab", Loop.PRICING)
    for slot, reports in enumerate(slots * 2):
        message = pb.PricingFeedback(slot=slot, epoch=offer.price.epoch, reports=reports)
        with suppress(InvalidArgument):
            _, offer = controller.report_pricing(lease, codec.pricing_feedback(message))
        assert all(0 <= value <= 1 for value in (offer.price.value, *offer.licensed_fraction.values()))
    assert_sound(controller)


@settings(max_examples=200)
@given(
    uplink=st.dictionaries(st.sampled_from(sorted(set(UplinkConfig.model_fields) - {"cells"})), values, max_size=2),
    pricing=st.dictionaries(st.sampled_from(sorted(PricingConfig.model_fields)), values, max_size=1),
)
def test_any_configuration(uplink, pricing):
    controller = hetric.Controller()
    config = admin_codec.struct({"uplink": CONFIG["uplink"] | uplink, "pricing": CONFIG["pricing"] | pricing})
    try:
        controller.configure("lab", admin_codec.settings(config))
    except InvalidArgument, LimitExceeded:
        assert controller.networks() == []
    else:
        train(controller, "lab", range(4))
        assert_sound(controller)


@settings(max_examples=30)
@given(
    slot=schedule_requests(),
    reports=st.lists(station_reports, max_size=2),
    config=st.dictionaries(st.sampled_from(["seed", "uplink", "pricing", "name"]), values),
    piece=st.binary(),
)
def test_a_server_refuses_cleanly_whatever_it_is_sent(server, client, slot, reports, config, piece):
    client.configure("lab", changed("uplink", policy="backpressure"))
    slot.lease, _ = client.acquire_lease("lab", Loop.UPLINK, take_over=True)
    lease, offer = client.acquire_lease("lab", Loop.PRICING, take_over=True)
    feedback = pb.PricingFeedback(epoch=offer.price.epoch, reports=reports)
    name = f"new {len(client.networks())}"
    with grpc.insecure_channel(server.address) as channel:
        stub = ControllerServiceStub(channel)
        for call, request in [
            (stub.Schedule, slot),
            (stub.ReportFeedback, pb.ReportFeedbackRequest(lease=lease, pricing=feedback)),
            (stub.ConfigureNetwork, pb.ConfigureNetworkRequest(name=name, config=admin_codec.struct(config))),
            (stub.ImportNetwork, iter([pb.ImportNetworkRequest(piece=piece, total_bytes=len(piece))])),
        ]:
            assert call.future(request, timeout=60).code() in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT)
    assert_sound(client)


@cache
def export():
    """The first line, the header and the arrays of a trained network."""
    controller = hetric.Controller()
    controller.configure("lab", changed("uplink", feedback_window_slots=2))
    train(controller, "lab")
    return controller.export_network("lab")[:-32].split(b"\n", 2)


def import_with_a_right_checksum(first, header, arrays):
    body, controller = b"\n".join([first, header, arrays]), hetric.Controller()
    try:
        name = controller.import_network(body + hashlib.sha256(body).digest()).name
    except InvalidArgument, LimitExceeded:
        assert controller.networks() == []
    else:
        with suppress(HetricError):
            train(controller, name, range(40, 44))
        assert_sound(controller, name)


@settings(max_examples=100)
@given(data=st.data(), value=values | st.sampled_from(["|O", "<U9", "<f4", [["a", "|O"]], [10**30]]))
def test_any_edit_to_the_header_of_an_import(data, value):
    first, text, arrays = export()
    header = json.loads(text)
    entry = data.draw(st.sampled_from([header, header["updates"], *header["arrays"]]))
    entry[data.draw(st.sampled_from(list(entry) if isinstance(entry, dict) else range(4)))] = value
    import_with_a_right_checksum(first, json.dumps(header).encode(), arrays)


@settings(max_examples=150)
@given(data=st.data(), word=st.sampled_from([math.nan, math.inf, -1e308, 1e308, -1.0, -1, 2**62, 10**6]))
def test_any_edit_to_the_arrays_of_an_import(data, word):
    first, header, arrays = export()
    saved = snapshot.decode((body := b"\n".join(export())) + hashlib.sha256(body).digest())
    sizes = [array.nbytes for state in saved.learned.values() for array in state.arrays.values()]
    chosen = data.draw(st.sampled_from([index for index, size in enumerate(sizes) if size >= 8]))
    at = sum(sizes[:chosen]) + 8 * data.draw(st.integers(0, min(sizes[chosen] // 8 - 1, 60)))
    import_with_a_right_checksum(first, header, arrays[:at] + np.array(word).tobytes() + arrays[at + 8 :])
