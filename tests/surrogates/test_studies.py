"""A study as a table, and its surrogates as another study's low fidelity."""

import json

import formulas
import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc
from typer.testing import CliRunner

from mfopt.cli.app import app
from mfopt.errors import MfoptError
from mfopt.store.store import Store
from mfopt.study.status import JOBS
from mfopt.study.surrogates import rank_surrogates
from mfopt.surrogates.fidelity import predict

POINTS = {"design": {"throttle": 16.9}, "near_stall": {"throttle": 15.5}}
BLOCKS = {
    "operating_points": POINTS,
    "variables": {"exit_angle": {"range": 3, "points": 2}, "stagger": {"range": 2}},
    "constraints": {"mass_flow@design": {"within": "5%"}},
}
DESIGN = {"exit_angle": np.array([1.0, 2.0]), "stagger": np.zeros(1)}
INLET = {"control": "throttle", "rpm": 12500, "total_pressure": 101325, "total_temperature": 288.15, "swirl": 0}


def truth(design, target):
    return formulas.rotor(design, {"control": "throttle", "target": target, "cells": formulas.CELLS}, shift=0.02)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A study with a poor low fidelity, and what the verb makes of it."""
    folder = tmp_path_factory.mktemp("earlier")
    fidelities = {"rough": formulas.fidelity(cost=0.5, peak=0.7), "top": formulas.fidelity(shift=0.02)}
    formulas.run(folder, fidelities=fidelities, budget=2, **BLOCKS)
    # Where a search would go is not at stake here, so the study gets well-spread designs by hand.
    store = Store(folder)
    for row in qmc.scale(qmc.Sobol(3, rng=0).random(16), [-3, -3, -2], [3, 3, 2]):
        design = {"exit_angle": row[:2], "stagger": row[2:]}
        id = store.add_evaluation(design, level=1, cost=1).id
        for name, point in POINTS.items():
            store.add_run(f"{id}-{name}", "top", name)
            store.finish_run(f"{id}-{name}", truth(design, point["throttle"]), 0, 0)
        store.put(JOBS, store.get(JOBS) | {str(id): {name: f"{id}-{name}" for name in POINTS}})
        store.finish_evaluation(id, store.evaluations()[0].responses)
    store.close()
    words = ["surrogates", str(folder), "--models", "kriging", "--json"]
    return folder, json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def test_a_study_gives_its_variables_its_aims_and_its_top_fidelity_alone(earlier):
    folder, found = earlier
    assert found["inputs"] == ["exit_angle_1", "exit_angle_2", "stagger_1"]
    assert set(found["best"]) == {f"{point}:{name}" for point in POINTS for name in ("efficiency", "mass_flow")}
    top = [each for each in Store.read(folder).evaluations() if each.level == 1 and each.state == "done"]
    assert (found["fidelity"], found["best"]["design:efficiency"]["rows"]) == ("top", len(top))


def test_a_variables_name_means_its_offsets_and_never_the_flows_angle(earlier, tmp_path):
    ranking = rank_surrogates(earlier[0], ["Exit_angle"], "design:efficiency", models="quadratic", fidelity="top")
    assert list(ranking.table.inputs) == ["exit_angle_1", "exit_angle_2"]
    (tmp_path / "t.csv").write_text("exit_angle_1,design:exit_angle,loss\n1,2,3\n")
    with pytest.raises(MfoptError, match="no column 'exit_angle'"):
        rank_surrogates(tmp_path / "t.csv", ["exit_angle"], ["loss"])


def test_a_study_of_another_operating_point_is_no_test(earlier, tmp_path):
    points = {"operating_points": POINTS | {"design": {"throttle": 17}}}
    formulas.run(tmp_path, budget=1, fidelities={"top": formulas.fidelity(shift=0.02)}, **BLOCKS | points)
    with pytest.raises(MfoptError, match=r"differ in operating_points\.design\.throttle"):
        rank_surrogates(earlier[0], test=tmp_path)


@pytest.mark.parametrize("target", [16.9, 15.5])
def test_each_operating_point_gets_its_own_models(earlier, target):
    predicted = predict(DESIGN, INLET | {"target": target}, **earlier[1]["solver"]["options"])
    assert predicted == pytest.approx({name: truth(DESIGN, target)[name] for name in predicted}, rel=2e-3)
    assert set(predicted) == {"efficiency", "mass_flow"}


def test_saved_surrogates_are_a_low_fidelity_of_a_new_study(earlier, tmp_path):
    fidelities = {"learned": {"solver": earlier[1]["solver"], "cost": 0.1}, "top": formulas.fidelity(shift=0.02)}
    summary = formulas.run(tmp_path, fidelities=fidelities, budget=3, **BLOCKS)
    cheap = [each for each in Store.read(tmp_path).evaluations() if each.level == 0]
    assert len(cheap) > 1 and not summary["failures"]
    for each in cheap:
        design = {name: np.array(offsets) for name, offsets in each.design.items()}
        expected = np.mean([truth(design, point["throttle"])["efficiency"] for point in POINTS.values()])
        assert each.responses["objective"][0] == pytest.approx(expected, abs=2e-3)
    assert summary["best"]["objective"] > summary["baseline"]["objective"]


@pytest.mark.parametrize(
    ("design", "target", "options", "message"),
    [
        (DESIGN, 14, {}, "no operating point with throttle 14"),
        (DESIGN, 16.9, {"at": "choke"}, "no operating point 'choke'"),
        (DESIGN, 16.9, {"digest": "other"}, "has changed"),
        (DESIGN | {"exit_angle": np.zeros(3)}, 16.9, {}, "varies exit_angle_3, which is not"),
        (DESIGN | {"exit_angle": np.zeros(1)}, 16.9, {}, "need 'exit_angle_2"),
        (DESIGN | {"stagger": np.array([50.0])}, 16.9, {}, r"stagger_1 \[deg\] is 50, far from"),
    ],
)
def test_surrogates_refuse_a_study_that_they_did_not_learn(earlier, design, target, options, message):
    with pytest.raises(MfoptError, match=message):
        predict(design, INLET | {"target": target}, **earlier[1]["solver"]["options"] | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"outputs": ["efficiency"]}, "any of design:efficiency, near_stall"), ({"fidelity": "tpo"}, "mean 'top'")],
)
def test_an_unclear_choice_from_a_study_gets_a_message(earlier, options, message):
    with pytest.raises(MfoptError, match=message):
        rank_surrogates(earlier[0], **options)


def test_a_users_table_serves_by_its_names_if_its_units_are_the_studys(tmp_path):
    angle, throttle = np.random.default_rng(0).uniform([-3, 15], [3, 18], (12, 2)).T
    columns = {
        "Exit angle (deg)": angle,
        "Throttle": throttle,
        "Mass flow [kg/s]": throttle + angle,
        "Power [kW]": angle,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    for name in ("mass_flow", "power"):
        ranking = rank_surrogates(tmp_path / "t.csv", ["exit_angle", "throttle"], [name], models=["quadratic"])
        ranking.best.save(tmp_path / name)
    asked = {"exit_angle": np.ones(1)}, {"throttle": 16.0}
    assert predict(*asked, str(tmp_path / "mass_flow")) == pytest.approx({"mass_flow": 17})
    with pytest.raises(MfoptError, match="needs it in W"):
        predict(*asked, str(tmp_path / "power"))
    rows = "".join(f"{offset},{900 + offset}\n" for offset in range(6))
    (tmp_path / "t.csv").write_text(f"exit_angle,power\n°,kW\n{rows}", encoding="utf-8")
    rank_surrogates(tmp_path / "t.csv", "exit_angle", "power", models="quadratic").best.save(tmp_path / "power")
    with pytest.raises(MfoptError, match="learned 'power' in kW, and a study needs it in W"):
        predict(*asked, str(tmp_path / "power"))
