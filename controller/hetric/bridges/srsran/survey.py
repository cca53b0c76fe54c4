"""What an srsRAN gNB's reports show of its carrier and of their own period."""

import statistics
from collections.abc import Sequence
from itertools import pairwise

from hetric.bridges.carrier import Sightings
from hetric.bridges.config import SrsranConfig
from hetric.bridges.srsran.frames import Report


def wall_period_ms(reports: Sequence[Report]) -> float | None:
    """The usual time between reports by the host's clock, which is longer than the period on a simulated radio."""
    gaps_ms = [1000 * (b.time_s - a.time_s) for a, b in pairwise(reports) if b.time_s > a.time_s]
    return float(f"{statistics.median_low(gaps_ms):.2g}") if gaps_ms else None


def surveyed(stated: SrsranConfig, reports: Sequence[Report]) -> SrsranConfig:
    """The file with its gaps filled in. A period that the reports' own count of slots rules out is replaced."""
    cells = [report.cells[0] for report in reports]
    # The first report may cover only part of a period, and a busy host skips a few slots of a long one.
    slots = max(cell.slots for cell in cells)
    if slots > 100:
        slots += -slots % 20
    wall_ms = wall_period_ms(reports)
    seen = Sightings(tdd=cells[-1].tdd)
    if slots and wall_ms:
        seen.wall_slot_ms.append(wall_ms / slots)
    if slots and stated.states("report_period_ms"):
        seen.slot_ms = stated.report_period_ms / slots
    for cell in cells:
        seen.most_blocks = max(seen.most_blocks, *cell.uplink_blocks, *cell.downlink_blocks, 0)
        # A pattern ends with its uplink slots, and light traffic may use only some of them.
        used = [place for place, blocks in enumerate(cell.uplink_blocks) if blocks]
        if used and any(ue.backlog_bytes for ue in cell.ues):
            seen.uplink_share = max(seen.uplink_share or 0, round(1 - used[0] / len(cell.uplink_blocks), 3))
    seen.band_was_full = all(any(ue.backlog_bytes > 100_000 for ue in cell.ues) for cell in cells)
    carrier = seen.carrier(stated.carrier)
    period_ms = stated.report_period_ms
    if slots and abs(slots * carrier.slot_ms - period_ms) > 0.1 * period_ms * stated.states("report_period_ms"):
        period_ms = slots * carrier.slot_ms
    elif not slots and wall_ms and (wall_ms < period_ms / 2 or not stated.states("report_period_ms")):
        period_ms = wall_ms
    return stated.model_copy(update={"carrier": carrier, "report_period_ms": min(max(period_ms, 1), 10_000)})
