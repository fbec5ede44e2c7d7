"""The shape parameters that come closest to a target, by least squares on splines along the span."""

import numpy as np
import torch
from scipy.optimize import least_squares

from mfopt.geometry.blade import PARAMETERS, Blade
from mfopt.geometry.importing import outline
from mfopt.geometry.importing.target import Target
from mfopt.geometry.settings import BladeSettings, Machine
from mfopt.geometry.spanwise import Array, Distribution, spline

Values = dict[str, Array]

ANGLES = ("inlet_angle", "exit_angle", "stagger")
RADII = ("leading_edge_radius", "trailing_edge_radius")
SHAPE = ("inlet_angle", "exit_angle", "camber_shape", "thickness_position", *RADII)
HELD = ("inlet_angle", "exit_angle", "leading_edge_radius")
# These stay inside the limits of validity, to leave room for the design variables.
STEEPEST, WIDEST_ANGLE, BLUNTEST, SHARPEST = 81.0, 72.0, 0.42, 4e-4  # deg; deg from stagger; of thickness; of chord
SLIDING = (1.0, 0.3, 0.1, 0.05, 0.02, 0.02)  # the weight of misses along the surface, round by round
SMOOTHING = 0.01
STRAY_ANGLE, HOLDING = 25.0, 10.0  # deg; weight
ANGLE_UNIT, STEP = 200.0, 1e-6


def first_guess(target: Target) -> tuple[float, Values]:
    """The stacking line's position, and rough parameters at each section, read off the mean line."""
    mean_line = np.array([outline.mean_line(each, np.array([0, 0.04, 0.2, 0.8, 0.96, 1])) for each in target.outlines])
    edges = mean_line[:, [0, -1]]
    stagger = np.angle(edges[:, 1] - edges[:, 0], deg=True).clip(-STEEPEST, STEEPEST)
    angles = np.angle(np.diff(mean_line)[:, [1, 3]], deg=True).T.clip(stagger - 60, stagger + 60)
    start, end = target.length(edges).T
    chord = (end - start) / np.cos(np.radians(stagger))

    spans = torch.tensor(target.spans)
    lengths, conformal = (each.numpy() for each in target.channel.distances(spans))
    middle = np.array([*map(np.interp, (start + end) / 2, lengths, conformal)])[:, None]
    position = round(float(target.u(middle)[len(spans) // 2, 0]), 3)
    stack_radius = target.channel.meridional(torch.tensor([position]).double(), spans)[:, 1].numpy()
    stack_length = np.array([np.interp(position, target.channel.u, each) for each in lengths])
    theta = edges[:, 0].imag + (middle[:, 0] - edges[:, 0].real) * np.tan(np.radians(stagger))
    thickness = 1.3 * outline.area(target.outlines) / np.abs(np.diff(mean_line)).sum(1) * target.radius(middle)[:, 0]
    return position, {
        "inlet_angle": angles[0].clip(-STEEPEST, STEEPEST),
        "exit_angle": angles[1].clip(-STEEPEST, STEEPEST),
        "stagger": stagger,
        "chord": chord,
        "camber_shape": np.zeros_like(chord),
        "thickness": thickness,
        "thickness_position": np.full_like(chord, 0.45),
        "leading_edge_radius": 0.15 * thickness,
        "trailing_edge_radius": 0.1 * thickness,
        "lean": theta * stack_radius,
        "sweep": (start + end) / 2 - stack_length,
    }


def _units(chord: float) -> Array:
    """For each parameter, a change that moves the surface by something like a chord."""
    special = dict.fromkeys(ANGLES, ANGLE_UNIT) | {"camber_shape": 1.0, "thickness_position": 10.0}
    return np.array([special.get(name, chord) for name in PARAMETERS])


def _excess(values: Array) -> Array:
    """How far (..., parameters, sections) values, in `_units`, lie beyond their limits: (..., sections, limits)."""
    value = dict(zip(PARAMETERS, np.moveaxis(values, -2, 0), strict=True))
    excess = [np.abs(value[name]) - STEEPEST / ANGLE_UNIT for name in ANGLES]
    excess += [np.abs(value[name] - value["stagger"]) - WIDEST_ANGLE / ANGLE_UNIT for name in ANGLES[:2]]
    excess += [value[name] - BLUNTEST * value["thickness"] for name in RADII]
    excess += [10 * (SHARPEST - value[name]) for name in RADII]
    excess += [np.abs(value["thickness_position"] - 0.05) - 0.035]
    return 30 * np.stack(excess, -1).clip(min=0)


class _Problem:
    """Misses and their derivatives, for `count` values of each parameter."""

    def __init__(self, blade: Blade, target: Target, chord: float, count: int) -> None:
        self.blade, self.target, self.units = blade, target, _units(chord)[:, None]
        self.basis = np.array([spline(list(unit), target.spans) for unit in np.eye(count)])
        # Sections crowd at the walls, where fillets would otherwise outvote the blade.
        self.weights = np.sqrt(np.gradient(target.spans))[:, None]
        self.chord = chord
        self.held, self.start = np.zeros((len(PARAMETERS), 1)), np.zeros((len(PARAMETERS), 1))
        bends = np.diff(np.eye(count), min(3, count), axis=0)
        self.roughness = np.kron(np.diag([SMOOTHING * (10 if name in SHAPE else 1) for name in PARAMETERS]), bends)

    def _outlines(self, values: Array) -> Array:
        value = dict(zip(PARAMETERS, torch.tensor(values * self.units).unbind(-2), strict=True))
        value |= {name: value[name].clamp(min=1e-5 * self.chord) for name in RADII}
        value["thickness_position"] = value["thickness_position"].clamp(0.02, 0.98)
        return self.target.model(self.blade, value)

    def at_sections(self, unknowns: Array) -> Array:
        return unknowns.reshape(len(PARAMETERS), -1) @ self.basis

    def pair(self, unknowns: Array, sliding: float) -> None:
        """Choose the target's point for each of the model's."""
        self.points, tangents = self.target.match(self._outlines(self.at_sections(unknowns)))
        self.frame, self.sliding = self.target.radius(self.points) / self.chord / tangents, sliding

    def _section_misses(self, values: Array) -> Array:
        miss = (self._outlines(values) - self.points) * self.frame
        drift = (self.held * (values - self.start)).swapaxes(-1, -2)
        return self.weights * np.concatenate([miss.imag, self.sliding * miss.real, _excess(values), drift], -1)

    def misses(self, unknowns: Array) -> Array:
        return np.append(self._section_misses(self.at_sections(unknowns)), self.roughness @ unknowns)

    def jacobian(self, unknowns: Array) -> Array:
        # Sections do not affect each other, so one step of a parameter serves them all.
        steps = STEP * np.eye(len(PARAMETERS) + 1, len(PARAMETERS))[..., None]
        misses = self._section_misses(self.at_sections(unknowns) + steps)
        slopes = np.einsum("psm,ks->smpk", (misses[:-1] - misses[-1]) / STEP, self.basis)
        return np.vstack([slopes.reshape(-1, len(unknowns)), self.roughness])

    def solve(self, unknowns: Array) -> Array:
        for sliding in SLIDING:
            self.pair(unknowns, sliding)
            unknowns = least_squares(self.misses, unknowns, self.jacobian, method="lm", ftol=1e-3, max_nfev=12).x
        return unknowns


def _tidy(values: Array, unit: float, precision: float) -> Distribution:
    """The fewest and shortest numbers that keep within `precision` units of the spline through `values`."""
    spans, tolerance = np.linspace(0, 1, 33), precision * unit
    digits = -int(np.floor(np.log10(tolerance)))
    for count in range(1, len(values) + 1):
        even = spline(list(values), np.linspace(0, 1, count) if count > 1 else np.array([0.5]))
        short = [round(float(value), digits) + 0.0 for value in even]
        if np.abs(spline(short, spans) - spline(list(values), spans)).max() <= tolerance:
            break
    return short if len(short) > 1 else short[0]


def with_blade(machine: Machine, **changes: object) -> Machine:
    """`machine` with some of its blade's settings changed."""
    return machine.model_copy(update={"blade": BladeSettings.model_validate(dict(machine.blade) | changes)})


def fit_parameters(machine: Machine, target: Target, count: int, precision: float = 2e-5) -> Machine:
    """`machine`, whose blade is a first guess, with up to `count` fitted values for each parameter.

    The values are rounded to about `precision` chords.
    """
    blade = Blade(machine)
    start = blade.parameters({})
    problem = _Problem(blade, target, float(start["chord"].mean()), count)
    guess = np.array([start[name].numpy() for name in PARAMETERS]) / problem.units
    unknowns = np.linalg.lstsq(problem.basis.T, guess.T)[0].T.ravel()
    fitted = problem.solve(unknowns)
    # A camber line may cut across a thick nose and turn far less than the blade. Then hold the edges as measured.
    lost_turning = np.sign(np.mean(start["inlet_angle"].numpy() - start["exit_angle"].numpy())) * (unknowns - fitted)
    if problem.at_sections(lost_turning)[PARAMETERS.index("inlet_angle")].mean() > STRAY_ANGLE / ANGLE_UNIT:
        problem.held[[PARAMETERS.index(name) for name in HELD]], problem.start = HOLDING, guess
        fitted = problem.solve(unknowns)
    values = fitted.reshape(len(PARAMETERS), -1) * problem.units
    rows = zip(PARAMETERS, values, problem.units[:, 0], strict=True)
    return with_blade(machine, **{name: _tidy(row, unit, precision) for name, row, unit in rows})
