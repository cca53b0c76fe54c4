"""The C++ client, through its demo, against a real server."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

import hetric
from hetric.core.uplink.reports import UeReports
from support.server import Server

pytestmark = pytest.mark.external

PATIENT_US, IMPATIENT_US = 30_000_000, 100_000
MOST_SLOTS = 60_000


class Demo:
    def __init__(self, process):
        self.process = process
        self.delivered_bytes = 0

    def until(self, condition):
        """The first counts that meet the condition. On the way, every slot has an owner and the cell keeps sending."""
        for line in map(json.loads, self.process.stdout):
            counts = line["counts"]
            assert counts["slots"] == counts["applied"] + counts["late"] + counts["unavailable"] + counts["refused"]
            assert line["delivered_bytes"] > self.delivered_bytes
            assert counts["refused"] <= 1, self.stop()
            self.delivered_bytes = line["delivered_bytes"]
            if condition(counts):
                return counts
        pytest.fail(f"the demo ended first: {self.process.stderr.read()}")

    def until_more(self, name, than):
        return self.until(lambda counts: counts[name] > than[name])

    def stop(self):
        """Returns what it wrote to standard error."""
        self.process.send_signal(signal.SIGINT)
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return errors


def environment(**files):
    return os.environ | {f"HETRIC_{name.upper()}_FILE": str(path) for name, path in files.items()}


@contextmanager
def running(cpp, address, deadline_us=PATIENT_US, **files):
    command = [cpp / "build/demo", address, str(MOST_SLOTS), str(deadline_us)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(**files), text=True, **pipes) as process:
        try:
            yield Demo(process)
        finally:
            process.kill()


def steered(counts):
    return counts["applied"] >= 250


@pytest.fixture
def server(cpp, tmp_path):
    with Server(tmp_path, "--config", cpp / "network.yaml") as server:
        yield server


def test_the_controller_steers_and_learns_and_gets_its_lease_back(cpp, server):
    with running(cpp, server.address) as demo:
        counts = demo.until(steered)
        demo.stop()
    assert counts["late"] == counts["refused"] == counts["reconnects"] == 0
    with hetric.Client(server.address) as client:
        assert client.get("cpp-demo").learner_updates >= 240
        client.uplink("cpp-demo").close()


def test_the_cell_rides_out_a_killed_server(cpp, server):
    with running(cpp, server.address) as demo:
        before = demo.until(steered)
        server.kill()
        demo.until_more("unavailable", than=before)
        down = demo.until(lambda _: True)
        server.start()
        after = demo.until_more("applied", than=down)
    assert after["reconnects"] >= 1
    assert after["refused"] == 1, "the old lease is tried once"


def test_a_late_reply_is_discarded(cpp, server):
    with running(cpp, server.address, deadline_us=IMPATIENT_US) as demo:
        before = demo.until(steered)
        server.freeze()
        time.sleep(5 * IMPATIENT_US / 1e6)
        server.process.send_signal(signal.SIGCONT)
        after = demo.until_more("applied", than=demo.until_more("late", than=before))
    assert after["discarded"] + after["reconnects"] >= 1
    assert after["refused"] == 0, "a reply was taken for another slot's"


def test_a_silent_connection_is_replaced_and_keeps_its_lease(cpp, server):
    with running(cpp, server.address, deadline_us=IMPATIENT_US) as demo:
        before = demo.until(steered)
        server.freeze()
        down = demo.until_more("unavailable", than=before)
        server.process.send_signal(signal.SIGCONT)
        after = demo.until_more("applied", than=down)
    assert after["reconnects"] >= 1
    assert after["refused"] == 0


def test_a_fenced_client_leaves_the_new_writer_alone_until_it_goes(cpp, server):
    with running(cpp, server.address) as demo, hetric.Client(server.address) as client:
        before = demo.until(steered)
        with client.uplink("cpp-demo", take_over=True) as rival:
            fenced = demo.until_more("refused", than=before)
            assert rival.schedule(UeReports([1], [1000], [10])).ue_id.tolist() == [1]
        demo.until_more("applied", than=fenced)


def test_mutual_tls_and_a_token(cpp, tmp_path):
    cert, key, token, wrong = (tmp_path / name for name in ("cert", "key", "token", "wrong"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    token.write_text("the-station-token\n")
    wrong.write_text("another-token\n")
    security = ("--tls-cert", cert, "--tls-key", key, "--client-ca", cert, "--station-token-file", token)
    with Server(tmp_path, "--config", cpp / "network.yaml", *security, listen="127.0.0.1:0") as server:
        with running(cpp, server.address, ca=cert, cert=cert, key=key, token=wrong) as demo:
            assert "UNAUTHENTICATED" in demo.process.stderr.readline()
            assert demo.until(lambda _: True)["applied"] == 0
        with running(cpp, server.address, ca=cert, cert=cert, key=key, token=token) as demo:
            demo.until(steered)


@pytest.mark.parametrize(
    ("address", "files", "message"),
    [
        ("127.0.0.1:1", {"token": None}, "is unreadable or empty"),
        ("127.0.0.1:1", {"token": "two words"}, "one word of printable ASCII"),
        ("127.0.0.1:1", {"token": "naïve"}, "one word of printable ASCII"),
        ("127.0.0.1:1", {"cert": "x", "key": "x"}, "needs its key and a CA file"),
        ("127.0.0.2:1", {"token": "secret"}, "would travel in the clear"),
    ],
)
def test_bad_credentials_are_refused_before_any_connection(cpp, tmp_path, address, files, message):
    for name, text in files.items():
        if text is not None:
            (tmp_path / name).write_text(text)
    variables = environment(**{name: tmp_path / name for name in files})
    result = subprocess.run([cpp / "build/demo", address], env=variables, capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr
