"""A CSV file or a workbook as rows of cells."""

import csv
import io
import re
import warnings
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from mfopt.errors import MfoptError
from mfopt.files import read_at_most
from mfopt.surrogates.cells import split_cell
from mfopt.text import decode, plain

MOST_BYTES, MOST_LINES, MOST_COLUMNS = 30_000_000, 50_000, 1000
_MOST_UNPACKED_BYTES = 200_000_000
_DELIMITERS = "\t;|, "
_WORKBOOKS, _OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")

Row = tuple[int, list[str]]
"""A line's number, and its cells without the space round them."""


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty."""

    source: str
    """What messages call it."""
    rows: list[Row]
    delimiter: str | None = None
    """None unless it was a text file."""


def read_sheets(path: Path) -> list[Sheet]:
    """The one of a text file, those of a workbook, or the one that `book.xlsx#name` names."""
    book, mark, wanted = str(path).rpartition("#")
    if mark and book.lower().endswith(_WORKBOOKS) and not path.exists():
        sheets = _workbook(Path(book))
        if not (named := [sheet for name, sheet in sheets.items() if name.casefold() == wanted.casefold()]):
            raise MfoptError(f"{book} has no sheet '{wanted}'; choose from {', '.join(sheets)}")
        return named
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise MfoptError(f"{path}: save it as .xlsx or as CSV")
    return list(_workbook(path).values()) if path.suffix.lower() in _WORKBOOKS else [_text(path)]


def _checked(sheet: Sheet) -> Sheet:
    if len(sheet.rows) > MOST_LINES or any(any(cells[MOST_COLUMNS:]) for _, cells in sheet.rows):
        raise MfoptError(
            f"{sheet.source}: too large: a table has at most {MOST_LINES:,} rows and {MOST_COLUMNS:,} columns"
        )
    return sheet


def _text(path: Path) -> Sheet:
    if (text := decode(read_at_most(path, MOST_BYTES, "table"))) is None:
        raise MfoptError(f"{path}: neither a text file nor named .xlsx; save it as CSV in UTF-8")

    def split(text: str, delimiter: str, most: int) -> list[Row]:
        lines = (line.strip(" ") for line in io.StringIO(text, newline=None))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        return list(islice((row for row in rows if any(row[1])), most))

    def numbers(delimiter: str) -> int:
        return sum(bool(split_cell(cell)) for _, cells in split(text[:100_000], delimiter, 200) for cell in cells)

    try:
        # Title rows and decimal commas mislead csv.Sniffer. The right delimiter is the one that lays bare the numbers.
        delimiter = max(_DELIMITERS, key=lambda each: (numbers(each), each in text))
        rows = split(text.replace("\t", " ") if delimiter == " " else text, delimiter, MOST_LINES + 1)
        if rows and "\n" in rows[-1][1][-1] and text.count('"') % 2:
            raise csv.Error("the last cell runs on to the end of the file")
        return _checked(Sheet(str(path), rows, delimiter))
    except csv.Error as error:
        raise MfoptError(f"{path}: not a table, or a quotation mark is not closed: {error}") from None


def cell_of(value: object) -> str:
    """A value from a workbook or a store. A number's exponent keeps its point from passing for a thousands mark."""
    if isinstance(value, float):
        return f"{value:.16e}"
    return "" if value is None else plain(str(value)).strip()


def _format_cell(cell: Any) -> str:
    """Return a workbook's `cell` as text, with a percent sign if it is shown with one."""
    if type(cell.value) in (int, float) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{Decimal(repr(cell.value)) * 100:e}%"
    return cell_of(cell.value)


def _workbook(path: Path) -> dict[str, Sheet]:
    import openpyxl  # Slow to import.

    data, sheets = io.BytesIO(read_at_most(path, MOST_BYTES, "table")), {}
    try:
        if sum(member.file_size for member in ZipFile(data).infolist()) > _MOST_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of styles and charts that openpyxl does not know.
            for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size, at which openpyxl would stop.
                rows = enumerate(([_format_cell(cell) for cell in row] for row in sheet.rows), 1)
                filled = list(islice((row for row in rows if any(row[1])), MOST_LINES + 1))
                sheets[sheet.title] = Sheet(f"{path}#{sheet.title}", filled)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise MfoptError(f"{path}: not a usable workbook: {error}") from None
    if not sheets:
        raise MfoptError(f"{path}: the workbook has no sheet of cells")
    return {name: _checked(sheet) for name, sheet in sheets.items()}
