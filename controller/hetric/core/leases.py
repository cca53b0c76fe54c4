"""Who may write to a network: one writer for its uplink, and one for each of its stations."""

import hashlib
import re
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import count

from hetric.core.errors import Conflict, HetricError, InvalidArgument, LimitExceeded, NotFound
from hetric.core.limits import MAX_STATIONS

ACTIVE_S = 3.0
"""A writer that called this recently is replaced only on request."""
REMEMBERED = 4096
"""How many ended leases are remembered, and beside them how many fenced ones."""
_TOKEN = re.compile(r"lease-\w{8}-\w{24}-(?P<network>\w{8})(?P<cells>\w{8})")
"""A token names its controller's run and a secret, and then tags the network and cells that it was issued for."""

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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def name_tag(name: str) -> str:
    return _digest(name)[:8]


@lru_cache(maxsize=4096)
def name_tags(names: frozenset[str]) -> frozenset[str]:
    return frozenset(map(name_tag, names))


def _cell_tags(cells: Sequence[str]) -> list[str]:
    """One for each run of cells from the first, from none to all."""
    tags = [name_tag("")]
    for cell in cells:
        tags.append(name_tag(tags[-1] + cell))
    return tags


def is_foreign(token: str, tags: frozenset[str]) -> bool:
    """Whether it was issued for a network whose tag is not among these."""
    parts = _TOKEN.fullmatch(token)
    return parts is not None and parts["network"] not in tags


class LeaseTable[Owner]:
    """Finds leases by token, and knows why recent ones ended. Each step is one atomic operation on a container.

    `cells_of` gives the present cells of the network with a tag, if there is one. `fenced` holds what
    `unsaved_fences` had in earlier runs.
    """

    def __init__(self, cells_of: Callable[[str], Sequence[str] | None], fenced: Iterable[str] = ()) -> None:
        self.unsaved_fences: deque[str] = deque(maxlen=REMEMBERED)
        """Digests of fenced tokens, for whoever keeps the state to take."""
        self._cells_of = cells_of
        self._fenced = deque(fenced, REMEMBERED)
        self._boot = f"lease-{secrets.token_hex(4)}-"
        self._writers = count(1)
        self._ends = count()
        self._live: dict[str, Lease[Owner]] = {}
        self._endings: dict[str, str] = {}
        self._ended_tokens = [""] * REMEMBERED

    def issue(
        self, owner: Owner, network: str, cells: Sequence[str], loop: Loop, stations: tuple[str, ...], now_s: float
    ) -> Lease[Owner]:
        """`cells` are those that the writer will name by position."""
        token = f"{self._boot}{secrets.token_hex(12)}-{name_tag(network)}{_cell_tags(cells)[-1]}"
        lease = self._live[token] = Lease(token, str(next(self._writers)), owner, loop, stations, now_s)
        return lease

    def end(self, lease: Lease[Owner], ending: str) -> None:
        lease.ending = self._endings[lease.token] = ending
        self._live.pop(lease.token, None)
        place = next(self._ends) % REMEMBERED
        self._endings.pop(self._ended_tokens[place], None)
        self._ended_tokens[place] = lease.token
        if ending == "LEASE_FENCED":
            self._fenced.append(digest := _digest(lease.token))
            self.unsaved_fences.append(digest)

    def get(self, token: str) -> Lease[Owner] | None:
        return self._live.get(token)

    def find(self, token: str) -> Lease[Owner]:
        """The live lease, or a refusal that says what became of it."""
        lease = self._live.get(token)
        if lease is None:
            raise refusal(self._endings.get(token) or self._older_ending(token))
        return lease

    def _older_ending(self, token: str) -> str:
        if _digest(token) in self._fenced.copy():
            return "LEASE_FENCED"
        if not token.startswith("lease-") or token.startswith(self._boot):
            return "UNKNOWN_LEASE"
        parts = _TOKEN.fullmatch(token)
        if parts and (cells := self._cells_of(parts["network"])) and parts["cells"] not in _cell_tags(cells):
            return "NETWORK_CHANGED"
        return "LEASE_BEFORE_RESTART"
