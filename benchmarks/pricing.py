"""Measures the pricing policies against their targets, and exits with 1 if one is missed.

python benchmarks/pricing.py [--games N] [SECTION ...]

The defaults of `forecast` were chosen on seeds below 1000. The samples here were fixed before that.
"""

import argparse
import sys
import time
from collections.abc import Iterator

import numpy as np

from hetric.core.pricing.market import Market, warm_up
from hetric.core.pricing.reports import PricingFeedback
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.run import run_pricing
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.pricing.solver import solve
from hetric_emulator.pricing.stations import measure
from hetric_emulator.scenarios import load_scenario

FIRST_SEED, RADIO_SEED, FADING_SEED = 10_000, 20_000, 30_000
SIZES = (2, 10, 50, 200)
CURVES = {
    "ceiling": {"efficiency": 0.8, "gap_db": 3, "max_bits_per_hz": 5.5},
    "MCS steps": {"efficiency": 0.8, "gap_db": 3, "steps": "mcs"},
}
EPOCH_LENGTHS = (1, 2, 3, 5, 10)

Rows = Iterator[tuple[str, str, bool | None]]
"""What was run, what it gave, and whether that meets its target, if it has one."""


def random_game(seed: int, stations: int, slots: int, pricing=None, changes=(), **radio) -> PricingScenario:
    radio["random_stations"] = stations
    return PricingScenario(seed=seed, slots=slots, pricing=pricing or {}, radio=radio, changes=changes)


def runs(games: int, *args, first_seed: int = FIRST_SEED, **options) -> list[PricingResult]:
    return [run_pricing(random_game(first_seed + game, *args, **options)) for game in range(games)]


def settling(results: list[PricingResult], within: int) -> tuple[float, float, float]:
    """The share that settle in the last phase, and the median and 90th percentile, counting the rest as never.

    Each run goes on well past `within`, so that a lucky last slot does not pass for settling.
    """
    slots = np.array([result.settled_after[-1] for result in results], float)
    slots[~(slots <= within)] = np.inf
    median, p90 = np.quantile(slots, [0.5, 0.9], method="inverted_cdf")
    return np.isfinite(slots).mean(), median, p90


def text(share: float, median: float, p90: float) -> str:
    return f"{share:.1%} settle, median {median:g}, 90th percentile {p90:g}".replace("inf", "never")


def paper(games: int) -> Rows:
    for policy, target in (("hql", 0.95), ("ihql", 0.99)):
        scenario = load_scenario("pricing-paper")
        results = [run_pricing(scenario.override(policy, FIRST_SEED + game)) for game in range(games)]
        share = np.mean([each.price[-1] == 0.8 and set(each.final_fractions.values()) == {0.2} for each in results])
        yield policy, f"{share:.1%} end at the equilibrium; {text(*settling(results, 9000))}", share >= target


def cold(games: int) -> Rows:
    for stations in SIZES:
        share, median, p90 = settling(runs(games, stations, 150), 100)
        yield f"forecast, {stations} stations", text(share, median, p90), share >= 0.95 and median <= 15 and p90 <= 30
        slow = settling(runs(max(games // 20, 1), stations, 10_000, {"policy": "ihql"}), 9000)
        yield f"ihql, {stations} stations", text(*slow), slow[1] > 100 * median
        # The length is picked on the very games that are reported, which can only flatter it.
        tuned = {
            length: settling(runs(max(games // 10, 1), stations, 400, {"policy": "ihql", "epoch_slots": length}), 300)
            for length in EPOCH_LENGTHS
        }
        length = min(tuned, key=lambda each: tuned[each][1])
        yield f"ihql, {stations} stations, epochs of {length}", text(*tuned[length]), None


def change(games: int) -> Rows:
    for gains in ("all", "cross"):
        for stations in SIZES:
            share, median, p90 = settling(runs(games, stations, 250, changes=[{"slot": 100, "redraw": gains}]), 100)
            yield f"{gains} gains, {stations} stations", text(share, median, p90), share >= 0.95 and p90 <= 30


def noise(games: int) -> Rows:
    for stations in SIZES:
        figures = settling(runs(games, stations, 600, reading_noise_db=0.1), 400)
        yield f"0.1 dB of noise, {stations} stations", text(*figures), figures[0] >= 0.95
    yield "1 dB of noise, 10 stations", text(*settling(runs(games, 10, 1500, reading_noise_db=1), 1000)), None
    yield (
        "readings rounded to 0.5 dB, 10 stations",
        text(*settling(runs(games, 10, 150, reading_step_db=0.5), 100)),
        None,
    )


def fading(games: int) -> Rows:
    results = runs(games, 10, 12_000, fading="rayleigh", first_seed=FADING_SEED)
    figures, deviation = settling(results, 10_000), np.mean([result.gap[:10_000].sum() for result in results])
    yield "Rayleigh, 10 stations", f"{text(*figures)}, deviation {deviation:.1f}", figures[0] >= 0.8 and deviation <= 40


def rates(games: int) -> Rows:
    """Within 3% in every one of slots 150 to 199, and on their mean, which forgives stations that never rest."""
    for name, curve in CURVES.items():
        for stations in SIZES[:2]:
            for reports in ("both", "rates"):
                results = runs(games, stations, 200, rates=curve, reports=reports, first_seed=RADIO_SEED)
                always = np.mean([each.gap[150:].max() <= 0.03 for each in results])
                on_average = np.mean([each.gap[150:].mean() <= 0.03 for each in results])
                figures = f"{always:.1%} in every slot, {on_average:.1%} on average"
                yield f"{name}, {stations} stations, {reports}", figures, always >= 0.9


def wifi(games: int) -> Rows:
    for stations in SIZES[:2]:
        results = runs(games, stations, 2000, wifi=[{}], first_seed=RADIO_SEED)
        changes = np.array([each.summary()["price_changes"] for each in results])
        near = np.array([each.gap[1000:].mean() <= 0.03 for each in results])
        figures = f"{near.mean():.1%} within 3%; {np.mean(changes <= 10):.1%} calm, median {np.median(changes):g}"
        yield f"bursts, {stations} stations", figures, np.mean(near & (changes <= 10)) >= 0.9
        for name, change in (("all gains change", {"redraw": "all"}), ("Wi-Fi leaves", {"wifi": []})):
            results = runs(games, stations, 650, changes=[{"slot": 500} | change], wifi=[{}], first_seed=RADIO_SEED)
            followed = np.mean([each.gap[600:].mean() <= 0.03 for each in results])
            yield f"{name}, {stations} stations", f"{followed:.1%} within 3% after 100 slots", followed >= 0.9


def report_us(scenario: PricingScenario) -> np.ndarray:
    market, game, rng = Market(scenario.config(), scenario.seed), scenario.game(), np.random.default_rng(scenario.seed)
    offer, times = market.begin(""), []
    for slot in range(scenario.slots):
        names, fractions = zip(*offer.licensed_fraction.items(), strict=True)
        feedback = PricingFeedback(
            slot, offer.price.epoch, measure(game, scenario.radio, names, np.array(fractions), rng)
        )
        start = time.perf_counter()
        _, offer = market.report("", feedback)
        times.append(time.perf_counter() - start)
    return np.array(times) * 1e6


def speed(games: int) -> Rows:
    for stations in (10, 100, 200, 1000):
        for policy in ("forecast", "hql", "ihql"):
            times = report_us(random_game(FIRST_SEED, stations, 1000, {"policy": policy}, reading_noise_db=0.1))
            yield (
                f"report, {policy}, {stations} stations",
                f"median {np.median(times):.0f} us, mean {times.mean():.0f}",
                None,
            )
        seconds = []
        for seed in range(FIRST_SEED, FIRST_SEED + 5):
            game, start = random_game(seed, stations, 1).game(), time.perf_counter()
            solve(game)
            seconds.append(time.perf_counter() - start)
        yield (
            f"solve, {stations} stations",
            f"median {np.median(seconds) * 1e3:.0f} ms, worst {max(seconds) * 1e3:.0f}",
            None,
        )


def main() -> int:
    sections = {section.__name__: section for section in (paper, cold, change, noise, fading, rates, wifi, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--games", type=int, default=200)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section is called {min(unknown)}")
    warm_up()
    missed = False
    for name in options.sections or sections:
        for case, figures, met in sections[name](options.games):
            print(f"{name:7} {case:42} {figures}{'' if met is None else '  ok' if met else '  MISSED'}", flush=True)
            missed |= met is not None and not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
