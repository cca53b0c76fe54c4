import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hetric.core.errors import InvalidArgument
from hetric_emulator.gym import CellEnv, UplinkEnv
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "scenario"),
    [
        *(("Uplink", name) for name in ("light", "geometric", "shared-cell", "faulty-cell", "slow-cell")),
        *(("Cell", name) for name in ("light", "faulty-cell", "slow-cell", "tight", "oai-sample")),
    ],
)
def test_gymnasiums_checker_passes(kind, scenario):
    environment = gymnasium.make(f"hetric/{kind}-v0", scenario=scenario, slots=2000, render_mode=None)
    check_env(environment.unwrapped)
    environment.reset(seed=1)
    environment.action_space.seed(1)
    for _ in range(200):
        observation, _, _, truncated, _ = environment.step(environment.action_space.sample())
        assert observation in environment.observation_space
        if truncated:
            break


def test_rewards_add_up_to_the_delay_that_packets_met():
    scenario = load_scenario("light").updated(slots=1500, warmup_slots=0, seed=3)
    environment = UplinkEnv(scenario)
    observation, _ = environment.reset(seed=3)
    total, truncated = 0.0, False
    while not truncated:
        weights = observation["backlog"] * np.log2(1 + 10 ** (observation["snr_db"] / 10))
        idle = observation["backhaul_backlog"] == 0
        action = np.column_stack([weights.reshape(4, 5).argmax(axis=1), [4] * 4, idle]).ravel()
        observation, reward, terminated, truncated, info = environment.step(action)
        total += reward
        assert not terminated
    assert (info["slots"], info["drop_rate"]) == (1500, 0)
    assert info["joint_share"] > 0.1
    packet_slots = info["delivered_bytes"] / 1000 * info["mean_delay_ms"] / 20
    assert -total * 20 == pytest.approx(packet_slots, rel=0.01)
    assert info["arrived_bytes"] == run_scenario(scenario.override(policy="max-rate")).summary()["arrived_bytes"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        environment.step(action)


def test_granting_before_any_request_cuts_delay_and_the_reward_counts_it():
    def run(choose):
        environment = CellEnv(load_scenario("quiet").updated(slots=2000, warmup_slots=0), padding_cost_ms=0)
        (observation, _), total, truncated = environment.reset(seed=1), 0.0, False
        while not truncated:
            observation, reward, _, truncated, info = environment.step(choose(observation))
            total += reward
        packets = sum(figures["packets"] for figures in info["classes"].values())
        assert -total * 6 / packets == pytest.approx(info["mean_delay_ms"], abs=2.5)  # Half a TDD period.
        return info

    asked = run(lambda seen: np.where(seen["requested"] + seen["backlog"] > 0, 1.0, -1.0))
    always = run(lambda seen: np.ones(6))
    assert always["classes"]["control"]["mean_delay_ms"] < 4 < 8 < asked["classes"]["control"]["mean_delay_ms"]
    assert always["grants_per_s"] == pytest.approx(6 * 600, rel=0.03)


def test_bad_input_is_refused():
    with pytest.raises(InvalidArgument, match="not an uplink scenario"):
        UplinkEnv("pricing-paper")
    with pytest.raises(InvalidArgument, match="Cell-v0"):
        UplinkEnv("quiet")
    environment = UplinkEnv()
    environment.reset(seed=1)
    with pytest.raises(InvalidArgument, match="action"):
        environment.step([5, 0, 0] * 4)
