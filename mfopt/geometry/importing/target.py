"""The outlines that a blade is fitted to, in the conformal plane of each of its sections."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.interpolate import CubicSpline

from mfopt.geometry.blade import Blade
from mfopt.geometry.importing import outline
from mfopt.geometry.importing.loft import Loft
from mfopt.geometry.interpolate import linear
from mfopt.geometry.spanwise import Array

REFINEMENT = 8


class Target:
    """A loft cut at `spans`."""

    def __init__(self, loft: Loft, spans: Array) -> None:
        self.channel, self.spans = loft.channel, spans
        self.outlines = loft.outlines(spans)
        self._phases = [outline.phases(each) for each in self.outlines]
        self._length, self._conformal = self.channel.distances(torch.tensor(spans))

    def length(self, points: Array) -> Array:
        """Meridional distance from the inlet [m] of (sections, n) points."""
        return linear(torch.tensor(points.real), self._conformal, self._length).numpy()

    def radius(self, points: Array) -> Array:
        """Radius [m] of (sections, n) points: what turns distances in the plane into metres."""
        return (self.length(points + 1e-6) - self.length(points - 1e-6)) / 2e-6

    def u(self, points: Array) -> Array:
        """u of (sections, n) points."""
        return linear(torch.tensor(points.real), self._conformal, self.channel.u).numpy()

    def model(self, blade: Blade, values: Mapping[str, torch.Tensor] | None = None) -> Array:
        """A blade's own outlines, (..., sections, loop_points), at its baseline or at `values`."""
        u, theta = blade.sections(values or blade.parameters({}))
        return linear(u, self.channel.u, self._conformal).numpy() + 1j * theta.numpy()

    def match(self, model: Array) -> tuple[Array, Array]:
        """The target's point for each point of a model's outlines, and its unit tangent there."""
        count = model.shape[1]
        curve = CubicSpline(np.arange(count + 1), np.column_stack([model, model[:, 0]]), axis=1, bc_type="periodic")
        wanted = [outline.phases(each)[::REFINEMENT] for each in curve(np.arange(0, count, 1 / REFINEMENT))]
        behind, points, ahead = (
            np.array([*map(outline.at_phases, np.add(wanted, shift), self._phases, self.outlines)])
            for shift in (-2e-4, 0, 2e-4)
        )
        return points, np.exp(1j * np.angle(ahead - behind))
