"""Text tables of points and values, such as SU2's text restart and the exports of Fluent, CFD-Post and ParaView.

A ValueError's message names what is wrong with the table.
"""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

from mfopt import text as text_parsing
from mfopt import units

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_ROWS, _MAX_HEADER_LENGTH = 200, 50_000
_DELIMITERS = "\t;,| "
_SI_UNITS = ("m", "Pa", "K", "m/s", "kg/m3", "J/kg")
_COORDINATE = re.compile(
    r"(?:(?:points?|coord(?:inate)?s?|pos(?:ition)?|centroid|(?:cell.?)?cent(?:er|re)s?)[ _:.\[-]*([xyz012])\]?)"
    r"|([xyz])(?:[ _-]*(?:coord(?:inate)?|pos(?:ition)?|location))?",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"(global|vtkoriginal)?[ _]?(point|node|cell|element|vertex|zone|block|row)?[ _-]?(ids?|index|number|no\.?|nr\.?|#)"
    r"|point|node|cell|element|zone|block|vtkvalidpointmask|vtkghosttype|",
    re.IGNORECASE,
)
_TIME = re.compile(r"(flow|solution)?[ _-]?time([ _-]?(step|value))?", re.IGNORECASE)
_COMPONENT_PATTERNS = (
    ("{}_x", "{}_y", "{}_z"),
    ("{}_X", "{}_Y", "{}_Z"),
    ("{}:0", "{}:1", "{}:2"),
    ("{}_0", "{}_1", "{}_2"),
    ("x-{}", "y-{}", "z-{}"),
    ("{} u", "{} v", "{} w"),
    ("{} X", "{} Y", "{} Z"),
    ("{}[i]", "{}[j]", "{}[k]"),
)
_SPACED_LABEL = re.compile(r'"[^"]*"|[^\s\[(]+(?:\s*(?:\[[^\]]*\]|\([^)]*\)))*|\[[^\]]*\]|\([^)]*\)')
# Every header matches, and a row of numbers does not.
_HEADER_HINT = re.compile(r"[xXyYsSrRnN].*")
_SECTION = re.compile(r"\n\[(?:Name|Data|Faces|Lines)\]")
_COMMENT = re.compile(r"\n[ \t]*([#!%/].*)")
# SU2 ends a restart file with lines such as `EXT_ITER= 100`, and a spreadsheet may end with a row of totals.
_FOOTER = re.compile(r'\n[ \t"]*(?:[A-Za-z_]+ *=|(?i:totals?|sum|mean|average|min|max)\b).*')


@dataclass(frozen=True)
class PointTable:
    """Values with a stated unit of length, pressure, temperature, velocity, density or specific energy are in SI."""

    points: np.ndarray
    """(points, 3); a coordinate that the table lacks is 0."""
    arrays: dict[str, np.ndarray]
    """(points,) or (points, 3). Identifiers are integers, and all else is floating point."""
    units: dict[str, str]
    """Of the arrays that state one, after the conversion."""
    has_length_unit: bool


@dataclass(frozen=True)
class _Header:
    labels: list[str]
    delimiter: str
    start: int
    end: int
    """`start` and `end` are the line's offsets in the text."""


def _split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [label.strip('"') for label in _SPACED_LABEL.findall(line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _split_unit(label: str) -> tuple[str, str | None]:
    """Return the name and the unit in a column's `label`. Parentheses and suffixes count only with a known unit."""
    name, unit = units.split_label(label)
    if unit is not None and (units.find_unit(unit) or (label.endswith("]") and unit.lower() not in tuple("xyzijk"))):
        return name, unit
    for name, unit in units.split_unit_suffix(label):
        # One letter is more often a subscript, as in V_m.
        if _find_si_unit(unit) and (len(unit) > 1 or _COORDINATE.fullmatch(name)):
            return name, unit
    return label, None


def _find_si_unit(unit: str | None) -> str | None:
    return next((si_unit for si_unit in _SI_UNITS if units.is_convertible(unit, si_unit)), None)


def _find_axis(name: str) -> int | None:
    match = _COORDINATE.fullmatch(name)
    return "xyz012".index((match[1] or match[2]).lower()) % 3 if match else None


def _find_headers(text: str) -> Iterator[_Header]:
    """Yield each line that names at least two coordinates."""
    for match in _HEADER_HINT.finditer(text):
        start = text.rfind("\n", 0, match.start()) + 1
        line = text[start : match.end()].lstrip("#!%/ ")
        if len(line) > _MAX_HEADER_LENGTH or not re.search(
            r"(?i)[xyz].*[xyz]|[a-z][ _:.]?[01]\b.*[a-z][ _:.]?[12]", line
        ):
            continue
        for delimiter in _DELIMITERS:
            labels = _split_line(line, delimiter)
            if len({_find_axis(_split_unit(label)[0]) for label in labels} - {None}) >= 2:
                yield _Header(labels, delimiter, start, match.end())
                break


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def has_table_header(text: str) -> bool:
    """Return whether a line of `text` names the coordinates of a point table."""
    return any(_find_headers(_normalize_newlines(text)))


def _parse_cells(cells: list[str], file_marks: set[str], delimiter: str, label: str) -> np.ndarray | None:
    """Parse a column that pandas could not. Return None if it is text, and NaN for a cell without a value."""
    cells = [cell.strip() for cell in cells]
    is_missing = {
        cell: bool(text_parsing.NO_VALUE.fullmatch(cell)) or not re.search(r"\d", cell) for cell in set(cells)
    }
    candidates = [cell for cell in cells if not is_missing[cell]]
    if not any(text_parsing.parse_candidates(cell) for cell in candidates[:_SAMPLE_ROWS]):
        if candidates and (parts := text_parsing.split_number(candidates[0])) and _find_si_unit(parts[1]):
            raise ValueError(f"column '{label}' has '{candidates[0]}'; put the unit in the header, in brackets")
        return None
    mark = text_parsing.infer_decimal_mark(candidates[: 10 * _SAMPLE_ROWS], file_marks, delimiter)
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if not is_missing[cell]:
            try:
                is_plain = text_parsing.is_number(cell) and not text_parsing.is_ambiguous(cell)
                values[index] = text_parsing.to_float(cell) if is_plain else text_parsing.parse_number(cell, mark)
            except ValueError as error:
                raise ValueError(f"'{cell}' in row {index + 1} of column '{label}' {error}") from None
    return values


def _parse_rows(rows: bytes, header: _Header) -> list[np.ndarray | None]:
    """Return the numbers in each column, or None for a column of text."""
    import pandas as pd  # Slow to import.

    column_count = len(header.labels)
    too_many_cells = f"a row has more cells than the {column_count} of its header"

    def read_frame(**options: object) -> "pd.DataFrame":
        separator = r"\s+" if header.delimiter == " " else header.delimiter
        # The spare column takes a delimiter at the end of a row.
        layout = {"sep": separator, "names": range(column_count + 1), "index_col": False, "skipinitialspace": True}
        try:
            with warnings.catch_warnings(action="ignore"):
                return pd.read_csv(io.BytesIO(rows), **layout, **options)
        except pd.errors.ParserError as error:
            raise ValueError(f"{too_many_cells}, or a quotation mark is not closed ({str(error).strip()})") from None

    sample = [cell.strip() for cell in read_frame(nrows=_SAMPLE_ROWS, dtype=str).fillna("").to_numpy().ravel()]
    marks = text_parsing.find_decimal_marks(sample)
    needs_inference = len(marks) != 1 and any(map(text_parsing.is_ambiguous, sample))
    frame = read_frame(dtype=str) if needs_inference else read_frame(decimal="," if marks == {","} else ".")
    if frame.pop(column_count).notna().any():
        raise ValueError(too_many_cells)
    if unparsed := [index for index in frame if frame[index].dtype.kind not in "fiu"]:
        frame[unparsed] = read_frame(dtype=dict.fromkeys(unparsed, str))[unparsed].fillna("")
    return [
        _parse_cells(frame[index].tolist(), marks, header.delimiter, label)
        if index in unparsed
        else frame[index].to_numpy(float)
        for index, label in enumerate(header.labels)
    ]


def _extract_rows(body: str, header: _Header) -> tuple[list[str], bytes]:
    """Return the row of units, if any, and the rows of values in `body`, the text from a header to the next."""
    if section := _SECTION.search(body):  # CFD-Post lists the faces or lines after the points.
        body = body[: section.start()]
    first_line = next(re.finditer(r"\n(.*\S.*)|$", body))
    cells = _split_line((first_line[1] or "").lstrip("#!/ "), header.delimiter)
    has_numbers = any(text_parsing.parse_candidates(cell) for cell in cells if cell != "1")
    if has_units := not has_numbers and any(units.is_unit_cell(cell) for cell in cells if cell not in ("", "1")):
        if header.delimiter == " " and len(cells) != len(header.labels):
            raise ValueError(f"its row of units has {len(cells)} cells, and its header has {len(header.labels)}")
        body = body[first_line.end() :]
    body = _COMMENT.sub(lambda line: "" if text_parsing.is_comment(line[1]) else line[0], _FOOTER.sub("", body))
    return cells if has_units else [], body.encode()


def _parse_block(body: str, header: _Header, requested: Collection[str]) -> PointTable | None:
    """Return the table under one `header`, with a scalar array for each column, or None if it has no rows."""
    unit_cells, rows = _extract_rows(body, header)
    if not re.search(rb'(?m)(?:^|[,;|\t])[ "]*[-+.,]*\d', rows):  # A comment or a title names the coordinates too.
        return None
    coordinates: dict[int, np.ndarray] = {}
    arrays: dict[str, np.ndarray] = {}
    array_units: dict[str, str] = {}
    length_units = set()
    for label, unit_cell, values in zip(
        header.labels, chain(unit_cells, [""] * len(header.labels)), _parse_rows(rows, header), strict=False
    ):
        name, unit = _split_unit(label)
        unit = unit or unit_cell.strip("[]() ") or None
        if values is None:
            if _find_axis(name) is not None:
                raise ValueError(f"column '{label}' holds no numbers")
            continue
        if si_unit := _find_si_unit(unit):
            values, unit = units.convert(values, unit, si_unit), si_unit
        if (axis := _find_axis(name)) is not None:
            if unit not in (None, "m", "-"):
                raise ValueError(f"column '{label}' has the unit '{unit}'; use {', '.join(units.list_units('m'))}")
            length_units.add(unit == "m")
            stored = coordinates.setdefault(axis, values)
        else:
            stored = arrays.setdefault(name := label if label in requested else name, values)
            array_units |= {name: unit} if unit else {}
        if name and not np.array_equal(stored, values, equal_nan=True):
            raise ValueError(f"two columns are named '{name}', with different values")
    if len(length_units) > 1:
        raise ValueError("only some of its coordinates state a unit")
    # Titles, totals and empty rows have no coordinates.
    is_point = np.logical_or.reduce([~np.isnan(values) for values in coordinates.values()])
    points = np.column_stack([coordinates.get(axis, np.zeros(len(is_point))) for axis in range(3)])[is_point]
    arrays = {name: values[is_point] for name, values in arrays.items()}
    return PointTable(points, arrays, array_units, True in length_units) if len(points) else None


def _is_identifier(name: str, values: np.ndarray) -> bool:
    if not (np.isfinite(values).all() and np.array_equal(values, values.round())):
        return False
    return bool(_IDENTIFIER.fullmatch(name)) or (values[0] in (0, 1) and len(values) > 2 and all(np.diff(values) == 1))


def _group_vectors(arrays: dict[str, np.ndarray], requested: Collection[str]) -> dict[str, list[str]]:
    """Return the columns of each array. Three components make a vector, unless one is `requested` on its own."""
    groups = {name: [name] for name in arrays}
    for patterns in _COMPONENT_PATTERNS:
        prefix, suffix = patterns[0].split("{}")
        for name in arrays:
            stem = name.removeprefix(prefix).removesuffix(suffix)
            components = [pattern.format(stem) for pattern in patterns]
            is_free = stem not in groups and not {*components} & {*requested}
            if name == components[0] and is_free and {*components} <= groups.keys():
                groups = {
                    stem if key == name else key: components if key == name else columns
                    for key, columns in groups.items()
                    if key not in components[1:]
                }
    return groups


def parse_point_table(text: str, requested: Collection[str] = ()) -> PointTable:
    """Parse `text`, in which `requested` arrays may be named with or without their units.

    Stacked tables are joined. Where they repeat the same points, or a column gives several times, the last counts.
    """
    text = _normalize_newlines(text)
    if not (headers := list(_find_headers(text))):
        raise ValueError("no header names its coordinates, such as x, y and z")
    ends = [following.start for _, following in pairwise(headers)] + [len(text)]
    parsed = (_parse_block(text[each.end : end], each, requested) for each, end in zip(headers, ends, strict=True))
    blocks = list({hash(block.points.tobytes()): block for block in parsed if block}.values())
    if not blocks:
        raise ValueError("there are no rows of numbers under its header")
    first = blocks[0]
    for block in blocks:
        if (block.arrays.keys(), block.has_length_unit) != (first.arrays.keys(), first.has_length_unit):
            raise ValueError(f"its tables differ in columns or units: {list(first.arrays)} and {list(block.arrays)}")
    points = np.concatenate([block.points for block in blocks])
    columns = {name: np.concatenate([block.arrays[name] for block in blocks]) for name in first.arrays}
    # ParaView writes zeros at sample points outside the mesh.
    is_selected = columns.get("vtkValidPointMask", np.ones(len(points))) != 0
    for name in [name for name in columns if _TIME.fullmatch(name) and name not in requested]:
        is_latest = columns[name] == np.nanmax(columns[name], initial=-np.inf)
        if is_latest.sum() > 1:  # Otherwise it is a variable, such as a residence time.
            is_selected &= is_latest
            del columns[name]
    # An unnamed column is an index, or follows a delimiter at the end of the header.
    columns = {name: values[is_selected] for name, values in columns.items() if name}
    if not is_selected.any():
        raise ValueError("vtkValidPointMask is 0 at every point")
    columns |= {name: values.astype(np.int64) for name, values in columns.items() if _is_identifier(name, values)}
    groups = _group_vectors(columns, requested)
    arrays = {
        name: np.column_stack([columns[key] for key in keys]) if len(keys) > 1 else columns[name]
        for name, keys in groups.items()
    }
    array_units = {name: first.units[keys[0]] for name, keys in groups.items() if keys[0] in first.units}
    return PointTable(points[is_selected], arrays, array_units, first.has_length_unit)
