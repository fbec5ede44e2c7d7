"""The model of "Implicit Neural Representation For Accurate CFD Flow Field Prediction", sections 3 to 5."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mfopt.proxy.cloud.simulation import Blade, Simulation
from mfopt.proxy.nets.layers import PAPER_FEATURES, ModulatedMlp, PointNet, ResidualNet, fourier_features
from mfopt.proxy.nets.loop import Budget, train
from mfopt.proxy.nets.scaling import Scaling

EMBEDDING, BATCH, EPOCHS, RATE = 16, 20_000, 400, 0.001
LARGEST_TURN = math.radians(5)
DROPOUT = 0.1


def turned(rows: Tensor, angle: float, vectors: Sequence[int] = (0,)) -> Tensor:
    """Rows turned about the x axis. `vectors` are the columns at which a vector's x, y and z start."""
    cos, sin, result = math.cos(angle), math.sin(angle), rows.clone()
    for start in vectors:
        y, z = rows[:, start + 1], rows[:, start + 2]
        result[:, start + 1], result[:, start + 2] = cos * y - sin * z, sin * y + cos * z
    return result


class Pose:
    """Moves a blade's middle to x = 0 and, by a turn about x, to y = 0; then turns it by `extra` [rad]."""

    def __init__(self, blade: Blade, extra: float = 0.0) -> None:
        x, y, z = blade.vertices.mean(axis=0, dtype=float)
        self.shift, self.angle = torch.tensor([x, 0, 0]), math.atan2(y, z) + extra
        self.vertices = self.points(torch.tensor(blade.vertices))

    def points(self, points: Tensor) -> Tensor:
        return turned(points - self.shift, self.angle)


class PaperNet(nn.Module):
    """PointNet embeds the surface, and the hyper-net turns that into changes to the backbone-net."""

    def __init__(self, columns: int, conditions: int, vectors: Sequence[int], dropout: float = DROPOUT) -> None:
        super().__init__()
        self.vectors, self.places, self.surfaces, self.values = vectors, Scaling(3), Scaling(3), Scaling(columns)
        self.pointnet, self.backbone = PointNet(EMBEDDING), ModulatedMlp(PAPER_FEATURES, columns)
        self.hypernet = ResidualNet(EMBEDDING + conditions, sum(self.backbone.change_sizes), 48, 96, 1, dropout)
        with torch.no_grad():  # The changes start small beside the backbone's own weights.
            for parameter in self.hypernet.last.parameters():
                parameter.mul_(0.1)

    def _scaled(self, pose: Pose, conditions: Tensor, points: Tensor) -> Tensor:
        device = self.places.middle.device
        embedding = self.pointnet(self.surfaces(pose.vertices.to(device)))
        changes = self.hypernet(torch.cat([embedding, conditions.to(device)]))[None]
        features = fourier_features(self.places(pose.points(points).to(device)))
        return self.backbone.changed(features[None], changes)[0]

    def forward(self, blade: Blade, conditions: Tensor, embedding: Tensor, points: Tensor) -> Tensor:
        """(points, columns), in the blade's own position. PointNet takes the place of `embedding`."""
        pose = Pose(blade)
        return turned(self.values.restore(self._scaled(pose, conditions, points)), -pose.angle, self.vectors)

    def _fit_scalings(self, simulations: Sequence[Simulation]) -> None:
        extremes = []
        for each in simulations:
            pose, (points, values) = Pose(each.blade), each.rows(slice(None))
            posed = pose.points(points), pose.vertices, turned(values, pose.angle, self.vectors)
            extremes.append([torch.stack([rows.amin(0), rows.amax(0)]) for rows in posed])
        for scaling, pairs in zip((self.places, self.surfaces, self.values), zip(*extremes, strict=True), strict=True):
            scaling.fit(torch.cat(pairs))

    def fit(
        self,
        simulations: Sequence[Simulation],
        conditions: Tensor,
        embeddings: Tensor,
        budget: Budget,
        device: torch.device,
    ) -> int:
        """Returns the number of steps: EPOCHS of them, unless the budget has a limit."""
        self._fit_scalings(simulations)
        counts = [math.ceil(len(each.points) / BATCH) for each in simulations]

        def batches() -> Iterator[tuple[int, np.ndarray]]:
            """Each holds points of one simulation, and an epoch holds every point once."""
            slots = [(which, part) for which, count in enumerate(counts) for part in range(count)]
            while True:
                seed = int(torch.randint(2**31, ()))
                for slot in torch.randperm(len(slots)).tolist():
                    which, part = slots[slot]
                    order = np.random.default_rng([seed, which]).permutation(len(simulations[which].points))
                    yield which, np.sort(order[part :: counts[which]])

        def loss() -> Tensor:
            which, chosen = next(drawn)
            pose = Pose(simulations[which].blade, LARGEST_TURN * (2 * float(torch.rand(())) - 1))
            points, values = simulations[which].rows(chosen)
            wanted = self.values(turned(values, pose.angle, self.vectors).to(device))
            return nn.functional.l1_loss(self._scaled(pose, conditions[which], points), wanted)

        drawn = batches()
        steps = train(self.to(device), loss, budget.or_steps(EPOCHS * sum(counts)), "nadam", RATE)
        self.cpu()
        return steps
