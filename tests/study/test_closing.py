"""The closing check, on rows whose true gain is known."""

import json
from pathlib import Path

import formulas
import numpy as np
import pytest
from formulas import fidelity
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import Desk

from mfopt.cfd.grid import Grid
from mfopt.cli.display import print_summary
from mfopt.store.store import Store
from mfopt.study import verdict
from mfopt.study.closing_text import LOSS_LIMIT_KEYS
from mfopt.study.status import status
from mfopt.study.study import Study

ANY_LOSS = dict.fromkeys(LOSS_LIMIT_KEYS.values(), 100)
"""For a stand-in solver, whose optimum has nothing to do with the characteristic that the embedded solver finds."""


def checked(folder, blocks=None, **options):
    blocks = {"fidelities": {"top": fidelity(**options)}, "closing_check": True, "sample_only": True} | (blocks or {})
    summary = formulas.run(folder, **blocks)
    return summary, summary["closing_check"], summary["best"]["design"]["exit_angle"][0] / 3


def test_a_real_gain_is_confirmed_less_its_grid_error_and_outside_the_budget(tmp_path, capsys):
    summary, check, x = checked(tmp_path, real=0.01, by_grid=0.002)
    assert summary["confirmed"] is True and summary["spent"] == 4 and summary["evaluations"]["top"]["done"] == 4
    assert check["finer"]["gain"] == pytest.approx(x * (0.01 + 0.002 * 40 / 52))
    assert check["least_gain"] == pytest.approx(0.01 * x)
    swept = sum(len(check["characteristics"]["design"][which]["points"]) - 1 for which in ("baseline", "best"))
    assert (check["runs"], check["cost"]) == (swept + 2, pytest.approx(swept + 2 * 1.3**3, abs=1e-3))
    assert len(Store.read(tmp_path).runs()) == 4
    assert status(tmp_path) == json.loads((tmp_path / "summary.json").read_text())
    print_summary(status(tmp_path))
    assert "Confirmed: +" in capsys.readouterr().out


def test_a_gain_that_goes_with_the_cells_is_not_confirmed_though_most_of_it_is_left(tmp_path):
    summary, check, _ = checked(tmp_path, real=0, by_grid=0.01)
    assert check["finer"]["gain"] > 0.75 * check["gain"] > 0
    assert summary["confirmed"] is False and "grid error" in check["reason"]


@pytest.mark.parametrize(
    ("point", "options"),
    [
        ({"throttle": 16.9}, {"shift": -0.03}),
        ({"throttle": 16.9}, {"shift": 0.09, "peak": 1.2}),  # beyond the sweep
        ({"throttle": 16.9}, {"shift": -0.01, "choked": True}),
        ({"back_pressure": 50662.5}, {"shift": -0.03}),
    ],
)
def test_a_move_along_the_speedline_is_not_confirmed_but_a_gain_beside_it_is(tmp_path, point, options):
    # A shift along this parabola loses efficiency far from the point, which is not the subject here.
    blocks = {"operating_points": {"design": point}, "closing_check": {"max_efficiency_loss_points": 100}}
    summary, check, _ = checked(tmp_path / "move", blocks, real=0, **options)
    assert check["gain"] > 0.002 and check["matched_gain"] < 1e-5
    assert summary["confirmed"] is False and "move along the speedline" in check["reason"]
    assert check["speedlines"]["design"]["matched_by"] == ("pressure_ratio" if "choked" in options else "mass_flow")
    summary, check, x = checked(tmp_path / "both", blocks, real=0.02, **options)
    assert summary["confirmed"] and 0.7 * 0.02 * x < check["matched_gain"] <= 0.02 * x + 1e-9


@pytest.mark.parametrize(("drift", "met"), [(-0.005, True), (-0.05, False)])
def test_an_active_constraint_has_a_small_tolerance_on_the_finer_grid(tmp_path, drift, met):
    summary, check, _ = checked(tmp_path, {"constraints": {"mass_flow": {"min": "0%"}}}, drift=drift)
    found = check["finer"]["constraints"]["design:mass_flow:change"]
    assert found["value"] < 0 and found["tolerance"] == pytest.approx(0.002)
    assert summary["confirmed"] is found["met"] is met


def test_a_point_that_fails_towards_stall_is_a_warning_if_little_range_is_lost(tmp_path):
    summary, check, _ = checked(tmp_path, stall=0.975)
    assert summary["confirmed"]
    [warning] = check["warnings"]
    assert "step -1" in warning and "stalled" in warning


def test_no_run_is_spent_when_the_baseline_is_best_or_nothing_is_feasible(tmp_path):
    for name, blocks, real in (
        ("baseline", {}, -0.01),
        ("constraint", {"constraints": {"mass_flow": {"min": 99}}}, 0.01),
    ):
        summary, check, _ = checked(tmp_path / name, blocks, real=real)
        assert (summary["confirmed"], check["state"]) == (False, "skipped") and name in check["reason"]
        assert not (tmp_path / name / "closing").exists()


def test_no_run_is_spent_on_a_solver_that_cannot_place_a_design_on_its_speedline(tmp_path):
    solver = {"top": lambda design, point: {"efficiency": 0.8 + 0.01 * design["exit_angle"][0]}}
    summary = formulas.run(tmp_path, solver, fidelities={"top": {"solver": "python"}}, closing_check=True, budget=2)
    assert "no mass_flow or pressure_ratio" in summary["closing_check"]["reason"]
    assert not summary["confirmed"] and not (tmp_path / "closing").exists()


def test_a_failure_on_the_finer_grid_gives_no_verdict_and_is_tried_again(tmp_path):
    errors = [ArithmeticError("diverged")]

    def solver(design, point):
        if point["cells"][0] > 40 and errors:
            raise errors[0]
        return formulas.rotor(design, point)

    blocks = {"fidelities": {"top": {"cells": formulas.CELLS, "solver": "python"}}, "closing_check": True}
    summary = formulas.run(tmp_path, {"top": solver}, sample_only=True, **blocks)
    assert not summary["confirmed"] and "diverged" in summary["closing_check"]["reason"]
    errors.clear()
    assert formulas.run(tmp_path, {"top": solver}, sample_only=True, **blocks)["confirmed"]
    assert "confirmed" not in formulas.run(tmp_path, {"top": solver}, **blocks | {"closing_check": False})


@pytest.mark.slow
def test_the_check_resumes_and_sees_through_a_solver_that_ignores_the_grid(tmp_path):
    def stop(summary):
        if summary.get("closing_check", {}).get("running"):
            raise KeyboardInterrupt

    desk = Desk(tmp_path)
    desk.write(
        fidelities={"fine": desk.fidelity("fine", 1)}, constraints=None, closing_check=ANY_LOSS, sample_only=True
    )
    desk.order({5: "wait"})
    with pytest.raises(KeyboardInterrupt):
        desk.study(on_progress=stop)
    desk.release()
    assert status(desk.folder)["confirmed"] is False
    summary = desk.study()
    assert not summary["confirmed"] and "does not use that grid" in summary["closing_check"]["reason"]
    assert len(desk.starts()) == 6
    assert all((desk.folder / job / "result.json").exists() for job in summary["closing_check"]["jobs"])


@pytest.mark.slow
def test_jobs_that_the_user_runs_are_asked_for_in_two_rounds(tmp_path):
    rounds = []

    def answer(summary):
        jobs = [Path(job["folder"]) for job in summary.get("waiting", [])]
        if jobs and "closing_check" in summary:
            if len(jobs) < summary["closing_check"]["running"] or any((job / "result.json").exists() for job in jobs):
                return
            assert (tmp_path / "best" / "case.yaml").exists() and summary["confirmed"] is False
            rounds.append(len(jobs))
        for job in (job for job in jobs if not (job / "result.json").exists()):
            held = json.loads((job / "conditions.json").read_text())
            efficiency = 0.9 + 1e-3 * abs(held["row"]["blades"] - 30) + 1e-8 * Grid.load(job / "grid.npz").nodes.size
            result = {"efficiency": efficiency, "mass_flow": 1.3 * held["target"], "converged": True}
            (job / "result.json").write_text(json.dumps(result))

    fidelities = {"top": {"cells": [20, 4, 4], "solver": {"kind": "manual", "settle": 0}}}
    case = formulas.case_of(fidelities=fidelities, variables={"blades": {"range": 4}}, closing_check=ANY_LOSS, budget=2)
    summary = Study(case, tmp_path).run(answer)
    assert summary["confirmed"] and rounds == [2, 4]
    assert "Not checked: on 'top', choke flow, range, and efficiency over 2%" in summary["closing_check"]["reason"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-6, 6), st.floats(-5, 5), st.floats(0, 1), st.sampled_from([-1, 1]), st.integers(-2, 0))
def test_no_move_along_a_parabola_is_underrated(peak, target, curvature, direction, first):
    def merit(place):
        return -curvature * (place - peak) ** 2

    steps = list(range(first, 3))
    places = direction * np.array(steps, float)
    assert verdict.gain_by_moving(steps, 20 + places, merit(places), 20 + target) >= merit(target) - merit(0) - 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("control", [{"mass_flow": 21.5}, {"back_pressure": 112000}])
def test_the_embedded_solver_is_swept_to_both_sides_under_any_control(tmp_path, control):
    blocks = {"fidelities": {"top": {"cells": [24, 6, 6]}}, "operating_points": {"design": control}}
    blocks |= {"variables": {"blades": {"range": 6}}, "closing_check": {"steps": 1, "fallback_designs": 0}}
    summary = formulas.run(tmp_path, **blocks, sample_only=True)
    check = summary["closing_check"]
    assert check["state"] == "done"
    for which in ("baseline", "best"):
        low, own, high = (each["quantities"]["mass_flow"] for each in check["speedlines"]["design"][which])
        assert 0.95 * own < low < own < high < 1.05 * own
    counts = {json.loads((tmp_path / job / "conditions.json").read_text())["row"]["blades"] for job in check["jobs"]}
    assert counts == {30, 30 + summary["best"]["design"]["blades"][0]}
