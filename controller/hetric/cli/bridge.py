"""`hetric bridge`."""

import gc
import json
import logging
import os
import platform
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
lazy from prometheus_client import CollectorRegistry

from hetric.bridges import needs_extra
from hetric.core.errors import HetricError, InvalidArgument
lazy from hetric.bridges.base import Bridge
lazy from hetric.bridges.config import BridgeConfig, EdgericConfig, SrsranConfig
lazy from hetric.service.api import ControllerApi

_CALL_TIMEOUT_S = 5.0

app = typer.Typer(help="Attach to a real gNB. A bridge only observes until it is given --apply.", no_args_is_help=True)

Address = Annotated[str | None, Argument(help="Where the gNB reports. By default the file's, or else the gNB's own.")]
File = Annotated[Path | None, Option("--config", metavar="FILE", help="The bridge's file; `hetric probe` prints one.")]
Apply = Annotated[bool, Option("--apply", help="Steer the gNB.")]
Remote = Annotated[
    str | None,
    Option("--controller", metavar="ADDR", help="A server at host:port, unix:PATH or local:. By default, in process."),
]
Metrics = Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")]
Insecure = Annotated[bool, Option("--insecure-metrics", help="Let the metrics listen beyond loopback.")]
Seconds = Annotated[float | None, Option(help="Stop after this long. By default, run until interrupted.")]
Json = Annotated[bool, Option("--json", help="Print the closing summary as one JSON object.")]


@app.command()
def srsran(
    address: Address = None,
    config: File = None,
    apply: Annotated[bool, Option("--apply", help="Put back the file's resting ratios, once.")] = False,
    record: Annotated[
        Path | None, Option(metavar="FOLDER", help="Record the UEs' traffic here, as a scenario for the emulator.")
    ] = None,
    controller: Remote = None,
    metrics_listen: Metrics = None,
    insecure_metrics: Insecure = False,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """Stock srsRAN 25.10 or OCUDU: show each UE's status, and record its traffic."""
    needs_extra("srsran")
    from hetric.bridges.srsran.bridge import SrsranBridge
    from hetric.bridges.srsran.link import WebSocketLink
    from hetric.bridges.srsran.recording import Recording

    settings = _settings(SrsranConfig, config, address=address)
    link = WebSocketLink(settings.address)
    bridge = SrsranBridge(settings, link, restore=apply, recording=Recording(record) if record else None)
    _run(settings, lambda: bridge, controller, metrics_listen, insecure_metrics, seconds, as_json)


@app.command()
def edgeric(
    address: Address = None,
    config: File = None,
    weights: Annotated[str | None, Option(metavar="ADDRESS", help="Where the gNB looks for weights.")] = None,
    pf_sched: Annotated[
        bool, Option("--pf-sched", help="Steer the uplink instead, which needs pf_sched in the gNB.")
    ] = False,
    negative_weights: Annotated[
        bool, Option("--negative-weights", help="Also steer UEs that are downloading. Only for a gNB on x86.")
    ] = False,
    apply: Apply = False,
    controller: Remote = None,
    metrics_listen: Metrics = None,
    insecure_metrics: Insecure = False,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """EdgeRIC's srsRAN 25.10 fork or v2: steer each slot's downlink shares, or its uplink choice."""
    needs_extra("edgeric")
    from hetric.bridges.edgeric.bridge import EdgericBridge
    from hetric.bridges.edgeric.link import ZmqLink

    settings = _settings(
        EdgericConfig,
        config,
        address=address,
        weights_address=weights,
        pf_sched=pf_sched or None,
        negative_weights=negative_weights or None,
    )
    if apply and settings.control_address is None:
        raise InvalidArgument("--weights: needed to steer a gNB that is not at its default address")

    if settings.negative_weights and settings.address.startswith("ipc://") and platform.machine() != "x86_64":
        raise InvalidArgument(f"negative_weights: is for a gNB on x86, and this host is {platform.machine()}")

    def attach() -> EdgericBridge:
        link = ZmqLink(settings.address, settings.control_address if apply else None)
        return EdgericBridge(settings, link, steer=apply)

    _run(settings, attach, controller, metrics_listen, insecure_metrics, seconds, as_json)


def _settings[Config: BridgeConfig](model: type[Config], path: Path | None, **options: object) -> Config:
    from hetric.core.schema import parse
    from hetric.files import load_model

    stated = load_model(path, model).model_dump(exclude_unset=True) if path else {}
    return parse(model, stated | {name: value for name, value in options.items() if value is not None})


def _run(
    settings: BridgeConfig,
    attach: Callable[[], Bridge[Any]],
    address: str | None,
    metrics_listen: str | None,
    insecure_metrics: bool,
    seconds: float | None,
    as_json: bool,
) -> None:
    from hetric.bridges.health import log
    from hetric.bridges.metrics import BridgeCollector
    from hetric.bridges.run import BridgeRun
    from hetric.logs import never_blocking
    from hetric.metrics import serve_metrics
    from hetric.wire.addresses import TcpAddress, tcp_address

    if seconds is not None and not 0 < seconds < 1e8:
        raise InvalidArgument("--seconds: must be above 0 and below 1e8")
    registry = CollectorRegistry()
    with ExitStack() as stack:
        stack.enter_context(never_blocking(logging.Formatter(), "warning"))
        log.setLevel(logging.INFO)
        if metrics_listen:
            place = tcp_address(metrics_listen)
            port = stack.enter_context(serve_metrics(registry, place.host, place.port, insecure=insecure_metrics))
            log.info("Metrics are at http://%s/metrics", TcpAddress(place.host, port))
        controller = stack.enter_context(_controller(address, settings, registry))
        run = BridgeRun(attach(), controller)
        registry.register(BridgeCollector(run))
        gc.freeze()  # Or else a full collection, which takes tens of milliseconds, would cost as many slots.
        with _stopping(run.bridge, seconds):
            doing = "Steering" if run.bridge.steer else "Observing"
            log.info("%s the gNB at %s.", doing, settings.address)
            run.run()
    print(json.dumps(run.summary()) if as_json else run.status())


def _controller(address: str | None, settings: BridgeConfig, registry: CollectorRegistry) -> ControllerApi:
    import hetric

    if address is not None:
        return _client(address)
    from hetric.bridges.health import log
    from hetric.core.uplink.scheduler import warm_up
    from hetric.metrics import ControllerCollector

    log.info("Loading the policy. The first time, it has to be compiled.")
    uplink = settings.uplink()
    # Deadlines bring in the controller's 5G stages, which are compiled only for a cell that is known to need them.
    deadlines = isinstance(settings, EdgericConfig) and settings.ues
    warm_up([uplink, uplink.model_copy(update={"overhead_bytes": 1})] if deadlines else [uplink])
    controller = hetric.Controller()
    registry.register(ControllerCollector(controller))
    return controller


def _client(address: str) -> ControllerApi:
    """gRPC takes most of a slot, so a server of this user's on this machine is reached through its local socket."""
    import hetric
    from hetric.bridges.health import log
    from hetric.wire.addresses import parse_address, stays_on_this_machine
    from hetric.wire.sockets import default_socket

    if not address.startswith("local:") and stays_on_this_machine(place := parse_address(address)):
        path = Path(f"{place}.local") if isinstance(place, Path) else default_socket(os.geteuid(), place.port)
        with suppress(OSError, HetricError), ExitStack() as on_error:
            if path.stat().st_uid == os.geteuid():
                local = on_error.enter_context(hetric.Client(f"local:{path}", timeout_s=_CALL_TIMEOUT_S))
                local.networks()
                on_error.pop_all()
                log.info("The controller is reached through its local socket, %s.", path)
                return local
    return hetric.Client(address, timeout_s=_CALL_TIMEOUT_S)


@contextmanager
def _stopping(bridge: Bridge[Any], seconds: float | None) -> Iterator[None]:
    """A signal only sets a flag, so that it cannot cut short the putting back of the gNB's settings."""

    def stop(*_: object) -> None:
        bridge.stopping = True

    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGALRM)
    # nohup ignores SIGHUP, and means it.
    heeded = [each for each in signals if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in heeded}
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for each, handler in before.items():
            signal.signal(each, handler)
