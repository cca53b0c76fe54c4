"""The Python client over the local transport, against a server that the test answers for."""

import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

import hetric
from hetric import DeadlineExceeded, HetricError, UeReports, Unavailable
from hetric.client.local import LocalChannel, LocalUplink
from hetric.wire import frames, tables
from support.calls import refused
from support.local import MockServer, grants_for

LEASES = SimpleNamespace(acquire_lease=lambda *_, **__: ("ours", None), release_lease=lambda *_: None)


@pytest.fixture
def mock():
    with MockServer() as server:
        yield server


def waiting_session(mock):
    """A session whose slot 0 has not been answered, and the server's end."""
    session = LocalUplink(LEASES, "lab", False, LocalChannel(mock.path))
    with refused(DeadlineExceeded):
        session.schedule(UeReports(), timeout_s=0)
    return session, mock.accept()


def test_a_late_answer_is_not_taken_for_the_next_slots_and_no_backlog_builds(mock):
    session, end = waiting_session(mock)
    with session:
        with refused(DeadlineExceeded):
            session.schedule(UeReports(), timeout_s=0.001)
        end.grant(0, 5), end.grant(2, 7)
        assert session.schedule(UeReports()) == grants_for(7)
        assert (end.read(), end.read_slot().slot, end.read_slot().slot) == ((frames.LEASE, b"ours"), 0, 2)


def test_any_answer_gives_grants_or_one_of_our_errors(mock):
    draw, errors = random.Random(3), set()
    for _ in range(150):
        answer = bytearray(draw.choice([tables.grants_frame(1, grants_for(7, 8)), frames.frame(frames.ERROR, b"A: b")]))
        answer[draw.randrange(min(len(answer), 32))] = draw.choice([0, 1, 8, draw.randrange(256)])
        session, end = waiting_session(mock)
        with session, end:
            end.grant(0), end.socket.sendall(answer)
            try:
                assert len(session.schedule(UeReports(), timeout_s=0)) in (0, 2)
            except HetricError as error:
                errors.add(type(error))
        while mock.has_caller():
            with suppress(OSError):
                mock.accept().socket.close()
    assert {HetricError, DeadlineExceeded} <= errors


def test_no_server_is_one_error_that_names_the_path(mock, monkeypatch):
    monkeypatch.setenv("HETRIC_SOCKET", f"{mock.path}-gone")
    with hetric.Client("local:") as client, refused(Unavailable, match="mock-gone: No such file"):
        client.networks()
