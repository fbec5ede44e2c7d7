"""How far a file's blade lies from the surface that a machine builds."""

import numpy as np
import pyvista as pv
import torch

from mfopt.geometry.blade import Blade
from mfopt.geometry.importing.loft import Loft, passage
from mfopt.geometry.interpolate import linear
from mfopt.geometry.spanwise import Array
from mfopt.geometry.surface import triangulate

ON_THE_END = 1e-4  # of span


def fit_error(blade: Blade, loft: Loft, sections: list[Array]) -> float:
    """The largest distance to the blade's triangulated sides, over the chord at that span.

    It is taken over the sections' own points, and over cuts through their loft, which cover for sections that lie
    outside the walls. Points beyond the walls or in a gap are left out.
    """
    surface = blade.passage_points({})
    lowest, highest = float(surface[0, :, 1].max()), float(surface[-1, :, 1].min())
    spans = np.linspace(lowest, highest, 5)
    u, theta = loft.cut(spans)
    cuts = np.stack([u, np.broadcast_to(spans[:, None], u.shape), theta], -1)[:, ::4].reshape(-1, 3)
    points = np.vstack([cuts, passage(blade.channel, np.vstack(sections))])
    inside = torch.tensor(points[(points[:, 1] > lowest - ON_THE_END) & (points[:, 1] < highest + ON_THE_END)])

    # VTK's tolerances are absolute, so work in chords, near the origin.
    chord = blade.parameters({})["chord"]
    built = blade.channel.to_cartesian(surface)
    centre, unit = built.mean((0, 1)), chord.mean()
    closed = triangulate(((built - centre) / unit).numpy())
    sides = pv.PolyData.from_regular_faces(closed.points, closed.regular_faces[: 2 * built[1:, :, 0].numel()])
    probes = pv.PolyData(((blade.channel.to_cartesian(inside) - centre) / unit).numpy())
    distance = np.abs(probes.compute_implicit_distance(sides)["implicit_distance"])
    return float((distance * (unit / linear(inside[:, 1], blade.spans, chord)).numpy()).max())
