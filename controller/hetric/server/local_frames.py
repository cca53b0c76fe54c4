"""Reads one connection's frames into a buffer that never moves, so that views of it stay good."""

import mmap
import socket

import grpc

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.wire.frames import HEAD, SLOT, VERSION

_READ_AHEAD_BYTES = 2**16


class Ended(grpc.RpcError):
    """Ends the connection, after `answer` if there is one. The servicer lets an RpcError pass."""

    def __init__(self, answer: bytes = b"") -> None:
        self.answer = answer


class FrameReader:
    """The present frame lies at the start of `buffer`, and stops at `end`. All that has arrived stops at `filled`."""

    def __init__(self, connection: socket.socket) -> None:
        # Pages are taken only as frames fill them.
        self.buffer = mmap.mmap(-1, HEAD.size + limits.MAX_MESSAGE_BYTES, flags=mmap.MAP_PRIVATE)
        self.end = self.filled = 0
        self._receive, self._view = connection.recv_into, memoryview(self.buffer)
        self._front = self._view[:_READ_AHEAD_BYTES]

    def next(self) -> int:
        """Waits for the next frame, and returns its kind."""
        filled = self.filled - self.end
        if filled:
            self.buffer.move(0, self.end, filled)
        else:
            filled = self._receive(self._front)
        if filled < HEAD.size:
            filled = self._fill(filled, HEAD.size)
        size, kind, version = HEAD.unpack_from(self.buffer)
        if version != VERSION:
            raise InvalidArgument(
                f"frame: this server speaks version {VERSION} of the local transport, not {version}", "WRONG_VERSION"
            )
        if size > limits.MAX_MESSAGE_BYTES:
            raise LimitExceeded(f"frame: larger than the limit of {limits.MAX_MESSAGE_BYTES} bytes")
        end = self.end = HEAD.size + size
        self.filled = filled if filled >= end else self._fill(filled, end)
        return kind  # type: ignore[no-any-return]

    def next_is_one_slot(self) -> bool:
        """Reads without waiting, when nothing is left unread. If this is false, `next` finds what was read."""
        filled = self.filled = self._receive(self._front, 0, socket.MSG_DONTWAIT)
        self.end = filled if HEAD.unpack_from(self.buffer) == (filled - HEAD.size, SLOT, VERSION) else 0
        return self.end > 0

    def _fill(self, filled: int, wanted: int) -> int:
        while filled < wanted:
            try:
                arrived = self._receive(self._view[filled:wanted])
            except ConnectionError:
                arrived = 0
            if not arrived:
                raise Ended
            filled += arrived
        return filled

    def body(self) -> bytes:
        return self.buffer[HEAD.size : self.end]
