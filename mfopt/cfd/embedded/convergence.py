"""Decide from a march's history whether it has converged, and name the reason if it never will."""

from dataclasses import dataclass, field

import numpy as np

from mfopt.cfd.conditions import Conditions

CYCLES_PER_CHECK = 5
START_UP_CYCLES, MOST_CYCLES = 150, 800
# The window over which a flow must hold still grows with the run, since a long run has slow modes.
FEWEST_CHECKS, MOST_CHECKS, WINDOW_SHARE = 5, 12, 0.2
# Of efficiency or loss over the window. It eases in a long run, whose window is longer and whose slow modes are gone.
DRIFT, LONG_RUN_DRIFT, SHORT_RUN_CYCLES = 2e-5, 1e-4, 130
FLOW_TOLERANCE = 1e-4  # of the mass balance and of the operating point
RESIDUAL = 1e-4
SETTLED_RESIDUAL, SETTLED_FLOW = 7e-4, 0.01
# Shares of the volume in backflow: a row is stalled, steady or not; and a separation is why no steady flow is found.
STALLED, SEPARATED = 0.1, 0.002


@dataclass
class History:
    """What each check found."""

    conditions: Conditions
    residuals: list[float] = field(default_factory=list)
    reversed_shares: list[float] = field(default_factory=list)
    quantities: list[dict[str, float]] = field(default_factory=list)
    pressure_scale: float = 1.0
    """The reference [Pa] for the error in a liquid's back pressure, whose level is arbitrary."""

    @property
    def cycles(self) -> int:
        """Multigrid cycles so far."""
        return CYCLES_PER_CHECK * len(self.residuals)

    @property
    def merit(self) -> str:
        """The quantity whose drift decides."""
        if self.conditions.row.density and not self.conditions.row.is_liquid_row:
            return "impeller_efficiency"
        return "efficiency" if self.conditions.row.omega else "loss"

    @property
    def _checks(self) -> int:
        return min(max(FEWEST_CHECKS, int(WINDOW_SHARE * len(self.quantities))), MOST_CHECKS)

    def _window(self, name: str) -> np.ndarray:
        return np.array([each[name] for each in self.quantities[-self._checks :]])

    @property
    def adjusts_inflow(self) -> bool:
        """Whether the inlet's mass flow is iterated, to reach a liquid's back pressure."""
        return self.conditions.row.is_liquid_row and self.conditions.control == "back_pressure"

    def _off_target(self) -> np.ndarray:
        if self.adjusts_inflow:
            return (self._window("back_pressure") - self.conditions.target) / self.pressure_scale
        return self._window(self.conditions.control) / self.conditions.target - 1

    def _within(self, residual: float, flow: float) -> bool:
        imbalance = self.quantities[-1]["mass_imbalance"]
        return bool(self.residuals[-1] < residual and abs(imbalance) < flow and abs(self._off_target()[-1]) < flow)

    def nearly_settled(self) -> bool:
        """Whether what remains is small enough to behave linearly."""
        return self._within(SETTLED_RESIDUAL, SETTLED_FLOW)

    def converged(self) -> bool:
        """Small residuals, balanced mass, the operating point held, no drift and no stall."""
        flows = self._window("mass_flow")
        drift = min(DRIFT * max(self.cycles / SHORT_RUN_CYCLES, 1), LONG_RUN_DRIFT)
        return bool(
            len(flows) >= FEWEST_CHECKS
            and self._within(RESIDUAL, FLOW_TOLERANCE)
            and np.ptp(flows) < 5 * drift * flows[-1]
            and np.ptp(self._window(self.merit)) < drift
            and self.reversed_shares[-1] < STALLED
        )

    def _choked(self) -> bool:
        """The controller lowers the pressure all the time, and still no more flow comes."""
        flows = np.array([each["mass_flow"] for each in self.quantities[-2 * MOST_CHECKS :]])
        level = np.ptp(self._window("mass_flow")) < 3 * FLOW_TOLERANCE * flows[-1] and flows[-1] > 0.995 * flows.max()
        short = self._off_target() * (1 if self.conditions.control == "back_pressure" else -1)
        return bool(level and short.min() > 10 * FLOW_TOLERANCE and short[0] - short[-1] < 0.01 * short[-1])

    def failure(self) -> str | None:
        """Why to give up, or None to go on."""
        control, target = self.conditions.control, self.conditions.target
        if not np.isfinite(self.residuals[-1]):
            return f"divergence: the flow blew up after {self.cycles} cycles"
        if self.cycles < START_UP_CYCLES:
            return None
        iterated = self.adjusts_inflow or (control == "mass_flow" and not self.conditions.row.density)
        spent = self.cycles >= MOST_CYCLES * (2 if iterated else 1)
        backflow = float(np.mean(self.reversed_shares[-self._checks :]))
        if not self.conditions.row.is_liquid_row and self._choked() and backflow < STALLED:
            return f"choke: {control} stays at {self.quantities[-1][control]:.5g} and cannot reach {target:.5g}"
        collapsed = not self._window("mass_flow").max() > 0.2 * max(each["mass_flow"] for each in self.quantities)
        if collapsed or backflow > (SEPARATED if spent else STALLED):
            return f"stall: {backflow:.1%} of the passage flows backwards after {self.cycles} cycles"
        if spent:
            return (
                f"divergence: no steady flow after {self.cycles} cycles (residual {self.residuals[-1]:.1e}, "
                f"{self.merit} moves by {np.ptp(self._window(self.merit)):.1e}, "
                f"{control} is off by {self._off_target()[-1]:.1e})"
            )
        return None
