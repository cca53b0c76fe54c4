"""Times a decision through every interface, beside a bare grpcio echo that takes the same messages.

Usage: python benchmarks/round_trip.py [--seed N] [--slots N] [local] [stream] [cpp] [unary] [pricing] [embedded]

The `cpp` table needs `make -C examples/cpp round-trips`.
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import grpc
import numpy as np
import workloads
from servers import CPP_TIMER, Running, echo_server, hetric_server, scraping, time_from_cpp
from tables import row

import hetric
from hetric.core.leases import Loop
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire import codec
from hetric_emulator.cells.paper.radio import EmulatedRadio
from hetric_emulator.world.scenario import UplinkScenario

PACE_S = 1e-3
WARM_UP, BLOCK = 500, 50

Call = Callable[[Any], object]


def paced(*lanes: tuple[Call, Sequence[Any]]) -> list[np.ndarray]:
    """Microseconds for each call, one a millisecond. The lanes take turns by blocks, so all meet the same noise."""
    times: list[list[float]] = [[] for _ in lanes]
    gc.collect()
    gc.freeze()
    for first in range(0, len(lanes[0][1]), BLOCK):
        for (call, inputs), spent in zip(lanes, times, strict=True):
            for item in inputs[first : first + BLOCK]:
                started = time.perf_counter()
                call(item)
                spent.append(time.perf_counter() - started)
                time.sleep(max(started + PACE_S - time.perf_counter(), 0))
    return [np.array(spent[WARM_UP:]) * 1e6 for spent in times]


@contextmanager
def stream(stub: ControllerServiceStub) -> Iterator[Call]:
    requests: SimpleQueue[Any] = SimpleQueue()
    replies = stub.ScheduleStream(iter(requests.get, None))

    def exchange(request: pb.ScheduleStreamRequest) -> None:
        requests.put(request)
        assert next(replies).HasField("response")

    yield exchange
    requests.put(None)


def compare(label: str, echo: np.ndarray, ours: np.ndarray) -> None:
    (echo_median, echo_tail), (median, tail) = np.percentile(echo, (50, 99)), np.percentile(ours, (50, 99))
    missed = f"{(ours > PACE_S * 1e6).mean():.1%}"
    row(label, round(echo_median), round(median), median / echo_median, tail / echo_tail, missed)


class Bench:
    def __init__(self, server: Running, echo_address: str, seed: int, slots: int) -> None:
        self.addresses, self.seed, self.slots = (echo_address, server.address), seed, WARM_UP + slots
        self.client, self.local_client = hetric.Client(server.address), hetric.Client(f"local:{server.socket}")
        self.stubs = [ControllerServiceStub(grpc.insecure_channel(each)) for each in self.addresses]

    @contextmanager
    def lease(self, config: Any, loop: Loop) -> Iterator[str]:
        self.client.configure("timed", config)
        yield self.client.acquire_lease("timed", loop)[0]
        self.client.delete("timed")

    @contextmanager
    def requests(self, scenario: UplinkScenario) -> Iterator[list[pb.ScheduleStreamRequest]]:
        with self.lease(scenario.network(), Loop.UPLINK) as lease:
            yield workloads.requests(lease, workloads.reports(scenario, self.slots))

    def stream(self) -> None:
        for label, scenario in workloads.sizes(self.seed).items():
            with self.requests(scenario) as requests, stream(self.stubs[0]) as echo, stream(self.stubs[1]) as ours:
                compare(f"Stream, Python client, {label}", *paced((echo, requests), (ours, requests)))

    def local(self) -> None:
        """Unlike the echo's lane, this one includes the client's work to write each request and read its reply."""
        for label, scenario in workloads.sizes(self.seed).items():
            reports = workloads.reports(scenario, self.slots)
            self.client.configure("timed", scenario.network())
            with self.local_client.uplink("timed") as session, stream(self.stubs[0]) as echo:
                lanes = ((echo, workloads.requests("lease", reports)), (session.submit, reports))
                compare(f"Local, Python client, {label}", *paced(*lanes))
            self.client.delete("timed")

    def cpp(self) -> None:
        if not CPP_TIMER.exists():
            return
        for label, scenario in workloads.sizes(self.seed).items():
            with self.requests(scenario) as requests:
                times: list[list[float]] = [[], []]
                for first in range(0, self.slots, WARM_UP):
                    for address, spent in zip(self.addresses, times, strict=True):
                        spent += time_from_cpp(address, requests[first : first + WARM_UP], PACE_S)
                compare(f"Stream, C++ client, {label}", *(np.array(spent[WARM_UP:]) for spent in times))

    def unary(self) -> None:
        for label, scenario in list(workloads.sizes(self.seed).items())[:3]:
            with self.requests(scenario) as requests:
                bare = [request.request for request in requests]
                compare(f"Unary Schedule, {label}", *paced(*((stub.Schedule, bare) for stub in self.stubs)))

    def pricing(self) -> None:
        for stations in (10, 200):
            config, feedback = workloads.pricing_reports(stations, self.seed, self.slots)
            with self.lease(config, Loop.PRICING) as lease:
                requests = [pb.ReportFeedbackRequest(lease=lease) for _ in feedback]
                for request, item in zip(requests, feedback, strict=True):
                    codec.put_pricing_feedback(request.pricing, item)
                lanes = ((stub.ReportFeedback, requests) for stub in self.stubs)
                compare(f"Pricing ReportFeedback, {stations} stations", *paced(*lanes))

    def embedded(self) -> None:
        for label, scenario in workloads.sizes(self.seed).items():
            with hetric.Controller() as controller, self.requests(scenario) as requests, stream(self.stubs[0]) as echo:
                for name in ("alone", "emulated"):
                    controller.configure(name, scenario.network())
                session, radio = controller.uplink("alone"), EmulatedRadio(scenario.override(slots=self.slots))
                loop = hetric.ControlLoop(radio, lambda: controller.uplink("emulated"))
                echoed, alone, emulated = paced(
                    (echo, requests),
                    (lambda report, s=session: (s.submit(report), s.settle()), workloads.reports(scenario, self.slots)),
                    (lambda _, loop=loop: loop.step(), requests),
                )
            compare(f"In process, deciding and learning, {label}", echoed, alone)
            compare(f"A whole emulated slot, {label}", echoed, emulated)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["local", "stream", "cpp", "unary", "pricing", "embedded"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--slots", type=int, default=3000)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        hetric_server(Path(folder), "--checkpoint-s", "1") as server,
        echo_server(Path(folder)) as echo,
        scraping(server),
    ):
        bench = Bench(server, echo.address, options.seed, options.slots)
        row("Interface", "Echo, µs", "hetric, µs", "Ratio of medians", "Of 99th percentiles", "Over 1 ms")
        for table in options.tables:
            getattr(bench, table)()


if __name__ == "__main__":
    main()
