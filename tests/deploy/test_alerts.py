import subprocess
from pathlib import Path

import pytest
import yaml

from support.chart import CHART, rendered_rules

pytestmark = pytest.mark.external

RULES = CHART / "files" / "alerts.yaml"
CASES = Path(__file__).with_name("alert_cases.yaml")


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_not_otherwise():
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", CASES)
    (group,) = yaml.safe_load(RULES.read_bytes())["groups"]
    assert [rule["alert"] for rule in group["rules"] if rule["alert"] not in CASES.read_text(encoding="utf-8")] == []


def test_a_release_alerts_on_its_own_pods_at_its_own_thresholds(tmp_path):
    rules = rendered_rules(thresholds={"HetricCheckpointOld": 50}, disabled=["HetricNetworkUnreadable"])
    ours = 'namespace="ran",service="hetric",network="late"'
    series = {
        f"hetric_network_checkpoint_age_seconds{{{ours}}}": 60,
        'hetric_network_checkpoint_age_seconds{namespace="ran",service="hetric",network="saved"}': 40,
        'hetric_network_checkpoint_age_seconds{namespace="ran",service="hetric-other"}': 900,
        'hetric_network_checkpoint_age_seconds{namespace="other",service="hetric"}': 900,
        'hetric_unreadable_networks{namespace="ran",service="hetric"}': 1,
    }
    firing = {"labels": f'{{alertname="HetricCheckpointOld",{ours}}}', "value": 1}
    query = "sum without (alertstate, severity) (ALERTS)"
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x5"} for name, value in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "5m", "exp_samples": [firing]}],
    }
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules), encoding="utf-8")
    (tmp_path / "case.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}), "utf-8")
    promtool("test", "rules", tmp_path / "case.yaml")


def test_stopped_input_fires_for_an_hour_past_any_threshold(tmp_path):
    series = 'hetric_uplink_idle_seconds{namespace="ran",service="hetric"}'
    query = 'count(ALERTS{alertname="HetricInputStopped"}) or vector(0)'
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": "0+60x130"}],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": firing}]}
            for minute, firing in ((66, 0), (67, 1), (126, 1), (127, 0))
        ],
    }
    rules = rendered_rules(thresholds={"HetricInputStopped": 4000})
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules), encoding="utf-8")
    (tmp_path / "case.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}), "utf-8")
    promtool("test", "rules", tmp_path / "case.yaml")
