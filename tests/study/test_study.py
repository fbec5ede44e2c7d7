"""What a study's folder accepts and what it gives back. tests/integration interrupts real drivers."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import pyvista as pv
import typer
from drawn_blades import ROWS, write_turbogrid
from studies import CELLS, Desk, contents
from typer.testing import CliRunner

from mfopt.cfd.grid import Grid
from mfopt.cli.exporting import export
from mfopt.errors import MfoptError
from mfopt.geometry.formats.settings import Facts
from mfopt.store.store import Store
from mfopt.study.case import load_case
from mfopt.study.exporting import export_study
from mfopt.study.importing import import_case
from mfopt.study.solving import solve
from mfopt.study.study import Study

TWO_POINTS = {"design": {"throttle": 16.9}, "stall": {"throttle": 16.0, "weight": 3}}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """At two operating points, with one failure."""
    desk = Desk(tmp_path_factory.mktemp("finished"))
    constraints = {"mass_flow@stall": {"within": "0.01%"}}
    desk.write(operating_points=TWO_POINTS, constraints=constraints, objective=None, launcher={"slots": 1})
    desk.order({6: "crash"})
    desk.study()
    return desk


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "copy")


def table_of(folder):
    with (folder / "evaluations.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def exported(*words):
    app = typer.Typer()
    app.command()(export)
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def test_the_objective_is_weighted_and_a_constraint_holds_at_its_own_point(finished):
    best = finished.check_finished()["best"]
    design, stall = (best["points"][point]["efficiency"] for point in TWO_POINTS)
    assert best["objective"] == pytest.approx((design + 3 * stall) / 4) and design != stall
    assert list(best["constraints"]) == ["stall:mass_flow:change"]


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("machine.blades=31", "machine.blades"),
        ("machine.blade.tip_gap=0.001", "machine.blade.tip_gap"),
        ("fluid.gamma=1.3", "fluid.gamma"),
        ("operating_points.stall.throttle=15", "operating_points.stall.throttle"),
        ("operating_points.design.inlet.swirl=5", "operating_points.design.inlet.swirl"),
        ("fidelities.fine.cells=[28, 6, 6]", "fidelities.fine.cells"),
        ("fidelities.coarse.solver=embedded", "fidelities.coarse.solver"),
        ("variables.exit_angle.range=4", "variables.exit_angle.range"),
        ("objective={minimize: loss}", "objective"),
        ("constraints.pressure_ratio={min: 1.3}", "constraints.pressure_ratio"),
    ],
)
def test_changed_physics_is_refused_by_its_key_and_nothing_is_overwritten(finished, override, key):
    before = contents(finished.folder)
    with pytest.raises(MfoptError, match=rf"^{key}\S* was .* another folder"):
        finished.study(override)
    assert contents(finished.folder) == before


def test_restated_defaults_and_other_resources_are_accepted_and_cost_nothing(finished, copied):
    restated = ["objective.maximize=efficiency", "fluid.cp=1005", "machine.blade.lean=0", "machine.blade.hub_gap=0"]
    restated += ["operating_points.design.inlet.total_pressure=101325", "operating_points.design.speed=1"]
    restated += ["variables.exit_angle={range: [-3, 3], points: 1}", "fidelities.fine.solver.tolerance=0.01"]
    free = ["launcher.slots=3", "fidelities.fine.resources.cores=2", "seed=5", "name=other"]
    starts = finished.starts()
    summary = Study(load_case(finished.path, restated + free), copied).run()
    assert finished.starts() == starts
    assert summary == json.loads((finished.folder / "summary.json").read_text()) | {"name": "other"}


def test_a_case_whose_baseline_failed_may_be_corrected_in_the_same_folder(desk):
    desk.write(budget=2, launcher={"slots": 1})
    desk.order({1: "crash"})
    with pytest.raises(MfoptError, match=r"(?s)baseline failed at fidelity 'coarse'.*negative volume"):
        desk.study()
    summary = desk.study("machine.rpm=12000", "variables.stagger.range=2")
    assert summary["failures"] == [] and "stagger" in summary["best"]["design"]
    assert load_case(desk.folder / "best" / "case.yaml").machine.rpm == 12000
    [old] = desk.folder.glob("jobs/*.failed-1")
    assert "negative volume" in (old / "log.txt").read_text()


@pytest.mark.parametrize(("broken", "sound"), [("coarse", "fine"), ("fine", "coarse")])
def test_a_correction_keeps_the_results_that_still_hold_and_may_void_none(desk, broken, sound):
    def let_it_fail_last(summary):
        if summary["evaluations"][sound]["done"]:
            desk.release()

    desk.write(budget=1.25)
    desk.order({broken: "wait and crash"})
    with pytest.raises(MfoptError, match=f"baseline failed at fidelity '{broken}'"):
        desk.study(on_progress=let_it_fail_last)
    desk.order({})
    with pytest.raises(MfoptError, match=r"machine\.rpm was"):
        desk.study("machine.rpm=12000")
    summary = desk.study(f"fidelities.{broken}.cells=[22, 4, 4]")
    assert [counts["done"] for counts in summary["evaluations"].values()] == [1, 1]
    assert len(desk.starts()) == 3


def test_a_design_whose_grid_is_bad_fails_at_no_cost(desk, monkeypatch):
    def spoil_one_grid(summary):
        bad = len(desk.stored("evaluations")) == 1
        monkeypatch.setattr(Grid, "fault", lambda grid: "a cell is inside out" if bad else None)

    desk.write(fidelities={"fine": desk.fidelity("fine", 1)}, budget=2, launcher={"slots": 1})
    summary = desk.study(on_progress=spoil_one_grid)
    assert summary["failures"] == [{"id": 2, "fidelity": "fine", "reason": "a cell is inside out"}]
    assert desk.check_finished()["evaluations"]["fine"]["done"] == 2


def test_a_study_in_the_folder_of_its_case_leaves_the_users_files_alone(desk):
    desk.write(budget=1.25)
    desk.folder = desk.root
    (desk.root / "summary.json").write_text("my notes")
    Store(desk.root).close()  # As `solve --out .` leaves one.
    before = contents(desk.root)
    with pytest.raises(MfoptError, match=r"would replace .*summary\.json"):
        desk.study()
    assert contents(desk.root) == before
    (desk.root / "summary.json").unlink()
    for budget in (1.25, 2.25):
        desk.study(f"budget={budget}")
        assert contents(desk.root)[desk.path] == before[desk.path]
        assert load_case(desk.root / "case.as-run.yaml").budget == budget


def test_the_studys_own_copy_of_the_case_resumes_it_and_is_the_users_once_edited(copied):
    path = copied / "case.yaml"
    Study(load_case(path, ["seed=1"]), copied).run(report=False)
    assert load_case(path).seed == 1
    path.write_text(text := "# my note\n" + path.read_text())
    Study(load_case(path), copied).run(report=False)
    assert path.read_text() == text


def test_runs_of_other_physics_in_the_folder_are_not_mixed_in(desk):
    desk.write(budget=1.25)
    other = solve(load_case(desk.path, ["machine.blade.tip_gap=0.001"]), folder=desk.folder)["design"].run
    desk.study()
    assert other.key not in {run.key for run in desk.stored("runs")}
    assert len(desk.starts()) == 3


@pytest.mark.parametrize("blade", ["mapping", "imported stator"])
def test_the_best_case_gives_the_best_blade_again(desk, blade):
    if blade == "mapping":
        desk.case["machine"]["blade"] |= {"exit_angle": {0: -12, 0.1: -19, 0.35: -31, 0.8: -47, 1: -51.5}}
    else:
        row = next(row for row in ROWS.values() if not row.rpm and row.path == "axial")
        case = import_case(
            write_turbogrid(desk.controls, row), desk.controls / "case.yaml", Facts(rpm=0), verify=False
        ).case
        assert case.machine.blade.residual
        desk.write(machine=case.machine.model_dump(mode="json"), objective=None)
    variables = {"exit_angle": {"range": 2, "points": 2}, "stagger": {"range": 2}}
    desk.write(variables=variables, constraints=None, fidelities={"fine": desk.fidelity("fine", 1)}, budget=5)
    desk.study()
    summary = desk.check_finished()
    assert any(summary["best"]["design"]["exit_angle"])
    assert summary["objective"] == ({"maximize": "efficiency"} if blade == "mapping" else {"minimize": "loss"})
    export_study(desk.folder, formats=["stl"])
    assert ("design:efficiency" in table_of(desk.folder / "export")[0]) == (blade == "mapping")


@pytest.mark.slow
def test_solving_the_best_case_reproduces_the_best_at_every_point(desk):
    constraints = {"mass_flow@stall": {"within": "10%"}}
    desk.write(fidelities={"fine": {"cells": CELLS["fine"]}}, operating_points=TWO_POINTS, constraints=constraints)
    best = desk.ask("run", desk.path, "--out", desk.folder)["best"]
    assert any(best["design"]["exit_angle"])
    solved = desk.ask("solve", desk.folder / "best" / "case.yaml")
    for point in TWO_POINTS:
        for name in ("efficiency", "mass_flow", "pressure_ratio"):
            assert solved["points"][point][name] == pytest.approx(best["points"][point][name], rel=5e-4)


@pytest.mark.parametrize("design", ["best", "baseline", "4"])
def test_the_exported_blade_is_the_one_that_was_solved(finished, tmp_path, design):
    files = exported(finished.folder, "--design", design, "--format", "vtp,stl", "--out", tmp_path)["files"]
    assert files == [str(tmp_path / name) for name in ("blade.vtp", "blade.stl", "evaluations.csv")]
    summary = json.loads((finished.folder / "summary.json").read_text())
    job = summary[design]["jobs"][0] if design in summary else f"jobs/{finished.starts()[6][0]}"
    solved = pv.read(finished.folder / job / "blade.vtp").points
    assert pv.read(tmp_path / "blade.vtp").points == pytest.approx(solved, abs=1e-7)


def test_the_table_holds_what_the_solver_wrote_and_no_formula(finished, copied):
    Store(copied).fail_evaluation(3, ' =HYPERLINK("x"),\n1')
    names = {Path(path).name for path in exported(copied)["files"]}
    assert names >= {"blade.inf", "blade.geomTurbo", "blade.csv", "blade.stl", "blade.vtp"}
    rows, starts = table_of(copied / "export"), finished.starts()
    assert [int(row["id"]) for row in rows] == list(range(1, len(starts) // 2 + 1))
    failed = rows.pop(2)
    assert (failed["state"], failed["reason"], failed["objective"]) == ("failed", '\'=HYPERLINK("x"), 1', "")
    baseline = {row["fidelity"]: float(row["stall:mass_flow [kg/s]"]) for row in rows[:2]}
    for row in rows:
        pair = starts[2 * int(row["id"]) - 2 : 2 * int(row["id"])]
        written = [json.loads((copied / "jobs" / name / "result.json").read_text())["mass_flow"] for name, _ in pair]
        assert [float(row[f"{point}:mass_flow [kg/s]"]) for point in ("stall", "design")] == sorted(written)
        assert row["feasible"] == str(abs(min(written) / baseline[row["fidelity"]] - 1) <= 1e-4).lower()
        assert -3 <= float(row["exit_angle_1 [deg]"]) <= 3
    assert {row["feasible"] for row in rows} == {"true", "false"}


def test_an_export_replaces_an_earlier_one_but_no_other_file(finished, tmp_path):
    exported(finished.folder, "--design", 4, "--format", "stl", "--out", tmp_path)
    exported(finished.path, "--format", "vtp", "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blade.vtp", "export.json"]
    (tmp_path / "hub.curve").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(MfoptError, match=r"hub\.curve is not from an earlier export"):
        exported(finished.folder, "--out", tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "message"), [(["--design", "99"], "no design '99'; choose best"), (["--format", "step"], "'step' is not")]
)
def test_a_bad_export_gets_a_message(copied, words, message):
    with pytest.raises(MfoptError, match=message):
        exported(copied, *words)
