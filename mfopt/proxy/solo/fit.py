"""Fit one field, test the fit on points that it has not seen, and keep it as a compressed field."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from mfopt.errors import MfoptError
from mfopt.flow.invalid_values import drop_invalid_rows
from mfopt.proxy.nets.loop import Budget, best_device, seeded
from mfopt.proxy.nets.scaling import Scaling
from mfopt.proxy.nets.storage import part, read_model, write_model
from mfopt.proxy.solo.paper import PaperField
from mfopt.proxy.solo.tiled import TiledField
from mfopt.threads import limit_threads

KIND, FORMAT = "field", 1
RECIPES: dict[str, type[TiledField] | type[PaperField]] = {"default": TiledField, "paper": PaperField}
TEST_SHARE = 0.2
FEWEST_POINTS, MOST_POINTS, POINTS_AT_ONCE = 20, 3_000_000, 500_000


@dataclass(frozen=True)
class NeuralField:
    """Values as a function of x, y and z, in the units that they were given in."""

    recipe: str
    model: TiledField | PaperField
    scaling: Scaling
    arrays: Mapping[str, int]
    """The columns of each array, in their order."""
    in_cells: bool = False
    """Whether the values were those of cell centres."""

    @limit_threads()
    @torch.no_grad()
    def __call__(self, points: np.ndarray) -> np.ndarray:
        """(points, columns) at (points, 3)."""
        chunks = torch.tensor(points, dtype=torch.float64).split(POINTS_AT_ONCE)
        return torch.cat([self.scaling.restore(self.model(chunk)) for chunk in chunks]).numpy()

    @property
    def size(self) -> int:
        """[bytes]"""
        return sum(tensor.nbytes for tensor in self.model.tensors().values())

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON."""
        tensors = self.model.tensors() | self.scaling.state_dict(prefix="values.")
        description = {"recipe": self.recipe, "arrays": self.arrays, "in_cells": self.in_cells}
        write_model(folder, KIND, FORMAT, description, tensors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        with read_model(folder, KIND, FORMAT) as (description, tensors):
            recipe, arrays = description["recipe"], dict(description["arrays"])
            scaling = Scaling(columns := sum(arrays.values()))
            scaling.load_state_dict(part(tensors, "values."))
            own = {name: tensor for name, tensor in tensors.items() if not name.startswith("values.")}
            return cls(recipe, RECIPES[recipe].from_tensors(own, columns), scaling, arrays, description["in_cells"])


@dataclass(frozen=True)
class Fit:
    """Errors are mean absolute ones, with each column scaled to [-1, 1] by the training points' extremes."""

    field: NeuralField
    test_errors: np.ndarray
    """Of each column."""
    train_mae: float
    train_points: int
    test_points: int
    steps: int
    seconds: float
    """Of preparing and training, by the budget's clock."""

    @property
    def test_mae(self) -> float:
        return float(self.test_errors.mean())


def split(count: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test indices in random order. The test points do not depend on `share`."""
    if not 0 < share <= 1 - TEST_SHARE:
        raise MfoptError(f"the share to train on must be above 0 and at most {1 - TEST_SHARE:g}, not {share:g}")
    order, tests = np.random.default_rng(seed).permutation(count), round(TEST_SHARE * count)
    training = order[tests:][: min(round(share * count), MOST_POINTS)]
    if len(training) < FEWEST_POINTS:
        raise MfoptError(f"{share:.3g} of {count} points is too few to train on; {FEWEST_POINTS} are needed")
    return training, order[:tests]


@limit_threads()
def fit_field(
    points: np.ndarray,
    values: np.ndarray,
    recipe: str = "default",
    budget: Budget = Budget(),  # noqa: B008
    share: float = 1 - TEST_SHARE,
    seed: int = 0,
    arrays: Mapping[str, int] | None = None,
    in_cells: bool = False,
    device: str | None = None,
) -> Fit:
    """Train on `share` of the valid rows of (points, 3) and (points, columns), and test on a random 20% of them."""
    points, values = drop_invalid_rows(points, values, "the field")
    start, (training, tests) = budget.clock(), split(len(points), share, seed)
    scaling, known = Scaling(values.shape[1]), torch.tensor(values[training], dtype=torch.float64)
    scaling.fit(known)
    with seeded(seed):
        places = torch.tensor(points[training], dtype=torch.float64)
        model, steps = RECIPES[recipe].fit(places, scaling(known), budget, best_device(device))
    seconds = budget.clock() - start
    field = NeuralField(recipe, model, scaling, arrays or {"values": values.shape[1]}, in_cells)
    train_errors, test_errors = (
        scaling.errors(field(points[each]), values[each]) for each in (training[: len(tests)], tests)
    )
    if not np.isfinite([train_errors, test_errors]).all():
        raise MfoptError(
            f"training failed: the training MAE is {train_errors.mean()}, and the test MAE {test_errors.mean()}"
        )
    return Fit(field, test_errors, float(train_errors.mean()), len(training), len(tests), steps, seconds)
