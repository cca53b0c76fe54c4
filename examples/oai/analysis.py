"""From the events that the gNB's probe recorded to delays, throughput and padding."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from traffic import BULK, FRAMES, PACKETS

SLOT_MS = 0.5
CAPACITY_PER_SLOT = 106 * (3 + 13 + 13) / 10
"""PUSCH's PRBs times symbols, in the mean slot of DDDDDDDSUU."""
COLUMNS = {
    "packet": ("slot", "host", "frame", "bytes"),
    "block": ("slot", "rnti", "decoded", "mcs", "prbs", "symbols", "bytes", "padding", "reported"),
    "answer": ("slot", "on_time", "us"),
}

type Events = dict[str, np.ndarray]


def read_events(path: Path, start_slot: int) -> Events:
    """A table for each kind of event, with slots counted from the start of traffic."""
    rows = defaultdict(list)
    for line in path.read_text().split("\n")[:-1]:
        kind, slot, *values = line.split()
        rows[kind].append((int(slot) - start_slot, *map(int, values)))
    return {kind: np.array(rows[kind], dtype=[(name, int) for name in names]) for kind, names in COLUMNS.items()}


def delays_ms(packets: np.ndarray, births: np.ndarray) -> np.ndarray:
    """From each frame's birth to the end of the slot in which its last byte was delivered. NaN if it never was."""
    arrived, last_slot = np.zeros(len(births), dtype=int), np.zeros(len(births), dtype=int)
    np.add.at(arrived, packets["frame"], packets["bytes"])
    np.maximum.at(last_slot, packets["frame"], packets["slot"])
    return np.where(arrived == births[:, 1], (last_slot + 1) * SLOT_MS - births[:, 0] / 1000, np.nan)


def measure(events: Events, births: dict[int, np.ndarray], start_s: float, end_s: float) -> dict[str, float]:
    """The figures for frames born, and blocks sent, between two times."""
    first, last = start_s * 1000 / SLOT_MS, end_s * 1000 / SLOT_MS
    packets, blocks, answers = (table[(first <= table["slot"]) & (table["slot"] < last)] for table in events.values())
    figures = {"lost": 0}
    for name, host in (("packets", PACKETS), ("frames", FRAMES)):
        born_s = births[host][:, 0] / 1e6
        delays = delays_ms(events["packet"][events["packet"]["host"] == host], births[host])
        delays = delays[(start_s <= born_s) & (born_s < end_s)]
        figures["lost"] += np.isnan(delays).sum()
        figures[f"{name}_ms"] = np.nanmean(delays)
        figures[f"{name}_p99_ms"] = np.nanpercentile(delays, 99)
    padded = blocks["prbs"] * blocks["symbols"] * blocks["padding"] / blocks["bytes"]
    figures |= {
        "bulk_mbps": packets["bytes"][packets["host"] == BULK].sum() * 8 / 1e6 / (end_s - start_s),
        "padding_percent": 100 * padded.sum() / (CAPACITY_PER_SLOT * (last - first)),
        "failed_percent": 100 * (1 - blocks["decoded"].mean()),
        "mcs": blocks["mcs"].mean(),
    }
    if len(answers):
        figures |= {"late_percent": 100 * (1 - answers["on_time"].mean()), "answer_us": np.median(answers["us"])}
    return {name: round(float(value), 2) for name, value in figures.items()}
