import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hetric.core.errors import InvalidArgument
from hetric_emulator.gym import UplinkEnv
from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scenario", ["light", "geometric", "shared-cell", "faulty-cell", "slow-cell"])
def test_gymnasiums_checker_passes(scenario):
    environment = gymnasium.make("hetric/Uplink-v0", scenario=scenario, slots=2000)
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


def test_bad_input_is_refused():
    with pytest.raises(InvalidArgument, match="not an uplink scenario"):
        UplinkEnv("pricing-paper")
    environment = UplinkEnv()
    environment.reset(seed=1)
    with pytest.raises(InvalidArgument, match="action"):
        environment.step([5, 0, 0] * 4)
