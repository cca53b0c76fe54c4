"""Runs scenarios of either kind: one, or many across cores or a Dask cluster."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from importlib import import_module

from hetric.core.errors import Unavailable
from hetric.service.api import ControllerApi
from hetric_emulator.cells.result import UplinkResult
from hetric_emulator.cells.run import run_uplink
from hetric_emulator.pricing.result import PricingResult
from hetric_emulator.pricing.run import run_pricing
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.world.scenario import UplinkScenario

Scenario = UplinkScenario | PricingScenario
Result = UplinkResult | PricingResult
Progress = Callable[[int], None]

_DASK_CONNECT_TIMEOUT_S = 10


def run_scenario(
    scenario: Scenario,
    controller: ControllerApi | None = None,
    *,
    network: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """In lockstep, on `controller` or on a new one in this process."""
    if isinstance(scenario, PricingScenario):
        return run_pricing(scenario, controller, network=network, progress=progress)
    return run_uplink(scenario, controller, network=network, progress=progress)


def run_many(
    scenarios: Sequence[Scenario], *, jobs: int | None = None, dask: str | None = None, progress: Progress | None = None
) -> list[Result]:
    """Each on a controller of its own. Results are in the order given, and the same wherever they ran.

    `jobs` is the number of processes, by default one a core; 1 stays in this process. `progress` is told how many runs
    are done.
    """
    tell = progress or (lambda _: None)
    jobs = min(jobs or _cores(), len(scenarios))
    if jobs <= 1 and dask is None:
        results = []
        for scenario in scenarios:
            results.append(run_scenario(scenario))
            tell(len(results))
        return results
    with _process_pool(jobs) if dask is None else _dask_pool(dask) as pool:
        futures = [pool.submit(run_scenario, scenario) for scenario in scenarios]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            tell(done)
        return [future.result() for future in futures]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _process_pool(jobs: int) -> Iterator[Executor]:
    # A fork would copy the threads' locks of gRPC and of the progress bar.
    context = multiprocessing.get_context("spawn")
    # On Ctrl-C a worker would otherwise go on to the next run in its queue.
    pool = ProcessPoolExecutor(jobs, context, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL))
    try:
        yield pool
    except BrokenProcessPool:
        raise Unavailable("a worker process died, perhaps for lack of memory; try fewer jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _dask_pool(address: str) -> Iterator[Executor]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise Unavailable('this needs the dask extra: run pip install ".[dask]" in your clone of hetric') from None
    try:
        client = distributed.Client(address, timeout=_DASK_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unavailable(f"dask: no scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
