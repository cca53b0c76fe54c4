"""Runs jobs in this process, in a pool of processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from importlib import import_module
from typing import Any

from hetric.core.errors import Unavailable

_DASK_CONNECT_TIMEOUT_S = 10
_NO_WORKERS_TIMEOUT_S = 60
_DASK_POLL_S = 0.5

_log = logging.getLogger(__name__)


def finish_each[J, R](
    work: Callable[[J], R], inputs: Mapping[int, J], jobs: int | None, dask: str | None
) -> Generator[tuple[int, R]]:
    """Each input's key with its result, as they finish. Closing this abandons the rest."""
    jobs = min(jobs or os.process_cpu_count() or 1, len(inputs))
    if dask is not None and inputs:
        yield from _on_dask(work, inputs, dask)
    elif jobs > 1:
        yield from _in_processes(work, inputs, jobs)
    else:
        yield from ((key, work(each)) for key, each in inputs.items())


def _start_worker() -> None:
    """A worker ends on Ctrl-C, and when its parent does, however that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _in_processes[J, R](work: Callable[[J], R], inputs: Mapping[int, J], jobs: int) -> Iterator[tuple[int, R]]:
    # A fork would copy the threads' locks of gRPC and of the progress bar.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), initializer=_start_worker)
    try:
        keys = {pool.submit(work, each): key for key, each in inputs.items()}
        for future in as_completed(keys):
            yield keys[future], future.result()
    except BrokenProcessPool:
        raise Unavailable("a worker process died, perhaps for lack of memory; try fewer jobs") from None
    except BaseException:
        pool.terminate_workers()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _on_dask[J, R](work: Callable[[J], R], inputs: Mapping[int, J], address: str) -> Iterator[tuple[int, R]]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise Unavailable('this needs the dask extra: run pip install ".[dask]" in your clone of hetric') from None
    try:
        client = distributed.Client(address, timeout=_DASK_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unavailable(f"dask: no scheduler answers at {address}: {error}") from None
    chatter = logging.getLogger("distributed")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)  # It would log a lost scheduler as pages of tracebacks.
    try:
        keys = {client.submit(work, each, pure=False): key for key, each in inputs.items()}
        yield from _gather(client, keys, address)
    except distributed.KilledWorker:
        raise Unavailable(f"dask: workers of {address} keep dying in one run, perhaps for lack of memory") from None
    finally:
        with suppress(OSError):
            client.close()
        chatter.setLevel(level)


def _gather(client: Any, keys: dict[Any, int], address: str) -> Iterator[tuple[int, Any]]:
    total, idle_since_s, finished = len(keys), None, queue.SimpleQueue[Any]()
    for future in keys:
        future.add_done_callback(finished.put)
    while keys:
        try:
            future = finished.get(timeout=_DASK_POLL_S)
        except queue.Empty:
            future = None
        if future is not None and future.status == "error":
            raise future.exception()
        try:
            if client.status != "running":
                raise CancelledError
            result = future and future.result()
            has_workers = future is not None or bool(client.nthreads())
        except OSError, CancelledError:
            raise Unavailable(
                f"dask: lost the cluster at {address} after {total - len(keys)} of {total} runs"
            ) from None
        if future is not None:
            yield keys.pop(future), result
        if has_workers:
            idle_since_s = None
        elif idle_since_s is None:
            _log.warning("The Dask cluster at %s has no workers. Waiting %g s for one.", address, _NO_WORKERS_TIMEOUT_S)
            idle_since_s = time.monotonic()
        elif time.monotonic() - idle_since_s > _NO_WORKERS_TIMEOUT_S:
            raise Unavailable(f"dask: the cluster at {address} has no workers; start one with `dask worker {address}`")
