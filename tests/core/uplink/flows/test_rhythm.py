import numpy as np
import pytest
from scipy.stats import norm

from hetric.core.jit import kernel
from hetric.core.uplink.flow_records import FRAME, SOURCE
from hetric.core.uplink.observe.flows.periods import period_of
from hetric.core.uplink.observe.flows.rhythm import LEVELS, take


@pytest.mark.parametrize("seed", range(20))
def test_the_period_is_found_through_jitter_and_a_silence(seed):
    rng = np.random.default_rng(seed)
    period = rng.uniform(4, 200)
    frames = np.delete(np.arange(50), np.s_[15:33])
    times = 1000 + period * (frames + rng.normal(0, 0.04, len(frames)))
    assert period_of(np.ceil(times / 0.5) * 0.5, rng.normal(5000, 500, len(frames)), 0.5) == pytest.approx(
        period, rel=0.01
    )


def test_poisson_arrivals_have_no_rhythm():
    rng = np.random.default_rng(1)
    found = [period_of(np.ceil(rng.exponential(50, 32).cumsum()), np.full(32, 100), 1) for _ in range(500)]
    assert sum(period is not None for period in found) <= 2


@kernel
def _take(rhythms, frames):
    take(rhythms[0], frames[0], 1, 1.0)


@pytest.mark.parametrize(("after", "by"), [(90, 99), (99, 101), (102, 130)])
def test_a_frame_moves_the_belief_as_bayes_rule_does(after, by):
    covariance, level = np.array([[4, 0.1], [0.1, 0.01]]), 4
    rhythm, frame = np.zeros(1, SOURCE), np.zeros(1, FRAME)
    rhythm[["next", "period", "next_variance", "covariance", "period_variance"]] = (100, 40, 4, 0.1, 0.01)
    rhythm["jitters"][0, level] = 1
    frame[["after", "by", "until"]] = (after, by, by)
    _take(rhythm, frame)

    at, period = np.random.default_rng(0).multivariate_normal([100, 40], covariance, 200_000).T
    weights = norm.cdf((by - at) / LEVELS[level]) - norm.cdf((after - at) / LEVELS[level])
    assert rhythm["next"][0] == pytest.approx(np.average(at + period, weights=weights), abs=0.02)
    assert rhythm["period"][0] == pytest.approx(np.average(period, weights=weights), abs=0.002)
    assert rhythm["next_variance"][0] == pytest.approx(np.cov(at + period, aweights=weights), rel=0.03)
