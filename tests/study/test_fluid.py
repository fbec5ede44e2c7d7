"""Which fluid a case gets, and which one its stored form gives back."""

import json

import pytest

from mfopt.errors import MfoptError
from mfopt.study.case import keep_stored_fluid, load_case, read_stored_case
from mfopt.study.casefile import write_settings
from mfopt.study.examples import load_example

COLD_AIR = (1005.0, 1.4, 1.8e-5)
HOT_AIR = pytest.approx((1120.8, 1.3443, 4.039e-5), rel=1e-3)  # CoolProp 8.0 at 900 K
AMBIENT_POINT = "operating_points.rig={back_pressure: 80000}"


def get_properties(case, point="design"):
    conditions = case.conditions()[point]
    return conditions.row.cp, conditions.row.gamma, conditions.viscosity


def load_vane(*overrides):
    """Its inlet is at 900 K."""
    return load_example("turbine_stator", ["fluid=null", *overrides])


def test_each_operating_point_gets_air_at_its_own_temperature():
    case = load_vane(AMBIENT_POINT)
    assert get_properties(case) == HOT_AIR
    assert get_properties(case, "rig") == COLD_AIR


@pytest.mark.parametrize("temperature", [200, 216.65, 288.15, 335, 350])
def test_an_ambient_inlet_keeps_the_constant_defaults(temperature):
    case = load_vane(f"operating_points.design.inlet.total_temperature={temperature}")
    assert get_properties(case) == COLD_AIR
    assert "fluid" not in case.physics()


def test_a_cryogenic_inlet_gets_cold_airs_viscosity():
    case = load_vane("operating_points.design.inlet.total_temperature=100")
    assert get_properties(case)[2] == pytest.approx(7.096e-6, rel=1e-3)


def test_explicit_values_are_kept_even_at_their_defaults():
    assert get_properties(load_vane("fluid={cp: 1005, gamma: 1.4, viscosity: 1.8e-5}")) == COLD_AIR


@pytest.mark.parametrize(("name", "value"), [("gamma", 1.4), ("gamma", 1.3), ("cp", 1150)])
def test_one_explicit_value_keeps_airs_gas_constant(name, value):
    row = load_vane(f"fluid.{name}={value}").conditions()["design"].row
    assert getattr(row, name) == value
    assert row.gas_constant == pytest.approx(287.05, rel=3e-4)


@pytest.mark.parametrize(
    "fluid",
    ["{}", "{gamma: 1.4}", "{cp: 1005, gamma: 1.4, viscosity: 1.8e-5}", "{viscosity: 4e-5}", "{density: 998.2}"],
)
def test_stored_and_written_cases_have_the_same_conditions(tmp_path, fluid):
    case = load_vane(AMBIENT_POINT, f"fluid={fluid}")
    physics = json.loads(json.dumps(case.physics()))
    write_settings(case, tmp_path / "case.yaml")
    assert read_stored_case(physics).conditions() == load_case(tmp_path / "case.yaml").conditions() == case.conditions()
    assert keep_stored_fluid(case, physics) == case


@pytest.mark.parametrize(("fluid", "expected"), [({}, COLD_AIR), ({"gamma": 1.3}, (1005.0, 1.3, 1.8e-5))])
def test_a_study_that_began_with_cold_defaults_keeps_them(fluid, expected):
    case = load_vane(f"fluid={fluid}")
    stored = {key: value for key, value in case.physics().items() if key != "fluid"} | (
        {"fluid": fluid} if fluid else {}
    )
    resumed = keep_stored_fluid(case, stored)
    assert resumed.physics() == stored
    assert get_properties(resumed) == get_properties(read_stored_case(stored)) == expected


def test_a_throttle_keeps_its_volume_flow_in_a_liquid():
    conditions = load_example("quickstart", ["fluid.density=998"]).conditions()["design"]
    assert conditions.control == "mass_flow"
    assert conditions.target / 998 == pytest.approx(16.9 / 1.225, rel=1e-4)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("fluid.gamma=1.3", "fluid.gamma: density makes the fluid a liquid"),
        ("constraints.throttle={min: 1}", "a compressor rotor in a liquid has no throttle; it has efficiency, head"),
        ("fidelities.fine.solver=su2", "only the embedded solver gives a liquid's field"),
    ],
)
def test_a_liquid_refuses_what_only_a_gas_has(override, expected):
    with pytest.raises(MfoptError, match=expected):
        load_example("quickstart", ["fluid.density=998", override])
