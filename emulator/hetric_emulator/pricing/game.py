"""The pricing game with its gains known. Only the emulator and the solver see this; learners see reports."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hetric.core.jit import kernel
from hetric.core.pricing.rates import Floats, Indices
from hetric_emulator.pricing.curves import SHANNON, RateCurve
from hetric_emulator.pricing.wifi import Air


@kernel
def _interference_transform(interference: Floats, nodes: Floats) -> Floats:
    """E exp(-z * interference) for each user and node z, where every link fades by itself."""
    transform = np.ones((interference.shape[1], len(nodes)))
    for source in range(interference.shape[0]):
        for user in range(interference.shape[1]):
            for at in range(len(nodes)):
                transform[user, at] /= 1.0 + nodes[at] * interference[source, user]
    return transform


def _rayleigh_rates(signal: Floats, interference: Floats) -> Floats:
    """E log2(1 + SINR) for mean signals [user, fraction] and mean interference [source, user], both over noise.

    With unit exponential fading it is the integral over z > 0 of exp(-z) * s / (1 + z s) times the interference's
    transform, over ln 2. In ln z the trapezoid rule converges exponentially, to about 1e-8 at this step.
    """
    step = 0.5
    nodes = np.exp(np.arange(-20 - np.log1p(signal.max()), 4, step))
    weights = _interference_transform(interference, nodes) * np.exp(-nodes) * step / np.log(2)
    scaled = signal[:, :, None] * nodes
    rates: Floats = np.einsum("ufz,uz->uf", scaled / (1 + scaled), weights)
    return rates


@dataclass(frozen=True, eq=False)
class Game:
    """Powers are over the unlicensed band's noise. Under Rayleigh fading or beside Wi-Fi, rates are means."""

    prices: Floats
    fractions: Floats
    bandwidth_ratio: Floats
    licensed_snr: Floats
    """Each station's full power times its licensed gain."""
    unlicensed_snr: Floats
    """[j, i]: station j's full power times its gain to station i's user."""
    rayleigh: bool = False
    licensed_curve: RateCurve = SHANNON
    unlicensed_curve: RateCurve = SHANNON
    wifi: tuple[Air, ...] = ()

    def __len__(self) -> int:
        return len(self.licensed_snr)

    def among(self, stations: Indices) -> Self:
        """The game with every other station switched off."""
        return replace(
            self,
            bandwidth_ratio=self.bandwidth_ratio[stations],
            licensed_snr=self.licensed_snr[stations],
            unlicensed_snr=self.unlicensed_snr[np.ix_(stations, stations)],
            wifi=tuple(air.among(stations) for air in self.wifi),
        )

    @cached_property
    def airs(self) -> tuple[Air, ...]:
        return self.wifi or (Air(1.0, np.ones(len(self)), np.ones(len(self))),)

    @cached_property
    def cross_snr(self) -> Floats:
        cross: Floats = self.unlicensed_snr * (1 - np.eye(len(self)))
        return cross

    @cached_property
    def licensed_rates(self) -> Floats:
        """[station, fraction]"""
        ratio, snr = self.bandwidth_ratio[:, None], self.licensed_snr[:, None]
        signal = self.fractions * snr / ratio
        rates: Floats = ratio * self._mean_rates(self.licensed_curve, signal, np.zeros(0), np.zeros((0, len(self))))
        return rates

    def _mean_rates(self, curve: RateCurve, signal: Floats, shares: Floats, cross: Floats) -> Floats:
        """For `signal` [user, fraction] and `shares` of the sources in `cross` [source, user], both over noise."""
        if self.rayleigh:
            return curve.efficiency * _rayleigh_rates(signal / 10 ** (curve.gap_db / 10), shares[:, None] * cross)
        return curve.bits_per_hz(signal / (1 + np.einsum("j,ji->i", shares, cross))[:, None])

    @cached_property
    def _unlicensed_links(self) -> list[tuple[Air, Floats, Floats]]:
        signal = np.outer(self.unlicensed_snr.diagonal(), 1 - self.fractions)
        return [(air, signal / air.noise[:, None], self.cross_snr / air.noise) for air in self.airs if air.share]

    def unlicensed_rates(self, choices: Indices) -> Floats:
        """[station, fraction]: what each would get while the others keep to `choices`, their places on the grid."""
        shares, rates = 1 - self.fractions[choices], np.zeros((len(self), len(self.fractions)))
        for air, signal, cross in self._unlicensed_links:
            mean = self._mean_rates(self.unlicensed_curve, signal, shares * air.sending, cross)
            rates += air.share * air.sending[:, None] * mean
        return rates

    def utilities(self, price: float, choices: Indices) -> Floats:
        """[station, fraction], as for `unlicensed_rates`."""
        return self.unlicensed_rates(choices) + (1 - price) * self.licensed_rates

    def revenue(self, price: float, choices: Indices) -> float:
        return float(price * chosen(self.licensed_rates, choices).sum())

    def deviation_gain(self, price: float, choices: Indices) -> float:
        """The largest share by which one station could raise its utility by moving alone."""
        utilities = self.utilities(price, choices)
        played = chosen(utilities, choices)
        return float(((utilities.max(axis=1) - played) / np.maximum(played, 1e-12)).max())


def chosen(table: Floats, choices: Indices) -> Floats:
    """Each station's entry of a [station, fraction] table."""
    return table[np.arange(len(table)), choices]
