"""The paper's two studies of its hyper-net: the dropout rate, and the size of the embedding."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from mfopt.errors import MfoptError
from mfopt.proxy.cloud.paper import Pose
from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.cloud.simulation import PRIMITIVES, Simulation, hold_out
from mfopt.proxy.nets.layers import Mlp, PointNet
from mfopt.proxy.nets.loop import Budget, best_device, seeded, train
from mfopt.proxy.nets.scaling import Scaling
from mfopt.threads import limit_threads

CLOUD_POINTS, CLOUDS_PER_STEP, RECONSTRUCTION_STEPS, RECONSTRUCTION_RATE = 512, 4, 3000, 0.002


def search_dropout(
    simulations: Sequence[Simulation],
    rates: Sequence[float] = (0.0, 0.05, 0.1, 0.2, 0.4),
    seconds: float | None = None,
    arrays: Mapping[str, int] = PRIMITIVES,
    seed: int = 0,
) -> dict[float, float]:
    """The paper's recipe's validation MAE at each rate, best first, by Optuna's grid search. `seconds` are for each."""
    try:
        import optuna
    except ImportError:
        raise MfoptError("the dropout search needs Optuna: pip install 'mfopt[tuning]'") from None

    def validation_mae(trial: optuna.Trial) -> float:
        dropout = trial.suggest_categorical("dropout", list(rates))
        return CloudProxy.fit(simulations, "paper", Budget.of(seconds), arrays, dropout, seed).validation_mae

    study = optuna.create_study(sampler=optuna.samplers.GridSampler({"dropout": list(rates)}, seed=seed))
    study.optimize(validation_mae)
    found = sorted((trial.value, trial.params["dropout"]) for trial in study.trials if trial.value is not None)
    return {rate: error for error, rate in found}


def chamfer(one: Tensor, other: Tensor) -> Tensor:
    """The mean squared distance to the other cloud's nearest point, summed over both ways. Each is (..., points, 3)."""
    with torch.no_grad():
        apart = torch.cdist(one, other)
    nearest = other.take_along_dim(apart.argmin(-1)[..., None], -2), one.take_along_dim(apart.argmin(-2)[..., None], -2)
    return (one - nearest[0]).square().sum(-1).mean() + (other - nearest[1]).square().sum(-1).mean()


class _Reconstruction(nn.Module):
    """Each point of the copy is a small MLP of the embedding and of three normal random numbers."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.pointnet, self.decoder = PointNet(size), Mlp(size + 3, 3, width=64, depth=3)

    def forward(self, surfaces: Sequence[Tensor]) -> Tensor:
        """The Chamfer loss, on random points of each surface."""
        clouds = torch.stack([each[torch.randint(len(each), (CLOUD_POINTS,))] for each in surfaces])
        embeddings = self.pointnet(clouds)[:, None].expand(-1, CLOUD_POINTS, -1)
        return chamfer(self.decoder(torch.cat([embeddings, torch.randn_like(clouds)], -1)), clouds)


def _reconstruction_loss(training: Sequence[Tensor], validation: Sequence[Tensor], size: int, steps: int) -> float:
    model = _Reconstruction(size).to(training[0].device)

    def loss() -> Tensor:
        return model([training[index] for index in torch.randint(len(training), (CLOUDS_PER_STEP,))])

    train(model, loss, Budget(steps), "nadam", RECONSTRUCTION_RATE)
    return float(torch.stack([model([each] * CLOUDS_PER_STEP) for each in validation]).mean())


@limit_threads()
@torch.no_grad()
def compare_embedding_sizes(
    simulations: Sequence[Simulation],
    sizes: Sequence[int] = (2, 4, 8, 12, 16, 32),
    steps: int = RECONSTRUCTION_STEPS,
    seed: int = 0,
) -> dict[int, float]:
    """The Chamfer loss of held-out blades that are rebuilt from an embedding of each size, scaled to [-1, 1]."""
    groups = [[Pose(each.blade).vertices for each in group] for group in hold_out(simulations, seed)]
    scaling, losses = Scaling(3), {}
    scaling.fit(torch.cat(groups[0]))
    training, validation = ([scaling(each).to(best_device()) for each in group] for group in groups)
    for size in sizes:
        with seeded(seed):
            losses[size] = _reconstruction_loss(training, validation, size, steps)
    return losses
