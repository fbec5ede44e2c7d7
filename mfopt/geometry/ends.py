"""Where the blade meets an end wall: fillets and gaps."""

import math

import torch
from torch import Tensor

from mfopt.geometry.settings import Gap

# A fillet that met the wall at a tangent would give flat cells, so it runs straight from this angle on.
FILLET_RUN_OUT = math.radians(30)


def fillet_thickening(distance: Tensor, radius: float) -> Tensor:
    """How far a fillet stands out from the blade [m], `distance` [m] from the wall."""
    run_out = radius * (1 - math.cos(FILLET_RUN_OUT))
    below_centre = radius - distance.clamp(run_out, radius)
    arc = radius - (radius**2 - below_centre**2).sqrt()
    return arc + (run_out - distance).clamp(min=0) / math.tan(FILLET_RUN_OUT)


def gap_height(gap: Gap | None, chord_fraction: Tensor) -> Tensor:
    """The clearance [m] at each fraction of the meridional chord. A part gap opens over 2% of it."""
    if gap is None:
        return torch.zeros_like(chord_fraction)
    return gap.height * ((chord_fraction - gap.start) / 0.02 + 1).clamp(0, 1)
