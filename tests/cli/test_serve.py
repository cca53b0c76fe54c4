"""`hetric serve`: its files, its addresses and its recording."""

import json
import os
import stat

import pytest
from typer.testing import CliRunner

import hetric
from hetric.cli.app import app
from support.calls import CONFIG, assert_one_line_refusal, changed, run_hetric, train, write_network
from support.server import Server


def test_serve_refuses_a_bad_file_before_it_makes_any_state(tmp_path):
    path = write_network(tmp_path / "lab.yaml", changed("pricing", prises=[0.5]))
    assert_one_line_refusal(run_hetric("serve", "--config", path), "lab.yaml", "pricing.prises")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
def test_serve_applies_its_files_and_records_a_run_for_replay(tmp_path):
    arguments = ("--config", write_network(tmp_path / "lab.yaml", CONFIG), "--record", tmp_path / "run")
    with Server(tmp_path, *arguments) as server, hetric.Client(server.address) as client:
        train(client, "lab")
        assert server.stop() == 0
        assert server.start().stop() == 0, "the first recording is set aside"
    result = CliRunner().invoke(app, ["replay", str(tmp_path / "run.1"), "--json"])
    comparisons = json.loads(result.stdout)["comparisons"]
    assert [(each["loop"], each["same_answers"]) for each in comparisons] == [("uplink", 40), ("pricing", 40)]
    assert "expected_bytes" in CliRunner().invoke(app, ["replay", str(tmp_path / "run.1"), "--policy", "olius"]).stdout


def test_two_servers_share_no_folder_port_or_socket(server, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for arguments, words in [
        (["--listen", "127.0.0.1:0", "--state-dir", server.state_dir], ["state folder", "in use", "--state-dir"]),
        (["--listen", server.address], ["socket", "in use"]),
        (["--listen", server.metrics_address.replace("127.0.0.1", "localhost")], ["in use"]),
        (["--listen", "127.0.0.1:0", "--metrics-listen", server.metrics_address], ["in use"]),
        (["--listen", "unix:notes"], ["not a socket"]),
    ]:
        assert_one_line_refusal(run_hetric("serve", *arguments, cwd=tmp_path), *words)
    assert (tmp_path / "notes").read_text() == "mine"
    with hetric.Client(server.address) as client:
        assert client.healthy()


def test_state_and_socket_are_private(server):
    for path in (server.state_dir, *server.state_dir.iterdir(), server.address.removeprefix("unix:")):
        assert stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0  # noqa: PTH116
