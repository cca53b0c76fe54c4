"""The WebSocket between a bridge and an srsRAN gNB."""

import logging
from contextlib import ExitStack

from websockets.exceptions import InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from hetric.bridges.config import MAX_FRAME_BYTES
from hetric.core.errors import InvalidArgument, Unavailable

_OPEN_TIMEOUT_S = 2.0
_CLOSE_TIMEOUT_S = 0.5

# The library logs tracebacks for failures that `Unavailable` already reports.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


def check_address(address: str) -> None:
    try:
        parse_uri(address)
    except InvalidURI, ValueError:
        raise InvalidArgument(f"address: expected ws://HOST:PORT, not {address!r}") from None


class WebSocketLink:
    """Every call but `close` raises Unavailable when the connection is down."""

    def __init__(self, address: str) -> None:
        check_address(address)
        self._address = address
        self._stack = ExitStack()
        self._connection: ClientConnection | None = None

    def open(self) -> None:
        self.close()
        try:
            self._connection = self._stack.enter_context(
                connect(
                    self._address,
                    proxy=None,
                    compression=None,
                    open_timeout=_OPEN_TIMEOUT_S,
                    close_timeout=_CLOSE_TIMEOUT_S,
                    max_size=MAX_FRAME_BYTES,
                    max_queue=64,
                    ping_interval=5,
                    ping_timeout=10,
                    logger=_QUIET,
                )
            )
        except (OSError, ValueError, WebSocketException) as error:
            raise Unavailable(
                f"Cannot reach {self._address} ({error}). Is the gNB running, with remote_control.enabled: true?"
            ) from None

    def receive(self, timeout_s: float) -> str | bytes | None:
        """The next frame, or None if none comes in time."""
        try:
            return self._live().recv(timeout_s, decode=False)
        except TimeoutError:
            return None
        except WebSocketException:
            raise self._lost() from None

    def send(self, text: str) -> None:
        try:
            self._live().send(text)
        except WebSocketException:
            raise self._lost() from None

    def close(self) -> None:
        self._connection = None
        self._stack.close()

    def _live(self) -> ClientConnection:
        if self._connection is None:
            raise self._lost()
        return self._connection

    def _lost(self) -> Unavailable:
        return Unavailable(f"The connection to {self._address} closed.")
