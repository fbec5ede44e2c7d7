"""Flows as figures. Each function takes the designs by their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mfopt.flow.drawing_values import FlowView, Sheet, with_unit
from mfopt.geometry.drawing import BladeView
from mfopt.geometry.drawing_style import COLOURS, INK, SPANS, legend_above, panels, styled

COLOUR_MAPS = {"speed": "viridis", "loss": "YlOrRd", "pressure": "cividis"}
MARGIN = 0.8  # the least that is shown of the flow ahead of and behind an axial row, over its meridional chord
PROFILES = (
    *("efficiency", "loss", "head", "pressure_ratio", "euler_head", "impeller_head"),
    *("exit_angle", "meridional_velocity"),
)
PREFERRED_PROFILES = {"loss": "efficiency", "pressure_ratio": "head"}
"""A key is drawn only for a row that lacks its value."""


def _window(blade: BladeView, span: float) -> tuple[float, float]:
    """The range of u to show. An axial row's picture is square, and takes in a whole passage if the channel allows."""
    u, theta = blade.section(span)
    if blade.radial:
        return u.min() - 0.15 * np.ptp(u), u.max() + 0.15 * np.ptp(u)
    x, y = blade.flat(u, theta, span)
    spare = np.ptp(u) * max(MARGIN, np.ptp(y) / np.ptp(x) * (1 + blade.pitch / np.ptp(theta)) - 1)
    return u.min() - 0.4 * spare, u.max() + 0.6 * spare


def _in_window(sheet: Sheet, blade: BladeView) -> Sheet:
    first, last = np.searchsorted(sheet.u, _window(blade, sheet.span))
    kept = slice(max(first - 1, 0), last + 1)
    return replace(sheet, u=sheet.u[kept], theta=sheet.theta[kept], values=sheet.values[kept])


def _to_the_sides(sheet: Sheet, blade: BladeView) -> tuple[np.ndarray, np.ndarray]:
    """Theta and the values, from the middle of one blade to the middle of the next. A blade keeps its sides apart."""
    u, theta = blade.section(sheet.span)
    side = (sheet.theta[:, :1] + sheet.theta[:, -1:] - blade.pitch) / 2
    turns = np.round((side[np.abs(sheet.u - u.mean()).argmin()] - theta.mean()) / blade.pitch)
    walled, ends = (u.min() < sheet.u) & (sheet.u < u.max()), sheet.values[:, [0, -1]]
    ends = np.where(walled[:, None], ends, ends.mean(axis=1, keepdims=True))
    angles = np.hstack([side, sheet.theta, side + blade.pitch]) - turns * blade.pitch
    return angles, np.hstack([ends[:, :1], sheet.values, ends[:, 1:]])


def _paint(axes: Any, sheet: Sheet, blade: BladeView, levels: np.ndarray, colours: str, sonic: bool) -> Any:
    """Filled contours over as many passages as fill the panel, and the blades on them."""
    sheet = _in_window(sheet, blade)
    (u, outline), (theta, values) = blade.section(sheet.span), _to_the_sides(sheet, blade)
    copies = range(blade.blades)
    if not blade.radial:
        ends = np.clip(_window(blade, sheet.span), sheet.u[0], sheet.u[-1])
        xlim, (_, radius) = blade.flat(ends, np.array([0.0, 1.0]), sheet.span)
        height = max(np.ptp(xlim) / radius, np.ptp(outline) + 0.2 * blade.pitch)
        low, high = (outline.min() + outline.max()) / 2 + np.array([-0.5, 0.5]) * height
        copies = range(int((low - theta.max()) // blade.pitch), int((high - theta.min()) // blade.pitch) + 2)
        axes.set(xlim=xlim, ylim=(low * radius, high * radius))
    x, y = blade.flat(sheet.u[:, None], np.hstack([theta + copy * blade.pitch for copy in copies]), sheet.span)
    values = np.tile(values, len(copies))
    filled = axes.contourf(x, y, values, levels, cmap=colours, extend="both")
    if sonic and np.nanmin(values) < 1 < np.nanmax(values):
        axes.contour(x, y, values, [1], colors="white", linewidths=0.7)
    for copy in copies:
        section = blade.flat(u, outline + copy * blade.pitch, sheet.span)
        axes.fill(*section, facecolor="#dfe3e7", edgecolor=INK, linewidth=0.5, zorder=3)
    axes.locator_params(nbins=4)
    axes.set(aspect="equal", **blade.axis_labels)
    axes.grid(False)
    return filled


def _levels(sheets: Sequence[tuple[Sheet, BladeView]], centred: bool = False) -> np.ndarray:
    """A few cells at the edges and walls would take most of the scale, so they go beyond its ends."""
    values = np.concatenate([_in_window(*each).values.ravel() for each in sheets])
    low, high = np.nanpercentile(np.concatenate([values, -values]) if centred else values, [1, 99])
    locator = MaxNLocator(24, steps=[1, 2, 2.5, 5, 10], symmetric=centred)
    return np.asarray(locator.tick_values(low if centred else max(low, 0), high))


def paint_cuts(
    figure: Figure, panes: Sequence[Any], sheets: Sequence[tuple[Sheet, BladeView]], label: str, colours: str
) -> None:
    """Each cut in its own axes, with one colour bar for all."""
    centred = colours == "RdBu_r"
    levels, sonic = _levels(sheets, centred), label.endswith("Mach number") and not centred
    for axes, (sheet, blade) in zip(panes, sheets, strict=True):
        filled = _paint(axes, sheet, blade, levels, colours, sonic)
    ticks = levels[np.round(levels / (levels[1] - levels[0])) % (4 if len(levels) > 16 else 2) == 0]
    figure.colorbar(filled, ax=panes, label=label, shrink=0.8, aspect=30, pad=0.02, ticks=ticks)


@styled
def draw_blade_to_blade(flows: Mapping[str, FlowView], name: str = "speed", spans: Sequence[float] = SPANS) -> Figure:
    """A row for each design and a column for each span, of `speed`, `loss` or `pressure`. Mach 1 is a white line."""
    figure, grid = panels(len(flows), len(spans), 0.45 + 2.7 * len(flows))
    sheets = [(flow.cut(name, span), flow.blade) for flow in flows.values() for span in spans]
    paint_cuts(figure, list(grid.flat), sheets, next(iter(flows.values())).label(name), COLOUR_MAPS[name])
    for row, label in zip(grid, flows, strict=True):
        for axes, span in zip(row, spans, strict=True):
            axes.set_title(f"{label}, {span:.0%} span" if label else f"{span:.0%} span")
            axes.xaxis.label.set_visible(axes in grid[-1])
            axes.yaxis.label.set_visible(axes is row[0])
    return figure


@styled
def draw_difference(predicted: Sheet, solved: Sheet, blade: BladeView, label: str) -> Figure:
    """A prediction, the CFD result at the same points, and their difference."""
    figure, [row] = panels(1, 3, 3.0)
    paint_cuts(figure, list(row[:2]), [(predicted, blade), (solved, blade)], label, COLOUR_MAPS["speed"])
    difference = replace(solved, values=predicted.values - solved.values)
    paint_cuts(figure, [row[2]], [(difference, blade)], "Difference" + "".join(label.partition(" [")[1:]), "RdBu_r")
    for axes, title in zip(row, ("Prediction", "CFD", "Prediction less CFD"), strict=True):
        axes.set_title(title)
        axes.yaxis.label.set_visible(axes is row[0])
    return figure


@styled
def draw_surface_pressure(flows: Mapping[str, FlowView], spans: Sequence[float] = SPANS) -> Figure:
    """Static pressure in the cells next to the blade, along both its sides."""
    figure, [row] = panels(1, len(spans), 3.4, sharey=True)
    for number, (label, flow) in enumerate(flows.items()):
        for axes, span in zip(row, spans, strict=True):
            fraction, sides = flow.surface_pressure(span)
            loop = np.append(fraction[::-1], fraction), np.append(sides[0, ::-1], sides[1])
            axes.plot(*loop, color=COLOURS[number % len(COLOURS)], linewidth=1.3, label=label)
            axes.set(title=f"{span:.0%} span", xlabel="Fraction of meridional chord", xlim=(-0.02, 1))
        row[0].set_ylabel(flow.label("pressure"))
    legend_above(figure)
    return figure


@styled
def draw_exit_profiles(flows: Mapping[str, FlowView]) -> Figure:
    """Each ring of the outlet plane, against the whole inlet."""
    profiles = {label: flow.exit_profiles() for label, flow in flows.items()}
    known = next(iter(profiles.values()))[1]
    names = [name for name in PROFILES if name in known and PREFERRED_PROFILES.get(name) not in known]
    figure, [row] = panels(1, len(names), 3.6, sharey=True)
    for axes, name in zip(row, names, strict=True):
        for label, (spans, values) in profiles.items():
            axes.plot(values[name], 100 * spans, marker=".", markersize=3.5, linewidth=1.3, label=label)
        axes.set(xlabel=with_unit(name), ylim=(0, 100))
        axes.locator_params("x", nbins=4)
    row[0].set_ylabel("Span [%]")
    legend_above(figure)
    return figure
