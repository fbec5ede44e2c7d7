"""Solve an imported case, and adjust what `import` assumed until the embedded solver converges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mfopt.errors import MfoptError
from mfopt.study.case import Case
from mfopt.study.solving import solve_points

MAX_TRIALS, MAX_FINE_FAILURES = 10, 2
CHOKE_FLOW_FACTOR = 0.85
# Factors on the flow and on the tangent of the swirl. A rotor's incidence follows the first, a stator's the second.
ROTOR_VARIATIONS = ((1.15, 1.0), (0.85, 1.0), (1.3, 1.0), (1.0, 0.85))
STATOR_VARIATIONS = ((0.7, 1.0), (0.7, 0.87), (0.7, 1.15), (0.7, 0.75))


@dataclass(frozen=True)
class Adjustment:
    """Departures from the mean-line estimate. Each applies only to what the user left open."""

    flow_factor: float = 1.0
    swirl_factor: float = 1.0
    """On the tangent of the inlet swirl."""
    short_ducts: bool = False
    """Trim radial ducts, whose end-wall boundary layers separate under strong swirl."""
    incompressible: bool = False
    """Treat a gas at a low Mach number as a fluid of constant density."""


@dataclass(frozen=True)
class Trials:
    """The outcome of `find_convergent_point`."""

    adjustment: Adjustment
    count: int
    """The number of operating points that were solved."""
    failure: str | None
    """The fidelity that fails with `adjustment`, and its reason."""


def _list_adjustments(is_rotor: bool) -> list[Adjustment]:
    short, incompressible = Adjustment(short_ducts=True), Adjustment(short_ducts=True, incompressible=True)
    variations = [
        replace(base, flow_factor=flow_factor, swirl_factor=swirl_factor)
        for flow_factor, swirl_factor in (ROTOR_VARIATIONS if is_rotor else STATOR_VARIATIONS)
        for base in (short, incompressible)
    ]
    return [Adjustment(), short, incompressible, *variations]


def _find_failure(case: Case) -> tuple[str, str] | None:
    """Return the name of the first fidelity that fails, and its reason."""
    for fidelity in case.fidelities:
        [solution] = solve_points(case, fidelity).values()
        if solution.run.state != "done":
            return fidelity, str(solution.run.reason)
    return None


def find_convergent_point(build_case: Callable[[Adjustment], Case]) -> Trials:
    """Return the first adjustment whose case converges at every fidelity.

    If there is none, return the first that converges at the coarsest fidelity, or else the unadjusted estimate.
    """
    estimate = build_case(Adjustment())
    queue = _list_adjustments(bool(estimate.machine.rpm))
    solved_cases: list[Case] = []
    fallback: tuple[Adjustment, str] | None = None
    choke_factor, fine_failure_count = 1.0, 0
    while queue and len(solved_cases) < MAX_TRIALS and fine_failure_count < MAX_FINE_FAILURES:
        candidate = queue.pop(0)
        adjustment = replace(candidate, flow_factor=candidate.flow_factor * choke_factor)
        try:
            case = build_case(adjustment)
        except MfoptError:  # The blade has no valid fit or grid in the trimmed channel.
            continue
        if case in solved_cases:
            continue
        solved_cases.append(case)
        if (failure := _find_failure(case)) is None:
            return Trials(adjustment, len(solved_cases), None)
        fidelity, reason = failure
        is_fine = fidelity != next(iter(case.fidelities))
        if fallback is None or (is_fine and not fine_failure_count):
            fallback = adjustment, f"the {fidelity} grid gives {reason}"
        fine_failure_count += is_fine
        if reason.startswith("choke"):
            choke_factor *= CHOKE_FLOW_FACTOR
            queue.insert(0, candidate)
    assert fallback is not None
    return Trials(fallback[0], len(solved_cases), fallback[1])
