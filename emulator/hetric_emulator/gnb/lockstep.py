"""Runs a bridge against an emulated gNB with no sockets, and with the gNB's clock waiting for the bridge.

No message is ever late, so a run is repeatable and does not depend on the machine's speed.
"""

import json
from collections import deque
from typing import Any

from hetric.bridges.base import Bridge
from hetric.bridges.config import BridgeConfig, EdgericConfig, SrsranConfig
from hetric.bridges.edgeric.bridge import EdgericBridge
from hetric.bridges.run import BridgeRun
from hetric.bridges.srsran.bridge import SrsranBridge
from hetric.bridges.srsran.recording import Recording
from hetric.service.api import ControllerApi
from hetric_emulator.gnb.cell import EmulatedCell
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.srsran import SrsranGnb

_PATIENCE_S = 600


class _InStep[Gnb: (EdgericGnb, SrsranGnb)]:
    bridge: Bridge[Any]

    def __init__(self, gnb: Gnb, slots: int) -> None:
        self._gnb: Gnb = gnb
        self._slots = slots

    def run(self, bridge: Bridge[Any], controller: ControllerApi) -> BridgeRun:
        self.bridge, bridge.deadline_s, bridge.survey_s = bridge, _PATIENCE_S, _PATIENCE_S
        run = BridgeRun(bridge, controller)
        run.run()
        return run

    def _goes_on(self) -> bool:
        self.bridge.stopping |= self._gnb.cell.slot + 1 >= self._slots
        return not self.bridge.stopping

    def close(self) -> None:
        pass

    open = reconnect = close


class _EdgericLink(_InStep[EdgericGnb]):
    def receive(self) -> bytes | None:
        return self._gnb.step() if self._goes_on() else None

    def send(self, data: bytes) -> None:
        self._gnb.inbox.append(data)

    def pending(self) -> bool:
        return False

    def advice(self) -> str:
        return ""


class _SrsranLink(_InStep[SrsranGnb]):
    def __init__(self, gnb: SrsranGnb, slots: int) -> None:
        super().__init__(gnb, slots)
        self._frames: deque[str] = deque()

    def receive(self, timeout_s: float) -> str | None:
        while not self._frames and self._goes_on():
            self._frames.extend(self._gnb.step())
        return self._frames.popleft() if self._frames else None

    def send(self, text: str) -> None:
        self._frames.append(json.dumps(self._gnb.command(text)))


def _with_slot_length[Config: BridgeConfig](config: Config, cell: EmulatedCell) -> Config:
    """The host's clock says nothing of it here."""
    carrier = config.carrier.model_copy(update={"subcarrier_khz": round(15 / cell.slot_ms)})
    return config.model_copy(update={"carrier": carrier})


def run_edgeric(
    gnb: EdgericGnb, config: EdgericConfig, controller: ControllerApi, slots: int, *, steer: bool = True
) -> BridgeRun:
    link = _EdgericLink(gnb, slots)
    return link.run(EdgericBridge(_with_slot_length(config, gnb.cell), link, steer=steer), controller)


def run_srsran(
    gnb: SrsranGnb, config: SrsranConfig, controller: ControllerApi, slots: int, recording: Recording | None = None
) -> BridgeRun:
    link = _SrsranLink(gnb, slots)
    return link.run(SrsranBridge(_with_slot_length(config, gnb.cell), link, recording=recording), controller)
