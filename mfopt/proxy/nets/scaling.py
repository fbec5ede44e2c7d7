"""Linear scaling to [-1, 1] by the training data's extremes."""

import numpy as np
import torch
from torch import Tensor, nn


class Scaling(nn.Module):
    """Each column has its own extremes. A constant column is scaled to 0, and always comes back as that constant."""

    middle: Tensor
    half_range: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("middle", torch.zeros(columns, dtype=torch.float64))
        self.register_buffer("half_range", torch.ones(columns, dtype=torch.float64))

    def fit(self, rows: Tensor) -> None:
        """Take the extremes of (..., columns) values."""
        rows = rows.flatten(0, -2).double()
        low, high = rows.amin(0), rows.amax(0)
        self.middle, self.half_range = (high + low) / 2, (high - low) / 2

    def forward(self, rows: Tensor) -> Tensor:
        """In single precision, which the networks use."""
        return ((rows - self.middle) / self.half_range.where(self.half_range > 0, 1)).float()

    def restore(self, scaled: Tensor) -> Tensor:
        """The inverse, in double precision."""
        return self.middle + self.half_range * scaled

    def errors(self, found: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The mean absolute error of each column of (rows, columns) values, once they are scaled."""
        return (self(torch.tensor(found)) - self(torch.tensor(truth))).abs().double().mean(0).numpy()
