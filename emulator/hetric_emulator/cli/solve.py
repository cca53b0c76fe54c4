"""`hetric-emulator solve`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from hetric.core.errors import InvalidArgument
from hetric_emulator.cli.options import Json, Scenario, Seed
from hetric_emulator.cli.output import json_text, print_table
from hetric_emulator.experiments.figures import figure_text
lazy from hetric_emulator.pricing.solver import Equilibrium, PriceOutcome, Solution

SHOWN_STATIONS = 10


def _bracket(low: float, high: float) -> str:
    return f"{low:.6f}" if low == high else f"{low:.6f} to {high:.6f}"


def _play(equilibrium: Equilibrium) -> str:
    shown = figure_text(equilibrium.fractions[:SHOWN_STATIONS])
    more = ", ..." if len(equilibrium.fractions) > SHOWN_STATIONS else ""
    return f"{'mixed, with mean ' if equilibrium.policies else ''}fractions {shown}{more}"


def _row(outcome: PriceOutcome) -> list[str]:
    pure, mixed = outcome.pure_equilibria, outcome.mixed_equilibria
    if not outcome.all_pure_listed:
        found = f"{len(pure)} pure found before the search met its limit"
    elif len(pure) == 1 and not mixed:
        found = f"one pure: {_play(pure[0])}"
    else:
        found = f"{len(pure) or 'no'} pure" + (f", {len(mixed)} mixed" if mixed else "")
    return [f"{outcome.price:g}", found, _bracket(*outcome.revenue_bracket)]


def _verdict(solution: Solution) -> list[str]:
    best, worst = solution.best_case, solution.worst_case
    lines = [f"Stackelberg price {solution.price:g}, revenue {_bracket(*solution.revenue_bracket)}"]
    if best is None:
        return [
            *lines,
            "No pure equilibrium was found at that price. It has the best revenue that the leader is sure of.",
        ]
    cases = {"Equilibrium": best} if best == worst else {"Leader's best case": best, "Leader's worst case": worst}
    for label, case in cases.items():
        text = f"price {case.price:g}, revenue {case.revenue:.6f}, {_play(case)}" if case else "not among those listed"
        lines.append(f"{label}: {text}")
    return lines


def solve(
    scenario: Scenario,
    seed: Seed = None,
    slot: Annotated[int, Option(min=0, help="Solve the game as it stands in this slot, after any changes.")] = 0,
    as_json: Json = False,
) -> None:
    """Find a pricing scenario's equilibria at each price, and the Stackelberg price with its revenue bracket."""
    from hetric_emulator.pricing import solver
    from hetric_emulator.pricing.scenario import PricingScenario
    from hetric_emulator.scenarios import load_scenario

    loaded = load_scenario(scenario)
    if not isinstance(loaded, PricingScenario):
        raise InvalidArgument(
            f"scenario: {scenario!r} has no pricing section with known gains, so there is no game to solve"
        )
    if slot >= loaded.slots:
        raise InvalidArgument(f"slot: the scenario's last slot is {loaded.slots - 1}")
    loaded = loaded.override(seed=seed)
    phase = next(phase for phase in loaded.phases() if slot < phase.stop)
    solution, names = solver.solve(phase.game), loaded.config().names
    if as_json:
        print(json_text({"stations": [names[row] for row in phase.rows], **asdict(solution)}))
    else:
        print_table(loaded.name, ["price", "equilibria", "revenue"], map(_row, solution.per_price), text_columns=2)
        print("\n".join(_verdict(solution)))
