"""Wireshark's CSV export, tshark's fields and its printed summary, and any other table of packets with senders."""

import re

lazy import polars as pl

from hetric_emulator.world.traces.addresses import POOL, address, nearness
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.packets import captured, listed_packets, timed_lengths
from hetric_emulator.world.traces.table import Table, read_table

SIGNATURE = r"\A(?:.*\n){0,5} *\d+ +[\d.:,\- ]{3,40} \S+ +(?:→|->) \S+ +\S+ "
FIELD = re.compile(r"frame(time\w*|len|caplen|number)|wscol\w+|ip(v6)?src")
_SUMMARY = (
    r"^ *\d+ +(?<time>[\d.:,\- ]*\d) +(?<src>\S+) +(?:→|->) (?<dst>\S+) +(?<protocol>\S+(?: <\S+>)?) +(?<length>\d+)"
)


def read(file: TraceFile) -> Recording:
    if not file.has(SIGNATURE, 2**16):
        return from_table(read_table(file), "s")
    columns = {name: pl.col(name) for name in ("time", "src", "dst", "protocol", "length")}
    return from_table(Table.of(file, file.matches(_SUMMARY, "packet lines of tshark's"), **columns), "s")


def from_table(table: Table, time_unit: str | None) -> Recording:
    file, options = table.file, table.file.options
    senders = table.columns("source", options.source_column)
    by_address = options.ue_address or options.gateway_address or options.source_column
    if not senders or (table.column("direction") and not by_address):
        recording = listed_packets(_inner_lengths(table, pl.repeat(False, len(table), eager=True)), time_unit)
        if not table.column("direction"):
            file.notes.append("There is no column of senders, so every packet is taken as uplink.")
        return recording
    ends = _ends(table, senders, table.columns("destination"))
    packets = timed_lengths(_inner_lengths(table, ends["quoted"]), time_unit).hstack(ends)
    if column := table.column("protocol"):
        protocol = table.cells(column).str.to_uppercase()
        is_gtp = protocol.str.contains("^GTP ?[</]")
        packets = packets.with_columns(dns=protocol == "DNS", tunnelled=pl.col("tunnelled") | is_gtp)
        packets = packets.with_columns(hop=pl.col("hop") + is_gtp.cast(pl.String))
    if column := table.keyed("ipid"):
        packets = packets.with_columns(ip_id=_innermost(table.cells(column), ends["quoted"]).rank("dense").fill_null(0))
        packets = packets.with_columns(ip_id=pl.col("ip_id") * table.cells(column).ne(""))
    if column := table.keyed("frameinterfaceid"):
        packets = packets.with_columns(hop=pl.col("hop") + table.cells(column))
    _check_senders(table, packets)
    return captured(file, packets)


def _ends(table: Table, senders: list[Heading], receivers: list[Heading]) -> pl.DataFrame:
    """Each row's own `src` and `dst`. tshark lists the addresses of every IP header in a packet, outermost first."""
    families = {
        (name, is_v6): pl.coalesce(
            *(table.cells(h).replace("", None) for h in columns if h.key.startswith("ipv6") == is_v6), pl.lit("")
        )
        for name, columns in (("src", senders), ("dst", receivers))
        for is_v6 in (False, True)
    }
    frame = table.frame.select("line", **{f"{name}{6 if v6 else 4}": each for (name, v6), each in families.items()})
    order = "64" if _ipv4_is_inside(table.file, frame) else "46"
    listed = {
        name: pl.concat_str((f"{name}{version}" for version in order), separator=",").str.extract_all(r"[^,]+")
        for name in ("src", "dst")
    }
    src, dst = pl.col("src").list, pl.col("dst").list
    # An ICMP error quotes the packet that caused it, whose sender it goes to.
    quoted = (src.len() > 1) & src.last().eq_missing(dst.get(-2, null_on_oob=True))
    if column := table.keyed("ipproto"):
        quoted |= (src.len() > 1) & table.cells(column).str.contains(r"(^|,)1,\d+$")
    depth = src.len().cast(pl.Int32) - 1 - pl.col("quoted")
    frame = frame.select(**listed).with_columns(quoted=quoted)
    if errors := frame["quoted"].sum():
        table.file.notes.append(f"ICMP errors, which count for their own sender and not the one they quote: {errors}.")
    return frame.select(
        "quoted",
        src=src.get(depth, null_on_oob=True).fill_null(""),
        dst=dst.get(depth, null_on_oob=True).fill_null(""),
        tunnelled=depth > 0,
        hop=pl.when(depth > 0).then(src.first() + dst.first().fill_null("")).otherwise(pl.lit("")),
    )


def _ipv4_is_inside(file: TraceFile, frame: pl.DataFrame) -> bool:
    """In rows with both families, one is the tunnel's. Its ends are few, and are not UEs."""
    both = frame.filter(pl.col("src4") != "", pl.col("src6") != "")
    named = {*map(address, f"{file.options.ue_address},{file.options.ue}".split(","))}

    def likeness(name: str) -> tuple[bool, bool, int]:
        ends = {address(text.rpartition(",")[2]) for text in both[name].unique()}
        return bool(ends & named), POOL in map(nearness, ends), len(ends)

    return likeness("src4") > likeness("src6")


def _innermost(cells: pl.Series, quoted: pl.Series) -> pl.Series:
    values = cells.str.split(",")
    own = (values.list.len().cast(pl.Int32) - 1 - quoted.cast(pl.Int32)).clip(0)
    return values.list.get(own)


def _inner_lengths(table: Table, quoted: pl.Series) -> Table:
    """`ip.len` lists a length for each IPv4 header, and `ipv6.plen` leaves out its own header."""
    column, v6 = table.column("length", table.file.options.length_column), table.keyed("ipv6plen")
    if column is None or column.key not in ("iplen", "ipv6plen"):
        return table
    lengths = _innermost(table.cells(column), quoted)
    if v6:
        v6_bytes = _innermost(table.cells(v6), quoted).cast(pl.Int64, strict=False) + 40
        both = pl.DataFrame([v6_bytes.alias("v6"), lengths.cast(pl.Int64, strict=False).alias("v4")])
        inner = v6_bytes if column == v6 else both.min_horizontal()
        lengths = inner.cast(pl.String).fill_null(lengths)
    return table.with_cells(column, lengths)


def _check_senders(table: Table, packets: pl.DataFrame) -> None:
    """Rows without a sender are usually ARP. If they are many and long, they are IPv6 that the export left out."""
    options, nameless = table.file.options, packets.filter(pl.col("src") == "")["value"].fill_null(0)
    if nameless.is_empty():
        return
    is_large = nameless.sum() > max(packets["value"].sum() / 10, 100 * len(nameless))
    if is_large and not (options.ue_address or options.ue or options.gateway_address or table.keyed("ipv6src")):
        raise table.refuse(
            f"{len(nameless)} rows with {nameless.sum():.0f} bytes have no sender, as IPv6 packets have no ip.src; "
            "export ipv6.src and ipv6.dst too, or set ue_address to leave them out"
        )
    table.file.notes.append(f"Rows without a sender, skipped: {len(nameless)}, with {nameless.sum():.0f} bytes.")
