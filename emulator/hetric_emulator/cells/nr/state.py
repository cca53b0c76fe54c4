"""The arrays that an NR cell's kernels share. Times are in slots, and a buffer's offsets count its bytes from 0."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.uplink.records import Table, layout
from hetric_emulator.cells.meters import Meters
from hetric_emulator.world.flows import FileTraffic, FullTraffic
from hetric_emulator.world.scenario import UplinkScenario

NEVER = -(10**12)

SETTINGS = layout(
    *((name, "i8") for name in ("blocks", "min_blocks", "max_grants", "overhead_bytes", "buffer_bytes")),
    *((name, "i8") for name in ("prepare", "harq_gap", "harq_rounds", "elements", "min_mcs", "max_mcs")),
    ("block_lag", "i8"),  # from sending a block to the first slot whose grants can take it into account
    ("request_lag", "i8"),
    *((name, "f8") for name in ("request_period", "request_prohibit", "periodic_bsr", "retx_bsr", "bucket")),
    ("target_error_rate", "f8"),
    ("most_bits", "f8"),
    ("always_report", "?"),
    ("always_long", "?"),
    ("uses_mcs", "?"),
    ("first_slot", "i8"),  # of the block of draws in hand; this and the rest change as the cell runs
    ("next_arrival", "i8"),
    ("share", "f8"),  # what a block carries in this slot, as a share of a `U` slot's
    ("free_blocks", "i8"),  # after retransmissions
    ("receptions", "i8"),
    ("logged_grants", "i8"),
)

UE = layout(
    ("first_buffer", "i8"),
    ("stop_buffer", "i8"),
    ("main_flow", "i8"),
    ("max_blocks", "i8"),
    ("error_rate", "f8"),  # on top of the errors that follow SNR
    # What only the UE knows.
    ("next_occasion", "f8"),
    ("prohibited_until", "f8"),
    ("periodic_due", "f8"),
    ("retx_due", "f8"),
    ("regular_bsr", "?"),
    ("request_on_air", "i8"),  # the slot of a request that the gNB has not decoded yet
    ("waited", "i8"),
    # What the gNB knows.
    ("requested", "?"),
    ("request_slot", "i8"),  # in which the last request was sent
    ("report_slot", "i8"),  # of the block that carried the newest buffer report
    ("granted_bytes", "i8"),  # room for data in all its grants so far
    ("granted_at_report", "i8"),
    ("known_bytes", "i8"),  # the last report less the grants since
    ("received_bytes", "i8"),
    ("good_blocks", "i8"),
    ("failed_blocks", "i8"),
    ("last_grant", "i8"),
    ("busy_processes", "i8"),
    ("snr_db", "f8"),
    ("margin_db", "f8"),
    ("mcs", "i8"),
    ("block_bytes", "f8"),  # in a `U` slot
    ("mean_bytes", "f8"),  # smoothed grants in a slot, for proportional fairness
    ("blocks", "i8"),  # its new grant in this slot
)

BUFFER = layout(
    ("ue", "i8"),
    ("group", "i8"),
    ("deadline", "f8"),  # the shortest of its flows', or infinite
    ("bulk", "?"),  # it holds only files and full buffers, with no deadline
    ("rate", "f8"),  # guaranteed bytes in a slot
    ("full_flow", "i8"),  # the flow that keeps it at `full_bytes`, if that is above 0
    ("full_bytes", "i8"),
    ("head", "i8"),  # its packets that are not delivered yet, as a list in the pool
    ("tail", "i8"),
    ("arrived", "i8"),
    ("sent", "i8"),
    ("delivered", "i8"),
    ("bucket", "f8"),
    ("bucket_slot", "i8"),
    ("reported", "i8"),  # this and the next: what the gNB knows
    ("known_bytes", "i8"),
)

PACKET = layout(("arrived", "f8"), ("flow", "i8"), ("bytes", "i8"), ("end", "i8"), ("lost_bytes", "i8"), ("next", "i8"))

IDLE, DECODING, FAILED, LOST = range(4)
"""A HARQ process is free; holds a block that got through; waits to send it again; or has given it up."""

BLOCK = layout(
    ("state", "i8"),
    ("first_slot", "i8"),
    ("last_slot", "i8"),
    ("rounds", "i8"),
    ("blocks", "i8"),
    ("share", "f8"),
    ("mcs", "i8"),
    ("combined_snr", "f8"),
    ("size_bytes", "i8"),
    ("granted_bytes", "i8"),  # the UE's total, this block included
    ("has_report", "?"),
    ("start", "i8", limits.MAX_GROUPS),  # these three: for each of the UE's buffers
    ("data_bytes", "i8", limits.MAX_GROUPS),
    ("report", "i8", limits.MAX_GROUPS),
)

RECEPTION = layout(*((name, "i8") for name in ("slot", "ue", "size_bytes", "data_bytes", "report", "group")))
GRANT_LOG = layout(*((name, "i8") for name in ("slot", "ue", "resource_blocks", "size_bytes", "data_bytes")))


class Cell(NamedTuple):
    settings: Table
    """One row."""
    shares: NDArray[np.float64]
    """Of each slot in the TDD pattern. 0 where it has no uplink."""
    ues: Table
    buffers: Table
    flow_buffers: NDArray[np.int64]
    harq: Table
    """By UE and process."""
    receptions: Table
    pool: Table
    grant_log: Table
    arrivals: Table
    """This and the next two: the block of draws in hand."""
    snr_db: NDArray[np.float32]
    """By slot and UE, from `block_lag` slots before the block."""
    error_draws: NDArray[np.float32]
    meters: Meters


def slot_shares(scenario: UplinkScenario) -> NDArray[np.float64]:
    shares = {"D": 0.0, "S": scenario.uplink.special_slot_share, "U": 1.0}
    return np.array([shares[letter] for letter in scenario.uplink.tdd_pattern])


def new_settings(scenario: UplinkScenario) -> Table:
    uplink, nr, settings = scenario.uplink, scenario.nr, np.zeros(1, SETTINGS)
    assert nr is not None and uplink.request_period_ms is not None
    values = {
        "blocks": uplink.resource_blocks,
        "min_blocks": uplink.min_grant_blocks,
        "max_grants": uplink.max_grants_per_slot or limits.MAX_UES,
        "overhead_bytes": uplink.overhead_bytes,
        "buffer_bytes": uplink.buffer_bytes,
        "prepare": nr.prepare_slots,
        "harq_gap": max(nr.harq_gap_slots, nr.k2_slots + nr.decode_slots),
        "harq_rounds": nr.harq_rounds,
        "elements": nr.block_elements,
        "min_mcs": nr.min_mcs,
        "max_mcs": nr.max_mcs,
        "block_lag": nr.k2_slots + nr.decode_slots,
        "request_lag": nr.k2_slots + nr.request_decode_slots,
        "request_period": max(uplink.request_period_ms / uplink.slot_ms, 1),
        "request_prohibit": nr.request_prohibit_ms / uplink.slot_ms,
        "periodic_bsr": nr.periodic_bsr_ms / uplink.slot_ms,
        "retx_bsr": nr.retx_bsr_ms / uplink.slot_ms,
        "bucket": nr.bucket_ms / uplink.slot_ms,
        "target_error_rate": nr.target_error_rate,
        "most_bits": nr.max_element_bits,
        "always_report": nr.bsr != "standard",
        "always_long": nr.bsr == "always-long",
        "uses_mcs": nr.link == "mcs",
    }
    for key, value in values.items():
        settings[key] = value
    return settings


def new_ues(scenario: UplinkScenario, rng: Generator) -> tuple[Table, Table, NDArray[np.int64]]:
    """The UEs, their buffers in order of priority, and each flow's buffer."""
    uplink, nr, sets = scenario.uplink, scenario.nr, iter(scenario.flow_sets())
    assert nr is not None and uplink.request_period_ms is not None
    all_ues, all_buffers, flow_buffers, first_buffer = [], [], [], 0
    for group in scenario.ues:
        numbers, each_ue = sorted({flow.buffer for flow in group.flows}), np.arange(group.count)
        ues, buffers = np.zeros(group.count, UE), np.zeros((group.count, len(numbers)), BUFFER)
        ues["first_buffer"] = first_buffer + each_ue * len(numbers)
        ues["stop_buffer"] = ues["first_buffer"] + len(numbers)
        ues["max_blocks"] = min(group.max_blocks or uplink.resource_blocks, uplink.resource_blocks)
        ues["error_rate"] = (
            scenario.faults.block_error_rate if group.block_error_rate is None else group.block_error_rate
        )
        buffers["group"], buffers["deadline"], buffers["bulk"] = numbers, np.inf, True
        for flow, (_, first_flow, first_ue, _) in zip(group.flows, sets, strict=False):
            own = buffers[:, numbers.index(flow.buffer)]
            own["ue"] = first_ue + each_ue
            own["deadline"] = np.minimum(own["deadline"], (flow.deadline_ms or np.inf) / uplink.slot_ms)
            own["bulk"] &= isinstance(flow.traffic, FullTraffic | FileTraffic) and flow.deadline_ms is None
            own["rate"] += flow.guaranteed_kbps * uplink.slot_ms / 8
            if isinstance(flow.traffic, FullTraffic):
                own["full_flow"] = first_flow + each_ue
                own["full_bytes"] = min(flow.traffic.backlog_bytes, uplink.buffer_bytes)
            if flow is group:
                ues["main_flow"] = first_flow + each_ue
            flow_buffers.append(ues["first_buffer"] + numbers.index(flow.buffer))
        all_ues.append(ues)
        all_buffers.append(buffers.ravel())
        first_buffer += buffers.size
    ues, shares = np.concatenate(all_ues, dtype=UE), slot_shares(scenario)
    span = np.arange(max(round(uplink.request_period_ms / uplink.slot_ms), len(shares)))
    ues["next_occasion"] = np.resize(rng.permutation(span[shares[span % len(shares)] > 0]), len(ues))
    if nr.request_offset_slots is not None:
        ues["next_occasion"] = nr.request_offset_slots
    ues["request_on_air"], ues["report_slot"], ues["retx_due"], ues["snr_db"] = NEVER, -1, np.inf, np.nan
    return ues, np.concatenate(all_buffers, dtype=BUFFER), np.concatenate(flow_buffers)
