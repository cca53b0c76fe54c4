"""The client for asyncio. Threads make the calls of `Client`, so the two behave alike and the loop never waits."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Generator, Sequence
from concurrent.futures import Future
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, Concatenate, Self

from hetric.client.client import Client
from hetric.core.errors import Unavailable
from hetric.core.pricing.reports import Offer
from hetric.service.api import PricingSession, UplinkSession

_CLOSE_TIMEOUT_S = 2.0


class _Worker:
    """Makes calls one at a time. Unlike an executor's thread, one that a frozen server holds lets the program exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, name="hetric-asyncio", daemon=True).start()

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)

    def submit[Result](self, job: Callable[[], Result], *, last: bool = False) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((future, job))
        if last:
            self._jobs.put(None)
        return future


class _Wrapper:
    _wrapped: Any

    def _submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        return _Worker().submit(job, last=True)

    async def close(self) -> None:
        await asyncio.wrap_future(self._submit(self._wrapped.close))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _awaited[**Given, Result](
    method: Callable[Concatenate[Any, Given], Result],
) -> Callable[Concatenate[_Wrapper, Given], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: _Wrapper, /, *arguments: Given.args, **options: Given.kwargs) -> Result:
        job = partial(getattr(self._wrapped, method.__name__), *arguments, **options)
        return await asyncio.wrap_future(self._submit(job))

    return call


class _Session(_Wrapper):
    """Calls go out in the order made. A cancelled one is dropped if it has not begun, and otherwise runs to its end."""

    def __init__(self, session: UplinkSession | PricingSession) -> None:
        self._wrapped = session
        self._worker: _Worker | None = _Worker()

    def _submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        if self._worker is None:
            raise Unavailable("the session is closed")
        return self._worker.submit(job)

    async def close(self) -> None:
        """Give up the lease. If the controller cannot be told, the lease lapses within seconds."""
        worker, self._worker = self._worker, None
        if worker:
            await asyncio.wait(
                [asyncio.wrap_future(worker.submit(self._wrapped.close, last=True))], timeout=_CLOSE_TIMEOUT_S
            )


class AsyncUplinkSession(_Session):
    """An `UplinkSession` whose calls are awaited."""

    schedule = _awaited(UplinkSession.schedule)
    submit = _awaited(UplinkSession.submit)
    feedback = _awaited(UplinkSession.feedback)


class AsyncPricingSession(_Session):
    """A `PricingSession` whose calls are awaited."""

    report = _awaited(PricingSession.report)

    @property
    def offer(self) -> Offer:
        """What to play now."""
        offer: Offer = self._wrapped.offer
        return offer


class _Opening[Session: _Session]:
    """A session, for `await` or for `async with`."""

    def __init__(self, kind: type[Session], begin: Callable[[], UplinkSession | PricingSession]) -> None:
        self._kind, self._begin = kind, begin

    def __await__(self) -> Generator[Any, None, Session]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Session:
        worker = _Worker()
        opened = worker.submit(self._begin)
        abandoned = True
        try:
            self._session = self._kind(await asyncio.wrap_future(opened))
            abandoned = False
        finally:
            # A lease that comes after its caller was cancelled must not keep the next writer out.
            worker.submit(lambda: opened.result().close() if abandoned else None, last=True)
        return self._session

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()


class AsyncClient(_Wrapper):
    """`Client` for asyncio, with the same arguments, calls and errors. Await its calls, and close it."""

    def __init__(self, address: str, **options: Any) -> None:
        self.address, self._wrapped = address, Client(address, **options)

    healthy = _awaited(Client.healthy)
    configure = _awaited(Client.configure)
    get = _awaited(Client.get)
    networks = _awaited(Client.networks)
    delete = _awaited(Client.delete)
    freeze = _awaited(Client.freeze)
    export_network = _awaited(Client.export_network)
    import_network = _awaited(Client.import_network)
    set_price = _awaited(Client.set_price)
    acquire_lease = _awaited(Client.acquire_lease)
    release_lease = _awaited(Client.release_lease)
    schedule = _awaited(Client.schedule)
    report_uplink = _awaited(Client.report_uplink)
    report_pricing = _awaited(Client.report_pricing)

    def uplink(self, name: str, *, take_over: bool = False, stream: bool = True) -> _Opening[AsyncUplinkSession]:
        return _Opening(AsyncUplinkSession, partial(self._wrapped.uplink, name, take_over=take_over, stream=stream))

    def pricing(
        self, name: str, stations: Sequence[str] = (), *, take_over: bool = False
    ) -> _Opening[AsyncPricingSession]:
        return _Opening(AsyncPricingSession, partial(self._wrapped.pricing, name, stations, take_over=take_over))
