"""A live network: its learners, the lock around them, its writers, and the slot path."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from hetric.core.errors import Conflict, InvalidArgument, Unavailable
from hetric.core.leases import ACTIVE_S, Lease, LeaseTable, Loop, refusal
from hetric.core.pricing.reports import Offer, Price, PricingFeedback
from hetric.core.sequencing import Disposition
from hetric.core.snapshot import Snapshot
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.logs import Throttle
from hetric.service.readings import CallTimes, Hunger, Reading
from hetric.service.stalls import STALL_S, NetworkLock
lazy from hetric.core.network import Network
lazy from hetric.core.pricing.market import Market
lazy from hetric.core.pricing.writer import WINDOW as PRICING_WINDOW_SLOTS
lazy from hetric.core.uplink.policies.interface import UplinkPolicy
lazy from hetric.core.uplink.scheduler import UplinkScheduler

BRIEF_S = 1.0
"""How long a policy may have been running before what concerns every network stops waiting for it."""


class Observer(Protocol):
    """Sees each call that a network served, in order. It is called under the network's lock, so it must not wait."""

    def state(self, snapshot: Snapshot) -> None: ...
    def acquire(self, network: str, writer: str, loop: Loop, stations: Sequence[str]) -> None: ...
    def release(self, network: str, writer: str) -> None: ...
    def slot(self, network: str, writer: str, report: SlotReport, grants: Grants) -> None: ...
    def uplink_feedback(self, network: str, writer: str, feedback: UplinkFeedback) -> None: ...
    def pricing_report(self, network: str, writer: str, feedback: PricingFeedback, offer: Offer) -> None: ...
    def set_price(self, network: str, pin: float | None, end_epoch: int | None) -> None: ...
    def freeze(self, network: str, frozen: bool) -> None: ...


def market_of(network: Network) -> Market:
    if network.market is None:
        raise Conflict(f"network: {network.name!r} has no pricing section", "LOOP_NOT_CONFIGURED")
    return network.market


def _scheduler_of(network: Network) -> UplinkScheduler:
    if network.uplink is None:
        raise Conflict(f"network: {network.name!r} has no uplink section", "LOOP_NOT_CONFIGURED")
    return network.uplink


def apply_price(network: Network, pin: float | None, end_epoch: int | None) -> Price:
    """With neither `pin` nor `end_epoch`, release."""
    market = market_of(network)
    if pin is not None:
        return market.pin(pin)
    return market.release() if end_epoch is None else market.end_epoch(end_epoch)


class Host:
    """Thread safe. Nothing under its lock touches a disk or a socket, so one network's trouble stays its own."""

    def __init__(
        self, network: Network, table: LeaseTable[Host], clock: Callable[[], float], observer: Observer | None
    ) -> None:
        self.network = network
        self.changes = 0
        """Rises whenever there is something new to checkpoint."""
        self.saved_changes = 0
        self.saved_at_s: float | None = None
        self.revision = 0
        """Rises with each write of its record, and is odd from the write of a change until that has taken effect."""
        self.lock = NetworkLock(network.name)
        self.lock.may_hang = network.runs_a_plug_in
        self._table, self._clock, self._observer = table, clock, observer
        self._leases: list[Lease[Host]] = []
        self._uplink_times, self._pricing_times = CallTimes(), CallTimes()
        self._uplink_hunger, self._pricing_hunger = Hunger(), Hunger()
        self._last_fault = ""
        self._throttle = Throttle()
        self._ending = ""

    def acquire(self, loop: Loop, stations: Sequence[str], take_over: bool) -> tuple[str, Offer | None]:
        with self.lock:
            if self._ending:
                raise refusal(self._ending)
            network, now_s = self.network, self._clock()
            active_s = self._check_request(loop, stations)
            wanted = frozenset(stations)
            rivals = [lease for lease in self._leases if lease.overlaps(loop, wanted)]
            if not take_over and any(now_s - lease.active_at_s < active_s for lease in rivals):
                problem = f"another writer of {network.name!r} was active in the last {active_s:g} s"
                raise Conflict(f"{problem}; stop it, or ask with take_over", "LEASE_HELD")
            for rival in rivals:
                self._release(rival, "LEASE_FENCED")
            cells = network.cell_names if loop is Loop.UPLINK else ()
            lease = self._table.issue(self, network.name, cells, loop, tuple(dict.fromkeys(stations)), now_s)
            self._leases.append(lease)
            return lease.token, self._begin(lease)

    def _check_request(self, loop: Loop, stations: Sequence[str]) -> float:
        """Refuses what the network does not have. Returns how long a silent writer of `loop` counts as active."""
        config = self.network.config
        if loop is Loop.UPLINK:
            _scheduler_of(self.network)
            return max(ACTIVE_S, 3e-3 * config.uplink.decision_ms if config.uplink else 0)
        market_of(self.network)
        known = self.network.station_names
        for station in stations:
            if station not in known:
                raise InvalidArgument(f"stations: unknown station {station!r:.140}")
        return ACTIVE_S

    def _begin(self, lease: Lease[Host]) -> Offer | None:
        if self._observer:
            self._observer.acquire(self.network.name, lease.writer, lease.loop, lease.stations)
        if lease.loop is Loop.PRICING:
            return market_of(self.network).begin(lease.writer, lease.stations)
        _scheduler_of(self.network).begin()
        return None

    def release(self, lease: Lease[Host]) -> None:
        """On a stalled network the lease is left to lapse."""
        with suppress(Unavailable), self.lock:
            if not lease.ending:
                self._release(lease, "LEASE_RELEASED")

    def _release(self, lease: Lease[Host], ending: str) -> None:
        self._table.end(lease, ending)
        self._leases.remove(lease)
        if lease.loop is Loop.PRICING:
            market_of(self.network).end(lease.writer)
        if self._observer:
            self._observer.release(self.network.name, lease.writer)

    def _enter(self, lease: Lease[Host], loop: Loop) -> float:
        if lease.ending:
            raise refusal(lease.ending)
        if lease.loop is not loop:
            raise InvalidArgument(f"lease: it is for {lease.loop.name.lower()}, not {loop.name.lower()}", "WRONG_LOOP")
        self.changes += 1
        lease.active_at_s = self._clock()
        return lease.active_at_s

    def schedule(self, lease: Lease[Host], report: SlotReport) -> Grants:
        with self.lock:
            started_s = self._enter(lease, Loop.UPLINK)
            scheduler = _scheduler_of(self.network)
            updates = scheduler.updates
            grants = scheduler.schedule(report)
            self._uplink_hunger.add(updates)
            self._uplink_times.add(started_s, self._clock())
            if scheduler.last_fault:
                self._last_fault, scheduler.last_fault = scheduler.last_fault, ""
                self._throttle.warn("policy failed", "POLICY_FAULT", network=self.network.name, cause=self._last_fault)
            if self._observer:
                self._observer.slot(self.network.name, lease.writer, report, grants)
            return grants

    def settle(self) -> None:
        # Whoever holds the lock settles before anything else, so there is no need to wait for it.
        if self.lock.take_if_free():
            try:
                if self.network.uplink:
                    self.network.uplink.settle()
            finally:
                self.lock.release()

    def report_uplink(self, lease: Lease[Host], feedback: UplinkFeedback) -> Disposition:
        with self.lock:
            self._enter(lease, Loop.UPLINK)
            disposition = _scheduler_of(self.network).feedback(feedback)
            if self._observer:
                self._observer.uplink_feedback(self.network.name, lease.writer, feedback)
            return disposition

    def report_pricing(self, lease: Lease[Host], feedback: PricingFeedback) -> tuple[Disposition, Offer]:
        with self.lock:
            started_s = self._enter(lease, Loop.PRICING)
            market = market_of(self.network)
            updates = market.updates
            disposition, offer = market.report(lease.writer, feedback)
            self._pricing_hunger.add(updates)
            self._pricing_times.add(started_s, self._clock())
            if self._observer:
                self._observer.pricing_report(self.network.name, lease.writer, feedback, offer)
            return disposition, offer

    def set_price(self, pin: float | None, end_epoch: int | None) -> Price:
        with self.lock:
            price = apply_price(self.network, pin, end_epoch)
            self.changes += 1
            if self._observer:
                self._observer.set_price(self.network.name, pin, end_epoch)
            return price

    def freeze(self, frozen: bool) -> None:
        with self.lock:
            self.network.freeze(frozen)
            self._uplink_hunger, self._pricing_hunger = Hunger(), Hunger()
            if self._observer:
                self._observer.freeze(self.network.name, frozen)

    def replace(self, network: Network, continued: Sequence[str]) -> None:
        """Swap in a changed network. `continued` names the loops whose state came from the present one."""
        with self.lock:
            old = self.network
            cells, stations = old.cell_names, network.station_names
            for lease in list(self._leases):
                if lease.loop is Loop.UPLINK:
                    stays = network.cell_names[: len(cells)] == cells
                else:
                    stays = "pricing" in continued and stations.issuperset(lease.stations)
                if not stays:
                    self._release(lease, "NETWORK_CHANGED")
            if "uplink" in continued and network.config.uplink == old.config.uplink:
                network.adopt_uplink(old)
            self.network, self.lock.may_hang = network, network.runs_a_plug_in
            if self._observer:
                self._observer.state(network.snapshot())
            for lease in self._leases:
                self._carry_over(lease, old, continued)

    def _carry_over(self, lease: Lease[Host], old: Network, continued: Sequence[str]) -> None:
        """A learner that goes on must remember the writer's slots, or it would learn a repeated call twice."""
        if lease.loop is Loop.PRICING:
            self._begin(lease)
            market_of(self.network).follow(market_of(old), lease.writer)
        elif self.network.uplink is not old.uplink:
            self._begin(lease)
            if "uplink" in continued:
                _scheduler_of(self.network).follow(_scheduler_of(old))

    def retire(self, ending: str) -> None:
        """End every lease, and grant no more. A policy that hangs is left behind with the lock."""
        self._ending = ending
        try:
            self.lock.take(BRIEF_S)
        except Unavailable:
            for lease in list(self._leases):
                self._table.end(lease, ending)
            return
        try:
            for lease in list(self._leases):
                self._release(lease, ending)
        finally:
            self.lock.release()

    def snapshot(self) -> Snapshot:
        with self.lock:
            return self.network.snapshot()

    def reading(self, patience_s: float = STALL_S, flows: bool = False) -> Reading:
        try:
            self.lock.take(patience_s)
        except Unavailable as error:
            return Reading(self.network, self._checkpoint_age_s(), stall=str(error))
        try:
            return self._reading(flows)
        finally:
            self.lock.release()

    def _checkpoint_age_s(self) -> float | None:
        return None if self.saved_at_s is None else self._clock() - self.saved_at_s

    def _reading(self, flows: bool) -> Reading:
        network, now_s = self.network, self._clock()
        uplink, market = network.uplink, network.market
        uplink_hunger = pricing_hunger = 0
        if uplink and not network.frozen and type(uplink.policy).learn is not UplinkPolicy.learn:
            uplink_hunger = self._uplink_hunger.read(uplink.updates, uplink.config.feedback_window_slots)
        if market and not network.frozen:
            pricing_hunger = self._pricing_hunger.read(market.updates, PRICING_WINDOW_SLOTS)
        return Reading(
            network=network,
            checkpoint_age_s=self._checkpoint_age_s(),
            uplink=uplink.stats() if uplink else None,
            pricing=market.stats() if market else None,
            price=market.price if market else None,
            updates=network.updates,
            uplink_times=self._uplink_times.read(now_s),
            pricing_times=self._pricing_times.read(now_s),
            uplink_slots_without_samples=uplink_hunger,
            pricing_slots_without_samples=pricing_hunger,
            last_fault=self._last_fault,
            flows=uplink.flows() if uplink and flows else (),
        )
