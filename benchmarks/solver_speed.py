"""The embedded solver's speed and memory, and ember's on the same Rotor 37 grid: `solver_speed.py [EMBER_PYTHON]`.

ember (GPL) is no dependency: give the Python of an environment that has ember-cfd 0.4.5. It is run through
../shared/peers/ember_passage.py. Keep the machine idle meanwhile.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
from shared import CACHE, DATA, print_table, shipped

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.convergence import History
from mfopt.cfd.embedded.passage import Passage
from mfopt.cfd.embedded.solve import check, converge, solve
from mfopt.cfd.gridding import build_grid
from mfopt.cfd.start import first_guess
from mfopt.flow.settings import OperatingPoint
from mfopt.geometry.blade import Blade

CASE = shipped("rotor37")
# ember's runner has a uniform inlet, and diverges at a more open throttle.
CONDITIONS = Conditions.of(CASE.machine, CASE.fluid, OperatingPoint(throttle=10.55))
STAGES = 5  # of a cycle; each finds every flux of the finest level and updates every cell, as one of ember's steps does
EMBER_STEPS = (1000, 2000, 3000, 4500, 9000)
TOLERANCE = 5e-4


def grid_of(shape):
    blade = Blade(CASE.machine)
    return build_grid(CASE.machine, blade.channel, blade.points({}).numpy(), shape)


def cycle_seconds(grid, threads: int) -> float:
    passage = Passage(grid, CONDITIONS, first_guess(grid, CONDITIONS), threads)
    cycles, times = max(5, 1_000_000 // grid.cells), []
    for _ in range(5):
        start = time.perf_counter()
        passage.advance(cycles)
        times.append((time.perf_counter() - start) / cycles)
    return float(np.median(times))


def scaling() -> None:
    rows = []
    for shape in ((44, 14, 10), (88, 28, 20), (184, 60, 44)):
        grid = grid_of(shape)
        one, two = (cycle_seconds(grid, threads) for threads in (1, 2))
        tracemalloc.start()
        result, passage = solve(grid, CONDITIONS, threads=2)
        passage.field()
        peak = tracemalloc.get_traced_memory()[1] + grid.nodes.nbytes
        tracemalloc.stop()
        rows.append(
            [
                f"{grid.cells:,}",
                f"{1e9 * one / grid.cells:.0f}",
                f"{one / two:.2f}",
                f"{peak / grid.cells:.0f}",
                result.failure or "yes",
            ]
        )
    print_table(["Cells", "ns per cell and cycle", "Speed-up on two cores", "Peak bytes per cell", "Converged"], rows)


def ours(grid) -> tuple[float, dict[str, float], float, float]:
    """Hub pressure, final quantities, and CPU seconds to stay within the tolerance and to stop, at a given pressure."""
    result, passage = solve(grid, CONDITIONS)
    conditions = replace(CONDITIONS, control="back_pressure", target=result.quantities["back_pressure"])
    hub = float(passage.planes()[1].state[0, :, 1].mean())
    start, stamps = time.process_time(), []

    class Stamped(list):
        def append(self, quantities):
            stamps.append(time.process_time() - start)
            super().append(quantities)

    passage, history = (
        Passage(grid, conditions, first_guess(grid, conditions)),
        History(conditions, quantities=Stamped()),
    )
    assert converge(passage, history).failure is None
    stop = stamps[-1]
    for _ in range(2 * len(stamps)):
        check(passage, history)
    efficiencies = np.array([each["efficiency"] for each in history.quantities])
    outside = np.flatnonzero(~(np.abs(efficiencies - efficiencies[-1]) <= TOLERANCE))
    return hub, history.quantities[-1], stamps[outside[-1] + 1], stop


def against_ember(python: str) -> None:
    grid = grid_of(CASE.fidelities["fine"].cells)
    hub, final, settled, stop = ours(grid)
    CACHE.mkdir(parents=True, exist_ok=True)
    (leading, trailing), path = grid.edges, CACHE / "ember.npz"
    tip = int(grid.solid[leading].sum())
    np.savez(
        path, xrt=grid.nodes, blades=CASE.machine.blades, omega=CASE.machine.omega, le=leading, te=trailing, tip=tip
    )
    runs = []
    for steps in EMBER_STEPS:
        command = [python, DATA.parent / "peers" / "ember_passage.py", path, str(hub), str(steps)]
        output = subprocess.run(
            command, capture_output=True, text=True, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        runs.append(json.loads(output.stdout.splitlines()[-1]))
    names = "efficiency", "mass_flow", "pressure_ratio", "mass_imbalance"
    rows = [
        [f"ember, {steps} steps", f"{run['cpu_seconds']:.1f}", *(f"{run[name]:.4f}" for name in names)]
        for steps, run in zip(EMBER_STEPS, runs, strict=True)
    ]
    rows.append(["mfopt, converged", f"{stop:.1f}", *(f"{final[name]:.4f}" for name in names)])
    print_table([f"At {hub / 1e3:.1f} kPa on the hub", "CPU seconds", *names], rows)

    step = np.polyfit(EMBER_STEPS, [run["cpu_seconds"] for run in runs], 1)[0] * 1e9 / grid.cells
    stage = cycle_seconds(grid, 1) / STAGES * 1e9 / grid.cells
    # The longest run that is still outside the tolerance: ember needs more than that.
    short = max(
        [0.0] + [run["cpu_seconds"] for run in runs if not abs(run["efficiency"] - runs[-1]["efficiency"]) <= TOLERANCE]
    )
    rows = [
        ["ns per cell-step", f"{step:.0f}", f"{stage:.0f}", f"{step / stage:.1f}"],
        ["CPU seconds to within 0.05 points", f"over {short:.1f}", f"{settled:.1f}", f"over {short / settled:.1f}"],
    ]
    print_table(["", "ember", "mfopt", "Ratio"], rows)


if __name__ == "__main__":
    against_ember(sys.argv[1]) if len(sys.argv) > 1 else scaling()
