"""Blades drawn with NumPy alone, unlike any that mfopt's parameters give, and files of them in many forms."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import cumulative_trapezoid


@dataclass(frozen=True)
class Drawn:
    """Angles [deg] are pairs for hub and casing. Points are x, r, theta."""

    kind: str
    blades: int
    rpm: float
    inlet: tuple
    exit: tuple
    thickness: float
    """Over the meridional chord."""
    path: str = "axial"
    tail: str = "round"
    bow: float = 0.0

    def meridional(self, m, span):
        """x and r at `m`, which is 0 at the leading edge and 1 at the trailing edge."""
        if self.path == "axial":
            hub, casing = 0.2 + 0.004 * np.tanh(2 * m - 1), 0.28 - 0.002 * np.tanh(2 * m - 1)
            return 0.1 + 0.04 * (m + 0.1 * span * (0.5 - m) * np.exp(-((m - 0.5) ** 2))), hub + span * (casing - hub)
        if self.path == "diffuser":
            return 0.014 * (1 - span) + 0 * m, 0.23 + 0.055 * m
        if self.path == "nozzle":
            return 0.014 * span + 0 * m, 0.285 - 0.055 * m
        m = 1 - m if self.path == "inward" else m
        bend, width, rise = np.pi / 2 * np.clip(m, 0, 1), 0.06 - 0.012 * span, 0.09 - 0.04 * span
        x = width * (np.sin(bend) + np.pi / 2 * np.minimum(m, 0))
        r = 0.12 + rise * (np.pi / 2 * np.maximum(m - 1, 0) - np.cos(bend))
        return -x if self.path == "inward" else x, r

    def wall(self, span, start=-1.0, end=2.2):
        if self.path != "axial":
            start, end = (-0.4, 1.35) if self.path == "outward" else (-0.35, 1.4)
        return np.column_stack(self.meridional(np.linspace(start, end, 120), span))

    def section(self, span, count=60):
        """A loop that starts at the leading edge, with `count` points a side."""
        m = np.linspace(-0.3, 1.3, 3201)
        x, r = self.meridional(m, span)
        length = np.append(0, np.hypot(np.diff(x), np.diff(r)).cumsum())
        first, last = (each[0] + span * (each[1] - each[0]) for each in (self.inlet, self.exit))
        angle = np.radians(first + (last - first) * np.clip(m, 0, 1))
        theta = cumulative_trapezoid(np.tan(angle) / r, length, initial=0)
        theta += self.bow * span * (1 - span) - np.interp(0.5, m, theta)
        along = cumulative_trapezoid(1 / np.cos(angle), length, initial=0)
        ends = np.interp([0, 1], m, along)

        s = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        shape = {"round": np.sqrt(1 - s) * (1 - 0.75 * s), "sharp": 1 - s}.get(self.tail, 1 - 0.85 * s)
        half = np.sqrt(s) * shape
        half *= self.thickness * np.ptp(np.interp([0, 1], m, length)) / 2 / half.max() * (1 - 0.2 * span)
        at = np.interp(ends[0] + s * (ends[1] - ends[0]), along, m)
        beta, middle, radius, place = (np.interp(at, m, each) for each in (angle, theta, r, length))
        sides = []
        for side in (half, -half):
            # A trimmed blade's thickness is tangential, so that it ends in a face across the channel.
            back, across = (0, 1 / np.cos(beta)) if self.tail == "trimmed" else (np.sin(beta), np.cos(beta))
            point = self.meridional(np.interp(place - side * back, length, m), span)
            sides.append(np.column_stack([*point, middle + side * across / radius]))
        return np.vstack([sides[0], sides[1][:0:-1]])

    def mirrored(self):
        return replace(self, rpm=-self.rpm, inlet=tuple(-np.array(self.inlet)), exit=tuple(-np.array(self.exit)))


ROWS = {
    "compressor rotor": Drawn("compressor", 36, 9000, (-48, -60), (-22, -48), 0.08),
    "compressor stator": Drawn("compressor", 48, 0, (46, 40), (8, 4), 0.08, bow=0.08),
    "turbine stator": Drawn("turbine", 36, 0, (0, 0), (68, 64), 0.22),
    "turbine rotor": Drawn("turbine", 50, 6000, (42, 15), (-58, -65), 0.2),
    "impeller": Drawn("compressor", 15, 25000, (-38, -58), (-35, -35), 0.03, "outward", "trimmed"),
    "radial turbine": Drawn("turbine", 13, 20000, (0, 0), (-40, -58), 0.04, "inward"),
}
RADIAL_STATORS = {
    "diffuser": Drawn("compressor", 24, 0, (62, 62), (54, 54), 0.06, "diffuser"),
    "nozzle": Drawn("turbine", 20, 0, (45, 45), (70, 70), 0.15, "nozzle"),
}


def cartesian(points, axis="x"):
    """The file's x, y, z of points x, r, theta, or of a wall's x, r."""
    x, r, theta = np.pad(points, ((0, 0), (0, 3 - points.shape[1]))).T
    return np.roll(np.column_stack([x, r * np.cos(theta), r * np.sin(theta)]), "xyz".index(axis), axis=1)


def lines(points, delimiter=" "):
    return "".join(delimiter.join(f"{value:.8f}" for value in row) + "\n" for row in points)


def write_turbogrid(folder, row, sections=None, walls=None, axis="z", units="mm", extra=""):
    """Returns the .inf file."""
    scale = {"m": 1, "cm": 100, "mm": 1000, "in": 1 / 0.0254}[units]
    sections = [row.section(span) for span in np.linspace(0, 1, 5)] if sections is None else sections
    blocks = (f"# Profile {index}\n{lines(scale * cartesian(loop, axis))}" for index, loop in enumerate(sections, 1))
    (folder / "profile.curve").write_text("".join(blocks))
    for name, wall in zip(("hub", "shroud"), walls or (row.wall(0), row.wall(1)), strict=True):
        (folder / f"{name}.curve").write_text(lines(scale * cartesian(wall, axis)))
    (folder / "row.inf").write_text(
        f"Axis of Rotation: {axis.upper()}\nNumber of Blade Sets: {row.blades}\nGeometry Units: {units.upper()}\n"
        f"{extra}Hub Data File: hub.curve\nShroud Data File: shroud.curve\nProfile Data File: profile.curve\n"
    )
    return folder / "row.inf"
