"""Predictions from outside the search, such as a proxy's or an earlier study's."""

import hashlib
import logging
from collections.abc import Callable

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc

from mfopt.search.problem import Problem, Trial, design_table, response_table
from mfopt.search.trust import agree

logger = logging.getLogger(__name__)

Predictor = Callable[[np.ndarray], np.ndarray]
"""Designs (n, d) to responses (n, objectives + constraints). A row of NaN is invalid; a column is not predicted."""

_SAMPLES = 384


class NoPredictions(Exception):
    """The predictor gives numbers for too few designs to be of use, as one that is untrained does."""


class Prior:
    """A predictor on the unit cube, and an interpolant of it for scoring thousands of points."""

    def __init__(self, problem: Problem, predictor: Predictor, seed: int) -> None:
        self._problem, self._predictor = problem, predictor
        self._cache: dict[bytes, np.ndarray] = {}
        rng = np.random.default_rng(seed)
        points = qmc.LatinHypercube(problem.dimension, rng=rng).random(_SAMPLES)
        # Uniform points in many dimensions lie far from both the baseline and the bounds, where optima tend to be.
        start = np.clip(problem.to_unit(problem.start), 0, 1)
        points[::3] = start + rng.uniform(0.2, 1, (_SAMPLES // 3, 1)) * (points[::3] - start)
        points[1::3] = 2 * points[1::3] - 0.5
        points = problem.clip_points(points)
        points[::2] = problem.snap(points[::2])  # Smooth profiles alone would leave some slopes undetermined.
        points = np.unique(points, axis=0)
        values = np.asarray(predictor(problem.from_unit(points)), dtype=float)
        self.predicted = np.isfinite(values).any(axis=0)
        """Which responses it predicts."""
        valid = self._valid(values)
        if not self.predicted.any() or valid.sum() < problem.dimension + 2:
            raise NoPredictions
        values = np.where(self.predicted, values[valid], 0.0)
        self.digest = hashlib.sha256(values.tobytes()).hexdigest()[:16]
        self.spread = values.std(axis=0)
        """Of each response, over the box."""
        quadratic_terms = (problem.dimension + 1) * (problem.dimension + 2) // 2
        quadratic = valid.sum() >= 1.5 * quadratic_terms and problem.steps.max() < 1  # Two values fix no parabola.
        self._values = RBFInterpolator(points[valid], values, kernel="cubic", smoothing=1e-6, degree=1 + quadratic)
        self._validity = None if valid.all() else RBFInterpolator(points, valid.astype(float), kernel="linear")

    def clear_cache(self) -> None:
        """A prediction's round-off depends on its batch, so a resumed search could not repeat a cached one."""
        self._cache.clear()

    def sketch(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Interpolated predictions (n, responses), zero where not predicted, and which points seem valid."""
        valid = np.ones(len(points), dtype=bool) if self._validity is None else self._validity(points) > 0.5
        return self._values(points), valid

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The predictor's own values, as in `sketch`. Invalid points take interpolated ones."""
        new = [point for point in points if point.tobytes() not in self._cache]
        if new:
            try:
                found = np.asarray(self._predictor(self._problem.from_unit(np.array(new))), dtype=float)
            except Exception:
                logger.warning("The prior failed on a batch of designs, so it is interpolated there.", exc_info=True)
                found = self._values(np.array(new))
            self._cache.update(zip((point.tobytes() for point in new), found, strict=True))
        values = np.array([self._cache[point.tobytes()] for point in points])
        valid = self._valid(values)
        if not valid.all():
            values[~valid] = self._values(points[~valid])
        return np.where(self.predicted, values, 0.0), valid

    def agrees_with(self, done: list[Trial]) -> bool:
        """Whether it predicts the objectives, and these results of one level do not show it to be wrong."""
        count = self._problem.objectives
        if not (done and self.predicted[:count].all()):
            return bool(self.predicted[:count].all())
        predictions = self.predict(self._problem.to_unit(design_table(done)))[0]
        return agree(predictions[:, :count], response_table(done)[:, :count])

    def _valid(self, values: np.ndarray) -> np.ndarray:
        return np.isfinite(values[:, self.predicted]).all(axis=1)


def make_prior(problem: Problem, predictor: Predictor | None, seed: int) -> Prior | None:
    """None if there is no predictor, or it predicts nothing, or it fails."""
    try:
        return None if predictor is None else Prior(problem, predictor, seed)
    except NoPredictions:
        logger.info("The prior predicts nothing yet.")
    except Exception:
        logger.warning("The prior failed, and the search goes on without it.", exc_info=True)
    return None


def hints(priors: list[Prior], responses: int, points: np.ndarray, exact: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each prior's share (responses, n, priors) of their mean prediction, and which points are valid."""
    if not priors:
        return np.empty((responses, len(points), 0)), np.ones(len(points), dtype=bool)
    values, valid = zip(*(prior.predict(points) if exact else prior.sketch(points) for prior in priors), strict=True)
    sources = np.maximum(1, np.sum([prior.predicted for prior in priors], axis=0))
    return (np.array(values) / sources).T, np.all(valid, axis=0)
