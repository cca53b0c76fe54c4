import math

import pytest

from hetric.bridges.edgeric.frames import read_frame
from hetric.bridges.health import Trouble
from support.bridges import always, drive, scripted_edgeric
from support.gnb_wire import captured, fork_frame, read_weights, v2_frame

pytestmark = pytest.mark.usefixtures("clock")

UPLINK = {"ul": 9000, "snr": 20.0}
BOTH = {"ul": 9000, "dl": 9000, "cqi": 15}
FIRST = always({1: 51})


def weights_of(link):
    return [read_weights(message)[2] for message in link.sent]


def steady(count, ues, frame=fork_frame):
    return [frame(index, ues) for index in range(1, count + 1)]


@pytest.mark.parametrize("pf_sched", [False, True])
def test_observing_sends_nothing(shared, pf_sched):
    bridge, link = scripted_edgeric(captured(shared, "edgeric_4ue.b64"), steer=False, pf_sched=pf_sched)
    assert len(drive(bridge, always({68: 51}))) >= 90
    assert link.sent == []


@pytest.mark.parametrize(("frame", "dialect"), [(fork_frame, "fork"), (v2_frame, "v2")])
def test_downlink_shares_have_a_floor_and_leave_idle_ues_out(frame, dialect):
    bridge, link = scripted_edgeric([frame(1, {1: BOTH, 2: BOTH, 3: UPLINK})])
    drive(bridge, FIRST)
    assert read_weights(link.sent[0]) == (dialect, 2, pytest.approx({1: 49 / 51, 2: 2 / 51}))


def test_a_crowded_downlink_is_left_to_the_gnb():
    bridge, link = scripted_edgeric(steady(3, dict.fromkeys(range(1, 18), BOTH)))
    drive(bridge, FIRST)
    assert link.sent == []


def test_v2_slots_that_list_no_ues_do_not_empty_the_cell():
    frames = [v2_frame(index, {1: BOTH} if index % 10 < 7 else {}) for index in range(1, 101)]
    bridge, _ = scripted_edgeric(frames + [v2_frame(index, {}) for index in range(101, 301)])
    assert [len(report.ues.ue_id) for report in drive(bridge, FIRST)] == [1] * 70 + [0]


def test_v2_is_never_sent_uplink_weights():
    bridge, link = scripted_edgeric(steady(5, {1: BOTH, 2: BOTH}, v2_frame), pf_sched=True)
    drive(bridge, FIRST)
    assert link.sent == []
    assert Trouble.CANNOT_STEER in bridge.health.troubles


def test_foreseeing_the_gnbs_own_choice_does_not_pass_for_an_effect():
    turns = [
        {rnti: {**BOTH, "dl_blocks": 51 * (rnti == turn), "dl_granted": 5889 * (rnti == turn)} for rnti in (1, 2)}
        for turn in (2, 1)
    ]
    bridge, _ = scripted_edgeric([fork_frame(index, turns[index % 2]) for index in range(1, 200)])
    drive(bridge, lambda report: always({1: 11, 2: 40} if report.slot % 2 else {1: 40, 2: 11})(report))
    assert bridge.health.effect == 0


def test_silence_is_reported_once_and_ridden_out(clock, caplog):
    quiet = [lambda: clock.sleep(4)] * 5
    bridge, link = scripted_edgeric([fork_frame(1, {1: BOTH}), *quiet, b"\xff", fork_frame(2, {1: BOTH})])
    assert len(drive(bridge, FIRST)) == 2
    assert (caplog.text.count("silent"), link.opened, bridge.health.troubles) == (1, 5, {})


def changing(index):
    """A frame whose weights differ from those of the frame before."""
    return fork_frame(index % 2**32, {1: BOTH, 2 + index % 2: BOTH})


def weights_in_force(link, frames):
    """By slot, as the fork keeps them."""
    sent = {index: weights for _, index, weights in map(read_weights, link.sent)}
    return [sent.get(slot) or sent.get(slot - 1) or sent.get(slot - 2) or {} for slot in range(frames + 1)]


def test_lost_frames_are_counted_and_do_not_break_the_learning(shared):
    bridge, _ = scripted_edgeric(captured(shared, "edgeric_4ue_realtime_with_gaps.b64"))
    reports = drive(bridge, lambda report: None)
    assert bridge.health.counts.lost == 10
    assert [each.slot for report in reports for each in report.feedback] == [report.slot for report in reports[:-1]]


def test_weights_name_the_next_slot_even_across_the_wrap():
    bridge, link = scripted_edgeric([changing(index) for index in range(2**32 - 2, 2**32 + 1)])
    drive(bridge, FIRST)
    assert [read_weights(message)[1] for message in link.sent] == [2**32 - 1, 0, 1]


def test_a_repeated_or_stray_frame_gets_no_answer_but_a_restart_is_followed():
    bridge, link = scripted_edgeric([changing(index) for index in [500, 500, 501, 7, 502, *range(1, 11)]])
    slots = [report.slot for report in drive(bridge, FIRST)]
    assert [read_weights(message)[1] for message in link.sent] == [501, 502, 503, 9, 10, 11]
    assert slots == sorted(set(slots))
    assert bridge.health.counts.restarts == 1


def test_frames_that_queued_up_get_no_answer_and_are_still_learned_from():
    def frame(index, more_waiting):
        ues = {1: {**UPLINK, "ul_granted": 100 * index}, 2: UPLINK}
        return lambda: setattr(link, "waiting", more_waiting) or fork_frame(index, ues)

    bridge, link = scripted_edgeric([frame(1, False), frame(2, True), frame(3, True), frame(4, False)], pf_sched=True)
    first, second = drive(bridge, FIRST)
    assert link.sent_after == [1, 4]
    assert [(each.slot, *each.delivered_bytes) for each in second.feedback] == [(first.slot, 200 + 300 + 400)]


def test_decisions_that_all_miss_their_slot_still_leave_weights_in_force():
    def frame(index):
        return lambda: setattr(link, "waiting", False) or fork_frame(index, {1: UPLINK, 2: UPLINK})

    bridge, link = scripted_edgeric([frame(index) for index in range(1, 50)], pf_sched=True)
    drive(bridge, lambda report: setattr(link, "waiting", True) or FIRST(report))
    assert weights_in_force(link, 50)[3:] == [{1: 1, 2: 0}] * 48


def test_the_sender_pauses_so_that_the_gnbs_queue_can_drain():
    bridge, link = scripted_edgeric([changing(index) for index in range(1, 41)])
    drive(bridge, FIRST)
    assert set(range(1, 41)) - set(link.sent_after) == {16, 32}


def test_only_uplink_rivals_with_no_downlink_data_get_a_zero():
    ues = {1: UPLINK, 2: UPLINK, 3: {"dl": 9000}, 4: {"ul": 512}, 5: BOTH, 6: {**UPLINK, "dl_granted": 60}}
    bridge, link = scripted_edgeric(steady(2, ues), pf_sched=True)
    drive(bridge, FIRST)
    assert weights_of(link) == [{1: 1, 2: 0, 3: 1, 4: 1, 5: 1, 6: 1}]


def test_weights_are_never_all_zero():
    bridge, link = scripted_edgeric(steady(2, {2: UPLINK, 3: UPLINK}), pf_sched=True)
    drive(bridge, FIRST)
    assert weights_of(link) == [{2: 1, 3: 1}]


def test_a_full_downlink_on_the_wrong_policy_gets_no_zero(shared):
    frames = captured(shared, "edgeric_4ue.b64")
    bridge, link = scripted_edgeric(frames, pf_sched=True)
    drive(bridge, always({68: 51}))
    assert {weight for weights in weights_of(link) for weight in weights.values()} == {1}


def test_only_slots_that_grant_the_uplink_are_decided_or_get_a_zero():
    granted = {**UPLINK, "ul_granted": 5000, "ul_blocks": 48}
    frames = [fork_frame(i, {1: granted if i % 10 in (3, 4, 5) else UPLINK, 2: UPLINK}) for i in range(1, 401)]
    bridge, link = scripted_edgeric(frames, pf_sched=True)
    decided_after = []
    drive(bridge, lambda report: decided_after.append(link.played) or FIRST(report))
    assert {(frame + 1) % 10 for frame in decided_after if frame > 160} == {3, 4, 5}
    in_force = weights_in_force(link, 400)
    assert all(in_force[2:])
    assert {slot % 10 for slot in range(160, 400) if 0 in in_force[slot].values()} <= {3, 4, 5}


def test_a_stalled_downlink_stops_the_steering_within_100_ms(caplog):
    def frame(index):
        return fork_frame(index, {1: {**BOTH, "dl_granted": 100 * (index <= 50)}, 2: UPLINK})

    bridge, link = scripted_edgeric([frame(index) for index in range(1, 400)], pf_sched=True)
    drive(bridge, FIRST)
    assert 50 < link.sent_after[-1] < 100
    assert "does not run pf_sched" in caplog.text


def test_a_recording_cannot_be_steered_and_the_bridge_says_so(shared, caplog):
    frames = [read_frame(data) for data in captured(shared, "edgeric_4ue.b64")] * 3
    ues = [{ue.rnti: {**BOTH, "dl_blocks": ue.dl_blocks} for ue in frame.ues} for frame in frames]
    bridge, _ = scripted_edgeric([fork_frame(index, each) for index, each in enumerate(ues, 1)])
    drive(bridge, always({68: 51}))
    assert abs(bridge.health.effect) < 0.1
    assert "no effect" in caplog.text


def test_the_rate_is_that_of_the_gnbs_last_grant_and_not_what_the_snr_promises():
    frames = [fork_frame(1, {1: {**UPLINK, "ul_granted": 45 * 48, "ul_blocks": 48}, 2: {"ul": 5}})]
    measured, unmeasured = drive(scripted_edgeric(frames, pf_sched=True)[0], FIRST)[0].ues.snr_db
    # 45 bytes in a block of 180 symbols is 2 bit/s/Hz, which Shannon's formula gives at an SNR of 3.
    assert measured == pytest.approx(10 * math.log10(3))
    assert math.isnan(unmeasured)


@pytest.mark.parametrize("name", ["4ue", "4ue_bursty_alone", "4ue_bursty_pf_steered", "4ue_realtime_with_gaps"])
def test_the_carrier_comes_from_the_frames(shared, name):
    bridge, _ = scripted_edgeric(captured(shared, f"edgeric_{name}.b64"))
    bridge.survey()
    assert bridge.config.carrier.model_dump(exclude_unset=True) == {
        "resource_blocks": 51,
        "subcarrier_khz": 30,
        "uplink_share": 0.3,
    }


def test_a_cell_that_grants_the_uplink_in_every_slot_is_fdd():
    bridge, _ = scripted_edgeric(steady(200, {1: {"ul": 10**6, "ul_granted": 5000, "ul_blocks": 49}}))
    bridge.survey()
    carrier = bridge.config.carrier
    assert (carrier.resource_blocks, carrier.subcarrier_khz, carrier.uplink_share) == (52, 15, 1)


def test_v2_without_ues_names_its_setting(caplog):
    drive(scripted_edgeric(steady(200, {}, v2_frame))[0], FIRST)
    assert "sched_expert_cfg.policy_sched_cfg.pf_sched" in caplog.text


def test_negative_weights_hold_back_a_ue_that_is_downloading():
    bridge, link = scripted_edgeric(steady(1, {1: UPLINK, 2: BOTH}), pf_sched=True, negative_weights=True)
    drive(bridge, FIRST)
    assert weights_of(link) == [{1: 1, 2: -1}]


def test_a_cell_whose_downlink_forbids_every_zero_is_pointed_out(caplog):
    drive(scripted_edgeric(steady(4000, {1: UPLINK, 2: BOTH}), pf_sched=True)[0], FIRST)
    assert "--negative-weights" in caplog.text


def test_a_thin_flow_goes_ahead_of_the_controllers_choice():
    bulk = {"ul": 700_000, "ul_granted": 4000, "ul_blocks": 40}
    frames = [
        fork_frame(1, {1: bulk, 2: {"ul_granted": 512, "ul_blocks": 8}}),
        fork_frame(2, {1: bulk, 2: {"ul": 1500}}),
    ]
    bridge, link = scripted_edgeric(frames, pf_sched=True)
    drive(bridge, FIRST)
    assert weights_of(link)[-1] == {1: 0, 2: 1}


def test_a_deadline_reaches_the_controller_and_its_grant_goes_first():
    frames = steady(1, {1: UPLINK, 2: UPLINK})
    bridge, link = scripted_edgeric(frames, pf_sched=True, ues=[{"rnti": "0x2", "deadline_ms": 30}])
    (report,) = drive(bridge, always({1: 40, 2: 11}))
    assert report.ues.deadline_ms.tolist() == pytest.approx([math.nan, 30], nan_ok=True)
    assert weights_of(link) == [{1: 0, 2: 1}]


@pytest.mark.parametrize("protect_weakest", [False, True])
def test_a_ue_that_gets_nothing_gains_a_stronger_claim(protect_weakest):
    strong, weak = {"ul": 700_000, "ul_granted": 4800, "ul_blocks": 48}, {"ul": 700_000}
    frames = steady(200, {1: strong, 2: weak})
    frames[0] = fork_frame(1, {1: {"ul": 700_000}, 2: {**weak, "ul_granted": 480, "ul_blocks": 48}})
    reports = drive(scripted_edgeric(frames, pf_sched=True, protect_weakest=protect_weakest)[0], FIRST)
    assert reports[-1].ues.weight.tolist() == [1, 20] * protect_weakest
