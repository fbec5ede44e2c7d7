"""What is searched, and the record of each evaluation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mfopt.errors import MfoptError
from mfopt.search.smoothness import MAX_UNLIMITED_SIZE, is_smooth, smooth_profiles

FEW_VARIABLES = 4
"""With no more than these, an affordable sample fills the box, and the search is global."""
_WIDE_RANGE = 100
"""A positive variable whose bounds differ by this factor is searched on a logarithmic scale."""
_INFINITE_LIMIT = 1e30
"""OpenMDAO's stand-in for infinity."""
_MAX_TWO_SIDED_BOUND, _MAX_BOUND, _MAX_LOGARITHMIC_BOUND = 1e10, 1e13, 1e20


def find_infinite_bounds(lower: np.ndarray, upper: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return which variables have a bound that is infinite, or so far beyond `start` that it stands for infinity.

    No search resolves such a range near `start`, so it would end there as if that were the optimum.
    """
    scale, magnitude = np.maximum(1.0, np.abs(start)), np.maximum(np.abs(lower), np.abs(upper))
    is_remote = magnitude >= scale * np.where(lower > 0, _MAX_LOGARITHMIC_BOUND, _MAX_BOUND)
    is_remote |= np.minimum(-lower, upper) >= scale * _MAX_TWO_SIDED_BOUND
    return ~np.isfinite(magnitude) | ((is_remote | (magnitude == _INFINITE_LIMIT)) & (lower < upper))


def straighten(points: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """Points of the unit cube as linear shares of each variable's range."""
    if not bends.any():
        return points
    return np.where(bends > 0, np.expm1(bends * points) / np.expm1(np.where(bends > 0, bends, 1.0)), points)


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize the first responses over a box, with the others held between limits."""

    lower: np.ndarray
    """Lower bounds of the variables, (d,). A variable whose bounds are equal is fixed."""
    upper: np.ndarray
    """Upper bounds of the variables, (d,)."""
    start: np.ndarray
    """The baseline design, (d,). It need not be feasible."""
    budget: float
    """Total cost allowed, in top-fidelity evaluations."""
    costs: tuple[float, ...] = (1.0,)
    """Cost of each level, cheapest first and 1 last."""
    limits: tuple[tuple[float, float], ...] = ()
    """(lower, upper) of each constraint; either may be infinite. An equality is a band as wide as its tolerance."""
    objectives: int = 1
    """How many responses are objectives: 1, 2 or 3."""
    integers: tuple[int, ...] = ()
    """Which variables take whole numbers. Their bounds are drawn in to whole numbers, and their start is rounded."""
    profiles: tuple[tuple[int, ...], ...] = ()
    """The indices of each row of free, continuous variables that must stay smooth; see `mfopt.search.smoothness`."""

    def __post_init__(self) -> None:
        if not 1 <= self.objectives <= 3:
            raise MfoptError(f"The search takes one, two or three objectives, not {self.objectives}.")
        for name, rounding in (("lower", np.ceil), ("upper", np.floor), ("start", np.rint)):
            values = np.array(getattr(self, name), dtype=float)
            values[list(self.integers)] = rounding(values[list(self.integers)])
            object.__setattr__(self, name, values)
        if np.any(self.lower > self.upper) or not self.dimension:
            raise MfoptError("The bounds must allow a value of every variable, and leave one of them room to vary.")
        if any(index in self.integers or not self.free[index] for profile in self.profiles for index in profile):
            raise MfoptError("The variables in profiles must be continuous, with bounds that leave them room to vary.")

    @property
    def top(self) -> int:
        return len(self.costs) - 1

    @property
    def responses(self) -> int:
        return self.objectives + len(self.limits)

    @cached_property
    def bands(self) -> np.ndarray:
        """The constraints' lower and upper limits, (2, constraints)."""
        bands, outward = np.array(self.limits, dtype=float).reshape(-1, 2), np.array([-1.0, 1.0])
        return np.where(outward * bands >= _INFINITE_LIMIT, outward * np.inf, bands).T

    @cached_property
    def free(self) -> np.ndarray:
        return self.upper > self.lower

    @cached_property
    def dimension(self) -> int:
        """The number of free variables."""
        return int(self.free.sum())

    @cached_property
    def profile_columns(self) -> list[np.ndarray]:
        """The columns in the unit cube of each profile that is long enough to be limited."""
        columns = np.cumsum(self.free) - 1
        return [columns[list(profile)] for profile in self.profiles if len(profile) > MAX_UNLIMITED_SIZE]

    @cached_property
    def effective_dimension(self) -> int:
        """`dimension`, with each profile counted as the parabola that it stays close to."""
        return self.dimension - sum(len(columns) - MAX_UNLIMITED_SIZE for columns in self.profile_columns)

    @cached_property
    def steps(self) -> np.ndarray:
        """For each free variable, the step between whole numbers in the unit cube; 0 if it is continuous."""
        whole = np.isin(np.arange(self.lower.size), self.integers)
        return whole[self.free] / (self.upper - self.lower)[self.free]

    @cached_property
    def bends(self) -> np.ndarray:
        """For each free variable, log(upper / lower) if the unit cube holds its logarithm, and otherwise 0."""
        lower, upper = self.lower[self.free], self.upper[self.free]
        wide = (lower > 0) & (upper >= _WIDE_RANGE * lower) & (self.steps == 0)
        return np.log(np.where(wide, upper, 1.0) / np.where(wide, lower, 1.0))

    def to_unit(self, designs: np.ndarray) -> np.ndarray:
        """Map designs (..., d) to the unit cube of the free variables."""
        shares = (designs - self.lower)[..., self.free] / (self.upper - self.lower)[self.free]
        if not self.bends.any():
            return shares
        bends = np.where(self.bends > 0, self.bends, 1.0)
        # A baseline may lie below its bounds, where there need be no logarithm.
        return np.where(self.bends > 0, np.log1p(np.maximum(shares * np.expm1(bends), -0.9)) / bends, shares)

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        """The nearest designs within the bounds, with whole numbers where they are required."""
        shares = np.zeros((*points.shape[:-1], self.lower.size))
        shares[..., self.free] = straighten(points, self.bends)
        designs = np.clip(self.lower + shares * (self.upper - self.lower), self.lower, self.upper)
        designs[..., list(self.integers)] = np.rint(designs[..., list(self.integers)])
        return designs

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Nearby points of the unit cube that stand for designs, with smooth profiles."""
        points = self.clip_points(points)
        for columns in self.profile_columns:
            points[..., columns] = smooth_profiles(points[..., columns])
        return points

    def clip_points(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest points of the unit cube that stand for designs, whether or not they are smooth."""
        return self.to_unit(self.from_unit(points)) if self.integers else np.clip(points, 0, 1)

    def has_smooth_profiles(self, points: np.ndarray) -> np.ndarray:
        """Return which `points` (n, dimension) of the unit cube are smooth in every profile."""
        masks = [is_smooth(points[:, columns]) for columns in self.profile_columns]
        return np.all([np.ones(len(points), dtype=bool), *masks], axis=0)

    def violations(self, responses: np.ndarray) -> np.ndarray:
        """How far each constraint lies outside its limits, from responses (..., objectives + constraints)."""
        (lower, upper), values = self.bands, responses[..., self.objectives :]
        return np.maximum(0.0, np.maximum(lower - values, values - upper))

    def contains(self, designs: np.ndarray) -> np.ndarray:
        """Which designs (..., d) lie within the bounds."""
        slack = 1e-12 * (np.abs(self.lower) + np.abs(self.upper))  # Round-off from a change of units.
        return np.all((self.lower - slack <= designs) & (designs <= self.upper + slack), axis=-1)

    def feasible(self, design: np.ndarray, responses: np.ndarray) -> bool:
        return bool(self.contains(design)) and not self.violations(responses).any()


@dataclass(eq=False)
class Trial:
    """One design at one level."""

    design: np.ndarray
    level: int
    cost: float
    state: Literal["pending", "done", "failed"] = "pending"
    responses: np.ndarray | None = None
    """The objectives, then the constraints; None unless done."""
    rejected_responses: np.ndarray | None = None
    """The responses of a trial that failed because one of them is a sentinel value."""


def design_table(trials: list[Trial]) -> np.ndarray:
    return np.array([trial.design for trial in trials], dtype=float)


def response_table(trials: list[Trial]) -> np.ndarray:
    """The responses of trials that are done, (n, objectives + constraints)."""
    return np.array([trial.responses for trial in trials], dtype=float)
