"""The followers of `forecast`. Each goes by its `readings` or by a `survey` of its rates, as `trust` decides."""

import math

import numpy as np

from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.forecast import charts, curves, probes, readings, responses, survey, trust
from hetric.core.pricing.forecast.gauge import LEVEL
from hetric.core.pricing.rates import Floats, Indices, band_rate, linear
from hetric.core.pricing.reports import RATES, READINGS
from hetric.core.pricing.roles import Followers, Outlook
from hetric.core.pricing.state import State

CHARTED_STAY_SLOTS, BURSTY_STAY_SLOTS = 6, 10
CHARTED_MARGIN, SURVEY_MARGIN, BURSTY_MARGIN = 0.002, 0.004, 0.015
"""See `Outlook`."""
RESTING_SHARE = 0.95
UNSTEADY_SHARE = 0.2
"""The leader is told to be patient once this share of followers needs time."""


class ForecastFollowers(Followers):
    """Each plays its best response to what it expects at the posted price."""

    needs = (READINGS, RATES)
    seat = readings.SEAT

    def __init__(self, config: PricingConfig, seed: int) -> None:
        super().__init__(config, seed)
        count = len(self.seats)
        rates, guess = np.empty((count, 2, len(self.fractions))), linear(readings.FIRST_GUESS_DB)
        for choice, fraction in enumerate(config.fractions):
            rates[:, 0, choice] = band_rate(fraction, np.full(count, guess), self.ratios)
            rates[:, 1, choice] = band_rate(1.0 - fraction, guess, 1.0)
        self.seats["sinr"]["run_db"] = readings.FIRST_GUESS_DB
        levels = np.zeros((count, len(self.prices)), LEVEL)
        self._trusts, seats = np.zeros(count, trust.TRUST), np.zeros(count, survey.SURVEY)
        self._surveying: Indices = seats["active"]
        self._tables = readings.Tables(
            self.seats,
            levels,
            rates,
            np.zeros((count, 2, 2, charts.POINTS + 1)),
            np.zeros(levels.shape),
            self.fractions,
            self.prices,
            self.ratios,
            self._surveying,
        )
        size = min(len(self.fractions), survey.MAX_KNOTS)
        self._knots = np.linspace(0, len(self.fractions) - 1, size).round().astype(np.int64)
        knots = self.fractions[self._knots]
        bands = np.zeros((count, 2), survey.BAND)
        beliefs = np.zeros((count, 3, size)), np.zeros((count, 2, size)), np.zeros((count, 2, size, size))
        priors = np.array([curves.priors(knots), curves.priors(1 - knots)])
        self._surveys = survey.Surveys(seats, bands, *beliefs, priors, knots, 1, False)
        self.take_places(np.arange(count), count)

    def take_places(self, places: Indices, stations: int) -> None:
        self._places, turns = places, min(stations, probes.MAX_TURNS)
        self._surveys = self._surveys._replace(turns=turns, crowded=stations > turns)
        self._stay_slots = max(3, math.ceil(16 / (turns + 1))) * (turns + 1) + 1

    @staticmethod
    def table_bytes(config: PricingConfig) -> int:
        return 16 * (min(len(config.fractions), survey.MAX_KNOTS) + 2) ** 2 + 32 * (charts.POINTS + 1)

    def forget_off_grid(self, rows: Indices) -> None:
        self._tables.levels[rows, -1] = 0
        self.seats["column"][rows] = self.seats["measured_column"][rows] = self._surveys.seats["column"][rows] = 0

    def learn(self, rows: Indices, values: Floats, price: float) -> None:
        surveying = trust.sort(self._trusts, self._tables, self._surveys, rows, values)
        # Under an earlier price, some rivals had moved on already, so the SINR belongs to neither price.
        readings.learn(self._tables, rows, values, self.column if price == self.prices[self.column] else -1)
        if surveying:
            survey.learn(self._surveys, self.ratios, rows, values)

    def respond(self, rows: Indices) -> None:
        responses.respond(self._tables, rows, self.column)
        places = np.full_like(self._places, -1) if self.frozen else self._places
        probes.respond(self._surveys, self.seats, rows, self.prices, self.column, places)
        if len(self._knots) < len(self.fractions):
            surveying = rows[self._surveying[rows] != 0]
            self.choices[surveying] = self._knots[self.choices[surveying]]

    def end_epoch(self) -> None:
        pass

    def unrest(self, rows: Indices) -> float:
        return responses.unrest(self._tables, rows, self.column)

    def at_rest(self, rows: Indices) -> bool:
        return responses.count_resting(self._tables, rows) > RESTING_SHARE * len(rows)

    def _beside_bursts(self, rows: Indices) -> bool:
        counted = self.seats["bursts"]["counted"][rows] + self.seats["deferrals"]["counted"][rows]
        return bool(np.count_nonzero(counted) > UNSTEADY_SHARE * len(rows))

    def outlook(self, rows: Indices) -> Outlook | None:
        ages, sweep_slots = np.empty(len(rows)), len(self._knots) + survey.REPEATS - 1
        surveying, bursty, rises, falls = responses.census(self._tables, rows, ages)
        if surveying + bursty > UNSTEADY_SHARE * len(rows):
            ages = np.where(self._surveying[rows], self._surveys.seats["age"][rows], ages)
            age = float(np.quantile(ages[ages >= 0], 0.3, method="higher"))
            if surveying >= bursty:
                return Outlook(
                    age,
                    sweep_slots + 1,
                    self._stay_slots,
                    BURSTY_MARGIN if self._beside_bursts(rows) else SURVEY_MARGIN,
                )
            if self._beside_bursts(rows):
                return Outlook(age, 0, BURSTY_STAY_SLOTS, BURSTY_MARGIN)
            return Outlook(age + sweep_slots, 0, CHARTED_STAY_SLOTS, CHARTED_MARGIN)
        if max(rises, falls) > 0.4 * len(rows) and min(rises, falls) <= 0.1 * len(rows):
            # A station that has come or gone explains a jump better than a neighbour does.
            slots = self.seats["bursts"]["slots"]
            if slots[slots > 0].min() > slots.max() - 8:
                return Outlook(0, 1, 0, 0)  # never ready: wait and see whether the jump is undone
        return None

    def traffic(self, rows: Indices, columns: Indices) -> Floats:
        traffic = responses.forecast(self._tables, rows, not self._beside_bursts(rows))
        probes.forecast(self._surveys, rows, self.prices, traffic)
        return traffic.take(columns, axis=1)

    def utilities(self, rows: Indices) -> Floats:
        utilities = responses.utilities(self._tables, rows, self.column)
        for at in np.flatnonzero(self._surveying[rows]):
            licensed, unlicensed = self._surveys.means[rows[at]]
            worth = self._surveys.seats["airtime"][rows[at]] * unlicensed + (1 - self.prices[self.column]) * licensed
            utilities[at] = np.interp(self.fractions, self._surveys.knots, worth)
        return utilities

    def state(self) -> State:
        tables, surveys = self._tables, self._surveys
        arrays = {
            "seats": self.seats,
            "levels": tables.levels,
            "rates": tables.rates,
            "trusts": self._trusts,
            "charts": tables.charts,
            "bought": tables.bought,
        }
        arrays |= {"surveys": surveys.seats, "bands": surveys.bands, "sweeps": surveys.sweeps}
        arrays |= {"curve_means": surveys.means, "curve_covariances": surveys.covariances}
        return State(arrays, {"off_grid_price": self.prices[-1:]})
