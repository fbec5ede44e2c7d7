"""The closing check's findings on the characteristic as text, for its verdict, the terminal and the report."""

from collections.abc import Mapping
from typing import Any

Block = Mapping[str, Any]

LOSS_LIMIT_KEYS = {
    "peak_efficiency": "max_peak_efficiency_loss_points",
    "efficiency": "max_efficiency_loss_points",
    "choke_flow": "max_choke_flow_loss_percent",
    "range": "max_range_loss_percent",
}
"""The key of `closing_check` that limits each loss along the characteristic."""
NOT_SWEPT_WARNING = (
    "this verdict is from a release that did not sweep the whole characteristic. For a compressor or a pump, name a "
    "fidelity as closing_check.sweep_fidelity and run the study again"
)


def _format_loss(name: str, value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}.2f} points" if name.endswith("efficiency") else f"{value:{sign}.2%}"


def describe_excess_loss(name: str, characteristic: Block) -> str:
    """Return a sentence on the loss `name` of one of the summary's `characteristics`, and the key that limits it."""
    loss, is_loss = characteristic["losses"][name], characteristic["efficiency"] == "loss"
    amount = _format_loss(name, loss["value"])
    if name == "efficiency":
        text = f"loses {amount} at {characteristic['control']} {loss['target']:.4g}"
    else:
        subjects = {
            "peak_efficiency": "at its minimum loss" if is_loss else "of peak efficiency",
            "choke_flow": "of choke flow",
            "range": "of the baseline's stable range",
        }
        text = f"loses {amount} {subjects[name]}"
    return f"it {text} (closing_check.{LOSS_LIMIT_KEYS[name]} is {100 * loss['limit']:g})"


def list_characteristic_rows(characteristic: Block) -> list[tuple[list[str], bool]]:
    """Return rows of [quantity, baseline, best, loss, limit], each with whether it is within its limit."""
    designs, is_loss = (characteristic["baseline"], characteristic["best"]), characteristic["efficiency"] == "loss"
    rows = []

    def add_row(label: str, key: str | None, form: str = "", loss_name: str = "") -> None:
        values = [design[key] if key else None for design in designs]
        cells = ["" if value is None else format(value, form) for value in values]
        loss = characteristic["losses"].get(loss_name)
        cells += (
            [_format_loss(loss_name, loss["value"], "+"), _format_loss(loss_name, loss["limit"])] if loss else ["", ""]
        )
        if any(cells):
            rows.append(([label, *cells], not loss or loss["met"]))

    if all(design["choke_flow"] for design in designs):
        add_row("choke flow [kg/s]", "choke_flow", ".5g", "choke_flow")
    else:
        add_row("highest flow [kg/s]", "max_flow", ".5g", "choke_flow")
        add_row("highest flow set by", "high_flow_end")
    add_row("lowest stable flow [kg/s]", "min_flow", ".4g")
    add_row("lowest flow set by", "low_flow_end")
    add_row("stable range", "range", ".1%", "range")
    add_row("minimum loss" if is_loss else "peak efficiency", "peak_efficiency", ".4f", "peak_efficiency")
    if worst := characteristic["losses"].get("efficiency"):
        add_row(f"worst: {characteristic['control']} {worst['target']:.4g}", None, loss_name="efficiency")
    return rows


def list_closing_notes(check: Block) -> list[str]:
    """Return the sentences that go beside the verdict of the summary's `closing_check` block."""
    warnings = list(check.get("warnings", []))
    if check.get("state") == "done" and "characteristics" not in check:
        warnings.append(NOT_SWEPT_WARNING)
    notes = [f"Design {entry['design']} was rejected: {entry['reason']}." for entry in check.get("rejected", [])]
    if count := len(check.get("screened_out", [])):
        notes.append(f"Screening at the same points ruled out {count} more design{'s' * (count > 1)}.")
    return notes + [f"Warning: {warning}." for warning in warnings]
