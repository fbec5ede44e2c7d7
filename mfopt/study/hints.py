"""Help with a mistyped name."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, choices: Iterable[str]) -> str:
    """The choice that was probably meant, or all of them."""
    choices = list(choices)
    close = get_close_matches(name.lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(choices)}"
