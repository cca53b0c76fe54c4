"""What ten times the job costs in time and memory, and what a server and the commands cost to start.

Usage: python benchmarks/scaling.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import dpkt
import numpy as np
import workloads
from pricing import random_game
from prometheus_client import CollectorRegistry, generate_latest
from servers import hetric_server
from tables import row

import hetric
from hetric.core.pricing.market import Market
from hetric.metrics import ControllerCollector
from hetric_emulator.compare import Experiment
from hetric_emulator.pricing.solver import solve
from hetric_emulator.scenarios import load_scenario
from hetric_emulator.world.scenario import UplinkScenario
from hetric_emulator.world.traces import read_channel_trace, read_packet_trace

SLOTS = 300
FOLDER = tempfile.TemporaryDirectory()

Job = Callable[[], object]


def train(controller: hetric.Controller, name: str, scenario: UplinkScenario, reports: list) -> None:
    controller.configure(name, scenario.network())
    with controller.uplink(name) as session:
        for report in reports:
            session.submit(report)


def schedule(scenario: UplinkScenario, networks: int = 1) -> Job:
    reports = workloads.reports(scenario, SLOTS)

    def job() -> None:
        controller = hetric.Controller()
        for number in range(networks):
            train(controller, str(number), scenario, reports)

    return job


def trained(ues: int, networks: int = 1, state_dir: str | None = None) -> hetric.Controller:
    scenario, controller = workloads.hetnet(10, ues // 10), hetric.Controller(state_dir)
    reports = workloads.reports(scenario, 50)
    for number in range(networks):
        train(controller, str(number), scenario, reports)
    return controller


def checkpoint(ues: int) -> Job:
    controller = trained(ues, state_dir=tempfile.mkdtemp(dir=FOLDER.name))
    session = controller.uplink("0")
    return lambda: (session.feedback(hetric.UplinkFeedback(0)), controller.checkpoint())


def export(ues: int) -> Job:
    return partial(trained(ues).export_network, "0")


def restore(ues: int) -> Job:
    data = export(ues)()
    return lambda: hetric.Controller().import_network(data)


def scrape(networks: int) -> Job:
    registry = CollectorRegistry()
    registry.register(ControllerCollector(trained(20, networks)))
    return partial(generate_latest, registry)


def price(stations: int) -> Job:
    config, reports = workloads.pricing_reports(stations, 1, SLOTS)

    def job() -> None:
        market = Market(config.pricing, config.seed)
        market.begin("all", ())
        for report in reports:
            market.report("all", report)

    return job


def read(reader: Callable, header: str, line: str, rows: int) -> Job:
    path, values = Path(FOLDER.name) / f"{len(header)}-{rows}.csv", np.random.default_rng(1).integers(1, 30, rows)
    path.write_text(header + "".join(line.format(at, at / 100, value) for at, value in enumerate(values.tolist())))
    return partial(reader, path)


def capture(packets: int) -> Job:
    path = Path(FOLDER.name) / f"{packets}.pcap"
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for at in range(packets):
            udp = dpkt.udp.UDP(sport=5000, dport=5000, data=bytes(at % 1400))
            ip = dpkt.ip.IP(src=bytes((10, 45, 0, 2)), dst=bytes((192, 0, 2, 1)), id=at % 2**16, p=17, data=udp)
            writer.writepkt(dpkt.ethernet.Ethernet(data=ip), at / 1000)
    return partial(read_packet_trace, path)


def compare(runs: int) -> Job:
    return partial(Experiment([load_scenario("busy").override(slots=1000)], ["lookahead"], seeds=runs).run, jobs=1)


JOBS: dict[str, tuple[int, Callable[[int], Job]]] = {
    f"{SLOTS} slots, UEs in 10 cells": (100, lambda ues: schedule(workloads.hetnet(10, ues // 10))),
    f"{SLOTS} slots, cells of 10 UEs": (10, lambda cells: schedule(workloads.hetnet(cells, 10))),
    f"{SLOTS} slots, shared cells": (2, lambda cells: schedule(workloads.shared_cells(cells))),
    f"{SLOTS} slots, networks of 20 UEs": (5, partial(schedule, workloads.hetnet(4, 5))),
    f"{SLOTS} pricing slots, stations": (100, price),
    "Checkpoint, UEs": (100, checkpoint),
    "Export, UEs": (100, export),
    "Import, UEs": (100, restore),
    "Scrape, networks of 10 cells": (6, scrape),
    "`solve`, stations": (20, lambda stations: partial(solve, random_game(1, stations, 1).game())),
    "`compare`, runs of 1000 slots": (2, compare),
    "Packet trace, rows": (
        50_000,
        partial(read, read_packet_trace, "No.,Time,Source,Destination,Length\n", "{},{},10.0.0.2,192.0.2.1,{}0\n"),
    ),
    "pcap, packets": (20_000, capture),
    "Channel trace, rows": (50_000, partial(read, read_channel_trace, "row,time,sinr\n", "{},{},{}.5\n")),
}


def seconds(job: Job) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def cost(job: Job) -> tuple[float, int]:
    """The median time of five runs after a first, and the peak of allocated bytes."""
    taken_s = median([seconds(job) for _ in range(6)][1:])
    tracemalloc.start()
    job()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return taken_s, peak_bytes


def starting() -> None:
    row("What", "Figure")
    scenario, started = workloads.hetnet(25, 40), time.perf_counter()
    with hetric_server(Path(FOLDER.name)) as server, hetric.Client(server.address) as client:
        row("`hetric serve` is ready", f"{time.perf_counter() - started:.2f} s")
        train(client, "large", scenario, workloads.reports(scenario, 2000))
        client.export_network("large")
        status = dict(line.split(":") for line in Path(f"/proc/{server.pid}/status").read_text().splitlines())
        row("Its peak memory with 1000 UEs", f"{int(status['VmHWM'].split()[0]) * 1024 / 1e6:.0f} MB")
        for arguments in (["--help"], ["status", "--controller", server.address]):
            command = partial(subprocess.check_output, [sys.executable, "-m", "hetric", *arguments])
            row(f"`hetric {arguments[0]}`", f"{median(seconds(command) for _ in range(5)):.2f} s")


def main() -> None:
    hetric.warm_up()
    row("Job", "Sizes", "Time, ms", "Ratio of times", "Of memory")
    for name, (size, prepare) in JOBS.items():
        (small_s, small_bytes), (large_s, large_bytes) = cost(prepare(size)), cost(prepare(10 * size))
        times = f"{small_s * 1e3:.3g}, {large_s * 1e3:.3g}"
        row(name, f"{size}, {10 * size}", times, f"{large_s / small_s:.1f}", f"{large_bytes / small_bytes:.1f}")
    starting()


if __name__ == "__main__":
    with FOLDER:
        main()
