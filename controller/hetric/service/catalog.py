"""The set of networks. Every change is saved before it takes effect, so a failed save changes nothing."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hetric.core import limits
from hetric.core.config import NetworkConfig, network_config
from hetric.core.errors import Conflict, Damaged, HetricError, InvalidArgument, LimitExceeded, NotFound, Unavailable
from hetric.core.leases import LeaseTable
from hetric.core.network import Network, carried_over, discarded, fits
from hetric.core.pricing.reports import Price
from hetric.core.snapshot import Snapshot, decode, encode
from hetric.logs import Throttle, log
from hetric.service.host import Host, Observer, apply_price
from hetric.service.store import Store


class Catalog:
    """Changes and checkpoints take turns under one lock, which the slot path never takes."""

    def __init__(
        self, state_dir: Path | None, memory_limit_bytes: int, clock: Callable[[], float], observer: Observer | None
    ) -> None:
        self.hosts: dict[str, Host] = {}
        self.unreadable: dict[str, str] = {}
        """Stored networks that could not be loaded, and why. Only deleting or importing over one touches its record."""
        self.leases: LeaseTable[Host] = LeaseTable()
        self.memory_limit_bytes = memory_limit_bytes
        self.checkpoint_failures = 0
        self._clock, self._observer = clock, observer
        self._lock = threading.RLock()
        self._store = None if state_dir is None else Store(state_dir)
        self._closed = False
        self._throttle = Throttle()
        if self._store:
            try:
                for name, record in self._store.records():
                    self._load(name, record)
            except BaseException:
                self._store.close()
                raise

    def _load(self, name: str, record: bytes) -> None:
        try:
            saved = decode(record)
            if saved.name != name:
                raise InvalidArgument(f"the record is that of {saved.name!r}")
            self._host(self._build(saved))
        except Exception as error:  # A user's policy may raise anything, and must not keep the other networks down.
            self.unreadable[name] = str(error) or repr(error)
            log(logging.ERROR, "stored network is unreadable and left untouched", network=name, cause=str(error))

    def find(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host:
            return host
        if problem := self.unreadable.get(name):
            raise Damaged(
                f"network: the stored record of {name!r} cannot be used ({problem}); "
                "it is left untouched until you delete the network or import over it"
            )
        raise NotFound(f"network: there is none named {name!r:.140}", "UNKNOWN_NETWORK")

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

    def _host(self, network: Network) -> Host:
        host = self.hosts[network.name] = Host(network, self.leases, self._clock, self._observer)
        host.saved_at_s = self._clock() if self._store else None
        return host

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the controller is closed")

    def _save(self, snapshot: Callable[[], Snapshot], shelve: Sequence[Snapshot] = ()) -> None:
        self._check_open()
        if self._store:
            saved = snapshot()
            shelved = [(old.name, old.config.etag(), encode(old)) for old in shelve]
            self._store.put([(saved.name, encode(saved))], shelved)

    def _install(self, saved: Snapshot, continued: Sequence[str] = (), shelve: Sequence[Snapshot] = ()) -> Host:
        host = self.hosts.get(saved.name)
        if host is None and len(self.hosts) >= limits.MAX_NETWORKS:
            raise LimitExceeded(f"networks: the limit is {limits.MAX_NETWORKS}")
        network = self._build(saved)
        self._save(network.snapshot, shelve)
        log(logging.INFO, "network changed" if host else "network created", network=saved.name, etag=network.etag)
        self.unreadable.pop(saved.name, None)
        if host is None:
            return self._host(network)
        host.replace(network, continued)
        return host

    def configure(self, name: str, config: NetworkConfig, etag: str, reset_learning: bool) -> Host:
        with self._lock:
            if name not in self.hosts and name not in self.unreadable and not etag:
                return self._install(Snapshot(name, config))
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
            changed = carried_over(current, config, [] if reset_learning else [current])
            return self._install(changed, list(changed.learned))

    def declare(self, name: str, config: NetworkConfig) -> None:
        with self._lock:
            file_etag = config.etag()
            if name in self.unreadable:
                log(logging.ERROR, "file not applied over an unreadable record", network=name)
            elif name not in self.hosts:
                self._install(Snapshot(name, config, file_etag=file_etag))
            elif (network := self.hosts[name].network).file_etag != file_etag:
                self._redeclare(replace(self.hosts[name].snapshot(), file_etag=file_etag), config)
            elif network.config != config:
                log(logging.WARNING, "file is unchanged, so the later change to the network stands", network=name)

    def describe(self, name: str, described: NetworkConfig) -> None:
        with self._lock:
            if name not in self.hosts and name not in self.unreadable:
                self._install(Snapshot(name, described))
                return
            host = self.find(name)
            settings = host.network.config.model_dump(mode="json")
            for key, value in described.model_dump(mode="json", exclude_unset=True).items():
                settings[key] = (settings[key] or {}) | value if isinstance(value, dict) else value
            if (config := network_config(settings)) != host.network.config:
                self._redeclare(host.snapshot(), config)

    def _redeclare(self, current: Snapshot, config: NetworkConfig) -> None:
        lost = discarded(current, config)
        changed = carried_over(current, config, [current, *self._shelved(current.name)])
        continued = [loop for loop, state in changed.learned.items() if state is current.learned.get(loop)]
        self._install(changed, continued, [current] if lost else [])
        if lost:
            log(logging.WARNING, "learning shelved until a file fits it again", network=current.name, loops=lost)
        if revived := [loop for loop in changed.learned if not fits(current, config, loop)]:
            log(logging.INFO, "learning taken back from the shelf", network=current.name, loops=revived)

    def _shelved(self, name: str) -> list[Snapshot]:
        readable = []
        for record in self._store.shelved(name) if self._store else ():
            try:
                readable.append(decode(record))
            except HetricError as error:
                log(logging.ERROR, "shelved learning is unreadable and left untouched", network=name, cause=str(error))
        return readable

    def add(self, saved: Snapshot, overwrite: bool) -> Host:
        with self._lock:
            host = self.hosts.get(saved.name)
            if not overwrite and (host or saved.name in self.unreadable):
                raise Conflict(f"name: {saved.name!r} exists; ask with replace to overwrite it", "NETWORK_EXISTS")
            return self._install(replace(saved, file_etag=host.network.file_etag if host else ""))

    def delete(self, name: str) -> None:
        with self._lock:
            host = None if name in self.unreadable else self.find(name)
            self._check_open()
            if self._store:
                self._store.delete(name)
            self.unreadable.pop(name, None)
            if host:
                del self.hosts[name]
                host.delete()
            log(logging.INFO, "network deleted", network=name)

    def freeze(self, name: str, frozen: bool) -> Host:
        with self._lock:
            host = self.find(name)
            self._save(lambda: replace(host.snapshot(), frozen=frozen))
            host.freeze(frozen)
            log(logging.INFO, "learning frozen" if frozen else "learning resumed", network=name)
            return host

    def set_price(self, name: str, pin: float | None, end_epoch: int | None) -> Price:
        with self._lock:
            host = self.find(name)

            def rehearsed() -> Snapshot:
                current = host.snapshot()
                pricing_alone = current.config.model_copy(update={"uplink": None})
                copy = Network(carried_over(current, pricing_alone, [current]), admit=lambda _: None)
                apply_price(copy, pin, end_epoch)
                after = copy.snapshot()
                return replace(current, learned=current.learned | after.learned, pin=after.pin)

            self._save(rehearsed)
            return host.set_price(pin, end_epoch)

    def checkpoint(self) -> None:
        with self._lock:
            if not self._store or self._closed:
                return
            now_s = self._clock()
            changes = {host: host.changes for host in self.hosts.values()}
            try:
                self._store.put(self._records(changes))
            except Unavailable:
                self.checkpoint_failures += 1
                raise
            for host, count in changes.items():
                host.saved_changes, host.saved_at_s = count, now_s

    def _records(self, changes: dict[Host, int]) -> Iterator[tuple[str, bytes]]:
        """One at a time, to bound memory. A network whose policy fails to save is taken out of `changes`."""
        for host in [host for host, count in changes.items() if count != host.saved_changes]:
            try:
                record = encode(host.snapshot())
            except Exception:
                del changes[host]
                self.checkpoint_failures += 1
                self._throttle.warn("network not saved", "POLICY_FAULT", trace=True, network=host.network.name)
            else:
                yield host.network.name, record

    def close(self) -> None:
        with self._lock:
            try:
                self.checkpoint()
            finally:
                if self._store:
                    self._store.close()
                self._closed = True
