"""Steers each UE's share of the downlink. The controller is given the downlink's queues to schedule."""

from collections.abc import Sequence

from hetric.bridges.carrier import DATA_ELEMENTS, equivalent_snr_db
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.frames import Dialect, Frame, Ue
from hetric.bridges.edgeric.steering import Steering, Weights, ue_reports
from hetric.bridges.health import Health
from hetric.core.radio.tables import CQI_BITS
from hetric.core.uplink.reports import Grants, UeReports

_ADVICE = "Check that the gNB connects to the weights address and is not too fast for this host."


class DownlinkShares(Steering):
    """A weight is the most that a UE gets of a slot's blocks."""

    def __init__(self, config: EdgericConfig, health: Health) -> None:
        super().__init__(config, health)
        self._band_blocks = config.carrier.resource_blocks
        self._reports_grants = False
        self._measured: dict[int, tuple[int, float]] = {}
        """By RNTI, the CQI at its last grant and the bytes that a block then carried."""

    def hear(self, frame: Frame) -> None:
        for ue in frame.ues:
            if ue.dl_granted_bytes:
                self._reports_grants = True
                self._count_grant(ue.rnti, ue.dl_granted_bytes, ue.dl_blocks)
                if ue.dl_blocks:
                    self._measured[ue.rnti] = ue.cqi, ue.dl_granted_bytes / ue.dl_blocks
            elif ue.dl_acked_bytes and not self._reports_grants:
                self._count_grant(ue.rnti, ue.dl_acked_bytes, 0)

    def _block_bytes(self, ue: Ue) -> float:
        cqi, measured = self._measured.get(ue.rnti, (None, 0.0))
        bits = CQI_BITS[self._config.carrier.mcs_table]
        return measured if cqi == ue.cqi else bits[ue.cqi] * DATA_ELEMENTS / 8 if ue.cqi < len(bits) else 0.0

    @staticmethod
    def _backlogs(frame: Frame) -> list[int]:
        if frame.dialect is Dialect.FORK:
            return [ue.dl_buffer_bytes for ue in frame.ues]
        # v2 reads its buffers before it schedules the slot.
        return [max(ue.dl_buffer_bytes - ue.dl_granted_bytes, 0) for ue in frame.ues]

    def reports(self, frame: Frame) -> UeReports:
        return ue_reports(frame, self._backlogs(frame), [equivalent_snr_db(self._block_bytes(ue)) for ue in frame.ues])

    def weights(self, frame: Frame, grants: Grants) -> Weights:
        granted = dict(zip(grants.ue_id.tolist(), grants.resource_blocks.tolist(), strict=False))
        # An idle UE is left out, so that it neither wastes a share nor has to start from the floor.
        blocks = {ue.rnti: granted.get(ue.rnti, 0) for ue in frame.ues if ue.dl_buffer_bytes}
        # The gNB rounds down, and at times has only some of the band to give. This is still a block then.
        floor = 2 / self._config.carrier.resource_blocks
        spare, total = 1 - floor * len(blocks), sum(blocks.values())
        if not total or spare <= 0 or len(blocks) > self._config.max_sharing_ues:
            return {}
        return {rnti: floor + spare * count / total for rnti, count in blocks.items()}

    def review(self, frame: Frame, past: Sequence[Weights]) -> None:
        """A weight is a cap, so a slot that breaks one was not steered, even if its shares lean the right way.

        They often do: the controller and the gNB's own scheduler both turn from the UE that was just served.
        """
        if frame.ues and len(self._measured) > len(frame.ues):
            self._measured = {ue.rnti: self._measured[ue.rnti] for ue in frame.ues if ue.rnti in self._measured}
        self._band_blocks = max(self._band_blocks, min(sum([ue.dl_blocks for ue in frame.ues]), 275))
        if len(past[0]) < 2:
            return
        blocks = {ue.rnti: ue.dl_blocks or ue.dl_granted_bytes / (self._block_bytes(ue) or 1e9) for ue in frame.ues}
        # v2 gives only bytes, and two layers may have carried them.
        slack = 1 if frame.dialect is Dialect.FORK else 2
        wanting = [ue.rnti for ue, backlog in zip(frame.ues, self._backlogs(frame), strict=True) if backlog]
        # A message may be read one slot late.
        for weights in past:
            caps = {rnti: (weight * self._band_blocks + 1) * slack for rnti, weight in weights.items()}
            if all(blocks.get(rnti, 0) <= cap for rnti, cap in caps.items()):
                self._health.compare([(1, weights[each], blocks[each]) for each in wanting if each in caps], _ADVICE)
                return
        self._health.compare([(1, past[0][each], 1) for each in wanting if each in past[0]], _ADVICE)
