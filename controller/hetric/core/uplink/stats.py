"""How a network's uplink is doing, for status calls and metrics."""

from dataclasses import dataclass

from hetric.core.sequencing import Disposition


@dataclass(frozen=True)
class CellStats:
    """Totals count from the network's creation. The rest is the latest slot's, or smoothed over recent slots."""

    name: str
    ues: int
    backlog_bytes: float
    backhaul_backlog_bytes: float
    delay_ms: float
    """Smoothed. Measured where feedback carries it, and otherwise backlog over throughput. NaN with no traffic."""
    power_mw: float
    """Smoothed, idle slots included."""
    joint_share: float
    """Smoothed share of grants that use joint detection."""
    grants_total: float
    joint_grants_total: float
    delivered_bytes_total: float
    dropped_bytes_total: float
    packets_total: float
    delay_ms_total: float
    """Summed over `packets_total`, so that the ratio of their increases is the mean delay over any span."""


@dataclass(frozen=True)
class CellFlowStats:
    """What a cell with flows adds. Frames and their delays are inferred from blocks and buffer reports."""

    rhythms: int
    shed_flows: int
    """Flows that are served as bulk, because the cell cannot keep them all on time."""
    padding_share: float
    """Of the cell's uplink blocks, over about a second."""
    blocks_total: float
    padding_blocks_total: float
    pre_grants_total: float
    deadline_frames_total: float
    """Frames with a deadline that have left."""
    deadline_misses_total: float


@dataclass(frozen=True)
class FlowInfo:
    """One buffer of one UE."""

    cell: str
    ue_id: int
    group: int
    kind: str
    """`thin`, `bulk` or `shed`."""
    periods_ms: tuple[float, ...]
    """Of its rhythms, the shortest first."""
    frame_bytes: tuple[float, ...]
    """The median frame of each."""
    rate_kbps: float
    deadline_ms: float | None
    deadline_misses: int


@dataclass(frozen=True)
class UplinkStats:
    cells: tuple[CellStats, ...]
    slots_total: int
    missed_slots_total: int
    """Slot numbers that the writer skipped."""
    learner_updates_total: int
    learner_error: float
    """Smoothed error of the learner's predictions, relative to their size. 0 for a rule that does not learn."""
    policy_faults_total: int
    """Slots that went to a textbook rule because the policy raised or gave an invalid grant."""
    client_fallback_slots_total: int
    ignored_measurements_total: int
    overdue_grants_total: int
    """Grants forced by `max_wait_slots`."""
    feedback_total: dict[Disposition, int]
    input_age_ms: float
    """Of the latest request: what the client stated, plus the mean age of its backlog reports."""
    cell_flows: tuple[CellFlowStats, ...] = ()
    """One for each cell, or none if the network follows no flows."""
