"""The statistics of ns-3's LTE module, of 5G-LENA and of ns3-mmwave. Their times are in seconds."""

import re
from dataclasses import replace

lazy import polars as pl

from hetric_emulator.world.traces.channels import measured
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.packets import listed_packets, read_lengths, spread
from hetric_emulator.world.traces.table import Table, read_table
from hetric_emulator.world.traces.ues import ue_names

OWN_KEYS = {"sframe", "subf", "ccid", "bwpid", "lcid", "componentcarrierid", "ndi", "imsi"}
"""Beside `cellId` and `RNTI`, each of its headers has one of these."""


def read(file: TraceFile) -> Recording:
    table = _with_cells_in_rntis(read_table(file))
    sinr = table.column("snr")
    if file.kind == "channel" or (sinr and file.kind is None):
        # LTE's files, whose headers start with %, give SINR as a ratio.
        if sinr and not sinr.unit and file.has(r"\A\W*%"):
            table = table.meaning(sinr, unit="linear")
        recording = measured(table, time_unit="s")
    else:
        recording = _packets(table)
    # A simulated UE keeps its RNTI, so two RNTIs are two UEs even if they take turns.
    return replace(recording, told_by=recording.told_by.replace("RNTI", "rnti"))


def _with_cells_in_rntis(table: Table) -> Table:
    """Each cell numbers its UEs from 1."""
    cell, rnti = table.keyed("cellid"), table.column("rnti")
    if cell and rnti and table.cells(cell).n_unique() > 1:
        return table.with_cells(rnti, table.cells(cell) + "/" + table.cells(rnti))
    return table


def _packets(table: Table) -> Recording:
    file = table.file
    # Most files of the two directions differ only in their names.
    is_downlink = table.keyed("sizetb1") or table.keyed("txmode") or re.match("(Nr)?Dl", file.path.name)
    if is_downlink and not table.column("direction") and file.options.direction is None:
        raise file.refuse("these are ns-3's downlink statistics; use the Ul file, or set direction to downlink")
    if first_block := table.keyed("sizetb1"):
        table = table.meaning(first_block, role="length")
    start, end, count = map(table.keyed, ("start", "end", "ntxpdus"))
    total = next((column for column in table.headings if column.name.lower() == "txbytes"), None)
    if start and end and total and count:
        (names, told_by), sent = ue_names(table), read_lengths(table, total)
        spans = {"start_s": read_numbers(table, start, "interval"), "end_s": read_numbers(table, end, "interval")}
        size = sent / read_lengths(table, count).clip(1)
        return spread(file, pl.DataFrame({"ue": names, "bytes": sent, "size": size, **spans}), told_by)
    if (version := table.keyed("rv")) and (again := read_numbers(table, version, "length") > 0).any():
        file.notes.append(f"Blocks sent again, which are not new traffic, skipped: {again.sum()}.")
        return listed_packets(table, "s", ~again)
    return listed_packets(table, "s")
