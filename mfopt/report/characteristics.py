"""The characteristics that the closing check has swept, for the baseline and the best design."""

from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mfopt.geometry.drawing_style import COLOURS, GREY, INK, legend_above, panels, styled
from mfopt.report.blocks import picture
from mfopt.report.sources import StoredStudy
from mfopt.report.speedlines import get_axis_scale

DESIGNS = ("baseline", "best")
CAPTION = (
    "The closing check's sweep. Large dots are operating points, and dashed lines are the lowest stable flows. "
    "The last panel compares the designs at equal settings of the outlet, in the baseline's stable range."
)


def get_characteristics(study: StoredStudy) -> dict[str, Any]:
    """Return the summary's `characteristics`, less those that have no quantity to plot."""
    characteristics = study.summary.get("closing_check", {}).get("characteristics", {})
    return {point: block for point, block in characteristics.items() if block["rise"] or block["efficiency"]}


def _draw_quantity(axes: Axes, study: StoredStudy, block: dict[str, Any], name: str) -> None:
    has_flow = block["baseline"]["max_flow"] is not None
    x_scale, x_label = get_axis_scale(study, "mass_flow" if has_flow else block["control"])
    y_scale, y_label = get_axis_scale(study, name)
    for label, colour in zip(DESIGNS, COLOURS, strict=False):
        curve = [
            (x_scale * (point["quantities"]["mass_flow"] if has_flow else point["target"]), y_scale * value)
            for point in block[label]["points"]
            if (value := point.get("quantities", {}).get(name)) is not None
        ]
        axes.plot(*zip(*curve, strict=True), ".-", color=colour, linewidth=1.3, label=label)
        if not has_flow:
            continue
        axes.axvline(x_scale * block[label]["min_flow"], color=colour, linewidth=0.8, linestyle="--")
        if block["fidelity"] == [*study.summary["evaluations"]][-1]:
            for point in block["operating_points"]:
                quantities = study.flow(study.summary[label])[point]
                coordinates = x_scale * quantities["mass_flow"], y_scale * quantities[name]
                axes.plot(*coordinates, "o", color=colour, markersize=8, markeredgecolor="white")
    axes.set(xlabel=x_label, ylabel=y_label)


def _draw_improvement(axes: Axes, study: StoredStudy, block: dict[str, Any]) -> None:
    name, (scale, label) = block["efficiency"], get_axis_scale(study, block["control"])
    before = {point["target"]: point["quantities"][name] for point in block["baseline"]["points"] if point["stable"]}
    factor = -100 if name == "loss" else 100
    curve = [
        (scale * point["target"], factor * (point["quantities"][name] - before[point["target"]]))
        for point in block["best"]["points"]
        if point["target"] in before and "quantities" in point
    ]
    axes.plot(*zip(*curve, strict=True), ".-", color=COLOURS[1], linewidth=1.3)
    axes.axhline(0, color=GREY, linewidth=0.8)
    if (limit := block["losses"]["efficiency"]["limit"]) < 1:
        axes.axhline(-100 * limit, color=INK, linewidth=0.8, linestyle=":", label="limit")
    axes.set(xlabel=label, ylabel=f"improvement in {name.replace('_', ' ')} [points]")


@styled
def draw_characteristics(study: StoredStudy) -> Figure | None:
    """Return a figure with a row for each speed and inlet state, or None if nothing was swept."""
    if not (characteristics := get_characteristics(study)):
        return None
    figure, grid = panels(len(characteristics), 3, 0.4 + 3.2 * len(characteristics))
    for row, (point, block) in zip(grid, characteristics.items(), strict=True):
        unused = list(row)
        for name in filter(None, (block["rise"], block["efficiency"])):
            _draw_quantity(unused.pop(0), study, block, name)
        if "efficiency" in block["losses"]:
            _draw_improvement(unused.pop(0), study, block)
        row[0].set_title(f"Through '{point}', on '{block['fidelity']}'", loc="left")
        for axes in row:
            axes.locator_params("x", nbins=5)
            axes.set_visible(axes not in unused)
    legend_above(figure)
    return figure


def render_characteristics(study: StoredStudy) -> Markup:
    """Return the figure with its caption, or nothing if nothing was swept."""
    figure = draw_characteristics(study)
    return picture(figure, CAPTION) if figure else Markup()
