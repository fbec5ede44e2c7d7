"""What an evaluation of a design at one level is worth."""

from dataclasses import dataclass

import numpy as np

from mfopt.search.improvement import Improvement, log_between
from mfopt.search.process import Prediction
from mfopt.search.surrogate import Surrogate

_PLAUSIBLE = 0.5
"""A design may well be feasible if its predicted violations are within this many deviations."""


@dataclass(frozen=True)
class Manner:
    """How a top-level run weighs a sure gain against a chance of a greater one."""

    boldness: float = 1.0
    """Multiplies the objectives' deviations."""
    caution: float = 1.0
    """The power of the chance of being feasible."""
    widening: float = 0.0
    """A narrow band is widened to this many deviations either way, or only the smallest steps could stay inside."""
    aim: float = 0.0
    """A band counts as at least this many deviations wide either way: aiming at its middle is all that can be done."""
    is_free: bool = False
    """Whether the run costs so little that it is worth its whole improvement, however little doubt it removes."""


class Acquisition:
    """A top-level run has to beat the top-level results.

    A cheaper run confirms nothing. It has to beat what is predicted of every design tried so far, by the part of the
    doubt that it can remove.
    """

    def __init__(self, surrogate: Surrogate, level: int, manner: Manner) -> None:
        self._surrogate, self._level, self._count = surrogate, level, surrogate.problem.objectives
        self._cheap = level < surrogate.target
        self._manner = manner
        rows = np.flatnonzero(~surrogate.failed & (self._cheap | (surrogate.levels == surrogate.target)))
        found = surrogate.predict(surrogate.points[rows], exact=True)[0]
        slack = self._cheap * _PLAUSIBLE * found.deviation[:, self._count :]
        likely = (self._margins(found.mean[:, self._count :], -slack) >= 0).all(axis=1)
        measured = surrogate.done[rows] & (not self._cheap)
        feasible = surrogate.admissible[rows] & np.where(measured, surrogate.met[rows], likely)
        objectives, spread = found.mean[:, : self._count], surrogate.spread[: self._count]
        # With nothing feasible, any feasible design is an improvement.
        reached = objectives[feasible] if feasible.any() else objectives.max(axis=0, keepdims=True) + 3 * spread
        self._improvement = Improvement(reached, spread)
        # Where no design can meet a limit, the least violation must win, not the greatest doubt.
        shortfalls = -self._margins(found.mean[:, self._count :], 0 * slack).max(axis=0)
        self._least_doubt = np.r_[np.zeros(self._count), 0.1 * np.maximum(0, shortfalls.reshape(2, -1).max(axis=0))]
        self.leaders = surrogate.points[rows[np.lexsort((objectives[:, 0], ~feasible))[:3]]]
        """The best few designs tried."""

    def score(self, points: np.ndarray, exact: bool = False) -> np.ndarray:
        """Log of expected improvement times the chances of being feasible and of solving."""
        surrogate, count, manner = self._surrogate, self._count, self._manner
        found, valid = surrogate.predict(points, min(self._level, surrogate.target), exact)
        deviation = found.deviation * (np.maximum(found.resolved, 1e-3) if self._cheap else 1.0)
        score = self._improvement.log_expected(found.mean[:, :count], manner.boldness * deviation[:, :count])
        chances = self._log_chances(found, deviation)
        score += manner.caution * chances.sum(axis=1) + surrogate.log_success(points)
        if self._cheap and not manner.is_free:
            doubts = 4 * np.exp(chances) * -np.expm1(chances)  # A constraint matters while it is in doubt.
            weights = np.hstack([np.ones((len(points), count)), doubts[:, : surrogate.separate]])
            score += np.log(np.average(found.resolved[:, : weights.shape[1]] ** 2, axis=1, weights=weights) + 1e-12)
        return np.where(valid & np.isfinite(score), score, -np.inf)

    def expectation(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A weighted gain in the predicted objectives, then the predicted margins to the constraints, in spreads."""
        found, count, spread = self._surrogate.predict(points)[0], self._count, self._surrogate.spread
        clearance = np.minimum(0.5 * found.deviation[:, count:], 0.4 * np.diff(self._surrogate.bands, axis=0))
        margins = self._margins(found.mean[:, count:], clearance) / np.tile(spread[count:], 2)
        gain = -(found.mean[:, :count] / spread[:count]) @ weights
        return np.column_stack([gain, margins[:, np.isfinite(self._surrogate.bands).ravel()]])

    def _margins(self, values: np.ndarray, clearance: np.ndarray) -> np.ndarray:
        lower, upper = self._surrogate.bands
        return np.hstack([values - lower - clearance, upper - values - clearance])

    def _log_chances(self, found: Prediction, deviation: np.ndarray) -> np.ndarray:
        """Of meeting each constraint. Those that share a process rise and fall together, so their worst counts."""
        surrogate, count = self._surrogate, self._count
        lower, upper = surrogate.bands
        extra = np.maximum(0.0, self._manner.widening * found.deviation[:, count:] - (upper - lower) / 2)
        deviation = np.hypot(deviation, surrogate.noise + self._least_doubt)[:, count:]
        deviation = deviation / np.hypot(1.0, self._manner.aim * deviation / ((upper - lower) / 2 + extra + 1e-300))
        chances = log_between(lower - extra, upper + extra, found.mean[:, count:], deviation)
        own, shared = np.hsplit(chances, [surrogate.separate])
        return np.hstack([own, shared.min(axis=1, keepdims=True)]) if shared.size else own
