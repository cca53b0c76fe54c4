"""Pricing for small cells in ns-3's LTE stack, beside its Wi-Fi."""

import runpy

import pytest

import hetric
from support.server import Server

pytestmark = pytest.mark.external


def test_learned_splits_earn_more_than_an_even_one_and_wifi_is_heard(ns3_pricing, tmp_path):
    example = runpy.run_path(str(ns3_pricing / "compare.py"))
    with (
        Server(tmp_path) as server,
        hetric.Client(server.address) as client,
        example["network"](client, "forecast", 1) as (_, *options),
    ):
        run = example["simulate"](1, 200, *options).last(50)
    even = example["fixed"](1, 20, [0.5] * 3, example["usual"](run.price))
    assert run.utilities.mean() > even.utilities.mean()
    busy = even.wifi_mbps > 3
    assert even.unlicensed[busy].mean() < 0.95 * even.unlicensed[~busy].mean()
    assert even.licensed[busy].mean() == pytest.approx(even.licensed[~busy].mean(), rel=0.02)
