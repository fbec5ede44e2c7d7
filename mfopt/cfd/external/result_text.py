"""The layouts of a result file in plain text: `name = value` lines, and tables with a column or a row per quantity."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mfopt.cfd.external.result_entries import (
    NAME_KEYS,
    UNIT_KEYS,
    VALUE_KEYS,
    Declaration,
    Entry,
    classify_entry,
    normalize_name,
)
from mfopt.text import NO_VALUE, split_number
from mfopt.units import find_unit, is_unit_cell, split_label, split_unit_suffix

FLAGS = dict.fromkeys(("true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"), 1.0)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "faux", "non"), 0.0)

_COMMENT_MARK = re.compile(r"#|!|//|^\s*%(?=\s*[^\W\d])")
_RULE = re.compile(r"(?=.*[-=_]{3})[-=+_|:\s,;]*")
_WORD = re.compile(r'"[^"]*"|\[[^\]]*\]|\([^()]*\)(?!\S)|\S+')
_MAX_UNKNOWN_UNIT_LENGTH = 6


@dataclass
class _Table:
    """A table with a column for each quantity."""

    header: list[str]
    units: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str], str]] = field(default_factory=list)
    """Each one's line number, cells and comment."""


def _split_comment(line: str) -> tuple[str, str]:
    """Split `line` at its comment mark. Those in `#DIV/0!` and `1.#QNAN` are none."""
    match = _COMMENT_MARK.search(NO_VALUE.sub(lambda value: "x" * len(value[0]), line) if "#" in line else line)
    return (
        (line[: match.start()].strip(" "), line[match.end() :].lstrip("#!/% ").strip())
        if match
        else (line.strip(" "), "")
    )


def _split_cells(line: str, is_header: bool = False) -> list[str]:
    if delimiter := next((mark for mark in ";\t|," if mark in line.strip()), None):
        # Spaces separate the cells, and the commas are decimal marks.
        is_spaced = (
            delimiter == "," and not re.search(r"(?<!\d),|,(?!\d)", line) and re.search(r"\d +[-+]?\d+,\d", line)
        )
        if not is_spaced:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    cells: list[str] = []
    for word in _WORD.findall(line):
        if is_header and cells and (word[0] in "[(" or word == "%"):
            cells[-1] += f" {word}"
        else:
            cells.append(word.strip('"'))
    return cells


def _trim_cells(cells: list[str], min_length: int = 0) -> list[str]:
    """Return `cells` without the empty ones at the end, but no shorter than `min_length`."""
    return cells[: max([min_length, *(index + 1 for index, cell in enumerate(cells) if cell)])]


def _is_value(cell: str) -> bool:
    return bool(split_number(cell) or NO_VALUE.fullmatch(cell)) or cell.strip(".").lower() in FLAGS


class TextParser:
    """Collects the entries and declarations of one file. `is_quantity` says whether a label names a quantity."""

    def __init__(self, is_quantity: Callable[[str], bool]) -> None:
        self._is_quantity = is_quantity
        self._items: list[Entry | Declaration] = []
        self._table: _Table | None = None
        self._record_columns: list[str] = []
        """The normalized header of a table with a row for each quantity."""
        self._words: list[str] = []
        """The cells of the last line that had no value, unless a row of values has followed it."""
        self._commented_table: _Table | None = None
        """A comment that may be the header of the next row."""

    def parse(self, lines: Sequence[str]) -> list[Entry | Declaration]:
        """Return the contents of `lines`. A ValueError names a row that does not fit its header."""
        for number, whole_line in enumerate(lines, 1):
            line, comment = _split_comment(whole_line)
            if line.strip() and not _RULE.fullmatch(line):
                self._parse_line(number, line, comment)
            elif comment:
                self._parse_comment(comment)
        self._start_table(None)
        return self._items

    def _parse_line(self, number: int, line: str, comment: str) -> None:
        label, mark, value = re.split(r"([=:]|$)", line, maxsplit=1)
        cells, header = _split_cells(line), _trim_cells(_split_cells(line, is_header=True))
        has_value = any(map(_is_value, cells))
        if mark and self._is_quantity(label):
            first_text, *pairs = re.split(r"[,;]\s*(?=[^\W\d][^=,;]*=)", value)
            for pair_label, _, text in [(label, mark, first_text), *(pair.partition("=") for pair in pairs)]:
                self._items.append(classify_entry(Entry(pair_label, text.strip(), "", number, comment)))
            return
        # A row may hold a time of day, and a heading a colon.
        is_row = self._table and has_value and len(cells) == len(self._table.header)
        if mark and not is_row and not (re.search(r"[,;\t|]", label) and any(map(self._is_quantity, header))):
            self._items.append(classify_entry(Entry(label, value.strip(), "", number, comment)))
            return
        if self._add_units(cells) or self._add_record(number, cells, comment):
            return
        if any(map(self._is_quantity, header)):
            has_units_above = len(self._words) == len(header) and all(map(find_unit, self._words))
            self._start_table(_Table(header, self._words if has_units_above else []))
        elif has_value:
            self._add_row(number, cells, comment)
        else:
            if self._table and not self._table.rows:  # It may be a row of units that cannot be aligned.
                self._items += [Declaration("", unit) for unit in re.findall(r"\[[^\[\]]+\]", line) if find_unit(unit)]
            self._words, names = _trim_cells(cells), [normalize_name(split_label(cell)[0]) for cell in header]
            if set(names) & set(VALUE_KEYS) and set(names) & {*NAME_KEYS, *UNIT_KEYS, ""}:
                self._start_table(None)
                self._record_columns = header

    def _parse_comment(self, comment: str) -> None:
        cells, header = _split_cells(comment), _trim_cells(_split_cells(comment, is_header=True))
        if self._add_units(cells, is_comment=True):
            return
        if match := re.fullmatch(r"(?i)units?\s*[:=](.*)", comment):
            comment = match[1]
        for part in re.split(r"[,;]", comment):
            label = re.sub(r"\s*[:=]\s*", " ", part.strip())
            for name, unit in [split_label(label), *split_unit_suffix(label)]:
                if unit and find_unit(unit):
                    self._items.append(Declaration(normalize_name(name), unit))
                    break
            else:
                if match:
                    self._items.append(Declaration("", label))
        if any(map(self._is_quantity, header)) and not any(map(split_number, header)):
            self._commented_table = _Table(header)

    def _add_units(self, cells: list[str], is_comment: bool = False) -> bool:
        """Take `cells` as the table's row of units, and return whether they are one."""
        if not (table := self._commented_table or self._table) or any(map(self._is_quantity, cells)):
            return False
        cells = _trim_cells(cells)
        words = [cell for cell in cells if cell and cell != "1" and normalize_name(cell) not in UNIT_KEYS]
        if not words or any(_is_value(word) and not find_unit(word) for word in words):
            return False
        pairs = zip(table.header, cells, strict=False)
        is_known = any(self._is_quantity(name) and cell in words and is_unit_cell(cell) for name, cell in pairs)
        if is_comment or table.rows:
            is_units = all(map(is_unit_cell, words)) and "1" not in cells[: len(cells) * bool(table.rows)]
        else:
            is_short = len(cells) == len(table.header) and max(map(len, words)) <= _MAX_UNKNOWN_UNIT_LENGTH
            is_units = is_known or all(map(is_unit_cell, words)) or (is_short and "1" not in cells)
        if not is_units or (len(words) == 1 and words[0].lower() in FLAGS):
            return False
        if table.units and table.rows:
            self._start_table(table := _Table(table.header))
        if len(cells) == len(table.header) or "" in cells:
            table.units = cells
        else:  # Nothing shows which columns have no unit.
            self._items += [Declaration("", word) for word in words if word.strip("[]() -")]
        return True

    def _add_record(self, number: int, cells: list[str], comment: str) -> bool:
        """Take `cells` as one quantity's row, and return whether they are one."""
        columns = [normalize_name(split_label(heading)[0]) for heading in self._record_columns]
        label = next(filter(self._is_quantity, cells), None)
        is_record = any(map(_is_value, cells)) or (sum(map(self._is_quantity, cells)) == 1 and cells[0] == label)
        if label and is_record and len(_trim_cells(cells)) <= len(columns) <= len(cells):
            index = next(index for index, name in enumerate(columns) if name in VALUE_KEYS)
            unit = next((cell for name, cell in zip(columns, cells, strict=False) if name in UNIT_KEYS), "")
            unit = unit or split_label(self._record_columns[index])[1] or ""
            self._items.append(Entry(label, cells[index], unit, number, comment))
            return True
        cells = [cell for cell in cells if cell]
        if cells[1:] and cells[0].isdigit() and self._is_quantity(cells[1]):  # An id column.
            cells = cells[1:]
        index = next((index for index, cell in enumerate(cells) if index and _is_value(cell)), 0)
        for end in range(index, 0, -1):
            label, unit_cells = " ".join(cells[:end]), cells[end:index]
            if self._is_quantity(label) and not any(map(self._is_quantity, cells[index:] + unit_cells)):
                unit = " ".join(unit_cells + cells[index + 1 :])
                self._items.append(Entry(label, cells[index], unit, number, comment))
                return True
        if len(cells) == 2 and isinstance(item := classify_entry(Entry(cells[0], cells[1])), Declaration) and item.name:
            self._items.append(item)
            return True
        return False

    def _add_row(self, number: int, cells: list[str], comment: str) -> None:
        words, self._words = self._words, []
        commented, self._commented_table = self._commented_table, None
        is_due = not self._table or self._table.rows  # Else the comment stands between a header and its rows.
        if commented and is_due and len(commented.header) == len(_trim_cells(cells, len(commented.header))):
            self._start_table(commented)
        if not (table := self._table):
            return
        cells = _trim_cells(cells, len(table.header))
        if table.rows and words and (len(words) == len(cells) or len(cells) != len(table.header)):
            self._start_table(None)  # Another table has begun, which names no quantity.
        elif len(cells) == len(table.header):
            table.rows.append((number, cells, comment))
        else:
            values = [cell for cell in cells if cell]
            is_count = len(values) == 1 and values[0].isdigit()
            is_footer = table.rows and not split_number(values[0]) and sum(map(_is_value, cells)) == 1
            if not (is_count or is_footer):
                raise ValueError(f"line {number} has {len(cells)} values under {len(table.header)} names")

    def _start_table(self, table: _Table | None) -> None:
        """Store the entries of the current table, and replace it by `table`."""
        previous, self._table, self._commented_table = self._table, table, None
        self._words, self._record_columns = [], []
        if previous is None:
            return
        if table and not table.units:  # A repeated header keeps its units.
            units = dict(zip(previous.header, previous.units, strict=False))
            table.units = [units.get(heading, "") for heading in table.header] if units else []
        is_unit_column = [normalize_name(heading) in UNIT_KEYS for heading in [*previous.header, ""]]
        for number, cells, comment in previous.rows:
            for index, (heading, cell) in enumerate(zip(previous.header, cells, strict=True)):
                unit = "".join(previous.units[index : index + 1])
                if sum(is_unit_column) > 1 and is_unit_column[index + 1]:
                    unit = cells[index + 1]
                if sum(is_unit_column) < 2 or not is_unit_column[index]:
                    self._items.append(classify_entry(Entry(heading, cell, unit, number, comment)))
