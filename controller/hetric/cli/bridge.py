"""`hetric bridge`."""

import gc
import json
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
lazy from prometheus_client import CollectorRegistry

from hetric.bridges import needs_extra
from hetric.core.errors import InvalidArgument
lazy from hetric.bridges.base import Bridge
lazy from hetric.bridges.config import BridgeConfig
lazy from hetric.service.api import ControllerApi

_CALL_TIMEOUT_S = 5.0

app = typer.Typer(help="Attach to a real gNB. A bridge only observes until it is given --apply.", no_args_is_help=True)

Address = Annotated[str | None, Argument(help="Where the gNB reports. By default the file's, or else the gNB's own.")]
File = Annotated[Path | None, Option("--config", metavar="FILE", help="The bridge's file; `hetric probe` prints one.")]
Apply = Annotated[bool, Option("--apply", help="Steer the gNB.")]
Remote = Annotated[
    str | None,
    Option("--controller", metavar="ADDR", help="A server at host:port or unix:PATH. By default, one in this process."),
]
Metrics = Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")]
Seconds = Annotated[float | None, Option(help="Stop after this long. By default, run until interrupted.")]
Json = Annotated[bool, Option("--json", help="Print the closing summary as one JSON object.")]


@app.command()
def srsran(
    address: Address = None,
    config: File = None,
    apply: Annotated[bool, Option("--apply", help="Put back the file's resting ratios, once.")] = False,
    controller: Remote = None,
    metrics_listen: Metrics = None,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """Stock srsRAN 25.10 or OCUDU: show each UE's status, and record its traffic."""
    needs_extra("srsran")
    from hetric.bridges.config import SrsranConfig
    from hetric.bridges.srsran.bridge import SrsranBridge
    from hetric.bridges.srsran.link import WebSocketLink

    settings = _settings(SrsranConfig, config, address=address)
    bridge = SrsranBridge(settings, WebSocketLink(settings.address), restore=apply)
    _run(settings, lambda: bridge, controller, metrics_listen, seconds, as_json)


@app.command()
def edgeric(
    address: Address = None,
    config: File = None,
    weights: Annotated[str | None, Option(metavar="ADDRESS", help="Where the gNB looks for weights.")] = None,
    pf_sched: Annotated[
        bool, Option("--pf-sched", help="State that the gNB runs pf_sched, and steer its uplink instead.")
    ] = False,
    apply: Apply = False,
    controller: Remote = None,
    metrics_listen: Metrics = None,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """EdgeRIC's srsRAN 25.10 fork or v2: steer each slot's downlink shares, or its uplink choice."""
    needs_extra("edgeric")
    from hetric.bridges.config import EdgericConfig
    from hetric.bridges.edgeric.bridge import EdgericBridge
    from hetric.bridges.edgeric.link import ZmqLink

    settings = _settings(EdgericConfig, config, address=address, weights_address=weights, pf_sched=pf_sched or None)
    if apply and settings.control_address is None:
        raise InvalidArgument("--weights: needed to steer a gNB that is not at its default address")

    def attach() -> EdgericBridge:
        link = ZmqLink(settings.address, settings.control_address if apply else None)
        return EdgericBridge(settings, link, steer=apply)

    _run(settings, attach, controller, metrics_listen, seconds, as_json)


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
    seconds: float | None,
    as_json: bool,
) -> None:
    from hetric.bridges.health import log
    from hetric.bridges.metrics import BridgeCollector
    from hetric.bridges.run import BridgeRun
    from hetric.metrics import serve_metrics
    from hetric.wire.addresses import TcpAddress, tcp_address

    if seconds is not None and not 0 < seconds < 1e8:
        raise InvalidArgument("--seconds: must be above 0 and below 1e8")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler(sys.stderr))
    registry = CollectorRegistry()
    with ExitStack() as stack:
        if metrics_listen:
            place = tcp_address(metrics_listen)
            port = stack.enter_context(serve_metrics(registry, place.host, place.port))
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
        return hetric.Client(address, timeout_s=_CALL_TIMEOUT_S)
    from hetric.bridges.health import log
    from hetric.core.uplink.scheduler import warm_up
    from hetric.metrics import ControllerCollector

    log.info("Loading the policy. The first time, it has to be compiled.")
    warm_up([settings.uplink()])
    controller = hetric.Controller()
    registry.register(ControllerCollector(controller))
    return controller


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
