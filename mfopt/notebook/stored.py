"""A study's results, from its folder alone. It needs no case file, runs none of the user's code and only reads."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mfopt.errors import MfoptError
from mfopt.notebook.designs import Evaluated, Prediction
from mfopt.proxy import saving
from mfopt.proxy.earlier import FOLDER as PROXY
from mfopt.proxy.nets.storage import DESCRIPTION
from mfopt.proxy.proxy import Proxy
from mfopt.report.writing import write_report
from mfopt.store.records import Evaluation
from mfopt.store.store import Store
from mfopt.study.case import Case, read_stored_case
from mfopt.study.hints import nearest
from mfopt.study.status import JOBS, PHYSICS, PLAN, summarize
from mfopt.study.table import evaluation_table

_TYPES = {"id": int, "fidelity": str, "state": str, "reason": "string", "feasible": "boolean", "pareto": bool}


def _chosen(kind: str, name: str, names: Iterable[str]) -> str:
    if name not in names:
        raise MfoptError(f"there is no {kind} '{name}'; {nearest(str(name), names)}")
    return name


class StudyResults:
    """Each attribute reads the folder again, so it keeps up with a study that is running."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self._loaded: tuple[int, Proxy] | None = None
        with self._store() as store:
            summarize(store)  # It refuses a folder with no study.

    def __repr__(self) -> str:
        return f"mfopt.open_study({str(self.folder)!r})"

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with closing(Store.read(self.folder)) as store, store.snapshot():
            yield store

    def _note(self, name: str) -> Any:
        with self._store() as store:
            return store.get(name)

    def _case(self) -> Case:
        return read_stored_case(self._note(PHYSICS))

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json, up to the moment."""
        with self._store() as store:
            return summarize(store)

    @property
    def evaluations(self) -> pd.DataFrame:
        """The columns of evaluations.csv, by `id`. Their units are in `attrs["units"]`."""
        with self._store() as store:
            units, rows = evaluation_table(store)
        types = {name: _TYPES.get(name, float) for name in units}
        frame = pd.DataFrame(rows, columns=list(units)).astype(types).set_index("id")
        frame.attrs["units"] = {name: unit for name, unit in units.items() if unit}
        return frame

    @property
    def ranges(self) -> dict[str, list[tuple[float, float]]]:
        """The least and the greatest of each variable's offsets, from hub to casing."""
        return {name: [each.range] * each.points for name, each in self._case().variables.items()}

    @property
    def baseline(self) -> Evaluated:
        """At the top fidelity and the first operating point."""
        return self.design("baseline")

    @property
    def best(self) -> Evaluated:
        """So far, at the first operating point."""
        return self.design("best")

    def design(self, which: int | str, point: str | None = None) -> Evaluated:
        """`which` is "baseline", "best" or an evaluation's id. `point` is by default the first."""
        case = self._case()
        point = _chosen("operating point", point or next(iter(case.operating_points)), case.operating_points)
        with self._store() as store:
            summary, evaluations, jobs = summarize(store), store.evaluations(), store.get(JOBS, {})
            runs, start = {run.key: run for run in store.runs()}, store.get("baseline")
        if which in ("baseline", "best"):
            if summary[str(which)] is None:
                raise MfoptError(f"{self.folder} has no {which} design yet: the top fidelity has given no result")
            which = summary[str(which)]["id"]
        if not (found := next((each for each in evaluations if each.id == which), None)):
            ids = f"an evaluation's id from 1 to {len(evaluations)}"
            raise MfoptError(f"{self.folder} has no design {which!r}; choose 'best', 'baseline' or {ids}")

        def key(evaluation: Evaluation | None) -> str:
            return jobs.get(str(evaluation and evaluation.id), {}).get(point, "")

        baseline = next((each for each in evaluations if (each.design, each.level) == (start, found.level)), None)
        own, reference = (runs[name].quantities if name in runs else {} for name in (key(found), key(baseline)))
        fidelity, job = list(summary["evaluations"])[found.level], self.folder / "jobs" / key(found)
        return Evaluated(case, found.design, point, fidelity, found.id, found.state, found.reason, own, reference, job)

    @property
    def proxy(self) -> Proxy:
        """As last trained. It takes any surface; `predict` takes the study's variables."""
        description = self.folder / PROXY / DESCRIPTION
        if not description.exists():
            raise MfoptError(f"{self.folder} has no proxy: it has too few flow fields so far, or `proxy: false`")
        written = description.stat().st_mtime_ns
        if self._loaded is None or self._loaded[0] != written:
            self._loaded = written, saving.load(description.parent)
        return self._loaded[1]

    def predict(
        self, offsets: Mapping[str, ArrayLike] | None = None, point: str | None = None, fidelity: str | None = None
    ) -> Prediction:
        """The proxy's prediction, by default at the first point and the highest fidelity that it has learned from.

        A variable that `offsets` leaves out is 0, and one number stands for the whole span.
        """
        case, proxy, names = self._case(), self.proxy, self._note(PLAN)["fidelities"]
        learned = [name for level, name in enumerate(names) if level in proxy.hypernet.table.levels] or names
        point = _chosen("operating point", point or next(iter(case.operating_points)), case.operating_points)
        fidelity, sizes = _chosen("learned fidelity", fidelity or learned[-1], learned), case.sizes
        design = {name: [0.0] * size for name, size in sizes.items()}
        for name, values in (offsets or {}).items():
            design[name] = _offsets(name, values, sizes[_chosen("variable", name, sizes)])
        cells = self._note(PHYSICS)["fidelities"][fidelity]["cells"]
        return Prediction(case, design, point, fidelity, proxy, names.index(fidelity), tuple(cells))

    def report(self, out: Path | str | None = None) -> Path:
        """Write report.html again, or the file `out`, and return its path."""
        return write_report(self.folder, out)


def _offsets(name: str, values: ArrayLike, size: int) -> list[float]:
    try:
        offsets = np.broadcast_to(np.asarray_chkfinite(values, float), size)
    except (ValueError, TypeError):
        several = f", or {size} from hub to casing" if size > 1 else ""
        raise MfoptError(f"{name} takes one finite number{several}, not {values!r}") from None
    if name == "blades" and not offsets[0].is_integer():
        raise MfoptError(f"blades takes a whole number, not {values!r}")
    return offsets.tolist()


def open_study(folder: Path | str) -> StudyResults:
    """A study that has been run, or is running."""
    return StudyResults(folder)
