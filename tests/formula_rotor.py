"""A rotor whose flow is a formula. Each fidelity that names this file loads it in a process, so it stays light."""

import numpy as np

CELLS = [40, 40, 40]


def rotor(design, point, real=0.01, by_grid=0.0, shift=0.0, peak=0.9, drift=0.0, stall=0.0, choked=False):
    """With x the share of exit_angle's range: `real` x is a true gain, and `by_grid` x one that goes with the cells.

    The blade runs `shift` x further along a speedline whose efficiency peaks at `peak` of the case's flow.
    """
    x = design.get("exit_angle", np.zeros(1)).mean() / 3
    coarseness = (np.prod(CELLS) / np.prod(point["cells"])) ** (1 / 3)
    setting = np.sqrt(2 - point["target"] / 50662.5) if point["control"] == "back_pressure" else point["target"] / 16.9
    flow = setting * (1 + shift * x)
    if flow < stall + 0.02 * x * bool(stall):
        raise RuntimeError("stalled")
    return {
        "efficiency": 0.9 - 2 * (flow - peak) ** 2 + x * (real + by_grid * coarseness) + 0.001 * coarseness,
        "mass_flow": 20 * (1 if choked else flow) * (1 + drift * x * (1 - coarseness)),
        "pressure_ratio": 1.4 - 0.3 * (flow - 1),
    }
