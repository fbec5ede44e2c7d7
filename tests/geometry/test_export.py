"""Exported blades are the blade, and import again unchanged."""

import numpy as np
import pytest
import pyvista as pv
from drawn_blades import ROWS, write_turbogrid
from machines import impeller, rotor

from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.geometry.formats.export import FILES, write_blade, write_curves
from mfopt.geometry.formats.reading import read_blade
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.importing.row import import_row
from mfopt.geometry.surface import triangulate

MACHINES = {
    "rotor": rotor(lean=[0, 0.003, 0], hub_fillet=0.002),
    "impeller": impeller(tip_gap=0.0004),
    "odd stator": rotor(thickness_position=0.7, tip_gap=None, hub_gap={"height": 0.001, "start": 0.5}).model_copy(
        update={"rpm": 0.0, "kind": "turbine"}
    ),
    "backward rotor": rotor(lean=0.1).model_copy(update={"rpm": -500.0}),
}


def again(path, **facts):
    return import_row(read_blade(path, Facts(**facts))).fit.machine


def apart(one, other):
    """The largest distance from either blade's points to the other's surface, over chord."""
    surfaces = [triangulate(Blade(machine).points({}).numpy()) for machine in (one, other)]
    distances = [a.compute_implicit_distance(b)["implicit_distance"] for a, b in (surfaces, surfaces[::-1])]
    return np.abs(distances).max() / np.mean(one.blade.chord)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *(("rotor", form) for form in ("turbogrid", "geomturbo", "csv")),
        ("impeller", "geomturbo"),
        ("odd stator", "turbogrid"),
        ("backward rotor", "csv"),
    ],
)
def test_an_exported_blade_imports_unchanged(name, form, tmp_path):
    machine = MACHINES[name]
    write_blade(machine, tmp_path, [form])
    back = again(tmp_path / FILES[form])
    assert (back.kind, back.blades, back.rpm) == (machine.kind, machine.blades, machine.rpm)
    for end in ("hub_gap", "tip_gap", "hub_fillet"):
        assert getattr(back.blade, end) == getattr(machine.blade, end)
    for wall in ("hub", "casing"):
        assert getattr(Blade(back).channel, wall) == pytest.approx(getattr(Blade(machine).channel, wall), abs=2e-5)
    assert apart(machine, back) < 3e-4


def test_a_blade_with_a_residual_imports_unchanged(tmp_path):
    machine = again(write_turbogrid(tmp_path, ROWS["turbine rotor"]), rpm=6000, tip_gap=0.0005)
    assert machine.blade.residual
    assert apart(machine, again(write_blade(machine, tmp_path / "out")[0])) < 5e-4


def test_a_geomturbo_file_alone_carries_speed_and_gap(tmp_path):
    path, row_file = write_blade(rotor(), tmp_path, ["geomturbo"])
    row_file.unlink()
    back = again(path)
    assert (back.kind, back.rpm, back.blade.tip_gap) == ("compressor", 10000, rotor().blade.tip_gap)
    assert apart(rotor(), back) < 3e-4


@pytest.mark.parametrize("form", ["stl", "vtp"])
def test_surfaces_are_closed_and_in_metres(form, tmp_path):
    [path] = write_blade(rotor(), tmp_path, [form])
    surface = pv.read(path)
    radius = np.hypot(*surface.points[:, 1:].T)
    assert surface.n_open_edges == 0
    assert 0.15 < radius.min() < radius.max() < 0.25
    assert 0.5 < surface.volume / (0.06 * 0.004 * 0.093) < 0.8


def test_curves_hold_the_given_points(tmp_path):
    points = Blade(rotor(lean=0.01)).points({}).numpy()
    written = write_curves(rotor(), tmp_path, points)
    assert written[0].suffix == ".inf"
    assert {"Blade 0 LE: EllipseEnd", "Blade 0 TE: EllipseEnd"} <= set(written[0].read_text().splitlines())
    assert set(written) == set(tmp_path.iterdir())
    assert np.loadtxt(tmp_path / "profile.curve").reshape(25, 129, 3)[:, :-1] == pytest.approx(points, abs=1e-11)


def test_a_pump_exports_in_every_format_and_imports_as_a_row(tmp_path):
    machine = impeller().model_copy(update={"kind": "pump"})
    assert {path.name for path in write_blade(machine, tmp_path)} >= set(FILES.values())
    assert read_blade(tmp_path / FILES["turbogrid"], Facts()).facts.kind == "compressor"


def test_an_unknown_format_writes_nothing(tmp_path):
    with pytest.raises(MfoptError, match="'step' is not a blade format"):
        write_blade(rotor(), tmp_path, ["stl", "step"])
    assert not list(tmp_path.iterdir())


def test_the_row_file_of_another_blade_is_refused(tmp_path):
    path, *_ = write_blade(rotor(), tmp_path, ["turbogrid"])
    write_turbogrid(tmp_path, ROWS["turbine rotor"]).replace(path)
    with pytest.raises(MfoptError, match=r"blade\.row\.json was written for a blade of another size"):
        again(path)
