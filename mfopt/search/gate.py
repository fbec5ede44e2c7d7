"""Constraints that are known exactly before any run."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import qmc

from mfopt.search.problem import Problem

Screen = Callable[[np.ndarray], np.ndarray]
"""Designs (n, d) to the values of some constraints, then any further columns. A NaN in its row makes one invalid."""

_CLEARANCE = 1e-6


class Gate:
    """With no `screen` it lets everything through."""

    def __init__(self, problem: Problem, screen: Screen | None = None, constraints: Sequence[int] = ()) -> None:
        self._problem, self._screen = problem, screen
        self.constraints = list(constraints)
        """Which of the problem's limits it checks."""
        if screen is not None:
            margins = self._margins(qmc.LatinHypercube(problem.dimension, rng=0).random(64))[0]
            spread = np.ma.masked_invalid(margins).std(axis=0).filled(0.0)
            # One that never changes may sit on its limit, where no design could keep clear of it.
            self._varies, self._scale = spread > 0, np.where(spread > 0, spread, 1.0)

    def excess(self, points: np.ndarray) -> np.ndarray:
        """How far each point is from passing, in spreads of the constraints: 0 if it passes, infinite if invalid."""
        if self._screen is None:
            return np.zeros(len(points))
        margins, valid = self._margins(points)
        return np.where(valid, np.maximum(0.0, -margins / self._scale).sum(axis=1), np.inf)

    def margins(self, points: np.ndarray) -> np.ndarray:
        """Smooth functions (n, m) that are not negative where a point passes with a little to spare."""
        if self._screen is None or not self._varies.any():
            return np.empty((len(points), 0))
        return np.nan_to_num(self._margins(points)[0] / self._scale - _CLEARANCE, nan=-1.0)[:, self._varies]

    def _margins(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._screen is not None
        found = np.asarray(self._screen(self._problem.from_unit(points)), dtype=float).reshape(len(points), -1)
        (lower, upper), values = self._problem.bands[:, self.constraints], found[:, : len(self.constraints)]
        margins = [values[:, np.isfinite(lower)] - lower[np.isfinite(lower)]]
        margins += [upper[np.isfinite(upper)] - values[:, np.isfinite(upper)]]
        return np.hstack(margins), np.isfinite(found).all(axis=1)
