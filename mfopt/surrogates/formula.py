"""A fitted model of one output, in the user's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mfopt.surrogates.terms import TERMS, Term

_ROWS_AT_ONCE = 500
_MAX_EXPONENT = 300.0
"""Keeps an extrapolated logarithm's value positive, and its square finite."""


@dataclass(frozen=True)
class Formula:
    """mean + spread * the sum of the terms, which see each input that varied on [-1, 1]."""

    lower: np.ndarray
    """(inputs,) The least value of each input in training."""
    upper: np.ndarray
    mean: float
    spread: float
    terms: tuple[Term, ...] = ()
    is_logarithmic: bool = False
    """Whether that is the output's natural logarithm."""
    has_log_inputs: bool = False
    """Whether the terms see the logarithm of each input that was positive in training."""
    floor: float | None = None
    """The least value that it gives."""

    @property
    def varies(self) -> np.ndarray:
        """Which inputs changed by more than rounding. The others are ignored."""
        return varies(self.lower, self.upper)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """What the terms see of (n, inputs) points."""
        lower, upper, x = (self._transform_inputs(points)[..., self.varies] for points in (self.lower, self.upper, x))
        return 2 * (x - lower) / (upper - lower) - 1

    def _transform_inputs(self, x: np.ndarray) -> np.ndarray:
        if not self.has_log_inputs:
            return x
        clipped = self._clip_log_inputs(x)
        return np.where(self.lower > 0, np.log(clipped) + (x - clipped) / clipped, x)

    def _clip_log_inputs(self, x: np.ndarray) -> np.ndarray:
        """Below half an input's `lower`, its logarithm continues as its tangent, so that 0 can be predicted."""
        return np.where(self.lower > 0, np.maximum(x, self.lower / 2), 1.0)

    def value(self, x: np.ndarray) -> np.ndarray:
        """(n,) at (n, inputs) points."""
        blocks = np.array_split(self.scaled(x), len(x) // _ROWS_AT_ONCE + 1)
        sums = [sum((term.value(block) for term in self.terms), np.zeros(len(block))) for block in blocks]
        values = self.mean + self.spread * np.concatenate(sums)
        if self.is_logarithmic:
            return np.exp(values.clip(-_MAX_EXPONENT, _MAX_EXPONENT))
        return values if self.floor is None else np.maximum(values, self.floor)

    def slope(self, x: np.ndarray) -> np.ndarray:
        """(n, inputs)"""
        slopes, ranges = np.zeros(x.shape), self._transform_inputs(self.upper) - self._transform_inputs(self.lower)
        for term in self.terms:
            slopes[:, self.varies] += term.slope(self.scaled(x)) * 2 / ranges[self.varies]
        if self.has_log_inputs:
            slopes /= self._clip_log_inputs(x)
        if self.is_logarithmic:
            slopes *= self.value(x)[:, None]
        if self.floor is not None:
            slopes[self.value(x) <= self.floor] = 0
        return self.spread * slopes

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        terms = {
            type(term).__name__.lower(): {name: array.tolist() for name, array in vars(term).items()}
            for term in self.terms
        }
        # Format 1 has none of the fields that are unset.
        fields = {name: value for name, value in vars(self).items() if value is not None and value is not False}
        return fields | {"lower": self.lower.tolist(), "upper": self.upper.tolist(), "terms": terms}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Formula":
        """The inverse of `to_dict`."""
        terms = tuple(
            TERMS[kind](**{name: np.array(each, dtype=float) for name, each in arrays.items()})
            for kind, arrays in values["terms"].items()
        )
        lower, upper = (np.array(values[name], dtype=float) for name in ("lower", "upper"))
        is_logarithmic, has_log_inputs = (bool(values.get(name)) for name in ("is_logarithmic", "has_log_inputs"))
        floor = float(values["floor"]) if "floor" in values else None
        mean, spread = float(values["mean"]), float(values["spread"])
        return cls(lower, upper, mean, spread, terms, is_logarithmic, has_log_inputs, floor)


def varies(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Whether each range is wider than the rounding of its ends."""
    return upper - lower > 1e-12 * np.maximum(abs(lower), abs(upper))
