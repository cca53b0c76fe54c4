"""`hetric serve`."""

import ctypes
import gc
import logging
import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from prometheus_client import CollectorRegistry, ProcessCollector

from hetric.cli import kernels
from hetric.cli.connection import DEFAULT_ADDRESS
from hetric.core import limits
from hetric.core.errors import InvalidArgument
from hetric.logs import json_lines, log
lazy from hetric.cli.network_files import read_networks
lazy from hetric.metrics import ControllerCollector, ServerCollector, serve_metrics
lazy from hetric.server.access import Access, Security
lazy from hetric.server.checkpoints import Checkpoints
lazy from hetric.server.local import LocalServer
lazy from hetric.server.server import Server
lazy from hetric.server.servicer import Servicer
lazy from hetric.service.controller import Controller
lazy from hetric.service.recording import Recorder, set_aside
lazy from hetric.service.store import default_state_dir
lazy from hetric.wire.addresses import TcpAddress, free_places, tcp_address
lazy from hetric.wire.metrics_port import Guard

_SWITCH_INTERVAL_S = 1e-4
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _security(*names: str, **options: Any) -> Any:
    return typer.Option(*names, **options, rich_help_panel="Security")


def _secret(text: str) -> Any:
    return _security(metavar="FILE", help=text)


def _limit(text: str, most: int) -> Any:
    return typer.Option(min=1, max=most, metavar="N", help=text, rich_help_panel="Limits")


def serve(
    config: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A network's file. Repeatable.")] = None,
    listen: Annotated[str, typer.Option(metavar="ADDR", help="host:port or unix:PATH.")] = DEFAULT_ADDRESS,
    socket: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", envvar="HETRIC_SOCKET", help="The local socket.", show_default="/tmp/hetric-UID/PORT.sock"
        ),
    ] = None,
    no_socket: Annotated[bool, typer.Option("--no-socket", help="Serve gRPC alone.")] = False,
    metrics_listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics.")] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where state is kept.", show_default="$XDG_STATE_HOME/hetric")
    ] = None,
    no_state: Annotated[bool, typer.Option("--no-state", help="Keep nothing on disk.")] = False,
    checkpoint_s: Annotated[float, typer.Option(metavar="SECONDS", help="How often learning is saved.")] = 10.0,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Record all calls to this file.")] = None,
    log_level: Annotated[Level, typer.Option(help="The least that is logged.")] = Level.INFO,
    tls_cert: Annotated[Path | None, _secret("The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, _secret("That certificate's key.")] = None,
    client_ca: Annotated[Path | None, _secret("Require client certificates from this authority.")] = None,
    admin_token_file: Annotated[Path | None, _secret("Holds the token that allows every call.")] = None,
    station_token_file: Annotated[Path | None, _secret("Holds a token for the stations of every network.")] = None,
    stations: Annotated[Path | None, _secret("Lists stations' tokens or certificates, and their networks.")] = None,
    metrics_token_file: Annotated[Path | None, _secret("Holds the token that reads the metrics.")] = None,
    allow_user: Annotated[
        list[str] | None, _security(metavar="USER", help="Let this local user in as an admin. Repeatable.")
    ] = None,
    insecure: Annotated[bool, _security("--insecure", help="Let in anyone who can reach the address.")] = False,
    insecure_metrics: Annotated[
        bool, _security("--insecure-metrics", help="Serve metrics beyond loopback over plain HTTP.")
    ] = False,
    max_streams: Annotated[int, _limit("Open streams.", 4096)] = limits.MAX_STREAMS,
    max_learner_mib: Annotated[int, _limit("All learners' memory.", 2**20)] = limits.MAX_LEARNER_BYTES // 2**20,
    max_record_mib: Annotated[int, _limit("The recording's size.", 2**30)] = 1024,
) -> None:
    """Run the controller until SIGTERM or Ctrl-C. It logs JSON lines to standard error."""
    # As a container's first process it would otherwise ignore SIGTERM until it is ready.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # OpenBLAS's threads would each reserve memory, and no matrix here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, so collecting meanwhile would only slow the start.
    gc.disable()
    _give_back_large_blocks()

    if not 0.01 <= checkpoint_s <= 86_400:
        raise InvalidArgument("--checkpoint-s: should be from 0.01 to 86400")
    if no_state and state_dir:
        raise InvalidArgument("--no-state and --state-dir contradict each other")
    state_dir = None if no_state else state_dir or default_state_dir()
    networks = read_networks(config or ())
    secrets = (admin_token_file, station_token_file, stations, metrics_token_file)
    access = Access(Security(tls_cert, tls_key, client_ca, *secrets, allow_user or (), insecure, insecure_metrics))
    metrics_at = tcp_address(metrics_listen) if metrics_listen else None
    guard = access.metrics_guard(metrics_at) if metrics_at else None
    metrics_at = metrics_at and free_places(metrics_at)[0]
    os.umask(0o077)
    with json_lines(log_level), ExitStack() as stack:
        server = stack.enter_context(Server(listen, access))
        local = stack.enter_context(LocalServer(socket, access.users)) if socket and not no_socket else None
        kernels.choose_cache(state_dir)
        if record:
            set_aside(record)
        recorder = stack.enter_context(Recorder(record, max_record_mib * 2**20)) if record else None
        controller = stack.enter_context(
            Controller(state_dir, memory_limit_bytes=max_learner_mib * 2**20, observer=recorder)
        )
        checkpoints = stack.enter_context(closing(Checkpoints(controller)))
        stack.callback(server.close)  # Calls end before the last checkpoint.
        for name, network in networks.items():
            controller.declare(name, network)
        kernels.load()
        gc.enable()
        # A full collection would walk every object that start-up made, and stall a slot for tens of milliseconds.
        gc.collect()
        gc.freeze()
        _share_interpreter(0)

        stopped = _stop_signal()
        servicer = Servicer(controller, max_streams, _share_interpreter)
        metrics = metrics_at and _serve_metrics(controller, servicer, metrics_at, guard, stack)
        address = server.start(servicer)
        if not no_socket and (local := local or LocalServer.beside(address, access.users)):
            stack.enter_context(local).start(controller, servicer, max_streams)
        if insecure and not access.asks_credentials:
            log(logging.WARNING, "insecure: anyone who can reach this address can steer the radio")
        elif insecure and not access.keeps_strangers_out:
            log(logging.WARNING, "insecure: tokens travel unencrypted")
        log(logging.INFO, "ready", listen=address, socket=local and local.path, metrics=metrics, state_dir=state_dir)
        checkpoints.repeat(checkpoint_s, stopped)
        log(logging.INFO, "stopping")


def _give_back_large_blocks() -> None:
    """glibc would raise both thresholds to the largest block seen, and each thread would then keep freed learners."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 4 * 2**20)


def _share_interpreter(streams: int) -> None:
    """Set how long a slot's thread waits to get the interpreter back from a scrape or a checkpoint.

    Every waiting thread wakes that often, so a short wait among many streams would use up the processor.
    """
    sys.setswitchinterval(_SWITCH_INTERVAL_S * max(streams, 1))


def _serve_metrics(
    controller: Controller, servicer: Servicer, address: TcpAddress, guard: Guard | None, stack: ExitStack
) -> TcpAddress:
    registry = CollectorRegistry(auto_describe=True)  # So that a scrape can ask for some names only.
    registry.register(ControllerCollector(controller))
    registry.register(ServerCollector(servicer.counts))
    ProcessCollector(registry=registry)
    port = serve_metrics(registry, address.host, address.port, insecure=True, guard=guard)  # Access has judged it.
    return replace(address, port=stack.enter_context(port))


def _stop_signal() -> Callable[[float], bool]:
    """Returns a wait that is true once a stop signal has come, whichever thread the kernel gave it to."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for number in (signal.SIGTERM, signal.SIGINT, *[signal.SIGHUP] * (not under_nohup)):
        signal.signal(number, lambda *_: None)
    return lambda timeout_s: bool(select.select([readable], [], [], timeout_s)[0])
