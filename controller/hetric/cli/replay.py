"""`hetric replay`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from hetric.cli.admin import AsJson
from hetric.cli.status import table


def replay(
    file: Annotated[Path, typer.Argument(help="A recording from `hetric serve --record`.")],
    policy: Annotated[str | None, typer.Option(help="Ask this policy, from a cold start, instead.")] = None,
    network: Annotated[str | None, typer.Option(help="Only this network.")] = None,
    as_json: AsJson = False,
) -> None:
    """Feed recorded reports to a policy, and compare its answers with the live ones."""
    from hetric.service import replay as replaying

    comparisons = replaying.replay(file, policy, network)
    if as_json:
        print(json.dumps({"comparisons": [asdict(comparison) for comparison in comparisons]}))
        return
    for each in comparisons:
        rows: list[tuple[object, ...]] = [
            (each.network, f"mean {name}", f"{live:.6g}", f"{each.replayed[name]:.6g}")
            for name, live in each.live.items()
        ]
        rows.append((each.network, "same answers", each.calls, each.same_answers))
        Console().print(table((each.loop, "per call", "live", "replayed"), rows))
