import tracemalloc

import numpy as np
import pytest
import torch
from ducts import duct
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import impeller, rotor

from mfopt.cfd.grid import Grid
from mfopt.cfd.gridding import build_grid, find_grid_fault
from mfopt.geometry.blade import Blade
from mfopt.geometry.surface import triangulate
from mfopt.study.case import load_case
from mfopt.study.examples import FOLDER

MACHINES = {
    name: load_case(FOLDER / f"{name}.yaml").machine
    for name in ("rotor37", "compressor_stator", "turbine_stator", "turbine_rotor")
} | {"impeller": impeller(chord=[0.29, 0.25])}


def grid_of(machine, shape=(48, 16, 12), **offsets):
    blade = Blade(machine)
    offsets = {name: torch.tensor(values, dtype=torch.float64) for name, values in offsets.items()}
    return build_grid(machine, blade.channel, blade.points(offsets).numpy(), shape)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.sampled_from(sorted(MACHINES)),
    st.tuples(st.integers(20, 100), st.integers(4, 40), st.integers(4, 20)),
    st.lists(st.floats(-2, 2), min_size=3, max_size=3),
)
def test_cells_are_valid_and_periodic_faces_match(name, shape, stagger):
    machine = MACHINES[name]
    grid = grid_of(machine, shape, stagger=stagger)
    assert grid.shape == shape and grid.fault() is None
    width = grid.nodes[:, :, -1] - grid.nodes[:, :, 0] - [0, 0, machine.pitch]
    for corner in (width[:-1, :-1], width[1:, :-1], width[:-1, 1:], width[1:, 1:]):
        assert np.abs(corner[~grid.solid]).max() < 1e-9


def test_an_impeller_with_160_degrees_of_wrap_has_valid_cells():
    grid = grid_of(MACHINES["impeller"], (96, 32, 24))
    leading, trailing = grid.edges
    assert np.degrees(np.abs(grid.nodes[trailing, :, 0, 2] - grid.nodes[leading, :, 0, 2])).max() > 160
    assert grid.fault() is None


def test_the_cells_fill_the_annulus_but_for_the_blade():
    walls = {"hub": [(-0.06, 0.15), (0.08, 0.15)], "casing": [(-0.06, 0.25), (0.08, 0.25)]}
    machine = rotor(tip_gap=None, hub_fillet=0.003).model_copy(update=walls)
    annulus = np.pi * (0.25**2 - 0.15**2) * 0.14 / 30
    blade = triangulate(Blade(machine).points({}).numpy()).volume
    assert annulus - grid_of(machine, (96, 32, 24)).volumes().sum() == pytest.approx(blade, rel=0.01)


def test_a_half_gap_has_its_height_and_opens_only_the_rear():
    grid = grid_of(MACHINES["compressor_stator"], (96, 32, 24))
    leading, trailing = grid.edges
    x = grid.nodes[:, 0, 0, 0]
    opening = leading + grid.solid[leading:, 0].argmin()
    assert (x[opening] - x[leading]) / (x[trailing] - x[leading]) == pytest.approx(0.5, abs=0.02)
    cells = grid.solid[trailing - 1].argmax()
    for wall, end in ((0, cells), (-1, -1 - cells)):
        gap = np.linalg.norm((grid.nodes[:, end] - grid.nodes[:, wall])[opening:trailing, 0, :2], axis=-1)
        np.testing.assert_allclose(gap, 0.0005, rtol=0.01)


@pytest.mark.parametrize("name", ["rotor37", "turbine_rotor"])
def test_nodes_move_smoothly_with_the_blade(name):
    nodes = np.array([grid_of(MACHINES[name], exit_angle=[offset]).nodes for offset in np.linspace(-2, 2, 9)])
    assert np.abs(np.diff(nodes, 2, axis=0)).max() < 0.1 * np.abs(np.diff(nodes, axis=0)).max()


def test_a_folded_cell_is_found():
    grid = grid_of(rotor())
    grid.nodes[20, 5, 5, 2] += 0.1
    assert Grid(grid.nodes, grid.solid).fault().startswith("bad cell")


def test_checking_a_grid_takes_less_memory_than_its_nodes():
    blade, shape = Blade(rotor()), (200, 100, 200)
    surface = blade.points({}).numpy()
    tracemalloc.start()
    fault = find_grid_fault(blade.machine, blade.channel, surface, shape)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fault is None and peak_bytes < 0.6 * 24 * np.prod(shape)


@pytest.mark.parametrize("layer", range(1, 8))
def test_a_fold_is_found_in_any_batch_of_layers(monkeypatch, layer):
    monkeypatch.setattr("mfopt.cfd.grid.FAULT_BATCH_CELLS", 32)
    grid = duct(lambda x: 1 + 0 * x, lambda x: 2 + 0 * x, (7, 4, 4))
    assert grid.fault() is None
    grid.nodes[layer, 2, 2, 0] = grid.nodes[layer - 1, 2, 2, 0] - 0.01
    assert "the grid folds" in grid.fault()
