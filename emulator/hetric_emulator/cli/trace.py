"""`hetric-emulator trace`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetric_emulator.cli.options import Json
from hetric_emulator.cli.output import json_text, print_fields

Column = Annotated[str | None, Option(metavar="NAME", help="The column's name, if it is not found by itself.")]


def trace(
    file: Annotated[Path, Argument(help="Packets or channel measurements, as CSV or one value a line.")],
    time_column: Column = None,
    length_column: Column = None,
    source_column: Column = None,
    snr_column: Column = None,
    cqi_column: Column = None,
    ue_address: Annotated[str | None, Option(help="The UE's address, or several with commas between.")] = None,
    imsi: Annotated[str | None, Option(help="In a log of several UEs, the one to read.")] = None,
    time_unit: Annotated[str | None, Option(help="s, ms, us, ns or days.")] = None,
    date_order: Annotated[str | None, Option(help="day-first or month-first.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: point or comma.")] = None,
    zero_is_missing: Annotated[
        bool | None, Option("--zero-is-missing/--zero-is-measured", help="What an SINR of exactly 0 means.")
    ] = None,
    sample_ms: Annotated[float | None, Option(help="The time between rows in a file without times.")] = None,
    max_gap_s: Annotated[float | None, Option(help="Cut longer gaps out of a channel's replay.")] = None,
    as_json: Json = False,
) -> None:
    """Say what a packet or channel trace holds. A scenario takes the same options, with underscores."""
    from hetric_emulator.world.traces.either import read_trace

    options = {
        "time_column": time_column,
        "length_column": length_column,
        "source_column": source_column,
        "snr_column": snr_column,
        "cqi_column": cqi_column,
        "ue_address": ue_address,
        "imsi": imsi,
        "time_unit": time_unit,
        "date_order": date_order,
        "decimal": decimal,
        "zero_is_missing": zero_is_missing,
        "sample_ms": sample_ms,
        "max_gap_s": max_gap_s,
    }
    summary = read_trace(file, {name: value for name, value in options.items() if value is not None}).summary()
    if as_json:
        print(json_text(summary))
    else:
        print_fields(summary)
