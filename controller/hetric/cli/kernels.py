"""Gets a server's kernels ready."""

import logging
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from hetric.logs import log


def choose_cache(state_dir: Path | None) -> None:
    """numba caches beside the package or in the user's cache folder. With neither writable, offer it the state's.

    Call this before anything imports numba.
    """
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    nearest = next(folder for folder in (user_cache, *user_cache.parents) if os.access(folder, os.F_OK))
    if state_dir and not (os.access(Path(__file__).parent, os.W_OK) or os.access(nearest, os.W_OK)):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(state_dir / "kernels"))


class _NotCached(BaseException):
    """Not an Exception, which the scheduler would take for a policy's fault."""


def load() -> None:
    """Compiling leaves over 100 MB behind for good, so child processes do that and this one reads their cache."""
    from numba.core import event

    from hetric.core.network import WARM_UPS, warm_up

    class Interrupt(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            raise _NotCached

        def on_end(self, _: object) -> None:
            pass

    try:
        with event.install_listener("numba:compile", Interrupt()):
            warm_up()
    except _NotCached:
        log(logging.INFO, "compiling kernels, which later starts will find cached")
        commands = [f"from {part.__module__} import {part.__name__} as part; part()" for part in WARM_UPS]
        # If a child fails or no folder is writable, the call below compiles here and shows any error.
        with ExitStack() as children:
            started = [subprocess.Popen([sys.executable, "-P", "-c", c], stderr=subprocess.DEVNULL) for c in commands]
            for child in started:
                children.enter_context(child)
                children.callback(child.kill)
            for child in started:
                child.wait()
        warm_up()
