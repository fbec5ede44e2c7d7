"""What a design loses against the baseline along a characteristic, and the limits on that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mfopt.study.characteristic import Characteristic, Interval
from mfopt.study.verdict import NOISE

MIN_FLOW_RANGE = 0.01
"""A stable range that is narrower than this fraction of the mass flow is vertical, and measured in position."""


@dataclass(frozen=True)
class Loss:
    """A loss as a fraction: of 1 for an efficiency, and otherwise of the baseline's value. A gain is negative."""

    value: float
    limit: float
    uncertainty: float = 0.0
    baseline_intervals: tuple[Interval, ...] = ()
    design_intervals: tuple[Interval, ...] = ()
    """Bisecting these, for each design, reduces the uncertainty."""
    position: float | None = None
    """Where one run shows the loss."""

    @property
    def is_met(self) -> bool:
        """Whether the loss is within its limit, or beyond it by no more than a solver's noise."""
        return self.value <= self.limit + NOISE

    @property
    def is_decided(self) -> bool:
        """Whether more samples could not change `is_met`."""
        return self.uncertainty <= max(abs(self.value - self.limit - NOISE), NOISE / 2)


def _compare_peak_efficiency(baseline: Characteristic, design: Characteristic, limit: float) -> Loss | None:
    before, after = baseline.peak_efficiency, design.peak_efficiency
    if before is None or after is None:
        return None
    uncertainty = before.uncertainty + after.uncertainty
    return Loss(before.value - after.value, limit, uncertainty, before.intervals, after.intervals)


def _compare_efficiency(baseline: Characteristic, design: Characteristic, limit: float) -> Loss | None:
    """Only positions that both designs were solved at count, so the value has no interpolation error."""
    if baseline.efficiencies is None or design.efficiencies is None:
        return None
    positions, baseline_indices, design_indices = np.intersect1d(
        baseline.positions, design.positions, return_indices=True
    )
    losses = baseline.efficiencies[baseline_indices] - design.efficiencies[design_indices]
    is_stable = baseline.is_stable[baseline_indices]
    if not is_stable.any():
        return None
    index = int(np.where(is_stable, losses, -np.inf).argmax())
    loss = Loss(float(losses[index]), limit, position=float(positions[index]))
    if not loss.is_met or len(positions) < 3:
        return loss
    # Linear interpolation errs by at most h**2 / 8 times the second derivative. Its estimate is doubled.
    widths = np.diff(positions)
    second_derivatives = np.pad(2 * np.diff(np.diff(losses) / widths) / (widths[1:] + widths[:-1]), 1, "edge")
    concavities = np.maximum(-np.minimum(second_derivatives[1:], second_derivatives[:-1]), 0)
    upper_bounds = np.maximum(losses[1:], losses[:-1]) + concavities * widths**2 / 4
    indices = np.flatnonzero((is_stable[1:] | is_stable[:-1]) & (upper_bounds > limit + NOISE))
    intervals = tuple((float(positions[index]), float(positions[index + 1])) for index in indices)
    uncertainty = float(upper_bounds[indices].max(initial=loss.value)) - loss.value
    return replace(loss, uncertainty=uncertainty, baseline_intervals=intervals, design_intervals=intervals)


def _get_high_flow_intervals(characteristic: Characteristic) -> tuple[Interval, ...]:
    interval = characteristic.get_failure_interval(1)
    return (interval,) if interval and characteristic.high_flow_end == "failure" else ()


def _sum_widths(*intervals: Interval) -> float:
    return sum(upper - lower for lower, upper in intervals)


def _compare_choke_flow(baseline: Characteristic, design: Characteristic, limit: float) -> Loss | None:
    """If only the design chokes, the highest flow of the baseline's stable range is the reference."""
    reference = baseline.choke_flow or baseline.interpolate_flow(baseline.max_position)
    if design.choke_flow is None or not reference:
        return None
    before, after = _get_high_flow_intervals(baseline), _get_high_flow_intervals(design)
    position = baseline.get_end_position(1) if baseline.high_flow_end == "choke" else None
    return Loss(1 - design.choke_flow / reference, limit, _sum_widths(*before, *after), before, after, position)


def _compare_range(baseline: Characteristic, design: Characteristic, limit: float) -> Loss | None:
    """The loss is the fraction of the baseline's range that the design's range does not cover."""
    ends = [
        (line, position) for line in (baseline, design) for position in (line.stability_limit.value, line.max_position)
    ]
    flows = [line.interpolate_flow(position) or 0.0 for line, position in ends]
    if all(flows) and flows[1] - flows[0] > MIN_FLOW_RANGE * flows[1]:
        coordinates = np.array(flows) / baseline.interpolate_flow(0.0)
    else:
        coordinates = np.array([position for _, position in ends])
    lower, upper, design_lower, design_upper = coordinates.tolist()
    if upper <= lower:
        return None
    # A bound of the sweep is no property of a design.
    if design.low_flow_end == "sweep limit":
        design_lower = lower
    if design.high_flow_end in ("sweep limit", "run-out"):
        design_upper = upper
    covered = max(min(upper, design_upper) - max(lower, design_lower), 0.0)
    before, after = _get_high_flow_intervals(baseline), _get_high_flow_intervals(design)
    uncertainty = (
        baseline.stability_limit.uncertainty + design.stability_limit.uncertainty + _sum_widths(*before, *after)
    )
    return Loss(
        1 - covered / (upper - lower),
        limit,
        uncertainty / (upper - lower),
        before + baseline.stability_limit.intervals,
        after + design.stability_limit.intervals,
    )


_COMPARISONS = {
    "peak_efficiency": _compare_peak_efficiency,
    "efficiency": _compare_efficiency,
    "choke_flow": _compare_choke_flow,
    "range": _compare_range,
}


def compute_losses(baseline: Characteristic, design: Characteristic, limits: Mapping[str, float]) -> dict[str, Loss]:
    """Return each loss that `limits` names, unless the solver's quantities or the machine leave it undefined."""
    losses = {name: _COMPARISONS[name](baseline, design, limit) for name, limit in limits.items()}
    return {name: loss for name, loss in losses.items() if loss is not None}
