"""BoTorch's qLogEI with outcome constraints, at the top fidelity only.

The model is BoTorch's default: a SingleTaskGP for each response, with standardized outcomes and length-scale priors
that grow with the dimension, fitted afresh for each proposal. The acquisition is optimized as in BoTorch's tutorials,
with 10 restarts from 512 raw samples. The initial design follows Ax, BoTorch's own front end: twice as many Sobol
points as variables, but no more than a fifth of the budget and no fewer than five. The baseline is one of them.
"""

import numpy as np
import torch
from botorch.acquisition import qLogExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch.quasirandom import SobolEngine

from benchmarks.optimizers.ledger import Ledger

TUTORIAL_EFFORT = {"q": 1, "num_restarts": 10, "raw_samples": 512, "options": {"maxiter": 200}}


def sobol(dimension: int, count: int, seed: int | None = None) -> torch.Tensor:
    return SobolEngine(dimension, scramble=True, seed=seed).draw(count, dtype=torch.float64)


def unit_cube(dimension: int) -> torch.Tensor:
    return torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, dimension)


def run(ledger: Ledger, seed: int) -> None:
    torch.manual_seed(seed)
    dimension = ledger.start.size
    initial = max(5, min(2 * dimension, int(ledger.problem.budget) // 5))
    for point in (ledger.start, *sobol(dimension, initial - 1, seed).numpy()):
        ledger.evaluate(point, ledger.top)
    constraints = [
        lambda samples, index=index, sign=sign, limit=limit: sign * (samples[..., index] - limit)
        for index, band in enumerate(ledger.limits.tolist(), start=1)
        for sign, limit in zip((-1, 1), band, strict=True)
        if np.isfinite(limit)
    ]
    while ledger.affords(1):
        model = SingleTaskGP(torch.tensor(np.array(ledger.points)), torch.tensor(np.array(ledger.values)))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        # qLogEI smooths the improvement over a fixed width, so the objective is given a spread of one.
        spread = np.std([values[0] for values in ledger.values])
        objective = GenericMCObjective(lambda samples, X=None, spread=spread: -samples[..., 0] / spread)
        acquisition = qLogExpectedImprovement(
            model, -ledger.best() / spread, objective=objective, constraints=constraints or None
        )
        point, _ = optimize_acqf(acquisition, unit_cube(dimension), **TUTORIAL_EFFORT)
        ledger.evaluate(point[0].numpy(), ledger.top, again=True)
