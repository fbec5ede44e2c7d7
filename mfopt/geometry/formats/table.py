"""Coordinate tables, with or without a header. TurboGrid's curve files are such tables."""

from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from mfopt.errors import MfoptError
from mfopt.files import write_text
from mfopt.geometry.formats.contents import Contents, Points, find_main_blade
from mfopt.geometry.formats.table_header import ANGLES, list_coordinates
from mfopt.geometry.formats.table_rows import Block, read_blocks
from mfopt.geometry.formats.text import rows_text
from mfopt.geometry.spanwise import Array
from mfopt.units import convert

WALL_NAMES = {"hub": ("hub",), "casing": ("casing", "shroud")}
AXES = ("x", "y", "z", "axial")


def _coordinates(blocks: list[Block], is_wall: bool) -> list[Points]:
    """All rows as one curve, or as two where each row holds both sides."""
    header, source = blocks[0].header, blocks[0].rows[0].source
    stated = (each.header[name].unit for each in blocks for name in list_coordinates(header) if name not in ANGLES)
    length_unit = next(filter(None, stated), None)
    units = convert(1.0, length_unit, "m") if length_unit else None

    def read_coordinate(name: str) -> Array:
        target, parts = "rad" if name in ANGLES else length_unit, []
        for block in blocks:
            values, unit = block.parse_column(block.header[name].index), block.header[name].unit
            if not unit and name in ANGLES:
                raise MfoptError(f"{source}: give the unit of {name} in the header: {name}_rad or {name}_deg")
            parts.append(convert(values, unit, target) if unit else values)
        return np.concatenate(parts)

    axes = [name for name in AXES if name in header]
    zeros = np.zeros(sum(len(block.rows) for block in blocks))
    if is_wall and len(axes) == 2 and "r" not in header:
        axial_name, radius_name = sorted(axes, key=lambda name: header[name].index)
        return [Points(np.column_stack([*map(read_coordinate, (axial_name, radius_name)), zeros]), source, True, units)]
    if axes[:3] == ["x", "y", "z"] or axes == ["x", "y"] or (axes == ["axial"] and "tangential" in header):
        columns = [read_coordinate(name) for name in (axes[:3] if len(axes) > 1 else ("axial", "tangential"))]
        return [Points(np.column_stack([*columns, zeros][:3]), source, False, units)]
    if len(axes) != 1 or "r" not in header:
        raise MfoptError(f"{source}: the header must name x, y and z, or else one axial coordinate and r")
    axial, radius = read_coordinate(axes[0]), read_coordinate("r")
    thetas = [zeros]  # A wall is a surface of revolution, so its theta is not read.
    if not is_wall and (angles := [name for name in ANGLES if name in header]):
        thetas = [read_coordinate(name) for name in angles[-2:]]
    elif not is_wall and "rtheta" in header:
        thetas = [read_coordinate("rtheta") / radius.clip(min=1e-30)]
    return [Points(np.column_stack([axial, radius, theta]), source, True, units) for theta in thetas]


def _runs(labels: list[int]) -> list[Array]:
    return [np.array(list(run)) for _, run in groupby(range(len(labels)), labels.__getitem__)]


def _closures(values: Array) -> list[Array]:
    """Split where the points come back to a section's first, if every section does."""
    starts, points = [0], values.tolist()
    for index, point in enumerate(points):
        if index >= starts[-1] + 3 and point == points[starts[-1]]:
            starts.append(index + 1)
    return [np.arange(*ends) for ends in pairwise(starts if starts[-1] == len(points) else [0, len(points)])]


def _labels(blocks: list[Block], name: str) -> list[str]:
    """The words of the column `name`; a spreadsheet may give each only once."""
    labels = [""]
    for block in blocks:
        for cell in block.get_cells(block.header[name].index) if name in block.header else [""] * len(block.rows):
            labels.append(cell or labels[-1])
    return labels[1:]


def _group_by_label(labels: list[str], indices: Array) -> list[Array]:
    members: dict[str, list[int]] = {}
    for index in indices.tolist():
        members.setdefault(labels[index], []).append(index)
    return list(map(np.array, members.values()))


def _read(path: Path, is_wall: bool) -> tuple[list[list[Points]], bool]:
    """The curves of each blade, and whether a title names a splitter or a tandem blade."""
    blocks, blade_titles = read_blocks(path, is_wall)
    rows, sides = [row for block in blocks for row in block.rows], _coordinates(blocks, is_wall)
    blade_labels = [f"{row.blade} {label}" for row, label in zip(rows, _labels(blocks, "blade"), strict=True)]
    section_labels = _labels(blocks, "section")

    def split_curves(indices: Array) -> list[Points]:
        if all("section" in block.header for block in blocks):
            groups = _group_by_label(section_labels, indices)
        else:
            titled = _runs([rows[index].title_count for index in indices])
            spaced = _runs([rows[index].title_count + rows[index].blank_count for index in indices])
            splits = _closures(sides[0].values[indices]), spaced
            runs = next((split for split in splits if 1 < len(split) < len(indices) / 2), titled)
            groups = [indices[run] for run in runs]
        if len(groups) > 2 and not is_wall and len(list_coordinates(blocks[0].header)) < 3:
            raise MfoptError(f"{path}: several sections need three coordinates each, and there are two")
        return [
            replace(sides[0], values=np.vstack([side.values[group] for side in sides]), source=rows[group[0]].source)
            for group in groups
        ]

    blades = [split_curves(indices) for indices in _group_by_label(blade_labels, np.arange(len(rows)))]
    return blades, any(not title.startswith("main") for title in blade_titles)


def read_main_blade(paths: list[Path]) -> Contents:
    """The main blade's sections in one table, or in one table for each blade of a set."""
    tables = [_read(path, is_wall=False) for path in paths]
    blades = [blade for table_blades, _ in tables for blade in table_blades]
    has_other_blades = len(blades) > 1 or any(names_splitter for _, names_splitter in tables)
    return Contents(blades[find_main_blade(blades)], has_other_blades=has_other_blades)


def read_wall(path: Path) -> list[Points]:
    """The pieces of a hub or a casing."""
    return [piece for pieces in _read(path, is_wall=True)[0] for piece in pieces]


def _beside(path: Path, wall: str) -> Path | None:
    """The wall's table that goes with `path`: blade_hub.csv or else hub.csv for blade.csv."""
    files = {each.name.lower(): each for each in sorted(path.parent.iterdir())}
    names = (f"{start}{word}{path.suffix}".lower() for start in (f"{path.stem}_", "") for word in WALL_NAMES[wall])
    return next((files[name] for name in names if name in files), None)


def read(path: Path, skip: tuple[str, ...] = ()) -> Contents:
    """A table of sections, and the tables of the walls beside it, but for those to `skip`."""
    contents = read_main_blade([path])
    hub, casing = (read_wall(file) if wall not in skip and (file := _beside(path, wall)) else [] for wall in WALL_NAMES)
    return replace(contents, hub=hub, casing=casing)


def write(path: Path, points: Array, walls: tuple[Array, Array]) -> list[Path]:
    """(sections, loop_points, 3) points as CSV, and the (n, 2) hub and casing beside it."""
    numbers = np.indices(points.shape[:2]).reshape(2, -1).T + 1
    write_text(path, "section,point,x_m,y_m,z_m\n" + rows_text(np.hstack([numbers, points.reshape(-1, 3)]), ","))
    files = [path.with_stem(f"{path.stem}_{wall}") for wall in WALL_NAMES]
    for file, wall in zip(files, walls, strict=True):
        write_text(file, "x_m,r_m\n" + rows_text(wall, ","))
    return [path, *files]
