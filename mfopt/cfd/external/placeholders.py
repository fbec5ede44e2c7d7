"""<<name>> and <<name:format>> in templates and arguments. Neither a shell nor C gives that form a meaning."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

_PLACEHOLDER = re.compile(r"<< *([A-Za-z_][\w.-]*) *(?::([^<>\n]*))?>>", re.ASCII)


class Unfilled(ValueError):
    """A placeholder on `line` has no value."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def fill(text: str, values: Mapping[str, object]) -> str:
    """`text` with each placeholder replaced. A format is Python's, such as 10.3f."""

    def value(match: re.Match[str]) -> str:
        name, line = match[1], text.count("\n", 0, match.start()) + 1
        if name not in values:
            close = get_close_matches(name.lower(), values, n=1, cutoff=0.8)
            hint = f"did you mean <<{close[0]}>>?" if close else f"choose from {', '.join(values)}"
            raise Unfilled(line, f"{match[0]} has no value in this case; {hint}")
        try:
            return format(values[name], match[2] or "")
        except ValueError:
            raise Unfilled(line, f"{match[0]}: '{match[2]}' is not a format for {values[name]!r}") from None

    return _PLACEHOLDER.sub(value, text)
