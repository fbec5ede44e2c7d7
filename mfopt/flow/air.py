"""The properties of dry air as an ideal gas, from its temperature.

cp is the NASA 7-coefficient polynomial for air in Burcat's thermochemical database (entry "AIR L 9/95"). Viscosity is
the dilute-gas term of Lemmon and Jacobsen (2004), with the coefficients that CoolProp's fluid file for air gives.
"""

import math
from typing import NamedTuple

GAS_CONSTANT = 8314.462618 / 28.96518
"""[J/kg/K]"""

# cp / GAS_CONSTANT in rising powers of the temperature [K], below and above _BREAK_TEMPERATURE.
_LOW_CP_COEFFICIENTS = (3.56839620, -6.78729429e-4, 1.55371476e-6, -3.29937060e-12, -4.66395387e-13)
_HIGH_CP_COEFFICIENTS = (3.08792717, 1.24597184e-3, -4.23718945e-7, 6.74774789e-11, -3.97076972e-15)
_MIN_TEMPERATURE, _BREAK_TEMPERATURE, _MAX_TEMPERATURE = 200.0, 1000.0, 6000.0

# The logarithm of the collision integral, in rising powers of ln(temperature / _WELL_DEPTH).
_COLLISION_COEFFICIENTS = (0.431, -0.4623, 0.08406, 0.005341, -0.00331)
_WELL_DEPTH, _COLLISION_DIAMETER, _MOLAR_MASS = 103.3, 0.36, 28.9586  # K, nm, g/mol


class AirProperties(NamedTuple):
    """The fields have the names of the keys in a case's `fluid` block."""

    gamma: float
    cp: float
    """[J/kg/K]"""
    viscosity: float
    """[Pa s]"""


def _evaluate_polynomial(coefficients: tuple[float, ...], argument: float) -> float:
    return sum(coefficient * argument**power for power, coefficient in enumerate(coefficients))


def compute_air_properties(temperature: float) -> AirProperties:
    """Return gamma, cp and viscosity at `temperature` [K].

    cp is constant outside the polynomial's range of 200 to 6,000 K. The values enter run hashes, so they are rounded to
    five significant digits, which makes them independent of the platform's math library.
    """
    clipped = min(max(temperature, _MIN_TEMPERATURE), _MAX_TEMPERATURE)
    coefficients = _LOW_CP_COEFFICIENTS if clipped < _BREAK_TEMPERATURE else _HIGH_CP_COEFFICIENTS
    cp = GAS_CONSTANT * _evaluate_polynomial(coefficients, clipped)
    collision_integral = math.exp(_evaluate_polynomial(_COLLISION_COEFFICIENTS, math.log(temperature / _WELL_DEPTH)))
    viscosity = 2.66958e-8 * math.sqrt(_MOLAR_MASS * temperature) / (_COLLISION_DIAMETER**2 * collision_integral)
    return AirProperties(*(float(f"{value:.5g}") for value in (cp / (cp - GAS_CONSTANT), cp, viscosity)))
