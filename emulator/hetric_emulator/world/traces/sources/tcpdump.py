"""What tcpdump prints. A packet's length is that of its IP packet, with the headers that tcpdump leaves out."""

lazy import polars as pl

from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.packets import captured, timed_lengths
from hetric_emulator.world.traces.table import Table

_TIME = r"(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d\.\d+|\d+\.\d{6,}"
SIGNATURE = rf"^ ?(?:{_TIME}) .{{0,120}}\b(?:IP6? (?:\(|\S+ > )|ethertype IPv[46] )"
_PACKET = (
    rf"^ ?(?:{_TIME}) (?<place>.*?)(?:\bIP6? |ethertype IPv[46] \S+ length \d+: )"
    r"(?<header>\(.*?length:? \d+.*?\) +)?(?<src>\S+) > (?<dst>\S+): (?<rest>.*)"
)
_TCP_OPTION_BYTES = {"nop": 1, "eol": 1, "mss ": 4, "sackOK": 2, "TS val": 10, "wscale ": 3, r"sack \d": 2, r"\{": 8}


def read(file: TraceFile) -> Recording:
    text = pl.col("text")
    # With -v, the addresses follow on a line of their own.
    following = text.shift(-1).str.extract(r"^ {2,}(\S+ > .*)").fill_null("")
    lines = file.lines().with_columns(text + " " + following)
    lines = lines.with_columns(time=text.str.extract(f"^ ?({_TIME}) "))
    # -ttt prints the time since the packet before as a time of day.
    if (times := lines["time"].drop_nulls()).str.starts_with("00:").all() and not times.is_sorted():
        lines = lines.with_columns(pl.col("time").str.to_time("%T%.f", strict=False).cast(pl.Int64).cum_sum() / 1e9)
    found = file.matches(_PACKET, "packet lines of tcpdump's, with times", lines)
    if others := lines["time"].count() - len(found):
        file.notes.append(f"Lines without an IP packet, skipped: {others}.")
    rest, header = pl.col("rest"), pl.col("header")
    is_v6, is_tcp = text.str.contains(r"\bIP6 |IPv6"), rest.str.contains(r"^(Flags \[|tcp \d)")
    has_ports = ~rest.str.contains(r"^(\[[^\]]*\] )?(HBH |ICMP|igmp|ip-proto|frag |ESP|GRE|sctp|udp *$)")
    has_ports &= ~pl.col("src").str.contains(r"^\d+\.\d+\.\d+\.\d+$")
    found = found.with_columns(ports=pl.when(has_ports).then(pl.concat_str("src", pl.lit(" "), "dst", pl.lit(" "))))
    if found["ports"].str.contains(r"\.(2152|gtp-user) ").sum() > len(found) / 4:
        raise file.refuse(
            "tcpdump's text does not show the UEs inside a GTP-U tunnel; save the packets with tcpdump -w"
        )

    def number(of: pl.Expr, pattern: str) -> pl.Expr:
        return of.str.extract(pattern).cast(pl.Int64, strict=False)

    options = rest.str.extract(r"options \[([^\]]*)").fill_null("")
    option_bytes = pl.sum_horizontal(options.str.count_matches(each) * n for each, n in _TCP_OPTION_BYTES.items())
    transport = pl.when(is_tcp).then(20 + (option_bytes + 3) // 4 * 4).when(has_ports).then(8).otherwise(0)
    payload = pl.coalesce(number(rest, r"(?:length|^tcp|^UDP, bad length) (\d+)"), number(rest, r"\((\d+)\) *$"))
    length = pl.coalesce(
        number(header, r"payload length:? (\d+)") + 40,
        number(header, r"length (\d+)"),
        payload + transport + pl.when(is_v6).then(40).otherwise(20),
    )
    ends = found.select(
        pl.when(has_ports).then(pl.col("src", "dst").str.replace(r"\.[^.]*$", "")).otherwise(pl.col("src", "dst")),
        hop=pl.col("place"),
        dns=pl.col("ports").str.contains(r"\.(53|domain) ").fill_null(False),
    )
    return captured(file, timed_lengths(Table.of(file, found, time=pl.col("time"), length=length), "s").hstack(ends))
