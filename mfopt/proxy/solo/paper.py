"""The paper's backbone-net, trained as published."""

import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from mfopt.proxy.nets.layers import PAPER_FEATURES, Mlp, fourier_features
from mfopt.proxy.nets.loop import Budget, shuffled_batches, train
from mfopt.proxy.nets.scaling import Scaling
from mfopt.threads import adapt_threads

BATCH, EPOCHS, RATE = 500, 300, 0.01


class PaperField(nn.Module):
    """Fourier features of x, y and z, and 6 GELU layers of 112."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.scaling, self.net = Scaling(3), Mlp(PAPER_FEATURES, outputs)

    @classmethod
    def fit(cls, points: Tensor, values: Tensor, budget: Budget, device: torch.device) -> tuple[Self, int]:
        """The model, and its number of steps: EPOCHS of them, unless the budget has a limit."""
        model = cls(values.shape[1])
        model.scaling.fit(points)
        features, wanted = fourier_features(model.scaling(points)).to(device), values.to(device)
        batches, net = shuffled_batches(len(points), BATCH, device), model.net.to(device)

        def loss() -> Tensor:
            batch = next(batches)
            return nn.functional.l1_loss(net(features[batch]), wanted[batch])

        steps = train(net, loss, budget.or_steps(EPOCHS * math.ceil(len(points) / BATCH)), "nadam", RATE)
        return model.cpu(), steps

    def forward(self, points: Tensor) -> Tensor:
        chunks = adapt_threads(self.scaling(points).split(8192))
        return torch.cat([self.net(fourier_features(chunk)) for chunk in chunks])

    def tensors(self) -> dict[str, Tensor]:
        """All that `from_tensors` needs."""
        return self.state_dict()

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], outputs: int) -> Self:
        model = cls(outputs)
        model.load_state_dict(tensors)
        return model
