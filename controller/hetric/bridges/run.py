"""Puts a bridge in the control loop."""

import dataclasses
import math
import time
from contextlib import ExitStack, closing, suppress
from typing import Any

from hetric.bridges.base import Bridge
from hetric.bridges.config import BridgeConfig
from hetric.bridges.health import Trouble, UeStatus, log
from hetric.core.config import NetworkConfig
from hetric.core.errors import Conflict, DeadlineExceeded, InvalidArgument, NotFound, Unavailable
from hetric.loop import ControlLoop, LoopCounts
from hetric.service.api import ControllerApi, UplinkSession

_CHECK_EVERY_S = 1.0
_STATUS_EVERY_S = 10.0
_MAX_UES_SHOWN = 32
_LEASE_PATIENCE_S = 3.0
"""A crashed bridge's lease lapses within 3 s, or three decisions if that is longer."""


class _Network:
    """The bridge's network in the controller. It is created if it is missing, and never changed if it is there.

    One that is deleted under the bridge stays deleted.
    """

    def __init__(self, controller: ControllerApi, bridge: Bridge[Any]) -> None:
        self._controller, self._bridge, self._stated = controller, bridge, bridge.config
        self.loop: ControlLoop | None = None
        self.deleted = False

    def check(self) -> bool:
        """Refuse a network that contradicts the bridge's file. False if there is none."""
        config: BridgeConfig = self._bridge.config
        try:
            theirs = self._controller.get(config.name).settings.get("uplink")
        except NotFound:
            return False
        ours = config.uplink()
        needed = {"resource_blocks": "resource_blocks", "slot_ms": "subcarrier_khz"}
        keys = [key for key, source in needed.items() if self._stated.states(source)]
        if config is not self._stated or config.states("report_period_ms") or not theirs:
            keys.append("slots_per_decision")
        for key in keys:
            value = (theirs or {}).get(key)
            if value != getattr(ours, key) and (key, value) != ("slot_ms", config.carrier.slot_ms):
                raise InvalidArgument(
                    f"name: the controller's network {config.name!r} has uplink.{key} {value}, and this gNB needs "
                    f"{getattr(ours, key)}. Delete that network, or give the bridge's file another name"
                )
        return True

    def connect(self) -> UplinkSession:
        config: BridgeConfig = self._bridge.config
        if self.loop and self.loop.last_reason == "NETWORK_DELETED":
            self.deleted = self._bridge.stopping = True
            raise NotFound(f"the network {config.name!r} was deleted from the controller", "NETWORK_DELETED")
        if not self.check():
            self._controller.configure(config.name, NetworkConfig(uplink=config.uplink()))
        return self._controller.uplink(config.name)


class BridgeRun:
    """When the controller is late or gone, the gNB's own scheduler is the fallback."""

    def __init__(self, bridge: Bridge[Any], controller: ControllerApi) -> None:
        self.bridge, self._network = bridge, _Network(controller, bridge)
        self.counts = LoopCounts()
        self._undecided = 0

    def run(self) -> None:
        """Until `bridge.stopping` is set. However it ends, the bridge is closed first."""
        with ExitStack() as afterwards, closing(self.bridge):
            with suppress(DeadlineExceeded, Unavailable):
                self._network.check()
            self.bridge.survey()
            if (loop := self._start()) is None:
                return
            self.counts, self._network.loop = afterwards.enter_context(loop).counts, loop
            check_at_s = status_at_s = time.monotonic() + _CHECK_EVERY_S
            while loop.step():
                if (now_s := time.monotonic()) >= check_at_s:
                    check_at_s = now_s + _CHECK_EVERY_S
                    self._check_controller(loop)
                if now_s >= status_at_s:
                    status_at_s = now_s + _STATUS_EVERY_S
                    log.info("%s", self.status())
        if self._network.deleted:
            raise NotFound(loop.last_error, "NETWORK_DELETED")

    def _start(self) -> ControlLoop | None:
        """Attend to the gNB until the controller is up, and a crashed bridge's lease has lapsed."""
        bridge, give_up_s = self.bridge, math.inf
        while not bridge.stopping:
            try:
                return ControlLoop(bridge, self._network.connect, deadline_s=bridge.deadline_s, shadow=not bridge.steer)
            except (DeadlineExceeded, Unavailable) as error:
                self._no_controller(str(error))
            except Conflict as error:
                if error.reason != "LEASE_HELD":
                    raise
                if time.monotonic() > give_up_s:
                    raise Conflict(
                        f"name: another bridge or client is using the network {bridge.name!r}. Stop it, or give this "
                        "bridge's file another name",
                        error.reason,
                    ) from None
                patience_s = _LEASE_PATIENCE_S + 3 * bridge.config.uplink().decision_ms / 1000
                give_up_s = min(give_up_s, time.monotonic() + patience_s)
                self._no_controller("another writer has the network")
            retry_at_s = time.monotonic() + _CHECK_EVERY_S
            while time.monotonic() < retry_at_s and bridge.observe() is not None:
                bridge.apply(None)
        return None

    def _check_controller(self, loop: ControlLoop) -> None:
        before, self._undecided = self._undecided, self.counts.unavailable + self.counts.refused
        if self._undecided > before:
            self._no_controller(loop.last_error)
        else:
            self.bridge.health.clear(Trouble.NO_CONTROLLER, "The controller is deciding.")

    def _no_controller(self, why: str) -> None:
        self.bridge.health.report(Trouble.NO_CONTROLLER, f"No decisions, so the gNB is on its own: {why!r}")

    def summary(self) -> dict[str, Any]:
        health = self.bridge.health
        return {
            "apply": self.bridge.steer,
            "ues": health.ues,
            **dataclasses.asdict(health.counts),
            "ue_list": [ue._asdict() | {"uplink_wait_ms": ue.uplink_wait_ms} for ue in health.ue_status],
            "carrier": self.bridge.config.carrier.model_dump(),
            "effect": health.effect,
            "troubles": health.troubles,
            "loop": dataclasses.asdict(self.counts),
        }

    def status(self) -> str:
        health, counts = self.bridge.health, self.bridge.health.counts
        line = f"{counts.reports} reports ({counts.lost} lost), {health.ues} UEs, "
        line += f"{health.backlog_bytes:,} uplink bytes waiting, {counts.commands} commands"
        if self.bridge.steer:
            line += f", {self.counts.late} late decisions, effect "
            line += "unknown" if health.effect is None else f"{health.effect:.0%}"
        return "\n".join([line, *_table(health.ue_status)])


def _table(ues: tuple[UeStatus, ...]) -> list[str]:
    """The UEs with the most waiting."""

    def shown(value: float | None, digits: int = 0) -> str:
        return "-" if value is None else f"{value:,.{digits}f}"

    rows = [("RNTI", "Buffer, B", "Wait, ms", "SNR, dB", "MCS", "Up, Mb/s", "Down, Mb/s", "Slice")] if ues else []
    for ue in sorted(sorted(ues, key=lambda ue: -ue.mean_buffer_bytes)[:_MAX_UES_SHOWN]):
        queue = shown(ue.uplink_buffer_bytes), shown(ue.uplink_wait_ms)
        rates = shown(ue.uplink_bps / 1e6, 2), shown(ue.downlink_bps / 1e6, 2)
        rows.append((f"{ue.rnti:#x}", *queue, shown(ue.snr_db, 1), shown(ue.uplink_mcs), *rates, ue.slice or "-"))
    return ["".join(f"{cell:>11}" for cell in row[:-1]) + f"  {row[-1]}" for row in rows]
