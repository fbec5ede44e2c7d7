"""Find the columns that a user means."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from mfopt.text import COMMENT
from mfopt.units import split_label

_CHOICES_SHOWN = 60


def tidy(heading: str) -> str:
    """On one line, and fit to print."""
    return "".join(filter(str.isprintable, " ".join(heading.split())))


@lru_cache(4096)
def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lstrip("".join(COMMENT))).casefold()


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    _letters,
    lambda heading: _letters(split_label(heading)[0]),
    lambda heading: _letters(split_label(heading)[0].rpartition(":")[2]),
)


def matches(name: str, headings: Sequence[str]) -> list[int]:
    """The columns that match best: exactly, in any case, without their unit, then without their operating point.

    A * stands for any text.
    """
    if exact := [index for index, heading in enumerate(headings) if name in (heading, split_label(heading)[0])]:
        return [index for index in exact if headings[index] == name] or exact
    pattern = ".*".join(map(re.escape, re.split(r"\*+", _letters(name))))
    return _spelt(re.escape(_letters(name)), headings) or ("*" in name and _spelt(pattern, headings)) or []


def _spelt(pattern: str, headings: Sequence[str]) -> list[int]:
    for spelling in _SPELLINGS:
        if found := [index for index, each in enumerate(headings) if each and re.fullmatch(pattern, spelling(each))]:
            return found
    return []


def is_pattern(name: str, headings: Sequence[str]) -> bool:
    """Whether it may stand for several columns. Where one is called `R*`, that name means just it."""
    return "*" in name and name not in headings and not _spelt(re.escape(_letters(name)), headings)


def suggestion(name: str, headings: Sequence[str]) -> str:
    """For a name that matches nothing."""
    known = {_letters(split_label(heading)[0]): heading for heading in headings if heading}
    if close := get_close_matches(_letters(name), known, n=1, cutoff=0.75):
        return f"did you mean '{known[close[0]]}'?"
    shown = [heading[:60] for heading in known.values()]
    return f"it has {', '.join(shown[:_CHOICES_SHOWN])}{', ...' if shown[_CHOICES_SHOWN:] else ''}"
