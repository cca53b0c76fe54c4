"""No sequence of frames crashes a bridge or makes it send an unsafe command, whatever the controller answers."""

import json
from collections import Counter
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetric import Controller
from hetric.bridges.run import BridgeRun
from hetric.core.errors import Unavailable
from hetric.core.uplink.reports import Grants
from support.bridges import drive, scripted_edgeric, scripted_srsran
from support.gnb_wire import FORK_MAC, V2_UE, fork_frame, read_ratios, read_weights, v2_frame

pytestmark = pytest.mark.usefixtures("clock")

RNTIS = st.sampled_from([68, 69, 70, 71, 0, 65535, 65536 + 68])
COUNTS = st.sampled_from([0, 1, 15, 512, 9000, 2**24, 2**32 - 1, 2**64 - 1])
FLOATS = st.floats(width=32)
GRANTS = st.none() | st.dictionaries(RNTIS, st.integers(0, 2**32 - 1)).map(lambda b: Grants(list(b), list(b.values())))


@st.composite
def edgeric_frames(draw):
    """Runs of one frame with rising indexes, since the guards act over many slots, with jumps and damage between."""
    frames, index = [], 1
    for _ in range(draw(st.integers(1, 8))):
        write, names = draw(st.sampled_from([(fork_frame, FORK_MAC), (fork_frame, FORK_MAC), (v2_frame, V2_UE)]))
        floats = {"snr"} if write is fork_frame else {"snr", "dl_acked", "ul_received", "dl_granted"}
        ue = st.fixed_dictionaries({name: FLOATS if name in floats else COUNTS for name in names})
        ues = draw(st.dictionaries(RNTIS, ue, max_size=4))
        index = draw(st.sampled_from([index, index, index - 1, index + 3, 0, 2**32 - 5])) % 2**32
        for _ in range(draw(st.sampled_from([1, 3, 25]))):
            frames.append(write(index, ues))
            index = (index + 1) % 2**32
        cut = draw(st.integers(0, len(frames[-1])))
        damaged = frames[-1][:cut] + draw(st.binary(max_size=4)) + frames[-1][cut + 1 :]
        frames += draw(st.lists(st.sampled_from([damaged, None]) | st.binary(max_size=20), max_size=2))
    return frames


def check_weights(link, pf_sched):
    assert max(Counter(link.sent_after).values(), default=0) <= 1
    for dialect, _, weights in map(read_weights, link.sent):
        assert all(0 < rnti <= 65535 for rnti in weights)
        assert max(weights.values()) > 0
        for weight in weights.values():
            assert 1 / 51 <= weight <= 1 or (weight == 0 and pf_sched and dialect == "fork")


@given(edgeric_frames(), st.lists(GRANTS, min_size=1, max_size=4), st.booleans(), st.booleans())
def test_edgeric_under_any_grants(frames, answers, pf_sched, steer):
    bridge, link = scripted_edgeric(frames, steer=steer, pf_sched=pf_sched)
    answers = cycle(answers)
    drive(bridge, lambda report: next(answers))
    check_weights(link, pf_sched)
    assert steer or not link.sent


def run_in_loop(bridge):
    with Controller() as controller:
        run = BridgeRun(bridge, controller)
        run.run()
        assert run.counts.refused == 0
        assert not any(network.uplink.policy_faults for network in controller.networks())


@given(edgeric_frames(), st.booleans())
def test_edgeric_in_the_loop(frames, pf_sched):
    bridge, link = scripted_edgeric(frames, pf_sched=pf_sched)
    bridge.survey = lambda: None
    run_in_loop(bridge)
    check_weights(link, pf_sched)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
ANY_JSON = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
MEASURES = COUNTS | SCALARS
UES = st.fixed_dictionaries({"rnti": RNTIS, "bsr": COUNTS, "ul_brate": MEASURES}, optional={"pusch_snr_db": MEASURES})
CELLS = st.fixed_dictionaries({"ue_list": st.lists(UES, max_size=4)}, optional={"cell_metrics": ANY_JSON})
STAMPS = st.datetimes().map(str) | SCALARS
REPORTS = st.fixed_dictionaries({"cells": st.lists(CELLS, min_size=1, max_size=2)}, optional={"timestamp": STAMPS})
NONSENSE = st.dictionaries(st.sampled_from(["cells", "cmd", "error"]), ANY_JSON | st.just("rrm_policy_ratio_set"))
SRSRAN_FRAMES = st.lists(
    st.one_of(
        *[REPORTS.map(json.dumps)] * 3, NONSENSE.map(json.dumps), st.binary(max_size=8), st.just(Unavailable("closed"))
    ),
    min_size=3,
    max_size=10,
)


@given(SRSRAN_FRAMES)
def test_srsran_in_the_loop(frames):
    bridge, link = scripted_srsran(frames * 3)
    run_in_loop(bridge)
    assert not read_ratios(link.sent)
