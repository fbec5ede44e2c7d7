"""The inputs and outputs in a user's table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mfopt.errors import MfoptError
from mfopt.sentinels import find_sentinels, is_sentinel
from mfopt.surrogates.blocks import Block, LeftOut, align_headers, find_header, select_complete_rows, split_blocks
from mfopt.surrogates.cells import CellError, ParsedColumn, get_numbers, parse_column, split_cell
from mfopt.surrogates.headers import Header
from mfopt.surrogates.names import is_pattern, matches, suggestion, tidy
from mfopt.surrogates.sheets import Sheet
from mfopt.surrogates.stacking import BlockValues, is_other_table
from mfopt.text import find_decimal_marks, is_ambiguous, parse_candidates
from mfopt.units import split_label

FIDELITY = "fidelity"
_LINES_SHOWN = 8
_MAX_INPUT = 1e100


@dataclass(frozen=True)
class Table:
    """Results, a row for each run."""

    source: str
    """What messages call it."""
    inputs: dict[str, str]
    """The columns' headings, by the names that the user gave."""
    outputs: dict[str, str]
    x: np.ndarray
    """(rows, inputs)"""
    y: np.ndarray
    """(rows, outputs), NaN where a value is missing."""
    notes: list[str] = field(default_factory=list)
    """What was left out."""
    fidelity: str | None = None
    """That of all the rows, if the table says."""
    points: dict[str, dict[str, Any]] = field(default_factory=dict)
    """If it is a study's, the operating points by name."""
    units: dict[str, str] = field(default_factory=dict)
    """By heading, the units that the headings do not state: those of a row of units, a legend or the cells."""


@dataclass(frozen=True)
class _Column:
    """A column that the user chose."""

    name: str
    label: str
    """The heading or the alias that `name` matches."""
    header: Header
    """The first that has it."""
    index: int

    def find_index(self, header: Header, source: str) -> int | None:
        """Return its index under `header`, or None. A legend's alias goes before the heading, as it may have moved."""
        if (header.headings, header.aliases) == (self.header.headings, self.header.aliases):
            return self.index
        alias, heading = self.header.aliases[self.index], self.header.headings[self.index]
        labels, label = (header.aliases, alias) if alias and any(header.aliases) else (header.headings, heading)
        indices = matches(label, labels) or matches(split_label(label)[0], labels)
        if len(indices) > 1:
            raise MfoptError(f"{source} has several columns called '{label}'; rename all but one")
        return indices[0] if indices else None


def table_in(sheets: Sequence[Sheet], inputs: Sequence[str], outputs: Sequence[str], fidelity: str | None) -> Table:
    """Read the columns `inputs` and `outputs` under each header that names them.

    Where a column `fidelity` varies, `fidelity` must choose one value.
    """
    inputs, outputs = list(map(tidy, inputs)), list(map(tidy, outputs))
    left_out: LeftOut = {}
    match = find_header(sheets, [*inputs, *outputs])
    sheet, blocks = match.sheet, split_blocks(match, inputs, outputs, left_out)
    blocks = align_headers(blocks, sheet, [*inputs, *outputs])
    headers = [block.header for block in blocks if block.has_own_header] or [blocks[0].header]
    headers.sort(key=lambda header: -header.count_names([*inputs, *outputs]))
    input_columns, output_columns = (_find_columns(names, headers, sheet.source) for names in (inputs, outputs))
    columns, input_count = [*input_columns, *output_columns], len(input_columns)
    _check_columns(columns, input_count, sheet.source)

    blocks, indices = _select_blocks(blocks, sheet, columns, input_count, left_out)
    is_chosen = any(matches(FIDELITY, [column.label]) for column in columns)
    fidelity = None if is_chosen and not fidelity else _select_fidelity(blocks, fidelity, sheet.source)
    parsed_columns, notes = _parse_columns(blocks, indices, sheet, columns, input_count)
    values = np.column_stack([parsed.values for parsed in parsed_columns])
    lines = np.array([line for block in blocks for line, _ in block.rows])

    is_kept = np.isfinite(values[:, :input_count]).all(1)
    left_out["an input is missing"] = lines[~is_kept].tolist()
    for index, (column, parsed) in enumerate(zip(columns, parsed_columns, strict=True)):
        is_failed = is_kept & _find_failed_runs(parsed.written, is_input=index < input_count)
        for value in np.unique(parsed.written[is_failed]):
            reason = f"'{column.name}' is {value:g}, which marks a failed run"
            left_out[reason] = lines[is_failed & (parsed.written == value)].tolist()
        is_kept &= ~is_failed
    _drop_other_tables(blocks, values, input_count, lines, is_kept, left_out)
    for column, column_values in zip(output_columns, values[:, input_count:].T, strict=True):
        left_out[f"'{column.name}' is missing"] = lines[is_kept & np.isnan(column_values)].tolist()
    notes[:0] = [f"{sheet.source}: left out {_listed(lines)}: {why}" for why, lines in left_out.items() if lines]
    x, y = np.hsplit(values[is_kept], [input_count])
    units = {
        column.label: parsed.unit
        for column, parsed in zip(columns, parsed_columns, strict=True)
        if parsed.unit and parsed.unit != split_label(column.label)[1]
    }
    input_labels, output_labels = (
        {column.name: column.label for column in chosen} for chosen in (input_columns, output_columns)
    )
    return Table(sheet.source, input_labels, output_labels, x, y, notes, fidelity, units=units)


def _listed(lines: list[int]) -> str:
    more = f" and {len(lines) - _LINES_SHOWN} more" if lines[_LINES_SHOWN:] else ""
    return f"row{'s' if lines[1:] else ''} {', '.join(map(str, lines[:_LINES_SHOWN]))}{more}"


def _find_columns(names: Sequence[str], headers: Sequence[Header], source: str) -> list[_Column]:
    """Return the columns of `names`, each under the first of `headers` that has it. A pattern gives its headings."""
    columns = []
    for name in names:
        if not (header := next((header for header in headers if header.find_columns(name)), None)):
            labels = [*headers[0].headings, *filter(None, headers[0].aliases)]
            raise MfoptError(f"{source} has no column '{name}'; {suggestion(name, labels)}")
        candidates = header.find_columns(name)
        labels = [label for _, label in candidates]
        has_wildcard = is_pattern(name, labels)
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise MfoptError(f"{source} has several columns called '{repeated[0]}'; rename all but one")
        if len(labels) > 1 and not has_wildcard:
            raise MfoptError(f"{source}: '{name}' may be any of {', '.join(labels)}; give the whole name")
        columns += [_Column(label if has_wildcard else name, label, header, index) for index, label in candidates]
    return columns


def _check_columns(columns: Sequence[_Column], input_count: int, source: str) -> None:
    # In a study's table, `exit_angle` would be the flow's at an operating point, where the blade's is meant.
    for column in columns[:input_count]:
        if ":" in column.label and ":" not in column.name:
            raise MfoptError(f"{source} has no column '{column.name}'; if '{column.label}' is an input, name it whole")
    counts = Counter(column.header.headings[column.index] for column in columns)
    if repeated := [heading for heading, count in counts.items() if count > 1]:
        raise MfoptError(f"{source}: '{repeated[0]}' is named twice among the inputs and outputs")


def _select_blocks(
    blocks: Sequence[Block], sheet: Sheet, columns: Sequence[_Column], input_count: int, left_out: LeftOut
) -> tuple[list[Block], list[list[int | None]]]:
    """Return the `blocks` that have all the inputs and an output, and the indices of `columns` in each."""
    selected, indices = [], []
    for block in blocks:
        block_indices = [column.find_index(block.header, f"{sheet.source}:{block.line}") for column in columns]
        if None in block_indices[:input_count] or set(block_indices[input_count:]) == {None}:
            missing = columns[block_indices.index(None)].name
            reason = f"another table, whose header in row {block.line} has no '{missing}'"
            left_out.setdefault(reason, []).extend(line for line, _ in block.rows)
        else:
            selected.append(replace(block, rows=select_complete_rows(block, sheet, left_out)))
            indices.append(block_indices)
    if not selected:
        lines = ", ".join(map(str, list(dict.fromkeys(block.line for block in blocks))[:_LINES_SHOWN]))
        raise MfoptError(f"{sheet.source}: the columns are in different tables, whose headers are in rows {lines}")
    return selected, indices


def _select_fidelity(blocks: Sequence[Block], fidelity: str | None, source: str) -> str | None:
    """Keep only the rows of `blocks` that are at `fidelity`. Return the rows' fidelity, or None if they state none."""

    def get_key(cell: str) -> object:
        return parse_candidates(cell).get(".", cell.casefold())

    columns = [(block, indices[0]) for block in blocks if (indices := matches(FIDELITY, block.header.headings))]
    present = {get_key(cells[index]): tidy(cells[index]) for block, index in columns for _, cells in block.rows}
    if not present:
        return None
    choices = ", ".join(f"{key:g}" if isinstance(key, float) else f"'{present[key]}'" for key in list(present)[:20])
    if len(columns) < len(blocks) and (fidelity is not None or len(present) > 1):
        raise MfoptError(f"{source}: some of its headers have no column 'fidelity', and the others have {choices}")
    if fidelity is None and len(present) > 1:
        raise MfoptError(f"{source} mixes the fidelities {choices}; choose one with --fidelity")
    if fidelity is None:
        return next(iter(present.values()))
    if get_key(fidelity) not in present:
        raise MfoptError(f"{source} has no result at the fidelity '{fidelity}', only at {choices}")
    for block, index in columns:
        block.rows = [row for row in block.rows if get_key(row[1][index]) == get_key(fidelity)]
    return fidelity


def _parse_columns(
    blocks: Sequence[Block],
    indices: Sequence[Sequence[int | None]],
    sheet: Sheet,
    columns: Sequence[_Column],
    input_count: int,
) -> tuple[list[ParsedColumn], list[str]]:
    """Parse `columns` down all `blocks`, where they lie at `indices`. Also return notes on thousands separators."""
    rows = [row for block in blocks for row in block.rows]
    if not rows:
        raise MfoptError(f"{sheet.source}: there are no rows of numbers under these columns")
    cells: list[list[str]] = [[] for _ in columns]
    units: list[list[str | None]] = [[] for _ in columns]
    for block, block_indices in zip(blocks, indices, strict=True):
        for column_cells, column_units, index in zip(cells, units, block_indices, strict=True):
            column_cells += ["" if index is None else row[index] for _, row in block.rows]
            unit = None if index is None else block.header.get_unit(index)
            column_units += [unit or next(iter(column_units), None)] * len(block.rows)
    marks = find_decimal_marks(number for column_cells in cells for number in get_numbers(column_cells))
    marks = marks or find_decimal_marks(number for _, row in rows[:1000] for number in get_numbers(row))
    parsed_columns, notes = [], []
    for index, (column, column_cells, column_units) in enumerate(zip(columns, cells, units, strict=True)):
        if not any(map(split_cell, column_cells)):
            raise MfoptError(f"{sheet.source}: the column '{column.label}' holds no numbers")
        try:
            parsed = parse_column(column_cells, column_units, marks, sheet.delimiter)
            if index < input_count and (is_huge := abs(parsed.values) >= _MAX_INPUT).any():
                raise CellError(
                    int(is_huge.argmax()), "is too large to be an input; empty the cell to leave the row out"
                )
        except CellError as error:
            line, cell = rows[error.index][0], column_cells[error.index]
            raise MfoptError(f"{sheet.source}:{line}: {column.label} {cell[:40]!r} {error}") from None
        parsed_columns.append(parsed)
        example = next(filter(is_ambiguous, get_numbers(column_cells)), None)
        if example and not marks and (sheet.delimiter == ";" or example[-4] != parsed.decimal_mark):
            value = parse_candidates(example)[parsed.decimal_mark or "."]
            notes.append(f"{sheet.source}: '{example}' under '{column.label}' is read as {value:g}")
    return parsed_columns, notes


def _find_failed_runs(values: np.ndarray, is_input: bool) -> np.ndarray:
    """Return which of a column's `values` are sentinels. An input that is merely round, such as 1e6, is none."""
    is_failed = ~np.isnan(values) & find_sentinels(values)
    if is_input:
        is_failed[is_failed] = [
            is_sentinel(value) or f"{abs(value):e}".startswith("9.99") for value in values[is_failed]
        ]
    return is_failed


def _drop_other_tables(
    blocks: Sequence[Block],
    values: np.ndarray,
    input_count: int,
    lines: np.ndarray,
    is_kept: np.ndarray,
    left_out: LeftOut,
) -> None:
    """Clear `is_kept` for the rows of each block that does not continue the first one with the same outputs."""
    firsts: dict[bytes, BlockValues] = {}
    results: dict[bytes, np.ndarray] = {}
    ends, reason = np.cumsum([len(block.rows) for block in blocks]), ""
    for block, rows in zip(blocks, np.split(np.arange(len(lines)), ends[:-1]), strict=True):
        if not len(rows := rows[is_kept[rows]]):
            continue
        x, y = np.hsplit(values[rows], [input_count])
        later = BlockValues(block, x, y)
        first = firsts.setdefault(np.isfinite(y).any(0).tobytes(), later)
        if is_other_table(first, later, results):
            title = f", '{block.title[:60]}'" if block.title else ", whose results contradict the first's"
            reason = f"another table{title}; only the first is used, so give each table a file of its own"
        elif block.has_own_header:
            reason = ""
        if reason:
            left_out.setdefault(reason, []).extend(lines[rows].tolist())
            is_kept[rows] = False
        else:
            results |= {design.tobytes(): outputs for design, outputs in zip(x, y, strict=True)}
