"""Runs `hetric serve` as a process of its own.

with Server(tmp_path, "--config", path) as server, hetric.Client(server.address) as client: ...
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

HETRIC = (sys.executable, "-m", "hetric")
_START_TIMEOUT_S = 600
"""The first start compiles every kernel."""


class Server:
    """Keeps its state and log in `folder`. Starting it again uses the same address and state."""

    def __init__(self, folder, *arguments, listen=None, metrics=False, **popen_options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state_dir = self.folder / "state"
        self.log_path = self.folder / "server.log"
        self.arguments = arguments
        self.process = None
        # pytest's folders are too deep for a socket's path.
        self._sockets = tempfile.mkdtemp(prefix="hetric-")
        self.address = listen or f"unix:{self._sockets}/rpc"
        self.metrics_address = "127.0.0.1:0" if metrics else None
        self._popen_options = popen_options

    def start(self):
        command = [*HETRIC, "serve", "--listen", self.address, "--state-dir", self.state_dir, *self.arguments]
        command += ["--socket", f"{self._sockets}/local"]
        if self.metrics_address:
            command += ["--metrics-listen", self.metrics_address]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, **self._popen_options)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (ready := self.events("ready")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log_path.read_text()}")
            time.sleep(0.02)
        self.address, self.metrics_address = ready[0]["listen"], ready[0]["metrics"]
        self.socket = ready[0]["socket"]
        return self

    def events(self, starting=""):
        """The log's lines since the last start whose event starts with this."""
        lines = self.log_path.read_text().splitlines(keepends=True)
        events = (json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n"))
        return [event for event in events if event["event"].startswith(starting)]

    def metrics_text(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics") as reply:
            return reply.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels, or None if there are none."""
        samples = (
            sample for family in text_string_to_metric_families(self.metrics_text()) for sample in family.samples
        )
        values = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
        return sum(values) if values else None

    def freeze(self):
        """SIGSTOP, and wait until every thread has stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._sockets)


def wait_until(condition, timeout_s=60):
    """Returns the condition's first true value. The timeout only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def install_policies(folder, source, **classes):
    """Installs a module's classes under these policy names. Returns the PYTHONPATH that finds them."""
    (folder / "faulty.py").write_text(source)
    (folder / "faulty-1.dist-info").mkdir()
    (folder / "faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1\n")
    entries = "".join(f"{name} = faulty:{kind}\n" for name, kind in classes.items())
    (folder / "faulty-1.dist-info/entry_points.txt").write_text(f"[hetric.uplink_policies]\n{entries}")
    return str(folder)
