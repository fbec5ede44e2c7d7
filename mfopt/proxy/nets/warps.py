"""Maps that spread a cloud of points evenly. A mesh is fine where its flow changes fast, so they smooth the flow."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
import torch
from scipy.linalg import solveh_banded
from torch import Tensor

ENVELOPE_ROUNDS, THINNING_ROUNDS = 12, 3
INSIDE_WEIGHT = 1e-3
SMOOTHING = 1e-5


def quantile_knots(values: Tensor, intervals: int, weights: Tensor | None = None) -> Tensor:
    """(..., intervals + 1) rising values with about as many points between each pair. Weights are (..., points)."""
    ordered, order = values.sort()
    shares = (torch.ones_like(ordered) if weights is None else weights[..., order] + 1e-9).cumsum(-1)
    even = torch.linspace(0, 1, intervals + 1, dtype=values.dtype)
    places = torch.searchsorted(shares, shares[..., -1:] * even.clamp(1e-6, 1 - 1e-6))
    knots = ordered[places]
    # Whole planes of a grid share one value, which must not become a jump.
    knots[..., 1:-1] = (knots[..., :-2] + 2 * knots[..., 1:-1] + knots[..., 2:]) / 4
    return knots + (even - 0.5) * (1e-5 * (ordered[-1] - ordered[0]) + 1e-9)


def rank(values: Tensor, knots: Tensor) -> Tensor:
    """Where (points,) values lie among (knots,) or (points, knots) knots, from -1 to 1."""
    intervals = knots.shape[-1] - 1
    below = (torch.searchsorted(knots, values[:, None].contiguous()) - 1).clamp(0, intervals - 1)
    low, high = (knots.expand(len(values), -1).gather(1, below + side)[:, 0] for side in (0, 1))
    return (below[:, 0] + ((values - low) / (high - low)).clamp(0, 1)) * (2 / intervals) - 1


def hats(places: Sequence[Tensor], shape: Sequence[int]) -> scipy.sparse.csr_array:
    """The matrix that interpolates linearly in a table of `shape`, at places from -1 to 1 along each of its axes."""
    count = len(places[0])
    columns, weights = np.zeros((count, 1), np.int32), np.ones((count, 1))
    for place, size in zip(places, shape, strict=True):
        position = (place.numpy().clip(-1, 1) + 1) / 2 * (size - 1)
        below = np.minimum(position.astype(np.int32), size - 2)[:, None]
        share = position[:, None] - below
        columns = np.hstack([columns * size + below, columns * size + below + 1])
        weights = np.hstack([weights * (1 - share), weights * share])
    starts = np.arange(count + 1) * columns.shape[1]
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(count, int(np.prod(shape))))


def _upper_envelope(basis: scipy.sparse.csr_array, values: np.ndarray, bandwidth: int) -> np.ndarray:
    """Least squares in which the points below the surface count for almost nothing."""
    weights, table = np.ones(len(values)), np.full(basis.shape[1], values.mean())
    for done in range(ENVELOPE_ROUNDS):
        weighted = (basis * weights[:, None]).T
        gram = weighted @ basis
        bands = np.stack([np.pad(gram.diagonal(offset), (0, offset)) for offset in range(bandwidth + 1)])
        bands[0] += SMOOTHING
        table = solveh_banded(bands, weighted @ values + SMOOTHING * table, lower=True)
        above = values - basis @ table
        if done < THINNING_ROUNDS:
            kept = above >= np.quantile(above, 0.4)
            basis, values, above = basis[kept], values[kept], above[kept]
        weights = np.where(above > 0, 1, INSIDE_WEIGHT)
    return table


def envelopes(values: Tensor, places: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """(2, *shape) tables of the least and the greatest value at each place."""
    basis, bandwidth = hats(places, shape), 1 + sum(shape[1:])
    tables = [sign * _upper_envelope(basis, sign * values.numpy(), bandwidth) for sign in (-1, 1)]
    return torch.tensor(np.array(tables)).reshape(2, *shape)


def between(values: Tensor, places: Sequence[Tensor], tables: Tensor) -> Tensor:
    """Where the values lie between their `envelopes`, from about -1 to 1."""
    low, high = torch.from_numpy(hats(places, tables.shape[1:]) @ tables.flatten(1).T.numpy()).T
    least_gap = 0.01 * (tables[1] - tables[0]).abs().mean() + 1e-9
    return ((2 * values - low - high) / (high - low).clamp(min=least_gap)).clamp(-2, 2)
