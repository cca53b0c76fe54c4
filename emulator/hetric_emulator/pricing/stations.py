"""Emulated small base stations: they play the fractions that they are given, and measure."""

from collections.abc import Sequence

import numpy as np

from hetric.core.pricing.rates import Floats
from hetric.core.pricing.reports import StationReport
from hetric_emulator.pricing.game import Game
from hetric_emulator.pricing.scenario import StationRadio

FAINTEST = 1e-14
"""A link with no gain reads as -140 dB, not as minus infinity."""


def measure(
    game: Game, radio: StationRadio, names: Sequence[str], fractions: Floats, rng: np.random.Generator, air: int = 0
) -> list[StationReport]:
    """One slot's reports, while the unlicensed band is as in `game.airs[air]`."""
    licensed, direct, cross = game.licensed_snr, game.unlicensed_snr.diagonal(), game.cross_snr
    if game.rayleigh:
        licensed, direct, cross = (mean * rng.standard_exponential(mean.shape) for mean in (licensed, direct, cross))
    _, noise, sending = game.airs[air]
    sinr = direct / (noise + np.einsum("j,ji->i", (1 - fractions) * sending, cross))
    readings_db = 10 * np.log10(np.maximum((licensed, sinr), FAINTEST))
    if radio.reading_noise_db:
        readings_db += rng.normal(0, radio.reading_noise_db, readings_db.shape)
    if radio.reading_step_db:
        readings_db = np.round(readings_db / radio.reading_step_db) * radio.reading_step_db
    if radio.rates is None:
        # Such stations work their rates out from their readings, so every policy meets the same errors.
        licensed, sinr = 10 ** (readings_db / 10)
    ratio = game.bandwidth_ratio
    licensed_rate = ratio * game.licensed_curve.bits_per_hz(fractions * licensed / ratio)
    rates = np.array([licensed_rate, sending * game.unlicensed_curve.bits_per_hz((1 - fractions) * sinr)])
    if radio.rate_noise:
        rates *= np.maximum(rng.normal(1, radio.rate_noise, rates.shape), 0)
    left_out = [[None] * len(names)] * 2
    columns = (
        *(left_out if radio.reports == "readings" else rates.tolist()),
        *(left_out if radio.reports == "rates" else readings_db.tolist()),
    )
    return list(map(StationReport._make, zip(names, fractions.tolist(), *columns, strict=True)))
