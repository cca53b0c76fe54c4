"""Works out which packets of a capture the UE sent."""

from collections import Counter
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import numpy as np
from numpy.typing import NDArray

from hetric.core.spelling import shown
from hetric_emulator.world.traces.columns import Heading
from hetric_emulator.world.traces.options import PacketColumns
from hetric_emulator.world.traces.table import Table

Address = IPv4Address | IPv6Address | str
Flows = Counter[tuple[Address, Address]]

_UPLINK = {"ul", "up", "uplink", "upload", "out", "outgoing", "outbound", "tx", "sent"}
_DOWNLINK = {"dl", "down", "downlink", "download", "in", "incoming", "inbound", "rx", "received", ""}
_TRACTOR_PHONE, _TRACTOR_NETWORK = ip_address("172.30.1.1"), ip_address("172.30.1.250")
_BEHIND_NAT = [
    ip_network(net)
    for net in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/29", "fc00::/7")
]


def sent_by_ue(table: Table, options: PacketColumns, length_bytes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each row, whether it is an uplink packet."""
    sources, direction = table.columns("source", options.source_column), table.column("direction")
    if direction and not (options.ue_address or options.source_column):
        return _by_direction(table, direction)
    if not sources:
        if options.ue_address:
            raise table.lacks("senders' addresses", "source_column")
        table.notes.append("There is no column of senders, so every packet is taken as uplink.")
        return np.ones(len(table), np.bool_)
    senders = _addresses(table, sources)
    if options.ue_address:
        ue = [_address(text) for text in options.ue_address.split(",")]
        if not set(ue) & set(senders):
            busiest = _listed(address for address, _ in Counter(senders).most_common(4))
            raise table.refuse(f"ue_address: {shown(options.ue_address)} sent nothing; the main senders are {busiest}")
    else:
        ue = _Capture(table, senders, length_bytes).ue_addresses()
    return np.fromiter(map(set(ue).__contains__, senders), np.bool_, len(senders))


def _by_direction(table: Table, column: Heading) -> NDArray[np.bool_]:
    words = [cell.strip().lower() for cell in table.cells(column)]
    for row, word in enumerate(words):
        if word not in _UPLINK and word not in _DOWNLINK:
            raise table.refuse(
                f"{shown(word)} could be either direction; write ul or dl, or set ue_address", row, column
            )
    table.notes.append(f"The column {column.name!r} says which packets are uplink.")
    return np.array([word in _UPLINK for word in words])


def _address(text: str) -> Address:
    # For a tunnelled packet tshark lists the outer address, then the inner one.
    text = text.rpartition(",")[2].strip().lower()
    try:
        return ip_address(text)
    except ValueError:
        return text


def _addresses(table: Table, columns: list[Heading]) -> list[Address]:
    """Each row's address, from the first column that has one: tshark gives IPv4 and IPv6 a column each."""
    texts = [""] * len(table)
    for column in columns:
        texts = [text or cell for text, cell in zip(texts, table.cells(column), strict=True)]
    parsed = {text: _address(text) for text in set(texts)}
    return [parsed[text] for text in texts]


def _listed(addresses: Iterable[Address]) -> str:
    return ", ".join(shown(address) if isinstance(address, str) else str(address) for address in addresses)


def _is_local_chatter(address: Address) -> bool:
    if isinstance(address, str):
        return address == "broadcast"
    return address.is_multicast or address.is_link_local or address.is_unspecified or str(address) == "255.255.255.255"


def _is_behind_nat(address: Address) -> bool:
    return not isinstance(address, str) and any(address in network for network in _BEHIND_NAT)


def _prefix(address: Address) -> bytes | None:
    """A phone holds a whole /64, and changes its address inside it."""
    return address.packed[:8] if isinstance(address, IPv6Address) else None


class _Capture:
    def __init__(self, table: Table, senders: list[Address], length_bytes: NDArray[np.float64]) -> None:
        self._table, self._senders, self._length_bytes = table, senders, np.nan_to_num(length_bytes)
        self._flows: Flows = Counter(zip(senders, _addresses(table, table.columns("destination")), strict=True))

    def ue_addresses(self) -> list[Address]:
        """The UE's IPv4 and IPv6 addresses, or its name in a capture that mostly has names."""
        families: dict[type, Flows] = {}
        for (sender, receiver), packets in self._flows.items():
            if sender and not _is_local_chatter(sender) and not _is_local_chatter(receiver):
                families.setdefault(type(sender), Counter())[sender, receiver] = packets
        total = sum(flows.total() for flows in families.values())
        found: list[Address] = []
        for family, flows in families.items():
            if family is str and flows.total() < total / 2:
                continue
            if choice := self._choose(flows):
                ue, reason = choice
                self._table.notes.append(f"The UE is taken to be {_listed([ue])}, {reason}; ue_address says otherwise.")
                peers = {_prefix(receiver) for sender, receiver in flows if sender == ue}
                owns_prefix = _prefix(ue) and peers - {_prefix(ue)}
                found += [s for s, r in flows if owns_prefix and _prefix(s) == _prefix(ue) != _prefix(r)] + [ue]
            elif flows.total() > total / 100:
                found = []
                break
        if not found:
            busiest = _listed(address for address, _ in Counter(self._senders).most_common(4))
            raise self._table.refuse(f"cannot tell which of {busiest} is the UE; set ue_address")
        return found

    def _choose(self, flows: Flows) -> tuple[Address, str] | None:
        packets: Counter[Address] = Counter()
        for flow, count in flows.items():
            packets.update({address: count for address in flow if address})
        ranked = [address for address, _ in packets.most_common()]
        if len({sender for sender, _ in flows}) == 1 and not any(receiver for _, receiver in flows):
            return ranked[0], "the only sender"
        if _TRACTOR_PHONE in packets and _TRACTOR_NETWORK in packets:
            return _TRACTOR_PHONE, "as in all TRACTOR captures"
        private = [address for address in ranked if _is_behind_nat(address)]
        if len(private) == 1 and (packets[private[0]] > flows.total() / 2 or packets.total() == flows.total()):
            return private[0], "the only private address"
        if len(ranked) == 2:
            return self._choose_of_two(ranked)
        is_server = len(private) == len(ranked) - 1 and ranked[0] not in private
        is_hub = packets[ranked[0]] > flows.total() / 2 and packets.total() > flows.total()
        if is_hub and not is_server and (len(ranked) == 1 or packets[ranked[0]] > packets[ranked[1]]):
            return ranked[0], "which takes part in the most packets"
        return None

    def _choose_of_two(self, pair: list[Address]) -> tuple[Address, str] | None:
        sent = np.array([[sender == address for sender in self._senders] for address in pair])
        if protocol := self._table.column("protocol"):
            dns = sent & np.array([cell.strip().upper() == "DNS" for cell in self._table.cells(protocol)])
            if dns.any(axis=1).all():
                first, second = (dns @ self._length_bytes) / dns.sum(axis=1)
                if first != second:
                    return pair[int(second < first)], "whose DNS packets are the shorter, as queries are"
        if not sent.any(axis=1).all():
            return pair[int(sent[1].any())], "the only sender"
        opener = int(sent[1].argmax() < sent[0].argmax())
        if opener == np.argmin(sent @ self._length_bytes):
            return pair[opener], "which speaks first and sends less"
        return None
