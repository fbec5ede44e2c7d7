"""The most promising design for one level."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mfopt.search.acquisition import Acquisition, Manner
from mfopt.search.climbing import climb, evolve
from mfopt.search.space import Space
from mfopt.search.surrogate import Surrogate

_FINALISTS = 24


@dataclass(frozen=True)
class Proposal:
    design: np.ndarray
    level: int
    score: float = 0.0


def propose_solved(
    surrogate: Surrogate, space: Space, level: int, manner: Manner, solved_level: int
) -> Proposal | None:
    """Return the best design for `level` among those with a result at `solved_level`. None if all are barred."""
    designs = space.get_solved_designs(solved_level)
    if not len(designs):
        return None
    points = space.problem.to_unit(designs)
    scores = Acquisition(surrogate, level, manner).score(points, exact=True)
    scores[~space.untried(points, level) | (space.gate.excess(points) > 0)] = -np.inf
    best = int(np.argmax(scores))
    return Proposal(designs[best], level, scores[best]) if scores[best] > -np.inf else None


def propose(
    surrogate: Surrogate, space: Space, level: int, manner: Manner, rng: np.random.Generator
) -> Proposal | None:
    """Search on the priors' interpolants, and let the priors themselves judge the finalists. None if all are barred."""
    problem, gate, acquisition = space.problem, space.gate, Acquisition(surrogate, level, manner)

    def score(points: np.ndarray) -> np.ndarray:
        scores = acquisition.score(points)
        return np.where(space.untried(points, level), scores, -np.inf) if problem.integers else scores

    def best_of(points: np.ndarray) -> Proposal | None:
        scores = acquisition.score(points, exact=True)
        scores[~space.untried(points, level) | (gate.excess(points) > 0)] = -np.inf
        best = int(np.argmax(scores))
        return Proposal(problem.from_unit(points[best]), level, scores[best]) if scores[best] > -np.inf else None

    if (lattice := space.lattice()) is not None:
        return best_of(lattice[np.lexsort((-score(lattice), gate.excess(lattice)))[:_FINALISTS]])
    # The predicted optimum lies on the ridge of the constraints, which random points seldom hit.
    leaders = problem.snap(acquisition.leaders)
    gain = partial(acquisition.expectation, weights=rng.dirichlet(np.full(problem.objectives, 0.5)))
    expected = climb(gain, leaders[0], problem, gate)
    seeds = np.vstack([expected, expected, leaders, problem.snap(space.latest())])
    finalists = evolve(score, seeds, problem, gate, rng)
    peaks = [climb(acquisition.score, start, problem, gate) for start in np.unique([finalists[0], expected], axis=0)]
    best = best_of(np.vstack([*peaks, expected, finalists]))
    if best is None or not surrogate.has_priors:
        return best
    # The step is long enough for a predictor that works in single precision.
    start = problem.snap(problem.to_unit(best.design))
    exact = climb(partial(acquisition.score, exact=True), start, problem, gate, iterations=4, step=1e-3)
    return best_of(np.vstack([start, exact])) or best
