"""Colosseum's logs, drive tests, and any other table whose columns are plainly named."""

from hetric_emulator.world.traces.channels import measured
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.sources import wireshark
from hetric_emulator.world.traces.table import Table, read_table


def read_colosseum(file: TraceFile) -> Recording:
    """A row each 250 ms, in which a SINR of 0 means that the UE sent nothing to measure."""
    table = read_table(file)
    if _holds_packets(table):
        return wireshark.from_table(table, None)
    is_ratio = any(column.unit.startswith("lin") for column in table.columns("snr")[:1])
    return measured(table, sample_ms=250, zero_is_missing=not is_ratio)


def read_drive_test(file: TraceFile) -> Recording:
    """G-NetTrack, Network Survey and their like. The second also has a row for each neighbouring cell."""
    table = read_table(file)
    if _holds_packets(table):
        return wireshark.from_table(table, None)
    if column := table.keyed("servingcell"):
        neighbours = table.cells(column).str.to_lowercase().is_in(["false", "0", "no"])
        if neighbours.any():
            file.notes.append(f"Rows of neighbouring cells, skipped: {neighbours.sum()}.")
            return measured(table, keep=~neighbours)
    return measured(table)


def read_plain(file: TraceFile) -> Recording:
    table = read_table(file)
    return wireshark.from_table(table, None) if _holds_packets(table) else measured(table)


def _holds_packets(table: Table) -> bool:
    if table.file.kind:
        return table.file.kind == "packets"
    has_channel = table.column("snr") or table.column("cqi")
    if not (has_channel or table.column("length")):
        raise table.lacks("packet lengths, SINR or CQI", "length_column, snr_column or cqi_column")
    return bool(table.column("length") and (table.column("source") or not has_channel))
