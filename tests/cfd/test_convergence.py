"""When a march counts as converged, on histories whose limit is known."""

import numpy as np
import pytest
from machines import rotor

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.convergence import CYCLES_PER_CHECK, MOST_CYCLES, History
from mfopt.flow.settings import Fluid, OperatingPoint

CYCLES = np.arange(CYCLES_PER_CHECK, MOST_CYCLES + 1, CYCLES_PER_CHECK)
STEADY = {"efficiency": 0.9, "mass_flow": 20.0, "throttle": 16.5, "mass_imbalance": 0.0}
SCALES = {"efficiency": 1, "mass_flow": 100}


def wave(height, period):
    return height / 2 * np.sin(2 * np.pi * CYCLES / period)


def accepted(name, errors):
    """The error with which the march stops, or None if it never does."""
    history = History(Conditions.of(rotor(), Fluid(), OperatingPoint(throttle=16.5)))
    for error in errors:
        history.residuals.append(2e-5)
        history.reversed_shares.append(0.0)
        history.quantities.append(STEADY | {name: STEADY[name] + SCALES[name] * error})
        if history.converged():
            return error
    return None


@pytest.mark.parametrize("name", SCALES)
def test_a_decaying_error_converges_near_its_limit(name):
    assert abs(accepted(name, 3e-3 * np.exp(-CYCLES / 60))) < 1e-4


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize(
    "errors",
    [wave(1.5e-4, 17), wave(1.5e-4, 17) + 1e-6 * CYCLES, wave(1.5e-4, 17) + wave(1e-3, 300)],
    ids=["a ripple", "a drifting mean", "a slow swing"],
)
def test_an_unsteady_flow_never_converges(name, errors):
    assert accepted(name, errors) is None
