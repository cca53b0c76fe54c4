"""One station's side of the pricing loop, to run beside its radio.

Usage: python examples/station.py ADDRESS NETWORK STATION

Give `run_station` your radio's two functions in place of the pretend ones in `main`.
"""

import argparse
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import hetric
from hetric.core.errors import DeadlineExceeded, Unavailable

log = logging.getLogger("station")


@dataclass(frozen=True)
class Radio:
    set_powers: Callable[[float, float], None]
    """Is given the licensed and the unlicensed power, in milliwatts."""
    read_counters: Callable[[], tuple[int, int]]
    """Gives the bytes carried so far on the licensed and on the unlicensed band."""
    power_mw: float
    unlicensed_hz: float


def slots(slot_s: float) -> Iterator[float]:
    """The time at the end of each slot. Slots end on the wall clock's multiples, so that stations keep in step."""
    while True:
        time.sleep(slot_s - time.time() % slot_s)
        yield time.monotonic()


def run_station(client: hetric.Client, network: str, station: str, radio: Radio, slot_ends_s: Iterable[float]) -> None:
    """Leaves the radio's powers alone until the first offer, and whenever the controller is away."""
    session, fraction, began = None, None, None
    with ExitStack() as stack:
        for now_s in slot_ends_s:
            counters = radio.read_counters()
            try:
                if session is None:
                    session = stack.enter_context(client.pricing(network, [station]))
                # A counter that has gone back was reset, and that slot is not reported.
                elif began and all(now >= before for now, before in zip(counters, began[1], strict=True)):
                    per_byte = 8 / ((now_s - began[0]) * radio.unlicensed_hz)
                    rates = [(now - before) * per_byte for now, before in zip(counters, began[1], strict=True)]
                    session.report([hetric.StationReport(station, fraction, *rates)])
                if (offered := session.offer.licensed_fraction[station]) != fraction:
                    fraction = offered
                    radio.set_powers(fraction * radio.power_mw, (1 - fraction) * radio.power_mw)
                began = now_s, counters
            except (Unavailable, DeadlineExceeded) as error:
                if began:
                    log.warning("keeping the last split: %s", error)
                began = None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("address", "network", "station"):
        parser.add_argument(name)
    options, slot_s, totals, powers_mw = parser.parse_args(), 0.1, [0, 0], [0.0, 0.0]

    def set_powers(licensed_mw: float, unlicensed_mw: float) -> None:
        powers_mw[:] = licensed_mw, unlicensed_mw
        print(f"licensed {licensed_mw:.0f} mW, unlicensed {unlicensed_mw:.0f} mW", flush=True)

    def read_counters() -> tuple[int, int]:
        for band, power_mw in enumerate(powers_mw):
            totals[band] += round(slot_s * 20e6 / 8 * min(0.8 * math.log2(1 + power_mw / 4), 5.5))
        return totals[0], totals[1]

    with hetric.Client(options.address, timeout_s=slot_s) as client:
        run_station(
            client, options.network, options.station, Radio(set_powers, read_counters, 100, 20e6), slots(slot_s)
        )


if __name__ == "__main__":
    main()
