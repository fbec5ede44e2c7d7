"""A surface as its distances from fixed points, which do not depend on how it is triangulated."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mfopt.proxy.cloud.simulation import Blade

PROBES, COMPONENTS = 256, 24
SCATTER = 0.08  # of the blade's size
NOISE_FLOOR = 1e-3  # of the largest variance: smaller changes of shape are not blown up to full size
NOVELTY_MARGIN = 1.25


def _corners(blade: Blade) -> Tensor:
    """(triangles, 3, 3). A lone vertex is a triangle of no size."""
    vertices = torch.tensor(blade.vertices, dtype=torch.float64)
    return vertices[:, None].expand(-1, 3, -1) if blade.triangles is None else vertices[np.array(blade.triangles)]


def _to_triangles(points: Tensor, corners: Tensor) -> Tensor:
    """The distance from each of (n, 3) points to its own of (n, 3, 3) triangles."""
    offsets, edges = points[:, None] - corners, corners.roll(-1, 1) - corners
    shares = ((offsets * edges).sum(-1) / edges.square().sum(-1).clamp(min=1e-300)).clamp(0, 1)
    to_edges = (offsets - shares[..., None] * edges).norm(dim=-1).amin(1)
    normals = torch.linalg.cross(edges[:, 0], edges[:, 1])
    above = ((torch.linalg.cross(edges, offsets) * normals[:, None]).sum(-1) > 0).all(1)
    return torch.where(above, (offsets[:, 0] * normals).sum(-1).abs() / normals.norm(dim=-1), to_edges).minimum(
        to_edges
    )


def distances(probes: Tensor, blade: Blade) -> Tensor:
    """From each of (probes, 3) to the nearest point of the surface, exactly."""
    corners, found = _corners(blade), []
    centres = corners.mean(1)
    radii = (corners - centres[:, None]).norm(dim=-1).amax(1)
    for some in probes.split(max(1, 2**21 // len(corners))):
        to_centres = torch.cdist(some - centres[0], centres - centres[0])
        nearest = to_centres.amin(1)
        probe, triangle = (to_centres - radii <= nearest[:, None]).nonzero().T
        found.append(nearest.scatter_reduce(0, probe, _to_triangles(some[probe], corners[triangle]), "amin"))
    return torch.cat(found)


def _scatter(blade: Blade) -> Tensor:
    """Random points round a blade. The nearer half is dropped, since other blades may pass through them."""
    corners = _corners(blade)
    areas = torch.linalg.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).norm(dim=-1)
    on_surface = corners[(areas + 1e-300).multinomial(2 * PROBES, replacement=True)].mean(1)
    points = on_surface + SCATTER * np.linalg.norm(np.ptp(blade.vertices, axis=0)) * torch.randn_like(on_surface)
    return points[distances(points, blade).argsort()[PROBES:]]


class ProbeEmbedding(nn.Module):
    """Whitened principal components of the distances, and how far a blade lies from those that gave them."""

    probes: Tensor
    mean: Tensor
    whitening: Tensor
    """(PROBES, PROBES), by falling variance."""
    reach: Tensor

    def __init__(self) -> None:
        super().__init__()
        shapes = {"probes": (PROBES, 3), "mean": (PROBES,), "whitening": (PROBES, PROBES), "reach": ()}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def fit(self, blades: Sequence[Blade]) -> Tensor:
        """Returns what `forward` gives for each blade."""
        self.probes = _scatter(blades[0])
        table = torch.stack([distances(self.probes, blade) for blade in blades])
        different = table.unique(dim=0)
        self.mean, count = different.mean(0), len(different)
        variances, axes = torch.linalg.eigh(different.T.cov(correction=0))
        self.whitening = (axes / (variances + NOISE_FLOOR * variances[-1] + 1e-300).sqrt()).flip(1)
        # The size that each blade would have if it had been left out, by the Sherman-Morrison formula.
        leverage = ((different - self.mean) @ self.whitening).square().sum(1) / count
        left_out = count * leverage / (1 - 1 / count - leverage).clamp(min=1e-12)
        self.reach = NOVELTY_MARGIN * left_out.quantile(0.95).sqrt()
        return ((table - self.mean) @ self.whitening).float()

    def forward(self, blade: Blade) -> Tensor:
        """(PROBES,), of which the first COMPONENTS are the embedding."""
        return ((distances(self.probes, blade) - self.mean) @ self.whitening).float()

    def novelty(self, blade: Blade) -> float:
        """Its Mahalanobis distance from the training blades. Above 1 it is well beyond theirs from each other."""
        return float(self(blade).norm() / self.reach)
