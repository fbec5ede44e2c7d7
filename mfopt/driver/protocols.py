"""What a component may offer `MultiFidelityDriver`, which finds such components anywhere in the model."""

from typing import Protocol, runtime_checkable

import numpy as np
import openmdao.api as om


class JobPending(Exception):
    """Raised by a job component that is not blocking, when the jobs for its inputs have not all ended."""


class Rejected(om.AnalysisError):
    """Raised by a job component for inputs that no job could be made for. Such a failure costs nothing."""


@runtime_checkable
class JobComponent(Protocol):
    """A component whose `compute` submits jobs, so that several designs can be in flight at once.

    `compute` submits the jobs for its current inputs, unless it has done so before. Once they have all ended it
    returns their stored result, or raises `om.AnalysisError` with a failed job's reason. Until then it waits if
    `blocking`, and otherwise sets `waiting_for` and raises `JobPending`.
    """

    slots: int
    """How many evaluations the driver keeps in flight."""
    blocking: bool
    """True by default. The driver sets it to False during its loop and restores it."""
    waiting_for: list[str]
    """Tickets of the jobs behind the latest `JobPending`."""

    def poll(self, ticket: str) -> bool:
        """Whether the job has ended, well or badly. Does not wait."""
        ...


@runtime_checkable
class LearningComponent(Protocol):
    """A component that learns from finished evaluations, and whose predictions are the search's prior."""

    def retrain(self) -> bool:
        """Learn from new results. False if there are too few, or none is new."""
        ...

    def predict(self, designs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Map unscaled design variables (n, size) to unscaled responses (n, size), by the driver's names.

        Predictions are out-of-fold at designs that were trained on, and NaN at designs known to be invalid.
        Responses may be left out; an untrained component returns {}.
        """
        ...


@runtime_checkable
class RememberingComponent(Protocol):
    """A component that keeps its results, and so would hide that they are noisy."""

    def forget_results(self) -> None:
        """Compute them anew from now on."""
        ...


@runtime_checkable
class ProfileComponent(Protocol):
    """A component with array inputs that are values of a curve at evenly spaced positions, which must stay smooth."""

    def get_smooth_variables(self) -> list[str]:
        """Return the driver's names of those design variables. A name that is no design variable is ignored."""
        ...


@runtime_checkable
class ScreeningComponent(Protocol):
    """A component that knows some constraints exactly and cheaply, so that no design that breaks them is run."""

    def screen(self, designs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Map unscaled design variables (n, size) to unscaled constraints (n, size), by the driver's names.

        The values are those that the model would give, and the names are the same on every call. NaN marks an
        invalid design, also under a name that is no constraint.
        """
        ...
