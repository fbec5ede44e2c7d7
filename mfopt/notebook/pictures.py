"""What each object shows in a notebook: the report's figures, as HTML that needs no display, GL or network."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from mfopt.errors import MfoptError
from mfopt.flow.drawing import draw_blade_to_blade
from mfopt.flow.drawing_values import FlowView
from mfopt.flow.field import FlowField, to_cylindrical
from mfopt.flow.quantities import label
from mfopt.geometry.blade import Blade
from mfopt.geometry.channel import Channel
from mfopt.geometry.drawing import MM, BladeView, draw_sections
from mfopt.geometry.drawing_3d import turnable_blades
from mfopt.geometry.drawing_style import as_html, panels, styled
from mfopt.notebook.designs import Design, Evaluated, Prediction
from mfopt.notebook.stored import StudyResults
from mfopt.report.blocks import number, render, table
from mfopt.report.fragments import answer_html, draw_study_characteristics, history_figure
from mfopt.study.case import Case
from mfopt.study.progress import describe_change
from mfopt.study.solving import Solution, checked_blade
from mfopt.study.status import PLAN
from mfopt.study.views import StoredDesign

if TYPE_CHECKING:
    from mfopt.study.sensitivity_result import Sensitivity
    from mfopt.study.study import Study
    from mfopt.surrogates.ranking import Ranking

HEADLINES = ("efficiency", "loss", "mass_flow", "pressure_ratio", "head", "power", "npsh", "turning", "exit_angle")
MOST_DOTS = 20_000


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _baseline(case: Case) -> dict[str, BladeView]:
    return {"baseline": StoredDesign.of(case.physics(), {}).blade}


def _blades(views: Mapping[str, BladeView], turnable: bool = True) -> str:
    return as_html(draw_sections(views), "The blade's sections") + (turnable_blades(views) if turnable else "")


def _flow(flow: FlowView) -> str:
    if flow.field.points.ndim != 4:
        return field_html(flow.field)
    return as_html(draw_blade_to_blade({"": flow}), "The flow from blade to blade")


def _quantities(values: Mapping[str, float], reference: Mapping[str, float]) -> str:
    if not (names := [name for name in HEADLINES if name in values]):
        return ""
    rows = [["value", *(number(values[name]) for name in names)]]
    if reference and reference != values:
        changes = (describe_change(name, reference[name], values[name]) if name in reference else "" for name in names)
        rows.append(["from the baseline", *changes])
    return str(render("fragment.html", content=table(["", *map(label, names)], rows)))


def blade_html(blade: Blade) -> str:
    """The baseline."""
    return _blades({"baseline": BladeView(blade.channel, blade.points({}).numpy(), blade.machine.blades)})


def case_html(case: Case) -> str:
    """Its baseline, or what is wrong with it."""
    try:
        return _text(f"{case.name}: {case.machine.blades} blades") + blade_html(checked_blade(case))
    except MfoptError as error:
        return _text(f"{case.name}: {error}")


@styled
def field_html(field: FlowField) -> str:
    """A bare field knows neither its blade nor its fluid, so it is shown in the meridional plane."""
    points, state = field.points.astype(float), field.state
    values = np.stack([points[..., 0], np.hypot(points[..., 1], points[..., 2]), state[..., 1] / 1000], -1)
    values = np.concatenate([values, to_cylindrical(state[..., 2:], points)[2][..., None]], -1)
    values = values.mean(axis=2) if points.ndim == 4 else values[:: len(values) // MOST_DOTS + 1]
    x, r, *shown = np.moveaxis(values, -1, 0)
    figure, [row] = panels(1, 2, 3.4)
    for axes, each, name in zip(row, shown, ("Static pressure [kPa]", "Tangential velocity [m/s]"), strict=True):
        drawn = axes.contourf(MM * x, MM * r, each, 20) if points.ndim == 4 else axes.scatter(MM * x, MM * r, 4, each)
        figure.colorbar(drawn, label=name)
        axes.set(xlabel="x [mm]", ylabel="r [mm]", aspect="equal")
        axes.set_title("Mean of the cells across the pitch" if points.ndim == 4 else "Seen along the circumference")
    return as_html(figure, "The flow in the meridional plane")


def solution_html(solution: Solution) -> str:
    """Its quantities and its flow, or why it failed."""
    run = solution.run
    heading = _text(
        f"The baseline at {run.point}, on {run.fidelity}" + (f", failed: {run.reason}" if run.reason else "")
    )
    flow = ""
    if solution.field:
        machine = solution.machine
        blade = BladeView(Channel(machine.hub, machine.casing), solution.surface, machine.blades)
        flow = _flow(FlowView(solution.field, solution.row, blade))
    return heading + _quantities(run.quantities, {}) + flow


def design_html(design: Evaluated | Prediction) -> str:
    """Against the baseline. What cannot be drawn gives its reason."""
    name = "prediction" if isinstance(design, Prediction) else f"evaluation {design.id}"
    parts = [_text(f"{name.capitalize()} at {design.point}, on {design.fidelity}")]
    try:
        if isinstance(design, Prediction) and design.novelty > 1:
            parts.append(_text(f"Novelty {design.novelty:.1f}: this blade is unlike those that the proxy has seen."))
        parts.append(_quantities(design.quantities, design.reference))
        parts.append(_blades(_beside_baseline(design, name), turnable=isinstance(design, Evaluated)))
        parts.append(_flow(design.flow))
    except MfoptError as error:
        parts.append(_text(str(error)))
    return "".join(parts)


def _beside_baseline(design: Design, name: str) -> dict[str, BladeView]:
    changed = any(map(any, design.offsets.values()))
    return _baseline(design.case) | ({name: design.view} if changed else {})


def results_html(results: StudyResults) -> str:
    """The answer, the best result against cost, the characteristics and the best blade."""
    parts = [answer_html(results.folder)]
    if history := history_figure(results.folder):
        parts.append(as_html(history, "The best result against cost"))
    if characteristics := draw_study_characteristics(results.folder):
        parts.append(as_html(characteristics, "The characteristics of the baseline and the best design"))
    if results.summary["best"]:
        parts.append(_blades(_beside_baseline(results.best, "best"), turnable=False))
    return "".join(parts)


def study_html(study: "Study") -> str:
    """Its results, or its case until it has begun."""
    return results_html(StudyResults(study.folder)) if study.store.get(PLAN) else case_html(study.case)


def sensitivity_html(found: "Sensitivity") -> str:
    """Its chart and its warnings."""
    return as_html(found.plot(), "Each variable's effect") + "".join(map(_text, found.warnings))


def ranking_html(ranking: "Ranking") -> str:
    """Each output's parity plots, and the notes."""
    from mfopt.surrogates.parity import draw_parity  # It brings scikit-learn and OpenMDAO.

    plots = [as_html(draw_parity(each), f"Predictions of {name}") for name, each in ranking.contests.items()]
    return "".join([*plots, *map(_text, ranking.notes)])
