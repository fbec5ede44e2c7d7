"""The lines of a coordinate table as blocks of data rows, each block under one header."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from mfopt.errors import MfoptError
from mfopt.geometry.formats.table_header import (
    Column,
    Header,
    apply_units_row,
    list_coordinates,
    parse_header,
    parse_units_row,
)
from mfopt.geometry.formats.text import Line, is_numeric, number, read_lines
from mfopt.geometry.spanwise import Array
from mfopt.text import NO_VALUE, find_decimal_marks, infer_decimal_mark, is_ambiguous, parse_candidates

EDGE_MARK = re.compile(r"[lt]e\d?", re.IGNORECASE)
TITLE = re.compile(r"section|profile|slice|layer|span", re.IGNORECASE)
BLADE_TITLE = re.compile(r"\W*((?:main|splitter|tandem)(?:[ _]?blade)?[ _]?\d*)", re.IGNORECASE)
COUNT = re.compile(r"\+?\d{1,7}([.,]0*)?")
MIN_COUNTED_ROWS = 8
MAX_ID_COLUMNS = 2


@dataclass(frozen=True)
class Row:
    """One line of data."""

    cells: list[str]
    source: str
    title_count: int
    """The number of title lines above it."""
    blank_count: int
    """The number of empty lines above it."""
    blade: str
    """The last title above it that names a blade, in lower case."""


@dataclass
class Block:
    """Consecutive rows that have the same columns."""

    header: Header = field(default_factory=dict)
    header_width: int = 0
    units_row: tuple[list[str], str] | None = None
    """Its cells and source, until the columns are known."""
    delimiter: str | None = None
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return find_decimal_marks(cell for row in self.rows for cell in row.cells)

    def get_cells(self, index: int) -> list[str]:
        """Return one column's text."""
        return [row.cells[index] if index < len(row.cells) else "" for row in self.rows]

    def parse_column(self, index: int) -> Array:
        """Return one column's numbers."""
        cells, mark = self.get_cells(index), None
        if any(map(is_ambiguous, cells)):
            mark = infer_decimal_mark(cells, self._decimal_marks, self.delimiter)
        return np.array([number(cell, row.source, mark) for cell, row in zip(cells, self.rows, strict=True)])


def _is_data(cells: list[str], started: bool) -> bool:
    """Once the table has `started`, a damaged row or one with many words must not pass for a title."""
    numbers = [cell for cell in cells if is_numeric(cell)]
    if not numbers or len(cells) < 2 or (TITLE.match(cells[0]) and len(numbers) < 3):
        return False
    if len(numbers) >= max(2, len(cells) / 2) or any(map(NO_VALUE.fullmatch, cells)):
        return True
    return started and (len(numbers) > 1 or is_numeric(cells[0]) or not numbers[0].isdigit())


def _read_heading(line: Line, blocks: list[Block]) -> None:
    """Start a block, or complete the last one's header, if `line` is a header or a row of units."""
    last = blocks[-1]
    # Below the first rows, a line with a number is a title such as "section 2 at r = 0.2, z = 0".
    is_title = bool(blocks[0].rows) and any(map(is_numeric, line.cells()))
    header, width = ({}, 0) if is_title else parse_header(line)
    units = None if header else parse_units_row(line)
    if not header and not units:
        return
    if last.rows:
        columns = {name: Column(column.index) for name, column in last.header.items()}
        blocks.append(last := Block(columns, last.header_width))
    if units:
        last.units_row = units, line.source
    else:
        last.header, last.header_width = header, width


def _parse_blocks(path: Path) -> tuple[list[Block], set[str]]:
    """Return the blocks, and the titles that name blades."""
    blocks, blade_titles, blade = [Block()], set(), ""
    title_count = blank_count = 0
    for line in read_lines(path):
        cells = line.cells()
        if not cells:
            blank_count += 1
        elif not line.is_comment and _is_data(cells, started=bool(blocks[0].rows or blocks[0].header)):
            while not cells[-1] or EDGE_MARK.fullmatch(cells[-1]):
                cells.pop()
            if not blocks[-1].rows:
                blocks[-1].delimiter = line.find_delimiter()
            blocks[-1].rows.append(Row(cells, line.source, title_count, blank_count, blade))
        else:
            title_count += 1
            if match := BLADE_TITLE.match(line.text):
                blade_titles.add(blade := match[1].lower().strip())
            _read_heading(line, blocks)
    if not blocks[0].rows:
        raise MfoptError(f"{path}: there are no rows of coordinates")
    return [block for block in blocks if block.rows], blade_titles


def _find_usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _is_outlier(rows: list[Row]) -> bool:
    """Return whether the first of `rows` lies farther from the others than their own extent."""
    try:
        values = np.array([[number(cell, row.source, ".") for cell in row.cells] for row in rows])
    except (MfoptError, ValueError):
        return False
    return bool(np.linalg.norm(values[1:] - values[0], axis=1).min() > np.linalg.norm(np.ptp(values[1:], axis=0)) / 2)


def _drop_count_lines(rows: list[Row]) -> list[Row]:
    """Return `rows` without the lines that state how many points or sections follow; each acts as a title."""
    width = _find_usual_width(rows)
    starts = [
        index
        for index, row in enumerate(rows)
        if (len(row.cells) != width or not index) and len(row.cells) <= 4 and all(map(COUNT.fullmatch, row.cells))
    ]
    count_lines = set()
    for order, (start, end) in enumerate(pairwise([*starts, len(rows)])):
        values = [int(re.split("[.,]", cell)[0]) for cell in rows[start].cells]
        counts = {*values, *map(math.prod, (values, values[:2], values[-2:])), sum(values[:2])}
        following = {end - start - 1, len(rows) - start - len(starts) + order}
        matches = any(factor * count in following - {0} for count in counts for factor in (1, 2))
        if len(values) == width:
            matches = matches and end - start > MIN_COUNTED_ROWS and _is_outlier(rows[start:end])
        elif not matches and not start and end > 1 and min(values) > 0:
            raise MfoptError(
                f"{rows[0].source}: {len(values)} values, where most rows have {width}; "
                f"as counts they do not match the {end - 1} rows that follow"
            )
        # A line of totals may stand directly above the first section's own count.
        if matches or (len(values) != width and end == start + 1 < len(rows) and not start):
            count_lines.add(start)
    kept, dropped_count = [], 0
    for index, row in enumerate(rows):
        if index in count_lines:
            dropped_count += 1
        else:
            kept.append(replace(row, title_count=row.title_count + dropped_count) if dropped_count else row)
    return kept


def _check_widths(block: Block) -> None:
    """One number too many or too few shifts the columns. Under a header, rows may lack their last cells."""
    usual = _find_usual_width(block.rows)
    for row in block.rows:
        if any(map(is_numeric, row.cells[usual:])) or (len(row.cells) < usual and not block.header):
            raise MfoptError(f"{row.source}: {len(row.cells)} values, where most rows have {usual}")


def _is_label_column(block: Block, index: int) -> bool:
    """Return whether a column holds only words or only integers."""
    cells = block.get_cells(index)
    return all(cell and not is_numeric(cell) and not NO_VALUE.fullmatch(cell) for cell in cells) or (
        all(map(is_numeric, cells)) and not (block.parse_column(index) % 1).any()
    )


def _is_id_column(block: Block, index: int, is_wall: bool) -> bool:
    """Return whether one of three columns numbers the points, and is not a coordinate with integer values."""
    if not _is_label_column(block, index):
        return False
    if not is_numeric(block.rows[0].cells[index]):
        return True
    ids = block.parse_column(index)
    others = np.array([block.parse_column(other) for other in range(3) if other != index])
    steps, is_unique = np.diff(ids), len(set(ids[:-1])) == len(ids) - 1  # The last row may close a loop.
    if is_wall:  # The y and z of a wall at constant theta are proportional.
        singular_values = np.linalg.svd(others, compute_uv=False)
        return bool(len(ids) > 1 and is_unique and singular_values[-1] > 1e-4 * singular_values[0])
    # A coordinate's integer stations recur on a section's two sides. Those may also be numbered separately.
    restarts_once = (steps != 1).sum() == 1 and ids.min() in (0, 1) and np.ptp(others, axis=1).all()
    return bool((steps > 0).all() or (steps < 0).all() or restarts_once or (is_unique and (others % 1).any()))


def _infer_header(block: Block, is_wall: bool) -> Header:
    """Without a header, columns before or after the coordinates number the sections or the points."""
    indices = list(range(min(len(row.cells) for row in block.rows)))
    labels: list[int] = []
    while len(indices) > 3 and len(labels) < MAX_ID_COLUMNS:
        if (end := next((end for end in (0, -1) if _is_label_column(block, indices[end])), None)) is None:
            break
        labels.append(indices.pop(end))
    if len(indices) > 3:
        raise MfoptError(f"{block.rows[0].source}: name the columns in a header, such as section, x, y, z")
    if not labels and len(indices) == 3:
        ids = next(([index] for index in (0, 2) if _is_id_column(block, index, is_wall)), [])
        indices = [index for index in indices if index not in ids]
    names = "xr" if is_wall and len(indices) == 2 else "xyz"
    header = {name: Column(index) for name, index in zip(names, indices, strict=False)}
    for index in labels:
        if np.mean([one == other for one, other in pairwise(block.get_cells(index))] or [False]) > 0.5:
            header.setdefault("section", Column(index))
    return header


def _align_header(block: Block) -> Header:
    """Return the header of rows that have more cells than it names."""
    surplus = _find_usual_width(block.rows) - block.header_width
    if surplus <= 0:
        return block.header
    columns = [block.get_cells(index) for index in range(block.header_width + surplus)]
    is_id = _is_label_column(block, 0) and len(set(columns[0])) > len(block.rows) / 2
    if surplus == 1 and is_id:  # R and pandas write their row names under no name.
        return {name: replace(column, index=column.index + 1) for name, column in block.header.items()}
    for index in (block.header[name].index for name in list_coordinates(block.header)):
        cells = zip(columns[index], columns[index + 1], strict=True)
        if all(parse_candidates(" ".join(pair)) for pair in cells):
            raise MfoptError(
                f"{block.rows[0].source}: {len(columns)} values under {block.header_width} column names; "
                "write numbers with decimal points and no thousands separators"
            )
    return block.header


def read_blocks(path: Path, is_wall: bool) -> tuple[list[Block], set[str]]:
    """Return the table's blocks, which all name the same coordinates, and the titles that name blades."""
    blocks, blade_titles = _parse_blocks(path)
    for previous, block in pairwise([blocks[0], *blocks]):
        block.rows = _drop_count_lines(block.rows)
        _check_widths(block)
        block.header = _align_header(block) if block.header else _infer_header(block, is_wall)
        if block.units_row:
            block.header = apply_units_row(block.header, *block.units_row)
        if set(names := list_coordinates(block.header)) != set(expected := list_coordinates(previous.header)):
            raise MfoptError(
                f"{block.rows[0].source}: the columns change from {', '.join(expected)} to {', '.join(names)}"
            )
        for name in names:  # A repeated header need not repeat the units.
            block.header[name] = replace(block.header[name], unit=block.header[name].unit or previous.header[name].unit)
    return blocks, blade_titles
