"""SU2's configuration and inlet profile."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.grid import cartesian
from mfopt.cfd.su2.mesh import BLADE, INLET, PERIODIC, STILL, TURNING, Mesh, outlet_ring
from mfopt.flow.field import to_cartesian

CONFIG, MESH, PROFILE, HISTORY = "su2.cfg", "mesh.su2", "inlet.dat", "history.csv"
ORDER = "su2.json"
"""The command, the settings and the start, for the job."""
SOLUTION, RESTART = "solution.dat", "restart.dat"
"""What SU2 starts from, and what it writes."""
CRASH_PREFIX = "SU2 stopped"
"""Begins the failure of a job in which SU2 itself ended with no solution."""
INLET_VISCOSITY_RATIO = 3.0  # of the SA variable: the usual value for boundary layers that are turbulent throughout

NUMERICS = {
    "CONV_NUM_METHOD_FLOW": "JST",
    "JST_SENSOR_COEFF": "(0.5, 0.02)",
    "MUSCL_FLOW": "NO",
    "CONV_NUM_METHOD_TURB": "SCALAR_UPWIND",
    "MUSCL_TURB": "NO",
    "NUM_METHOD_GRAD": "GREEN_GAUSS",
    "TIME_DISCRE_FLOW": "EULER_IMPLICIT",
    "TIME_DISCRE_TURB": "EULER_IMPLICIT",
    "LINEAR_SOLVER": "FGMRES",
    "LINEAR_SOLVER_PREC": "ILU",
    "LINEAR_SOLVER_ERROR": 0.05,
    "LINEAR_SOLVER_ITER": 8,
}
"""Second order in the flow. Roe with MUSCL is unstable where the end walls' layers meet the periodic boundary."""


def _listed(items: Iterable[object]) -> str:
    return f"({', '.join(map(str, items))})"


def fixed_options(mesh: Mesh, conditions: Conditions) -> dict[str, object]:
    """The scheme, the gas, the boundaries and the files."""
    row, markers = conditions.row, mesh.markers()
    pressure, temperature, _ = conditions.inlet(np.array([0.5]))[:, 0].tolist()
    options: dict[str, object] = {
        **NUMERICS,
        "SOLVER": "RANS",
        "KIND_TURB_MODEL": "SA",
        "FLUID_MODEL": "IDEAL_GAS",
        "GAMMA_VALUE": row.gamma,
        "GAS_CONSTANT": row.gas_constant,
        "VISCOSITY_MODEL": "CONSTANT_VISCOSITY",
        "MU_CONSTANT": conditions.viscosity,
        "REF_DIMENSIONALIZATION": "DIMENSIONAL",
        # SU2 wants a free stream, though the restart file and the inlet profile replace it.
        "INIT_OPTION": "TD_CONDITIONS",
        "MACH_NUMBER": 0.3,
        "REYNOLDS_NUMBER": 1e6,
        "FREESTREAM_PRESSURE": pressure,
        "FREESTREAM_TEMPERATURE": temperature,
        "INLET_TYPE": "TOTAL_CONDITIONS",
        "MARKER_INLET": _listed([INLET, temperature, pressure, 1, 0, 0]),
        "SPECIFIED_INLET_PROFILE": "YES",
        "INLET_FILENAME": PROFILE,
        "MARKER_HEATFLUX": _listed(f"{name}, 0" for name in (BLADE, TURNING, STILL) if name in markers),
        "MARKER_PERIODIC": _listed([*PERIODIC, 0, 0, 0, math.degrees(mesh.pitch), 0, 0, 0, 0, 0]),
        "MESH_FILENAME": MESH,
        "RESTART_SOL": "YES",
        "SOLUTION_FILENAME": Path(SOLUTION).stem,
        "RESTART_FILENAME": Path(RESTART).stem,
        "CONV_FILENAME": Path(HISTORY).stem,
        "OUTPUT_FILES": "(RESTART)",
        "HISTORY_OUTPUT": "(ITER, RMS_RES)",
        "SCREEN_OUTPUT": "(INNER_ITER, RMS_DENSITY, RMS_ENERGY, RMS_NU_TILDE, LINSOL_ITER, LINSOL_RESIDUAL)",
        "SCREEN_WRT_FREQ_INNER": 10,
        "CONV_RESIDUAL_MINVAL": -30,
    }
    if row.omega:
        options |= {"GRID_MOVEMENT": "ROTATING_FRAME", "ROTATION_RATE": f"{row.omega} 0 0", "MACH_MOTION": 0.3}
        options |= {"MARKER_SHROUD": _listed([STILL])} if STILL in markers else {}
    return options


def leg_options(pressures: np.ndarray, cfl: float, iterations: int) -> dict[str, object]:
    """What changes from one run of SU2 to the next. A Riemann outlet stays well posed in supersonic swirl."""
    rings = (f"{outlet_ring(j)}, STATIC_PRESSURE, {pressure:.12g}, 0, 0, 0, 0" for j, pressure in enumerate(pressures))
    return {"MARKER_RIEMANN": _listed(rings), "CFL_NUMBER": cfl, "ITER": iterations, "OUTPUT_WRT_FREQ": iterations}


def write_config(path: Path, options: Mapping[str, object]) -> None:
    """One option a line."""
    path.write_text("".join(f"{name}= {value}\n" for name, value in options.items()), encoding="utf-8")


def write_profile(path: Path, mesh: Mesh, conditions: Conditions) -> None:
    """Totals, direction and turbulence at each node of the inlet. The meridional flow follows the grid lines."""
    line, step = mesh.grid.nodes[0, :, 0, :2], np.diff(mesh.grid.nodes[:2, :, 0, :2], axis=0)[0]
    distance = np.linalg.norm(line - line[0], axis=1)
    pressure, temperature, swirl = conditions.inlet(distance / distance[-1])
    meridional = step.T / np.linalg.norm(step, axis=1) * np.cos(np.radians(swirl))
    viscosity = INLET_VISCOSITY_RATIO * conditions.viscosity * conditions.row.gas_constant * temperature / pressure

    points = np.unique(mesh.markers()[INLET])
    j = mesh.from_grid(np.indices(mesh.grid.nodes.shape[:3])[1])[points]
    direction = to_cartesian(meridional[0, j], meridional[1, j], np.sin(np.radians(swirl))[j], mesh.nodes[points, 2])
    table = np.column_stack([cartesian(mesh.nodes[points]), temperature[j], pressure[j], direction, viscosity[j]])
    header = f"NMARK= 1\nMARKER_TAG= {INLET}\nNROW= {len(table)}\nNCOL= {table.shape[1]}"
    np.savetxt(path, table, fmt="%.16e", header=header, comments="")
