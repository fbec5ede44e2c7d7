"""A case as OpenMDAO components."""

from collections.abc import Sequence
from pathlib import Path

import openmdao.api as om

from mfopt.cfd.runs import Runs
from mfopt.components.blade import BladeComponent
from mfopt.components.cfd import CfdComponent
from mfopt.components.goals import Goals, GoalsComponent, Limit
from mfopt.components.measures import MeasureComponent, ScreenComponent
from mfopt.components.proxy import ProxyComponent
from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.geometry.settings import VARIABLE_UNITS
from mfopt.proxy.tutor import Tutor
from mfopt.study.case import Case
from mfopt.study.responses import Responses, goals_of

ROUND_OFF = 1e-10
"""A measure that a design leaves alone must meet `min: 0%`, though a batch may round it another way."""


def build_model(
    case: Case, blade: Blade, runs: Runs, responses: Responses, proxy_only: bool = False, earlier: Sequence[Path] = ()
) -> om.Group:
    """Design variables -> `blade` -> `cfd` -> `goals`. `baseline` solves the unchanged blade at the same `level`.

    `geometry` and each `own_<label>` come before `cfd`, unless they read the flow. `proxy` learns from the runs and
    from `earlier`, and predicts the same quantities as `cfd`. With `proxy_only`, it takes its place.
    """
    if proxy_only and not case.proxy:
        raise MfoptError("proxy_only needs a proxy, but the case has `proxy: false`.")
    model, goals = om.Group(), responses.goals
    smooth = [name for name, variable in case.variables.items() if variable.smooth]
    model.add_subsystem("blade", BladeComponent(blade=blade, points=case.sizes, smooth=smooth), promotes=["*"])
    _add_measures(model, responses, reading_flow=False)
    if case.proxy:
        tutor = Tutor(runs, case.seed, earlier)
        proxy = ProxyComponent(tutor=tutor, blade=blade, goals=goals_of(case))
    if proxy_only:
        if not (tutor.retrain() or tutor.trained):
            raise MfoptError(f"{runs.store.folder} has too few flow fields to train a proxy; run the study first.")
        model.add_subsystem("proxy", proxy, promotes=["*"])
        model.add_subsystem("baseline", ProxyComponent(tutor=tutor, blade=blade), promotes=["level"])
    else:
        surface = blade.points({}).numpy()
        model.add_subsystem("cfd", CfdComponent(runs=runs, surface=surface), promotes=["*"])
        model.add_subsystem("baseline", CfdComponent(runs=runs, surface=surface), promotes=["level"])
        if case.proxy:  # After CFD, so that it runs once for each result and not at every wait.
            model.add_subsystem("proxy", proxy, promotes_inputs=["*"])
    _add_measures(model, responses, reading_flow=True)
    model.add_subsystem("goals", GoalsComponent(goals=goals), promotes=["*"])
    for name in goals.sources.keys() - goals.measured.keys():
        model.connect(f"baseline.{name}", f"baseline:{name}")
    _declare(model, case, goals, proxy_only)
    return model


def _add_measures(model: om.Group, responses: Responses, reading_flow: bool) -> None:
    for name, measure in responses.measures.items():
        flow_inputs, limits = responses.flow_inputs.get(name, []), responses.goals.limits_on(measure.outputs)
        if bool(flow_inputs) != reading_flow:
            continue
        screens = measure.screens and limits.limits
        component = ScreenComponent(measure=measure, goals=limits) if screens else MeasureComponent(measure=measure)
        model.add_subsystem(name, component, promotes=["*"])
        if any(limit.basis != "value" for limit in limits.limits):
            model.add_subsystem(f"baseline_{name}", MeasureComponent(measure=measure))
            for source in flow_inputs:
                model.connect(f"baseline.{source}", f"baseline_{name}.{source}")
            for source in measure.outputs:
                model.connect(f"baseline_{name}.{source}", f"baseline:{source}")


def _declare(model: om.Group, case: Case, goals: Goals, for_gradients: bool) -> None:
    """A gradient-based driver takes one objective and no whole numbers, and needs lengths and stresses scaled."""
    for name, variable in case.variables.items():
        if not (for_gradients and name == "blades"):
            scale = max(map(abs, variable.range)) if for_gradients and VARIABLE_UNITS[name] == "m" else None
            model.add_design_var(name, *variable.range, ref=scale, units=VARIABLE_UNITS[name])
    for aim in goals.aims[: 1 if for_gradients else None]:
        model.add_objective(aim.name, scaler=-1.0 if aim.maximize else 1.0)
    for limit in goals.limits:
        lower, upper = bounds_of(limit, goals)
        scale = _size(limit) if for_gradients and limit.source in goals.measured else None
        model.add_constraint(limit.name, lower=lower, upper=upper, ref=scale)


def _size(limit: Limit) -> float:
    return 1.0 if limit.basis == "change" else max(abs(limit.lower or 0), abs(limit.upper or 0)) or 1.0


def bounds_of(limit: Limit, goals: Goals) -> tuple[float | None, float | None]:
    """The limit's bounds, with room for a measure's round-off."""
    slack = ROUND_OFF * _size(limit) if limit.source in goals.measured else 0.0
    return None if limit.lower is None else limit.lower - slack, None if limit.upper is None else limit.upper + slack
