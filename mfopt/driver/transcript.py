"""The driver's own table in a recorder file, from which a report is made without OpenMDAO's pickles."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mfopt.errors import MfoptError
from mfopt.store.records import Evaluation

DRIVER_NOTES = ("driver", "units", "baseline", "budget", "stopped_by")
"""The store's notes that say what the evaluations mean."""
_EVALUATION = "evaluation "


def entries_of(evaluations: Iterable[Evaluation]) -> dict[str, Any]:
    """Those that have ended, for `write_transcript`."""
    return {f"{_EVALUATION}{each.id}": vars(each) for each in evaluations if each.state != "pending"}


def write_transcript(connections: Iterable[sqlite3.Connection], entries: Mapping[str, Any], anew: bool = False) -> None:
    """Add or replace JSON values in each recorder's database. `anew` drops all others."""
    for connection in connections:
        with connection:
            connection.execute("CREATE TABLE IF NOT EXISTS mfopt (name TEXT PRIMARY KEY, value TEXT NOT NULL)")
            if anew:
                connection.execute("DELETE FROM mfopt")
            rows = [(name, json.dumps(value)) for name, value in entries.items()]
            connection.executemany("INSERT OR REPLACE INTO mfopt VALUES (?, ?)", rows)


class NoTable(LookupError):
    """The file is a database, but not of this kind."""


@contextmanager
def reading(path: Path, table: str) -> Iterator[sqlite3.Connection]:
    """Read-only. A view of that name will not do, since it could take for ever."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=60)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE (type, name) = ('table', ?)", [table]).fetchall():
            raise NoTable
        yield connection


def read_transcript(path: Path) -> tuple[dict[str, Any], list[Evaluation]]:
    """`DRIVER_NOTES`, and the ended evaluations in id order. No other table is read."""
    try:
        with reading(path, "mfopt") as connection:
            entries = {name: json.loads(value) for name, value in connection.execute("SELECT name, value FROM mfopt")}
        evaluations = [Evaluation(**value) for name, value in entries.items() if name.startswith(_EVALUATION)]
        notes = {name: entries.get(name) for name in DRIVER_NOTES} | {"driver": entries["driver"]}
    except NoTable:
        raise MfoptError(
            f"{path} was not recorded by this version's MultiFidelityDriver. Add a SqliteRecorder to the "
            "driver and run it again, or give the folder of its store."
        ) from None
    except (sqlite3.DatabaseError, KeyError, ValueError, TypeError) as error:
        raise MfoptError(f"Cannot read {path} as an OpenMDAO recorder file: {error}.") from None
    return notes, sorted(evaluations, key=lambda each: each.id)
