"""What `get`, `hetric status` and the metrics say of a 5G uplink's flows."""

import json

import pytest
from typer.testing import CliRunner

import hetric
from hetric.cli.app import app
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.scenarios import load_scenario

SCENARIO = """
nr: {}
slots: 4000
warmup_slots: 0
ues:
  - {traffic: {kind: periodic, period_ms: 10, packet_bytes: 100}, deadline_ms: 200}
  - {traffic: {kind: periodic, period_ms: 20, packet_bytes: 300}, deadline_ms: 0.1}
  - {traffic: {kind: full}}
"""


@pytest.mark.slow
def test_flows_and_their_figures_reach_get_status_and_metrics(server, client, tmp_path):
    """Two seconds. The second UE's deadline is shorter than a slot, so each of its 100 frames is late."""
    (tmp_path / "cell.yaml").write_text(SCENARIO)
    scenario, embedded = load_scenario(tmp_path / "cell.yaml"), hetric.Controller()
    embedded.configure("lab", scenario.network())
    run_uplink(scenario, embedded, network="lab")
    client.import_network(embedded.export_network("lab"))
    info, expected = client.get("lab", flows=True), embedded.get("lab", flows=True)
    assert (info.flows, info.uplink.flow_status) == (expected.flows, expected.uplink.flow_status)
    assert client.get("lab").flows == ()

    prompt, late, bulk = info.flows
    assert (*prompt.periods_ms, *late.periods_ms) == pytest.approx((10, 20), rel=0.01)
    assert (prompt.deadline_misses, bulk.kind, bulk.deadline_ms) == (0, "bulk", None)
    totals = info.uplink.flow_status
    assert (totals.deadline_misses, totals.deadline_frames) == pytest.approx((100, 300), rel=0.1)
    assert 0 < totals.padding_share <= 0.1
    figures = {"rhythms": 2, "deadline_misses_total": late.deadline_misses, "padding_ratio": totals.padding_share}
    assert {name: server.metric(f"hetric_uplink_{name}") for name in figures} == figures

    def status(*arguments):
        return CliRunner().invoke(app, ["status", "--controller", server.address, *arguments]).stdout

    assert "rhythms" in status() and "period ms" not in status()
    assert f"{late.periods_ms[0]:.2f}" in status("--flows")
    (network,) = json.loads(status("lab", "--flows", "--json"))["networks"]
    assert network["flows"][0]["periods_ms"] == list(prompt.periods_ms)
