"""Turns the controller's grants into weights that cannot harm the cell, and checks what came of them."""

import math
import random
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.frames import Dialect, Frame
from hetric.bridges.health import Health, Trouble
from hetric.core.uplink.columns import F32, U32, U64
from hetric.core.uplink.reports import Grants, UeReports

Weights = dict[int, float]

SCHEDULING_REQUEST_BYTES = 512
"""The uplink buffer that the gNB assumes for a UE that has asked for a grant and not yet said how much it holds."""
MAX_UPLINK_WAIT_SLOTS = 100
STALL_SLOTS = 100
BLOCKED_SLOTS = 40
FIRST_TRIAL_SHARE, TRIAL_SHARE = 1 / 4, 1 / 32

CQI_BITS_PER_HZ = (0.0, 0.15, 0.38, 0.88, 1.48, 1.91, 2.41, 2.73, 3.32, 3.90, 4.52, 5.12, 5.55, 6.23, 6.91, 7.41)
"""By CQI, from 3GPP TS 38.214, table 5.2.2.1-3."""
_CQI_SNR_DB = {cqi: 10 * math.log10(2**bits - 1) for cqi, bits in enumerate(CQI_BITS_PER_HZ) if cqi}
_BLOCK_BYTES_PER_BIT = 180 / 8
"""A block's bytes in a slot at 1 bit/s/Hz, whatever the subcarrier spacing."""


class Steering(ABC):
    def __init__(self, config: EdgericConfig, health: Health) -> None:
        self._config, self._health = config, health

    @abstractmethod
    def reports(self, frame: Frame) -> UeReports:
        """The queues and channels of the steered direction."""

    @abstractmethod
    def weights(self, frame: Frame, grants: Grants) -> Weights:
        """For the slot after `frame`. Empty means that nothing is to be sent."""

    @abstractmethod
    def review(self, frame: Frame, past: Weights, coming: Weights) -> dict[int, int]:
        """Take in a frame, given the weights of its slot and the next. Returns the bytes that each UE was granted."""


def _reports(frame: Frame, backlog_bytes: list[int], snr_db: list[float]) -> UeReports:
    rntis = [ue.rnti for ue in frame.ues]
    return UeReports(np.array(rntis, U64), np.array(backlog_bytes, U32), np.array(snr_db, F32))


@dataclass(slots=True)
class _Turn:
    held_slots: int = 0
    free_slots: int = 0
    uplink_wait_slots: int = 0


class _Trial(Weights):
    """Weights for a UE drawn by lot. Only these show an effect: the gNB may well share the controller's choice."""


class UplinkChoice(Steering):
    """Under `pf_sched` a weight of 0 puts a UE last for the uplink, but also denies it the downlink.

    So a zero goes only to a UE that competes for the uplink, and never for long.
    """

    def __init__(self, config: EdgericConfig, health: Health) -> None:
        super().__init__(config, health)
        self._turns: dict[int, _Turn] = {}
        self._may_hold: set[int] = set()
        self._lots = random.Random(0)
        self._drawn: list[int] = []
        self._stalled_slots = self._blocked_slots = 0
        self._reports_downlink_grants = False

    def reports(self, frame: Frame) -> UeReports:
        return _reports(frame, [ue.ul_buffer_bytes for ue in frame.ues], [ue.snr_db or math.nan for ue in frame.ues])

    def weights(self, frame: Frame, grants: Grants) -> Weights:
        if frame.dialect is not Dialect.FORK or Trouble.DOWNLINK_STALLED in self._health.troubles:
            return {}
        chosen = self._drawn or grants.ue_id.tolist()
        held = self._may_hold.difference(chosen) if chosen else ()
        # A weight of 1 lets a UE take the whole band, which is what the gNB allows it anyway.
        weights = {
            ue.rnti: 0.0 if ue.rnti in held and ue.ul_buffer_bytes not in (0, SCHEDULING_REQUEST_BYTES) else 1.0
            for ue in frame.ues
        }
        if not any(weights.values()):
            return {}
        return _Trial(weights) if self._drawn else weights

    def review(self, frame: Frame, past: Weights, coming: Weights) -> dict[int, int]:
        if frame.dialect is not Dialect.FORK and frame.ues:
            message = (
                "This is an EdgeRIC v2 gNB, whose uplink cannot be steered. Run without pf_sched for its downlink."
            )
            self._health.report(Trouble.CANNOT_STEER, message)
        elif frame.ues:
            self._health.clear(Trouble.CANNOT_STEER)
        self._take_turns(frame, coming)
        self._draw(frame)
        holding = 0 in past.values()
        self._watch_downlink(frame, past, holding)
        granted = {ue.rnti: ue.ul_granted_bytes for ue in frame.ues if ue.ul_granted_bytes}
        if granted and isinstance(past, _Trial):
            self._health.compare(
                [(1, past[ue.rnti], ue.ul_blocks) for ue in frame.ues if ue.ul_buffer_bytes and ue.rnti in past],
                "Check that the gNB runs pf_sched, connects to the weights address, and is not too fast for this host.",
            )
        return granted

    def _draw(self, frame: Frame) -> None:
        self._drawn = []
        if self._lots.random() < (FIRST_TRIAL_SHARE if self._health.effect is None else TRIAL_SHARE):
            rivals = [ue.rnti for ue in frame.ues if ue.ul_buffer_bytes]
            self._drawn = self._lots.sample(rivals, len(rivals) > 1)

    def _take_turns(self, frame: Frame, coming: Weights) -> None:
        known, hold_slots = self._turns, self._config.downlink_hold_slots
        self._turns, self._may_hold = {}, set()
        for ue in frame.ues:
            turn = self._turns[ue.rnti] = known.get(ue.rnti) or _Turn()
            turn.uplink_wait_slots = turn.uplink_wait_slots + 1 if ue.ul_buffer_bytes and not ue.ul_granted_bytes else 0
            if not ue.dl_buffer_bytes:
                turn.held_slots = turn.free_slots = 0
            elif coming.get(ue.rnti) == 0:
                turn.held_slots += 1
                if turn.held_slots >= hold_slots:
                    turn.held_slots, turn.free_slots = 0, hold_slots
            elif turn.free_slots:
                turn.free_slots -= 1
                turn.held_slots = 0
            if not turn.free_slots and turn.uplink_wait_slots < MAX_UPLINK_WAIT_SLOTS:
                self._may_hold.add(ue.rnti)

    def _watch_downlink(self, frame: Frame, past: Weights, holding: bool) -> None:
        """Under any policy but `pf_sched` one zero blocks every UE's downlink, and frames do not name the policy.

        Acknowledgements still flow from the slots without a zero, so the grants in the others are watched too.
        """
        waiting = [ue for ue in frame.ues if ue.dl_buffer_bytes]
        if not waiting or any(ue.dl_acked_bytes for ue in frame.ues):
            self._stalled_slots = 0
        elif holding or self._stalled_slots:
            self._stalled_slots += 1
        if any(ue.dl_blocks for ue in frame.ues):
            self._reports_downlink_grants = True
            if holding:
                self._blocked_slots = 0
        elif holding and self._reports_downlink_grants and any(past.get(ue.rnti) for ue in waiting):
            self._blocked_slots += 1
        if self._stalled_slots >= STALL_SLOTS or self._blocked_slots >= BLOCKED_SLOTS:
            self._health.report(
                Trouble.DOWNLINK_STALLED,
                "The downlink stalled while the uplink was steered, so steering has stopped until the bridge is "
                "restarted. The gNB probably does not run pf_sched: set cell_cfg.scheduler.policy.pf_sched there.",
            )


class DownlinkShares(Steering):
    """A weight is a UE's share of a slot's blocks. The controller is given the downlink's queues to schedule."""

    def __init__(self, config: EdgericConfig, health: Health) -> None:
        super().__init__(config, health)
        # The gNB rounds down, and at times has only some of the band to give. This is still a block then.
        self._floor = 2 / config.carrier.resource_blocks
        self._reports_grants = False

    @staticmethod
    def _backlogs(frame: Frame) -> list[int]:
        if frame.dialect is Dialect.FORK:
            return [ue.dl_buffer_bytes for ue in frame.ues]
        # v2 reads its buffers before it schedules the slot.
        return [max(ue.dl_buffer_bytes - ue.dl_granted_bytes, 0) for ue in frame.ues]

    def reports(self, frame: Frame) -> UeReports:
        return _reports(frame, self._backlogs(frame), [_CQI_SNR_DB.get(ue.cqi, math.nan) for ue in frame.ues])

    def weights(self, frame: Frame, grants: Grants) -> Weights:
        granted = dict(zip(grants.ue_id.tolist(), grants.resource_blocks.tolist(), strict=False))
        # An idle UE is left out, so that it neither wastes a share nor has to start from the floor.
        blocks = {ue.rnti: granted.get(ue.rnti, 0) for ue in frame.ues if ue.dl_buffer_bytes}
        spare, total = 1 - self._floor * len(blocks), sum(blocks.values())
        if not total or spare <= 0 or len(blocks) > self._config.max_sharing_ues:
            return {}
        return {rnti: self._floor + spare * count / total for rnti, count in blocks.items()}

    def review(self, frame: Frame, past: Weights, coming: Weights) -> dict[int, int]:
        granted = {ue.rnti: ue.dl_granted_bytes for ue in frame.ues if ue.dl_granted_bytes}
        self._reports_grants |= bool(granted)
        if not self._reports_grants:
            granted = {ue.rnti: ue.dl_acked_bytes for ue in frame.ues if ue.dl_acked_bytes}
        if granted and len(past) > 1:
            self._compare(frame, past, granted)
        return granted

    def _compare(self, frame: Frame, past: Weights, granted_bytes: dict[int, int]) -> None:
        """A weight is a cap, so a slot that breaks one was not steered, even if its shares lean the right way.

        They often do: the controller and the gNB's own scheduler both turn from the UE that was just served.
        """
        carrier, shares, obeyed = self._config.carrier, [], True
        for ue, backlog in zip(frame.ues, self._backlogs(frame), strict=True):
            if ue.rnti in past:
                bits_per_hz = carrier.efficiency(_CQI_SNR_DB.get(ue.cqi, math.nan))
                blocks = ue.dl_blocks or granted_bytes.get(ue.rnti, 0) / (bits_per_hz * _BLOCK_BYTES_PER_BIT)
                # v2 gives only bytes, and two layers may have carried them.
                obeyed &= blocks <= (past[ue.rnti] * carrier.resource_blocks + 1) * (1 if ue.dl_blocks else 2)
                if backlog:
                    shares.append((1.0, past[ue.rnti], blocks))
        self._health.compare(
            shares if obeyed else [(usual, asked, usual) for usual, asked, _ in shares],
            "Check that the gNB connects to the weights address and is not too fast for this host, and "
            "carrier.resource_blocks.",
        )
