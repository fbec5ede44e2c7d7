"""Anderson acceleration, which removes the few slow or ringing modes that multigrid leaves, such as a shock's."""

from collections import deque

import numpy as np

DEPTH = 5
RIDGE = 1e-4


class Accelerator:
    """Combines the last few results of a fixed-point iteration so that their steps cancel best."""

    def __init__(self, start: np.ndarray | None = None) -> None:
        self._start = start
        self._results: deque[np.ndarray] = deque(maxlen=DEPTH)
        self._steps: deque[np.ndarray] = deque(maxlen=DEPTH)

    def improve(self, result: np.ndarray) -> np.ndarray:
        """Where to go on from, given the result of iterating from the last answer."""
        if self._start is not None:
            self._results.append(result)
            self._steps.append(result - self._start)
        self._start = result + self._extrapolation() if len(self._steps) >= 3 else result
        return self._start

    def _extrapolation(self) -> np.ndarray:
        # einsum keeps off BLAS, whose threads would compete with the march's.
        products = np.array([[np.einsum("i,i", a, b) for a in self._steps] for b in self._steps], float)
        weights = np.linalg.solve(products + np.diag(RIDGE * products.diagonal() + 1e-30), np.ones(len(products)))
        shares, latest = (weights / weights.sum()).astype(np.float32), self._results[-1]
        return np.asarray(sum(share * (result - latest) for share, result in zip(shares, self._results, strict=True)))
