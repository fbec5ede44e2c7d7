import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_flows import BLADE, MACHINE

from mfopt.geometry.lattice import surface_in_passage
from mfopt.geometry.rounding import rounded
from mfopt.proxy.frame import Frame

CELLS = (32, 12, 10)


def frame_of(cells=CELLS, **offsets):
    surface = BLADE.points({name: torch.tensor([value], dtype=torch.float64) for name, value in offsets.items()})
    return Frame(MACHINE, BLADE.channel, surface_in_passage(BLADE.channel, surface), cells)


def centres(frame):
    return BLADE.channel.to_passage(frame.points.reshape(-1, 3))


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.floats(-5, 5), st.floats(-0.004, 0.004), st.integers(-14, 14))
def test_each_centre_is_found_in_its_own_cell_from_any_passage(exit_angle, sweep, passage):
    frame = frame_of(exit_angle=exit_angle, sweep=sweep)
    points = centres(frame) + torch.tensor([0, 0, passage * MACHINE.pitch], dtype=torch.float64)
    np.testing.assert_allclose(frame.locate(points), np.indices(CELLS).reshape(3, -1).T, atol=0.01)


def smooth(passage):
    u, span, theta = passage.T
    return torch.stack([(3 * u).sin() + span**2, (MACHINE.blades * theta).cos()], -1)


def on_cells(frame):
    return smooth(centres(frame)).reshape(*frame.cells, 2)


def test_gathering_from_another_grid_is_of_second_order():
    def error(scale):
        frame = frame_of((24 * scale, 8 * scale, 8 * scale))
        source = centres(frame_of((36 * scale, 11 * scale, 13 * scale)))
        return (frame.gather(source, smooth(source)) - on_cells(frame)).abs().mean((0, 1, 2))

    assert (error(2) < error(1) / 3).all()


def test_a_field_is_read_across_the_periodic_boundary_as_well_as_between_any_two_cells():
    frame = frame_of((32, 12, 24))
    cells = centres(frame).reshape(*frame.cells, 3)[0, 6]
    ring = cells[0].repeat(200, 1)
    ring[:, 2] += torch.linspace(-1, 1, 200) * MACHINE.pitch
    bound = (MACHINE.blades * cells[:, 2].diff().max()) ** 2 / 8  # of straight lines between a cosine's values
    assert (frame.read(on_cells(frame), ring) - smooth(ring)).abs().max() <= bound


def test_rounding_brings_a_faceted_cylinder_closer_to_the_true_one():
    angle, height = np.meshgrid(2 * np.pi * np.linspace(0, 1, 25)[:-1] ** 1.2, np.arange(3.0), indexing="ij")
    vertices, index = np.stack([np.cos(angle), np.sin(angle), height], -1).reshape(-1, 3), np.arange(72).reshape(24, 3)
    a, b, c, d = (np.roll(index, -ahead, 0)[:, up : up + 2].ravel() for ahead, up in ((0, 0), (1, 0), (1, 1), (0, 1)))
    triangles = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, d, c])])  # Facing opposite ways.
    flat, curved = (
        np.abs(np.hypot(*rounded(vertices, triangles, np.full(72, free))[0].T[:2]) - 1).max() for free in (False, True)
    )
    assert flat == pytest.approx(1 - np.cos(np.diff(angle[:, 0], append=2 * np.pi).max() / 2))
    assert curved < 0.1 * flat
