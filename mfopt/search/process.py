"""Gaussian processes of several responses at every level, fitted and queried as one batch."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from botorch.optim.batched_lbfgs_b import fmin_l_bfgs_b_batched
from scipy.linalg import solve_triangular

from mfopt.search.kernel import Array, Kernel, cold_start

logger = logging.getLogger(__name__)

_COLD_STEPS, _WARM_STEPS = 30, 12
# One best-fitting set of hyperparameters leaves out their own uncertainty, which makes intervals too narrow.
_WIDENING = 1.4
_UNUSABLE = 1e10


@dataclass(frozen=True)
class Data:
    """n trials, in the order of their levels, as k processes see them."""

    points: np.ndarray
    """In the unit cube, (k, n, d)."""
    levels: np.ndarray
    """(n,)"""
    values: np.ndarray
    """(k, n, m): the m responses of one process share its hyperparameters. NaN where a trial has no result."""
    hints: np.ndarray
    """Predictions from outside, (k, n, sources), whose sum is taken as the mean until the values say otherwise."""

    def rows(self, chosen: np.ndarray) -> "Data":
        return Data(self.points[:, chosen], self.levels[chosen], self.values[:, chosen], self.hints[:, chosen])

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values[0, :, 0])


@dataclass(frozen=True)
class Prediction:
    """Each is (n, responses), for the level asked for and without noise."""

    mean: np.ndarray
    deviation: np.ndarray
    resolved: np.ndarray
    """The share of `deviation` by which the probing evaluation is expected to move the mean."""


class Process:
    """`typical` (k, 1, m) is a guess at the responses' spreads, for when there are too few values to tell."""

    def __init__(self, data: Data, levels: int, typical: np.ndarray | float = 0.0) -> None:
        known = data.rows(data.known)
        self._hint_centres = known.hints.mean(axis=1, keepdims=True)
        hints = data.hints - self._hint_centres
        residuals = data.values - hints.sum(axis=-1, keepdims=True)
        self._centres = _level_means(residuals[:, data.known], known.levels, levels)
        spread = (known.values - _level_means(known.values, known.levels, levels)[:, known.levels]).std(
            1, keepdims=True
        )
        spread = np.maximum(np.hypot(spread, typical / len(known.levels)), 1e-9 * abs(known.values).max(1)[:, None])
        self._spread = np.where(spread > 0, spread, 1.0)
        standard = (residuals - self._centres[:, data.levels]) / self._spread
        self._data = Data(data.points, data.levels, standard, hints / self._spread[..., :1])
        self.default = cold_start(data.points.shape[-1], levels)

    @property
    def spread(self) -> np.ndarray:
        """A positive scale of each response."""
        return self._spread.ravel()

    def fit(self, starts: list[np.ndarray | None]) -> tuple[np.ndarray, np.ndarray]:
        """Hyperparameters of higher posterior density than `starts`, and its log. Zeros where the fit fails."""
        data = self._data.rows(self._data.known)
        points, values, hints = (torch.from_numpy(each) for each in (data.points, data.values, data.hints))
        raw = np.array([self.default if start is None else start for start in starts])

        def losses(flat: np.ndarray, batch_indices: list[int]) -> tuple[np.ndarray, np.ndarray]:
            tried = torch.tensor(flat, requires_grad=True)
            matrix = Kernel(tried.view(-1, *raw.shape[1:])).observed(
                points[batch_indices], hints[batch_indices], data.levels
            )
            loss, slope = _likelihood(matrix.detach(), values[batch_indices])
            gradient = torch.autograd.grad(matrix, tried, slope)[0].numpy() + flat
            loss = loss + 0.5 * (flat**2).sum(axis=1)
            sound = np.isfinite(loss + gradient.sum(axis=1))
            return np.where(sound, loss, _UNUSABLE), np.where(sound[:, None], gradient, 0.0)

        try:
            found, loss, _ = fmin_l_bfgs_b_batched(
                losses,
                raw.reshape(len(raw), -1),
                bounds=[(-5.0, 5.0)] * self.default.size,
                factr=1e-4 / np.finfo(float).eps,
                maxiter=_COLD_STEPS if any(start is None for start in starts) else _WARM_STEPS,
                pass_batch_indices=True,
            )
        except (RuntimeError, ValueError) as error:
            logger.info("A Gaussian process could not be fitted, so it uses its defaults: %s", error)
            return np.zeros_like(raw), np.zeros(len(raw))
        found = np.where(loss[:, None] < _UNUSABLE, found, 0.0).reshape(raw.shape)
        return found, -loss - len(data.levels) * np.log(self._spread).mean(axis=(1, 2))

    def condition(self, raw: np.ndarray) -> None:
        """Prepare to predict. Trials without a result are taken to return their mean, which removes only variance."""
        data, self._kernel = self._data, Kernel(raw)
        order, known = np.argsort(~data.known, kind="stable"), int(data.known.sum())
        factors = np.linalg.cholesky(self._kernel.observed(data.points, data.hints, data.levels)[:, order][..., order])
        inverses = np.array([solve_triangular(each, np.eye(len(order)), lower=True) for each in factors])
        self._whitened = inverses[:, :known, :known] @ data.values[:, order[:known]]
        # For each level, the trials that its correction reaches, and what whitens a covariance with them.
        inverses = inverses[..., np.argsort(order)]
        self._reached = []
        for level, first in enumerate(np.searchsorted(data.levels, range(raw.shape[1]))):
            whitening = inverses[..., first:] * self._kernel.carried[:, None, data.levels[first:], level]
            self._reached.append((self._kernel.embed(level, data.points[:, first:], data.hints[:, first:]), whitening))

    def predict(self, points: np.ndarray, hints: np.ndarray, level: int, probe: int | None = None) -> Prediction:
        """The responses at `points` (k, n, d) and `level`, and what a run at the level `probe` would tell of them."""
        kernel, hints, probe = self._kernel, hints - self._hint_centres, level if probe is None else probe
        carried, probed = kernel.carried[:, level, :, None], kernel.carried[:, probe, :, None]
        priors, parts = [], []
        for each, (trials, whitening) in enumerate(self._reached[: level + 1]):
            embedding = kernel.embed(each, points, hints / self._spread[..., :1])
            priors.append(kernel.variance(each, embedding))
            parts.append(whitening @ kernel.correction(each, trials, embedding))

        def explained(weights: np.ndarray) -> Array:
            return sum(weights[:, each, None] * part for each, part in enumerate(parts))

        def covariance(a: np.ndarray, b: np.ndarray, by_a: np.ndarray, by_b: np.ndarray) -> np.ndarray:
            prior = sum(a[:, each] * b[:, each] * variance for each, variance in enumerate(priors))
            return prior - np.einsum("kij,kij->kj", by_a, by_b)

        own = explained(carried)
        shared = seen = variance = np.maximum(covariance(carried, carried, own, own), 1e-12)
        if probe != level:
            other = explained(probed)
            shared, seen = covariance(carried, probed, own, other), abs(covariance(probed, probed, other, other))
        resolved = np.minimum(1.0, abs(shared) / np.sqrt(variance * (seen + kernel.noise[:, probe, None] ** 2)))
        mean = self._spread * (own[:, : self._whitened.shape[1]].mT @ self._whitened)
        mean += self._centres[:, level, None] + hints.sum(axis=-1, keepdims=True)
        columns = mean, _WIDENING * self._spread * np.sqrt(variance)[..., None], resolved[..., None] + 0 * mean
        return Prediction(*(each.transpose(1, 0, 2).reshape(points.shape[1], -1) for each in columns))

    def noise(self, level: int) -> np.ndarray:
        return (self._spread * self._kernel.noise[:, level, None, None]).ravel()


def _likelihood(matrix: torch.Tensor, values: torch.Tensor) -> tuple[np.ndarray, torch.Tensor]:
    """Minus the log likelihood (k,) of an average response, NaN if there is none, and its derivative by `matrix`."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    factor[failed > 0] = torch.eye(matrix.shape[-1], dtype=matrix.dtype)
    weights, count = torch.cholesky_solve(values, factor), values.shape[-1]
    loss = 0.5 * (weights * values).sum((1, 2)) / count + factor.diagonal(dim1=1, dim2=2).log().sum(1)
    slope = 0.5 * (torch.cholesky_inverse(factor) - weights @ weights.mT / count)
    return torch.where(failed > 0, torch.nan, loss).numpy(), slope


def _level_means(values: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """(k, count, m). A level without values takes the mean of all."""
    return np.stack([values[:, levels == each if each in levels else slice(None)].mean(1) for each in range(count)], 1)
