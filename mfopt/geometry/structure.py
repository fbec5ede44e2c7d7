"""A blade's thickness, section area and centrifugal root stress, in batches and differentiably.

They are those of the aerofoil alone, on its stream surfaces: fillets and shrouds are left out.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from mfopt.geometry.blade import Blade, Offsets
from mfopt.geometry.ends import gap_height
from mfopt.geometry.settings import Machine

SECTIONS, LOOP_POINTS = 13, 96
STRESS_LOOP_POINTS = 32  # Stress goes with ratios of areas, in which the error of few points cancels.


def _sides(loop: Tensor) -> tuple[Tensor, Tensor]:
    """Points that face each other across the camber line, from the leading to the trailing edge."""
    half = loop.shape[-1] // 2 + 1
    return loop[..., :half], loop.flip(-1).roll(1, -1)[..., :half]


def _widest(x: Tensor, y: Tensor) -> Tensor:
    return (torch.sub(*_sides(x)) ** 2 + torch.sub(*_sides(y)) ** 2).amax(-1).sqrt()


def _strip_centres(loop: Tensor) -> Tensor:
    both = torch.add(*_sides(loop))
    return (both[..., 1:] + both[..., :-1]) / 4


def _strips(blade: Blade, values: Mapping[str, Tensor]) -> Tensor:
    """The areas of the quadrilaterals that make up each section, (..., sections, strips) [m2]."""
    sides = map(_sides, blade.profiles(values))
    (x_one, x_other), (y_one, y_other) = (
        (upper[..., 1:] - lower[..., :-1], upper[..., :-1] - lower[..., 1:]) for upper, lower in sides
    )
    return (x_one * y_other - y_one * x_other) / 2


class Structure:
    """Of a machine's blade and the designs around it, at `spans`."""

    def __init__(self, machine: Machine) -> None:
        self._blade, self._sketch = (Blade(machine, SECTIONS, count) for count in (LOOP_POINTS, STRESS_LOOP_POINTS))
        self.spans = self._blade.spans

    def max_thickness(self, offsets: Offsets) -> Tensor:
        """(..., sections) [m]. It is the parameter `thickness`, and whatever a residual adds to that."""
        values = self._blade.parameters(offsets)
        thickness = torch.broadcast_tensors(*values.values())[list(values).index("thickness")]
        if self._blade.settings.residual is None:
            return thickness
        real, smooth = (_widest(*self._blade.profiles(values, residual)) for residual in (True, False))
        return thickness + real - smooth

    def section_area(self, offsets: Offsets) -> Tensor:
        """(..., sections) [m2]."""
        return _strips(self._blade, self._blade.parameters(offsets)).sum(-1)

    def root_stress(self, offsets: Offsets, density: float, omega: float) -> Tensor:
        """(...) [Pa]: the blade's pull, density x omega^2 x the integral of r dV, over its hub section's area."""
        blade, values = self._sketch, self._sketch.parameters(offsets)
        strips, u = _strips(blade, values), _strip_centres(blade.sections(values)[0])
        radius, depth = blade.channel.radius_and_depth(u, self.spans[:, None])
        moments = strips * radius * depth
        tip = u[..., -1, :]
        fraction = (tip - tip[..., :1]) / (tip[..., -1:] - tip[..., :1])
        in_gap = moments[..., -1, :] * gap_height(blade.settings.tip_gap, fraction) / blade.channel.height(tip)
        moment = torch.trapezoid(moments.sum(-1), self.spans) - in_gap.sum(-1)
        return density * omega**2 * moment / strips[..., 0, :].sum(-1)
