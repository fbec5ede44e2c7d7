"""Multigrid cycles of Runge-Kutta steps: Jameson's five-stage scheme, with full approximation storage."""

import numpy as np

from mfopt.cfd.embedded.kernels.boundaries import fill_ghosts
from mfopt.cfd.embedded.kernels.indexing import block_of, plane_run
from mfopt.cfd.embedded.kernels.jit import inlined, kernel
from mfopt.cfd.embedded.kernels.outlet import spread_pressure, steer
from mfopt.cfd.embedded.kernels.residual import plane_residual
from mfopt.cfd.embedded.kernels.smoothing import (
    factorize_across,
    factorize_along,
    smooth_across,
    smooth_along,
    time_steps,
)
from mfopt.cfd.embedded.kernels.team import meet, share
from mfopt.cfd.embedded.kernels.transfer import prolong, restrict
from mfopt.cfd.embedded.kernels.turbulence import diffusion, eddy_viscosity, wrap
from mfopt.cfd.embedded.kernels.update import update
from mfopt.cfd.embedded.kernels.walls import wall_drag
from mfopt.cfd.embedded.layout import (
    EQUATIONS,
    NOW,
    PITCHWISE,
    SPANWISE,
    STEP,
    STEP_START,
    Block,
    Flow,
    Member,
    Mesh,
    Physics,
)
from mfopt.cfd.embedded.schedule import CORRECT, FIRST_RELAX, MEASURE, PREPARE, RESTRICT, SETTLE, STEER, Pace

STAGE_WEIGHTS = np.array([1 / 4, 1 / 6, 3 / 8, 1 / 2, 1], dtype=np.float32)
DAMPING_RENEWALS = np.array([1, 0, 0.56, 0, 0.44], dtype=np.float32)


@kernel
def _keep_start(flow: Flow, block: Block, j: int) -> None:
    for equation in range(EQUATIONS):
        for cell in range(*plane_run(block, j)):
            flow.conserved[STEP_START, equation, cell] = flow.conserved[NOW, equation, cell]


@kernel
def _force(flow: Flow, block: Block, j: int, first: bool) -> None:
    """Add the forcing. At a level's `first` residual, it becomes what turns that into the restricted one."""
    for equation in range(EQUATIONS):
        for cell in range(*plane_run(block, j)):
            if first:
                flow.forcing[equation, cell] -= flow.residual[equation, cell]
            flow.residual[equation, cell] += flow.forcing[equation, cell]


@kernel
def _times_step(flow: Flow, block: Block, j: int) -> None:
    for equation in range(EQUATIONS):
        for cell in range(*plane_run(block, j)):
            flow.residual[equation, cell] *= flow.coefficients[STEP, cell]


@inlined
def _prepare(mesh: Mesh, flow: Flow, physics: Physics, level: int, pace: Pace, member: Member) -> None:
    block = block_of(mesh, level)
    planes = share(member, block.nj)
    if physics.viscosity > 0.0:
        for j in range(*planes):
            wall_drag(mesh, flow, physics, block, j)
            if level == 0:
                eddy_viscosity(mesh, flow, physics, block, j)
            wrap(flow, block, j)
        meet(member)
        for j in range(*planes):
            diffusion(mesh, flow, physics, block, j)
        meet(member)
    for j in range(*planes):
        time_steps(mesh, flow, physics, block, j, pace)
        factorize_along(flow.coefficients, block, j)
        factorize_across(flow.coefficients, block, np.int64(PITCHWISE), j, j)
    meet(member)
    first, last = share(member, block.nk)
    factorize_across(flow.coefficients, block, np.int64(SPANWISE), first, last)


@inlined
def _find_residual(
    mesh: Mesh, flow: Flow, physics: Physics, level: int, action: int, stage: int, member: Member
) -> None:
    """And, unless it is only to be measured, turn it into a smoothed change."""
    block, coarse = block_of(mesh, level), level > 0
    planes = share(member, block.nj)
    for j in range(*planes):
        plane_residual(mesh, flow, physics, block, member.fluxes, j, j == planes[0], DAMPING_RENEWALS[stage], coarse)
        if coarse:
            _force(flow, block, j, action == FIRST_RELAX and stage == 0)
        if action != MEASURE:
            _times_step(flow, block, j)
            smooth_along(flow.coefficients, flow.residual, block, j)
            smooth_across(flow.coefficients, flow.residual, block, np.int64(PITCHWISE), j, j)
    meet(member)
    if action != MEASURE:
        first, last = share(member, block.nk)
        smooth_across(flow.coefficients, flow.residual, block, np.int64(SPANWISE), first, last)
        meet(member)


@kernel
def _apply(
    mesh: Mesh, flow: Flow, physics: Physics, block: Block, from_now: bool, weight: float, member: Member
) -> None:
    """Take `weight` of the change in `residual`, from the present state or from the step's start."""
    planes = share(member, block.nj)
    for j in range(*planes):
        if from_now:
            _keep_start(flow, block, j)
        update(mesh, flow, physics, block, j, weight)
    meet(member)
    if member.rank == 0:
        spread_pressure(mesh, flow, block)
    meet(member)
    fill_ghosts(mesh, flow, physics, block, planes)
    meet(member)


@kernel
def march(mesh: Mesh, flow: Flow, physics: Physics, schedule: np.ndarray, pace: Pace, member: Member) -> None:
    """Carry out a schedule of (action, level). Every member of the team calls this with the same arguments."""
    for entry in range(len(schedule)):
        action, level = schedule[entry, 0], schedule[entry, 1]
        block = block_of(mesh, level)
        if action == STEER:
            if member.rank == 0:
                steer(mesh, flow, physics, block, pace.gain)
        elif action == PREPARE:
            _prepare(mesh, flow, physics, level, pace, member)
        elif action == RESTRICT:
            for j in range(*share(member, block.nj)):
                restrict(mesh, flow, block_of(mesh, level - 1), block, j, member.fluxes)
        elif action == SETTLE:
            _apply(mesh, flow, physics, block, np.True_, 0.0, member)
        elif action == CORRECT:
            for j in range(*share(member, block.nj)):
                prolong(flow, block, block_of(mesh, level + 1), j, member.fluxes)
            _apply(mesh, flow, physics, block, np.True_, pace.correction, member)
        else:
            for stage in range(1 if action == MEASURE else len(STAGE_WEIGHTS)):
                _find_residual(mesh, flow, physics, level, action, stage, member)
                if action != MEASURE:
                    _apply(mesh, flow, physics, block, stage == 0, STAGE_WEIGHTS[stage], member)
        meet(member)
