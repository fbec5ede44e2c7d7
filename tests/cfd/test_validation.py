"""Every kind of solver passes the same validation."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from subsonic import CASES, case_with

import mfopt
from mfopt.cfd.result import Result
from mfopt.cfd.validation import validate_result
from mfopt.errors import MfoptError
from mfopt.study.solving import check_solvers, solve_points

VALID = {"efficiency": 0.91, "mass_flow": 12.9, "pressure_ratio": 1.18}
CONDITIONS = mfopt.load_case(CASES / "su2.yaml").conditions()["design"]
PUMP = CASES / "pump.yaml"


def make_solver_block(directory, kind, quantities):
    """A solver of that kind which gives `quantities` for any design."""
    if kind == "command":
        return {"command": ["sh", "-c", 'echo "$1" > result.json', "sh", json.dumps({"converged": True} | quantities)]}
    (directory / "model.py").write_text(f"def solve(design, point):\n    return {quantities!r}\n")
    return {"file": "model.py", "name": "solve"}


@pytest.mark.parametrize(
    ("quantities", "reason"),
    [
        ({"converged": 0}, "did not converge"),
        ({"efficiency": 1.7}, "above 1"),
        ({"efficiency": -0.2}, "must be above 0"),
        ({"efficiency": math.inf}, "not a finite number"),
        ({"power": 1e20}, "sentinel"),
        ({"power": -999}, "must be above 0"),
        ({"power": 1e12}, "physical range"),
        ({"exit_angle": -9999}, "physical range"),
        ({"pressure_ratio": 9999}, "physical range"),
        ({"mass_flow": 12900}, "check its unit"),
        ({"back_pressure": 1.05}, "check its unit"),
        ({"power": 200}, "check its unit"),
        ({"throttle": 12}, "off the operating point"),
        ({"mass_imbalance": -0.05}, "mass imbalance"),
    ],
)
def test_an_unphysical_result_is_a_failure(quantities, reason):
    result = validate_result(Result(VALID | quantities), CONDITIONS, ["efficiency"])
    assert reason in result.failure
    assert result.quantities == {}


@settings(derandomize=True, deadline=None)
@given(st.floats(0.05, 0.999), st.floats(1.001, 12), st.floats(2, 60))
def test_a_thermodynamically_consistent_result_passes_unchanged(efficiency, pressure_ratio, mass_flow):
    work = 1005 * 288.15 * (pressure_ratio ** (0.4 / 1.4) - 1) / max(efficiency, 0.3)
    quantities = {"efficiency": efficiency, "pressure_ratio": pressure_ratio, "mass_flow": mass_flow}
    quantities |= {"work": work, "power": work * mass_flow}
    assert validate_result(Result(quantities | {"converged": 1}), CONDITIONS, quantities) == Result(quantities)


@pytest.mark.parametrize("kind", ["command", "python"])
@pytest.mark.parametrize(
    ("quantities", "reason"),
    [({"converged": False}, "did not converge"), ({"efficiency": 1.7}, "above 1"), ({"mass_flow": 1e20}, "sentinel")],
)
def test_solve_raises_on_an_invalid_result_of_any_solver(tmp_path, kind, quantities, reason):
    case = case_with(tmp_path, make_solver_block(tmp_path, kind, VALID | quantities))
    with pytest.raises(MfoptError, match=f"no result at 'design': .*{reason}"):
        mfopt.solve(case)


@pytest.mark.parametrize("kind", ["command", "python"])
def test_a_stated_unit_is_converted_for_any_solver(tmp_path, kind):
    case = case_with(tmp_path, make_solver_block(tmp_path, kind, VALID | {"power": "200 kW", "efficiency": "91 %"}))
    assert mfopt.solve(case)["design"].run.quantities == pytest.approx(VALID | {"power": 200_000})


def test_a_pump_takes_its_stage_quantities_from_a_command(tmp_path):
    quantities = {"head": 104.0, "power": 36_000.0, "efficiency": 0.78, "npsh": 4.0}
    block = json.dumps({"own": {"cells": [24, 6, 6], "solver": make_solver_block(tmp_path, "command", quantities)}})
    solutions = mfopt.solve(mfopt.load_case(PUMP, [f"fidelities={block}"]))
    assert [solution.run.quantities for solution in solutions.values()] == [quantities] * len(solutions)


def test_a_pump_that_gives_no_head_says_so(tmp_path):
    with pytest.raises(
        MfoptError, match=r"operating_points\.\w+: This pump cannot pass this flow: its head would be -"
    ):
        check_solvers(mfopt.load_case(PUMP, ["pump.flow=0.08", "pump.rpm=1450"]))
    block = {"own": {"cells": [24, 6, 6], "solver": make_solver_block(tmp_path, "command", {"head": -3})}}
    case = mfopt.load_case(PUMP, [f"fidelities={json.dumps(block)}", "objective={maximize: head}", "constraints=null"])
    assert "cannot pass this flow" in solve_points(case)["design"].run.reason


def test_solve_replaces_its_own_field_but_not_the_users(tmp_path):
    case, field = case_with(tmp_path, "embedded", cells=(24, 6, 6)), tmp_path / "out" / "design.vts"
    field.parent.mkdir()
    field.write_text("the user's mesh")
    with pytest.raises(MfoptError, match=r"design\.vts would be replaced"):
        mfopt.solve(case, folder=field.parent)
    assert field.read_text() == "the user's mesh"
    assert not (field.parent / "jobs").exists()
    field.unlink()
    first, second = (mfopt.solve(case, folder=field.parent)["design"].run for _ in range(2))
    assert first == second
    field.write_text("edited")
    with pytest.raises(MfoptError, match=r"design\.vts would be replaced"):
        mfopt.solve(case, folder=field.parent)
