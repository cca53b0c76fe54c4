"""A pool of threads that outlives a thread that cannot start, and does not wait for one that hangs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any


class Workers(ThreadPoolExecutor):
    """gRPC takes only this base class, whose own `submit` would raise inside gRPC's one polling thread.

    Threads start as work needs them. Work for which none can be had waits for the first that is free.
    """

    def __init__(self, name: str, *, least: int, most: int) -> None:
        self._name, self._most = name, most
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._started = self._unfinished = 0
        self.reserve(least)

    def reserve(self, threads: int) -> bool:
        """Grow to this many threads. False if the system has no more."""
        with self._lock:
            try:
                while self._started < min(threads, self._most):
                    threading.Thread(target=self._work, name=self._name, daemon=True).start()
                    self._started += 1
            except RuntimeError, MemoryError:
                return False
        return True

    def submit[**P, R](self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future = Future[R]()
        with self._lock:
            self._unfinished += 1
        self._jobs.put((future, partial(fn, *args, **kwargs)))
        if self._unfinished > self._started:
            self.reserve(self._unfinished)
        return future

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job[0].set_result(job[1]())
            except BaseException as error:
                job[0].set_exception(error)
            del job
            with self._lock:
                self._unfinished -= 1

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Idle threads end. It never waits."""
        for _ in range(self._started):
            self._jobs.put(None)
