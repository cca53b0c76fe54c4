"""OAI's gNB and UEs, the stub core and hetric, in network namespaces that vanish with them."""

import ctypes
import mmap
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from analysis import SLOT_MS

from core import CORE_ADDRESS, GNB_ADDRESS, SINK_ADDRESS, TUNNEL, Core, address_of, imsi_of

STALL_S, COMPILING_S = 120, 900
SIMULATED = ["--rfsim", "-E", "--thread-pool", "n", "--log_config.global_log_options", "level,nocolor"]


class RigError(Exception):
    """The run cannot go on."""


class Board(ctypes.Structure):
    """As in probes/board.h."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("slot", "start_slot", "answered", "seed")),
        ("noise", ctypes.c_double),
    )


@dataclass(frozen=True)
class Programs:
    oai: Path
    """OAI's build folder."""
    probes: Path

    @property
    def samples(self) -> Path:
        cache = (self.oai / "CMakeCache.txt").read_text()
        return Path(cache.split("CMAKE_HOME_DIRECTORY:INTERNAL=")[1].splitlines()[0]) / "ci-scripts/conf_files"


def _ip(*commands: str, inside: Sequence[str] = ()) -> None:
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Cell(ExitStack):
    """Moves this thread to a new network namespace. Leaving the context ends every process that was started."""

    def __init__(self, programs: Programs, folder: Path) -> None:
        super().__init__()
        self._programs, self._folder = programs, folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._ue_count = 0
        os.unshare(os.CLONE_NEWNET)
        _ip("link set lo up", f"address add {CORE_ADDRESS} dev lo", f"address add {GNB_ADDRESS} dev lo")
        with (folder / "board").open("w+b") as file:
            file.truncate(ctypes.sizeof(Board))
            self.board = Board.from_buffer(mmap.mmap(file.fileno(), 0))
        self.core = self.enter_context(closing(Core(folder / "core.sock")))
        _ip(f"address add {SINK_ADDRESS}/24 dev {TUNNEL}", f"link set {TUNNEL} up")

    def _start(self, name: str, *command: str | Path) -> subprocess.Popen[bytes]:
        with (self._folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        self._running[name] = process
        return process

    def _oai(self, program: str, preload: list[str], variables: dict[str, object]) -> list[str | Path]:
        variables = variables | {
            "RIG_BOARD": "board",
            "LD_LIBRARY_PATH": self._programs.oai,
            "LD_PRELOAD": " ".join(str(self._programs.probes / f"lib{name}.so") for name in preload),
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        return ["env", *settings, self._programs.oai / program, *SIMULATED]

    def send_signal(self, name: str, signal: int) -> None:
        """The process is no longer expected to live."""
        self._running.pop(name).send_signal(signal)

    def start_hetric(self, *options: str) -> None:
        self._start("hetric", sys.executable, "-m", "hetric", "serve", "--socket", "hetric.sock", *options)
        self.wait(lambda: '"ready"' in (self._folder / "hetric.log").read_text(), "hetric to start", COMPILING_S)

    def give_hetric_a_core(self) -> None:
        """A testbed gives hetric a core of its own. Here it shares them with four radios, so it goes ahead of them."""
        for task in Path(f"/proc/{self._running['hetric'].pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setscheduler(int(task.name), os.SCHED_FIFO, os.sched_param(2))

    def start_gnb(self, settings: dict[str, int], steer: bool | None) -> None:
        """`steer` is None for a gNB with no plug-in."""
        variables = {"RIG_EVENTS": "events.txt", "RIG_CORE": "core.sock"}
        variables |= {"HETRIC_SOCKET": "hetric.sock", "HETRIC_STEER": int(bool(steer))}
        self._start(
            "gnb",
            *self._oai("nr-softmodem", ["gnb_probe"] + ["hetric_oai"] * (steer is not None), variables),
            *("-O", self._programs.samples / "gnb.sa.band78.106prb.rfsim.conf", "--gNBs.[0].min_rxtxtime", "3"),
            *(word for key, value in settings.items() for word in (f"--MACRLCs.[0].{key}", str(value))),
        )
        self.wait(lambda: self.board.slot > 0, "the gNB to start")

    def start_ue(self, host: int, *, bulk: bool = False) -> None:
        """It sends what births-HOST.txt lists."""
        self._ue_count += 1
        link, subnet = f"ue{self._ue_count}", f"192.168.{100 + self._ue_count}"
        holder = self._start(f"namespace-{host}", "unshare", "--net", "sleep", "infinity").pid
        self.wait(lambda: Path(f"/proc/{holder}/comm").read_text() == "sleep\n", "a namespace")
        inside = ["nsenter", "--net", "--target", str(holder)]
        _ip(f"link add {link} type veth peer radio netns {holder}", f"address add {subnet}.1/24 dev {link}")
        _ip(f"link set {link} up")
        _ip(f"address add {subnet}.2/24 dev radio", "link set radio up", inside=inside)
        # IPv6 would send packets of its own.
        subprocess.run([*inside, "sysctl", "-qe", "net.ipv6.conf.default.disable_ipv6=1"], check=True)

        variables = {"RIG_BIRTHS": f"births-{host}.txt", "RIG_ADDRESS": address_of(host), "RIG_SINK": SINK_ADDRESS}
        self._start(
            f"ue-{host}",
            *inside,
            *self._oai("nr-uesoftmodem", ["ue_probe"], variables | ({"RIG_BULK": 1} if bulk else {})),
            *("-O", self._programs.samples / "nrue.uicc.conf", "--uicc0.imsi", imsi_of(host)),
            *("-r", "106", "--numerology", "1", "-C", "3319680000", "--rfsimulator.serveraddr", f"{subnet}.1"),
            *("--num-dl-actors", "0"),
        )

    def wait_for_ues(self) -> None:
        self.wait(lambda: len(self.core.sessions) >= self._ue_count, "the UEs to attach")

    def upload(self, host: int) -> None:
        """Starts an endless TCP upload through the UE's tunnel, with the kernel's own TCP at both ends."""
        namespace = Path(f"/proc/{self._running[f'namespace-{host}'].pid}/ns/net")

        def socket_inside() -> socket.socket:
            with namespace.open() as file:
                os.setns(file, os.CLONE_NEWNET)
            return socket.socket()

        def repeat(step: Callable[[], object]) -> None:
            with suppress(OSError):
                while step():
                    pass

        self.core.carry_traffic()
        with ThreadPoolExecutor(1) as other_thread:
            sender = self.enter_context(other_thread.submit(socket_inside).result())
        with socket.create_server((SINK_ADDRESS, 0)) as server:
            sender.connect(server.getsockname())
            receiver = self.enter_context(server.accept()[0])
        for step in (lambda: sender.send(bytes(65536)), lambda: receiver.recv(1 << 20)):
            threading.Thread(target=repeat, args=(step,), daemon=True).start()

    @property
    def now_s(self) -> float:
        """Radio time since traffic started."""
        return (self.board.slot - self.board.start_slot) * SLOT_MS / 1000

    def run_until(self, radio_s: float) -> None:
        while self.now_s < radio_s:
            self.wait(lambda before=self.board.slot: self.board.slot > before, "the radio's clock to move")

    def wait(self, done: Callable[[], bool], what: str, limit_s: float = STALL_S) -> None:
        deadline = time.monotonic() + limit_s
        while not done():
            for name, process in self._running.items():
                if process.poll() is not None:
                    raise RigError(f"{name} ended. See {self._folder / name}.log")
            if time.monotonic() > deadline:
                raise RigError(f"waited {limit_s} s for {what}. See the logs in {self._folder}")
            time.sleep(0.05)
