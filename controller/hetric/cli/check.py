"""`hetric check`."""

from typing import Annotated

import typer

from hetric.cli.admin import NetworkFiles
from hetric.cli.errors import printable
from hetric.core.limits import MAX_LEARNER_BYTES


def check(
    files: NetworkFiles,
    max_learner_mib: Annotated[int, typer.Option(min=1, help="As for serve.")] = MAX_LEARNER_BYTES // 2**20,
) -> None:
    """Say whether `serve` would accept these network files together. It needs no server and changes nothing."""
    from hetric.cli.network_files import read_networks

    networks = read_networks(files)
    from hetric.service.controller import Controller

    with Controller(memory_limit_bytes=max_learner_mib * 2**20) as controller:
        for name, config in networks.items():
            controller.declare(name, config)
    for name in networks:
        print(printable(f"{name}: valid"))
