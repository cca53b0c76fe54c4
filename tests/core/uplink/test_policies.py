"""The contract that every policy keeps, and the ways to bring one's own."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import hetric
from hetric.core.uplink.policies.registry import policy_class
from hetric.core.uplink.policy_names import BUILT_IN
from hetric_emulator.contract import UplinkPolicyContract

EXAMPLE = Path(__file__).parents[3] / "examples/policy"


class TestBuiltIn(UplinkPolicyContract):
    @pytest.fixture(autouse=True, params=BUILT_IN)
    def each_policy(self, request):
        self.policy = policy_class(request.param)


class TestLspiAtWork(UplinkPolicyContract):
    policy = policy_class("olius")
    scenarios = ("light",)
    slots = 1700


class Unsaved(hetric.UplinkPolicy):
    turn = 0

    def decide(self, slot):
        self.turn += 1
        for cell in range(len(slot.cells)):
            if len(rows := slot.backlogged(cell)):
                slot.grant(rows[(self.turn // 3) % len(rows)])


class Unseeded(Unsaved):
    def __init__(self, config, seed):
        super().__init__(config, seed)
        self.turn = Unseeded.turn = Unseeded.turn + 3


class Idle(hetric.UplinkPolicy):
    def decide(self, slot):
        pass


class Greedy(hetric.UplinkPolicy):
    def decide(self, slot):
        for row in np.flatnonzero(slot.ues["backlog_bytes"]):
            slot.grant(row)


@pytest.mark.parametrize(
    ("policy", "test", "message"),
    [
        (Unsaved, "test_a_restored_policy_goes_on_as_if_it_had_not_stopped", "public numpy arrays"),
        (Unseeded, "test_one_seed_gives_the_same_grants", "seed"),
        (Idle, "test_it_carries_a_light_load_without_help", "delivered_bytes"),
        (Greedy, "test_it_rides_out_churn_and_bad_reports", "more than resource_blocks"),
    ],
)
def test_the_contract_catches_a_faulty_policy(policy, test, message):
    contract = UplinkPolicyContract()
    contract.policy = policy
    with pytest.raises(AssertionError, match=message):
        getattr(contract, test)()


def test_a_policy_registered_in_process_decides():
    class Last(hetric.UplinkPolicy):
        def decide(self, slot):
            slot.grant(slot.backlogged(0)[-1], level=0)

    hetric.register_policy("last", Last)
    with hetric.Controller() as controller:
        controller.configure("lab", {"uplink": {"policy": "last"}})
        grants = controller.uplink("lab").schedule(hetric.UeReports([5, 9, 7], [9000, 1000, 9000], snr_db=[9, 9, 9]))
    assert (grants.ue_id.tolist(), grants.power_dbm.tolist()) == ([9], [12])


@pytest.mark.slow
def test_the_example_passes_the_contract_and_is_found_by_its_entry_point(tmp_path):
    info = tmp_path / "longest_wait-1.0.dist-info"
    info.mkdir()
    [(group, entries)] = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"].items()
    (info / "METADATA").write_text("Name: longest-wait\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{EXAMPLE}"}
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    assert "5 passed" in python("-m", "pytest", "-p", "no:cacheprovider", EXAMPLE)
    run = json.loads(
        python("-m", "hetric_emulator.cli", "run", "light", "--policy=longest-wait", "--slots=400", "--json")
    )
    assert run["policy"] == "longest-wait"
    assert run["delivered_bytes"] > 0.9 * run["arrived_bytes"]
