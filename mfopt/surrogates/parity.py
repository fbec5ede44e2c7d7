"""Predictions against the truth."""

import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from mfopt.geometry.drawing_style import BLUE, GREY, ORANGE, WIDTH, styled
from mfopt.surrogates.ranking import Contest

_COLUMNS = 3


@styled
def draw_parity(contest: Contest) -> Figure:
    """A panel for each model, best first, on the same axes."""
    trial, scores = contest.trial, contest.trial.scores
    columns = min(_COLUMNS, len(scores))
    rows = -(-len(scores) // columns)
    figure = Figure((WIDTH * max(columns, 2) / _COLUMNS, 3.3 * rows + 0.7), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)
    low, high = trial.truth.min(), trial.truth.max()
    margin = 0.15 * (high - low or abs(high) or 1)
    limits = low - margin, high + margin
    is_logarithmic = contest.formula.is_logarithmic and 0 < low < high
    if is_logarithmic:
        limits = low * (low / high) ** 0.15, high * (high / low) ** 0.15
    for axes, (name, score) in zip(grid.flat, scores.items(), strict=False):
        predicted, colour = trial.predicted[name], ORANGE if name == contest.winner else BLUE
        axes.plot(limits, limits, color=GREY, linewidth=1)
        size = 14 if len(predicted) < 300 else 4
        axes.scatter(trial.truth, predicted, s=size, color=colour, alpha=0.65, linewidths=0, zorder=3)
        # One wild prediction must not squeeze the others into a corner, nor vanish.
        for beyond, edge, marker in ((predicted < limits[0], limits[0], "v"), (predicted > limits[1], limits[1], "^")):
            axes.plot(trial.truth[beyond], [edge] * beyond.sum(), marker, color=colour, clip_on=False, in_layout=False)
        figures = ([] if score.r2 is None else [f"R² {score.r2:.4f}"]) + [f"RMSE {score.rmse:.3g}"]
        title = f"{name}{' (saved)' if name == contest.winner else ''}\n{', '.join(figures)}"
        if is_logarithmic:
            axes.set(xscale="log", yscale="log")
            for axis in (axes.xaxis, axes.yaxis):  # The default labels are TeX, which the style does not render.
                axis.set_major_locator(LogLocator(numticks=5))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())
        else:
            axes.locator_params(nbins=5)
        axes.set(title=title, xlim=limits, ylim=limits, aspect="equal")
    for axes in grid.flat[len(scores) :]:
        axes.set_visible(False)
    where = "on the test table" if contest.test else "by cross-validation"
    figure.suptitle(textwrap.fill(f"{contest.heading[:150]}, {where} ({len(trial.truth)} rows)", 35 * max(columns, 2)))
    figure.supxlabel("In the table", fontsize="medium")
    figure.supylabel("Predicted", fontsize="medium")
    return figure
