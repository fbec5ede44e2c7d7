"""The problems: two blade rows, and four test functions from BoTorch. Each has a cheap level and a top one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from botorch.test_functions import Hartmann
from botorch.test_functions.multi_fidelity import AugmentedBranin, AugmentedHartmann, BoreholeMultiFidelity

from benchmarks.shared import shipped
from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.gridding import build_grid
from mfopt.flow.field import FlowField
from mfopt.geometry.blade import Blade
from mfopt.geometry.validity import fault
from mfopt.study.case import Case
from mfopt.study.model import goals_of

ROWS = ("rotor37", "compressor_stator")
FINE_CELLS, ROW_BUDGET = [64, 20, 16], 30
FUNCTION_COSTS = (0.2, 1.0)


class Invalid(Exception):
    """The design was refused before any solver ran, so it costs nothing."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize response 0 over a box, with the other responses held between limits."""

    name: str
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray
    budget: float
    costs: tuple[float, ...]
    evaluate: Callable[[np.ndarray, int], list[float] | None]
    """The responses of a design at a level, or None if the run failed. Each level's first design is `start`."""
    limits: tuple[tuple[float, float], ...] = ()
    case: Case | None = None

    @property
    def top(self) -> int:
        return len(self.costs) - 1


class RowSolver:
    """What a study's jobs do, in this process: each run starts from the field of the most similar earlier one."""

    def __init__(self, case: Case) -> None:
        self._case, self._blade, self._goals = case, Blade(case.machine), goals_of(case)
        [(self._point, point)] = case.operating_points.items()
        self._conditions = Conditions.of(case.machine, case.fluid, point)
        self._baselines: dict[int, dict[str, float]] = {}
        self._solved: list[tuple[int, np.ndarray, FlowField]] = []

    def __call__(self, design: np.ndarray, level: int) -> list[float] | None:
        case, blade = self._case, self._blade
        sizes = [variable.points for variable in case.variables.values()]
        offsets = dict(zip(case.variables, torch.tensor(design).split(sizes), strict=True))
        if reason := fault(blade, offsets):
            raise Invalid(reason)
        surface, fidelity = blade.points(offsets).numpy(), list(case.fidelities.values())[level]
        grid = build_grid(case.machine, blade.channel, surface, fidelity.cells)
        if reason := grid.fault():
            raise Invalid(reason)
        nearest = min(self._solved, key=lambda run: (run[0] != level, np.linalg.norm(run[1] - surface)), default=None)
        conditions = replace(self._conditions, target=self._conditions.target * fidelity.setting)
        result, passage = solve(grid, conditions, nearest[2] if nearest else None)
        if result.failure:
            return None
        self._solved.append((level, surface, passage.field()))
        quantities = {f"{self._point}:{name}": value for name, value in result.quantities.items()}
        if not design.any():
            self._baselines[level] = quantities
        return ordered(case, self._goals.evaluate(quantities, self._baselines[level]))


def ordered(case: Case, values: dict[str, float]) -> list[float]:
    """A case's named objective and constrained values, as a problem's responses."""
    sign = -1 if case.aim.maximize else 1
    return [sign * values["objective"], *(values[limit.name] for limit in goals_of(case).limits)]


def row(name: str, *overrides: str) -> Problem:
    """A shipped case with a smaller fine grid. Its coarse grid and its costs are as shipped."""
    case = shipped(name, f"fidelities.fine.cells={FINE_CELLS}", f"budget={ROW_BUDGET}", *overrides)
    lower, upper = np.array([each.range for each in case.variables.values() for _ in range(each.points)], float).T
    limits = tuple(
        (-np.inf if limit.lower is None else limit.lower, np.inf if limit.upper is None else limit.upper)
        for limit in goals_of(case).limits
    )
    return Problem(name, lower, upper, 0 * lower, case.budget, tuple(case.costs), RowSolver(case), limits, case)


def _function(name: str, bounds: torch.Tensor, budget: float, value: Callable[..., torch.Tensor]) -> Problem:
    """The baseline is the centre of the box."""
    lower, upper = bounds.numpy()

    def evaluate(design: np.ndarray, level: int) -> list[float]:
        return [value(torch.tensor(design), level).item()]

    return Problem(name, lower, upper, (lower + upper) / 2, budget, FUNCTION_COSTS, evaluate)


def _augmented(name: str, kind: type, fidelities: tuple[int, int], budget: float, negate: bool = False) -> Problem:
    """A function whose last input is its fidelity."""
    function = kind(negate=negate)
    inputs = torch.tensor(fidelities, dtype=torch.float64)[:, None]
    return _function(
        name, function.bounds[:, :-1], budget, lambda x, level: function(torch.cat([x, inputs[level]])[None])
    )


def _misleading() -> Problem:
    """Hartmann's function of three variables. The cheap level is its mirror image, whose optimum is a poor design."""
    function = Hartmann(dim=3)
    return _function("misleading", function.bounds, 20, lambda x, level: function((x if level else 1 - x)[None]))


PROBLEMS: dict[str, Callable[[], Problem]] = {name: partial(row, name) for name in ROWS} | {
    "branin": partial(_augmented, "branin", AugmentedBranin, (0, 1), 15),
    "hartmann6": partial(_augmented, "hartmann6", AugmentedHartmann, (0, 1), 30),
    "borehole": partial(_augmented, "borehole", BoreholeMultiFidelity, (1, 0), 20, negate=True),
    "misleading": _misleading,
}
