"""Turns the admin calls' messages into the core's values and back."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Any

from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.spelling import folded
from hetric.core.status import FlowStatus, NetworkInfo, PricingStatus, UplinkStatus
from hetric.core.uplink.stats import FlowInfo
from hetric.v1 import controller_pb2 as pb
from hetric.wire import codec

_PIECE_BYTES = 2**20
_EXACT_UP_TO = 2**53


def settings(config: Struct, options: Mapping[str, str] = {}) -> dict[str, Any]:
    if config.ByteSize() > limits.MAX_CONFIG_BYTES:
        raise LimitExceeded(f"config: larger than the limit of {limits.MAX_CONFIG_BYTES} bytes")
    return _with_options(_mapping(config), options)


def exact_options(settings: Mapping[str, Any]) -> dict[str, str]:
    """The whole numbers among a policy's options that a Struct would round."""
    return {
        str(key): str(value)
        for key, value in _options(settings).items()
        if isinstance(value, int) and abs(value) > _EXACT_UP_TO
    }


def _options(settings: Mapping[str, Any]) -> Any:
    section: Any = settings
    for wanted in ("uplink", "options"):
        section = next((value for key, value in section.items() if folded(str(key)) == wanted), None)
        if not isinstance(section, Mapping):
            return {}
    return section


def _with_options(settings: dict[str, Any], exact: Mapping[str, str]) -> dict[str, Any]:
    try:
        _options(settings).update({key: int(digits) for key, digits in exact.items()})
    except ValueError:
        raise InvalidArgument("exact_options: each value should be a whole number") from None
    return settings


def _mapping(struct: Struct) -> dict[str, Any]:
    # A Struct has no order, and which of two wrong keys is reported should not be left to chance.
    return {key: _plain(struct.fields[key]) for key in sorted(struct.fields)}


def _plain(value: Value) -> Any:
    """Unlike json_format, this lets NaN through to be refused by name, and gives whole numbers back as such."""
    match value.WhichOneof("kind"):
        case "struct_value":
            return _mapping(value.struct_value)
        case "list_value":
            return [_plain(item) for item in value.list_value.values]
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) <= _EXACT_UP_TO else number
        case "null_value" | None:
            return None
        case kind:
            return getattr(value, kind)


def struct(data: dict[str, Any]) -> Struct:
    message = Struct()
    message.update(data)
    return message


def network_message(info: NetworkInfo) -> pb.GetNetworkResponse:
    return pb.GetNetworkResponse(
        network=pb.Network(
            name=info.name, config=struct(info.settings), etag=info.etag, exact_options=exact_options(info.settings)
        ),
        price=pb.Price(**info.price._asdict()) if info.price else None,
        learner_updates=info.learner_updates,
        frozen=info.frozen,
        uplink=pb.UplinkStatus(**asdict(info.uplink)) if info.uplink else None,
        pricing=pb.PricingStatus(**asdict(info.pricing)) if info.pricing else None,
        checkpoint_age_s=info.checkpoint_age_s,
        problem=info.problem,
        flows=[pb.Flow(**vars(flow)) for flow in info.flows],
    )


def network_info(message: pb.GetNetworkResponse) -> NetworkInfo:
    return NetworkInfo(
        name=message.network.name,
        settings=_with_options(_mapping(message.network.config), message.network.exact_options),
        etag=message.network.etag,
        price=codec.price(message.price) if message.HasField("price") else None,
        learner_updates=message.learner_updates,
        frozen=message.frozen,
        uplink=_status(UplinkStatus, message.uplink) if message.HasField("uplink") else None,
        pricing=_status(PricingStatus, message.pricing) if message.HasField("pricing") else None,
        checkpoint_age_s=_field(message, "checkpoint_age_s"),
        problem=message.problem,
        flows=tuple(_status(FlowInfo, flow) for flow in message.flows),
    )


def _field(message: Message, name: str) -> Any:
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if field.has_presence and not message.HasField(name):
        return None
    if isinstance(value, pb.FlowStatus):
        return _status(FlowStatus, value)
    return tuple(value) if field.is_repeated else value


def _status[Status: (UplinkStatus, PricingStatus, FlowStatus, FlowInfo)](
    kind: type[Status], message: Message
) -> Status:
    return kind(*(_field(message, field.name) for field in fields(kind)))


def price_request(name: str, pin: float | None, end_epoch: int | None) -> pb.SetPriceRequest:
    if pin is not None:
        return pb.SetPriceRequest(network=name, pin=pin)
    if end_epoch is not None:
        return pb.SetPriceRequest(network=name, end_epoch=end_epoch)
    return pb.SetPriceRequest(network=name, release=pb.SetPriceRequest.Release())


def price_action(request: pb.SetPriceRequest) -> dict[str, Any]:
    """The keyword argument of `set_price`."""
    action = request.WhichOneof("action")
    return {} if action is None else {action: True if action == "release" else getattr(request, action)}


def pieces(data: bytes) -> Iterator[bytes]:
    """At least one, each well inside gRPC's default limit on a message."""
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data) or 1, _PIECE_BYTES))
