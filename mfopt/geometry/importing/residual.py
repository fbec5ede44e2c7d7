"""The residual that takes a parametric blade the rest of the way to its target."""

from itertools import product

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from mfopt.geometry.blade import Blade, resample_table
from mfopt.geometry.importing.parameters import with_blade
from mfopt.geometry.importing.target import Target
from mfopt.geometry.settings import Machine, Residual
from mfopt.geometry.spanwise import Array
from mfopt.geometry.validity import fault

NEGLIGIBLE = 1e-4  # of chord
# The tolerance of the tables [chords] and their smoothing [points]. Fine edges need the second, noisy ones the others.
FINISHES = ((2e-4, 0.0), (1e-5, 0.0), (1e-5, 1.0), (1e-5, 2.5))
SMOOTHING_COST = 7e-4  # about the error that each point of smoothing adds, in chords
DIGITS = 5
# A flat edge has no one last point for the grid to start from. The least bulge that gives it one is added.
BULGES = (0.0, 4e-4, 8e-4, 1.4e-3, 2e-3)  # of chord
FACE_DEPTH = 2e-3  # of chord
TRIALS, TRIAL_ANGLE, TRIAL_THICKNESS = 24, 2.5, 0.1  # designs; deg; fraction


def _smallest(table: Array, tolerance: float) -> list[list[float]]:
    """The fewest rows and columns that give `table` again."""
    sections, points = table.shape
    choices = [table[::rows, ::columns] for rows, columns in product((24, 12, 6, 4, 3, 2, 1), (8, 4, 2, 1))]
    good = (each for each in choices if np.abs(resample_table(each, sections, points) - table).max() <= tolerance)
    return (min(good, key=np.size, default=table).round(DIGITS) + 0.0).tolist()


def _trials_borne(machine: Machine) -> int:
    """How many small changes the blade bears before one makes it invalid; -1 if it is invalid itself."""
    blade = Blade(machine)
    sizes = dict.fromkeys(("inlet_angle", "exit_angle", "stagger"), TRIAL_ANGLE)
    sizes["thickness"] = TRIAL_THICKNESS * float(blade.parameters({})["thickness"].min())
    steps = torch.tensor(np.random.default_rng(0).uniform(-1, 1, (TRIALS, len(sizes), 3)))
    trials = [{name: size * step for (name, size), step in zip(sizes.items(), row, strict=True)} for row in steps]
    return next((borne for borne, offsets in enumerate([{}, *trials], -1) if fault(blade, offsets)), TRIALS)


def _bulge(advance: Array, edge: int) -> Array:
    """A parabola of height 1 over the points round index `edge` where (sections, points) `advance` is about most."""
    count = advance.shape[1]
    from_edge = (np.arange(count) - edge + count // 2) % count - count // 2
    face = from_edge[(advance > advance.max(1, keepdims=True) - FACE_DEPTH).any(0)]
    return (1 - ((2 * from_edge - face.max() - face.min()) / (np.ptp(face) + 2)) ** 2).clip(min=0)


def add_residual(machine: Machine, target: Target) -> Machine:
    """`machine` with the residual that its parameters leave, if they leave any."""
    model = target.model(Blade(machine))
    points, tangents = target.match(model)
    nudge = Residual(along=[[1e-4] * 4] * 2, across=[[0.0] * 4] * 2)
    along_camber = (target.model(Blade(with_blade(machine, residual=nudge))) - model) / 1e-4
    if np.abs(((points - model) / tangents).imag / np.abs(along_camber)).max() < NEGLIGIBLE:
        return machine

    chord = np.abs(along_camber).mean(1, keepdims=True)
    nose, tail = _bulge(-points.real / chord, 0), _bulge(points.real / chord, model.shape[1] // 2)
    best, most = machine, -2
    bulges = dict.fromkeys(pair for size in BULGES for pair in ((0.0, size), (size, 0.0), (size, size)))
    remedies = sorted(product(bulges, FINISHES), key=lambda each: max(each[0]) + SMOOTHING_COST * each[1][1])
    for (leading, trailing), (tolerance, smoothing) in remedies:
        kept = (points + chord * (trailing * tail - leading * nose) - model) / along_camber
        kept = gaussian_filter(kept, (0, smoothing), mode="wrap")
        residual = Residual(along=_smallest(kept.real, tolerance), across=_smallest(kept.imag, tolerance))
        candidate = with_blade(machine, residual=residual)
        if (borne := _trials_borne(candidate)) > most:
            best, most = candidate, borne
        if most == TRIALS:
            break
    return best
