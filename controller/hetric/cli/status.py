"""`hetric status`."""

import json
import time
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hetric.cli.admin import AsJson
from hetric.cli.connection import connected
from hetric.cli.errors import printable
from hetric.core.errors import DeadlineExceeded, Unavailable
lazy from hetric.client.client import Client
lazy from hetric.core.status import NetworkInfo, PricingStatus, UplinkStatus

_UPLINK = ("uplink", "policy", "slots", "samples", "last slot", "UEs", "delay ms", "power mW", "error", "faults")
_PRICING = ("pricing", "policy", "slots", "samples", "last slot", "stations", "price", "revenue", "steady for")


def table(headings: tuple[str, ...], rows: list[tuple[object, ...]]) -> Table:
    """Cells are plain text, never markup. The first two columns are names and the rest figures."""
    columns = (Column(text, justify="left" if at < 2 else "right", overflow="fold") for at, text in enumerate(headings))
    shown = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        shown.add_row(*(Text(printable(str(cell))) for cell in row))
    return shown


def _ago(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.0f} s ago"


def _common(info: NetworkInfo, loop: str, state: UplinkStatus | PricingStatus) -> tuple[object, ...]:
    return info.name, info.settings[loop]["policy"], state.slots, state.samples, _ago(state.idle_s)


def _view(infos: list[NetworkInfo]) -> RenderableType:
    uplinks: list[tuple[object, ...]] = []
    markets: list[tuple[object, ...]] = []
    notes = [] if infos else ["No networks. Create one with `hetric apply FILE`."]
    for info in infos:
        if up := info.uplink:
            delay = "-" if up.delay_ms is None else f"{up.delay_ms:.1f}"
            error = f"{up.learner_error:.2f}" if up.samples and not up.slots_without_samples else "-"
            uplinks.append((*_common(info, "uplink", up), up.ues, delay, f"{up.power_mw:.0f}", error, up.policy_faults))
            if up.last_fault:
                notes.append(f"{info.name}: the policy last failed because {up.last_fault}")
        if (market := info.pricing) and info.price:
            price = f"{info.price.value:g}{' pinned' * info.price.pinned}"
            sums = (market.live_stations, price, f"{market.revenue:.3f}", f"{market.slots_since_change} slots")
            markets.append((*_common(info, "pricing", market), *sums))
        for loop, state, cure in (("uplink", up, "feedback"), ("pricing", market, "usable reports")):
            if state and (slots := state.slots_without_samples):
                notes.append(f"{info.name}: not learning: no {loop} sample in {slots} slots. Is it getting {cure}?")
        if info.problem:
            notes.append(f"{info.name}: not served: {info.problem}")
        elif not (info.uplink or info.pricing):
            notes.append(f"{info.name}: has neither an uplink nor a pricing section")
        if info.frozen:
            notes.append(f"{info.name}: learning is frozen")
    tables = (table(headings, rows) for headings, rows in ((_UPLINK, uplinks), (_PRICING, markets)) if rows)
    return Group(*tables, *(Text(printable(note)) for note in notes))


def _as_json(infos: list[NetworkInfo]) -> str:
    def plain(info: NetworkInfo) -> dict[str, Any]:
        return {**asdict(info), "price": info.price and info.price._asdict()}

    return json.dumps({"networks": [plain(info) for info in infos]})


@connected
def status(
    client: Client,
    name: Annotated[str | None, typer.Argument(metavar="[NETWORK]", help="Only this network.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Show it again each second until interrupted.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how the networks are doing."""
    console = Console()

    def show() -> None:
        infos = client.networks() if name is None else [client.get(name)]
        if as_json:
            print(_as_json(infos), flush=True)
            return
        if watch:
            console.clear()
        console.print(_view(infos))

    show()
    while watch:
        time.sleep(1)
        try:
            show()
        except (Unavailable, DeadlineExceeded) as error:
            typer.echo(printable(str(error)), err=True)
