"""Error bars from the errors on simulations that training did not see."""

import torch
from torch import Tensor, nn

from mfopt.proxy.nets.layers import PAPER_FEATURES, Mlp, fourier_features
from mfopt.proxy.nets.loop import Budget, train
from mfopt.proxy.nets.scaling import Scaling

COVERAGE = 0.9
STEPS, BATCH, RATE = 200, 1024, 0.02


class ErrorBars(nn.Module):
    """Half-widths of 90% intervals. A small network learns where the errors are large, and a factor sets the level."""

    factors: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.inputs, self.net = Scaling(3 + columns), Mlp(PAPER_FEATURES + columns, columns, width=32, depth=2)
        self.register_buffer("factors", torch.ones(columns, dtype=torch.float64))

    def _logarithms(self, points: Tensor, predicted: Tensor) -> Tensor:
        inputs = self.inputs(torch.cat([points, predicted], 1)).clamp(-1, 1)
        return self.net(torch.cat([fourier_features(inputs[:, :3]), inputs[:, 3:]], 1))

    def forward(self, points: Tensor, predicted: Tensor) -> Tensor:
        """Shaped like `predicted`, and in its units."""
        return self.factors * self._logarithms(points, predicted).exp()

    def fit(self, points: Tensor, predicted: Tensor, truth: Tensor) -> None:
        """The network sees half of the rows, and the factors are set on the others."""
        self.inputs.fit(torch.cat([points, predicted], 1))
        errors = (predicted - truth).abs()
        wanted = (errors / (errors.mean(0) + 1e-300) + 1e-3).log().float()

        def pinball() -> Tensor:
            batch = 2 * torch.randint(len(points) // 2, (BATCH,))
            excess = wanted[batch] - self._logarithms(points[batch], predicted[batch])
            return torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean()

        train(self, pinball, Budget(STEPS), "soap", RATE)
        self.factors = (errors[1::2] / self._logarithms(points[1::2], predicted[1::2]).exp()).quantile(COVERAGE, dim=0)
