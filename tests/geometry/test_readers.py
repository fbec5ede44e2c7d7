"""Every form of a file gives the same points."""

from dataclasses import replace

import numpy as np
import pytest
from drawn_blades import ROWS, cartesian, lines, write_turbogrid

from mfopt.errors import MfoptError
from mfopt.geometry.formats import text
from mfopt.geometry.formats.reading import read_blade
from mfopt.geometry.formats.settings import Facts
from mfopt.geometry.importing.curves import curves_of

ROW = replace(ROWS["compressor rotor"], tail="cut")
SECTIONS = [ROW.section(span, 20) for span in (0, 0.5, 1)]
HUB, CASING = ROW.wall(0), ROW.wall(1)


def read(path, row=None, **facts):
    return curves_of(read_blade(path, Facts(**facts), row=row))


def assert_same(curves):
    for found, wanted in zip(curves.sections, SECTIONS, strict=True):
        assert found[: len(wanted)] == pytest.approx(wanted, abs=1e-7)
    assert curves.hub == pytest.approx(HUB, abs=1e-7)
    assert curves.casing == pytest.approx(CASING, abs=1e-7)


def table(header, convert, delimiter=",", label="{}"):
    rows = (
        label.format(index) + delimiter + line
        for index, loop in enumerate(SECTIONS)
        for line in lines(convert(loop), delimiter).splitlines(keepends=True)
    )
    return header + "".join(rows)


def millimetres(loop):
    return 1000 * cartesian(loop, "z")


def two_runs(loop):
    return np.vstack([loop[:20], loop[:1], loop[:19:-1]])


def format_grouped(loop, group, decimal, delimiter, quote=""):
    """Rows in micrometres, with thousands separators."""
    marks = str.maketrans({",": group, ".": decimal})
    rows = ([quote + f"{value:,.3f}".translate(marks) + quote for value in row] for row in 1000 * millimetres(loop))
    return "".join(delimiter.join(row) + "\n" for row in rows)


def grouped_table(*marks):
    return "".join(marks[2].join(["x_um", "y_um", "z_um\n"]) + format_grouped(loop, *marks) for loop in SECTIONS)


XYZ = table("section,x_mm,y_mm,z_mm\n", millimetres)
LOOPS = [lines(millimetres(loop)) for loop in SECTIONS]
POINTS = np.vstack([millimetres(loop) for loop in SECTIONS])
IDS = 5000 + 2 * np.arange(len(POINTS))
TABLES = {
    "named units": XYZ,
    "title and empty rows": "Rotor 1, revision 2\n\n" + XYZ.replace("\n1,", "\n,,,\n1,", 3),
    "decimal commas": table("Section;X [mm];Y [mm];Z [mm]\n", millimetres, ";").replace(".", ","),
    "tabs and words": table("Profile\tx (mm)\ty (mm)\tz (mm)\n", millimetres, "\t", "S{}").replace("\n", "\r\n"),
    "quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in XYZ.splitlines()),
    "commented header": table("# section x y z\n", millimetres, " "),
    "no header": table("", millimetres, ", "),
    "columns in any order": table("section,z,y,x\n", lambda loop: millimetres(loop)[:, ::-1]),
    "cylindrical": table("section,z_m,r_mm,theta_deg\n", lambda loop: loop * [1, 1000, 180 / np.pi]),
    "two runs": table("section,x,y,z\n", lambda loop: millimetres(two_runs(loop))),
    "empty lines between": "\n".join(lines(millimetres(loop)) for loop in SECTIONS),
    "closed loops alone": "".join(lines(millimetres(np.vstack([loop, loop[:1]]))) for loop in SECTIONS),
    "open loops alone": "".join(LOOPS),
    "two runs alone": "".join(lines(millimetres(two_runs(loop))) for loop in SECTIONS),
    "a missing title": f"x y z\n{LOOPS[0]}x y z\n{LOOPS[1]}{LOOPS[2]}",
    "count line": "39 3\n" + "".join(LOOPS),
    "count line of three": "39 3 1\n" + "".join(LOOPS),
    "count lines for each section": "3\n" + "".join(f"{index} 39\n{loop}" for index, loop in enumerate(LOOPS)),
    "ids first": lines(np.c_[IDS, POINTS]),
    "ids last": lines(np.c_[POINTS, IDS]),
    "ids that are words": "".join(f"P{index} {lines([point])}" for index, point in enumerate(POINTS)),
    "ids under no name": "x y z\n" + lines(np.c_[IDS, POINTS]),
    "row of units": table("section,x,y,z\n,cm,cm,cm\n", lambda loop: millimetres(loop) / 10),
    "bracketed row of units": table(
        "section z r theta\n[-] [m] [m] [°]\n", lambda loop: loop * [1, 1, 180 / np.pi], " "
    ),
    "row of units between tabs": table("section\tx\ty\tz\n\tm\tm\tm\n", lambda loop: cartesian(loop, "z"), "\t"),
    "a dash for a unit": table("section,x,y,z_mm\n-,mm,mm,-\n", millimetres),
    "row of units alone": "(m) (m) (m)\n" + lines(POINTS / 1000),
    "units in words": table("Section;x in m;y / m;Z coordinate (m)\n", lambda loop: cartesian(loop, "z"), ";"),
    "a header that changes": f"x y z\n{LOOPS[0]}z_m y_m x_m\n".replace("x y z", "x_mm y_mm z_mm")
    + lines(POINTS[39:, ::-1] / 1000),
    "thousands commas": grouped_table(",", ".", ",", '"'),
    "thousands points": grouped_table(".", ",", ";"),
    "thousands spaces": grouped_table("\xa0", ",", "\t"),
    "thousands apostrophes": grouped_table("'", ".", " "),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "hub.csv").write_text("z_m,r_m\n" + lines(HUB, ","))
    (tmp_path / "Shroud.csv").write_text("r_cm,z_cm\n" + lines(100 * CASING[:, ::-1], ","))
    return tmp_path


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_form_of_table_gives_the_same_points(form, encoding, folder):
    (folder / "blade.csv").write_bytes(TABLES[form].encode(encoding))
    assert_same(read(folder / "blade.csv", units="mm", axis="z"))


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "cp1252"])
def test_windows_code_pages_keep_their_unit_signs(encoding, folder):
    title = {"cp1250": "Lopatka oběžného kola", "cp1251": "Рабочая лопатка", "cp1252": "Aube de la roue n° 1"}[encoding]
    content = table(f"{title}\nsection;z [µm];r [µm];theta [°]\n", lambda loop: loop * [1e6, 1e6, 180 / np.pi], ";")
    (folder / "blade.csv").write_bytes(content.encode(encoding))
    assert_same(read(folder / "blade.csv"))


@pytest.mark.parametrize(
    "content",
    [
        "z,r,theta\n" + lines(np.c_[1000 * HUB, np.full(len(HUB), 30)], ","),
        "z,r\nm,m\n" + lines(HUB, ","),
        "120 1\n" + lines(1000 * cartesian(HUB, "z")),
        lines(np.c_[np.arange(len(HUB)) + 1, 1000 * HUB]),
    ],
    ids=["theta", "row of units", "count line", "ids"],
)
def test_every_form_of_wall_gives_the_same_points(content, folder):
    (folder / "blade.csv").write_text(XYZ)
    (folder / "hub.csv").write_text(content)
    assert_same(read(folder / "blade.csv", axis="z"))


def test_integer_coordinates_of_a_wall_are_neither_ids_nor_counts(folder):
    (folder / "blade.csv").write_text(XYZ)
    (folder / "hub.csv").write_text("2 200 0\n100 200 0\n190 205 0\n")
    assert read(folder / "blade.csv", axis="x").hub.tolist() == [[0.002, 0.2], [0.1, 0.2], [0.19, pytest.approx(0.205)]]


@pytest.mark.parametrize("layout", ["ids first", "ids last", "count line"])
def test_a_plane_section_may_have_ids_or_a_count_line(layout, tmp_path):
    x, _, theta = two_runs(SECTIONS[0]).T
    plane, ids = np.c_[x, 0.2 * theta], np.random.default_rng(0).permutation(IDS[: len(x)])
    content = {"ids first": np.c_[ids, plane], "ids last": np.c_[plane, ids], "count line": [[20, 20], *plane]}[layout]
    (tmp_path / "vane.txt").write_text(lines(content))
    loop = read(tmp_path / "vane.txt", units="m", axis="x", pitch=0.03).sections[0]
    assert [np.ptp(loop[:, 0]), np.ptp(loop[:, 1] * loop[:, 2])] == pytest.approx(np.ptp(plane, axis=0), abs=1e-7)


SPLITTER = [loop * [0.5, 1, 0.5] + [0.07, 0, 0.1] for loop in SECTIONS]


@pytest.mark.parametrize("label", ["column", "title"])
def test_the_main_blade_of_a_table_is_its_longest(label, folder):
    blades = {"Splitter blade 1": SPLITTER, "Main Blade": SECTIONS}
    if label == "title":
        content = "".join(
            f"## {name}\n" + "\n".join(lines(millimetres(loop)) for loop in blade) for name, blade in blades.items()
        )
    else:
        content = "blade x y z\n" + lines(
            np.vstack(
                [
                    np.c_[[index] * 39, millimetres(loop)]
                    for index, blade in enumerate(blades.values())
                    for loop in blade
                ]
            )
        )
    (folder / "blade.csv").write_text(content)
    with pytest.raises(MfoptError, match="--main-blade"):
        read(folder / "blade.csv", units="mm", axis="z")
    assert_same(read(folder / "blade.csv", units="mm", axis="z", main_blade=True))


def test_a_table_may_give_both_sides_in_each_row(folder):
    sides = table("section,z_m,r_m,theta1_rad,theta2_rad\n", lambda loop: np.c_[loop[:20], loop[:20, 2] - 0.01])
    (folder / "blade.csv").write_text(sides)
    loop = read(folder / "blade.csv").sections[1]
    assert loop[:20] == pytest.approx(SECTIONS[1][:20], abs=1e-7)
    assert loop[:19:-1] == pytest.approx(SECTIONS[1][:20] - [0, 0, 0.01], abs=1e-7)


def test_one_numbered_plane_section_becomes_a_linear_cascade(tmp_path):
    x, _, theta = two_runs(SECTIONS[0]).T
    (tmp_path / "vane.txt").write_text(lines(np.c_[np.arange(len(x)) + 1, 0 * x + 0.001, 0.2 * theta, x], "\t"))
    with pytest.raises(MfoptError, match="--pitch"):
        read(tmp_path / "vane.txt", units="m", axis="z")
    curves = read(tmp_path / "vane.txt", units="m", axis="z", pitch=0.03, blades=500)
    assert np.pi * (curves.hub[0, 1] + curves.casing[0, 1]) / 500 == pytest.approx(0.03)
    for loop in curves.sections:
        assert np.ptp(loop[:, 1] * loop[:, 2]) == pytest.approx(0.2 * np.ptp(theta), abs=1e-7)


@pytest.mark.parametrize(
    ("content", "facts", "message"),
    [
        (TABLES["no header"], {"axis": "z"}, "--units"),
        (XYZ, {}, "--axis"),
        (table("section,z_m,r_m,theta\n", np.copy), {}, "theta_rad or theta_deg"),
        (XYZ + "2,1.0,nan,3.0\n", {}, r"blade.csv:119: 'nan' is not a usable number"),
        (XYZ + "2,1.0,,3.0\n", {}, "blade.csv:119: a value is missing"),
        (XYZ + "2,1,5,2,5,3,5\n", {}, "blade.csv:119: 7 values"),
        (table("blade,x,y,z\n", millimetres), {}, "splitters and tandem"),
        (XYZ + "## Splitter blade 1\n", {}, "splitters and tandem"),
        (table("section,x,y\n", lambda loop: loop[:, :2]), {}, "three coordinates"),
        ("41 3\n" + "".join(LOOPS), {}, "do not match the 117 rows"),
        (table("section,x,y,z\n,mm,mm,furlong\n", millimetres), {}, "blade.csv:2: column z has the unknown unit"),
        (table("section,x_mm,y_mm,z_mm\n,m,m,m\n", millimetres), {}, "the unit m here, and mm in the header"),
        (table("section,x [kg],y,z\n", millimetres), {}, "column x has the unit 'kg'"),
        (XYZ + "section,z,r,theta_rad\n3,0.1,0.3,0.0\n", {}, "the columns change from x, y, z to z, r, theta"),
        ("x\ty\tz\n" + "1,450\t2,125\t3,500\n" * 9, {}, "may mark decimals or thousands"),
        ("x,y,z\n" + "0.5,1,450.25,3.5\n" * 9, {}, "no thousands separators"),
        ("", {}, "no rows of coordinates"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_doubtful_table_is_refused_with_the_cause(content, facts, message, folder):
    (folder / "blade.csv").write_text(content)
    with pytest.raises(MfoptError, match=message):
        read(folder / "blade.csv", **facts)


@pytest.mark.parametrize("cell", ["NaN", "#DIV/0!", "about 0.06", ""])
def test_a_damaged_row_of_a_wall_is_never_dropped(cell, folder):
    (folder / "blade.csv").write_text(XYZ)
    (folder / "hub.csv").write_text(f"z_m,r_m\n{cell},0.196\n" + lines(HUB, ","))
    with pytest.raises(MfoptError, match=r"hub\.csv:2: "):
        read(folder / "blade.csv", axis="z")


def test_large_and_binary_files_are_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(text.MOST_BYTES + 1)
    (tmp_path / "noise.csv").write_bytes(np.random.default_rng(0).bytes(5000))
    for name, message in (("huge", "at most 20 MB"), ("noise", "not a text file"), ("absent", "No such file")):
        with pytest.raises(MfoptError, match=message):
            read(tmp_path / f"{name}.csv")


def test_an_inf_file_from_another_machine_finds_its_curves_by_their_tails(tmp_path):
    path = write_turbogrid(tmp_path, ROW, SECTIONS, axis="x", units="cm")
    for name in ("row2", "row1"):
        (tmp_path / name).mkdir()
    (tmp_path / "profile.curve").rename(profile := tmp_path / "row2" / "PROFILE.curve")
    (tmp_path / "row1" / "profile.curve").write_text("another row")
    (tmp_path / "profile.curve").write_text("an older blade")
    marked = profile.read_text().replace("\n# Profile 2", " le\n## made by hand\n# Profile 2")
    profile.write_bytes(("## Main Blade\n" + marked).replace(" ", "\t").replace("\n", "\r\n").encode())
    pieces = (HUB[40:80], HUB[:41], HUB[:78:-1])
    (tmp_path / "hub.curve").write_text("".join(f"# piece\n{lines(100 * cartesian(piece))}" for piece in pieces))
    inf = path.read_text().replace("profile.curve", r"D:\My work\row2\profile.curve").replace("hub.", "/home/me/hub.")
    path.write_text(inf.replace("Sets: 36", "Sets: +36").upper())
    assert_same(read(path))
    assert read_blade(path, Facts()).facts.blades == 36


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("Number of Blades Per Set: 2\n", "splitters and tandem"),
        ("Geometry Units: CM\n", "given twice"),
        ("Hub Data File: C:\\gone.curve\n", r"row.inf:4: C:\\gone.curve is not beside or below"),
    ],
)
def test_a_doubtful_inf_file_is_refused_with_the_cause(extra, message, tmp_path):
    with pytest.raises(MfoptError, match=message):
        read(write_turbogrid(tmp_path, ROW, SECTIONS, extra=extra))


def geomturbo(system="XYZ", rows=1, blades=1):
    """In millimetres, with the hub in two pieces."""

    def block(title, body):
        return f"NI_BEGIN\t{title}\n{body}NI_END\t{title}\n"

    def curve(word, points):
        return f"{word}\n+{len(points)}\n{lines(points)}"

    def side(name, index):
        convert = {"XYZ": millimetres, "ZRTH": lambda loop: loop * [1000, 1000, 1]}[system]
        curves = (f"# section\n{curve(system, convert(loop[index]))}" for loop in SECTIONS)
        return f"{name}\nSECTIONAL\n3\n{''.join(curves)}"

    pieces = {"a": HUB[:50], "b": HUB[49:], "c": CASING, "spare hub": HUB / 2}
    channel = "".join(
        block("basic_curve", f"NAME {name}\n" + block("zrcurve", curve("ZR", 1000 * points)))
        for name, points in pieces.items()
    )
    channel += block("channel_curve hub", "VERTEX CURVE_P a 0\nVERTEX CURVE_P a 1\nVERTEX CURVE_P b 1\n")
    channel += block("channel_curve shroud", "VERTEX CURVE_P c 0\nVERTEX CURVE_P c 1\n")
    gap = block("NITipGap", "WIDTH_AT_LEADING_EDGE 0.4\nWIDTH_AT_TRAILING_EDGE 0.6\n")
    sides = side("suction", list(range(20))) + side("pressure", [0, *range(38, 19, -1)])
    blade = block("NIBlade", gap + block("nibladegeometry", f"units 1\nnumber_of_blades 1\n{sides}"))
    row = block("nirow", f"NAME rotor\nPERIODICITY 36\nROTATION_SPEED -9000\n{blade * blades}")
    return f"GEOMETRY TURBO\nUNITS Millimeters\n{block('CHANNEL', channel)}{row * rows}NI_END GEOMTURBO\n"


@pytest.mark.parametrize("content", [geomturbo(), geomturbo().upper(), geomturbo("ZRTH").lower()], ids=range(3))
def test_geomturbo_files_give_points_speed_and_gap(content, tmp_path):
    (path := tmp_path / "row.geomTurbo").write_text(content)
    assert_same(read(path))
    facts = read_blade(path, Facts()).facts
    assert (facts.blades, abs(facts.rpm), facts.tip_gap.height) == (36, 9000, pytest.approx(0.0005))


def test_a_flag_overrules_an_entry_that_is_not_valid(tmp_path):
    (path := tmp_path / "row.geomTurbo").write_text(geomturbo().replace("PERIODICITY 36", "PERIODICITY 0.03"))
    with pytest.raises(MfoptError, match=r"0\.03, which is a linear cascade's pitch.*--blades"):
        read(path)
    assert read_blade(path, Facts(blades=209)).facts.blades == 209
    path = write_turbogrid(tmp_path, ROW, SECTIONS)
    path.write_text(path.read_text().replace("MM", "units").replace("36", "many").replace(": Z", ": 3"))
    assert_same(read(path, units="mm", blades=36, axis="z"))


def test_the_main_blade_of_a_geomturbo_row_can_be_read_alone(tmp_path):
    (path := tmp_path / "row.geomTurbo").write_text(geomturbo(blades=2))
    assert_same(read(path, main_blade=True))
    assert read_blade(path, Facts(main_blade=True)).facts.tip_gap.height == pytest.approx(0.0005)


def test_a_geomturbo_file_too_large_for_metres_must_state_its_units(tmp_path):
    (path := tmp_path / "row.geomTurbo").write_text(geomturbo().replace("UNITS Millimeters", "").replace("units 1", ""))
    with pytest.raises(MfoptError, match="--units"):
        read(path)


def test_one_of_several_geomturbo_rows_must_be_chosen(tmp_path):
    (path := tmp_path / "rows.geomTurbo").write_text(geomturbo(rows=2))
    with pytest.raises(MfoptError, match=r"--row: 1 \(rotor\), 2"):
        read(path)
    assert_same(read(path, row=2))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (geomturbo(blades=2), "splitters and tandem"),
        (geomturbo().replace("+20", "+19", 1), "more points than its count"),
        (geomturbo().replace("+20", "+21", 1), "expected one of 21 points"),
        ("\n".join(geomturbo().splitlines()[:-9]), "cut short"),
    ],
    ids=range(4),
)
def test_a_doubtful_geomturbo_file_is_refused_with_the_cause(content, message, tmp_path):
    (path := tmp_path / "row.geomTurbo").write_text(content)
    with pytest.raises(MfoptError, match=message):
        read(path)
