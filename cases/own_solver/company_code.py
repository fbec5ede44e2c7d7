"""Plays a company's CFD code: it reads a deck and a grid, solves, and writes a summary and a field.

It borrows mfopt's solver for the flow. Your own code needs nothing from mfopt, and need not be Python.
"""

import configparser
import sys
from pathlib import Path

import numpy as np
import pyvista as pv

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.grid import Grid
from mfopt.flow.row import Row

deck = configparser.ConfigParser()
deck.read(sys.argv[1])
row, gas, run = deck["row"], deck["gas"], deck["run"]
conditions = Conditions(
    Row(row["kind"], int(row["blades"]), float(row["omega"]), float(gas["cp"]), float(gas["gamma"])),
    float(gas["viscosity"]),
    *np.loadtxt(run["inlet"], delimiter=",", skiprows=1).T.tolist(),
    run["hold"],
    float(run["value"]),
)

mesh = pv.read(run["grid"])
theta = np.unwrap(np.unwrap(np.arctan2(mesh.z, mesh.y), axis=0), axis=2)
blade = mesh["blade"].reshape(np.subtract(mesh.dimensions, 1), order="F")[:, :, 0] > 0
grid = Grid(np.stack([mesh.x, np.hypot(mesh.y, mesh.z), theta], -1), blade)

result, passage = solve(grid, conditions, threads=int(run["threads"]))
print(result.failure or "finished")
if result.failure:
    Path("summary.txt").write_text("converged = no\n")
    sys.exit()

state = passage.field().state.swapaxes(0, 2).reshape(-1, 5)
mesh.cell_data.update({"Density": state[:, 0], "Pressure": state[:, 1], "Velocity": state[:, 2:]})
mesh.save("flow.vts")
Path("summary.txt").write_text(
    f"eta_tt    = {100 * result.quantities['efficiency']:.4f} %\n"
    f"mdot      = {result.quantities['mass_flow']:.5f} kg/s\n"
    f"PR        = {result.quantities['pressure_ratio']:.6f}\n"
    "converged = yes\n"
)
