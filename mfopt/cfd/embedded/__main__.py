"""The embedded solver's job: `python -m mfopt.cfd.embedded THREADS [START_FIELD]`, in a job folder."""

import logging
import sys
from pathlib import Path

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.solve import solve
from mfopt.cfd.grid import Grid
from mfopt.cfd.result import CONDITIONS, FIELD, GRID
from mfopt.flow.field import FlowField


def main(threads: str, start: str | None = None) -> None:
    """Solve, and write the field and then the result."""
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    field = FlowField.load(Path(start)) if start and Path(start).is_file() else None
    result, passage = solve(Grid.load(Path(GRID)), Conditions.load(Path(CONDITIONS)), field, int(threads))
    if result.failure is None:
        passage.field().save(Path(FIELD))
    result.save(Path())


if __name__ == "__main__":
    main(*sys.argv[1:])
