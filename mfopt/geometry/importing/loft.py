"""The surface through a file's sections, cut again along a channel's stream surfaces."""

import numpy as np
import torch
from scipy.interpolate import CubicSpline

from mfopt.errors import MfoptError
from mfopt.geometry.channel import Channel
from mfopt.geometry.formats.contents import SAME_LENGTH, UNSUPPORTED
from mfopt.geometry.importing import outline
from mfopt.geometry.interpolate import linear
from mfopt.geometry.spanwise import Array

SIDE_POINTS = 1024
SAME_SPAN = 1e-5
SLICES = 128


class SeveralBlades(MfoptError):
    """The sections belong to more than one blade."""


def conformal(channel: Channel, spans: Array, u: Array) -> Array:
    """Conformal distance at (spans, n) values of u."""
    return linear(torch.tensor(u), channel.u, channel.distances(torch.tensor(spans))[1]).numpy()


def passage(channel: Channel, points: Array) -> Array:
    """u, span and theta of (n, 3) points x, r, theta."""
    flat = torch.tensor(points * [1, 1, 0])
    return np.column_stack([channel.to_passage(flat).numpy()[:, :2], points[:, 2]])


def _resampled(channel: Channel, loop: Array) -> Array:
    """u, span and theta of a section at fixed phases."""
    metres = np.array([1, 1, loop[:, 1].mean()])
    points = passage(channel, outline.refined(loop * metres) / metres)
    plane = conformal(channel, points[:, 1].mean()[None].clip(0, 1), points[None, :, 0])[0] + 1j * points[:, 2]
    if outline.area(plane) < 0:
        points, plane = points[::-1], plane[::-1]
    side = (1 - np.cos(np.pi * np.arange(SIDE_POINTS) / SIDE_POINTS)) / 4
    known = outline.phases(plane)
    return np.column_stack([outline.at_phases(np.append(side, side + 0.5), known, each) for each in points.T])


def _refuse_second_blades(channel: Channel, loops: Array) -> None:
    """Sorted by span, the sections of two blades jump to and fro."""
    edges = loops[:, ::SIDE_POINTS]
    plane = conformal(channel, np.array([0.5]), edges[None, ..., 0].reshape(1, -1)).reshape(-1, 2) + 1j * edges[..., 2]
    jumps = np.diff(plane, axis=0) / np.abs(np.diff(plane)).max()
    sudden = np.abs(jumps).max(1) > 0.08 + 10 * np.diff(loops[..., 1].mean(1))
    if sudden.any() or ((jumps[1:] * jumps[:-1].conj()).real < -(0.3**2)).sum(0).max(initial=0) > 1:
        raise SeveralBlades(f"the sections belong to more than one blade: {UNSUPPORTED}")


def select_main_blade(channel: Channel, sections: list[Array]) -> list[Array]:
    """Return the sections of the longest blade, where a file lists one blade after another, each along its span."""
    coordinates = [passage(channel, loop) for loop in sections]
    steps = np.diff([each[:, 1].mean() for each in coordinates])
    blades = np.split(np.arange(len(sections)), np.flatnonzero(steps * np.median(steps) < 0) + 1)
    if len(blades) == 1 or min(map(len, blades)) < 2:
        raise MfoptError("the sections belong to more than one blade; list each blade's together, from hub to casing")
    lengths = np.array([np.mean([np.ptp(coordinates[index][:, 0]) for index in blade]) for blade in blades])
    return [sections[index] for index in blades[(lengths >= (1 - SAME_LENGTH) * lengths.max()).argmax()]]


class Loft:
    """A spline surface through sections, each (n, 3) points x, r, theta, in any order and either direction."""

    def __init__(self, channel: Channel, sections: list[Array]) -> None:
        self.channel = channel
        loops = np.array([_resampled(channel, loop) for loop in sections])
        loops = loops[loops[..., 1].mean(1).argsort()]
        _refuse_second_blades(channel, loops)
        self.loops = loops[np.append(True, np.diff(loops[..., 1].mean(1)) > SAME_SPAN)]
        """u, span and theta of the file's sections from hub to casing, (sections, points, 3)."""
        spans = self.loops[..., 1].mean(1)
        if len(spans) < 2:
            raise MfoptError("all sections lie at one span; check the axis")
        between = np.linspace(spans[:-1], spans[1:], -(-SLICES // len(spans)), endpoint=False).T
        self._dense = torch.tensor(CubicSpline(spans, self.loops)(np.append(between, spans[-1]))).permute(2, 1, 0)
        # Where sections touch, as at a part gap, the spline may dip.
        rising = self._dense[1].cummax(-1).values
        self._spans = rising + 1e-12 * torch.arange(rising.shape[-1])
        if (rising - self._dense[1]).max() > 0.02:
            raise MfoptError("the sections cross each other; check the axis")

    def cut(self, spans: Array) -> tuple[Array, Array]:
        """u and theta, (spans, points). Beyond the end sections the blade runs straight on."""
        u, theta = linear(torch.tensor(spans), self._spans, self._dense[::2]).mT.numpy()
        return u, theta

    def outlines(self, spans: Array) -> Array:
        """Planar outlines, (spans, points)."""
        u, theta = self.cut(spans)
        return conformal(self.channel, spans, u) + 1j * theta
