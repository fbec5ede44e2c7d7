"""Speedlines, or a pump's curves, from the operating points and the closing check's steps beside them."""

from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.figure import Figure

from mfopt.flow.drawing_values import in_words, with_unit
from mfopt.flow.quantities import UNITS
from mfopt.flow.settings import OperatingPoint
from mfopt.geometry.drawing_style import COLOURS, GREY, legend_above, panels, styled
from mfopt.report.blocks import Missing, picture
from mfopt.report.sources import StoredStudy

Quantities = dict[str, float]
MOST_PANELS = 4


@dataclass(frozen=True)
class Line:
    """One design at one speed and inlet state."""

    design: str
    points: dict[str, Quantities]
    """The operating points on it."""
    steps: list[Quantities]


def lines(study: StoredStudy) -> list[Line]:
    """Operating points that differ only in the outlet's setting share a line."""
    swept = study.summary.get("closing_check", {}).get("speedlines", {})
    found: dict[tuple[str, str], Line] = {}
    for which, design in study.designs.items():
        for point, values in study.flow(design).items():
            given = OperatingPoint.model_validate(study.physics["operating_points"][point])
            line = found.setdefault((which, repr([given.speed, given.inlet])), Line(which, {}, []))
            line.points[point] = values
            line.steps.extend(
                each["quantities"]
                for each in swept.get(point, {}).get(which, [])
                if each["step"] and "quantities" in each
            )
    return list(found.values())


def _axes_of(study: StoredStudy, known: set[str]) -> tuple[str | None, list[str]]:
    """A turbine may be choked, so its lines run along the pressure."""
    machine = study.physics["machine"]
    pressure = "pressure_ratio" if machine["rpm"] else "back_pressure"
    if "pump" in study.physics:
        along, wanted = ["mass_flow"], ["head", "power", "efficiency", "npsh"]
    elif "density" in study.physics.get("fluid", {}):
        along, wanted = ["mass_flow"], ["head", "power", "efficiency"] if machine["rpm"] else ["loss", "exit_angle"]
    elif machine["kind"] == "turbine":
        along, wanted = [pressure, "mass_flow"], ["mass_flow", "efficiency" if machine["rpm"] else "loss", "exit_angle"]
    else:
        along = ["mass_flow", pressure]
        wanted = ["pressure_ratio", "efficiency"] if machine["rpm"] else ["loss", "exit_angle"]
    x = next((name for name in along if name in known), None)
    return x, [name for name in dict.fromkeys([*wanted, *study.quantities]) if name in known - {x}][:MOST_PANELS]


def get_axis_scale(study: StoredStudy, name: str) -> tuple[float, str]:
    """A factor from the stored unit, and the axis label."""
    if name == "mass_flow" and "pump" in study.physics:
        return 3600 / study.density, "flow [m³/h]"
    return (1e-3, f"{in_words(name)} [k{UNITS[name]}]") if UNITS[name] in ("W", "Pa") else (1, with_unit(name))


@styled
def draw_speedlines(study: StoredStudy) -> Figure:
    """Large markers are the study's operating points."""
    found = lines(study)
    if all(len(line.points) + len(line.steps) < 2 for line in found):
        what = "pump curves" if "pump" in study.physics else "speedlines"
        raise Missing(f"There are no {what}, since no closing check has swept them.")
    solved = [[*line.points.values(), *line.steps] for line in found]
    x, names = _axes_of(study, set.intersection(*(set(each) for line in solved for each in line)))
    if x is None or not names:
        raise Missing("There are no speedlines, since the solver does not give their quantities.")
    figure, grid = panels(2, 2, 5.6) if len(names) == 4 else panels(1, len(names), 3.6)
    for axes, name in zip(grid.flat, names, strict=True):
        (across, xlabel), (up, ylabel) = get_axis_scale(study, x), get_axis_scale(study, name)
        for line, results in zip(found, solved, strict=True):
            colour = COLOURS[line.design == "best"]
            curve = sorted((across * each[x], up * each[name]) for each in results)
            axes.plot(*zip(*curve, strict=True), ".-", color=colour, linewidth=1.3, label=line.design)
            for point, each in line.points.items():
                place = across * each[x], up * each[name]
                axes.plot(*place, "o", color=colour, markersize=8, markeredgecolor="white")
                if len(study.points) > 1 and line.design == "baseline":
                    top = axes.get_xaxis_transform()
                    axes.axvline(place[0], color=GREY, linewidth=0.7, linestyle=":", zorder=1)
                    axes.text(place[0], 1.01, point, transform=top, ha="center", va="bottom", fontsize=8)
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.margins(0.08, 0.12)
        axes.locator_params("x", nbins=5)
    legend_above(figure)
    return figure


def speedlines(study: StoredStudy) -> Markup:
    """With their caption. A design that its characteristic has rejected has no steps to show."""
    check = study.summary.get("closing_check", {})
    if check.get("characteristics") and "speedlines" not in check:
        return Markup()
    what = "Pump curves" if "pump" in study.physics else "Speedlines"
    caption = f"{what} at the top fidelity. Large dots are operating points; any small ones are the closing check's."
    return picture(draw_speedlines(study), caption)
