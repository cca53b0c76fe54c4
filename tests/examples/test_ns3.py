"""hetric as the uplink scheduler of ns-3's LTE stack. ns-3's own schedulers give the expected values."""

import json
import subprocess
import sys

import pytest

from support.server import Server

pytestmark = pytest.mark.external

PATIENT = "--ns3::HetricFfMacScheduler::Deadline=60s"


@pytest.fixture(scope="module")
def server(ns3, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("ns3"), "--config", ns3 / "network.yaml") as server:
        yield server


@pytest.fixture
def simulate(ns3, server):
    def simulate(*options):
        command = [ns3 / "build/uplink-cell", f"--controller={server.address}", PATIENT, *options]
        run = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        if "counts" in run:
            assert run["counts"]["applied"] == run["counts"]["slots"]
        return run

    return simulate


def test_lookahead_has_less_delay_and_loss_than_the_stock_schedulers(ns3, server):
    options = ["--controller", server.address, "--loads", "7", "--seeds", "1", "--seconds", "6"]
    table = subprocess.run([sys.executable, ns3 / "load_curve.py", *options], stdout=subprocess.PIPE, check=True).stdout
    rows = [[cell.split()[0] for cell in line.strip("|").split("|")] for line in table.decode().splitlines()[2:]]
    figures = {name: (float(mean), float(p99), float(lost[:-1])) for _, name, mean, p99, _, lost in rows}
    mean_ms, p99_ms, lost = figures["lookahead"]
    for stock_mean_ms, stock_p99_ms, stock_lost in (figures["rr"], figures["pf"]):
        assert mean_ms < 0.75 * stock_mean_ms
        assert p99_ms < stock_p99_ms
        assert lost <= stock_lost


def test_a_lone_ue_gets_what_the_stock_scheduler_gives_it(simulate):
    """With nothing to choose, any difference would come from link adaptation, HARQ or the count of its buffer."""
    options = ("--ues=1", "--ns3::LteUePhy::TxPower=10", "--load=2", "--warmup=0.5", "--seconds=3")
    stock, ours = simulate("--scheduler=rr", *options), simulate(*options)
    assert ours["retransmissions"] > 0
    assert ours["sent"] == stock["sent"]
    assert ours["delivered"] == pytest.approx(stock["delivered"], rel=0.005)
    assert ours["mean_delay_ms"] == pytest.approx(stock["mean_delay_ms"], rel=0.01)


def test_the_gain_holds_under_power_control_which_is_the_default_of_ns3(simulate):
    options = ("--ns3::LteUePhy::EnableUplinkPowerControl=true", "--load=6", "--warmup=1", "--seconds=3")
    stock, ours = simulate("--scheduler=pf", *options), simulate(*options)
    assert ours["delivered"] >= stock["delivered"]
    assert ours["mean_delay_ms"] < 0.9 * stock["mean_delay_ms"]


def test_harq_recovers_every_failed_block_while_ues_join_over_the_air(simulate):
    """With real RRC each joining UE sends in the blocks kept for random access, among the others' traffic."""
    run = simulate("--ns3::LteHelper::UseIdealRrc=false", "--attachOver=2", "--load=5", "--warmup=2.2", "--seconds=3")
    assert run["retransmissions"] >= 10
    assert run["delivered"] == run["sent"] > 1000


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--network=absent", "no lease on network 'absent'"),
        ("--scheduler=best", "rr, pf or hetric"),
        ("--ues=40", "16"),
    ],
)
def test_a_run_that_cannot_start_says_why(ns3, server, option, message):
    impatient = "--ns3::HetricFfMacScheduler::Deadline=200ms"
    command = [ns3 / "build/uplink-cell", f"--controller={server.address}", impatient, option]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
