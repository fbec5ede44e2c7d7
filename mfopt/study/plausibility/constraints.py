"""Constraints that every design meets or that none can, which come from a missing % or a wrong unit."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.errors import BadCase
from mfopt.flow.quantities import GRAVITY, UNITS
from mfopt.geometry.settings import MEASURE_UNITS
from mfopt.geometry.spanwise import listed
from mfopt.study.aims import Constraint, Subject
from mfopt.study.plausibility.reference import compute_reference_values, solves_flow

if TYPE_CHECKING:
    from mfopt.study.case import Case

MIN_LOADING, MAX_LOADING = 0.004, 10.0  # work over blade speed squared; work in kJ/kg gives less than the first
MIN_IMPELLER_RADIUS_RATIO = 1.2
SIGNED = ("inlet_angle", "exit_angle", "mass_imbalance")
MAX_TYPED_PERCENTAGE, MIN_AMBIGUOUS_RATIO = 10, 2.0


@dataclass(frozen=True)
class ValueRange:
    """What a quantity can be for any design of a case, with wide margins."""

    low: float = 0.0
    high: float = math.inf
    min_distance: float = 0.0
    """A narrower `within` is below the accuracy of any solver."""
    max_distance: float = math.inf
    """A `within` of this width holds for every design."""
    nominal: float = math.nan
    """An estimate of the baseline's value, where the operating point gives one."""


def _compute_measure_range(case: "Case", quantity: str) -> ValueRange:
    blade = case.machine.blade
    chord, thickness = max(listed(blade.chord)), min(listed(blade.thickness))
    if quantity == "max_thickness":
        return ValueRange(high=chord, max_distance=chord / 2)
    if quantity == "section_area":
        return ValueRange(high=2 * chord * chord, max_distance=chord * chord)
    # The root carries at least the pull of a part of the blade as long as it is thick.
    omega = case.machine.omega * max(point.speed for point in case.operating_points.values())
    stress = (blade.density or 0) * omega * omega * min(radius for _, radius in case.machine.hub) * thickness
    return ValueRange(low=stress / 10, min_distance=stress / 1000)


def _compute_flow_range(case: "Case", conditions: Conditions, quantity: str) -> ValueRange:
    row, reference = conditions.row, compute_reference_values(case.machine, conditions)
    if quantity.endswith("efficiency"):
        return ValueRange(high=1, max_distance=0.25)
    if quantity.endswith("loss"):
        # An impeller's loss is relative to its slow inflow, and has no upper bound.
        is_impeller = reference.max_blade_speed > MIN_IMPELLER_RADIUS_RATIO * reference.min_blade_speed
        return ValueRange() if is_impeller else ValueRange(high=1, max_distance=0.5)
    if quantity in SIGNED or quantity == "turning":
        low, high = {"mass_imbalance": (-1.0, 1.0), "turning": (0.0, 180.0)}.get(quantity, (-90.0, 90.0))
        return ValueRange(low, high, max_distance=(high - low) / 2)
    if quantity == "temperature_ratio":
        return ValueRange(0.2, 5, max_distance=0.5)
    if quantity == "back_pressure":
        low = -math.inf if row.density else float(0.004 * reference.total_pressure)
        return ValueRange(low, min_distance=0 if row.density else float(2e-5 * reference.total_pressure))
    if quantity == "pressure_ratio":
        if row.kind == "turbine":
            return ValueRange(low=1, max_distance=0.5)
        if not row.omega:
            return ValueRange(0.2, 1, max_distance=0.1)
        # Of a rotor whose work is the blade speed squared, without loss.
        rise = reference.density * reference.max_blade_speed**2 / reference.total_pressure
        if not row.density:
            rise = (1 + rise * (1 - 1 / row.gamma)) ** (row.gamma / (row.gamma - 1)) - 1
        return ValueRange(low=1, max_distance=max(float(rise) / 5, 0.1))
    return _compute_dimensional_range(case, conditions, quantity) if solves_flow(case) else ValueRange()


def _compute_dimensional_range(case: "Case", conditions: Conditions, quantity: str) -> ValueRange:
    row, reference = conditions.row, compute_reference_values(case.machine, conditions)
    flow, flow_factors = conditions.target, (0.5, 2.0)
    if conditions.control == "throttle":  # It differs from the mass flow by about the pressure ratio.
        flow_factors = (0.05, 2.0) if row.kind == "turbine" else (0.25, 20.0)
    elif conditions.control == "back_pressure":
        speed = np.sqrt(2 * abs(reference.total_pressure - conditions.target) / reference.density)
        speed = np.minimum(np.maximum(speed, reference.min_blade_speed), reference.sound_speed)
        flow, flow_factors = float(reference.density * reference.area * speed / 4), (0.02, 20.0)
    min_flow, max_flow = (factor * flow for factor in flow_factors)
    if quantity == "mass_flow":
        return ValueRange(min_flow, max_flow, max_distance=flow / 2, nominal=flow)
    min_work = float(MIN_LOADING * reference.min_blade_speed**2)
    max_work = float(MAX_LOADING * reference.max_blade_speed**2)
    if quantity == "work":
        return ValueRange(min_work, max_work, min_distance=min_work / 200)
    if quantity == "power":
        return ValueRange(min_work * flow, max_work * max_flow, min_distance=min_work * flow / 200)
    if quantity.endswith("head"):
        return ValueRange(0, max_work / GRAVITY)
    return ValueRange()


def _describe_range(quantity: str, allowed: ValueRange) -> str:
    unit = f" {unit}" if (unit := (UNITS | MEASURE_UNITS)[quantity]) else ""
    if allowed.high == math.inf:
        return f"{quantity} is above {allowed.low:.3g}{unit}"
    return f"{quantity} lies between {allowed.low:.3g} and {allowed.high:.3g}{unit}"


def _find_limit_error(constraint: Constraint, name: str, quantity: str, allowed: ValueRange) -> str | None:
    """Return the error of the key `name`, which is min, max or equals."""
    bound = getattr(constraint, name)
    if isinstance(bound, str):
        if quantity in SIGNED or float(bound.rstrip("%")) > -100:
            return None
        return f"{bound} {'always' if name == 'min' else 'never'} holds, since {quantity} is positive"
    # As in {min: 0, max: 5}, the natural end of a quantity's range may complete an interval.
    is_natural_end = bound in ((0, allowed.low) if name == "min" else (allowed.high,))
    if is_natural_end and constraint.min is not None and constraint.max is not None:
        return None
    # A rotor far off its design point may lower the pressure, so a pressure ratio of 1 can bind.
    if allowed.low < bound < allowed.high or (quantity == "pressure_ratio" and bound == 1):
        return None
    frequency = "always" if name == ("min" if bound <= allowed.low else "max") else "never"
    hint = f"for a change from the baseline, write {bound:+g}%" if abs(bound) < 50 else "check its unit"
    if allowed.high == 1 and 1 < bound <= 100:
        hint = f"write a fraction such as {bound / 100:g}, or a change from the baseline such as {bound:+g}%"
    elif UNITS.get(quantity) in ("W", "J/kg", "Pa") or quantity in MEASURE_UNITS:
        hint = f"give it in {(UNITS | MEASURE_UNITS)[quantity]}, or as a change from the baseline such as +2%"
    return f"{bound:g} {frequency} holds, since {_describe_range(quantity, allowed)}; {hint}"


def _find_distance_error(constraint: Constraint, name: str, quantity: str, allowed: ValueRange) -> str | None:
    """Return the error of the key `name`, which is within or tolerance."""
    distance = getattr(constraint, name)
    if isinstance(distance, str):
        if quantity in SIGNED or float(distance.rstrip("%")) < 100:
            return None
        return f"{distance} reaches down to a {quantity} of 0; give the distance from the value, such as 1%"
    unit = (UNITS | MEASURE_UNITS)[quantity]
    stated = f"{distance:g} is an absolute distance" + (f" in {unit}" if unit else "")
    hint = f"for a percentage, write {distance:g}%"
    if distance >= allowed.max_distance:
        return f"{stated}, which every design's {quantity} meets; {hint}"
    if distance < allowed.min_distance:
        return f"{stated}, which is below the accuracy of any {quantity} here; {hint}"
    is_much_wider = MIN_AMBIGUOUS_RATIO * allowed.nominal < 100  # than the percentage of the same number
    if isinstance(distance, int) and distance <= MAX_TYPED_PERCENTAGE and is_much_wider:
        return f"{distance} is ambiguous; write {distance}% for a percentage, or {distance}.0 for {distance} {unit}"
    return None


def _find_error(constraint: Constraint, name: str, quantity: str, ranges: list[ValueRange]) -> str | None:
    """Return the error of the key `name`, if it has one in all of `ranges`, one for each operating point."""
    if getattr(constraint, name) is None:
        return None
    find_error = _find_distance_error if name in ("within", "tolerance") else _find_limit_error
    errors = [find_error(constraint, name, quantity, allowed) for allowed in ranges]
    return errors[0] if all(errors) else None


def check_constraints(case: "Case") -> None:
    """Refuse a limit outside the range of its quantity. The outputs of a user's component have no known range."""
    conditions = case.conditions()
    for key, constraint in case.constraints.items():
        subject = Subject.of(key)
        if subject.kind == "own":
            continue
        if subject.kind == "geometry":
            ranges = [_compute_measure_range(case, subject.quantity)]
        else:
            points = [subject.place] if subject.place else list(conditions)
            ranges = [_compute_flow_range(case, conditions[point], subject.quantity) for point in points]
        for name in Constraint.model_fields:
            if error := _find_error(constraint, name, subject.quantity, ranges):
                raise BadCase(("constraints", key, name), error)
