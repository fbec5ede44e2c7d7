"""SOAP (Vyas and others, 2024): Adam, in the eigenvectors of each matrix's gradient covariances."""

import torch
from torch import Tensor

DECAY, SLOW_DECAY = 0.9, 0.99
STEPS_PER_BASIS = 20


class Soap:
    """Updates one weight matrix, or a stack of independent ones, from its gradient."""

    def __init__(self, weights: Tensor, steps_per_basis: int = STEPS_PER_BASIS) -> None:
        self._weights, self._steps, self._steps_per_basis = weights, 0, steps_per_basis
        self._momentum, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._covariances = [weights.new_zeros(*weights.shape[:-2], size, size) for size in weights.shape[-2:]]
        self._bases: list[Tensor] = []

    @torch.no_grad()
    def step(self, gradient: Tensor, rate: float) -> None:
        for covariance, side in zip(self._covariances, (gradient, gradient.mT), strict=True):
            (covariance.addmm_ if side.ndim == 2 else covariance.baddbmm_)(side, side.mT, beta=SLOW_DECAY)
        if self._steps % self._steps_per_basis == 0 or self._steps in (2, 5, 10, 20):
            self._renew_bases()
        self._steps += 1
        left, right = self._bases
        self._momentum.lerp_(gradient, 1 - DECAY)
        self._square.lerp_((left.mT @ gradient @ right).square_(), 1 - SLOW_DECAY)
        spread = (self._square / (1 - SLOW_DECAY**self._steps)).sqrt_().add_(1e-9)
        direction = left @ (left.mT @ self._momentum @ right).div_(spread) @ right.mT
        self._weights.sub_(direction, alpha=rate / (1 - DECAY**self._steps))

    def _renew_bases(self) -> None:
        bases = [torch.linalg.eigh(each.double())[1].float().contiguous() for each in self._covariances]
        if self._bases:
            left, right = ((new.mT @ old).square() for new, old in zip(bases, self._bases, strict=True))
            self._square = left @ self._square @ right.mT
        self._bases = bases
