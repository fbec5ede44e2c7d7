"""Tables and progress for the terminal."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.table import Table

from mfopt.cfd.external.waiting import describe
from mfopt.flow.quantities import label
from mfopt.study.closing_text import list_characteristic_rows, list_closing_notes
from mfopt.study.progress import Summary, describe_change, failure_line, news_teller, progress_line
from mfopt.study.status import describe_gain

# No markup: brackets in users' names stay text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

FAILURES_SHOWN = 5
TRAININGS = {0: "No proxy has guided the search.", 1: "The proxy was trained once."}
STOPS = {
    "budget": "its budget is spent",
    "time": "its time is up",
    "no progress": "it made no more progress",
    "exhausted": "it found no new design to try",
}


def print_json(value: Mapping[str, Any]) -> None:
    """The whole of standard output."""
    print(json.dumps(value, indent=2))


def counted(count: int, noun: str) -> str:
    """1 run, but 2 runs."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def table(*headings: str, title: str | None = None) -> Table:
    """A plain table whose columns after the first hold numbers."""
    made = Table(title=title, title_justify="left", box=None, header_style="bold", pad_edge=False)
    for index, heading in enumerate(headings):
        made.add_column(heading, justify="right" if index else "left")
    return made


@contextmanager
def live_progress() -> Iterator[Callable[[Summary], None]]:
    """A line that renews itself in a terminal; in a log file, a line for each unit of the budget or better design."""
    tell_news = news_teller(err.print)
    if err.is_terminal:
        with Live(console=err, transient=True, auto_refresh=False) as live:

            def renew(summary: Summary) -> None:
                with suppress(OSError):  # A run that outlives its terminal goes on unseen.
                    tell_news(summary)
                    live.update(progress_line(summary), refresh=True)

            yield renew
        return
    shown = None

    def show(summary: Summary) -> None:
        nonlocal shown
        tell_news(summary)
        check = summary.get("closing_check", {})
        if shown != (shown := (int(summary["spent"]), summary["best"], check.get("runs"))):
            err.print(progress_line(summary))

    yield show


def _range(value: float | list[float], form: str = ".6g") -> str:
    """A number, or the least and the greatest of several."""
    numbers = value if isinstance(value, list) else [value]
    return " to ".join(dict.fromkeys(format(each, form) for each in (min(numbers), max(numbers))))


def _print_constraints(summary: Summary) -> None:
    """Of a constraint with many entries, the one nearest its limit is shown."""
    finer = summary.get("closing_check", {}).get("finer", {}).get("constraints")
    rows = table("constraint", "min", "max", "best", *(["finer grid"] if finer else []))
    rows.columns[0].no_wrap = True
    for name, limit in summary["best"]["constraints"].items():
        form = "+.2%" if name.endswith(":change") else ".5g"
        nearest = min if limit["max"] is None else max if limit["min"] is None else list
        values = [limit["min"], limit["max"], limit["value"], *([finer[name]["value"]] if finer else [])]
        values = [nearest(value) if isinstance(value, list) else value for value in values]
        rows.add_row(name, *("" if value is None else _range(value, form) for value in values))
    if rows.row_count:
        out.print(rows, "")


def _print_front(summary: Summary) -> None:
    aimed = [next(iter(aim.values())) for aim in summary["objectives"]]
    rows = table("Pareto front", *(heading for quantity in aimed for heading in (quantity, "change")))
    for member in summary["pareto"]:
        cells = zip(aimed, summary["baseline"]["objectives"], member["objectives"], strict=True)
        rows.add_row(
            f"design {member['id']}", *(text for each in cells for text in (f"{each[2]:.6g}", describe_change(*each)))
        )
    out.print(rows, "")


def _print_closing_check(summary: Summary) -> None:
    check, [quantity] = summary["closing_check"], summary["objective"].values()
    gains = {
        "at the top fidelity": check["gain"],
        "on the finer grid": check.get("finer", {}).get("gain"),
        "at the same place on the speedline": check.get("matched_gain"),
        "there, less grid error": check.get("least_gain"),
    }
    out.print()
    for point, characteristic in check.get("characteristics", {}).items():
        rows = table(
            "characteristic",
            "baseline",
            "best",
            "loss",
            "limit",
            title=f"Through '{point}', on '{characteristic['fidelity']}':",
        )
        for cells, is_met in list_characteristic_rows(characteristic):
            rows.add_row(*cells, style=None if is_met else "bold red")
        out.print(rows, "")
    if "finer" in check:
        rows = table(f"improvement in {quantity}", "")
        for name, gain in gains.items():
            if gain is not None:
                rows.add_row(name, describe_gain(quantity.partition("@")[0], gain, summary["baseline"]["objective"]))
        out.print(rows)
    if runs := check.get("runs"):
        out.print(f"The closing check took {counted(runs, 'run')}, worth {check['cost']:.1f} outside the budget.")
    for note in list_closing_notes(check):
        out.print(note)
    out.print(f"{'Confirmed' if summary['confirmed'] else 'Not confirmed'}: {check['reason']}.")


def print_summary(summary: Summary) -> None:
    """Baseline against best, and what that cost."""
    out.print(f"{summary['name']}: {progress_line(summary)}\n")
    if best := summary["best"]:
        baseline = summary["baseline"]
        for point, values in best.get("points", {"": best["quantities"]}).items():
            before = baseline["points"][point] if point else baseline["quantities"]
            rows = table(point, "baseline", "best", "change")
            for name, value in values.items():
                if name != "mass_imbalance" and name in before:
                    rows.add_row(
                        label(name), f"{before[name]:.6g}", f"{value:.6g}", describe_change(name, before[name], value)
                    )
            out.print(rows, "")
        if measures := best.get("measures"):
            rows = table("measure", "baseline", "best")
            for name, value in measures.items():
                rows.add_row(name, _range(baseline["measures"][name]), _range(value))
            out.print(rows, "")
        _print_constraints(summary)
        rows = table("variable", "offsets, hub to casing")
        for name, offsets in best["design"].items():
            rows.add_row(name, "  ".join(f"{offset:+.4g}" for offset in offsets))
        out.print(rows, "")
        if not best["feasible"]:
            out.print("No design meets every constraint; this one comes nearest.\n")
        elif not baseline["feasible"]:
            out.print("The baseline breaks a constraint, so the best design may have a worse objective.\n")
        if summary.get("pareto"):
            _print_front(summary)
    rows = table("fidelity", "done", "failed", "running", "CPU seconds")
    for name, each in summary["evaluations"].items():
        rows.add_row(name, *(f"{each[key]:.0f}" for key in ("done", "failed", "running", "cpu_seconds")))
    out.print(rows)
    for failure in summary["failures"][-FAILURES_SHOWN:]:
        out.print(failure_line(failure))
    trainings = summary["proxy"]["retrainings"]
    out.print(TRAININGS.get(trainings, f"The proxy was trained {trainings} times."))
    if stop := summary.get("stopped_by"):
        out.print(f"The search stopped because {STOPS.get(stop, stop)}.")
    if "closing_check" in summary:
        _print_closing_check(summary)
    if jobs := summary.get("waiting"):
        out.print(f"\n{describe(jobs)}")
