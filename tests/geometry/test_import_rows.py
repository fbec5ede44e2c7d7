"""Blades drawn without mfopt come back as the same rows, however their files are laid out."""

from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
import torch
from drawn_blades import ROWS, cartesian, write_turbogrid
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.cfd.gridding import build_grid
from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.geometry.formats.reading import read_blade
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.importing.row import import_row
from mfopt.geometry.surface import triangulate
from mfopt.geometry.validity import fault

ROTOR, STATOR = ROWS["compressor rotor"], ROWS["compressor stator"]


def imported(path, **facts):
    return import_row(read_blade(path, Facts(**facts)))


def miss(machine, row, spans=(0.03, 0.33, 0.61, 0.95)):
    """The largest distance over chord from sections that no file held, to the nearest blade of the machine."""
    blade = Blade(machine)
    points, truth = blade.points({}).numpy(), np.vstack([row.section(span, 150) for span in spans])
    offset = np.angle((points[..., 1] + 1j * points[..., 2]).mean()) - truth[:, 2].mean()
    truth[:, 2] += machine.pitch * round(offset / machine.pitch)
    distance = pv.PolyData(cartesian(truth)).compute_implicit_distance(triangulate(points))["implicit_distance"]
    return np.abs(distance).max() / float(blade.parameters({})["chord"].mean())


def assert_sound(machine):
    blade, random = Blade(machine), np.random.default_rng(1)
    designs = [{name: torch.tensor(random.uniform(-2, 2, 3)) for name in ("inlet_angle", "exit_angle")} for _ in "abc"]
    for offsets in [{}, *designs]:
        assert fault(blade, offsets) is None
        for cells in ((44, 14, 10), (88, 28, 20)):
            assert build_grid(machine, blade.channel, blade.points(offsets).numpy(), cells).fault() is None


@pytest.mark.parametrize("name", ROWS)
def test_each_kind_of_row_is_recognised_with_its_metal_angles(name, tmp_path):
    row = ROWS[name]
    fit = imported(write_turbogrid(tmp_path, row), rpm=row.rpm).fit
    assert (fit.machine.kind, fit.machine.rpm, fit.machine.blades) == (row.kind, row.rpm, row.blades)
    assert fit.error < 0.003
    assert miss(fit.machine, row) < 0.003
    values = Blade(fit.machine).parameters({})
    assert values["inlet_angle"][[0, -1]].tolist() == pytest.approx(row.inlet, abs=4)
    assert values["exit_angle"][[0, -1]].tolist() == pytest.approx(row.exit, abs=2)
    assert_sound(fit.machine)


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(
    name=st.sampled_from(list(ROWS)),
    tail=st.sampled_from(["round", "sharp", "cut"]),
    axis=st.sampled_from("xyz"),
    units=st.sampled_from(["m", "cm", "mm", "in"]),
    reach=st.sampled_from([(0, 1), (-0.08, 1.1), (0.06, 0.93)]),
    seed=st.integers(0, 1000),
)
def test_the_layout_of_a_file_does_not_change_the_row(tmp_path_factory, name, tail, axis, units, reach, seed):
    random = np.random.default_rng(seed)
    row = replace(ROWS[name], tail=tail)
    row = row.mirrored() if random.random() < 0.5 else row
    end_for_end, pitches = random.choice([1, -1]), random.integers(row.blades)
    sections = []
    for span in random.permutation(np.linspace(*reach, random.integers(5, 10))):
        loop = row.section(span, random.integers(40, 90)) + np.array([0, 0, 2 * np.pi * pitches / row.blades])
        loop = np.roll(loop, random.integers(len(loop)), axis=0)[:: random.choice([1, -1])]
        sections.append(loop * [end_for_end, 1, end_for_end])
    walls = [row.wall(span) * [end_for_end, 1] for span in (0, 1)]
    path = write_turbogrid(tmp_path_factory.mktemp("row"), row, sections, walls, axis, units)
    fit = imported(path, rpm=abs(row.rpm)).fit
    assert (fit.machine.kind, fit.machine.rpm, fit.machine.blade.tip_gap) == (row.kind, row.rpm, None)
    assert fit.error < 0.003
    assert miss(fit.machine, row) < 0.003
    assert_sound(fit.machine)


@pytest.mark.parametrize("name", ["compressor rotor", "radial turbine"])
def test_a_trailing_edge_trimmed_across_the_channel_can_be_gridded(name, tmp_path):
    row = replace(ROWS[name], tail="trimmed")
    fit = imported(write_turbogrid(tmp_path, row), rpm=row.rpm).fit
    assert miss(fit.machine, row) < 0.003
    assert_sound(fit.machine)


def test_measured_points_with_noise_give_a_sound_blade(tmp_path):
    noise = np.random.default_rng(0).normal(0, 5e-6, (11, 299, 3)) * [1, 1, 4]
    sections = noise + [ROTOR.section(span, 150) for span in np.linspace(0, 1, 11)]
    machine = imported(write_turbogrid(tmp_path, ROTOR, sections), rpm=9000).fit.machine
    assert miss(machine, ROTOR) < 0.003
    assert_sound(machine)


def test_the_stated_error_shows_a_bump_that_the_surface_cannot_follow(tmp_path):
    sections = [ROTOR.section(span, 400) for span in np.linspace(0, 1, 5)]
    sections[2][203, 2] += 0.001 / 0.24
    fit = imported(write_turbogrid(tmp_path, ROTOR, sections), rpm=9000).fit
    surface = triangulate(Blade(fit.machine).points({}).numpy())
    _, nearest = surface.find_closest_cell(spike := cartesian(sections[2])[203], return_closest_point=True)
    assert fit.error == pytest.approx(np.linalg.norm(nearest - spike) / fit.machine.blade.chord[2], rel=0.05)
    assert fit.error > 0.003


def test_walls_listed_from_the_outlet_do_not_turn_a_compressor_into_a_turbine(tmp_path):
    machine = imported(write_turbogrid(tmp_path, ROTOR, walls=[ROTOR.wall(s)[::-1] for s in (0, 1)]), rpm=1).fit.machine
    assert (machine.kind, machine.rpm) == ("compressor", 1)
    assert miss(machine, ROTOR) < 0.003


def test_a_signed_axis_decides_the_direction_of_the_flow(tmp_path):
    found = imported(write_turbogrid(tmp_path, ROTOR), rpm=9000, axis="-z")
    assert found.fit.machine.kind == "turbine"
    assert found.fit.machine.hub[0][0] < -0.14
    assert "machine" not in found.assumed


@pytest.mark.parametrize(("start", "end", "word"), [(-9, 12, "trimmed"), (0, 1, "extended")])
def test_the_channel_ends_in_planes_about_a_chord_from_the_blade(start, end, word, tmp_path):
    found = imported(write_turbogrid(tmp_path, ROTOR, walls=[ROTOR.wall(s, start, end) for s in (0, 1)]), rpm=9000)
    hub, casing = (np.array(wall)[[0, -1], 0] for wall in (found.fit.machine.hub, found.fit.machine.casing))
    assert hub == pytest.approx(casing, abs=1e-6)
    assert 0.025 < 0.1 - hub[0] < 0.05
    assert 0.025 < hub[1] - 0.14 < 0.07
    assert word in found.assumed["machine.hub"]


def test_a_hub_that_starts_on_the_axis_is_held_off_it(tmp_path):
    hub = np.vstack([[[0.05, 0.0], [0.055, 0.1], [0.07, 0.18]], ROTOR.wall(0, -0.2)])
    machine = imported(write_turbogrid(tmp_path, ROTOR, walls=[hub, ROTOR.wall(1, -1.25)]), rpm=9000).fit.machine
    assert min(r for _, r in machine.hub) > 0.05
    assert miss(machine, ROTOR) < 0.003


@pytest.mark.parametrize(("facts", "height"), [({}, 0.0008), ({"tip_gap": 0.002}, 0.002), ({"tip_gap": 0}, 0)])
def test_sections_that_stop_just_short_of_the_casing_give_a_gap_unless_told(facts, height, tmp_path):
    path = write_turbogrid(tmp_path, ROTOR, [ROTOR.section(span) for span in np.linspace(0, 0.99, 5)])
    gap = imported(path, rpm=9000, **facts).fit.machine.blade.tip_gap
    assert (gap.height if gap else 0) == pytest.approx(height, rel=0.02)


@pytest.mark.parametrize("spans", [(0, 0.5, 1), (0.1, 0.4, 0.6, 0.9)])
def test_a_second_blade_among_the_sections_is_refused_by_name(spans, tmp_path):
    second = [ROTOR.section(span) + np.array([0.035, 0, -0.15]) for span in spans]
    path = write_turbogrid(tmp_path, ROTOR, [ROTOR.section(span) for span in np.linspace(0, 1, 5)] + second)
    with pytest.raises(MfoptError, match="splitters and tandem blades"):
        imported(path, rpm=9000)


def test_the_main_blade_is_found_among_unlabelled_sections(tmp_path):
    splitter = [ROTOR.section(span) * [0.5, 1, 0.5] + [0.07, 0, 0.05] for span in (0, 0.5, 1)]
    path = write_turbogrid(tmp_path, ROTOR, splitter + [ROTOR.section(span) for span in np.linspace(0, 1, 5)])
    found = imported(path, rpm=9000, main_blade=True)
    assert miss(found.fit.machine, ROTOR) < 0.003
    assert any("main blade alone" in note for note in found.assumed.values())


@pytest.mark.parametrize(
    ("change", "facts", "message"),
    [
        ({}, {}, "--rpm"),
        ({}, {"rpm": 0, "units": "m"}, "--units"),
        ({}, {"rpm": 90000}, "check --rpm"),
        ({"walls": [STATOR.wall(1), STATOR.wall(0)]}, {"rpm": 0}, "exchanged"),
        ({"walls": [STATOR.wall(0), STATOR.wall(3)]}, {"rpm": 0}, "cover only"),
        ({"sections": [STATOR.section(0), STATOR.section(1)[:70]]}, {"rpm": 0}, "all the way round"),
    ],
)
def test_what_cannot_be_right_is_refused_with_the_cause(change, facts, message, tmp_path):
    with pytest.raises(MfoptError, match=message):
        imported(write_turbogrid(tmp_path, STATOR, **change), **facts)
