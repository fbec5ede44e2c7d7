"""A grid in SU2's native format.

The passage is cut at mid-pitch and its halves are joined round the blade. Wake and tip gap are then interior, where
SU2's implicit scheme couples their thin cells; it does not across a periodic boundary.
"""

from pathlib import Path

import numpy as np

from mfopt.cfd.grid import Grid, cartesian

HEXAHEDRON, QUADRILATERAL = 12, 9
INLET, BLADE, TURNING, STILL, PERIODIC = "inlet", "blade", "turning_walls", "still_walls", ("periodic_a", "periodic_b")


def outlet_ring(index: int) -> str:
    """The marker of one ring of the outlet."""
    return f"outlet_{index}"


def _quads(numbers: np.ndarray) -> np.ndarray:
    """(a - 1, b - 1, 4) faces of (a, b) nodes."""
    return np.stack([numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]], -1)


def _touched(faces: np.ndarray) -> np.ndarray:
    """The nodes, (a + 1, b + 1), of the faces that are True."""
    padded = np.pad(faces, 1)
    return padded[:-1, :-1] | padded[1:, :-1] | padded[1:, 1:] | padded[:-1, 1:]


class Mesh:
    """Numbers a grid's nodes for SU2. States are density, pressure and axial, radial and tangential velocity."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        ni, nj, nk = grid.shape
        middle = nk // 2
        self.pitch = float(grid.nodes[0, 0, -1, 2] - grid.nodes[0, 0, 0, 2])
        source = np.arange((ni + 1) * (nj + 1) * (nk + 1)).reshape(ni + 1, nj + 1, nk + 1)
        # The far half moves back a pitch. Its last nodes are the near half's first, wherever no blade is between.
        near, far = source[..., : middle + 1], source[..., middle:] + source.size
        far[..., -1] = np.where(_touched(~grid.solid), near[..., 0], far[..., -1])
        used, numbers = np.unique(np.concatenate([far, near], axis=2), return_inverse=True)
        self._far, self._near = np.split(numbers.reshape(ni + 1, nj + 1, -1), [far.shape[2]], axis=2)
        self._source = used % source.size
        self.nodes = self.from_grid(grid.nodes) - np.outer(used >= source.size, [0, 0, self.pitch])
        """x, r, theta, (points, 3)."""

    def from_grid(self, values: np.ndarray) -> np.ndarray:
        """Values at the grid's nodes, which must not depend on theta, in SU2's order."""
        return values.reshape(-1, *values.shape[3:])[self._source]

    def to_grid(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `from_grid`."""
        return values[np.concatenate([self._near, self._far[..., 1:]], axis=2)]

    def markers(self) -> dict[str, np.ndarray]:
        """The faces, (n, 4), of each boundary that the grid has."""

        def both(*where: int | slice) -> np.ndarray:
            return np.concatenate([_quads(half[where]) for half in (self._far, self._near)], axis=1)

        walls = np.concatenate([both(slice(None), 0), both(slice(None), -1)])
        # SU2 holds every node of a still face still, so the turning part reaches one face beyond the blade.
        turning = np.concatenate([np.convolve(each, [1, 1, 1], "same") > 0 for each in self.grid.turning_walls()])
        sides = _quads(self._near[..., 0]), _quads(self._far[..., -1])
        markers = {
            INLET: both(0),
            BLADE: np.concatenate([side[self.grid.solid] for side in sides]),
            TURNING: walls[turning],
            STILL: walls[~turning],
            PERIODIC[0]: _quads(self._far[..., 0]),
            PERIODIC[1]: _quads(self._near[..., -1]),
        } | {outlet_ring(index): ring for index, ring in enumerate(both(-1))}
        return {name: faces.reshape(-1, 4) for name, faces in markers.items() if faces.size}

    def write(self, path: Path) -> None:
        """Write a .su2 file."""
        halves = [
            np.stack([_quads(half[..., k]) for k in range(half.shape[2])], axis=2) for half in (self._far, self._near)
        ]
        cells = np.concatenate([np.concatenate([q[:, :, :-1], q[:, :, 1:]], -1).reshape(-1, 8) for q in halves])
        markers = self.markers()
        with path.open("w", encoding="ascii") as file:
            file.write(f"NDIME= 3\nNELEM= {len(cells)}\n")
            np.savetxt(file, cells, fmt=f"{HEXAHEDRON}" + 8 * " %d")
            file.write(f"NPOIN= {len(self.nodes)}\n")
            np.savetxt(file, cartesian(self.nodes), fmt="%.16e")
            file.write(f"NMARK= {len(markers)}\n")
            for name, faces in markers.items():
                file.write(f"MARKER_TAG= {name}\nMARKER_ELEMS= {len(faces)}\n")
                np.savetxt(file, faces, fmt=f"{QUADRILATERAL}" + 4 * " %d")
