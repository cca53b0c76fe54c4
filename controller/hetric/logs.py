"""Structured logs. The library only writes to the `hetric` logger; `hetric serve` turns that into JSON lines."""

import json
import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime

logger = logging.getLogger("hetric")

_QUIET_S = 10.0
_MAX_WAITING_LINES = 4096


def log(level: int, event: str, *, trace: bool = False, **fields: object) -> None:
    logger.log(level, "%s %s", event, fields, exc_info=trace, extra={"event": event, "fields": fields})


class Throttle:
    """Warnings for the slot path: one line per kind in ten seconds, which counts those left out since the last."""

    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str], tuple[float, int]] = {}

    def warn(self, event: str, reason: str, *, trace: bool = False, **fields: object) -> None:
        """`event` and `reason` must come from a small fixed set."""
        now_s = time.monotonic()
        quiet_until_s, suppressed = self._kinds.get((event, reason), (now_s, 0))
        if now_s < quiet_until_s:
            self._kinds[event, reason] = (quiet_until_s, suppressed + 1)
        else:
            self._kinds[event, reason] = (now_s + _QUIET_S, 0)
            log(logging.WARNING, event, trace=trace, reason=reason, **fields, suppressed=suppressed)


class _JsonLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", None) or record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _NeverBlocking(logging.Handler):
    """Writes from a thread of its own, and drops lines rather than let an unread pipe stall a slot."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[bytes] = queue.Queue(_MAX_WAITING_LINES)
        self.writer = threading.Thread(target=self._write, name="hetric-log", daemon=True)

    def emit(self, record: logging.LogRecord) -> None:
        self.offer(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    def offer(self, line: bytes) -> None:
        with suppress(queue.Full):
            self.lines.put_nowait(line)

    def _write(self) -> None:
        while line := self.lines.get():
            with suppress(OSError):
                os.write(2, line)


@contextmanager
def never_blocking(formatter: logging.Formatter, level: str = "info") -> Iterator[None]:
    """Send the `hetric` logger to standard error while the block runs."""
    handler = _NeverBlocking()
    handler.setFormatter(formatter)
    handler.writer.start()
    logger.addHandler(handler)
    logger.setLevel(level.upper())
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.offer(b"")
        handler.writer.join(0.5)


def json_lines(level: str) -> AbstractContextManager[None]:
    """One JSON object a line."""
    return never_blocking(_JsonLine(), level)
