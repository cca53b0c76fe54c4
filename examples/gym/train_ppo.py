"""Trains Stable-Baselines3's PPO on an emulated cell, and prints its results beside the default policy's.

pip install ".[gym]" stable-baselines3
python examples/gym/train_ppo.py quiet --steps 100000
"""

import argparse

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from hetric_emulator.runs import run_scenario
from hetric_emulator.scenarios import load_scenario

ENVIRONMENT = "hetric_emulator.gym:hetric/Cell-v0"
TEST_SEED = 1000

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("scenario", nargs="?", default="quiet")
parser.add_argument("--steps", type=int, default=100_000)
options = parser.parse_args()
scenario = load_scenario(options.scenario).override(seed=TEST_SEED)
torch.set_num_threads(1)

# Short episodes, so that the agent meets many phases and channels.
cells = VecNormalize(make_vec_env(lambda: gymnasium.make(ENVIRONMENT, scenario=scenario, slots=2000), 8, seed=0))
agent = PPO(
    "MultiInputPolicy", cells, n_steps=256, batch_size=256, gamma=0.95, policy_kwargs={"log_std_init": -1}, seed=0
)


def agents_run():
    cell = gymnasium.make(ENVIRONMENT, scenario=scenario)
    (observation, info), over = cell.reset(seed=TEST_SEED), False
    while not over:
        action, _ = agent.predict(cells.normalize_obs(observation), deterministic=True)
        observation, _, _, over, info = cell.step(action)
    return info


def show(name, summary):
    delay_ms, padding, grants = (summary[key] for key in ("mean_delay_ms", "padding_share", "grants_per_s"))
    print(f"{name:24}{delay_ms:9.1f} ms{padding:7.1%} padding{grants:7.0f} grants a second", flush=True)


show("PPO, untrained", agents_run())
agent.learn(options.steps)
show(f"PPO, {options.steps} steps", agents_run())
for policy in ("lookahead", "stock" if scenario.nr else "proportional-fair"):
    show(policy, run_scenario(scenario.override(policy=policy)).summary())
