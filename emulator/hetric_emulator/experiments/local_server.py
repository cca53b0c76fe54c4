"""A `hetric serve` process that lives as long as a `with` block, and keeps nothing."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hetric import Client
from hetric.core.errors import HetricError, Unavailable

_START_TIMEOUT_S = 600
_STOP_TIMEOUT_S = 15


@contextmanager
def local_server(meanwhile: Callable[[], object] = lambda: None) -> Iterator[Client]:
    """Yields a client once the server is ready. `meanwhile` is called while it starts."""
    # The folder is private to this user, so nobody else can reach the socket in it.
    with tempfile.TemporaryDirectory(prefix="hetric-") as folder, (Path(folder) / "log").open("w+") as log:
        address = f"unix:{folder}/rpc"
        command = [sys.executable, "-m", "hetric", "serve", "--no-state", "--listen", address]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            meanwhile()
            with Client(address) as client:
                deadline_s = time.monotonic() + _START_TIMEOUT_S
                while not _is_ready(client):
                    if process.poll() is not None or time.monotonic() > deadline_s:
                        log.seek(0)
                        raise Unavailable(f"hetric serve did not start: {''.join(log.readlines()[-1:]).strip()}")
                    time.sleep(0.05)
                yield client
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_TIMEOUT_S)
            process.kill()
            process.wait()


def _is_ready(client: Client) -> bool:
    try:
        return client.healthy()
    except HetricError:
        return False
