"""Sessions hide leases and slot numbers, in the same way over the in-process controller and the gRPC client."""

from collections.abc import Sequence
from contextlib import suppress

from numpy.typing import ArrayLike

from hetric.core.errors import Conflict, DeadlineExceeded, HetricError, InvalidArgument
from hetric.core.leases import Loop, refusal
from hetric.core.pricing.reports import Offer, PricingFeedback, StationReport
from hetric.core.sequencing import Disposition
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.service.api import LeaseApi, PricingSession, UplinkSession


def check_price_action(pin: float | None, release: bool, end_epoch: int | None) -> None:
    if (pin is not None) + release + (end_epoch is not None) != 1:
        raise InvalidArgument("action: give exactly one of pin, release and end_epoch")
    if end_epoch is not None and not 0 <= end_epoch < 2**64:
        raise InvalidArgument(f"end_epoch: {end_epoch} is not an epoch")


class _Leased:
    def __init__(self, api: LeaseApi, name: str) -> None:
        self._api, self._name = api, name
        self._lease = ""
        self._next_slot = 0
        self._ending = ""

    def _check_renewable(self, error: Conflict, final: Sequence[str]) -> None:
        """Raises unless a new lease is the answer. A controller that keeps no state forgets whom it fenced."""
        if error.reason in final:
            self._ending = error.reason
        if error.reason not in ("LEASE_BEFORE_RESTART", "NETWORK_CHANGED"):
            raise error
        if self._ending:
            raise refusal(self._ending)

    def close(self) -> None:
        """Give up the lease. If the controller cannot be told, the lease lapses within seconds."""
        with suppress(HetricError):
            self._api.release_lease(self._lease)


class LeasedUplink(_Leased, UplinkSession):
    def __init__(self, api: LeaseApi, name: str, take_over: bool) -> None:
        super().__init__(api, name)
        self._lease, _ = api.acquire_lease(name, Loop.UPLINK, take_over=take_over)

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
        slot = self._next_slot if slot is None else slot
        report = SlotReport(slot, ues, backhaul_backlog_bytes, feedback, 0, 0.0, free_blocks, received, buffers)
        return self.submit(report, timeout_s)

    def submit(self, report: SlotReport, timeout_s: float | None = None) -> Grants:
        # The radio's slot passes whatever the answer, and a call that timed out may still have been served.
        self._next_slot = max(self._next_slot, report.slot + 1)
        try:
            return self._send(report, timeout_s)
        except Conflict as error:
            self._renew_after(error, timeout_s)
        return self._send(report, timeout_s)

    def _send(self, report: SlotReport, timeout_s: float | None) -> Grants:
        return self._api.schedule(self._lease, report, timeout_s)

    def feedback(self, feedback: UplinkFeedback) -> Disposition:
        try:
            return self._api.report_uplink(self._lease, feedback)
        except Conflict as error:
            self._renew_after(error, None)
        return self._api.report_uplink(self._lease, feedback)

    def settle(self) -> None:
        self._api.settle(self._lease)

    def _renew_after(self, error: Conflict, timeout_s: float | None) -> None:
        # NETWORK_CHANGED is the caller's to handle: reports name cells by position, and the positions have moved.
        self._check_renewable(error, final=("LEASE_FENCED", "NETWORK_CHANGED"))
        try:
            self._lease, _ = self._api.acquire_lease(self._name, Loop.UPLINK, timeout_s=timeout_s)
        except DeadlineExceeded as late:
            raise DeadlineExceeded(str(late), sent=False) from None


class LeasedPricing(_Leased, PricingSession):
    def __init__(self, api: LeaseApi, name: str, stations: Sequence[str], take_over: bool) -> None:
        super().__init__(api, name)
        self._stations = stations
        self._acquire(take_over)

    def _acquire(self, take_over: bool) -> None:
        self._lease, offer = self._api.acquire_lease(self._name, Loop.PRICING, self._stations, take_over=take_over)
        assert offer is not None
        self.offer = offer

    def report(self, reports: Sequence[StationReport], *, slot: int | None = None) -> Offer:
        feedback = PricingFeedback(self._next_slot if slot is None else slot, self.offer.price.epoch, reports)
        self._next_slot = max(self._next_slot, feedback.slot + 1)
        try:
            disposition, self.offer = self._api.report_pricing(self._lease, feedback)
        except Conflict as error:
            self._check_renewable(error, final=("LEASE_FENCED",))
            # The reports answer an offer that this learner never made, so they are not sent again.
            self._acquire(take_over=False)
            return self.offer
        if disposition is not Disposition.ACCEPTED and feedback.slot < (latest := self._next_slot - 1):
            raise Conflict(f"slot: {feedback.slot} is older than slot {latest}, and was not learned from", "STALE_SLOT")
        return self.offer
