"""A stock srsRAN gNB's slices, reports and commands, with no sockets."""

import json
from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hetric.bridges.srsran.frames import SET_RATIOS, SUBSCRIBE
from hetric_emulator.gnb.cell import Blocks, EmulatedCell, share_equally

PLMN, SST = "00101", 1
SATURATED_BYTES = 81_888_368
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


class SrsranGnb:
    """Slice `n` has the SD `n`, from 1. The scenario's UEs are dealt to the slices in turn."""

    def __init__(self, cell: EmulatedCell, report_period_ms: float, slices: int = 2, enable_json: bool = True) -> None:
        self.cell, self.enable_json = cell, enable_json
        self.period_slots = max(round(report_period_ms / cell.slot_ms), 1)
        self.ratios = dict.fromkeys(range(1, slices + 1), (0, 100))
        """Each slice's minimum and maximum percentage. They last until the gNB restarts."""
        self._slots = 0
        self._uplink_bytes, self._downlink_bytes = Counter[int](), Counter[int]()
        self._announced: set[int] = set()

    def command(self, text: str | bytes) -> dict[str, str]:
        """The reply. Success says only that the command was well formed."""
        reply = {"timestamp": self._timestamp()}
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
            if (member.plmn, member.sst) == (PLMN, SST) and member.sd in self.ratios:
                self.ratios[member.sd] = (least, most)

    def step(self) -> list[str]:
        """Run one slot. Returns the frames for subscribers: none until a period ends."""
        cell = self.cell
        cell.begin_slot()
        if cell.slot_index == 1 and cell.restarts:
            self.ratios = dict.fromkeys(self.ratios, (0, 100))
        served = cell.serve(*map(self._share, cell.needs()))
        self._uplink_bytes.update(served.uplink_bytes)
        self._downlink_bytes.update(served.downlink_bytes)
        self._slots += 1
        if self._slots % self.period_slots:
            return []
        frames: list[dict[str, object]] = [
            {"du": {"du_high": {"mac": {"dl": [{"pci": 1}]}}}},
            {"cells": [self._report(served.uplink_bytes)]},
        ]
        self._uplink_bytes.clear()
        self._downlink_bytes.clear()
        sent = frames if cell.report_is_sent() else []
        return [json.dumps({**frame, "timestamp": self._timestamp()}) for frame in sent]

    def _share(self, needs: Blocks) -> Blocks:
        """Minimums first, then equal shares among slices up to their maximums, and equal shares within each."""
        if not needs:
            return {}
        cell, members = self.cell, {sd: Blocks() for sd in self.ratios}
        for place, ue in enumerate(cell.ues):
            members[place % len(members) + 1][ue.rnti] = needs.get(ue.rnti, 0)
        ratios = dict.fromkeys(self.ratios, (0, 100)) if cell.faults.ignore_control else self.ratios
        wanted = {sd: min(sum(members[sd].values()), most * cell.blocks // 100) for sd, (_, most) in ratios.items()}
        owed = {sd: min(wanted[sd], least * cell.blocks // 100) for sd, (least, _) in ratios.items()}
        first = share_equally(cell.blocks, owed, cell.turn)
        still_wanted = {sd: blocks - first.get(sd, 0) for sd, blocks in wanted.items()}
        second = share_equally(cell.blocks - sum(first.values()), still_wanted, cell.turn)
        granted: Blocks = {}
        for sd, ues in members.items():
            granted |= share_equally(first.get(sd, 0) + second.get(sd, 0), ues, cell.turn)
        return granted

    def _report(self, just_sent_bytes: dict[int, int]) -> dict[str, Any]:
        to_bps = 8000 / (self.period_slots * self.cell.slot_ms)
        ues = []
        for place, ue in enumerate(self.cell.ues):
            fields = {
                "ue": place,
                "pci": 1,
                "rnti": ue.rnti,
                "cqi": ue.cqi,
                "bsr": min(ue.uplink_bytes - just_sent_bytes.get(ue.rnti, 0), SATURATED_BYTES),
                "dl_bs": ue.downlink_bytes,
                "ul_brate": self._uplink_bytes[ue.rnti] * to_bps,
                "dl_brate": self._downlink_bytes[ue.rnti] * to_bps,
            }
            if self._uplink_bytes[ue.rnti]:
                snr_db = self.cell.reported_snr_db(ue, nonsense=-MAX_SNR_DB)
                fields["pusch_snr_db"] = min(max(snr_db, -MAX_SNR_DB), MAX_SNR_DB)
            ues.append(fields)
        attached = {ue.rnti for ue in self.cell.ues}
        events = [{"event_type": "ue_create", "rnti": rnti} for rnti in sorted(attached - self._announced)]
        self._announced = attached
        parts = {"cell_metrics": {"pci": 1}, "event_list": events, "ue_list": ues}
        return {name: part for name, part in parts.items() if part}

    def _timestamp(self) -> str:
        return (
            datetime.fromtimestamp(self.cell.unix_time_s, UTC).replace(tzinfo=None).isoformat(timespec="milliseconds")
        )
