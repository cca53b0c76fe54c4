import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

from hetric.core.errors import Unavailable
from hetric_emulator import runs
from hetric_emulator.compare import Estimate, Experiment, student_95
from hetric_emulator.experiments.exports import write_csv
from hetric_emulator.runs import pools
from hetric_emulator.scenarios import load_scenario
from support.emulator_command import emulator

SMALL = ("compare", "light", "--policy", "backpressure,max-rate", "--slots", 200, "--seeds", 3)


@pytest.fixture(scope="module")
def compared():
    return json.loads(emulator(*SMALL, "--jobs", 1, "--json").out)


def test_an_interval_is_students():
    # Mean 2 and standard deviation 1; tables give t = 4.303 for two degrees of freedom.
    assert Estimate.of([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert Estimate.of([7.5]).text() == "7.50"


def test_policies_meet_the_same_draws_and_seeds_do_not(compared):
    arrived = [run["arrived_bytes"] for run in compared["runs"]]
    assert arrived[:3] == arrived[3:]
    assert len(set(arrived)) == 3


def test_the_difference_is_paired_by_seed(compared):
    first, second = np.reshape([run["mean_delay_ms"] for run in compared["runs"]], (2, 3))
    record = compared["results"][1]
    middle, half = record["mean_delay_ms_difference"], record["mean_delay_ms_difference_ci95"]
    assert (middle - half, middle + half) == pytest.approx(tuple(stats.ttest_rel(second, first).confidence_interval()))
    assert record["mean_delay_ms"] == pytest.approx(second.mean())


def test_the_csv_holds_the_json_figures(compared, tmp_path):
    assert "backpressure" in emulator(*SMALL, "--jobs", 1, "--csv", tmp_path / "out.csv").out
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert rows == [{key: str(value) for key, value in record.items()} for record in compared["results"]]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("-2", "'-2"), ("a;=1", "a;'=1"), ('a,"b"', 'a,"b"'), ("pico-1", "pico-1")],
)
def test_a_name_is_never_a_formula(name, cell, tmp_path):
    write_csv(tmp_path / "out.csv", [{"name": name, "value": -1.5}])
    assert list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text())))[1] == [cell, "-1.5"]


def test_load_scales_the_traffic():
    command = ("compare", "light", "--policy", "max-rate", "--slots", 400, "--seeds", 1, "--jobs", 1, "--json")
    half, double = json.loads(emulator(*command, "--load", 0.5, "--load", 2).out)["runs"]
    expected = 20 * 5 * 400 * 1000
    assert (half["arrived_bytes"], double["arrived_bytes"]) == pytest.approx((expected / 2, expected * 2), rel=0.03)


def test_a_run_that_never_settles_has_no_mean():
    (comparison,) = Experiment([load_scenario("pricing-paper").override(slots=20)], ["hql"], 2).run(jobs=1)
    assert np.isnan(comparison.records()[0]["settled_slot"])


@pytest.mark.slow
def test_worker_processes_give_the_same_figures(compared):
    assert json.loads(emulator(*SMALL, "--jobs", 2, "--json").out) == compared


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_figures(compared, monkeypatch):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        address = cluster.scheduler_address
        assert json.loads(emulator(*SMALL, "--dask", address, "--json").out) == compared
        assert cluster.scheduler.n_tasks == 6
    monkeypatch.setattr(pools, "_DASK_CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(Unavailable, match="no scheduler answers"):
        runs.run_many([load_scenario("light")], dask=address)


@pytest.mark.parametrize("degrees", [1, 2, 4, 40, 99_999])
def test_students_point_matches_scipy(degrees):
    assert student_95(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-6)
