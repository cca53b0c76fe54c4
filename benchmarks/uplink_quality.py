"""Delay, drops and power of the uplink policies: the tables in docs/uplink.md.

Usage: python benchmarks/uplink_quality.py [rivals] [reference] [random] [change] [shared] [power] [replayed=CSV]
"""

import sys
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

from tables import row

import hetric
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.runs import run_many
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.generate import random_network, scaled
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traces import read_packet_trace

Settings = Mapping[str, Any]

SEEDS = range(1, 6)
REFERENCE = ("light", "busy", "heavy", "edge", "interference", "thin-backhaul", "fat-backhaul")
TEXTBOOK = ("round-robin", "max-rate", "backpressure", "proportional-fair")
TUNED = [
    {"policy": policy, "trim_power": True, "joint_wait_slots": wait}
    for policy in ("backpressure", "max-served", "log-rule")
    for wait in (None, 0, 1)
]
MAX_DROPS = 0.005


def measure(scenario: UplinkScenario, variants: Sequence[Settings], seeds: Sequence[int] = SEEDS) -> list[Settings]:
    """For each change to the `uplink` section, the means over the seeds."""
    runs = [scenario.updated(seed=seed, uplink=dict(variant)) for variant in variants for seed in seeds]
    summaries = [result.summary() for result in run_many(runs)]
    keys = ("mean_delay_ms", "worst_ue_delay_ms", "drop_rate", "mean_power_mw")
    return [
        {key: mean(summary[key] for summary in summaries[first : first + len(seeds)]) for key in keys}
        for first in range(0, len(runs), len(seeds))
    ]


def named(*policies: str) -> list[Settings]:
    return [{"policy": policy} for policy in policies]


def delay(figures: Settings) -> str:
    drops = f" ({figures['drop_rate']:.1%})" if figures["drop_rate"] >= 0.001 else ""
    return f"{figures['mean_delay_ms']:.1f}{drops}"


def frozen_ms(scenario: UplinkScenario) -> float:
    """The mean delay of `lookahead` on its prior, with learning off from the start."""
    delays_ms = []
    for seed in SEEDS:
        with hetric.Controller() as controller:
            controller.configure("frozen", scenario.network())
            controller.freeze("frozen")
            result = run_uplink(scenario.override(seed=seed), controller, network="frozen")
        delays_ms.append(result.figures["mean_delay_ms"])
    return mean(delays_ms)


def rivals(names: str = ",".join(REFERENCE)) -> None:
    """The tuned rule is chosen for each scenario, on a shorter run with a seed of its own."""
    row("Scenario", "Best tuned rule", "Its power, mW", "Frozen", "lookahead", "Its power, mW", "Its drops", "The rule")
    for name in names.split(","):
        scenario = load_scenario(name)
        trials = measure(scenario.updated(slots=5000, warmup_slots=1000), TUNED, [0])
        scores = [(trial["drop_rate"] >= MAX_DROPS, trial["mean_delay_ms"]) for trial in trials]
        best = TUNED[scores.index(min(scores))]
        rule, ours = measure(scenario, [best, *named("lookahead")])
        rule_mw, our_mw = (f"{figures['mean_power_mw']:.0f}" for figures in (rule, ours))
        row(
            name,
            delay(rule),
            rule_mw,
            f"{frozen_ms(scenario):.1f}",
            delay(ours),
            our_mw,
            f"{ours['drop_rate']:.3%}",
            best,
        )


def reference() -> None:
    row("Scenario", *TEXTBOOK, "olius", "lookahead", "Its drops", "Its power, mW", "Power of olius, mW")
    for name in REFERENCE:
        scenario = load_scenario(name)
        *rules, ours = measure(scenario, named(*TEXTBOOK, "lookahead"))
        [olius] = measure(scenario.updated(warmup_slots=6000), named("olius"))
        power = (f"{figures['mean_power_mw']:.0f}" for figures in (ours, olius))
        row(name, *map(delay, (*rules, olius, ours)), f"{ours['drop_rate']:.3%}", *power)


def random() -> None:
    row("Network", "Load", "Best tuned rule", "lookahead", "Delay ratio", "Worst UE ratio", "Drops", "Backpressure's")
    for seed in range(1, 21):
        for load in (1, 2):
            scenario = random_network(seed, load).override(slots=12_000)
            ours, usual, *tuned = measure(scenario, named("lookahead", "backpressure") + TUNED * (load == 1), [1])
            sound = [rule["mean_delay_ms"] for rule in tuned if rule["drop_rate"] < MAX_DROPS]
            best, ratio = (f"{min(sound):.1f}", f"{ours['mean_delay_ms'] / min(sound):.3f}") if sound else ("-", "-")
            worst = f"{ours['worst_ue_delay_ms'] / usual['worst_ue_delay_ms']:.2f}"
            row(seed, load, best, delay(ours), ratio, worst, f"{ours['drop_rate']:.2%}", f"{usual['drop_rate']:.2%}")


def change() -> None:
    """A learner that meets the change at slot 10,000, beside one that has had the new network from the start."""
    row("Change", "Slots 1,000 to 2,000 after it", "The 2,000 after those", "Fresh learner, same slots", "Settled")
    for name, shift in (
        ("light", {"load_factor": 2}),
        ("edge", {"backhaul_factor": 0.5}),
        ("interference", {"backhaul_factor": 0.5}),
    ):
        scenario = load_scenario(name)
        runs = [
            scenario.updated(seed=seed, changes=[shift | {"slot": at}]) for at in (10_000, 0) for seed in range(1, 11)
        ]
        results = run_many(runs)
        spans = ((0, 11_000, 12_000), (0, 12_000, 14_000), (10, 11_000, 12_000), (10, 2000, 22_000))
        means = (mean(result.mean_delay_ms(*span) for result in results[first : first + 10]) for first, *span in spans)
        row(f"{name}, {shift}", *(f"{value:.1f}" for value in means))


def load_curve(scenario: UplinkScenario, loads: Sequence[float]) -> None:
    policies = ("equal-share", "backpressure", "proportional-fair", "log-rule", "lookahead")
    row(f"Load on {scenario.name}", *policies, "lookahead over the best rule")
    for load in loads:
        figures = measure(scaled(scenario, load), named(*policies))
        delays = [each["mean_delay_ms"] for each in figures]
        row(load, *map(delay, figures), f"{delays[4] / min(delays[:4]):.2f}")


def shared() -> None:
    load_curve(load_scenario("shared-cell"), (0.2, 0.6, 1, 1.2, 1.4, 1.5))
    load_curve(load_scenario("faulty-cell"), (0.5, 1.5))
    load_curve(load_scenario("slow-cell"), (0.5, 1.3))


def replayed(capture: str) -> None:
    """`shared-cell` with a capture's packets, sped up until a load of 1 is the same mean rate."""
    scenario, trace = load_scenario("shared-cell"), read_packet_trace(capture)
    [group] = scenario.ues
    speed = group.traffic.packets_per_slot * 1e6 * trace.duration_s / trace.length_bytes.sum()
    ues = [group.model_dump() | {"traffic": {"kind": "trace", "file": capture, "speed": float(speed)}}]
    load_curve(scenario.updated(ues=ues), (0.2, 0.6, 1, 1.2, 1.4, 1.5))


def power() -> None:
    prices = (0, 5, 20, 80)
    row("power_price", "Delay on light, ms", "Power, mW")
    for price, figures in zip(
        prices, measure(load_scenario("light"), [{"power_price": p} for p in prices]), strict=True
    ):
        row(price, delay(figures), f"{figures['mean_power_mw']:.0f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (rivals, reference, random, change, shared, power)}
    for wanted in sys.argv[1:] or tables:
        print(f"\n{wanted}")
        name, *arguments = wanted.split("=", 1)
        (tables | {"replayed": replayed})[name](*arguments)
