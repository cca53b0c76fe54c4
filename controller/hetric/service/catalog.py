"""The set of networks. Every change is saved before it takes effect, so a failed save changes nothing."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from weakref import WeakValueDictionary

from hetric.core import limits
from hetric.core.config import NetworkConfig, network_config
from hetric.core.errors import Conflict, Damaged, HetricError, InvalidArgument, LimitExceeded, NotFound, Unavailable
from hetric.core.leases import LeaseTable, name_tag
from hetric.core.network import Network, after_reset, carried_over, discarded, fits
from hetric.core.pricing.reports import Price
from hetric.core.snapshot import Snapshot, decode, is_intact
from hetric.logs import log
from hetric.service.archive import Archive
from hetric.service.host import Host, Observer, apply_price

_TURN_TIMEOUT_S = 60.0


class Catalog:
    """Changes to one network take turns. Those to different networks share only the disk."""

    def __init__(
        self, state_dir: Path | None, memory_limit_bytes: int, clock: Callable[[], float], observer: Observer | None
    ) -> None:
        self.hosts: dict[str, Host] = {}
        self.unloaded: dict[str, HetricError] = {}
        """Stored networks that could not be loaded, and why. Only deleting or importing over one touches its record."""
        self.memory_limit_bytes = memory_limit_bytes
        self._clock, self._observer = clock, observer
        self._turns = WeakValueDictionary[str, threading.Lock]()
        self._turns_lock = threading.Lock()
        self.archive = Archive(state_dir, self.hosts, clock)
        store = self.archive.store
        try:
            self.leases: LeaseTable[Host] = LeaseTable(self._cells_of, store.fences() if store else ())
            for name, record in store.records() if store else ():
                self._load(name, record)
        except BaseException:
            self.archive.close()
            raise

    def _cells_of(self, tag: str) -> list[str] | None:
        return next(
            (host.network.cell_names for name, host in self.hosts.copy().items() if name_tag(name) == tag), None
        )

    def _load(self, name: str, record: bytes) -> None:
        try:
            saved = decode(record)
            if saved.name != name:
                raise InvalidArgument(f"the record is that of {saved.name!r}")
            network = self._build(saved)
            self._host(network, network.snapshot)
        except Exception as error:  # A user's policy may raise anything, and must not keep the other networks down.
            self.unloaded[name] = _why_not_loaded(record, error)
            event = "does not fit in memory" if isinstance(error, LimitExceeded) else "is unreadable"
            log(logging.ERROR, f"stored network {event} and left untouched", network=name, cause=str(error))

    def find(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host:
            return host
        if problem := self.unloaded.get(name):
            raise type(problem)(f"network: {name!r} is not served: {problem}")
        raise NotFound(f"network: there is none named {name!r:.140}", "UNKNOWN_NETWORK")

    def _exists(self, name: str) -> bool:
        return name in self.hosts or name in self.unloaded

    def _admit(self, name: str, needed_bytes: int) -> None:
        if needed_bytes > limits.MAX_NETWORK_BYTES:
            raise LimitExceeded(
                f"learner memory: {name!r} needs {needed_bytes / 2**20:.1f} MiB, which passes the limit of "
                f"{limits.MAX_NETWORK_BYTES / 2**20:g} MiB for one network"
            )
        others = sum(host.network.memory_bytes for host in list(self.hosts.values()) if host.network.name != name)
        if others + needed_bytes > self.memory_limit_bytes:
            raise LimitExceeded(
                f"learner memory: {name!r} needs {needed_bytes / 2**20:.1f} MiB and the other networks hold "
                f"{others / 2**20:.1f} MiB, which passes the limit of {self.memory_limit_bytes / 2**20:g} MiB"
            )

    def _build(self, saved: Snapshot) -> Network:
        return Network(saved, partial(self._admit, saved.name))

    def _host(self, network: Network, snapshot: Callable[[], Snapshot]) -> Host:
        if self._observer:
            self._observer.state(snapshot())
        host = self.hosts[network.name] = Host(network, self.leases, self._clock, self._observer)
        host.saved_at_s = self._clock() if self.archive.store else None
        return host

    @contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        with self._turns_lock:
            turn = self._turns.setdefault(name, threading.Lock())
        if not turn.acquire(timeout=_TURN_TIMEOUT_S):
            raise Unavailable(f"network: an earlier change to {name!r} has not ended", "NETWORK_STALLED")
        try:
            yield
        finally:
            turn.release()

    @contextmanager
    def _changing(self, host: Host, write: Callable[[], None]) -> Iterator[None]:
        """Writes a change, for the block to apply. Until it has, no checkpoint may write the older state over it."""
        with self.archive.committing():
            self._check_current(host.network.name, host)
            write()
            host.revision += 1
        try:
            yield
        finally:
            host.changes += 1
            host.revision += 1

    def _check_current(self, name: str, host: Host | None) -> None:
        """A delete takes no turn, so that it gets past a policy that hangs."""
        if self.hosts.get(name) is not host:
            raise Conflict(f"network: {name!r} was deleted or replaced meanwhile; read it again", "ETAG_MISMATCH")

    def _install(
        self, saved: Snapshot, host: Host | None, continued: Sequence[str] = (), shelve: Sequence[Snapshot] = ()
    ) -> Host:
        """`host` is the present one of that name."""
        network = self._build(saved)
        snapshot: Callable[[], Snapshot] = network.snapshot
        if self._observer:  # It is told under the archive's lock, where no policy may run.
            snapshot = cache(snapshot)
            snapshot()
        write = self.archive.prepare(snapshot, shelve)
        event = "network changed" if host else "network created"
        if host is None:
            with self.archive.committing():
                self._check_current(saved.name, None)
                if len(self.hosts) >= limits.MAX_NETWORKS:
                    raise LimitExceeded(f"networks: the limit is {limits.MAX_NETWORKS}")
                self._admit(saved.name, network.memory_bytes)
                write()
                self.unloaded.pop(saved.name, None)
                host = self._host(network, snapshot)
        else:
            with self._changing(host, write):
                try:
                    host.replace(network, continued)
                except Unavailable:  # Its policy hangs, and keeps the old host's lock.
                    host.retire("NETWORK_CHANGED")
                    with self.archive.committing():
                        self._check_current(saved.name, host)
                        host = self._host(network, snapshot)
        log(logging.INFO, event, network=saved.name, etag=network.etag)
        return host

    def configure(self, name: str, config: NetworkConfig, etag: str, reset_learning: bool) -> Host:
        with self._turn(name):
            if not self._exists(name) and not etag:
                return self._install(Snapshot(name, config), None)
            host = self.find(name)
            if config == host.network.config:
                return host
            if not etag:
                raise Conflict(f"etag: {name!r} exists with another configuration; give its etag", "ETAG_REQUIRED")
            if etag != host.network.etag:
                raise Conflict(f"etag: {name!r} has changed since it was read; read it again", "ETAG_MISMATCH")
            current = host.snapshot()
            if not reset_learning and (lost := discarded(current, config)):
                raise Conflict(
                    f"reset_learning: this change would discard what {name!r} has learned about "
                    f"{' and '.join(lost)}; ask with reset_learning to accept that",
                    "RESET_REQUIRED",
                )
            changed = after_reset(current, config) if reset_learning else carried_over(current, config, [current])
            return self._install(changed, host, list(changed.learned))

    def declare(self, name: str, config: NetworkConfig) -> None:
        with self._turn(name):
            file_etag = config.etag()
            if name in self.unloaded:
                log(logging.ERROR, "file not applied over a record that was not loaded", network=name)
            elif (host := self.hosts.get(name)) is None:
                self._install(Snapshot(name, config, file_etag=file_etag), None)
            elif host.network.file_etag != file_etag:
                self._redeclare(host, replace(host.snapshot(), file_etag=file_etag), config)
            elif host.network.config != config:
                log(logging.WARNING, "file is unchanged, so the later change to the network stands", network=name)

    def describe(self, name: str, described: NetworkConfig) -> None:
        with self._turn(name):
            if not self._exists(name):
                self._install(Snapshot(name, described), None)
                return
            host = self.find(name)
            settings = host.network.config.model_dump(mode="json")
            for key, value in described.model_dump(mode="json", exclude_unset=True).items():
                settings[key] = (settings[key] or {}) | value if isinstance(value, dict) else value
            if (config := network_config(settings)) != host.network.config:
                self._redeclare(host, host.snapshot(), config)

    def _redeclare(self, host: Host, current: Snapshot, config: NetworkConfig) -> None:
        lost = discarded(current, config)
        changed = carried_over(current, config, [current, *self._shelved(current.name)])
        continued = [loop for loop, state in changed.learned.items() if state is current.learned.get(loop)]
        self._install(changed, host, continued, [current] if lost else [])
        if lost:
            log(logging.WARNING, "learning shelved until a file fits it again", network=current.name, loops=lost)
        if revived := [loop for loop in changed.learned if not fits(current, config, loop)]:
            log(logging.INFO, "learning taken back from the shelf", network=current.name, loops=revived)

    def _shelved(self, name: str) -> list[Snapshot]:
        with self.archive.committing() as store:
            records = store.shelved(name) if store else []
        readable = []
        for record in records:
            try:
                readable.append(decode(record))
            except HetricError as error:
                log(logging.ERROR, "shelved learning is unreadable and left untouched", network=name, cause=str(error))
        return readable

    def add(self, saved: Snapshot, overwrite: bool) -> Host:
        with self._turn(saved.name):
            host = self.hosts.get(saved.name)
            if not overwrite and self._exists(saved.name):
                raise Conflict(f"name: {saved.name!r} exists; ask with replace to overwrite it", "NETWORK_EXISTS")
            return self._install(replace(saved, file_etag=host.network.file_etag if host else ""), host)

    def delete(self, name: str) -> None:
        with self.archive.committing() as store:
            host = None if name in self.unloaded else self.find(name)
            if store:
                store.delete(name)
            for table in (self.hosts, self.unloaded, self._turns):
                table.pop(name, None)
        if host:
            host.retire("NETWORK_DELETED")
        log(logging.INFO, "network deleted", network=name)

    def freeze(self, name: str, frozen: bool) -> Host:
        with self._turn(name):
            host = self.find(name)
            with self._changing(host, self.archive.prepare(lambda: replace(host.snapshot(), frozen=frozen))):
                host.freeze(frozen)
            log(logging.INFO, "learning frozen" if frozen else "learning resumed", network=name)
            return host

    def set_price(self, name: str, pin: float | None, end_epoch: int | None) -> Price:
        with self._turn(name):
            host = self.find(name)

            def rehearsed() -> Snapshot:
                current = host.snapshot()
                pricing_alone = current.config.model_copy(update={"uplink": None})
                copy = Network(carried_over(current, pricing_alone, [current]), admit=lambda _: None)
                apply_price(copy, pin, end_epoch)
                after = copy.snapshot()
                return replace(current, learned=current.learned | after.learned, pin=after.pin)

            with self._changing(host, self.archive.prepare(rehearsed)):
                return host.set_price(pin, end_epoch)


def _why_not_loaded(record: bytes, error: Exception) -> HetricError:
    cause = str(error) or repr(error)
    if isinstance(error, LimitExceeded):
        return LimitExceeded(f"{cause}. Its record is sound; restart with a higher --max-learner-mib")
    if is_intact(record):
        return Damaged(
            f"its record is whole, but cannot be used here ({cause}). It is kept for a start with the release "
            "and the policy that wrote it"
        )
    return Damaged(f"its record is damaged ({cause}). It is left until you import over it or delete the network")
