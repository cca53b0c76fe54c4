"""How errors cross the wire: a gRPC status code, and a message that starts with the stable reason."""

import re

import grpc
from grpc import StatusCode

from hetric.core import errors
from hetric.core.errors import HetricError
from hetric.v1 import controller_pb2 as pb

_CODES: dict[type[HetricError], StatusCode] = {
    errors.InvalidArgument: StatusCode.INVALID_ARGUMENT,
    errors.NotFound: StatusCode.NOT_FOUND,
    errors.Conflict: StatusCode.FAILED_PRECONDITION,
    errors.LimitExceeded: StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: StatusCode.DEADLINE_EXCEEDED,
    errors.Unauthenticated: StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: StatusCode.PERMISSION_DENIED,
    errors.Damaged: StatusCode.DATA_LOSS,
}
_CONFLICT_CODES = {"ETAG_MISMATCH": StatusCode.ABORTED, "NETWORK_EXISTS": StatusCode.ALREADY_EXISTS}
_KINDS: dict[StatusCode, type[HetricError]] = {
    **{code: kind for kind, code in _CODES.items()},
    **dict.fromkeys(_CONFLICT_CODES.values(), errors.Conflict),
    StatusCode.CANCELLED: errors.Unavailable,
}
_BY_NUMBER = {code.value[0]: code for code in StatusCode}
_REASONED = re.compile(r"(?!SERVER:|CLIENT:)([A-Z_]+): (.*)", re.DOTALL)
"""gRPC starts some messages of its own with the side that gave up."""
_MAX_MESSAGE_CHARS = 600
"""Clients refuse trailers past 8 KiB, and percent-encoding can make twelve bytes of one character."""


def status(error: HetricError) -> tuple[StatusCode, str]:
    code = _CONFLICT_CODES.get(error.reason) or _CODES.get(type(error), StatusCode.INTERNAL)
    return code, f"{error.reason}: {error!s:.{_MAX_MESSAGE_CHARS}}"


def slot_error(slot: int, error: HetricError) -> pb.SlotError:
    return pb.SlotError(slot=slot, reason=error.reason, message=str(error), code=status(error)[0].value[0])


def from_slot_error(message: pb.SlotError) -> HetricError:
    return _KINDS.get(_BY_NUMBER.get(message.code, StatusCode.UNKNOWN), HetricError)(message.message, message.reason)


def from_rpc_error(error: grpc.RpcError, address: str) -> HetricError:
    kind, details = _KINDS.get(error.code(), HetricError), error.details() or ""
    if (ours := _REASONED.fullmatch(details)) is not None:
        return kind(ours[2], ours[1])
    if kind is errors.Unavailable:
        return kind(f"cannot reach a controller at {address}: {details}")
    if kind is errors.DeadlineExceeded:
        return kind(f"the controller at {address} did not answer in time")
    return kind(f"{address}: {details}")
