"""The emulated cell against what was measured on a running srsRAN gNB."""

import pytest

from hetric_emulator.gnb.cell import RESTING, EmulatedCell, gnb_scenario
from support.bridges import FULL_UE


def play(scenario, slots, ratios=(RESTING,), **options):
    cell = EmulatedCell(scenario, slices=len(ratios), **options)
    cell.ratios = list(ratios)
    for _ in range(slots):
        cell.begin_slot()
        cell.schedule()
    return cell.summary()


def test_a_minimum_of_10_caps_a_lone_busy_ue():
    scenario = gnb_scenario().updated(ues=[FULL_UE, {"traffic": {"packets_per_slot": 0}}])
    free, capped, whole = (play(scenario, 600, [(least, 100), (least % 100, 100)]) for least in (0, 10, 100))
    # The gNB fell from 22.4 to 2.8 Mb/s in the uplink, and from 58 to 5.9 in the downlink.
    for direction, share in (("uplink", 2.8 / 22.4), ("downlink", 5.9 / 58)):
        sent = [each[direction]["delivered_bytes"] for each in (free, capped, whole)]
        assert sent[1] / sent[0] == pytest.approx(share, abs=0.03)
        assert sent[2] == sent[0]


def test_a_scenario_without_an_nr_section_lends_its_ues():
    assert play(gnb_scenario("shared-cell"), 200)["uplink"]["delivered_bytes"] > 0


@pytest.mark.slow
def test_the_gnbs_own_policies_and_ratios_rank_as_on_the_real_one():
    def delays(*ratios, **options):
        summary = play(gnb_scenario(), 20_000, ratios, **options)
        return summary["uplink"]["mean_delay_ms"], summary["downlink"]["mean_delay_ms"]

    sliced, floors, leading = delays(RESTING, RESTING), delays((85, 100), (10, 100)), delays((100, 100), RESTING)
    assert sliced[0] < delays(RESTING)[0] < delays(RESTING, pf_sched=True)[0]
    assert floors[0] > 1.2 * sliced[0]
    assert floors[1] > 5 * sliced[1]
    assert leading == pytest.approx(sliced, rel=0.25)
