"""What a bridge knows about its own work: counts, troubles, and whether its control has any effect."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

log = logging.getLogger("hetric.bridges")

_REPEAT_AFTER_S = 10.0
_FIRST_CHECKS = 30
_EFFECT_MEMORY = 300
"""The checks that the effect is averaged over. No fewer can show that there is none."""
_NO_EFFECT_BELOW = 0.1
_EFFECT_ABOVE = 0.25
_LEAST_DISTANCE = 0.01

Shares = tuple[float, float, float]
"""A UE's part of the blocks, each in a unit of its own: without control, as asked for, and as seen."""


class Trouble(StrEnum):
    """A state that the user should hear of. The values label a metric."""

    DISCONNECTED = "disconnected"
    SILENT = "silent"
    MALFORMED = "malformed"
    REFUSED = "refused"
    NO_EFFECT = "no_effect"
    DOWNLINK_STALLED = "downlink_stalled"
    CANNOT_STEER = "cannot_steer"
    NO_UES = "no_ues"
    UNMAPPED_UES = "unmapped_ues"
    WRONG_PERIOD = "wrong_period"
    NO_CONTROLLER = "no_controller"


class UeStatus(NamedTuple):
    """An attached UE. Rates and the wait are means over about a second of radio time. None is not yet measured."""

    rnti: int
    slice: str = ""
    uplink_buffer_bytes: int = 0
    snr_db: float | None = None
    uplink_mcs: int | None = None
    uplink_bps: float = 0.0
    downlink_bps: float = 0.0
    uplink_bytes: int = 0
    mean_buffer_bytes: float = 0.0

    @property
    def uplink_wait_ms(self) -> float | None:
        """By Little's law."""
        return 8000 * self.mean_buffer_bytes / self.uplink_bps if self.uplink_bps >= 1 else None


@dataclass(slots=True)
class BridgeCounts:
    reports: int = 0
    malformed: int = 0
    lost: int = 0
    restarts: int = 0
    commands: int = 0
    effect_checks: int = 0


@dataclass(slots=True)
class Health:
    """Written by the bridge's thread alone. Others may read it, so tables are replaced and never edited."""

    counts: BridgeCounts = field(default_factory=BridgeCounts)
    ues: int = 0
    backlog_bytes: int = 0
    troubles: dict[Trouble, str] = field(default_factory=dict)
    ue_status: tuple[UeStatus, ...] = ()
    seen_shares: dict[str, float] = field(default_factory=dict)
    _said_at: dict[Trouble, float] = field(default_factory=dict)
    _announced: set[Trouble] = field(default_factory=set)
    _moved: float = 0.0
    _asked: float = 0.0

    @property
    def effect_is_plain(self) -> bool:
        """Whether enough has been seen to say that control takes effect, or that it does not."""
        return Trouble.NO_EFFECT in self.troubles or (self.effect or 0) > _EFFECT_ABOVE

    def report(self, trouble: Trouble, message: str) -> None:
        """Say it when it begins, but not so often that a flapping state fills the log."""
        if trouble not in self.troubles:
            self.troubles = {**self.troubles, trouble: message}
        now = time.monotonic()
        if trouble not in self._announced and now - self._said_at.get(trouble, -math.inf) >= _REPEAT_AFTER_S:
            self._said_at[trouble] = now
            self._announced.add(trouble)
            log.warning("%s", message)

    def clear(self, trouble: Trouble, message: str = "") -> None:
        if trouble in self.troubles:
            self.troubles = {key: value for key, value in self.troubles.items() if key is not trouble}
            if message and trouble in self._announced:
                log.info("%s", message)
            self._announced.discard(trouble)

    @property
    def effect(self) -> float | None:
        """How far the gNB moved from equal shares towards those asked for: 0 is not at all, and 1 all the way."""
        return self._moved / self._asked if self.counts.effect_checks >= _FIRST_CHECKS else None

    def compare(self, shares: Sequence[Shares], advice: str) -> None:
        """Weigh what was asked for against what the gNB then did, among those who wanted more than they got.

        A request for the usual shares proves nothing, since the gNB would have given them anyway.
        """
        if len(shares) < 2:
            return
        all_usual, all_asked, all_seen = map(sum, zip(*shares, strict=True))
        if not (all_asked > 0 and all_seen > 0):
            return
        distance = moved = 0.0
        for usual, asked, seen in shares:
            wish = asked / all_asked - usual / all_usual
            distance += wish * wish
            moved += wish * (seen / all_seen - usual / all_usual)
        if distance < _LEAST_DISTANCE:
            return
        kept = 1 - 1 / _EFFECT_MEMORY
        self._moved = kept * self._moved + moved
        self._asked = kept * self._asked + distance
        self.counts.effect_checks += 1
        if (effect := self.effect) is None:
            return
        if effect < _NO_EFFECT_BELOW and self.counts.effect_checks >= _EFFECT_MEMORY:
            self.report(Trouble.NO_EFFECT, f"Control has no effect: the gNB's shares do not follow it. {advice}")
        elif effect > _EFFECT_ABOVE:
            self.clear(Trouble.NO_EFFECT, "Control is taking effect.")
