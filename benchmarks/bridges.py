"""What the bridges gain against the emulated gNBs, and how fast the EdgeRIC bridge answers.

python benchmarks/bridges.py delay [--seeds N] [--slots N] [--policy P]
python benchmarks/bridges.py latency [--frames N] [--slot-ms MS]
"""

import gc
import multiprocessing
import statistics
import tempfile
import time
from contextlib import ExitStack

import typer
import zmq

from hetric import Controller
from hetric.bridges.config import EdgericConfig, Ratios, Slice, SrsranConfig
from hetric.bridges.edgeric.bridge import EdgericBridge
from hetric.bridges.edgeric.frames import Dialect
from hetric.bridges.edgeric.link import ZmqLink
from hetric.bridges.edgeric.v1.wire_pb2 import ForkFrame
from hetric.bridges.run import BridgeRun
from hetric.core.uplink.scheduler import warm_up
from hetric_emulator.gnb.cell import FIRST_RNTI, EmulatedCell, gnb_scenario
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.faults import GnbFaults
from hetric_emulator.gnb.lockstep import run_edgeric, run_srsran
from hetric_emulator.gnb.srsran import SrsranGnb

app = typer.Typer(add_completion=False)

CASES = ("srsran-20ms", "srsran-1000ms", "edgeric-uplink", "edgeric-uplink-only", "edgeric-downlink", "edgeric-v2")
BLOCK_FRAMES = 100


def _closed_loop(case: str, seed: int, slots: int, policy: str, steer: bool) -> tuple[dict, float | None]:
    faults = GnbFaults(frame_loss=0.04 * case.startswith("edgeric"))
    cell = EmulatedCell(gnb_scenario(seed=seed), faults, downlink_load=0 if case.endswith("only") else 2)
    with Controller() as controller:
        if case.startswith("srsran"):
            period_ms = int(case.removeprefix("srsran-").removesuffix("ms"))
            slices = [
                Slice(
                    name=str(sd), sd=sd, ues=(FIRST_RNTI + sd - 1, FIRST_RNTI + sd + 1), resting=Ratios(min=0, max=100)
                )
                for sd in (1, 2)
            ]
            config = SrsranConfig(policy=policy, report_period_ms=period_ms, slices=slices)
            run = run_srsran(SrsranGnb(cell, period_ms), config, controller, slots, steer=steer)
        else:
            uplink = "uplink" in case
            gnb = EdgericGnb(cell, Dialect.V2 if case.endswith("v2") else Dialect.FORK, pf_sched=uplink)
            run = run_edgeric(gnb, EdgericConfig(policy=policy, pf_sched=uplink), controller, slots, steer=steer)
    return cell.summary(), run.bridge.health.effect


@app.command()
def delay(seeds: int = 3, slots: int = 60_000, policy: str = "lookahead", case: list[str] = CASES) -> None:
    """Each bridge observing, then steering, on the same traffic and fading."""
    print("case                 direction  mean ms: gNB steered   p99 ms: gNB steered  delivered  effect")
    for name in case:
        own, steered = (
            [_closed_loop(name, seed, slots, policy, steer) for seed in range(1, seeds + 1)] for steer in (False, True)
        )
        effect = statistics.mean(effect or 0 for _, effect in steered)
        for direction in ("uplink", "downlink")[: 1 if name.endswith("only") else 2]:
            mean, p99, sent = (
                [statistics.mean(summary[direction][key] for summary, _ in runs) for runs in (own, steered)]
                for key in ("mean_delay_ms", "p99_delay_ms", "delivered_bytes")
            )
            print(
                f"{name:20} {direction:9} {mean[0]:13.1f} {mean[1]:7.1f} {p99[0]:13.0f} {p99[1]:7.0f} "
                f"{sent[1] / sent[0]:10.4f} {effect:7.2f}",
                flush=True,
            )


def _answer(kind: str, frames_address: str, weights_address: str) -> None:
    """The other process: a bare echo on the bridge's own sockets, or the bridge as the command runs it."""
    link = ZmqLink(frames_address, weights_address)
    if kind == "echo":
        while True:
            if data := link.receive():
                link.send(data)
    config = EdgericConfig(pf_sched=kind == "uplink")
    warm_up([config.uplink()])
    run = BridgeRun(EdgericBridge(config, link, steer=True), Controller())
    gc.freeze()
    run.run()


def _busy_frames() -> list:
    """Frames of the emulated gNB in which all four UEs have data both ways, and the downlink is alive."""
    gnb = EdgericGnb(EmulatedCell(gnb_scenario().updated(changes=[{"slot": 0, "load_factor": 8}]), downlink_load=20))
    return [ForkFrame.FromString(gnb.step()) for _ in range(6000)][4000:]


class _Peer:
    def __init__(self, stack: ExitStack, kind: str, frames: list) -> None:
        folder, context = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(zmq.Context())
        self._out, self._in = (stack.enter_context(context.socket(each)) for each in (zmq.PUB, zmq.SUB))
        self._out.linger = self._in.linger = 0
        addresses = f"ipc://{folder}/frames", f"ipc://{folder}/weights"
        self._out.bind(addresses[0])
        self._in.subscribe(b"")
        self._in.rcvtimeo = 20
        self._in.connect(addresses[1])
        process = multiprocessing.get_context("spawn").Process(target=_answer, args=(kind, *addresses))
        process.start()
        stack.callback(process.kill)
        self._frames, self._index = frames, 0
        while self.round_trip_us() is None:
            if not process.is_alive():
                raise RuntimeError(f"the {kind} process ended")

    def round_trip_us(self) -> float | None:
        self._index += 1
        frame = self._frames[self._index % len(self._frames)]
        frame.index = self._index
        data = frame.SerializeToString()
        while self._in.poll(0):
            self._in.recv()
        start_s = time.perf_counter()
        self._out.send(data)
        try:
            self._in.recv()
        except zmq.Again:
            return None
        return (time.perf_counter() - start_s) * 1e6


@app.command()
def latency(frames: int = 5000, slot_ms: float = 0.5) -> None:
    """From sending a 4-UE frame to having the answer. The peers take turns, so that they meet the same noise."""
    with ExitStack() as stack:
        recorded = _busy_frames()
        peers = {kind: _Peer(stack, kind, recorded) for kind in ("echo", "uplink", "downlink")}
        times_us = {kind: [] for kind in peers}
        for _ in range(frames // BLOCK_FRAMES):
            for kind, peer in peers.items():
                for _ in range(BLOCK_FRAMES):
                    next_slot_s = time.perf_counter() + slot_ms / 1000
                    if (taken_us := peer.round_trip_us()) is not None:
                        times_us[kind].append(taken_us)
                    time.sleep(max(next_slot_s - time.perf_counter(), 0))
    print("peer      answered  median us  p99 us  median / echo")
    for kind, times in times_us.items():
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(f"{kind:9} {len(times):8} {median:10.0f} {p99:7.0f} {median / statistics.median(times_us['echo']):14.2f}")


if __name__ == "__main__":
    app()
