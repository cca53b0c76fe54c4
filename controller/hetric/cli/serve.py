"""`hetric serve`."""

import gc
import logging
import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hetric.cli import kernels
from hetric.cli.connection import DEFAULT_ADDRESS
from hetric.core import limits
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.logs import Throttle, json_lines, log
lazy from hetric.server.servicer import Servicer
lazy from hetric.service.controller import Controller
lazy from hetric.wire.addresses import TcpAddress

_SWITCH_INTERVAL_S = 1e-4


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _secret(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text, rich_help_panel="Security")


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
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Record all calls to a new file.")] = None,
    log_level: Annotated[Level, typer.Option(help="The least that is logged.")] = Level.INFO,
    tls_cert: Annotated[Path | None, _secret("The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, _secret("That certificate's key.")] = None,
    client_ca: Annotated[Path | None, _secret("Require client certificates from this authority.")] = None,
    admin_token_file: Annotated[Path | None, _secret("Holds the token that allows every call.")] = None,
    station_token_file: Annotated[Path | None, _secret("Holds the token that allows leases and reports.")] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Listen beyond loopback unprotected.", rich_help_panel="Security")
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
    from hetric.cli.network_files import read_networks
    from hetric.server.local import LocalServer
    from hetric.server.server import Server
    from hetric.service.recording import Recorder
    from hetric.service.store import default_state_dir
    from hetric.wire.addresses import free_places, tcp_address
    from hetric.wire.auth import Security

    if not 0.01 <= checkpoint_s <= 86_400:
        raise InvalidArgument("--checkpoint-s: should be from 0.01 to 86400")
    if no_state and state_dir:
        raise InvalidArgument("--no-state and --state-dir contradict each other")
    state_dir = None if no_state else state_dir or default_state_dir()
    networks = read_networks(config or ())
    metrics_at = free_places(tcp_address(metrics_listen))[0] if metrics_listen else None
    security = Security(tls_cert, tls_key, client_ca, admin_token_file, station_token_file, insecure)
    os.umask(0o077)
    with json_lines(log_level), ExitStack() as stack:
        server = stack.enter_context(Server(listen, security))
        local = stack.enter_context(LocalServer(socket)) if socket and not no_socket else None
        kernels.choose_cache(state_dir)
        recorder = stack.enter_context(Recorder(record, max_record_mib * 2**20)) if record else None
        controller = stack.enter_context(
            Controller(state_dir, memory_limit_bytes=max_learner_mib * 2**20, observer=recorder)
        )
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
        metrics = metrics_at and _serve_metrics(controller, servicer, metrics_at, stack)
        address = server.start(servicer, max_streams)
        if not no_socket and (local := local or LocalServer.beside(address)):
            stack.enter_context(local).start(controller, servicer, max_streams)
        if insecure and not security.keeps_strangers_out:
            log(logging.WARNING, "insecure: anyone who can reach this address can steer the radio")
        log(logging.INFO, "ready", listen=address, socket=local and local.path, metrics=metrics, state_dir=state_dir)
        _checkpoint_until(stopped, controller, checkpoint_s)
        log(logging.INFO, "stopping")


def _share_interpreter(streams: int) -> None:
    """Set how long a slot's thread waits to get the interpreter back from a scrape or a checkpoint.

    Every waiting thread wakes that often, so a short wait among many streams would use up the processor.
    """
    sys.setswitchinterval(_SWITCH_INTERVAL_S * max(streams, 1))


def _serve_metrics(controller: Controller, servicer: Servicer, address: TcpAddress, stack: ExitStack) -> TcpAddress:
    from prometheus_client import CollectorRegistry, ProcessCollector

    from hetric.metrics import ControllerCollector, ServerCollector, serve_metrics

    registry = CollectorRegistry(auto_describe=True)  # So that a scrape can ask for some names only.
    registry.register(ControllerCollector(controller))
    registry.register(ServerCollector(servicer.counts))
    ProcessCollector(registry=registry)
    return replace(address, port=stack.enter_context(serve_metrics(registry, address.host, address.port)))


def _stop_signal() -> Callable[[float], bool]:
    """Returns a wait that is true once a stop signal has come, whichever thread the kernel gave it to."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for number in (signal.SIGTERM, signal.SIGINT, *[signal.SIGHUP] * (not under_nohup)):
        signal.signal(number, lambda *_: None)
    return lambda timeout_s: bool(select.select([readable], [], [], timeout_s)[0])


def _checkpoint_until(stopped: Callable[[float], bool], controller: Controller, interval_s: float) -> None:
    throttle = Throttle()
    while not stopped(interval_s):
        try:
            controller.checkpoint()
        except Unavailable as error:
            throttle.warn("checkpoint failed; scheduling goes on", error.reason, cause=str(error))
