"""Values that vary from hub (span 0) to casing (span 1)."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, ValidationError, WrapValidator

Array = NDArray[Any]
Distribution = float | list[float] | dict[float, float]


def _parse(value: Any, handler: Any) -> Distribution:
    # One message, where pydantic would give one for each member of the union.
    try:
        parsed = handler(value)
    except ValidationError:
        raise ValueError("give a number, a list from hub to casing, or a mapping of span to value") from None
    numbers = listed(value)
    if not numbers or any(isinstance(number, bool) for number in numbers):
        raise ValueError("give at least one value, and only numbers")
    if isinstance(parsed, dict) and not all(0 <= span <= 1 for span in parsed):
        raise ValueError("spans run from 0 at the hub to 1 at the casing")
    return parsed


def within(low: float, high: float = np.inf) -> AfterValidator:
    """A check that every value of a distribution lies strictly between the limits."""

    def check(distribution: Distribution) -> Distribution:
        if not all(low < value < high for value in listed(distribution)):
            raise ValueError(f"must be above {low:g}" + (f" and below {high:g}" if high < np.inf else ""))
        return distribution

    return AfterValidator(check)


Spanwise = Annotated[Distribution, WrapValidator(_parse)]
Positive = Annotated[Spanwise, within(0)]
Fraction = Annotated[Spanwise, within(0, 1)]
Angle = Annotated[Spanwise, within(-90, 90)]


def listed(distribution: Distribution) -> list[float]:
    """The values as typed."""
    if isinstance(distribution, dict):
        return list(distribution.values())
    return distribution if isinstance(distribution, list) else [distribution]


def stations(distribution: Distribution) -> tuple[Array, Array]:
    """Rising spans and the values there."""
    if isinstance(distribution, dict):
        spans, values = np.array(sorted(distribution.items()), dtype=float).T
        return spans, values
    values = np.array(listed(distribution), dtype=float)
    return np.linspace(0, 1, len(values)), values


def spline(distribution: Distribution, spans: Array) -> Array:
    """A cubic spline through the values: smooth, and linear in them. Up to four values give a polynomial."""
    from scipy.interpolate import CubicSpline  # slow to import, and settings must load fast

    knots, values = stations(distribution)
    return np.full(len(spans), values[0]) if len(values) == 1 else CubicSpline(knots, values)(spans)


def profile(distribution: Distribution, spans: Array) -> Array:
    """Straight lines between the values, level beyond them: a measured boundary layer must not overshoot."""
    return np.interp(spans, *stations(distribution))
