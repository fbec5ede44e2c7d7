"""The networks of "Implicit Neural Representation For Accurate CFD Flow Field Prediction". Defaults are its sizes."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, silu

PAPER_FEATURES = 27
"""What `fourier_features` makes of three coordinates by default."""


def fourier_features(points: Tensor, octaves: int = 4, base: float = 0.5) -> Tensor:
    """Sines and cosines of 2 pi base 2^l times each coordinate, then the coordinates: (..., D (2 octaves + 1))."""
    frequencies = 2 * torch.pi * base * 2.0 ** torch.arange(octaves, device=points.device)
    phases = (points[..., None] * frequencies).flatten(-2)
    return torch.cat([phases.sin(), phases.cos(), points], -1)


class Mlp(nn.Module):
    """A linear map to `width`, `depth` layers with an activation, and a linear map to the outputs."""

    def __init__(
        self, inputs: int, outputs: int, width: int = 112, depth: int = 6, activation: Callable[[Tensor], Tensor] = gelu
    ) -> None:
        super().__init__()
        sizes = [inputs, *[width] * (depth + 1), outputs]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.activation = activation

    def forward(self, values: Tensor) -> Tensor:
        first, *hidden, last = self.layers
        values = first(values)
        for layer in hidden:
            values = self.activation(layer(values))
        return last(values)


class ModulatedMlp(Mlp):
    """An `Mlp` that takes additive changes to all its biases, and to its first and last weight matrices."""

    @property
    def change_sizes(self) -> Sequence[int]:
        """The lengths of the parts of a vector of changes."""
        first, *_, last = layers = [layer for layer in self.layers if isinstance(layer, nn.Linear)]
        return [first.weight.numel(), last.weight.numel(), *(layer.out_features for layer in layers)]

    def changed(self, values: Tensor, changes: Tensor) -> Tensor:
        """(blades, points, outputs) from (blades, points, inputs) and (blades, sum(change_sizes))."""
        to_first, to_last, *to_biases = changes.split(list(self.change_sizes), -1)

        def outer(layer: nn.Module, values: Tensor, to_weight: Tensor, to_bias: Tensor) -> Tensor:
            assert isinstance(layer, nn.Linear)
            weight = layer.weight + to_weight.unflatten(-1, layer.weight.shape)
            return torch.baddbmm((layer.bias + to_bias)[:, None], values, weight.mT)

        first, *hidden, last = self.layers
        values = outer(first, values, to_first, to_biases[0])
        for layer, to_bias in zip(hidden, to_biases[1:-1], strict=True):
            values = self.activation(layer(values) + to_bias[:, None])
        return outer(last, values, to_last, to_biases[-1])


class MlpStack(nn.Module):
    """`count` independent SiLU networks with layers of these `sizes`. Each matrix holds its biases as a last row."""

    def __init__(self, count: int, sizes: Sequence[int]) -> None:
        super().__init__()
        gains = [*[1.4] * (len(sizes) - 2), 0.3]
        self.layers = nn.ParameterList(
            torch.randn(count, inputs + 1, outputs) * (gain / inputs**0.5)
            for gain, (inputs, outputs) in zip(gains, pairwise(sizes), strict=True)
        )

    def forward(self, values: Tensor, which: slice = slice(None)) -> Tensor:
        """(networks, points, outputs) from (networks, points, inputs)."""
        for index, layer in enumerate(self.layers):
            weights, biases = layer[which].split([layer.shape[1] - 1, 1], 1)
            values = torch.baddbmm(biases, silu(values) if index else values, weights)
        return values


class ResidualNet(nn.Module):
    """A linear map to `width`, blocks z + W2 gelu(W1 gelu(z)) that are `branch` wide, and a linear map out."""

    def __init__(self, inputs: int, outputs: int, width: int, branch: int, blocks: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.branches = nn.ModuleList(
            nn.Sequential(nn.GELU(), nn.Linear(width, branch), nn.GELU(), nn.Dropout(dropout), nn.Linear(branch, width))
            for _ in range(blocks)
        )

    def forward(self, values: Tensor) -> Tensor:
        values = self.first(values)
        for branch in self.branches:
            values = values + branch(values)
        return self.last(values)


class PointNet(nn.Module):
    """A residual net on each point of a (..., points, 3) cloud, then the maximum over the points."""

    def __init__(self, embedding: int = 16) -> None:
        super().__init__()
        self.net = ResidualNet(3, embedding, width=128, branch=192, blocks=4)

    def forward(self, cloud: Tensor) -> Tensor:
        # Only the points that attain a maximum have a gradient, so the others need no backward pass.
        with torch.no_grad():
            winners = self.net(cloud).argmax(-2)
        return self.net(cloud.take_along_dim(winners[..., None], -2)).diagonal(dim1=-2, dim2=-1)
