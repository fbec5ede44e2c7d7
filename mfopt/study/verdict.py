"""The arithmetic of the closing check, on plain numbers. docs/closing-check.md states the rule.

A merit is an objective with its sign chosen so that more is better.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import make_interp_spline

STEEP = 0.25
"""A speedline is choked where the mass flow changes by less than this share of the change in pressure."""
NOISE = 1e-4
_SAMPLES_A_STEP = 20


def grid_error(gain: float, finer_gain: float, refinement: float) -> float:
    """The part of a gain that goes as the grid is refined without end, at first order.

    With next to no `refinement`, the two results are from different solvers, and it is their difference.
    """
    lost = max(gain - finer_gain, 0.0)
    return lost * refinement / (refinement - 1) if refinement > 1.05 else lost


def noise(quantity: str, baseline: float) -> float:
    """The least gain that counts: 0.01 points of an efficiency or a loss, and otherwise 0.01%."""
    return NOISE * (1.0 if quantity.endswith(("efficiency", "loss")) else abs(baseline))


def tolerance_scale(quantity: str, unit: str | None, baseline: np.ndarray) -> np.ndarray:
    """What a constraint's tolerance is a fraction of. Ratios count by their distance from 1 where that is small."""
    if unit == "deg":
        return np.full_like(baseline, math.degrees(1))
    if quantity.endswith(("_ratio", "efficiency")):
        return np.minimum(abs(baseline), 5 * abs(baseline - 1))
    return abs(baseline)


def compute_max_tolerance(lower: float | None, upper: float | None, is_relative: bool) -> float:
    """Return half of the deviation that a constraint's `lower` and `upper` bounds allow, or inf if they state none.

    Two bounds allow half their distance. One bound allows its own size if it `is_relative` to the baseline.
    """
    if lower is not None and upper is not None:
        return (upper - lower) / 4
    bound = lower or upper
    return abs(bound) / 2 if bound and is_relative else math.inf


def place_quantity(line: Sequence[Mapping[str, float]], own: int, choices: Sequence[str]) -> str:
    """What tells a place on a speedline near its point `own`. `choices` are the mass flow, a pressure, or both."""
    if len(choices) == 1:
        return choices[0]
    before, after = line[max(own - 1, 0)], line[min(own + 1, len(line) - 1)]
    flow_change, pressure_change = (abs(after[name] / before[name] - 1) for name in choices)
    return choices[1] if flow_change < STEEP * pressure_change else choices[0]


def gain_by_moving(steps: Sequence[int], places: Sequence[float], merits: Sequence[float], target: float) -> float:
    """The most merit that the baseline gains on its way along its speedline, from step 0 to the place `target`.

    A cubic and straight lines each join the points. Their difference is added, for the error of interpolating.
    """
    dense = np.linspace(steps[0], steps[-1], _SAMPLES_A_STEP * (steps[-1] - steps[0]) + 1)
    gains = []
    for degree in (1, min(3, len(steps) - 1)):
        line = make_interp_spline(steps, np.column_stack([places, merits]), degree)(dense)
        gains.append(_walk(line, -_SAMPLES_A_STEP * steps[0], target))
    return float(max(gains) + abs(gains[1] - gains[0]))


def _walk(line: np.ndarray, own: int, target: float) -> float:
    """Along (place, merit) rows. Past their end the line goes on straight, unless it has turned away."""
    (place, start), last = line[own], len(line) - 1
    if (target > place) != (line[min(own + 1, last), 0] > line[max(own - 1, 0), 0]):
        line, own = line[::-1], last - own
    if math.isclose(target, place, rel_tol=1e-12):
        return 0.0
    highest = start
    for (place, merit), (next_place, next_merit) in pairwise(line[own:]):
        if min(place, next_place) < target <= max(place, next_place):
            return max(highest, merit + (next_merit - merit) * (target - place) / (next_place - place)) - start
        highest = max(highest, next_merit)
    (place, merit), (moved, gained) = line[-1], line[-1] - line[-2]
    if (target - place) * moved > 0:
        highest = max(highest, merit + gained * (target - place) / moved)
    return highest - start
