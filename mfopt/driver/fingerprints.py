"""Compact JSON descriptions of Python values and code, which are equal from one process to the next."""

import dataclasses
import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from os import PathLike
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

_MAX_LISTED_VALUES, _MAX_DEPTH = 16, 5
_ROUND_OFF = 1e-11
_LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_FRAMEWORKS = ("openmdao", "mfopt")


def describe_value(value: Any, floats_only: bool = False, depth: int = 0) -> Any:
    """Return `value` as JSON data, or None if nothing in it can be compared.

    With `floats_only`, counters, flags, names and callbacks are left out.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" or (value.dtype.kind in "iub" and not floats_only):
            return _describe_array(np.asarray(value, dtype=float).ravel())
        return None if floats_only else describe_value(value.tolist(), depth=depth + 1)
    if isinstance(value, float):
        return value
    if depth < _MAX_DEPTH and (members := _get_members(value, floats_only)) is not None:
        described = {key: describe_value(member, floats_only, depth + 1) for key, member in members.items()}
        described = {key: member for key, member in described.items() if member is not None}
        if len(described) > _MAX_LISTED_VALUES:
            return _hash_text(json.dumps(described, sort_keys=True))
        return described or (None if floats_only else {})
    if floats_only:
        return None
    if value is None or isinstance(value, Enum | PathLike | complex):
        return str(value)
    if isinstance(value, int | str):
        return value
    return None


def is_same_description(stored: Any, current: Any) -> bool:
    """Return whether two results of `describe_value` are equal apart from round-off."""
    if isinstance(stored, dict) and isinstance(current, dict):
        return stored.keys() == current.keys() and all(is_same_description(stored[key], current[key]) for key in stored)
    if isinstance(stored, float | list) and isinstance(current, float | list):
        if np.shape(stored) != np.shape(current):
            return False
        return bool(np.allclose(stored, current, rtol=_ROUND_OFF, atol=0, equal_nan=True))
    return bool(stored == current)


def hash_code(roots: Iterable[Any]) -> tuple[str, dict[str, Any]]:
    """Return a hash of the classes and functions in `roots` and of the user's code that they name.

    Also return the descriptions of the floating-point globals, defaults and closure variables that they read, by name.
    Comments, docstrings and line numbers do not count. The hash depends on the Python version.
    """
    parts: list[str] = []
    constants: dict[str, Any] = {}
    queue = list(roots)
    packages = {_get_package(root) for root in queue}
    visited: dict[int, Any] = {}
    while queue:
        item = queue.pop(0)
        if id(item) in visited:
            continue
        visited[id(item)] = item
        if inspect.isfunction(item) and _is_user_code(item, packages):
            parts.append(_describe_bytecode(item.__code__, item.__doc__))
        for name, value in _iterate_references(item, packages):
            if callable(value) or isinstance(value, property | classmethod):
                queue.append(value)
            elif (description := describe_value(value, floats_only=True)) is not None:
                constants.setdefault(name, description)
    return _hash_text("\n".join(parts)), constants


def _iterate_references(item: Any, packages: set[str]) -> Iterator[tuple[str, Any]]:
    """Yield the name and the value of everything that a class, function or wrapper refers to."""
    if inspect.isclass(item):
        for base in item.__mro__:
            if _is_user_code(base, packages):
                yield from sorted(vars(base).items())
    elif isinstance(item, property):
        yield "fget", item.fget
    elif isinstance(item, partial):
        yield from {"func": item.func, "args": item.args, **item.keywords}.items()
    elif inspect.isfunction(item) and _is_user_code(item, packages):
        names = sorted(_collect_names(item.__code__))
        scope = {name: item.__globals__[name] for name in names if name in item.__globals__}
        for name, cell in zip(item.__code__.co_freevars, item.__closure__ or (), strict=True):
            with suppress(ValueError):  # A cell is empty until its variable is assigned.
                scope[name] = cell.cell_contents
        yield f"{item.__name__} defaults", (item.__defaults__, item.__kwdefaults__)
        for name, value in scope.items():
            if not isinstance(value, ModuleType):
                yield name, value
            elif _is_user_code(value, packages):
                yield from ((f"{name}.{member}", vars(value)[member]) for member in names if member in vars(value))
    else:  # A method, or a decorated function.
        for name in ("__func__", "__wrapped__"):
            yield name, getattr(item, name, None)


def _get_package(item: Any) -> str:
    module = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
    return str(module).partition(".")[0]


def _is_user_code(item: Any, packages: set[str]) -> bool:
    """Return whether `item` is in one of `packages`, or else outside the installed libraries."""
    package = _get_package(item)
    if package in _FRAMEWORKS or package in sys.stdlib_module_names:
        return False
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in packages or not path.startswith(_LIBRARY_DIRECTORIES)


def _collect_names(code: CodeType) -> set[str]:
    nested = (_collect_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _describe_bytecode(code: CodeType, docstring: str | None = None) -> str:
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constants.append(_describe_bytecode(constant))
        elif isinstance(constant, frozenset):  # Its order depends on the process's hash seed.
            constants.append(repr(sorted(map(repr, constant))))
        else:
            constants.append(repr(None if constant is docstring else constant))
    return repr((code.co_code, code.co_names, constants))


def _get_members(value: Any, floats_only: bool) -> Mapping[str, Any] | None:
    """Return the entries of a container, the fields of a record or the public attributes of an object."""
    if isinstance(value, Mapping):
        return {str(key): member for key, member in value.items() if isinstance(key, str | int | float | tuple)}
    if isinstance(value, list | tuple):
        return {str(index): member for index, member in enumerate(value)}
    if isinstance(value, set | frozenset):
        return {str(member): member for member in value if isinstance(member, str | int | float)}
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    is_object = hasattr(value, "__dict__") and not (callable(value) or isinstance(value, Enum | ModuleType))
    if is_object and (_is_user_code(type(value), set()) or (not floats_only and _get_package(type(value)) == "types")):
        return {name: member for name, member in vars(value).items() if not name.startswith("_")}
    return None


def _describe_array(values: np.ndarray) -> Any:
    if values.size <= _MAX_LISTED_VALUES:
        return float(values[0]) if values.size == 1 else values.tolist()
    # Weighted sums, unlike a hash, can be compared with a tolerance. Each sign has its own, so none cancels.
    weights, finite = 1.5 + np.sin(np.arange(values.size)), np.where(np.isfinite(values), values, 0.0)
    return {"size": values.size, "sums": [float(weights @ np.maximum(sign * finite, 0)) for sign in (1, -1)]}


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
