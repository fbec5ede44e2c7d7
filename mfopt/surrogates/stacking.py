"""Decide whether a block continues the table above it, or is another table under the same column names."""

import re
from dataclasses import dataclass

import numpy as np

from mfopt.surrogates.blocks import Block
from mfopt.text import is_comment
from mfopt.units import find_unit, split_label

_CONTINUATION = re.compile(
    r"(?i)\b(page|seite|batch|part|session|continu\w+|restart\w*|resum\w+|export\w*|saved|created|log|generation"
    r"|iteration|sep)\b|\d\d:\d\d|\d+[-./]\d+[-./]\d+"
)
_MIN_SHARED_DESIGNS, _MIN_DEGREES_OF_FREEDOM, _MAX_FITTED_ROWS = 3, 4, 300
# Errors are fractions of the results' standard deviation.
_LARGE_ERROR, _SMALL_ERROR = 0.25, 0.02
# Ratios of the error of one fit to two blocks, to that of a fit that lets them differ.
_SAME_RATIO, _DIFFERENT_RATIO = 2.0, 10.0


@dataclass(frozen=True)
class BlockValues:
    """The usable rows of `block`."""

    block: Block
    x: np.ndarray
    """(rows, inputs)"""
    y: np.ndarray
    """(rows, outputs), NaN where a value is missing."""


def is_other_table(first: BlockValues, later: BlockValues, results: dict[bytes, np.ndarray]) -> bool:
    """Return whether `later` is about something else than `first`. `results` are the outputs so far, by design."""
    units = [find_unit(unit) for values in (first, later) if (unit := split_label(values.block.title)[1])]
    if (len(units) == 2 and all(units) and units[0] != units[1]) or _contradicts(results, later):
        return True
    # An input that is constant in each block, such as the shaft speed, explains different titles and results.
    if ((np.ptp(first.x, axis=0) == 0) & (np.ptp(later.x, axis=0) == 0) & (first.x[0] != later.x[0])).any():
        return False
    has_other_title = _has_other_title(first.block, later.block)
    if first is later or not (has_other_title or (later.block.has_own_header and _overlaps(first.x, later.x))):
        return False
    errors = [error for index in range(first.y.shape[1]) if (error := _compute_fit_errors(first, later, index))]
    if has_other_title:
        return not errors or any(joint > max(_SMALL_ERROR, _SAME_RATIO * separate) for joint, separate in errors)
    return any(joint > max(_LARGE_ERROR, _DIFFERENT_RATIO * separate) for joint, separate in errors)


def _has_other_title(first: Block, later: Block) -> bool:
    """Return whether the two titles name different subjects. A comment or a note among the rows often names none."""
    titles = [first.title, later.title]
    if not all(titles) or first.title == later.title or any(map(_CONTINUATION.search, titles)):
        return False
    if later.has_own_header and not any(map(is_comment, titles)):
        return True
    words = [set(re.findall(r"\w+", title.casefold())) for title in titles]
    word_count = max(map(len, words))
    return (later.has_own_header and word_count <= 2) or 2 * len(words[0] & words[1]) > word_count


def _overlaps(first_x: np.ndarray, x: np.ndarray) -> bool:
    """Return whether `x` is a sample of its own, and most of its values lie within the ranges of `first_x`."""
    is_inside = (first_x.min(0) <= x) & (x <= first_x.max(0))
    return len(x) > _MIN_DEGREES_OF_FREEDOM and bool((is_inside.mean(0) > 0.5).all())


def _contradicts(results: dict[bytes, np.ndarray], later: BlockValues) -> bool:
    """Return whether most designs of `later` are in `results`, and differ from those by more than repeated runs do."""
    shared = [index for index, design in enumerate(later.x) if design.tobytes() in results]
    if len(shared) < max(_MIN_SHARED_DESIGNS, len(later.x) / 2):
        return False
    earlier_y = np.array([results[later.x[index].tobytes()] for index in shared])
    for old, new in zip(earlier_y.T, later.y[shared].T, strict=True):
        is_known = np.isfinite(old + new)
        old, new = old[is_known], new[is_known]
        if len(old) >= _MIN_SHARED_DESIGNS and old.std() and abs(new - old).mean() > _LARGE_ERROR * old.std():
            return True
    return False


def _compute_fit_errors(first: BlockValues, later: BlockValues, output_index: int) -> tuple[float, float] | None:
    """Return the errors of one polynomial through both blocks, and of one for each, as in Chow's test.

    Return None if the rows are too few to tell.
    """
    parts = [
        np.column_stack([values.x, values.y[:, output_index], np.full(len(values.x), index)])
        for index, values in enumerate((first, later))
    ]
    rows = np.vstack([part[np.isfinite(part[:, -2])][:_MAX_FITTED_ROWS] for part in parts])
    if len(set(rows[:, -1])) < 2:
        return None
    scaled = (rows - rows.mean(0)) / np.where(rows.std(0), rows.std(0), 1)
    x, y = scaled[:, :-2], scaled[:, -2]
    terms = np.column_stack([np.ones(len(x)), x, x**2])
    errors = []
    for matrix in (terms, np.column_stack([terms, terms * rows[:, -1:]])):
        coefficients, _, rank, _ = np.linalg.lstsq(matrix, y)
        if len(y) - rank < _MIN_DEGREES_OF_FREEDOM:
            return None
        errors.append(float(np.linalg.norm(y - matrix @ coefficients) / np.sqrt(len(y) - rank)))
    return errors[0], errors[1]
