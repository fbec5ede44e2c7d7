"""Decide from the legs of an SU2 run whether it has converged, and name the reason if it never will."""

from dataclasses import dataclass, field

import numpy as np

from mfopt.cfd.conditions import Conditions

FEWEST_LEGS, WINDOW_SHARE = 3, 0.15  # over which the flow must hold still
RESIDUAL = 5e-4  # a node's net outflow over the mean flow through a face of the inlet, so that no start has a say
# SU2's nodes on the inlet and outlet do not carry its boundary fluxes exactly, so the balance never quite closes.
IMBALANCE = 0.005
CHOKE_PRESSURE_FALL = 0.05


@dataclass
class History:
    """The state at the end of each leg."""

    conditions: Conditions
    tolerance: float
    inlet_faces: int
    largest_residual: float = -np.inf
    residual: float = np.inf
    quantities: list[dict[str, float]] = field(default_factory=list)

    def add(self, residuals: np.ndarray, quantities: dict[str, float]) -> None:
        """`residuals` are log10 of the root mean square of the nodes' net outflow [kg/s], at each iteration."""
        self.largest_residual, self.residual = max(self.largest_residual, residuals.max()), residuals[-1]
        self.quantities.append(quantities)

    @property
    def merit(self) -> str:
        """The quantity whose drift decides."""
        return "efficiency" if self.conditions.row.omega else "loss"

    def _window(self, name: str) -> np.ndarray:
        legs = max(FEWEST_LEGS, int(WINDOW_SHARE * len(self.quantities)))
        return np.array([each[name] for each in self.quantities[-legs:]])

    def objection(self) -> str | None:
        """The first test of convergence that the flow fails, or None."""
        if len(self.quantities) < FEWEST_LEGS:
            return "too few iterations to judge"
        last, control = self.quantities[-1], self.conditions.control
        face_flow = abs(last["mass_flow"]) / (self.conditions.row.blades * self.inlet_faces)
        limits = {
            "the residual is": (10**self.residual / face_flow, RESIDUAL),
            f"{control} is off by": (abs(last[control] / self.conditions.target - 1), self.tolerance),
            f"{self.merit} moves by": (np.ptp(self._window(self.merit)), self.tolerance),
            "mass_flow moves by": (np.ptp(self._window("mass_flow")) / abs(last["mass_flow"]), self.tolerance),
            "mass_imbalance is": (abs(last["mass_imbalance"]), IMBALANCE),
        }
        return next((f"{what} {value:.1e}" for what, (value, limit) in limits.items() if not value <= limit), None)

    def choke(self) -> str | None:
        """The reason to give up, if no more flow comes however far the pressure falls."""
        control, target = self.conditions.control, self.conditions.target
        flows, pressures = (np.array([each[name] for each in self.quantities]) for name in (control, "back_pressure"))
        earlier = np.flatnonzero(pressures > (1 + CHOKE_PRESSURE_FALL) * pressures[-1])
        if control == "back_pressure" or not len(earlier) or len(flows) - earlier[-1] <= FEWEST_LEGS:
            return None
        stuck = np.ptp(flows[earlier[-1] :]) < 0.1 * (target - flows[-1])
        return f"choke: {control} reaches {flows[-1]:.5g} kg/s, short of the {target:.5g} asked for" if stuck else None
