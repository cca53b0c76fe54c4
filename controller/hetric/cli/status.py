"""`hetric status`."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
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
lazy from hetric.core.uplink.stats import FlowInfo

_UPLINK = ("uplink", "policy", "slots", "samples", "idle", "UEs", "delay ms", "power mW", "error", "faults")
_5G = ("5G uplink", "", "rhythms", "pre-grants", "padding", "deadline misses", "late", "shed flows")
_PRICING = ("pricing", "policy", "slots", "samples", "idle", "stations", "price", "revenue", "steady for")
_FLOWS = ("cell", "kind", "UE", "group", "period ms", "frame bytes", "kbit/s", "deadline ms", "misses")

Row = tuple[object, ...]


def table(headings: tuple[str, ...], rows: list[tuple[object, ...]]) -> Table:
    """Cells are plain text, never markup. The first two columns are names and the rest figures."""
    columns = (Column(text, justify="left" if at < 2 else "right", overflow="fold") for at, text in enumerate(headings))
    shown = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        shown.add_row(*(Text(printable(str(cell))) for cell in row))
    return shown


def _seconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.0f} s"


def _common(info: NetworkInfo, loop: str, state: UplinkStatus | PricingStatus) -> Row:
    return info.name, info.settings[loop]["policy"], state.slots, state.samples, _seconds(state.idle_s)


def _rows(info: NetworkInfo) -> Iterator[tuple[tuple[str, ...], Row]]:
    """Each with the headings of its table."""
    if up := info.uplink:
        delay = "-" if up.delay_ms is None else f"{up.delay_ms:.1f}"
        error = f"{up.learner_error:.2f}" if up.samples and not up.slots_without_samples else "-"
        yield _UPLINK, (*_common(info, "uplink", up), up.ues, delay, f"{up.power_mw:.0f}", error, up.policy_faults)
        if flows := up.flow_status:
            late = f"{flows.deadline_misses / flows.deadline_frames:.2%}" if flows.deadline_frames else "-"
            figures = (flows.pre_grants, f"{flows.padding_share:.1%}", flows.deadline_misses, late, flows.shed_flows)
            yield _5G, (info.name, "", flows.rhythms, *figures)
    if (market := info.pricing) and info.price:
        price = f"{info.price.value:g}{' pinned' * info.price.pinned}"
        sums = (market.live_stations, price, f"{market.revenue:.3f}", f"{market.slots_since_change} slots")
        yield _PRICING, (*_common(info, "pricing", market), *sums)


def _notes(info: NetworkInfo) -> Iterator[str]:
    if info.uplink and info.uplink.last_fault:
        yield f"the policy last failed because {info.uplink.last_fault}"
    for loop, state, cure in (("uplink", info.uplink, "feedback"), ("pricing", info.pricing, "usable reports")):
        if state and (slots := state.slots_without_samples):
            yield f"not learning: no {loop} sample in {slots} slots. Is it getting {cure}?"
    if info.problem:
        yield f"not served: {info.problem}"
    elif not (info.uplink or info.pricing):
        yield "has neither an uplink nor a pricing section"
    if info.frozen:
        yield "learning is frozen"


def _flow_row(flow: FlowInfo) -> Row:
    periods = ", ".join(f"{period_ms:.2f}" for period_ms in flow.periods_ms) or "-"
    sizes = ", ".join(f"{size_bytes:.0f}" for size_bytes in flow.frame_bytes) or "-"
    deadline = ("-", "-") if flow.deadline_ms is None else (f"{flow.deadline_ms:g}", flow.deadline_misses)
    return flow.cell, flow.kind, flow.ue_id, flow.group, periods, sizes, f"{flow.rate_kbps:.0f}", *deadline


def _view(infos: list[NetworkInfo], flows: bool) -> RenderableType:
    if not infos:
        return Text("No networks. Create one with `hetric apply FILE`.")
    rows: dict[tuple[str, ...], list[Row]] = {_UPLINK: [], _5G: [], _PRICING: []}
    for headings, row in chain.from_iterable(map(_rows, infos)):
        rows[headings].append(row)
    parts: list[RenderableType] = [table(headings, its_rows) for headings, its_rows in rows.items() if its_rows]
    parts += [Text(printable(f"{info.name}: {note}")) for info in infos for note in _notes(info)]
    for info in infos:
        if flows and info.flows:
            parts += ["", Text(printable(f"Flows of {info.name}:")), table(_FLOWS, list(map(_flow_row, info.flows)))]
        elif flows and info.uplink:
            cause = "none has had data yet" if info.uplink.flow_status else "they are followed only in a 5G uplink"
            parts.append(Text(printable(f"{info.name}: no flows; {cause}")))
    return Group(*parts)


def _as_json(infos: list[NetworkInfo]) -> str:
    def plain(info: NetworkInfo) -> dict[str, Any]:
        return {**asdict(info), "price": info.price and info.price._asdict()}

    return json.dumps({"networks": [plain(info) for info in infos]})


@connected
def status(
    client: Client,
    name: Annotated[str | None, typer.Argument(metavar="[NETWORK]", help="Only this network.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Show it again each second until interrupted.")] = False,
    flows: Annotated[bool, typer.Option("--flows", help="List a 5G uplink's flows and their periods.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how the networks are doing."""
    console = Console(width=1000)  # A narrow terminal wraps whole lines, which is better than a number cut in two.

    def show() -> None:
        infos = client.networks() if name is None else [client.get(name, flows=flows)]
        if flows and name is None:
            infos = [client.get(info.name, flows=True) if info.uplink else info for info in infos]
        if as_json:
            print(_as_json(infos), flush=True)
            return
        if watch:
            console.clear()
        console.print(_view(infos, flows))

    show()
    while watch:
        time.sleep(1)
        try:
            show()
        except (Unavailable, DeadlineExceeded) as error:
            typer.echo(printable(str(error)), err=True)
