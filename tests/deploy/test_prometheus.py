"""A real Prometheus scrapes a server while the emulator drives it, and answers the dashboard's and alerts' queries."""

import json
import math
import re
import subprocess
import time
import urllib.parse
import urllib.request

import pytest
import yaml

import hetric
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.pricing.run import run_pricing
from hetric_emulator.scenarios import load_scenario
from support.chart import CHART, rendered_rules
from support.server import Server, wait_until

pytestmark = pytest.mark.external

DASHBOARD = json.loads((CHART / "files" / "hetric-dashboard.json").read_bytes())
QUERIES = {
    panel["title"]: [target["expr"] for target in panel["targets"]]
    for panel in DASHBOARD["panels"]
    if panel["type"] != "row"
}
MARKET = 'roof "é" \\ {{a}} (b|c)'


class Prometheus:
    def __init__(self, address):
        self._address = address
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, path, **parameters):
        with self._opener.open(f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as reply:
            return json.load(reply)["data"]

    def query(self, expression, network=None):
        """Fills in the variables as Grafana does, with a rate interval that spans the whole test."""
        pattern = ".*" if network is None else json.dumps(re.sub(r"[][\\$^*{}+?.()|]", r"\\\g<0>", network))[1:-1]
        for variable, value in (("$namespace", "ran"), ("$__rate_interval", "30m"), ("$network", pattern)):
            expression = expression.replace(variable, value)
        return [(each["metric"], float(each["value"][1])) for each in self.get("query", query=expression)["result"]]

    def next_scrape(self):
        now = time.time()
        wait_until(lambda: self.query(f"timestamp(up) > {now} and up == 1"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), metrics=True) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with hetric.Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def prometheus(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    # The Prometheus Operator gives a ServiceMonitor's targets these labels.
    target = {"targets": [server.metrics_address], "labels": {"namespace": "ran", "service": "hetric"}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "hetric", "static_configs": [target]}],
    }
    for name, content in (("rules.yaml", rendered_rules()), ("prometheus.yaml", config)):
        (folder / name).write_text(yaml.safe_dump(content), encoding="utf-8")
    command = ["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=log) as process,
    ):

        def address():
            text = (folder / "log").read_text(encoding="utf-8")
            assert process.poll() is None, text
            return "ready to receive" in text and re.search(r'"Listening on".* address=(\S+)', text)

        try:
            yield Prometheus(wait_until(address)[1])
        finally:
            process.kill()


def drive(run, scenario, network, client, prometheus):
    """With a scrape on each side, a rate covers the whole run."""
    client.configure(network, scenario.network())
    prometheus.next_scrape()
    summary = run(scenario, client, network=network).summary()
    prometheus.next_scrape()
    return summary


@pytest.fixture(scope="module")
def both_loops(client, prometheus):
    drive(run_uplink, load_scenario("light").override(slots=1000), "lab", client, prometheus)
    drive(run_uplink, load_scenario("factory").override(slots=2000), "factory", client, prometheus)
    drive(run_pricing, load_scenario("pricing-paper").override(slots=1000), MARKET, client, prometheus)


@pytest.mark.usefixtures("both_loops")
def test_every_query_of_every_panel_returns_data(prometheus):
    for title, queries in QUERIES.items():
        for query in queries:
            values = [value for _, value in prometheus.query(query)]
            assert values, (title, query)
            assert all(map(math.isfinite, values)), (title, query)


@pytest.mark.usefixtures("both_loops")
def test_the_variables_offer_each_network_and_pick_it_out(prometheus):
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered[variable["name"]] = {labels[label] for labels, _ in prometheus.query(selector)}
    assert offered["namespace"] == {"ran"}
    assert offered["network"] >= {"lab", MARKET}
    # The paper's equilibrium.
    assert prometheus.query(*QUERIES["Price"], network=MARKET) == [({"namespace": "ran", "network": MARKET}, 0.8)]
    assert prometheus.query(*QUERIES["Price"], network="lab") == []


@pytest.mark.usefixtures("both_loops")
def test_every_alert_is_evaluated_on_series_that_exist_and_a_healthy_run_fires_none(prometheus):
    def evaluated():
        (group,) = prometheus.get("rules")["groups"]
        return all(rule["health"] != "unknown" for rule in group["rules"]) and group["rules"]

    for rule in wait_until(evaluated):
        assert rule["health"] == "ok", rule
        assert rule["state"] != "firing" or rule["name"] == "HetricInputStopped", rule
        selectors = re.findall(r"hetric_\w+\{.*?\}", rule["query"])
        assert selectors
        assert [selector for selector in selectors if not prometheus.query(selector)] == []


@pytest.mark.usefixtures("both_loops")
def test_promtool_accepts_the_metrics_of_both_loops(server):
    subprocess.run(["promtool", "check", "metrics"], input=server.metrics_text().encode(), check=True)


@pytest.mark.parametrize("measured", [True, False], ids=["measured", "estimated"])
@pytest.mark.parametrize("name", ["light", "busy", "shared-cell", "faulty-cell"])
def test_the_delay_shown_is_within_a_tenth_of_the_packets_own(name, measured, client, prometheus):
    scenario = load_scenario(name).updated(slots=4000, warmup_slots=0, faults={"measured_delay": measured})
    network = f"{name}-{measured}"
    summary = drive(run_uplink, scenario, network, client, prometheus)
    ((_, shown_s),) = prometheus.query(*QUERIES["Mean delay"], network=network)
    print(f"{network}: Prometheus {shown_s * 1000:.2f} ms, emulator {summary['mean_delay_ms']:.2f} ms")
    assert shown_s * 1000 == pytest.approx(summary["mean_delay_ms"], rel=0.1)


def test_the_series_of_a_deleted_network_vanish(client, prometheus):
    drive(run_uplink, load_scenario("light").override(slots=100), "gone", client, prometheus)
    assert prometheus.query('hetric_uplink_packets_total{network="gone"}')
    client.delete("gone")
    prometheus.next_scrape()
    assert prometheus.query('{__name__=~"hetric_.*",network="gone"}') == []
