"""The errors that the in-process controller and the gRPC client both raise."""


class HetricError(Exception):
    """A refusal, with a message for people and a stable `reason` word for programs."""

    reason = "INTERNAL"

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        if reason is not None:
            self.reason = reason


class InvalidArgument(HetricError):
    """A configuration, file or request is wrong. The message names the field."""

    reason = "INVALID_ARGUMENT"


class NotFound(HetricError):
    """The named thing does not exist."""

    reason = "NOT_FOUND"


class Conflict(HetricError):
    """The call is well formed but does not fit the present state, such as a stale slot or a lost lease."""

    reason = "CONFLICT"


class LimitExceeded(HetricError):
    """The call asks for more than a stated limit allows."""

    reason = "LIMIT_EXCEEDED"


class Unavailable(HetricError):
    """The controller cannot be reached, or cannot do this now."""

    reason = "UNAVAILABLE"


class DeadlineExceeded(HetricError):
    """The reply did not come in time. `sent` is false if the slot never left, because an earlier reply is owed."""

    reason = "DEADLINE_EXCEEDED"

    def __init__(self, message: str, reason: str | None = None, *, sent: bool = True) -> None:
        super().__init__(message, reason)
        self.sent = sent


class Unauthenticated(HetricError):
    """The call carries no token that the server knows."""

    reason = "UNAUTHENTICATED"


class PermissionDenied(HetricError):
    """The caller is known, but may not make this call."""

    reason = "PERMISSION_DENIED"


class Damaged(HetricError):
    """Stored state cannot be read. It is left as it was found."""

    reason = "STATE_UNREADABLE"
