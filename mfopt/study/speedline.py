"""The baseline's characteristic at one speed, from choke to the last point that converges; or a pump's curves."""

import csv
import io
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mfopt.cfd.external.settings import Manual
from mfopt.errors import MfoptError
from mfopt.files import atomically, write_text
from mfopt.flow.quantities import label
from mfopt.store.outputs import record_outputs, require_replaceable
from mfopt.store.records import Run
from mfopt.store.store import Store
from mfopt.study.case import Case
from mfopt.study.solving import at_fidelity, check_solvers, checked_blade, open_runs, run_now
from mfopt.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE, TABLE = "speedline.png", "speedline.csv"
STEP = 0.03  # of the throttle
CHOKED_GAIN = 0.005  # of mass flow, relative to the throttle's change
WIDEST, NARROWEST = 3.0, 0.4  # throttles, over that of the case's point
PUMP_FLOWS = (0.4, 1.5)  # over that of the case's point

Quantities = dict[str, float]


@dataclass(frozen=True)
class Speedline:
    """Converged points, from the most open throttle to the most closed."""

    title: str
    points: list[Quantities]
    own: Quantities
    """The case's own operating point."""
    open_end: str
    closed_end: str
    """Why the sweep ends where it does, at each side."""

    @property
    def merit(self) -> str:
        """A rotor's efficiency or a stator's loss."""
        return "efficiency" if "efficiency" in self.own else "loss"

    @property
    def shown(self) -> list[str]:
        """The quantities that are plotted."""
        rise = "head" if "head" in self.own else "pressure_ratio"
        return [name for name in (rise, self.merit, *self._of_a_pump) if name in self.own]

    @property
    def _of_a_pump(self) -> tuple[str, ...]:
        return ("power", "npsh") if "head" in self.own else ()

    def plot(self) -> "Figure":
        """Pressure ratio or head, and merit, against mass flow."""
        from matplotlib.figure import Figure

        names = self.shown
        rows = (len(names) + 1) // 2
        figure = Figure(figsize=(9, 1.4 + 3 * rows), layout="constrained")
        figure.suptitle(self.title, parse_math=False)
        for number, name in enumerate(names, 1):
            axes = figure.add_subplot(rows, min(len(names), 2), number)
            flows, values = ([point[each] for point in self.points] for each in ("mass_flow", name))
            axes.plot(flows, values, ".-", label="converged points")
            axes.plot(self.own["mass_flow"], self.own[name], "o", fillstyle="none", ms=10, label="the case's point")
            axes.plot(flows[-1], values[-1], "x", ms=9, label=f"last point: {self.closed_end.split(';')[0]}")
            axes.set(xlabel=label("mass_flow"), ylabel=label(name))
            axes.ticklabel_format(useOffset=False)
            axes.grid(alpha=0.3)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        return figure

    def save(self, folder: Path) -> None:
        """Write the plot and the table."""
        picture, table, text = folder / PICTURE, folder / TABLE, io.StringIO()
        with atomically(picture) as scratch:
            self.plot().savefig(scratch, dpi=130)
        rows = [[point.get(name) for name in self.own] for point in self.points]
        csv.writer(text, lineterminator="\n").writerows([list(map(label, self.own)), *rows])
        write_text(table, text.getvalue())


def _open_up(run_at: Callable[[float], Run], own: Quantities, step: float) -> tuple[list[Quantities], str]:
    points, throttle = [own], own["throttle"]
    while (throttle := throttle * (1 + step)) < WIDEST * own["throttle"]:
        if (run := run_at(throttle)).state == "failed":
            return points, str(run.reason)
        points.append(run.quantities)
        if points[-1]["mass_flow"] / points[-2]["mass_flow"] - 1 < CHOKED_GAIN * step:
            return points, "choke: opening the throttle gives no more flow"
    return points, f"the throttle is {WIDEST:g} times the case's"


def _close_down(run_at: Callable[[float], Run], own: Quantities, step: float) -> tuple[list[Quantities], str]:
    """After the first failure, one more point is tried halfway to it."""
    points, throttle, failure = [own], own["throttle"], None
    while throttle > NARROWEST * own["throttle"]:
        run = run_at(throttle * (1 - step))
        if run.state == "done":
            points.append(run.quantities)
            throttle *= 1 - step
        if failure:
            return points, f"a numerical limit, not the stall point; next came {run.reason or failure}"
        if run.state == "failed":
            failure, step = run.reason, step / 2
    return points, f"the throttle is {NARROWEST:g} of the case's"


def _vary_flow(
    run_at: Callable[[float], Run], own: Quantities, step: float, end: float
) -> tuple[list[Quantities], str]:
    """A pump's flow, in even steps to `end` times the case's."""
    points = [own]
    for count in range(1, int(abs(end - 1) / step + 1e-9) + 1):
        if (run := run_at(own["mass_flow"] * (1 + math.copysign(count * step, end - 1)))).state == "failed":
            return points, f"a numerical limit; next came {run.reason}"
        points.append(run.quantities)
    return points, f"the sweep ends at {end:g} of the case's flow"


@one_thread()
def speedline(
    case: Case,
    fidelity: str | None = None,
    folder: Path | None = None,
    step: float = STEP,
    on_point: Callable[[Run], None] | None = None,
) -> Speedline:
    """Sweep the throttle from the first operating point, each point starting from its neighbour.

    The jobs, speedline.png and speedline.csv go to `folder`, by default runs/<name>-speedline; a sweep resumes there.
    """
    if not 0.002 <= step <= 0.2:
        raise MfoptError(f"the step is a fraction of the throttle from 0.002 to 0.2, not {step:g}")
    case = at_fidelity(case, fidelity)
    [(name, settings)] = case.fidelities.items()
    if isinstance(settings.solver, Manual):
        raise MfoptError(f"a speedline runs its own jobs, but fidelity '{name}' is manual; choose another")
    check_solvers(case)
    surface, folder = checked_blade(case).points({}).numpy(), folder or default_folder(case)
    runs, first = open_runs(case, Store(folder)), next(iter(case.operating_points))

    is_liquid = bool(runs.points[first].row.density)
    control = "mass_flow" if is_liquid else "throttle"

    def solve(point: str, retry: bool = False) -> Run:
        run = run_now(runs, surface, name, point, retry).run
        if run.state == "done" and not {control, "mass_flow"} <= run.quantities.keys():
            wanted = " and ".join(dict.fromkeys([control, "mass_flow"]))
            raise MfoptError(f"a speedline needs {wanted}, which fidelity '{name}' does not give")
        if on_point:
            on_point(run)
        return run

    def run_at(target: float) -> Run:
        point = f"{control} {target:.5g}"
        runs.points[point] = replace(runs.points[first], control=control, target=float(f"{target:.5g}"))
        return solve(point)

    output_paths = folder / PICTURE, folder / TABLE
    with runs.store.claim():
        require_replaceable(runs.store, output_paths)
        if (own := solve(first, retry=True)).state == "failed":
            raise MfoptError(f"the sweep starts at '{first}', which has no result: {own.reason}")
        sides = [partial(_vary_flow, end=end) for end in PUMP_FLOWS[::-1]] if is_liquid else [_open_up, _close_down]
        (opened, open_end), (closed, closed_end) = (side(run_at, own.quantities, step) for side in sides)
    title = f"{case.name} at {abs(case.machine.rpm) * case.operating_points[first].speed:g} rpm, fidelity {name}"
    line = Speedline(title, opened[::-1] + closed[1:], own.quantities, open_end, closed_end)
    line.save(folder)
    record_outputs(runs.store, output_paths)
    return line


def default_folder(case: Case) -> Path:
    """Where a sweep is kept."""
    return Path("runs", f"{case.name}-speedline")
