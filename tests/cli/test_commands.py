"""The `hetric` command, against a real server."""

import json
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import hetric
from hetric.cli.app import app
from support.calls import (
    CONFIG,
    assert_one_line_refusal,
    changed,
    drive_uplink,
    learned,
    run_hetric,
    train,
    ue_reports,
    write_network,
)
from support.server import HETRIC


@pytest.fixture
def run(server, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HETRIC_CONTROLLER", server.address)

    def invoke(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def test_apply_creates_changes_and_guards_learning(run, client, tmp_path):
    write_network(tmp_path / "lab.yaml", CONFIG)
    assert [run("apply", "lab.yaml") for _ in range(2)] == ["lab: created\n", "lab: unchanged\n"]
    (tmp_path / "full.yaml").write_text(run("get", "lab"))
    assert run("apply", "full.yaml") == "lab: unchanged\n"
    train(client, "lab")
    write_network(tmp_path / "lab.yaml", changed("uplink", policy="olius"))
    assert_one_line_refusal(run_hetric("apply", "lab.yaml"), "would discard", "reset")
    assert run("apply", "lab.yaml", "--reset-learning") == "lab: changed\n"


def test_apply_changes_nothing_if_any_file_is_wrong(run, client, tmp_path):
    write_network(tmp_path / "good.yaml", CONFIG)
    write_network(tmp_path / "bad.yaml", changed("uplink", slot_ms=-1), "other")
    assert_one_line_refusal(run_hetric("apply", "good.yaml", "bad.yaml"), "bad.yaml", "uplink.slot_ms")
    with pytest.raises(hetric.InvalidArgument, match="also declares"):
        run("apply", "good.yaml", "good.yaml")
    assert client.networks() == []


def test_check_refuses_what_serve_would(run, tmp_path):
    write_network(tmp_path / "good.yaml", CONFIG)
    assert run("check", "good.yaml") == "lab: valid\n"
    write_network(tmp_path / "big.yaml", changed("pricing", stations=[{"name": str(n)} for n in range(1000)]), "big")
    with pytest.raises(hetric.LimitExceeded, match="learner memory"):
        run("check", "big.yaml", "--max-learner-mib", "1")


def test_price_freeze_export_import_and_delete(run, client, tmp_path):
    client.configure("lab", CONFIG)
    train(client, "lab")
    assert "price 0.37, pinned" in run("price", "lab", "--pin", "0.37")
    epoch = json.loads(run("price", "lab", "--release", "--json"))["epoch"]
    assert f"learned, epoch {epoch + 1}" in run("price", "lab", "--end-epoch")
    run("freeze", "lab")
    run("export", "lab", "lab.hetric")
    run("import", "lab.hetric", "--name", "copy")
    run("thaw", "lab")
    assert learned(client, "copy") == learned(client, "lab")
    assert [info.frozen for info in client.networks()] == [True, False]
    assert [path.name for path in tmp_path.iterdir()] == ["lab.hetric"]
    run("delete", "lab")
    assert (run("list"), run("health")) == ("copy\n", "serving\n")


def test_status_shows_names_as_text(run, client):
    client.configure("[red]x", CONFIG)
    train(client, "[red]x")
    assert run("status").count("[red]x") == 2
    (network,) = json.loads(run("status", "[red]x", "--json"))["networks"]
    assert (network["uplink"]["slots"], network["uplink"]["ues"], network["pricing"]["live_stations"]) == (40, 6, 3)


def test_status_watches_until_interrupted(run, client):
    command = [*HETRIC, "status", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        assert json.loads(watcher.stdout.readline()) == {"networks": []}
        client.configure("lab", {})
        next(line for line in watcher.stdout if json.loads(line)["networks"])
        watcher.send_signal(signal.SIGTERM)
        assert watcher.stderr.read() == b""


def test_help_and_admin_commands_do_not_load_numba(run, tmp_path):
    write_network(tmp_path / "lab.yaml", CONFIG)
    script = """
import sys
from hetric.cli.app import app
for arguments in ("--help", "serve --help", "apply lab.yaml", "status", "export lab file", "import file --replace"):
    app(arguments.split(), standalone_mode=False)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_status_does_not_show_a_learner_without_samples_as_healthy(run, client):
    for name, policy in (("lab", "lookahead"), ("rule", "max-rate")):
        client.configure(name, changed("uplink", policy=policy, feedback_window_slots=4))

    def hunger_after(slots, fed, name="lab"):
        with client.uplink(name) as session:
            drive_uplink(session, slots) if fed else [session.schedule(ue_reports(slot), slot=slot) for slot in slots]
        return client.get(name).uplink.slots_without_samples

    assert hunger_after(range(10), fed=False, name="rule") == 0
    assert hunger_after(range(10), fed=False) == 10
    assert "lab: not learning: no uplink sample in 10 slots" in run("status")
    assert hunger_after(range(10, 20), fed=True) == 0
    assert hunger_after(range(20, 25), fed=False) == 0, "feedback may still come"
    assert "not learning" not in run("status")
    assert hunger_after(range(25, 41), fed=False) == 20
    client.freeze("lab")
    assert "not learning" not in run("status")
