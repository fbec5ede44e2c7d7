"""The embedded solver on a rotor with a tip gap: conservation, controls, repeatability and failures."""

from dataclasses import replace

import numpy as np
import pytest
from machines import rotor

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded import layout
from mfopt.cfd.embedded.convergence import History
from mfopt.cfd.embedded.meshing import view
from mfopt.cfd.embedded.solve import check, solve
from mfopt.cfd.gridding import build_grid
from mfopt.flow.field import to_cylindrical
from mfopt.flow.integrals import Stream
from mfopt.flow.settings import Fluid, OperatingPoint
from mfopt.geometry.blade import Blade


def problem(machine=None, shape=(44, 14, 10)):
    machine = machine or rotor()
    blade = Blade(machine)
    grid = build_grid(machine, blade.channel, blade.points({}).numpy(), shape)
    return grid, Conditions.of(machine, Fluid(), OperatingPoint(throttle=16.5))


@pytest.fixture(scope="module")
def solved():
    return solve(*problem())


def test_mass_is_conserved(solved):
    assert abs(solved[0].quantities["mass_imbalance"]) < 1e-4


def test_rothalpy_is_uniform_without_viscosity():
    grid, conditions = problem(rotor(tip_gap=None))
    result, passage = solve(grid, replace(conditions, viscosity=0.0))
    field, row = passage.field(), conditions.row
    _, _, tangential = to_cylindrical(field.state[..., 2:], field.points)
    enthalpy = row.cp * field.state[..., 1] / (field.state[..., 0] * row.gas_constant)
    total = enthalpy + (field.state[..., 2:] ** 2).sum(-1) / 2
    rothalpy = total - row.omega * np.linalg.norm(field.points[..., 1:], axis=-1) * tangential
    assert np.abs(rothalpy[: grid.edges[1]] - row.cp * 288.15).max() < 5e-3 * result.quantities["work"]
    outlet = Stream.through(field.outlet, row)
    leaving = outlet.mean(row.cp * outlet.total_temperature - row.omega * outlet.radius * outlet.tangential)
    assert abs(leaving - row.cp * 288.15) < 2e-4 * result.quantities["work"]


def test_the_torque_on_the_blade_accounts_for_the_rise_in_enthalpy(solved):
    result, passage = solved
    grid, field, scales, omega = passage.grid, passage.field(), passage.scales, passage.conditions.row.omega
    moment = (grid.face_areas(2)[..., 2] * grid.face_centres(2)[..., 1])[..., 0]
    pressure = ((field.state[..., 0, 1] - field.state[..., -1, 1]) * moment)[grid.solid].sum()

    turning = passage.mesh.walls[layout.WALL_SPEED] != 0
    turning &= passage.mesh.wall_cells < passage.mesh.blocks[1, 0] - passage.mesh.blocks[1, 5]
    cells = passage.mesh.wall_cells[turning]
    radius = 1 / passage.mesh.cells[layout.INVERSE_RADIUS, cells]
    slip = passage.physics.omega * radius**2 - passage.flow.primitive[layout.SWIRL, cells]
    friction = (passage.flow.drag[turning] * slip).sum() * scales.mass_flow * scales.velocity * scales.length

    assert 0 < friction < 0.1 * pressure
    assert (pressure + friction) * omega * 30 == pytest.approx(result.quantities["power"], rel=2e-3)


@pytest.mark.parametrize("control", ["mass_flow", "back_pressure"])
def test_every_control_finds_the_same_point(solved, control):
    reference = solved[0].quantities
    grid, conditions = problem()
    result, _ = solve(grid, replace(conditions, control=control, target=reference[control]))
    assert result.quantities["throttle"] == pytest.approx(16.5, rel=5e-4)
    assert result.quantities["efficiency"] == pytest.approx(reference["efficiency"], abs=2e-4)


def test_neither_the_start_nor_a_longer_run_moves_the_efficiency(solved):
    other = solve(*problem(rotor(stagger=[-30, -44, -53]), (30, 9, 7)))[1].field()
    result, passage = solve(*problem(), start=other)
    history = History(passage.conditions)
    for _ in range(40):
        check(passage, history)
    for efficiency in (result.quantities["efficiency"], history.quantities[-1]["efficiency"]):
        assert efficiency == pytest.approx(solved[0].quantities["efficiency"], abs=2e-4)


def test_a_useless_start_does_not_fail_the_design(solved):
    field = solved[1].field()
    result, _ = solve(*problem(), start=replace(field, state=field.state * np.nan))
    assert result.quantities == solved[0].quantities


@pytest.mark.parametrize("threads", [2, 3])
def test_threads_give_the_same_flow(solved, threads):
    _, passage = solve(*problem(), threads=threads)
    flows = [view(each.flow.primitive, each.block) for each in (passage, solved[1])]
    np.testing.assert_allclose(*flows, atol=1e-3)


def test_a_mirrored_rotor_performs_the_same(solved):
    mirrored = rotor(inlet_angle=[46, 54, 60], exit_angle=[18, 38, 50]).model_copy(update={"rpm": -10000})
    result, _ = solve(*problem(mirrored))
    assert result.quantities["efficiency"] == pytest.approx(solved[0].quantities["efficiency"], abs=1e-5)
    assert result.quantities["exit_angle"] == pytest.approx(-solved[0].quantities["exit_angle"], abs=0.02)


@pytest.mark.parametrize(
    ("control", "target", "reason"),
    [
        ("mass_flow", 30.0, "choke"),
        ("throttle", 40.0, "choke"),
        ("back_pressure", 140e3, "stall"),
        ("throttle", 5.0, "stall"),
    ],
)
def test_a_point_off_the_characteristic_is_a_failure_with_its_reason(control, target, reason):
    grid, conditions = problem(shape=(32, 8, 8))
    result, _ = solve(grid, replace(conditions, control=control, target=target))
    assert result.failure.startswith(reason) and not result.quantities
