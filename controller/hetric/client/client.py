"""The controller behind an address."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hetric.client.local import LocalChannel, LocalUplink
from hetric.client.stream import StreamedUplink
from hetric.client.unary import UnaryUplink
from hetric.core import snapshot
from hetric.core.config import ConfigLike, network_config, network_name
from hetric.core.errors import InvalidArgument, Unavailable
from hetric.core.leases import Loop, check_request
from hetric.core.pricing.reports import Offer, Price, PricingFeedback
from hetric.core.sequencing import Disposition
from hetric.core.status import NetworkInfo
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.service.api import ControllerApi, PricingSession, UplinkSession
from hetric.service.sessions import LeasedPricing, LeasedUplink, check_price_action
from hetric.v1 import controller_pb2 as pb
from hetric.v1.controller_pb2_grpc import ControllerServiceStub
from hetric.wire import admin_codec, auth, codec, statuses
from hetric.wire.addresses import parse_address, stays_on_this_machine

File = str | os.PathLike[str] | None
_RELEASE_TIMEOUT_S = 1.0
_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", -1),
    # A controller is on the lab's own network, and a web proxy in the environment is not meant for it.
    ("grpc.enable_http_proxy", 0),
    # gRPC's own backoff grows to two minutes, which a radio cannot wait after a restart.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    ("grpc.use_local_subchannel_pool", 1),
    # Sessions repeat calls themselves, and gRPC's retry layer costs time on every message.
    ("grpc.enable_retries", 0),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def _file(given: File, variable: str) -> Path | None:
    path = given or os.environ.get(variable)
    return Path(path) if path else None


class Client(ControllerApi):
    """Talks to `hetric serve` at `host:port` or `unix:PATH`. `ControllerApi` describes the calls.

    On the server's own machine, `local:` or `local:PATH` takes the faster local transport, which needs no secrets.

    `ca_file` turns TLS on. `server_name` is the name in the server's certificate, if the address has another. What
    is not given is read from HETRIC_TOKEN_FILE, HETRIC_CA_FILE, HETRIC_CERT_FILE, HETRIC_KEY_FILE and
    HETRIC_SERVER_NAME. `timeout_s` bounds each unary call that has no deadline of its own.

    Without TLS, a token is sent only within this machine, unless HETRIC_INSECURE is 1.
    """

    def __init__(
        self,
        address: str,
        *,
        token_file: File = None,
        ca_file: File = None,
        cert_file: File = None,
        key_file: File = None,
        server_name: str | None = None,
        timeout_s: float = 60.0,
    ) -> None:
        self.address, self._timeout_s, self._closed = address, timeout_s, False
        self._channel: Any
        if address.startswith("local:"):
            self._channel, self._metadata = LocalChannel(address.removeprefix("local:")), None
            self._stub = ControllerServiceStub(self._channel)
            return
        place = parse_address(address)
        target = address if isinstance(place, Path) else f"dns:///{place}"
        token, ca = _file(token_file, "HETRIC_TOKEN_FILE"), _file(ca_file, "HETRIC_CA_FILE")
        self._metadata = (("authorization", f"Bearer {auth.read_token(token)}"),) if token else None
        identity = auth.read_identity(_file(cert_file, "HETRIC_CERT_FILE"), _file(key_file, "HETRIC_KEY_FILE"))
        if ca or identity:
            name = server_name or os.environ.get("HETRIC_SERVER_NAME")
            credentials = grpc.ssl_channel_credentials(auth.read_authority(ca) if ca else None, *identity or ())
            options = [*_OPTIONS, ("grpc.ssl_target_name_override", name)] if name else _OPTIONS
            self._channel = grpc.secure_channel(target, credentials, options)
        elif token and not (stays_on_this_machine(place) or os.environ.get("HETRIC_INSECURE") == "1"):
            raise InvalidArgument(
                f"the token would travel unencrypted to {address}. Give the server's authority with --ca-file or "
                "HETRIC_CA_FILE, or set HETRIC_INSECURE=1 to send it anyway"
            )
        else:
            self._channel = grpc.insecure_channel(target, _OPTIONS)
        self._stub = ControllerServiceStub(self._channel)

    def _call(self, method: Any, request: object, timeout_s: float | None = None) -> Any:
        self._check_open()
        try:
            return method(request, self._timeout_s if timeout_s is None else timeout_s, self._metadata)
        except grpc.RpcError as error:
            raise statuses.from_rpc_error(error, self.address) from None

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the client is closed")

    def healthy(self) -> bool:
        """Whether the server says that it is serving. Raises if it cannot be asked."""
        stub: Any = health_pb2_grpc.HealthStub(self._channel)
        reply = self._call(stub.Check, health_pb2.HealthCheckRequest())
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    def configure(self, name: str, config: ConfigLike, *, etag: str = "", reset_learning: bool = False) -> NetworkInfo:
        request = pb.ConfigureNetworkRequest(name=network_name(name), etag=etag, reset_learning=reset_learning)
        try:
            # Plain data is the server's to judge, since it may have a policy that is not installed here.
            settings: Any = config
            request.config.update(settings)
        except TypeError, ValueError, AttributeError, OverflowError, RecursionError:
            settings = network_config(config).model_dump(mode="json")
            request.config.Clear()
            request.config.update(settings)
        request.exact_options.update(admin_codec.exact_options(settings))
        return admin_codec.network_info(self._call(self._stub.ConfigureNetwork, request).status)

    def get(self, name: str, *, flows: bool = False) -> NetworkInfo:
        return admin_codec.network_info(self._call(self._stub.GetNetwork, pb.GetNetworkRequest(name=name, flows=flows)))

    def networks(self) -> list[NetworkInfo]:
        reply = self._call(self._stub.ListNetworks, pb.ListNetworksRequest())
        return [admin_codec.network_info(network) for network in reply.networks]

    def delete(self, name: str) -> None:
        self._call(self._stub.DeleteNetwork, pb.DeleteNetworkRequest(name=name))

    def freeze(self, name: str, frozen: bool = True) -> NetworkInfo:
        reply = self._call(self._stub.FreezeNetwork, pb.FreezeNetworkRequest(name=name, frozen=frozen))
        return admin_codec.network_info(reply.status)

    def export_network(self, name: str) -> bytes:
        def gathered(*arguments: Any) -> bytes:
            return b"".join(reply.piece for reply in self._stub.ExportNetwork(*arguments))

        return bytes(self._call(gathered, pb.ExportNetworkRequest(name=name)))

    def import_network(self, data: bytes, *, name: str = "", replace: bool = False) -> NetworkInfo:
        snapshot.check_size(len(data))
        requests = (
            pb.ImportNetworkRequest(piece=piece, name=name, replace=replace, total_bytes=len(data))
            for piece in admin_codec.pieces(data)
        )
        return admin_codec.network_info(self._call(self._stub.ImportNetwork, requests).status)

    def set_price(
        self, name: str, *, pin: float | None = None, release: bool = False, end_epoch: int | None = None
    ) -> Price:
        check_price_action(pin, release, end_epoch)
        return codec.price(self._call(self._stub.SetPrice, admin_codec.price_request(name, pin, end_epoch)).price)

    def uplink(self, name: str, *, take_over: bool = False, stream: bool = True) -> UplinkSession:
        """With `stream`, slots go over one ScheduleStream, at about half the round trip of unary calls."""
        if isinstance(self._channel, LocalChannel):
            return LocalUplink(self, name, take_over, self._channel) if stream else LeasedUplink(self, name, take_over)
        if stream:
            return StreamedUplink(self, name, take_over, self._open_stream, self.address)
        return UnaryUplink(self, name, take_over, self._start_slot, self.address)

    def _start_slot(self, request: pb.ScheduleRequest) -> object:
        self._check_open()
        return self._stub.Schedule.future(request, self._timeout_s, self._metadata)

    def _open_stream(self, requests: Iterator[pb.ScheduleStreamRequest]) -> object:
        self._check_open()
        return self._stub.ScheduleStream(requests, metadata=self._metadata)

    def pricing(self, name: str, stations: Sequence[str] = (), *, take_over: bool = False) -> PricingSession:
        return LeasedPricing(self, name, stations, take_over)

    def acquire_lease(
        self,
        name: str,
        loop: Loop,
        stations: Sequence[str] = (),
        *,
        take_over: bool = False,
        timeout_s: float | None = None,
    ) -> tuple[str, Offer | None]:
        number = pb.Loop.ValueType(check_request(loop, stations))
        request = pb.AcquireLeaseRequest(network=name, loop=number, stations=stations, take_over=take_over)
        reply = self._call(self._stub.AcquireLease, request, timeout_s)
        return reply.lease, codec.offer(reply.offer) if reply.HasField("offer") else None

    def release_lease(self, lease: str) -> None:
        self._call(self._stub.ReleaseLease, pb.ReleaseLeaseRequest(lease=lease), _RELEASE_TIMEOUT_S)

    def schedule(self, lease: str, report: SlotReport, timeout_s: float | None = None) -> Grants:
        request = pb.ScheduleRequest()
        codec.put_slot_report(request, lease, report)
        response = self._call(self._stub.Schedule, request, timeout_s)
        return codec.grants(response.grants, response.priorities)

    def settle(self, lease: str) -> None:
        """A server does this by itself after each reply."""

    def report_uplink(self, lease: str, feedback: UplinkFeedback) -> Disposition:
        request = pb.ReportFeedbackRequest(lease=lease)
        codec.put_uplink_feedback(request.uplink, feedback)
        return Disposition(self._call(self._stub.ReportFeedback, request).disposition)

    def report_pricing(self, lease: str, feedback: PricingFeedback) -> tuple[Disposition, Offer]:
        request = pb.ReportFeedbackRequest(lease=lease)
        codec.put_pricing_feedback(request.pricing, feedback)
        reply = self._call(self._stub.ReportFeedback, request)
        return Disposition(reply.disposition), codec.offer(reply.offer)

    def close(self) -> None:
        self._closed = True
        self._channel.close()
