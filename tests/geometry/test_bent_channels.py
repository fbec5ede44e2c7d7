"""Ducts of concentric bends and straight runs, whose walls are a known distance apart."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from mfopt.geometry.channel import Channel
from mfopt.geometry.importing.curves import Curves
from mfopt.geometry.importing.walls import row_walls

WIDTH, CHORD = 0.012, 0.05


def draw_duct(pieces, heading=0.0):
    """Return the hub, the casing and the mean line's length. Each piece is (length [m], turning [deg])."""
    directions, steps = [], []
    for length, turning in pieces:
        count = max(2, int(length / 0.0005))
        directions += list(heading + np.radians(turning) * (np.arange(count) + 0.5) / count)
        steps += [length / count] * count
        heading += np.radians(turning)
    tangent = np.exp(1j * np.array(directions))
    mean_line = 0.6j + np.cumsum(tangent * steps)
    hub, casing = (mean_line + side * 0.5j * WIDTH * tangent for side in (-1, 1))
    return np.c_[hub.real, hub.imag], np.c_[casing.real, casing.imag], np.cumsum(steps)


def build_bend(radius, turning):
    return radius * abs(np.radians(turning)), turning


TURNINGS = st.sampled_from([0, 45, -45, 90, -90, 180, -180])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.sampled_from([0, 90, -90]), TURNINGS, TURNINGS, st.floats(0.002, 0.05), st.floats(1, 4))
def test_a_row_between_bends_gets_a_channel_of_its_own_walls(heading, before, after, distance, radius):
    inlet_bend, outlet_bend = (
        build_bend(radius * WIDTH, turning) if turning else (0.01, 0) for turning in (before, after)
    )
    pieces = [(0.2, 0), inlet_bend, (2 * distance + CHORD, 0), outlet_bend, (0.2, 0)]
    if before == after and abs(before) == 180:
        return  # The duct would close on itself.
    hub, casing, along = draw_duct(pieces, np.radians(heading - before))
    on_blade = np.abs(along - (0.2 + inlet_bend[0] + distance + CHORD / 2)) < CHORD / 2
    sections = [np.pad(wall[on_blade], ((0, 0), (0, 1))) for wall in (hub, casing)]
    channel = Channel(*row_walls(Curves(sections, hub, casing), keep_ends=False)[0])
    for actual, expected in ((channel.hub, hub), (channel.casing, casing)):
        assert KDTree(expected).query(actual.numpy())[0].max() < 0.0005
    assert channel.height(torch.tensor([0.0, 1.0], dtype=torch.float64)).max() < 1.25 * WIDTH
    u, span, _ = channel.to_passage(torch.tensor(np.vstack(sections))).T
    assert 0.03 < u.min() < u.max() < 0.97
    assert torch.minimum(span.abs(), (1 - span).abs()).max() < 0.01


def test_a_long_duct_with_a_return_bend_is_a_channel():
    hub, casing, _ = draw_duct([(0.4, 0), build_bend(WIDTH, -180), (0.02, 0)], np.pi / 2)
    channel = Channel(hub[::4].tolist(), casing[::4].tolist())
    assert channel.height(channel.u).max() < 1.1 * WIDTH


def test_a_hub_is_not_raised_into_the_eye_ahead_of_a_radial_stator():
    angles = np.linspace(0, np.pi / 2, 20)
    hub = np.vstack([np.c_[0.09 * np.sin(angles) - 0.05, 0.1 - 0.09 * np.cos(angles)], [[0.04, 0.45]]])
    casing = np.vstack(
        [[[-0.05, 0.09]], np.c_[0.02 * np.sin(angles) - 0.02, 0.11 - 0.02 * np.cos(angles)], [[0, 0.45]]]
    )
    sections = [np.array([[x, r, 0] for r in np.linspace(0.22, 0.335, 9)]) for x in (0.04, 0)]
    channel = Channel(*row_walls(Curves(sections, hub, casing), keep_ends=False)[0])
    assert float(channel.height(channel.u).min()) == pytest.approx(0.04, rel=0.02)
