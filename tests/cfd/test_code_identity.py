"""Results of different code are never mixed, and jobs leave the user's files alone."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from studies import until
from subsonic import case_with

import mfopt
from mfopt.cfd import runs as runs_module
from mfopt.cfd import solvers
from mfopt.cfd.code_versions import CodeChangedError
from mfopt.cfd.external.arguments import CommandFiles
from mfopt.cfd.external.settings import Command
from mfopt.cfd.result import Result
from mfopt.cfd.su2.quantities import recompute_quantities
from mfopt.cfd.su2.solver import Su2Solver
from mfopt.errors import MfoptError
from mfopt.jobs.launcher import log_tail
from mfopt.store.store import Store
from mfopt.study.solving import checked_blade, open_runs

WRITE_RESULT = (
    "printf 'efficiency = %s\\nmass_flow = 13\\npressure_ratio = 1.2\\nconverged = yes\\n' $ETA > result.txt\n"
)
MODEL = "def solve(design, point):\n    {}\n    return {{'efficiency': ETA, 'mass_flow': 13, 'pressure_ratio': 1.2}}\n"
STUDY = {"launcher": {"slots": 1}, "proxy": False, "closing_check": False, "sample_only": True}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def run_study(directory, solver, budget, *overrides):
    case_with(directory, solver, budget=budget, **STUDY)
    return mfopt.Study(mfopt.load_case(directory / "case.yaml", overrides), directory / "study").run(report=False)


def run_study_without_code_versions(directory, solver, patch, *overrides):
    """Store two evaluations as releases did whose hashes covered no code."""
    patch.setattr(runs_module.Runs, "_describe_fidelity", lambda runs, name: runs.fidelities[name].physics())
    patch.setattr(runs_module.Runs, "record_code", lambda *arguments, **options: None)
    summary = run_study(directory, solver, 2, *overrides)
    with closing(sqlite3.connect(directory / "study" / "study.db")) as connection, connection:
        assert connection.execute("DELETE FROM notes WHERE name LIKE 'code%'").rowcount == 1
    return summary


def solve_efficiency(directory, solver):
    solution = mfopt.solve(case_with(directory, solver), folder=directory / "out")["design"]
    return solution.run.quantities["efficiency"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["sh", "run.sh", "deck.in", "top"], {"run.sh", "lib/mesh.sh", "deck.in"}),
        (["<<python>>", "-S", "solver.py"], {"solver.py", "lib/losses.py", "lib/late.py"}),
        (["sh", "-e", "plain"], {"plain"}),
        (["mpirun", "-n", "4", "mycfd", "lib/../deck.in"], {"bin/mycfd", "deck.in"}),
        (["sh", "-c", "sh {}/run.sh --deck={}/deck.in > /dev/null"], {"run.sh", "lib/mesh.sh", "deck.in"}),
    ],
)
def test_the_files_of_a_command_are_found_and_no_others(tmp_path, monkeypatch, command, expected):
    files = dict.fromkeys(["deck.in", "plain", "unused.py", "lib/mesh.sh", "lib/late.py", "bin/mycfd"], "")
    files["run.sh"] = '# not unused.py\n. "$(dirname "$0")/lib/mesh.sh"\n'
    files |= {
        "solver.py": "import os, numpy\nfrom lib import losses\n",
        "lib/losses.py": "def f():\n from . import late",
    }
    write_files(tmp_path, files)
    (tmp_path / "bin" / "mycfd").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    command = [word.replace("{}", str(tmp_path)) for word in command]
    sources = CommandFiles(Command(kind="command", command=command, directory=tmp_path)).read_sources()
    assert {os.path.relpath(file.location, tmp_path) for file in sources.values()} == expected


def test_a_study_refuses_an_edited_script_by_name_and_follows_a_move(tmp_path):
    home, solver = tmp_path / "home", {"command": ["sh", "run.sh"]}
    write_files(home, {"run.sh": "ETA=0.88\n" + WRITE_RESULT})
    run_study(home, solver, 1)
    write_files(home, {"run.sh": "ETA=0.90\n" + WRITE_RESULT})
    with pytest.raises(MfoptError, match=r"fidelities\.top\.solver: .*home/run\.sh has changed"):
        run_study(home, solver, 2)
    write_files(home, {"run.sh": "ETA=0.88\n" + WRITE_RESULT})
    moved = shutil.move(home, tmp_path / "moved")
    assert run_study(moved, solver, 2)["spent"] == 2
    write_files(moved, {"run.sh": "# a comment\nETA=0.88\n" + WRITE_RESULT})
    assert run_study(moved, solver, 3, "fidelities.top.ignore_changes=run.sh")["spent"] == 3
    assert len(list((moved / "study" / "jobs").iterdir())) == 3


def test_a_script_may_be_corrected_after_its_baseline_failed(tmp_path):
    solver = {"command": ["sh", "run.sh"]}
    write_files(tmp_path, {"run.sh": "ETA=88\n" + WRITE_RESULT})
    with pytest.raises(MfoptError, match="baseline failed"):
        run_study(tmp_path, solver, 2)
    write_files(tmp_path, {"run.sh": "ETA=0.88\n" + WRITE_RESULT})
    summary = run_study(tmp_path, solver, 2)
    assert (summary["baseline"]["objective"], summary["spent"], summary["failures"]) == (0.88, 2, [])


def test_solve_gives_the_result_of_the_current_code_and_keeps_the_earlier_one(tmp_path):
    for efficiency in (0.88, 0.90, 0.88):
        write_files(tmp_path, {"run.sh": "ETA=$(cat $1)\n" + WRITE_RESULT, "deck.in": str(efficiency)})
        assert solve_efficiency(tmp_path, {"command": ["sh", "run.sh", "deck.in"]}) == efficiency
    assert len(list((tmp_path / "out" / "jobs").iterdir())) == 2


def test_a_queued_job_does_not_run_a_script_that_was_edited_meanwhile(tmp_path, monkeypatch):
    write_files(tmp_path, {"run.sh": "ETA=0.88\n" + WRITE_RESULT})
    case = case_with(tmp_path, {"command": ["sh", "run.sh"]})
    runs = open_runs(case, Store(tmp_path / "study"))
    submit_job = runs.launcher.submit

    def edit_and_submit(job):
        write_files(tmp_path, {"run.sh": "ETA=0.90\n" + WRITE_RESULT})
        submit_job(job)

    monkeypatch.setattr(runs.launcher, "submit", edit_and_submit)
    key = runs.submit(checked_blade(case).points({}).numpy(), "top", "design")
    with pytest.raises(CodeChangedError, match=r"run\.sh has changed"):
        until(lambda: runs.poll(key).state != "pending")
    assert "has changed since this job was submitted" in log_tail(runs.folder(f"{key}.failed-1"))
    assert runs.store.run(key).state == "pending"
    assert not list(tmp_path.rglob("result.txt"))


@pytest.mark.parametrize(
    "statement",
    [
        "from calibration import ETA",
        "ETA = __import__('calib' + 'ration').ETA",
        "import runpy; ETA = runpy.run_path(__file__.replace('model.py', 'calibration.py'))['ETA']",
    ],
)
def test_a_study_refuses_an_edited_module_however_slow_its_fidelity_is(tmp_path, monkeypatch, statement):
    monkeypatch.setattr(runs_module, "_SLOW_SECONDS", 0)
    solver = {"file": "model.py", "name": "solve"}
    write_files(tmp_path, {"model.py": MODEL.format(statement), "calibration.py": "ETA = 0.88\n"})
    run_study(tmp_path, solver, 1)
    write_files(tmp_path, {"calibration.py": "ETA = 0.90\n"})
    with pytest.raises(MfoptError, match=r"calibration\.py has changed"):
        run_study(tmp_path, solver, 2)
    assert [run.quantities["efficiency"] for run in Store.read(tmp_path / "study").runs()] == [0.88]


def test_a_function_of_the_main_script_counts_with_its_constants_and_modules_only(tmp_path):
    def read_digests(bias=0.0, budget=3, slope=1):
        script = (
            "from mfopt.cfd.source_files import read_object_sources\nimport table\n"
            f"BIAS, BUDGET = {bias}, {budget}\ndef offset():\n    return BIAS\n"
            "def solve(design, point):\n    return table.SLOPE + offset()\n"
            "print(sorted((name, file.digest) for name, file in read_object_sources(solve).items()))"
        )
        write_files(tmp_path, {"main.py": script, "table.py": f"SLOPE = {slope}\n"})
        return subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"])

    digests = read_digests()
    assert read_digests(budget=4) == digests
    assert len({digests, read_digests(bias=0.02), read_digests(slope=2)}) == 3


def test_a_new_revision_of_the_embedded_solver_changes_the_hash_and_is_refused(tmp_path, monkeypatch):
    case = case_with(tmp_path, "embedded")
    runs, surface = open_runs(case, Store(tmp_path)), checked_blade(case).points({}).numpy()
    key = runs.key(surface, "top", "design")
    runs.record_code("top")
    monkeypatch.setattr(solvers, "EMBEDDED_REVISION", solvers.EMBEDDED_REVISION + 1)
    revised = open_runs(case, runs.store)
    assert revised.key(surface, "top", "design") != key
    assert revised.identify_fidelity("top") != runs.identify_fidelity("top")
    with pytest.raises(CodeChangedError, match="revision was"):
        revised.get_code_tracker("top").require_version(runs.get_code_tracker("top").version.id)


def test_a_study_whose_hashes_cover_no_code_keeps_them_and_is_guarded_from_then_on(tmp_path, monkeypatch):
    solver = {"command": ["sh", "run.sh"]}
    write_files(tmp_path, {"run.sh": "ETA=0.88\n" + WRITE_RESULT})
    with monkeypatch.context() as patch:
        run_study_without_code_versions(tmp_path, solver, patch)
    old_jobs = set((tmp_path / "study" / "jobs").iterdir())
    assert run_study(tmp_path, solver, 3)["spent"] == 3
    assert len(set((tmp_path / "study" / "jobs").iterdir()) - old_jobs) == 1
    write_files(tmp_path, {"run.sh": "ETA=0.90\n" + WRITE_RESULT})
    with pytest.raises(MfoptError, match=r"run\.sh has changed"):
        run_study(tmp_path, solver, 4)


def test_a_job_reads_and_writes_its_own_copy_of_a_file_beside_the_case(tmp_path):
    users_files = {"mesh.dat": "0.5", "logs/history.dat": "last week's results"}
    script = "echo 0.88 > mesh.dat; ETA=$(cat $1); echo solved > $2\n" + WRITE_RESULT
    write_files(tmp_path, users_files | {"run.sh": script})
    assert solve_efficiency(tmp_path, {"command": ["sh", "run.sh", *users_files]}) == 0.88
    assert {name: (tmp_path / name).read_text() for name in users_files} == users_files
    assert [path.read_text() for path in tmp_path.glob("out/jobs/*/logs/history.dat")] == ["solved\n"]


def test_a_log_that_jobs_write_by_its_absolute_path_is_not_code(tmp_path):
    write_files(tmp_path, {"run.sh": "echo solved >> $1; ETA=$(cat $2)\n" + WRITE_RESULT, "log": "", "deck": "0.88"})
    solver = {"command": ["sh", "run.sh", str(tmp_path / "log"), str(tmp_path / "deck")]}
    for budget in (2, 3):
        run_study(tmp_path, solver, budget)
    assert (tmp_path / "log").read_text() == 3 * "solved\n"
    write_files(tmp_path, {"deck": "0.90"})
    with pytest.raises(MfoptError, match="deck has changed"):
        run_study(tmp_path, solver, 4)


def test_su2_runs_of_revision_1_are_integrated_again_and_not_solved_again(tmp_path, monkeypatch):
    """The embedded solver supplies the field, and a stand-in for revision 1 stores too high an efficiency."""

    def collect_revision_1(solver, job_directory, needed):
        quantities = Result.load(job_directory).quantities
        return Result(quantities | {"efficiency": quantities["efficiency"] + 0.011})

    solver, grid = {"kind": "su2", "executable": "sh"}, "fidelities.top.cells=[24, 6, 6]"
    monkeypatch.setattr(Su2Solver, "prepare", lambda *arguments: [sys.executable, "-m", "mfopt.cfd.embedded", "1"])
    with monkeypatch.context() as patch:
        patch.setattr(Su2Solver, "collect", collect_revision_1)
        before = run_study_without_code_versions(tmp_path, solver, patch, grid)
    job_directories = set((tmp_path / "study" / "jobs").iterdir())
    after = run_study(tmp_path, solver, 2, grid)
    assert set((tmp_path / "study" / "jobs").iterdir()) == job_directories
    assert after["spent"] == 2
    for design in ("baseline", "best"):
        expected = recompute_quantities(tmp_path / "study" / after[design]["jobs"][0])["efficiency"]
        assert after[design]["objective"] == pytest.approx(expected, abs=1e-12)
        assert after[design]["objective"] != pytest.approx(before[design]["objective"], abs=1e-3)
