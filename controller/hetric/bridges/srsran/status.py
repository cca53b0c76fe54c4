"""Keeps each attached UE's status, and each slice's share of the uplink, from one report to the next."""

import math
from collections.abc import Sequence

from hetric.bridges.carrier import BLOCK_BYTES_PER_BIT, DATA_ELEMENTS
from hetric.bridges.config import SrsranConfig
from hetric.bridges.health import Health, Trouble, UeStatus
from hetric.bridges.identifiers import hexadecimal_advice
from hetric.bridges.srsran.frames import Ue
from hetric.core.radio.tables import MCS_ELEMENT_BITS

_MEMORY_MS = 1000


def sent_bytes(ue: Ue, period_ms: float) -> int:
    """The gNB divides by the period in radio time."""
    return round(ue.uplink_bps * period_ms / 8000)


def block_bytes(ue: Ue, config: SrsranConfig) -> float:
    """What a block carried at the UE's reported MCS, or else what its SNR promises. NaN if it sent nothing."""
    carrier = config.carrier
    if ue.uplink_mcs is None:
        return BLOCK_BYTES_PER_BIT * min(math.log2(1 + 10 ** (ue.snr_db / 10)), carrier.max_spectral_efficiency)
    bits = MCS_ELEMENT_BITS[carrier.mcs_table]
    return float(bits[min(ue.uplink_mcs, len(bits) - 1)]) * ue.uplink_layers * DATA_ELEMENTS / 8


class CellStatus:
    def __init__(self, config: SrsranConfig, health: Health) -> None:
        self._config, self._health = config, health
        self._slices = {rnti: each.name for each in config.slices for rnti in each.ues}
        self._reports: dict[int, int] = {}

    def update(self, ues: Sequence[Ue]) -> None:
        before = {ue.rnti: ue for ue in self._health.ue_status}
        self._reports = {ue.rnti: self._reports[ue.rnti] + 1 if ue.rnti in before else 1 for ue in ues}
        self._health.ue_status = tuple(self._next(before.get(ue.rnti) or UeStatus(ue.rnti), ue) for ue in ues)
        if self._config.slices:
            self._share(ues)
            self._check_slices({ue.rnti for ue in ues})

    def _slice_of(self, rnti: int) -> str:
        return self._slices.get(rnti) or self._config.other_ues or ""

    def _next(self, last: UeStatus, ue: Ue) -> UeStatus:
        period_ms = self._config.report_period_ms
        step = min(max(period_ms / _MEMORY_MS, 1 / self._reports[ue.rnti]), 1)
        return UeStatus(
            ue.rnti,
            self._slice_of(ue.rnti),
            ue.backlog_bytes,
            last.snr_db if math.isnan(ue.snr_db) else round(ue.snr_db, 1),
            last.uplink_mcs if ue.uplink_mcs is None else ue.uplink_mcs,
            last.uplink_bps + step * (ue.uplink_bps - last.uplink_bps),
            last.downlink_bps + step * (ue.downlink_bps - last.downlink_bps),
            last.uplink_bytes + sent_bytes(ue, period_ms),
            last.mean_buffer_bytes + step * (ue.backlog_bytes - last.mean_buffer_bytes),
        )

    def _share(self, ues: Sequence[Ue]) -> None:
        """Reports give no blocks by UE, so they are worked out from throughput and MCS."""
        used = dict.fromkeys(["", *(each.name for each in self._config.slices)], 0.0)
        for ue in ues:
            if (carried := block_bytes(ue, self._config)) > 0:
                used[self._slice_of(ue.rnti)] += ue.uplink_bps / carried
        total = sum(used.values()) or 1.0
        self._health.seen_shares = {name: blocks / total for name, blocks in used.items() if name}

    def _check_slices(self, attached: set[int]) -> None:
        unmapped = sorted(rnti for rnti in attached if not self._slice_of(rnti))
        if advice := hexadecimal_advice(self._slices, attached):
            self._health.report(Trouble.UNMAPPED_UES, advice)
        elif unmapped and self._slices:
            named = ", ".join(f"{rnti:#x}" for rnti in unmapped[:8])
            self._health.report(Trouble.UNMAPPED_UES, f"No slice lists the UEs {named}. An RNTI changes on attach.")
        else:
            self._health.clear(Trouble.UNMAPPED_UES)
