import base64
import json
import math
import subprocess
import sys

import pytest

from hetric.bridges.config import MAX_REPORTED_UES, Ratios, Slice
from hetric.bridges.edgeric import frames as edgeric
from hetric.bridges.srsran import frames as srsran
from support.gnb_wire import captured, fork_frame, protobuf, read_weights, srsran_report, v2_frame

DECODED_NAMES = {
    "cqi": "cqi",
    "snr_db": "snr",
    "dl_buffer_bytes": "dl_buffer",
    "ul_buffer_bytes": "ul_buffer",
    "dl_granted_bytes": "dl_tbs",
    "ul_granted_bytes": "ul_tbs",
    "dl_blocks": "dl_prbs",
    "ul_blocks": "ul_prbs",
    "dl_acked_bytes": "dl_acked_bytes",
    "ul_received_bytes": "ul_ok_bytes",
}


def test_edgeric_frames_match_the_gnbs_own_decoding(shared):
    decoded = map(json.loads, (shared / "captures/edgeric_1ue.decoded.jsonl").read_text().splitlines())
    for data, expected in zip(captured(shared, "edgeric_1ue.b64"), decoded, strict=True):
        ues = [
            edgeric.Ue(ue["rnti"], **{ours: ue["mac"].get(theirs, 0) for ours, theirs in DECODED_NAMES.items()})
            for ue in expected["ues"]
        ]
        assert edgeric.read_frame(data) == ("25.10", expected["tti_index"], expected["timestamp_us"], ues)


def test_weights_match_the_messages_that_the_gnb_accepted(shared):
    for message in json.loads((shared / "captures/edgeric_weights_messages.json").read_text()):
        weights = {int(rnti): weight for rnti, weight in message["weights"].items()}
        written = edgeric.write_weights(edgeric.Dialect.FORK, message["tti_index"], weights)
        assert written == base64.b64decode(message["b64"])


def test_v2_in_both_directions():
    ue = {"cqi": 9, "snr": 12.5, "dl_acked": 300.0, "ul_received": math.nan, "dl": 7, "ul": 8, "dl_granted": -1.0}
    assert edgeric.read_frame(v2_frame(5, {70: ue})) == (
        "v2",
        5,
        0,
        [edgeric.Ue(70, 9, 12.5, 7, 8, dl_acked_bytes=300)],
    )
    assert edgeric.read_frame(v2_frame(6, {})) == ("v2", 6, 0, [])
    weights = {65535: 0.25, 70: 0.75}
    assert read_weights(edgeric.write_weights(edgeric.Dialect.V2, 6, weights)) == ("v2", 6, weights)


def test_edgeric_leaves_out_impossible_rntis_and_refuses_other_data():
    assert [ue.rnti for ue in edgeric.read_frame(fork_frame(1, {0: {}, 70: {}, 65536: {}})).ues] == [70]
    too_many = fork_frame(1, {rnti: {} for rnti in range(1, MAX_REPORTED_UES + 2)})
    for data in (b"", b"\xff", protobuf((9, 1)), fork_frame(1, {70: {"ul": 5}})[:-1], too_many):
        assert edgeric.read_frame(data) is None


def test_message_names_do_not_clash_with_a_users_own_stubs():
    script = """
from google.protobuf import descriptor_pb2, descriptor_pool
from hetric.bridges.edgeric import frames
file = descriptor_pb2.FileDescriptorProto(name="edgeric.proto")
for name in ("Metrics", "UeMetrics", "TtiMetrics", "SchedulingWeights", "ForkFrame"):
    file.message_type.add(name=name)
descriptor_pool.Default().Add(file)
assert descriptor_pool.Default().FindMessageTypeByName("Metrics")
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_every_srsran_frame_is_read_as_its_json_says(shared):
    names = [path.name for pattern in ("ws_*", "rrm_*") for path in (shared / "captures").glob(pattern)]
    assert len(names) >= 10
    for text in (text for name in names for text in captured(shared, name)):
        fields, frame = json.loads(text), srsran.read_frame(text)
        if "cells" in fields:
            listed = fields["cells"][0].get("ue_list", [])
            expected = [
                (u["rnti"], u["bsr"], u.get("pusch_snr_db", math.nan), u["ul_brate"], u["dl_brate"]) for u in listed
            ]
            assert ([cell.pci for cell in frame.cells], [ue[:5] for ue in frame.ues]) == ([1], expected)
        elif "cmd" in fields or "error" in fields:
            assert frame == (fields.get("cmd", ""), fields.get("error", ""))
        else:
            assert isinstance(frame, srsran.OtherLayer)


def test_srsran_timestamps_are_utc(shared):
    lines = map(json.loads, (shared / "captures/ws_1ue_1000ms.jsonl").read_text().splitlines())
    line = next(line for line in lines if '"cells"' in line["text"])
    assert srsran.read_frame(line["text"]).time_s == pytest.approx(line["t"], abs=0.01)


def test_srsran_commands_match_those_that_the_gnb_obeyed(shared):
    target = Slice(name="a", sd=1, resting=Ratios(min=0, max=100))
    ours = [srsran.write_ratios(target, Ratios(min=0, max=most)) for most in (100, 50, 20, 100)]
    assert [srsran.SUBSCRIBE_COMMAND, *ours] == captured(shared, "rrm_drb_4ue_2slices.jsonl", "send")


def test_one_impossible_srsran_value_costs_only_itself():
    ue = {"bsr": -4, "pusch_snr_db": None, "ul_brate": 8000, "dl_brate": "fast", "cqi": -1}
    frame = srsran.read_frame(srsran_report({70: ue, 0: {}, True: {}}))
    assert frame.ues == [srsran.Ue(70, 0, math.nan, 8000, 0)]


@pytest.mark.parametrize("text", ["", "[]", b"\xff\xfe\xff", '{"cells": 3}', '{"cmd": 1}', "[" * 100_000, "9" * 5000])
def test_malformed_srsran_frames(text):
    assert srsran.read_frame(text) is None
