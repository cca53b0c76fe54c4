"""Both ends of the local transport, by hand: a raw client, and a server that a test answers for."""

import copy
import select
import socket
import struct
import tempfile

import numpy as np

from hetric import Buffers, Grants, Receptions, SlotReport, UeReports, UplinkFeedback
from hetric.wire import frames, tables

NR = {"uplink": {"slot_ms": 0.5, "resource_blocks": 106, "packet_bytes": 1, "request_period_ms": 5, "priorities": True}}


def full_report(slot=9):
    """Every column is present, and no two are alike. It is for codecs: a network would refuse it."""
    numbers = iter(range(1, 1000))

    def columns(names, rows):
        return {name: [next(numbers) for _ in range(rows)] for name in names if name != "priorities"}

    ues = columns(UeReports.__slots__, 3) | {"scheduling_request": [True, False, True], "cross_inr_db": [0.5] * 5}
    applied = Grants(**columns(Grants.__slots__, 1) | {"joint_detection": [True]})
    outcome = columns(("ue_id", "delivered_bytes", "delay_ms", "packets", "dropped_bytes"), 3)
    received = Receptions(**columns(Receptions.__slots__, 3) | {"reported_bytes": [-1, 0, 2**40]})
    feedback = [UplinkFeedback(7, **outcome, applied=applied), UplinkFeedback(8, applied=Grants()), UplinkFeedback(6)]
    buffers = Buffers(**columns(Buffers.__slots__, 5))
    return SlotReport(slot, UeReports(**ues), [2**50, 4], feedback, 0, 1.5, [50, 51], received, buffers)


def grants_for(*ue_id):
    return Grants(ue_id, *np.ones((4, len(ue_id)), int))


def decoded(frame):
    return copy.deepcopy(tables.SlotReader(bytearray(frame)).read(len(frame)))


class End:
    """One end of a connection."""

    def __init__(self, connection):
        self.socket = connection
        connection.settimeout(60)

    @classmethod
    def to(cls, path):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(path))
        return cls(connection)

    def _exactly(self, size):
        data = b""
        while len(data) < size:
            try:
                more = self.socket.recv(size - len(data))
            except ConnectionResetError:
                more = b""
            if not more:
                raise EOFError
            data += more
        return data

    def read(self):
        """The next frame's kind and body. Raises EOFError."""
        size, kind, _ = struct.unpack("<IHH", self._exactly(8))
        return kind, self._exactly(size)

    def read_slot(self):
        kind, body = self.read()
        assert kind == frames.SLOT
        return decoded(frames.frame(kind, body))

    def write(self, kind, body=b""):
        self.socket.sendall(frames.frame(kind, body))

    def grant(self, slot, *ue_id):
        self.socket.sendall(tables.grants_frame(slot, grants_for(*ue_id)))

    def refuse(self, text):
        self.write(frames.ERROR, struct.pack("<I", 9) + text.encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


class MockServer:
    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="hetric-")
        self.path = f"{self._folder.name}/mock"
        self._listener, self._ends = socket.socket(socket.AF_UNIX), []
        self._listener.bind(self.path)
        self._listener.listen()
        self._listener.settimeout(60)
        return self

    def has_caller(self):
        return bool(select.select([self._listener], [], [], 0)[0])

    def accept(self):
        self._ends.append(End(self._listener.accept()[0]))
        return self._ends[-1]

    def __exit__(self, *_):
        for each in (self._listener, *(end.socket for end in self._ends)):
            each.close()
        self._folder.cleanup()
