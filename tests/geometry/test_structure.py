"""Thickness, area and root stress, against blades that can be worked out by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import rotor

from mfopt.geometry.blade import Blade, offsets_of
from mfopt.geometry.rebase import rebased
from mfopt.geometry.structure import Structure
from mfopt.geometry.surface import triangulate
from mfopt.geometry.validity import fault

HUB, TIP, CHORD, DENSITY, OMEGA = 0.2, 0.3, 0.05, 4400.0, 1000.0


def plate(**blade):
    """Flat and straight, between cylinders."""
    flat = {"inlet_angle": 30, "exit_angle": 30, "chord": CHORD, "thickness": 0.002, "tip_gap": None}
    edges = {"leading_edge_radius": 0.001, "trailing_edge_radius": 0.001}
    walls = {"hub": [(-0.06, HUB), (0.08, HUB)], "casing": [(-0.06, TIP), (0.08, TIP)]}
    return rotor(**flat | edges | blade).model_copy(update=walls)


def test_a_plate_with_round_ends_has_the_area_of_a_rectangle_and_a_circle():
    area = Structure(plate()).section_area({})
    assert area.numpy() == pytest.approx((CHORD - 0.002) * 0.002 + np.pi * 0.001**2, rel=2e-3)


def test_a_lens_has_two_thirds_of_the_area_of_its_box():
    lens = plate(leading_edge_radius=1e-7, trailing_edge_radius=1e-7, thickness_position=0.5)
    assert Structure(lens).section_area({}).numpy() == pytest.approx(2 / 3 * CHORD * 0.002, rel=4e-3)


@pytest.mark.parametrize("gap", [None, 0.004])
def test_a_prismatic_blade_has_the_textbook_root_stress(gap):
    stress = Structure(plate(tip_gap=gap)).root_stress({}, DENSITY, OMEGA)
    assert stress.item() == pytest.approx(DENSITY * OMEGA**2 * ((TIP - (gap or 0)) ** 2 - HUB**2) / 2, rel=5e-4)


def test_a_blade_that_tapers_to_half_its_area_is_relieved_as_the_integral_says():
    lens = plate(leading_edge_radius=1e-7, trailing_edge_radius=1e-7)
    stress = Structure(lens).root_stress(offsets_of({"thickness": [0, -0.001]}), DENSITY, OMEGA)
    moment = (TIP**2 - HUB**2) / 2 - 0.5 * (TIP - HUB) * (HUB + 2 * TIP) / 6
    assert stress.item() == pytest.approx(DENSITY * OMEGA**2 * moment, rel=2e-3)


def test_the_pull_of_a_twisted_blade_in_a_narrowing_channel_is_that_of_its_solid():
    machine = rotor()
    solid = triangulate(Blade(machine).points({}).numpy())
    corners = solid.points[solid.regular_faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    across = corners.mean(1)[:, 1:]  # The divergence of r (0, y, z) / 3 is r.
    moment = np.sum(np.linalg.norm(across, axis=1) * np.sum(across * normals[:, 1:], axis=1)) / 3
    structure = Structure(machine)
    pull = structure.root_stress({}, 1.0, 1.0) * structure.section_area({})[0]
    assert pull.item() == pytest.approx(moment, rel=0.01)


def test_a_residual_counts_in_thickness_and_area():
    swelling = 0.004 * np.sin(np.linspace(0, 2 * np.pi, 32, endpoint=False))
    residual = {"along": np.zeros((2, 32)).tolist(), "across": [swelling.tolist()] * 2}
    swollen, plain = Structure(plate(residual=residual)), Structure(plate())
    assert swollen.max_thickness({}).numpy() == pytest.approx(0.002 + 2 * 0.004 * CHORD, rel=1e-3)
    assert (swollen.section_area({}) > 1.1 * plain.section_area({})).all()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(-5, 5), st.floats(-5e-4, 2e-3), st.floats(-0.1, 0.1))
def test_only_the_thickness_variable_changes_the_thickness_and_a_batch_is_its_members(angle, extra, position):
    design = {"exit_angle": [angle], "thickness": [extra, 0], "thickness_position": [position]}
    structure, one = Structure(rotor()), offsets_of(design)
    assert structure.max_thickness(one)[[0, 6, -1]].numpy() == pytest.approx([0.005 + extra, 0.004 + extra / 2, 0.003])
    batch = structure.root_stress({name: torch.stack([0 * each, each]) for name, each in one.items()}, 1.0, 1.0)
    assert batch.numpy() == pytest.approx([structure.root_stress(each, 1.0, 1.0).item() for each in ({}, one)])


def test_more_blades_keep_the_shape_and_may_close_the_passage():
    blade, more = Blade(rotor()), offsets_of({"blades": [200]})
    assert torch.equal(blade.points(more), blade.points({}))
    assert rebased(blade, more).blades == 230
    assert fault(blade, {}) is None and "closes the passage" in fault(blade, more)
