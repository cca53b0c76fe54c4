"""Writes live networks to the store. No policy runs under its lock, so one that hangs keeps no other from the disk."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hetric.core.errors import Unavailable
from hetric.core.leases import LeaseTable
from hetric.core.snapshot import Snapshot, encode
from hetric.logs import Throttle
from hetric.service.host import Host
from hetric.service.stalls import STALL_S
from hetric.service.store import Store

_BATCH_BYTES = 8 * 2**20
"""Small records share a transaction, and so a wait for the disk."""
_BUSY_S = 0.1


class _Draft(NamedTuple):
    host: Host
    revision: int
    changes: int
    taken_at_s: float
    record: bytes


class Archive:
    """`hosts` gains and loses networks only inside `committing`. With no `state_dir`, nothing is written."""

    def __init__(self, state_dir: Path | None, hosts: dict[str, Host], clock: Callable[[], float]) -> None:
        self.store = None if state_dir is None else Store(state_dir)
        self.failures = 0
        self._hosts, self._clock = hosts, clock
        self._lock = threading.Lock()
        self._copying: Host | None = None
        self._closed = False
        self._throttle = Throttle()

    @contextmanager
    def committing(self) -> Iterator[Store | None]:
        with self._lock:
            if self._closed:
                raise Unavailable("the controller is closed")
            yield self.store

    def prepare(self, saved: Callable[[], Snapshot], shelve: Sequence[Snapshot] = ()) -> Callable[[], None]:
        """Encodes at once, and returns the write, to be called inside `committing`."""
        if (store := self.store) is None:
            return lambda: None
        snapshot = saved()
        record, shelved = encode(snapshot), [(old.name, old.config.etag(), encode(old)) for old in shelve]

        def write() -> None:
            for entry in shelved:
                store.shelve(*entry)
            store.put([(snapshot.name, record)])

        return write

    def save_fences(self, leases: LeaseTable[Host]) -> None:
        """A full disk must not stop a writer from taking over, so what fails here waits for a checkpoint."""
        if not (self.store and leases.unsaved_fences):
            return
        try:
            with self.committing():
                digests = leases.unsaved_fences.copy()
                self.store.fence(digests)
                for _ in digests:
                    leases.unsaved_fences.popleft()
        except Unavailable as error:
            self._throttle.warn("fence not saved yet", error.reason, cause=str(error))

    def checkpoint(self) -> None:
        """Small networks go first, in case the disk fills, and those whose policy is busy go last."""
        if self.store is None or self._closed:
            return
        failures: list[Unavailable] = []
        batch: list[_Draft] = []
        batch_bytes, busy = 0, []
        for host in sorted(self._hosts.copy().values(), key=lambda host: host.network.memory_bytes):
            if host.lock.held_for(_BUSY_S):
                busy.append(host)
            elif draft := self._draft(host):
                batch.append(draft)
                if (batch_bytes := batch_bytes + len(draft.record)) > _BATCH_BYTES:
                    failures += self._write(batch)
                    batch, batch_bytes = [], 0
        failures += self._write(batch)
        for draft in filter(None, map(self._draft, busy)):
            failures += self._write([draft])
        if failures:
            self.failures += 1
            raise failures[0]

    def _draft(self, host: Host) -> _Draft | None:
        revision, changes, now_s = host.revision, host.changes, self._clock()
        if changes == host.saved_changes:
            host.saved_at_s = now_s
            return None
        self._copying = host
        try:
            return _Draft(host, revision, changes, now_s, encode(host.snapshot()))
        except Exception as error:  # A user's policy may raise anything.
            self.failures += 1
            reason = error.reason if isinstance(error, Unavailable) else "POLICY_FAULT"
            self._throttle.warn("network not saved", reason, trace=True, network=host.network.name)
            return None
        finally:
            if self._copying is host:
                self._copying = None

    def abandon_stalled_checkpoint(self) -> bool:
        host = self._copying
        if stalled := host is not None and host.lock.held_for(STALL_S):
            self._copying = None
        return stalled

    def _write(self, drafts: Sequence[_Draft]) -> list[Unavailable]:
        """What does not fit together is tried apart."""
        if len(drafts) > 1:
            with suppress(Unavailable):
                self._commit(drafts)
                return []
        failures = []
        for draft in drafts:
            try:
                self._commit([draft])
            except Unavailable as error:
                failures.append(error)
        return failures

    def _commit(self, drafts: Sequence[_Draft]) -> None:
        with self.committing() as store:
            assert store is not None
            current = [
                draft
                for draft in drafts
                if self._hosts.get(draft.host.network.name) is draft.host
                and draft.host.revision == draft.revision
                and not draft.revision % 2
            ]
            store.put((draft.host.network.name, draft.record) for draft in current)
            for draft in current:
                draft.host.revision += 2
                draft.host.saved_changes, draft.host.saved_at_s = draft.changes, draft.taken_at_s

    def close(self) -> None:
        with self._lock:
            if self.store:
                self.store.close()
            self._closed = True
