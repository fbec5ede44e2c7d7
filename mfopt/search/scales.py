"""The scales on which a response and its variables may be modelled."""

from dataclasses import dataclass, replace

import numpy as np

from mfopt.search.problem import straighten
from mfopt.search.process import Data

_HEAVY_TAIL = 6.0
_FEWEST_VALUES = 5

Scale = tuple[float, float, bool]
"""The value about which a response stays linear; the distance from it at which it turns logarithmic, or 0 if it never
does; and whether variables that are searched by their logarithms are modelled by them too."""


def candidate_scales(values: np.ndarray, pivot: float, bends: np.ndarray) -> list[Scale]:
    """The plain scale, and others if the values have a long tail. A `pivot` of NaN forbids warping."""
    warps = [(0.0, 0.0)]
    if np.isfinite(pivot) and len(values) >= _FEWEST_VALUES:
        distances = abs(values - pivot)
        median = float(np.median(distances))
        if distances.max() > _HEAVY_TAIL * median > 0:
            warps += [(float(pivot), median), (float(pivot), median / 10)]
        least = float(abs(values).min())
        if abs(values).max() > _HEAVY_TAIL * least > 0 and np.ptp(np.sign(values)) == 0:
            warps.append((0.0, least / 10))  # Nearly the plain logarithm.
    return [(*each, bent) for each in warps for bent in sorted({False, bool(bends.any())})]


@dataclass(frozen=True)
class Scales:
    """Of k processes. Each array is (k, 1, 1), but `straightened` is (k, 1, d)."""

    warped: np.ndarray
    pivots: np.ndarray
    widths: np.ndarray
    straightened: np.ndarray

    @classmethod
    def of(cls, scales: list[Scale], bends: np.ndarray) -> "Scales":
        pivots, widths, bent = np.array(scales, dtype=float).T[..., None, None]
        return cls(widths > 0, pivots, np.where(widths > 0, widths, 1.0), bends * (1 - bent))

    def points(self, points: np.ndarray) -> np.ndarray:
        return straighten(points + np.zeros_like(self.straightened), self.straightened)

    def values(self, values: np.ndarray, curve: np.ufunc = np.arcsinh) -> np.ndarray:
        """Keeps order, and compresses values (k, n, m) far from the pivot. With `np.sinh` it undoes that."""
        if not self.warped.any():
            return values
        distances = np.where(self.warped, values - self.pivots, 0.0)
        return np.where(self.warped, self.pivots + self.widths * curve(distances / self.widths), values)

    def hints(self, hints: np.ndarray) -> np.ndarray:
        """Hints are shares of their sum, so each is warped as the whole would be."""
        sources = max(1, hints.shape[-1])
        return self.values(hints * sources) / sources

    def data(self, data: Data) -> Data:
        points = self.points(data.points)
        return replace(data, points=points, values=self.values(data.values), hints=self.hints(data.hints))

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        """What to add (k,) to a log density of the warped values to get that of the values."""
        return -0.5 * (self.warped * np.log1p(((values - self.pivots) / self.widths) ** 2)).sum(axis=(1, 2))
