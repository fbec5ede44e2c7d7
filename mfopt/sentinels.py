"""Detection of sentinel values: numbers such as 1e20 or -9999 that a program writes in place of a result."""

import math

import numpy as np
from numpy.typing import ArrayLike

MIN_SENTINEL = 999.0
_MIN_UNAMBIGUOUS = 1e18
"""From this magnitude on, a round number is a sentinel without any other value to compare it with."""
_MIN_DIVERGED = 1e15
"""From this magnitude on, a number that is not round can be a sentinel too."""
_MAX_RESULT = 1e100
_TYPE_LIMITS = (
    2.0**15,
    2.0**15 - 1,
    2.0**16 - 1,
    2.0**31,
    2.0**32,
    2.0**63,
    2.0**64,
    15 * 2.0**119,
    2.0**127,
    2.0**128,
)
"""Of the integer types, netCDF's default fill value, and of single precision."""
_NINES = 10 - 10.0 ** -np.arange(2, 6)

# The gap to the other n values that makes a sentinel is a + b / n decades, since few values bound the range poorly.
_NINES_GAP, _ROUND_GAP, _DIVERGED_GAP = (0.5, 1.5), (2.0, 8.0), (6.0, 12.0)


def is_sentinel(values: ArrayLike) -> np.ndarray:
    """Return which of `values` are sentinels whatever the quantity, each judged alone. A scalar gives one boolean.

    Those are NaN, infinity, magnitudes from 1e100, and round numbers and type limits from 1e18, such as -1e30.
    """
    magnitudes = np.abs(np.asarray(values, dtype=float))
    is_nines, is_round = _classify_digits(magnitudes)
    return ~(magnitudes < _MAX_RESULT) | ((magnitudes >= _MIN_UNAMBIGUOUS) & (is_nines | is_round))


def find_sentinels(values: ArrayLike) -> np.ndarray:
    """Return which of `values`, all of one quantity, are sentinels. The mask has their shape.

    A sentinel is not finite, or it has a sentinel's digits (9999, 1e10, a type limit) or a magnitude from 1e15, and
    lies far outside the other values. So 1e9 is a sentinel among values near 80, and a result among values near 4e8,
    or among values that span the decades up to it. More values can reverse a verdict.
    """
    values = np.asarray(values, dtype=float)
    flat_values, magnitudes = values.ravel(), np.abs(values.ravel())
    mask = ~(magnitudes < _MAX_RESULT)
    is_nines, is_round = _classify_digits(magnitudes)
    is_candidate = ~mask & (is_nines | is_round | (magnitudes >= _MIN_DIVERGED))
    results = _ResultRange(flat_values[~mask & ~is_candidate])
    candidates, indices, counts = np.unique(flat_values[is_candidate], return_index=True, return_counts=True)
    is_nines, is_round = is_nines[is_candidate][indices], is_round[is_candidate][indices]
    is_rejected = is_sentinel(candidates)
    for index in np.argsort(np.abs(candidates), kind="stable"):
        value = float(candidates[index])
        if is_rejected[index]:
            is_rejected[index] = not results.count or results.has_gap(value, (_ROUND_GAP[0], 0.0))
        elif results.count and is_nines[index]:
            is_rejected[index] = results.has_gap(value, _NINES_GAP) or results.excludes_sign(value)
        elif results.count and is_round[index]:
            is_rejected[index] = results.has_gap(value, _ROUND_GAP)
        elif results.count:
            gap = (_DIVERGED_GAP[0] + results.count_decades() / 2, _DIVERGED_GAP[1])
            is_rejected[index] = results.has_gap(value, gap)
        if not is_rejected[index]:
            results.add_value(value, int(counts[index]))
    return (mask | np.isin(flat_values, candidates[is_rejected])).reshape(values.shape)


def _classify_digits(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which `magnitudes` are a run of nines, and which have one significant digit or are a type limit."""
    in_range = (magnitudes >= MIN_SENTINEL) & (magnitudes < _MAX_RESULT)
    selected = magnitudes[in_range]
    mantissas = selected / 10 ** np.floor(np.log10(selected))
    is_nines, is_round = np.zeros((2, *magnitudes.shape, 1), dtype=bool)
    # The tolerances admit single precision, and a small term added to a penalty.
    is_nines[in_range, 0] = (np.abs(mantissas[:, None] - _NINES) < 1e-6).any(axis=1)
    is_limit = (np.abs(selected[:, None] / _TYPE_LIMITS - 1) < 1e-5).any(axis=1)
    is_round[in_range, 0] = (np.abs(mantissas / np.rint(mantissas) - 1) < 1e-5) | is_limit
    return is_nines[..., 0], is_round[..., 0]


class _ResultRange:
    """The count, the extremes and the three largest magnitudes of the values that are accepted as results."""

    def __init__(self, values: np.ndarray) -> None:
        self.count = values.size
        self._min, self._max = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        # Magnitudes below 1 count as 1, or zeros and round-off would make any value remote.
        magnitudes = np.sort(np.maximum(np.abs(values), 1.0))
        self._smallest, self._largest = float(magnitudes.min(initial=np.inf)), magnitudes[-3:].tolist()

    def add_value(self, value: float, count: int) -> None:
        self.count += count
        self._min, self._max = min(self._min, value), max(self._max, value)
        self._smallest, self._largest = min(self._smallest, abs(value)), sorted([*self._largest, abs(value)])[-3:]

    def count_decades(self) -> float:
        return math.log10(self._largest[-1] / self._smallest)

    def has_gap(self, value: float, gap: tuple[float, float]) -> bool:
        """Return whether `value` exceeds the results by `gap`, plus the decades that the three largest span."""
        tail_decades = math.log10(self._largest[-1] / self._largest[0])
        return math.log10(abs(value) / self._largest[-1]) >= gap[0] + gap[1] / self.count + tail_decades

    def excludes_sign(self, value: float) -> bool:
        """Return whether the results all have the other sign than `value`, and are too far from zero to change it."""
        nearest = self._min if value < 0 else -self._max
        return self.count >= 3 and nearest > self._max - self._min
