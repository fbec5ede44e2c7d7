"""Chooses the stored flow field that a job starts from."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import FIELD, SURFACE
from mfopt.files import write_text
from mfopt.store.records import Run

RESTART = "restart.json"
"""In a job's directory: the relative path of the field that it starts from, or null."""


def is_structured(field: Path) -> bool:
    """A start is carried over by index, which another program's cloud of points does not have."""
    if not field.exists():
        return False
    with np.load(field) as arrays:
        return bool(arrays["points"].ndim == 4)


def keep_restart(job_directory: Path, choose_field: Callable[[], Path | None]) -> Path | None:
    """Return the job's start, relative to `job_directory`. It is chosen once, so that a resume does not change it."""
    record = job_directory / RESTART
    if not record.exists():
        field = choose_field()
        write_text(record, json.dumps(field and os.path.relpath(field, job_directory)))
    relative = json.loads(record.read_text(encoding="utf-8"))
    return Path(relative) if relative and (job_directory / relative).exists() else None


class RestartFinder:
    """`get_directory` gives a run's job directory from its key."""

    def __init__(self, get_directory: Callable[[str], Path]) -> None:
        self._get_directory = get_directory
        self._outlines: dict[str, np.ndarray] = {}

    def find_nearest(
        self, runs: Iterable[Run], points: Mapping[str, Conditions], surface: np.ndarray, fidelity: str, point: str
    ) -> Path | None:
        """Return the field of one of `runs`: the nearest by operating point, then by fidelity, then by `surface`."""
        outline = _subsample_surface(surface)

        @cache
        def compute_point_distance(other: str) -> float:
            here, there = points[point], points.get(other)
            comparable = there is not None and replace(there, target=here.target) == here
            return abs(math.log(there.target / here.target)) if there and comparable else math.inf

        def compute_distance(run: Run) -> tuple[float, bool, float]:
            if run.key not in self._outlines:
                self._outlines[run.key] = _subsample_surface(np.load(self._get_directory(run.key) / SURFACE))
            shape_distance = float(np.linalg.norm(self._outlines[run.key] - outline))
            return compute_point_distance(run.point), run.fidelity != fidelity, shape_distance

        fields = (self._get_directory(run.key) / FIELD for run in sorted(runs, key=compute_distance))
        return next(filter(is_structured, fields), None)


def _subsample_surface(surface: np.ndarray) -> np.ndarray:
    return surface[::4, ::8].copy()
