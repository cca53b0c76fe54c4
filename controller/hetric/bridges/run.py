"""Puts a bridge in the control loop."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from hetric.bridges.base import Bridge
from hetric.bridges.config import BridgeConfig
from hetric.bridges.health import Trouble, log
from hetric.core.config import NetworkConfig
from hetric.core.errors import Conflict, DeadlineExceeded, InvalidArgument, NotFound, Unavailable
from hetric.loop import ControlLoop, LoopCounts
from hetric.service.api import ControllerApi, UplinkSession

_CHECK_EVERY_S = 1.0
_STATUS_EVERY_S = 10.0
_CELL_KEYS = ("resource_blocks", "slot_ms", "slots_per_decision")


def session_factory(controller: ControllerApi, config: BridgeConfig) -> Callable[[], UplinkSession]:
    """Sessions on the bridge's network, which is created if it is missing and never changed if it is there.

    A network that does not fit the gNB is refused at once. A controller that is down is left for the loop to retry.
    """
    ours = config.uplink()

    def set_up() -> None:
        try:
            theirs = controller.get(config.name).settings.get("uplink") or {}
        except NotFound:
            controller.configure(config.name, NetworkConfig(uplink=ours))
            return
        for key in _CELL_KEYS:
            if theirs.get(key) != getattr(ours, key):
                raise InvalidArgument(
                    f"name: the controller's network {config.name!r} has uplink.{key} {theirs.get(key)}, and this gNB "
                    f"needs {getattr(ours, key)}. Delete that network, or give the bridge's file another name"
                )
        if theirs.get("policy") != ours.policy:
            log.info("The controller's network %r keeps its own policy, %r.", config.name, theirs.get("policy"))

    def connect() -> UplinkSession:
        set_up()
        return controller.uplink(config.name)

    with suppress(Unavailable, DeadlineExceeded):
        set_up()
    return connect


class BridgeRun:
    """When the controller is late or gone, the gNB's own scheduler is the fallback."""

    def __init__(self, bridge: Bridge, connect: Callable[[], UplinkSession]) -> None:
        self.bridge, self._connect = bridge, connect
        self.counts = LoopCounts()
        self._undecided = 0

    def run(self) -> None:
        """Until `bridge.stopping` is set. However it ends, the bridge is closed first."""
        with ExitStack() as afterwards, closing(self.bridge):
            if (loop := self._start()) is None:
                return
            self.counts = afterwards.enter_context(loop).counts
            check_at_s = status_at_s = time.monotonic() + _CHECK_EVERY_S
            while loop.step():
                if (now_s := time.monotonic()) >= check_at_s:
                    check_at_s = now_s + _CHECK_EVERY_S
                    self._check_controller(loop)
                if now_s >= status_at_s:
                    status_at_s = now_s + _STATUS_EVERY_S
                    log.info("%s", self.status())

    def _start(self) -> ControlLoop | None:
        """Attend to the gNB until the controller is up, and a crashed bridge's lease has lapsed."""
        bridge = self.bridge
        while not bridge.stopping:
            try:
                return ControlLoop(bridge, self._connect, deadline_s=bridge.deadline_s, shadow=not bridge.steer)
            except (Conflict, DeadlineExceeded, Unavailable) as error:
                self._no_controller(str(error))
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
            "effect": health.effect,
            "troubles": health.troubles,
            "loop": dataclasses.asdict(self.counts),
        }

    def status(self) -> str:
        health, counts = self.bridge.health, self.bridge.health.counts
        effect = "unknown" if health.effect is None else f"{health.effect:.0%}"
        return (
            f"{counts.reports} reports ({counts.lost} lost), {health.ues} UEs, "
            f"{health.backlog_bytes:,} uplink bytes waiting, {counts.commands} commands, effect {effect}"
        )
