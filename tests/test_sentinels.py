import numpy as np
import pytest

from mfopt.sentinels import find_sentinels, is_sentinel

SINGLE = np.finfo(np.float32)


@pytest.mark.parametrize(
    "value", [1e20, -1e30, 9.99e29, np.float32(1e20), SINGLE.max, -3.40282e38, 9.96921e36, 1.7e308, np.inf, np.nan]
)
def test_unambiguous_sentinel_is_detected_alone(value):
    assert is_sentinel(value)
    assert find_sentinels([value, value]).all()


@pytest.mark.parametrize("value", [0, -1, 1e-30, 9999, 1e9, 2.1e11, 2.547e25, np.exp(100)])
def test_plausible_value_is_accepted_alone(value):
    assert not is_sentinel(value)
    assert not find_sentinels([value]).any()


@pytest.mark.parametrize("sentinel", [9999, -999, -9999.9, 999999, 1e6, 1e10, 1e10 + 3.7, 2**31 - 1, 3.217e22, -1e30])
@pytest.mark.parametrize("scale", [1e-3, 1.0, 80.0])
def test_sentinel_is_found_among_results_at_any_index(sentinel, scale):
    rng = np.random.default_rng(0)
    for sentinel_count in (1, 2, 30):
        expected = rng.permutation(12 + sentinel_count) < sentinel_count
        values = np.where(expected, sentinel, scale * rng.uniform(0.8, 1.1, expected.size))
        assert (find_sentinels(values) == expected).all()


def test_negative_sentinel_is_found_among_larger_positive_results():
    assert find_sentinels([101325.0, 103410.0, -9999.0, 99870.0]).tolist() == [False, False, True, False]


def test_different_sentinels_do_not_mask_each_other():
    values = np.array([[0.81, 9999, 0.84], [1e10, 0.79, -1e30]])
    assert (find_sentinels(values) == (np.abs(values) > 1)).all()


@pytest.mark.parametrize(
    "values",
    [
        [4.1e8, 1e9, 7.3e8, 2e9],
        [0, 0, 0, 0, 0, 0, 0, 0, 3.2e9, 1.1e9],
        [1e-17, -2e-17, 3e-17, 1e-16, 0.4, 1234.5],
        [8450, 9999, 10500, 12000],
        [-420, 310, -999, 1250],
        [3.1e19, 1e20, 2.4e20],
        10.0 ** np.arange(-5, 25),
        [],
    ],
)
def test_large_results_are_accepted(values):
    assert not find_sentinels(values).any()


@pytest.mark.parametrize("decade_count", [3, 12, 40])
def test_results_that_span_decades_are_accepted(decade_count):
    rng = np.random.default_rng(0)
    for _ in range(100):
        values = 10 ** rng.uniform(0, decade_count, 30)
        assert not find_sentinels(values).any()
