import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.cfd.external.quantities import Unreadable, convert_quantity, read_quantities
from mfopt.flow.quantities import UNITS

EXPECTED = {"efficiency": 0.912, "mass_flow": 12.5, "converged": 1}
FORMS = {
    "json": '{"efficiency": 0.912, "mass_flow": 12.5, "converged": true, "note": "x", "cpu": null}',
    "nested json": '{"converged": "yes", "quantities": {"Efficiency": "91.2 %", "mass flow [kg/s]": 12.5}}',
    "pairs": "# run 7\nefficiency = 0.912\nmass_flow: 1.25D+01 kg/s  ! inlet\nconverged = .TRUE.\n",
    "percent in the label": "Efficiency (%) = 91,2\r\nMass flow = 12500 g/s\r\nConverged = yes",
    "columns": 'Rotor 7\n\n"efficiency","mass_flow",ended,converged\n0.912,12.5,14:30,True\n,,,\n',
    "semicolons": "efficiency;mass_flow;converged\n0,912;12,5;1\n",
    "rows": "quantity,value,unit\nefficiency,91.2,%\nmass_flow,12.5,kg/s\nconverged,true,\n",
    "spaces": "  efficiency   mass_flow  converged\n  0.912  12.5  T\n",
}


def read(folder, text, names=None, encoding="utf-8"):
    (folder / "out.txt").write_bytes(text.encode(encoding))
    return read_quantities(folder / "out.txt", names or {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_values(tmp_path, form, encoding):
    assert read(tmp_path, FORMS[form], encoding=encoding) == pytest.approx(EXPECTED)


def test_the_users_name_replaces_the_usual_one(tmp_path):
    assert read(tmp_path, "efficiency = 0.8\neta_tt = 0.9\n", {"efficiency": "eta_tt"}) == {"efficiency": 0.9}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("efficiency = nan\n", "out.txt:1: efficiency 'nan' is not a finite number"),
        ('{"efficiency": NaN}', "not a finite number"),
        ('{"efficiency": true}', "not a finite number"),
        ("efficiency = 1e999\n", "not a finite number"),
        ("efficiency,mass_flow\nnan,nan\n", "not a finite number"),
        ("efficiency = 0.9l2\n", "unit 'l2'"),
        ("mass_flow = 27 slug/s\n", "unknown unit"),
        ("head = 8 bar\n", "'bar', which does not convert to m"),
        ("power [kW] = 900 W\n", "different units"),
        ("power,efficiency\nPS,-\n900,0.9\n", "unknown unit 'PS'"),
        ("power\nPS\n900\n", "unknown unit 'PS'"),
        ('{"power": 900, "unit": "PS"}', "the file's unit 'PS'"),
        ('{"meta": {"units": "imperial"}, "power": 900}', "the file's units are 'imperial'"),
        ('{"units": {"pressure": "psig"}, "back_pressure": 3}', "the file's unit 'psig'"),
        ("exit_angle = 41.5-\n", "not a finite number"),
        ("quantity,value,unit\nexit_angle,(41.5),deg\n", "not a finite number"),
        ("units = mm\nhead = 80\n", "the file's unit 'mm'"),
        ('{"efficiency": 91, "pressure_ratio": 1.4, "unit": "%"}', "the file's unit '%'"),
        ("power,efficiency\n900,0.9\nefficiency,power\n0.8,900\n", "only the final one"),
        ("power\n[kW]\n900\n[W]\n900\n", "only the final one"),
        ("mass_flow,12,500\n", "unknown unit '500'"),
        ("power = 1.#QNAN\n", "not a finite number"),
        ("power;efficiency\n#DIV/0!;0,9\n", "not a finite number"),
        ("back_pressure = 104,983\n", "decimals or thousands"),
        ("efficiency,0,912\n", "unknown unit"),
        ("efficiency,mass_flow\n0,912,12,5\n", "4 values under 2 names"),
        ("efficiency\n0.8\n0.9\n", "only the final one"),
        ("converged = maybe\n", "neither true nor false"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(Unreadable, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("form", FORMS)
def test_no_part_of_a_file_gives_a_wrong_value(tmp_path, form):
    for length in range(len(FORMS[form])):
        try:
            found = read(tmp_path, FORMS[form][:length])
        except Unreadable:
            continue
        assert found == pytest.approx({name: EXPECTED[name] for name in found}), FORMS[form][:length]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(1e-3, 1e7), st.sampled_from(["r", ".17e", ".17E", "25.17g"]))
def test_a_number_is_read_back_exactly(tmp_path_factory, value, form):
    text = repr(value) if form == "r" else format(value, form)
    assert read(tmp_path_factory.getbasetemp(), f"power = {text}\n") == {"power": value}


KILOWATT_FORMS = {
    "after the value": "power = 900 [kW]\nefficiency = 91.2%\n",
    "on one line": "power = 900 kW, efficiency = 0,912\n",
    "in CFX's spelling": "power = 9e5 [kg m^2 s^-3]\nefficiency = 0.912 []\n",
    "as a suffix": "power_kW,efficiency_pct\n900,91.2\n",
    "after a slash": "power / kW;efficiency in %\n900;91,2\n",
    "in a comment": "power = 900  # kW\nefficiency = 91.2  ! total-to-total, in %\n",
    "in a comment above": "# power in kW, efficiency [%]\npower = 900\nefficiency = 91.2\n",
    "in a comment for all": "# units: kW, bar\npower = 900\nefficiency = 0.912\n",
    "in a row": "power,efficiency\n[kW],[%]\n900,91.2\n",
    "in a row without brackets": "run,efficiency,power\nunit,1,kW\n7,0.912,900\n",
    "in a row with gaps": "efficiency;power;note\n;kW;\n0,912;900;\n",
    "in a short row": "efficiency   power\n   kW\n0.912  900\n",
    "in a damaged row": "efficiency,power\n[-],<b>[kW]</b>&nbsp;\n0.912,900\n",
    "in a row above": "kW,%\npower,efficiency\n900,91.2\n",
    "in a row below": "power,efficiency\n900,91.2\nkW,%\n",
    "in a commented row": "# power efficiency\n# [kW] [-]\n900 0.912\n",
    "in a spaced header": "power [kW]  efficiency (%)\n900  91,2\n",
    "in a drawn table": "| power | efficiency |\n|---|---|\n| kW | - |\n| 900 | 0.912 |\n",
    "under a repeated header": "power,efficiency\nkW,-\n900,0.912\nefficiency,power\n0.912,900\n",
    "in a column first": "power,kW,900\nefficiency,-,0.912\n",
    "in a named column": "id,quantity,unit,value,note\n1,power,kW,900,shaft\n2,efficiency,%,91.2,\n",
    "after an id": "2\n1 power 900 kW\n2 efficiency 0.912\n",
    "in columns between": "power,unit,efficiency,unit\n900,kW,91.2,%\n",
    "in a column of its own": "power,efficiency,power_unit\n900,0.912,kW\n",
    "in a key": "power = 900\npower_unit = kW\nefficiency = 0.912\nmesh_unit = mm\n",
    "in stacked tables": "Shaft\npower\nkW\n900\n\nefficiency,cpu\n0.912,3\n\nstep,residual\n1,0.5\n2,0.1\n",
    "under a count": "1\npower,efficiency\nkW,-\n1\n900,0.912\n",
    "in JSON objects": {"power": {"value": 900, "unit": "kW"}, "efficiency": {"value": 0.912, "units": None}},
    "in JSON pairs": {"power": [900, "kW"], "efficiency": [0.912], "history": [1, 2, 3]},
    "in JSON records": [{"name": "power", "value": 900, "unit": "kW"}, {"name": "efficiency", "value": 0.912}],
    "in JSON lists": {"names": ["power", "efficiency"], "units": ["kW", "%"], "values": [900, 91.2]},
    "in a JSON block": {"meta": {"units": {"power": "kW"}}, "results": {"power": 900, "efficiency": 0.912}},
    "in a JSON key": {"power": 900, "powerUnit": "kW", "efficiency": 0.912},
    "in a JSON sibling": {"shaft": {"power": 900, "unit": "kW"}, "efficiency": 0.912},
    "of another JSON object": {"motor": {"rating": 1, "unit": "MW"}, "power": 9e5, "efficiency": 0.912, "units": "SI"},
    "with grouped digits": "power = 900,000 W\nefficiency = 0.912\n",
    "with German grouping": "power;efficiency\n900.000;0,912\n",
}


@pytest.mark.parametrize("form", KILOWATT_FORMS)
def test_a_unit_is_applied_wherever_it_stands(tmp_path, form):
    text = KILOWATT_FORMS[form] if isinstance(KILOWATT_FORMS[form], str) else json.dumps(KILOWATT_FORMS[form])
    assert read(tmp_path, text) == pytest.approx({"power": 900_000, "efficiency": 0.912})


@pytest.mark.parametrize(("label", "name"), [("P_kW", "P_kW"), ("P", "P [kW]"), ("P (kW)", "P")])
def test_a_unit_in_the_users_name_is_applied(tmp_path, label, name):
    assert read(tmp_path, f"{label} = 900\n", {"power": name}) == {"power": 900_000}


def test_every_quantity_is_read_in_its_own_unit_and_in_others(tmp_path):
    text = "".join(f"{name} = 0.5 {unit or ''}\n" for name, unit in UNITS.items())
    assert read(tmp_path, text) == dict.fromkeys(UNITS, 0.5)
    text = "head = 100 ft\nexit_angle = -41.5 °\nMass flow 2 lbm/s\npressure_ratio = 1,450\n"
    expected = {"head": 30.48, "exit_angle": -41.5, "mass_flow": 0.90718474, "pressure_ratio": 1.45}
    assert read(tmp_path, text, encoding="cp1252") == pytest.approx(expected)


def test_a_python_value_is_converted():
    for value in (9e5, 900_000, "900 kW", (900, "kW"), {"value": 0.9, "unit": "MW"}, np.float32(9e5), np.array([9e5])):
        assert convert_quantity("power", value) == 900_000
    flags = (True, np.True_, 1, "Yes", False, 0.0, "no")
    assert [convert_quantity("converged", flag) for flag in flags] == [1, 1, 1, 1, 0, 0, 0]
    assert convert_quantity("head", 1.125) == 1.125
    for value in (None, True, np.nan, 10**400, 1j, "high", [1, 2], np.ones(2), "9 bar"):
        with pytest.raises(ValueError, match=r"^power '"):
            convert_quantity("power", value)
