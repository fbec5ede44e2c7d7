"""What all the scalar models share. It is also the interface that OpenMDAO's MetaModelUnStructuredComp calls."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from openmdao.surrogate_models.surrogate_model import SurrogateModel
from threadpoolctl import threadpool_limits

from mfopt.errors import MfoptError
from mfopt.surrogates.designs import design_numbers
from mfopt.surrogates.formula import Formula, varies
from mfopt.surrogates.logarithm import choose_scales
from mfopt.surrogates.terms import Term

FEWEST_DESIGNS = 3


@dataclass(frozen=True)
class Samples:
    """Distinct designs, scaled for fitting."""

    x: np.ndarray
    """(n, d), on [-1, 1]"""
    y: np.ndarray
    """(n,) The mean of each design's rows, in standard deviations from the mean of all."""
    repeats: np.ndarray
    """(n,) How many rows each design has."""

    def at_most(self, count: int, random: np.random.Generator) -> "Samples":
        """All of them, or that many at random."""
        if len(self.y) <= count:
            return self
        kept = random.choice(len(self.y), count, replace=False)
        return Samples(self.x[kept], self.y[kept], self.repeats[kept])


class Surrogate(SurrogateModel, ABC):
    """A scalar model. A new one needs a `name` and `_fit`."""

    name: ClassVar[str]

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.seed = seed
        self.formulas: list[Formula] = []
        """One for each output, once it is trained."""

    def most_designs(self, inputs: int) -> int:
        """Of more designs, it learns this many at random, to keep its time in bounds."""
        return sys.maxsize

    @abstractmethod
    def _fit(self, samples: Samples, random: np.random.Generator) -> tuple[Term, ...]:
        """The terms whose sum fits the samples."""

    def train(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Learn `y`, (n,) or (n, outputs), at (n, inputs) points. Each output gets a fit of its own."""
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y) or not (x.size and y.size):
            raise MfoptError(f"x must be (rows, inputs) and y (rows,) or (rows, outputs), not {x.shape} and {y.shape}")
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise MfoptError("the training data hold NaN or infinity; leave those rows out")
        designs = design_numbers(x)
        if (count := designs.max() + 1) < FEWEST_DESIGNS:
            raise MfoptError(f"a model needs {FEWEST_DESIGNS} different designs, and the training data have {count}")
        # The matrices are too small to gain from threads, and CFD jobs may need the cores.
        with threadpool_limits(1):
            self.formulas = [self._formula(x, column, designs) for column in y.reshape(len(y), -1).T]
        self._output_shape, self.trained = y.shape[1:], True
        return self

    def _formula(self, x: np.ndarray, y: np.ndarray, designs: np.ndarray) -> Formula:
        formula = Formula(x.min(0), x.max(0), float(y.mean()), float(y.std()))
        if not varies(y.min(), y.max()):
            return formula
        _, firsts, repeats = np.unique(designs, return_index=True, return_counts=True)
        if y.min() > 0:
            formula = choose_scales(formula, x[firsts], np.bincount(designs, y) / repeats)
        if formula.is_logarithmic:
            y = np.log(y)
            formula = replace(formula, mean=float(y.mean()), spread=float(y.std()))
        means = np.bincount(designs, (y - formula.mean) / formula.spread) / repeats
        samples, random = Samples(formula.scaled(x[firsts]), means, repeats), np.random.default_rng(self.seed)
        return replace(formula, terms=self._fit(samples.at_most(self.most_designs(samples.x.shape[1]), random), random))

    def predict(self, x: ArrayLike) -> np.ndarray:
        """At one point (inputs,), a row as in the training's `y`. At (n, inputs) points, n such rows."""
        points = self._points(x)
        values = np.column_stack([formula.value(points) for formula in self.formulas])
        return values.reshape(np.shape(x)[:-1] + self._output_shape)

    def linearize(self, x: ArrayLike) -> np.ndarray:
        """The exact derivatives, (outputs, inputs) at one point and (n, outputs, inputs) at several."""
        points = self._points(x)
        slopes = np.stack([formula.slope(points) for formula in self.formulas], axis=1)
        return slopes.reshape(np.shape(x)[:-1] + slopes.shape[1:])

    def _points(self, x: ArrayLike) -> np.ndarray:
        if not self.trained:
            raise MfoptError(f"the {self.name} model has not been trained")
        points, inputs = np.asarray(x, dtype=float), len(self.formulas[0].lower)
        if points.shape[-1:] != (inputs,):
            raise MfoptError(f"the model has {inputs} inputs, so it cannot take points of shape {points.shape}")
        return points.reshape(-1, inputs)
