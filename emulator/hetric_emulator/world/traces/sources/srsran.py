"""The metrics of srsRAN's gNB and eNB, of OCUDU, and of srsUE: on the console, in a log, as JSON, or as CSV."""

import json
from collections.abc import Iterator
from typing import Any

lazy import polars as pl

from hetric_emulator.world.traces.channels import measured
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.table import Table, read_table

_GNB_HEADER = r"(?i:^\W*(rat +)?(pci +)?rnti\W+cqi +(ri +)?mcs +brate )"
_UE_HEADER = r"(?i:^\W*(rat|cc) +pci +rsrp +pl +cfo\b.* snr )"
_LOGGED = r"rnti=\w+ .* pusch_snr_db="
GNB_SIGNATURE = rf'{_GNB_HEADER}|{_LOGGED}|"(ue_list|cell_metrics)\\?":'
UE_SIGNATURE = rf'{_UE_HEADER}|"carrier_container":'


def read(file: TraceFile) -> Recording:
    if file.has(r"\A[\s\[]*\{"):
        return measured(_json(file), time_unit="s")
    if file.has(f"{_GNB_HEADER}|{_UE_HEADER}"):
        return measured(_console(file), time_unit="s")
    if file.has(_LOGGED):
        pattern = r"^(?<time>\d{4}-\S+) .*rnti=(?:0x)?(?<rnti>\w+) .* pusch_snr_db=(?<pusch_snr>\S+)"
        found = file.matches(pattern, "line of a UE's metrics that starts with its time")
        return measured(Table.of(file, found, **{name: pl.col(name) for name in ("time", "rnti", "pusch_snr")}))
    table = read_table(file)
    # Without a cell srsUE writes zeros. `is_attached` is no guide, as it follows the LTE state alone.
    if (rsrp := table.keyed("rsrp")) and (snr := table.keyed("dlsnr")):
        no_cell = read_numbers(table, snr, "snr").eq_missing(0) & (read_numbers(table, rsrp, "rsrp").fill_null(0) == 0)
        table = table.with_cells(snr, table.cells(snr).set(no_cell, ""))
    return measured(table, time_unit="ms")


def _console(file: TraceFile) -> Table:
    """Each report is a row for each UE or carrier, with no time. The header comes again every few reports."""
    cells = pl.col("text").str.to_lowercase().str.extract_all(r'[^\s|,;"]+')
    is_header = pl.col("text").str.contains(f"{_GNB_HEADER}|{_UE_HEADER}")
    names = pl.col("names").list
    lines = file.lines().with_columns(cells=cells, names=pl.when(is_header).then(cells).forward_fill().backward_fill())
    rows = lines.filter(pl.col("text").str.contains(r"^\W*(lte|nr|[0-9a-f]+) .*\d%"))
    whole = rows.filter(pl.col("cells").list.len() == names.len())
    if whole.is_empty():
        raise file.refuse("found no row with a value under each name of srsRAN's header")
    if broken := len(rows) - len(whole):
        file.notes.append(f"Rows that are cut off or broken by other output, skipped: {broken}.")

    def under(*wanted: str) -> pl.Expr:
        position = names.eval(pl.element().is_in(wanted).arg_true()).list.first()
        return pl.col("cells").list.get(position, null_on_oob=True)

    whole = whole.with_columns(rnti=under("rnti"), pci=under("pci"), carrier=under("cc", "rat"))
    if is_gnb := file.has(_GNB_HEADER):
        whole = whole.with_columns(carrier=pl.lit(""))
    report, seen, reports = 0, set[tuple[str, str]](), []
    for who in whole.select("rnti", "carrier").iter_rows():
        if who in seen:
            report, seen = report + 1, set()
        seen.add(who)
        reports.append(report)
    step_ms = file.options.sample_ms or 1000
    file.notes.append(f"Reports are taken to be {step_ms:g} ms apart; sample_ms says otherwise.")
    values = {"pusch_snr": under("pusch", "snr"), "nr_cqi": under("cqi")} if is_gnb else {"dl_snr": under("snr")}
    time_ms = pl.lit(pl.Series(reports)) * step_ms
    return Table.of(file, whole, time_ms=time_ms, rnti=pl.col("rnti"), carrier=pl.col("carrier"), **values)


def _json(file: TraceFile) -> Table:
    rows = file.json_values(_json_rows, "srsRAN's metrics")
    if not rows:
        raise file.refuse("no report in it lists a UE")
    schema = dict.fromkeys(("time", "rnti", "carrier", "snr"), pl.String)
    frame = pl.DataFrame(rows, schema, orient="row").with_columns(line=pl.lit(None, pl.Int64))
    return Table.of(file, frame, **{name: pl.col(name) for name in schema})


def _json_rows(value: Any, time: object = "") -> Iterator[tuple[str, str, str, str]]:
    """Releases nest a UE's figures differently, so they are found by their names."""
    if isinstance(value, list):
        for item in value:
            yield from _json_rows(item, time)
    elif isinstance(value, dict):
        time = value.get("timestamp", time)
        if "ul_mcs" in value or "pusch_snr_db" in value:
            snr = next((value[name] for name in ("pusch_snr_db", "ul_snr", "dl_snr") if name in value), "")
            rnti = value.get("rnti", value.get("ue_rnti"))
            # 0 is what the gNB holds until it has heard the UE. RNTIs are shown as on its console.
            yield str(time), f"{rnti:x}" if rnti else "", str(value.get("earfcn", "")), str(snr or "")
        else:
            yield from _json_rows(list(value.values()), time)
    elif isinstance(value, str) and value.startswith("{") and "ue_list" in value:
        yield from _json_rows(json.loads(value), time)  # A log of WebSocket frames keeps each as text.
