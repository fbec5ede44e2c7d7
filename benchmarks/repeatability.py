"""How far the fine grid's efficiency, or a stator's loss, depends on anything but the blade. In points (0.01)."""

import numpy as np
import torch
from matplotlib.figure import Figure
from shared import FIGURES, ROWS, cached_runs, print_table, run_designs, shipped, sobol_designs

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.convergence import History
from mfopt.cfd.embedded.passage import Passage
from mfopt.cfd.embedded.solve import check, converge
from mfopt.cfd.grid import Grid
from mfopt.cfd.result import CONDITIONS, GRID
from mfopt.cfd.start import first_guess

DESIGNS = 4
SWEEP = np.linspace(-1, 1, 9)  # degrees of stagger at mid-span


def restarted_and_doubled(folder, stored: float) -> tuple[float, float]:
    """A job that started from its neighbour against a cold start; and that run continued as long again."""
    grid, conditions = Grid.load(folder / GRID), Conditions.load(folder / CONDITIONS)
    passage, history = Passage(grid, conditions, first_guess(grid, conditions)), History(conditions)
    cold = converge(passage, history).quantities[history.merit]
    for _ in range(len(history.residuals)):
        check(passage, history)
    return abs(cold - stored), abs(history.quantities[-1][history.merit] - cold)


def main() -> None:
    torch.set_num_threads(1)
    rows, figure = [], Figure(figsize=(12, 3), layout="constrained")
    for name, axes in zip(ROWS, figure.subplots(1, len(ROWS)), strict=True):
        case = shipped(name)
        runs, merit = cached_runs(case, name), case.aim.quantity
        done = run_designs(runs, [{}, *sobol_designs(case, DESIGNS)], "fine")[1:]
        moves = np.max([restarted_and_doubled(runs.folder(run.key), run.quantities[merit]) for run in done], axis=0)
        sweep = run_designs(runs, [{"stagger": torch.tensor([0.0, offset, 0.0]).double()} for offset in SWEEP], "fine")
        values = 100 * np.array([run.quantities[merit] for run in sweep])
        smooth = np.polynomial.Polynomial.fit(SWEEP, values, 3)
        rows.append([name, *(f"{100 * move:.4f}" for move in moves), f"{np.abs(values - smooth(SWEEP)).max():.4f}"])
        axes.plot(*smooth.linspace(), SWEEP, values, "k.")
        axes.set(title=name, xlabel="mid-span stagger offset [deg]", ylabel=f"{merit} [%]")
    figure.savefig(FIGURES / "smoothness.png", dpi=90)
    print_table(["Row", "Another start", "Run doubled", "Sweep, from a cubic"], rows)


if __name__ == "__main__":
    main()
