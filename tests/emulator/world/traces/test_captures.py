"""Captures are built here byte by byte, from the formats' specifications."""

import struct
from contextlib import suppress
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import PacketColumns, read_packet_trace, read_packet_traces

UE, SERVER, GNB, UPF = "192.168.8.5", "203.0.113.9", "10.53.1.1", "10.53.1.2"
PACKETS = [(0.0, SERVER, UE, 1400), (0.5, UE, SERVER, 1200), (1.25, UE, SERVER, 80), (2.5, SERVER, UE, 60)]
LINKS = {
    "raw": (101, lambda kind: b""),
    "loopback": (0, lambda kind: b"\2\0\0\0"),
    "ethernet": (1, lambda kind: bytes(range(12)) + kind),
    "vlan": (1, lambda kind: bytes(range(12)) + b"\x81\0\0\7" + kind),
    "cooked": (113, lambda kind: bytes(14) + kind),
    "cooked v2": (276, lambda kind: kind + bytes(18)),
    "ppp, as ns-3 writes": (9, lambda kind: b"\0\x21"),
}


def udp(src, dst, size, number=0, port=5000, payload=b""):
    """An IP packet of `size` bytes."""
    ends = ip_address(src).packed + ip_address(dst).packed
    if ":" in src:
        header = struct.pack(">IHBB", 6 << 28, size - 40, 17, 64) + ends
    else:
        header = struct.pack(">BBHHHBBH", 0x45, 0, size, number, 0, 64, 17, 0) + ends
    return (header + struct.pack(">4H", port, port, size - len(header), 0) + payload).ljust(size, b"\0")


def gtp(inner, uplink, five_g=True):
    extension = bytes([0, 0, 0, 0x85, 1, 16 * uplink, 9, 0]) if five_g else b""
    message = struct.pack(">BBHI", 0x34 if five_g else 0x30, 255, len(extension + inner), 1) + extension + inner
    return udp(*((GNB, UPF) if uplink else (UPF, GNB)), 28 + len(message), port=2152, payload=message)


def pcap(frames, link_type=101, order="<", ticks=10**6, snap=128):
    content = struct.pack(f"{order}IHHiIII", 0xA1B2C3D4 if ticks == 10**6 else 0xA1B23C4D, 2, 4, 0, 0, snap, link_type)
    for at_s, frame in frames:
        time = divmod(1_700_000_000 * ticks + round(at_s * ticks), ticks)
        content += struct.pack(f"{order}4I", *time, len(frame[:snap]), len(frame)) + frame[:snap]
    return content


def pcapng(frames, interfaces=((101, 6),), order="<"):
    """An interface is a link type and the power of ten of its clock. A frame may end with its interface."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + size + body + size

    content = block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))
    for link_type, power in interfaces:
        content += block(1, struct.pack(f"{order}HHIHHB3xI", link_type, 0, 0, 9, 1, power, 0))
    for at_s, frame, *on in frames:
        ticks = 10 ** interfaces[sum(on)][1]
        time = divmod(1_700_000_000 * ticks + round(at_s * ticks), 2**32)
        content += block(6, struct.pack(f"{order}5I", sum(on), *time, len(frame), len(frame)) + frame)
    return content + block(5, bytes(12))


def bare(packets=PACKETS):
    return [(at_s, udp(src, dst, size, number)) for number, (at_s, src, dst, size) in enumerate(packets, 1)]


def tunnelled(packets=PACKETS, ues=(UE,), **options):
    return [
        (at, gtp(frame, src in ues, **options))
        for (at, frame), (_, src, *_) in zip(bare(packets), packets, strict=True)
    ]


def renamed(ue, server):
    return [(at_s, *({UE: ue, SERVER: server}[end] for end in ends), size) for at_s, *ends, size in PACKETS]


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "capture").write_bytes(content)
        return tmp_path / "capture"

    return saved


V6 = renamed("2001:db8:5::7", "2001:db8:9::9")
SAME = {
    **{name: pcap([(at, link(b"\x08\0") + ip) for at, ip in bare()], kind) for name, (kind, link) in LINKS.items()},
    "big-endian nanoseconds": pcap(bare(), order=">", ticks=10**9),
    "headers only": pcap(bare(), snap=28),
    "pcapng": pcapng(bare()),
    "big-endian pcapng in nanoseconds": pcapng(bare(), [(101, 9)], ">"),
    "5G tunnel": pcap(tunnelled()),
    "4G tunnel": pcap(tunnelled(five_g=False)),
    "a public UE that the tunnel marks": pcap(tunnelled(renamed(SERVER, UE), [SERVER])),
    "IPv6 in an IPv4 tunnel": pcapng(tunnelled(V6, ["2001:db8:5::7"])),
    "OAI's default addresses": pcap(bare(renamed("12.1.1.2", "192.168.70.135"))),
    "free5GC's first UE": pcap(bare(renamed("10.60.0.1", "10.100.200.5"))),
}


@pytest.mark.parametrize("form", SAME)
def test_every_capture_gives_the_ues_own_ip_packets(saved, form):
    trace = read_packet_trace(saved(SAME[form]))
    assert (trace.time_s.tolist(), trace.length_bytes.tolist()) == ([0.5, 1.25], [1200, 80])
    assert (trace.source, trace.rows, trace.duration_s) == ("pcap", 4, 2.5)


@pytest.mark.parametrize("packets", [PACKETS, V6], ids=["IPv4", "IPv6"])
def test_a_packet_on_two_interfaces_counts_once_and_its_like_on_one_twice(saved, packets):
    packets = [*packets, (1.2501, *packets[2][1:])]
    inside = [(at, LINKS["ethernet"][1](b"\x08\0") + frame, 0) for at, frame in tunnelled(packets, [packets[1][1]])]
    frames = sorted(inside + [(at + 0.0003, frame, 1) for at, frame in bare(packets)])
    trace = read_packet_trace(saved(pcapng(frames, [(1, 6), (101, 9)])))
    assert (trace.time_s.tolist(), trace.length_bytes.tolist()) == ([0.5, 1.25, 1.2501], [1200, 80, 80])


def test_a_handover_loses_no_packet(saved):
    inner = udp("2001:db8:5::7", "2001:db8:9::9", 100)
    frames = [
        (n / 200, gtp(inner, True).replace(b"\x0a\x35\1\1", b"\x0a\x35\1" + bytes([1 + 8 * (n > 49)])))
        for n in range(100)
    ]
    assert len(read_packet_trace(saved(pcap(frames))).time_s) == 100


def test_ues_are_kept_apart_on_one_clock_and_can_be_picked(saved):
    path = saved(pcap(bare([*PACKETS, (3, "192.168.8.6", SERVER, 1500)])))
    ues = [(each.ue, each.time_s.tolist(), each.duration_s) for each in read_packet_traces(path)]
    assert ues == [("192.168.8.6", [3], 3), (UE, [0.5, 1.25], 3)]
    assert read_packet_trace(path, PacketColumns(ue=UE)).length_bytes.tolist() == [1200, 80]
    with pytest.raises(InvalidArgument, match="has 2 UEs, by address"):
        read_packet_trace(path)


def test_a_private_server_of_several_ues_has_to_be_named(saved):
    packets = [(n, f"10.1.0.{n}", "10.1.0.100", 100 * n) for n in (1, 2, 3)] + [(4, "10.1.0.100", "10.1.0.2", 60)]
    path = saved(pcap(bare(packets)))
    with pytest.raises(InvalidArgument, match=r"cannot tell which .* set gateway_address"):
        read_packet_traces(path)
    ues = read_packet_traces(path, PacketColumns(gateway_address="10.1.0.100"))
    assert [(each.ue, int(each.length_bytes.sum())) for each in ues] == [(f"10.1.0.{n}", 100 * n) for n in (3, 2, 1)]


@pytest.mark.parametrize("content", [pcap(bare())[:-30], pcapng(bare())[:-50]], ids=["pcap", "pcapng"])
def test_a_capture_that_is_cut_off_gives_its_whole_packets_and_says_so(saved, content):
    trace = read_packet_trace(saved(content))
    assert trace.length_bytes.tolist() == [1200, 80]
    assert "The capture is cut off after 3 whole packets, which were read." in trace.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pcap(bare())[:20], "cut off inside its header"),
        (pcap([]), "has no whole packet"),
        (pcap(bare())[:170] + b"\xff" * 400, "damaged at packet 2, byte 168"),
        (pcapng(bare())[:200] + pcapng(bare())[204:], "damaged at packet 1, byte 60"),
        (pcap(bare(), link_type=149), "the link type is 149"),
        (b"\x1f\x8b\x08\0" + bytes(100), "unpack it"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(InvalidArgument, match=message):
        read_packet_trace(saved(content))


def test_a_file_past_the_limit_is_refused_unread(saved):
    with (path := saved(pcap(bare()))).open("r+b") as file:
        file.truncate(2**32)
    with pytest.raises(InvalidArgument, match="larger than the limit of 256 MiB"):
        read_packet_trace(path)


@given(st.sampled_from(list(SAME.values())), st.lists(st.tuples(st.integers(4, 400), st.integers(0, 255)), max_size=4))
def test_a_damaged_capture_is_read_or_refused_but_never_crashes(saved, content, changes):
    content = bytearray(content)
    for at, value in changes:
        content[at % len(content)] = value
    with suppress(InvalidArgument):
        assert all(each.length_bytes.min() > 0 for each in read_packet_traces(saved(content)))
