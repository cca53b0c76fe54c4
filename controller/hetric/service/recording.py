"""Writes every call that a controller serves to a file, and reads it back. `recording.proto` has the format."""

import io
import logging
import mmap
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import cast

from google.protobuf import proto
from google.protobuf.message import DecodeError

from hetric.core import snapshot
from hetric.core.errors import InvalidArgument
from hetric.core.leases import Loop
from hetric.core.pricing.reports import Offer, PricingFeedback
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.logs import log
from hetric.service.api import Closing
from hetric.v1 import controller_pb2 as pb
from hetric.v1.recording_pb2 import RecordedCall
from hetric.wire import admin_codec, codec

_FIRST_LINE = b"hetric-recording 1\n"
_FLUSH_S = 0.1
_MAX_WAITING_CALLS = 50_000


def set_aside(path: Path) -> None:
    """Rename a recording that is already there to the first free one of PATH.1, PATH.2 and so on."""
    with suppress(OSError):  # The recorder says what is wrong.
        if not path.is_file():
            return
        with path.open("rb") as file:
            if file.read(len(_FIRST_LINE)) != _FIRST_LINE:
                return
        free = next(name for number in count(1) if not os.path.lexists(name := f"{path}.{number}"))
        path.rename(free)
        log(logging.INFO, "earlier recording set aside", path=free)


class Recorder(Closing):
    """Give it to a Controller as `observer`. It writes a new file from a thread of its own.

    At `limit_bytes`, or if the disk fails or falls behind, it logs that and stops for good, so a recording has no holes
    and no slot waits for it.
    """

    def __init__(self, path: str | os.PathLike[str], limit_bytes: int = 2**30) -> None:
        try:
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)
        except OSError as error:
            raise InvalidArgument(f"{path}: cannot start a recording there: {error.strerror}") from None
        self._path = Path(path)
        self._file.write(_FIRST_LINE)
        self._room_bytes = limit_bytes - len(_FIRST_LINE)
        self._waiting: deque[RecordedCall] = deque()
        self._stopped = threading.Event()
        self._writer = threading.Thread(target=self._write, name="hetric-recorder", daemon=True)
        self._writer.start()

    def _add(self, call: RecordedCall) -> None:
        if self._stopped.is_set():
            return
        self._waiting.append(call)
        if len(self._waiting) >= _MAX_WAITING_CALLS:
            self._stop("the disk fell behind")

    def _stop(self, cause: str) -> None:
        log(logging.ERROR, "recording stopped", cause=cause)
        self._stopped.set()

    def _write(self) -> None:
        with self._file:
            try:
                while not self._stopped.wait(_FLUSH_S):
                    self._flush()
                self._flush()
            except OSError as error:
                self._stop(str(error))
        self._waiting.clear()

    def _flush(self) -> None:
        batch = io.BytesIO()
        for _ in range(len(self._waiting)):
            proto.serialize_length_prefixed(self._waiting.popleft(), batch)
        if self._file.write(batch.getbuffer()[: self._room_bytes]) < batch.tell():
            raise OSError("the size limit was reached, or the disk is full")
        self._room_bytes -= batch.tell()

    def close(self) -> None:
        self._stopped.set()
        self._writer.join()
        # An empty recording, as from a start that failed, would only stand in the way of the next.
        with suppress(OSError):
            if self._path.stat().st_size == len(_FIRST_LINE):
                self._path.unlink()

    def state(self, saved: snapshot.Snapshot) -> None:
        self._add(RecordedCall(network=saved.name, state=snapshot.encode(saved)))

    def acquire(self, network: str, writer: str, loop: Loop, stations: Sequence[str]) -> None:
        request = pb.AcquireLeaseRequest(loop=pb.Loop.ValueType(loop), stations=stations)
        self._add(RecordedCall(network=network, writer=writer, acquire=request))

    def release(self, network: str, writer: str) -> None:
        self._add(RecordedCall(network=network, writer=writer, release=pb.ReleaseLeaseRequest()))

    def slot(self, network: str, writer: str, report: SlotReport, grants: Grants) -> None:
        call = RecordedCall(network=network, writer=writer)
        codec.put_slot_report(call.slot.request, "", report)
        codec.put_grants(call.slot.response, report.slot, grants)
        self._add(call)

    def uplink_feedback(self, network: str, writer: str, feedback: UplinkFeedback) -> None:
        call = RecordedCall(network=network, writer=writer)
        codec.put_uplink_feedback(call.uplink_feedback, feedback)
        self._add(call)

    def pricing_report(self, network: str, writer: str, feedback: PricingFeedback, offer: Offer) -> None:
        call = RecordedCall(network=network, writer=writer)
        codec.put_pricing_feedback(call.pricing_report.feedback, feedback)
        codec.put_offer(call.pricing_report.offer, offer)
        self._add(call)

    def set_price(self, network: str, pin: float | None, end_epoch: int | None) -> None:
        self._add(RecordedCall(network=network, set_price=admin_codec.price_request("", pin, end_epoch)))

    def freeze(self, network: str, frozen: bool) -> None:
        self._add(RecordedCall(network=network, freeze=pb.FreezeNetworkRequest(frozen=frozen)))


def read_recording(path: Path) -> Iterator[RecordedCall]:
    """Each whole call. The last is left out if it was cut short, as by a kill."""
    try:
        with path.open("rb") as file:
            if file.read(len(_FIRST_LINE)) != _FIRST_LINE:
                raise InvalidArgument(f"{path}: not a recording that this hetric reads")
            # A map never reads past the file's end, whatever length a damaged prefix claims.
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InvalidArgument(f"{path}: cannot read it: {error.strerror}") from None
    with content:
        content.seek(len(_FIRST_LINE))
        while (start := content.tell()) < len(content):
            try:
                yield proto.parse_length_prefixed(RecordedCall, cast(io.BytesIO, content)) or RecordedCall()
            except DecodeError, ValueError, OverflowError:
                if content.tell() < len(content):
                    raise InvalidArgument(f"{path}: damaged at byte {start}") from None
