"""A variable moves nothing that it does not name. Every measurement is taken from the surface's Cartesian points."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import impeller, rotor

from mfopt.geometry.blade import PARAMETERS, Blade, offsets_of
from mfopt.geometry.flow_path import is_axial
from mfopt.geometry.rebase import rebased
from mfopt.geometry.settings import Machine
from mfopt.geometry.stored import dump_machine, inherit_hold_radii, load_machine

RANGES = {
    "inlet_angle": 4,
    "exit_angle": 4,
    "stagger": 3,
    "chord": 0.003,
    "camber_shape": 0.01,
    "thickness": 0.0005,
    "thickness_position": 0.1,
    "leading_edge_radius": 0.0002,
    "trailing_edge_radius": 0.0002,
    "lean": 0.003,
    "sweep": 0.002,
}
EDGE_PARAMETERS = ("chord", "sweep")
RESIDUAL = {"along": [[-0.001, 0, 0.001, 0]] * 2, "across": [[0.001, 0.002, -0.001, -0.001]] * 2}


def build_row(hub, casing, rpm, **blade):
    shape = {"chord": 0.07, "thickness": 0.004, "leading_edge_radius": 0.0008, "trailing_edge_radius": 0.0008}
    return Machine(kind="compressor", blades=15, rpm=rpm, hub=hub, casing=casing, blade=shape | blade)


def build_radial_turbine():
    outward = impeller()
    hub, casing = ([(-x, r) for x, r in reversed(wall)] for wall in (outward.hub, outward.casing))
    return build_row(hub, casing, 20000, inlet_angle=0, exit_angle=[-40, -58], chord=0.1, position=0.2, stacking=0)


OUTWARD = [(0.014, 0.2), (0.014, 0.32)], [(0, 0.2), (0, 0.32)]
INWARD = [(0, 0.32), (0, 0.2)], [(0.014, 0.32), (0.014, 0.2)]
CONICAL = [(0, 0.05), (0.12, 0.14)], [(-0.02, 0.09), (0.1, 0.17)]
# Each machine, and the index of the edge that `chord` leaves in position: 0 leading, 1 trailing.
ROWS = {
    "impeller": (impeller(), 1),
    "fitted impeller": (impeller(stagger=-62, stacking=0.5, position=0.62, residual=RESIDUAL), 1),
    "mixed-flow rotor": (build_row(*CONICAL, 3000, inlet_angle=[-50, -60], exit_angle=-45), 1),
    "radial turbine": (build_radial_turbine(), 0),
    "diffuser": (build_row(*OUTWARD, 0, inlet_angle=68, exit_angle=55, stagger=60, hub_fillet=0.001), 0),
    "nozzle": (build_row(*INWARD, 0, inlet_angle=30, exit_angle=70), 1),
}
FRACTIONS = st.lists(st.floats(-1, 1), min_size=1, max_size=3)
PROPERTY = settings(derandomize=True, max_examples=15, deadline=None, database=None)


@cache
def get_blade(name):
    return Blade(rotor(stagger=[-32, -46, -55]) if name == "axial" else ROWS[name][0], sections=7)


def build_points(blade, fractions):
    offsets = {name: RANGES[name] * np.array(values) for name, values in fractions.items()}
    return blade.points(offsets_of(offsets)).numpy()


def measure_edge_radii(points):
    """(2, sections) extreme radii at the leading and the trailing edge."""
    radius = np.hypot(points[..., 1], points[..., 2])
    extremes = np.array([radius.min(1), radius.max(1)])
    return extremes if radius[0, 0] < radius[0, 64] else extremes[::-1]


def measure_section(points):
    """Metal angles [deg] and greatest thickness [m] of each section."""
    one, other = points[:, :65], np.roll(points[:, ::-1], 1, axis=1)[:, :65]
    x, y, z = np.moveaxis((one + other) / 2, -1, 0)
    radius, theta = np.hypot(y, z), np.unwrap(np.arctan2(z, y))
    meridional, tangential = np.hypot(np.diff(x), np.diff(radius)), radius[:, 1:] * np.diff(theta)
    inlet, outlet = np.degrees(np.arctan2(tangential, meridional))[:, [2, -3]].T
    return {"inlet_angle": inlet, "exit_angle": outlet, "thickness": np.linalg.norm(one - other, axis=-1).max(1)}


def test_every_parameter_has_a_range():
    assert set(RANGES) == set(PARAMETERS)


@pytest.mark.parametrize("name", ROWS)
@PROPERTY
@given(st.dictionaries(st.sampled_from([name for name in PARAMETERS if name not in EDGE_PARAMETERS]), FRACTIONS))
def test_shape_variables_keep_the_radii_of_both_edges(name, fractions):
    blade = get_blade(name)
    actual, expected = (measure_edge_radii(build_points(blade, each)) for each in (fractions, {}))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, (machine, _) in ROWS.items() if machine.rpm])
@PROPERTY
@given(st.fixed_dictionaries(dict.fromkeys(PARAMETERS, FRACTIONS)))
def test_a_rotor_keeps_its_diameter_under_all_variables(name, fractions):
    blade = get_blade(name)
    actual, expected = (measure_edge_radii(build_points(blade, each)).max(0) for each in (fractions, {}))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ROWS)
def test_chord_changes_by_its_offset_and_leaves_the_anchored_edge_in_position(name):
    blade, edge = get_blade(name), 64 * ROWS[name][1]
    longer, baseline = build_points(blade, {"chord": [1]}), build_points(blade, {})
    np.testing.assert_allclose(longer[:, edge], baseline[:, edge], rtol=0, atol=3e-5)
    movement = np.linalg.norm(longer[:, 64 - edge] - baseline[:, 64 - edge], axis=-1)
    np.testing.assert_allclose(movement, RANGES["chord"], rtol=0.02)


@pytest.mark.parametrize(("name", "expected"), [("diffuser", 0.002), ("nozzle", -0.002)])
def test_sweep_moves_both_edges_of_a_radial_stator(name, expected):
    swept, baseline = (measure_edge_radii(build_points(get_blade(name), each)) for each in ({"sweep": [1]}, {}))
    np.testing.assert_allclose(swept - baseline, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["axial", *(name for name in ROWS if name != "fitted impeller")])
@pytest.mark.parametrize("parameter", PARAMETERS)
def test_a_variable_changes_no_other_metal_angle_or_thickness(name, parameter):
    blade = get_blade(name)
    actual, baseline = (measure_section(build_points(blade, each)) for each in ({parameter: [1]}, {}))
    # In a bend, pairs of points are not exactly normal to the camber line, and thickness is mapped to within 3%.
    angle_tolerance, thickness_tolerance = (0.1, 3e-5) if name == "axial" else (0.5, 1.2e-4)
    tolerances = {"inlet_angle": angle_tolerance, "exit_angle": angle_tolerance, "thickness": thickness_tolerance}
    for key, tolerance in tolerances.items():
        expected = baseline[key] + (RANGES[key] if key == parameter else 0)
        np.testing.assert_allclose(actual[key][1:], expected[1:], rtol=0, atol=tolerance, err_msg=key)


@PROPERTY
@given(st.dictionaries(st.sampled_from([name for name in PARAMETERS if name != "chord"]), FRACTIONS))
def test_an_axial_row_keeps_its_chord(fractions):
    walls = {"hub": [(-0.1, 0.2), (0.1, 0.2)], "casing": [(-0.1, 0.3), (0.1, 0.3)]}
    points = build_points(Blade(rotor(tip_gap=None).model_copy(update=walls), sections=5), fractions)
    x, y, z = np.moveaxis(points[:, [0, 64]], -1, 0)
    np.testing.assert_allclose(np.hypot(np.diff(x), np.diff(np.hypot(y, z) * np.arctan2(z, y))), 0.06, rtol=1e-9)


@pytest.mark.parametrize("name", ROWS)
def test_zero_offsets_give_the_baseline_exactly_and_a_rebased_design_is_the_same_surface(name):
    blade = get_blade(name)
    assert not is_axial(blade.machine)
    assert np.array_equal(build_points(blade, dict.fromkeys(PARAMETERS, (0, 0))), build_points(blade, {}))
    offsets = offsets_of({"stagger": [2, -1], "exit_angle": [-3], "sweep": [0, 0.001]})
    actual = Blade(rebased(blade, offsets), sections=7).points({})
    torch.testing.assert_close(actual, blade.points(offsets), atol=5e-8, rtol=0)


def test_held_radii_are_batched_and_differentiable():
    blade = Blade(impeller(), sections=5, loop_points=16)
    batch = torch.tensor([[1, -2], [0.5, 3]], dtype=torch.float64)
    for name in ("exit_angle", "chord", "sweep"):
        offsets = batch * RANGES[name] / 3
        torch.testing.assert_close(blade.points({name: offsets})[1], blade.points({name: offsets[1]}))
    assert torch.autograd.gradcheck(lambda offset: blade.points({"stagger": offset}), batch[0].requires_grad_())


def test_a_stored_block_without_the_key_keeps_the_surfaces_of_constant_chord():
    block = impeller().model_dump(mode="json", exclude_defaults=True)
    offsets = offsets_of({"stagger": [2]})
    expected = Blade(impeller(stagger=[-59, -65])).points({})
    for machine in (load_machine(block), inherit_hold_radii(impeller(), block)):
        torch.testing.assert_close(Blade(machine).points(offsets), expected, atol=1e-12, rtol=0)
        assert dump_machine(machine) == block
        assert rebased(Blade(machine), offsets).blade.hold_radii


def test_a_new_study_stores_the_key_only_where_it_takes_effect():
    assert load_machine(dump_machine(impeller())).blade.hold_radii
    assert inherit_hold_radii(impeller(), dump_machine(impeller())).blade.hold_radii
    assert not load_machine(dump_machine(impeller(hold_radii=False))).blade.hold_radii
    assert dump_machine(rotor(hold_radii=False)) == rotor().model_dump(mode="json", exclude_defaults=True)
