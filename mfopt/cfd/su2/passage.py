"""One passage's flow in SU2's files: set it, run SU2 on it, and read it back."""

import logging
import subprocess
from pathlib import Path

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import Grid, averaged, cartesian
from mfopt.cfd.su2 import config
from mfopt.cfd.su2.layers import Layered, viscous_length
from mfopt.cfd.su2.mesh import Mesh
from mfopt.cfd.su2.restart import read_restart, write_restart
from mfopt.flow.field import FlowField, Plane, to_cartesian

log = logging.getLogger(__name__)

LOG = "su2.log"
BOUNDARY_LAYER = 300  # its thickness in a first guess, in viscous lengths


class Stopped(Exception):
    """SU2 gave no flow, and no smaller time step would help."""


def _cartesian_state(state: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return np.concatenate([state[..., :2], to_cartesian(state[..., 2], state[..., 3], state[..., 4], theta)], -1)


class Passage:
    """`state` holds the values of `mfopt.cfd.su2.restart` at the layered grid's nodes."""

    def __init__(self, folder: Path, grid: Grid, conditions: Conditions, y_plus: float) -> None:
        self.folder, self.conditions = folder, conditions
        self._length = viscous_length(grid, conditions)
        self.layers = Layered.of(grid, y_plus * self._length)
        self.grid, self.mesh = self.layers.grid, Mesh(self.layers.grid)
        self.state = np.empty(0)

    def write_inputs(self) -> None:
        """The mesh and the inlet profile."""
        self.mesh.write(self.folder / config.MESH)
        config.write_profile(self.folder / config.PROFILE, self.mesh, self.conditions)

    def start_from_cells(self, cells: np.ndarray) -> None:
        """From a state as `mfopt.cfd.start` gives it, with the law of the wall filled in."""
        state, nodes = self.layers.to_nodes(cells), self.grid.nodes
        radius, on_blade = nodes[..., 1], np.pad(self.grid.solid, ((0, 1), (0, 1)), mode="edge")[..., None]
        to_blade = radius * np.minimum(nodes[..., 2] - nodes[:, :, :1, 2], nodes[:, :, -1:, 2] - nodes[..., 2])
        walls = [(np.where(on_blade, to_blade, np.inf), np.array(True))]
        for end, turning in zip((0, -1), self.grid.turning_walls(), strict=True):
            distance = np.linalg.norm(nodes[..., :2] - nodes[:, [end], :, :2], axis=-1)
            walls.append((distance, np.append(turning, False)[:, None, None]))
        for distance, turns in walls:
            y_plus = distance / self._length
            kept = np.minimum(np.minimum(y_plus, 5 + 2.44 * np.log1p(y_plus)) / (5 + 2.44 * np.log(BOUNDARY_LAYER)), 1)
            state[..., 2:] *= kept[..., None]
            state[..., 4] += (1 - kept) * turns * self.conditions.row.omega * radius
        y_plus = np.min([distance for distance, _ in walls], axis=0).clip(max=1e3) / self._length
        ratio = 0.41 * y_plus * np.exp(-y_plus / BOUNDARY_LAYER) + np.minimum(y_plus, config.INLET_VISCOSITY_RATIO)
        self.state = np.concatenate([state, (ratio * self.conditions.viscosity / state[..., 0])[..., None]], -1)

    def start_from_restart(self, path: Path) -> bool:
        """From SU2's solution for another blade. False if its mesh is not like this one."""
        state = read_restart(path, self.conditions.row.gamma)
        if fits := len(state) == len(self.mesh.nodes):
            self.state = self.mesh.to_grid(state)
        return fits

    def run(self, command: list[str], options: dict[str, object]) -> np.ndarray | None:
        """Run SU2 from `state`. Returns log10 of its density residuals, or None, with `state` kept, if it diverged."""
        folder, gamma = self.folder, self.conditions.row.gamma
        write_restart(folder / config.SOLUTION, self.mesh.nodes, self.mesh.from_grid(self.state), gamma)
        config.write_config(folder / config.CONFIG, config.fixed_options(self.mesh, self.conditions) | options)
        (folder / config.RESTART).unlink(missing_ok=True)
        with (folder / LOG).open("wb") as out:
            code = subprocess.run([*command, config.CONFIG], cwd=folder, stdout=out, stderr=out, check=False).returncode
        printed = (folder / LOG).read_text(encoding="utf-8", errors="replace")
        if "SU2 has diverged" in printed:
            return None
        try:
            state = read_restart(folder / config.RESTART, gamma)
            history = np.genfromtxt(folder / config.HISTORY, delimiter=",", names=True)
        except (OSError, ValueError):
            log.info("\n".join(printed.strip().splitlines()[-18:]))
            failure = f"{config.CRASH_PREFIX} with exit code {code} and no solution; its output is in {LOG}"
            raise Stopped(failure) from None
        if not (np.isfinite(state).all() and (state[:, :2] > 0).all()):
            return None
        self.state = self.mesh.to_grid(state)
        return np.atleast_1d(history["rmsRho"])

    def planes(self) -> tuple[Plane, Plane]:
        """The inlet and the outlet, on the layered grid's faces."""
        planes = []
        for end in (0, -1):
            sheet = Grid(self.grid.nodes[[end]], self.grid.solid)
            centres, areas = sheet.face_centres(0)[0], sheet.face_areas(0)[0]
            state, theta = averaged(self.state[[end]], (1, 2))[0], centres[..., 2]
            normals = to_cartesian(areas[..., 0], areas[..., 1], areas[..., 2], theta)
            planes.append(Plane(cartesian(centres), normals, _cartesian_state(state, theta)))
        return planes[0], planes[1]

    def field(self) -> FlowField:
        """The flow as volume averages over the plain grid's cells, so that it has any other solver's shape."""
        volumes = self.grid.volumes()[..., None]
        centres, cells = (
            self.layers.summed(volumes * averaged(values, (0, 1, 2))) / self.layers.summed(volumes)
            for values in (self.grid.nodes, self.state)
        )
        return FlowField(cartesian(centres), _cartesian_state(cells, centres[..., 2]), *self.planes())
