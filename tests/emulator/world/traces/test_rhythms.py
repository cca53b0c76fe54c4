import numpy as np
import pytest

from hetric_emulator.world.traces import PacketTrace
from hetric_emulator.world.traces.rhythms import rhythm


def packets(frames_s, sizes, pace_s=0.0, real=True):
    """Each frame is cut into packets of `sizes`, `pace_s` apart."""
    time_s = np.sort((frames_s[:, None] + pace_s * np.arange(len(sizes))).ravel())
    return PacketTrace(time_s, np.tile(sizes, len(frames_s)), time_s[-1], time_s[-1], len(time_s), (), "pcap", "", real)


def ticks(period_ms, jitter_ms, count=600):
    return (100 + period_ms * np.arange(count) + np.random.default_rng(1).normal(0, jitter_ms, count)) / 1000


@pytest.mark.parametrize(
    ("period_ms", "jitter_ms", "sizes", "pace_s"),
    [
        (2, 0, [100], 0),
        (10, 0.5, [100], 0),
        (1000 / 30, 1, [1400] * 6, 0.0001),
        (1000 / 30, 1, [1400] * 12, 0.001),
        (1000 / 60, 2, [1400] * 4, 0),
        (1000, 20, [300], 0),
    ],
)
def test_a_periodic_flow_gives_its_period_and_frame(period_ms, jitter_ms, sizes, pace_s):
    found = rhythm(packets(ticks(period_ms, jitter_ms), sizes, pace_s))
    assert found["period_ms"] == pytest.approx(period_ms, rel=0.005)
    assert (found["rhythm"], found["frame_bytes"]) == ("periodic", sum(sizes))


def test_silences_do_not_hide_a_rhythm():
    frames_s = ticks(20, 0.5, 3000)
    assert rhythm(packets(frames_s[frames_s % 3 < 1.3], [80]))["period_ms"] == pytest.approx(20, rel=0.005)


@pytest.mark.parametrize("mean_gap_s", [0.001, 0.004, 0.02, 0.5])
@pytest.mark.parametrize("count", [40, 100, 3000])
def test_random_arrivals_have_none(mean_gap_s, count):
    assert rhythm(packets(np.random.default_rng(count).exponential(mean_gap_s, count).cumsum(), [300])) == {
        "rhythm": "none"
    }


def test_too_few_packets_or_made_up_times_say_nothing():
    assert (
        rhythm(packets(ticks(10, 0, 5), [9])) == rhythm(packets(ticks(10, 0), [9], real=False)) == {"rhythm": "unknown"}
    )
