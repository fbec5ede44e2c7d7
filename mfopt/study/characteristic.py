"""One design's characteristic at one speed: choke flow, stability limit and peak efficiency, from sampled points.

A position is the relative change of the outlet's setting from the operating point's, positive towards more flow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.polynomial import Polynomial
from scipy.interpolate import PchipInterpolator

Samples = Mapping[float, Mapping[str, float] | None]
"""Quantities by position; None for a failed run."""
Interval = tuple[float, float]

CHOKED_SLOPE, NEARLY_CHOKED_SLOPE = 0.02, 0.1
"""Of the logarithm of mass flow against position. The second applies if the sweep cannot continue."""
CHOKE_ONSET = 0.999
"""The fraction of the choke flow above which the characteristic is vertical, and outside the stable range."""
MAX_EFFICIENCY_DROP = 0.2
"""Below the peak, on the high-flow side. Beyond it the pressure rise vanishes, and efficiency is ill-conditioned."""
_MIN_SLOPE_INTERVAL = 0.019
_RISE_NOISE = 1e-3
"""A fall in pressure rise below this fraction of its variation along the characteristic is no peak."""


@dataclass(frozen=True)
class SweepSpec:
    """What a sweep measures, and the positions that it may visit."""

    rise_name: str | None
    """The quantity whose peak is the stability limit, if the solver gives one."""
    efficiency_name: str | None
    """An efficiency or a loss, if the solver gives one."""
    can_choke: bool
    bounds: Interval
    stride: float
    """The distance between positions near the operating point."""
    initial_positions: tuple[float, ...] = ()
    """Solved in any case, so the sweep starts with them."""


@dataclass(frozen=True)
class Estimate:
    """A value between samples, its uncertainty, and the intervals whose bisection reduces that."""

    value: float
    uncertainty: float = 0.0
    intervals: tuple[Interval, ...] = ()


def _walk_outwards(samples: Samples, direction: int) -> tuple[list[float], list[float]]:
    """Return the converged positions in `direction` from 0, and the failed ones beyond the last of them.

    An isolated failure is skipped. Two in succession end the characteristic.
    """
    converged: list[float] = []
    failed: list[float] = []
    for position in sorted((position for position in samples if position * direction > 0), key=abs):
        if samples[position] is None:
            failed.append(position)
        elif len(failed) < 2:
            converged.append(position)
            failed = []
    return converged, failed


class Characteristic:
    """The part of `samples` that is connected to position 0, which must have converged."""

    def __init__(self, samples: Samples, spec: SweepSpec) -> None:
        self.samples, self.spec = samples, spec
        (below, failed_below), (above, failed_above) = (_walk_outwards(samples, direction) for direction in (-1, 1))
        self.positions = np.array([*below[::-1], 0.0, *above])
        self.failed_positions = {-1: failed_below, 1: failed_above}
        """Beyond each end, by direction, nearest first."""
        self.mass_flows, self.rises = self._get_values("mass_flow"), self._get_values(spec.rise_name)
        self.efficiencies = self._get_values(spec.efficiency_name)
        """A loss is negated, so that more is better."""
        if self.efficiencies is not None and spec.efficiency_name == "loss":
            self.efficiencies = -self.efficiencies

    def _get_values(self, name: str | None) -> np.ndarray | None:
        values = [(self.samples[position] or {}).get(name or "") for position in self.positions]
        return None if None in values else np.array(values, float)

    def get_end_position(self, direction: int) -> float:
        """Return the last converged position in `direction`."""
        return float(self.positions[-1 if direction > 0 else 0])

    def get_failure_interval(self, direction: int) -> Interval | None:
        """Return the interval in which runs begin to fail in `direction`, or None if none has failed there."""
        if not (failed := self.failed_positions[direction]):
            return None
        lower, upper = sorted((self.get_end_position(direction), failed[0]))
        return lower, upper

    def _get_widest_intervals(self, index: int) -> tuple[float, tuple[Interval, ...]]:
        """Return the greater width of the intervals beside sample `index`, and those that are about so wide."""
        intervals = list(pairwise(self.positions[max(index - 1, 0) : index + 2].tolist()))
        width = max((upper - lower for lower, upper in intervals), default=0.0)
        return width, tuple((lower, upper) for lower, upper in intervals if upper - lower > 0.6 * width)

    def _fit_parabola(self, values: np.ndarray, index: int, lower_bound: float = -np.inf) -> tuple[float, float, float]:
        """Return the position and value of the maximum beside sample `index`, and the quadratic coefficient."""
        if len(values) < 3:
            return float(self.positions[index]), float(values[index]), 0.0
        first = int(np.clip(index - 1, 0, len(values) - 3))
        parabola = Polynomial(np.polyfit(self.positions[first : first + 3], values[first : first + 3], 2)[::-1])
        neighbours = self.positions[max(index - 1, 0) : index + 2]
        candidates = np.clip([*neighbours, *parabola.deriv().roots()], max(neighbours[0], lower_bound), neighbours[-1])
        position = candidates[parabola(candidates).argmax()]
        return float(position), float(parabola(position)), float(parabola.coef[2])

    def extrapolate_peak_position(self) -> float:
        """Return the vertex of the parabola through the pressure rise at the three lowest positions, or -inf."""
        if self.rises is None or len(self.rises) < 3:
            return -np.inf
        curvature, slope, _ = np.polyfit(self.positions[:3], self.rises[:3], 2)
        return float(-slope / (2 * curvature)) if curvature < 0 else -np.inf

    def interpolate_flow(self, position: float) -> float | None:
        """Return the mass flow at `position` [kg/s], or None if the solver gives none."""
        if self.mass_flows is None:
            return None
        if len(self.positions) == 1:
            return float(self.mass_flows[0])
        return float(PchipInterpolator(self.positions, self.mass_flows)(position))

    @cached_property
    def _end_slope(self) -> float:
        """Of the logarithm of mass flow against position, at the high-flow end."""
        earlier = np.flatnonzero(self.positions <= self.positions[-1] - _MIN_SLOPE_INTERVAL)
        if self.mass_flows is None or not self.spec.can_choke or not len(earlier) or self.positions[-1] <= 0:
            return np.inf
        flow_change = self.mass_flows[-1] / self.mass_flows[earlier[-1]] - 1
        return float(flow_change / (self.positions[-1] - self.positions[earlier[-1]]))

    @cached_property
    def _run_out_position(self) -> float:
        """The first position above 0 at which efficiency has fallen by MAX_EFFICIENCY_DROP."""
        if self.efficiencies is None:
            return np.inf
        has_fallen = self.efficiencies < np.maximum.accumulate(self.efficiencies) - MAX_EFFICIENCY_DROP
        return float(self.positions[has_fallen & (self.positions > 0)].min(initial=np.inf))

    @cached_property
    def high_flow_end(self) -> Literal["choke", "run-out", "failure", "sweep limit"]:
        """What limits the flow."""
        if self._end_slope < (NEARLY_CHOKED_SLOPE if self.failed_positions[1] else CHOKED_SLOPE):
            return "choke"
        if self._run_out_position < np.inf:
            return "run-out"
        return "failure" if self.failed_positions[1] else "sweep limit"

    @property
    def choke_flow(self) -> float | None:
        """The mass flow in choke [kg/s]. A solver that is given a mass flow shows choke by failing."""
        if self.mass_flows is None or not self.spec.can_choke or self.high_flow_end not in ("choke", "failure"):
            return None
        return float(self.mass_flows.max())

    @cached_property
    def _peak_index(self) -> int | None:
        """Of the first peak in pressure rise from the high-flow end."""
        if self.rises is None:
            return None
        rises = self.rises[::-1]
        noise = _RISE_NOISE * np.ptp(rises) + 1e-9 * abs(rises).max()
        fallen = np.flatnonzero(rises < np.maximum.accumulate(rises) - noise)
        return len(rises) - 1 - int(rises[: fallen[0]].argmax()) if len(fallen) else None

    @property
    def low_flow_end(self) -> Literal["peak", "failure", "sweep limit"]:
        """What limits the stable range towards stall."""
        if self._peak_index is not None:
            return "peak"
        return "failure" if self.failed_positions[-1] else "sweep limit"

    @cached_property
    def stability_limit(self) -> Estimate:
        """The position of the peak in pressure rise, or else the lowest converged one."""
        if self._peak_index is None:
            interval = self.get_failure_interval(-1)
            if interval is None:
                return Estimate(self.get_end_position(-1))
            return Estimate(interval[1], interval[1] - interval[0], (interval,))
        assert self.rises is not None
        width, intervals = self._get_widest_intervals(self._peak_index)
        position = self._fit_parabola(self.rises, self._peak_index)[0]
        return Estimate(position, width / 6, intervals)

    @cached_property
    def is_stable(self) -> np.ndarray:
        """Whether each sample is between the stability limit and the onset of choke or run-out."""
        is_open = self.positions >= self._run_out_position
        if self.high_flow_end == "choke" and self.mass_flows is not None:
            is_open |= np.maximum.accumulate(self.mass_flows) > CHOKE_ONSET * self.mass_flows.max()
        return (self.positions >= self.stability_limit.value) & ~(is_open & (self.positions > 0))

    @cached_property
    def max_position(self) -> float:
        """The position of the stable range's highest flow."""
        if self.high_flow_end != "run-out":
            return self.get_end_position(1)
        assert self.efficiencies is not None
        index = int(np.searchsorted(self.positions, self._run_out_position))
        threshold = self.efficiencies[:index].max() - MAX_EFFICIENCY_DROP
        bracket = [index, index - 1]
        return float(np.interp(threshold, self.efficiencies[bracket], self.positions[bracket]))

    @cached_property
    def peak_efficiency(self) -> Estimate | None:
        """The highest of `efficiencies` at or above the stability limit."""
        if self.efficiencies is None:
            return None
        lower_bound = self.stability_limit.value
        index = int(np.where(self.positions >= lower_bound, self.efficiencies, -np.inf).argmax())
        _, value, curvature = self._fit_parabola(self.efficiencies, index, lower_bound)
        width, intervals = self._get_widest_intervals(index)
        return Estimate(value, abs(curvature) * width**2 / 4, intervals)
