"""The result of a sensitivity analysis, as data, as a table and as a chart."""

import csv
import io
import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mfopt.files import atomically, write_text
from mfopt.geometry.drawing_style import BLUE, GREY, INK, ORANGE, as_png, legend_above, panels, styled
from mfopt.store.outputs import OverwriteError

PICTURE, TABLE = "sensitivity.png", "sensitivity.csv"
MEASURES = ("elasticity", "first_order", "total")


@dataclass(frozen=True)
class Effect:
    """Of one variable on one output. What could not be found is NaN."""

    variable: str
    step: float
    """The offset that gave `elasticity`."""
    elasticity: float
    """The 2% measure: the output's relative change over the variable's."""
    elasticity_error: float
    """What the solver's noise could add or take away."""
    first_order: float
    """Sobol's index: the share of the output's variance that the variable causes alone."""
    first_order_error: float
    total: float
    """The share that it causes alone and with others."""
    total_error: float
    """Each index's error is half of a 95% interval."""

    @property
    def in_noise(self) -> bool:
        """Whether the solver's noise could explain the elasticity."""
        return abs(self.elasticity) < self.elasticity_error


@dataclass(frozen=True)
class Ranking:
    """The variables' effects on one output, in the case's order."""

    baseline: float
    r2: float
    """Cross-validated, of the surrogate behind the Sobol indices. NaN where there is none."""
    effects: list[Effect]

    def by(self, measure: str) -> list[Effect]:
        """Largest first, by the size of `elasticity`, `first_order` or `total`."""
        size = abs if measure == "elasticity" else float  # An index falls below 0 only by its error.
        return sorted(self.effects, key=lambda each: -np.nan_to_num(size(getattr(each, measure)), nan=-1))


@dataclass(frozen=True)
class Sensitivity:
    """Which variables matter, for each output."""

    name: str
    fidelity: str
    samples: int
    """The designs that the Sobol indices rest on."""
    outputs: dict[str, Ranking]
    failures: list[str]
    """The reason of each design that gave no result."""
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        """JSON data, with None for NaN."""
        return asdict(self, dict_factory=lambda pairs: {key: _known(value) for key, value in pairs})

    @styled
    def plot(self) -> Figure:
        """Bars of the 2% measure and of the Sobol indices, in a row for each output."""
        count = len(next(iter(self.outputs.values())).effects)
        figure, grid = panels(len(self.outputs), 2, 0.5 + len(self.outputs) * (0.75 + 0.21 * count), sharey="row")
        for (label, ranking), (local, spread) in zip(self.outputs.items(), grid, strict=True):
            effects, places = sorted_effects(ranking), np.arange(count)
            sizes, errors = (
                {name: [getattr(each, name + suffix) for each in effects] for name in MEASURES}
                for suffix in ("", "_error")
            )
            colours, style = [GREY if each.in_noise else INK for each in effects], {"error_kw": {"lw": 0.8}}
            local.barh(
                places, sizes["elasticity"], 0.6, xerr=errors["elasticity"], color=colours, ecolor=ORANGE, **style
            )
            local.axvline(0, color=GREY, lw=0.8)
            for name, shift, colour in (("first_order", -0.2, BLUE), ("total", 0.2, ORANGE)):
                text = name.replace("_", " ")
                spread.barh(places + shift, sizes[name], 0.4, xerr=errors[name], color=colour, label=text, **style)
            local.set(title=f"{label}: 2% measure", ylim=(count - 0.4, -0.6))
            local.set_yticks(places, [each.variable for each in effects])
            trust = "" if math.isnan(ranking.r2) else f" (surrogate R² {ranking.r2:.3f})"
            spread.set(title=f"Sobol indices{trust}", xlim=(0, 1.05))
        legend_above(figure)
        figure.supxlabel(f"{self.name}, fidelity {self.fidelity}", fontsize="medium")
        return figure

    def save(self, folder: Path) -> None:
        """Write the chart and the table."""
        folder.mkdir(parents=True, exist_ok=True)
        with atomically(folder / PICTURE) as scratch:
            scratch.write_bytes(as_png(self.plot()))
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(["output", *(each.name for each in fields(Effect)), "baseline", "r2"])
        for label, ranking in self.outputs.items():
            for effect in sorted_effects(ranking):
                writer.writerow(map(_known, [label, *asdict(effect).values(), ranking.baseline, ranking.r2]))
        write_text(folder / TABLE, text.getvalue())


def require_own_outputs(output_directory: Path) -> None:
    """Raise MfoptError if `output_directory` has a chart or a table that is not from an earlier analysis."""
    table, header = output_directory / TABLE, ",".join(["output", *(field.name for field in fields(Effect))]).encode()
    if not (table.is_file() and table.read_bytes().startswith(header)):
        for path in filter(Path.exists, (table, output_directory / PICTURE)):
            raise OverwriteError(path)


def sorted_effects(ranking: Ranking) -> list[Effect]:
    """By total index, or by the 2% measure where there is none."""
    return ranking.by("total" if any(each.total > 0 for each in ranking.effects) else "elasticity")


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
