"""Where two sets of settings differ."""

import json
from typing import Any

_ABSENT = object()


def first_difference(old: Any, new: Any, path: tuple[str, ...] = ()) -> tuple[str, str, str] | None:
    """Return the dotted key and the two values, as text, at the first place where two JSON values differ."""
    if {type(old), type(new)} == {dict, object}:  # Name the key inside a block that only one of them has.
        old, new = ({} if each is _ABSENT else each for each in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        children = [(key, old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in old | new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        children = [(str(index), *pair) for index, pair in enumerate(zip(old, new, strict=True))]
    elif old == new or _shown(old) == _shown(new):  # The first equates 1 and 1.0, the second NaN and NaN.
        return None
    else:
        return ".".join(path), _shown(old), _shown(new)
    return next(filter(None, (first_difference(before, after, (*path, key)) for key, before, after in children)), None)


def _shown(value: Any) -> str:
    return "not set" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
