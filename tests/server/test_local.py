"""The local socket of `hetric serve`: where it is, and what any bytes on it get."""

import os
import random
import socket
import stat
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import hetric
from hetric import Conflict, LimitExceeded, SlotReport, UeReports
from hetric.server.local import LocalServer
from hetric.wire import frames, sockets, tables
from support.calls import CONFIG, learned, outcome, refused, ue_reports
from support.local import End, full_report, grants_for
from support.server import wait_until


def opening(name=b"lab", description=b""):
    return frames.frame(frames.OPEN, struct.pack("<II", 1, len(name)) + name + description)


def answers(server, data):
    """Every frame that comes back, once the client has sent `data` and no more."""
    heard = []
    with End.to(server.socket) as end, suppress(EOFError):
        with suppress(ConnectionError):
            end.socket.sendall(data)
            end.socket.shutdown(socket.SHUT_WR)
        while True:
            heard.append(end.read())
    return heard


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", b"WRONG_VERSION"),
        (struct.pack("<IHH", 0, frames.OPEN, 2), b"speaks version 1 of the local transport, not 2"),
        (struct.pack("<IHH", 2**31, frames.SLOT, 1), b"LIMIT_EXCEEDED"),
        (tables.slot_frame(full_report()), b"cannot come here"),
        (frames.frame(frames.CALL, b"/hetric.v1.ControllerService/abort"), b"no call named"),
        (opening(b"\xff", b"uplink: {}"), b"name"),
    ],
    ids=["http", "version", "size", "no lease", "call", "name"],
)
def test_a_wrong_start_gets_one_clear_refusal(server, data, words):
    ((kind, body),) = answers(server, data)
    assert kind == frames.ERROR and words in body


def test_slots_may_come_in_any_pieces_and_a_refused_one_leaves_the_rest(server, client):
    client.configure("lab", CONFIG)
    slots = [tables.slot_frame(SlotReport(slot, ue_reports(slot))) for slot in (1, 0, 2)]
    with End.to(server.socket) as end:
        for byte in opening() + slots[0]:
            end.socket.sendall(bytes([byte]))
        end.socket.sendall(slots[1] + frames.frame(frames.SLOT, b"short") + slots[2])
        kinds = [end.read()[0] for _ in range(5)]
    assert kinds == [frames.END, frames.GRANTS, frames.ERROR, frames.ERROR, frames.GRANTS]


def test_damaged_conversations_get_answers_or_refusals_and_never_a_fault(server, client):
    client.configure("lab", CONFIG)
    slots = [SlotReport(slot, ue_reports(slot), feedback=[outcome(0, grants_for(1, 4))]) for slot in range(3)]
    call = frames.frame(frames.CALL, b"/hetric.v1.ControllerService/GetNetwork")
    call += frames.frame(frames.MESSAGE, b"\n\x03lab") + frames.frame(frames.END)
    whole = call + opening() + b"".join(map(tables.slot_frame, [*slots, full_report()]))
    draw, kinds = random.Random(4), set()
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(draw.randint(1, 4)):
            data[draw.randrange(len(data))] = draw.choice([0, 1, 127, 255, draw.randrange(256)])
        for kind, body in answers(server, data[: draw.choice([len(data), draw.randrange(len(data))])]):
            assert b"INTERNAL" not in body, data.hex()
            kinds.add(kind)
    assert kinds == {frames.MESSAGE, frames.END, frames.GRANTS, frames.ERROR}
    with client.uplink("lab") as session:
        assert session.schedule(ue_reports(0)), "every lease has ended with its connection"


def test_a_client_that_never_reads_or_stops_mid_frame_holds_up_no_other(server, client):
    config, ues = {"uplink": {"policy": "max-rate", "priorities": True}}, UeReports(range(4000), [1] * 4000)
    with End.to(server.socket) as deaf, End.to(server.socket) as mute, End.to(server.socket) as other:
        for end, name in ((other, "other"), (deaf, "deaf"), (mute, "mute")):
            end.socket.sendall(opening(client.configure(name, config).name.encode()))
            assert end.read()[0] == frames.END
        mute.socket.sendall(tables.slot_frame(SlotReport(0, ues))[:100])
        deaf.socket.setblocking(False)
        sent = 0
        for slot in range(40):
            frame = tables.slot_frame(SlotReport(slot, ues))
            with suppress(BlockingIOError):
                sent += sent == slot and deaf.socket.send(frame) == len(frame)
            other.socket.sendall(frame)
            assert other.read()[0] == frames.GRANTS
        deaf.socket.settimeout(60)
        assert [tables.read_grants(bytearray(deaf.read()[1]))[0] for _ in range(sent)] == list(range(sent))


def test_sessions_side_by_side_decide_as_each_would_alone(server, client):
    reference = hetric.Controller()
    with hetric.Client(f"local:{server.socket}") as local, ExitStack() as stack:
        places = [(local, "a"), (local, "b"), (local, "c"), (reference, "a")]
        sessions = [stack.enter_context(api.uplink(api.configure(name, CONFIG).name)) for api, name in places]
        feedback = []
        for slot in range(50):
            *answers, expected = (session.schedule(ue_reports(slot), feedback=feedback) for session in sessions)
            assert answers == [expected] * 3
            feedback = [outcome(slot, expected)]
        assert learned(local, "b") == learned(reference, "a")


def test_sessions_count_towards_the_limit_on_streams(server, client):
    wait_until(lambda: server.metric("hetric_open_streams") == 0)
    with hetric.Client(f"local:{server.socket}") as local:
        sessions = [local.uplink(client.configure(name, CONFIG).name) for name in "abcde"]
        assert all(session.schedule(ue_reports(0)) for session in sessions[:4])
        with refused(LimitExceeded, match="streams"):
            sessions[4].schedule(ue_reports(0))
        for session in sessions:
            session.close()
    wait_until(lambda: server.metric("hetric_open_streams") == 0)


@pytest.fixture
def folder(monkeypatch, tmp_path):
    """Stands in for the folder under /tmp."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sockets, "default_socket", lambda user, port: Path(f"sockets/{port}.sock"))
    return tmp_path / "sockets"


def beside(listen):
    return LocalServer.beside(listen, {0, os.geteuid()})


def test_each_port_has_a_private_socket_of_its_own(folder):
    with beside("127.0.0.1:1001") as first, beside("127.0.0.1:1002") as second:
        assert (first.path.name, second.path.name) == ("1001.sock", "1002.sock")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, first.path)] == [0o700, 0o600]
        assert beside("127.0.0.2:1001") is None, "gRPC goes on without one"
        with refused(Conflict, "IN_USE"):
            LocalServer(Path("sockets/1001.sock"), {os.geteuid()})
        assert first.path.is_socket()
    assert not first.path.exists()


def test_a_folder_that_others_could_change_is_not_used(folder):
    folder.mkdir()
    folder.chmod(0o777)
    assert beside("127.0.0.1:1001") is None
    folder.rmdir()
    folder.symlink_to(folder.parent)
    assert beside("127.0.0.1:1001") is None


def test_root_also_looks_where_the_caller_of_sudo_would_serve(monkeypatch):
    monkeypatch.delenv("HETRIC_SOCKET", raising=False)
    monkeypatch.setenv("SUDO_UID", "1000")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert sockets.places() == [(Path("/tmp/hetric-0/50051.sock"), 0), (Path("/tmp/hetric-1000/50051.sock"), 1000)]
    monkeypatch.setattr(os, "geteuid", lambda: 7)
    assert sockets.places() == [(Path("/tmp/hetric-7/50051.sock"), 7)]
