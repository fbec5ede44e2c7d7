"""Sweeps the baseline and a candidate design over the whole characteristic, at each speed and inlet state."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.external.settings import External
from mfopt.cfd.runs import Runs
from mfopt.cfd.settings import Fidelity
from mfopt.store.records import Run
from mfopt.study.case import Case
from mfopt.study.characteristic import Characteristic, Samples, SweepSpec
from mfopt.study.characteristic_losses import Loss, compute_losses
from mfopt.study.closing_runs import (
    CHARACTERISTIC,
    SPEEDLINE,
    ClosingRuns,
    NoVerdictError,
    Request,
    Solved,
    compute_pressure_gradient,
    is_inexpensive,
    shift_conditions,
)
from mfopt.study.closing_text import describe_excess_loss
from mfopt.study.speedline import NARROWEST, PUMP_FLOWS, WIDEST
from mfopt.study.sweep_plan import POSITION_DIGITS, plan_positions

GAS_STRIDE, LIQUID_STRIDE = 0.06, 0.12
EFFICIENCY_NAMES = ("efficiency", "impeller_efficiency", "loss")
DEFAULT_SWEEP_FIDELITY = "embedded (default)"
"""No case can give this name to a fidelity of its own."""
_DEFAULT_CELLS = (44, 14, 10)


def has_characteristic(case: Case) -> bool:
    """Return whether the machine is a compressor row or a pump."""
    return case.machine.kind != "turbine"


def select_sweep_fidelity(case: Case, study: Runs) -> str | None:
    """Return the name of the fidelity that sweeps the characteristic, or None if there is no inexpensive one."""
    assert case.closing_check is not None
    if not has_characteristic(case):
        return None
    names = [name for name in reversed(case.fidelities) if is_inexpensive(case, study, name)]
    top_name = list(case.fidelities)[-1]
    preferred = [name for name in names if name == top_name or case.fidelities[name].solver == "embedded"]
    return case.closing_check.sweep_fidelity or next(iter(preferred + names), None)


def add_default_sweep_fidelity(case: Case, study: Runs) -> Case:
    """Return `case` with a coarse embedded fidelity first, if its top solver runs as jobs and none can sweep."""
    if case.top.in_process or not has_characteristic(case) or select_sweep_fidelity(case, study):
        return case
    cells = tuple(map(min, case.top.cells, _DEFAULT_CELLS))
    # Its cost in the budget's unit is unknown, and negligible beside that of another solver.
    fidelity = Fidelity(cells=cells, cost=1e-9 * case.top.nominal_cost)
    return case.model_copy(update={"fidelities": {DEFAULT_SWEEP_FIDELITY: fidelity, **case.fidelities}})


@dataclass(frozen=True)
class _Line:
    """The operating points that share a speed and an inlet state, and the sweep through them."""

    points: list[str]
    """The first is at position 0."""
    origin: Conditions
    """At position 0, under the sweep's control."""
    quantities: Mapping[str, float]
    """The baseline's at position 0."""
    spec: SweepSpec

    def get_conditions(self, position: float) -> Conditions:
        """Return the conditions at `position`, which are the same for every design."""
        return shift_conditions(self.origin, self.quantities, position)

    def compute_position(self, target: float) -> float:
        """Return the position at which the sweep's control has the value `target`."""
        if self.origin.control == "back_pressure":
            return (self.origin.target - target) / compute_pressure_gradient(self.origin, self.quantities)
        return target / self.origin.target - 1


@dataclass(frozen=True)
class SweepResult:
    """How a design compares with the baseline."""

    characteristics: dict[str, Any]
    """For summary.json, by the operating point at position 0."""
    faults: list[str]
    warnings: list[str]
    unchecked: list[str]
    """What the solver's quantities did not allow to be compared."""


class CharacteristicSweep:
    """Sweeps designs on `fidelity_name`. The baseline's runs are shared between them."""

    def __init__(self, case: Case, runs: ClosingRuns, fidelity_name: str, baseline: Solved, steps: range) -> None:
        assert case.closing_check is not None
        self._case, self._runs, self._fidelity_name, self._baseline = case, runs, fidelity_name, baseline
        self._limits, self._conditions = case.closing_check.loss_limits, case.conditions()
        self._step_positions = tuple(round(step * case.closing_check.step, POSITION_DIGITS) for step in steps if step)
        self._is_top = fidelity_name == list(case.fidelities)[-1]
        self._fidelity = SPEEDLINE if self._is_top else CHARACTERISTIC
        self._results: dict[tuple[str, str], dict[float, Run]] = defaultdict(dict)
        """By design and line."""
        self._probes: dict[tuple[str, str], float] = {}
        """By line and loss: the position at which the latest design exceeded that limit."""
        groups = defaultdict(list)
        for name, point in sorted(case.operating_points.items(), key=lambda item: -item[1].weight):
            groups[repr((point.speed, point.inlet))].append(name)
        self._lines = {points[0]: self._create_line(points) for points in groups.values()}

    def _create_line(self, points: list[str]) -> _Line:
        origin, fidelity = self._conditions[points[0]], self._case.fidelities[self._fidelity_name]
        quantities: Mapping[str, float] = self._baseline.runs[points[0]].quantities
        if not self._is_top:
            quantities = self._solve_origin(points[0])
        is_liquid = bool(origin.row.density)
        # Only a throttle sets a gas flow both in choke and at the peak. The user's code gets controls that it knows.
        control, can_switch = "mass_flow" if is_liquid else "throttle", not isinstance(fidelity.solver, External)
        if fidelity.in_process:
            can_switch = origin.control == "mass_flow"
        if origin.control != control and can_switch and control in quantities:
            origin = replace(origin, control=control, target=quantities[control] / fidelity.setting)
        rise_names = ("head", "impeller_head") if is_liquid else ("pressure_ratio",)
        rise_names = rise_names if origin.row.omega else ("back_pressure",)
        lower, upper = (bound - 1 for bound in (PUMP_FLOWS if is_liquid else (NARROWEST, WIDEST)))
        spec = SweepSpec(
            next((name for name in rise_names if name in quantities), None),
            next((name for name in EFFICIENCY_NAMES if name in quantities), None),
            not is_liquid,
            (lower, upper),
            LIQUID_STRIDE if is_liquid else GAS_STRIDE,
            self._step_positions if self._is_top and origin == self._conditions[points[0]] else (),
        )
        line = _Line(points, origin, quantities, spec)
        positions = [self._locate_point(line, self._baseline, point) or 0.0 for point in points]
        lower, upper = min(lower, *positions), max(upper, *positions)
        if origin.control == "back_pressure":
            lower = max(lower, line.compute_position(1.5 * origin.target))
            upper = min(upper, line.compute_position(0.5 * origin.target))
        return replace(line, spec=replace(spec, bounds=(lower, upper)))

    def _solve_origin(self, point: str) -> Mapping[str, float]:
        """Return the baseline's quantities at `point` on a fidelity below the top one."""
        request = Request(self._baseline, point, self._fidelity, self._conditions[point])
        run = self._runs.solve({point: request})[point]
        if run.state == "failed":
            raise NoVerdictError(f"the baseline has no result at '{point}' on '{self._fidelity_name}': {run.reason}")
        return run.quantities

    def _locate_point(self, line: _Line, solved: Solved, point: str) -> float | None:
        """Return the position at which `solved` runs at the operating `point`, or None if the solver does not tell."""
        control, quantities = line.origin.control, solved.runs[point].quantities
        if self._conditions[point].control == control:
            return line.compute_position(self._conditions[point].target)
        return line.compute_position(quantities[control] / self._case.top.setting) if control in quantities else None

    def _get_runs(self, solved: Solved, name: str) -> dict[float, Run]:
        runs = self._results[repr(solved.design), name]
        if self._is_top and (solved is self._baseline or self._lines[name].origin == self._conditions[name]):
            runs.setdefault(0.0, solved.runs[name])
        return runs

    def _get_samples(self, solved: Solved, name: str) -> Samples:
        runs = self._get_runs(solved, name)
        return {position: run.quantities if run.state == "done" else None for position, run in runs.items()}

    def _solve_positions(self, tasks: Sequence[tuple[Solved, str, float]]) -> None:
        """Solve each (design, line, position), starting from the field at the nearest converged position."""
        requests = {}
        for index, (solved, name, position) in enumerate(tasks):
            line, runs = self._lines[name], self._get_runs(solved, name)
            converged = [(abs(other - position), run) for other, run in runs.items() if run.state == "done"]
            neighbour = min(converged, key=lambda pair: pair[0])[1] if converged else solved.runs[name]
            names = ("mass_flow", line.spec.rise_name, line.spec.efficiency_name)
            requests[index] = Request(
                solved,
                name,
                self._fidelity,
                line.get_conditions(position),
                tuple(quantity for quantity in line.quantities if quantity in names),
                None if neighbour is solved.runs[name] else neighbour.key,
            )
        for index, run in self._runs.solve(requests).items():
            solved, name, position = tasks[index]
            self._get_runs(solved, name)[position] = run

    @property
    def can_screen(self) -> bool:
        """Whether a design has exceeded a limit that a single run can show."""
        return bool(self._probes)

    def screen_designs(self, designs: Sequence[Solved]) -> list[bool]:
        """Return whether each of `designs` is within the limits at the positions where earlier designs were not."""
        tasks = {
            (repr(solved.design), name, position): (solved, name, position)
            for solved in designs
            for (name, _), position in self._probes.items()
        }
        self._solve_positions([*tasks.values()])
        return [all(self._passes_probe(solved, *probe) for probe in self._probes) for solved in designs]

    def _passes_probe(self, solved: Solved, name: str, loss_name: str) -> bool:
        position, quantity = self._probes[name, loss_name], str(self._lines[name].spec.efficiency_name)
        before, after = (self._get_samples(design, name)[position] for design in (self._baseline, solved))
        if before is None or after is None:
            return True
        if loss_name == "choke_flow":
            loss = 1 - after["mass_flow"] / before["mass_flow"]
        else:
            loss = (before[quantity] - after[quantity]) * (-1 if quantity == "loss" else 1)
        return Loss(loss, self._limits[loss_name]).is_met

    def sweep_design(self, solved: Solved) -> SweepResult:
        """Sweep `solved` and the baseline until each loss is decided. All lines advance together, to fill the slots."""
        designs = self._baseline, solved
        while True:
            tasks = []
            for name, line in self._lines.items():
                baseline_samples, design_samples = (self._get_samples(design, name) for design in designs)
                plan = plan_positions(baseline_samples, design_samples, line.spec, self._limits)
                for design, positions in zip(designs, plan, strict=True):
                    tasks += [(design, name, position) for position in positions]
            if not tasks:
                break
            # Runs towards stall take longest, so they start first.
            self._solve_positions(sorted(tasks, key=lambda task: task[2]))
        result = SweepResult({}, [], [], [])
        for name in self._lines:
            self._compare_line(solved, name, result)
        return result

    def _build_curve(self, solved: Solved, name: str, label: str) -> Characteristic:
        """A design with no second point may have met a fault of the solver, so that gives no verdict and is retried."""
        samples = self._get_samples(solved, name)
        if samples[0.0] is not None and len((curve := Characteristic(samples, self._lines[name].spec)).positions) > 1:
            return curve
        runs = sorted(self._get_runs(solved, name).items(), key=lambda item: abs(item[0]))
        reason = next(run.reason for _, run in runs if run.state == "failed")
        where = "at" if samples[0.0] is None else "beside"
        raise NoVerdictError(
            f"the {label} design has no result {where} '{name}' on its speedline, on '{self._fidelity_name}': {reason}"
        )

    def _compare_line(self, solved: Solved, name: str, result: SweepResult) -> None:
        line, designs = self._lines[name], {"baseline": self._baseline, "best": solved}
        curves = {label: self._build_curve(design, name, label) for label, design in designs.items()}
        losses = compute_losses(curves["baseline"], curves["best"], self._limits)
        block: dict[str, Any] = {"fidelity": self._fidelity_name, "operating_points": line.points}
        block |= {"control": line.origin.control, "rise": line.spec.rise_name, "efficiency": line.spec.efficiency_name}
        block |= {label: self._summarize_curve(designs[label], name, curve) for label, curve in curves.items()}
        block["losses"] = {}
        for loss_name, loss in losses.items():
            entry = block["losses"][loss_name] = {"value": loss.value, "limit": loss.limit, "met": loss.is_met}
            if loss.position is not None and loss_name == "efficiency":
                entry["target"] = line.get_conditions(loss.position).target
            if not loss.is_met:
                fault = describe_excess_loss(loss_name, block)
                result.faults.append(fault + (f" on the speedline of '{name}'" if len(self._lines) > 1 else ""))
                if loss.position is not None:
                    self._probes[name, loss_name] = loss.position
        result.characteristics[name] = block
        for point in line.points:
            if labels := [label for label in designs if point in block[label]["left_of_peak"]]:
                result.warnings.append(
                    f"'{point}' is left of the peak in {str(line.spec.rise_name).replace('_', ' ')} for the "
                    f"{' and the '.join(labels)} design, where the flow may be unstable and a gain is unreliable"
                )
        missing = {
            "efficiency along the characteristic": None if line.spec.efficiency_name else "efficiency or loss",
            "choke flow": None if "mass_flow" in line.quantities or not line.spec.can_choke else "mass flow",
            "the position of the stability limit": None if line.spec.rise_name else "pressure rise or head",
        }
        notes = [
            f"{subject}, since the solver gives no {quantity}" for subject, quantity in missing.items() if quantity
        ]
        result.unchecked.extend(note for note in notes if note not in result.unchecked)

    def _summarize_curve(self, solved: Solved, name: str, curve: Characteristic) -> dict[str, Any]:
        line, limit = self._lines[name], curve.stability_limit.value
        min_flow = curve.interpolate_flow(limit)
        max_flow = curve.choke_flow or curve.interpolate_flow(curve.max_position)

        def is_left_of_peak(point: str) -> bool:
            if (position := self._locate_point(line, solved, point)) is not None:
                return position < limit
            return bool(min_flow and solved.runs[point].quantities.get("mass_flow", min_flow) < min_flow)

        peak, stable_positions = curve.peak_efficiency, curve.positions[curve.is_stable].tolist()
        return {
            "choke_flow": curve.choke_flow,
            "min_flow": min_flow,
            "max_flow": max_flow,
            "range": 1 - min_flow / max_flow if min_flow and max_flow else None,
            "low_flow_end": curve.low_flow_end,
            "high_flow_end": curve.high_flow_end,
            "peak_efficiency": peak and peak.value * (-1 if line.spec.efficiency_name == "loss" else 1),
            "left_of_peak": [point for point in line.points if curve.low_flow_end == "peak" and is_left_of_peak(point)],
            "points": [
                {"target": line.get_conditions(position).target, "stable": position in stable_positions}
                | ({"quantities": run.quantities} if run.state == "done" else {"reason": run.reason})
                for position, run in sorted(self._get_runs(solved, name).items())
            ],
        }
