"""An uplink session over unary calls, which like a stream has at most one slot unanswered."""

import time
from collections.abc import Callable
from typing import Any

import grpc

from hetric.core.errors import DeadlineExceeded
from hetric.core.uplink.reports import Grants, SlotReport
from hetric.service.api import LeaseApi
from hetric.service.sessions import LeasedUplink
from hetric.v1 import controller_pb2 as pb
from hetric.wire import codec, statuses


class UnaryUplink(LeasedUplink):
    """A late call is left running. gRPC's own deadline would cancel it, and nobody could tell if it was served."""

    def __init__(
        self, api: LeaseApi, name: str, take_over: bool, start_call: Callable[[pb.ScheduleRequest], Any], address: str
    ) -> None:
        super().__init__(api, name, take_over)
        self._start_call, self._address = start_call, address
        self._owed: Any = None

    def _send(self, report: SlotReport, timeout_s: float | None) -> Grants:
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        if self._owed:
            self._await(deadline_s, sent=False)
        if deadline_s is None:
            return self._api.schedule(self._lease, report)
        request = pb.ScheduleRequest()
        codec.put_slot_report(request, self._lease, report)
        call = self._owed = self._start_call(request)
        if error := self._await(deadline_s, sent=True):
            raise statuses.from_rpc_error(error, self._address)
        response = call.result()
        return codec.grants(response.grants, response.priorities)

    def _await(self, deadline_s: float | None, sent: bool) -> Any:
        try:
            error = self._owed.exception(None if deadline_s is None else max(deadline_s - time.monotonic(), 0))
        except grpc.FutureTimeoutError:
            raise DeadlineExceeded(f"the controller at {self._address} did not answer in time", sent=sent) from None
        self._owed = None
        return error

    def close(self) -> None:
        owed, self._owed = self._owed, None
        if owed:
            owed.cancel()
        super().close()
