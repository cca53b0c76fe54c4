"""An EdgeRIC gNB's frames and weights, with no sockets."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from hetric.bridges.edgeric.frames import FRESH_SLOTS, Dialect
from hetric.bridges.edgeric.v1.wire_pb2 import ForkFrame, ForkWeights, V2Frame, V2Weights
from hetric_emulator.gnb.cell import EmulatedCell, Ue

SATURATED_BYTES = 2**24
FEEDBACK_SLOTS = 8
"""From a grant until its bytes are reported as received or acknowledged."""


class EdgericGnb:
    def __init__(self, cell: EmulatedCell, dialect: Dialect = Dialect.FORK) -> None:
        self.cell, self.dialect = cell, dialect
        self.inbox: deque[bytes] = deque(maxlen=1000)
        """Messages that have arrived. Only one is read each slot, so a second one makes all later ones stale."""
        self.steered_slots = 0
        self._weights: dict[int, float] = {}
        self._weights_index = 0
        self._in_flight = deque[dict[int, Ue]]([{}] * FEEDBACK_SLOTS, maxlen=FEEDBACK_SLOTS)

    def step(self) -> bytes | None:
        """Run one slot. Returns its frame, unless that is lost."""
        cell = self.cell
        cell.begin_slot()
        weights = self._weights_in_force()
        self.steered_slots += bool(weights)
        cell.schedule(weights, in_uplink=self.dialect is Dialect.FORK)
        done = self._in_flight[0]
        self._in_flight.append({ue.rnti: ue for ue in cell.ues})
        return self._frame(done) if cell.report_is_sent() else None

    def _weights_in_force(self) -> dict[int, float]:
        data = self.inbox.popleft() if self.inbox else None
        with suppress(DecodeError):
            if self.dialect is Dialect.V2:
                self._read_v2(data)
            elif data is not None:
                message = ForkWeights.FromString(data)
                self._weights, self._weights_index = {ue.rnti: ue.weight for ue in message.weights}, message.index
        fresh = self.dialect is Dialect.V2 or 0 <= self.cell.slot_index - self._weights_index < FRESH_SLOTS
        return self._weights if fresh else {}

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

    def _frame(self, done: dict[int, Ue]) -> bytes:
        cell, fork = self.cell, self.dialect is Dialect.FORK
        message: Any = (ForkFrame if fork else V2Frame)(index=cell.slot_index)
        if fork:
            message.time_us = time.time_ns() // 1000
        # v2 gathers its UEs while pf_sched ranks them for the downlink, so other slots and other policies list none.
        for ue in cell.ues if fork or (cell.has_downlink and cell.pf_sched) else ():
            up, down, earlier = ue.uplink, ue.downlink, done.get(ue.rnti)
            fields = {
                "cqi": ue.cqi,
                "snr_db": 0.0 if ue.snr_db is None else cell.reported_snr_db(ue.snr_db, nonsense=1835.0),
                "dl_buffer_bytes": down.waiting_bytes + down.granted_bytes * (not fork),
                "ul_buffer_bytes": min(up.waiting_bytes, SATURATED_BYTES),
                "dl_granted_bytes": down.granted_bytes,
                "dl_acked_bytes": earlier.downlink.granted_bytes if earlier else 0,
                "ul_received_bytes": earlier.uplink.granted_bytes if earlier else 0,
            }
            if fork:
                fields |= {"ul_granted_bytes": up.granted_bytes, "ul_blocks": up.blocks, "dl_blocks": down.blocks}
                message.ues.add(rnti=ue.rnti, mac=fields)
            else:
                message.ues.add(rnti=ue.rnti, **fields)
        data: bytes = message.SerializeToString()
        return data
