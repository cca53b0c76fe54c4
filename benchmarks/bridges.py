"""What the EdgeRIC bridge gains against the emulated gNB, and how fast it answers.

python benchmarks/bridges.py delay [--seeds N] [--slots N] [--downlink-load X]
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
from hetric.bridges.config import EdgericConfig
from hetric.bridges.edgeric.bridge import EdgericBridge
from hetric.bridges.edgeric.link import ZmqLink
from hetric.bridges.edgeric.v1.wire_pb2 import ForkFrame
from hetric.bridges.run import BridgeRun
from hetric.core.uplink.scheduler import warm_up
from hetric_emulator.gnb.cell import EmulatedCell, gnb_scenario
from hetric_emulator.gnb.edgeric import EdgericGnb
from hetric_emulator.gnb.lockstep import run_edgeric

app = typer.Typer(add_completion=False)

BLOCK_FRAMES = 100
CASES = {
    "default policy": None,
    "pf_sched": None,
    "uplink": {"pf_sched": True},
    "uplink, max-rate": {"pf_sched": True, "policy": "max-rate"},
    "uplink, negative weights": {"pf_sched": True, "negative_weights": True},
    "downlink": {},
}


@app.command()
def delay(seeds: int = 3, slots: int = 40_000, downlink_load: float = 1.5) -> None:
    """The emulated gNB alone, and steered by the EdgeRIC bridge, on the same traffic and fading. Delays are in ms."""
    print(f"{'case':25} seed   uplink  weakest UE  downlink  failed allocations")
    for name, settings in CASES.items():
        for seed in range(1, seeds + 1):
            cell = EmulatedCell(gnb_scenario(seed=seed), downlink_load=downlink_load, pf_sched=name != "default policy")
            with Controller() as controller:
                config = EdgericConfig(**settings or {})
                run_edgeric(EdgericGnb(cell), config, controller, slots, steer=settings is not None)
            up, down = (cell.summary()[direction] for direction in ("uplink", "downlink"))
            print(
                f"{name:25} {seed:4} {up['mean_delay_ms']:8.1f} {up['ue_delay_ms'][-1]:11.1f} "
                f"{down['mean_delay_ms']:9.1f} {down['failed_allocations']:19}",
                flush=True,
            )


def _answer(kind: str, frames_address: str, weights_address: str) -> None:
    """The other process: a bare echo on the bridge's own sockets, or the bridge as the command runs it."""
    link = ZmqLink(frames_address, weights_address)
    if kind == "echo":
        while True:
            if data := link.receive():
                link.send(data)
    config = EdgericConfig(pf_sched=kind == "uplink", negative_weights=True)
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
        self._in.rcvtimeo = 5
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
    """From sending a 4-UE frame to having the answer. The peers take turns, so that they meet the same noise.

    The bridge leaves a frame unanswered when its last weights still hold.
    """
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
