"""Distributions of nodes along a grid line."""

import numpy as np
from scipy.optimize import brentq


def clustered(cells: int, first: float, last: float) -> np.ndarray:
    """Nodes from 0 to 1 whose spacing at the ends is `first` and `last` times the mean (Vinokur, 1983)."""
    strength = brentq(lambda guess: np.sinh(guess) / guess - max(1 / np.sqrt(first * last), 1.0001), 1e-3, 30)
    symmetric = (1 + np.tanh(strength * np.linspace(-0.5, 0.5, cells + 1)) / np.tanh(strength / 2)) / 2
    skew = np.sqrt(last / first)
    return symmetric / (skew + (1 - skew) * symmetric)


def growing(cells: int, first: float) -> np.ndarray:
    """Nodes from 0 to 1 in geometric progression, the first cell being `first` long."""
    powers = np.arange(cells)
    ratio = brentq(lambda guess: (guess**powers).sum() * min(first, 0.5) - 1, 0.1, 1e3 ** (1 / (cells - 1)) + 10)
    return np.append(0, (ratio**powers).cumsum()) / (ratio**powers).sum()
