"""`hetric-emulator gate`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hetric.cli.errors import printable
from hetric_emulator.cli.options import Address, Json, Policy, Scenarios, Seed, Slots, controller_at
from hetric_emulator.cli.output import check_writable, json_text, progress_bar


def gate(
    scenarios: Scenarios,
    max_mean_delay_ms: Annotated[float | None, Option(help="Over all packets.")] = None,
    max_p99_delay_ms: Annotated[float | None, Option(help="Over all packets.")] = None,
    max_worst_ue_delay_ms: Annotated[float | None, Option(help="The highest of the UEs' mean delays.")] = None,
    max_drop_rate: Annotated[float | None, Option(help="As a share: 0.001 is 0.1%.")] = None,
    max_mean_power_mw: Annotated[float | None, Option(help="For each cell.")] = None,
    max_settling_slots: Annotated[int | None, Option(help="After the start, and after each change.")] = None,
    policy: Policy = None,
    slots: Slots = None,
    seed: Seed = None,
    address: Address = None,
    junit: Annotated[Path | None, Option(help="Write the checks here as JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Run scenarios against thresholds. Exits with 0 if all hold, 1 if one does not, and 2 on an error."""
    from hetric.core.schema import parse
    from hetric_emulator.experiments.gate import Thresholds, Verdict, junit_xml
    from hetric_emulator.runs import run_scenario
    from hetric_emulator.scenarios import load_scenario

    limits = {
        "max_mean_delay_ms": max_mean_delay_ms,
        "max_p99_delay_ms": max_p99_delay_ms,
        "max_worst_ue_delay_ms": max_worst_ue_delay_ms,
        "max_drop_rate": max_drop_rate,
        "max_mean_power_mw": max_mean_power_mw,
        "max_settling_slots": max_settling_slots,
    }
    thresholds = parse(Thresholds, limits)
    chosen = [load_scenario(name).override(policy=policy, seed=seed, slots=slots) for name in scenarios]
    thresholds.require_use(chosen)
    check_writable(junit)
    verdicts = []
    with controller_at(address) as controller:
        for scenario in chosen:
            started_s = time.monotonic()
            with progress_bar(scenario.name, scenario.slots) as progress:
                result = run_scenario(scenario, controller, progress=progress)
            checks = list(thresholds.checks(result))
            verdicts.append(Verdict(printable(scenario.name), checks, time.monotonic() - started_s))
    if junit:
        junit.write_bytes(junit_xml(verdicts))
    passed = not any(verdict.failures for verdict in verdicts)
    named = [(verdict.name, check) for verdict in verdicts for check in verdict.checks]
    if as_json:
        records = [{"scenario": name, **check._asdict(), "passed": check.passed} for name, check in named]
        print(json_text({"passed": passed, "checks": records}))
    else:
        for name, check in named:
            print(f"{'pass' if check.passed else 'FAIL'}  {name}  {check.measure}: {check.text()}")
    raise Exit(0 if passed else 1)
