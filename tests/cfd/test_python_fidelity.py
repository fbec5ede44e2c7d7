"""A Python fidelity has its own modules and a time limit, and no way to end the study."""

import time

import numpy as np
import openmdao.api as om
import pytest
from studies import alive, until
from subsonic import case_with

from mfopt.cfd.in_process import PythonSolver
from mfopt.cfd.settings import Fidelity
from mfopt.cfd.usercode import UserCode
from mfopt.store.store import Store
from mfopt.study.solving import checked_blade, open_runs

MISBEHAVING = """
import ctypes, os, subprocess, sys, time

def solve(design, point):
    if design["exit_angle"].any():
        {}
    return {{"efficiency": 0.9}}
"""


@pytest.fixture(scope="module")
def conditions(tmp_path_factory):
    return case_with(tmp_path_factory.mktemp("case"), "embedded").conditions()["design"]


def make_solver(path=None, code=None, time_limit=60):
    block = {"file": str(path), "name": "solve"} if path else "python"
    return PythonSolver(Fidelity(solver=block, resources={"time_limit": time_limit}), code)


def solve_design(solver, conditions, exit_angle):
    return solver.solve({"exit_angle": np.array([exit_angle])}, np.zeros((25, 128, 3)), conditions)


def write_model(directory, efficiency, is_import_late=False):
    directory.mkdir()
    (directory / "losses.py").write_text(f"EFFICIENCY = {efficiency}\n")
    (directory / "model.py").write_text(
        (
            "def solve(design, point):\n    import losses\n"
            if is_import_late
            else "import losses\ndef solve(design, point):\n"
        )
        + "    return {'efficiency': losses.EFFICIENCY, 'mass_flow': 13, 'pressure_ratio': 1.2}\n"
    )
    return directory / "model.py"


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("sys.exit()", "it called sys.exit() at model.py:6"),
        ("os._exit(0)", "its process ended with exit code 0"),
        ("ctypes.string_at(0)", "its process ended with signal 11"),
        ("ctypes.PyDLL(None).sleep(1000)", "reached its time limit of 2 s"),
    ],
)
def test_an_exit_a_crash_or_a_hang_fails_one_run(tmp_path, conditions, statement, reason):
    (tmp_path / "model.py").write_text(MISBEHAVING.format(statement))
    solver = make_solver(tmp_path / "model.py", time_limit=2)
    assert reason in solve_design(solver, conditions, 1).failure
    assert solve_design(solver, conditions, 0).quantities == {"efficiency": 0.9}


def test_the_time_limit_ends_the_programs_that_the_fidelity_started(tmp_path, conditions):
    statement = f"subprocess.run(['sh', '-c', 'echo $$ > {tmp_path}/pid; exec sleep 1000'])"
    (tmp_path / "model.py").write_text(MISBEHAVING.format(statement))
    assert "time limit" in solve_design(make_solver(tmp_path / "model.py", time_limit=2), conditions, 1).failure
    until(lambda: not alive((tmp_path / "pid").read_text()))


def test_an_object_that_swallows_its_timeout_still_fails(conditions):
    def solve(design, point):
        try:
            time.sleep(1000)
        except BaseException:
            return {"efficiency": 0.9}

    assert "time limit of 0.2 s" in solve_design(make_solver(code=solve, time_limit=0.2), conditions, 0).failure


def test_a_components_discrete_output_is_a_convergence_flag(conditions):
    class Diverged(om.ExplicitComponent):
        def setup(self):
            self.add_input("exit_angle")
            self.add_output("efficiency", np.nan)
            self.add_discrete_output("converged", False)

    assert solve_design(make_solver(code=Diverged), conditions, 0).quantities == {"converged": 0}


@pytest.mark.parametrize("is_import_late", [False, True])
def test_each_fidelity_imports_the_module_beside_its_own_file(tmp_path, is_import_late):
    expected = {"cheap": 0.8, "expensive": 0.9}
    fidelities = {
        name: {
            "solver": {"file": str(write_model(tmp_path / name, value, is_import_late)), "name": "solve"},
            "cost": value,
        }
        for name, value in expected.items()
    }
    case = case_with(tmp_path, "embedded", fidelities=fidelities)
    runs, surface = open_runs(case, Store(tmp_path)), checked_blade(case).points({}).numpy()
    results = {name: runs.poll(runs.submit(surface, name, "design")).quantities["efficiency"] for name in expected}
    assert results == expected


def test_each_components_file_imports_the_module_beside_it(tmp_path):
    paths = [write_model(tmp_path / str(value), value) for value in (0.8, 0.9)]
    functions = [UserCode(file=path, name="solve").load() for path in paths]
    assert [function({}, {})["efficiency"] for function in functions] == [0.8, 0.9]
