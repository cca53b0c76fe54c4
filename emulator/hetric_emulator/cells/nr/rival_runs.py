"""Runs a scenario under a rival, after finding polling's best period and size for it."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from hetric_emulator.cells.nr.radio import NrRadio
from hetric_emulator.cells.result import MOST_LATE_SHARE, UplinkResult
from hetric_emulator.world.flows import PeriodicTraffic
from hetric_emulator.world.scenario import UplinkScenario

MOST_COST = 0.15
"""Polling may cost this share of stock's bulk throughput, or of the blocks where nobody sends bulk."""
TRIAL_SLOTS = 8000
_PERIODS_IN_PATTERNS = (0, 0.5, 1, 2, 3, 4, 8)
_SIZES_BYTES = (0, 150, 512)


class _Polling(NamedTuple):
    polling_ms: float
    polling_bytes: int
    polls_last: bool


def run_rival(scenario: UplinkScenario, progress: Callable[[int], None] | None = None) -> UplinkResult:
    """The result of `polling` has the period and size that it used in `scenario.nr`, and in its sources."""
    if scenario.uplink.policy == "polling":
        scenario = best_polling(scenario)
    result = _play(scenario, scenario.uplink.policy, progress)
    if scenario.uplink.policy == "polling" and scenario.nr:
        result.sources.append(f"Polling: {scenario.nr.polling_bytes} bytes every {scenario.nr.polling_ms:g} ms.")
    return result


def best_polling(scenario: UplinkScenario, most_cost: float = MOST_COST) -> UplinkScenario:
    """The scenario with the three `nr` keys of polling set, by trials on the start of its own traffic.

    Among the settings that cost at most `most_cost`, it takes the one with the least late, then the most satisfied
    UEs, and then the lowest product of mean delays. Each class counts alike, so none is given up for a larger one.
    """
    nr, uplink = scenario.nr, scenario.uplink
    assert nr is not None
    pattern_ms = len(uplink.tdd_pattern) * uplink.slot_ms
    periods_ms = {max(times * max(pattern_ms, 1), uplink.slot_ms) for times in _PERIODS_IN_PATTERNS} | {5, 10, 20}
    periodic = [each.flow.traffic for each in scenario.flow_sets() if isinstance(each.flow.traffic, PeriodicTraffic)]
    packets = sorted({traffic.packet_bytes for traffic in periodic})
    sizes = {*_SIZES_BYTES, *packets[:2], *packets[-1:]}
    periods = sorted(periods_ms, reverse=True) if nr.polling_ms is None else [nr.polling_ms]
    sizes_bytes = sorted(sizes) if nr.polling_bytes is None else [nr.polling_bytes]
    orders = [False, True] if nr.polls_last is None else [nr.polls_last]
    if len(periods) == len(sizes_bytes) == len(orders) == 1:
        return scenario
    slots = min(scenario.slots, TRIAL_SLOTS)
    trial = scenario.model_copy(update={"slots": slots, "warmup_slots": slots // 10, "keep_records": False})
    stock = _play(trial, "stock")

    @cache
    def rank(choice: _Polling) -> tuple[float, ...]:
        result = _play(trial.model_copy(update={"nr": nr.model_copy(update=choice._asdict())}), "polling")
        classes = result.classes.values()
        delays = [figures["mean_delay_ms"] for figures in classes if figures["mean_delay_ms"]]
        return (
            max(cost(result, stock) - most_cost, 0),
            sum(max(figures["late_share"] or 0, MOST_LATE_SHARE) for figures in classes),
            -sum(figures["satisfied_share"] or 0 for figures in classes),
            sum(map(math.log, delays)),
        )

    def climb(polls_last: bool) -> _Polling:
        """The best period for the size in hand, then the best size for that, until neither changes."""
        best, before = _Polling(periods[0], sizes_bytes[len(sizes_bytes) // 2], polls_last), None
        while best != before:
            before = best
            best = min([best, *(best._replace(polling_ms=period_ms) for period_ms in periods)], key=rank)
            best = min([best, *(best._replace(polling_bytes=size) for size in sizes_bytes)], key=rank)
        return best

    return scenario.updated(nr=min(map(climb, orders), key=rank)._asdict())


def bulk_mbps(result: UplinkResult) -> float:
    """What the full buffers sent."""
    names = {each.flow.label for each in result.scenario.flow_sets() if each.flow.endless}
    return float(sum(result.classes[name]["throughput_mbps"] for name in names))


def cost(result: UplinkResult, stock: UplinkResult) -> float:
    """The share of stock's bulk throughput that was lost or, with no bulk, the added share of padding."""
    if bulk_mbps(stock):
        return 1 - bulk_mbps(result) / bulk_mbps(stock)
    return float(result.figures["padding_share"] - stock.figures["padding_share"])


def _play(scenario: UplinkScenario, rival: str, progress: Callable[[int], None] | None = None) -> UplinkResult:
    radio = NrRadio(scenario)
    radio.play(rival, progress)
    return radio.result()
