"""The adaptive sweep and its verdict, against characteristics whose losses are known from a dense evaluation."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.study.characteristic import Characteristic, SweepSpec
from mfopt.study.characteristic_losses import compute_losses
from mfopt.study.ending import ClosingCheck
from mfopt.study.sweep_plan import plan_positions

LIMITS = ClosingCheck().loss_limits
COMPRESSOR = SweepSpec("pressure_ratio", "efficiency", True, (-0.6, 2.0), 0.06, (-0.04, -0.02, 0.02, 0.04))
PUMP = SweepSpec("pressure_ratio", "efficiency", False, (-0.6, 0.5), 0.12)


@dataclass(frozen=True)
class Rotor:
    """Positions are those of the sweep. Both peaks are skewed, so that no parabola is exact."""

    choke_flow: float = 21.0
    peak_position: float = -0.17
    peak_efficiency: float = 0.9
    best_position: float = -0.01
    curvature: float = 2.0
    failure_position: float = -1.0
    failed_positions: tuple = ()
    noise: float = 0.0

    def compute_flow(self, position):
        return self.choke_flow - 0.3 * np.logaddexp(0, (self.choke_flow - 20 * (1 + position)) / 0.3)

    def compute_efficiency(self, position):
        offset = position - self.best_position
        return self.peak_efficiency - self.curvature * offset**2 * np.exp(offset)

    def solve(self, position):
        if position < self.failure_position or position in self.failed_positions:
            return None
        offset = position - self.peak_position
        errors = self.noise * np.sin(1e4 * (position + self.peak_efficiency) + np.arange(3))
        return {
            "mass_flow": self.compute_flow(position) * (1 + errors[0]),
            "pressure_ratio": 1.45 - 1.5 * offset**2 * np.exp(offset) + errors[1],
            "efficiency": self.compute_efficiency(position) + errors[2],
        }


def sweep_rotors(baseline, design, spec=COMPRESSOR):
    samples = {}, {}
    while any(plan := plan_positions(*samples, spec, LIMITS)):
        for rotor, line, positions in zip((baseline, design), samples, plan, strict=True):
            line.update({position: rotor.solve(position) for position in positions})
        assert sum(map(len, samples)) < 90
    curves = [Characteristic(line, spec) for line in samples]
    return curves, compute_losses(*curves, LIMITS)


def list_exceeded(losses):
    return [name for name, loss in losses.items() if not loss.is_met]


def test_a_uniform_gain_passes_in_few_runs_and_the_ends_are_found():
    baseline = Rotor(failure_position=-0.215)
    curves, losses = sweep_rotors(baseline, replace(baseline, peak_efficiency=0.91))
    assert not list_exceeded(losses) and losses["peak_efficiency"].value == pytest.approx(-0.01, abs=1e-4)
    for curve in curves:
        assert (curve.low_flow_end, curve.high_flow_end) == ("peak", "choke")
        assert curve.choke_flow == pytest.approx(21, rel=2e-4)
        assert curve.stability_limit.value == pytest.approx(-0.17, abs=0.002)
        assert len(curve.samples) <= 14 and None not in curve.samples.values()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"peak_efficiency": 0.8995}, ["peak_efficiency"]),
        ({"curvature": 3.2}, ["efficiency"]),
        ({"choke_flow": 20.75}, ["choke_flow"]),
        ({"peak_position": -0.14}, ["range"]),
        ({"failure_position": -0.135}, ["range"]),
        ({"choke_flow": 20.83, "peak_position": -0.16}, []),
        ({"failed_positions": (-0.1,)}, []),
        ({"noise": 2e-5, "peak_efficiency": 0.9}, []),
    ],
)
def test_each_limit_rejects_its_own_loss_only(changes, expected):
    _, losses = sweep_rotors(Rotor(), replace(Rotor(peak_efficiency=0.905), **changes))
    assert list_exceeded(losses) == expected


def test_an_isolated_failure_of_the_baseline_does_not_shorten_the_range_that_is_compared():
    curves, losses = sweep_rotors(Rotor(failed_positions=(-0.1,)), Rotor(peak_efficiency=0.905, curvature=3.2))
    assert curves[0].low_flow_end == "peak" and list_exceeded(losses) == ["efficiency"]


def test_a_failure_that_both_designs_share_is_no_loss_of_range():
    curves, losses = sweep_rotors(Rotor(failure_position=-0.12), Rotor(failure_position=-0.12, peak_efficiency=0.91))
    assert not list_exceeded(losses) and curves[1].low_flow_end == "failure"
    assert curves[1].stability_limit.value == pytest.approx(-0.12, abs=0.015)


def test_the_peak_is_found_from_an_operating_point_to_its_left():
    curves, _ = sweep_rotors(*[Rotor(choke_flow=26, peak_position=0.08, best_position=0.2)] * 2)
    assert curves[0].stability_limit.value == pytest.approx(0.08, abs=0.003)
    assert curves[0].choke_flow == pytest.approx(26, rel=5e-4)


def test_a_pump_has_no_choke_flow_and_is_compared_up_to_the_bound():
    baseline = Rotor(choke_flow=100, peak_position=-0.4, best_position=0.1, curvature=0.3)
    curves, losses = sweep_rotors(baseline, replace(baseline, peak_efficiency=0.905, best_position=0.05), PUMP)
    assert curves[0].choke_flow is None and "choke_flow" not in losses
    assert list_exceeded(losses) == ["efficiency"] and losses["efficiency"].position == 0.5


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.floats(-0.25, -0.08),
    st.floats(-0.002, 0.01),
    st.floats(-0.02, 0.02),
    st.floats(-0.015, 0.005),
    st.floats(-0.01, 0.04),
)
def test_the_verdict_agrees_with_a_dense_evaluation(peak_position, gain, shift, choke_change, peak_shift):
    baseline = Rotor(peak_position=peak_position, noise=1e-5)
    design = Rotor(21 * (1 + choke_change), peak_position + peak_shift, 0.9 + gain, -0.01 + shift, noise=1e-5)
    positions = np.linspace(peak_position, 0.3, 4000)
    positions = positions[baseline.compute_flow(positions) < 0.999 * 21]
    lower, design_lower = baseline.compute_flow(peak_position), design.compute_flow(design.peak_position)
    expected = {
        "peak_efficiency": -gain,
        "efficiency": max(baseline.compute_efficiency(positions) - design.compute_efficiency(positions)),
        "choke_flow": -choke_change,
        "range": 1 - (min(21, design.choke_flow) - max(lower, design_lower)) / (21 - lower),
    }
    resolutions = {"peak_efficiency": 2e-4, "efficiency": 5e-4, "choke_flow": 3e-4, "range": 0.005}
    excess = max((expected[name] - LIMITS[name]) / resolutions[name] for name in LIMITS)
    exceeded = list_exceeded(sweep_rotors(baseline, design)[1])
    assert abs(excess) < 1 or bool(exceeded) == (excess > 0)
