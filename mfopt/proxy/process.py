"""Gaussian processes as blends of their training runs."""

from typing import NamedTuple

import torch
from torch import Tensor

from mfopt.proxy.kernel import Inputs, Kernels


class LeftOut(NamedTuple):
    """The runs that one of the asked blades may not draw on."""

    blade: int
    runs: Tensor
    level: Tensor
    """The finest level of all other runs. The step above it is kept, as nothing else could give it."""


class Process:
    """One for each patch, on the same runs."""

    def __init__(self, kernels: Kernels, runs: Inputs) -> None:
        self.kernels, self.runs = kernels, runs
        self._factor = torch.linalg.cholesky(kernels.among(runs))

    def solve(self, right: Tensor) -> Tensor:
        """The inverse covariance, times (patches, runs, n)."""
        # cholesky_solve copies the factor, which takes several times as long as a few columns do.
        halfway = torch.linalg.solve_triangular(self._factor, right, upper=False)
        return torch.linalg.solve_triangular(self._factor.mT, halfway, upper=True)

    def blend(self, asked: Inputs, left_out: tuple[LeftOut, ...] = ()) -> Tensor:
        """(patches, asked, runs) the share of each run."""
        blend = self.solve(self.kernels.between(self.runs, asked)).mT
        if left_out:
            rows = torch.tensor([each.blade for each in left_out])
            levels = asked.level[rows].minimum(torch.stack([each.level for each in left_out]))
            known = blend[:, rows]
            if not levels.equal(asked.level[rows]):
                known = self.solve(self.kernels.between(self.runs, asked.take(rows)._replace(level=levels))).mT
            wanted = torch.stack([each.runs for each in left_out]).any(0)
            precision = self.solve(torch.eye(len(wanted), dtype=blend.dtype)[:, wanted]).mT
            for (blade, own, _), shares in zip(left_out, known.unbind(1), strict=True):
                own_rows = precision[:, own[wanted]]
                undone = torch.linalg.solve(own_rows[..., own], shares[:, own])
                blend[:, blade] -= (undone[:, None] @ own_rows)[:, 0]
                # What is left of the whole goes to the mean, which must not hold these runs either.
                blend[:, blade] += (1 - blend[:, blade].sum(1, keepdim=True)) * ~own / (~own).sum()
        return blend

    def scale(self, scatter: Tensor) -> Tensor:
        """(patches, 1) the size of the variances that fits the training runs' `scatter`."""
        return self.solve(scatter).diagonal(dim1=1, dim2=2).sum(1, keepdim=True)

    def doubt(self, asked: Inputs, scale: Tensor, unseen: Tensor) -> Tensor:
        """(patches, asked) variances of a new run, over those of the training runs.

        `unseen` is the squared size of each blade's change in directions that the embedding lacks.
        """
        explained = torch.linalg.solve_triangular(self._factor, self.kernels.between(self.runs, asked), upper=False)
        prior = self.kernels.between(asked, asked, paired=True) + self.kernels.noise
        return (scale * (prior[..., 0] - explained.square().sum(1))).clamp(min=1e-12) + unseen
