"""The numbers in a table's cells, which may have thousands separators, percent signs or units."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np

from mfopt.text import NO_VALUE, infer_decimal_mark, parse_candidates, parse_number, split_number
from mfopt.units import convert, find_unit

_PERCENT_RANGE_FACTOR = 5
"""A bare number this close to the percentages of its column may be one that lacks its sign."""


class CellError(ValueError):
    """The cell at `index` in its column is unusable. The message continues a sentence about it."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


@dataclass(frozen=True)
class ParsedColumn:
    """The values of one column of one block."""

    values: np.ndarray
    """In `unit`; NaN where a cell is missing."""
    written: np.ndarray
    """The numbers before any conversion of units."""
    unit: str | None
    decimal_mark: str | None


@lru_cache(2**16)
def split_cell(cell: str) -> tuple[str, str] | None:
    """Return the number in `cell` and its unit, which may be empty, or None if `cell` is no such thing."""
    if not (parts := split_number(cell)) or not parse_candidates(parts[0]):
        return None
    number, unit = parts
    return (number, unit.strip("[]() ")) if not unit or (unit[0] not in "-1" and find_unit(unit)) else None


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty, a spreadsheet's error, or a word such as `failed`. A digit may be a typo."""
    return bool(NO_VALUE.fullmatch(cell)) or not re.search(r"\d", cell)


def get_numbers(cells: Sequence[str]) -> list[str]:
    """Return the numbers in `cells`, as they are written but without their units."""
    return [parts[0] for cell in cells if (parts := split_cell(cell))]


def parse_column(
    cells: Sequence[str], units: Sequence[str | None], file_marks: set[str], delimiter: str | None
) -> ParsedColumn:
    """Parse `cells`, and convert them to the first one's unit. `units` are those that each cell's header states.

    `file_marks` and `delimiter` are as for `infer_decimal_mark`.
    """
    mark = infer_decimal_mark(get_numbers(cells), file_marks, delimiter)
    written, cell_units = np.full(len(cells), math.nan), [""] * len(cells)
    for index, cell in enumerate(cells):
        try:
            if parts := split_cell(cell):
                written[index], cell_units[index] = parse_number(parts[0], mark), parts[1]
            elif not is_missing(cell):
                raise ValueError("is not a number; correct it, or empty the cell to leave the row out")
        except ValueError as error:
            raise CellError(index, str(error)) from None
    indices = np.flatnonzero(~np.isnan(written)).tolist()
    sources = [cell_unit or unit for cell_unit, unit in zip(cell_units, units, strict=True)]
    values = written.copy()
    if percent_indices := [index for index in indices if cell_units[index] == "%"]:
        bare_indices = [index for index in indices if not cell_units[index]]
        suspects = _find_unmarked_percentages(written, percent_indices, bare_indices)
        if unmarked := [index for index in suspects if units[index] != "%"]:
            example = cells[percent_indices[0]]
            raise CellError(unmarked[0], f"has no % sign, but {example!r} in its column has; mark all or none")
        if not suspects:
            for index in percent_indices:
                values[index] = Decimal(repr(float(written[index]))) / 100
            for index in [*percent_indices, *bare_indices]:
                sources[index] = "-" if units[index] in (None, "%") else units[index]
    target = next((sources[index] for index in indices if sources[index]), None)
    for index in indices:
        if sources[index] != target:
            if not sources[index]:
                raise CellError(index, f"has no unit, but others in its column are in {target}; give all the same")
            try:
                values[index] = convert(float(values[index]), sources[index], target)
            except ValueError as error:
                raise CellError(index, str(error)) from None
    if (header_unit := units[0]) and target not in (header_unit, "-", None):
        try:
            values, target = convert(values, target, header_unit), header_unit
        except ValueError as error:
            raise CellError(indices[0], str(error)) from None
    return ParsedColumn(values, written, target, mark)


def _find_unmarked_percentages(written: np.ndarray, percent_indices: list[int], bare_indices: list[int]) -> list[int]:
    """Return the `bare_indices` whose numbers fit the percentages as they are written, and not as fractions."""
    percentages, numbers = abs(written[percent_indices]), abs(written[bare_indices])
    is_near = (numbers > percentages.min() / _PERCENT_RANGE_FACTOR) & (
        numbers < percentages.max() * _PERCENT_RANGE_FACTOR
    )
    is_suspect = is_near & (numbers > percentages.max() / 100 * _PERCENT_RANGE_FACTOR)
    return np.array(bare_indices, int)[is_suspect].tolist()
