"""Who may write to a network: one writer for its uplink, and one for each of its stations."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import TypeVar

from hetric.core.errors import Conflict, HetricError, InvalidArgument, LimitExceeded, NotFound
from hetric.core.limits import MAX_STATIONS

Owner = TypeVar("Owner")

ACTIVE_S = 3.0
"""A writer that called this recently is replaced only on request."""
_REMEMBERED = 4096

_ENDINGS: dict[str, tuple[type[HetricError], str]] = {
    "LEASE_FENCED": (Conflict, "another writer has taken over"),
    "LEASE_RELEASED": (Conflict, "it was released"),
    "LEASE_BEFORE_RESTART": (Conflict, "it is from before the controller restarted; acquire a new one"),
    "NETWORK_CHANGED": (Conflict, "the network was changed under it; read the configuration and acquire a new one"),
    "NETWORK_DELETED": (NotFound, "its network was deleted"),
    "UNKNOWN_LEASE": (NotFound, "no such lease; acquire one first"),
}


class Loop(IntEnum):
    """The numbers are those on the wire."""

    UPLINK = 1
    PRICING = 2


@dataclass(eq=False, slots=True)
class Lease[Owner]:
    token: str
    writer: str
    """Names the lease in logs and recordings, where the token must not appear."""
    owner: Owner
    loop: Loop
    stations: tuple[str, ...]
    """Empty is all of them, those added later too."""
    active_at_s: float
    ending: str = ""

    def overlaps(self, loop: Loop, stations: frozenset[str]) -> bool:
        return self.loop is loop and not (stations and self.stations and stations.isdisjoint(self.stations))


def check_request(loop: int, stations: Sequence[str]) -> Loop:
    """Refuses a request for a lease that no network could grant."""
    if loop not in tuple(Loop):
        raise InvalidArgument("loop: should be LOOP_UPLINK or LOOP_PRICING")
    if isinstance(stations, str):
        raise InvalidArgument("stations: should be a list of names")
    if len(stations) > MAX_STATIONS:
        raise LimitExceeded(f"stations: {len(stations)} is more than the limit of {MAX_STATIONS}")
    if stations and loop == Loop.UPLINK:
        raise InvalidArgument("stations: only a pricing lease names stations")
    return Loop(loop)


def refusal(ending: str) -> HetricError:
    kind, message = _ENDINGS[ending]
    return kind(f"lease: {message}", ending)


class LeaseTable[Owner]:
    """Finds leases by token, and knows why recent ones ended. Each step is one atomic operation on a dict."""

    def __init__(self) -> None:
        self._boot = f"lease-{secrets.token_hex(4)}-"
        self._writers = count(1)
        self._ends = count()
        self._live: dict[str, Lease[Owner]] = {}
        self._endings: dict[str, str] = {}
        self._ended_tokens = [""] * _REMEMBERED

    def issue(self, owner: Owner, loop: Loop, stations: tuple[str, ...], now_s: float) -> Lease[Owner]:
        lease = Lease(self._boot + secrets.token_hex(12), str(next(self._writers)), owner, loop, stations, now_s)
        self._live[lease.token] = lease
        return lease

    def end(self, lease: Lease[Owner], ending: str) -> None:
        lease.ending = self._endings[lease.token] = ending
        del self._live[lease.token]
        place = next(self._ends) % _REMEMBERED
        self._endings.pop(self._ended_tokens[place], None)
        self._ended_tokens[place] = lease.token

    def get(self, token: str) -> Lease[Owner] | None:
        return self._live.get(token)

    def find(self, token: str) -> Lease[Owner]:
        """The live lease, or a refusal that says what became of it."""
        lease = self._live.get(token)
        if lease is None:
            earlier_boot = token.startswith("lease-") and not token.startswith(self._boot)
            raise refusal("LEASE_BEFORE_RESTART" if earlier_boot else self._endings.get(token, "UNKNOWN_LEASE"))
        return lease
