"""The controller, in process. It starts no thread, opens no port and registers no metric."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from hetric.core import limits, snapshot
from hetric.core.config import ConfigLike, network_config, network_name
from hetric.core.leases import Loop, check_request
from hetric.core.pricing.reports import Offer, Price, PricingFeedback
from hetric.core.sequencing import Disposition
from hetric.core.status import NetworkInfo
from hetric.core.uplink.reports import Grants, SlotReport, UplinkFeedback
from hetric.service.api import ControllerApi, PricingSession, UplinkSession
from hetric.service.catalog import Catalog
from hetric.service.host import BRIEF_S, Observer
from hetric.service.readings import ControllerReading
from hetric.service.sessions import LeasedPricing, LeasedUplink, check_price_action


class Controller(ControllerApi):
    """Holds named networks. `ControllerApi` describes the calls that it shares with the gRPC client.

    With `state_dir` it loads what is there, saves each change before it returns, and saves learning at `checkpoint`
    and `close`. `observer` sees every served call, as `hetric.Recorder` needs to.
    """

    def __init__(
        self,
        state_dir: str | PathLike[str] | None = None,
        *,
        memory_limit_bytes: int = limits.MAX_LEARNER_BYTES,
        observer: Observer | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._catalog = Catalog(None if state_dir is None else Path(state_dir), memory_limit_bytes, clock, observer)
        self._leases, self._archive = self._catalog.leases, self._catalog.archive

    def configure(self, name: str, config: ConfigLike, *, etag: str = "", reset_learning: bool = False) -> NetworkInfo:
        return (
            self._catalog.configure(network_name(name), network_config(config), etag, reset_learning).reading().info()
        )

    def declare(self, name: str, config: ConfigLike) -> None:
        """Apply a configuration that is given at every start, as `hetric serve --config` does.

        It takes effect if it differs from the one declared last time. Learning that cannot go on under it is shelved
        in the state folder, and comes back when a later declaration fits it.
        """
        self._catalog.declare(network_name(name), network_config(config))

    def describe(self, name: str, config: ConfigLike) -> None:
        """Create a network, or set the keys that `config` gives and leave the rest, as a base station's own start does.

        Learning that cannot go on is shelved, as under `declare`.
        """
        self._catalog.describe(network_name(name), network_config(config))

    def get(self, name: str, *, flows: bool = False) -> NetworkInfo:
        return self._catalog.find(name).reading(flows=flows).info()

    def networks(self) -> list[NetworkInfo]:
        infos = [reading.info() for reading in self.reading().networks]
        infos += [NetworkInfo(name, {}, problem=str(error)) for name, error in self._catalog.unloaded.copy().items()]
        return sorted(infos, key=lambda info: info.name)

    def delete(self, name: str) -> None:
        self._catalog.delete(name)

    def freeze(self, name: str, frozen: bool = True) -> NetworkInfo:
        return self._catalog.freeze(name, frozen).reading().info()

    def export_network(self, name: str) -> bytes:
        data = snapshot.encode(self._catalog.find(name).snapshot())
        snapshot.check_size(len(data))
        return data

    def import_network(self, data: bytes, *, name: str = "", replace: bool = False) -> NetworkInfo:
        snapshot.check_size(len(data))
        saved = snapshot.decode(data)
        host = self._catalog.add(dataclasses.replace(saved, name=network_name(name or saved.name)), replace)
        return host.reading().info()

    def set_price(
        self, name: str, *, pin: float | None = None, release: bool = False, end_epoch: int | None = None
    ) -> Price:
        check_price_action(pin, release, end_epoch)
        return self._catalog.set_price(name, pin, end_epoch)

    def uplink(self, name: str, *, take_over: bool = False) -> UplinkSession:
        return LeasedUplink(self, name, take_over)

    def pricing(self, name: str, stations: Sequence[str] = (), *, take_over: bool = False) -> PricingSession:
        return LeasedPricing(self, name, stations, take_over)

    def acquire_lease(
        self,
        name: str,
        loop: Loop,
        stations: Sequence[str] = (),
        *,
        take_over: bool = False,
        timeout_s: float | None = None,
    ) -> tuple[str, Offer | None]:
        loop = check_request(loop, stations)
        granted = self._catalog.find(name).acquire(loop, stations, take_over)
        self._archive.save_fences(self._leases)
        return granted

    def release_lease(self, lease: str) -> None:
        if held := self._leases.get(lease):
            held.owner.release(held)

    def schedule(self, lease: str, report: SlotReport, timeout_s: float | None = None) -> Grants:
        held = self._leases.find(lease)
        return held.owner.schedule(held, report)

    def settle(self, lease: str) -> None:
        if held := self._leases.get(lease):
            held.owner.settle()

    def may_hang(self, lease: str) -> bool:
        """Whether the lease's network runs a user's policy, which may never return."""
        held = self._leases.get(lease)
        return held is not None and held.owner.lock.may_hang

    def report_uplink(self, lease: str, feedback: UplinkFeedback) -> Disposition:
        held = self._leases.find(lease)
        return held.owner.report_uplink(held, feedback)

    def report_pricing(self, lease: str, feedback: PricingFeedback) -> tuple[Disposition, Offer]:
        held = self._leases.find(lease)
        return held.owner.report_pricing(held, feedback)

    def reading(self) -> ControllerReading:
        """What `hetric.metrics.ControllerCollector` exports."""
        catalog = self._catalog
        networks = [host.reading(BRIEF_S) for host in list(catalog.hosts.values())]
        return ControllerReading(networks, len(catalog.unloaded), self._archive.failures, catalog.memory_limit_bytes)

    def checkpoint(self) -> None:
        """Save what has been learned since the last time. Slots go on meanwhile.

        If the disk refuses a network, the others are saved and then Unavailable is raised.
        """
        self._archive.save_fences(self._leases)
        self._archive.checkpoint()

    def abandon_stalled_checkpoint(self) -> bool:
        """True, once, if another thread's `checkpoint` hangs in a policy. The next leaves that network out."""
        return self._archive.abandon_stalled_checkpoint()

    def close(self) -> None:
        """Checkpoint, and let go of the state folder."""
        try:
            self.checkpoint()
        finally:
            self._archive.close()
