"""Works out which addresses of a capture are UEs, and counts each of their packets once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

lazy import polars as pl

from hetric.core.spelling import shown
from hetric_emulator.world.traces.file import TraceFile

type Address = IPv4Address | IPv6Address | str

MAX_FLOWS = 500_000
_COPIES_WITHIN_S = 0.02
# What the open cores give their UEs by default: Open5GS, free5GC, OAI, srsEPC and ns-3's EPC.
_UE_POOLS = [*map(ip_network, ("10.45.0.0/16", "2001:db8:cafe::/48", "10.60.0.0/15", "12.1.1.0/24", "172.16.0.0/24"))]
_UE_POOLS.append(ip_network("7.0.0.0/16"))
_GATEWAYS = {*map(ip_address, ("10.45.0.1", "10.45.1.1", "2001:db8:cafe::1", "12.1.1.1", "172.16.0.1", "7.0.0.1"))}
_PRIVATE = [*map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/29"))]
_PRIVATE.append(ip_network("fc00::/7"))
_TRACTOR_PHONE, _TRACTOR_NETWORK = ip_address("172.30.1.1"), ip_address("172.30.1.250")
PUBLIC, PRIVATE, POOL = range(3)


class _Flow(NamedTuple):
    sender: Address
    receiver: Address
    packets: int
    bytes: float
    first_s: float
    dns_bytes: float | None
    """The mean length of its DNS packets."""


@lru_cache(4096)
def address(text: str) -> Address:
    try:
        return ip_address(text.strip())
    except ValueError:
        return text.strip().lower()


@lru_cache(4096)
def nearness(end: Address) -> int:
    """Of a packet's two ends, the UE is the one that scores higher."""
    if isinstance(end, str):
        return PUBLIC
    if any(end in pool for pool in _UE_POOLS):
        return PRIVATE if end in _GATEWAYS else POOL
    return PRIVATE if any(end in network for network in _PRIVATE) else PUBLIC


def uplink_packets(file: TraceFile, packets: pl.DataFrame) -> pl.DataFrame:
    """The packets that UEs sent, as `ue`, `time_s` and `value`.

    `packets` has `time_s`, `value`, `src` and `dst`, which are those inside any tunnel. Where the source knows them it
    also has `tunnelled`, `marked_uplink` (by the tunnel's header), `dns`, `hop` (equal for packets that were seen at
    one place), `ip_id`, and `print` (equal for copies of one packet).
    """
    unknown = {"tunnelled": False, "marked_uplink": False, "dns": False, "hop": 0, "ip_id": 0, "print": 0}
    packets = packets.with_columns(**{name: value for name, value in unknown.items() if name not in packets.columns})
    senders = packets["src"].unique()
    if len(senders) > MAX_FLOWS:
        raise file.refuse(f"has more than the limit of {MAX_FLOWS} senders")
    ues = _named_ues(file, packets) or _found_ues(file, packets)
    names = {text: ues[address(text)] for text in senders if address(text) in ues}
    sent = packets.filter(pl.col("src").is_in(list(names))).with_columns(ue=pl.col("src").replace(names))
    if (copies := _are_copies(sent)).any():
        file.notes.append(f"Packets seen twice, on another hop or interface, and counted once: {copies.sum()}.")
    return sent.select("ue", "time_s", "value").filter(~copies)


def _named_ues(file: TraceFile, packets: pl.DataFrame) -> dict[Address, str]:
    """The UEs that the options give, as each address's UE."""
    options = file.options
    if options.gateway_address:
        gateways = {*map(address, options.gateway_address.split(","))}
        clients = [flow.sender for flow in _flows(file, packets) if flow.receiver in gateways]
        if not (ues := {client: str(client) for client in clients if client not in gateways}):
            raise file.refuse(f"gateway_address: nothing was sent to {shown(options.gateway_address)}")
        return ues
    option, named = ("ue_address", options.ue_address) if options.ue_address else ("ue", options.ue)
    if not named or named.lower() == "all":
        return {}
    given, senders = [*map(address, named.split(","))], {*map(address, packets["src"].unique())}
    if not senders.intersection(given):
        raise file.refuse(f"{option}: {shown(named)} sent nothing; the main senders are {_main_senders(packets)}")
    if option == "ue_address":
        return dict.fromkeys(given, str(given[0]))
    # A UE that `trace` lists under one of its addresses keeps its others.
    notes, found = len(file.notes), _found_ues(file, packets, or_refuse=False)
    del file.notes[notes:]
    names = {str(ue): text.strip() for ue, text in zip(given, named.split(","), strict=True)}
    return {each: names[ue] for each, ue in found.items() if ue in names} | {ue: names[str(ue)] for ue in given}


def _found_ues(file: TraceFile, packets: pl.DataFrame, or_refuse: bool = True) -> dict[Address, str]:
    # Beside a tunnel, bare packets are the core's own, or copies.
    inside = packets.filter("tunnelled") if packets["tunnelled"].any() else packets
    marked = {*map(address, inside.filter("marked_uplink")["src"].unique())}
    families: dict[type, list[_Flow]] = defaultdict(list)
    for flow in _flows(file, inside):
        families[type(flow.sender)].append(flow)
    total = sum(flow.packets for flows in families.values() for flow in flows)
    found: list[dict[Address, str]] = []
    for family, flows in sorted(families.items(), key=lambda item: item[0].__name__):
        share = sum(flow.packets for flow in flows) / total
        if family is str and share < 0.5:
            continue
        ues, reason = (marked, "by the tunnel's own marks") if marked else _ues_among(flows)
        if named := _by_ue(ues, flows):
            found.append(named)
            names = list(dict.fromkeys(named.values()))
            subject = "The UE is" if len(names) == 1 else f"The {len(names)} UEs are"
            file.notes.append(f"{subject} taken to be {_listed(names)}, {reason}; ue_address says otherwise.")
        elif share > 0.01 and not marked:
            found, inside = [], inside.filter(pl.col("src").str.contains(":") == (family is IPv6Address))
            break
    if not found and or_refuse:
        raise file.refuse(
            f"cannot tell which of {_main_senders(inside)} is the UE; set ue_address to all of its addresses, or for "
            "several UEs set gateway_address to the address that they send to"
        )
    every = {each: ue for named in found for each, ue in named.items()}
    is_dual_stack = all(len(set(named.values())) == 1 for named in found)
    return dict.fromkeys(every, next(iter(every.values()), "")) if is_dual_stack else every


def _flows(file: TraceFile, packets: pl.DataFrame) -> list[_Flow]:
    """Who sends to whom, the busiest first, apart from what stays on one host or one link."""
    length = pl.col("value")
    pairs = packets.group_by("src", "dst", maintain_order=True).agg(
        pl.len(), length.sum(), pl.col("time_s").min(), dns_bytes=length.filter("dns").mean()
    )
    if len(pairs) > MAX_FLOWS:
        raise file.refuse(f"has more than the limit of {MAX_FLOWS} pairs of addresses; set ue_address")
    rows = pairs.sort("len", descending=True, maintain_order=True).iter_rows()
    flows = [_Flow(address(src), address(dst), *counts) for src, dst, *counts in rows if src]
    beyond = [flow for flow in flows if not _is_local(flow.sender) and not _is_local(flow.receiver)]
    return beyond or [flow for flow in flows if str(flow.sender).startswith("127.")]


def _is_local(end: Address) -> bool:
    if isinstance(end, str):
        return end in ("broadcast", "localhost")
    return end.is_multicast or end.is_link_local or end.is_loopback or end.is_unspecified or end.packed == b"\xff" * 4


def _ues_among(flows: list[_Flow]) -> tuple[set[Address], str]:
    """The UEs among addresses of one family and the reason, or none if it could be either end."""
    packets: Counter[Address] = Counter()
    for flow in flows:
        packets.update({end: flow.packets for end in (flow.sender, flow.receiver) if end})
    total, senders = sum(flow.packets for flow in flows), {flow.sender for flow in flows}
    if _TRACTOR_PHONE in packets and _TRACTOR_NETWORK in packets:
        return {_TRACTOR_PHONE}, "as in all TRACTOR captures"
    top = max(map(nearness, packets))
    ends = [(flow.sender, flow.receiver) for flow in flows]
    ues = {ue for pair in ends for ue, peer in (pair, pair[::-1]) if nearness(ue) == top > nearness(peer)} - _GATEWAYS
    if ues and top == POOL:
        return ues, "in the range that an open core gives to UEs"
    if ues and (sum(packets[ue] for ue in ues) > total / 2 or packets.total() == total):
        return ues, "private and talking to public addresses"
    asked = {flow.sender: flow.dns_bytes for flow in flows if flow.dns_bytes}
    if len(packets) == len(set(asked.values())) == 2:
        return {min(asked, key=asked.__getitem__)}, "whose DNS packets are the shorter, as queries are"
    if len(senders) == 1 and len(packets) <= 2 and not senders & _GATEWAYS:
        return senders, "the only sender"
    if len(packets) == len(flows) == 2:
        client, server = sorted(flows, key=lambda flow: flow.first_s)
        # A gateway that pulls an upload also speaks first and sends less.
        is_outward = _is_first_host(server.sender) or nearness(server.sender) == PUBLIC
        if client.bytes < server.bytes and is_outward and not _is_first_host(client.sender):
            return {client.sender}, "which speaks first and sends less"
    # A phone's servers lie in many networks, but a server's UEs lie in one.
    (hub, in_hub), *peers = packets.most_common()
    networks = {_network(peer, 6) for peer, _ in peers if nearness(peer) == PUBLIC}
    if nearness(hub) == PUBLIC and len(networks) > 1 and in_hub > max(total / 2, peers[0][1]):
        return {hub}, "which talks to many networks"
    return set(), ""


def _is_first_host(end: Address) -> bool:
    return not isinstance(end, str) and end.packed[-1] == 1


def _network(end: Address, ipv6_bytes: int) -> bytes | str:
    return end if isinstance(end, str) else end.packed[: ipv6_bytes if end.version == 6 else 2]


def _by_ue(ues: set[Address], flows: list[_Flow]) -> dict[Address, str]:
    """Each sending address's UE. A phone holds a whole /64, and changes its address inside it."""
    shared = {_network(flow.sender, 8) for flow in flows if _network(flow.sender, 8) == _network(flow.receiver, 8)}
    held = {_network(ue, 8) for ue in ues if isinstance(ue, IPv6Address)} - shared
    names: dict[object, str] = {}
    return {
        sender: names.setdefault(prefix if prefix in held else sender, str(sender))
        for sender, prefix in ((flow.sender, _network(flow.sender, 8)) for flow in flows)
        if sender in ues or prefix in held
    }


def _are_copies(sent: pl.DataFrame) -> pl.Series:
    """Of like packets that are close in time, all but those of the place where the sender was first seen."""
    time_s, ip_id = pl.col("time_s"), pl.col("ip_id")
    rows = sent.with_row_index().select(
        "index",
        "time_s",
        "value",
        like=pl.struct("src", "dst", "ip_id", "print").hash(),
        place=pl.col("index").min().over("src", "hop"),
        # Some stacks give every packet one id. Only ids that vary show a copy at the same place.
        numbered=(ip_id.n_unique() > (pl.len() / 8).clip(1, 1000)).over("src") & (ip_id != 0),
    )
    is_new = ((time_s.diff() > _COPIES_WITHIN_S) | (pl.col("like") != pl.col("like").shift())).fill_null(True)
    rows = rows.sort("like", "time_s", "index").with_columns(burst=is_new.cum_sum())
    rows = rows.filter(~(is_new & is_new.shift(-1, fill_value=True)))
    first = pl.when(pl.col("place") == pl.col("place").min().over("burst")).then(time_s)
    rows = rows.with_columns(first_s=first, since_s=time_s.min().over("burst", "place"))
    # A place that takes over from the first, as after a handover, has no copies.
    from_s, until_s = pl.col("first_s").min().over("burst"), pl.col("first_s").max().over("burst")
    is_beside = pl.col("since_s") <= pl.max_horizontal(until_s, from_s + _COPIES_WITHIN_S)
    elsewhere = pl.col("first_s").is_null() & is_beside & (time_s <= until_s + _COPIES_WITHIN_S)
    # Fragments share an id too, but differ in length.
    alike = (pl.col("value").min() == pl.col("value").max()).over("burst", "place")
    repeated = pl.col("numbered") & alike & ~pl.struct("burst", "place").is_first_distinct()
    return pl.repeat(False, len(sent), eager=True).scatter(rows.filter(elsewhere | repeated)["index"], True)


def _main_senders(packets: pl.DataFrame) -> str:
    counts = packets.filter(pl.col("src") != "").group_by("src", maintain_order=True).len()
    return _listed(counts.sort("len", descending=True, maintain_order=True)["src"].head(5)) or "none"


def _listed(names: Iterable[str]) -> str:
    texts = [shown(name) if isinstance(address(name), str) else name for name in names]
    return ", ".join(texts[:4]) + ", ..." * (len(texts) > 4)
