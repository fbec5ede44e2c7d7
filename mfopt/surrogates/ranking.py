"""Rank the models on a table. Cross-validation chooses the best; a test table only judges."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

from mfopt.errors import MfoptError
from mfopt.surrogates.designs import design_numbers
from mfopt.surrogates.formula import Formula, varies
from mfopt.surrogates.models import MODELS
from mfopt.surrogates.saved import FittedSurrogates
from mfopt.surrogates.scores import Scores
from mfopt.surrogates.table import Table

FOLDS = 5
MOST_ROWS, MOST_TEST_ROWS, MOST_INPUTS, MOST_OUTPUTS = 5000, 20_000, 100, 30

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Trial:
    """Each model's predictions of rows that it had not seen."""

    truth: np.ndarray
    predicted: dict[str, np.ndarray]

    @property
    def scores(self) -> dict[str, Scores]:
        """Best first. Of models that differ only by rounding, the simpler comes first."""
        scores = {name: Scores.of(self.truth, each) for name, each in self.predicted.items()}
        return dict(sorted(scores.items(), key=lambda each: max(each[1].rmse, 1e-9 * abs(self.truth).max())))


@dataclass(frozen=True)
class Contest:
    """The models on one output."""

    heading: str
    validation: Trial
    test: Trial | None
    winner: str
    formula: Formula
    """The winner's, on all the training rows."""

    @property
    def trial(self) -> Trial:
        """The one to report."""
        return self.test or self.validation


@dataclass(frozen=True)
class Ranking:
    """What `rank` found."""

    table: Table
    contests: dict[str, Contest]
    """By output."""
    notes: list[str]

    @property
    def best(self) -> FittedSurrogates:
        """The model that cross-validation chose for each output."""
        models = {each.heading: (each.winner, each.formula) for each in self.contests.values()}
        return FittedSurrogates(list(self.table.inputs.values()), models, self.table.points, self.table.units)

    def summary(self) -> dict[str, Any]:
        """As JSON holds it."""
        best, ranking = {}, {}
        for name, contest in self.contests.items():
            validated = contest.validation.scores
            rows = {
                model: {"model": model, **asdict(scores), "cross_validation": asdict(validated[model])}
                for model, scores in contest.trial.scores.items()
            }
            counts = {
                "rows": len(contest.validation.truth),
                "test_rows": len(contest.test.truth) if contest.test else 0,
            }
            best[name], ranking[name] = rows[contest.winner] | counts, list(rows.values())
        scored_on = "test" if any(each.test for each in self.contests.values()) else "cross-validation"
        data = {"inputs": list(self.table.inputs), "fidelity": self.table.fidelity, "notes": self.notes}
        return {"best": best, "scored_on": scored_on, "ranking": ranking} | data


def folds(x: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to train on and those to predict. All rows of a design lie on one side."""
    return list(GroupKFold(FOLDS, shuffle=True, random_state=seed).split(x, groups=design_numbers(x)))


class Ranker:
    """Making it checks all that could be wrong, so that no fault waits until the fitting is half done."""

    def __init__(self, table: Table, test: Table | None = None, models: Sequence[str] = (), seed: int = 0) -> None:
        if unknown := [name for name in models if name not in MODELS]:
            raise MfoptError(f"there is no model '{unknown[0]}'; choose from {', '.join(MODELS)}")
        self._table, self._seed = table, seed
        self._models = {name: kind for name, kind in MODELS.items() if name in models or not models}
        self.notes = table.notes + (test.notes if test else [])
        """What the user should know of the data."""
        for source, count, most, what in (
            (table.source, len(table.x), MOST_ROWS, "rows"),
            (table.source, len(table.inputs), MOST_INPUTS, "inputs"),
            (table.source, len(table.outputs), MOST_OUTPUTS, "outputs"),
            *([(test.source, len(test.x), MOST_TEST_ROWS, "rows")] if test else []),
        ):
            if count > most:
                raise MfoptError(f"{source}: {count:,} {what} are too many; the limit is {most:,}")
        self._training = {
            name: self._checked(name, column) for name, column in zip(table.outputs, table.y.T, strict=True)
        }
        self._tests = self._unseen(test) if test else {}
        self._note_limits()

    def _checked(self, name: str, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        source, known = self._table.source, np.isfinite(column)
        x, y = self._table.x[known], column[known]
        if (count := design_numbers(x).max() + 1 if len(x) else 0) < FOLDS:
            raise MfoptError(f"{source}: ranking needs at least {FOLDS} different designs, and '{name}' has {count}")
        if not varies(y.min(), y.max()):
            raise MfoptError(f"{source}: '{name}' is {y[0]:g} in every row, so there is nothing to fit; leave it out")
        return x, y

    def _unseen(self, test: Table) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        designs, count = design_numbers(np.vstack([self._table.x, test.x])), len(self._table.x)
        seen = np.isin(designs[count:], designs[:count][np.isfinite(self._table.y).any(1)])
        if seen.any():
            self.notes.append(f"{test.source}: left out {seen.sum()} of its rows: the design is in the training table")
        tests = {}
        for name, column in zip(self._table.outputs, test.y.T, strict=True):
            if not (kept := ~seen & np.isfinite(column)).any():
                raise MfoptError(f"{test.source} has no value of '{name}' at a design that {self._table.source} lacks")
            tests[name] = test.x[kept], column[kept]
        return tests

    def _note_limits(self) -> None:
        table = self._table
        varying, count = varies(table.x.min(0), table.x.max(0)), int(design_numbers(table.x).max()) + 1
        if constant := [name for name, each in zip(table.inputs, varying, strict=True) if not each]:
            self.notes.append(f"the models ignore inputs that do not vary: {', '.join(constant)}")
        if count < len(table.x):
            self.notes.append(f"the {len(table.x)} rows hold {count} different designs; no split parts a design's rows")
        if count < max(15, 2 * varying.sum()):
            self.notes.append(f"{count} designs are few for {varying.sum()} inputs, so the ranking is rough")
        for name, kind in self._models.items():
            if (most := kind().most_designs(int(varying.sum()))) < count:
                self.notes.append(f"{name} learns {most} of the {count} designs, drawn at random, to save time")

    def rank(self, on_progress: Progress = lambda _: None) -> Ranking:
        """`on_progress` is told of each model as its turn comes."""
        contests = {name: self._contest(name, on_progress) for name in self._table.outputs}
        notes = self.notes + [
            f"no model explains half the variance of '{name}' in cross-validation; do not rely on the saved one"
            for name, each in contests.items()
            if (each.validation.scores[each.winner].r2 or 0) < 0.5
        ]
        notes += [
            f"'{name}' is positive and spans decades, so its logarithm is fitted; the scores are in its own unit"
            for name, contest in contests.items()
            if contest.formula.is_logarithmic
        ]
        return Ranking(self._table, contests, notes)

    def _contest(self, output: str, on_progress: Progress) -> Contest:
        x, y = self._training[output]
        splits, validation, fitted = folds(x, self._seed), Trial(y, {}), {}
        for name, kind in self._models.items():
            on_progress(f"{output}: {name}")
            validation.predicted[name] = np.empty(len(y))
            for learned, held in splits:
                validation.predicted[name][held] = kind(self._seed).train(x[learned], y[learned]).predict(x[held])
            if self._tests:
                fitted[name] = kind(self._seed).train(x, y)
        winner, test = next(iter(validation.scores)), None
        if self._tests:
            points, truth = self._tests[output]
            test = Trial(truth, {name: model.predict(points) for name, model in fitted.items()})
        best = fitted.get(winner) or self._models[winner](self._seed).train(x, y)
        return Contest(self._table.outputs[output], validation, test, winner, best.formulas[0])
