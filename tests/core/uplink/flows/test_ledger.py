"""Slots worked out by hand. A block carries 100 bytes and a grant loses 8."""

import math

import numpy as np
import pytest

import hetric
from hetric import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkConfig, UplinkFeedback
from hetric.core.uplink.scheduler import UplinkScheduler

CELL = {"slot_ms": 0.5, "resource_blocks": 50, "tdd_pattern": "DDDSU", "overhead_bytes": 8, "packet_bytes": 1}
HIDDEN = CELL | {"request_period_ms": 20, "max_padding": 0}


def cell(**keys):
    return UplinkScheduler(UplinkConfig(**(HIDDEN | keys)), 0)


def ask(scheduler, slot, backlog=0, age=None, received=None, feedback=(), free=None, buffers=None, **columns):
    """The blocks that UE 7 gets."""
    columns = {name: [value] for name, value in columns.items()}
    ues = UeReports([7], [backlog], backlog_age_slots=None if age is None else [age], block_bytes=[100], **columns)
    heard = received and Receptions(*zip(*((block[0], 7, *block[1:]) for block in received), strict=True))
    grants = scheduler.schedule(SlotReport(slot, ues, None, feedback, 0, 0, free, heard, buffers))
    assert not scheduler.last_fault
    return int(grants.resource_blocks.sum())


@pytest.mark.parametrize("policy", ["lookahead", "proportional-fair"])
def test_a_request_is_answered_and_an_idle_ue_is_not(policy):
    scheduler = cell(policy=policy)
    assert ask(scheduler, 4) == 0
    assert ask(scheduler, 9, scheduling_request=True) >= math.ceil((512 + 8) / 100)


def test_a_request_that_a_block_has_carried_waits_until_it_could_be_a_new_one():
    scheduler = cell()
    ask(scheduler, 99, received=[(89, 92, 0, 0)])
    ask(scheduler, 104, feedback=[UplinkFeedback(99, applied=Grants([7], [2]))], scheduling_request=True)
    ask(
        scheduler,
        109,
        feedback=[UplinkFeedback(104, applied=Grants())],
        received=[(99, 192, 100, 0)],
        scheduling_request=True,
    )
    later = [ask(scheduler, slot, scheduling_request=True) > 0 for slot in range(114, 149, 5)]
    assert later == [False] * 6 + [True]


def test_grants_since_the_report_are_subtracted_and_downlink_slots_are_no_gaps():
    scheduler = cell()
    assert [ask(scheduler, slot, 12_000, age=slot - 95) for slot in (104, 109, 114, 119)] == [50, 50, 21, 0]
    assert scheduler.stats().missed_slots_total == 0
    ask(scheduler, 134, 12_000, age=39)
    assert scheduler.stats().missed_slots_total == 2


def test_a_late_block_s_older_report_does_not_bring_bytes_back():
    scheduler = cell()
    assert [ask(scheduler, slot, 9000, age=slot - 95) for slot in (104, 109, 114)] == [50, 41, 0]
    assert ask(scheduler, 119, 0, age=9, received=[(109, 4092, 4008, 0)]) == 0
    assert ask(scheduler, 124, 4008, age=19, received=[(104, 4992, 4992, 4008)]) == 0
    assert [ask(scheduler, slot, 4008, age=slot - 105) for slot in range(129, 400, 5)] == [0] * 55
    assert scheduler.stats().cells[0].delivered_bytes_total == 9000


def test_the_bytes_of_a_block_that_never_comes_are_granted_again():
    scheduler = cell()
    ask(scheduler, 99, received=[(89, 92, 0, 0)])
    assert ask(scheduler, 104, 900, age=9, received=[(94, 92, 92, 900)]) == 10
    later = [ask(scheduler, slot, 900, age=slot - 95) for slot in range(109, 209, 5)]
    assert not any(later[:10]) and any(later)


def test_a_grant_that_was_not_applied_is_made_again_at_once():
    scheduler = cell()
    assert ask(scheduler, 104, 900, age=9, received=[(94, 92, 92, 900)]) == 10
    assert ask(scheduler, 109, 900, age=14, feedback=[UplinkFeedback(104, applied=Grants([7], [4]))]) == 6


def test_a_ue_that_has_gone_silent_gets_next_to_nothing():
    scheduler = cell()
    ask(scheduler, 104, 10**6, age=9, received=[(94, 92, 92, 10**6)])
    blocks = [ask(scheduler, slot, 10**6, age=slot - 95) for slot in range(109, 2109, 5)]
    assert sum(blocks[20:]) < 0.01 * 50 * 380
    assert sum(np.array(blocks[20:]) > 0) >= 10
    assert ask(scheduler, 2109, 10**6, age=9, received=[(2099, 92, 92, 10**6)]) == 50


@pytest.mark.parametrize("policy", ["lookahead", "equal-share", "olius"])
@pytest.mark.parametrize("keys", [HIDDEN, {"resource_blocks": 50, "packet_bytes": 1}])
def test_free_blocks_and_a_ue_s_cap_bind_every_policy(policy, keys):
    scheduler = UplinkScheduler(UplinkConfig(**keys, policy=policy, min_grant_blocks=3), 0)
    assert ask(scheduler, 4, 200_000, free=[17]) == 17
    assert ask(scheduler, 9, 200_000, free=[17], max_blocks=11) == 11
    assert ask(scheduler, 14, 200_000, free=[2]) == 0
    assert ask(scheduler, 19, 200_000) == 50


def test_a_special_slot_carries_its_share():
    scheduler = cell(special_slot_share=0.25)
    grants = scheduler.schedule(SlotReport(3, UeReports([7], [5000], block_bytes=[100])))
    assert grants.expected_bytes.tolist() == [50 * 25 - 8]


def test_without_a_request_period_no_backlog_means_no_grant():
    scheduler, granted = UplinkScheduler(UplinkConfig(**CELL), 0), []
    for slot in range(4, 4000, 5):
        backlog, heard = 80 * (slot % 20 == 4), [(slot - 5, 92, 80, 0)] * (slot % 20 == 9)
        granted.append(ask(scheduler, slot, backlog, age=0, received=heard or None, deadline_ms=10) > 0)
    assert granted == [True, False, False, False] * 200


def test_the_nearer_deadline_goes_first_and_a_5qi_gives_one():
    scheduler = cell(max_grants_per_slot=1)
    ues = UeReports([1, 2, 3], [400] * 3, block_bytes=[100] * 3, five_qi=[9, 84, 82], backlog_age_slots=[9] * 3)
    assert scheduler.schedule(SlotReport(14, ues)).ue_id.tolist() == [3]
    assert [flow.deadline_ms for flow in scheduler.flows()] == [None, 30, 10]


def test_a_grant_is_for_all_of_a_ue_s_buffers():
    buffers = Buffers([7, 7], [1, 5], [300, 1000], deadline_ms=[10, math.nan])
    assert ask(cell(), 14, 1300, age=9, buffers=buffers) == 14


@pytest.mark.parametrize(
    ("slot", "keys", "message"),
    [
        (12, {}, "slot: 12 has no uplink in the pattern DDDSU"),
        (14, {"free": [51]}, "free_blocks: 51 is more than the 50"),
        (14, {"free": [5, 5]}, "free_blocks: has 2 entries for 1 cells"),
        (14, {"deadline_ms": 0}, "ues.deadline_ms: each must be above 0"),
        (14, {"guaranteed_kbps": -1}, "ues.guaranteed_kbps"),
        (14, {"buffers": Buffers([8], [0], [1])}, "buffers.ue_id: names a UE that is not"),
        (14, {"buffers": Buffers([7], [8], [1])}, "buffers.group: each must be from 0 to 7"),
        (14, {"buffers": Buffers([7, 7], [1, 1], [1, 1])}, "listed more than once"),
    ],
)
def test_a_bad_request_is_refused_whole(slot, keys, message):
    scheduler = cell()
    ask(scheduler, 9, 500, age=9)
    before = scheduler.save()
    with pytest.raises(hetric.InvalidArgument, match=message):
        ask(scheduler, slot, 900, received=[(4, 92, 92, 900)], **keys)
    assert all(array.tobytes() == before[name].tobytes() for name, array in scheduler.save().items())


def test_impossible_blocks_are_counted_and_a_repeated_one_counts_once():
    scheduler = cell()
    ask(scheduler, 14, received=[(19, 92, 50, 0), (2, 92, 50, 0), (4, 92, 93, 0), (9, 92, 50, 0), (9, 92, 50, 0)])
    ask(scheduler, 19, received=[(9, 92, 50, 0)])
    stats = scheduler.stats()
    assert (stats.ignored_measurements_total, stats.cells[0].delivered_bytes_total) == (3, 50)


@pytest.mark.parametrize("seed", range(4))
def test_nonsense_breaks_no_limit_and_leaves_a_state_that_opens(seed):
    rng = np.random.default_rng(seed)
    scheduler, slot = cell(max_padding=0.2, max_grants_per_slot=3, min_grant_blocks=2), 4
    sizes, odd = [0, 1, 100, 100, 100, 5000, 150_000, 2**32 - 1], [math.nan, math.inf, 1e-30, 0.4, 10, 10, 90, 1e30]
    for step in range(1500):
        slot += 5 * int(rng.choice([1, 2, 40, 10**7], p=[0.9, 0.09, 0.009, 0.001]))
        ids = np.arange(4) + step // 400
        ues = UeReports(
            ids,
            rng.choice(sizes, 4),
            backlog_age_slots=rng.choice(sizes, 4),
            scheduling_request=rng.random(4) < 0.1,
            **{name: rng.choice(odd, 4) for name in ("deadline_ms", "block_bytes", "guaranteed_kbps")},
        )
        room, sent = rng.choice(sizes, 3), np.maximum(slot - 5 * rng.geometric(0.4, 3), 0)
        data, reports = room // rng.integers(1, 4, 3), rng.choice([-1, 0, 0, 0, *sizes], 3)
        heard = Receptions(sent, rng.choice(ids, 3), room, data, reports, rng.integers(0, 9, 3))
        buffers = Buffers(ids[[0, 0]], [0, 3], rng.choice(sizes, 2)) if step % 700 > 500 else None
        free = int(rng.integers(0, 51))
        grants = scheduler.schedule(SlotReport(slot, ues, None, (), 0, 0, [free], heard, buffers))
        assert len(grants) <= 3 and grants.resource_blocks.sum() <= free and (grants.resource_blocks >= 2).all()
        if step % 100 == 99:
            UplinkScheduler(scheduler.config, 0).restore(scheduler.save())
    assert scheduler.stats().policy_faults_total == 0
