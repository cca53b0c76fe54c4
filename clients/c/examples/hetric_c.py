"""hetric.h for ctypes. Copy this file beside your program: it needs nothing but the standard library of any Python 3.

A structure takes its columns as lists, and counts them itself: `Ues(ue_id=[1, 2], backlog_bytes=[900, 0])`.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p

OK, PENDING, LATE, UNAVAILABLE, REFUSED, INVALID, FULL = range(7)
U64S, U32S, FLOATS, FLAGS = map(POINTER, (c_uint64, c_uint32, c_float, c_uint8))
_COUNTED_BY = {
    "priorities": "priority_count",
    "free_blocks": "cell_count",
    "backhaul_backlog_bytes": "cell_count",
    "cross_inr_db": "cross_count",
}


def _fields(*groups):
    return [(name, kind) for kind, names in groups for name in names.split()]


class _Columns(ctypes.Structure):
    def __init__(self, **values):
        kinds, counts = dict(self._fields_), {}
        for name, value in values.items():
            if kinds[name] not in (U64S, U32S, FLOATS, FLAGS):
                setattr(self, name, value)
            elif len(value):
                setattr(self, name, (kinds[name]._type_ * len(value))(*value))
                count = _COUNTED_BY.get(name, "count")
                if counts.setdefault(count, len(value)) != len(value):
                    raise ValueError(name + ": its length differs from the other columns'")
                setattr(self, count, len(value))


class Options(ctypes.Structure):
    _fields_ = _fields(
        (c_char_p, "network description socket_path"), (c_uint32, "max_ues max_cells max_in_flight take_over")
    )


class Ues(_Columns):
    _fields_ = _fields(
        (c_uint32, "count"),
        (U64S, "ue_id"),
        (U32S, "backlog_bytes cell"),
        (FLOATS, "snr_db"),
        (U32S, "backlog_age_slots"),
        (FLOATS, "weight"),
        (U32S, "snr_age_slots"),
        (FLAGS, "scheduling_request"),
        (FLOATS, "deadline_ms block_bytes guaranteed_kbps"),
        (U32S, "five_qi max_blocks"),
    )


class Buffers(_Columns):
    _fields_ = _fields(
        (c_uint32, "count"),
        (U64S, "ue_id"),
        (U32S, "group backlog_bytes"),
        (FLOATS, "deadline_ms guaranteed_kbps"),
        (U32S, "five_qi"),
    )


class Report(_Columns):
    _fields_ = _fields(
        (c_uint64, "slot"),
        (Ues, "ues"),
        (Buffers, "buffers"),
        (c_uint32, "cell_count"),
        (U32S, "free_blocks"),
        (U64S, "backhaul_backlog_bytes"),
        (c_uint32, "cross_count"),
        (FLOATS, "cross_inr_db"),
        (c_float, "input_age_ms"),
    )


class Grants(_Columns):
    _fields_ = _fields(
        (c_uint32, "count"),
        (U64S, "ue_id"),
        (U32S, "resource_blocks expected_bytes"),
        (FLOATS, "power_dbm"),
        (FLAGS, "joint_detection"),
        (c_uint32, "priority_count"),
        (FLOATS, "priorities"),
    )


class Reception(ctypes.Structure):
    _fields_ = _fields((c_uint64, "slot ue_id"), (c_int64, "reported_bytes"), (c_uint32, "size_bytes data_bytes group"))


class Outcome(_Columns):
    _fields_ = _fields(
        (c_uint64, "slot"),
        (c_uint32, "count"),
        (U64S, "ue_id"),
        (U32S, "delivered_bytes"),
        (FLOATS, "delay_ms"),
        (U32S, "packets dropped_bytes"),
        (POINTER(Grants), "applied"),
    )


class Counts(ctypes.Structure):
    _fields_ = _fields(
        (c_uint64, "served fallback late unavailable refused connections lost_receptions lost_feedback problems")
    )


def load(path="libhetric.so.0"):
    """The library, with the types of its functions declared. Structures are passed as they are."""
    library = ctypes.CDLL(path)
    for name, result, arguments in [
        ("open", c_void_p, [POINTER(Options), c_char_p, c_size_t]),
        ("close", None, [c_void_p]),
        ("connect", c_int, [c_void_p, c_uint32]),
        ("submit", c_int, [c_void_p, POINTER(Report)]),
        ("poll", c_int, [c_void_p, c_uint64]),
        ("take", c_int, [c_void_p, c_uint64, c_uint32, POINTER(Grants)]),
        ("receive", c_int, [c_void_p, POINTER(Reception), c_uint32]),
        ("applied", c_int, [c_void_p, c_uint64, POINTER(Grants)]),
        ("feedback", c_int, [c_void_p, POINTER(Outcome)]),
        ("count", None, [c_void_p, POINTER(Counts)]),
        ("problem", c_char_p, [c_void_p]),
        ("status_name", c_char_p, [c_int]),
    ]:
        function = getattr(library, "hetric_" + name)
        function.restype, function.argtypes = result, arguments
    return library
