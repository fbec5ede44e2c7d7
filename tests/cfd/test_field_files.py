"""Fields of other solvers. The flow is a free vortex that a rotor has turned, whose quantities are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.cutting import read_field
from mfopt.cfd.external.outputs import read_outputs
from mfopt.cfd.external.quantities import Unreadable
from mfopt.cfd.external.settings import FieldFile, Manual
from mfopt.cfd.grid import Grid, cartesian
from mfopt.cfd.mesh_files import read_mesh
from mfopt.cfd.meshes import field_mesh, grid_mesh, save_field, save_plot3d
from mfopt.cfd.result import CONDITIONS, GRID
from mfopt.flow.field import FlowField, to_cartesian
from mfopt.flow.integrals import integrate
from mfopt.flow.row import Row

ROW = Row("compressor", 24, 800.0, 1005.0, 1.4)
T0, P0, FLUX, WORK, RATIO = 288.15, 101325.0, 120.0, 15000.0, 1.17
MASS_FLOW = FLUX * np.pi * (0.25**2 - 0.19**2)
EFFICIENCY = (RATIO ** (1 / 3.5) - 1) * ROW.cp * T0 / WORK


def block(x=(0.0, 0.1), passages=1.0, turn=0.0):
    theta = turn + np.linspace(0, passages * 2 * np.pi / ROW.blades, 1 + round(8 * passages))
    nodes = np.stack(np.meshgrid(np.linspace(*x, 13), np.linspace(0.19, 0.25, 9), theta, indexing="ij"), -1)
    return Grid(nodes, np.zeros((12, 8), bool))


def flow(points, leak=1.0):
    behind, radius = points[:, 0] > 0.05, np.hypot(points[:, 1], points[:, 2])
    total, swirl = T0 + behind * WORK / ROW.cp, behind * WORK / ROW.omega / radius
    axial = np.full(len(points), 100.0)
    for _ in range(40):
        temperature = total - (axial**2 + swirl**2) / (2 * ROW.cp)
        pressure = P0 * RATIO**behind * (temperature / total) ** 3.5
        density = pressure / (ROW.gas_constant * temperature)
        axial = FLUX * leak**behind / density
    velocity = to_cartesian(axial, 0.0, swirl, np.arctan2(points[:, 2], points[:, 1]))
    return {"rho": density, "p": pressure, "T": temperature, "V": velocity}


def solved(grid=None, leak=1.0):
    mesh = grid_mesh(grid or block())
    mesh.point_data.update(flow(np.asarray(mesh.points), leak))
    return mesh


def in_cells():
    mesh = grid_mesh(block())
    mesh.cell_data.update(flow(np.asarray(mesh.cell_centers().points)))
    return mesh


def relative():
    mesh = solved()
    mesh["W"] = mesh["V"] - np.cross([ROW.omega, 0, 0], mesh.points)
    return mesh


def about_z_in_millimetres():
    mesh = solved()
    mesh.points = 1000 * mesh.points[:, [1, 2, 0]]
    mesh["u"], mesh["v"], mesh["w"], mesh["gauge"] = *mesh["V"][:, [1, 2, 0]].T, mesh["p"] - 1e5
    return mesh


OTHER_WAYS = {"velocity": ["u", "v", "w"], "pressure": "gauge", "reference_pressure": 1e5, "temperature": "T"}
FILES = {
    "points.vts": (solved, {}),
    "cells.vtk": (in_cells, {}),
    "tetrahedra.vtu": (lambda: solved().triangulate(), {}),
    "longer.vts": (lambda: solved(block(x=(-0.033, 0.14), turn=3.0)), {}),
    "annulus.vts": (lambda: solved(block(passages=24)), {}),
    "blocks.vtm": (lambda: pv.MultiBlock([solved(block(x=(0, 0.04))), solved(block(x=(0.04, 0.1)))]), {}),
    "relative.vts": (relative, {"velocity": "W", "frame": "relative"}),
    "other.vts": (about_z_in_millimetres, OTHER_WAYS | {"axis": "z", "scale": 0.001}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_a_field_gives_the_known_quantities(tmp_path, name):
    make, options = FILES[name]
    make().save(tmp_path / name)
    assert_known_quantities(read_field(tmp_path / name, FieldFile(file=name, **options), block(), ROW))


def assert_known_quantities(field):
    found = integrate(field.inlet, field.outlet, ROW)
    assert found["mass_flow"] == pytest.approx(MASS_FLOW, rel=5e-4)
    assert found["pressure_ratio"] == pytest.approx(RATIO, rel=1e-4)
    assert found["efficiency"] == pytest.approx(EFFICIENCY, abs=3e-4)
    assert found["mixed_efficiency"] == pytest.approx(EFFICIENCY, abs=5e-4)


def write_table(path, points, header="x,y,z,rho,p,V:0,V:1,V:2", factors=1.0):
    values = flow(points)
    rows = np.column_stack([points, values["rho"], values["p"], values["V"]]) * factors
    np.savetxt(path, np.random.default_rng(0).permutation(rows), "%.8g", ",", header=header, comments="")


POINT_CLOUDS = {
    "nodes": lambda: block().nodes,
    "cell centres": lambda: block().centres(),
    "longer": lambda: block(x=(-0.033, 0.14), turn=3.0).nodes,
    "three passages": lambda: block(passages=3).centres(),
    "scattered": lambda: np.random.default_rng(0).uniform([-0.01, 0.19, 0], [0.11, 0.25, np.pi / 12], (8000, 3)),
}


@pytest.mark.parametrize("name", POINT_CLOUDS)
def test_a_point_table_gives_the_known_quantities(tmp_path, name):
    write_table(tmp_path / "flow.csv", cartesian(POINT_CLOUDS[name]()).reshape(-1, 3))
    assert_known_quantities(read_field(tmp_path / "flow.csv", FieldFile(file="flow.csv"), block(), ROW))


def test_a_tables_own_units_replace_the_scale(tmp_path):
    path, points = tmp_path / "flow.csv", cartesian(block().nodes).reshape(-1, 3)
    header, factors = "x [mm],y [mm],z [mm],rho,p [kPa],V_x,V_y,V_z", [1e3, 1e3, 1e3, 1, 1e-3, 1, 1, 1]
    write_table(path, points, header, factors)
    assert_known_quantities(read_field(path, FieldFile(file=path.name, scale=0.001), block(), ROW))
    write_table(path, points, header.replace("kPa", "mmHg"), factors)
    with pytest.raises(Unreadable, match="p has the unit 'mmHg'"):
        read_field(path, FieldFile(file=path.name), block(), ROW)


def test_su2s_conservative_variables_give_the_known_quantities(tmp_path):
    values = flow(points := cartesian(block().nodes).reshape(-1, 3))
    energy = values["p"] / (ROW.gamma - 1) + values["rho"] * (values["V"] ** 2).sum(axis=1) / 2
    columns = [np.arange(len(points)), points, values["rho"], values["rho"][:, None] * values["V"], energy]
    header = '"PointID","x","y","z","Density","Momentum_x","Momentum_y","Momentum_z","Energy"'
    np.savetxt(tmp_path / "restart.csv", np.column_stack(columns), delimiter=", ", header=header, comments="")
    assert_known_quantities(read_field(tmp_path / "restart.csv", FieldFile(file="restart.csv"), block(), ROW))


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (block(x=(0, 0.08)).nodes, "does not reach the outlet"),
        (block(passages=0.5).nodes, "cover 0.50 passages"),
        (block().nodes[:, :5], "do not cover the span"),
    ],
)
def test_a_table_of_part_of_the_passage_is_refused(tmp_path, nodes, cause):
    write_table(tmp_path / "flow.csv", cartesian(nodes).reshape(-1, 3))
    with pytest.raises(Unreadable, match=cause):
        read_field(tmp_path / "flow.csv", FieldFile(file="flow.csv"), block(), ROW)


def test_a_liquid_needs_no_density_and_may_have_a_negative_pressure(tmp_path):
    mesh, row = grid_mesh(block()), Row("compressor", 24, 0.0, density=1000.0)
    mesh["p"], mesh["V"] = np.full(mesh.n_points, -500.0), np.tile([2.0, 0, 0], (mesh.n_points, 1))
    mesh.save(tmp_path / "flow.vts")
    field = read_field(tmp_path / "flow.vts", FieldFile(file="flow.vts"), block(), row)
    assert integrate(field.inlet, field.outlet, row)["mass_flow"] == pytest.approx(MASS_FLOW / FLUX * 2000, rel=5e-4)


@pytest.fixture
def own_field(tmp_path):
    """A field at cell centres whose planes leak 5%, which the cells do not show."""
    solved(leak=1.05).save(tmp_path / "leaking.vts")
    leaking = read_field(tmp_path / "leaking.vts", FieldFile(file="leaking.vts"), block(), ROW)
    values = flow((points := cartesian(block().centres())).reshape(-1, 3))
    state = np.column_stack([values["rho"], values["p"], values["V"]]).reshape(*points.shape[:3], 5)
    return FlowField(points, state, leaking.inlet, leaking.outlet)


@pytest.mark.parametrize("name", ["design.vts", "design.vtk", "cloud.vtu"])
@pytest.mark.parametrize("is_binary", [True, False])
def test_a_saved_field_gives_the_quantities_of_its_run(tmp_path, own_field, name, is_binary):
    if name == "cloud.vtu":
        own_field = replace(own_field, points=own_field.points.reshape(-1, 3), state=own_field.state.reshape(-1, 5))
    field_mesh(own_field, ROW).save(tmp_path / name, binary=is_binary)
    field = read_field(tmp_path / name, FieldFile(file=name), block(), ROW)
    expected = integrate(own_field.inlet, own_field.outlet, ROW)
    assert integrate(field.inlet, field.outlet, ROW) == pytest.approx(expected, rel=1e-6, abs=1e-8)
    np.testing.assert_allclose(field.state, own_field.state, atol=1e-6)


def test_a_saved_field_with_new_values_does_not_give_the_old_planes(tmp_path, own_field):
    mesh = field_mesh(replace(own_field, state=own_field.state * [1, 1.001, 1, 1, 1]), ROW)
    mesh["p"] /= 1.001
    mesh.save(tmp_path / "design.vts")
    field = read_field(tmp_path / "design.vts", FieldFile(file="design.vts"), block(), ROW)
    assert_known_quantities(field)
    assert abs(integrate(field.inlet, field.outlet, ROW)["mass_imbalance"]) < 1e-3


def test_a_saved_field_of_another_blade_count_is_refused(tmp_path, own_field):
    path = save_field(own_field, ROW, tmp_path, "design")
    with pytest.raises(Unreadable, match="blade count"):
        read_field(path, FieldFile(file=path.name), block(), replace(ROW, blades=25))


@pytest.fixture
def outputs(tmp_path):
    block().save(tmp_path / GRID)
    Conditions(ROW, 1.8e-5, [0, 1], [P0, P0], [T0, T0], [0, 0], "mass_flow", MASS_FLOW).save(tmp_path / CONDITIONS)

    def read(mesh, keep=1.0, name="flow.vts", **options):
        mesh.save(tmp_path / name)
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(content[: int(keep * len(content))])
        settings = Manual(kind="manual", field={"file": name, **options})
        return read_outputs(tmp_path, settings, vouched=True)

    return read


def test_a_field_alone_gives_a_result_and_teaches_the_proxy(outputs, tmp_path):
    assert outputs(solved()).quantities["work"] == pytest.approx(WORK, rel=1e-3)
    assert FlowField.load(tmp_path / "field.npz").state.shape == (13 * 9 * 9, 5)


def test_a_leaking_field_is_not_converged(outputs):
    with pytest.raises(Unreadable, match=r"mass imbalance is \+5.0"):
        outputs(solved(leak=1.05))


def test_a_velocity_in_the_wrong_frame_is_noticed(outputs):
    with pytest.raises(Unreadable, match="velocity's frame"):
        outputs(relative(), velocity="W")


@pytest.mark.parametrize("name", ["flow.vts", "flow.vtk"])
def test_half_a_field_is_refused(outputs, name):
    with pytest.raises(Unreadable, match=name):
        outputs(solved(), keep=0.7, name=name)


def with_nan(value=np.nan, index=500):
    mesh = solved()
    mesh["p"][index] = value
    return mesh


def test_training_leaves_out_a_sentinel_unless_it_is_on_a_plane(tmp_path):
    path, settings = tmp_path / "flow.vts", FieldFile(file="flow.vts")
    with_nan(1e20).save(path)
    assert_known_quantities(field := read_field(path, settings, block(), ROW, drop_invalid=True))
    assert len(field.state) == 13 * 9 * 9 - 1 and field.state.max() < 2e5
    with_nan(1e20, index=13 * 40).save(path)
    with pytest.raises(Unreadable, match=r"sentinels .* on the inlet plane"):
        read_field(path, settings, block(), ROW, drop_invalid=True)


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (with_nan, {}, "not finite"),
        (lambda: with_nan(1e20), {}, "1 of its 1053 points .* sentinels"),
        (lambda: with_nan(-1e30), {}, "1 of its 1053 points .* sentinels"),
        (solved, {"pressure": "Pressure"}, "point arrays .*'rho'"),
        (lambda: solved(block(x=(0, 0.08))), {}, "does not reach the outlet"),
        (lambda: solved(block(passages=0.5)), {}, "covers 0.50 passages"),
    ],
)
def test_a_field_that_cannot_be_integrated_says_why(tmp_path, make, options, cause):
    make().save(tmp_path / "flow.vts")
    with pytest.raises(Unreadable, match=cause):
        read_field(tmp_path / "flow.vts", FieldFile(file="flow.vts", **options), block(), ROW)


def test_vtk_reads_the_plot3d_grid(tmp_path):
    save_plot3d(block(), tmp_path / "grid.xyz")
    reader = pv.MultiBlockPlot3DReader(tmp_path / "grid.xyz")
    reader.auto_detect_format = False
    reader.reader.BinaryFileOff()
    reader.reader.MultiGridOn()
    [mesh] = reader.read()
    np.testing.assert_allclose(read_mesh(tmp_path / "grid.xyz").points, mesh.points, atol=1e-7)
    np.testing.assert_allclose(np.stack([mesh.x, mesh.y, mesh.z], -1), cartesian(block().nodes), atol=1e-7)


def test_a_field_for_paraview_keeps_each_value_at_its_point(tmp_path):
    points = cartesian(block().centres())
    values = flow(points.reshape(-1, 3))
    state = np.column_stack([values["rho"], values["p"], values["V"]]).reshape(*points.shape[:3], 5)
    mesh = pv.read(save_field(FlowField(points, state, None, None), ROW, tmp_path, "design"))
    assert mesh.dimensions == (12, 8, 8)
    np.testing.assert_allclose(mesh["p0"], P0 * RATIO ** (mesh.points[:, 0] > 0.05))
