"""pcap and pcapng captures. A packet's length is that of the UE's own IP packet, inside any GTP-U tunnel."""

import struct
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import batched
from typing import Any, NamedTuple

lazy import dpkt  # type: ignore[import-untyped]
lazy import polars as pl

from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.packets import captured
from hetric_emulator.world.traces.times import MAX_SPAN_S

_PCAPNG = b"\x0a\x0d\x0d\x0a"
_TICKS_PER_S = {0xA1B2C3D4: 10**6, 0xA1B23C4D: 10**9}
_MAX_RECORD_BYTES = 2**24
_HEADERS_BYTES = 256
"""Enough for the link's header, a tunnel, and the start of what the UE sent."""
_RAW_IP = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}
"""By link type, the bytes before the IP header."""
_GTP_PORT, _GTP_DATA, _PDU_SESSION_CONTAINER = 2152, 255, 0x85
_DNS_PORT = 53


class _Frame(NamedTuple):
    ns: int
    link_type: int
    interface: int
    wire_bytes: int
    start: bytes


def has_magic_number(content: bytes) -> bool:
    return content[:4] == _PCAPNG or any(int.from_bytes(content[:4][::step]) in _TICKS_PER_S for step in (1, -1))


def read(file: TraceFile) -> Recording:
    if not has_magic_number(file.content):
        raise file.refuse("does not start as a pcap or pcapng file does")
    schema = {"ns": pl.Int64, "value": pl.Float64, "src": pl.Binary, "dst": pl.Binary, "ip_id": pl.Int32}
    schema |= {"print": pl.Int64, "hop": pl.Int64, "dns": pl.Boolean, "tunnelled": pl.Boolean}
    schema |= {"marked_uplink": pl.Boolean}
    link_types: set[int] = set()
    parts = [pl.DataFrame(schema=schema)]
    for frames in batched(_pcapng(file) if file.content[:4] == _PCAPNG else _pcap(file), 5000, strict=False):
        link_types.update(frame.link_type for frame in frames)
        parts.append(pl.DataFrame([_packet(frame) for frame in frames], schema, orient="row"))
    packets = pl.concat(parts)
    if packets.is_empty():
        raise file.refuse("the capture has no whole packet")
    if (others := packets["value"].null_count()) == len(packets):
        raise file.refuse(
            f"found no IP packet, and the link type is {min(link_types)}; capture on the UE's or the core's network "
            "interface, or on N3, not in the MAC or RLC, and keep at least 128 bytes of each packet"
        )
    if others:
        file.notes.append(f"Frames without a readable IP packet, skipped: {others}.")
    packets = packets.with_columns(time_s=((pl.col("ns") - pl.col("ns").min()) / 1e9).round(6))
    if (packets["time_s"] > MAX_SPAN_S).any():
        raise file.refuse("the capture is damaged: its times lie over ten years apart")
    ends = pl.concat([packets["src"], packets["dst"]]).unique()
    names = [str(ip_address(end)) if end else "" for end in ends]
    return captured(file, packets.with_columns(pl.col("src", "dst").replace_strict(ends, names)))


def _cut_off(file: TraceFile, packets: int) -> None:
    file.notes.append(f"The capture is cut off after {packets} whole packets, which were read.")


def _pcap(file: TraceFile) -> Iterator[_Frame]:
    content, big_endian = file.content, int.from_bytes(file.content[:4]) in _TICKS_PER_S
    header, record = (dpkt.pcap.FileHdr, dpkt.pcap.PktHdr) if big_endian else (dpkt.pcap.LEFileHdr, dpkt.pcap.LEPktHdr)
    if len(content) < header.__hdr_len__:
        raise file.refuse("the capture is cut off inside its header")
    # dpkt's own reader leaves out a packet's length on the wire, and takes a damaged record for a packet.
    about, layout = header(content[: header.__hdr_len__]), struct.Struct(record.__hdr_fmt__)
    at, count, tick_ns = header.__hdr_len__, 0, 10**9 // _TICKS_PER_S[about.magic]
    while at + layout.size <= len(content):
        seconds, ticks, kept, wire = layout.unpack_from(content, at)
        if not 0 < kept <= min(wire, _MAX_RECORD_BYTES) or ticks * tick_ns > 10**9:
            raise file.refuse(f"the capture is damaged at packet {count + 1}, byte {at}")
        start, at = at + layout.size, at + layout.size + kept
        if at <= len(content):
            count, data = count + 1, content[start : start + min(kept, _HEADERS_BYTES)]
            yield _Frame(seconds * 10**9 + ticks * tick_ns, about.linktype & 0xFFFF, 0, wire, data)
    if at != len(content):
        _cut_off(file, count)


def _pcapng(file: TraceFile) -> Iterator[_Frame]:
    # dpkt's own reader gives every interface the first one's link type and clock.
    content, ng, order, at, count = file.content, dpkt.pcapng, "<", 0, 0
    interfaces: list[tuple[int, int, int]] = []
    while at + 12 <= len(content):
        if content[at : at + 4] == _PCAPNG:
            order, interfaces = ">" if content[at + 8] == 0x1A else "<", []
        kind, size = struct.unpack_from(f"{order}II", content, at)
        try:
            if not 12 <= size <= _MAX_RECORD_BYTES or size % 4:
                raise ValueError
            if at + size > len(content):
                break
            if content[at + 4 : at + 8] != content[at + size - 4 : at + size]:
                raise ValueError
            if kind == ng.PCAPNG_BT_IDB:
                interfaces.append(_interface(content[at : at + size], order))
            elif kind == ng.PCAPNG_BT_EPB:
                number, high, low, kept, wire = struct.unpack_from(f"{order}5I", content, at + 8)
                link_type, ticks_per_s, offset_s = interfaces[number]
                ns = (high << 32 | low) * 10**9 // ticks_per_s + offset_s * 10**9
                if kept > size - 32 or not 0 <= ns < 2**63:
                    raise ValueError
                count += 1
                yield _Frame(ns, link_type, number, wire, content[at + 28 : at + 28 + min(kept, _HEADERS_BYTES)])
        except ValueError, IndexError, struct.error, dpkt.Error:
            raise file.refuse(f"the capture is damaged at packet {count + 1}, byte {at}") from None
        at += size
    if at != len(content):
        _cut_off(file, count)


def _interface(block: bytes, order: str) -> tuple[int, int, int]:
    """Its link type, its clock's ticks in a second, and the seconds to add to that clock."""
    ng = dpkt.pcapng
    about = (ng.InterfaceDescriptionBlockLE if order == "<" else ng.InterfaceDescriptionBlock)(block)
    options = {option.code: option.data for option in about.opts}
    power = options.get(ng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0]
    (offset_s,) = struct.unpack(f"{order}q", options.get(ng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return about.linktype, 2 ** (power - 128) if power >= 128 else 10**power, offset_s


def _packet(frame: _Frame) -> tuple[object, ...]:
    try:
        ip, place = _link(frame)
        tunnelled = uplink = False
        while (udp := _udp(ip)) and _GTP_PORT in (udp.sport, udp.dport) and (inside := _gtp(udp.data)):
            place, tunnelled, (ip, uplink) = (place, ip.src, ip.dst), True, (_ip(inside[0]), inside[1])
        is_v4 = isinstance(ip, dpkt.ip.IP)
        # A packet that the network card is yet to cut into segments may have no length of its own.
        length = (ip.len if is_v4 else ip.plen and ip.plen + 40) or frame.wire_bytes
        body, hops = ip.data, ip.ttl if is_v4 else ip.hlim
        # Copies of a packet share these, and its fragments and its neighbours do not.
        print_ = hash((length, is_v4 and ip.offset, *(getattr(body, name, 0) for name in ("dport", "seq", "ack"))))
        dns = udp is not None and _DNS_PORT in (udp.sport, udp.dport)
        hop = hash((frame.interface, place, hops))
        return frame.ns, length, ip.src, ip.dst, ip.id if is_v4 else 0, print_, hop, dns, tunnelled, uplink
    except dpkt.Error, struct.error, IndexError, AttributeError, ValueError, TypeError:
        return frame.ns, None, b"", b"", 0, 0, 0, False, False, False


def _link(frame: _Frame) -> tuple[Any, object]:
    """The frame's IP packet, and what its link's header says of where it was seen."""
    if frame.link_type in _RAW_IP:
        return _ip(frame.start[_RAW_IP[frame.link_type] :]), None
    if frame.link_type == dpkt.pcap.DLT_PPP:
        return _ip(frame.start[4 if frame.start[0] == 0xFF else 2 :]), None
    kind = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}.get(frame.link_type)
    ip = kind(frame.start).data if kind else None
    if not kind or not isinstance(ip, dpkt.ip.IP | dpkt.ip6.IP6):
        raise ValueError
    return ip, frame.start[: kind.__hdr_len__]


def _ip(data: bytes) -> Any:
    if data[0] >> 4 not in (4, 6):
        raise ValueError
    return dpkt.ip.IP(data) if data[0] >> 4 == 4 else dpkt.ip6.IP6(data)


def _udp(ip: Any) -> Any:
    return ip.data if isinstance(ip.data, dpkt.udp.UDP) else None


def _gtp(message: bytes) -> tuple[bytes, bool] | None:
    """What a GTP-U data message carries, and whether it is marked as uplink (3GPP TS 29.281, 5; TS 38.415, 5.5.2)."""
    if message[0] & 0xF0 != 0x30 or message[1] != _GTP_DATA:
        return None
    at, uplink = 12 if message[0] & 0x07 else 8, False
    while message[0] & 0x04 and (extension := message[at - 1]):
        if not message[at]:
            raise ValueError
        uplink |= extension == _PDU_SESSION_CONTAINER and message[at + 1] >> 4 == 1
        at += 4 * message[at]
    return message[at:], uplink
