"""The structured arrays that the uplink kernels share. Sizes are in bytes, times in decisions, and gains linear.

UEs are rows sorted by cell and then by id, so a cell is a range of rows and the order of a report changes nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.uplink.config import UplinkConfig

Table = NDArray[Any]
"""A structured array with one of the layouts here."""


def layout(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(fields), align=True)


RADIO = layout(
    ("bytes_per_bit", "f8"),  # what the whole band carries in one decision at 1 bit/s/Hz
    ("efficiency", "f8"),
    ("max_bits_per_hz", "f8"),
    ("packet_bytes", "f8"),
    ("buffer_bytes", "f8"),
    ("raw_bytes", "f8"),  # what one joint grant adds to its backhaul
    ("backhaul_buffer_bytes", "f8"),
    ("decision_ms", "f8"),
    ("lead", "f8"),  # the share of a decision's own arrivals that it can still serve; above 0 in slow mode
    ("top_mw", "f8"),
    ("overhead_bytes", "f8"),
    ("slots", "f8"),  # radio slots in a decision
    ("blocks", "i8"),
    ("min_blocks", "i8"),
    ("max_grants", "i8"),
    ("max_wait", "i8"),
    ("macro", "i8"),  # -1 without a macro cell
    ("levels", "i8"),
    ("power", "f8", limits.MAX_POWER_LEVELS),  # each level as a fraction of the top one, ascending
    ("power_dbm", "f4", limits.MAX_POWER_LEVELS),
    ("power_limited", "?"),
)


def _row_of(*parts: np.dtype[Any]) -> np.dtype[Any]:
    """One row with the columns of several records, widest first so that none is padded.

    Each part has one job and one step that writes it. They share a row because a kernel pays for each array passed.
    """
    columns = [(name, part[name]) for part in parts for name in part.names or ()]
    return layout(*sorted(columns, key=lambda column: -column[1].alignment))


_ROWS = layout(("first", "i8"), ("stop", "i8"))
_ROOM = layout(("taken_blocks", "i8"))  # by retransmissions and control channels
_BACKHAUL = layout(
    ("backhaul_bytes", "f8"),
    ("backhaul_rate", "f8"),  # bytes per decision; 0 without joint detection
    ("queued_wait", "f8"),  # the backhaul's wait after this slot's drain
    ("joint_wait", "f8"),  # the same with this slot's own raw signal added
    ("can_join", "?"),
)
_ALLOCATION = layout(
    ("interference", "f8"),  # from the macro cell's grants, over noise
    ("leakage", "f8"),  # what zero-forcing leaves of it
    ("block_price", "f8"),  # the value of the last block given out
    ("forwarded", "?"),  # raw signal went onto the backhaul in this slot
)
CELL = _row_of(_ROWS, _ROOM, _BACKHAUL, _ALLOCATION)
"""One cell in one slot: the rows of its UEs, its backhaul as observed, and what the grants did to it."""

_REPORT = layout(
    ("reported_bytes", "f8"),
    ("weight", "f4"),
    ("block_bytes", "f4"),  # what one block carries; 0 where that follows from the SNR
    ("max_blocks", "i2"),  # in one grant; 0 for no limit
    ("age", "i2"),  # of the buffer report
    ("present", "?"),  # false in slots before the UE joined
)
_ESTIMATE = layout(
    ("backlog_bytes", "f8"),  # as reported, less grants in flight; 0 while the UE is resting
    ("snr", "f8"),  # at top power over the whole band, measured or estimated
    ("unseen_bytes", "f4"),  # expected arrivals that the report cannot show yet
    ("rate_scale", "f4"),  # what the UE really delivers, over what its SNR promises
    ("eligible", "?"),
)
_GRANT = layout(
    ("blocks", "i2"),  # 0 for none
    ("level", "i2"),
    ("joint", "?"),
    ("score", "f4"),  # the policy's ranking, if it has one
    ("capacity_bytes", "f4"),  # set by the guard
)
_OUTCOME = layout(
    ("guessed", "?"),  # the base station applied a grant of its own, and did not say how large
    ("delivered_bytes", "f4"),  # expected, until feedback comes
    ("arrived_bytes", "f4"),  # since the previous report; set before a learner sees the slot
)
UE = _row_of(_REPORT, _ESTIMATE, _GRANT, _OUTCOME)
"""One UE in one slot. A policy writes the grant, and only reads the rest.

Once the slot has its feedback, the grant is the one that the base station applied.
"""

_IDENTITY = layout(
    ("id", "u8"),
    ("cell", "i8"),
    ("position", "i8"),  # in the latest report
)
_TRAFFIC = layout(
    ("arrival_rate", "f8"),  # bytes per decision, over a long memory
    ("recent_rate", "f8"),  # the same over a short one
    ("arrival_samples", "f8"),
)
_CHANNEL = layout(
    ("mean_snr_db", "f8"),
    ("last_snr_db", "f8"),
    ("snr_samples", "f8"),
    ("rate_scale", "f8"),
    ("snr_age", "i8"),
)
_STANDING = layout(
    ("waited", "i8"),  # decisions with a backlog and no grant
    ("failures", "i8"),  # grants in a row that delivered nothing
    ("failed_snr", "f8"),  # the highest at which one of those failed
    ("resting", "i8"),  # decisions until it is tried again
    ("rested_at", "i8"),  # the clock when that rest began
)
MEMBER = _row_of(_IDENTITY, _TRAFFIC, _CHANNEL, _STANDING)
"""What is known of an attached UE across slots."""

_DRAIN = layout(("backhaul_rate", "f8"), ("stated_backhaul_rate", "f8"))
_FADING = layout(
    ("snr_covariance", "f8"),  # of consecutive measurements about their mean
    ("snr_variance", "f8"),
    ("snr_inverse_gap", "f8"),  # of the slots between them
    ("snr_pairs", "f8"),  # the weight behind those three means, which start from nothing
)
_BURSTS = layout(
    ("burst_covariance", "f8"),  # of arrivals with the recent rate, both about the long-run rate
    ("burst_variance", "f8"),
)
_CHURN = layout(("unclaimed_wait", "i8"))  # of a UE that left, for the next that joins
TRACK = _row_of(_DRAIN, _FADING, _BURSTS, _CHURN)
"""What is known of a cell across slots."""


def radio_of(config: UplinkConfig) -> Table:
    """The configuration as the kernels read it: an array of one RADIO."""
    levels_dbm = np.array(config.power_levels_dbm)
    hertz_seconds = config.bandwidth_mhz * config.decision_ms * 1e3
    blocks, slots = config.resource_blocks, config.slots_per_decision
    # In slow mode the limits on grants bind each radio slot, and the cell meets them by taking turns.
    min_blocks = -(-config.min_grant_blocks // slots)
    radio = np.zeros(1, RADIO)
    for name, value in {
        "bytes_per_bit": hertz_seconds / 8,
        "efficiency": config.efficiency,
        "max_bits_per_hz": config.max_spectral_efficiency or 64,
        "packet_bytes": config.packet_bytes,
        "buffer_bytes": config.buffer_bytes,
        "raw_bytes": 2 * hertz_seconds * config.raw_sample_bits / 8,
        "backhaul_buffer_bytes": config.backhaul_buffer_mbit * 1e6 / 8,
        "decision_ms": config.decision_ms,
        "lead": (slots - 1) / slots,
        "top_mw": 10 ** (levels_dbm[-1] / 10),
        "overhead_bytes": config.overhead_bytes,
        "slots": slots,
        "blocks": blocks,
        "min_blocks": min_blocks,
        "max_grants": min((config.max_grants_per_slot or blocks) * slots, blocks // min_blocks),
        "max_wait": max(config.max_wait_slots * config.uplink_share // 1, 1),
        "macro": config.macro,
        "levels": len(levels_dbm),
        "power_limited": config.power_limited,
    }.items():
        radio[name] = value
    radio["power"][0, : len(levels_dbm)] = 10 ** ((levels_dbm - levels_dbm[-1]) / 10)
    radio["power_dbm"][0, : len(levels_dbm)] = levels_dbm
    return radio


def backhaul_rates(config: UplinkConfig) -> NDArray[np.float64]:
    """Each cell's backhaul in bytes per decision, or 0 where joint detection is not possible."""
    possible = config.macro >= 0 and config.resource_blocks == 1
    return np.array([(cell.backhaul_mbps or 0) * possible * config.decision_ms * 125.0 for cell in config.cells])
