"""`hetric-emulator gnb`."""

import signal
import sys
import time
from contextlib import closing
from enum import StrEnum
from typing import Annotated, Protocol

import typer
from typer import Argument, Option

from hetric.bridges import needs_extra
from hetric.core.errors import InvalidArgument
from hetric_emulator.cli.options import Json, Seed
from hetric_emulator.cli.output import json_text, print_fields
lazy from hetric_emulator.gnb.cell import EmulatedCell

app = typer.Typer(help="Stand in for a real gNB, so that a bridge can be tried with no radio.", no_args_is_help=True)

Scenario = Annotated[
    str | None, Option(metavar="FILE", help="A one-cell uplink scenario. By default, four bursty UEs.")
]
Seconds = Annotated[float | None, Option(help="Stop after this long on the wall clock. By default, when interrupted.")]
Slowdown = Annotated[float, Option(help="How many times slower than real time to run.")]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault",
        metavar="NAME=VALUE",
        help="frame_loss=SHARE, impossible_metrics=SHARE, attach_after_ms=MS, id_change_ms=MS, restart_every_ms=MS, "
        "silent_after_ms=MS or ignore_control=true. May be repeated.",
    ),
]


class _Dialect(StrEnum):
    FORK = "25.10"
    V2 = "v2"


class _Server(Protocol):
    messages: int

    def step(self) -> int: ...
    def close(self) -> None: ...


@app.command()
def srsran(
    address: Annotated[str, Argument(help="Where to listen.")] = "ws://127.0.0.1:8001",
    report_period_ms: Annotated[int, Option(min=1, max=10_000, help="The gNB's du_report_period.")] = 20,
    slices: Annotated[int, Option(min=1, max=16, help="Slices, with SDs from 1. UEs are dealt to them in turn.")] = 2,
    enable_json: Annotated[bool, Option(help="The gNB's metrics.enable_json.")] = True,
    scenario: Scenario = None,
    seed: Seed = None,
    fault: Faults = None,
    slowdown: Slowdown = 1,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """Stock srsRAN 25.10's WebSocket."""
    needs_extra("srsran")
    from hetric_emulator.gnb.srsran import SrsranGnb
    from hetric_emulator.gnb.srsran_server import SrsranServer

    cell = _cell(scenario, seed, fault, slowdown, seconds, slices=slices)
    server = SrsranServer(SrsranGnb(cell, report_period_ms, enable_json), address)
    _serve(server, server.address, cell, slowdown, seconds, as_json)


@app.command()
def edgeric(
    address: Annotated[str | None, Argument(help="Where to publish. By default, where the real gNB does.")] = None,
    weights: Annotated[str | None, Option(metavar="ADDRESS", help="Where to look for weights.")] = None,
    dialect: Annotated[_Dialect, Option(help="The srsRAN 25.10 fork, or EdgeRIC-on-5G v2.")] = _Dialect.FORK,
    pf_sched: Annotated[
        bool | None, Option(help="Run pf_sched in place of the default policy. v2 does unless told not to.")
    ] = None,
    scenario: Scenario = None,
    seed: Seed = None,
    fault: Faults = None,
    slowdown: Slowdown = 4,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """EdgeRIC's ZeroMQ sockets."""
    needs_extra("edgeric")
    from hetric.bridges.config import FORK_ADDRESS, V2_ADDRESS, EdgericConfig
    from hetric.bridges.edgeric.frames import Dialect
    from hetric_emulator.gnb.edgeric import EdgericGnb
    from hetric_emulator.gnb.edgeric_server import EdgericServer

    address = address or (FORK_ADDRESS if dialect is _Dialect.FORK else V2_ADDRESS)
    weights = EdgericConfig(address=address, weights_address=weights).control_address
    cell = _cell(
        scenario, seed, fault, slowdown, seconds, pf_sched=dialect is _Dialect.V2 if pf_sched is None else pf_sched
    )
    server = EdgericServer(EdgericGnb(cell, Dialect(dialect)), address, weights)
    _serve(server, address, cell, slowdown, seconds, as_json)


def _cell(
    scenario: str | None,
    seed: int | None,
    faults: list[str] | None,
    slowdown: float,
    seconds: float | None,
    slices: int = 1,
    pf_sched: bool = False,
) -> EmulatedCell:
    from hetric.core.schema import parse
    from hetric_emulator.gnb.cell import EmulatedCell, gnb_scenario
    from hetric_emulator.gnb.faults import GnbFaults

    if not 0 <= slowdown <= 1000:
        raise InvalidArgument("--slowdown: must be from 0 to 1000")
    if seconds is not None and not seconds > 0:
        raise InvalidArgument("--seconds: must be above 0")
    stated = parse(GnbFaults, dict(each.partition("=")[::2] for each in faults or ()))
    loaded = gnb_scenario(scenario, seed)
    rehearsal = EmulatedCell(loaded)  # Compiles the kernels before anybody is listening.
    for _ in rehearsal.pattern:
        rehearsal.begin_slot()
        rehearsal.schedule()
    return EmulatedCell(loaded, stated, slices=slices, pf_sched=pf_sched)


def _serve(
    server: _Server, address: str, cell: EmulatedCell, slowdown: float, seconds: float | None, as_json: bool
) -> None:
    stopped: list[int] = []
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: stopped.append(number))
    print(f"The emulated gNB is at {address}", file=sys.stderr)
    start_s = due_s = time.monotonic()
    with closing(server):
        while not (stopped or cell.ended) and (seconds is None or due_s - start_s < seconds):
            server.step()
            # A late slot is not made up for: a burst of frames would leave a bridge no time to answer any.
            due_s = max(due_s + cell.slot_ms * slowdown / 1000, time.monotonic())
            time.sleep(max(due_s - time.monotonic(), 0))
    summary = {**cell.summary(), "messages": server.messages}
    if as_json:
        print(json_text(summary))
    else:
        print_fields(summary)
