"""The header of a coordinate table: which column holds which coordinate, and in what unit."""

import re
from dataclasses import dataclass, replace

from mfopt.errors import MfoptError
from mfopt.geometry.formats.text import Line
from mfopt.text import COMMENT
from mfopt.units import convert, find_unit, is_convertible

_NAMES = {
    "section": "section sec profile layer slice sectionid sectionno sectionnumber sectionindex",
    "blade": "blade bladeid",
    "x": "x",
    "y": "y",
    "z": "z",
    "axial": "axial",
    "tangential": "tangential pitchwise",
    "r": "r radius radial",
    "rtheta": "rtheta rt rth rθ",
    "theta": "theta th θ",
    "theta1": "theta1 thetass thetasuction",
    "theta2": "theta2 thetaps thetapressure",
}
COLUMNS = {spelling: name for name, spellings in _NAMES.items() for spelling in spellings.split()}
LABELS = ("section", "blade")
ANGLES = ("theta", "theta1", "theta2")
_FILLER_WORDS = ("coord", "coordinate", "pos", "position", "in")
_BRACKETED = re.compile(r"\s*[\[({]\s*([^\s,;\[\](){}]*)\s*[\])}]")
_AFTER_PREPOSITION = re.compile(r" +(?:/|in) +([^\s,;\"]+)")


@dataclass(frozen=True)
class Column:
    """One known column."""

    index: int
    unit: str | None = None


Header = dict[str, Column]
"""The known columns, by their names in `_NAMES`."""


def list_coordinates(header: Header) -> list[str]:
    """Return the names of the columns that hold lengths or angles, from left to right."""
    return sorted((name for name in header if name not in LABELS), key=lambda name: header[name].index)


def get_si_unit(name: str) -> str:
    """Return the SI unit of the coordinate `name`."""
    return "rad" if name in ANGLES else "m"


def _is_coordinate_unit(text: str) -> bool:
    return is_convertible(text, "m") or is_convertible(text, "rad")


def _split_cells(line: Line) -> list[str]:
    """Return the cells in lower case, each unit joined to its name as in `x[mm]`."""
    text = _BRACKETED.sub(r"[\1]", line.text.lstrip("".join(COMMENT)).strip().lower())
    text = _AFTER_PREPOSITION.sub(lambda match: f"[{match[1]}]" if _is_coordinate_unit(match[1]) else match[0], text)
    return Line(text, line.source).cells()


def _parse_label(cell: str) -> tuple[str | None, str | None]:
    """Return the column's name and unit."""
    unit = bracketed[1] if (bracketed := _BRACKETED.search(cell)) else None
    words = re.findall(r"[^\W_]+|°", _BRACKETED.sub("", cell))
    if not unit and len(words) > 1 and _is_coordinate_unit(words[-1]):
        unit = words.pop()
    name = COLUMNS.get("".join(word for word in words if word not in _FILLER_WORDS))
    return name, None if name in LABELS or unit in COLUMNS else unit or None  # `x (axial)` states no unit


def _check_units(header: Header, source: str) -> Header:
    for name in list_coordinates(header):
        try:
            convert(1.0, header[name].unit or get_si_unit(name), get_si_unit(name))
        except ValueError as error:
            raise MfoptError(f"{source}: column {name} {error}") from None
    return header


def parse_header(line: Line) -> tuple[Header, int]:
    """Return the columns that `line` names, none unless two are coordinates, and its number of cells."""
    header: Header = {}
    labels = [_parse_label(cell) for cell in _split_cells(line)]
    if len({name for name, _ in labels} - {None, *LABELS}) < 2:
        return {}, 0
    for index, (name, unit) in enumerate(labels):
        if name in header:
            raise MfoptError(f"{line.source}: there are two columns for {name}")
        if name:
            header[name] = Column(index, unit)
    return _check_units(header, line.source), len(labels)


def parse_units_row(line: Line) -> list[str] | None:
    """Return the cells of `line` if it is a row of units, with an empty string for a column that has none."""
    text = line.text.lstrip("".join(COMMENT))
    cells = [cell.strip("[](){} ") for cell in Line(re.sub(r"[\[({]\s*|\s*[\])}]", "", text), line.source).cells()]
    units = [cell if find_unit(cell) and _is_coordinate_unit(cell) else "" for cell in cells]
    other_cells = [cell for cell, unit in zip(cells, units, strict=True) if not unit and not find_unit(cell)]
    unit_count = sum(map(bool, units))
    # One cell may be a caption such as "unit", or an unknown unit, which `apply_units_row` then names.
    if not unit_count or len(other_cells) > 1 or any(map(str.isdigit, cells[1:])):
        return None
    return cells if unit_count > 1 or not other_cells else None


def apply_units_row(header: Header, cells: list[str], source: str) -> Header:
    """Return `header` with the units in `cells`."""
    names = list_coordinates(header)
    indices = [header[name].index for name in names]
    units = [cell for cell in cells if _is_coordinate_unit(cell)]
    if indices[-1] < len(cells) and all(cells[index] for index in indices) and len(units) != len(names):
        units = [cells[index] for index in indices]
    elif len(units) == 1 and len(cells) == 1:
        units = [cells[0] if is_convertible(cells[0], get_si_unit(name)) else "" for name in names]
    elif len(units) != len(names):  # Otherwise empty cells need not be counted, which spaces and tabs do not keep.
        units = [cells[index] if index < len(cells) else "" for index in indices]
    result = dict(header)
    for name, cell in zip(names, units, strict=True):
        unit = cell.strip("-")  # A dash states no unit.
        if unit and (stated := header[name].unit) and find_unit(stated) != find_unit(unit):
            raise MfoptError(f"{source}: column {name} has the unit {unit} here, and {stated} in the header")
        result[name] = replace(header[name], unit=unit or header[name].unit)
    return _check_units(result, source)
