"""What the march does and in which order, and how boldly."""

from typing import NamedTuple

# The actions of a schedule, each on one level. Level 0 is the finest.
SETTLE = 0  # derive the primitive variables and the ghosts
PREPARE = 1  # renew viscosity, time steps and smoothing
RELAX, FIRST_RELAX = 2, 3  # a Runge-Kutta step; a coarse level's first also fixes its forcing
MEASURE = 4  # find the residual
RESTRICT = 5  # fill this level from the finer one
CORRECT = 6  # add what the coarser level has changed
STEER = 7  # move the outlet pressure towards the operating point


class Pace(NamedTuple):
    """Settings that change how the steady flow is reached, but not what it is."""

    courant: float
    explicit_limit: float
    """The Courant number from which residual smoothing is relied on; lower smooths more."""
    correction: float
    """The share of a coarse level's change that is taken."""
    gain: float
    """Relative change of the outlet pressure in a cycle, for each unit of relative excess flow."""


BRISK = Pace(courant=4.5, explicit_limit=2.4, correction=0.8, gain=0.15)
CAUTIOUS = Pace(courant=3.5, explicit_limit=1.8, correction=0.5, gain=0.04)


def w_cycle(levels: int, level: int = 0) -> list[tuple[int, int]]:
    """(action, level) for one multigrid cycle from `level` down."""
    actions: list[tuple[int, int]] = []
    for step in (FIRST_RELAX, RELAX) if level else (RELAX,):
        actions += [(PREPARE, level), (step, level)] if step == FIRST_RELAX or not level else [(step, level)]
        if level + 1 < levels:
            actions += [(MEASURE, level), (RESTRICT, level + 1), (SETTLE, level + 1)]
            actions += [*w_cycle(levels, level + 1), (CORRECT, level)]
    return actions
