"""Turns the slot path's messages into the core's values and back. `put_` functions fill a message in place."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import NDArray

from hetric.core import limits
from hetric.core.errors import InvalidArgument, LimitExceeded
from hetric.core.pricing.reports import ABSENT, COLUMNS, Offer, Price, PricingFeedback
from hetric.core.uplink.columns import BOOL, EMPTY, F32, I64, U32, U64
from hetric.core.uplink.reports import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.v1 import controller_pb2 as pb
from hetric.wire import pricing_columns
from hetric.wire.pricing_columns import BULK_STATIONS

_DTYPES = {
    FieldDescriptor.TYPE_UINT64: U64,
    FieldDescriptor.TYPE_SINT64: I64,
    FieldDescriptor.TYPE_UINT32: U32,
    FieldDescriptor.TYPE_FLOAT: F32,
    FieldDescriptor.TYPE_BOOL: BOOL,
}
_BULK_LENGTH = 100
"""protobuf's bulk copy has a fixed cost of about this many elements."""


def _array(column: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    length = len(column)
    if not length:
        return EMPTY[dtype]
    return np.fromiter(column, dtype, length) if length < _BULK_LENGTH else np.array(column, dtype)


class _Columns:
    """The repeated numbers of one kind of message, in the order of the core's class for it."""

    def __init__(self, kind: Any, names: Iterable[str]) -> None:
        fields = kind.DESCRIPTOR.fields_by_name
        self._names = [name for name in names if name in fields and fields[name].is_repeated]
        self._places = {fields[name]: (at, _DTYPES[fields[name].type]) for at, name in enumerate(self._names)}
        self._blank = [EMPTY[dtype] for _, dtype in self._places.values()]

    def read(self, message: Message) -> list[NDArray[Any]]:
        columns, places = self._blank.copy(), self._places
        for field, column in message.ListFields():
            if place := places.get(field):
                columns[place[0]] = _array(column, place[1])
        return columns

    def put(self, message: Message, source: object) -> None:
        for name in self._names:
            if values := getattr(source, name).tolist():
                getattr(message, name).extend(values)


_UES = _Columns(pb.UeReports, UeReports.__slots__)
_GRANTS = _Columns(pb.Grants, Grants.__slots__)
_RECEIVED = _Columns(pb.Receptions, Receptions.__slots__)
_BUFFERS = _Columns(pb.Buffers, Buffers.__slots__)
_FEEDBACK = _Columns(pb.UplinkFeedback, UplinkFeedback.__slots__)


def slot_report(request: pb.ScheduleRequest) -> SlotReport:
    """The network checks the columns' lengths."""
    feedback = request.feedback
    if len(feedback) > limits.MAX_FEEDBACK_PER_REQUEST:
        raise LimitExceeded(f"feedback: has more than {limits.MAX_FEEDBACK_PER_REQUEST} entries")
    return SlotReport.typed(
        request.slot,
        UeReports.typed(*_UES.read(request.ues)),
        _array(request.backhaul_backlog_bytes, U64),
        list(map(uplink_feedback, feedback[:])),
        request.fallback_slots,
        request.input_age_ms,
        _array(request.free_blocks, U32),
        Receptions.typed(*_RECEIVED.read(request.received)) if request.HasField("received") else None,
        Buffers.typed(*_BUFFERS.read(request.buffers)) if request.HasField("buffers") else None,
    )


def put_slot_report(request: pb.ScheduleRequest, lease: str, report: SlotReport) -> None:
    request.lease, request.slot = lease, report.slot
    _UES.put(request.ues, report.ues)
    request.backhaul_backlog_bytes.extend(report.backhaul_backlog_bytes.tolist())
    for feedback in report.feedback:
        put_uplink_feedback(request.feedback.add(), feedback)
    if len(report.free_blocks):
        request.free_blocks.extend(report.free_blocks.tolist())
    if report.received is not None:
        request.received.SetInParent()
        _RECEIVED.put(request.received, report.received)
    if report.buffers is not None:
        _BUFFERS.put(request.buffers, report.buffers)
    if report.fallback_slots or report.input_age_ms:
        request.fallback_slots, request.input_age_ms = report.fallback_slots, report.input_age_ms


def grants(message: pb.Grants, priorities: object = ()) -> Grants:
    return Grants(*[*_GRANTS.read(message), _array(priorities, F32)])


def put_grants(response: pb.ScheduleResponse, slot: int, granted: Grants) -> None:
    response.slot = slot
    message = response.grants
    message.SetInParent()
    _GRANTS.put(message, granted)
    if len(granted.priorities):
        response.priorities.extend(granted.priorities.tolist())


def uplink_feedback(message: pb.UplinkFeedback) -> UplinkFeedback:
    try:
        applied = grants(message.applied) if message.HasField("applied") else None
    except InvalidArgument as error:
        raise InvalidArgument(str(error).replace("grants.", "feedback.applied.")) from None
    return UplinkFeedback.typed(message.slot, *_FEEDBACK.read(message), applied)


def put_uplink_feedback(message: pb.UplinkFeedback, feedback: UplinkFeedback) -> None:
    message.slot = feedback.slot
    _FEEDBACK.put(message, feedback)
    if feedback.applied is not None:
        message.applied.SetInParent()
        _GRANTS.put(message.applied, feedback.applied)


def pricing_feedback(message: pb.PricingFeedback) -> PricingFeedback:
    if len(message.reports) > limits.MAX_STATIONS:
        raise LimitExceeded(f"pricing.reports: has more than {limits.MAX_STATIONS} entries")
    if len(message.reports) >= BULK_STATIONS and (columns := pricing_columns.read_reports(message)):
        return PricingFeedback.from_columns(message.slot, message.epoch, *columns)
    stations: list[str] = []
    values: list[float] = []
    for report in message.reports[:]:
        stations.append(report.station)
        # An unset field reads as 0, so only a 0 needs the slower question.
        values += (
            report.licensed_fraction,
            report.licensed_rate or (0.0 if report.HasField("licensed_rate") else ABSENT),
            report.unlicensed_rate or (0.0 if report.HasField("unlicensed_rate") else ABSENT),
            report.licensed_snr_db or (0.0 if report.HasField("licensed_snr_db") else ABSENT),
            report.unlicensed_sinr_db or (0.0 if report.HasField("unlicensed_sinr_db") else ABSENT),
        )
    feedback = PricingFeedback.from_columns(message.slot, message.epoch, stations, values)
    if len(stations) >= BULK_STATIONS and max(map(len, stations)) <= limits.MAX_NAME_CHARS:
        pricing_columns.expect_reports(feedback.stations, feedback.values)
    return feedback


def put_pricing_feedback(message: pb.PricingFeedback, feedback: PricingFeedback) -> None:
    message.slot, message.epoch = feedback.slot, feedback.epoch
    if len(feedback.stations) >= BULK_STATIONS and pricing_columns.put_reports(
        message, feedback.stations, feedback.values
    ):
        return
    add = message.reports.add
    for station, row in zip(feedback.stations, feedback.values.tolist(), strict=True):
        report = add()
        report.station = station
        for name, value in zip(COLUMNS, row, strict=True):
            if value != ABSENT:
                setattr(report, name, value)


def price(message: pb.Price) -> Price:
    return Price(message.value, message.epoch, message.pinned)


def put_price(message: pb.Price, posted: Price) -> None:
    message.value, message.epoch, message.pinned = posted


def offer(message: pb.Offer) -> Offer:
    fractions = message.licensed_fraction
    return Offer(price(message.price), {station: fractions[station] for station in fractions})


def put_offer(message: pb.Offer, offered: Offer) -> None:
    put_price(message.price, offered.price)
    fractions = offered.licensed_fraction
    if len(fractions) >= BULK_STATIONS:
        pricing_columns.put_fractions(message, tuple(fractions), np.fromiter(fractions.values(), float, len(fractions)))
    else:
        message.licensed_fraction.update(fractions)
