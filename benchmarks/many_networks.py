"""Times one server that has many networks of 20 UEs, each with 20 ms slots, with scrapes and checkpoints on.

The gRPC rows need `make -C examples/cpp round-trips`.
"""

import argparse
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import c_lane
import numpy as np
import workloads
from servers import CPP_TIMER, Running, hetric_server, scraping, time_from_cpp
from tables import row

import hetric

PACE_S = 0.02
WARM_UP = 50


def local(server: Running, names: Sequence[str], config: hetric.NetworkConfig, reports: list[hetric.SlotReport]):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        library = c_lane.build(Path(folder))
        lanes = [stack.enter_context(closing(c_lane.CLane(library, server.socket, name, config))) for name in names]
        return c_lane.CLane.time_together(lanes, c_lane.CLane.prepare(reports), PACE_S)[WARM_UP:]


def grpc(server: Running, names: Sequence[str], config: hetric.NetworkConfig, reports: list[hetric.SlotReport]):
    """A process for each network. They start one after another, so the ends of each run are left out."""
    with hetric.Client(server.address) as client, ThreadPoolExecutor(len(names)) as pool:
        leases = [client.acquire_lease(client.configure(name, config).name, hetric.Loop.UPLINK)[0] for name in names]
        requests = [workloads.requests(lease, reports) for lease in leases]
        timed = pool.map(partial(time_from_cpp, server.address, pace_s=PACE_S), requests)
        return np.array(list(timed))[:, WARM_UP:-WARM_UP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[64, 128], help="Numbers of networks.")
    parser.add_argument("--transport", choices=["local", "grpc"], help="By default, both.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--slots", type=int, default=600)
    options = parser.parse_args()
    scenario = workloads.hetnet(4, 5, options.seed)
    reports = workloads.reports(scenario, 2 * WARM_UP + options.slots)
    row("Transport", "Networks", "Median, ms", "99th percentile, ms", "Over 20 ms")
    for transport in (local, grpc) if CPP_TIMER.exists() else (local,):
        for count in options.counts if options.transport in (None, transport.__name__) else ():
            with tempfile.TemporaryDirectory() as folder, hetric_server(Path(folder)) as server, scraping(server):
                spent_ms = transport(server, list(map(str, range(count))), scenario.network(), reports) / 1e3
            row(transport.__name__, count, *np.percentile(spent_ms, (50, 99)), f"{np.mean(spent_ms > 20):.1%}")


if __name__ == "__main__":
    main()
