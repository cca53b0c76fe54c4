"""A stock srsRAN gNB's reports and commands, with no sockets."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hetric.bridges.srsran.frames import SET_RATIOS, SUBSCRIBE
from hetric.core.radio.tables import MCS_ELEMENT_BITS
from hetric_emulator.gnb.cell import EmulatedCell, Link

PLMN, SST = "00101", 1
MAX_SNR_DB = 99.9


class _Member(BaseModel):
    model_config = ConfigDict(strict=True)
    plmn: str = Field(pattern=r"^[0-9]{5,6}$")
    sst: int = Field(ge=0, le=255)
    sd: int = Field(default=0xFFFFFF, ge=0, le=0xFFFFFF)


class _Policies(BaseModel):
    model_config = ConfigDict(strict=True)
    resource_type: Literal["PRB"] = Field(alias="resourceType")
    members: list[_Member] = Field(alias="rRMPolicyMemberList")
    min_prb_policy_ratio: int = Field(default=0, ge=0, le=100)
    max_prb_policy_ratio: int = Field(default=100, ge=0, le=100)


@dataclass(slots=True)
class _Tally:
    """One direction's grants in a period: by RNTI, but the blocks by slot of the TDD pattern."""

    sizes: Counter[int] = field(default_factory=Counter)
    grants: Counter[int] = field(default_factory=Counter)
    mcs_sum: Counter[int] = field(default_factory=Counter)
    blocks: Counter[int] = field(default_factory=Counter)

    def add(self, rnti: int, link: Link, phase: int) -> None:
        if link.blocks:
            self.sizes[rnti] += link.granted_bytes
            self.grants[rnti] += 1
            self.mcs_sum[rnti] += int(abs(MCS_ELEMENT_BITS["qam256"] - link.element_bits).argmin())
            self.blocks[phase] += link.blocks

    def fields(self, prefix: str, rnti: int, period_ms: float) -> dict[str, float]:
        return {
            f"{prefix}_brate": self.sizes[rnti] * 8000 / period_ms,
            f"{prefix}_mcs": round(self.mcs_sum[rnti] / max(self.grants[rnti], 1)),
            f"{prefix}_nof_ok": self.grants[rnti],
            f"{prefix}_ri": 1.0,
        }


class SrsranGnb:
    """The cell's slices have the SDs from 1 up."""

    def __init__(self, cell: EmulatedCell, report_period_ms: float, enable_json: bool = True) -> None:
        self.cell, self.enable_json = cell, enable_json
        self.period_slots = max(round(report_period_ms / cell.slot_ms), 1)
        self._uplink, self._downlink = _Tally(), _Tally()
        self._announced: set[int] = set()

    def command(self, text: str | bytes) -> dict[str, str]:
        """The reply. Success says only that the command was well formed."""
        reply = {"timestamp": _timestamp()}
        if isinstance(text, bytes):
            return reply | {"error": "only text frames are supported"}
        try:
            request = json.loads(text)
        except ValueError, RecursionError:
            return reply | {"error": "not JSON"}
        if not isinstance(request, dict) or not isinstance(name := request.get("cmd"), str):
            return reply | {"error": "'cmd' must be a string"}
        reply["cmd"] = name
        if name == SET_RATIOS:
            try:
                self._set_ratios(_Policies.model_validate(request.get("policies")))
            except ValidationError as error:
                first = error.errors()[0]
                reply["error"] = f"{'.'.join(map(str, ('policies', *first['loc'])))}: {first['msg']}"
        elif name == "quit":
            self.cell.ended = True
        elif not (self.enable_json and name in (SUBSCRIBE, "metrics_unsubscribe")):
            reply["error"] = f"Unknown command type: {name}"
        return reply

    def _set_ratios(self, policies: _Policies) -> None:
        least, most = policies.min_prb_policy_ratio, policies.max_prb_policy_ratio
        stated = policies.model_fields_set & {"min_prb_policy_ratio", "max_prb_policy_ratio"}
        for member in policies.members if stated and least <= most else ():
            if (member.plmn, member.sst) == (PLMN, SST) and 1 <= member.sd <= len(self.cell.ratios):
                self.cell.ratios[member.sd - 1] = (least, most)

    def step(self) -> list[str]:
        """Run one slot. Returns the frames for subscribers: none until a period ends."""
        cell, length = self.cell, len(self.cell.pattern)
        cell.begin_slot()
        cell.schedule()
        for ue in cell.ues:
            self._uplink.add(ue.rnti, ue.uplink, cell.uplink_slot % length)
            self._downlink.add(ue.rnti, ue.downlink, cell.slot % length)
        if (cell.slot + 1) % self.period_slots:
            return []
        frames: list[dict[str, object]] = [
            {"du": {"du_high": {"mac": {"dl": [{"pci": 1}]}}}},
            {"cells": [self._report()]},
        ]
        self._uplink, self._downlink = _Tally(), _Tally()
        return [json.dumps({**frame, "timestamp": _timestamp()}) for frame in frames] if cell.report_is_sent() else []

    def _report(self) -> dict[str, Any]:
        period_ms, ues = self.period_slots * self.cell.slot_ms, []
        for place, ue in enumerate(self.cell.ues):
            fields: dict[str, float] = {"ue": place, "pci": 1, "rnti": ue.rnti, "cqi": ue.cqi}
            fields |= {"bsr": ue.reported_bytes, "dl_bs": ue.downlink.waiting_bytes}
            fields |= self._uplink.fields("ul", ue.rnti, period_ms) | self._downlink.fields("dl", ue.rnti, period_ms)
            if self._uplink.grants[ue.rnti] and ue.snr_db is not None:
                snr_db = self.cell.reported_snr_db(ue.snr_db, nonsense=-MAX_SNR_DB)
                fields["pusch_snr_db"] = min(max(snr_db, -MAX_SNR_DB), MAX_SNR_DB)
            ues.append(fields)
        attached = {ue.rnti for ue in self.cell.ues}
        events = [{"event_type": "ue_create", "rnti": rnti} for rnti in sorted(attached - self._announced)]
        self._announced = attached
        parts = {"cell_metrics": self._cell_metrics(), "event_list": events, "ue_list": ues}
        return {name: part for name, part in parts.items() if part}

    def _cell_metrics(self) -> dict[str, Any]:
        metrics = {"pci": 1, "latency_histogram": [self.period_slots] + [0] * 9, "pucch_tot_rb_usage_avg": 0.0}
        if set(pattern := self.cell.pattern) != {"U"}:
            rounds = math.ceil(self.period_slots / len(pattern))
            for channel, tally in (("pusch", self._uplink), ("pdsch", self._downlink)):
                means = [tally.blocks[phase] // rounds for phase in range(len(pattern))]
                metrics[f"{channel}_prbs_used_per_tdd_slot_idx"] = means
        return metrics


def _timestamp() -> str:
    """The host's clock, however slowly the cell runs."""
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds")
