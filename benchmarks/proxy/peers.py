"""Gaussian processes on the design variables, which the proxy never sees."""

import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import MultiTaskGP, SingleTaskGP, SingleTaskMultiFidelityGP
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import LinearKernel, ScaleKernel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.mlls import ExactMarginalLogLikelihood
from smt.applications import MFK

KERNELS = ("default", "with a trend")


def _mean(model, asked: torch.Tensor, **options) -> np.ndarray:
    torch.manual_seed(0)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.posterior(asked, **options).mean.detach().numpy()


def single_fidelity(known: torch.Tensor, values: np.ndarray, asked: torch.Tensor, kernel: str) -> np.ndarray:
    """(asked, outputs), each output with its own hyperparameters. The second kernel suits smooth, noiseless data."""
    columns = []
    for column in torch.tensor(values.copy(), dtype=torch.float64).T:
        options = {}
        if kernel != "default":
            curved = get_covar_module_with_dim_scaled_prior(known.shape[1], use_rbf_kernel=False)
            options["covar_module"] = ScaleKernel(curved) + LinearKernel()
            options["likelihood"] = GaussianLikelihood(noise_constraint=GreaterThan(1e-6))
        columns.append(_mean(SingleTaskGP(known, column[:, None], **options), asked))
    return np.hstack(columns)


def multi_fidelity(
    coarse: torch.Tensor, coarse_values: np.ndarray, fine: torch.Tensor, fine_values: np.ndarray, asked: torch.Tensor
) -> dict[str, np.ndarray]:
    """Each model's predictions of the fine values. The fine designs are among the coarse ones."""

    def at(vectors: torch.Tensor, level: float) -> torch.Tensor:
        return torch.nn.functional.pad(vectors, (0, 1), value=level)

    known = torch.cat([at(coarse, 0), at(fine, 1)])
    centred = torch.tensor(np.concatenate([coarse_values - coarse_values.mean(), fine_values - fine_values.mean()]))
    found = {
        "BoTorch multi-fidelity": _mean(
            SingleTaskMultiFidelityGP(known, centred[:, None], data_fidelities=[-1]), at(asked, 1)
        ),
        "BoTorch multi-task": _mean(MultiTaskGP(known, centred[:, None], task_feature=-1, output_tasks=[1]), asked),
    }
    found = {name: each[:, 0] + fine_values.mean() for name, each in found.items()}
    for correlation in ("squar_exp", "matern52"):
        model = MFK(theta0=[0.1] * coarse.shape[1], corr=correlation, hyper_opt="Cobyla", n_start=2, print_global=False)
        model.set_training_values(coarse.numpy(), coarse_values, name=0)
        model.set_training_values(fine.numpy(), fine_values)
        model.train()
        found[f"SMT MFK, {correlation}"] = model.predict_values(asked.numpy())[:, 0]
    return found
