"""A table's header: its headings, their units, and the aliases that a legend gives them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mfopt.errors import MfoptError
from mfopt.surrogates.cells import split_cell
from mfopt.surrogates.names import matches, tidy
from mfopt.surrogates.sheets import Row
from mfopt.text import is_comment
from mfopt.units import is_unit_cell, split_label

_LEGEND_ENTRY = re.compile(r"\W*([^\s=:]+)(?:\s*[=:]\s*| [-\N{EN DASH}] )([^\W\d].*)")
_LIST_LABEL = re.compile(
    r"(?i)\W*(inputs?|outputs?|variables|parameters|responses|objectives|constraints|columns|fields)\s*([:=]\s*|$)"
)


@dataclass(frozen=True)
class Header:
    """Each list has an entry for each column."""

    headings: list[str]
    aliases: list[str]
    """Such as `D2 [mm]`, where a legend says `P1 - D2 [mm]`; else empty."""
    row_units: list[str]
    """From a row of units; else empty."""

    @classmethod
    def from_cells(cls, cells: Sequence[str], legend: Mapping[str, str], delimiter: str | None) -> "Header":
        """Build the header of the row `cells`. `legend` holds the aliases by heading."""
        headings = [tidy(cell) for cell in cells]
        if delimiter == " ":
            headings = _join_units(headings)
        aliases = [legend.get(split_label(heading)[0]) or _find_alias(heading) for heading in headings]
        return cls(headings, aliases, [""] * len(headings))

    def get_unit(self, index: int) -> str | None:
        """Return the unit of the column at `index`, if the header states one."""
        units = split_label(self.headings[index])[1], self.row_units[index], split_label(self.aliases[index])[1]
        return next(filter(None, units), None)

    def find_columns(self, name: str) -> list[tuple[int, str]]:
        """Return the index of each column that `name` matches, with the heading or the alias by which it does."""
        for labels in (self.headings, self.aliases):
            if indices := matches(name, labels):
                return [(index, labels[index]) for index in indices]
        return []

    def count_names(self, names: Sequence[str]) -> int:
        """Return how many of `names` match a column."""
        return sum(bool(self.find_columns(name)) for name in names)

    def shift_columns(self, count: int) -> "Header":
        """Return this header after `count` unnamed columns, or without its first `-count`."""
        padding, start = [""] * count, max(-count, 0)
        return Header(*(padding + labels[start:] for labels in (self.headings, self.aliases, self.row_units)))

    def add_units(self, cells: Sequence[str], delimiter: str | None) -> "Header | None":
        """Return this header with the units in the row `cells`, or None if that is no row of units."""
        cells = [cells[0].lstrip("#!/ "), *cells[1:]]
        if delimiter == " ":
            cells = re.findall(r"\[[^\]]*\]|\([^)]*\)|\S+", " ".join(cells))
            # Spaces show no empty cell, so the row can be aligned only if no unit but the id's is absent.
            if len(cells) not in (len(self.headings), len(self.headings) - 1):
                return None
            cells = [""] * (len(self.headings) - len(cells)) + cells
        words = [cell for cell in cells[1:] if cell] + [cell for cell in cells[:1] if cell and is_unit_cell(cell)]
        units = [word for word in words if is_unit_cell(word) and word.strip("1-")]
        if not units or 2 * sum(map(is_unit_cell, words)) < len(words):
            return None
        if any(split_cell(cell) and cell != "1" and not is_unit_cell(cell) for cell in cells):
            return None
        if (not any(cells[1:]) and len(cells) < len(self.headings)) or (units == cells[:1] and "1" in cells):
            return None
        row_units = [cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()") else cell for cell in cells]
        row_units = ["" if cell.casefold() in ("unit", "units") else cell for cell in row_units]
        return replace(self, row_units=(row_units + [""] * len(self.headings))[: len(self.headings)])


def _join_units(words: Sequence[str]) -> list[str]:
    """Rejoin the headings such as `head [m]` that spaces have split."""
    headings: list[str] = []
    for word in words:
        is_open = bool(headings) and sum(map(headings[-1].count, "[(")) > sum(map(headings[-1].count, "])"))
        if headings and (is_open or word.startswith(("[", "(")) or word == "%"):
            headings[-1] += f" {word}"
        else:
            headings.append(word)
    return headings


def _find_alias(heading: str) -> str:
    """Return `D2 [mm]` for a `heading` such as `P1 - D2 [mm]`."""
    match = re.fullmatch(r"P\d+ - (.+)", heading)
    return match[1] if match else ""


def read_legend(cells: Sequence[str], delimiter: str | None) -> dict[str, str]:
    """Return the aliases by heading in the row `cells`, if it has entries such as `P1 - D2 [mm]` or `x1 = D2`."""
    parts = re.split(r"[,;\t]", (" " if delimiter == " " else ",").join(cells))
    return {match[1]: tidy(match[2]) for part in parts if (match := _LEGEND_ENTRY.fullmatch(part.strip()[:200]))}


def strip_list_label(cells: Sequence[str], delimiter: str | None) -> list[str]:
    """Return `cells` without a prefix such as `VARIABLES =` or `# columns:`."""
    separator = " " if delimiter == " " else "\0"
    match = _LIST_LABEL.match(text := separator.join(cells))
    if not match or not match[2]:
        return list(cells)
    return text[match.end() :].split(separator)


def join_header_rows(
    rows: Sequence[Row], names: Sequence[str], data_rows: Sequence[list[str]], delimiter: str | None, source: str
) -> Header | None:
    """Return the header of `data_rows` if the `rows` above them hold `names` only together, else None.

    They either name different columns of one grid, or list the inputs and the outputs one after the other.
    """
    lists = [
        (line, strip_list_label(cells, delimiter))
        for line, cells in rows
        if (match := _LIST_LABEL.match(" ".join(filter(None, cells)))) is None or match[2]
    ]
    lists = [(line, cells) for line, cells in lists if any(cells) and not is_comment(cells[0])]
    headers = [Header.from_cells(cells, {}, delimiter) for _, cells in lists]
    indices = [index for index, header in enumerate(headers) if header.count_names(names)]
    if not indices or not all(any(header.find_columns(name) for header in headers) for name in names):
        return None
    width, named_headers = len(data_rows[0]), [headers[index] for index in indices]
    if delimiter != " " and any("" in header.headings[:width] for header in named_headers):
        columns = zip(*(header.headings + [""] * width for header in reversed(named_headers)), strict=False)
        header = Header.from_cells([next(filter(None, column), "") for column in columns][:width], {}, None)
        if header.count_names(names) == len(names):
            return header
    id_count = count_id_columns(data_rows)
    for start in range(indices[0], -1, -1):
        headings = [heading for header in headers[start:] for heading in header.headings if heading]
        if width - id_count <= len(headings) <= width:
            return Header.from_cells(headings, {}, None).shift_columns(width - len(headings))
    lines = ", ".join(str(lists[index][0]) for index in indices)
    raise MfoptError(f"{source}: the names are spread over lines {lines}; one header row must name every column")


def count_id_columns(rows: Sequence[list[str]]) -> int:
    """Return how many columns at the start of `rows` hold only words, or a count from 0 or 1."""
    count = 0
    for column in zip(*rows, strict=False):
        is_counter = any(list(column) == list(map(str, range(start, start + len(column)))) for start in (0, 1))
        if not (is_counter and len(column) > 2) and any(map(split_cell, column)):
            break
        count += 1
    return count
