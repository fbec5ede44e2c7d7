"""March a passage until it converges or fails."""

import logging
from collections.abc import Iterator

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.acceleration import Accelerator
from mfopt.cfd.embedded.convergence import CYCLES_PER_CHECK, History
from mfopt.cfd.embedded.passage import Passage
from mfopt.cfd.embedded.schedule import BRISK, CAUTIOUS, Pace
from mfopt.cfd.embedded.throttling import InflowController, Throttling
from mfopt.cfd.grid import Grid
from mfopt.cfd.result import Result
from mfopt.cfd.start import first_guess, from_field
from mfopt.flow.field import FlowField
from mfopt.flow.integrals import integrate

# What is left after this many cycles is slow, and shows only over a longer stride.
SLOW_CYCLES, SLOW_STRIDE = 120, 15
# A residual that is still this high after so many cycles is ringing, which a cautious pace stills.
BRISK_CYCLES, RINGING_RESIDUAL = 200, 5e-5

log = logging.getLogger(__name__)


def check(passage: Passage, history: History) -> None:
    """March to the next check and add it to the history."""
    with np.errstate(all="ignore"):  # A diverged flow is reported as such.
        passage.advance(CYCLES_PER_CHECK)
        quantities = {
            name: float(value) for name, value in integrate(*passage.planes(), passage.conditions.row).items()
        }
        history.residuals.append(passage.residual())
        history.reversed_shares.append(passage.reversed_share())
    history.quantities.append(quantities)
    rise = next(name for name in ("impeller_head", "head", "pressure_ratio", "back_pressure") if name in quantities)
    shown = (f"{name} {quantities[name]:.6g}" for name in (history.merit, "mass_flow", rise, "mass_imbalance"))
    log.info("cycle %d  residual %.2e  %s", history.cycles, history.residuals[-1], "  ".join(shown))


def converge(passage: Passage, history: History) -> Result:
    """March on from the passage's present state."""
    accelerator, throttling, moved_at = Accelerator(), Throttling(history), 0
    inflow_controller = InflowController(history, passage.pressure_derivative) if history.adjusts_inflow else None
    while True:
        check(passage, history)
        if history.converged():
            return Result(history.quantities[-1])
        if failure := history.failure():
            log.info(failure)
            return Result(failure=failure)
        waited = history.cycles - moved_at
        if passage.throttle and passage.conditions.control == "mass_flow" and (throttle := throttling.next_throttle()):
            passage.throttle, accelerator, moved_at = throttle, Accelerator(), history.cycles
        elif inflow_controller and (mass_flow := inflow_controller.compute_next_inflow()):
            passage.set_inflow(mass_flow)
            accelerator, moved_at = Accelerator(), history.cycles
        elif waited >= BRISK_CYCLES and passage.pace == BRISK and min(history.residuals[-10:]) > RINGING_RESIDUAL:
            passage.pace, accelerator = CAUTIOUS, Accelerator()
        elif not history.nearly_settled():
            accelerator = Accelerator()
        elif waited == SLOW_CYCLES:
            accelerator = Accelerator(passage.unknowns())
        elif waited < SLOW_CYCLES or waited % SLOW_STRIDE == 0:
            passage.restore(accelerator.improve(passage.unknowns()))


def _attempts(grid: Grid, conditions: Conditions, start: FlowField | None) -> Iterator[tuple[np.ndarray, Pace]]:
    if start is not None:
        yield from_field(start, grid), BRISK
    for pace in (BRISK, CAUTIOUS):
        yield first_guess(grid, conditions), pace


def solve(
    grid: Grid, conditions: Conditions, start: FlowField | None = None, threads: int = 1
) -> tuple[Result, Passage]:
    """The steady flow. A failure is tried again from a first guess and then with caution, before it counts."""
    for state, pace in _attempts(grid, conditions, start):
        passage = Passage(grid, conditions, state, threads)
        passage.pace = pace
        result = converge(passage, History(conditions, pressure_scale=passage.scales.pressure))
        if result.failure is None or result.failure.startswith("choke"):
            break
    return result, passage
