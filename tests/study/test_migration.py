"""A stored study continues with the values that it began with."""

import json

import pytest
from formulas import QUICKSTART

from mfopt.errors import BadCase
from mfopt.store.store import Store
from mfopt.study.case import load_case
from mfopt.study.migration import check_unless_stored
from mfopt.study.status import PHYSICS


def test_an_implausible_value_is_refused_unless_the_study_began_with_it(tmp_path):
    stored, changed = (
        load_case(QUICKSTART, [f"constraints.pressure_ratio.min={limit}"], check_plausibility=False)
        for limit in (-0.5, -0.6)
    )
    with pytest.raises(BadCase, match="always holds"):
        check_unless_stored(stored, tmp_path)
    Store(tmp_path).put(PHYSICS, json.loads(json.dumps(stored.physics())))
    check_unless_stored(stored, tmp_path)
    with pytest.raises(BadCase, match="always holds"):
        check_unless_stored(changed, tmp_path)
