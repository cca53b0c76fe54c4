"""Reads the flows' tables for status and metrics."""

import numpy as np

from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.flow_records import RHYTHMS, Flows
from hetric.core.uplink.records import Table
from hetric.core.uplink.stats import CellFlowStats, FlowInfo


def cell_figures(flows: Flows, cells: Table) -> tuple[CellFlowStats, ...]:
    found = (flows.sources["period"][:, :, :RHYTHMS] > 0).sum(axis=(1, 2))
    shed = flows.buffers["shed"].sum(axis=1)
    return tuple(
        CellFlowStats(
            rhythms=int(found[first:stop].sum()),
            shed_flows=int(shed[first:stop].sum()),
            padding_share=float(load["padding_share"]),
            blocks_total=float(load["slot_blocks"]),
            padding_blocks_total=float(load["padding_blocks"]),
            pre_grants_total=float(load["pre_grants"]),
            deadline_frames_total=float(load["deadline_frames"]),
            deadline_misses_total=float(load["late_frames"]),
        )
        for (first, stop), load in zip(cells[["first", "stop"]].tolist(), flows.loads, strict=True)
    )


def list_flows(flows: Flows, members: Table, config: UplinkConfig) -> tuple[FlowInfo, ...]:
    """Every buffer that has had data, by cell, UE and group."""
    listed = []
    for row, group in np.argwhere(flows.buffers["frames"] > 0).tolist():
        flow, sources = flows.buffers[row, group], flows.sources[row, group, :RHYTHMS]
        rhythms = np.sort(sources[sources["period"] > 0], order="period")
        listed.append(
            FlowInfo(
                cell=config.cells[members["cell"][row]].name,
                ue_id=int(members["id"][row]),
                group=group,
                kind="bulk" if flow["bulk"] else "shed" if flow["shed"] else "thin",
                periods_ms=tuple((rhythms["period"] * config.slot_ms).tolist()),
                frame_bytes=tuple(np.exp(rhythms["size"]).tolist()),
                rate_kbps=float(flow["rate"]) * 8 / config.slot_ms,
                deadline_ms=float(flow["deadline"]) * config.slot_ms or None,
                deadline_misses=int(flow["late_frames"]),
            )
        )
    return tuple(listed)
