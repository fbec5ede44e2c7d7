"""Reach a mass flow as a test rig does: move the throttle, let the flow settle, and move it again.

Holding the flow at the outlet directly would let a rotor surge, and creep where the characteristic is vertical.
"""

import numpy as np

from mfopt.cfd.embedded.convergence import FLOW_TOLERANCE, History

SETTLING_CHECKS = 5
SETTLED = 0.1  # the flow's own movement, over its distance from the target
FLATTEST, STEEPEST = 0.02, 1.5  # relative change of mass flow over that of the throttle
MOST_CLOSING, MOST_OPENING = 0.025, 0.08
MAX_INFLOW_STEP = 0.1  # of a liquid's mass flow
MIN_PRESSURE_DERIVATIVE = 0.1  # in units of History.pressure_scale over the mass flow


class Throttling:
    """The secant method on logarithms, in steps small enough not to jump into stall."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._moved_at = 0
        self._last: np.ndarray | None = None

    def next_throttle(self) -> float | None:
        """The throttle to move to [kg/s], or None to stay."""
        checks = self._history.quantities[self._moved_at :][-SETTLING_CHECKS:]
        if len(checks) < SETTLING_CHECKS:
            return None
        recent = np.log(np.abs([[each["throttle"], each["mass_flow"]] for each in checks]) + 1e-30)
        here = recent[-1]
        missing = np.log(self._history.conditions.target) - here[1]
        unrest = max(np.ptp(recent[:, 1]), abs(checks[-1]["mass_imbalance"]) / 2)
        if abs(missing) < FLOW_TOLERANCE / 2 or unrest > SETTLED * abs(missing):
            return None
        slope = 1.0
        if self._last is not None and here[0] != self._last[0]:
            slope = np.clip((here[1] - self._last[1]) / (here[0] - self._last[0]), FLATTEST, STEEPEST)
        self._last, self._moved_at = here, len(self._history.quantities)
        return float(np.exp(here[0] + np.clip(missing / slope, -MOST_CLOSING, MOST_OPENING)))


class InflowController:
    """Reach a liquid's back pressure by the secant method on the mass flow, which its inlet sets.

    `derivative` is the lossless change of back pressure with mass flow [Pa s/kg], which gives the first step.
    """

    def __init__(self, history: History, derivative: float) -> None:
        self._history, self._derivative = history, derivative
        self._start_index = 0
        self._previous: tuple[float, float] | None = None

    def compute_next_inflow(self) -> float | None:
        """Return the mass flow to move to [kg/s], or None while the flow settles or is on target."""
        history = self._history
        checks = history.quantities[self._start_index :][-SETTLING_CHECKS:]
        if len(checks) < SETTLING_CHECKS:
            return None
        pressures = [check["back_pressure"] for check in checks]
        flow, error = checks[-1]["mass_flow"], history.conditions.target - pressures[-1]
        if abs(error) < FLOW_TOLERANCE / 2 * history.pressure_scale or np.ptp(pressures) > SETTLED * abs(error):
            return None
        if self._previous is not None and flow != self._previous[0]:
            self._derivative = (pressures[-1] - self._previous[1]) / (flow - self._previous[0])
        # Only the branch on which the back pressure falls with the flow is stable.
        derivative = min(self._derivative, -MIN_PRESSURE_DERIVATIVE * history.pressure_scale / flow)
        self._previous, self._start_index = (flow, pressures[-1]), len(history.quantities)
        return float(flow * (1 + np.clip(error / derivative / flow, -MAX_INFLOW_STEP, MAX_INFLOW_STEP)))
