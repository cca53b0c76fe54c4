"""Figures 3 to 6 of the uplink paper. Its text gives no axis ranges, so those are ours."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hetric.core.uplink.scheduler import UplinkScheduler
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.compare import Comparison, Entry
from hetric_emulator.experiments.report.charts import Chart, Line
from hetric_emulator.experiments.report.comparisons import learning_chart, power_chart, sweep_chart
from hetric_emulator.experiments.reproduce.findings import Claim, Findings
from hetric_emulator.runs import Result
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario

RATES = (2, 5, 8, 10)
BACKHAULS_MBPS = (20, 40, 80, 160, 320)
MACRO_UES = (1, 2, 3, 4, 5)
USUAL_RATE, LSPI_RATE = 8, 14
"""The second loads figure 6's smaller cells near their capacity, where LSPI does most."""
MARGIN = 1
"""In percent. A smaller saving may be luck, and upholds no claim."""

CLASSICAL = ("backpressure", "max-rate", "round-robin")
JOINT_ONLY, NO_LSPI = "olius, joint only", "olius, no LSPI"
COMPARED = ("olius", "average-cost-q", *CLASSICAL, "lookahead")
_VARIANTS = {JOINT_ONLY: {"policy": "olius", "local_detection": False}, NO_LSPI: {"policy": "olius", "lspi": False}}
_DELAY, _POWER = "mean_delay_ms", "mean_power_mw"

Sweep = Sequence[Comparison]


def paper_network(
    slots: int, rate: float = USUAL_RATE, macro_ues: int = 5, pico_ues: int = 5, backhaul_mbps: float = 80
) -> UplinkScenario:
    """The first half of a run is for learning, and the second is measured."""
    base = load_scenario("busy")
    assert isinstance(base, UplinkScenario)
    cells, ues = [], []
    for cell in base.uplink.cells:
        is_macro = cell.tier == "macro"
        cells.append(cell.model_dump() | {"backhaul_mbps": None if is_macro else backhaul_mbps})
        ues.append(
            {"cell": cell.name, "count": macro_ues if is_macro else pico_ues, "traffic": {"packets_per_slot": rate}}
        )
    return base.updated(slots=slots, warmup_slots=slots // 2, uplink={"cells": cells}, ues=ues)


class UplinkStudy:
    """Run `runs`, and pass their results to `findings`."""

    def __init__(self, slots: int, seeds: int) -> None:
        self._slots, self._seeds = slots, list(range(1, seeds + 1))
        self._lspi_network = paper_network(slots, LSPI_RATE, pico_ues=3)
        self._figures = [
            ([paper_network(slots, rate) for rate in RATES], (*COMPARED, JOINT_ONLY)),
            ([paper_network(slots, macro_ues=1, backhaul_mbps=mbps) for mbps in BACKHAULS_MBPS], COMPARED),
            ([paper_network(slots, macro_ues=count, pico_ues=1) for count in MACRO_UES], COMPARED),
            ([self._lspi_network], ("olius", NO_LSPI)),
        ]
        self.runs = [
            network.updated(seed=seed, uplink=_VARIANTS.get(label, {"policy": label}))
            for networks, labels in self._figures
            for network in networks
            for label in labels
            for seed in self._seeds
        ]

    def findings(self, results: Sequence[Result]) -> Findings:
        remaining, seeds = iter(results), self._seeds
        rates, backhauls, macros, (lspi,) = (
            [
                Comparison(network, [Entry(label, seeds, list(islice(remaining, len(seeds)))) for label in labels])
                for network in networks
            ]
            for networks, labels in self._figures
        )
        charts = [
            sweep_chart("Figure 3a. Delay against arrivals", "packets for each UE and slot", RATES, rates, _DELAY),
            power_chart(f"Figure 3b. Transmit power at {USUAL_RATE} packets a slot", rates[RATES.index(USUAL_RATE)]),
            sweep_chart("Figure 4. Delay against backhaul", "backhaul, Mb/s", BACKHAULS_MBPS, backhauls, _DELAY),
            sweep_chart("Figure 5. Delay against macro UEs", "macro UEs", MACRO_UES, macros, _DELAY),
            _value_chart(self._lspi_network.override(policy="olius")),
            learning_chart("Figure 6b. Delay with and without LSPI", lspi),
        ]
        method = (
            f"Means of {len(seeds)} seeds over the second half of {self._slots:,} slots, with 95% confidence bands. "
            f"Figures 4 and 5 have {USUAL_RATE} packets for each UE and slot, and figure 6 has {LSPI_RATE}. "
            "The paper's CSIT-only rule is max-rate. lookahead is not in the paper, and takes no part in its claims."
        )
        claims = [*_on_arrivals(rates), *_on_backhaul(backhauls), *_on_macro_ues(macros), _on_lspi(lspi)]
        return Findings("Uplink scheduling (Han and others)", method, claims, charts)


def _curve(sweep: Sweep, *policies: str, key: str = _DELAY) -> NDArray[np.float64]:
    """At each point, the lowest among `policies`."""
    return np.array([min(e.estimate(key).mean for e in point.entries if e.policy in policies) for point in sweep])


def _listed(values: Sequence[float] | NDArray[np.float64], decimals: int = 0) -> str:
    return ", ".join(f"{value:z.{decimals}f}" for value in values)


def _saving(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> NDArray[np.float64]:
    return 100 * (1 - ours / theirs)


def _on_arrivals(sweep: Sweep) -> Iterator[Claim]:
    for figure, key, what, unit in (("3a", _DELAY, "delay", "ms"), ("3b", _POWER, "power", "mW")):
        olius, best = _curve(sweep, "olius", key=key), _curve(sweep, *CLASSICAL, key=key)
        measured = f"{_listed(olius)} {unit} against the best rule's {_listed(best)}, at {_listed(RATES)} packets"
        yield Claim(
            figure,
            f"OLIUS has less {what} than the three classical rules",
            measured,
            bool((_saving(olius, best) > MARGIN).all()),
        )
    olius = _curve(sweep, "olius")
    saved = _saving(olius, _curve(sweep, "average-cost-q"))
    claim = "OLIUS has less delay than average-cost Q-learning"
    yield Claim("3a", claim, f"It saves {_listed(saved, 1)}% at those rates", bool((saved > MARGIN).all()))
    saved = _saving(olius, _curve(sweep, JOINT_ONLY))
    yield Claim("3a", "Local detection cuts delay", f"It saves {_listed(saved)}%", bool((saved > MARGIN).all()))
    measured = f"It saves {saved[0]:.0f}% at {RATES[0]} packets and {saved[-1]:.0f}% at {RATES[-1]}"
    yield Claim("3a", "Local detection helps most when arrivals are few", measured, bool(saved.argmax() == 0))


def _on_backhaul(sweep: Sweep) -> Iterator[Claim]:
    curves = {policy: _curve(sweep, policy) for policy in COMPARED[:-1]}
    changes = {policy: 100 * (curve[-1] / curve[0] - 1) for policy, curve in curves.items()}
    span = f"From {BACKHAULS_MBPS[0]} to {BACKHAULS_MBPS[-1]} Mb/s"
    measured = f"{span}: {', '.join(f'{policy} {change:+z.0f}%' for policy, change in changes.items())}"
    yield Claim("4", "More backhaul lowers every method's delay", measured, bool(max(changes.values()) < -MARGIN))
    saved = _saving(_curve(sweep, "olius"), _curve(sweep, *CLASSICAL))
    measured = f"It saves {_listed(saved)}% on the best rule, at {_listed(BACKHAULS_MBPS)} Mb/s"
    yield Claim("4", "OLIUS beats the classical rules at every capacity", measured, bool((saved > MARGIN).all()))
    measured = f"{saved[0]:.0f}% with the least backhaul and {saved[-1]:.0f}% with the most"
    yield Claim("4", "Its lead grows as the backhaul shrinks", measured, bool(saved[0] > saved[-1]))


def _on_macro_ues(sweep: Sweep) -> Iterator[Claim]:
    ends = {policy: _curve(sweep, policy)[[0, -1]] for policy in COMPARED[:-1]}

    def measured(policies: Sequence[str]) -> str:
        return ", ".join(f"{policy} {ends[policy][0]:.0f} to {ends[policy][1]:.0f} ms" for policy in policies)

    learners, span = ("olius", "average-cost-q"), f"From {MACRO_UES[0]} to {MACRO_UES[-1]} macro UEs"
    steady = all(ends[policy][1] <= 1.1 * ends[policy][0] for policy in learners)
    claim = "The learners' delay hardly changes with more macro UEs (taken as within 10%)"
    yield Claim("5", claim, f"{span}: {measured(learners)}", bool(steady))
    growth = {policy: last - first for policy, (first, last) in ends.items()}
    faster = min(growth[policy] for policy in CLASSICAL) > max(growth[policy] for policy in learners)
    yield Claim("5", "The classical rules' delay grows more", measured(CLASSICAL), bool(faster))


def _on_lspi(comparison: Comparison) -> Claim:
    after, before = _curve([comparison], "olius"), _curve([comparison], NO_LSPI)
    saved = _saving(after, before)[0]
    measured = f"{before[0]:.1f} ms without it and {after[0]:.1f} ms with it, a saving of {saved:z.1f}%"
    return Claim("6", "LSPI cuts delay by over 50%", measured, bool(saved > 50))


def _value_chart(scenario: UplinkScenario) -> Chart:
    """Each UE's table and LSPI weight, read from the learner as it runs."""
    radio, scheduler = EmulatedRadio(scenario), UplinkScheduler(scenario.uplink, scenario.seed)
    backlog_bytes = 25 * scenario.uplink.packet_bytes
    slots, values = [], []
    while (report := radio.observe()) is not None:
        radio.apply(scheduler.schedule(report))
        if report.slot % max(scenario.slots // 200, 1) == 0:
            learned = scheduler.save()
            tables = learned["policy.tables"]
            column = backlog_bytes * (tables.shape[1] - 1) // scenario.uplink.buffer_bytes
            slots.append(report.slot)
            values.append(tables[:, column] * learned["policy.weights"] / scenario.uplink.packet_bytes)
    lines = [Line(label, slots, np.array(values)[:, row]) for label, row in (("a macro UE", 0), ("a pico UE", -1))]
    return Chart("Figure 6a. A UE's weighted cost of 25 queued packets", "slot", "packet-slots", lines)
