import numpy as np
import pytest

from hetric.core.errors import InvalidArgument
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.channels import Channels
from hetric_emulator.world.traffic import Traffic


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "packets.csv").write_text("time_s,ue,length\n0,a,900\n0.25,b,100\n0.5,c,50\n0.9,a,800\n")
    (tmp_path / "snr.csv").write_text("time_s,ue,snr\n0,a,3\n0,b,5\n0,c,7\n1,a,3\n1,b,5\n1,c,7\n")

    def scenario(group):
        (tmp_path / "s.yaml").write_text(f"uplink: {{slot_ms: 10, packet_bytes: 1}}\nues: [{{{group}}}]")
        return load_scenario(tmp_path / "s.yaml")

    return scenario


def arrivals(scenario):
    drawn = Traffic(scenario, np.random.default_rng(1)).draw(0, 100)
    return [(round(time), flow, size) for time, flow, size in drawn[["time", "flow", "bytes"]].tolist()]


def test_all_of_a_files_ues_become_the_groups_on_the_files_own_clock(scenario):
    every = scenario(
        "traffic: {kind: trace, file: packets.csv, ue: all}, channel: {kind: trace, file: snr.csv, ue: all}"
    )
    assert every.ues[0].count == 3
    assert arrivals(every) == [(0, 0, 900), (25, 1, 100), (50, 2, 50), (90, 0, 800)]
    assert Channels(every, np.random.default_rng(1)).draw(0, 1)[0].tolist() == [[3, 5, 7]]


def test_ues_can_be_named_and_copied(scenario):
    assert arrivals(scenario("traffic: {kind: trace, file: packets.csv, ue: 'c,b'}")) == [(25, 1, 100), (50, 0, 50)]
    # A pass takes 0.9 s and one mean gap of 0.3 s, and the second copy starts half-way.
    twice = arrivals(scenario("count: 4, traffic: {kind: trace, file: packets.csv, ue: 'c,b'}"))
    assert twice == [(25, 2, 100), (50, 0, 50), (85, 3, 100)]


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("traffic: {kind: trace, file: packets.csv}", "has 3 UEs, by column 'ue': 'a', 'b', 'c'"),
        ("count: 2, traffic: {kind: trace, file: packets.csv, ue: all}", "count: should be 3"),
    ],
)
def test_ues_are_never_merged_or_left_out_in_silence(scenario, group, message):
    with pytest.raises(InvalidArgument, match=message):
        arrivals(scenario(group))
