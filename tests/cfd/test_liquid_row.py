"""Rotors, stators and turbines in a liquid, against exact solutions, the torque on their walls and a slow gas."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ducts import BLADES, CP, GAMMA, GAS, P0, T0, duct

from benchmarks.pump import wall_torque
from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.gridding import build_grid
from mfopt.flow.field import Plane
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.quantities import GRAVITY, get_names
from mfopt.flow.row import Row
from mfopt.geometry.blade import Blade
from mfopt.study.examples import load_example

DENSITY = 998.0
POINT = "operating_points.design"
ROWS = {
    "rotor": ("quickstart", "machine.rpm=600", f"{POINT}={{mass_flow: 880}}"),
    "turbine": ("turbine_rotor", "machine.rpm=300"),
    "vane": ("turbine_stator",),
}


@cache
def build_row(name):
    example, *overrides = ROWS[name]
    case = load_example(example, [f"fluid={{density: {DENSITY}}}", *overrides])
    blade = Blade(case.machine)
    return build_grid(case.machine, blade.channel, blade.points({}).numpy(), (32, 8, 8)), case.conditions()["design"]


def solve_converged(grid, conditions):
    result, passage = solve(grid, conditions)
    assert result.failure is None
    return result.quantities, passage


@cache
def solve_row(name):
    return solve_converged(*build_row(name))


def build_plane(density, pressures, axial_speeds, tangential_speeds):
    """Return one ring of two faces at a radius of 1 m."""
    points, areas = np.tile([0.0, 1.0, 0.0], (1, 2, 1)), np.tile([1.0, 0.0, 0.0], (1, 2, 1))
    columns = np.broadcast_arrays(density, np.ones(2) * pressures, axial_speeds, 0.0, tangential_speeds)
    return Plane(points, areas, np.stack(columns, -1)[None])


@pytest.mark.parametrize(
    ("kind", "omega", "swirls"), [("compressor", 4, (0, 2)), ("turbine", 4, (5, 1)), ("turbine", 0, (0, 5))]
)
def test_the_quantities_are_the_low_mach_limit_of_a_gas(kind, omega, swirls):
    density, gas_row = P0 / (GAS * T0), Row(kind, 1, omega, CP, GAMMA)
    inlet_speeds, outlet_speeds, work = np.array([3.0, 3.0]), np.array([3.5, 2.5]), omega * (swirls[1] - swirls[0])
    liquid_planes, gas_planes = [], []
    for speeds, swirl, added, lost in (
        (inlet_speeds, swirls[0], 0, 0),
        (outlet_speeds, swirls[1], work, np.array([0.2, 1.5])),
    ):
        enthalpy_change = added - (speeds**2 + swirl**2) / 2
        pressures, temperatures = P0 + density * (enthalpy_change - lost), T0 + enthalpy_change / CP
        liquid_planes.append(build_plane(density, pressures, speeds, swirl))
        gas_planes.append(build_plane(pressures / (GAS * temperatures), pressures, speeds, swirl))
    liquid, gas = integrate(*liquid_planes, Row(kind, 1, omega, density=density)), integrate(*gas_planes, gas_row)
    for name in liquid.keys() - {"head", "mass_imbalance"}:
        assert liquid[name] == pytest.approx(gas[name], rel=2e-3), name
    if omega:
        lost_work = (0.2 * 3.5 + 1.5 * 2.5) / 6
        assert GRAVITY * liquid["head"] == pytest.approx(abs(work - lost_work))


def test_a_contraction_at_a_back_pressure_passes_torricellis_flow():
    grid = duct(lambda x: 1 + 0 * x, lambda x: 1.1 - 0.05 * np.sin(np.pi / 2 * x) ** 2, (48, 4, 4))
    row, pressure_drop = Row("turbine", BLADES, 0.0, density=DENSITY), 30_000
    conditions = Conditions(row, 0.0, [0, 1], [P0, P0], [T0, T0], [0, 0], "back_pressure", P0 - pressure_drop)
    quantities, _ = solve_converged(grid, conditions)
    expected = np.pi * (1.05**2 - 1) * np.sqrt(2 * DENSITY * pressure_drop)
    assert quantities["mass_flow"] == pytest.approx(expected, rel=3e-3)


def test_a_swirling_inlet_has_the_total_pressure_profile_of_the_case():
    grid = duct(lambda x: 0.5 + 0 * x, lambda x: 1 + 0 * x, (24, 48, 4))
    row, pressures = Row("turbine", BLADES, 0.0, density=DENSITY), [P0, P0 + 8000]
    conditions = Conditions(row, 0.0, [0, 1], pressures, [T0, T0], [50, 50], "mass_flow", 12_000)
    inlet = Stream.through(solve_converged(grid, conditions)[1].field().inlet, row)
    expected = np.interp(inlet.radius[:, 0], [0.5, 1], pressures)
    dynamic_pressure = DENSITY * inlet.mean(inlet.kinetic_energy)
    assert inlet.mean(inlet.total_pressure, (-1,)) == pytest.approx(expected, abs=0.02 * dynamic_pressure)


@pytest.mark.parametrize(("name", "sign"), [("rotor", 1), ("turbine", -1)])
def test_the_power_is_that_of_the_torque_on_all_walls(name, sign):
    quantities, passage = solve_row(name)
    row = passage.conditions.row
    assert list(quantities) == get_names(row)
    assert quantities["power"] == pytest.approx(sign * wall_torque(passage) * row.omega, rel=5e-3)
    hydraulic_power = quantities["mass_flow"] * GRAVITY * quantities["head"]
    assert quantities["efficiency"] == pytest.approx((hydraulic_power / quantities["power"]) ** sign)
    assert 0.8 < quantities["mixed_efficiency"] < quantities["efficiency"] < 1


def test_a_vane_agrees_with_a_slow_gas_at_the_same_reynolds_number():
    (grid, conditions), (liquid, _) = build_row("vane"), solve_row("vane")
    pressure_level = 1.5e6  # The pressure drop of 55 kPa is then an exit Mach number of 0.23.
    total_pressure = [pressure + pressure_level for pressure in conditions.total_pressure]
    density_ratio = np.mean(total_pressure) / (GAS * conditions.total_temperature[0] * DENSITY)
    gas_conditions = replace(
        conditions,
        row=replace(conditions.row, cp=CP, gamma=GAMMA, density=None),
        viscosity=conditions.viscosity * density_ratio**0.5,
        total_pressure=total_pressure,
        target=conditions.target + pressure_level,
    )
    gas, _ = solve_converged(grid, gas_conditions)
    assert liquid["back_pressure"] == pytest.approx(conditions.target, abs=20)
    assert liquid["exit_angle"] == pytest.approx(gas["exit_angle"], abs=0.5)
    # Continuity at the outlet. The gas expands, and its scheme dissipates more at a low Mach number.
    liquid_flow, gas_flow = (
        values["mass_flow"] * (1 + values["loss"]) ** 0.5 / np.cos(np.radians(values["exit_angle"]))
        for values in (liquid, gas)
    )
    expansibility = 1 - 0.75 / GAMMA * (1 - gas_conditions.target / np.mean(total_pressure))
    assert liquid_flow * density_ratio**0.5 * expansibility == pytest.approx(gas_flow, rel=5e-3)


@pytest.mark.parametrize("name", ["rotor", "turbine"])
def test_a_mass_flow_and_its_back_pressure_are_the_same_point(name):
    (grid, conditions), (expected, _) = build_row(name), solve_row(name)
    control = "back_pressure" if conditions.control == "mass_flow" else "mass_flow"
    quantities, _ = solve_converged(grid, replace(conditions, control=control, target=expected[control]))
    for quantity in ("mass_flow", "head", "efficiency"):
        assert quantities[quantity] == pytest.approx(expected[quantity], rel=3e-3)
