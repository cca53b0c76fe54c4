"""What srsRAN's WebSocket says, and the only two things that hetric ever says to it. The socket also takes `quit`."""

import json
import math
from datetime import UTC, datetime
from typing import Any, NamedTuple

from hetric.bridges.config import MAX_REPORTED_UES, Ratios, Slice
from hetric.bridges.identifiers import MAX_RNTI

SUBSCRIBE = "metrics_subscribe"
SET_RATIOS = "rrm_policy_ratio_set"
SUBSCRIBE_COMMAND = json.dumps({"cmd": SUBSCRIBE})

_MAX_RATE_BPS = 1e12
_MAX_ERROR_CHARS = 200


class Ue(NamedTuple):
    rnti: int
    backlog_bytes: int
    snr_db: float
    """NaN if the UE sent nothing in this period."""
    uplink_bps: float
    downlink_bps: float
    uplink_mcs: int | None = None
    """None if the UE sent nothing in this period."""
    uplink_layers: float = 1


class Cell(NamedTuple):
    pci: int
    ues: list[Ue]
    slots: int = 0
    """The slots that the report covers; 0 if it does not say."""
    tdd: bool | None = None
    uplink_blocks: tuple[int, ...] = ()
    """The mean blocks used in each slot of the TDD pattern."""
    downlink_blocks: tuple[int, ...] = ()


class Report(NamedTuple):
    time_s: float
    """Unix time by the gNB's clock; NaN if it is missing."""
    cells: list[Cell]

    @property
    def ues(self) -> list[Ue]:
        """An RNTI is unique within a gNB."""
        return list({ue.rnti: ue for cell in self.cells for ue in cell.ues}.values())


class Reply(NamedTuple):
    command: str
    """Empty in some error replies."""
    error: str

    @property
    def advice(self) -> str:
        """The refusal in words, with the gNB's own text quoted."""
        if self.command == SUBSCRIBE:
            return f"The gNB refused to send reports ({self.error!r}). Set metrics.enable_json: true in its file."
        return f"The gNB refused a command: {self.error!r}."


class OtherLayer(NamedTuple):
    """Another layer's metrics, which share the socket."""


def _number(fields: dict[str, Any], key: str, low: float, high: float, otherwise: float) -> float:
    value = fields.get(key)
    return value if type(value) in (int, float) and low <= value <= high else otherwise  # type: ignore[operator,return-value]


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _counts(value: object) -> tuple[int, ...]:
    sound = isinstance(value, list) and all(type(each) is int and 0 <= each < 2**20 for each in value)
    return tuple(value) if sound and isinstance(value, list) else ()


def _cell(fields: dict[str, Any]) -> Cell:
    ues: dict[int, Ue] = {}
    for ue in _objects(fields.get("ue_list")):
        if rnti := int(_number(ue, "rnti", 1, MAX_RNTI, 0)):
            ues[rnti] = Ue(
                rnti,
                int(_number(ue, "bsr", 0, 2**32 - 1, 0)),
                _number(ue, "pusch_snr_db", -100, 100, math.nan),
                _number(ue, "ul_brate", 0, _MAX_RATE_BPS, 0),
                _number(ue, "dl_brate", 0, _MAX_RATE_BPS, 0),
                int(mcs) if (mcs := _number(ue, "ul_mcs", 0, 28, -1)) >= 0 and ue.get("ul_brate") else None,
                _number(ue, "ul_ri", 1, 4, 1),
            )
    if not isinstance(metrics := fields.get("cell_metrics"), dict):
        metrics = {}
    # The histogram has an entry for each slot that was scheduled, and only a TDD cell has the two lists.
    slots = sum(_counts(metrics.get("latency_histogram")))
    up, down = (_counts(metrics.get(f"{channel}_prbs_used_per_tdd_slot_idx")) for channel in ("pusch", "pdsch"))
    tdd = bool(up) if "pucch_tot_rb_usage_avg" in metrics else None
    return Cell(int(_number(metrics, "pci", 0, 1007, 0)), list(ues.values()), slots, tdd, up, down)


def _time_s(stamp: Any) -> float:
    try:
        return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()
    except TypeError, ValueError:
        return math.nan


def read_frame(text: str | bytes) -> Report | Reply | OtherLayer | None:
    """None if the frame is malformed. One impossible value counts as not measured, and the rest is kept."""
    try:
        fields = json.loads(text)
    except ValueError, RecursionError:
        return None
    if not isinstance(fields, dict):
        return None
    if "cells" in fields:
        cells = [_cell(cell) for cell in _objects(fields["cells"])]
        if not cells or sum(len(cell.ues) for cell in cells) > MAX_REPORTED_UES:
            return None
        return Report(_time_s(fields.get("timestamp")), cells)
    if "cmd" not in fields and "error" not in fields:
        return OtherLayer()
    command, error = fields.get("cmd", ""), fields.get("error", "")
    return Reply(command, error[:_MAX_ERROR_CHARS]) if isinstance(command, str) and isinstance(error, str) else None


def write_ratios(target: Slice, ratios: Ratios) -> str:
    """Always both ratios: the gNB resets whichever is left out."""
    member = {"plmn": target.plmn, "sst": target.sst} | ({} if target.sd is None else {"sd": target.sd})
    policies = {
        "resourceType": "PRB",
        "rRMPolicyMemberList": [member],
        "min_prb_policy_ratio": ratios.min,
        "max_prb_policy_ratio": ratios.max,
    }
    if ratios.dedicated:
        policies["dedicated_ratio"] = ratios.dedicated
    return json.dumps({"cmd": SET_RATIOS, "policies": policies})
