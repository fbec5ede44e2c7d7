"""Compare the embedded solver with SU2 on the rotor of cases/su2.yaml, and print the tables of docs/su2.md.

SU2's run is kept in .cache/su2_comparison and used again; delete that folder to repeat it. Each `--set KEY=VALUE` of
the case may be given as an argument.
"""

import sys

import numpy as np
from shared import ROOT, print_table

from mfopt.cfd.conditions import Conditions
from mfopt.flow.integrals import Stream
from mfopt.study.case import load_case
from mfopt.study.solving import Solution, solve

CASE, CACHE = ROOT / "cases" / "su2.yaml", ROOT / ".cache" / "su2_comparison"
EMBEDDED_CELLS = ([44, 14, 10], [88, 28, 20])
QUANTITIES = {"efficiency": ".4f", "loss": ".4f", "mass_flow": ".3f", "pressure_ratio": ".4f", "work": ".0f"}
QUANTITIES |= {"exit_angle": ".2f", "back_pressure": ".0f", "mass_imbalance": ".0e"}
SPANS = (0.1, 0.3, 0.5, 0.7, 0.9)


def profiles(solution: Solution, conditions: Conditions) -> dict[str, np.ndarray]:
    """Mass averages round the outlet plane, at `SPANS`."""
    outlet = Stream.through(solution.field.outlet, conditions.row)
    rings = outlet.area.sum(-1) / outlet.radius.mean(-1)
    spans = (rings.cumsum() - rings / 2) / rings.sum()
    pressure, temperature, _ = conditions.inlet(spans)
    values = {
        "total pressure ratio": outlet.mean(outlet.total_pressure, (-1,)) / pressure,
        "total temperature ratio": outlet.mean(outlet.total_temperature, (-1,)) / temperature,
        "relative angle [deg]": np.degrees(np.arctan(outlet.mean(outlet.tangential_rel / outlet.normal, (-1,)))),
    }
    return {name: np.interp(SPANS, spans, each) for name, each in values.items()}


def main(overrides: list[str]) -> None:
    case, solutions = load_case(CASE, overrides), {}
    for cells in EMBEDDED_CELLS:
        resized = load_case(
            CASE, [*overrides, f"fidelities.embedded={{cells: {cells}, cost: 0.1, resources: {{cores: 1}}}}"]
        )
        [solutions[f"Embedded, {'x'.join(map(str, cells))}"]] = solve(resized, "embedded").values()
    [solutions[f"SU2, {'x'.join(map(str, case.fidelities['su2'].cells))}"]] = solve(case, "su2", CACHE).values()
    for name, solution in solutions.items():
        if solution.run.state != "done":
            sys.exit(f"{name}: {solution.run.reason}\n{solution.log}")

    results = [solution.run.quantities for solution in solutions.values()]
    rows = [[f"`{name}`", *(format(each[name], form) for each in results)] for name, form in QUANTITIES.items()]
    print_table(["", *solutions], rows)
    conditions = Conditions.of(case.machine, case.fluid, next(iter(case.operating_points.values())))
    exits = {name: profiles(solution, conditions) for name, solution in solutions.items()}
    rows = [
        [quantity, name, *(f"{value:#.4g}" for value in each[quantity])]
        for quantity in next(iter(exits.values()))
        for name, each in exits.items()
    ]
    print_table(["At the outlet", "Solver", *(f"{span:.0%} span" for span in SPANS)], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
