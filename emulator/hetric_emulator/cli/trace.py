"""`hetric-emulator trace`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from hetric_emulator.cli.options import Json
from hetric_emulator.cli.output import json_text, print_fields, print_table
from hetric_emulator.experiments.figures import figure_text
lazy from hetric_emulator.world.traces import PacketTrace, read_traces
lazy from hetric_emulator.world.traces.options import TraceOptions
lazy from hetric_emulator.world.traces.rhythms import rhythm

Column = Annotated[str | None, Option(metavar="NAME", help="The column's name, if it is not found by itself.")]
Source = Annotated[
    str | None,
    Option(
        help="What wrote the file: pcap, wireshark, tcpdump, iperf3, mgen, mahimahi, ns3, srsran, srsue, oai, edgeric, "
        "colosseum, drive-test, sinr-list or table."
    ),
]
Ue = Annotated[str | None, Option(help="In a file of several UEs, the one to read, or several with commas between.")]
UeAddress = Annotated[str | None, Option(help="One UE's address, or several of its addresses with commas between.")]
GatewayAddress = Annotated[str | None, Option(help="Whoever sends to this address is a UE.")]
Imsi = Annotated[str | None, Option(help="In a log with IMSIs, the one to read.")]
Direction = Annotated[str | None, Option(help="The rows to read: uplink or downlink.")]
TimeUnit = Annotated[str | None, Option(help="s, ms, us, ns or days.")]
DateOrder = Annotated[str | None, Option(help="day-first or month-first.")]
DecimalMark = Annotated[str | None, Option(help="The decimal mark: point or comma.")]


def trace_options(context: Context) -> dict[str, Any]:
    """Those of a command's options that say how to read a trace, and that were given."""
    return {name: value for name in TraceOptions.model_fields if (value := context.params.get(name)) is not None}


def ue_table(ues: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """A header and rows. Only some UEs have a period."""
    names = sorted(map(list, ues), key=len)[-1]
    return names, [[figure_text(ue[name]) if name in ue else "" for name in names] for ue in ues]


def trace(
    context: Context,
    file: Annotated[Path, Argument(help="A capture, a log or a table, of packets or of a channel.")],
    source: Source = None,
    ue: Ue = None,
    ue_address: UeAddress = None,
    gateway_address: GatewayAddress = None,
    imsi: Imsi = None,
    direction: Direction = None,
    carrier: Annotated[str | None, Option(help="In a log of several carriers, the one to read.")] = None,
    time_column: Column = None,
    length_column: Column = None,
    source_column: Column = None,
    snr_column: Column = None,
    cqi_column: Column = None,
    ue_column: Column = None,
    cqi_table: Annotated[str | None, Option(help="The cell's CQI table: qam64 or qam256.")] = None,
    time_unit: TimeUnit = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    zero_is_missing: Annotated[
        bool | None, Option("--zero-is-missing/--zero-is-measured", help="What an SINR of exactly 0 means.")
    ] = None,
    sample_ms: Annotated[float | None, Option(help="The time between rows in a file without times.")] = None,
    max_gap_s: Annotated[float | None, Option(help="Cut longer gaps out of a channel's replay.")] = None,
    as_json: Json = False,
) -> None:
    """Say what a packet or channel trace holds. A scenario takes the same options, with underscores."""
    traces = read_traces(file, trace_options(context))
    ues = [
        {"ue": each.ue} | each.figures() | (rhythm(each) if isinstance(each, PacketTrace) else {}) for each in traces
    ]
    about = {name: value for name, value in traces[0].summary().items() if name not in (*ues[0], "notes")}
    first, notes = {name: value for name, value in ues[0].items() if value != ""}, list(traces[0].notes)
    if as_json:
        several = f"The file has {len(ues)} UEs, kept apart under `ues`. The figures above are the first one's."
        print(json_text(about | first | {"ues": ues, "notes": notes + [several] * (len(ues) > 1)}))
    elif len(ues) == 1:
        print_fields(about | first | {"notes": notes})
    else:
        print_fields(about | {"notes": notes})
        print_table(f"{len(ues)} UEs", *ue_table(ues))
