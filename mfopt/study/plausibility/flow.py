"""Fluid properties, inlet states, speeds and flows in other units than SI."""

import math
from typing import TYPE_CHECKING

from mfopt.cfd.conditions import Conditions
from mfopt.errors import BadCase
from mfopt.flow.row import Row
from mfopt.flow.settings import Fluid, Liquid, OperatingPoint
from mfopt.geometry.spanwise import listed
from mfopt.study.plausibility.reference import ReferenceValues, compute_reference_values, solves_flow
from mfopt.units import convert

if TYPE_CHECKING:
    from mfopt.study.case import Case

MIN_CP = 50.0  # J/kg/K; xenon has 158, and hydrogen in kJ/kg/K has 14
GAS_VISCOSITIES, LIQUID_VISCOSITIES = (5e-7, 5e-4), (2e-6, 5.0)  # Pa s
WATER_DENSITIES = (950.0, 1050.0)  # kg/m3
MAX_WATER_VISCOSITY = 0.2  # Pa s; liquid water has 0.28 to 1.8 cP
MAX_GAS_DENSITY, MIN_DENSE_LIQUID = 25.0, 500.0  # kg/m3
MIN_PRESSURE = 500.0  # Pa; the atmosphere of Mars has 600
STANDARD_HECTOPASCALS = (1005.0, 1030.0)
MAX_TEMPERATURE = 4000.0  # K
# Nitrogen's normal boiling point and its latent heat over its gas constant, for the Clausius-Clapeyron equation [K].
BOILING_TEMPERATURE, VAPORIZATION_TEMPERATURE, CRITICAL_TEMPERATURE = 77.4, 700.0, 126.0
MIN_BLADE_SPEED, MAX_LIQUID_SPEED = 0.7, 1000.0  # m/s; a thousandth of any real blade speed is below the first
MAX_BLADE_MACH, MAX_SPEED_FRACTION = 4.0, 10.0
MAX_CHOKE_RATIO = 5.0  # A smaller excess is left to the solver, which reports the choking flow.
FLOW_COEFFICIENTS = (0.003, 15.0)  # inlet velocity over blade speed
MIN_BACK_PRESSURE_RATIOS = {"compressor": 0.05, "turbine": 0.004}
_PRESSURE_HINT = "give an absolute pressure in Pa (1 bar is 100000, 1 kPa is 1000), with no thousands separator"
_VISCOSITY_HINT = "give the dynamic viscosity in Pa s (1 cP is 0.001)"

Key = tuple[str, ...]


def check_fluid(case: "Case") -> None:
    """Refuse cp in kJ/kg/K, a density in g/cm3, and a viscosity in cP or m2/s."""
    fluid, explicit_keys = case.fluid, case.fluid.model_fields_set
    low, high = GAS_VISCOSITIES
    if isinstance(fluid, Liquid):
        low, high = LIQUID_VISCOSITIES
        if fluid.density < MAX_GAS_DENSITY and fluid.viscosity > GAS_VISCOSITIES[1] / 5:
            cause = f"is {fluid.density:g} kg/m3, with a liquid's viscosity of {fluid.viscosity:g} Pa s; 1 g/cm3 is "
            raise BadCase(("fluid", "density"), f"{cause}1000 kg/m3, and an incompressible gas needs its viscosity")
        if fluid.density < MIN_DENSE_LIQUID and "viscosity" not in explicit_keys:
            raise BadCase(("fluid", "density"), f"is {fluid.density:g} kg/m3, not water's; give the viscosity too")
        if WATER_DENSITIES[0] <= fluid.density <= WATER_DENSITIES[1]:
            high = MAX_WATER_VISCOSITY
    elif fluid.cp < MIN_CP:
        raise BadCase(("fluid", "cp"), f"is {fluid.cp:g} J/kg/K; 1 kJ/kg/K is 1000 J/kg/K")
    if "viscosity" in explicit_keys and not low <= fluid.viscosity <= high:
        kind = "gas" if isinstance(fluid, Fluid) else f"liquid of {fluid.density:g} kg/m3"
        cause = f"is {fluid.viscosity:g} Pa s, outside {low:g} to {high:g} for a {kind}; {_VISCOSITY_HINT}"
        raise BadCase(("fluid", "viscosity"), cause)


def check_operating_points(case: "Case") -> None:
    """Refuse an inlet state, a shaft speed or an outlet setting at which the row cannot run."""
    for name, conditions in case.conditions().items():
        key, point = ("operating_points", name), case.operating_points[name]
        _check_inlet((*key, "inlet"), point, conditions.row, is_air=not case.fluid.model_fields_set)
        if point.speed > MAX_SPEED_FRACTION:
            raise BadCase((*key, "speed"), f"is {point.speed:g} times the machine's rpm; write 95% as 0.95")
        reference = compute_reference_values(case.machine, conditions)
        if point.back_pressure:
            _check_back_pressure((*key, "back_pressure"), conditions, reference)
        if not solves_flow(case):
            continue
        if case.machine.rpm:
            _check_rpm(case, name, reference)
        if point.throttle or point.mass_flow:
            _check_flow(key, point, conditions, reference)


def _compute_condensation_temperature(row: Row, pressure: float) -> float:
    """Return a lower bound [K] on the temperature at which the gas of `row` condenses at `pressure` [Pa]."""
    # Only helium, hydrogen and neon, which are light or monatomic, boil far below nitrogen.
    if row.gas_constant > 1000 or (row.gamma > 1.6 and row.gas_constant > 350):
        return 1.0
    inverse = 1 / BOILING_TEMPERATURE - math.log(pressure / 101325) / VAPORIZATION_TEMPERATURE
    return 1 / max(inverse, 1 / CRITICAL_TEMPERATURE)


def _check_inlet(key: Key, point: OperatingPoint, row: Row, is_air: bool) -> None:
    pressure, temperatures = min(listed(point.inlet.total_pressure)), listed(point.inlet.total_temperature)
    causes = {}
    if pressure < MIN_PRESSURE or (is_air and STANDARD_HECTOPASCALS[0] < pressure < STANDARD_HECTOPASCALS[1]):
        causes["total_pressure"], pressure = f"is {pressure:g} Pa; {_PRESSURE_HINT}", 101325.0
    if not row.density:  # A liquid's temperature enters no result.
        if (temperature := min(temperatures)) < _compute_condensation_temperature(row, pressure):
            causes["total_temperature"] = (
                f"is {temperature:g} K, at which the gas would condense; give kelvin "
                f"({temperature:g} C is {convert(temperature, 'degC', 'K'):g} K, and {temperature:g} F is "
                f"{convert(temperature, 'degF', 'K'):.5g} K)"
            )
        elif max(temperatures) > MAX_TEMPERATURE:
            causes["total_temperature"] = f"is {max(temperatures):g} K, and the limit is {MAX_TEMPERATURE:g} K"
    if causes:
        (name, cause), *others = causes.items()
        raise BadCase((*key, name), ". Also, ".join([cause, *(" ".join(other) for other in others)]))


def _check_back_pressure(key: Key, conditions: Conditions, reference: ReferenceValues) -> None:
    row = conditions.row
    min_pressure = MIN_PRESSURE if row.density else MIN_BACK_PRESSURE_RATIOS[row.kind] * reference.total_pressure
    if conditions.target < min_pressure:
        cause = f"is {conditions.target:g} Pa, and the inlet has {reference.total_pressure:.6g} Pa; {_PRESSURE_HINT}"
        raise BadCase(key, cause)


def _check_rpm(case: "Case", point_name: str, reference: ReferenceValues) -> None:
    key, rpm = ("pump" if case.pump else "machine", "rpm"), case.machine.rpm
    if (speed := reference.max_blade_speed / case.operating_points[point_name].speed) < MIN_BLADE_SPEED:
        cause = f"is {rpm:g}, a blade speed of at most {speed:.2g} m/s; write rpm with no thousands separator"
        raise BadCase(key, f"{cause}, or 0 for a stator")
    max_speed = MAX_LIQUID_SPEED if isinstance(case.fluid, Liquid) else MAX_BLADE_MACH * reference.sound_speed
    if (speed := reference.min_blade_speed) > max_speed:
        cause = f"is {rpm:g}, a blade speed of at least {speed:.4g} m/s at '{point_name}', and the limit is"
        raise BadCase(key, f"{cause} {max_speed:.4g} m/s; check rpm, and that hub and casing are in metres")


def _check_flow(key: Key, point: OperatingPoint, conditions: Conditions, reference: ReferenceValues) -> None:
    name, value = point.control
    key, speed = (*key, name), conditions.target / (reference.density * reference.area)
    hint = "give kg/s through the whole annulus, with hub and casing in metres"
    if conditions.row.density and name == "throttle":
        hint = "a throttle is a flow of air, whose volume flow a liquid keeps; give mass_flow in kg/s instead"
    if conditions.target > MAX_CHOKE_RATIO * reference.choking_flow:
        raise BadCase(key, f"is {value:g} kg/s, and the channel chokes at {reference.choking_flow:.3g} kg/s; {hint}")
    cause = f"is {value:g} kg/s, an inlet velocity of about {speed:.3g} m/s"
    if conditions.row.omega:
        low, high = FLOW_COEFFICIENTS
        if not low * reference.min_blade_speed <= speed <= high * reference.max_blade_speed:
            blade_speed = f"{reference.max_blade_speed:.3g} m/s"
            raise BadCase(key, f"{cause} at a blade speed of up to {blade_speed}; check rpm, and {hint}")
    elif not (0.02 <= speed <= MAX_LIQUID_SPEED if conditions.row.density else speed >= 1e-3 * reference.sound_speed):
        raise BadCase(key, f"{cause}; {hint}")
