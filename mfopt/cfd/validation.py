"""The one test that every solver's result must pass before it is stored as a number."""

import math
from collections.abc import Iterator, Mapping, Sequence

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import CONVERGED, Result
from mfopt.flow.quantities import GRAVITY, UNITS
from mfopt.sentinels import is_sentinel

DEFAULT_TOLERANCE = 0.01
"""The largest mass imbalance, and miss of the operating point, as fractions."""
NOT_CONVERGED = "the solver reports that it did not converge"
_INVISCID_MARGIN = 0.02
"""With no viscosity the true loss is 0, so discretization error may take it below that."""
_MAX_HEAD = 1e5  # [m]


def validate_result(
    result: Result, conditions: Conditions, needed: Sequence[str], tolerance: float = DEFAULT_TOLERANCE
) -> Result:
    """Return `result` without its `converged` flag if it is valid at `conditions`, and otherwise a failure.

    It must have the `needed` quantities. `tolerance` bounds the mass imbalance and the miss of the operating point.
    """
    if result.failure:
        return result
    if not result.quantities.get(CONVERGED, 1):
        return Result(failure=NOT_CONVERGED)
    quantities = {name: float(value) for name, value in result.quantities.items() if name != CONVERGED}
    reason = next(_find_errors(quantities, conditions, needed, tolerance), None)
    return Result(failure=reason) if reason else Result(quantities)


def _find_errors(
    quantities: Mapping[str, float], conditions: Conditions, needed: Sequence[str], tolerance: float
) -> Iterator[str]:
    if missing := [name for name in needed if name not in quantities]:
        yield f"the solver gave no {' and no '.join(missing)}, which the objective and constraints need"
    for name, value in quantities.items():
        if not math.isfinite(value):
            yield f"{name} is not a finite number"
        if is_sentinel(value):
            yield f"{name} is {value:g}, which is a sentinel for a failed run"
    if conditions.row.kind == "pump":
        yield from find_head_errors(quantities)
    ranges = _compute_ranges(conditions)
    # A sound flow can take these out of range: by mixing out where it is supersonic, or by an impeller's slow inflow.
    unbounded = {"mixed_efficiency", "mixed_loss", *(["loss"] if conditions.row.omega else [])} - set(needed)
    for name, value in quantities.items():
        if name in ranges and name not in unbounded:
            yield from _find_range_errors(name, value, *ranges[name])
    if abs(quantities.get("mass_imbalance", 0)) > tolerance:
        yield f"not converged: the mass imbalance is {quantities['mass_imbalance']:+.2%}"
    held = quantities.get(conditions.control, conditions.target)
    # A liquid's pressure level is arbitrary, so only the difference from the inlet sets a scale.
    is_relative = conditions.row.density and conditions.control == "back_pressure"
    scale = conditions.target - max(conditions.total_pressure) if is_relative else conditions.target
    if abs(held - conditions.target) > tolerance * abs(scale):
        yield f"off the operating point: {conditions.control} is {held:.6g}, not {conditions.target:.6g}"
    yield from _find_power_errors(quantities, conditions)


def find_head_errors(quantities: Mapping[str, float]) -> Iterator[str]:
    """Yield a message for each head [m] in a pump's `quantities` that is not positive."""
    for name in ("head", "impeller_head", "euler_head"):
        if quantities.get(name, 1) <= 0:
            yield f"This pump cannot pass this flow: its {name} would be {quantities[name]:.4g} m"


def _compute_ranges(conditions: Conditions) -> dict[str, tuple[float, float]]:
    """The open lower and closed upper bound of each quantity: wide of any real machine, but not of a wrong unit."""
    row, margin = conditions.row, 0 if conditions.viscosity else _INVISCID_MARGIN
    ranges = {name: (0.0, 1 + margin) for name in UNITS if name.endswith("efficiency")}
    ranges |= {name: (-margin, 1.0) for name in UNITS if name.endswith("loss")}
    ranges |= {name: (-180.0, 180.0) for name, unit in UNITS.items() if unit == "deg"}
    ranges |= {name: (0.0, _MAX_HEAD) for name, unit in UNITS.items() if unit == "m"}
    flow = (0.0, 1e7) if conditions.control == "back_pressure" else (conditions.target / 100, conditions.target * 100)
    max_work = GRAVITY * _MAX_HEAD if row.density else 10 * row.cp * max(conditions.total_temperature)
    ranges |= {"mass_flow": flow, "throttle": flow, "work": (0.0, max_work), "power": (0.0, max_work * flow[1] / 50)}
    if not row.density:
        pressure = max(conditions.total_pressure)
        ranges |= {"pressure_ratio": (0.0, 100.0), "temperature_ratio": (0.0, 10.0)}
        ranges |= {"back_pressure": (pressure / 200, pressure * 100)}
    if not row.omega:  # A stator's head is a loss.
        ranges |= {name: (-ranges[name][1], ranges[name][1]) for name in ("head", "work", "power")}
    return ranges


def _find_range_errors(name: str, value: float, lower: float, upper: float) -> Iterator[str]:
    unit = f" {UNITS[name]}" if UNITS[name] else ""
    if name.endswith(("efficiency", "loss")) and value > upper:
        yield f"{name} is {value:g}, above 1; give a fraction, or mark a percentage with %"
    elif value <= lower == 0:
        yield f"{name} is {value:g}, and must be above 0"
    elif not lower < value <= upper:
        yield f"{name} is {value:g}{unit}, outside its physical range of {lower:.4g} to {upper:.4g}; check its unit"


def _find_power_errors(quantities: Mapping[str, float], conditions: Conditions) -> Iterator[str]:
    """Power in kW with no unit is in range, but a factor of 1,000 from what the other quantities imply."""
    row = conditions.row
    mass_flow = quantities.get("mass_flow", conditions.target if conditions.control == "mass_flow" else 0)
    work = quantities.get("work", GRAVITY * quantities.get("head", 0))
    if not work and not row.density and abs(quantities.get("pressure_ratio", 1) - 1) > 0.01:
        ideal_ratio = quantities["pressure_ratio"] ** (1 - 1 / row.gamma)
        work = row.cp * max(conditions.total_temperature) * abs(ideal_ratio - 1)
    if row.omega and "power" in quantities and (implied := mass_flow * work) > 100 * quantities["power"]:
        yield f"power is {quantities['power']:g} W, but other quantities imply about {implied:.3g} W; check its unit"
