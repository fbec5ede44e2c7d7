"""From a baseline and offsets to the points of a blade's surface, in batches and differentiably."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

from mfopt.errors import MfoptError
from mfopt.geometry import section
from mfopt.geometry.channel import Channel
from mfopt.geometry.ends import fillet_thickening, gap_height
from mfopt.geometry.flow_path import holds_radii
from mfopt.geometry.interpolate import linear
from mfopt.geometry.settings import Machine, Parameter
from mfopt.geometry.spanwise import Array, spline

Offsets = Mapping[str, Tensor]
"""For each varied parameter, (..., points) offsets at evenly spaced spans; leading axes are the batch.

`blades`, (..., 1), is an offset from the number of blades. It leaves the shape alone.
"""

Pair = tuple[Tensor, Tensor]

PARAMETERS: tuple[str, ...] = get_args(Parameter)
LARGEST_GAP = 0.1  # of the span


def offsets_of(design: Mapping[str, Any]) -> dict[str, Tensor]:
    """From lists or arrays."""
    return {name: torch.tensor(values, dtype=torch.float64) for name, values in design.items()}


def resample_table(table: Array, sections: int, loop_points: int) -> Array:
    """One table of a residual at a blade's (sections, loop_points)."""
    given, wanted = ((1 - np.cos(np.linspace(0, np.pi, count))) / 2 for count in (len(table), sections))
    rows = CubicSpline(given, table)(wanted)
    closed = np.column_stack([rows, rows[:, 0]])
    around = CubicSpline(np.linspace(0, 1, closed.shape[1]), closed, axis=1, bc_type="periodic")
    return around(np.arange(loop_points) / loop_points)


class Blade:
    """A machine's blade and the designs around it, as `sections` loops of `loop_points` points."""

    differentiable = True

    def __init__(self, machine: Machine, sections: int = 25, loop_points: int = 128) -> None:
        self.machine, self.settings = machine, machine.blade
        self.channel = Channel(machine.hub, machine.casing)
        self.shape = (sections, loop_points, 3)
        # Dense at the walls, for fillets.
        self.spans = (1 - torch.linspace(0, torch.pi, sections, dtype=torch.float64).cos()) / 2
        self._span_values = self.spans.numpy()  # for SciPy; no tensor may be read while torch.func differentiates
        self._bases: dict[int, Array] = {}
        self._length, self._conformal = self.channel.distances(self.spans)
        position = torch.tensor([self.settings.position], dtype=torch.float64)
        self._stack_length = linear(position, self.channel.u, self._length)
        self._stack_radius = self.channel.meridional(position, self.spans)[:, 1:]
        self._baseline = {
            name: torch.from_numpy(spline(value, self._span_values))
            for name in PARAMETERS
            if (value := getattr(self.settings, name)) is not None
        }
        height = self.channel.height(position)
        for name in ("hub_gap", "tip_gap"):
            if (gap := getattr(self.settings, name)) and gap.height > LARGEST_GAP * height:
                raise MfoptError(f"{name} is {gap.height:g} m, over a tenth of the span; lengths are in metres")
        self._fillets = (
            fillet_thickening(self.spans * height, self.settings.hub_fillet)
            + fillet_thickening((1 - self.spans) * height, self.settings.tip_fillet)
        )[:, None]
        residual = self.settings.residual
        self._residual = residual and [
            torch.from_numpy(resample_table(np.array(table), sections, loop_points))
            for table in (residual.along, residual.across)
        ]
        self._holds_radii = holds_radii(machine)
        if self._holds_radii:
            u = self.sections(self.parameters({}))[0]
            self._baseline_edges = self._measure_edges(u)
            radii = self.channel.meridional(u[:, [0, loop_points // 2]], self.spans[:, None])[..., 1].mean(0)
            # The edge that `chord` leaves in position: a rotor's outer one, or a stator's inner one, next to the rotor.
            self._anchors_trailing_edge = bool(radii[1] > radii[0]) == bool(machine.rpm)

    def at(self, offsets: Offsets) -> tuple["Blade", Offsets]:
        """One design, as a blade in that design's own channel and the offsets from it."""
        return self, offsets

    def parameters(self, offsets: Offsets) -> dict[str, Tensor]:
        """Every parameter at every section, (..., sections).

        Where the row holds its radii, `chord`, `sweep` and `lean` include the changes that keep its edges in position.
        """
        values = self._add_offsets(offsets)
        return self._hold_edges(values) if self._holds_radii and offsets else values

    def _add_offsets(self, offsets: Offsets) -> dict[str, Tensor]:
        values = {"stagger": torch.zeros_like(self.spans)} | self._baseline
        for name, offset in offsets.items():
            if name == "blades":  # It still gives the batch its axes.
                values["chord"] = values["chord"] + torch.zeros_like(offset)
                continue
            if (count := offset.shape[-1]) not in self._bases:
                self._bases[count] = np.array([spline(list(unit), self._span_values) for unit in np.eye(count)])
            values[name] = values[name] + offset @ torch.from_numpy(self._bases[count])
        if self.settings.stagger is None:
            values["stagger"] = values["stagger"] + (values["inlet_angle"] + values["exit_angle"]) / 2
        return values

    def _measure_edges(self, u: Tensor) -> Pair:
        """Meridional distance [m] of each section's first and last point, (..., sections), from u round the loops."""
        leading, trailing = linear(torch.stack([u.amin(-1), u.amax(-1)], -1), self.channel.u, self._length).unbind(-1)
        return leading, trailing

    def _move_edges(self, values: Mapping[str, Tensor], leading: Tensor, trailing: Tensor) -> dict[str, Tensor]:
        """`values` with the two ends of the chord line moved downstream by `leading` and `trailing` [m]."""
        chord = values["chord"] + (trailing - leading) / values["stagger"].deg2rad().cos()
        sweep = values["sweep"] + leading + self.settings.stacking * (trailing - leading)
        return {**values, "chord": chord, "sweep": sweep}

    def _hold_edges(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """`values` with the edges at the baseline's meridional positions, except as `chord` and `sweep` move them."""
        baseline = self._add_offsets({})
        stagger, baseline_cos = values["stagger"].deg2rad(), baseline["stagger"].deg2rad().cos()
        growth, shift = (values["chord"] - baseline["chord"]) * baseline_cos, values["sweep"] - baseline["sweep"]
        anchor_shift = torch.zeros_like(shift) if self.machine.rpm else shift
        leading, trailing = (
            (shift - growth, anchor_shift) if self._anchors_trailing_edge else (anchor_shift, shift + growth)
        )
        restaggered = {"chord": baseline["chord"] * (baseline_cos / stagger.cos()), "sweep": baseline["sweep"]}
        held = self._move_edges({**values, **restaggered}, leading, trailing)

        # The stacking point slides along the chord line, so that the anchored edge keeps its theta.
        stack = torch.stack(torch.broadcast_tensors(baseline["sweep"] + anchor_shift, held["sweep"]), -1)
        slide = linear(self._stack_length + stack, self._length, self._conformal).diff()[..., 0]
        held["lean"] = values["lean"] + self._stack_radius[:, 0] * slide * stagger.tan()

        # An oblique edge extends past the chord line's end, by a length that depends on its angle and thickness.
        measured = self._measure_edges(self.sections(held)[0])
        errors = (
            (original + movement - actual).nan_to_num()
            for original, movement, actual in zip(self._baseline_edges, (leading, trailing), measured, strict=True)
        )
        return self._move_edges(held, *errors)

    def _outline(self, values: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, dict[str, Tensor], Pair]:
        """x and y over chord in the chord's frame, the parameters as (..., sections, 1), and the edges' slopes."""
        value = dict(zip(values, torch.broadcast_tensors(*(each[..., None] for each in values.values())), strict=True))
        chord, stagger = value["chord"], value["stagger"].deg2rad()
        slopes = (value["inlet_angle"].deg2rad() - stagger).tan(), (value["exit_angle"].deg2rad() - stagger).tan()
        x, y = section.outline(
            self.shape[1],
            slopes,
            value["camber_shape"],
            value["thickness"] / chord,
            value["thickness_position"],
            (value["leading_edge_radius"] / chord, value["trailing_edge_radius"] / chord),
        )
        return x, y, value, slopes

    def _add_residual(self, x: Tensor, y: Tensor, value: Mapping[str, Tensor], slopes: Pair) -> Pair:
        """It turns with the camber line, so an edge keeps its shape when its angle changes."""
        if not self._residual:
            return x, y
        along, across = self._residual
        angle = section.camber(section.loop_stations(self.shape[1])[0], *slopes, value["camber_shape"])[1].atan()
        return x + along * angle.cos() - across * angle.sin(), y + along * angle.sin() + across * angle.cos()

    def profiles(self, values: Mapping[str, Tensor], residual: bool = True) -> Pair:
        """x and y (..., sections, loop_points) [m] in each chord's frame, from `parameters`; with no fillets."""
        x, y, value, slopes = self._outline(values)
        if residual:
            x, y = self._add_residual(x, y, value, slopes)
        return x * value["chord"], y * value["chord"]

    def sections(self, values: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """u and theta (..., sections, loop_points) on the stream surfaces, from `parameters`; gaps not yet cut."""
        x, y, value, slopes = self._outline(values)
        normal_x, normal_y = section.outward_normals(x, y)
        outwards = self._fillets / value["chord"]
        return self._wrap(x + outwards * normal_x, y + outwards * normal_y, value, slopes)

    def _wrap(self, x: Tensor, y: Tensor, value: Mapping[str, Tensor], slopes: Pair) -> Pair:
        """Lay outlines on their stream surfaces, through the conformal plane so that angles are kept."""
        stagger, stacking = value["stagger"].deg2rad(), self.settings.stacking
        cos, sin = stagger.cos(), stagger.sin()
        extent = value["chord"] * cos
        start = self._stack_length + value["sweep"] - stacking * extent
        ends = torch.cat([start, start + stacking * extent, start + extent], -1)
        leading, stack, trailing = linear(ends, self._length, self._conformal).split(1, -1)
        scale = (trailing - leading) / cos

        # On a line of constant angle, length grows with radius: this keeps thickness in metres on a radial blade.
        stations = section.loop_stations(self.shape[1])[0]
        on_chord = leading + (trailing - leading) * stations
        radius = linear(on_chord, (self._conformal[:, 1:] + self._conformal[:, :-1]) / 2, self._radii())
        half = (y - y.flip(-1).roll(1, -1)) / 2
        y = y + half * (value["chord"] / (scale * radius) - 1)
        x, y = self._add_residual(x, y, value, slopes)

        conformal = leading + scale * (x * cos - y * sin)
        theta = scale * (x * sin + y * cos) - (stack - leading) * sin / cos + value["lean"] / self._stack_radius
        return linear(conformal, self._conformal, self.channel.u), theta

    def _radii(self) -> Tensor:
        return self._length.diff() / self._conformal.diff()

    def passage_points(self, offsets: Offsets) -> Tensor:
        """(..., sections, loop_points, 3) u, span and theta of the surface, with its gaps."""
        u, theta = self.sections(self.parameters(offsets))
        first, last = u.amin(-1, keepdim=True), u.amax(-1, keepdim=True)
        fraction, span = (u - first) / (last - first), self.spans[:, None]
        # A gap pushes the sections of its half of the span away from the wall.
        hub, tip = (
            gap_height(gap, fraction[..., [end], :]) / self.channel.height(u[..., [end], :])
            for gap, end in ((self.settings.hub_gap, 0), (self.settings.tip_gap, -1))
        )
        span = span + hub * (1 - 2 * span).clamp(min=0) - tip * (2 * span - 1).clamp(min=0)
        span = span.expand_as(u)
        u, theta = linear(span.mT, self.spans, torch.stack([u, theta]).mT).mT
        return torch.stack([u, span, theta], -1)

    def points(self, offsets: Offsets) -> Tensor:
        """(..., sections, loop_points, 3) x, y, z of the surface [m]."""
        return self.channel.to_cartesian(self.passage_points(offsets))
