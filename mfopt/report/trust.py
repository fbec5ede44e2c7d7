"""How far to trust the proxy, from what it predicted before it learned each answer."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from mfopt.flow.drawing import draw_difference
from mfopt.flow.drawing_values import Sheet, in_words, with_unit
from mfopt.flow.quantities import UNITS
from mfopt.geometry.drawing_style import GREY, legend_above, panels, styled
from mfopt.report.blocks import Missing, count, guarded, note, number, picture, table
from mfopt.report.history import History
from mfopt.report.progress import level_colour
from mfopt.report.sources import StoredStudy
from mfopt.study.views import StoredDesign

FEWEST_PAIRS, MOST_PANELS = 3, 6


@dataclass(frozen=True)
class Pairs:
    """Forecasts and results of one quantity at one operating point and one fidelity."""

    predicted: np.ndarray
    solved: np.ndarray
    seen: np.ndarray
    """Whether the proxy had learned another run of that blade."""

    def error(self, late_only: bool = False) -> str:
        """Root mean square, of all or of the later half."""
        misses = (self.predicted - self.solved)[len(self.solved) // 2 * late_only :]
        return number(np.sqrt(np.mean(misses**2)), 2)

    def r(self, new_only: bool = False) -> str:
        """Pearson's correlation coefficient, given three pairs or more."""
        both = np.array([self.predicted, self.solved])[:, ~self.seen | (not new_only)]
        if both.shape[1] < FEWEST_PAIRS or not np.ptp(both, axis=1).all():
            return "n/a"
        return f"{np.corrcoef(both)[0, 1]:.3f}"


def paired(history: History, study: StoredStudy) -> dict[tuple[str, str], dict[int, Pairs]]:
    """By operating point and quantity, and then by level. Mixing either would flatter r."""
    found: dict[tuple[str, str], dict[int, list[tuple[float, float, bool]]]] = {}
    for evaluation in sorted(history.done, key=lambda each: each.level):
        forecast, runs = study.forecasts.get(str(evaluation.id), {}), study.runs.get(evaluation.id, {})
        for point, predicted in forecast.get("points", {}).items():
            for name, value in predicted.items():
                if point in runs and name in runs[point].quantities and np.isfinite(value):
                    pair = value, runs[point].quantities[name], forecast["seen"]
                    found.setdefault((point, name), {}).setdefault(evaluation.level, []).append(pair)
    return {
        key: {level: Pairs(*map(np.array, zip(*pairs, strict=True))) for level, pairs in levels.items()}
        for key, levels in found.items()
    }


def _named(study: StoredStudy, point: str, name: str) -> str:
    return with_unit(name) + (f" at {point}" if len(study.points) > 1 else "")


@styled
def draw_correlations(history: History, study: StoredStudy) -> Figure:
    """A panel for each quantity that the objectives and constraints name."""
    shown = list(paired(history, study).items())[:MOST_PANELS]
    rows = 1 + (len(shown) > 4)
    figure, grid = panels(rows, -(-len(shown) // rows), 0.4 + (2.7 if len(shown) == 4 else 3.4) * rows)
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    for axes, (key, levels) in zip(grid.flat, shown, strict=False):
        for level, pairs in levels.items():
            colour, name, new = level_colour(level, history.top), history.levels[level], ~pairs.seen
            axes.scatter(pairs.solved[new], pairs.predicted[new], 16, colour, linewidths=0, label=name, zorder=3)
            axes.scatter(pairs.solved[~new], pairs.predicted[~new], 16, "none", edgecolors=colour, zorder=3)
            if pairs.seen.any():
                axes.scatter([], [], 16, "none", edgecolors=GREY, label="blade known from another run")
        values = np.concatenate([[each.predicted, each.solved] for each in levels.values()], axis=1)
        ends = np.array([values.min(), values.max()]) + 0.06 * (np.ptp(values) or 1) * np.array([-1, 1])
        axes.plot(ends, ends, color=GREY, linewidth=0.8)
        label, place = with_unit(key[1]), f"\nat {key[0]}" * (len(study.points) > 1)
        fits = [f"{history.levels[level]}: r = {each.r()}" for level, each in levels.items()]
        axes.set(xlabel=f"CFD {label}{place}", ylabel=f"Predicted {label}", xlim=ends, ylim=ends, box_aspect=1)
        axes.set_title("\n".join(fits), fontsize=9.5)
        axes.locator_params(nbins=4)
    legend_above(figure)
    return figure


def _correlations(history: History, study: StoredStudy) -> Markup:
    found, rows = paired(history, study), []
    for key, levels in found.items():
        for level, pairs in levels.items():
            rows.append([_named(study, *key), history.levels[level], len(pairs.solved), pairs.r(), pairs.r(True)])
            rows[-1] += [pairs.error(), pairs.error(late_only=True), number(pairs.solved.std(), 2)]
    if not rows:
        raise Missing("There are no correlations, since no evaluation that the proxy predicted has a result.")
    caption = (
        "Each prediction was made when its run was submitted, by the proxy as it then was. That is a hard test: early "
        "ones rest on few runs, and the search goes where the proxy is most hopeful."
    )
    headings = [
        "Quantity",
        "Fidelity",
        "Runs",
        "r",
        "r, new blades only",
        "RMS error",
        "Later half",
        "Standard deviation",
    ]
    (_, name), levels = next(iter(found.items()))
    pairs, unit = levels[max(levels)], f" {UNITS[name]}" if UNITS.get(name) else ""
    verdict = (
        f"Over {count(len(pairs.solved), repr(history.levels[max(levels)]) + ' run')} that it had not yet learned, its "
        f"{in_words(name)} was off by {pairs.error()}{unit} (RMS), and by {pairs.error(late_only=True)}{unit} in the "
        f"later half of them. The results' standard deviation was {number(pairs.solved.std(), 2)}{unit}."
    )
    return note(verdict) + picture(draw_correlations(history, study), caption) + table(headings, rows, text=(0, 1))


def _difference(history: History, study: StoredStudy) -> Markup:
    if not study.forecast_cuts:
        raise Missing("No predicted field is shown, since no new blade has left a field since the proxy's training.")
    level = max(study.forecast_cuts, key=int)
    cut = study.forecast_cuts[level]
    [design] = [each.design for each in history.evaluations if each.id == cut["evaluation"]]
    predicted, solved = (
        Sheet(cut["span"], np.array(cut["u"]), np.array(cut["theta"]), np.array(cut[key]))
        for key in ("predicted", "solved")
    )
    misses, unit = np.abs(predicted.values - solved.values), cut["label"].partition(" [")[2].rstrip("]")
    caption = (
        f"Evaluation {cut['evaluation']} ({history.levels[int(level)]}) at {cut['span']:.0%} span. The proxy had "
        f"learned {count(cut['runs'], 'run')}, and none of them was of this blade or of a near copy. "
        f"Over this cut's cells, the difference is {number(np.nanmean(misses), 2)} on average and "
        f"{number(np.nanmax(misses), 2)} at most{unit and f', in {unit}'}."
    )
    return picture(
        draw_difference(predicted, solved, StoredDesign.of(study.physics, design).blade, cut["label"]), caption
    )


def trust(history: History, study: StoredStudy) -> list[Markup]:
    """The whole section."""
    trainings = study.summary["proxy"]["retrainings"]
    if study.forecasts:
        role = f"The proxy only screens designs; no result above comes from it. It had {count(trainings, 'training')}."
        return [note(role), guarded(_correlations, history, study), guarded(_difference, history, study)]
    if study.case.get("proxy") is False:
        reason = "This study uses no proxy."
    elif study.case.get("sample_only"):
        reason = "This study only samples, so no proxy has guided it."
    elif trainings:
        reason = "No predictions are stored: no design has followed the proxy's training, or an older mfopt ran this."
    else:
        reason = "No proxy has guided this search. It needs the flow fields of several blades first."
    return [note(reason, "missing")]
