"""Split a sheet into blocks: runs of data rows, each with the header and the title that stand above it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile

from mfopt.errors import MfoptError
from mfopt.surrogates.cells import split_cell
from mfopt.surrogates.headers import Header, count_id_columns, join_header_rows, read_legend, strip_list_label
from mfopt.surrogates.names import tidy
from mfopt.surrogates.sheets import Row, Sheet
from mfopt.text import COMMENT, NO_VALUE, is_comment
from mfopt.units import split_label

_MAX_PREAMBLE_ROWS = 100
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|std|st\.? ?dev"
    r"|standard deviation|summe|gesamt|mittelwert|moyenne|somme)\W*",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"(?i)fail(ed)?|error|diverged|crashed|none|null|na|-+")

LeftOut = dict[str, list[int]]
"""Line numbers by the reason for which they are left out."""


@dataclass
class Block:
    """Consecutive data rows."""

    header: Header
    line: int
    """The header's line number."""
    title: str = ""
    """The last line of text above the block, with its comment mark if it has one."""
    has_own_header: bool = True
    rows: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class HeaderMatch:
    """The row of `sheet` that is most like the header."""

    sheet: Sheet
    index: int
    header: Header
    name_count: int
    word_count: int


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(split_cell, cells))


def _build_header(cells: Sequence[str], legend: dict[str, str], sheet: Sheet) -> Header:
    return Header.from_cells(strip_list_label(cells, sheet.delimiter), legend, sheet.delimiter)


def _is_legend(sheet: Sheet, index: int) -> bool:
    """Return whether the row at `index` of `sheet` gives aliases to the headings of a row soon after it."""
    if not (aliases := read_legend(sheet.rows[index][1], sheet.delimiter)):
        return False
    following = takewhile(
        lambda row: is_comment(row[1][0]) or not _has_number(row[1]), sheet.rows[index + 1 : index + 50]
    )
    return any(split_label(tidy(cell))[0] in aliases for _, cells in following for cell in cells)


def find_header(sheets: Sequence[Sheet], names: Sequence[str]) -> HeaderMatch:
    """Return the first row that has all `names`; failing that, the one with most of them, then with most words."""
    candidates = [match for sheet in sheets if (match := _find_sheet_header(sheet, names))]
    if not candidates:
        raise MfoptError(f"{sheets[0].source} is empty")
    if len(sources := [match.sheet.source for match in candidates if match.name_count == len(names)]) > 1:
        raise MfoptError(f"several sheets have these columns; give one of {', '.join(sources)}")
    best = max(candidates, key=lambda match: (match.name_count, match.word_count))
    if not best.word_count:
        raise MfoptError(f"{best.sheet.source}: no row names the columns; add one above the numbers")
    return best


def _find_sheet_header(sheet: Sheet, names: Sequence[str]) -> HeaderMatch | None:
    best: HeaderMatch | None = None
    legend: dict[str, str] = {}
    for index, (_, cells) in enumerate(sheet.rows):
        if index >= _MAX_PREAMBLE_ROWS and _has_number(cells):
            continue
        header = _build_header(cells, legend, sheet)
        words = Header.from_cells([cell for cell in header.headings if cell and not split_cell(cell)], legend, None)
        is_legend = _is_legend(sheet, index)
        legend |= read_legend(cells, sheet.delimiter)
        match = HeaderMatch(sheet, index, header, 0 if is_legend else words.count_names(names), len(words.headings))
        if match.name_count == len(names):
            return match
        if not is_legend and (not best or (match.name_count, match.word_count) > (best.name_count, best.word_count)):
            best = match
    return best


def split_blocks(match: HeaderMatch, inputs: Sequence[str], outputs: Sequence[str], left_out: LeftOut) -> list[Block]:
    """Return the blocks from the first header that names the `inputs` and an output; failing that, from `match`."""
    sheet, names, start = match.sheet, [*inputs, *outputs], match.index
    legend: dict[str, str] = {}
    for index, (_, cells) in enumerate(sheet.rows[: match.index]):
        if not _has_number(cells) and len(cells) == len(sheet.rows[index + 1][1]):
            header = _build_header(cells, legend, sheet)
            is_header = header.count_names(inputs) == len(inputs) and header.count_names(outputs)
            if is_header and not _is_legend(sheet, index):
                start = index
                break
        if index < _MAX_PREAMBLE_ROWS or not _has_number(cells):
            legend |= read_legend(cells, sheet.delimiter)
    header = _build_header(sheet.rows[start][1], legend, sheet)
    if match.name_count < len(names) and (joined := _join_header(sheet, names)):
        start, header = joined
    titles = [_get_title(cells) for _, cells in sheet.rows[:start][-1:]]
    blocks = [Block(header, sheet.rows[start][0], "".join(titles))]
    if start and (with_units := header.add_units(sheet.rows[start - 1][1], sheet.delimiter)):
        blocks[0].header = with_units if all(len(unit) < 8 for unit in with_units.row_units) else header
    _append_rows(blocks, sheet, start + 1, names, legend, left_out)
    return [block for block in blocks if block.rows] or blocks[:1]


def _join_header(sheet: Sheet, names: Sequence[str]) -> tuple[int, Header] | None:
    """Return the index of the last row above the data and their header, if that is spread over several rows."""
    rows = [(index, cells) for index, (_, cells) in enumerate(sheet.rows[: 3 * _MAX_PREAMBLE_ROWS])]
    data = [(index, cells) for index, cells in rows if _has_number(cells) and not is_comment(cells[0])]
    if not data:
        return None
    width = Counter(len(cells) for _, cells in data).most_common(1)[0][0]
    data = [(index, cells) for index, cells in data if len(cells) == width]
    preamble = [row for row in sheet.rows[: data[0][0]] if not _has_number(row[1])]
    header = join_header_rows(preamble, names, [cells for _, cells in data], sheet.delimiter, sheet.source)
    if header and (with_units := header.add_units(preamble[-1][1], sheet.delimiter)):
        header = with_units
    return (data[0][0] - 1, header) if header else None


def _get_title(cells: Sequence[str]) -> str:
    return tidy(" ".join(filter(None, cells)))[:200]


def _append_rows(
    blocks: list[Block], sheet: Sheet, start: int, names: Sequence[str], legend: dict[str, str], left_out: LeftOut
) -> None:
    """Add the rows of `sheet` from index `start` to the last of `blocks`, and begin another at each header or title."""
    title, columns = "", _find_indices(blocks[-1].header, names)
    for index, (line, cells) in enumerate(sheet.rows[start:], start):
        block = blocks[-1]
        is_remark = is_comment(cells[0]) and not re.fullmatch(r"#\d+", cells[0])
        is_summary = bool(_SUMMARY.fullmatch(next(filter(None, cells))))
        is_repeat = cells == block.header.headings
        has_data = _has_number([cells[column] for column in columns if column < len(cells)] if columns else cells)
        if not block.rows and len(cells) != len(block.header.headings):  # The header is not aligned yet.
            has_data = has_data or sum(split_cell(cell) is not None for cell in cells) > 1
        may_be_units = not has_data or (not block.rows and "1" in cells)
        if may_be_units and (header := block.header.add_units(cells, sheet.delimiter)):
            if block.rows:
                blocks.append(Block(header, block.line, title, has_own_header=False))
            blocks[-1].header = header
        elif has_data and not (is_remark or is_summary or is_repeat):
            if title and block.rows:
                blocks.append(Block(block.header, block.line, title, has_own_header=False))
            blocks[-1].title = blocks[-1].title or title
            blocks[-1].rows.append((line, cells))
            title = ""
        elif header := _read_next_header(block, sheet, index, names, legend):
            blocks.append(Block(header, line, title or ("" if block.rows else block.title)))
            title, columns = "", _find_indices(header, names)
        else:
            legend |= read_legend(cells, sheet.delimiter)
            reason = "a summary of other rows" if is_summary else "no number in the chosen columns"
            left_out.setdefault("a comment" if is_remark else reason, []).append(line)
            is_text = is_remark or sheet.delimiter == " " or not any(cells[2:])
            title = _get_title(cells) if is_text and not is_summary else title


def _find_indices(header: Header, names: Sequence[str]) -> list[int]:
    return [index for name in names for index, _ in header.find_columns(name)]


def _read_next_header(
    block: Block, sheet: Sheet, index: int, names: Sequence[str], legend: dict[str, str]
) -> Header | None:
    """Return the header in the row at `index` of `sheet`, or None if it is other text under `block`."""
    cells, following = sheet.rows[index][1], [row for _, row in sheet.rows[index + 1 : index + 4]]
    header = _build_header(cells, legend, sheet)
    words = [heading for heading in header.headings if heading.strip("".join(COMMENT))]
    name_count, old_count = header.count_names(names), block.header.count_names(names)
    if _is_legend(sheet, index):
        return None
    widths = {len(list(filter(None, row))) for row in following if _has_number(row)}
    is_aligned = len(words) in widths or (len(words) + 1 in widths and not header.headings[0])
    is_prose = is_comment(cells[0]) or sheet.delimiter == " "
    if name_count >= max(old_count, 1) and (is_aligned or not is_prose or set(words) <= set(block.header.headings)):
        # A repeated header keeps the units that were stated for the first.
        old_units = {
            heading: block.header.row_units[column] for column, heading in enumerate(block.header.headings) if heading
        }
        return replace(header, row_units=[old_units.get(heading, "") for heading in header.headings])
    is_failed_run = any(_FAILURE.fullmatch(word) or NO_VALUE.fullmatch(word) for word in words)
    if not block.rows or is_failed_run or len(words) < 2 or len(set(words)) < len(words) or _has_number(words[:1]):
        return None
    if is_comment(cells[0]):
        return header if is_aligned and 2 * len(set(words) & set(block.header.headings)) >= len(words) else None
    return header if is_aligned or (name_count and not is_prose and len(words) >= max(widths, default=0)) else None


def align_headers(blocks: Sequence[Block], sheet: Sheet, names: Sequence[str]) -> list[Block]:
    """Return `blocks` with each header shifted past a comment mark before it, or id columns that it does not name."""
    aligned = []
    for _, group in groupby(blocks, key=lambda block: block.line):
        members = list(group)
        rows = [cells for block in members for _, cells in block.rows]
        shift = _find_shift(members[0], rows, sheet, names) if sheet.delimiter and rows else 0
        aligned += [replace(block, header=block.header.shift_columns(shift)) for block in members]
    return aligned


def _find_shift(block: Block, rows: Sequence[list[str]], sheet: Sheet, names: Sequence[str]) -> int:
    headings, width = block.header.headings, Counter(map(len, rows)).most_common(1)[0][0]
    excess, indices = width - len(headings), _find_indices(block.header, names)
    if excess == -1 and headings[0] and not headings[0].strip("".join(COMMENT)):
        return -1
    if sheet.delimiter == " " and indices and max(map(len, rows)) < len(headings) and max(indices) > 0:
        raise MfoptError(
            f"{sheet.source}:{block.line}: {len(headings)} names over {width} values; quote each name that has a space"
        )
    rows = [cells for cells in rows if len(cells) == width]
    has_ids = 0 in indices and 0 < excess <= count_id_columns(rows) and any(cells[-1] for cells in rows)
    return excess if has_ids else 0


def select_complete_rows(block: Block, sheet: Sheet, left_out: LeftOut) -> list[Row]:
    """Return the rows of `block` whose cells lie under their headings, each as wide as the header."""
    rows, header_width = block.rows, len(block.header.headings)
    if len(rows) > 3 and _is_count_row(rows):
        left_out.setdefault("a count of rows or columns", []).append(rows[0][0])
        rows = rows[1:]
    if sheet.delimiter:
        for line, cells in rows:
            if any(cells[header_width:]):
                raise MfoptError(
                    f"{sheet.source}:{line}: {len(cells)} values under {header_width} names; "
                    "quote any cell that holds the delimiter, and name every column"
                )
        # A row that ends early may have lost any of its cells, and the rest would lie in wrong columns.
        ends = Counter(max(index for index, cell in enumerate(cells) if split_cell(cell)) for _, cells in rows[:200])
        width = ends.most_common(1)[0][0] + 1 if rows else 0
        short_lines = [line for line, cells in rows if len(cells) < width]
        left_out.setdefault("fewer cells than the other rows", []).extend(short_lines)
        rows = [(line, cells) for line, cells in rows if len(cells) >= width]
    return [(line, cells + [""] * (header_width - len(cells))) for line, cells in rows]


def _is_count_row(rows: Sequence[Row]) -> bool:
    """Return whether the first of `rows` counts the others or numbers their columns, and is unlike them."""
    cells, others = list(filter(None, rows[0][1])), [cells for _, cells in rows[1:]]
    counts = [str(len(others)), str(len(others[0]))]
    is_count = cells in (counts[:1], counts, counts[::-1])
    is_numbering = len(cells) > 2 and cells == [str(number) for number in range(1, len(cells) + 1)]
    has_integer_row = any(all(cell.isdigit() for cell in row if split_cell(cell)) for row in others)
    return (is_count or is_numbering) and not has_integer_row
