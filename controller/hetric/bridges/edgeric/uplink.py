"""Steers the uplink's choice of UE, on a gNB that runs `pf_sched`.

There a weight of 0 puts a UE last for the uplink. If that UE has downlink data, the gNB also fails to allocate it, and
under any other policy wastes the whole slot on the attempt. So a zero goes only to a UE whose downlink is quiet, and
only for a slot that grants the uplink. A negative weight does the same for the uplink and leaves the downlink
alone, but only by how x86 converts a negative number to an unsigned one.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hetric.bridges.carrier import equivalent_snr_db
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.fairness import Account, settle
from hetric.bridges.edgeric.frames import SCHEDULING_REQUEST_BYTES, Dialect, Frame
from hetric.bridges.edgeric.steering import Steering, Weights, ue_reports
from hetric.bridges.edgeric.survey import GrantingSlots
from hetric.bridges.health import Health, Trouble
from hetric.bridges.identifiers import hexadecimal_advice
from hetric.core.uplink.columns import F32, U32
from hetric.core.uplink.reports import Grants, UeReports

QUIET_SLOTS = 10
"""How long a UE's downlink must have been idle before it gets a zero."""
MAX_WAIT_SLOTS = 100
"""A UE that has waited this long for a grant is no longer held back."""
BLOCKED_SLOTS = 12
"""So many steered slots in a row without a downlink grant, while data waits, stop the steering."""
FIRST_TRIAL_SHARE, TRIAL_SHARE, TRIAL_SLOTS = 1 / 8, 1 / 256, 3

_ACTIVE_SLOTS = 4000
"""A UE that has had no grant for this long is left out of the model of the default policy."""
_ADVICE_SLOTS, _LEAST_SPARED = 4000, 1000


@dataclass(slots=True)
class _Ue:
    account: Account = field(default_factory=Account)
    snr_db: float = math.nan
    """The SNR that stands for the MCS of its last grant."""
    downlink_at: int = -QUIET_SLOTS
    """The last slot in which it had downlink data."""
    served_at: int = 0
    """The last slot in which it was granted or had nothing to send."""
    thin_bytes: float = 0.0
    granted_at: int = 0
    measured_at: int = 0
    """The decision before that grant."""


class _Trial(Weights):
    """Weights for a UE drawn by lot. Only these show an effect: the gNB may well share the controller's choice."""


class UplinkChoice(Steering):
    def __init__(self, config: EdgericConfig, health: Health) -> None:
        super().__init__(config, health)
        self._deadlines_ms = {ue.rnti: ue.deadline_ms for ue in config.ues}
        self._hold, self._quiet_slots = (-1.0, 0) if config.negative_weights else (0.0, QUIET_SLOTS)
        self._granting = GrantingSlots()
        self._ues: dict[int, _Ue] = {}
        self._decisions = self._slot = self._band_blocks = self._blocked_slots = self._trial_slots = 0
        self._held = self._spared = 0
        """How often, lately, a rival was held back, and how often its downlink forbade that."""
        self._lots = random.Random(0)
        self._drawn: int | None = None
        self._claims: dict[int, float] = {}
        self._downlink_waiting: set[int] = set()

    def hear(self, frame: Frame) -> None:
        self._slot += 1
        slot, known = self._slot, self._ues
        self._ues = {}
        for ue in frame.ues:
            state = self._ues[ue.rnti] = known.get(ue.rnti) or _Ue(served_at=slot)
            if ue.dl_buffer_bytes or ue.dl_granted_bytes:
                state.downlink_at = slot
            if ue.ul_granted_bytes:
                self._count_grant(ue.rnti, ue.ul_granted_bytes, ue.ul_blocks)
                state.served_at = state.granted_at = slot
                if ue.ul_blocks:
                    state.snr_db = equivalent_snr_db(ue.ul_granted_bytes / ue.ul_blocks)
                    state.measured_at = self._decisions
            elif not ue.ul_buffer_bytes:
                state.served_at = slot

    def wants_decision(self, frame: Frame) -> bool:
        return self._granting.grants(frame.slot_index + 1)

    def reports(self, frame: Frame) -> UeReports:
        measured = [self._ues[ue.rnti].snr_db for ue in frame.ues]
        snr_db = [(ue.snr_db or snr) if math.isnan(snr) else snr for ue, snr in zip(frame.ues, measured, strict=True)]
        reports = ue_reports(frame, [ue.ul_buffer_bytes for ue in frame.ues], snr_db)
        reports.snr_age_slots = np.array([self._decisions - state.measured_at for state in self._ues.values()], U32)
        if self._claims:
            reports.weight = np.array([self._claims.get(rnti, 1) for rnti in self._ues], F32)
        self._decisions += 1
        if self._deadlines_ms:
            reports.deadline_ms = np.array([self._deadlines_ms.get(ue.rnti, math.nan) for ue in frame.ues], F32)
        return reports

    def weights(self, frame: Frame, grants: Grants) -> Weights:
        troubles = self._health.troubles
        if frame.dialect is not Dialect.FORK or Trouble.DOWNLINK_STALLED in troubles:
            return {}
        # A weight of 1 lets a UE take the whole downlink, which is what the gNB allows it anyway.
        weights = dict.fromkeys(self._ues, 1.0)
        # Negative weights cost the downlink nothing, so they start a slot early in case the next message is late.
        due = self.wants_decision(frame) or (self._hold < 0 and self._granting.grants(frame.slot_index + 2))
        if not due or (self._drawn is None and Trouble.NO_EFFECT in troubles):
            return weights
        first = self._first(frame, grants)
        if not first.intersection(weights):
            return weights
        for ue in frame.ues:
            if ue.rnti not in first and ue.ul_buffer_bytes > SCHEDULING_REQUEST_BYTES:
                state = self._ues[ue.rnti]
                if self._slot - state.downlink_at < self._quiet_slots:
                    self._spared += 1
                elif self._slot - state.served_at < MAX_WAIT_SLOTS:
                    self._held += 1
                    weights[ue.rnti] = self._hold
        return _Trial(weights) if self._drawn in first else weights

    def _first(self, frame: Frame, grants: Grants) -> set[int]:
        """The UEs to put first. The gNB fills the slot in its own order, so a large buffer among them takes it all."""
        waiting = {ue.rnti: ue.ul_buffer_bytes for ue in frame.ues if ue.ul_buffer_bytes}
        rntis = grants.ue_id.tolist()
        blocks = dict(zip(rntis, grants.resource_blocks.tolist() or [1] * len(rntis), strict=True))
        urgent = {rnti for rnti in rntis if rnti in self._deadlines_ms and rnti in waiting}
        if first := urgent or {rnti for rnti, count in waiting.items() if count <= self._ues[rnti].thin_bytes}:
            return first
        expected = zip(rntis, grants.expected_bytes.tolist(), strict=False)
        if emptied := {rnti for rnti, count in expected if 0 < waiting.get(rnti, 0) <= count}:
            return emptied
        for rnti in (self._drawn, max(blocks, key=blocks.__getitem__, default=None)):
            if rnti is not None and rnti in waiting:
                return {rnti}
        return set()

    def review(self, frame: Frame, past: Sequence[Weights]) -> None:
        if frame.dialect is not Dialect.FORK:
            if frame.ues:
                message = "This is EdgeRIC v2, whose uplink cannot be steered. Drop --pf-sched to steer its downlink."
                self._health.report(Trouble.CANNOT_STEER, message)
            return
        self._watch_downlink(frame, past[0])
        if self._granting.hear(frame):
            self._judge_trial(frame, past)
            self._draw(frame)
            self._keep_accounts(frame)
        if self._slot % _ADVICE_SLOTS == 0:
            self._advise()

    def _advise(self) -> None:
        if advice := hexadecimal_advice(self._deadlines_ms, self._ues):
            self._health.report(Trouble.UNMAPPED_UES, advice)
        else:
            self._health.clear(Trouble.UNMAPPED_UES)
        if self._spared > _LEAST_SPARED and self._spared > 4 * self._held:
            self._health.report(
                Trouble.CANNOT_STEER,
                "The uplink is hardly steered, because the UEs to hold back have downlink traffic. If the gNB runs on "
                "x86, give --negative-weights.",
            )
        elif self._held > self._spared:
            self._health.clear(Trouble.CANNOT_STEER)
        self._held = self._spared = 0

    def _keep_accounts(self, frame: Frame) -> None:
        self._band_blocks = max(self._band_blocks, min(sum([ue.ul_blocks for ue in frame.ues]), 275), 1)
        accounts = {}
        for ue in frame.ues:
            state = self._ues[ue.rnti]
            state.account.enter(ue.ul_granted_bytes, ue.ul_blocks, ue.ul_buffer_bytes)
            state.thin_bytes = state.account.thin_bytes(self._band_blocks)
            if state.account.block_bytes and self._slot - state.granted_at < _ACTIVE_SLOTS:
                accounts[ue.rnti] = state.account
        settle(list(accounts.values()), self._band_blocks)
        if self._config.protect_weakest:
            self._claims = {rnti: each.weight(self._band_blocks) for rnti, each in accounts.items()}

    def _draw(self, frame: Frame) -> None:
        if self._trial_slots:
            self._trial_slots -= 1
            return
        self._drawn = None
        if self._lots.random() < (TRIAL_SHARE if self._health.effect_is_plain else FIRST_TRIAL_SHARE):
            rivals = [ue.rnti for ue in frame.ues if ue.ul_buffer_bytes > SCHEDULING_REQUEST_BYTES]
            if len(rivals) > 1:
                self._drawn, self._trial_slots = self._lots.choice(rivals), TRIAL_SLOTS - 1

    def _judge_trial(self, frame: Frame, past: Sequence[Weights]) -> None:
        """Only weights that were also meant for the slot before count, since a message may be read one slot late."""
        weights = past[0]
        if isinstance(weights, _Trial) and (weights == past[1] or not self._granting.grants(frame.slot_index - 1)):
            rivals = [ue for ue in frame.ues if ue.rnti == self._drawn or weights.get(ue.rnti, 1) <= 0]
            self._health.compare(
                [(1, ue.rnti == self._drawn, ue.ul_blocks) for ue in rivals if ue.ul_buffer_bytes],
                "It probably does not run pf_sched: set cell_cfg.scheduler.policy.pf_sched in its file. Or else it "
                "does not connect to the weights address, or has each UE in a slice of its own.",
            )

    def _watch_downlink(self, frame: Frame, weights: Weights) -> None:
        """Stop for good if the slots with a zero in them leave other UEs' downlink data waiting."""
        waiting, self._downlink_waiting = self._downlink_waiting, {ue.rnti for ue in frame.ues if ue.dl_buffer_bytes}
        if min(weights.values(), default=1) > 0:
            return
        if any(ue.dl_granted_bytes or ue.dl_blocks for ue in frame.ues):
            self._blocked_slots = 0
        elif any(weights.get(rnti, 0) > 0 for rnti in waiting & self._downlink_waiting):
            self._blocked_slots += 1
        if self._blocked_slots >= BLOCKED_SLOTS:
            self._health.report(
                Trouble.DOWNLINK_STALLED,
                "The downlink stalled while the uplink was steered, so steering has stopped until the bridge is "
                "restarted. The gNB probably does not run pf_sched: set cell_cfg.scheduler.policy.pf_sched there.",
            )
