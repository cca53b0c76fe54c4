"""The station example, beside a radio whose rates are written out here."""

import math
import runpy
from contextlib import suppress
from pathlib import Path

import pytest

import hetric
from hetric.core.errors import Unavailable
from support.server import Server, wait_until

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/station.py"))
CONFIG = {"pricing": {"stations": [{"name": "roof"}]}}


def rates(fraction):
    return min(0.8 * math.log2(1 + 30 * fraction), 5.5), min(0.8 * math.log2(1 + 20 * (1 - fraction)), 5.5)


def best_fraction(price):
    return max((step / 20 for step in range(1, 20)), key=lambda each: rates(each)[1] + (1 - price) * rates(each)[0])


class Transceiver:
    def __init__(self):
        self.powers_mw, self.totals = [], [0, 0]
        self.radio = EXAMPLE["Radio"](
            lambda *powers: self.powers_mw.append(powers), lambda: tuple(self.totals), 200, 8e9
        )

    def slots(self, first, stop):
        for slot in range(first, stop):
            if self.powers_mw:
                carried = rates(self.powers_mw[-1][0] / 200)
                self.totals = [total + round(1e9 * rate) for total, rate in zip(self.totals, carried, strict=True)]
            yield slot


def test_it_finds_its_best_split_from_counters_that_are_once_reset():
    station = Transceiver()

    def slots():
        yield from station.slots(0, 10)
        station.totals = [-(10**10), -(10**10)]
        yield from station.slots(10, 150)

    with hetric.Controller() as controller:
        controller.configure("lab", CONFIG)
        controller.set_price("lab", pin=0.4)
        EXAMPLE["run_station"](controller, "lab", "roof", station.radio, slots())
        assert controller.get("lab").learner_updates == 148
    assert station.powers_mw[-1] == pytest.approx((200 * best_fraction(0.4), 200 - 200 * best_fraction(0.4)))


@pytest.mark.slow
def test_it_keeps_its_split_while_the_controller_is_away(tmp_path):
    station = Transceiver()
    with Server(tmp_path) as server, hetric.Client(server.address) as client:
        client.configure("lab", CONFIG)
        client.set_price("lab", pin=0.4)

        def slots():
            yield from station.slots(0, 150)
            server.stop()
            before = list(station.powers_mw)
            yield from station.slots(150, 170)
            assert station.powers_mw == before
            server.start()
            wait_until(lambda: is_up(client))
            client.set_price("lab", pin=0.8)
            yield from station.slots(170, 300)

        EXAMPLE["run_station"](client, "lab", "roof", station.radio, slots())
    assert station.powers_mw[-1][0] == pytest.approx(200 * best_fraction(0.8))


def is_up(client):
    with suppress(Unavailable):
        return client.get("lab")
