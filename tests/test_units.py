"""The unit table, against OpenMDAO's."""

import pytest
from openmdao.utils.units import convert_units

from mfopt.units import convert, split_label, split_unit_suffix

SPELLINGS = {
    ("inch", "m"): ["in", "Inches"],
    ("ft", "mm"): ["ft", "[feet]"],
    ("um", "m"): ["\N{MICRO SIGN}m", "micron"],
    ("rad", "deg"): ["rad", "radian"],
    ("deg", "rad"): ["°", "\N{MASCULINE ORDINAL INDICATOR}", "degree", "DEG"],
    ("psi", "Pa"): ["psi", "psia", "lbf/in^2"],
    ("Pa", "bar"): ["pascal", "kg m^-1 s^-2", "N/m²", "n/m2"],
    ("MPa", "kPa"): ["MPa", "MPA", "N/mm2"],
    ("atm", "Pa"): ["atm"],
    ("kW", "W"): ["kW", "KW", "kJ/s"],
    ("mW", "W"): ["mW"],
    ("W", "MW"): ["w", "kg m^2 s^-3", "N m s^-1"],
    ("hp", "W"): ["hp", "HP"],
    ("J/kg", "kJ/kg"): ["J kg^-1", "m^2 s^-2", "m2/s2", "j/kg"],
    ("Btu/lbm", "J/kg"): ["BTU/lb"],
    ("lbm/s", "kg/s"): ["lbm/s", "lb s^-1", "lbs/sec"],
    ("kg/h", "g/s"): ["kg/h", "kg·h⁻¹", "kg.hr-1", "kg per hour"],
    ("m**3/h", "m**3/s"): ["m³/h", "m^3 h^-1"],
    ("degC", "K"): ["°C", "C", "deg C", "℃"],
    ("degF", "degC"): ["°F", "F"],
    ("degR", "K"): ["R"],
    ("rpm", "rad/s"): ["RPM", "rev min^-1", "1/min", "min⁻¹"],
    ("kJ/kg/K", "J/kg/K"): ["kJ/kg-K", "kJ/(kg K)", "kJ kg^-1 K^-1"],
    ("mPa*s", "Pa*s"): ["mPa s", "cP"],
}


@pytest.mark.parametrize(("unit", "target"), SPELLINGS)
def test_each_spelling_converts_as_openmdao_converts_the_unit(unit, target):
    for spelling in SPELLINGS[unit, target]:
        assert convert(7.5, spelling, target) == pytest.approx(convert_units(7.5, unit, target), rel=2e-6), spelling


def test_decimal_factors_are_exact():
    assert (convert(83, "%", None), convert(900, "kW", "W"), convert(-41.5, "°", "deg")) == (0.83, 900_000, -41.5)


@pytest.mark.parametrize("unit", ["mw", "psig", "kW 5", "1 kW", "kW/", "furlong"])
def test_an_unknown_unit_is_refused(unit):
    with pytest.raises(ValueError, match=r"unknown unit .*; choose from W, kW, MW, hp"):
        convert(1.0, unit, "W")


def test_a_unit_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="'bar', which does not convert to m; choose from m, cm"):
        convert(1.0, "bar", "m")


def test_a_label_is_split_into_name_and_unit():
    assert split_label("cp (J/(kg K))") == ("cp", "J/(kg K)")
    assert split_label("head (total) [m]") == ("head (total)", "m")
    assert split_label("efficiency in %") == ("efficiency", "%")
    assert split_unit_suffix("mass_flow_kg_s")[0] == ("mass_flow", "kg/s")
    assert split_unit_suffix("power in kW")[0] == ("power", "kW")
    assert split_unit_suffix("head_in") == []
