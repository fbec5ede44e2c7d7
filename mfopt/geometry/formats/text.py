"""Lines of words and lines of numbers: what all blade files are made of."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mfopt.errors import MfoptError
from mfopt.files import read_at_most
from mfopt.geometry.spanwise import Array
from mfopt.text import COMMENT, decode, find_decimal_marks, is_comment, is_number, parse_candidates, parse_number

MOST_BYTES, MOST_LINES, LONGEST_LINE = 20_000_000, 400_000, 10_000
# A whole cell between tabs, in the locales that group thousands by spaces. They have a decimal comma.
_SPACE_GROUPED = re.compile(r"(?<![^\t])[-+]?\d{1,3}( \d{3})+(,\d*)?(?![^\t])")


@dataclass(frozen=True)
class Line:
    """One line of a file, without the space round it."""

    text: str
    source: str
    """file:line"""

    @property
    def is_comment(self) -> bool:
        return is_comment(self.text)

    @property
    def _content(self) -> str:
        return self.text if self.text.startswith(COMMENT) else re.split(r"\s[#!]", self.text)[0]

    def find_delimiter(self) -> str | None:
        """Return what separates the fields, or None for spaces. Commas are in numbers where something else does."""
        if ";" in (text := self._content):
            return ";"
        unquoted = re.sub(r'"[^"]*"', '""', text)
        if "," in unquoted and not re.search(r"[\d.\"]\s+[-+.\d\"]|\t", unquoted):
            return ","
        return "\t" if "\t" in text and not re.search(r"[\d.] +[-+.\d]", _SPACE_GROUPED.sub("0", text)) else None

    def cells(self) -> list[str]:
        """The line's fields."""
        text, delimiter = self._content, self.find_delimiter()
        if delimiter is None:
            return [cell.strip('",') for cell in text.split()]
        cells = [
            cell.strip().rstrip(",")
            for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        ]
        return cells if delimiter != "\t" and any(cells) else [cell for cell in cells if cell]


def read_lines(path: Path) -> list[Line]:
    """Every line of a text file in any encoding."""
    text = decode(read_at_most(path, MOST_BYTES, "blade"))
    lines = (text or "").splitlines()
    if len(lines) > MOST_LINES:
        raise MfoptError(f"{path}: too large: a blade file has at most {MOST_LINES:,} lines")
    if text is None or any(len(line) > LONGEST_LINE for line in lines):
        raise MfoptError(f"{path}: not a text file of coordinates")
    return [Line(line.strip().strip("\ufeff\x1a"), f"{path}:{number}") for number, line in enumerate(lines, 1)]


def is_numeric(cell: str) -> bool:
    """Return whether `cell` is a number, with or without thousands separators."""
    return is_number(cell) or bool(parse_candidates(cell))


def number(cell: str, source: str, decimal_mark: str | None = None) -> float:
    """A finite number. `decimal_mark` settles a cell such as 1,450, which is refused without it."""
    if not cell:
        raise MfoptError(f"{source}: a value is missing")
    try:
        value = parse_number(cell, decimal_mark) if is_numeric(cell) else np.nan
    except ValueError as error:
        raise MfoptError(f"{source}: {cell[:40]!r} {error}") from None
    if not abs(value) < 1e12:
        raise MfoptError(f"{source}: {cell[:40]!r} is not a usable number")
    return value


def find_file_decimal_mark(lines: Iterable[Line]) -> str:
    """Return the decimal mark of a format that programs write: a comma only if no number has a point for it."""
    cells = [cell for line in lines if not line.is_comment for cell in line.text.split()]
    has_commas = any("," in cell and is_numeric(cell) for cell in cells)
    return "," if has_commas and "." not in find_decimal_marks(cells) else "."


def rows_text(rows: Array | Iterable[Iterable[float]], delimiter: str = " ") -> str:
    """Lines of numbers, with all the digits that matter."""
    return "".join(delimiter.join(f"{value:.12g}" for value in row) + "\n" for row in np.asarray(rows) + 0.0)
