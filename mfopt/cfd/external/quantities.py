"""Read a solver's results in SI units: JSON, a table, or `name = value` lines. Unknown names are skipped."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.cfd.external.result_entries import UNIT_KEYS, Declaration, Entry, normalize_name, parse_json
from mfopt.cfd.external.result_text import FLAGS, TextParser
from mfopt.cfd.result import CONVERGED
from mfopt.flow.quantities import UNITS
from mfopt.text import decode, find_decimal_marks, is_number, parse_number, plain, split_number, to_float
from mfopt.units import convert, find_unit, is_convertible, split_label, split_unit_suffix

MOST_BYTES = 5_000_000
_NO_UNIT = ("", "-", "1", "n/a", "none", "null")
_SI_NAMES = re.compile(r"(?i)(si|mks|metric)\b.*")
_OTHER_SYSTEMS = re.compile(r"(?i)\b(imperial|english|british|us|uscs|cgs|fps|ips)\b")
_KIND_UNITS = {"pressure": "Pa", "angle": "deg", "length": "m", "head": "m", "massflow": "kg/s"}
"""A unit that is declared for one of these kinds holds for each quantity that has the kind's SI unit."""


class Unreadable(Exception):
    """The outputs give no result; the message says why."""


def convert_quantity(quantity: str, value: Any) -> float:
    """Return `value` of `quantity` in SI units, degrees or as a fraction, and that of `CONVERGED` as 1 or 0.

    `value` is a number, a flag, text such as "900 kW" or "yes", a pair (900, "kW"), a mapping with `value` and `unit`,
    or an object with `magnitude` and `units`. A ValueError names the quantity, the value and the cause.
    """
    number, unit = value, ""
    if isinstance(value, Mapping) and "value" in value:
        number, unit = value["value"], next((value[key] for key in UNIT_KEYS if key in value), "")
    elif isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], str):
        number, unit = value
    elif hasattr(value, "magnitude") and hasattr(value, "units"):
        number, unit = value.magnitude, value.units
    elif hasattr(value, "value") and hasattr(value, "unit"):
        number, unit = value.value, value.unit
    try:
        if quantity != CONVERGED and quantity not in UNITS:
            raise ValueError("is not a quantity")
        return _parse_value(quantity, _format_value(number), [str(unit or "")], set())
    except ValueError as error:
        raise ValueError(f"{quantity} '{str(value)[:40]}' {error}") from None


def _format_value(value: Any) -> str:
    """Return `value` as text that parses to exactly it. An array or a tensor must have one element."""
    while hasattr(value, "tolist") or (isinstance(value, tuple | list) and len(value) == 1):
        value = np.asarray(value.tolist() if hasattr(value, "tolist") else value, dtype=object).ravel().tolist()
        if len(value) != 1:
            raise ValueError(f"has {len(value)} elements; give one")
        value = value[0]
    if isinstance(value, str | bool) or not hasattr(value, "__float__"):
        return str(value)
    try:
        return f"{float(value):.17e}"
    except (OverflowError, TypeError):
        raise ValueError("is not a finite number") from None


def _clean_text(text: str) -> str:
    return " ".join(plain(text).split()).strip("\"';, ")


def _parse_value(quantity: str, text: str, units: Sequence[str], decimal_marks: set[str]) -> float:
    """Parse `text`, whose unit must agree with each of `units`. `decimal_marks` are those of the file."""
    text = _clean_text(text)
    if quantity == CONVERGED:
        flag = to_float(text) if is_number(text) else FLAGS.get(text.strip(".").lower())
        if flag not in (0, 1):
            raise ValueError("is neither true nor false")
        return float(flag)
    if not (parts := split_number(text.removesuffix(" -"))) or parts[1].startswith(("#", "-")):
        raise ValueError("is not a finite number")
    target, (number, own_unit) = UNITS[quantity], parts
    if target in (None, "deg"):  # These never reach 1,000, so they have no thousands separator.
        mark: str | None = "," if "," in number else "."
    else:
        mark = next(iter(decimal_marks)) if len(decimal_marks) == 1 else "." if "," not in number else None
        mark = None if len(decimal_marks) > 1 else mark
    value = parse_number(number, mark)
    stated = _select_units([own_unit, *units])
    values = [convert(value, unit, target) for unit in stated] or [value]
    if len({find_unit(unit) for unit in stated}) > 1:
        raise ValueError(f"has different units, {' and '.join(map(repr, stated))}; give one")
    if not math.isfinite(values[0]):
        raise ValueError("is not a finite number")
    return values[0]


def _select_units(units: Sequence[str]) -> list[str]:
    """Return the distinct `units` without their brackets, and without placeholders such as `-`."""
    texts = (re.sub(r"^[\[({]\s*(.*?)\s*[\])}]$", r"\1", _clean_text(unit)) for unit in units)
    return [text for text in dict.fromkeys(texts) if text.lower() not in _NO_UNIT]


class _Labels:
    """Matches a file's labels to quantities. `names` are the file's own, by quantity."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self.find_quantity = lru_cache(4096)(self._match_label)
        self._quantities = {normalize_name(name): name for name in (*UNITS, CONVERGED) if name not in names}
        self._quantities |= {normalize_name(split_label(label)[0]): name for name, label in names.items()}

    def _match_label(self, label: str) -> tuple[str, str, bool] | None:
        """Return the quantity that `label` names, the unit in it, and whether it matches only without a unit suffix."""
        name, unit = split_label(_clean_text(label[:200]))
        if quantity := self._quantities.get(normalize_name(name)):
            if quantity in self._names and not unit:
                suffixes = [suffix for _, suffix in split_unit_suffix(name)]
                unit = split_label(self._names[quantity])[1] or _find_convertible(suffixes, quantity)
            return quantity, unit or "", False
        for stem, suffix in split_unit_suffix(name):
            if (quantity := self._quantities.get(normalize_name(stem))) and _find_convertible([suffix], quantity):
                return quantity, suffix, True
        return None

    def is_quantity(self, label: str) -> bool:
        """Return whether `label` names a quantity."""
        return self.find_quantity(label) is not None

    def is_name(self, name: str, quantity: str) -> bool:
        """Return whether the normalized `name` stands for `quantity`."""
        return self._quantities.get(name) == quantity or name == normalize_name(quantity)


def _find_convertible(units: Sequence[str], quantity: str) -> str:
    """Return the first of `units` that can measure `quantity`, or an empty string."""
    return next((unit for unit in units if quantity in UNITS and is_convertible(unit, UNITS[quantity])), "")


def _find_comment_unit(comment: str, quantity: str) -> str:
    """Return the unit of `quantity` in a `comment` such as `kW`, `shaft [kW]` or `shaft power in kW`."""
    endings = re.findall(r"(?i)(?:^|\bin |\bunits?\W+)(?=([^,;]+))", comment)
    return _find_convertible(_select_units([*endings, *re.findall(r"[\[(][^\[(]*?[\])]", comment)]), quantity)


def _find_shared_units(
    quantity: str, entry: Entry, declarations: Sequence[Declaration], fraction_count: int
) -> list[str]:
    """Return the units that `declarations` give to several quantities at once, and that hold for `entry`."""
    units, target = [], UNITS[quantity]
    for declaration in declarations:
        if declaration.name:
            applies = target is not None and _KIND_UNITS.get(declaration.name) == target
        elif target and _OTHER_SYSTEMS.search(declaration.unit):
            raise ValueError(f"has no unit, and the file's units are '{declaration.unit}'; write its unit beside it")
        else:
            applies = entry.scope[: len(declaration.scope)] == declaration.scope
        if not applies or _SI_NAMES.fullmatch(declaration.unit.strip()) or is_number(declaration.unit):
            continue
        for unit in _select_units(re.split(r"[,;]", declaration.unit)):
            if is_convertible(unit, target):
                # Millimetres may be meant for the mesh, and a percent sign for one fraction of several.
                is_mesh_unit = target == "m" and declaration.name != "head" and convert(1.0, unit, "m") < 0.1
                is_unclear = is_mesh_unit or (target is None and fraction_count > 1)
                units.append(unit)
            else:
                is_unclear = target is not None and not find_unit(unit)
            if is_unclear:
                raise ValueError(f"may or may not have the file's unit '{unit}'; write its unit beside it")
    return units


def read_quantities(path: Path, names: Mapping[str, str]) -> dict[str, float]:
    """Return the quantities in `path` in SI units, degrees and fractions, with `CONVERGED` as 1 or 0 if it is given.

    `names` are the file's own labels, by quantity.
    """
    if path.stat().st_size > MOST_BYTES or (text := decode(path.read_bytes())) is None:
        raise Unreadable(f"{path.name} is not a text file of at most {MOST_BYTES // 10**6} MB; save it as UTF-8")
    labels, lines = _Labels(names), text.splitlines()
    try:
        is_json = path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*)?\{", text)
        items = list(parse_json(text)) if is_json else TextParser(labels.is_quantity).parse(lines)
    except (ValueError, RecursionError, csv.Error) as error:
        raise Unreadable(f"{path.name} is incomplete or malformed: {error}") from None

    entries = [item for item in items if isinstance(item, Entry)]
    # The unit of a `pressure` that the file gives is not that of every pressure.
    other_names = {
        normalize_name(label) for label in {entry.label for entry in entries} if not labels.is_quantity(label)
    }
    declarations = [
        item
        for item in dict.fromkeys(items)
        if isinstance(item, Declaration) and (not item.name or item.name not in other_names)
    ]
    matches = [(entry, *match) for entry in entries if (match := labels.find_quantity(entry.label))]
    exact_quantities = {quantity for _, quantity, _, has_suffix in matches if not has_suffix}
    matches = [match for match in matches if not (match[3] and match[1] in exact_quantities)]
    numbers = (split_number(_clean_text(entry.text)) for entry, *_ in matches)
    decimal_marks = find_decimal_marks(parts[0] for parts in numbers if parts)
    fraction_count = len({quantity for _, quantity, *_ in matches if UNITS.get(quantity, "") is None})
    last_entry = max(reversed(entries), key=lambda entry: entry.line, default=None)

    quantities: dict[str, float] = {}
    for entry, quantity, label_unit, _ in matches:
        try:
            units = [label_unit, entry.unit]
            own_unit = (split_number(_clean_text(entry.text)) or ("", ""))[1]
            if quantity != CONVERGED and not _select_units([own_unit, *units]):
                units = [declaration.unit for declaration in declarations if labels.is_name(declaration.name, quantity)]
                units.append(_find_comment_unit(entry.comment, quantity))
                is_stated = any(units) or label_unit or entry.unit or own_unit
                units = units if is_stated else _find_shared_units(quantity, entry, declarations, fraction_count)
            value = _parse_value(quantity, entry.text, units, decimal_marks)
            if not math.isclose(quantities.setdefault(quantity, value), value, rel_tol=1e-14):
                raise ValueError("differs from an earlier value; give only the final one")
            if quantity != CONVERGED and entry is last_entry and entry.line == len(lines) and text[-1] not in "\r\n":
                raise ValueError("may be cut short, as no line break follows it")
        except ValueError as error:
            location = f"{path.name}:{entry.line}" if entry.line else path.name
            written = entry.text.strip().removesuffix("e0" if is_json else "")
            raise Unreadable(f"{location}: {quantity} '{written[:40]}' {error}") from None
    return quantities
