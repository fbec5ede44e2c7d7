"""The default model in x, y and z: the paper's idea, with the parts that learn fastest."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mfopt.proxy.cloud.probes import COMPONENTS
from mfopt.proxy.cloud.simulation import Blade, Simulation
from mfopt.proxy.nets.coordinates import COUNT, Coordinates
from mfopt.proxy.nets.layers import MlpStack, ModulatedMlp, fourier_features
from mfopt.proxy.nets.loop import Budget, train
from mfopt.proxy.nets.scaling import Scaling

WIDTH, DEPTH, OCTAVES = 64, 4, 2
BLADES_PER_STEP, POINTS_PER_BLADE = 16, 128
STEPS, RATE = 12_000, 0.015
CHANGE_SIZE, JITTER = 0.02, 0.05
KEPT_POINTS, KEPT_PER_SIMULATION, COORDINATE_POINTS = 2_000_000, 32_768, 60_000


class QuickNet(nn.Module):
    """A linear hyper-net on the probe embedding, and a small backbone in coordinates that follow the meshes."""

    coordinates: Coordinates

    def __init__(self, columns: int, conditions: int) -> None:
        super().__init__()
        self.plain, self.values = Scaling(COUNT), Scaling(columns)
        self.backbone = ModulatedMlp(COUNT * (2 * OCTAVES + 2), columns, WIDTH, DEPTH, nn.functional.silu)
        with torch.no_grad():  # torch's own start makes the signal fade from layer to layer.
            for layer in self.backbone.layers[:-1]:
                layer.get_parameter("weight").mul_(2)
        # One linear map in slices, so that SOAP's matrices stay small.
        slices = math.ceil(sum(self.backbone.change_sizes) / WIDTH)
        self.hypernet = MlpStack(slices, [COMPONENTS + conditions, WIDTH])

    def _inputs(self, points: Tensor) -> Tensor:
        ranks, plain = self.coordinates(points).unbind(1)
        return torch.cat([ranks, self.plain(plain).clamp(-1.5, 1.5)], -1)

    def _scaled(self, codes: Tensor, inputs: Tensor) -> Tensor:
        changes = self.hypernet(codes.expand(len(self.hypernet.layers[0]), -1, -1)).transpose(0, 1).flatten(1)
        features = torch.cat([fourier_features(inputs[..., :COUNT], OCTAVES), inputs[..., COUNT:]], -1)
        return self.backbone.changed(features, CHANGE_SIZE * changes[:, : sum(self.backbone.change_sizes)])

    def forward(self, blade: Blade, conditions: Tensor, embedding: Tensor, points: Tensor) -> Tensor:
        """(points, columns)"""
        code = torch.cat([embedding[:COMPONENTS], conditions])
        return self.values.restore(self._scaled(code[None], self._inputs(points)[None])[0])

    def fit(
        self,
        simulations: Sequence[Simulation],
        conditions: Tensor,
        embeddings: Tensor,
        budget: Budget,
        device: torch.device,
    ) -> int:
        """Returns the number of steps: STEPS, unless the budget has a limit. Memory holds a bounded sample."""
        kept = min(KEPT_PER_SIMULATION, KEPT_POINTS // len(simulations), max(len(each.points) for each in simulations))
        points, values = (torch.stack(each) for each in zip(*(each.draw(kept) for each in simulations), strict=True))
        pooled = points.transpose(0, 1).flatten(0, 1)[:COORDINATE_POINTS]
        self.coordinates = Coordinates.fit(pooled)
        self.plain.fit(self.coordinates(pooled)[:, 1])
        self.values.fit(values)
        table = torch.stack([self._inputs(each) for each in points]).to(device)
        wanted, codes = (
            self.values(values).to(device),
            torch.cat([embeddings[:, :COMPONENTS], conditions], 1).to(device),
        )

        def loss() -> Tensor:
            which = torch.randint(len(codes), (BLADES_PER_STEP, 1), device=device)
            where = torch.randint(kept, (BLADES_PER_STEP, POINTS_PER_BLADE), device=device)
            # Noise keeps the model from leaning on changes of shape that the training blades barely have.
            noisy = codes[which[:, 0]] + JITTER * torch.randn(BLADES_PER_STEP, codes.shape[1], device=device)
            return nn.functional.l1_loss(self._scaled(noisy, table[which, where]), wanted[which, where])

        steps = train(self.to(device), loss, budget.or_steps(STEPS), "soap", RATE)
        self.cpu()
        return steps
