"""Refuse values that are valid numbers but fit no machine: a wrong unit, a missing %, a thousands separator.

Each threshold lies outside the range of real machines, from micro turbines and cryogenic expanders to large hydro.
"""

from typing import TYPE_CHECKING

import numpy as np

from mfopt.study.plausibility.constraints import check_constraints
from mfopt.study.plausibility.flow import check_fluid, check_operating_points
from mfopt.study.plausibility.geometry import check_angles, check_lengths, check_variable_ranges

if TYPE_CHECKING:
    from mfopt.study.case import Case

# An error in one block distorts the reference values of the later checks, so the order decides which key is named.
_CHECKS = (check_lengths, check_angles, check_variable_ranges, check_fluid, check_operating_points, check_constraints)


def check_plausibility(case: "Case") -> None:
    """Raise BadCase at the first key of `case` whose value is implausible."""
    with np.errstate(all="ignore"):
        for check in _CHECKS:
            check(case)
