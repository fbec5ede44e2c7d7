"""The verbs as users call them, on small grids."""

import csv
import json
import subprocess
import sys

import pytest

from mfopt.study import examples
from mfopt.study.case import load_case
from mfopt.study.solving import solve

SMALL = ("--set", "fidelities={coarse: {cells: [24, 6, 6]}, fine: {cells: [32, 10, 8]}}")
QUICKSTART = examples.FOLDER / "quickstart.yaml"


@pytest.fixture
def mfopt(tmp_path):
    def call(*arguments, code=0):
        command = [sys.executable, "-m", "mfopt", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return call


def test_init_writes_a_case_that_passes_check_and_overwrites_nothing(mfopt, tmp_path):
    mfopt("init", "quickstart")
    assert mfopt("check", "quickstart.yaml", "--json")["variables"] == 8
    (tmp_path / "quickstart.yaml").write_text("mine")
    assert "exists" in mfopt("init", "quickstart", code=1)
    assert (tmp_path / "quickstart.yaml").read_text() == "mine"
    assert "did you mean 'rotor37'" in mfopt("init", "rotor 37", code=1)


def test_check_traces_an_invalid_blade_to_its_line(mfopt):
    line = QUICKSTART.read_text().split("  blade:")[0].count("\n") + 1
    message = mfopt("check", QUICKSTART, "--set", "machine.blade.chord=0.2", code=1)
    assert f"quickstart.yaml:{line}: machine.blade: the blade reaches the inlet plane" in message


def test_solve_holds_a_mass_flow_and_explains_one_past_choke(mfopt, tmp_path):
    solved = mfopt("solve", QUICKSTART, *SMALL, "--mass-flow", 21.5, "--json")
    assert solved["converged"] and solved["cells"] == 2560 and solved["cpu_seconds"] > 0
    assert solved["quantities"]["mass_flow"] == pytest.approx(21.5, rel=1e-4)
    choked = mfopt("solve", QUICKSTART, *SMALL, "--mass-flow", 30, "--json", code=1)
    assert (choked["converged"], choked["quantities"]) == (False, {}) and choked["reason"].startswith("choke")
    assert not list(tmp_path.iterdir())


def test_a_speedline_runs_from_choke_to_a_numerical_limit(mfopt, tmp_path):
    line = mfopt("speedline", QUICKSTART, *SMALL, "--step", 0.08, "--json")
    flows = [point["mass_flow"] for point in line["points"]]
    assert flows == sorted(flows, reverse=True) and flows[-1] < 0.85 * flows[0]
    assert line["open_end"].startswith("choke") and "numerical limit" in line["closed_end"]
    picture, table = (tmp_path / name for name in line["files"])
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert [float(row["mass_flow [kg/s]"]) for row in csv.DictReader(table.read_text().splitlines())] == flows


@pytest.mark.slow
def test_check_says_what_a_component_reads_and_keeps_its_prints_out_of_the_json(mfopt, tmp_path):
    mfopt("init", "tradeoff")
    code = tmp_path / "tradeoff" / "beam.py"
    code.write_text(code.read_text() + "print('loaded')\n")
    assert mfopt("check", "tradeoff.yaml", "--json")["components"] == {"beam": ["thickness", "blades"]}


def test_status_of_a_folder_with_no_study_says_so(mfopt):
    assert "holds no study" in mfopt("status", ".", code=1)


@pytest.mark.parametrize(
    ("name", "variables", "quantity", "low", "high"),
    [
        ("rotor37", 13, "efficiency", 0.85, 0.9),
        ("compressor_stator", 13, "loss", 0.03, 0.1),
        ("turbine_stator", 17, "loss", 0.03, 0.1),
        ("turbine_rotor", 13, "efficiency", 0.9, 0.96),
    ],
)
def test_a_shipped_row_solves_on_its_coarse_grid(name, variables, quantity, low, high):
    case = load_case(examples.FOLDER / f"{name}.yaml")
    assert (sum(each.points for each in case.variables.values()), case.aim.quantity) == (variables, quantity)
    assert low < solve(case, "coarse")["design"].run.quantities[quantity] < high


@pytest.mark.slow
def test_the_quick_start_gains_half_a_point_that_a_cold_solve_confirms(mfopt):
    summary = mfopt("run", QUICKSTART, "--json")
    before, after = (summary[name]["quantities"] for name in ("baseline", "best"))
    assert after["efficiency"] - before["efficiency"] >= 0.005
    assert abs(after["mass_flow"] / before["mass_flow"] - 1) <= 0.01
    assert after["pressure_ratio"] / before["pressure_ratio"] >= 0.995
    assert summary["proxy"]["retrainings"] >= 3
    assert summary["confirmed"] and summary["closing_check"]["least_gain"] >= 0.005
    again = mfopt("solve", "runs/quickstart/best/case.yaml", "--json")["quantities"]
    assert again["efficiency"] == pytest.approx(after["efficiency"], abs=5e-4)
