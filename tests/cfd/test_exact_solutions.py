"""The embedded solver in empty ducts, against exact solutions and a friction law."""

import numpy as np
import pytest
from ducts import GAMMA, GAS, P0, T0, area_ratio, conditions, duct, static_ratio
from scipy.optimize import brentq

from mfopt.cfd.embedded.passage import Passage
from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.grid import Grid
from mfopt.flow.field import to_cylindrical
from mfopt.flow.integrals import Stream


@pytest.mark.parametrize("omega", [0.0, 900.0])
def test_a_uniform_stream_stays_uniform_on_a_distorted_rotating_grid(omega):
    straight = duct(lambda x: 0.2 + 0 * x, lambda x: 0.3 + 0 * x, (24, 9, 7), length=0.2, shear=0.6)
    jitter = np.random.default_rng(0).uniform(-1, 1, straight.nodes.shape) * [0.002, 0.002, 0.003]
    jitter[:2], jitter[-1], jitter[:, [0, -1], :, 1], jitter[:, :, -1] = 0, 0, 0, 0
    jitter[:, :, 0] = 0
    grid = Grid(straight.nodes + jitter, straight.solid)
    pressure, temperature = P0 * static_ratio(0.5), T0 / 1.05
    exact = np.array([pressure / (GAS * temperature), pressure, 0.5 * np.sqrt(GAMMA * GAS * temperature), 0, 0])
    passage = Passage(grid, conditions("back_pressure", pressure, omega), np.broadcast_to(exact, (*grid.shape, 5)))
    assert passage.residual() < 1e-7
    passage.advance(10)
    assert np.abs((passage.field().state - exact) / exact[[0, 1, 2, 2, 2]]).max() < 2e-5


def nozzle_height(x):
    return 0.01 * (1 + 2.2 * (x - 0.4) ** 2)


@pytest.mark.parametrize("mach", [1.3, 1.6])
def test_a_normal_shock_in_a_nozzle_has_its_exact_place_and_loss(mach):
    throat, outlet = nozzle_height(0.4), nozzle_height(1.0)
    place = brentq(lambda x: nozzle_height(x) / throat - area_ratio(mach), 0.4, 1)
    recovery = (6 * mach**2 / (mach**2 + 5)) ** 3.5 * (6 / (7 * mach**2 - 1)) ** 2.5
    exit_mach = brentq(lambda guess: area_ratio(guess) - outlet / throat * recovery, 0.05, 1)
    grid = duct(lambda x: 1 - nozzle_height(x) / 2, lambda x: 1 + nozzle_height(x) / 2, (160, 4, 4))

    result, passage = solve(grid, conditions("back_pressure", P0 * recovery * static_ratio(exit_mach)))

    choked_flow = 2 * np.pi * throat * P0 * np.sqrt(GAMMA / (GAS * T0)) / 1.2**3
    assert result.quantities["mass_flow"] == pytest.approx(choked_flow, rel=1e-3)
    assert 1 - result.quantities["pressure_ratio"] == pytest.approx(1 - recovery, rel=0.02)
    pressure = passage.field().state[:, 1, 1, 1]
    assert (np.diff(pressure).argmax() + 1) / 160 == pytest.approx(place, abs=1.5 / 160)


def test_a_free_vortex_leaves_in_radial_equilibrium():
    circulation, axial = 25.0, 140.0
    radii = np.linspace(0.2, 0.3, 21)
    swirl = np.degrees(np.arctan(circulation / (radii * axial)))

    def pressure(radius):
        return P0 * (1 - (axial**2 + (circulation / radius) ** 2) / (2 * 1005 * T0)) ** 3.5

    mean = np.average(pressure(radii[:-1] + 0.0025), weights=radii[:-1] + 0.0025)
    grid = duct(lambda x: 0.2 + 0 * x, lambda x: 0.3 + 0 * x, (24, 16, 4), length=0.2)
    result, passage = solve(grid, conditions("back_pressure", mean, swirl=swirl))
    outlet = Stream.through(passage.planes()[1], passage.conditions.row)
    assert result.failure is None
    assert np.abs(outlet.pressure - pressure(outlet.radius)).max() < 0.02 * np.ptp(outlet.pressure)
    np.testing.assert_allclose(outlet.normal, axial, rtol=0.01)


def test_a_radial_diffuser_keeps_angular_momentum_and_total_pressure():
    along, up, around = np.meshgrid(*(np.linspace(0, 1, count + 1) for count in (48, 4, 4)), indexing="ij")
    nodes = np.stack([0.01 * (1 - up), 0.1 + 0.06 * along, around * np.pi / 30 + 0.4 * along], -1)
    result, passage = solve(Grid(nodes, np.zeros((48, 4), bool)), conditions("mass_flow", 0.5, swirl=(50, 50)))
    field = passage.field()
    momentum = to_cylindrical(field.state[..., 2:], field.points)[2] * np.linalg.norm(field.points[..., 1:], axis=-1)
    assert np.ptp(momentum) < 1e-3 * momentum.mean()
    assert result.quantities["pressure_ratio"] == pytest.approx(1, abs=5e-4)
    assert result.quantities["mass_flow"] == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("cells", [16, 32])
def test_wall_friction_follows_schlichtings_law_for_a_flat_plate(cells):
    length, mach = 0.3, 0.3
    grid = duct(lambda x: 1 + 0 * x, lambda x: 1.1 + 0 * x, (48, cells, 4), length)
    span = (grid.nodes[..., 1] - 1) * 10
    grid.nodes[..., 1] = 1.05 + 0.05 * np.tanh(4 * (span - 0.5)) / np.tanh(2)
    _, passage = solve(grid, conditions("back_pressure", P0 * static_ratio(mach), viscosity=1.8e-5))
    inlet, outlet = (Stream.through(plane, passage.conditions.row) for plane in passage.planes())
    impulses = [(each.pressure * each.area + each.flow * each.normal).sum() for each in (inlet, outlet)]
    speed, flux = inlet.mean(inlet.normal), inlet.flow.sum() / inlet.area.sum()
    friction = (impulses[0] - impulses[1]) / (0.5 * flux * speed * length * 2.1 * np.pi / 30)
    # A mixing length that is not limited by the layer's thickness overstates friction, as docs/validation.md says.
    assert 1 < friction / (0.455 / np.log10(flux * length / 1.8e-5) ** 2.58) < 1.2
