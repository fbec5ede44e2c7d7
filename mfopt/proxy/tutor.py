"""Keeps a study's proxy up to date with its CFD runs, and on disk."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.result import CONDITIONS, FIELD, SURFACE
from mfopt.cfd.runs import Runs
from mfopt.cfd.su2.settings import Su2
from mfopt.errors import MfoptError
from mfopt.flow.field import FlowField
from mfopt.proxy.earlier import FOLDER, inherit, load_earlier
from mfopt.proxy.proxy import FEWEST_BLADES, MOST_RUNS, Proxy
from mfopt.proxy.sample import Sample
from mfopt.proxy.saving import load, save
from mfopt.store.records import Run
from mfopt.threads import one_thread

logger = logging.getLogger(__name__)


class Tutor:
    """`proxy` is the one saved in the study's folder. If that is missing or damaged, it is an untrained one.

    It also learns from the proxies of `earlier` studies, or saved ones.
    """

    def __init__(self, runs: Runs, seed: int = 0, earlier: Sequence[Path] = ()) -> None:
        assert runs.store.folder is not None
        self.runs = runs
        self.folder: Path = runs.store.folder / FOLDER
        try:
            self.proxy = load(self.folder)
        except MfoptError:
            self.proxy = Proxy(runs.machine, seed)
        proxies = [load_earlier(path, runs.machine) for path in earlier]
        self._inherited, self.proxy.fidelities = inherit(proxies, runs)
        self._samples: dict[str, Sample | None] = {each.name: each for each in self.proxy.samples}
        # The stored quantities of SU2's runs may have been recomputed since their samples were taken.
        for run in runs.store.runs():
            fidelity = runs.fidelities.get(run.fidelity)
            if fidelity and isinstance(fidelity.solver, Su2) and (runs.folder(run.key) / FIELD).exists():
                self._samples.pop(run.key, None)

    @property
    def trained(self) -> bool:
        """Whether the proxy can predict."""
        return self.proxy.learned is not None

    @property
    def has_start(self) -> bool:
        """Whether it can be trained before the study has run anything."""
        return bool(self._inherited)

    def samples(self) -> list[Sample]:
        """Of every run that left a field, after those inherited. A field that has been learned may be deleted."""
        done = (run for run in self.runs.store.runs() if run.state == "done")
        own = {run.key: sample for run in done if (sample := self._sample(run))}
        return [*(each for each in self._inherited if each.name not in own), *own.values()][-MOST_RUNS:]

    @one_thread()
    def retrain(self) -> bool:
        """Train on `samples`. False if none is new, or an operating point has too few blades."""
        samples = self.samples()
        blades = Counter(point for point, _ in {(each.point.numpy().tobytes(), each.blade) for each in samples})
        enough = sum(count >= FEWEST_BLADES for count in blades.values()) >= len(self.runs.points)
        if not (enough or self._inherited) or {each.name for each in samples} == set(self.proxy.trained_on):
            return False
        self.proxy.train(samples)
        save(self.proxy, self.folder)
        return True

    def _sample(self, run: Run) -> Sample | None:
        runs, folder = self.runs, self.runs.folder(run.key)
        is_new = run.key not in self._samples and run.point in runs.points and run.fidelity in runs.fidelities
        if is_new and (folder / FIELD).exists():
            level = list(runs.fidelities).index(run.fidelity)
            try:
                conditions = replace(runs.points[run.point], row=Conditions.load(folder / CONDITIONS).row)
                surface, field = np.load(folder / SURFACE), FlowField.load(folder / FIELD)
                proxy = self.proxy.within(runs.variants.machine(runs.variants.recall(folder)))
                self._samples[run.key] = proxy.sample(run.key, surface, conditions, level, field, run.quantities)
            except (OSError, EOFError, BadZipFile, KeyError, ValueError, IndexError, RuntimeError, MfoptError) as error:
                logger.warning("The proxy cannot learn from %s: %s", folder / FIELD, error)
                self._samples[run.key] = None
        return self._samples.get(run.key)
