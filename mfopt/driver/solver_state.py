"""The initial guess of a model's iterative solvers, stored so that a resumed study starts them from the same values."""

import base64

import numpy as np
import openmdao.api as om
from openmdao.core.component import Component

from mfopt.store.store import Store

SOLVER_STATE = "solver state"
"""The store's note: by component, its outputs after the latest successful evaluation, as base64 of doubles."""
_MAX_STORED_VALUES = 2_000_000


class SolverState:
    """The outputs of the implicit components in `model`, and of all components under an iterative solver."""

    def __init__(self, model: om.Group, store: Store) -> None:
        self._store = store
        components = {
            component.pathname: component
            for system in model.system_iter(include_self=True)
            if isinstance(system, om.ImplicitComponent)
            or not isinstance(system.nonlinear_solver, om.NonlinearRunOnce | None)
            for component in system.system_iter(include_self=True, typ=Component)
            if not isinstance(component, om.IndepVarComp)
        }
        self._outputs = {path: component.get_nonlinear_vectors()[1] for path, component in components.items()}

    @property
    def is_empty(self) -> bool:
        return not self._outputs

    def save_outputs(self) -> None:
        arrays = {path: vector.asarray().astype("<f8") for path, vector in self._outputs.items()}
        if 0 < sum(array.size for array in arrays.values()) <= _MAX_STORED_VALUES:
            self._store.put(SOLVER_STATE, {path: base64.b64encode(array).decode() for path, array in arrays.items()})

    def load_outputs(self) -> None:
        """Write the stored outputs to the model, for each component that still has as many."""
        for path, text in self._store.get(SOLVER_STATE, {}).items():
            values = np.frombuffer(base64.b64decode(text), "<f8")
            if path in self._outputs and len(self._outputs[path]) == values.size:
                self._outputs[path].set_val(values)
