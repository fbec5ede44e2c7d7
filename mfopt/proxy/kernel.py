"""How alike the flows of two runs are expected to be: Gaussian processes' covariances, and their fit to fields.

A patch of a field holds many more numbers than an efficiency does. That is enough to learn, from a few runs, a full
linear map of the embedding: the directions in which a change of shape changes the flow there.
"""

from typing import NamedTuple

import torch
from torch import Tensor

FREE_MEAN = 1e3  # the variance of each fidelity's and operating point's mean, so large that it constrains nothing
LEAST_NOISE = 1e-6
ROUND_OFF = 1e-11  # of the largest variance, which grows without bound on flows that have no noise
RATE = 0.25
ENTRIES_AT_ONCE = 500_000  # more would leave the processor's cache, and take gigabytes in a large study
# Medians of log-normal priors: linear and quadratic trend, noise, the inverse squared lengths of shape and operating
# point, and the linear and the curved part of a finer fidelity's change.
TYPICAL = (2.0, 0.5, 1e-3, 0.5, 0.05, 0.1, 0.1)


class Inputs(NamedTuple):
    """A row for each run."""

    embedding: Tensor
    point: Tensor
    level: Tensor

    def take(self, rows: Tensor) -> "Inputs":
        """Some of the runs."""
        return Inputs(*(each[rows] for each in self))

    def joined(self, modes: Tensor) -> "Inputs":
        """With (runs, modes) as more columns of the embedding."""
        return self._replace(embedding=torch.cat([self.embedding, modes], 1))


class Kernels(NamedTuple):
    """A row for each patch. A parameter is counted in its prior's standard deviations."""

    stretch: Tensor
    mixing: Tensor
    sizes: Tensor

    @property
    def width(self) -> int:
        """Of the embedding."""
        return self.stretch.shape[1]

    @classmethod
    def typical(cls, embedding: Tensor) -> "Kernels":
        """One kernel, at its prior's mode."""
        size = embedding.shape[1]
        return cls(*(embedding.new_zeros(1, *shape) for shape in ((size,), (size, size), (len(TYPICAL) + 1,))))

    def _sizes(self) -> Tensor:
        sizes = self.sizes.new_tensor(TYPICAL) * (2 * self.sizes[:, :-1]).exp()
        return torch.cat([sizes, 1 + 0.3 * self.sizes[:, -1:]], 1).T[..., None, None]

    def _metric(self) -> Tensor:
        identity = torch.eye(self.stretch.shape[1], device=self.stretch.device)
        return (identity + 0.3 * self.mixing) * 0.7 * (0.7 * self.stretch[:, None]).exp()

    def between(self, one: Inputs, other: Inputs, paired: bool = False) -> Tensor:
        """(patches, one, other) covariances, or (patches, one, 1) between matching rows if `paired`."""
        rows = max(1, ENTRIES_AT_ONCE // max(1, len(self.sizes) * len(other.level)))
        if paired or self.sizes.requires_grad or rows >= len(one.level):
            return self._between(one, other, paired)
        blocks = zip(*(each.split(rows) for each in one), strict=True)
        return torch.cat([self._between(Inputs(*block), other, False) for block in blocks], 1)

    def _between(self, one: Inputs, other: Inputs, paired: bool) -> Tensor:
        """Each fidelity is a multiple of the one below, plus a change of its own (Kennedy and O'Hagan, 2000)."""
        linear, quadratic, _, sharpness, point_sharpness, finer_linear, finer_curved, carried = self._sizes()

        def inner(left: Tensor, right: Tensor) -> Tensor:
            return (left * right).sum(-1, keepdim=True) if paired else left @ right.mT

        def squared_distance(left: Tensor, right: Tensor, product: Tensor) -> Tensor:
            lengths = right.square().sum(-1, keepdim=True)
            return (left.square().sum(-1, keepdim=True) + (lengths if paired else lengths.mT)).sub_(product, alpha=2)

        metric = self._metric()
        a, b = one.embedding @ metric, other.embedding @ metric
        product = inner(a, b)
        square = (5 * sharpness * squared_distance(a, b, product)).clamp(min=1e-12)
        distance = square.sqrt()
        matern = distance.add(square, alpha=1 / 3).add_(1) * distance.neg().exp_()
        curved = matern.addcmul(quadratic, product.square())
        shape, mean = curved.addcmul(linear, product), product.new_tensor(FREE_MEAN)
        if one.level.any() or other.level.any():
            levels = [each.level[:, None] for each in (one, other)]
            shared = levels[0].minimum(levels[1] if paired else levels[1].T)
            change = finer_curved * curved + finer_linear * linear * product
            shape = (shape + shared * change) * inner(*(carried**each for each in levels))
            mean = mean * (1 + shared)
        if one.point.shape[1]:
            apart = squared_distance(one.point, other.point, inner(one.point, other.point))
            shape, mean = shape * (-point_sharpness * apart).exp(), mean * (1 + (-apart / 2).exp())
        return shape.add_(mean)

    @property
    def noise(self) -> Tensor:
        """The variance that no shape explains, (patches, 1, 1)."""
        return self._sizes()[2] + LEAST_NOISE

    def among(self, runs: Inputs) -> Tensor:
        """The covariance of the training runs, with their noise."""
        covariance = self.between(runs, runs)
        largest = covariance.diagonal(dim1=1, dim2=2).detach().amax(1)[:, None, None]
        identity = torch.eye(len(runs.level), dtype=covariance.dtype, device=covariance.device)
        return covariance.addcmul(self.noise + ROUND_OFF * largest, identity)


@torch.enable_grad()
def fit_kernels(usual: Kernels, runs: Inputs, scatter: Tensor, freedom: int, evidence: float, steps: int) -> Kernels:
    """The most probable kernels, given the (patches, runs, runs) inner products of the runs' flows.

    The priors centre on `usual`. A patch counts as `evidence` independent scalars, each with `freedom` data.
    """
    changes = [each.new_zeros(len(scatter), *each.shape[1:], requires_grad=True) for each in usual]
    optimizer = torch.optim.Adam(changes)
    for step in range(steps):
        covariance = Kernels(*map(torch.add, usual, changes)).among(runs)
        with torch.no_grad():  # The slope of the log likelihood, with the outputs' scale at its best.
            precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
            weighted = precision @ scatter
            misfit = weighted.diagonal(dim1=1, dim2=2).sum(1).clamp(min=1e-30)[:, None, None]
            slope = evidence / 2 * (precision - freedom / misfit * weighted @ precision)
        for change, gradient in zip(changes, torch.autograd.grad(covariance, changes, slope), strict=True):
            change.grad = gradient + change.detach()
        optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 4, 2.2 * (1 - step / steps))
        optimizer.step()
    return Kernels(*(start + change.detach() for start, change in zip(usual, changes, strict=True)))
