import json
import os
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from subsonic import case_with, write_case

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.result import Result
from mfopt.cfd.solvers import make_solver
from mfopt.cfd.su2.convergence import History
from mfopt.cfd.su2.layers import Layered
from mfopt.cfd.su2.mesh import BLADE, PERIODIC, STILL, TURNING, Mesh
from mfopt.cfd.su2.quantities import compute_quantities, recompute_quantities
from mfopt.cfd.task import Task
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField, Plane, to_cylindrical
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.row import Row
from mfopt.study.case import load_case
from mfopt.study.solving import checked_blade, solve

ONE_CORE = [f"fidelities.{name}.resources.cores=1" for name in ("low", "top")]
HEX_FACES = [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return case_with(tmp_path_factory.mktemp("case"), "su2")


@pytest.fixture(scope="module")
def mesh(case):
    blade = checked_blade(case)
    return Mesh(Layered.of(build_grid(case.machine, blade.channel, blade.points({}).numpy(), (24, 8, 6)), 2e-5).grid)


def test_the_markers_are_exactly_the_meshs_boundary(mesh, tmp_path):
    mesh.write(tmp_path / "mesh.su2")
    cells = np.loadtxt(tmp_path / "mesh.su2", int, skiprows=2, max_rows=mesh.grid.cells)[:, 1:]
    points = np.loadtxt(tmp_path / "mesh.su2", skiprows=3 + len(cells), max_rows=len(mesh.nodes))
    uses = Counter(map(frozenset, cells[:, HEX_FACES].reshape(-1, 4).tolist()))
    marked = Counter(map(frozenset, np.concatenate(list(mesh.markers().values())).tolist()))
    assert marked == {face: 1 for face, count in uses.items() if count == 1}
    volume = pv.UnstructuredGrid({pv.CellType.HEXAHEDRON: cells}, points).volume
    assert 0.94 < volume / (np.pi * (0.25**2 - 0.19**2) * 0.12 / 36) < 0.98  # The blade fills the rest.
    assert mesh.grid.fault() is None


def test_the_periodic_sides_are_a_pitch_apart(mesh):
    one, other = (mesh.nodes[mesh.markers()[name]] for name in PERIODIC)
    np.testing.assert_allclose(other - one, np.broadcast_to([0, 0, 2 * np.pi / 36], one.shape), atol=1e-12)


def test_the_blade_and_its_hub_turn_under_a_still_casing(mesh):
    markers = mesh.markers()
    assert not np.intersect1d(markers[BLADE], markers[STILL]).size
    np.testing.assert_allclose(mesh.nodes[markers[TURNING], 1], 0.19)
    assert mesh.nodes[markers[BLADE], 1].max() == pytest.approx(0.25 - 0.0005)


def history(case, residual=-8.0, **moving):
    made = History(Conditions.of(case.machine, case.fluid, case.operating_points["design"]), 2e-4, 500)
    steady = {"efficiency": 0.9, "throttle": 11.2, "mass_flow": 13.0, "mass_imbalance": 1e-4, "back_pressure": 1e5}
    for leg in range(8):
        made.add(np.array([-4.0, residual]), steady | {name: law(leg) for name, law in moving.items()})
    return made


def test_only_a_steady_balanced_flow_at_its_operating_point_has_converged(case):
    assert history(case).objection() is None
    assert "residual" in history(case, residual=-5.0).objection()
    assert "efficiency moves" in history(case, efficiency=lambda leg: 0.9 + 2e-4 * leg).objection()
    assert "efficiency moves" in history(case, efficiency=lambda leg: np.nan).objection()
    assert "throttle is off" in history(case, throttle=lambda leg: 11.19).objection()
    assert "mass_imbalance" in history(case, mass_imbalance=lambda leg: 0.02).objection()


def test_a_flow_that_no_longer_follows_the_pressure_is_choked(case):
    def falling(leg):
        return 1e5 * 0.99**leg

    assert "choke" in history(case, throttle=lambda leg: 10.9, back_pressure=falling).choke()
    assert history(case, throttle=lambda leg: 10 + 0.1 * leg, back_pressure=falling).choke() is None


def make_uniform_plane(total_pressure, total_temperature, swirl_velocity):
    """One face at r = 0.25 m that passes 1 kg/s of air (cp 1005, gamma 1.4) at an axial velocity of 150 m/s."""
    temperature = total_temperature - (150**2 + swirl_velocity**2) / (2 * 1005)
    pressure = total_pressure * (temperature / total_temperature) ** 3.5
    density = pressure / (1005 / 3.5 * temperature)
    arrays = [0, 0.25, 0], [1 / (150 * density), 0, 0], [density, pressure, 150, 0, swirl_velocity]
    return Plane(*(np.array([[values]], float) for values in arrays))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("enthalpy_fraction", [0.95, 1, 1.02])
@pytest.mark.parametrize(("kind", "swirl_change", "pressure_ratio"), [("compressor", 100, 1.3), ("turbine", -100, 0.7)])
def test_rotor_quantities_follow_the_euler_work(kind, swirl_change, pressure_ratio, enthalpy_fraction, direction):
    euler_work, row = 1000 * 0.25 * swirl_change, Row(kind, 30, direction * 1000, 1005, 1.4)
    inlet = make_uniform_plane(1e5, 300, direction * 40)
    outlet, exact_outlet = (
        make_uniform_plane(1e5 * pressure_ratio, 300 + fraction * euler_work / 1005, direction * (40 + swirl_change))
        for fraction in (enthalpy_fraction, 1)
    )
    actual, exact = compute_quantities(inlet, outlet, row), integrate(inlet, exact_outlet, row)
    temperature_ratio = 1 + euler_work / (1005 * 300)
    efficiency = ((pressure_ratio ** (1 / 3.5) - 1) / (temperature_ratio - 1)) ** np.sign(swirl_change)
    expected = {
        "work": 25_000,
        "power": 30 * 25_000,
        "temperature_ratio": temperature_ratio,
        "efficiency": efficiency,
        "mixed_efficiency": efficiency,
        "throttle": 30 * temperature_ratio**0.5 / pressure_ratio,
        "mass_flow": 30,
        "mass_imbalance": 0,
    }
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
    assert actual == pytest.approx(exact, rel=0.005)


def test_stator_quantities_are_not_corrected():
    planes, row = (
        (make_uniform_plane(1e5, 300, 80), make_uniform_plane(0.99e5, 301, 0)),
        Row("turbine", 30, 0, 1005, 1.4),
    )
    assert compute_quantities(*planes, row) == integrate(*planes, row)


def test_quantities_are_recomputed_from_a_job_directory(case, tmp_path):
    conditions = Conditions.of(case.machine, case.fluid, case.operating_points["design"])
    replace(conditions, row=Row("compressor", 30, 1000, 1005, 1.4)).save(tmp_path / "conditions.json")
    planes = make_uniform_plane(1e5, 300, 0), make_uniform_plane(1.3e5, 324, 100)
    FlowField(np.zeros((1, 3)), np.ones((1, 5)), *planes).save(tmp_path / "field.npz")
    assert recompute_quantities(tmp_path)["work"] == pytest.approx(1000 * 0.25 * 100, rel=1e-5)
    Result({"work": 1005 * 24}).save(tmp_path)  # As revision 1 wrote it.
    collected = make_solver(case.fidelities["top"]).collect(tmp_path, ["work"])
    assert collected.quantities["work"] == pytest.approx(1000 * 0.25 * 100, rel=1e-5)


@pytest.mark.parametrize(
    ("failure", "is_crash"),
    [("SU2 stopped with exit code 1 and no solution", True), ("divergence: SU2 blew up", False)],
)
def test_only_an_ending_without_a_solution_is_a_crash(case, tmp_path, failure, is_crash):
    Result(failure=failure).save(tmp_path)
    assert make_solver(case.fidelities["top"]).collect(tmp_path, []) == Result(failure=failure, is_crash=is_crash)


def test_several_ranks_go_through_the_mpi_launcher(tmp_path):
    path = write_case(tmp_path, {"kind": "su2", "executable": "true", "mpi": ["env", "RANKS=<<ranks>>"]})
    case = load_case(path, ["fidelities.top.resources.ranks=8"])
    conditions = Conditions.of(case.machine, case.fluid, case.operating_points["design"])
    make_solver(case.fidelities["top"]).prepare(tmp_path, Task(case.machine, None, None, conditions, None))
    command = json.loads((tmp_path / "su2.json").read_text())["command"]
    assert command == [shutil.which("env"), "RANKS=8", shutil.which("true")]


@pytest.mark.slow
def test_an_su2_that_claims_success_and_writes_nothing_has_failed(tmp_path):
    (tmp_path / "su2").write_text("#!/bin/sh\necho Exit Success\n")
    (tmp_path / "su2").chmod(0o755)
    with pytest.raises(MfoptError, match=r"(?s)no solution.*Exit Success"):
        solve(case_with(tmp_path, {"kind": "su2", "executable": "./su2"}))


@pytest.fixture
def su2():
    if not shutil.which("SU2_CFD") and not os.environ.get("CI"):
        pytest.skip('SU2_CFD is not on PATH; PATH="$PATH:$(.ci/install-su2)" puts it there')
    return {"kind": "su2", "y_plus": 5, "tolerance": 0.003, "iterations": 900}


@pytest.mark.slow
def test_su2_solves_a_rotor_from_the_embedded_solvers_field(tmp_path, su2):
    inlet = {"total_pressure": [100000, 102000], "swirl": [6, 2]}
    fidelities = {"low": {"cells": [44, 14, 10], "cost": 1}, "top": {"cells": [24, 8, 4], "solver": su2, "cost": 2}}
    points = {"design": {"mass_flow": 13.0, "inlet": inlet}}
    case = load_case(write_case(tmp_path, su2, fidelities=fidelities, operating_points=points), ONE_CORE)
    embedded, solution = (solve(case, name, tmp_path / "out")["design"] for name in ("low", "top"))
    found, row = solution.run.quantities, Conditions.of(case.machine, case.fluid, case.operating_points["design"]).row
    assert solution.run.state == "done", solution.log
    assert embedded.run.key in (tmp_path / "out" / "jobs" / solution.run.key / "su2.json").read_text()
    assert found["mass_flow"] == pytest.approx(13.0, rel=0.003)

    first, last = (Stream.through(plane, row) for plane in (solution.field.inlet, solution.field.outlet))
    assert first.mean(first.total_pressure) == pytest.approx(101050, rel=0.005)
    assert np.degrees(np.arctan(first.mean(first.tangential / first.normal))) == pytest.approx(3.9, abs=0.5)
    euler = row.omega * (last.mean(last.radius * last.tangential) - first.mean(first.radius * first.tangential))
    assert found["work"] == pytest.approx(euler, rel=1e-5)
    assert Result.load(tmp_path / "out" / "jobs" / solution.run.key).quantities == pytest.approx(found, 1e-4, 1e-6)
    # A second solver. The grid is so coarse that it cannot agree more closely.
    assert found["pressure_ratio"] == pytest.approx(embedded.run.quantities["pressure_ratio"], rel=0.04)
    assert 0.75 < found["efficiency"] < 0.95


@pytest.mark.slow
def test_su2_holds_a_stators_back_pressure_in_radial_equilibrium(tmp_path, su2):
    path = write_case(
        tmp_path, su2, (24, 4, 8), objective=None, constraints={}, operating_points={"design": {"back_pressure": 85000}}
    )
    vane = ["rpm=0", "kind=turbine", "blade.inlet_angle=0", "blade.exit_angle=45", "blade.tip_gap=null"]
    case = load_case(path, [f"machine.{each}" for each in vane])
    solution = solve(case)["design"]
    assert solution.run.state == "done", solution.log
    found, outlet = solution.run.quantities, solution.field.outlet
    assert found["back_pressure"] == pytest.approx(85000, rel=0.003)
    assert found["temperature_ratio"] == pytest.approx(1, abs=1e-3)
    assert 37 < found["exit_angle"] < 46
    swirl, pressure = to_cylindrical(outlet.state[..., 2:], outlet.points)[2], outlet.state[..., 1].mean(axis=1)
    middle = len(pressure) // 2
    rise = (outlet.state[middle, :, 0] * swirl[middle] ** 2).mean() * np.log(0.25 / 0.19)
    assert pressure[-1] - pressure[0] == pytest.approx(rise, rel=0.3)
