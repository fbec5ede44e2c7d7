"""BoTorch's multi-fidelity GIBBON (max-value entropy search), with a cost-aware utility.

It follows BoTorch's tutorial on discrete fidelities: a SingleTaskMultiFidelityGP, fidelities 0.5 and 1,
InverseCostWeightedUtility, and optimize_acqf_mixed with 5 restarts from 128 raw samples. GIBBON takes the place of the
tutorial's knowledge gradient, which needs minutes a proposal. The kernel is the one with BoTorch's dimension-scaled
length-scale prior (`linear_truncated=False`).

To make hundreds of proposals affordable, each takes in every result, but hyperparameters are fitted only before and
after a top-level run, starting from the last fit, and the climb of the acquisition stops at a relative gain of 1e-4.

BoTorch leaves two things to the user, and they are done here as follows.
- Constraints. Each has a GP of the same kind. The acquisition is weighted by the probability of feasibility at the top
  fidelity, and the maximum that it learns about is taken over designs that are likely to be feasible.
- Confirmation. The tutorial runs its recommended design at the top fidelity once, at the end. Here that happens
  whenever `Ledger.confirmation_due`, and the design is the one with the greatest constrained expected improvement.

The initial design is the baseline, two cheap Sobol points for each variable, and two of those at the top level.
"""

from functools import partial

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.analytic import LogExpectedImprovement, LogProbabilityOfFeasibility
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy
from botorch.acquisition.utils import project_to_target_fidelity
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskMultiFidelityGP
from botorch.models.cost import AffineFidelityCostModel
from botorch.optim import optimize_acqf, optimize_acqf_mixed
from gpytorch.mlls import ExactMarginalLogLikelihood

from benchmarks.optimizers.ledger import Ledger
from benchmarks.optimizers.qlogei import TUTORIAL_EFFORT, sobol, unit_cube

FIDELITIES = (0.5, 1.0)
CANDIDATES, MAXIMA = 1024, 10
CLIMB = {"maxiter": 200, "ftol": 1e-4, "factr": None}


class _Sum(AcquisitionFunction):
    """Of the logarithms of an acquisition and of the probability of feasibility."""

    def __init__(self, model, *terms) -> None:
        super().__init__(model)
        self._terms = terms

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        return sum(term(X) for term in self._terms)


class Gibbon:
    """Proposes from whatever the ledger holds."""

    def __init__(self, ledger: Ledger, always_fit: bool = False) -> None:
        self._ledger, self._dimension, self._always_fit = ledger, ledger.start.size, always_fit
        self._to_top = partial(
            project_to_target_fidelity, target_fidelities={self._dimension: 1.0}, d=self._dimension + 1
        )
        self._fitted: dict[str, dict[str, torch.Tensor]] = {}

    def propose(self, confirm: bool = False) -> tuple[np.ndarray, int]:
        """A point and its level."""
        ledger, dimension = self._ledger, self._dimension
        inputs = torch.tensor(np.column_stack([ledger.points, np.take(FIDELITIES, ledger.levels)]))
        values = torch.tensor(np.array(ledger.values))
        # BoTorch maximizes, and GIBBON clamps small variances, so the objective is given a spread of one.
        scale = -values[:, 0].std()
        refit = self._always_fit or confirm or ledger.levels[-1] == ledger.top or not self._fitted
        model = self._fit("objective", inputs, values[:, :1] / scale, refit)
        log_feasible = self._log_feasible(inputs, values[:, 1:], refit)
        bounds = unit_cube(dimension + 1)
        if confirm:
            improvement = _Sum(model, LogExpectedImprovement(model, ledger.best() / scale), log_feasible)
            best, _ = optimize_acqf(improvement, bounds, fixed_features={dimension: 1.0}, **TUTORIAL_EFFORT)
        else:
            information = self._information(model, inputs, log_feasible)
            weighted = _Sum(model, lambda X: information(X).clamp_min(1e-300).log(), log_feasible)
            levels = [{dimension: fidelity} for fidelity in FIDELITIES]
            best, _ = optimize_acqf_mixed(weighted, bounds, 1, 5, levels, raw_samples=128, options=CLIMB)
        return best[0, :-1].numpy(), FIDELITIES.index(best[0, -1].item())

    def _fit(self, name: str, inputs: torch.Tensor, values: torch.Tensor, refit: bool) -> SingleTaskMultiFidelityGP:
        model = SingleTaskMultiFidelityGP(inputs, values, data_fidelities=[self._dimension], linear_truncated=False)
        with torch.no_grad():
            for key, value in self._fitted.get(name, {}).items():
                model.get_parameter(key).copy_(value)
        if refit:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            self._fitted[name] = dict(model.named_parameters())
        return model.eval().requires_grad_(False)

    def _log_feasible(self, inputs: torch.Tensor, values: torch.Tensor, refit: bool):
        if not values.numel():
            return lambda X: X.new_zeros(X.shape[:-2])
        bands = [[limit if np.isfinite(limit) else None for limit in band] for band in self._ledger.limits.tolist()]
        model = self._fit("constraints", inputs, values, refit)
        probability = LogProbabilityOfFeasibility(model, dict(enumerate(bands)))
        return lambda X: probability(self._to_top(X))

    def _information(self, model, inputs: torch.Tensor, log_feasible) -> AcquisitionFunction:
        cheap, dear = self._ledger.problem.costs
        slope = (dear - cheap) / (FIDELITIES[1] - FIDELITIES[0])
        utility = InverseCostWeightedUtility(AffineFidelityCostModel({self._dimension: slope}, dear - slope))
        candidates = self._to_top(sobol(self._dimension + 1, CANDIDATES))
        information = qMultiFidelityLowerBoundMaxValueEntropy(
            model, candidates[:1], cost_aware_utility=utility, project=self._to_top
        )
        # The constructor counts every design that was run as a candidate for the maximum, feasible or not.
        candidates = torch.cat([candidates, self._to_top(inputs)])
        with torch.no_grad():
            chances = log_feasible(candidates[:, None]).exp()
        information.candidate_set = candidates[torch.rand_like(chances) * chances.max() <= chances]
        information._sample_max_values(MAXIMA)
        return information


def run(ledger: Ledger, seed: int) -> None:
    torch.manual_seed(seed)
    initial = [ledger.start, *sobol(ledger.start.size, 2 * ledger.start.size, seed).numpy()]
    for level, points in enumerate((initial, initial[:3])):
        for point in points:
            ledger.evaluate(point, level)
    gibbon = Gibbon(ledger)
    while ledger.affords(1):
        ledger.evaluate(*gibbon.propose(ledger.confirmation_due()), again=True)
