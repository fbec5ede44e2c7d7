"""Train a proxy on studies, or on folders of surfaces and fields."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mfopt.errors import MfoptError
from mfopt.proxy.cloud.paper import DROPOUT
from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.cloud.simulation import Simulation
from mfopt.proxy.earlier import add_code_id
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.nets.storage import prepare_folder
from mfopt.proxy.proxy import Proxy
from mfopt.simulations.listing import list_simulations, study_setup
from mfopt.simulations.loading import Loaded, load_each, on_disk
from mfopt.simulations.model import Model
from mfopt.simulations.settings import Reading
from mfopt.simulations.setup import Setup
from mfopt.store.store import DATABASE_NAME
from mfopt.study.case import Case
from mfopt.study.folder import PROXY
from mfopt.threads import limit_threads

logger = logging.getLogger(__name__)


def _load(sources: Sequence[Path], case: Case | None, reading: Reading) -> tuple[Setup | None, Iterator[Loaded]]:
    """The case is the one given, or else that of the first study."""
    setup = Setup.of(case) if case else next(filter(None, map(study_setup, sources)), None)
    return setup, load_each(list_simulations(sources, setup, reading), setup, reading)


@contextmanager
def open_simulations(
    *sources: Path, case: Case | None = None, reading: Reading | None = None
) -> Iterator[tuple[list[Simulation], dict[str, int]]]:
    """The simulations and their arrays, as `mfopt.proxy.cloud` takes them."""
    with on_disk(_load(sources, case, reading or Reading())[1], Path()) as opened:
        yield opened


def _train_passage(setup: Setup, loaded: Iterator[Loaded], seed: int) -> Model:
    proxy, samples, extremes = Proxy(setup.machine, seed), [], []
    code_ids: dict[int, str] = {}
    for each in loaded:
        operation = each.entry.operation
        assert each.flow and operation.conditions
        try:
            simulation = each.surface.exact, operation.conditions, operation.level, each.flow, each.entry.quantities
            samples.append(proxy.sample(each.identity, *simulation))
        except MfoptError as error:
            raise MfoptError(f"{each.entry.surface} and {each.entry.field.name}: {error}") from None
        extremes += [each.table.values.min(0), each.table.values.max(0)]
        code_ids |= {operation.level: each.entry.code_id} if each.entry.code_id else {}
    fidelities = enumerate(setup.fidelities.values())
    proxy.fidelities = {level: add_code_id(each.identity, code_ids.get(level)) for level, each in fidelities}
    proxy.train(samples, thorough=True)
    return Model(proxy, setup, [np.min(extremes, 0).tolist(), np.max(extremes, 0).tolist()])


@limit_threads()
def train(
    sources: Sequence[Path],
    folder: Path,
    case: Case | None = None,
    reading: Reading | None = None,
    recipe: str = "default",
    seconds: float | None = None,
    dropout: float = DROPOUT,
    seed: int = 0,
) -> Model:
    """Train a proxy and save it. With a case the default is that of studies; `seconds` start once all is read."""
    Budget.of(seconds)
    setup, loaded = _load(sources, case, reading or Reading())
    if folder.name == PROXY and (folder.resolve().parent / DATABASE_NAME).exists():
        raise MfoptError(f"{folder} is a study's own proxy; write to another folder")
    prepare_folder(folder, "passage" if setup and recipe == "default" else "cloud")
    if setup and recipe == "default":
        if seconds:
            logger.warning("--seconds is not used: the proxy for a blade passage does a fixed amount of work")
        model = _train_passage(setup, loaded, seed)
    else:
        with on_disk(loaded, folder) as (simulations, arrays):
            proxy = CloudProxy.fit(simulations, recipe, Budget.of(seconds), arrays, dropout, seed)
        middle, half = proxy.scaling.middle, proxy.scaling.half_range
        model = Model(proxy, setup, [(middle - half).tolist(), (middle + half).tolist()])
    model.save(folder)
    return model
