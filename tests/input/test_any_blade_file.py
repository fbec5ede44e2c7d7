"""Properties of the blade readers."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mfopt.errors import MfoptError
from mfopt.geometry.blade import Blade
from mfopt.geometry.formats import geomturbo, table, turbogrid
from mfopt.geometry.formats.reading import read_blade
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.importing.curves import curves_of
from mfopt.study.examples import load_example

MACHINE = load_example("quickstart").machine
FILES = {"blade.csv": "blade.csv", "blade_hub.csv": "blade.csv", "blade.geomTurbo": "blade.geomTurbo"}
FILES |= dict.fromkeys(["blade.inf", "profile.curve", "shroud.curve"], "blade.inf")
JUNK = [
    "",
    "\n",
    " ",
    ",",
    ";",
    "\t",
    '"',
    "-",
    ".",
    "e999",
    "nan",
    "#",
    ":",
    "\0",
    "NI_END",
    "NI_BEGIN x\n",
    "XYZ\n",
    "9" * 9,
]
LAYOUTS = [(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", "."), ("  ", ","), (", ", ".")]


@cache
def clean_files(folder):
    points, walls = Blade(MACHINE, 3, 16).points({}).numpy(), (np.array(MACHINE.hub), np.array(MACHINE.casing))
    folder.mkdir()
    table.write(folder / "blade.csv", points, walls)
    turbogrid.write(folder / "blade.inf", points, walls, MACHINE.blades)
    geomturbo.write(folder / "blade.geomTurbo", points, walls, MACHINE)
    return {name: (folder / name).read_text() for name in FILES}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.floats(0, 1), st.sampled_from([0, 1, 3, 40, 400, 10**6]), st.lists(st.sampled_from(JUNK), max_size=3))
def test_a_damaged_file_gives_finite_curves_or_a_message(tmp_path_factory, name, place, cut, junk):
    folder = tmp_path_factory.getbasetemp() / f"damaged {name}"
    text = clean_files(folder)[name]
    start = int(place * len(text))
    (folder / name).write_text(text[:start] + "".join(junk) + text[start + cut :])
    try:
        curves = curves_of(read_blade(folder / FILES[name], Facts(axis="x") if name.endswith("csv") else Facts()))
    except MfoptError as error:
        assert 0 < len(str(error)) < 500 and "\n" not in str(error)
    else:
        assert all(np.isfinite(each).all() for each in [*curves.sections, curves.hub, curves.casing])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    arrays(float, (3, 4, 3), elements=st.floats(-2000, 2000)),
    st.sampled_from(LAYOUTS),
    st.sampled_from(["{:.6f}", "{:.9e}", "{:+.9E}", "{:.10g}"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "Rotor 7, revision 2\n\n", "# exported 2026-03-01\n"]),
    st.permutations(range(3)),
)
def test_a_table_gives_its_numbers_however_it_is_saved(
    tmp_path_factory, points, layout, form, encoding, newline, title, order
):
    delimiter, decimal = layout
    rows = [["Section", *("XYZ"[axis] for axis in order)]]
    for index, section in enumerate(points, 1):
        rows += [[str(index), *(form.format(point[axis]).replace(".", decimal) for axis in order)] for point in section]
    path = tmp_path_factory.getbasetemp() / "sections.txt"
    path.write_bytes((title + newline.join(map(delimiter.join, rows))).encode(encoding))
    assert np.array([each.values for each in table.read_main_blade([path]).sections]) == pytest.approx(points, abs=1e-6)


@pytest.mark.parametrize(("sections", "between"), [(1, []), (4, []), (4, [""]), (4, ["# Profile"])])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0, 1), st.sampled_from(["", "  ", ",,", "# checked"]))
def test_a_stray_line_cuts_no_section(tmp_path_factory, sections, between, place, stray):
    folder = tmp_path_factory.getbasetemp() / "stray"
    clean_files(folder)
    loops = Blade(MACHINE, 4, 40).points({}).numpy()[:sections]
    facts = Facts(axis="x", units="m")
    if sections == 1:
        loops[..., 1], facts = 0.2, Facts(axis="x", units="m", pitch=0.05)
    if not between:
        loops = np.concatenate([loops, loops[:, :1]], axis=1)
    lines = [line for loop in loops for line in [*between, *(",".join(map(str, point)) for point in loop)]]

    def read(lines):
        (folder / "blade.csv").write_text("\n".join(lines))
        return np.array(curves_of(read_blade(folder / "blade.csv", facts)).sections)

    cut = int(place * len(lines))
    assert read([*lines[:cut], stray, *lines[cut:]]) == pytest.approx(read(lines))
