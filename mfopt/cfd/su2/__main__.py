"""SU2's job: `python -m mfopt.cfd.su2`, in a job folder. SU2 runs in legs, between which the outlet is steered."""

import json
import logging
import sys
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid
from mfopt.cfd.result import CONDITIONS, FIELD, GRID, Result
from mfopt.cfd.start import first_guess, from_field
from mfopt.cfd.su2 import config
from mfopt.cfd.su2.convergence import History
from mfopt.cfd.su2.outlet import next_level, ring_pressures
from mfopt.cfd.su2.passage import Passage, Stopped
from mfopt.cfd.su2.quantities import compute_quantities
from mfopt.cfd.su2.settings import Su2
from mfopt.flow.field import FlowField
from mfopt.flow.integrals import integrate

log = logging.getLogger(__name__)

LEG = 60  # iterations
FIRST_CFL_SHARE, LEAST_CFL_SHARE = 1 / 4, 1 / 200
RUNAWAY = 0.5  # orders by which the residual may end a leg above any before


def _set_start(passage: Passage, grid: Grid, start: Path | None) -> None:
    """From SU2's own solution of another blade, any solver's field, or else a solve by the embedded solver."""
    restart = start and start.with_name(config.RESTART)
    if restart and restart.is_file() and passage.start_from_restart(restart):
        return
    field = FlowField.load(start) if start and start.is_file() else None
    if field is None:
        from mfopt.cfd.embedded.solve import solve

        result, solved = solve(grid, passage.conditions)
        field = None if result.failure else solved.field()
    passage.start_from_cells(from_field(field, grid) if field else first_guess(grid, passage.conditions))


def _measure(passage: Passage) -> dict[str, float]:
    return compute_quantities(*passage.planes(), passage.conditions.row)


def converge(passage: Passage, command: list[str], settings: Su2) -> Result:
    """March on from the passage's present state."""
    conditions = passage.conditions
    _, nj, nk = passage.grid.shape
    history, quantities = History(conditions, settings.tolerance, nj * nk), _measure(passage)
    level = conditions.target if conditions.control == "back_pressure" else quantities["back_pressure"]
    cfl, ceiling = FIRST_CFL_SHARE * settings.cfl, settings.cfl
    for done in range(0, settings.iterations, LEG):
        before, count = passage.state, min(LEG, settings.iterations - done)
        leg = config.leg_options(ring_pressures(passage.planes()[1], conditions, level), cfl, count)
        residuals = passage.run(command, leg | settings.options)
        if residuals is None or residuals[-1] > max(history.largest_residual, residuals[0]) + RUNAWAY:
            log.info("SU2 diverged at a Courant number of %g", cfl)
            passage.state, cfl, ceiling = before, cfl / 4, cfl / 2
            if cfl < LEAST_CFL_SHARE * settings.cfl:
                return Result(failure=f"divergence: SU2 blew up after {done} iterations")
            continue
        quantities = _measure(passage)
        history.add(residuals, quantities)
        names = dict.fromkeys([history.merit, conditions.control, "pressure_ratio", "mass_imbalance"])
        shown = "  ".join(f"{name} {quantities[name]:.6g}" for name in names)
        log.info("iteration %d  residual %.2f  %s", done + count, residuals[-1], shown)
        if history.objection() is None:
            return Result(quantities)
        if choke := history.choke():
            return Result(failure=choke)
        level, cfl = next_level(passage.planes()[1], conditions, quantities, level), min(4 * cfl, ceiling)
    return Result(failure=f"not converged after {settings.iterations} iterations: {history.objection()}")


def main() -> None:
    """Solve, and write the field and then the result."""
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    order = json.loads(Path(config.ORDER).read_text(encoding="utf-8"))
    settings, grid = Su2.model_validate(order["settings"]), Grid.load(Path(GRID))
    passage = Passage(Path(), grid, Conditions.load(Path(CONDITIONS)), settings.y_plus)
    try:
        if fault := passage.grid.fault():
            raise Stopped(fault)
        passage.write_inputs()
        _set_start(passage, grid, Path(order["start"]) if order["start"] else None)
        log.info("SU2 on %d points", len(passage.mesh.nodes))
        result = converge(passage, order["command"], settings)
    except Stopped as error:
        result = Result(failure=str(error))
    if result.failure is None:
        passage.field().save(Path(FIELD))
        if passage.conditions.row.omega:
            enthalpy_change = integrate(*passage.planes(), passage.conditions.row)["work"]
            log.info("Euler work over enthalpy change: %.4f", result.quantities["work"] / enthalpy_change)
    log.info(result.failure or "converged")
    result.save(Path())


if __name__ == "__main__":
    main()
