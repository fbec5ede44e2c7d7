"""Air's properties, against values tabulated with CoolProp 8.0 at 1 kPa, whose cp comes from another model."""

import pytest

from mfopt.flow.air import compute_air_properties


@pytest.mark.parametrize(
    ("temperature", "cp", "cv", "viscosity"),
    [
        (100, 1002.57, 715.29, 7.0957e-6),
        (200, 1002.45, 715.36, 1.3316e-5),
        (300, 1004.79, 717.73, 1.8523e-5),
        (500, 1029.39, 742.33, 2.7080e-5),
        (900, 1120.79, 833.74, 4.0388e-5),
        (1000, 1140.91, 853.86, 4.3275e-5),
        (1500, 1210.99, 923.94, 5.6322e-5),
        (2000, 1250.14, 963.09, 6.8066e-5),
    ],
)
def test_properties_match_tabulated_values(temperature, cp, cv, viscosity):
    air = compute_air_properties(temperature)
    assert air.cp == pytest.approx(cp, rel=2.5e-3)
    assert air.gamma == pytest.approx(cp / cv, rel=1e-3)
    assert air.viscosity == pytest.approx(viscosity, rel=1e-3)
    assert air.cp * (1 - 1 / air.gamma) == pytest.approx(287.05, rel=3e-4)
