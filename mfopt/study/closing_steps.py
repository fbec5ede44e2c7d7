"""What the steps beside the operating points show of a design's range, where the top fidelity is not swept."""

from collections.abc import Iterator, Mapping
from typing import Any

from mfopt.study.characteristic_losses import Loss
from mfopt.study.closing_sweep import EFFICIENCY_NAMES
from mfopt.study.closing_text import LOSS_LIMIT_KEYS

Speedlines = Mapping[str, Mapping[str, Any]]
"""The `speedlines` block of summary.json."""


def _pair_steps(line: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any]]]:
    """Yield the baseline's and the design's entry at each step where the baseline has a result."""
    return (pair for pair in zip(line["baseline"], line["best"], strict=True) if "quantities" in pair[0])


def describe_failed_steps(speedlines: Speedlines) -> list[str]:
    """Return a sentence for each step of `speedlines` at which only the design has no result."""
    return [
        f"at '{point}', the best design has no result at step {after['step']:+d} of its speedline, where the baseline "
        f"has one, so its range may be narrower: {after['reason']}"
        for point, line in speedlines.items()
        for _, after in _pair_steps(line)
        if "quantities" not in after
    ]


def describe_step_losses(speedlines: Speedlines, limit: float, is_point_loss_allowed: bool) -> list[str]:
    """Return a sentence for each operating point beside which the design loses more efficiency than `limit`.

    If `is_point_loss_allowed`, only the loss beyond that at the operating point itself counts.
    """
    faults = []
    for point, line in speedlines.items():
        losses = {}
        for before, after in _pair_steps(line):
            names = before["quantities"].keys() & after.get("quantities", {}).keys()
            if name := next((name for name in EFFICIENCY_NAMES if name in names), None):
                change = after["quantities"][name] - before["quantities"][name]
                losses[after["step"]] = change if name == "loss" else -change
        allowance = max(losses.get(0, 0.0), 0.0) if is_point_loss_allowed else 0.0
        if losses and not Loss(max(losses.values()) - allowance, limit).is_met:
            step = max(losses, key=losses.__getitem__)
            faults.append(
                f"it loses {100 * losses[step]:.2f} points at step {step:+d} of its speedline at '{point}' "
                f"(closing_check.{LOSS_LIMIT_KEYS['efficiency']} is {100 * limit:g})"
            )
    return faults
