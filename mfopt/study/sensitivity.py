"""Rank a case's variables by a 2% step from the baseline, and by Sobol indices over their ranges."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.stats import qmc

from mfopt.cfd.external.settings import Manual
from mfopt.cfd.settings import Fidelity
from mfopt.errors import BadCase, MfoptError
from mfopt.store.store import Store
from mfopt.study import sensitivity_sobol as sobol
from mfopt.study.case import Case
from mfopt.study.responses import Responses, goals_of
from mfopt.study.sensitivity_factors import Factors
from mfopt.study.sensitivity_outputs import ByRuns, Output, Progress, by_loss_model, outputs_of
from mfopt.study.sensitivity_result import Effect, Ranking, Sensitivity, require_own_outputs
from mfopt.study.solving import at_fidelity, check_solvers, checked_blade, open_runs, run_now
from mfopt.study.verdict import noise
from mfopt.threads import one_thread

SAMPLES_A_FACTOR = 10
TRUSTED_R2 = 0.9


@dataclass
class _Found:
    """Arrays whose last axis is the outputs."""

    outputs: Mapping[str, Output]
    baseline: np.ndarray
    stepped: np.ndarray
    """With each factor stepped in turn."""
    directions: np.ndarray
    """Of each factor's step: 1, or -1 where that failed."""
    noise: np.ndarray
    indices: sobol.Indices
    samples: int
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def sensitivity(
    case: Case,
    fidelity: str | None = None,
    folder: Path | str | None = None,
    samples: int | None = None,
    components: Mapping[str, Any] | None = None,
    on_progress: Progress | None = None,
) -> Sensitivity:
    """At `fidelity`: by default a pump's loss model, or else the cheapest.

    The loss model is evaluated directly. Any other runs the baseline, a step for each offset, and `samples` designs for
    a surrogate: by default ten for each offset, and 0 for no Sobol indices. `components` are as for `Study`.
    The jobs, sensitivity.png and sensitivity.csv go to `folder`, by default runs/<name>-sensitivity. It resumes there.
    """
    if not case.variables:
        raise BadCase(("variables",), "a sensitivity analysis needs at least one")
    if samples is not None and samples < 0:
        raise MfoptError(f"samples must be 0 or more, not {samples}")
    narrowed, folder = _at_fidelity(case, fidelity), Path(folder or default_folder(case))
    # An object for another fidelity would be taken for a component.
    others = case.fidelities.keys() - narrowed.fidelities.keys()
    objects = {label: code for label, code in (components or {}).items() if label not in others}
    factors = Factors(narrowed)
    require_own_outputs(folder)
    with one_thread(), TemporaryDirectory() as scratch:
        if narrowed.top.solver == "loss_model":
            found = _from_loss_model(narrowed, factors)
        else:
            count = SAMPLES_A_FACTOR * len(factors) if samples is None else samples
            # Python's results are not kept: they are cheap, and a change in its code might go unseen.
            store = Path(scratch) if narrowed.top.in_process else folder
            found = _from_runs(narrowed, factors, store, count, objects, on_progress or (lambda ended, asked: None))
    rankings = {label: _ranking(found, factors, column) for column, label in enumerate(found.outputs)}
    found.warnings += [
        f"the surrogate of {label} has R² {each.r2:.2f}, so its Sobol indices are doubtful; take more samples"
        for label, each in rankings.items()
        if each.r2 < TRUSTED_R2
    ]
    [fidelity] = narrowed.fidelities
    result = Sensitivity(case.name, fidelity, found.samples, rankings, found.failures, found.warnings)
    result.save(folder)
    return result


def default_folder(case: Case) -> Path:
    """Where an analysis is kept."""
    return Path("runs", f"{case.name}-sensitivity")


def _at_fidelity(case: Case, name: str | None) -> Case:
    """Jobs run side by side, so each keeps the cores that the case gives it."""
    if name is None and case.pump:
        listed = [(label, each) for label, each in case.fidelities.items() if each.solver == "loss_model"]
        return case.model_copy(update={"fidelities": dict(listed[:1]) or {"loss_model": Fidelity(solver="loss_model")}})
    narrowed = at_fidelity(case, name or next(iter(case.fidelities)))
    [name] = narrowed.fidelities
    if isinstance(narrowed.top.solver, Manual):
        raise MfoptError(f"a sensitivity analysis runs its own jobs, but fidelity '{name}' is manual; choose another")
    return narrowed.model_copy(update={"fidelities": {name: case.fidelities[name]}})


def _from_loss_model(case: Case, factors: Factors) -> _Found:
    outputs = outputs_of(case, goals_of(case))
    evaluate, steps = partial(by_loss_model, case, factors, outputs), np.diag([each.step for each in factors.each])
    [baseline], indices = evaluate(0 * steps[:1]), sobol.directly(evaluate, factors, case.seed)
    count = sobol.evaluations(factors)
    return _Found(outputs, baseline, evaluate(steps), np.ones(len(factors)), 0 * baseline, indices, count)


def _from_runs(
    case: Case, factors: Factors, folder: Path, count: int, objects: Mapping[str, Any], on_progress: Progress
) -> _Found:
    check_solvers(case)
    blade, [fidelity] = checked_blade(case), case.fidelities
    responses, runs = Responses(case, blade, objects), open_runs(case, Store(folder), objects)
    outputs = outputs_of(case, goals_of(case) if case.pump else responses.goals)
    sources = [source for output in outputs.values() for source in output.weights]
    runs.needed = {point: responses.needed(point, [*responses.goals.sources, *sources]) for point in runs.points}
    solve = ByRuns(runs, blade, responses, factors, outputs, on_progress)
    steps, sample = np.diag([each.step for each in factors.each]), _sample(factors, count, case.seed)
    with runs.store.claim():
        on_progress(0, 1 + len(steps) + len(sample))
        for point in runs.points:  # First, since the others start from its flow, and are no use without it.
            if (run := run_now(runs, blade.points({}).numpy(), fidelity, point).run).state == "failed":
                raise MfoptError(f"the baseline has no result at '{point}': {run.reason}")
        table, failures = solve(np.vstack([0 * steps[:1], steps, sample]))
        if 0 in failures:
            raise MfoptError(f"the baseline has no result: {failures[0]}")
        [baseline], stepped, sampled = np.split(table, [1, 1 + len(steps)])
        reasons, directions = list(failures.values()), np.where(np.isnan(stepped).any(axis=1), -1, 1)
        if (backwards := directions < 0).any():
            stepped[backwards], failures = solve(-steps[backwards])
            reasons += failures.values()

    floor = np.array([noise(each.quantity, value) for each, value in zip(outputs.values(), baseline, strict=True)])
    floor *= not case.top.in_process
    good, warnings = np.isfinite(sampled).all(axis=1), []
    indices = sobol.Indices.unknown(len(factors), len(outputs))
    if good.sum() >= sobol.fewest_samples(factors):
        indices = sobol.by_surrogate(sample[good], sampled[good], floor, factors, case.seed)
        if not good.all():
            warnings.append(f"{(~good).sum()} of {len(good)} samples failed; the surrogate guesses what lies there")
    elif count:
        least = sobol.fewest_samples(factors)
        warnings.append(f"no Sobol indices: they need {least} different designs, and {good.sum()} gave a result")
    return _Found(outputs, baseline, stepped, directions, floor, indices, int(good.sum()), reasons, warnings)


def _sample(factors: Factors, count: int, seed: int) -> np.ndarray:
    """The different designs at the start of a Sobol sequence, so that a larger sample holds a smaller one."""
    unit = qmc.Sobol(len(factors), rng=seed).random_base2(count.bit_length())[:count]
    designs = factors.spread(unit)
    return designs[np.sort(np.unique(designs, axis=0, return_index=True)[1])]


def _ranking(found: _Found, factors: Factors, column: int) -> Ranking:
    baseline, effects = float(found.baseline[column]), []
    for row, (factor, direction) in enumerate(zip(factors.each, found.directions, strict=True)):
        scale = baseline * factor.share * direction or math.nan
        local = (found.stepped[row, column] - baseline) / scale, found.noise[column] / abs(scale)
        numbers = map(float, (direction * factor.step, *local, *found.indices.at(row, column)))
        effects.append(Effect(factor.label, *numbers))
    return Ranking(baseline, float(found.indices.r2[column]), effects)
