"""A case with a wrong unit or number format gets a message at its key, and a real machine gets none."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from mfopt.errors import MfoptError
from mfopt.study import examples
from mfopt.study.case import Case, load_case, read_stored_case

QUICKSTART = examples.FOLDER / "quickstart.yaml"
POINT, BLADE = "operating_points.design", "machine.blade"
INLET = f"{POINT}.inlet"
LENGTH_KEYS = (
    "chord",
    "thickness",
    "leading_edge_radius",
    "trailing_edge_radius",
    "tip_gap",
    "hub_fillet",
    "tip_fillet",
)


def scale_values(value, factor):
    return [scale_values(item, factor) for item in value] if isinstance(value, list) else value * factor


def read_scaled_document(name, factor):
    """Return an example with every length of its machine multiplied by `factor`, and with no variables."""
    document = YAML(typ="safe").load(examples.FOLDER / f"{name}.yaml")
    machine = document["machine"]
    machine |= {key: scale_values(machine[key], factor) for key in ("hub", "casing")}
    machine["blade"] |= {
        key: scale_values(machine["blade"][key], factor) for key in LENGTH_KEYS & machine["blade"].keys()
    }
    return document | {"variables": {}}


@pytest.mark.parametrize(
    ("example", "override", "expected"),
    [
        ("quickstart", f"{INLET}.total_temperature=15", "15 C is 288.15 K"),
        ("quickstart", f"{INLET}.total_temperature=59", "59 F is 288.15 K"),
        ("quickstart", f"{INLET}.total_pressure=1.013", "1 bar is 100000"),
        ("quickstart", f"{INLET}.total_pressure=101.325", "1 kPa is 1000"),
        ("quickstart", f"{INLET}.total_pressure=1013.25", "absolute pressure in Pa"),
        ("turbine_stator", f"{POINT}.back_pressure=145", "1 kPa is 1000"),
        ("turbine_rotor", f"{POINT}.back_pressure=1.18", "1 bar is 100000"),
        ("quickstart", f"{POINT}.throttle=60840", "chokes at"),
        ("quickstart", f"{POINT}.speed=95", "write 95% as 0.95"),
        ("quickstart", "machine.rpm=12.500", "no thousands separator"),
        ("quickstart", "machine.rpm=12,500", "no thousands separator"),
        ("quickstart", "machine.rpm=12 500", "no thousands separator"),
        ("quickstart", "machine.rpm=12500 rpm", "as a bare number"),
        ("pump", "pump.rpm=2.900", "no thousands separator"),
        ("pump", "pump.clearance=0.25", "lengths are in metres"),
        ("pump", "variables.b2.range=2", "offsets are in metres"),
        ("quickstart", f"{BLADE}.chord=60", "lengths are in metres"),
        ("quickstart", f"{BLADE}.chord=60 mm", "as a bare number"),
        ("quickstart", f"{BLADE}.chord=0,06", "write 0,06 with a decimal point"),
        ("quickstart", f"{BLADE}.thickness=[4.8, 2.4]", "lengths are in metres"),
        ("quickstart", f"{BLADE}.trailing_edge_radius=0.3", "lengths are in metres"),
        ("quickstart", f"{BLADE}.tip_gap=0.5", "lengths are in metres"),
        ("quickstart", f"{BLADE}.lean=[0, 2]", "lengths are in metres"),
        ("turbine_rotor", f"{BLADE}.hub_fillet=0.8", "lengths are in metres"),
        ("turbine_rotor", "variables.lean.range=1.5", "offsets are in metres"),
        ("quickstart", f"{BLADE}.density=4.43", "1 g/cm3"),
        ("quickstart", f"{BLADE}.inlet_angle=[-0.803, -0.934, -1.03]", "radians"),
        ("quickstart", f"{BLADE}.stagger=-0.77", "radians"),
        ("turbine_rotor", f"{BLADE}.exit_angle=-1.01", "radians"),
        ("turbine_rotor", f"{INLET}.swirl=1.056", "radians"),
        ("compressor_stator", f"{INLET}.swirl=0.7", "radians"),
        ("quickstart", "fluid.cp=1.005", "1 kJ/kg/K"),
        ("quickstart", "fluid.viscosity=0.018", "1 cP"),
        ("pump", "fluid.viscosity=1", "1 cP"),
        ("pump", "fluid.viscosity=1e-6", "dynamic viscosity"),
        ("quickstart", "fluid.density=0.998", "1 g/cm3"),
        ("quickstart", "fluid.density=70", "give the viscosity too"),
        ("quickstart", "constraints.pressure_ratio={min: -0.5}", "write -0.5%"),
        ("quickstart", "constraints.pressure_ratio={min: 0.995}", "always holds"),
        ("quickstart", "constraints.pressure_ratio={within: 1}", "write 1%"),
        ("quickstart", "constraints.mass_flow={min: 0}", "always holds"),
        ("quickstart", "constraints.mass_flow={max: +1}", "never holds"),
        ("quickstart", "constraints.mass_flow={within: 1}", "write 1% for a percentage, or 1.0 for 1 kg/s"),
        ("quickstart", "constraints.mass_flow={within: 101%}", "reaches down to"),
        ("quickstart", "constraints.mass_flow={min: -150%}", "always holds"),
        ("quickstart", "constraints.efficiency={min: 85}", "a fraction such as 0.85"),
        ("quickstart", "constraints.efficiency={within: 0.5}", "write 0.5%"),
        ("quickstart", "constraints.efficiency={equals: 0.9, tolerance: 1}", "write 1%"),
        ("quickstart", "constraints.power={max: 750}", "give it in W"),
        ("quickstart", "constraints.power={within: 1}", "below the accuracy"),
        ("quickstart", "constraints.work={min: 31}", "give it in J/kg"),
        ("quickstart", "constraints.max_thickness={min: 2}", "never holds"),
        ("tradeoff", "constraints.root_stress={max: 300}", "give it in Pa"),
        ("turbine_stator", "constraints.loss={max: 5}", "always holds"),
        ("pump", "constraints.head={min: -1}", "write -1%"),
        ("pump", "constraints.power={max: 7.5}", "give it in W"),
    ],
)
def test_an_implausible_value_is_refused_at_its_key(example, override, expected):
    with pytest.raises(MfoptError) as caught:
        examples.load_example(example, [override])
    key = override.partition("=")[0].replace("pump.rpm", "pump")
    assert f" with --set: {key}" in str(caught.value) and expected in str(caught.value)


@pytest.mark.parametrize("example", ["quickstart", "turbine_stator"])
def test_a_machine_in_millimetres_is_refused(example):
    document = read_scaled_document(example, 1000)
    document["machine"]["blade"] |= {"hub_fillet": 0, "tip_fillet": 0}
    with pytest.raises(ValueError, match="metres"):
        Case.model_validate(document)


@pytest.mark.parametrize(
    "overrides",
    [
        [f"{INLET}.total_temperature=100", "machine.rpm=7400", f"{POINT}.throttle=28"],
        [
            f"{INLET}={{total_temperature: 4.5, total_pressure: 3000}}",
            "fluid={cp: 5193, gamma: 1.667}",
            "machine.rpm=4500",
            f"{POINT}.throttle=1.6",
        ],
        [f"{INLET}.total_temperature=25", "fluid={cp: 10300, gamma: 1.66, viscosity: 1.3e-6}"],
        [
            f"{INLET}={{total_pressure: 610, total_temperature: 210}}",
            "fluid={cp: 750, gamma: 1.33}",
            f"{POINT}.throttle=0.15",
        ],
        [f"{INLET}.total_pressure=1000", f"{POINT}.throttle=0.17"],
        [f"{INLET}.total_pressure=2.5e7", f"{POINT}.throttle=4000"],
        ["fluid={cp: 158, gamma: 1.67, viscosity: 2.3e-5}", "machine.rpm=6000"],
        ["fluid={density: 70.8, viscosity: 1.3e-5}", f"{INLET}.total_temperature=20"],
        ["fluid={density: 1.2, viscosity: 1.8e-5}"],
        ["fluid={density: 880, viscosity: 0.3}"],
        ["machine.rpm=0", "objective=null", "constraints={}", f"{BLADE}.inlet_angle=1", f"{BLADE}.exit_angle=0"],
        [f"{INLET}.swirl=0.7", f"{BLADE}.exit_angle=0.7"],
        ["constraints={mass_flow: {within: 1.0}, efficiency: {min: 0.85, max: 1}, power: {min: 0, max: 750000}}"],
        ["constraints={mass_flow: {within: 0.2}, pressure_ratio: {min: 1}, exit_angle: {within: 1}}"],
    ],
)
def test_an_unusual_real_case_is_accepted(overrides):
    assert load_case(QUICKSTART, overrides).conditions()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(0.01, 25), st.floats(0.05, 1.3), st.floats(700, 2e7), st.floats(130, 2200))
def test_every_dynamically_similar_rotor_is_accepted(length_factor, speed_factor, pressure, temperature):
    document, sound_factor = read_scaled_document("quickstart", length_factor), (temperature / 288.15) ** 0.5
    document["machine"]["rpm"] *= speed_factor * sound_factor / length_factor
    throttle = 16.9 * speed_factor * length_factor**2 * pressure / 101325 / sound_factor
    inlet = {"total_pressure": round(pressure, -2), "total_temperature": temperature}
    document["operating_points"] = {"design": {"throttle": throttle, "inlet": inlet}}
    assert Case.model_validate(document).machine.rpm


def test_a_large_hydro_turbine_is_accepted():
    document = read_scaled_document("turbine_rotor", 15)
    document["machine"]["rpm"] = 71.429
    point = {"inlet": {"total_pressure": 8e5, "swirl": 60}, "mass_flow": 4e5}
    document |= {"fluid": {"density": 1000}, "operating_points": {"design": point}}
    assert Case.model_validate(document | {"constraints": {"power": {"min": 1.5e8}}}).machine.rpm == 71.429


def test_a_stored_case_is_not_checked_for_plausibility():
    case = load_case(QUICKSTART, [f"{INLET}.total_pressure=1.013"], check_plausibility=False)
    assert read_stored_case(case.physics()).conditions() == case.conditions()


@pytest.mark.parametrize(
    ("override", "number"),
    [
        (f"{BLADE}.inlet_angle=[-46,5,-53,5,-59,5]", "-46,5"),
        (f"{BLADE}.inlet_angle=[46,25,53,75,59,25]", "46,25"),
        (f"{BLADE}.inlet_angle=[-46,-53,5,-59]", "-53,5"),
        (f"{BLADE}.inlet_angle=[-46,-53,-59,5]", "-59,5"),
        (f"{BLADE}.inlet_angle=[-46,5; -53,5]", "-46,5"),
        (f"{BLADE}.inlet_angle=[-46,5]", "-46,5"),
        (f"{BLADE}.inlet_angle={{0: -46,5, 1: -59}}", "-46,5"),
        (f"{BLADE}.inlet_angle={{0: -46, 0,3: -51, 1: -59}}", "0,3"),
        (f"{BLADE}.lean=[0,0,002]", "0,002"),
        (f"{INLET}.total_temperature=[288,15]", "288,15"),
        (f"{POINT}={{throttle: 16,9}}", "16,9"),
        (f"{POINT}={{back_pressure: 120,000}}", "120,000"),
        ("constraints.pressure_ratio={min: -0,5%}", "-0,5%"),
        ("fluid={viscosity: 1,8e-5}", "1,8e-5"),
        ("machine.hub=[[-0,06,0,15],[0,08,0,165]]", "-0,06"),
    ],
)
def test_a_number_that_a_comma_splits_is_refused(override, number):
    with pytest.raises(MfoptError, match=f": {number} has a comma between digits"):
        load_case(QUICKSTART, [override])


@pytest.mark.parametrize(
    "value",
    [
        "[-46,-53,-59]",
        "[40,45,50,55]",
        "[44,28,8]",
        "[20,0]",
        "[0,10,0]",
        "[43,40,41,39]",
        "{0: 40,1: 50}",
        "[-46.5,5]",
        "[40,45,\n 50,55]",
    ],
)
def test_a_list_without_spaces_is_read_as_typed(value):
    assert load_case(QUICKSTART, [f"{INLET}.swirl={value}"]).operating_points["design"].inlet.swirl == YAML().load(
        value
    )


def test_a_case_in_a_windows_code_page_is_the_same_case(tmp_path):
    text = "# Winkel in \N{DEGREE SIGN}\n" + QUICKSTART.read_text().replace("name: quickstart", "name: M\xfcller")
    (tmp_path / "case.yaml").write_text(text, encoding="cp1252")
    assert load_case(tmp_path / "case.yaml") == load_case(QUICKSTART, ["name=M\xfcller"])
