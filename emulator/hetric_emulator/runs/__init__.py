"""Runs scenarios of either kind: one, or many across cores or a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import closing
from os import PathLike

from hetric.service.api import ControllerApi
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.run import run_pricing
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.runs.joint import JointResult, run_joint
from hetric_emulator.runs.pools import finish_each
from hetric_emulator.runs.saved import SavedRuns
from hetric_emulator.world.scenario import UplinkScenario

Scenario = UplinkScenario | PricingScenario
Result = UplinkResult | JointResult | PricingResult
Progress = Callable[[int], None]


def run_scenario(
    scenario: Scenario,
    controller: ControllerApi | None = None,
    *,
    network: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """In lockstep, on `controller` or on a new one in this process."""
    if isinstance(scenario, PricingScenario):
        return run_pricing(scenario, controller, network=network, progress=progress)
    if isinstance(scenario, JointScenario):
        return run_joint(scenario, controller, network=network, progress=progress)
    return run_uplink(scenario, controller, network=network, progress=progress)


def run_many(
    scenarios: Sequence[Scenario],
    *,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress | None = None,
    resume: str | PathLike[str] | None = None,
) -> list[Result]:
    """Each on a controller of its own. Results are in the order given, and the same wherever they ran.

    `jobs` is the number of processes, by default one a core; 1 stays in this process. `progress` is told how many runs
    are done. `resume` is a folder that keeps each result as it comes, and whose results are not run again.
    """
    saved = None if resume is None else SavedRuns(resume, Result)
    results = {at: found for at, each in enumerate(scenarios) if saved and (found := saved.load(each)) is not None}
    missing = {at: scenario for at, scenario in enumerate(scenarios) if at not in results}
    with closing(finish_each(run_scenario, missing, jobs, dask)) as finished:
        for at, result in finished:
            results[at] = result
            if saved:
                saved.save(scenarios[at], results[at])
            if progress:
                progress(len(results))
    return [results[at] for at in range(len(scenarios))]
