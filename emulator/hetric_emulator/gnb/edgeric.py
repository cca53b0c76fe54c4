"""An EdgeRIC gNB's scheduler and frames, with no sockets."""

import math
from collections import deque
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from hetric.bridges.edgeric.frames import FRESH_SLOTS, Dialect
from hetric.bridges.edgeric.v1.wire_pb2 import ForkFrame, ForkWeights, V2Frame, V2Weights
from hetric_emulator.gnb.cell import Blocks, EmulatedCell, Served, share_equally

SATURATED_BYTES = 2**24
SCHEDULING_REQUEST_BYTES = 512
FEEDBACK_SLOTS = 8
"""From a grant until its bytes are reported as received or acknowledged."""


class EdgericGnb:
    def __init__(self, cell: EmulatedCell, dialect: Dialect = Dialect.FORK, pf_sched: bool = False) -> None:
        self.cell, self.dialect, self.pf_sched = cell, dialect, pf_sched
        self.inbox: deque[bytes] = deque(maxlen=1000)
        """Messages that have arrived. Only one is read each slot, so a second one makes all later ones stale."""
        self.steered_slots = 0
        self._weights: dict[int, float] = {}
        self._weights_index = 0
        self._in_flight = deque([Served({}, {}, {}, {})] * FEEDBACK_SLOTS, maxlen=FEEDBACK_SLOTS)
        self._heard: set[int] = set()

    def step(self) -> bytes | None:
        """Run one slot. Returns its frame, unless that is lost."""
        cell = self.cell
        cell.begin_slot()
        weights = self._weights_in_force()
        self.steered_slots += bool(weights)
        uplink_needs, downlink_needs = cell.needs()
        served = cell.serve(self._uplink(uplink_needs, weights), self._downlink(downlink_needs, weights))
        done = self._in_flight[0]
        self._in_flight.append(served)
        self._heard = self._heard.union(served.uplink_bytes).intersection(ue.rnti for ue in cell.ues)
        return self._frame(served, done) if cell.report_is_sent() else None

    def _weights_in_force(self) -> dict[int, float]:
        data = self.inbox.popleft() if self.inbox else None
        with suppress(DecodeError):
            if self.dialect is Dialect.V2:
                self._read_v2(data)
            elif data is not None:
                message = ForkWeights.FromString(data)
                self._weights, self._weights_index = {ue.rnti: ue.weight for ue in message.weights}, message.index
        fresh = self.dialect is Dialect.V2 or 0 <= self.cell.slot_index - self._weights_index < FRESH_SLOTS
        return self._weights if fresh and not self.cell.faults.ignore_control else {}

    def _read_v2(self, data: bytes | None) -> None:
        """A slot with no message clears the weights. A message leaves those of the UEs that it does not list."""
        if data is None:
            self._weights = {}
            return
        pairs = V2Weights.FromString(data).pairs
        listed = dict(zip(pairs[::2], pairs[1::2], strict=False))
        total = sum(listed.values())
        merged = self._weights | listed
        self._weights = {
            ue.rnti: merged[ue.rnti] / (total if total > 0 else 1) for ue in self.cell.ues if ue.rnti in merged
        }

    def _uplink(self, needs: Blocks, weights: dict[int, float]) -> Blocks:
        """Under `pf_sched`, UEs with no positive weight get only what the others leave."""
        steered = self.pf_sched and self.dialect is Dialect.FORK
        last = {rnti: needs.pop(rnti) for rnti in list(needs) if steered and weights.get(rnti, 1) <= 0}
        first = share_equally(self.cell.blocks, needs, self.cell.turn)
        return first | share_equally(self.cell.blocks - sum(first.values()), last, self.cell.turn)

    def _downlink(self, needs: Blocks, weights: dict[int, float]) -> Blocks:
        """A weight caps a UE's share of the band. A negative one wraps around to no cap, and is served first."""
        if any(math.isnan(weight) or (weight == 0 and not self.pf_sched) for weight in weights.values()):
            return {}
        band, least = self.cell.blocks, int(self.dialect is Dialect.FORK)
        greedy = {rnti: needs.pop(rnti) for rnti in list(needs) if weights.get(rnti, 1) < 0}
        for rnti, weight in weights.items():
            if rnti in needs:
                needs[rnti] = min(needs[rnti], max(int(min(weight, 1) * band), least)) if weight else 0
        first = share_equally(band, greedy, self.cell.turn)
        return first | share_equally(band - sum(first.values()), needs, self.cell.turn)

    def _frame(self, served: Served, done: Served) -> bytes:
        cell, fork = self.cell, self.dialect is Dialect.FORK
        message: Any = (ForkFrame if fork else V2Frame)(index=cell.slot_index)
        if fork:
            message.time_us = round(cell.unix_time_s * 1e6)
        # v2 gathers its UEs while it schedules the downlink, so other slots list none.
        for ue in cell.ues if fork or cell.has_downlink else ():
            rnti, heard = ue.rnti, ue.rnti in self._heard
            uplink_bytes = ue.uplink_bytes - served.uplink_bytes.get(rnti, 0)
            downlink_granted = served.downlink_bytes.get(rnti, 0)
            fields = {
                "cqi": ue.cqi,
                "snr_db": cell.reported_snr_db(ue, nonsense=1835.0) if heard else 0.0,
                "dl_buffer_bytes": ue.downlink_bytes - downlink_granted * fork,
                "ul_buffer_bytes": min(uplink_bytes, SATURATED_BYTES if heard else SCHEDULING_REQUEST_BYTES),
                "dl_granted_bytes": downlink_granted,
                "dl_acked_bytes": done.downlink_bytes.get(rnti, 0),
                "ul_received_bytes": done.uplink_bytes.get(rnti, 0),
            }
            if fork:
                fields["ul_granted_bytes"] = served.uplink_bytes.get(rnti, 0)
                fields["ul_blocks"] = served.uplink_blocks.get(rnti, 0)
                fields["dl_blocks"] = served.downlink_blocks.get(rnti, 0)
                message.ues.add(rnti=rnti, mac=fields)
            else:
                message.ues.add(rnti=rnti, **fields)
        data: bytes = message.SerializeToString()
        return data
