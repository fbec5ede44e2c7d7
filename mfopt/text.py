"""The one text decoder and the one number parser, for files as people and programs write them."""

import math
import re
from collections.abc import Iterable, Sequence

from w3lib.encoding import html_to_unicode

COMMENT = ("#", "!", "%", "//")
NO_VALUE = re.compile(r"[-+]?((?i:nan(\(\w+\))?|inf|infinity|n/a)|1[.,]#[A-Z]+0*)|#(N/A|NV|[A-Z/0]+[!?])")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?", re.IGNORECASE)
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group} '\u2019])\d{{3}}(\1\d{{3}})*([{decimal}]\d*)?")
    for decimal, group in (".,", ",.")
}
_LEADING_NUMBER = re.compile(
    r"[-+]?([1-9]\d{0,2}([., '\u2019])\d{3}(\2\d{3})*(?!\d)([.,]\d*)?|\d+([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?",
    re.IGNORECASE,
)
_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = str.maketrans({",": ".", "d": "e", "D": "e"})
_TYPOGRAPHY = {"\N{MINUS SIGN}": "-", "\N{FULLWIDTH HYPHEN-MINUS}": "-", "\N{FULLWIDTH FULL STOP}": "."}
_TYPOGRAPHY |= {"\N{ZERO WIDTH SPACE}": ""} | dict.fromkeys("\xa0\u2007\u2009\u202f", " ")
# Never opened. Its domain makes Windows-1252 win where a few bytes, such as those of m³, fit several code pages.
_LOCALE_HINT = "https://example.de"


def decode(data: bytes) -> str | None:
    """Return `data` as text with ASCII minus signs and spaces, or None if it is binary.

    It may be UTF-8, UTF-16 with a byte order mark, or in a Windows code page.
    """
    _, text = html_to_unicode(None, data, url=_LOCALE_HINT)
    return None if "\0" in text else plain(text).strip("\ufeff\x1a")


def plain(text: str) -> str:
    """Return `text` with typographic minus signs and spaces replaced by ASCII ones."""
    for typographic, replacement in _TYPOGRAPHY.items():
        text = text.replace(typographic, replacement)
    return re.sub(r"\N{EN DASH}(?<![\w.)]\N{EN DASH})(?=\d)", "-", text)


def is_comment(line: str) -> bool:
    """Return whether `line` starts with a comment mark, and not with a spreadsheet's error value."""
    return line.startswith(COMMENT) and not NO_VALUE.match(line)


def is_number(cell: str) -> bool:
    """Return whether `to_float` reads `cell`."""
    return bool(_NUMBER.fullmatch(cell))


def to_float(cell: str) -> float:
    """Parse `cell`, which may have a decimal comma or Fortran's exponent, but no thousands separator."""
    return float(cell.translate(_PLAIN))


def parse_candidates(cell: str) -> dict[str, float]:
    """Return the value of `cell` under each decimal mark, "." or ",", with which it is a number."""
    if "." in cell and cell[-4:-3] != "." and is_number(cell):  # Most cells, so it is tried first.
        return {".": to_float(cell)}
    candidates = {}
    for mark, other_mark in _OTHER_MARK.items():
        digits = cell.replace(match[1], "") if (match := _GROUPED[mark].fullmatch(cell)) else cell
        if other_mark not in digits and is_number(digits):
            candidates[mark] = to_float(digits)
    return candidates


def is_ambiguous(cell: str) -> bool:
    """Return whether the point or comma in `cell` may mark decimals or thousands, as in 1.450."""
    return cell[-4:-3] in _OTHER_MARK and len(set(parse_candidates(cell).values())) > 1


def split_number(text: str) -> tuple[str, str] | None:
    """Split `text` such as "900 kW" into its number and the rest. Return None if no number starts it."""
    match = _LEADING_NUMBER.match(text := text.strip())
    return (match[0], text[match.end() :].strip()) if match else None


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that the unambiguous numbers among `cells` use."""
    return {next(iter(candidates)) for cell in set(cells) if len(candidates := parse_candidates(cell)) == 1}


def parse_number(cell: str, decimal_mark: str | None = ".") -> float:
    """Parse `cell`, which may have thousands separators. A ValueError's message continues a sentence about `cell`.

    `decimal_mark` matters only if `cell` is ambiguous; None then raises.
    """
    if not (candidates := parse_candidates(cell)):
        raise ValueError("is not a number")
    if len(set(candidates.values())) == 1:
        return next(iter(candidates.values()))
    if decimal_mark is None:
        small, large = sorted(candidates.values(), key=abs)
        raise ValueError(
            f"may mark decimals or thousands ({small:g} or {large:g}); "
            "write numbers with decimal points and no thousands separators"
        )
    return candidates[decimal_mark]


def infer_decimal_mark(column: Sequence[str], file_marks: set[str], delimiter: str | None = None) -> str | None:
    """Return the `decimal_mark` for `parse_number` on the cells of `column`, or None if nothing settles it.

    `file_marks` is `find_decimal_marks` of the file's numbers, and `delimiter` separates its cells.
    """
    ambiguous = [cell for cell in column if is_ambiguous(cell)]
    separators = {cell[-4] for cell in ambiguous}
    if len(marks := find_decimal_marks(column) or file_marks) > 1 or len(separators) != 1:
        return next(iter(marks)) if len(marks) == 1 else None
    (separator,) = separators
    if marks == {_OTHER_MARK[separator]}:
        return _OTHER_MARK[separator]
    # A format that writes 950 without decimals would write 1.45, so the zero in 1.450 is a thousands group's.
    is_padded = [cell.endswith("0") for cell in ambiguous]
    if _fits_grouping(column, separator):
        if marks:
            return None if any(is_padded) else separator
        return _OTHER_MARK[separator] if any(is_padded) and delimiter != _OTHER_MARK[separator] else None
    if marks:
        return separator
    if delimiter == ";":  # The delimiter of locales with a decimal comma.
        return None if separator == "." and all(is_padded) else separator
    return "." if separator == "." else None


def _fits_grouping(column: Sequence[str], separator: str) -> bool:
    """Return whether `column` mixes integers with ambiguous cells, and is narrower if `separator` marks thousands."""
    cells = {cell for cell in column if not re.fullmatch(r"[-+]?9{3,}", cell)}  # Sentinels have any format.
    numbers = {cell: candidates for cell in cells if any((candidates := parse_candidates(cell)).values())}
    unambiguous = [cell for cell in numbers if not is_ambiguous(cell)]
    if not unambiguous or not all(re.fullmatch(r"[-+]?\d{1,3}", cell) for cell in unambiguous):
        return False

    def count_decades(mark: str) -> float:
        sizes = [abs(candidates[mark]) for candidates in numbers.values()]
        return math.log10(max(sizes) / min(sizes))

    return count_decades(_OTHER_MARK[separator]) < count_decades(separator)
