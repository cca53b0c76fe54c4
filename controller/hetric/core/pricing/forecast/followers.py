"""The followers of `forecast`: each plays its best response, and can say what it would buy at any price.

A higher price sends rivals to the unlicensed band, which lowers a station's SINR there and makes it buy more. So the
SINR seen at one price puts a ceiling on what the station would buy at each lower price.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetric.core.jit import Record, inner, kernel
from hetric.core.pricing.config import PricingConfig
from hetric.core.pricing.draws import uniform
from hetric.core.pricing.forecast.gauge import FIRST_STEPS, GAUGE, LEVEL, OUTLIER, observe, uncertainty, variance
from hetric.core.pricing.rates import Floats, Indices, band_rate, linear
from hetric.core.pricing.reports import LICENSED_SNR_DB, UNLICENSED_SINR_DB
from hetric.core.pricing.roles import Followers
from hetric.core.pricing.state import LARGEST_DB, State

FIRST_GUESS_DB = 20.0
DB_PER_PRICE = 2.5
"""How fast SINR is expected to vary with price. It sets how much a noisy level borrows from its neighbours."""
HOPE = 0.3
FIRST_HOPE = 1.5
"""A forecast lowers the SINR by HOPE + FIRST_HOPE / sqrt(readings) standard errors, so that a price seen briefly and
unluckily is tried again, yet the trying ends."""
DOUBT = 2.0
"""A shift at one price puts the others in doubt by this many times its size. So a rival's small move costs nothing,
and a large change reopens every price."""
MISJUDGED_PER_DB = 0.06
"""The share by which a follower misjudges the worth of licensed traffic, for each dB of standard error."""
CAUTION = 0.8
"""Where that could tip a follower either way, the weight of its smaller purchase, lest the leader chase errors."""
RELUCTANCE = 1 / 3
"""A follower moves only if the move would still pay after this much of its misjudgement."""
RIVAL_DB = 1.0
"""How far a neighbour that moves against the trend may break a ceiling."""

SEAT = np.dtype(
    [
        *[(name, "i8") for name in ("choice", "former_choice", "column", "measured_column")],
        ("random", "u8"),
        ("snr_level", LEVEL),
        ("snr", GAUGE),
        ("sinr", GAUGE),
    ]
)


class Tables(NamedTuple):
    """All followers' beliefs, a row each, and the grids."""

    seats: NDArray[Any]
    levels: NDArray[Any]
    rates: Floats
    fractions: Floats
    prices: Floats


class Beliefs(NamedTuple):
    """One follower's. The rates are means over each gauge's run, so under fading they are long-run rates."""

    seat: Record
    levels: NDArray[Any]
    """Its SINR at each price."""
    licensed: Floats
    unlicensed: Floats


@inner
def _doubt_other_prices(own: Beliefs, column: int, shift_db: float, doubt: float) -> None:
    for other, level in enumerate(own.levels):
        if other != column and level.count > 0:
            level.mean_db = min(max(level.mean_db + shift_db, -LARGEST_DB), LARGEST_DB)
            level.doubt = min(level.doubt + doubt, LARGEST_DB)


@inner
def _doubt_broken_ceilings(own: Beliefs, column: int, sinr_db: float) -> None:
    """A first SINR well below that of a higher price shows a change that came while no level was steady."""
    for level in own.levels[column + 1 : -1]:
        excess_db = level.mean_db - sinr_db - OUTLIER * math.sqrt(variance(own.seat.sinr))
        if level.count > 0 and level.doubt == 0 and excess_db > RIVAL_DB:
            level.doubt = min((DOUBT * excess_db) ** 2, LARGEST_DB)


@inner
def _learn_sinr(own: Beliefs, fractions: Floats, column: int, sinr_db: float) -> None:
    seat, gauge, level = own.seat, own.seat.sinr, own.levels[column]
    if seat.measured_column != column:
        seat.measured_column, gauge.stay = column, 0.0
        # If the price has moved in the middle of a change, not even the level just left can be trusted.
        _doubt_other_prices(own, -1, 0.0, (DOUBT * gauge.pending_db) ** 2)
        if level.count == 0:
            _doubt_broken_ceilings(own, column, sinr_db)
    if seat.snr.steps <= FIRST_STEPS:
        # Rivals move most in the first slots, and that would pass for noise. They cannot move the licensed SNR.
        gauge.variance, gauge.steps = seat.snr.variance, 16.0
    weight, shift_db = observe(gauge, level, sinr_db)
    sinr = linear(sinr_db)
    for choice, fraction in enumerate(fractions):
        own.unlicensed[choice] += weight * (band_rate(1.0 - fraction, sinr, 1.0) - own.unlicensed[choice])
    if shift_db != 0.0:
        _doubt_other_prices(own, column, shift_db, (DOUBT * shift_db) ** 2 + 4.0 * variance(gauge))


@kernel
def _learn(tables: Tables, ratios: Floats, rows: Indices, values: Floats, column: int) -> None:
    for at, row in enumerate(rows):
        own = Beliefs(tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1])
        weight, shift_db = observe(own.seat.snr, own.seat.snr_level, values[at, LICENSED_SNR_DB])
        if shift_db != 0.0:
            _doubt_other_prices(own, column, 0.0, (DOUBT * shift_db) ** 2)
        snr = linear(values[at, LICENSED_SNR_DB])
        for choice, fraction in enumerate(tables.fractions):
            own.licensed[choice] += weight * (band_rate(fraction, snr, ratios[row]) - own.licensed[choice])
        if column >= 0:
            _learn_sinr(own, tables.fractions, column, values[at, UNLICENSED_SINR_DB])


@inner
def _expected_sinr(own: Beliefs, prices: Floats, column: int) -> tuple[float, float]:
    """The SINR at a price and its standard error, in dB: a mean of the levels, by how sure and how near each is."""
    total = weights = 0.0
    for other, level in enumerate(own.levels):
        if level.count > 0:
            weight = 1.0 / (uncertainty(own.seat.sinr, level) + (DB_PER_PRICE * (prices[other] - prices[column])) ** 2)
            total += weight * level.mean_db
            weights += weight
    return (total / weights, math.sqrt(1.0 / weights)) if weights > 0 else (own.seat.sinr.run_db, 0.0)


@inner
def _utility(own: Beliefs, fractions: Floats, choice: int, worth: float, sinr: float, run_sinr: float) -> float:
    """With the unlicensed rate carried from the run's SINR to `sinr`. Licensed traffic is `worth` 1 - price."""
    share = 1.0 - fractions[choice]
    carried = math.log2((1.0 + share * sinr) / (1.0 + share * run_sinr))
    return float(own.unlicensed[choice] + carried + worth * own.licensed[choice])


@inner
def _best_response(own: Beliefs, fractions: Floats, choice: int, worth: float, sinr_db: float) -> int:
    """Utility is concave in the fraction, so it climbs from `choice`."""
    sinr, run_sinr = linear(sinr_db), linear(own.seat.sinr.run_db)
    start, best = choice, _utility(own, fractions, choice, worth, sinr, run_sinr)
    for step in (1, -1):
        while 0 <= choice + step < len(fractions):
            utility = _utility(own, fractions, choice + step, worth, sinr, run_sinr)
            if utility <= best:
                break
            choice, best = choice + step, utility
        if choice != start:
            break
    return choice


@inner
def _wanted(own: Beliefs, fractions: Floats, prices: Floats, column: int) -> int:
    seat, worth = own.seat, 1.0 - prices[column]
    sinr_db, error_db = _expected_sinr(own, prices, column)
    wanted = _best_response(own, fractions, seat.choice, worth, sinr_db)
    if wanted == seat.choice or seat.column != column:
        return wanted
    against = min(RELUCTANCE * MISJUDGED_PER_DB * error_db, 0.5) * (1.0 if wanted < seat.choice else -1.0)
    cautious = _best_response(own, fractions, seat.choice, worth * (1.0 + against), sinr_db)
    return wanted if (cautious - seat.choice) * (wanted - seat.choice) > 0 else int(seat.choice)


@kernel
def _respond(tables: Tables, rows: Indices, column: int) -> None:
    for row in rows:
        own = Beliefs(tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1])
        seat, wanted = own.seat, _wanted(own, tables.fractions, tables.prices, column)
        if seat.column != column:
            seat.column, seat.choice, seat.former_choice = column, wanted, wanted
        elif wanted != seat.choice:
            # Neighbours that answer each other in step can swing for ever. A coin breaks the step.
            undoes = (wanted - seat.choice) * (seat.former_choice - seat.choice) > 0
            if not undoes or uniform(seat) < 0.5:
                seat.former_choice, seat.choice = seat.choice, wanted


@kernel
def _unrest(tables: Tables, rows: Indices, column: int) -> float:
    moving = total = 0.0
    for row in rows:
        own = Beliefs(tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1])
        wanted = _wanted(own, tables.fractions, tables.prices, column)
        moving += abs(own.licensed[wanted] - own.licensed[own.seat.choice])
        total += own.licensed[own.seat.choice]
    return moving / total if total > 0 else moving


@inner
def _lowest_sinrs(own: Beliefs, prices: Floats, span_db: float, lowest_db: Floats) -> None:
    """How low the SINR may be at each price of the grid. Above every known price, rivals may yet take `span_db` off."""
    above_db = -math.inf
    for column, level in enumerate(own.levels):
        lowest_db[column] = -math.inf
        if level.count > 0:
            sinr_db, error_db = _expected_sinr(own, prices, column)
            stale_db = level.mean_db - math.sqrt(uncertainty(own.seat.sinr, level))
            hope = HOPE + FIRST_HOPE / math.sqrt(level.count)
            lowest_db[column] = stale_db if level.doubt > 0 else sinr_db - hope * error_db
            above_db = max(above_db, lowest_db[column] - span_db)
    if above_db == -math.inf:
        above_db = own.seat.sinr.run_db
    for column in range(len(prices) - 2, -1, -1):
        level = own.levels[column]
        if level.count == 0 or level.doubt > 0:
            lowest_db[column] = max(lowest_db[column], above_db)
        above_db = lowest_db[column]


@kernel
def _forecast(tables: Tables, rows: Indices) -> Floats:
    span_db = 10.0 * math.log10(max(1.0 - tables.fractions[0], 1e-3) / max(1.0 - tables.fractions[-1], 1e-3))
    traffic, lowest_db = np.empty((len(rows), len(tables.prices) - 1)), np.empty(len(tables.prices))
    for at, row in enumerate(rows):
        own = Beliefs(tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1])
        choice = 0
        _lowest_sinrs(own, tables.prices, span_db, lowest_db)
        error = min(MISJUDGED_PER_DB * math.sqrt(own.seat.snr.variance / max(own.seat.snr.run, 1.0)), 0.5)
        for column in range(len(tables.prices) - 2, -1, -1):
            worth = 1.0 - tables.prices[column]
            less = choice = _best_response(own, tables.fractions, choice, worth * (1.0 - error), lowest_db[column])
            if error > 1e-4:
                choice = _best_response(own, tables.fractions, less, worth * (1.0 + error), lowest_db[column])
            traffic[at, column] = CAUTION * own.licensed[less] + (1 - CAUTION) * own.licensed[choice]
    return traffic


@kernel
def _utilities(tables: Tables, rows: Indices, column: int) -> Floats:
    utilities = np.empty((len(rows), len(tables.fractions)))
    for at, row in enumerate(rows):
        own = Beliefs(tables.seats[row], tables.levels[row], tables.rates[row, 0], tables.rates[row, 1])
        sinr, run_sinr = linear(_expected_sinr(own, tables.prices, column)[0]), linear(own.seat.sinr.run_db)
        for choice in range(len(tables.fractions)):
            utilities[at, choice] = _utility(own, tables.fractions, choice, 1.0 - tables.prices[column], sinr, run_sinr)
    return utilities


class ForecastFollowers(Followers):
    """Each plays its best response to the SINR that it expects at the posted price."""

    needs = (LICENSED_SNR_DB, UNLICENSED_SINR_DB)
    seat = SEAT
    bytes_per_cell = 0

    def __init__(self, config: PricingConfig, seed: int) -> None:
        super().__init__(config, seed)
        self._levels = np.zeros((len(self.seats), len(self.prices)), LEVEL)
        self._rates = np.empty((len(self.seats), 2, len(self.fractions)))
        guess = linear(FIRST_GUESS_DB)
        for choice, fraction in enumerate(config.fractions):
            self._rates[:, 0, choice] = band_rate(fraction, np.full(len(self.seats), guess), self.ratios)
            self._rates[:, 1, choice] = band_rate(1.0 - fraction, guess, 1.0)
        self.seats["sinr"]["run_db"] = FIRST_GUESS_DB
        self._tables = Tables(self.seats, self._levels, self._rates, self.fractions, self.prices)

    def forget_off_grid(self, rows: Indices) -> None:
        self._levels[rows, -1] = 0
        self.seats["column"][rows] = self.seats["measured_column"][rows] = 0

    def learn(self, rows: Indices, values: Floats, price: float) -> None:
        # Under an earlier price, some rivals had moved on already, so the SINR belongs to neither price.
        column = self.column if price == self.prices[self.column] else -1
        _learn(self._tables, self.ratios, rows, values, column)

    def respond(self, rows: Indices) -> None:
        _respond(self._tables, rows, self.column)

    def end_epoch(self) -> None:
        pass

    def unrest(self, rows: Indices) -> float:
        return _unrest(self._tables, rows, self.column)

    def traffic(self, rows: Indices, columns: Indices) -> Floats:
        return _forecast(self._tables, rows).take(columns, axis=1)

    def utilities(self, rows: Indices) -> Floats:
        return _utilities(self._tables, rows, self.column)

    def state(self) -> State:
        return State(
            {"seats": self.seats, "levels": self._levels, "rates": self._rates}, {"off_grid_price": self.prices[-1:]}
        )
