"""The outputs in a recorder file that is about to be replaced, so that the model need not give them again."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mfopt.driver.transcript import reading

Outputs = Mapping[str, np.ndarray]


class EarlierCases:
    """A file that is missing or damaged has none."""

    def __init__(self, path: Path | None = None) -> None:
        self._cases: list[Outputs] = []
        self._indexes: dict[tuple[str, ...], dict[bytes, Outputs]] = {}
        try:
            if path:
                with reading(path, "driver_iterations") as connection:
                    rows = connection.execute("SELECT outputs FROM driver_iterations WHERE success")
                    self._cases = [_arrays(json.loads(text)) for (text,) in rows]
        except (sqlite3.DatabaseError, LookupError, ValueError, TypeError, AttributeError, RecursionError):
            pass

    def find(self, known: Outputs, shapes: Mapping[str, tuple[int, ...]]) -> Outputs | None:
        """The latest case with exactly these values, if it has just the outputs of `shapes`."""
        names = tuple(known)
        if names not in self._indexes:
            fitting = (case for case in self._cases if {name: case[name].shape for name in case} == shapes)
            self._indexes[names] = {_joined(case, names): case for case in fitting}
        return self._indexes[names].get(_joined(known, names))


def _arrays(values: Mapping[str, Any]) -> Outputs:
    return {name: np.array(value, float) for name, value in values.items()}


def _joined(outputs: Outputs, names: tuple[str, ...]) -> bytes:
    return b"".join(outputs[name].tobytes() for name in names)
