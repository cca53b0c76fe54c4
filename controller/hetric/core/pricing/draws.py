"""Random numbers whose whole state is one integer, so that each player has its own and it is saved with the rest."""

import hashlib

import numpy as np

from hetric.core.jit import Record, inner, kernel
from hetric.core.pricing.rates import Floats


def first_state(seed: int, name: str) -> int:
    """Depends on the name and not the position, so a station draws the same alone as among others."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest())


@inner
def scrambled(bits: np.uint64) -> np.uint64:
    """The mixing step of Steele, Lea and Flood's SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner
def uniform(player: Record) -> float:
    """Advance `player.random`, and give a number in [0, 1)."""
    player.random += np.uint64(0x9E3779B97F4A7C15)
    return float(scrambled(player.random) >> np.uint64(11)) / 2.0**53


@kernel
def boltzmann(values: Floats, temperature: float, policy: Floats) -> None:
    """Fill `policy` with probabilities in proportion to exp(value / temperature): the paper's eq. 17."""
    top, total = values.max(), 0.0
    for action in range(len(values)):
        exponent = (values[action] - top) / max(temperature, 1e-12)
        policy[action] = np.exp(exponent) if exponent > -40.0 else 0.0
        total += policy[action]
    for action in range(len(values)):
        policy[action] /= total


@inner
def draw(player: Record, policy: Floats) -> int:
    left = uniform(player)
    for action in range(len(policy)):
        left -= policy[action]
        if left < 0.0:
            return action
    return int(policy.argmax())
