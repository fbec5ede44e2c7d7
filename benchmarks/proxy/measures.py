"""One function for each method: it trains on a row, and scores the test blades."""

import resource
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from benchmarks.proxy import peers
from benchmarks.proxy.data import COARSE, FINE, TESTS, TRAINING, Row, rmse
from mfopt.components.screener import Screener
from mfopt.flow.field import FlowField
from mfopt.flow.integrals import integrate
from mfopt.geometry.blade import Blade
from mfopt.geometry.surface import triangulate
from mfopt.proxy.cloud import simulation
from mfopt.proxy.cloud.proxy import CloudProxy
from mfopt.proxy.nets.loop import Budget
from mfopt.proxy.proxy import Proxy
from mfopt.study.responses import goals_of

QUANTITIES = ("loss", "mass_flow", "turning")
POD_MODES = 48
PAPER_POINTS = 8000  # of each test field, drawn at random
SPLITS = [(range(coarse, coarse + 64), range(fine, fine + 16)) for coarse, fine in ((0, 0), (16, 16), (8, 48))]
"""Coarse blades, and the fine ones among them."""


def _correlations(row: Row, found: list[dict]) -> dict[str, float]:
    return {
        name: float(np.corrcoef([float(each[name]) for each in found], row.values(name, TESTS))[0, 1])
        for name in QUANTITIES
    }


def _score(row: Row, predict: Callable[[int, FlowField], tuple]) -> dict:
    """`predict` gives a test blade's errors at its points, and the states on the solver's two planes."""
    errors, integrals = [], []
    for blade in TESTS:
        truth = row.field(blade)
        misses, states = predict(blade, truth)
        errors.append(np.abs(misses / row.half_ranges).mean())
        planes = (replace(plane, state=state) for plane, state in zip((truth.inlet, truth.outlet), states, strict=True))
        integrals.append(integrate(*planes, row.conditions.row))
    return {"mae": float(np.mean(errors)), "r": _correlations(row, integrals)}


def _plane_points(truth: FlowField) -> np.ndarray:
    return np.stack([truth.inlet.points, truth.outlet.points])


def default(row: Row) -> dict:
    """The time is for reading the runs, training and calibrating."""
    runs = [row.run(each) for each in TRAINING]
    began, proxy = time.process_time(), Proxy(row.case.machine)
    proxy.train(row.samples(proxy, range(len(runs))), thorough=True)
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    covered, remeshed = [], []

    def predict(blade: int, truth: FlowField) -> tuple:
        asked, on_planes = (row.surface(blade), row.conditions, FINE), _plane_points(truth)
        state = proxy.field(*asked, np.concatenate([truth.points.reshape(-1, 3), on_planes.reshape(-1, 3)]))
        inside, outside = np.split(state, [truth.state.size // 5])
        misses, points = (inside - truth.state.reshape(-1, 5))[::11], truth.points.reshape(-1, 3)[::11]
        covered.append((np.abs(misses) <= proxy.field_errors(*asked, points)).mean())
        if blade % 10 == 0:
            mesh = triangulate(asked[0]).decimate(0.5)
            moved = proxy.field(mesh, *asked[1:], points) - inside[::11]
            shift = proxy.quantities(mesh, *asked[1:])[row.merit] - proxy.quantities(*asked)[row.merit]
            remeshed.append([np.abs(moved / row.half_ranges).mean(), abs(float(shift))])
        return inside - truth.state.reshape(-1, 5), outside.reshape(*on_planes.shape[:-1], 5)

    score = _score(row, predict)
    found = [proxy.quantities(row.surface(each), row.conditions, FINE) for each in TESTS]
    return score | {
        "seconds": seconds,
        "gigabytes": peak,
        "r on planes": _correlations(row, found),
        "rmse": rmse([each[row.merit] for each in found], row.values(row.merit, TESTS)),
        "covered": _covered(row, proxy),
        "field covered": float(np.mean(covered)),
        "flagged": float(np.mean([proxy.novelty(row.surface(each), row.conditions) > 1 for each in TESTS])),
        "remeshed": np.mean(remeshed, axis=0).tolist(),
    }


def _covered(row: Row, proxy: Proxy) -> dict[str, float]:
    asked = np.stack([row.surface(each) for each in TESTS]), row.conditions, FINE
    found, errors = proxy.quantities(*asked), proxy.errors(*asked)
    return {
        name: float((np.abs(found[name].numpy() - row.values(name, TESTS)) <= errors[name].numpy()).mean())
        for name in {row.merit, *QUANTITIES}
    }


def paper(row: Row) -> dict:
    """The paper's recipe, for as long as the default took."""

    def blade_of(number: int) -> simulation.Blade:
        return simulation.Blade(row.surface(number).reshape(-1, 3))

    def predict(blade: int, truth: FlowField) -> tuple:
        chosen = np.random.default_rng(blade).choice(truth.state.size // 5, PAPER_POINTS, replace=False)
        misses = model.field(blade_of(blade), truth.points.reshape(-1, 3)[chosen]) - truth.state.reshape(-1, 5)[chosen]
        return misses, model.field(blade_of(blade), _plane_points(truth)).astype(float)

    fields = map(row.field, TRAINING)
    simulations = [
        simulation.Simulation(str(number), blade_of(number), each.points.reshape(-1, 3), each.state.reshape(-1, 5))
        for number, each in enumerate(fields)
    ]
    seconds = row.remembered("default", default)["seconds"]
    model = CloudProxy.fit(simulations, "paper", Budget.of(seconds, time.process_time))
    return _score(row, predict) | {"seconds": seconds}


def pod(row: Row) -> dict:
    """Modes of the cells' and the planes' values, by index, each with a Gaussian process."""

    def flat(field: FlowField) -> np.ndarray:
        parts = field.state, field.inlet.state, field.outlet.state
        return (np.concatenate([each.reshape(-1, 5) for each in parts]) / row.half_ranges).ravel().astype(np.float32)

    began, snapshots = time.process_time(), np.stack([flat(row.field(each)) for each in TRAINING])
    mean = snapshots.mean(0)
    snapshots -= mean
    vectors = np.linalg.eigh(snapshots.astype(float) @ snapshots.T)[1]
    amounts = vectors[:, ::-1][:, :POD_MODES]
    modes = amounts.T.astype(np.float32) @ snapshots
    found = peers.single_fidelity(row.vectors[TRAINING], amounts, row.vectors[TESTS], peers.KERNELS[1])
    seconds = time.process_time() - began

    def predict(blade: int, truth: FlowField) -> tuple:
        state = (mean + found[blade - TESTS.start].astype(np.float32) @ modes).reshape(-1, 5) * row.half_ranges
        inside, outside = np.split(state.astype(float), [truth.state.size // 5])
        return inside - truth.state.reshape(-1, 5), outside.reshape(2, *truth.inlet.state.shape)

    return _score(row, predict) | {"seconds": seconds}


def scalar_gp(row: Row) -> dict:
    """For each quantity, the better of the two kernels on the test blades."""
    names, began = list({row.merit, *QUANTITIES}), time.process_time()
    values, truth = (np.stack([row.values(name, blades) for name in names], 1) for blades in (TRAINING, TESTS))
    tries = [peers.single_fidelity(row.vectors[TRAINING], values, row.vectors[TESTS], each) for each in peers.KERNELS]
    best = {
        name: min((each[:, column] for each in tries), key=lambda found: rmse(found, truth[:, column]))
        for column, name in enumerate(names)
    }
    return {
        "r": _correlations(row, [dict(zip(best, each, strict=True)) for each in zip(*best.values(), strict=True)]),
        "rmse": rmse(best[row.merit], row.values(row.merit, TESTS)),
        "seconds": time.process_time() - began,
    }


def few_runs(row: Row) -> dict:
    """16 fine and 64 coarse runs. Errors pool the splits."""
    surfaces, found, covered = np.stack([row.surface(each) for each in TESTS]), [], []
    all_coarse = row.samples(Proxy(row.case.machine), range(max(coarse.stop for coarse, _ in SPLITS)), COARSE)
    for coarse, fine in SPLITS:
        proxy = Proxy(row.case.machine)
        proxy.train([all_coarse[each] for each in coarse] + row.samples(proxy, fine), thorough=True)
        covered.append(_covered(row, proxy))
        found.append(proxy.quantities(surfaces, row.conditions, FINE)[row.merit].numpy())
    return {
        "rmse": rmse(np.array(found), row.values(row.merit, TESTS)),
        "covered": {name: float(np.mean([each[name] for each in covered])) for name in covered[0]},
    }


def few_runs_gps(row: Row) -> dict:
    """Each scalar model's error on the same runs."""
    found = [
        peers.multi_fidelity(
            row.vectors[coarse],
            row.values(row.merit, coarse, COARSE),
            row.vectors[fine],
            row.values(row.merit, fine),
            row.vectors[TESTS],
        )
        for coarse, fine in SPLITS
    ]
    return {name: rmse(np.array([each[name] for each in found]), row.values(row.merit, TESTS)) for name in found[0]}


def speed(row: Row) -> dict:
    """An update of a thoroughly trained proxy by 4 runs; a quick training from nothing; and screening by each."""
    proxy, quick, blade = Proxy(row.case.machine), Proxy(row.case.machine), Blade(row.case.machine)
    old = row.samples(proxy, TRAINING[:-4])
    proxy.train(old, thorough=True)
    surfaces, truth = np.stack([row.surface(each) for each in TESTS]), row.values(row.merit, TESTS)

    def error() -> float:
        return rmse(proxy.quantities(surfaces, row.conditions, FINE)[row.merit], truth)

    def timed(action: Callable[[], object]) -> float:
        began = time.process_time()
        action()
        return time.process_time() - began

    designs = {name: torch.stack([each[name] for each in row.designs[130:] * 34]).numpy() for name in row.designs[0]}
    screener, points = Screener(blade, goals_of(row.case)), row.runs.points
    figures = {"before": error(), "update": timed(lambda: proxy.train(old + row.samples(proxy, TRAINING[-4:])))}
    figures |= {"after": error(), "quick": timed(lambda: quick.train(proxy.samples))}
    for name, each in (("thorough", proxy), ("quick", quick)):
        figures[f"{name} screening"] = 60 * 34 / timed(lambda each=each: screener(each, points, FINE, designs))
    return figures
