"""The baseline against the best design: numbers, shapes and flows."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from markupsafe import Markup

from mfopt.cfd.result import FIELD
from mfopt.flow import quantities
from mfopt.flow.drawing import draw_blade_to_blade, draw_exit_profiles, draw_surface_pressure
from mfopt.flow.drawing_values import FlowView, in_words
from mfopt.geometry.drawing import BladeView, draw_sections
from mfopt.geometry.drawing_3d import turnable_blades
from mfopt.geometry.settings import PUMP_UNITS
from mfopt.pump.settings import Pump
from mfopt.report.blocks import Missing, captioned, guarded, note, number, picture, table
from mfopt.report.characteristics import render_characteristics
from mfopt.report.sources import StoredStudy
from mfopt.report.speedlines import speedlines
from mfopt.study.progress import describe_change
from mfopt.study.views import StoredDesign


def _extent(value: Any) -> str:
    """A number, or the least and the greatest of several."""
    return " to ".join(dict.fromkeys(map(number, (np.min(value), np.max(value)))))


class Comparison:
    """Each public method gives a block, or raises Missing."""

    def __init__(self, study: StoredStudy) -> None:
        self._study, self._described = study, study.designs

    def blocks(self) -> list[Markup]:
        """The whole section."""
        if not self._described:
            return [note("There is nothing to compare until the baseline has a top-fidelity result.", "missing")]
        parts: list[Callable[[], Markup]] = [self.quantities, self.dimensions, self.measures]
        parts += [self.sections, self.solid, self.flows]
        alone = [] if "best" in self._described else [note("The baseline is the best design, so it is shown alone.")]
        return [
            *alone,
            *map(guarded, parts),
            guarded(render_characteristics, self._study),
            guarded(speedlines, self._study),
        ]

    @cached_property
    def _designs(self) -> dict[str, StoredDesign]:
        return {which: StoredDesign.of(self._study.physics, each["design"]) for which, each in self._described.items()}

    @property
    def _blades(self) -> dict[str, BladeView]:
        return {which: design.blade for which, design in self._designs.items()}

    def quantities(self) -> Markup:
        """A table for each operating point."""
        flows, tables = [self._study.flow(each) for each in self._described.values()], []
        for point in self._study.points:
            found, rows = [flow[point] for flow in flows], []
            for name in (name for name in found[0] if name in found[-1] and name != "mass_imbalance"):
                values, unit = [each[name] for each in found], quantities.UNITS.get(name)
                rows.append([in_words(name) + (f" [{unit}]" if unit else ""), *map(number, values)])
                rows[-1] += [describe_change(name, *values)] if len(values) == 2 else []
            headings = [f"At '{point}'", "Baseline", "Best", "Change"]
            tables.append(table(headings[: 2 * len(found)], rows))
        return Markup().join(tables)

    def dimensions(self) -> Markup:
        """A pump's, where they vary."""
        if "pump" not in self._study.physics:
            return Markup()
        baseline = Pump.model_validate(self._study.physics["pump"])
        pumps, rows = [baseline.moved(each["design"]) for each in self._described.values()], []
        for name in self._study.physics["variables"]:
            unit = f" [{PUMP_UNITS[name]}]" if PUMP_UNITS[name] else ""
            rows.append([in_words(name) + unit, *(number(getattr(pump, name), 4) for pump in pumps)])
        scope = "Results are of one stage. NPSH, leakage, disc friction and the volute's loss come from the loss model."
        return table(["Dimension", *map(str.title, self._described)], rows) + note(scope)

    def measures(self) -> Markup:
        """Of the geometry and of the user's components, where the case names any."""
        rows = []
        for name in self._described["baseline"].get("measures", {}):
            label = self._study.named(name) + (f" [{unit}]" if (unit := self._study.unit(name)) else "")
            rows.append([label, *(_extent(each["measures"][name]) for each in self._described.values())])
        return table(["Measure", *map(str.title, self._described)], rows) if rows else Markup()

    def sections(self) -> Markup:
        """In the channel and on three stream surfaces."""
        how = "seen along the axis" if self._blades["baseline"].radial else "unrolled"
        return picture(draw_sections(self._blades), f"The channel, and the blade on three stream surfaces, {how}.")

    def solid(self) -> Markup:
        """The blade that turns."""
        caption = "Drag the blade to turn it." + " The other design is drawn over it as lines." * (
            len(self._blades) > 1
        )
        return captioned(Markup(turnable_blades(self._blades)), caption)

    def _flow_views(self) -> dict[str, FlowView]:
        views = {}
        for which, each in self._described.items():
            if not each["jobs"]:
                raise Missing(
                    "There are no pictures of the flow, since the top fidelity is a model with no flow field."
                )
            if not (job := self._study.folder / each["jobs"][0]).exists():
                continue
            if not (job / FIELD).exists():
                raise Missing(f"There are no pictures of the flow, since {each['jobs'][0]} has no flow field.")
            views[which] = self._designs[which].flow(job)
        if not views:
            raise Missing("There are no pictures of the flow, since the job folders have been deleted.")
        return views

    def flows(self) -> Markup:
        """At the first operating point."""
        flows, points = self._flow_views(), self._study.points
        blocks = [
            note(f"The {which} design's flow is left out, since its job folder has been deleted.", "missing")
            for which in self._described.keys() - flows.keys()
        ]
        if len(points) > 1:
            blocks.append(note(f"The flow is shown at the operating point '{points[0]}'."))
        speed, loss = (next(iter(flows.values())).label(name).partition(" [")[0] for name in ("speed", "loss"))
        sonic = " Any white line marks Mach 1." if speed.endswith("Mach number") else ""
        drawings = [
            (draw_surface_pressure, "Static pressure in the cells next to the blade, on both its sides."),
            (partial(draw_blade_to_blade, name="speed"), f"{speed} from blade to blade.{sonic}"),
            (partial(draw_blade_to_blade, name="loss"), f"{loss} since the inlet: where the loss is made."),
            (
                draw_exit_profiles,
                "The outlet plane, averaged round each ring. Angles are relative, from the meridional.",
            ),
        ]
        blocks += [guarded(lambda draw, caption: picture(draw(flows), caption), *each) for each in drawings]
        return Markup().join(blocks)
