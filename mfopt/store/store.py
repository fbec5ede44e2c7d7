"""The durable record of a study."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from mfopt.errors import MfoptError
from mfopt.store.database import Database
from mfopt.store.differences import first_difference
from mfopt.store.records import Evaluation, Run

DATABASE_NAME = "study.db"
CODE_VERSIONS = "code versions"
"""A note: a list of `CodeVersion` for each fidelity. Runs without it are of an earlier release."""
_SELECT_EVALUATIONS = "SELECT id, design, level, state, responses, cost, reason FROM evaluations"
_SELECT_RUNS = "SELECT key, fidelity, point, state, quantities, reason, cpu_seconds, cells FROM runs"


class Store:
    """Evaluations, CFD runs and notes in `folder`/study.db, or in memory. Each write is on disk when it returns."""

    def __init__(self, folder: Path | None, *, writable: bool = True) -> None:
        self.folder = None if folder is None else Path(folder).absolute()
        self._claimed = False
        self._parsed: dict[str, dict[tuple, Any]] = {}
        if self.folder and writable:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise MfoptError(f"Cannot create the folder {folder}: {error.strerror}.") from error
        self._database = Database(self.folder / DATABASE_NAME if self.folder else None, writable)

    @classmethod
    def read(cls, folder: Path) -> "Store":
        """Open an existing study read-only, whether or not it is running."""
        if not Path(folder, DATABASE_NAME).is_file():
            raise MfoptError(f"{folder} holds no study: it has no {DATABASE_NAME}.")
        return cls(folder, writable=False)

    def close(self) -> None:
        self._database.close()

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads in the block see one moment of a running study. That study waits meanwhile, so keep it short."""
        return self._database.transaction(writing=False)

    def transaction(self) -> AbstractContextManager[None]:
        """Make the writes in the block atomic."""
        return self._database.transaction()

    def add_evaluation(self, design: dict[str, list[float]], level: int, cost: float) -> Evaluation:
        """Record a pending evaluation."""
        text, level, cost = _vectors_to_json(design), int(level), float(cost)
        row = self._database.write("INSERT INTO evaluations (design, level, cost) VALUES (?, ?, ?)", text, level, cost)
        assert row.lastrowid is not None
        return Evaluation(row.lastrowid, json.loads(text), level, "pending", {}, cost, None)

    def finish_evaluation(self, id: int, responses: dict[str, list[float]]) -> None:
        self._update("evaluations", "id", int(id), state="done", responses=_vectors_to_json(responses), reason=None)

    def fail_evaluation(self, id: int, reason: str, cost: float | None = None) -> None:
        """Record a failure; `cost` replaces the planned cost."""
        spent = {} if cost is None else {"cost": float(cost)}
        self._update("evaluations", "id", int(id), state="failed", responses="{}", reason=reason, **spent)

    def reopen_evaluation(self, id: int) -> None:
        """Make an evaluation pending again."""
        self._update("evaluations", "id", int(id), state="pending", responses="{}", reason=None)

    def reopen_paid_failures(self, baseline: dict[str, list[float]] | None = None) -> None:
        """Make every failed evaluation that had a cost, or is of the baseline, pending again, all at once."""
        with self._database.transaction():
            for evaluation in self.evaluations():
                if evaluation.state == "failed" and (evaluation.cost > 0 or evaluation.design == baseline):
                    self.reopen_evaluation(evaluation.id)

    def start_again(self, keep: list[str]) -> None:
        """Drop the evaluations, and all notes but those named, at once. The runs stay."""
        with self._database.transaction():
            self._database.write("DELETE FROM evaluations")
            self._database.write(f"DELETE FROM notes WHERE name NOT IN ({', '.join('?' * len(keep))})", *keep)

    def evaluations(self) -> list[Evaluation]:
        """All evaluations, in id order."""
        return self._records(f"{_SELECT_EVALUATIONS} ORDER BY id", _evaluation_from_row)

    def add_run(self, key: str, fidelity: str, point: str) -> None:
        """Record a pending run, unless the key is known."""
        self._database.write("INSERT OR IGNORE INTO runs (key, fidelity, point) VALUES (?, ?, ?)", key, fidelity, point)

    def finish_run(self, key: str, quantities: dict[str, float], cpu_seconds: float, cells: int) -> None:
        text = json.dumps({name: float(value) for name, value in quantities.items()})
        seconds, cells = float(cpu_seconds), int(cells)
        self._update("runs", "key", key, state="done", quantities=text, reason=None, cpu_seconds=seconds, cells=cells)

    def fail_run(self, key: str, reason: str, cpu_seconds: float) -> None:
        self._update("runs", "key", key, state="failed", quantities="{}", reason=reason, cpu_seconds=float(cpu_seconds))

    def reopen_run(self, key: str) -> None:
        """Make a run pending again."""
        self._update("runs", "key", key, state="pending", quantities="{}", reason=None, cpu_seconds=0.0)

    def forget_run(self, key: str) -> None:
        self._database.write("DELETE FROM runs WHERE key = ?", key)

    def run(self, key: str) -> Run | None:
        rows = self._database.read(f"{_SELECT_RUNS} WHERE key = ?", key)
        return _run_from_row(*rows[0]) if rows else None

    def runs(self) -> list[Run]:
        """All runs, in the order of submission."""
        return self._records(f"{_SELECT_RUNS} ORDER BY id", _run_from_row)

    def get(self, name: str, default: Any = None) -> Any:
        """Return a note."""
        rows = self._database.read("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def put(self, name: str, json_value: Any) -> None:
        """Store a small note, in place of any earlier one of that name."""
        self._database.write("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, json.dumps(json_value))

    def require_same(self, name: str, settings: dict[str, Any]) -> None:
        """Store `settings` as a note the first time, and refuse different ones from then on."""
        stored = self.get(name)
        if stored is None:
            self.put(name, settings)
        elif difference := first_difference(stored, json.loads(json.dumps(settings))):
            key, old, new = difference
            raise MfoptError(
                f"{key} was {old} when the study in {self.folder or 'memory'} began, and is now {new}. "
                "The results could not be compared: change it back, or use another folder."
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other drivers out of the folder. The operating system lifts the claim when this process dies."""
        if self.folder is None or self._claimed:
            yield
            return
        from filelock import FileLock, Timeout  # Slow to import, and readers never need it.

        lock = FileLock(self.folder / "study.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise MfoptError(
                f"Another run is using {self.folder}. Wait for it or stop it, or use another folder."
            ) from None
        except OSError as error:
            raise MfoptError(f"Cannot lock {self.folder}: {error.strerror}.") from error
        self._claimed = True
        try:
            yield
        finally:
            self._claimed = False
            self._parsed.clear()
            lock.release()

    def _records(self, query: str, parse: Callable[..., Any]) -> list[Any]:
        """A running study reads all rows at each step, so while it has the claim, each is parsed only once."""
        known = self._parsed.get(query, {})
        parsed = {row: known.get(row) or parse(*row) for row in self._database.read(query)}
        if self._claimed:
            self._parsed[query] = parsed
        return list(parsed.values())

    def _update(self, table: str, column: str, match: object, **values: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        changed = self._database.write(f"UPDATE {table} SET {assignments} WHERE {column} = ?", *values.values(), match)
        if not changed.rowcount:
            raise KeyError(f"none of the {table} has the {column} {match!r}")


def _vectors_to_json(vectors: dict[str, list[float]]) -> str:
    return json.dumps({name: [float(value) for value in vector] for name, vector in vectors.items()})


def _evaluation_from_row(id: int, design: str, level: int, state: Any, responses: str, *rest: Any) -> Evaluation:
    return Evaluation(id, json.loads(design), level, state, json.loads(responses), *rest)


def _run_from_row(key: str, fidelity: str, point: str, state: Any, quantities: str, *rest: Any) -> Run:
    return Run(key, fidelity, point, state, json.loads(quantities), *rest)
