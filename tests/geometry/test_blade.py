import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import impeller, rotor

from mfopt.errors import MfoptError
from mfopt.geometry.blade import PARAMETERS, Blade
from mfopt.geometry.channel import Channel
from mfopt.geometry.lattice import resample, surface_in_passage
from mfopt.geometry.rebase import rebased
from mfopt.geometry.surface import triangulate
from mfopt.geometry.validity import fault


def tensor(*values):
    return torch.tensor(values, dtype=torch.float64)


def cylindrical(**blade):
    walls = {"hub": [(-0.1, 0.2), (0.1, 0.2)], "casing": [(-0.1, 0.3), (0.1, 0.3)]}
    return Blade(rotor(**{"position": 0.5, "tip_gap": None} | blade).model_copy(update=walls), loop_points=512)


def unrolled(blade, section):
    """x and r theta round one section of a cylindrical blade."""
    x, y, z = blade.points({})[section].numpy().T
    return np.column_stack([x, np.hypot(y, z) * np.arctan2(z, y)])


def angle(step):
    return np.degrees(np.arctan2(step[1], step[0]))


def test_a_section_measures_what_its_parameters_say():
    blade = cylindrical(inlet_angle=-50, exit_angle=-20, stagger=-32, thickness=0.005, thickness_position=0.3)
    loop = unrolled(blade, 12)
    one, other = loop[:257], np.roll(loop[::-1], 1, axis=0)[:257]
    camber, thickness = (one + other) / 2, np.linalg.norm(one - other, axis=1)
    chord = camber[-1] - camber[0]
    assert np.linalg.norm(chord) == pytest.approx(0.06)
    assert angle(chord) == pytest.approx(-32)
    assert angle(camber[1] - camber[0]) == pytest.approx(-50, abs=0.01)
    assert angle(camber[-1] - camber[-2]) == pytest.approx(-20, abs=0.01)
    assert thickness.max() == pytest.approx(0.005, rel=1e-4)
    assert (camber[thickness.argmax()] - camber[0]) @ chord / 0.06**2 == pytest.approx(0.3, abs=0.01)
    for edge, radius in ((0, 0.0004), (256, 0.0003)):
        a, b, c = loop[edge - 1], loop[edge], loop[edge + 1]
        sides = [np.linalg.norm(step) for step in (a - b, b - c, c - a)]
        assert np.prod(sides) / (2 * abs(np.linalg.det([a - b, c - b]))) == pytest.approx(radius, rel=0.02)


def test_lean_and_sweep_shift_a_section_by_their_length():
    shift = unrolled(cylindrical(lean=[0, 0.004], sweep=[0, -0.003]), -1) - unrolled(cylindrical(), -1)
    np.testing.assert_allclose(shift, np.broadcast_to([-0.003, 0.004], shift.shape), atol=1e-9)


def test_a_radial_blade_of_constant_angle_is_a_logarithmic_spiral_of_the_given_thickness():
    walls = {"hub": [(0.02, 0.05), (0.02, 0.2)], "casing": [(0, 0.05), (0, 0.2)]}
    machine = impeller(inlet_angle=-60, exit_angle=-60, chord=0.16, position=0.8).model_copy(update=walls)
    loop = Blade(machine).points({})[5].numpy()
    radius, theta = np.hypot(loop[:, 1], loop[:, 2]), np.arctan2(loop[:, 2], loop[:, 1])
    assert radius[[0, 64]] == pytest.approx([0.09, 0.17], rel=1e-5)
    assert theta[64] - theta[0] == pytest.approx(-np.tan(np.pi / 3) * np.log(0.17 / 0.09), rel=1e-4)
    assert np.linalg.norm(loop[1:64] - loop[:64:-1], axis=1).max() == pytest.approx(0.004, rel=0.01)


@pytest.mark.parametrize(
    "machine",
    [rotor(), rotor(hub_fillet=0.003), rotor(hub_gap={"height": 0.001, "start": 0.6}), impeller()],
)
def test_the_surface_is_watertight_and_faces_outwards(machine):
    mesh = triangulate(Blade(machine).points({}).numpy())
    assert mesh.is_all_triangles and mesh.is_manifold and mesh.n_open_edges == 0
    a, b, c = mesh.points[mesh.regular_faces].transpose(1, 0, 2)
    assert np.sum(a * np.cross(b, c)) / 6 == pytest.approx(mesh.volume, rel=1e-6)


def test_gaps_and_fillets_are_in_the_surface():
    points = cylindrical(tip_gap={"height": 0.002, "start": 0.5}).points({})
    tip = points[-1, :, 1:].norm(dim=-1)
    assert tip[[0, 256]] == pytest.approx([0.3, 0.298])
    plain, filleted = (unrolled(cylindrical(hub_fillet=radius), 2) for radius in (0, 0.004))
    height = float(cylindrical().spans[2]) * 0.1
    expected = 0.004 - np.sqrt(0.004**2 - (0.004 - height) ** 2)
    np.testing.assert_allclose(np.linalg.norm(filleted - plain, axis=1), expected, rtol=1e-6)


@pytest.mark.parametrize("machine", [rotor(), impeller(), impeller(lean=0.2)])
def test_passage_coordinates_round_trip(machine):
    blade = Blade(machine)
    torch.testing.assert_close(surface_in_passage(blade.channel, blade.points({})), blade.passage_points({}))


def test_the_lattice_of_an_ellipse_is_exact():
    turn = torch.arange(128, dtype=torch.float64) * (2 * torch.pi / 128) + 0.3
    u, theta = 0.5 - 0.2 * turn.cos(), 0.01 * turn.sin() - 0.1 * turn.cos()
    surface = torch.stack([torch.stack([u, torch.full_like(u, span), theta], -1) for span in (0, 1)])
    fractions = torch.linspace(0, 1, 21, dtype=torch.float64)
    lattice = resample(surface, tensor(0.5), fractions)
    half = 0.02 * (fractions * (1 - fractions)).sqrt()
    assert (float(lattice.leading), float(lattice.trailing)) == pytest.approx((0.3, 0.7), abs=1e-6)
    torch.testing.assert_close(lattice.upper[0], 0.2 * fractions - 0.1 + half, atol=1e-6, rtol=0)
    torch.testing.assert_close(lattice.lower[0], 0.2 * fractions - 0.1 - half, atol=1e-6, rtol=0)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sampled_from(PARAMETERS), st.lists(st.floats(-1, 1), min_size=1, max_size=6))
def test_a_design_made_the_baseline_is_the_same_blade(name, fractions):
    blade = Blade(rotor())
    offsets = {name: tensor(*fractions) * (3 if name.endswith(("angle", "stagger")) else 1e-4)}
    torch.testing.assert_close(Blade(rebased(blade, offsets)).points({}), blade.points(offsets), atol=1e-8, rtol=0)


def test_a_batch_equals_its_members_and_has_exact_derivatives():
    blade = Blade(rotor(), sections=5, loop_points=16)
    batch = tensor([1, -2], [0.5, 3])
    torch.testing.assert_close(blade.points({"exit_angle": batch})[1], blade.points({"exit_angle": batch[1]}))
    assert torch.autograd.gradcheck(lambda offset: blade.points({"stagger": offset}), batch[0].requires_grad_())


@pytest.mark.parametrize(
    ("offsets", "reason"),
    [
        ({"thickness": tensor(0, -0.004)}, "thickness is not above 0"),
        ({"sweep": tensor(-0.05)}, "reaches the inlet plane"),
        ({"sweep": tensor(0, 0.07)}, "reaches the outlet plane"),
        ({"thickness": tensor(0.022)}, "closes the passage"),
        ({"inlet_angle": tensor(-30)}, "inlet_angle is beyond 85"),
        ({"camber_shape": tensor(0.4)}, "folds back"),
        ({"chord": tensor(np.nan)}, "chord is not above 0"),
    ],
)
def test_an_invalid_blade_is_named(offsets, reason):
    assert fault(Blade(rotor()), {}) is None
    assert reason in fault(Blade(rotor()), offsets)


def test_walls_that_cross_are_refused():
    with pytest.raises(MfoptError, match="must not cross"):
        Channel([(0, 0.2), (1, 0.4)], [(0, 0.3), (1, 0.3)])
