"""One network's pricing: it takes station reports, runs the leader's epochs, and makes offers."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import Conflict
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.policies import POLICIES
from hetric.core.pricing.rates import Floats, Indices
from hetric.core.pricing.reports import Offer, Price, PricingFeedback, StationReport, checked_price
from hetric.core.pricing.roles import Epoch
from hetric.core.pricing.roster import ON_TIME, OPEN, Roster
from hetric.core.pricing.state import Arrays, State, load, save
from hetric.core.pricing.stats import PricingStats
from hetric.core.pricing.writer import WINDOW, Writer
from hetric.core.sequencing import Disposition


@dataclass(slots=True)
class _Counts:
    epoch: int = 1
    pinned: int = 0
    leader_choice: int = 0
    """The leader's last price, as a position on the grid. A pin leaves it alone."""
    epoch_slots: int = 0
    held_slots: int = 0
    """Slots since the price moved in which every report was played under it."""
    slots: int = 0
    changed_slot: int = 0
    price_changes: int = 0
    updates: int = 0
    ignored: int = 0


_COUNTS = np.dtype([(field.name, "i8") for field in fields(_Counts)])
_HEARD = np.dtype([("price", "f8"), ("off_grid_price", "f8")])
"""What a station last heard. It differs from the market's only for one that has been out of the configuration."""


class Market:
    """Not thread safe. While `frozen`, stations are served and epochs pass, but nobody learns."""

    def __init__(self, config: PricingConfig, seed: int) -> None:
        self.config = config
        followers, leader = POLICIES[config.policy]
        self.followers, self.leader = followers(config, seed), leader(config, seed)
        self._roster = Roster(config, followers.needs)
        self._writers: dict[str, Writer] = {}
        self._departed: Arrays = {}
        self._dispositions = dict.fromkeys(Disposition, 0)
        self._counts = _Counts(leader_choice=len(config.prices) - 1)
        self._counts.leader_choice = self.leader.choose(self._epoch())
        self.price = Price(config.prices[self._counts.leader_choice], 1, False)
        self._epoch_prices = [self.price.value] * WINDOW
        self.followers.post(self.price.value)
        self.followers.respond(self._roster.everyone)

    @property
    def frozen(self) -> bool:
        return self.followers.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.followers.frozen = frozen

    @property
    def updates(self) -> int:
        return self._counts.updates

    def begin(self, writer: str, stations: Sequence[str] = ()) -> Offer:
        """Start a lease on these stations, or on all, and say what to play first."""
        self._writers[writer] = Writer(self._roster, tuple(stations) or self._roster.names)
        return self._offer(self._writers[writer])

    def follow(self, old: Market, writer: str) -> Offer:
        """For a lease begun here that outlasts `old`: remember which slots it has reported."""
        lease = self._writers[writer]
        if writer in old._writers:
            lease.follow(old._writers[writer])
        return self._offer(lease)

    def end(self, writer: str) -> None:
        """End a lease. Its stations keep what they have learned, and count as silent once they have missed enough."""
        self._writers.pop(writer, None)

    def report(self, writer: str, feedback: PricingFeedback) -> tuple[Disposition, Offer]:
        """Learn from one slot's reports, and say what to play next. A refusal changes nothing."""
        lease = self._writers.get(writer)
        if lease is None:
            raise Conflict("lease: it is not a pricing lease of this network", "UNKNOWN_LEASE")
        content = feedback.content()
        if offer := lease.retried(content):
            self._dispositions[Disposition.DUPLICATE] += 1
            return Disposition.DUPLICATE, offer
        listed = lease.rows_of(feedback.stations)
        rows, values = self._roster.screen(listed, feedback)
        disposition = lease.disposition(feedback)
        if disposition is Disposition.ACCEPTED and not 0 < feedback.epoch <= self.price.epoch:
            disposition = Disposition.UNKNOWN_SLOT
        elif disposition is Disposition.ACCEPTED and feedback.epoch <= self.price.epoch - WINDOW:
            disposition = Disposition.TOO_LATE
        self._dispositions[disposition] += 1
        if disposition is not Disposition.ACCEPTED:
            return disposition, self._offer(lease)
        self._counts.ignored += len(listed) - len(rows)
        if len(rows):
            self._take(rows, values, self._epoch_prices[feedback.epoch % WINDOW], feedback.slot >= lease.slot)
        offer = self._offer(lease)
        lease.served(feedback, content, offer)
        return disposition, offer

    def _take(self, rows: Indices, values: Floats, price: float, in_order: bool) -> None:
        counts, posted = self._counts, self.price.value
        if not self.frozen:
            self.followers.learn(rows, values, price)
            counts.updates += len(rows)
        if not in_order:
            return
        outcome = self._roster.attend(rows, values, price == posted)
        if outcome != OPEN:
            counts.slots += 1
            counts.epoch_slots += 1
            counts.held_slots += outcome == ON_TIME
            if self._epoch_is_over():
                self._end_epoch()
        if self.price.value == posted:
            before = self.followers.choices.tobytes()
            self.followers.respond(rows)
            if self.followers.choices.tobytes() != before:
                counts.changed_slot = counts.slots

    def _epoch_is_over(self) -> bool:
        counts = self._counts
        if self.config.manual_epochs:
            return False
        if self.config.epoch_slots is not None:
            return counts.epoch_slots >= self.config.epoch_slots
        return self.leader.due(self._epoch())

    def _epoch(self) -> Epoch:
        counts = self._counts
        held_slots = 0 if counts.pinned else counts.held_slots
        # Before any report, a station has nothing to tell the leader but its first guess.
        live = self._roster.live if counts.updates else lambda: self._roster.everyone[:0]
        told = self.followers.traffic, self.followers.unrest, self.followers.outlook, self.followers.at_rest
        return Epoch(counts.leader_choice, counts.epoch_slots, held_slots, live, *told)

    def _end_epoch(self) -> None:
        if self.price.pinned:
            self._post(self.price.value, pinned=True)
            return
        if self._counts.epoch_slots and not self.frozen:
            self.leader.learn(self._epoch())
        self._post_leaders_choice()

    def _post_leaders_choice(self) -> None:
        self._counts.leader_choice = (self.leader.exploit if self.frozen else self.leader.choose)(self._epoch())
        self._post(self.config.prices[self._counts.leader_choice], pinned=False)

    def _post(self, value: float, pinned: bool) -> None:
        counts, moved = self._counts, value != self.price.value
        if counts.epoch_slots and not self.frozen:
            self.followers.end_epoch()
        counts.epoch, counts.epoch_slots, counts.pinned = counts.epoch + 1, 0, pinned
        self.price = Price(value, counts.epoch, pinned)
        self._epoch_prices[counts.epoch % WINDOW] = value
        if moved:
            counts.held_slots, counts.changed_slot = 0, counts.slots
            counts.price_changes += 1
            self.followers.post(value)
            self.followers.respond(self._roster.everyone)

    def _offer(self, lease: Writer) -> Offer:
        return Offer(self.price, lease.named(self.followers.fractions[self.followers.choices[lease.rows]]))

    def pin(self, value: float) -> Price:
        """Hold any price from 0 to 1 until released. Followers go on learning; the leader does not."""
        value = checked_price(value, "pin")
        if not self.price.pinned or value != self.price.value:
            self._post(value, pinned=True)
        return self.price

    def release(self) -> Price:
        if self.price.pinned:
            self._post_leaders_choice()
        return self.price

    def end_epoch(self, epoch: int) -> Price:
        """End this epoch if it is still the current one, so that a retry ends no second epoch. A pin stays."""
        if epoch == self.price.epoch:
            self._end_epoch()
        return self.price

    def stats(self) -> PricingStats:
        counts, live = self._counts, self._roster.live()
        licensed, unlicensed = self._roster.traffic()
        utilities = self.followers.utilities(live)
        offered = utilities[np.arange(len(live)), self.followers.choices[live]]
        gains = (utilities.max(axis=1) - offered) / np.maximum(offered, 1e-9)
        return PricingStats(
            price=self.price,
            revenue=self.price.value * licensed,
            licensed_share=licensed / (licensed + unlicensed) if licensed else 0.0,
            leader_entropy_bits=self.leader.entropy_bits(live),
            follower_entropy_bits=self.followers.entropy_bits(live) if len(live) else 0.0,
            deviation_gain=float(gains.max(initial=0)),
            slots_since_change=counts.slots - counts.changed_slot,
            stations=len(self._roster.names),
            live_stations=len(live) if counts.slots else 0,
            slots_total=counts.slots,
            epochs_total=counts.epoch - 1,
            price_changes_total=counts.price_changes,
            learner_updates_total=counts.updates,
            ignored_measurements_total=counts.ignored,
            feedback_total=dict(self._dispositions),
        )

    def _state(self) -> State:
        own = {
            "counts": np.array([astuple(self._counts)], _COUNTS),
            "epoch_prices": np.array(self._epoch_prices),
            "dispositions": np.array(list(self._dispositions.values()), np.int64),
        }
        heard = np.array([(self.price.value, self.followers.prices[-1])] * len(self._roster.names), _HEARD)
        parts = self.followers.state(), self.leader.state(), self._roster.state()
        return State.of(*parts, State({"heard": heard}, own))

    def save(self) -> Arrays:
        """Copies of all that decides the next offer, the pin and the random state included. Leases are not kept."""
        return save(self._state(), self._departed)

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take back what `save` gave, under a configuration for which `keeps_learning` holds."""
        state = self._state()
        fresh, self._departed = load(state, arrays, self.config)
        self._counts = counts = _Counts(*state.shared["counts"][0].tolist())
        self._epoch_prices = state.shared["epoch_prices"].tolist()
        self._dispositions = dict(zip(Disposition, state.shared["dispositions"].tolist(), strict=True))
        self.price = Price(self._epoch_prices[counts.epoch % WINDOW], counts.epoch, bool(counts.pinned))
        self.followers.post(self.price.value)
        if "heard" in arrays:
            heard = state.per_station["heard"]
            self.followers.forget_off_grid(np.flatnonzero(heard["off_grid_price"] != self.followers.prices[-1]))
            fresh = np.union1d(fresh, np.flatnonzero(heard["price"] != self.price.value))
        self.followers.respond(fresh)

    @property
    def departed_bytes(self) -> int:
        """What is kept for stations that have left the configuration, beyond `memory_bytes`."""
        return sum(array.nbytes for array in self._departed.values())

    @staticmethod
    def memory_bytes(config: PricingConfig) -> int:
        prices, fractions = len(config.prices) + 1, len(config.fractions)
        tables = POLICIES[config.policy][0].table_bytes(config)
        return len(config.stations) * (tables + 32 * (prices + fractions) + 1024)

    @staticmethod
    def keeps_learning(old: PricingConfig, new: PricingConfig) -> bool:
        """Whether a market under `new` can restore what one under `old` saved."""
        ratios = {station.name: station.bandwidth_ratio for station in old.stations}
        same_bands = all(ratios.get(each.name, each.bandwidth_ratio) == each.bandwidth_ratio for each in new.stations)
        keys = ("policy", "prices", "fractions", "follower_temperature", "leader_temperature")
        return same_bands and all(getattr(old, key) == getattr(new, key) for key in keys)


def warm_up() -> None:
    """Compile every policy's kernels."""
    for policy in POLICIES:
        market = Market(PricingConfig.model_validate({"policy": policy, "stations": [{"name": "a"}, {"name": "b"}]}), 0)
        market.begin("")
        for slot in range(2):
            readings_db = (None, None) if policy == "forecast" else (10, 10)  # Rates alone have kernels of their own.
            reports = [StationReport("a", 0.5, 1, 1, 10, 10), StationReport("b", 0.5, 1, 1, *readings_db)]
            market.report("", PricingFeedback(slot, market.price.epoch, reports))
            market.end_epoch(market.price.epoch)
        market.stats()
        for ask in (market.followers.unrest, market.followers.at_rest, market.followers.outlook):
            ask(np.arange(2))
