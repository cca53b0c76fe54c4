"""`hetric-emulator gate`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hetric.cli.errors import printable
from hetric.core.errors import InvalidArgument
from hetric_emulator.cli.options import (
    Address,
    Json,
    Policy,
    Scenarios,
    Seed,
    Settings,
    Slots,
    chosen_scenario,
    controller_at,
)
from hetric_emulator.cli.output import check_writable, json_text, progress_bar


def _by_class(limits: list[str]) -> dict[str, dict[str, str]]:
    classes: dict[str, dict[str, str]] = {}
    for text in limits:
        key, _, value = text.rpartition("=")
        label, _, name = key.rpartition(".")
        if not label:
            raise InvalidArgument(f"--limit: should be like control.max-late-share=0.01, got {text!r}")
        classes.setdefault(label.strip(), {})[name.strip().replace("-", "_")] = value.strip()
    return classes


def gate(
    scenarios: Scenarios,
    max_mean_delay_ms: Annotated[float | None, Option(help="Over all packets.")] = None,
    max_p99_delay_ms: Annotated[float | None, Option(help="Over all packets.")] = None,
    max_worst_ue_delay_ms: Annotated[float | None, Option(help="The highest of the UEs' mean delays.")] = None,
    max_drop_rate: Annotated[float | None, Option(help="As a share: 0.001 is 0.1%.")] = None,
    max_mean_power_mw: Annotated[float | None, Option(help="For each cell.")] = None,
    max_settling_slots: Annotated[int | None, Option(help="After the start, and after each change.")] = None,
    max_late_share: Annotated[float | None, Option(help="Of the packets that have a deadline.")] = None,
    min_satisfied_share: Annotated[float | None, Option(help="Of UEs with deadlines: those 99% on time.")] = None,
    min_throughput_mbps: Annotated[float | None, Option(help="Of all flows together.")] = None,
    max_padding_share: Annotated[float | None, Option(help="Of the uplink's resource blocks.")] = None,
    max_grants_per_s: Annotated[float | None, Option(help="To all UEs together.")] = None,
    max_policy_faults: Annotated[int | None, Option(help="Slots in which the policy failed. By default 0.")] = None,
    max_starved_ues: Annotated[int | None, Option(help="UEs that had data and delivered none. By default 0.")] = None,
    limit: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS.NAME=VALUE", help="A limit on one class, such as control.max-late-share=0.01. Repeat it."
        ),
    ] = None,
    each_ue: Annotated[
        bool, Option("--each-ue", help="Hold every UE to the limits, and not only their total.")
    ] = False,
    policy: Policy = None,
    slots: Slots = None,
    seed: Seed = None,
    settings: Settings = None,
    address: Address = None,
    junit: Annotated[Path | None, Option(help="Write the checks here as JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Run scenarios against thresholds. Exits with 0 if all hold, 1 if one does not, and 2 on an error."""
    from hetric.core.schema import parse
    from hetric_emulator.experiments.gate import Thresholds, Verdict, junit_xml
    from hetric_emulator.runs import run_scenario

    limits = {
        "max_mean_delay_ms": max_mean_delay_ms,
        "max_p99_delay_ms": max_p99_delay_ms,
        "max_worst_ue_delay_ms": max_worst_ue_delay_ms,
        "max_drop_rate": max_drop_rate,
        "max_mean_power_mw": max_mean_power_mw,
        "max_settling_slots": max_settling_slots,
        "max_late_share": max_late_share,
        "min_satisfied_share": min_satisfied_share,
        "min_throughput_mbps": min_throughput_mbps,
        "max_padding_share": max_padding_share,
        "max_grants_per_s": max_grants_per_s,
        "max_policy_faults": max_policy_faults,
        "max_starved_ues": max_starved_ues,
    }
    thresholds = parse(Thresholds, limits | {"classes": _by_class(limit or []), "each_ue": each_ue})
    chosen = [chosen_scenario(name, settings).override(policy=policy, seed=seed, slots=slots) for name in scenarios]
    thresholds.require_use(chosen)
    check_writable(junit)
    verdicts = []
    with controller_at(address) as controller:
        for scenario in chosen:
            started_s = time.monotonic()
            with progress_bar(scenario.name, scenario.slots) as progress:
                result = run_scenario(scenario, controller, progress=progress)
            checks = [
                c._replace(measure=printable(c.measure), note=printable(c.note)) for c in thresholds.checks(result)
            ]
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
