"""The calls that the in-process controller and the gRPC client share. Both raise the errors of `hetric.core.errors`."""

from collections.abc import Sequence
from typing import Protocol, Self

from numpy.typing import ArrayLike

from hetric.core.config import ConfigLike
from hetric.core.leases import Loop
from hetric.core.pricing.reports import Offer, Price, PricingFeedback, StationReport
from hetric.core.sequencing import Disposition
from hetric.core.status import NetworkInfo
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback


class Closing(Protocol):
    """Closes at the end of a `with` block."""

    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class UplinkSession(Closing, Protocol):
    """The one writer of a network's uplink. It holds the lease until it is closed. Use it from one thread at a time."""

    def schedule(
        self,
        ues: UeReports,
        *,
        slot: int | None = None,
        backhaul_backlog_bytes: ArrayLike | None = None,
        feedback: Sequence[UplinkFeedback] = (),
        free_blocks: ArrayLike | None = None,
        received: Receptions | None = None,
        buffers: Buffers | None = None,
        timeout_s: float | None = None,
    ) -> Grants:
        """Decide one slot: the next one, counting from 0, unless `slot` names it."""

    def submit(self, report: SlotReport, timeout_s: float | None = None) -> Grants:
        """Decide one slot. A remote session raises DeadlineExceeded after `timeout_s`, and stays usable."""

    def feedback(self, feedback: UplinkFeedback) -> Disposition:
        """Say what happened in an earlier slot."""

    def settle(self) -> None:
        """Learn now, once the grants are on their way, and not at the start of the next slot. Optional."""


class PricingSession(Closing, Protocol):
    """The one writer for some or all of a network's stations. Use it from one thread at a time."""

    offer: Offer
    """What to play now."""

    def report(self, reports: Sequence[StationReport], *, slot: int | None = None) -> Offer:
        """Say what playing `offer` gave in the next slot, or in `slot`, and get the next offer.

        Raises Conflict if `slot` is so old, or so repeated, that nothing was learned from it.
        """


class LeaseApi(Protocol):
    """The calls under the sessions, one for each RPC. Only a remote controller heeds `timeout_s`."""

    def acquire_lease(
        self,
        name: str,
        loop: Loop,
        stations: Sequence[str] = (),
        *,
        take_over: bool = False,
        timeout_s: float | None = None,
    ) -> tuple[str, Offer | None]:
        """The lease, and for pricing what to play first."""

    def release_lease(self, lease: str) -> None:
        """Does nothing if the lease has already ended."""

    def schedule(self, lease: str, report: SlotReport, timeout_s: float | None = None) -> Grants: ...

    def settle(self, lease: str) -> None:
        """Do now the learning that the last call put off. Otherwise the network's next call does it first."""

    def report_uplink(self, lease: str, feedback: UplinkFeedback) -> Disposition: ...

    def report_pricing(self, lease: str, feedback: PricingFeedback) -> tuple[Disposition, Offer]: ...


class ControllerApi(LeaseApi, Closing, Protocol):
    """A controller, in this process or behind an address. Safe to share between threads."""

    def configure(self, name: str, config: ConfigLike, *, etag: str = "", reset_learning: bool = False) -> NetworkInfo:
        """Create a network, or change one, which needs its present `etag`. An identical configuration changes nothing.

        A change keeps what was learned, or is refused if it cannot. `reset_learning` starts each changed loop afresh.
        """

    def get(self, name: str, *, flows: bool = False) -> NetworkInfo:
        """With `flows`, it also lists each buffer of a 5G uplink, and the rhythms found in it."""

    def networks(self) -> list[NetworkInfo]:
        """Every network, in order of name."""

    def delete(self, name: str) -> None: ...

    def freeze(self, name: str, frozen: bool = True) -> NetworkInfo:
        """Stop or resume learning. A frozen network still decides."""

    def export_network(self, name: str) -> bytes:
        """The configuration and all that was learned."""

    def import_network(self, data: bytes, *, name: str = "", replace: bool = False) -> NetworkInfo:
        """Create a network from an export, under its own name unless `name` is given."""

    def set_price(
        self, name: str, *, pin: float | None = None, release: bool = False, end_epoch: int | None = None
    ) -> Price:
        """Do exactly one of: hold a price, hand it back to the learner, or end an epoch if it is the current one."""

    def uplink(self, name: str, *, take_over: bool = False) -> UplinkSession: ...

    def pricing(self, name: str, stations: Sequence[str] = (), *, take_over: bool = False) -> PricingSession:
        """Speak for `stations`, or for all of them."""
