"""The one reader of field files: time steps, point tables and invalid values."""

import json
from pathlib import Path

import numpy as np
import pytest
import pyvista as pv
from hypothesis import given, settings
from hypothesis import strategies as st
from vtkmodules.vtkIOExodus import vtkExodusIIWriter

from mfopt.cfd.mesh_files import MeshFileError, read_mesh
from mfopt.cfd.point_tables import parse_point_table
from mfopt.flow.invalid_values import find_invalid_rows

TIMES = (0, 90, 500)
"""The last is not the last in alphabetical order. Each file's pressure equals its time."""
CUBE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
CUBE_FACES = ["0 3 2 1", "4 5 6 7", "0 1 5 4", "2 3 7 6", "0 4 7 3", "1 2 6 5"]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_cube(pressure):
    mesh = pv.UnstructuredGrid([8, *range(8)], [pv.CellType.HEXAHEDRON], np.array(CUBE, float))
    mesh.point_data["p"] = np.full(8, float(pressure))
    return mesh


def write_foam_file(path, class_name, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"FoamFile {{ version 2.0; format ascii; class {class_name}; object {path.name}; }}\n{content}\n")


def write_foam_region(directory, times, offset=0):
    mesh = directory / "constant" / "polyMesh"
    write_foam_file(mesh / "points", "vectorField", f"8({' '.join(f'({x + offset} {y} {z})' for x, y, z in CUBE)})")
    write_foam_file(mesh / "faces", "faceList", f"6({' '.join(f'4({face})' for face in CUBE_FACES)})")
    write_foam_file(mesh / "owner", "labelList", "6(0 0 0 0 0 0)")
    write_foam_file(mesh / "neighbour", "labelList", "0()")
    write_foam_file(mesh / "boundary", "polyBoundaryMesh", "1(walls { type wall; nFaces 6; startFace 0; })")
    for time in times:
        values = f"internalField uniform {time}; boundaryField {{ walls {{ type zeroGradient; }} }}"
        write_foam_file(directory / str(time) / "p", "volScalarField", f"dimensions [0 2 -2 0 0 0 0]; {values}")


def write_openfoam(times=TIMES, processor_times=()):
    write_foam_file(Path("system/controlDict"), "dictionary", "deltaT 1; writeControl timeStep; writeInterval 10;")
    if times:
        write_foam_region(Path(), times)
    for rank in range(2 * bool(processor_times)):
        write_foam_region(Path(f"processor{rank}"), processor_times, offset=rank)
    Path("case.foam").touch()
    return "case.foam"


def write_collection(name):
    for time in TIMES:
        build_cube(time).save(f"{time}.vtu")
    times = TIMES[::-1] if "unsorted" in name else TIMES
    entries = "".join(f'<DataSet timestep="{time}" file="{time}.vtu"/>' for time in times)
    series = {"file-series-version": "1.0", "files": [{"name": f"{time}.vtu", "time": time} for time in times]}
    collection = f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>'
    Path(name).write_text(collection if name.endswith(".pvd") else json.dumps(series))
    return name


def write_ensight():
    coordinates = "".join(f"{value:12.5e}\n" for value in np.transpose(CUBE).ravel())
    part, cell = f"part\n{1:10}\n", "".join(f"{index:10}" for index in range(1, 9))
    geometry = f"cube\ncube\nnode id off\nelement id off\n{part}cube\ncoordinates\n{8:10}\n{coordinates}"
    Path("a.geo").write_text(f"{geometry}hexa8\n{1:10}\n{cell}\n")
    for index, time in enumerate(TIMES):
        Path(f"p.{index}").write_text(f"p\n{part}coordinates\n" + f"{time:12.5e}\n" * 8)
    Path("a.case").write_text(
        "FORMAT\ntype: ensight gold\nGEOMETRY\nmodel: a.geo\nVARIABLE\nscalar per node: 1 p p.*\nTIME\ntime set: 1\n"
        "number of steps: 3\nfilename start number: 0\nfilename increment: 1\ntime values: 0 90 500\n"
    )
    return "a.case"


def write_xdmf(is_steady=False):
    grids = "".join(
        f'<Grid><Time Value="{time}"/><Topology TopologyType="Hexahedron" NumberOfElements="1">'
        '<DataItem Dimensions="1 8" NumberType="Int">0 1 2 3 4 5 6 7</DataItem></Topology><Geometry GeometryType="XYZ">'
        f'<DataItem Dimensions="8 3">{" ".join(map(str, np.ravel(CUBE)))}</DataItem></Geometry>'
        f'<Attribute Name="p" Center="Node"><DataItem Dimensions="8">{f"{time} " * 8}</DataItem></Attribute></Grid>'
        for time in TIMES
    )
    collection = f'<Grid GridType="Collection" CollectionType="Temporal">{grids}</Grid>'
    if is_steady:
        collection = "<Grid>" + grids.partition('<Time Value="500"/>')[2]
    Path("a.xdmf").write_text(f'<?xml version="1.0"?><Xdmf Version="2.0"><Domain>{collection}</Domain></Xdmf>')
    return "a.xdmf"


def write_exodus():
    source, writer = pv.get_reader(write_ensight()).reader, vtkExodusIIWriter()
    writer.SetInputConnection(source.GetOutputPort())
    writer.SetFileName("a.exo")
    writer.SetWriteAllTimeSteps(True)
    writer.Write()
    return "a.exo"


def write_tecplot():
    corners = sorted(CUBE, key=lambda corner: corner[::-1])
    zones = "".join(
        f'ZONE T="{time}", I=2, J=2, K=2, F=POINT\n' + "".join(f"{x} {y} {z} {time}\n" for x, y, z in corners)
        for time in TIMES
    )
    Path("a.dat").write_text(f'VARIABLES = "X", "Y", "Z", "p"\n{zones}')
    return "a.dat"


def write_time_table(is_stacked):
    header = "x,y,z,p\n" if is_stacked else "x,y,z,p,TimeStep\n"
    blocks = ["".join(f"{x},{y},{z},{t}{'' if is_stacked else f',{t}'}\n" for x, y, z in CUBE) for t in TIMES]
    Path("a.csv").write_text(header + (header if is_stacked else "").join(blocks))
    return "a.csv"


TIME_SERIES = {
    "openfoam": (write_openfoam, 8),
    "decomposed": (lambda: write_openfoam([0], TIMES), 16),
    "only decomposed": (lambda: write_openfoam([], TIMES), 16),
    "partly reconstructed": (lambda: write_openfoam([0, 90], TIMES), 16),
    "stale processors": (lambda: write_openfoam(TIMES, [0, 90]), 8),
    "pvd": (lambda: write_collection("a.pvd"), 8),
    "unsorted pvd": (lambda: write_collection("unsorted.pvd"), 8),
    "series": (lambda: write_collection("a.vtu.series"), 8),
    "ensight": (write_ensight, 8),
    "xdmf": (write_xdmf, 8),
    "steady xdmf": (lambda: write_xdmf(is_steady=True), 8),
    "exodus": (write_exodus, 8),
    "tecplot": (write_tecplot, 8),
    "time column": (lambda: write_time_table(is_stacked=False), 8),
    "stacked tables": (lambda: write_time_table(is_stacked=True), 8),
}


@pytest.mark.parametrize("format_name", TIME_SERIES)
def test_the_last_time_step_is_read(format_name):
    write_files, point_count = TIME_SERIES[format_name]
    assert read_mesh(Path(write_files())).point_data["p"].tolist() == [500] * point_count


def test_an_openfoam_case_that_has_not_run_gives_a_warning(caplog):
    read_mesh(Path(write_openfoam([0])))
    assert "initial condition" in caplog.text


POINTS, PRESSURES, VELOCITIES = [[0.5, 0.25, 0], [1.5, 0.125, 2]], [101325, 99000], [[1, 2, 3], [4, 5, 6.5]]
ROWS = ["0.5, 0.25, 0, 101325, 1, 2, 3", "1.5, 0.125, 2, 99000, 4, 5, 6.5"]
PLAIN_ROWS, NUMBERED_ROWS = "\n".join(ROWS) + "\n", f"1, {ROWS[0]}\n2, {ROWS[1]}\n"
CFD_POST_HEADER = "X [ m ], Y [ m ], Z [ m ], p [ Pa ], V u [ m s^-1 ], V v [ m s^-1 ], V w [ m s^-1 ]\n"
HEADER = "x,y,z,p,V_x,V_y,V_z\n"
TABLES = {
    "su2.csv": '"PointID","x","y","z","p","V_x","V_y","V_z"\n' + NUMBERED_ROWS,
    "su2.dat": ('"PointID", "x", "y", "z", "p", "V_x", "V_y", "V_z"\n' + NUMBERED_ROWS).replace(", ", "\t")
    + "EXT_ITER= 100\nAOA= 0\n",
    "fluent": "nodenumber, x-coordinate, y-coordinate, z-coordinate, p, x-V, y-V, z-V\n" + NUMBERED_ROWS,
    "fluent.txt": ("cellnumber, x-coordinate, y-coordinate, z-coordinate, p, x-V, y-V, z-V\n" + NUMBERED_ROWS).replace(
        ",", "  "
    ),
    "cfd-post.csv": f"\n[Name]\nRotor\n\n[Data]\n{CFD_POST_HEADER}{PLAIN_ROWS}\n[Faces]\n0, 1, 1\n",
    "two-locations.csv": "".join(f"[Name]\nBlock {n}\n[Data]\n{CFD_POST_HEADER}{ROWS[n]}\n" for n in (0, 1)),
    "paraview.csv": '"p","V:0","V:1","V:2","vtkValidPointMask","Points:0","Points:1","Points:2"\n'
    "101325,1,2,3,1,0.5,0.25,0\n0,0,0,0,0,9,9,9\n99000,4,5,6.5,1,1.5,0.125,2\n",
    "reordered.csv": f"{HEADER}{ROWS[0]}\np,z,y,x,V_x,V_y,V_z\n99000,2,0.125,1.5,4,5,6.5\n",
    "units-row.csv": f"{HEADER}mm,mm,mm,kPa,m/s,m/s,m/s\n500,250,0,101.325,1,2,3\n1500,125,2000,99,4,5,6.5\n",
    "unit-suffixes.csv": "x_mm,y_mm,z_mm,p_bar,V_x,V_y,V_z\n500,250,0,1.01325,1,2,3\n1500,125,2000,0.99,4,5,6.5\n",
    "german.csv": "Strömung\r\nx;y;z;p;V_x;V_y;V_z;\r\n0,5;0,25;0;101.325;1;2;3;\r\n1,5;0,125;2;99.000;4;5;6,5;\r\n",
    "fortran.dat": "# x y z p V_x V_y V_z\n 5.D-1 .25 0 1.01325D+05 1 2 3\n# more\n 1.5D0 .125 2 9.9D+04 4 5 6.5\n",
    "totals.csv": f"id,{HEADER}{NUMBERED_ROWS}Total,2,0.375,2,200325,5,7,9.5\n",
    "titles.csv": f"Columns: x y z in metres\nRun 3\n{HEADER}{PLAIN_ROWS}",
    "zones.csv": f"zone,{HEADER}box 1,{ROWS[0]}\nbox 2,{ROWS[1]}\n,,,,,,,\nMean,,,,100162,,,\n",
}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", TABLES)
def test_each_programs_table_gives_the_same_field(name, encoding):
    Path(name).write_bytes(TABLES[name].encode(encoding))
    mesh = read_mesh(Path(name))
    assert [name for name, array in mesh.point_data.items() if array.dtype.kind == "f"] == ["p", "V"]
    for actual, expected in ((mesh.points, POINTS), (mesh["p"], PRESSURES), (mesh["V"], VELOCITIES)):
        np.testing.assert_allclose(actual, expected)


def test_a_requested_column_keeps_its_name():
    table = parse_point_table(CFD_POST_HEADER + PLAIN_ROWS, ["p [ Pa ]", "V w"])
    assert list(table.arrays) == ["p [ Pa ]", "V u", "V v", "V w"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN_ROWS, "no header names its coordinates"),
        (HEADER, "no rows of numbers"),
        ("x,y,p\n0,5,1,5,2,5\n", "more cells than the 3"),
        ("x,y,p\n0,0,1\n0,1,1.2.3\n", "'1.2.3' in row 2 of column 'p' is not a number"),
        ("x;y;p\n0;0;1.450\n0;1;2.500\n", "decimals or thousands"),
        ("x,y,z,p\n0,0,0.5-,1\n", "column 'z' holds no numbers"),
        ("x,y,p,p\n0,0,1,2\n", "two columns are named 'p'"),
        ("x [furlong],y [furlong],p\n0,0,1\n", "unit 'furlong'"),
        ("x [mm],y,p\n0,0,1\n", "only some of its coordinates"),
        ("x,y,p\n0,0,1 kPa\n", "put the unit in the header"),
        ("x,y,p\n0,0,1\nx,y,T\n0,1,1\n", "differ in columns"),
    ],
)
def test_a_faulty_table_gives_its_cause(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(MeshFileError, match=f"a.csv: .*{message}"):
        read_mesh(Path("a.csv"))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.floats(-1e9, 1e9, width=32), min_size=4, max_size=4), min_size=1, max_size=5),
    st.permutations(range(4)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), ("  ", "."), (" ", ",")]),
)
def test_a_table_in_any_column_order_and_dialect_round_trips(rows, order, dialect):
    delimiter, decimal_mark = dialect
    cells = [["x", "y", "z", "p"], *([f"{value:.9e}".replace(".", decimal_mark) for value in row] for row in rows)]
    table = parse_point_table("".join(delimiter.join(row[index] for index in order) + "\n" for row in cells))
    np.testing.assert_allclose(np.column_stack([table.points, table.arrays["p"]]), rows, rtol=1e-8)


@pytest.mark.parametrize("sentinel", [np.nan, np.inf, 1.7e308, -1.7e308, 3.4028235e38, 1e20, -1e30, 4.7e22, -9999])
@pytest.mark.parametrize("row_count", [50, 50_000])
def test_sentinels_are_found_in_a_field(sentinel, row_count):
    values = np.random.default_rng(0).normal([1e5, 0], [5e3, 100], (row_count, 2))
    values[7, 0] = values[13, 1] = sentinel
    assert np.flatnonzero(find_invalid_rows(values)).tolist() == [7, 13]


def test_wide_ranges_and_uniform_regions_are_valid():
    dissipation, density = np.logspace(-3, 12, 1000), np.repeat([1.2, 1000], 500)
    assert not find_invalid_rows(np.column_stack([dissipation, density, np.repeat([0, 1e5], 500)])).any()
