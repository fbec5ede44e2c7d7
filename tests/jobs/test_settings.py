import pytest
from pydantic import ValidationError

from mfopt.jobs.settings import Resources


@pytest.mark.parametrize(("typed", "seconds"), [(90, 90), (0.5, 0.5), ("00:01:30", 90), ("100:00:01", 360_001)])
def test_a_time_limit_is_held_in_seconds(typed, seconds):
    resources = Resources(time_limit=typed)
    assert resources.time_limit == seconds
    assert Resources.model_validate_json(resources.model_dump_json()) == resources


@pytest.mark.parametrize("typed", ["12:00", "2h", "1:60:00", "00:00:00", 0, -1, True, None, float("inf")])
def test_an_unclear_time_limit_is_refused(typed):
    with pytest.raises(ValidationError, match="time_limit"):
        Resources(time_limit=typed)


@pytest.mark.parametrize(
    ("text", "mebibytes"), [("500MB", 500), ("4G", 4096), ("4gb", 4096), ("1.5 GiB", 1536), ("1TB", 1024**2)]
)
def test_memory_units_are_powers_of_1024(text, mebibytes):
    assert Resources(memory=text).memory_mebibytes == mebibytes


@pytest.mark.parametrize("value", [4, "4000", "0GB", "-1GB", "1,5GB", "4GB:ncpus=2", True])
def test_memory_without_a_positive_size_and_a_unit_is_refused(value):
    with pytest.raises(ValidationError, match="unit of MB, GB or TB"):
        Resources(memory=value)
