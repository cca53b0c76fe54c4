"""The commands as processes of their own, with recordings played at them over real sockets."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import urllib.request
from contextlib import contextmanager, suppress

import pytest
import yaml
import zmq
from typer.testing import CliRunner
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from hetric.bridges import probe
from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.bridges.edgeric import link as edgeric_link
from hetric.cli.app import app
from hetric.core.errors import Conflict, InvalidArgument, Unavailable
from support.bridges import srsran_config
from support.gnb_wire import captured, fork_frame, read_ratios, read_weights, srsran_report
from support.server import HETRIC, Server, wait_until

RESTING = [(1, 0, 100), (2, 0, 100)]
UNEQUAL = srsran_report({68: {"bsr": 10**6, "pusch_snr_db": 30}, 69: {"bsr": 0}})


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@contextmanager
def started(*arguments):
    process = subprocess.Popen(
        [*HETRIC, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


@contextmanager
def websocket(frames, repeat=False):
    """Plays `frames` to each client and hangs up, or repeats them. Yields its address and what it was sent."""
    heard = []

    def play(connection):
        with suppress(ConnectionClosed):
            heard.append(connection.recv())
            while True:
                for frame in frames:
                    connection.send(frame)
                if not repeat:
                    return
                with suppress(TimeoutError):
                    while True:
                        heard.append(connection.recv(0.02))
                        connection.send(json.dumps({"cmd": json.loads(heard[-1])["cmd"]}))

    with serve(play, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", heard


@pytest.fixture
def publisher():
    """Its `recv` returns when somebody has subscribed."""
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger, socket.rcvtimeo = 0, 600_000
        socket.bind("tcp://127.0.0.1:*")
        yield socket


@pytest.mark.parametrize(
    ("name", "reports", "ues", "period_ms"),
    [
        ("ws_0ue_all_layers_1000ms", 4, 0, 1000),
        ("ws_1ue_idle_1000ms", 5, 1, 1000),
        ("ws_4ue_20ms", 63, 4, 20),
        ("ws_4ue_joining_1000ms", 10, 4, 1000),
        ("ws_commands", 2, 1, 1000),
        ("rrm_drb_4ue_2slices", 63, 4, 100),
    ],
)
def test_probe_reads_srsran_recordings(shared, name, reports, ues, period_ms):
    with websocket(captured(shared, f"{name}.jsonl")) as (address, heard):
        found = json.loads(invoke("probe", address, "--json", "--seconds", "600").stdout)
    assert (found["reports"], found["ues"], found["malformed"]) == (reports, ues, 0)
    assert SrsranConfig.model_validate(yaml.safe_load(found["config"])).report_period_ms == period_ms
    assert heard == ['{"cmd": "metrics_subscribe"}']


def test_probes_plain_output_is_the_bridges_file(shared):
    with websocket(captured(shared, "ws_4ue_20ms.jsonl")) as (address, _):
        config = SrsranConfig.model_validate(yaml.safe_load(invoke("probe", address, "--seconds", "600").stdout))
    assert (config.address, [each.ues for each in config.slices]) == (address, [(68, 70), (69, 71)])


def test_probe_names_the_setting_when_reports_are_off(shared):
    with websocket(captured(shared, "ws_commands_json_disabled.jsonl")) as (address, _):
        result = invoke("probe", address, "--seconds", "600")
    assert result.exit_code == 1
    assert "metrics.enable_json" in result.stdout


@pytest.mark.parametrize(
    ("name", "reports", "ues", "lost"),
    [("0ue", 300, 0, 0), ("1ue", 400, 1, 0), ("4ue", 300, 4, 0), ("4ue_realtime_with_gaps", 300, 4, 10)],
)
def test_probe_reads_edgeric_recordings(shared, publisher, monkeypatch, name, reports, ues, lost):
    frames, received = captured(shared, f"edgeric_{name}.b64"), []
    receive = edgeric_link.ZmqLink.receive

    def play():
        publisher.recv()
        for frame in frames:
            publisher.send(frame)

    # The probe's time is up when it has been given every frame, however long that takes.
    monkeypatch.setattr(edgeric_link.ZmqLink, "receive", lambda link: received.append(receive(link)) or received[-1])
    monkeypatch.setattr(probe, "monotonic", lambda: 9 * (frames[-1] in received[-1:]))
    player = threading.Thread(target=play)
    player.start()
    found = json.loads(invoke("probe", publisher.last_endpoint.decode(), "--json").stdout)
    player.join()
    assert (found["kind"], found["reports"], found["ues"], found["lost"]) == ("edgeric-25.10", reports, ues, lost)
    assert not EdgericConfig.model_validate(yaml.safe_load(found["config"])).pf_sched


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["probe", "http://127.0.0.1:1"], "expected ws://"),
        (["probe", "ws://127.0.0.1:99999"], "expected ws://"),
        (["probe", "tcp://127.0.0.1"], "cannot connect"),
        (["probe", "ipc://nothing", "--seconds", "nan"], "--seconds"),
        (["bridge", "edgeric", "ipc://nothing", "--apply"], "--weights"),
        (["bridge", "srsran", "ws://127.0.0.1:1", "--apply"], "slices"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        invoke(*arguments)


def test_a_missing_extra_gets_an_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "zmq", None)
    with pytest.raises(Unavailable, match=r'pip install "\.\[edgeric\]"'):
        invoke("probe", "ipc://nothing")


def test_help_loads_no_heavy_library():
    script = (
        "import sys, hetric.cli.app, hetric_emulator.cli.gnb; print({'numba', 'zmq', 'websockets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_weights_address_is_not_taken_from_a_program_or_a_file(tmp_path, monkeypatch, publisher):
    monkeypatch.chdir(tmp_path)
    publisher.bind("ipc://taken")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(Conflict, match="another program"):
        edgeric_link.ZmqLink("ipc://frames", "ipc://taken")
    with pytest.raises(InvalidArgument, match="not a socket"):
        edgeric_link.ZmqLink("ipc://frames", "ipc://notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.fixture
def srsran_file(tmp_path):
    path = tmp_path / "gnb.yaml"
    path.write_text(srsran_config().model_dump_json())
    return path


@pytest.mark.parametrize("apply", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_edgeric_binds_and_sends_only_with_apply(tmp_path, monkeypatch, publisher, apply):
    monkeypatch.chdir(tmp_path)
    options = ["--weights", "ipc://weights", "--json", *["--apply"] * apply]
    with (
        publisher.context.socket(zmq.SUB) as weights,
        started("bridge", "edgeric", publisher.last_endpoint.decode(), *options) as process,
    ):
        weights.linger = 0
        weights.subscribe(b"")
        weights.connect("ipc://weights")
        publisher.recv()
        done = threading.Event()
        threading.Thread(target=lambda: any("reports" in line for line in process.stderr) and done.set()).start()
        index = 0
        while not (done.wait(0.005) and (not apply or weights.poll(5))):
            assert process.poll() is None
            index += 1
            publisher.send(fork_frame(index, {68: {"dl": 9000, "cqi": 15}}))
        assert (tmp_path / "weights").exists() == apply
        assert not apply or read_weights(weights.recv())[2] == {68: 1}
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.read())
        assert (process.wait(60), summary["ues"], summary["commands"] > 0) == (0, 1, apply)


def test_a_socket_that_this_user_may_not_open_is_named(tmp_path, monkeypatch, publisher):
    monkeypatch.chdir(tmp_path)
    publisher.bind("ipc://frames")
    if os.geteuid():
        (tmp_path / "frames").chmod(0o555)
    else:  # Root may open anything, so the kernel's refusal is stood in for.
        monkeypatch.setattr(edgeric_link, "_knock", lambda path: errno.EACCES)
    with pytest.raises(InvalidArgument, match=r"frames belongs to .* no permission .* sudo chown"):
        invoke("probe", "ipc://frames")


@pytest.mark.slow
def test_srsran_shows_each_ue_and_rides_out_a_restart_of_its_controller(tmp_path, srsran_file):
    with Server(tmp_path) as server, websocket([UNEQUAL], repeat=True) as (address, heard):
        options = ("--config", srsran_file, "--controller", f"local:{server.socket}", "--metrics-listen", "127.0.0.1:0")
        with started("bridge", "srsran", address, "--apply", "--json", *options) as process:
            url = process.stderr.readline().split()[-1]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def wait_for(metric):
                wait_until(lambda: metric.encode() in opener.open(url).read())

            wait_for('hetric_bridge_ue_uplink_buffer_bytes{network="gnb",rnti="0x44",slice="a"} 1e+06')
            server.kill()
            wait_for('trouble="no_controller"} 1.0')
            server.start()
            wait_for('trouble="no_controller"} 0.0')
            process.terminate()
            assert [ue["rnti"] for ue in json.loads(process.stdout.read())["ue_list"]] == [68, 69]
    assert read_ratios(heard) == RESTING
