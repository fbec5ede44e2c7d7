"""A proxy against simulations: the errors of its fields and quantities, and how often its intervals hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mfopt.errors import MfoptError
from mfopt.flow.integrals import integrate
from mfopt.flow.quantities import label
from mfopt.simulations.listing import list_simulations
from mfopt.simulations.loading import Loaded, load_each
from mfopt.simulations.meshes import column_names
from mfopt.simulations.model import Estimate, Model
from mfopt.simulations.settings import Reading
from mfopt.threads import limit_threads

SCORED_POINTS = 20_000
PLOTTED = ("efficiency", "loss", "head", "mass_flow", "pressure_ratio", "turning", "work")


@dataclass(frozen=True)
class Comparison:
    """One simulation against its prediction. Arrays have an entry for each column of the field."""

    name: str
    trained_on: bool
    novelty: float
    errors: np.ndarray
    """Mean absolute ones, in the field's units."""
    coverage: float
    extremes: np.ndarray
    truth: dict[str, float]
    estimates: dict[str, Estimate]


def _compare(model: Model, each: Loaded) -> Comparison:
    operation, table = each.entry.operation, each.table
    if list(table.arrays.values()) != list(model.arrays.values()):
        raise MfoptError(f"its arrays have the columns {table.arrays}, and the proxy's have {model.arrays}")
    chosen = np.random.default_rng(0).permutation(len(table.points))[:SCORED_POINTS]
    values, bars = model.field(each.surface, operation, table.points[chosen])
    inside = np.isfinite(values).all(axis=1)
    if not inside.any():
        raise MfoptError("no point lies in the channel")
    values, bars, wanted = values[inside], bars[inside], table.values[chosen][inside]
    if each.flow and operation.conditions:
        found = integrate(each.flow.inlet, each.flow.outlet, operation.conditions.row)
        found |= each.entry.quantities or {}
        estimates = model.quantities(each.surface, operation, each.flow)
        truth = {name: float(found[name]) for name in estimates}
    else:
        names = [f"mean {name}" for name in column_names(model.arrays)]
        truth = dict(zip(names, wanted.mean(axis=0).tolist(), strict=True))
        estimates = {name: Estimate(mean, mean) for name, mean in zip(names, values.mean(axis=0).tolist(), strict=True)}
    misses, extremes = np.abs(values - wanted), np.stack([table.values.min(axis=0), table.values.max(axis=0)])
    seen, novelty = each.is_among(model.proxy.trained_on), model.novelty(each.surface, operation)
    coverage = float((misses <= bars).mean())
    return Comparison(each.entry.name, seen, novelty, misses.mean(axis=0), coverage, extremes, truth, estimates)


def _agreement(found: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    """None stands for what is not defined, such as r of values that do not vary."""
    with np.errstate(all="ignore"):
        r = ((found - found.mean()) * (truth - truth.mean())).mean() / (found.std() * truth.std())
        values = {"rmse": np.sqrt(np.mean((found - truth) ** 2)), "r": r if len(truth) > 2 else math.nan}
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}


@dataclass(frozen=True)
class Score:
    """Figures are of the simulations that the proxy was not trained on, unless there are none."""

    model: Model
    comparisons: list[Comparison]

    @property
    def counted(self) -> list[Comparison]:
        return [each for each in self.comparisons if not each.trained_on] or self.comparisons

    def _columns(self, name: str, comparisons: Sequence[Comparison]) -> np.ndarray:
        """The truth, the estimate, the pure integral and the half-width, (4, simulations). NaN where there is none."""
        rows = [(each.truth[name], *vars(each.estimates[name]).values()) for each in comparisons]
        return np.array(rows, float).reshape(-1, 4).T

    def _quantity(self, name: str) -> dict[str, Any]:
        truth, found, pure, bars = self._columns(name, self.counted)
        coverage = None if np.isnan(bars).all() else float((np.abs(found - truth) <= bars).mean())
        rest = {"integrated": _agreement(pure, truth), "spread": float(truth.std()), "coverage": coverage}
        return _agreement(found, truth) | rest

    def summary(self) -> dict[str, Any]:
        """What `mfopt proxy score --json` prints."""
        counted, known = self.counted, self.model.extremes
        ranges = np.ptp(known or np.concatenate([each.extremes for each in self.comparisons]), axis=0)
        scales = 2 / np.where(ranges > 0, ranges, 2)
        errors = scales * np.mean([each.errors for each in counted], axis=0)
        return {
            "scored": len(counted),
            "in_sample": counted[0].trained_on,
            "field_mae": float(errors.mean()),
            "field_errors": dict(zip(column_names(self.model.arrays), errors.tolist(), strict=True)),
            "field_coverage": float(np.mean([each.coverage for each in counted])),
            "scaled_by": "training" if known else "scored",
            "quantities": {name: self._quantity(name) for name in counted[0].truth},
            "simulations": [
                {"name": each.name, "trained_on": each.trained_on, "novelty": each.novelty}
                | {"field_mae": float((scales * each.errors).mean())}
                for each in self.comparisons
            ],
        }

    def plot(self) -> Figure:
        """Each main quantity's prediction against its simulation."""
        known = self.comparisons[0].truth
        names = [name for name in PLOTTED if name in known] or list(known)
        rows = math.ceil(len(names) / 3)
        figure = Figure(figsize=(3.8 * min(len(names), 3), 3.6 * rows + 0.4), layout="constrained")
        for index, name in enumerate(names, 1):
            axes = figure.add_subplot(rows, min(len(names), 3), index)
            for seen, colour, text in ((True, "0.65", "trained on"), (False, "C0", "not trained on")):
                truth, found, pure, bars = self._columns(name, [c for c in self.comparisons if c.trained_on == seen])
                if len(truth):
                    axes.errorbar(truth, found, bars, fmt="o", ms=3, lw=0.7, color=colour, label=text)
                if not seen and not np.array_equal(found, pure, equal_nan=True):
                    axes.plot(truth, pure, "x", ms=4, color="C1", label="integrated, with no correction")
            middle, r = float(np.mean(axes.get_xlim())), self._quantity(name)["r"]
            axes.axline((middle, middle), slope=1, color="k", lw=0.6)
            axes.set_title(label(name) + ("" if r is None else f", r = {r:.4f}"), parse_math=False)
            axes.set(xlabel="simulation", ylabel="proxy")
            axes.locator_params(nbins=5)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        return figure


@limit_threads()
def score(model: Model, sources: Sequence[Path], reading: Reading | None = None) -> Score:
    """Compare the proxy with each simulation of these studies or folders."""
    reading, comparisons = reading or Reading(), []
    if not model.setup and not reading.arrays:
        reading = reading.model_copy(update={"arrays": tuple(model.arrays)})
    for each in load_each(list_simulations(sources, model.setup, reading), model.setup, reading):
        try:
            comparisons.append(_compare(model, each))
        except MfoptError as error:
            raise MfoptError(f"{each.entry.field}: {error}") from None
    return Score(model, comparisons)
