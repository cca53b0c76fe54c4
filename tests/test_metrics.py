import math
import subprocess
from itertools import count

import pytest
from prometheus_client import CollectorRegistry

import hetric
from hetric.metrics import ControllerCollector
from support.calls import CONFIG, refused, train, ue_reports


def registry_of(controller):
    registry = CollectorRegistry()
    registry.register(ControllerCollector(controller))
    return registry


def test_series_hold_what_happened_in_base_units():
    ticks = count()
    controller = hetric.Controller(clock=lambda: next(ticks) * 3e-4)
    controller.configure("lab", {"uplink": {"power_levels_dbm": [20]}, "pricing": {}})
    controller.set_price("lab", pin=0.25)
    # At half power, SNRs of 14 and 2 give 3 and 1 bit/s/Hz.
    controller.pricing("lab").report(
        [hetric.StationReport("sbs-1", 0.5, 3, 1, *[10 * math.log10(snr) for snr in (14, 2)])]
    )
    session = controller.uplink("lab")
    for slot in (0, 1, 2, 5):
        session.submit(hetric.SlotReport(slot, hetric.UeReports([7], [9000], [10]), None, (), 2, input_age_ms=15))
        session.feedback(hetric.UplinkFeedback(slot, [7], [2000], delay_ms=[50], packets=[2], dropped_bytes=[10]))
    session.feedback(hetric.UplinkFeedback(5))
    for name, labels, expected in [
        ("uplink_slots_total", {}, 4),
        ("uplink_missed_slots_total", {}, 2),
        ("uplink_fallback_slots_total", {}, 8),
        ("uplink_input_age_seconds", {}, 0.015),
        ("uplink_learner_updates_total", {}, 2),
        ("uplink_feedback_total", {"disposition": "duplicate"}, 1),
        ("uplink_decision_seconds_bucket", {"le": "0.00025"}, 0),
        ("uplink_decision_seconds_bucket", {"le": "0.0005"}, 4),
        ("uplink_decision_seconds_sum", {}, 4 * 3e-4),
        ("uplink_backlog_bytes", {"cell": "cell"}, 9000),
        ("uplink_delay_seconds", {"cell": "cell"}, 0.05),
        ("uplink_packet_delay_seconds_total", {"cell": "cell"}, 8 * 0.05),
        ("uplink_power_watts", {"cell": "cell"}, 0.1),
        ("uplink_dropped_bytes_total", {"cell": "cell"}, 40),
        ("pricing_price", {}, 0.25),
        ("pricing_pinned", {}, 1),
        ("pricing_revenue", {}, 0.25 * 3),
        ("pricing_licensed_traffic_ratio", {}, 3 / 4),
        ("network_info", {"loop": "pricing", "policy": "forecast"}, 1),
    ]:
        value = registry_of(controller).get_sample_value(f"hetric_{name}", {"network": "lab", **labels})
        assert value == pytest.approx(expected), name


def test_checkpoint_age_and_idle_time(tmp_path):
    now_s = 0
    with hetric.Controller(tmp_path, clock=lambda: now_s) as controller:
        controller.configure("lab", CONFIG)
        controller.uplink("lab").schedule(ue_reports(0))
        now_s = 70
        controller.checkpoint()
        now_s = 100
        read = registry_of(controller).get_sample_value
        assert read("hetric_network_checkpoint_age_seconds", {"network": "lab"}) == 30
        assert read("hetric_uplink_idle_seconds", {"network": "lab"}) == 100
        assert read("hetric_pricing_idle_seconds", {"network": "lab"}) is None


def test_any_name_survives_a_scrape_and_vanishes_with_its_network(server, client):
    name = 'a"b\\c} é'
    client.configure(name, CONFIG)
    train(client, name)
    assert server.metric("hetric_pricing_slots_total", network=name) == 40
    client.delete(name)
    assert "network=" not in server.metrics_text()
    with refused(hetric.NotFound):
        client.get(name)
    assert server.metric("hetric_refusals_total", reason="UNKNOWN_NETWORK") >= 1


@pytest.mark.external
def test_promtool_accepts_a_live_scrape(server, client):
    client.configure("lab", CONFIG)
    train(client, "lab")
    subprocess.run(["promtool", "check", "metrics"], input=server.metrics_text().encode(), check=True)
