"""MGEN's text log: a listener's RECV lines, at the time that each message was sent, and a sender's SEND lines."""

lazy import polars as pl

from hetric_emulator.world.traces.addresses import POOL, address, nearness
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.packets import captured, packet_recording, timed_lengths
from hetric_emulator.world.traces.table import Table

SIGNATURE = r"^[\d:.]+ (?:START Mgen|(?:RECV|SEND) proto>)"


def read(file: TraceFile) -> Recording:
    found = file.matches(r"^\s*(?<time>[\d:.]+) (?<event>RECV|SEND) .* size>\d", "RECV or SEND line of MGEN's")
    fields = {
        name: pl.col("text").str.extract(rf" {name}>([^\s/]+)") for name in ("proto", "src", "dst", "sent", "size")
    }
    found = found.with_columns(**fields).with_columns(pl.col("dst").fill_null(""))
    # A SEND line does not name its own host, but the lines that it received do.
    own = next(iter(found.filter(event="RECV")["dst"]), "sender")
    found = found.with_columns(pl.col("src").fill_null(own))
    headers = pl.when(pl.col("proto") != "UDP").then(0).when(pl.col("dst").str.contains(":")).then(48).otherwise(28)
    length = pl.col("size").cast(pl.Int64, strict=False) + headers
    table = Table.of(file, found, time=pl.coalesce("sent", "time"), length=length)
    packets, options = timed_lengths(table, "s").hstack(found.select("src", "dst")), file.options
    if found["event"].n_unique() > 1 or options.ue_address or options.gateway_address:
        return captured(file, packets)
    senders, receivers = ({nearness(address(text)) for text in found[end].unique()} for end in ("src", "dst"))
    if receivers == {POOL} and POOL not in senders and options.direction is None:
        raise file.refuse(
            f"these messages go to {found['dst'][0]}, where the open cores put UEs, so they look like downlink; "
            "to take them as uplink, set direction to uplink"
        )
    file.notes.append("Each sender is taken to be a UE. A UDP message counts with its UDP and IP headers.")
    return packet_recording(file, packets, packets.with_columns(ue="src"), "address")
