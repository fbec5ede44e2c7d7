"""Solvers that are a command, or the user."""

import json
import shutil

import pytest
from subsonic import CASES, case_with, write_case

from mfopt.cli.display import print_summary
from mfopt.errors import MfoptError
from mfopt.store.store import Store
from mfopt.study.case import load_case
from mfopt.study.casefile import write_settings
from mfopt.study.solving import check_solvers, checked_blade, open_runs, solve, solve_points
from mfopt.study.status import status
from mfopt.study.study import Study

GOOD = "efficiency = 0.91\nmass_flow = 12.9\npressure_ratio = 1.18\nconverged = true\n"


def writing(text, printed=""):
    """A command that leaves `text` as result.txt."""
    return ["sh", "-c", 'printf %s "$1" > result.txt; echo "$2"', "sh", text, printed]


def outcome(folder, solver):
    return solve_points(case_with(folder, solver), folder=folder / "out")["design"].run


def test_a_job_gets_its_inputs_and_its_arguments_unchanged(tmp_path):
    (tmp_path / "deck.in").write_bytes(b"\xb0 $HOME ${X} {{1}} a<<b; <<blades>> <<rpm:9.1f>> <<throttle>>\r\n")
    (tmp_path / "code.py").write_text(
        f"import json, sys\njson.dump(sys.argv[1:], open('seen.json', 'w'))\nopen('result.txt', 'w').write({GOOD!r})"
    )
    command = ["<<python>>", "code.py", "deck.in", "-n", 4, "<<ranks>>", "a b; $(touch x) *"]
    run = outcome(tmp_path, {"command": command, "templates": ["deck.in"]})
    job = tmp_path / "out" / "jobs" / run.key
    assert run.quantities == {"efficiency": 0.91, "mass_flow": 12.9, "pressure_ratio": 1.18}
    assert (job / "deck.in").read_bytes() == b"\xb0 $HOME ${X} {{1}} a<<b; 36    8000.0 11.2\r\n"
    assert json.loads((job / "seen.json").read_text()) == ["deck.in", "-n", "4", "1", "a b; $(touch x) *"]
    for name in ("blade.stl", "blade.vtp", "curves/blade.inf", "grid.vts", "grid.xyz", "inlet.csv"):
        assert (job / name).stat().st_size


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GOOD.replace("0.91", "NaN"), "not a finite number"),
        (GOOD.replace("0.91", "91.0"), "mark a percentage"),
        (GOOD.replace("true", "false"), "did not converge"),
        (GOOD.replace("converged = true\n", ""), "nothing shows that the run converged"),
        (GOOD.replace("mass_flow", "massfow"), "no mass_flow"),
        (GOOD[:32], "cut short"),
        (GOOD + "throttle = 12\n", "off the operating point"),
        (GOOD + "mass_imbalance = 9 %\n", "mass imbalance"),
    ],
)
def test_a_bad_result_with_exit_code_0_is_a_failure(tmp_path, text, reason):
    run = outcome(tmp_path, {"command": writing(text)})
    assert (run.state, run.quantities) == ("failed", {})
    assert reason in run.reason


@pytest.mark.parametrize(("printed", "state"), [("  CONVERGED at 400", "done"), ("NOT CONVERGED", "failed")])
def test_a_printed_line_can_vouch_for_convergence(tmp_path, printed, state):
    command = writing(GOOD.replace("converged = true\n", ""), printed)
    assert outcome(tmp_path, {"command": command, "converged_text": "CONVERGED"}).state == state


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("fluent", r"case.yaml:\d+: fidelities.top.solver: should be embedded, su2, manual or loss_model"),
        ({"command": "mycfd -n 4"}, "solver.command: no shell splits it"),
        ({"command": ["sh"], "template": "a"}, "solver.template: unknown key; did you mean 'templates'"),
        ({"command": ["sh"], "templates": ["gone.in"]}, "solver.templates.0: there is no file .*gone.in"),
        ({"command": ["sh"], "quantities": "../result.txt"}, "inside the job's folder"),
        ({"kind": "manual", "field": {"file": "f.vtu", "frame": "rel"}}, "solver.field.frame: should be 'absolute'"),
        ({"kind": "su2", "options": {"MESH_FILENAME": "x"}}, "solver.options: mfopt must set MESH_FILENAME"),
        ({"kind": "su2", "executable": "no/SU2_CFD"}, "solver.executable: .*no/SU2_CFD does not exist; install SU2"),
        ({"command": ["no-such-cfd"]}, "solver.command: no-such-cfd is not on PATH"),
        ({"command": ["sh", "<<rank>>"]}, "solver.command: <<rank>> has no value.*did you mean <<ranks>>"),
        ({"kind": "manual", "templates": "deck.in"}, "deck.in:2: <<back_pressure>> has no value"),
    ],
)
def test_a_faulty_solver_block_names_its_key_and_cause(tmp_path, solver, message):
    (tmp_path / "deck.in").write_text("<<rpm>>\n<<back_pressure>>\n")
    with pytest.raises(MfoptError, match=message):
        check_solvers(case_with(tmp_path, solver))


def test_a_templates_content_is_physics_and_its_place_is_not(tmp_path):
    home = tmp_path / "home"
    path = write_case(home, {"command": ["sh", "run.sh"], "templates": ["deck.in"]})
    (home / "deck.in").write_text("cfl 1\n")
    (home / "run.sh").write_text("true\n")
    store, case = Store(tmp_path / "study"), load_case(path)
    store.require_same("physics", case.physics())
    write_settings(case, tmp_path / "study" / "case.yaml")

    (home / "deck.in").write_text("cfl 2\n")
    with pytest.raises(MfoptError, match=r"fidelities\.top\.solver\.templates\.deck\.in was"):
        store.require_same("physics", load_case(path).physics())
    (home / "deck.in").write_text("cfl 1\n")
    assert load_case(home.rename(tmp_path / "elsewhere") / "case.yaml").physics() == case.physics()
    assert load_case((tmp_path / "study").rename(tmp_path / "moved") / "case.yaml").physics() == case.physics()


@pytest.fixture
def manual(tmp_path):
    """A waiting job's folder, and a function that looks at it as a new driver would."""
    case = case_with(tmp_path, {"kind": "manual", "settle": 0})
    runs = open_runs(case, Store(tmp_path / "study"))
    key = runs.submit(checked_blade(case).points({}).numpy(), "top", "design")
    return runs.folder(key), lambda: open_runs(case, Store(tmp_path / "study")).poll(key)


def test_a_manual_job_outlasts_a_slow_copy_and_a_typo(manual):
    folder, look = manual
    assert "pressure_ratio = ..." in (folder / "instructions.txt").read_text()
    for text in [GOOD[:length] for length in range(0, len(GOOD) - 5, 3)] + [GOOD.replace("12.9", "12.p")]:
        (folder / "result.txt").write_text(text)
        assert look().state == "pending"
    assert "result.txt:2: mass_flow '12.p'" in (folder / "problem.txt").read_text()
    (folder / "result.txt").write_text(GOOD)
    assert look().quantities["mass_flow"] == 12.9


def test_a_manual_job_can_be_declared_failed(manual):
    folder, look = manual
    (folder / "failed.txt").write_text("no licence\n")
    assert look().reason == "declared failed in failed.txt: no licence"


def test_fresh_files_are_left_to_settle(tmp_path):
    case = case_with(tmp_path, {"kind": "manual", "settle": 3600})
    runs = open_runs(case, Store(tmp_path))
    key = runs.submit(checked_blade(case).points({}).numpy(), "top", "design")
    (runs.folder(key) / "result.txt").write_text(GOOD)
    assert [runs.poll(key).state for _ in range(3)] == 3 * ["pending"]


def test_solve_keeps_a_manual_job_and_takes_it_in_when_asked_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = case_with(tmp_path, {"kind": "manual", "settle": 0.1})
    with pytest.raises(MfoptError, match=r"(?s)runs/su2-baseline/jobs/.*efficiency = .*same command again"):
        solve(case)
    [job] = (tmp_path / "runs" / "su2-baseline" / "jobs").iterdir()
    (job / "result.txt").write_text(GOOD)
    assert solve(case)["design"].run.quantities["efficiency"] == 0.91


def test_a_study_runs_on_dropped_in_quantities_across_a_stop_and_a_move(tmp_path, capsys):
    case = case_with(tmp_path, {"kind": "manual", "settle": 0}, budget=2, launcher={"slots": 1}, closing_check=False)

    def stop(summary):
        if "waiting" in summary:
            raise KeyboardInterrupt

    def answer(summary):
        for number, job in enumerate(summary.get("waiting", []), summary["evaluations"]["top"]["done"]):
            (tmp_path / job["folder"] / "result.txt").write_text(GOOD.replace("0.91", f"0.91{number}"))

    with pytest.raises(KeyboardInterrupt):
        Study(case, tmp_path / "first").run(stop)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    print_summary(status(moved))
    assert f"Waiting for your results in:\n  {moved / 'jobs'}" in capsys.readouterr().out
    answer(status(moved))
    summary = Study(case, moved).run(answer)
    assert (summary["baseline"]["objective"], summary["best"]["objective"]) == (0.910, 0.911)
    assert "waiting" not in summary


@pytest.mark.slow
def test_the_worked_example_reproduces_the_solver_that_it_wraps(tmp_path):
    shutil.copytree(CASES / "own_solver", tmp_path / "own_solver")
    sizes = ["fidelities.company.cells=[44, 14, 10]", "fidelities.company.resources.cores=1"]
    case = load_case(shutil.copy(CASES / "own_solver.yaml", tmp_path), sizes)
    own, embedded = (solve(case, name, tmp_path / "out")["design"] for name in ("company", "embedded"))
    for name, tolerance in {"efficiency": 1e-4, "mass_flow": 1e-4, "work": 5e-3, "exit_angle": 5e-3}.items():
        assert own.run.quantities[name] == pytest.approx(embedded.run.quantities[name], rel=tolerance)
    assert sorted(path.name for path in (tmp_path / "out").glob("design.*")) == ["design.vts", "design.vtu"]
