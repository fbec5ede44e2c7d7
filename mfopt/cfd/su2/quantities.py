"""The quantities of an SU2 solution, with a rotor's work taken from angular momentum.

The energy equation of SU2 8.5 and 8.6 is wrong on moving no-slip walls (SU2 pull request 3070), so a rotor's change of
total enthalpy differs from the work of its torque. The momentum equations do not have that error.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import CONDITIONS, FIELD
from mfopt.flow.field import FlowField, Plane
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.row import Row

_ENERGY_QUANTITIES = ("efficiency", "mixed_efficiency", "loss", "mixed_loss", "temperature_ratio", "work", "power")


def compute_quantities(inlet: Plane, outlet: Plane, row: Row) -> dict[str, float]:
    """Return `integrate`'s quantities, with a rotor's outlet total temperature set by Euler's turbine equation.

    Pressures, mass flow and angles are SU2's own. A value is NaN where a ring has no flow.
    """
    with np.errstate(all="ignore"):
        quantities = integrate(inlet, outlet, row)
        if row.omega:
            factor = _compute_temperature_factor(Stream.through(inlet, row), Stream.through(outlet, row))
            # Scaling the temperature at constant pressure and Mach number keeps the total pressure.
            scaled_state = outlet.state * np.array([1 / factor, 1, *[np.sqrt(factor)] * 3])
            corrected = integrate(inlet, replace(outlet, state=scaled_state), row)
            quantities |= {name: corrected[name] for name in _ENERGY_QUANTITIES}
            quantities["throttle"] *= np.sqrt(factor)
    return {name: float(value) for name, value in quantities.items()}


def _compute_temperature_factor(inlet: Stream, outlet: Stream) -> float:
    """Return the outlet total temperature that the Euler work gives, divided by SU2's."""
    inlet_momentum, outlet_momentum = (stream.mean(stream.radius * stream.tangential) for stream in (inlet, outlet))
    temperature_rise = inlet.row.omega * (outlet_momentum - inlet_momentum) / inlet.row.cp
    return (inlet.mean(inlet.total_temperature) + temperature_rise) / outlet.mean(outlet.total_temperature)


def recompute_quantities(job_directory: Path) -> dict[str, float]:
    """Return the current revision's quantities from the field.npz and conditions.json of a finished job."""
    field = FlowField.load(job_directory / FIELD)
    return compute_quantities(field.inlet, field.outlet, Conditions.load(job_directory / CONDITIONS).row)
