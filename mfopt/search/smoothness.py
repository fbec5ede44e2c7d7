"""Limits that keep a profile smooth: a row of variables that are values of one curve at evenly spaced positions.

A smooth profile has at most one reversal and one inflection, and bends no more sharply than a parabola through three
values within the same bounds can. Values are fractions of their range.
"""

import numpy as np

MAX_UNLIMITED_SIZE = 3
"""A profile of at most this many values is smooth whatever they are."""
_MAX_CURVATURE = 8.0
"""The second derivative of the parabola through 1, 0 and 1, over a length of 1."""
_ROUND_OFF, _CLEARANCE = 1e-9, 1e-6


def is_smooth(profiles: np.ndarray) -> np.ndarray:
    """Return which `profiles` (..., size) meet the limits."""
    first, second = np.diff(profiles), np.diff(profiles, 2)
    is_within_curvature = (np.abs(second) <= _get_max_second_difference(profiles) + _ROUND_OFF).all(axis=-1)
    return is_within_curvature & ~_changes_sign_twice(first) & ~_changes_sign_twice(second)


def smooth_profiles(profiles: np.ndarray) -> np.ndarray:
    """Return `profiles` (..., size), each filtered until it meets the limits. One that does is unchanged.

    The binomial filter keeps the end values and the bounds, damps the shortest waves first and adds no sign change.
    """
    rows = np.array(profiles, dtype=float).reshape(-1, profiles.shape[-1])
    indices = np.flatnonzero(np.isfinite(rows).all(axis=1))
    while len(indices := indices[~is_smooth(rows[indices])]):
        rows[indices, 1:-1] += 0.25 * np.diff(rows[indices], 2)
    return rows.reshape(profiles.shape)


def compute_curvature_margins(profiles: np.ndarray) -> np.ndarray:
    """Return linear functions of `profiles` (n, size) that are positive within the limit on curvature."""
    second, limit = np.diff(profiles, 2), _get_max_second_difference(profiles) - _CLEARANCE
    return np.hstack([limit - second, limit + second])


def compute_shape_margins(profiles: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return linear functions of `profiles` (n, size), positive while slope and curvature keep their signs.

    The signs are those of the smooth profile `reference` (size,), in which a zero takes the preceding sign.
    """
    margins = []
    for order in (1, 2):
        differences = np.diff(reference, order)
        signs = np.where(np.abs(differences) > _ROUND_OFF, np.sign(differences), 0.0)
        first_sign = next(iter(signs[signs != 0]), 1.0)
        signs = np.where(np.logical_or.accumulate(signs == -first_sign), -first_sign, first_sign)
        margins.append(signs * np.diff(profiles, order) - _CLEARANCE)
    return np.hstack(margins)


def _changes_sign_twice(differences: np.ndarray) -> np.ndarray:
    is_positive, is_negative = differences > _ROUND_OFF, differences < -_ROUND_OFF
    turns_negative = (np.logical_or.accumulate(is_positive, axis=-1) & is_negative).any(axis=-1)
    turns_positive = (np.logical_or.accumulate(is_negative, axis=-1) & is_positive).any(axis=-1)
    return np.asarray(turns_negative & turns_positive)


def _get_max_second_difference(profiles: np.ndarray) -> float:
    return _MAX_CURVATURE / (profiles.shape[-1] - 1) ** 2
