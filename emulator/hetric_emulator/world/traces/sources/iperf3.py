"""iperf3's reports: JSON, the printed table, or its intervals as CSV. They count bytes without headers."""

import re
from collections.abc import Iterator
from typing import Any

lazy import polars as pl

from hetric.core.spelling import shown
from hetric_emulator.world.traces.addresses import POOL, address, nearness
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.numbers import read_numbers
from hetric_emulator.world.traces.packets import spread
from hetric_emulator.world.traces.table import read_table

_PRINTED = r"^.{0,40}\[ ID\](?:\[Role\])? Interval +Transfer"
SIGNATURE = rf'"version":\s*"iperf |{_PRINTED}'
_SEGMENT_BYTES = 1448
_INTERVAL = (
    r"\[ *(?<id>\d+)\](?:\[(?<role>[TR])X-[CS]\])? +(?<start_s>\d+\.\d+)- *(?<end_s>\d+\.\d+) +sec +"
    r"(?<amount>\d+(?:\.\d+)?) (?<prefix>[KMGT]?)Bytes"
)
_COLUMNS = ("ue", "start_s", "end_s", "bytes", "size")


def read(file: TraceFile) -> Recording:
    is_json = file.head.lstrip().startswith("{")
    intervals = _json(file) if is_json else _printed(file) if file.has(_PRINTED) else _table(file)
    if intervals.is_empty():
        raise file.refuse(
            "has no interval in which the UE sent, so it is cut off or all downlink, as with iperf3 -R (reverse) on "
            "the UE; if the UE is the other end, set ue_address"
        )
    return spread(file, intervals, "address")


def _ue_is_client(file: TraceFile, client: str, server: str) -> bool:
    """It is, unless an option or the server's address says otherwise."""
    options, ends = file.options, (address(client), address(server))
    if options.gateway_address:
        return ends[0] not in map(address, options.gateway_address.split(","))
    named = {*map(address, (options.ue_address or options.ue or "").split(","))}
    if options.ue_address and not named.intersection(ends):
        raise file.refuse(f"ue_address: the test is between {shown(client)} and {shown(server)}")
    if named.intersection(ends):
        return ends[0] in named
    is_client = not nearness(ends[1]) == POOL > nearness(ends[0])
    note = f"The UE is taken to be iperf3's {'client' if is_client else 'server'}; ue_address says otherwise."
    file.notes += [note] * (note not in file.notes)
    return is_client


def _json(file: TraceFile) -> pl.DataFrame:
    start: dict[str, Any] = {}

    def intervals(report: dict[str, Any]) -> Iterator[tuple[object, ...]]:
        nonlocal start
        # With --json-stream, each line holds one part of the report.
        parts = {report["event"]: report["data"]} if "event" in report else report
        start = parts.get("start", start)
        if "error" in parts and not start.get("test_start"):
            raise file.refuse(f"iperf3 failed, and said {shown(parts['error'])}")
        for interval in [parts["interval"]] if "interval" in parts else parts.get("intervals", ()):
            test, link, at_client = start["test_start"], start["connected"][0], "accepted_connection" not in start
            here, there = str(link["local_host"]), str(link["remote_host"])
            ue_is_here = _ue_is_client(file, *((here, there) if at_client else (there, here))) == at_client
            origin_s = float(start.get("timestamp", {}).get("timesecs", 0))
            for stream in interval["streams"]:
                sent_here = stream.get("sender", at_client != bool(test.get("reverse")))
                if sent_here == ue_is_here and not stream.get("omitted"):
                    size = test["blksize"] if "packets" in stream else start.get("tcp_mss_default") or _SEGMENT_BYTES
                    span = (origin_s + float(stream["start"]), origin_s + float(stream["end"]))
                    yield here if ue_is_here else there, *span, float(stream["bytes"]), float(size)

    schema = dict.fromkeys(_COLUMNS, pl.Float64) | {"ue": pl.String}
    return pl.DataFrame(file.json_values(intervals, "a report of iperf3's"), schema, orient="row")


def _printed(file: TraceFile) -> pl.DataFrame:
    link = re.search(r"\] local (\S+) port \d+ connected to (\S+) port", file.head)
    here, there = link.groups() if link else ("client", "server")
    at_client = not file.has("Accepted connection from")
    ue_is_here = _ue_is_client(file, *((here, there) if at_client else (there, here))) == at_client
    text = pl.col("text")
    lines = file.lines().with_columns(test=text.str.contains("Connecting to host|Accepted connection from").cum_sum())
    if lines["test"].n_unique() > 2 - (lines["test"][0] > 0):
        raise file.refuse("holds several of iperf3's tests, with no times between them; keep one, or use iperf3 --json")
    found = file.matches(_INTERVAL, "interval of iperf3's", lines)
    # Only a sender's table has these columns. A client also says when it is not the sender.
    sent_here = not file.has("Reverse mode") if at_client else file.has(r"\[ ID\].*(Cwnd|Bitrate +Total Datagrams)")
    is_uplink = (pl.col("role") == "T").fill_null(sent_here) == ue_is_here
    power = pl.col("prefix").replace_strict(["", *"KMGT"], range(5), return_dtype=pl.Float64)
    return found.filter(is_uplink, ~text.str.contains(r"(sender|receiver|omitted\))\s*$")).select(
        pl.col("start_s", "end_s").cast(pl.Float64),
        ue=pl.lit(here if ue_is_here else there),
        bytes=(pl.col("amount").cast(pl.Float64) * 1024**power).round(),
        size=float(_SEGMENT_BYTES),
    )


def _table(file: TraceFile) -> pl.DataFrame:
    table, columns = read_table(file), {}
    for name, key in (("start_s", "start"), ("end_s", "end"), ("bytes", "bytes")):
        if (column := table.keyed(key)) is None:
            raise table.refuse(f"iperf3's intervals need a column {key!r}")
        columns[name] = read_numbers(table, column, "length" if key == "bytes" else "interval")
    flags = {
        key: table.cells(column).str.to_lowercase().is_in(["true", "1"]) if (column := table.keyed(key)) else default
        for key, default in (("omitted", False), ("sender", True))
    }
    intervals = pl.DataFrame(columns).with_columns(ue=pl.lit(""), size=float(_SEGMENT_BYTES), **flags)
    if intervals["sender"].any():
        intervals = intervals.filter("sender")
    elif file.options.direction is None:
        raise file.refuse(
            "these intervals are the receiver's, so they are downlink if the UE logged them, as with iperf3 -R; "
            "if the server did, set direction to uplink"
        )
    return intervals.filter(~pl.col("omitted"))
