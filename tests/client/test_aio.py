"""What is particular to the asyncio client. The `controller` fixture puts it through the calls of the others."""

import asyncio

import pytest

import hetric
from hetric import UeReports, Unavailable
from hetric.v1 import controller_pb2 as pb
from hetric.wire import frames
from support.calls import CONFIG, refused, ue_reports
from support.local import MockServer


def test_it_has_every_call_of_the_plain_client():
    calls = {name for name, member in vars(hetric.Client).items() if callable(member) and not name.startswith("_")}
    assert calls - set(dir(hetric.AsyncClient)) == {"settle"}, "a server settles by itself"


def test_sessions_run_side_by_side_and_each_keeps_its_order(server, client):
    async def cell(remote, name):
        await remote.configure(name, CONFIG)
        async with remote.uplink(name) as session:
            grants = await asyncio.gather(*(session.schedule(ue_reports(slot), slot=slot) for slot in range(20)))
        with refused(Unavailable, match="closed"):
            await session.schedule(ue_reports(20))
        return grants

    async def main():
        async with hetric.AsyncClient(server.address) as remote:
            return await asyncio.gather(cell(remote, "a"), cell(remote, "b"))

    first, second = asyncio.run(main())
    assert first == second and all(first)


def give_lease(end):
    end.write(frames.MESSAGE, pb.AcquireLeaseResponse(lease="ours").SerializeToString())
    end.write(frames.END)


def test_a_lease_that_comes_after_a_cancellation_is_given_back():
    async def main(mock):
        opening = asyncio.ensure_future(hetric.AsyncClient(f"local:{mock.path}").uplink("lab"))
        end = await asyncio.to_thread(mock.accept)
        assert [end.read()[0] for _ in range(3)] == [frames.CALL, frames.MESSAGE, frames.END]
        opening.cancel()
        await asyncio.wait([opening])
        give_lease(end)
        assert end.read()[1].endswith(b"/ReleaseLease")

    with MockServer() as mock:
        asyncio.run(main(mock))


def test_a_silent_server_holds_up_neither_the_loop_nor_later_slots():
    async def main(mock):
        opening = asyncio.ensure_future(hetric.AsyncClient(f"local:{mock.path}").uplink("lab"))
        give_lease(await asyncio.to_thread(mock.accept))
        session = await opening
        stuck = asyncio.ensure_future(session.schedule(UeReports(), slot=0))
        end = await asyncio.to_thread(mock.accept)
        stuck.cancel()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(session.schedule(UeReports(), slot=1), 0.01)
        end.grant(0, 5), end.grant(2, 7)
        assert (await session.schedule(UeReports(), slot=2)).ue_id.tolist() == [7]
        assert (end.read()[0], end.read_slot().slot, end.read_slot().slot) == (frames.LEASE, 0, 2)

    with MockServer() as mock:
        asyncio.run(main(mock))
