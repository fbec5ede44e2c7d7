"""Expected improvement of one objective or of a Pareto front's hypervolume, and the chance of meeting limits."""

import numpy as np
import torch
from botorch.utils.multi_objective.box_decompositions.non_dominated import FastNondominatedPartitioning
from scipy.special import erfcx, log_ndtr, logsumexp

from mfopt.search.ranking import non_dominated

_MOST_MEMBERS = 40


class Improvement:
    """Over `reached` (n, objectives), all minimized. `spread` (objectives,) sets the scale.

    The region that would improve on the front is a union of boxes. With independent normal objectives, the expected
    volume gained in a box is a product of differences of one-dimensional expected improvements, so nothing is sampled.
    """

    def __init__(self, reached: np.ndarray, spread: np.ndarray) -> None:
        self._spread = spread
        if reached.shape[1] == 1:
            self._lower, self._upper = None, reached.min(keepdims=True)
            return
        front = reached[non_dominated(reached)]
        front = front[np.argsort(front[:, 0])][np.unique(np.linspace(0, len(front) - 1, _MOST_MEMBERS).astype(int))]
        # The reference point lies beyond the front's ends, so that extending the front counts too.
        reference = front.max(axis=0) + np.maximum(0.5 * np.ptp(front, axis=0), spread)
        boxes = FastNondominatedPartitioning(torch.from_numpy(-reference), torch.from_numpy(-front))
        self._upper, self._lower = -boxes.get_hypercell_bounds().numpy()

    def log_expected(self, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """From predictions (n, objectives), in products of the spreads."""
        mean, deviation = mean[:, None], deviation[:, None]
        sides = _log_shortfall((self._upper - mean) / deviation)
        if self._lower is not None:
            sides += _log_one_minus_exp(_log_shortfall((self._lower - mean) / deviation) - sides)
        volumes = (sides + np.log(deviation / self._spread)).sum(axis=-1)
        return volumes[:, 0] if self._lower is None else logsumexp(volumes, axis=1)


def log_between(
    lower: np.ndarray | float, upper: np.ndarray | float, mean: np.ndarray, deviation: np.ndarray
) -> np.ndarray:
    """Log of the chance that a normal variable lies between two limits."""
    low, high = np.clip((lower - mean) / deviation, -1e6, 1e6), np.clip((upper - mean) / deviation, -1e6, 1e6)
    # Mirrored into the lower tail, where the logarithm keeps its precision.
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return near + _log_one_minus_exp(far - near)


def _log_shortfall(z: np.ndarray) -> np.ndarray:
    """log E[max(z - N(0, 1), 0)], in the form of Ament et al. (2023) that does not underflow."""
    size = np.minimum(abs(z), 1e6)
    tail = np.maximum(1 - size * np.sqrt(np.pi / 2) * erfcx(size / np.sqrt(2)), 1 / (3 + size**2))
    below = np.log(tail) - 0.5 * (size**2 + np.log(2 * np.pi))
    return np.where(z > 0, np.log(abs(z) + np.exp(below) + 1e-300), below)


def _log_one_minus_exp(x: np.ndarray) -> np.ndarray:
    return np.log(-np.expm1(np.minimum(x, -1e-15)))
