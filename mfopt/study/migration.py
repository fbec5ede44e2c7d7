"""Lets a stored study continue on the definitions that it began with."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from mfopt.geometry.stored import inherit_hold_radii
from mfopt.store.differences import first_difference
from mfopt.store.store import DATABASE_NAME, Store
from mfopt.study.case import Case, keep_stored_fluid
from mfopt.study.plausibility import check_plausibility
from mfopt.study.status import PHYSICS


def read_stored_physics(study_directory: Path) -> dict[str, Any] | None:
    """Return the `Case.physics` of the study in `study_directory`, or None if none has run there."""
    database = study_directory / DATABASE_NAME
    if not (database.is_file() and database.stat().st_size):
        return None
    with closing(Store.read(study_directory)) as store:
        physics: dict[str, Any] | None = store.get(PHYSICS)
    return physics


def inherit_stored_defaults(case: Case, physics: dict[str, Any] | None) -> Case:
    """Return `case` with the defaults of the stored `physics` where it sets none, so that runs keep their hashes."""
    if physics is None:
        return case
    if not case.pump and "machine" in physics:
        case = case.model_copy(update={"machine": inherit_hold_radii(case.machine, physics["machine"])})
    return keep_stored_fluid(case, physics)


def check_unless_stored(case: Case, study_directory: Path) -> None:
    """Raise BadCase for an implausible value in `case`, unless the study in `study_directory` began with that value."""
    physics = read_stored_physics(study_directory)
    if first_difference(physics, json.loads(json.dumps(inherit_stored_defaults(case, physics).physics()))):
        check_plausibility(case)
