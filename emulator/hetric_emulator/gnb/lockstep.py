"""Runs a bridge against an emulated gNB over real sockets, with the gNB's clock waiting for the bridge.

No message is ever late, so a run is repeatable and does not depend on the machine's speed.
"""

import tempfile
import time
from contextlib import closing
from typing import Any

from hetric.bridges.base import Bridge
from hetric.bridges.config import EdgericConfig, SrsranConfig
from hetric.bridges.edgeric.bridge import EdgericBridge
from hetric.bridges.edgeric.link import ZmqLink
from hetric.bridges.run import BridgeRun
from hetric.bridges.srsran.bridge import SrsranBridge
from hetric.bridges.srsran.link import WebSocketLink
from hetric.service.api import ControllerApi
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.edgeric_server import EdgericServer
from hetric_emulator.gnb.srsran import SrsranGnb
from hetric_emulator.gnb.srsran_server import SrsranServer

_PATIENCE_S = 60


class _ZmqInStep(ZmqLink):
    bridge: Bridge[Any]

    def __init__(self, gnb: EdgericGnb, folder: str, slots: int) -> None:
        addresses = f"ipc://{folder}/frames", f"ipc://{folder}/weights"
        self._server, self._slots_left = EdgericServer(gnb, *addresses), slots
        super().__init__(*addresses)
        self._meet()

    def _meet(self) -> None:
        """ZeroMQ drops what is published before a subscription has arrived, so greet each way until it has."""
        give_up_s = time.monotonic() + _PATIENCE_S
        while not (self.pending() and self._server.messages) and time.monotonic() < give_up_s:
            self._server.publish(b"")
            super().send(b"")
            self._server.collect(timeout_ms=5)
        self._server.publish(b"end")
        super().send(b"end")
        while super().receive() != b"end":
            pass
        while b"end" not in self._server.gnb.inbox:
            self._server.collect(timeout_ms=5)
        self._server.gnb.inbox.clear()

    def send(self, data: bytes) -> None:
        super().send(data)
        self._server.collect(timeout_ms=_PATIENCE_S * 1000)

    def receive(self) -> bytes | None:
        self._slots_left -= 1
        self.bridge.stopping = self._slots_left == 0
        data, sent = None, self._server.step()
        while sent and data is None:
            data = super().receive()
        return data

    def reconnect(self) -> None:
        """Silence here is the gNB's doing, and a new subscription would lose frames."""

    def close(self) -> None:
        super().close()
        self._server.close()


class _WebSocketInStep(WebSocketLink):
    bridge: Bridge[Any]

    def __init__(self, server: SrsranServer, slots: int) -> None:
        super().__init__(server.address)
        self._server, self._slots_left = server, slots
        self._frames_due = 0

    def open(self) -> None:
        super().open()
        self._frames_due = 0

    def send(self, text: str) -> None:
        with self._server.changed:
            before = self._server.messages
            super().send(text)
            self._server.changed.wait_for(lambda: self._server.messages > before, _PATIENCE_S)
        self._frames_due += 1

    def receive(self, timeout_s: float) -> str | bytes | None:
        cell = self._server.gnb.cell
        restarts = cell.restarts
        while self._slots_left and not self._frames_due and cell.restarts == restarts:
            self._slots_left -= 1
            self._frames_due += self._server.step()
        if not self._frames_due and cell.restarts == restarts:
            self.bridge.stopping = True
            return None
        self._frames_due -= 1
        return super().receive(_PATIENCE_S)


def _run(bridge: Bridge[Any], controller: ControllerApi) -> BridgeRun:
    bridge.deadline_s = _PATIENCE_S
    run = BridgeRun(bridge, controller)
    run.run()
    return run


def run_edgeric(
    gnb: EdgericGnb, config: EdgericConfig, controller: ControllerApi, slots: int, *, steer: bool = True
) -> BridgeRun:
    """The configuration's addresses are not used."""
    with tempfile.TemporaryDirectory(prefix="hetric-") as folder:
        link = _ZmqInStep(gnb, folder, slots)
        link.bridge = EdgericBridge(config, link, steer=steer)
        return _run(link.bridge, controller)


def run_srsran(
    gnb: SrsranGnb, config: SrsranConfig, controller: ControllerApi, slots: int, *, steer: bool = True
) -> BridgeRun:
    """The configuration's address is not used."""
    with closing(SrsranServer(gnb, "ws://127.0.0.1:0")) as server:
        link = _WebSocketInStep(server, slots)
        link.bridge = SrsranBridge(config, link, restore=steer)
        return _run(link.bridge, controller)
