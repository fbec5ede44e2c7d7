"""Finding points of high score in the unit cube: differential evolution to find a peak, and SLSQP to climb it."""

import warnings
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy.optimize import Bounds, minimize

from mfopt.search.gate import Gate
from mfopt.search.problem import Problem
from mfopt.search.smoothness import compute_curvature_margins, compute_shape_margins

Function = Callable[[np.ndarray], np.ndarray]

_GENERATIONS, _CHILDREN, _PARENTS = 6, 96, 24
_FINALISTS_PER_GENERATION = 4
_BARRED = -1e12


def evolve(score: Function, seeds: np.ndarray, problem: Problem, gate: Gate, rng: np.random.Generator) -> np.ndarray:
    """The best few points of each generation, best first. The first generation is part uniform, part near `seeds`."""
    dimension = problem.dimension
    near = seeds[rng.integers(len(seeds), size=_CHILDREN)] + _steps(rng, dimension, 0.003, 0.3)
    children = np.vstack([seeds, near, 1.2 * rng.random((_CHILDREN, dimension)) - 0.1])
    points, merits = np.empty((0, dimension)), np.empty((0, 2))
    finalists = []
    for _ in range(_GENERATIONS):
        children = problem.snap(children)
        found = np.column_stack([-score(children), gate.excess(children)])
        finalists += list(len(points) + np.lexsort(found.T)[:_FINALISTS_PER_GENERATION])
        points, merits = np.vstack([points, children]), np.vstack([merits, found])
        children = _breed(points[np.lexsort(merits.T)[:_PARENTS]], rng)
        # Small steps would never reach the next whole number.
        children += problem.steps * rng.choice([-1, 0, 1], children.shape, p=[0.1, 0.8, 0.1])
    return points[finalists][np.lexsort(merits[finalists].T)]


def climb(
    function: Function, start: np.ndarray, problem: Problem, gate: Gate, iterations: int = 20, step: float = 1e-5
) -> np.ndarray:
    """Raise column 0 of `function(points)` while its other columns and the gate's margins stay above zero.

    Whole-number variables stay as they are, and profiles end smooth. Derivatives are differences over `step`, taken in
    one batch.
    """
    if not problem.profile_columns:
        return _run_slsqp(function, gate.margins, start, problem, iterations, step)

    def compute_margins(points: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
        margins = [gate.margins(points)]
        for columns in problem.profile_columns:
            margins.append(compute_curvature_margins(points[:, columns]))
            if reference is not None:
                margins.append(compute_shape_margins(points[:, columns], reference[columns]))
        return np.hstack(margins)

    # The limits on sign changes are not convex. The first pass finds where the signs change; the second holds that.
    peak = _run_slsqp(function, compute_margins, start, problem, iterations, step)
    if not problem.has_smooth_profiles(peak[None])[0]:
        peak = problem.snap(peak)
        peak = _run_slsqp(function, partial(compute_margins, reference=peak), peak, problem, iterations, step)
    return problem.snap(peak)


def _run_slsqp(
    function: Function, margins: Function, start: np.ndarray, problem: Problem, iterations: int, step: float
) -> np.ndarray:
    moving = problem.steps == 0
    if not moving.any():
        return start
    nudges = np.vstack([np.zeros(len(start)), np.eye(len(start))[moving]])

    def placed(x: np.ndarray) -> np.ndarray:
        point = start.copy()
        point[moving] = np.clip(np.nan_to_num(x, nan=0.5), 0, 1)
        return point

    @lru_cache(maxsize=1)
    def evaluated(key: bytes) -> tuple[np.ndarray, np.ndarray]:
        point = placed(np.frombuffer(key))
        steps = np.where(point > 0.5, -step, step)
        points = point + nudges * steps
        values = np.column_stack([np.maximum(function(points), _BARRED), margins(points)])
        return values[0], (values[1:] - values[0]).T / steps[moving]

    values, slopes = evaluated(start[moving].tobytes())
    if values[0] <= _BARRED:
        return start
    # SLSQP's first step is as long as the gradient.
    scale = -1 / max(1e-9, 3 * float(np.linalg.norm(slopes[0])))
    limits = {"type": "ineq", "fun": lambda x: evaluated(x.tobytes())[0][1:]}
    limits["jac"] = lambda x: evaluated(x.tobytes())[1][1:]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        result = minimize(
            lambda x: scale * evaluated(x.tobytes())[0][0],
            start[moving],
            jac=lambda x: scale * evaluated(x.tobytes())[1][0],
            method="SLSQP",
            bounds=Bounds(0, 1),
            constraints=[limits] if len(values) > 1 else [],
            options={"maxiter": iterations, "ftol": 1e-7 if len(values) > 1 else min(1e-4, -1e-4 * scale)},
        )
    return placed(result.x)


def _breed(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Differences between parents run along the narrow ridges that constraints make."""
    base, plus, minus = parents[rng.integers(len(parents), size=(3, _CHILDREN))]
    leader = parents[rng.integers(min(4, len(parents)), size=_CHILDREN)]
    pull, stride = rng.uniform(0.3, 1.1, (2, _CHILDREN, 1))
    return base + pull * (leader - base) + stride * (plus - minus) + _steps(rng, parents.shape[1], 1e-4, 0.1)


def _steps(rng: np.random.Generator, dimension: int, shortest: float, longest: float) -> np.ndarray:
    lengths = np.exp(rng.uniform(np.log(shortest), np.log(longest), (_CHILDREN, 1)))
    return lengths * rng.standard_normal((_CHILDREN, dimension))
