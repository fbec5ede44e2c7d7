"""The scales on which to fit an output that is positive over decades, so that its predictions stay positive."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mfopt.surrogates.formula import Formula

_MIN_RATIO = 30.0
"""Of the largest value to the smallest."""
_FLOOR_FRACTION = 1e-3
"""Of the smallest value."""
_MAX_ROWS = 200
_LENGTH_SCALES, _PENALTIES = (0.5, 1.0, 2.0, 4.0), np.logspace(-10, 0, 11)


def choose_scales(formula: Formula, x: np.ndarray, y: np.ndarray) -> Formula:
    """Return `formula` with the scales on which positive `y`, (n,), is smoothest at the distinct designs `x`.

    A power law is smoothest with logarithmic inputs too. A polynomial that comes close to zero stays linear, since
    its logarithm has a spike there.
    """
    if y.max() < _MIN_RATIO * y.min():
        return formula
    rows = np.argsort(y)[np.linspace(0, len(y) - 1, min(len(y), _MAX_ROWS)).astype(int)]
    x, y, log_y = x[rows], y[rows], np.log(y[rows])
    power_law = replace(formula, is_logarithmic=True, has_log_inputs=True)
    # Dividing by the geometric mean makes the errors comparable, as in the Box-Cox transformation.
    linear_error, log_error = _compute_errors(formula.scaled(x), np.column_stack([y / np.exp(log_y.mean()), log_y]))
    (power_law_error,) = _compute_errors(power_law.scaled(x), log_y[:, None])
    if min(log_error, power_law_error) < linear_error:
        return replace(power_law, has_log_inputs=bool(power_law_error < log_error))
    # Values that crowd towards zero are bounded by it. Those that spread evenly may well cross it.
    return replace(formula, floor=_FLOOR_FRACTION * float(y.min())) if np.median(y) < y.max() / 4 else formula


def _compute_errors(x: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the least mean leave-one-out error of kernel ridge regression, for each column of `targets`."""
    targets, distances = targets - targets.mean(0), cdist(x, x, "sqeuclidean") / max(x.shape[1], 1)
    errors = []
    for length_scale in _LENGTH_SCALES:
        eigenvalues, eigenvectors = np.linalg.eigh(np.exp(-distances / (2 * length_scale**2)))
        for penalty in _PENALTIES:
            weighted = eigenvectors / (eigenvalues.clip(0) + penalty)
            residuals = weighted @ (eigenvectors.T @ targets) / (weighted * eigenvectors).sum(1, keepdims=True)
            errors.append(abs(residuals).mean(0))
    return np.min(errors, axis=0)
