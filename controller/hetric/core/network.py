"""One network's learners, and what a change of configuration does to what they have learned."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hetric.core.config import NetworkConfig
from hetric.core.errors import InvalidArgument
from hetric.core.pricing import market
from hetric.core.pricing.market import Market
from hetric.core.snapshot import Learned, Snapshot
from hetric.core.uplink import scheduler
from hetric.core.uplink.config import UplinkConfig
from hetric.core.uplink.scheduler import UplinkScheduler

Admit = Callable[[int], None]
"""Is told the bytes that a network is about to need, and may raise LimitExceeded."""


def warm_up_flows() -> None:
    scheduler.warm_up([UplinkConfig(resource_blocks=2, request_period_ms=20)])


def warm_up_the_rest() -> None:
    scheduler.warm_up()
    market.warm_up()


WARM_UPS = (warm_up_flows, warm_up_the_rest)
"""They take about as long as each other, so two processes can share the compiling."""


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no slot waits for the compiler."""
    for part in WARM_UPS:
        part()


def fits(saved: Snapshot, config: NetworkConfig, loop: str) -> bool:
    """Whether one loop's state in `saved` can go on under `config`."""
    old, new = getattr(saved.config, loop), getattr(config, loop)
    if old is None or new is None or loop not in saved.learned:
        return False
    if saved.config.seed != config.seed and not saved.learned[loop].updates:
        # The state includes the random generator's, so a new seed takes hold only while there is nothing to lose.
        return False
    return bool(old == new or (UplinkScheduler if loop == "uplink" else Market).keeps_learning(old, new))


def discarded(saved: Snapshot, config: NetworkConfig) -> list[str]:
    """The loops whose learning a change to `config` would lose."""
    return [loop for loop, learned in saved.learned.items() if learned.updates and not fits(saved, config, loop)]


def carried_over(current: Snapshot, config: NetworkConfig, sources: Sequence[Snapshot]) -> Snapshot:
    """`current` under a new configuration. Each loop takes the first source that fits and has learned something."""
    learned: dict[str, Learned] = {}
    for loop in ("uplink", "pricing"):
        fitting = [source.learned[loop] for source in sources if fits(source, config, loop)]
        if fitting:
            learned[loop] = next((state for state in fitting if state.updates), fitting[0])
    return replace(current, config=config, learned=learned, pin=current.pin if config.pricing else None)


def after_reset(current: Snapshot, config: NetworkConfig) -> Snapshot:
    """`current` under a new configuration. A loop starts afresh if its section has changed, or the seed has."""
    old = current.config
    kept = {
        loop: state
        for loop, state in current.learned.items()
        if old.seed == config.seed and getattr(old, loop) == getattr(config, loop)
    }
    return replace(carried_over(current, config, []), learned=kept)


class _Account:
    """A network's memory. The scheduler calls it, and would keep a replaced network alive if that were called."""

    def __init__(self, admit: Admit, market_bytes: int) -> None:
        self._admit, self.market_bytes = admit, market_bytes
        self.uplink_bytes = -1

    def __call__(self, uplink_bytes: int) -> None:
        if uplink_bytes > self.uplink_bytes:
            self._admit(self.market_bytes + uplink_bytes)
        self.uplink_bytes = uplink_bytes


class Network:
    """Not thread safe."""

    def __init__(self, saved: Snapshot, admit: Admit) -> None:
        self.name, self.config, self.file_etag = saved.name, saved.config, saved.file_etag
        self.etag = self.config.etag()
        uplink, pricing = self.config.uplink, self.config.pricing
        self._account = _Account(admit, Market.memory_bytes(pricing) if pricing else 0)
        self._account(UplinkScheduler.memory_bytes(uplink, 0) if uplink else 0)
        self.uplink = UplinkScheduler(uplink, self.config.seed) if uplink else None
        self.market = Market(pricing, self.config.seed) if pricing else None
        if self.uplink:
            self.uplink.admit = self._account
        learners = self._learners()
        for loop, learned in saved.learned.items():
            if loop not in learners:
                raise InvalidArgument(f"the saved network has learned state for {loop!r:.40}, but no such section")
            learners[loop].restore(learned.arrays)
        if self.market and self.market.departed_bytes:
            self._account.market_bytes += self.market.departed_bytes
            admit(self.memory_bytes)
        if self.market and saved.pin != self._pin():
            self.market.release() if saved.pin is None else self.market.pin(saved.pin)
        self.freeze(saved.frozen)

    @property
    def memory_bytes(self) -> int:
        return self._account.market_bytes + self._account.uplink_bytes

    @property
    def cell_names(self) -> list[str]:
        return [cell.name for cell in self.config.uplink.cells] if self.config.uplink else []

    @property
    def station_names(self) -> set[str]:
        return {station.name for station in self.config.pricing.stations} if self.config.pricing else set()

    @property
    def runs_a_plug_in(self) -> bool:
        return self.uplink is not None and not type(self.uplink.policy).__module__.startswith("hetric.")

    def _learners(self) -> dict[str, UplinkScheduler | Market]:
        both: dict[str, UplinkScheduler | Market | None] = {"uplink": self.uplink, "pricing": self.market}
        return {loop: learner for loop, learner in both.items() if learner}

    def _pin(self) -> float | None:
        return self.market.price.value if self.market and self.market.price.pinned else None

    @property
    def updates(self) -> int:
        return sum(learner.updates for learner in self._learners().values())

    def freeze(self, frozen: bool) -> None:
        if self.uplink:
            self.uplink.settle()
        self.frozen = frozen
        for learner in self._learners().values():
            learner.frozen = frozen

    def adopt_uplink(self, other: Network) -> None:
        """Go on with the scheduler of `other`, which has the same uplink section, and its grants in flight."""
        self.uplink = other.uplink
        self._account.uplink_bytes = other._account.uplink_bytes
        if self.uplink:
            self.uplink.admit = self._account

    def snapshot(self) -> Snapshot:
        learned = {}
        for loop, learner in self._learners().items():
            arrays = learner.save()
            learned[loop] = Learned(learner.updates, arrays)
        return Snapshot(self.name, self.config, learned, self.frozen, self._pin(), self.file_etag)
