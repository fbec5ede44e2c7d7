import numpy as np
import pytest

from mfopt.search.process import Data, Process


def no_hints(points):
    return np.empty((1, len(points), 0))


def fitted(points, levels, values):
    process = Process(Data(points[None], levels, values[None, :, None], no_hints(points)), levels[-1] + 1)
    process.condition(process.fit(list(process.fit([None])[0]))[0])
    return process


def test_noise_is_estimated_and_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(8):  # One fit's errors are correlated, so coverage is a property of many fits.
        points, unseen = rng.random((80, 3)), rng.random((200, 3))
        process = fitted(points, np.zeros(80, int), np.sin(3 * points).sum(axis=1) + rng.normal(0, 0.05, 80))
        found = process.predict(unseen[None], no_hints(unseen), 0)
        assert process.noise(0) == pytest.approx(0.05, rel=0.3)
        covered.append(np.abs(found.mean - np.sin(3 * unseen).sum(axis=1, keepdims=True)) < 2 * found.deviation)
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("rho", [2.0, 0.5, -1.0])
def test_a_few_top_points_suffice_when_the_cheap_level_is_a_multiple(rho):
    rng = np.random.default_rng(0)
    points, unseen = rng.random((50, 2)), rng.random((100, 2))
    cheap = np.sin(6 * points).sum(axis=1)
    process = fitted(np.vstack([points, points[:8]]), np.repeat([0, 1], [50, 8]), np.r_[cheap, rho * cheap[:8] + 100])
    error = process.predict(unseen[None], no_hints(unseen), 1).mean[:, 0] - (rho * np.sin(6 * unseen).sum(axis=1) + 100)
    assert np.sqrt(np.mean(error**2)) < 0.1 * abs(rho)
