import json

import pytest

from hetric.bridges.config import SrsranConfig
from hetric.bridges.health import Trouble
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.core.schema import parse
from support.bridges import always, drive, scripted_srsran, srsran_config
from support.gnb_wire import captured, read_ratios, srsran_report

pytestmark = pytest.mark.usefixtures("clock")

BUSY = {"bsr": 1_000_000, "pusch_snr_db": 30.0, "ul_brate": 4e6}
REPORT = srsran_report({68: BUSY, 69: BUSY})
FIRST = always({68: 51})


def test_observing_sends_only_the_subscription(shared):
    bridge, link = scripted_srsran(captured(shared, "ws_4ue_20ms.jsonl"))
    assert len(drive(bridge, FIRST)) == 63
    assert link.sent == ['{"cmd": "metrics_subscribe"}']


def test_apply_puts_back_the_resting_ratios_once_and_never_a_minimum_of_its_own():
    bridge, link = scripted_srsran([REPORT, REPORT, Unavailable("closed"), REPORT], restore=True)
    drive(bridge, FIRST)
    assert (link.opened, read_ratios(link.sent)) == (2, [(1, 0, 100), (2, 0, 100)])


def test_dedicated_blocks_are_put_back_too():
    config = srsran_config(slices=[{"name": "a", "resting": {"dedicated": 10, "min": 20, "max": 90}}])
    bridge, link = scripted_srsran([], restore=True, config=config)
    drive(bridge, FIRST)
    assert json.loads(link.sent[1])["policies"]["dedicated_ratio"] == 10


def test_silence_is_reported_even_while_other_layers_talk(clock, caplog):
    bridge, _ = scripted_srsran([REPORT, *[lambda: clock.sleep(2) or '{"du": {}}'] * 2])
    drive(bridge, FIRST)
    assert "silent" in caplog.text
    assert bridge.health.ue_status == ()


def test_nothing_is_learned_across_a_lost_connection():
    bridge, _ = scripted_srsran([REPORT, Unavailable("closed"), REPORT])
    before, after = drive(bridge, FIRST)
    assert after.slot > before.slot + 1
    assert not after.feedback


def test_a_refusal_is_quoted_as_text(caplog):
    bridge, _ = scripted_srsran([json.dumps({"cmd": "rrm_policy_ratio_set", "error": "Invalid \x1b[2J"})])
    drive(bridge, FIRST)
    assert "Invalid \\x1b[2J" in caplog.text


def test_disabled_reports_name_the_setting(shared, caplog):
    drive(scripted_srsran(captured(shared, "ws_commands_json_disabled.jsonl"))[0], FIRST)
    assert "metrics.enable_json" in caplog.text


@pytest.mark.parametrize(("other_ues", "expected"), [(None, ""), ("b", "b")])
def test_a_ue_with_a_new_rnti(other_ues, expected):
    bridge, _ = scripted_srsran([srsran_report({68: BUSY, 99: BUSY})], config=srsran_config(other_ues=other_ues))
    drive(bridge, FIRST)
    assert [ue.slice for ue in bridge.health.ue_status] == ["a", expected]
    assert (Trouble.UNMAPPED_UES in bridge.health.troubles) == (other_ues is None)


def test_rntis_copied_from_the_console_are_pointed_out(caplog):
    drive(scripted_srsran([srsran_report({0x4601: BUSY})], config=srsran_config([4601]))[0], FIRST)
    assert "4601 looks hexadecimal" in caplog.text


def test_each_report_is_one_period_however_unevenly_the_radio_runs():
    bridge, _ = scripted_srsran([srsran_report({68: BUSY}, time_ms) for time_ms in (0, 15, 60, 200)])
    first, *later = drive(bridge, FIRST)
    feedback = [(each.slot - first.slot, *each.delivered_bytes) for report in later for each in report.feedback]
    assert feedback == [(0, 10_000), (1, 10_000), (2, 10_000)]
    (ue,) = bridge.health.ue_status
    assert (ue.uplink_bytes, ue.uplink_bps, ue.uplink_wait_ms) == (40_000, 4e6, 2000)


@pytest.mark.parametrize(
    ("name", "stated", "period_ms"),
    [
        ("ws_4ue_bursty_slowed_4x_20ms", {}, 20),
        ("ws_4ue_bursty_slowed_4x_20ms", {"report_period_ms": 20}, 20),
        ("ws_4ue_bursty_slowed_4x_20ms", {"report_period_ms": 80}, 20),
        ("ws_4ue_joining_1000ms", {"report_period_ms": 20}, 1000),
        ("rrm_drb_4ue_2slices", {}, 100),
    ],
)
def test_the_period_and_the_carrier_come_from_the_reports(shared, name, stated, period_ms):
    bridge, _ = scripted_srsran(captured(shared, f"{name}.jsonl"), config=SrsranConfig(**stated))
    bridge.survey()
    carrier = bridge.config.carrier
    assert bridge.config.report_period_ms == period_ms
    assert (carrier.resource_blocks, carrier.subcarrier_khz, carrier.uplink_share) == (51, 30, 0.3)
    assert (Trouble.WRONG_PERIOD in bridge.health.troubles) == (stated.get("report_period_ms", period_ms) != period_ms)


def test_seen_shares_follow_the_recorded_maximum_of_20_percent(shared):
    reports = [text for text in captured(shared, "rrm_drb_4ue_2slices.jsonl") if '"cells"' in text]
    bridge, _ = scripted_srsran(reports[:48], config=srsran_config(report_period_ms=100))
    drive(bridge, FIRST)
    # Its UEs sent 2.9 Mb/s each, and the other slice's 8.1.
    assert bridge.health.seen_shares["a"] == pytest.approx(2.9 / 11, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resting": {"min": 60, "max": 20}}, "above resting.max"),
        ({"resting": {"min": 0, "max": 20, "dedicated": 5}}, "above resting.min"),
        ({"ues": [69]}, "same UE"),
        ({"sd": 2}, "same plmn"),
        ({"plmn": 101}, "plmn"),
    ],
)
def test_contradictory_settings_are_refused(change, message):
    settings = srsran_config().model_dump()
    settings["slices"][0].update(change)
    with pytest.raises(InvalidArgument, match=message):
        parse(SrsranConfig, settings)
