"""Find decimal commas and thousands separators that YAML has split into two items of a flow collection."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ruamel.yaml import events

_INTEGER = re.compile(r"[+-]?\d+")
_FRACTION = re.compile(r"\d+(e[+-]?\d+)?( *%)?", re.IGNORECASE)
# The keys whose lists are smooth spanwise distributions with values far from 0.
_PROFILE_KEY = re.compile(r"angle|stagger|swirl|total_temperature|total_pressure")
MIN_OUTLIER_DISTANCE, OUTLIER_RATIO = 15, 3

Item = events.Event


def _iterate_collections(parsed: list[Item], root_key: str) -> Iterator[tuple[str, bool, list[Item]]]:
    """Yield each collection's key, whether it is a mapping, and its items. A nested one is its start event."""
    stack: list[tuple[str, bool, list[Item]]] = [(root_key, False, [])]
    for event in parsed:
        key, is_mapping, items = stack[-1]
        if isinstance(event, events.CollectionEndEvent):
            yield stack.pop()
        elif isinstance(event, events.NodeEvent):
            items.append(event)
            if isinstance(event, events.CollectionStartEvent):
                key = _get_text(items[-2]) if is_mapping and len(items) % 2 == 0 else key
                stack.append((key, isinstance(event, events.MappingStartEvent), []))


def _get_text(item: Item) -> str:
    """Return the text of an unquoted scalar, and "?" for any other item."""
    return str(item.value) if isinstance(item, events.ScalarEvent) and not item.style else "?"


def _is_adjacent(first: Item, second: Item) -> bool:
    return bool(second.start_mark.index == first.end_mark.index + 1)


def _could_be_one_number(first: Item, second: Item) -> bool:
    fraction = _get_text(second).partition(";")[0]  # A semicolon separates numbers that have decimal commas.
    is_number = _INTEGER.fullmatch(_get_text(first).rpartition(";")[2].strip()) and _FRACTION.fullmatch(fraction)
    return bool(is_number) and _is_adjacent(first, second)


def _find_in_mapping(items: list[Item]) -> tuple[Item, Item] | None:
    """One half of a split number becomes a key with no value, as in {a: 1,5} and {0,5: 1}."""
    present = [(item, index + 1 < len(items) and _get_text(items[index + 1])) for index, item in enumerate(items)]
    texts = [(item, following == "") for item, following in present if _get_text(item)]
    for (first, first_is_bare), (second, second_is_bare) in pairwise(texts):
        if (first_is_bare or second_is_bare) and _could_be_one_number(first, second):
            return first, second
    return None


def _is_outlier(values: list[int], index: int) -> bool:
    """Return whether `values[index]` is small, and much farther from its predecessor than the next nearest value is."""
    previous, others = values[index - 1], values[index + 1 : index + 2] or values[max(index - 2, 0) : index - 1]
    distance, other_distance = abs(values[index] - previous), abs(others[0] - previous) if others else 0
    # Two digits are a plausible angle, unless they reverse the sign of the values on both sides or follow kelvins.
    is_fraction = 0 < values[index] < (100 if previous >= 200 or (others and previous < 0) else 10)
    return is_fraction and distance >= MIN_OUTLIER_DISTANCE and distance > OUTLIER_RATIO * other_distance


def _is_zigzag(values: list[int]) -> bool:
    """Return whether `values` oscillate, and are much smoother without every second one."""
    steps = [second - first for first, second in pairwise(values)]
    reversal_count = sum(first * second < 0 for first, second in pairwise(steps))
    smooth_variation = sum(abs(second - first) for first, second in pairwise(values[::2]))
    min_variation = max(OUTLIER_RATIO * smooth_variation, 2 * MIN_OUTLIER_DISTANCE)
    return reversal_count >= 2 and max(values[1::2]) < 1000 and sum(map(abs, steps)) > min_variation


def _find_in_sequence(key: str, items: list[Item]) -> tuple[Item, Item] | None:
    pairs = list(pairwise(items))
    suspects = [index for index, pair in enumerate(pairs, 1) if _could_be_one_number(*pair)]
    texts = list(map(_get_text, items))
    # No integer has a leading zero, and a list that spaces only some of its commas has two kinds of them.
    pairs_in_a_line = [(first, second) for first, second in pairs if first.end_mark.line == second.start_mark.line]
    has_spaces = not all(_is_adjacent(*pair) for pair in pairs_in_a_line) or any(";" in text for text in texts)
    selected = [index for index in suspects if has_spaces or re.match(r"0\d", texts[index])]
    if not selected and _PROFILE_KEY.search(key) and all(re.fullmatch(r"[+-]?\d{1,9}", text) for text in texts):
        values = list(map(int, texts))
        is_zigzag = len(values) % 2 == 0 and set(range(1, len(values), 2)) <= set(suspects) and _is_zigzag(values)
        selected = suspects if is_zigzag else [index for index in suspects if _is_outlier(values, index)]
    return pairs[selected[0] - 1] if selected else None


def find_split_number(parsed: list[Item], root_key: str = "") -> tuple[int, str] | None:
    """Return the line and text of the first number in the YAML events `parsed` that a comma splits, or None.

    `root_key` is the key whose value the document is.
    """
    for key, is_mapping, items in _iterate_collections(parsed, root_key):
        if pair := _find_in_mapping(items) if is_mapping else _find_in_sequence(key, items):
            return pair[0].start_mark.line + 1, f"{_get_text(pair[0])},{_get_text(pair[1]).partition(';')[0]}"
    return None
