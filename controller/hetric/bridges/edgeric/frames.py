"""EdgeRIC's frames and weights on the wire, in both dialects."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from hetric.bridges.config import MAX_FRAME_BYTES, MAX_REPORTED_UES
from hetric.bridges.edgeric.v1.wire_pb2 import ForkFrame, ForkWeights, V2Frame, V2Weights
from hetric.bridges.identifiers import MAX_RNTI

INDEX_MODULUS = 2**32
FRESH_SLOTS = 3
"""The fork obeys weights in the slot that they name and in the two after it."""
SCHEDULING_REQUEST_BYTES = 512
"""The uplink buffer that the gNB assumes for a UE that has asked for a grant and not yet said how much it holds."""


class Dialect(StrEnum):
    FORK = "25.10"
    V2 = "v2"


class Ue(NamedTuple):
    """One UE in one slot. Grants are this slot's; acknowledged and received bytes are those of earlier ones."""

    rnti: int
    cqi: int = 0
    snr_db: float = 0.0
    """0 until the UE has sent something."""
    dl_buffer_bytes: int = 0
    ul_buffer_bytes: int = 0
    dl_granted_bytes: int = 0
    ul_granted_bytes: int = 0
    dl_blocks: int = 0
    ul_blocks: int = 0
    dl_acked_bytes: int = 0
    ul_received_bytes: int = 0


class Frame(NamedTuple):
    dialect: Dialect
    slot_index: int
    time_us: int
    """Unix time; 0 in v2."""
    ues: list[Ue]


def _whole_bytes(value: float) -> int:
    return int(value) if 0 <= value < 2**32 else 0


def _v2_ue(ue: Any) -> Ue:
    return Ue(
        ue.rnti,
        ue.cqi,
        ue.snr_db,
        ue.dl_buffer_bytes,
        ue.ul_buffer_bytes,
        dl_granted_bytes=_whole_bytes(ue.dl_granted_bytes),
        dl_acked_bytes=_whole_bytes(ue.dl_acked_bytes),
        ul_received_bytes=_whole_bytes(ue.ul_received_bytes),
    )


def read_frame(data: bytes) -> Frame | None:
    """None if `data` is no frame of either dialect. A UE whose RNTI is impossible or repeated is left out."""
    if len(data) > MAX_FRAME_BYTES:
        return None
    try:
        # Field 2 tells the dialects apart: a time in the fork, and the UEs in v2.
        message: Any = ForkFrame.FromString(data)
        time_us = message.time_us
        fork = time_us or message.ues
        if not fork:
            message = V2Frame.FromString(data)
    except DecodeError:
        return None
    index, listed = message.index, message.ues
    if len(listed) > MAX_REPORTED_UES or not (fork or index or listed):
        return None
    ues: dict[int, Ue] = {}
    for ue in listed[:]:
        if not 0 < (rnti := ue.rnti) <= MAX_RNTI:
            continue
        if fork:
            mac = ue.mac
            ues[rnti] = Ue(
                rnti,
                mac.cqi,
                mac.snr_db,
                mac.dl_buffer_bytes,
                mac.ul_buffer_bytes,
                mac.dl_granted_bytes,
                mac.ul_granted_bytes,
                mac.dl_blocks,
                mac.ul_blocks,
                mac.dl_acked_bytes,
                mac.ul_received_bytes,
            )
        else:
            ues[rnti] = _v2_ue(ue)
    return Frame(Dialect.FORK if fork else Dialect.V2, index, time_us, list(ues.values()))


def write_weights(dialect: Dialect, slot_index: int, weights: Mapping[int, float]) -> bytes:
    """The message that sets each RNTI's weight for the slot with this index."""
    if dialect is Dialect.V2:
        return V2Weights(
            index=slot_index, pairs=[each for pair in weights.items() for each in pair]
        ).SerializeToString()
    message = ForkWeights(index=slot_index)
    add = message.weights.add
    for rnti, weight in weights.items():
        add(rnti=rnti, weight=weight)
    return message.SerializeToString()
