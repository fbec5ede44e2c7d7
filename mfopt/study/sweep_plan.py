"""Chooses the next positions of a sweep. It depends on the samples alone, so a resumed sweep asks for the same runs."""

from collections.abc import Iterable, Mapping

from mfopt.study.characteristic import Characteristic, Interval, Samples, SweepSpec
from mfopt.study.characteristic_losses import compute_losses

STRIDE_GROWTH = 0.3
"""Far from the operating point, the stride is this fraction of the distance to it."""
MIN_SPACINGS = {"peak_efficiency": 1 / 8, "efficiency": 1 / 12, "choke_flow": 1 / 48, "range": 1 / 8}
"""By loss: the width, in strides, below which an interval is not bisected."""
POSITION_DIGITS = 6


def _list_lattice_positions(spec: SweepSpec, direction: int) -> list[float]:
    """Return the positions that both designs visit in `direction`, from 0 outwards."""
    bound = abs(spec.bounds[direction > 0])
    distances = sorted(abs(position) for position in spec.initial_positions if position * direction > 0)
    distance = max(distances, default=0.0)
    while distance < bound:
        stride = max(spec.stride, STRIDE_GROWTH * distance)
        distance = distance + stride if distance + 1.25 * stride < bound else bound
        distances.append(distance)
    return [round(direction * distance, POSITION_DIGITS) for distance in distances]


def _has_reached_end(line: Characteristic, direction: int) -> bool:
    if direction < 0:
        return line.low_flow_end == "peak"
    return line.high_flow_end == "choke" or (line.high_flow_end == "run-out" and not line.spec.can_choke)


def _find_extension(line: Characteristic, other: Characteristic, direction: int, min_distance: float) -> set[float]:
    """Return the next position of `line` in `direction`, until it has reached its end and `min_distance`."""
    failed, end = line.failed_positions[direction], line.get_end_position(direction)
    if len(failed) > 1 or (_has_reached_end(line, direction) and abs(end) >= min_distance):
        return set()
    farthest = abs(failed[0] if failed else end)
    remaining = [position for position in _list_lattice_positions(line.spec, direction) if abs(position) > farthest]
    # Where the other design converges beyond a failure, one more run tells an isolated failure from a limit.
    if not remaining or (failed and abs(other.get_end_position(direction)) < abs(remaining[0])):
        return set()
    if not failed and farthest < min_distance < abs(remaining[0]):
        return {direction * min_distance}
    # A run well past the peak may stall, which costs as much as twenty that converge.
    if direction < 0 and not failed and line.extrapolate_peak_position() > remaining[0]:
        return _bisect_intervals([(remaining[0], end)], line.spec.stride / 2) or {remaining[0]}
    return {remaining[0]}


def _get_stable_extent(baseline: Characteristic, direction: int) -> float:
    """Return the distance to the first lattice position that is past the stable range, or to the last converged."""
    extent = (direction * baseline.positions[baseline.is_stable]).max(initial=0.0)
    distances = [abs(position) for position in _list_lattice_positions(baseline.spec, direction)]
    return min([abs(baseline.get_end_position(direction)), *(distance for distance in distances if distance > extent)])


def _bisect_intervals(intervals: Iterable[Interval], min_width: float) -> set[float]:
    return {
        round((lower + upper) / 2, POSITION_DIGITS) for lower, upper in intervals if upper - lower > 1.01 * min_width
    }


def _find_end_refinements(line: Characteristic) -> set[float]:
    """Return the positions that locate the ends well enough to report, and that bracket isolated failures."""
    stride = line.spec.stride
    positions = _bisect_intervals(line.stability_limit.intervals, stride if line.low_flow_end == "peak" else stride / 2)
    if line.high_flow_end == "failure" and (interval := line.get_failure_interval(1)):
        positions |= _bisect_intervals([interval], stride / 2)
    sampled = sorted(line.samples)
    for before, position, after in zip(sampled, sampled[1:], sampled[2:], strict=False):
        if (
            line.samples[position] is None
            and max(line.stability_limit.value, line.positions[0]) < position < line.max_position
        ):
            positions |= _bisect_intervals([(before, position), (position, after)], stride / 2)
    return positions


def plan_positions(
    baseline_samples: Samples, design_samples: Samples, spec: SweepSpec, limits: Mapping[str, float]
) -> tuple[set[float], set[float]]:
    """Return the positions to solve next for the baseline and for the design. Both are empty when the sweep is done.

    It first extends both characteristics to their ends, and then bisects where a loss is too close to its limit in
    `limits` for the present samples to decide. It also ends if position 0 has failed.
    """
    samples = baseline_samples, design_samples

    def drop_solved(for_baseline: set[float], for_design: set[float]) -> tuple[set[float], set[float]]:
        return for_baseline - baseline_samples.keys(), for_design - design_samples.keys()

    if any(plan := drop_solved({0.0}, {0.0})) or any(line[0.0] is None for line in samples):
        return plan
    if any(plan := drop_solved({*spec.initial_positions}, {*spec.initial_positions})):
        return plan
    baseline, design = (Characteristic(line, spec) for line in samples)
    for_baseline, for_design = set[float](), set[float]()
    for direction in (-1, 1):
        for_baseline |= _find_extension(baseline, design, direction, 0.0)
        for_design |= _find_extension(design, baseline, direction, _get_stable_extent(baseline, direction))
    if any(plan := drop_solved(for_baseline, for_design)):
        return plan
    stable = baseline.positions[baseline.is_stable].tolist()
    stable_ends = {end for end in stable[:1] + stable[-1:] if design.positions[0] < end < design.positions[-1]}
    if any(plan := drop_solved(_find_end_refinements(baseline), _find_end_refinements(design) | stable_ends)):
        return plan
    losses = compute_losses(baseline, design, limits)
    if any(loss.is_decided and not loss.is_met for loss in losses.values()):
        return plan
    for name, loss in losses.items():
        if not loss.is_decided:
            for_baseline |= _bisect_intervals(loss.baseline_intervals, MIN_SPACINGS[name] * spec.stride)
            for_design |= _bisect_intervals(loss.design_intervals, MIN_SPACINGS[name] * spec.stride)
    return drop_solved(for_baseline, for_design)
