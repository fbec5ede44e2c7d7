"""The embedded solver against the measurements of NASA Rotor 37 and VKI LS89, which it reads from ../shared/data."""

import csv
import math
import sys

import numpy as np
from matplotlib.figure import Figure
from shared import CACHE, DATA, FIGURES, print_table, shipped

from mfopt.cfd.conditions import Conditions
from mfopt.cfd.embedded.solve import solve as solve_grid
from mfopt.cfd.gridding import build_grid
from mfopt.flow.integrals import Stream
from mfopt.flow.settings import Fluid, OperatingPoint
from mfopt.geometry.blade import Blade
from mfopt.geometry.formats.settings import Facts
from mfopt.study.importing import import_case
from mfopt.study.solving import at_control, solve
from mfopt.study.speedline import speedline

CHOKE, FLOW = 20.93, 20.52  # measured [kg/s]
GRIDS = ((48, 16, 12), (96, 32, 24), (192, 64, 48))


def measured(name: str) -> np.ndarray:
    return np.genfromtxt(DATA / "rotor37" / f"{name}.csv", delimiter=",", names=True)


def plot_profiles(solutions: dict, row) -> None:
    data = measured("exit_profiles")
    data = data[data["percent_of_choke"] == 98]
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True)
    names = "pressure_ratio", "temperature_ratio", "efficiency", "flow_angle_deg"
    for axes, name in zip(panels, names, strict=True):
        axes.plot(data[name], data["percent_span"], "ko", ms=4, label="measured")
        axes.set_xlabel(name.replace("_deg", " [deg]").replace("_", " "))
    for label, solution in solutions.items():
        outlet = Stream.through(solution.field.outlet, row)
        angles = np.degrees(np.arctan2(outlet.tangential, outlet.normal))
        pressure, temperature, angle = (
            outlet.mean(each, (-1,))
            for each in (outlet.total_pressure / 101325, outlet.total_temperature / 288.15, angles)
        )
        efficiency = (pressure ** (1 / 3.5) - 1) / (temperature - 1)
        heights = outlet.area.sum(-1) / outlet.radius[:, 0]
        for axes, values in zip(panels, (pressure, temperature, efficiency, angle), strict=True):
            axes.plot(values, 100 * (heights.cumsum() - heights / 2) / heights.sum(), label=label)
    panels[0].set_ylabel("span [%]")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURES / "rotor37_profiles.png", dpi=100)


def rotor37() -> None:
    case, folder, data = shipped("rotor37"), CACHE / "validation", measured("speedline")
    line = speedline(case, folder=folder / "speedline", step=0.02)
    figure = line.plot()
    for axes, name in zip(figure.axes, ("pressure_ratio", "eta_adiabatic"), strict=True):
        axes.plot(data["mdot_kg_s"], data[name], "ks", ms=4, label="measured")
    figure.axes[0].legend(handles=figure.axes[0].lines[-1:])
    figure.savefig(FIGURES / "rotor37_speedline.png", dpi=100)

    [point] = data[data["mdot_kg_s"] == FLOW]
    throttle = FLOW * point["temperature_ratio"] ** 0.5 / point["pressure_ratio"]
    held = {f"at {FLOW} kg/s": ("mass_flow", FLOW), "at the measured throttle": ("throttle", throttle)}
    solutions = {
        label: solve(at_control(case, *each), folder=folder / each[0])["design"] for label, each in held.items()
    }
    choke = max(each["mass_flow"] for each in line.points)
    rows = [["Choke flow [kg/s]", CHOKE, f"{choke:.2f}", f"{choke / CHOKE - 1:+.1%}"]]
    for label, solution in solutions.items():
        flow, ratio, efficiency = (
            solution.run.quantities[name] for name in ("mass_flow", "pressure_ratio", "efficiency")
        )
        if "throttle" in label:
            rows.append([f"Mass flow {label} [kg/s]", FLOW, f"{flow:.2f}", f"{flow / FLOW - 1:+.1%}"])
        rows.append(
            [
                f"Pressure ratio {label}",
                point["pressure_ratio"],
                f"{ratio:.3f}",
                f"{ratio / point['pressure_ratio'] - 1:+.1%}",
            ]
        )
        points = 100 * (efficiency - point["eta_adiabatic"])
        rows.append([f"Efficiency {label}", point["eta_adiabatic"], f"{efficiency:.3f}", f"{points:+.1f} points"])
    print_table(["", "Measured", "mfopt", "Difference"], rows)
    print(f"The last point is at {line.points[-1]['mass_flow']:.2f} kg/s: {line.closed_end}\n")
    plot_profiles(solutions, Conditions.of(case.machine, case.fluid, case.operating_points["design"]).row)


def grids() -> None:
    rows = []
    for shape in GRIDS:
        case = shipped("rotor37", f"fidelities={{fine: {{cells: {list(shape)}}}}}")
        run = solve(case, folder=CACHE / "validation" / "grids")["design"].run
        values = (
            [f"{run.quantities[name]:.4f}" for name in ("mass_flow", "pressure_ratio", "efficiency")]
            if run.quantities
            else [run.reason]
        )
        rows.append(["x".join(map(str, shape)), f"{math.prod(shape):,}", *values])
    print_table(["Grid", "Cells", "Mass flow [kg/s]", "Pressure ratio", "Efficiency"], rows)


def ls89() -> None:
    total_pressure, path = 159600.0, CACHE / "validation" / "ls89.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    facts = Facts(units="m", axis="z", pitch=0.0575)
    machine = import_case(
        DATA / "ls89" / "point_cloud_LS89.txt", path, facts, overwrite=True, verify=False
    ).case.machine
    point = OperatingPoint(inlet={"total_pressure": total_pressure, "total_temperature": 420}, back_pressure=82350)
    conditions = Conditions.of(machine, Fluid(viscosity=2.2e-5), point)
    with (DATA / "ls89" / "mur47_isentropic_mach.csv").open() as file:
        taps = list(csv.DictReader(file))
    blade, figure, rows = Blade(machine), Figure(figsize=(6, 4), layout="constrained"), []
    axes = figure.subplots()
    axes.plot(*np.array([[tap["x_mm"], tap["mach_is"]] for tap in taps], float).T, "ko", ms=4, label="measured")
    for shape, colour in (((96, 32, 24), "C0"), ((192, 32, 48), "C1")):
        grid = build_grid(machine, blade.channel, blade.points({}).numpy(), shape)
        result, passage = solve_grid(grid, conditions)
        field, on_blade, middle = passage.field(), slice(*grid.edges), shape[1] // 2
        x = 1e3 * (field.points[on_blade, middle, 0, 0] - grid.nodes[grid.edges[0], middle, 0, 0])
        ratios = total_pressure / field.state[on_blade, middle][:, [0, -1], 1].T
        sides = sorted(np.sqrt(5 * np.maximum(ratios ** (1 / 3.5) - 1, 0)), key=np.mean)
        errors = [np.interp(float(tap["x_mm"]), x, sides[tap["side"] == "SS"]) - float(tap["mach_is"]) for tap in taps]
        name = "x".join(map(str, shape))
        rows.append(
            [name, len(errors), f"{np.sqrt(np.mean(np.square(errors))):.3f}", f"{result.quantities['loss']:.3f}"]
        )
        axes.plot(x, sides[0], colour, label=name)
        axes.plot(x, sides[1], colour)
    axes.set(xlabel="axial distance [mm]", ylabel="isentropic Mach number", title="LS89, test MUR47")
    axes.legend()
    figure.savefig(FIGURES / "ls89.png", dpi=100)
    print_table(["Grid", "Taps", "RMS error in Mach number", "Loss"], rows)


if __name__ == "__main__":
    for part in (ls89, rotor37, grids):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
