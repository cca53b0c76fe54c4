"""Saves learning while the server runs, and as it stops, whatever a policy does."""

from collections.abc import Callable
from concurrent.futures import Future, wait

from hetric.core import limits
from hetric.core.errors import Unavailable
from hetric.logs import Throttle
from hetric.server.workers import Workers
lazy from hetric.service.controller import Controller

_LOOK_EVERY_S = 0.25


class Checkpoints:
    """Saving runs a policy's code. If that hangs, another thread starts over and leaves that network out."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._workers = Workers("hetric-checkpoint", least=2, most=limits.MAX_NETWORKS + 1)
        self._throttle = Throttle()

    def repeat(self, interval_s: float, stopped: Callable[[float], bool]) -> None:
        """`stopped` waits for that many seconds, and is true once the server should stop."""
        while not stopped(interval_s):
            self.save()

    def save(self) -> None:
        saving = self._start()
        while not wait([saving], _LOOK_EVERY_S).done:
            if self._controller.abandon_stalled_checkpoint():
                saving = self._start()
        try:
            saving.result()
        except Unavailable as error:
            self._throttle.warn("checkpoint failed; scheduling goes on", error.reason, cause=str(error))

    def _start(self) -> Future[None]:
        return self._workers.submit(self._controller.checkpoint)

    def close(self) -> None:
        """Saves once more."""
        self.save()
        self._workers.shutdown()
