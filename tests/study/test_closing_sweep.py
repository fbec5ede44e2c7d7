"""The closing check's rule for the whole characteristic, in studies whose solver is a formula."""

import json

import formulas
import numpy as np
import pytest
from studies import Desk

import mfopt
from mfopt.cfd.runs import SLOW_FIDELITIES
from mfopt.cli.display import print_summary
from mfopt.errors import MfoptError
from mfopt.report.characteristics import draw_characteristics
from mfopt.report.fragments import answer_html
from mfopt.report.sources import read_source
from mfopt.store.store import Store
from mfopt.study.closing_sweep import DEFAULT_SWEEP_FIDELITY
from mfopt.study.status import CLOSING

TOP = {"cells": formulas.CELLS, "cost": 1, "solver": "python"}


def make_rotor(narrowing=0.0, choke_loss=0.0, peak_shift=0.0, drift=0.0, peak=-0.15, calls=None):
    """The first four are the defects of a design at the end of the variable's range, which gains 1 point."""

    def solve(design, point):
        fraction, speed = design["exit_angle"].mean() / 3, point["rpm"] / 12500
        position, is_finer = point["target"] / (16.9 * speed) - 1, point["cells"][0] > 40
        defect = fraction**2 * (speed < 1 or "part" not in solve.points)
        if calls is not None:
            calls.append((fraction, position))
        flow = min(20 * (1 + position), 21.5 * (1 - choke_loss * defect)) * speed
        return {
            "efficiency": 0.9 + 0.01 * fraction - (1 + narrowing * defect) * position**2 - 1e-5 * is_finer,
            "mass_flow": flow * (1 + drift * fraction * is_finer),
            "pressure_ratio": 1.45 - (position - peak - peak_shift * defect) ** 2,
        }

    solve.points = ()
    return solve


def run_study(directory, solver, closing_check=True, **blocks):
    blocks = {"fidelities": {"top": TOP}, "sample_only": True, "closing_check": closing_check} | blocks
    return formulas.run(directory, solver if isinstance(solver, dict) else {"top": solver}, **blocks)


def get_fraction(summary):
    return summary["best"]["design"]["exit_angle"][0] / 3


def test_both_characteristics_are_in_the_summary_the_terminal_and_the_report(tmp_path, capsys):
    summary = run_study(tmp_path, make_rotor(choke_loss=0.005))
    block = summary["closing_check"]["characteristics"]["design"]
    choke_flow = 21.5 * (1 - 0.005 * get_fraction(summary) ** 2)
    assert summary["confirmed"] and not summary["closing_check"]["unchecked"]
    assert (block["baseline"]["choke_flow"], block["best"]["choke_flow"]) == pytest.approx((21.5, choke_flow))
    assert (block["baseline"]["range"], block["best"]["range"]) == pytest.approx((1 - 17 / 21.5, 1 - 17 / choke_flow))
    print_summary(summary)
    for text in (capsys.readouterr().out, answer_html(tmp_path)):
        assert "choke flow" in text and f"{choke_flow:.5g}" in text and "20.9%" in text
    rise, _, improvement = draw_characteristics(read_source(tmp_path).study).axes
    flows, ratios = next(line for line in rise.lines if line.get_label() == "baseline").get_data()
    assert ratios[flows < 21] == pytest.approx(1.45 - (flows[flows < 21] / 20 - 0.85) ** 2)
    assert improvement.lines[0].get_ydata() == pytest.approx(get_fraction(summary))


@pytest.mark.parametrize(
    ("defect", "key"),
    [
        ({"narrowing": 3}, "max_efficiency_loss_points"),
        ({"choke_loss": 0.018}, "max_choke_flow_loss_percent"),
        ({"peak_shift": 0.05}, "max_range_loss_percent"),
    ],
)
def test_a_loss_is_rejected_unless_the_case_allows_it(tmp_path, defect, key):
    summary = run_study(tmp_path, make_rotor(**defect), {"fallback_designs": 0})
    assert not summary["confirmed"] and key in summary["closing_check"]["reason"]
    assert run_study(tmp_path, make_rotor(**defect), {key: 50})["confirmed"]


@pytest.mark.parametrize("defect", [{"narrowing": 3}, {"peak_shift": 0.05}])
def test_the_next_best_design_is_confirmed_and_published_and_a_resumed_check_repeats_no_run(tmp_path, defect):
    summary = run_study(tmp_path, make_rotor(**defect), budget=6)
    check, evaluations = summary["closing_check"], Store.read(tmp_path).evaluations()
    search_best = max(evaluations, key=lambda evaluation: evaluation.responses["objective"])
    assert summary["confirmed"] and check["design"] == summary["best"]["id"] != search_best.id
    assert check["rejected"][0]["design"] == search_best.id
    fraction = get_fraction(summary)
    assert 3 * fraction**2 * 0.15**2 - 0.01 * fraction < 0.01 if "narrowing" in defect else fraction**2 < 0.45
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert mfopt.open_study(tmp_path).best.id == check["design"]
    exit_angles = mfopt.load_case(tmp_path / "best" / "case.yaml").machine.blade.exit_angle
    assert np.ravel(exit_angles)[0] == pytest.approx(-12 + 3 * fraction)
    calls = []
    again = run_study(tmp_path, make_rotor(**defect, calls=calls), budget=6)
    assert (again["best"], again["confirmed"]) == (summary["best"], True)
    assert not [position for _, position in calls if position]


def test_a_design_whose_speedline_fails_has_no_verdict_until_it_converges(tmp_path):
    rotor, failures = make_rotor(), ["stall"]

    def solve(design, point):
        if failures and design["exit_angle"].any() and point["target"] != 16.9:
            raise RuntimeError(failures[0])
        return rotor(design, point)

    summary = run_study(tmp_path, solve)
    assert (summary["confirmed"], summary["closing_check"]["state"]) == (False, "failed")
    failures.clear()
    assert run_study(tmp_path, solve)["confirmed"]


@pytest.mark.parametrize("constraint", [{"within": "0.05%"}, {"min": "-0.05%"}, {"min": 19.99, "max": 20.01}])
def test_the_tolerance_is_narrower_than_the_band(tmp_path, constraint):
    summary = run_study(tmp_path, make_rotor(drift=-0.0015), constraints={"mass_flow": constraint})
    [(name, result)] = summary["closing_check"]["finer"]["constraints"].items()
    assert not summary["confirmed"] and not result["met"]
    assert result["tolerance"] == pytest.approx(0.00025 if name.endswith("change") else 0.005)


def test_each_speed_is_swept_once_and_a_point_left_of_the_peak_is_flagged(tmp_path):
    points = {"design": {"throttle": 16.9}, "stall": {"throttle": 13.5}}
    points["part"] = {"throttle": 16.9 * 0.8, "speed": 0.8, "weight": 0}
    rotor = make_rotor(choke_loss=0.018)
    rotor.points = points
    check = run_study(tmp_path, rotor, {"fallback_designs": 0}, operating_points=points)["closing_check"]
    assert {name: block["operating_points"] for name, block in check["characteristics"].items()} == {
        "design": ["design", "stall"],
        "part": ["part"],
    }
    assert "choke flow" in check["reason"] and "of 'part'" in check["reason"] and "'design'" not in check["reason"]
    [warning] = check["warnings"]
    assert "'stall' is left of the peak in pressure ratio" in warning


def test_a_solver_with_no_pressure_ratio_is_swept_and_the_verdict_says_what_is_missing(tmp_path):
    def make_solver(narrowing):
        rotor = make_rotor(narrowing)
        return lambda design, point: {name: rotor(design, point)[name] for name in ("efficiency", "mass_flow")}

    summary = run_study(tmp_path / "wide", make_solver(0))
    assert summary["confirmed"] and "Not checked: the position of the stability" in summary["closing_check"]["reason"]
    assert not run_study(tmp_path / "narrow", make_solver(30))["confirmed"]


def test_a_stator_is_compared_by_its_loss(tmp_path):
    def solve(design, point):
        fraction, position = design["exit_angle"].mean() / 3, point["target"] / 16.9 - 1
        loss = 0.06 - 0.01 * fraction + 0.2 * fraction * position**2 + 1e-5 * (point["cells"][0] > 40)
        return {"loss": loss, "mass_flow": min(20 * (1 + position), 22), "back_pressure": 9e4 - 1e4 * position}

    machine = formulas.case_of().machine.model_dump(exclude_unset=True) | {"rpm": 0}
    summary = run_study(tmp_path, solve, {"fallback_designs": 0}, machine=machine, objective={"minimize": "loss"})
    losses = summary["closing_check"]["characteristics"]["design"]["losses"]
    assert not summary["confirmed"] and losses["peak_efficiency"]["met"]
    assert losses["efficiency"]["value"] == pytest.approx(get_fraction(summary) * (0.2 * 0.6**2 - 0.01))


def run_with_slow_top(directory, solvers, fidelities):
    run_study(directory, solvers, False, fidelities=fidelities)
    Store(directory).put(SLOW_FIDELITIES, ["top"])
    return run_study(directory, solvers, fidelities=fidelities)


@pytest.mark.parametrize("choke_loss", [0.0, 0.5])
def test_an_expensive_solver_is_not_swept_and_runs_only_a_design_that_passes(tmp_path, choke_loss):
    solvers = {"low": make_rotor(choke_loss=choke_loss), "top": make_rotor()}
    summary = run_with_slow_top(tmp_path, solvers, {"low": TOP | {"cost": 0.1}, "top": TOP})
    expensive_runs = [run for run in Store.read(tmp_path / "closing").runs() if run.fidelity != "characteristic"]
    assert summary["closing_check"]["characteristics"]["design"]["fidelity"] == "low"
    assert (summary["confirmed"], len(expensive_runs)) == ((False, 0) if choke_loss else (True, 6))


def test_with_no_inexpensive_fidelity_the_steps_beside_the_point_are_compared(tmp_path):
    summary = run_with_slow_top(tmp_path, {"top": make_rotor(narrowing=150)}, {"top": TOP})
    assert not summary["confirmed"] and "at step" in summary["closing_check"]["reason"]
    assert summary["closing_check"]["runs"] == 6


@pytest.mark.slow
@pytest.mark.parametrize("is_solvable", [True, False])
def test_a_case_with_only_a_command_solver_is_swept_by_the_embedded_one_if_that_can(tmp_path, is_solvable):
    desk = Desk(tmp_path)
    point = {"throttle": 16.9} if is_solvable else {"throttle": 3.0}
    blocks = {"operating_points": {"design": point}, "closing_check": {"fallback_designs": 0}, "constraints": None}
    desk.write(fidelities={"fine": desk.fidelity("fine", 1)}, launcher={"slots": 1}, budget=5, **blocks)
    check = desk.study()["closing_check"]
    assert len(desk.starts()) <= 5 + 6
    if is_solvable:
        block = check["characteristics"]["design"]
        assert block["fidelity"] == DEFAULT_SWEEP_FIDELITY
        assert block["baseline"]["choke_flow"] > block["baseline"]["min_flow"] > 0
    else:
        assert check["characteristics"] == {}
        assert check["unchecked"][0].startswith("the characteristic, since the baseline has no result")


def test_a_verdict_from_before_the_sweep_is_marked_and_is_checked_again_if_that_takes_no_cfd(tmp_path, capsys):
    summary = run_study(tmp_path, make_rotor(narrowing=30), {"max_efficiency_loss_points": 100})
    block = Store(tmp_path).get(CLOSING)
    Store(tmp_path).put(CLOSING, {key: value for key, value in block.items() if key != "characteristics"})
    print_summary(mfopt.open_study(tmp_path).summary)
    assert summary["confirmed"] and "did not sweep the whole characteristic" in capsys.readouterr().out
    assert not run_study(tmp_path, make_rotor(narrowing=30), {"fallback_designs": 0})["confirmed"]


def test_an_unknown_sweep_fidelity_is_refused():
    with pytest.raises(MfoptError, match="sweep_fidelity: no such fidelity"):
        mfopt.load_case(formulas.QUICKSTART, ["closing_check.sweep_fidelity=fien"])
