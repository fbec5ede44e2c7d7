"""The `surrogates` verb: its splits, its scores and what it saves."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from typer.testing import CliRunner

from mfopt.cli.app import app
from mfopt.errors import MfoptError
from mfopt.study.surrogates import rank_surrogates
from mfopt.surrogates.ranking import folds
from mfopt.surrogates.rbf import Rbf
from mfopt.surrogates.saved import load_surrogates

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "rotor37_samples" / "edp.csv"
ODD = r"=h [/b] $\x$"


def table(path, rows=20, seed=0, c=lambda a, b: 5 + a * b - a**2, **more):
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, rows))
    (frame := pd.DataFrame({"a": a, "b": b, "c": c(a, b)} | more)).to_csv(path, index=False)
    return frame


def rank(path="t.csv", inputs=("a", "b"), outputs=("c",), models=("quadratic",), **options):
    return rank_surrogates(path, inputs, outputs, models=models, **options)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_verb_saves_what_cross_validation_chose_and_scores_it_on_the_test_table():
    training = table("t.csv")
    # A test table that favours the RBF must not sway the choice.
    test = table("test.csv", 10, 1, c=lambda a, b: Rbf().train(training[["a", "b"]], training.c).predict(np.c_[a, b]))
    test[["c", "b", "a"]].to_csv("test.csv", index=False, sep=";", decimal=",")
    words = shlex.split("surrogates t.csv --inputs A,B --outputs C --test test.csv --models rbf,quadratic --json")
    found = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    best, predicted = found["best"]["C"], 5 + test.a * test.b - test.a**2
    assert best["model"] == "quadratic" and best["cross_validation"]["r2"] == pytest.approx(1)
    assert [row["model"] for row in found["ranking"]["C"]] == ["rbf", "quadratic"]
    assert 1 - best["r2"] == pytest.approx(1 - r2_score(test.c, predicted), rel=1e-3)
    assert best["rmse"] == pytest.approx(root_mean_squared_error(test.c, predicted))
    assert best["paper_rmse"] == pytest.approx(np.linalg.norm(test.c - predicted) / (10 * test.c.mean()))
    assert best["mean_error"] == pytest.approx(mean_absolute_error(test.c, predicted))
    assert load_surrogates("t-surrogates").predict({"a": 0.5, "b": 1})["c"] == pytest.approx(5.25)
    assert Path(found["parity"]["C"]).read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("t-surrogates/ranking.json").read_text()) == found


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_terminal_and_the_plot():
    table("t.csv").rename(columns={"c": ODD}).to_csv("t.csv", index=False)
    words = ["surrogates", "t.csv", "--inputs", "a", "--inputs", "b", "--outputs", ODD, "--models", "quadratic"]
    assert CliRunner().invoke(app, words, catch_exceptions=False).stdout.startswith(f"{ODD}: trained on 20 rows")


def test_rows_of_one_design_share_a_fold_even_if_rounded():
    x = np.random.default_rng(0).uniform(size=(12, 3))
    splits = folds(np.vstack([x, x, x.round(5)]), seed=0)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(36))
    assert not any(set(learned % 12) & set(held % 12) for learned, held in splits)


def test_neither_repeats_nor_augmentation_make_noise_look_learnable():
    frame = table("t.csv", 15, c=lambda a, b: np.random.default_rng(1).normal(size=15))
    pd.concat([frame] * 3).to_csv("t.csv", index=False)
    summary = rank(models=["kriging", "augmented_network"]).summary()
    assert summary["best"]["c"]["r2"] < 0.3 and "do not rely" in summary["notes"][-1]


def test_a_test_row_that_repeats_a_training_design_is_left_out():
    training = table("t.csv")
    pd.concat([training[:3], table("test.csv", 1, 1)]).to_csv("test.csv", index=False)
    summary = rank(test="test.csv").summary()
    assert "left out 3 of its rows" in summary["notes"][0]
    assert (summary["best"]["c"]["test_rows"], summary["best"]["c"]["r2"]) == (1, None)
    with pytest.raises(MfoptError, match=r"no value of 'c' at a design that t\.csv lacks"):
        rank(test="t.csv")


def test_a_constant_input_is_ignored_and_each_output_keeps_its_own_rows():
    table("t.csv", z=6, d=[*range(15), *[None] * 5])
    summary = rank(inputs=["a", "z", "b"], outputs=["c", "d"]).summary()
    assert [each["rows"] for each in summary["best"].values()] == [20, 15]
    assert summary["best"]["c"]["r2"] == pytest.approx(1)
    assert "the models ignore inputs that do not vary: z" in summary["notes"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (4, {}, "at least 5 different designs, and 'c' has 4"),
        (5001, {}, "5,001 rows are too many; the limit is 5,000"),
        (9, {"inputs": ["z"]}, "and 'c' has 1"),
        (9, {"outputs": ["z"]}, "'z' is 6 in every row"),
        (9, {"outputs": ["A"]}, "'a' is named twice"),
        (9, {"outputs": []}, "--inputs A,B and --outputs C"),
        (9, {"models": ["spline"]}, "no model 'spline'; choose from quadratic"),
        (9, {"fidelity": "fine"}, "no column 'fidelity'"),
        (9, {"test": "absent.csv"}, "absent.csv: No such file"),
    ],
)
def test_a_fault_is_told_before_anything_is_written(rows, options, message):
    table("t.csv", rows, z=6)
    with pytest.raises(MfoptError, match=message):
        rank(out="out", **options)
    assert not Path("out").exists()


def test_a_test_table_in_other_units_is_refused():
    for name, unit, seed in (("t.csv", "m", 0), ("test.csv", "mm", 1)):
        table(name, seed=seed).rename(columns={"a": f"a [{unit}]"}).to_csv(name, index=False)
    with pytest.raises(MfoptError, match="use one unit"):
        rank(test="test.csv")


def test_a_users_file_in_the_folder_is_not_replaced():
    table("t.csv")
    Path("ranking.json").write_text("mine")
    with pytest.raises(MfoptError, match="would be replaced"):
        rank(out=".")
    assert Path("ranking.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "its format is 3, and this mfopt reads 1 and 2"),
        ("mfopt surrogates", "other", "another kind of file"),
        ("polynomial", "eval", "no usable surrogates"),
        ('"linear": [', '"linear": [1, ', "no usable surrogates"),
        ("}}}}}", "", "no usable surrogates"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_message(old, new, message):
    table("t.csv")
    rank().best.save(path := Path("fit.json"))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(MfoptError, match=message):
        load_surrogates(path)


@pytest.mark.slow
@pytest.mark.skipif(not SAMPLES.exists(), reason="the Rotor 37 samples are not beside the repository")
def test_200_runs_of_rotor_37_explain_its_efficiency():
    samples = pd.read_csv(SAMPLES)
    samples[:200].to_csv("t.csv", index=False)
    samples[200:].to_csv("test.csv", index=False)
    words = shlex.split(
        "-m mfopt surrogates t.csv --test test.csv --inputs SEGMENT_* --outputs *ISEN_EFF_TOT2TOT --json"
    )
    [best] = json.loads(subprocess.run([sys.executable, *words], capture_output=True, check=True).stdout)[
        "best"
    ].values()
    assert best["r2"] > 0.65
