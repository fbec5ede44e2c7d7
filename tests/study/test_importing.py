"""The case that `import` writes."""

import json
from pathlib import Path

import numpy as np
import pytest
import typer
from drawn_blades import RADIAL_STATORS, ROWS, write_turbogrid
from ruamel.yaml import YAML
from typer.testing import CliRunner

from mfopt.cli.importing import import_blade
from mfopt.errors import MfoptError
from mfopt.geometry.formats.settings import Facts
from mfopt.study import trial_points
from mfopt.study.case import load_case
from mfopt.study.importing import import_case
from mfopt.study.solving import solve

DATA = Path(__file__).parents[3] / "shared" / "data"
ROTOR = ROWS["compressor rotor"]
ROTOR_37 = {"rpm": 17188.7, "tip_gap": 0.000356}
PUBLIC = {
    "blade_files/rotor37_curve/BladeGen.inf": (ROTOR_37, 36, -17188.7, 0.252),
    "blade_files/geomturbo/Rotor37_Autoblade.geomTurbo": (ROTOR_37, 36, -17188.7, 0.252),
    "rotor37/blade.csv": (ROTOR_37 | {"blades": 36}, 36, -17188.7, 0.252),
    "blade_files/hannover_crv/1_Rotor1_Blade.inf": ({"rpm": 17100}, 23, 17100, 0.17),
    "blade_files/hannover_crv/2_Stator1_Vane.inf": ({"rpm": 0}, 30, 0, 0.17),
    "ls89/point_cloud_LS89.txt": ({"units": "m", "axis": "z", "pitch": 0.0575}, 2000, 0, 18.4),
}


def command(*arguments):
    app, arguments = typer.Typer(), [*arguments, "--no-solve"]
    app.command()(import_blade)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def public(name, folder, verify=False):
    if not (DATA / name).exists():
        pytest.skip("the public blade files are not beside the repository")
    return import_case(DATA / name, folder / "case.yaml", Facts(**PUBLIC[name][0]), verify=verify)


def test_each_assumption_is_printed_and_marked_in_a_case_that_loads(tmp_path):
    printed = command(write_turbogrid(tmp_path, ROTOR), "--out", out := tmp_path / "my rotor.yaml", "--rpm", 9000)
    notes = [line for line in printed.splitlines() if line.startswith("assumed:")]
    assert all(any(word in note for note in notes) for word in ("standard air", "least incidence", "no tip gap"))
    assert all(f"# {note}\n" in out.read_text() for note in notes)
    case = load_case(out)
    assert (case.name, case.aim.maximize) == ("my rotor", "efficiency")
    assert set(case.constraints) == {"mass_flow", "pressure_ratio"}
    assert "thickness" not in case.variables


def test_a_tip_speed_gives_the_shaft_speed(tmp_path):
    file, out = write_turbogrid(tmp_path, ROTOR), tmp_path / "a.yaml"
    with pytest.raises(MfoptError, match="only one of --rpm and --tip-speed"):
        command(file, "--out", out, "--tip-speed", 250, "--rpm", 9000)
    command(file, "--out", out, "--tip-speed", 250)
    assert abs(load_case(out).machine.rpm) * np.pi / 30 * 0.281 == pytest.approx(250, rel=0.004)


def test_flags_are_written_as_given_and_not_called_assumptions(tmp_path):
    flags = "--rpm 9000 --tip-gap 0.0004 --total-pressure 2e5 --total-temperature 400 --swirl 10 --mass-flow 31 --json"
    result = json.loads(command(write_turbogrid(tmp_path, ROTOR), "--out", tmp_path / "a.yaml", *flags.split()))
    assert (result["blades"], result["tip_radius"]) == (36, pytest.approx(0.281, abs=0.001))
    assert result["fit_error"] < 0.003
    assert not [key for key in result["assumed"] if "design" in key or "gap" in key]
    case = load_case(tmp_path / "a.yaml")
    point = case.operating_points["design"]
    assert (point.control, case.machine.blade.tip_gap.height) == (("mass_flow", 31), 0.0004)
    assert point.inlet.model_dump() == {"total_pressure": 2e5, "total_temperature": 400, "swirl": 10}


@pytest.mark.parametrize(
    ("name", "control", "duty"),
    [
        ("compressor stator", "throttle", "exit_angle"),
        ("turbine stator", "back_pressure", "exit_angle"),
        ("turbine rotor", "back_pressure", "work"),
    ],
)
def test_the_file_holds_the_fitted_case_with_the_duty_of_its_kind(name, control, duty, tmp_path):
    row = ROWS[name]
    case = import_case(write_turbogrid(tmp_path, row), tmp_path / "a.yaml", Facts(rpm=row.rpm), verify=False).case
    assert load_case(tmp_path / "a.yaml").model_dump() == case.model_dump()
    point = case.operating_points["design"]
    assert (point.control[0], set(case.constraints)) == (control, {"mass_flow", duty})
    assert np.mean(point.inlet.swirl) == pytest.approx(70 if row.rpm else np.mean(row.inlet), abs=4)


def test_a_hot_inlet_gets_hot_air_in_the_estimate_and_in_the_file(tmp_path):
    file = write_turbogrid(tmp_path, ROWS["turbine stator"])
    command(file, "--out", out := tmp_path / "a.yaml", "--rpm", 0, "--total-temperature", 1500)
    fluid = YAML(typ="safe").load(out)["fluid"]
    # Tables of air at 1,500 K.
    assert fluid == pytest.approx({"cp": 1211, "gamma": 1.311, "viscosity": 5.6e-5}, rel=0.015)
    command(file, "--out", cold := tmp_path / "b.yaml", "--rpm", 0, "--total-temperature", 1500, "--gamma", 1.4)
    hot_drop, cold_drop = (
        np.log(101325 / load_case(path).operating_points["design"].back_pressure) for path in (out, cold)
    )
    assert hot_drop / cold_drop == pytest.approx(
        1.311 / 1.4, abs=0.02
    )  # At one Mach number it is proportional to gamma.


@pytest.mark.parametrize(
    ("name", "constraints"),
    [("compressor rotor", {"head"}), ("turbine rotor", {"head", "work"}), ("compressor stator", {"exit_angle"})],
)
def test_a_density_gives_a_liquid_case_at_a_flow_that_suits_the_blade(name, constraints, tmp_path):
    row, flow = ROWS[name], {"density": 850, "viscosity": 0.004}
    rpm = row.rpm and 1000
    import_case(write_turbogrid(tmp_path, row), tmp_path / "a.yaml", Facts(rpm=rpm), flow, verify=False)
    case = load_case(tmp_path / "a.yaml")
    point = case.operating_points["design"]
    assert (case.fluid.model_dump(), set(case.constraints)) == (flow, constraints)
    axial_speed = point.mass_flow / (850 * np.pi * (0.281**2 - 0.197**2))
    relative = axial_speed * np.tan(np.radians(np.mean(point.inlet.swirl))) - rpm * np.pi / 30 * 0.239
    assert np.degrees(np.arctan(relative / axial_speed)) == pytest.approx(np.mean(row.inlet), abs=6)


def import_with_stub_solver(monkeypatch, directory, find_failure, flow=None):
    monkeypatch.setattr(trial_points, "_find_failure", lambda case: find_failure(case.operating_points["design"]))
    file = write_turbogrid(directory, ROWS["compressor stator"])
    return import_case(file, directory / "a.yaml", Facts(rpm=0), flow)


def test_a_choked_estimate_is_lowered_until_it_converges(monkeypatch, tmp_path):
    throttles = []

    def find_failure(point):
        throttles.append(point.throttle)
        return ("coarse", "choke: stub") if len(throttles) < 3 else None

    done = import_with_stub_solver(monkeypatch, tmp_path, find_failure)
    assert done.converged and throttles[0] > throttles[1] > throttles[2]
    assert load_case(tmp_path / "a.yaml").operating_points["design"].throttle == throttles[2]
    assert "72% of the estimate" in done.assumed["operating_points.design.throttle"]


def test_a_given_point_is_never_adjusted_and_its_failure_is_reported(monkeypatch, tmp_path):
    points = []
    flow = {"swirl": 70, "mass_flow": 5}
    done = import_with_stub_solver(monkeypatch, tmp_path, lambda point: points.append(point) or ("fine", "stall"), flow)
    assert [(point.inlet.swirl, point.mass_flow) for point in points] == [(70, 5)]
    assert done.converged is False and "the fine grid gives stall" in done.advice
    assert f"# warning: {done.advice}\n" in (tmp_path / "a.yaml").read_text()


def test_an_existing_file_is_replaced_only_when_forced_and_never_the_source(tmp_path):
    source, out = write_turbogrid(tmp_path, ROTOR), tmp_path / "a.yaml"
    out.write_text("mine")
    with pytest.raises(MfoptError, match="--force"):
        command(source, "--out", out, "--rpm", 9000)
    with pytest.raises(MfoptError, match="one of the files to import"):
        command(source, "--out", source, "--rpm", 9000, "--force")
    assert out.read_text() == "mine"
    command(source, "--out", out, "--rpm", 9000, "--force")
    assert load_case(out).machine.blades == 36


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--units furlong", "--units: use one of m, cm"),
        ("--axis q", "--axis"),
        ("--blades 0", "--blades"),
        ("--tip-gap -1", "--tip-gap"),
        ("--tip-gap 0.4", "lengths are in metres"),
        ("--swirl 95", "--swirl"),
        ("--mass-flow nan", "--mass-flow"),
        ("--mass-flow 3 --throttle 4", "only one of"),
        ("--density 998 --gamma 1.3", "--gamma is for a gas"),
        ("--density 998 --throttle 3", "--throttle is for a gas"),
        ("--density -1", "--density"),
        ("--total-temperature 15", "--total-temperature: is 15 K"),
        ("--axis y", "row.inf: "),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(flags, message, tmp_path):
    with pytest.raises(MfoptError, match=message):
        command(write_turbogrid(tmp_path, ROTOR), "--out", tmp_path / "a.yaml", "--rpm", 9000, *flags.split())
    assert not (tmp_path / "a.yaml").exists()


@pytest.mark.parametrize("name", PUBLIC)
def test_public_blades_import_within_the_promised_error(name, tmp_path):
    done = public(name, tmp_path)
    machine = done.case.machine
    assert (machine.blades, machine.rpm, done.tip_radius) == pytest.approx(PUBLIC[name][1:], rel=0.005)
    assert machine.kind == ("turbine" if "ls89" in name else "compressor")
    assert done.fit.error < 0.003
    if machine.kind == "turbine":  # a vane for axial inflow, with a thick nose
        assert np.mean(machine.blade.inlet_angle) == pytest.approx(0, abs=5)
    if machine.blades == 36:  # NASA measured 20.52 kg/s at a pressure ratio of 2.084 and a temperature ratio of 1.266
        assert done.case.operating_points["design"].throttle == pytest.approx(20.52 * 1.266**0.5 / 2.084, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*ROWS, *RADIAL_STATORS, *PUBLIC])
def test_an_imported_case_solves(name, tmp_path):
    if row := (ROWS | RADIAL_STATORS).get(name):
        done = import_case(write_turbogrid(tmp_path, row), tmp_path / "case.yaml", Facts(rpm=row.rpm), verify=False)
    else:
        done = public(name, tmp_path)
    run = solve(done.case, "coarse")["design"].run
    assert run.state == "done", run.reason
    assert run.quantities["efficiency"] > 0.75 if done.case.machine.rpm else run.quantities["loss"] < 0.15


@pytest.mark.slow
def test_a_low_speed_impeller_behind_a_bend_converges_near_its_measured_flow(tmp_path):
    if not (source := DATA / "ercoftac_pump").exists():
        pytest.skip("the public blade files are not beside the repository")
    walls = {"hub": source / "hub.curve", "casing": source / "shroud.curve"}
    done = import_case(source / "impeller.inf", tmp_path / "case.yaml", Facts(rpm=2000, tip_gap=0.0004), **walls)
    assert done.converged
    run = solve(load_case(tmp_path / "case.yaml"), "coarse")["design"].run
    assert run.quantities["mass_flow"] == pytest.approx(0.2894 * 1.2, rel=0.15)
