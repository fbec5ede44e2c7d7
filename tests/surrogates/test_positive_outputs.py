"""An output that is positive over decades stays positive."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mfopt
from mfopt.surrogates.models import Kriging, Quadratic

STORED = Path(__file__).parents[1] / "stored" / "surrogates-2.json"
LOWER, UPPER = [2, 30, -1], [20, 100, 1]
X, PROBES = (np.random.default_rng(seed).uniform(LOWER, UPPER, (count, 3)) for seed, count in enumerate((30, 300)))
NAMES = ["thickness", "length", "offset"]


def compute_deflection(x):
    return 1e-3 * (x[:, 1] / x[:, 0]) ** 3 * np.exp(x[:, 2] / 2)


def compute_rosenbrock(x):
    first, second = x[:, 0] / 5 - 2, 2 * x[:, 2]
    return 100 * (second - first**2) ** 2 + (1 - first) ** 2


def test_a_power_law_is_recovered_and_saved(tmp_path):
    pd.DataFrame(np.c_[X, compute_deflection(X)], columns=[*NAMES, "w"]).to_csv(tmp_path / "runs.csv", index=False)
    ranking = mfopt.rank_surrogates(tmp_path / "runs.csv", NAMES, "w", models="quadratic", out=tmp_path)
    assert "its logarithm is fitted" in ranking.notes[0]
    assert json.loads((tmp_path / "surrogates.json").read_text())["format"] == 2
    predicted = mfopt.load_surrogates(tmp_path).predict(dict(zip(NAMES, PROBES.T, strict=True)))["w"]
    assert predicted == pytest.approx(compute_deflection(PROBES), rel=1e-6)


def test_a_stored_file_of_format_2_gives_its_power_law():
    predicted = mfopt.load_surrogates(STORED).predict(dict(zip(NAMES, PROBES.T, strict=True)))
    assert predicted["w"] == pytest.approx(compute_deflection(PROBES), rel=1e-6)


@pytest.mark.parametrize("model_class", [Quadratic, Kriging])
@pytest.mark.parametrize("function", [compute_deflection, compute_rosenbrock, lambda x: np.exp(x @ [0.2, 0.02, 2])])
def test_predictions_are_positive_and_their_derivatives_exact(model_class, function):
    model = model_class().train(X, function(X))
    assert model.predict(PROBES).min() > 0
    assert 0 < model.predict([0, 0, 0]) < np.inf
    points = PROBES[:40]
    differences = [(model.predict(points + step) - model.predict(points - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert model.linearize(points)[:, 0] == pytest.approx(np.transpose(differences), rel=1e-3, abs=1e-2)


def test_a_plane_that_comes_close_to_zero_may_cross_it():
    model = Quadratic().train(X, X[:, 0] - X[:, 0].min() + 0.01)
    assert model.predict([0, 50, 0]) == pytest.approx(0.01 - X[:, 0].min())
