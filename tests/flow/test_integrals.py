import numpy as np
import pytest
import torch

from mfopt.flow.field import Plane, to_cartesian
from mfopt.flow.integrals import Stream, integrate
from mfopt.flow.row import Row

GAS = 1005 * (1 - 1 / 1.4)
RADIUS, AREA = 0.25, 1e-3


def plane(total_pressure, total_temperature, axial, tangential=0.0):
    """One ring of 8 faces."""
    theta = np.linspace(0.3, 0.5, 8)[None]
    ones = np.ones_like(theta)
    temperature = total_temperature - (axial**2 + tangential**2) / 2010
    pressure = total_pressure * (temperature / total_temperature) ** 3.5 * ones
    velocity = to_cartesian(axial * ones, 0, tangential, theta)
    state = np.concatenate([np.stack([pressure / (GAS * temperature), pressure], -1), velocity], -1)
    return Plane(to_cartesian(0 * theta, RADIUS, 0, theta), to_cartesian(ones * AREA / 8, 0, 0, theta), state)


def test_a_compressor_matches_the_textbook():
    inlet = plane(1e5, 300, 150)
    values = integrate(inlet, plane(2e5, 375, 140, 200), Row("compressor", 30, 1500, 1005, 1.4))
    assert values["efficiency"] == pytest.approx((2 ** (1 / 3.5) - 1) / 0.25)
    assert values["mixed_efficiency"] == pytest.approx(values["efficiency"])
    assert values["mass_flow"] == pytest.approx(30 * AREA * 150 * inlet.state[0, 0, 0])
    assert values["power"] == pytest.approx(values["mass_flow"] * 1005 * 75)
    assert values["turning"] == pytest.approx(np.degrees(np.arctan(375 / 150) - np.arctan(175 / 140)))


def test_a_turbine_matches_the_textbook():
    values = integrate(plane(2e5, 900, 150, 300), plane(1e5, 755, 160), Row("turbine", 30, 1500, 1005, 1.4))
    assert values["efficiency"] == pytest.approx(145 / (900 * (1 - 0.5 ** (1 / 3.5))))
    assert (values["pressure_ratio"], values["work"]) == pytest.approx((2, 1005 * 145))


@pytest.mark.parametrize(("kind", "speed"), [("compressor", 20), ("turbine", 10)])
def test_at_low_speed_the_loss_is_total_pressure_lost_over_dynamic_pressure(kind, speed):
    values = integrate(plane(1e5, 300, 20), plane(1e5 - 10, 300, 10), Row(kind, 30, 0, 1005, 1.4))
    assert values["loss"] == pytest.approx(10 / (0.5 * 1e5 / (GAS * 300) * speed**2), rel=1e-3)
    assert "efficiency" not in values


def test_a_slow_wake_mixes_out_with_bordas_loss():
    speeds = np.array([[10.0] * 6 + [4.0] * 2])
    density = 1e5 / (GAS * 300)
    wake = Stream.through(plane(1e5 + density * speeds**2 / 2, 300, speeds), Row("turbine", 30, 0, 1005, 1.4))
    mixed = wake.mixed_out()
    assert mixed.normal.item() == pytest.approx(speeds.mean(), rel=1e-3)
    assert mixed.pressure.item() - 1e5 == pytest.approx(density * speeds.var(), rel=0.01)


def test_a_torch_batch_gives_what_numpy_gives():
    row, planes = Row("compressor", 30, 1500, 1005, 1.4), (plane(1e5, 300, 150), plane(2e5, 375, 140, 200))
    batches = [Plane(*(torch.tensor(np.stack([part, part])) for part in vars(each).values())) for each in planes]
    batched = integrate(*batches, row)
    for name, value in integrate(*planes, row).items():
        assert batched[name].tolist() == pytest.approx([value, value])
