"""The points of a field whose values are not results: NaN, infinity, or a sentinel such as 1e20."""

import logging

import numpy as np

from mfopt.errors import MfoptError
from mfopt.sentinels import find_sentinels

logger = logging.getLogger(__name__)

_SAMPLE_SIZE = 10_000
_MIN_ROUND_SENTINEL = 1e9
"""A smaller round number can be the level of a uniform region, such as water's density beside air's."""


def find_invalid_rows(*arrays: np.ndarray) -> np.ndarray:
    """Return the mask of the rows that hold a non-finite or sentinel value in any of the (rows, columns) `arrays`."""
    return np.logical_or.reduce([_find_invalid_values(column) for array in arrays for column in array.T])


def drop_invalid_rows(points: np.ndarray, values: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `points` and `values` without their invalid rows, with a warning that names `source`."""
    if not (is_invalid := find_invalid_rows(points, values)).any():
        return points, values
    if is_invalid.all():
        raise MfoptError(f"{source}: every point has a value that is not finite, or a sentinel such as 1e20")
    logger.warning("%s: %d points are left out for non-finite or sentinel values", source, is_invalid.sum())
    return points[~is_invalid], values[~is_invalid]


def _find_invalid_values(column: np.ndarray) -> np.ndarray:
    # Fields are stored in single precision.
    is_invalid = ~(np.abs(column) <= np.finfo(np.float32).max * (1 - 1e-6))
    values = column[~is_invalid]
    if not values.size:
        return is_invalid
    # Sentinels are extremes, so a sample with the extremes shows whether the costly test of all values is needed.
    if find_sentinels([*values[:: 1 + values.size // _SAMPLE_SIZE], values.min(), values.max()]).any():
        is_level = (np.abs(values) < _MIN_ROUND_SENTINEL) & (values % 1000 == 0)
        is_invalid[~is_invalid] = find_sentinels(values) & ~is_level
    return is_invalid
