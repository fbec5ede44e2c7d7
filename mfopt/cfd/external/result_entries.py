"""The labelled values and unit declarations in a result file, before any is converted."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

NAME_KEYS = ("name", "quantity", "variable", "parameter", "label", "key", "names", "quantities", "variables", "columns")
VALUE_KEYS = ("value", "val", "magnitude", "result", "values", "data", "wert", "valeur")
UNIT_KEYS = ("unit", "units", "uom", "unitsystem", "einheit", "unité")
_UNIT_LABEL = re.compile(r"(.*?)units?|units?(?:of|for)?(.+)")

Scope = tuple[int, ...]
"""The indices that lead to a JSON object. The whole file's is empty."""


@dataclass(frozen=True)
class Entry:
    """A value as it is written."""

    label: str
    text: str
    unit: str = ""
    """From a row, a column or a key beside the value."""
    line: int = 0
    """0 if unknown."""
    comment: str = ""
    scope: Scope = ()


@dataclass(frozen=True)
class Declaration:
    """A unit that is stated apart from any value."""

    name: str
    """The normalized name of what it measures, or empty if it does not say."""
    unit: str
    scope: Scope = ()


def normalize_name(name: str) -> str:
    """Return the letters and digits of `name` in lower case."""
    return re.sub(r"[\W_]", "", name).casefold()


def classify_entry(entry: Entry) -> Entry | Declaration:
    """Return a declaration if the label of `entry` is like `unit`, `power_unit` or `power [unit]`, else `entry`."""
    if (name := normalize_name(entry.label)) in UNIT_KEYS:
        return Declaration("", entry.text, entry.scope)
    if match := _UNIT_LABEL.fullmatch(name):
        return Declaration(match[1] or match[2], entry.text, entry.scope)
    return entry


def parse_json(text: str) -> Iterator[Entry | Declaration]:
    """Yield the contents of JSON objects at any depth."""
    # Objects are tuples of pairs, so that a repeated key is seen.
    return _walk_json("", json.loads(text, object_pairs_hook=tuple), ())


def _walk_json(label: str, node: Any, scope: Scope) -> Iterator[Entry | Declaration]:
    if normalize_name(label) in UNIT_KEYS and isinstance(node, tuple | list):
        for name, unit in node if isinstance(node, tuple) else (("", unit) for unit in node):
            if isinstance(unit, str):
                yield Declaration(normalize_name(name), unit, scope)
    elif isinstance(node, tuple):
        yield from _walk_object(label, node, scope)
    elif not isinstance(node, list):
        yield classify_entry(Entry(label, _format_scalar(node), scope=scope))
    elif _is_value_list(node):
        yield Entry(label, _format_scalar(node[0]), "".join(node[1:]), scope=scope)
    else:
        for child in node:
            if isinstance(child, tuple | list):
                yield from _walk_json(label, child, scope)


def _is_value_list(node: list[Any]) -> bool:
    """Return whether `node` is like [900] or [900, "kW"]."""
    return len(node) in (1, 2) and isinstance(node[0], int | float) and all(isinstance(unit, str) for unit in node[1:])


def _walk_object(label: str, pairs: tuple[tuple[str, Any], ...], scope: Scope) -> Iterator[Entry | Declaration]:
    members = {normalize_name(key): member for key, member in pairs}
    name, value, unit = (
        next((members[key] for key in keys if key in members), None) for keys in (NAME_KEYS, VALUE_KEYS, UNIT_KEYS)
    )
    is_record = True
    if isinstance(name, list) and isinstance(value, list) and all(isinstance(column, str) for column in name):
        if isinstance(unit, list) and len(unit) != len(name):
            raise ValueError(f"it has {len(unit)} units for {len(name)} names")
        is_record = isinstance(unit, list)
        for row in value if value and isinstance(value[0], list) else [value]:
            if len(row) == len(name):
                for index, column in enumerate(name):
                    column_unit = _format_scalar(unit[index] or "") if isinstance(unit, list) else ""
                    yield Entry(column, _format_scalar(row[index]), column_unit, scope=scope)
    elif value is not None and not isinstance(value, tuple | list) and not isinstance(unit, tuple | list):
        for record_label in {label, name if isinstance(name, str) else label}:
            yield Entry(record_label, _format_scalar(value), _format_scalar(unit or ""), scope=scope)
    else:
        is_record = False
    for index, (key, member) in enumerate(pairs):
        if not (is_record and normalize_name(key) in UNIT_KEYS):
            is_nested = isinstance(member, tuple | list) and normalize_name(key) not in UNIT_KEYS
            yield from _walk_json(key, member, (*scope, index) if is_nested else scope)


def _format_scalar(value: Any) -> str:
    if isinstance(value, float):
        # With an exponent, the point in 1.125 cannot be a thousands separator.
        return text if "e" in (text := repr(value)) or "n" in text else f"{text}e0"
    return value if isinstance(value, str) else json.dumps(value)
