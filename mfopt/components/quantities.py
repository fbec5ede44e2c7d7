"""The outputs that the CFD and the proxy component share: `point:quantity`."""

from collections.abc import Iterator, Mapping

from mfopt.cfd.conditions import Conditions
from mfopt.flow import quantities


def variables(points: Mapping[str, Conditions]) -> Iterator[tuple[str, str | None]]:
    """The name and unit of each quantity at each operating point."""
    for point, conditions in points.items():
        for name in quantities.get_names(conditions.row):
            yield f"{point}:{name}", quantities.UNITS[name]
