"""Every private OpenMDAO call that the driver needs. Checked against the versions that pyproject.toml allows."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import openmdao.api as om
from openmdao.core.driver import Driver, RecordingDebugging, SaveOptResult
from openmdao.utils.units import convert_units

from mfopt.driver.earlier_cases import EarlierCases, Outputs

Vectors = dict[str, list[float]]
"""Flat, unscaled values by the driver's names, in the units given to add_design_var and the like."""

_WRAPPING = re.compile(r"^(?:(?:'[^']*' |<model> )?<class \w+>: Error calling \w+\(\), )+")


@dataclass(frozen=True)
class Snapshot:
    """The values of all the model's variables. Discrete ones are kept by reference."""

    vectors: list[np.ndarray]
    discrete: list[dict[str, Any]]


def own_message(error: Exception) -> str:
    """The message as raised. OpenMDAO puts the component's name before that of any exception from `compute`."""
    return _WRAPPING.sub("", str(error))


class ModelAccess(Driver):
    """A driver that can read, set, run and record its model one step at a time."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.supports["optimization"] = True
        self.supports["inequality_constraints"] = True
        self.supports["equality_constraints"] = True
        self.supports["two_sided_constraints"] = True
        self.supports["linear_constraints"] = True
        self.supports["multiple_objectives"] = True
        self.supports["integer_design_vars"] = True
        self.supports["distributed_design_vars"] = False
        self.supports._read_only = True
        self._outcome: dict[str, Any] = {}
        self._cases = 0
        self.earlier_cases = EarlierCases()
        """Of a recorder that takes continuous outputs alone."""

    @property
    def model(self) -> om.Group:
        return self._problem().model

    def declarations(self) -> tuple[dict[str, dict], dict[str, dict], dict[str, dict]]:
        """OpenMDAO's metadata of the design variables, objectives and constraints. Its bounds are unscaled."""
        variables = {name: meta | {"size": self._size(meta)} for name, meta in self._designvars.items()}
        return variables, self._objs, self._cons

    def source_units(self) -> dict[str, str | None]:
        """The model's units of the design variables and responses. They hold where none were declared."""
        outputs = self.model._var_abs2meta["output"]
        declared = self._designvars | self._responses
        return {name: outputs.get(meta["source"], {}).get("units") for name, meta in declared.items()}

    def source_of(self, name: str) -> str | None:
        """The output that gives the variable its value, or None if there is no such variable."""
        resolver = self.model._resolver
        return resolver.source(name) if resolver.is_prom(name) or resolver.is_abs(name) else None

    def is_independent(self, source: str) -> bool:
        """Whether no component computes this output."""
        return isinstance(self.model._get_subsystem(source.rpartition(".")[0]), om.IndepVarComp) or (
            source in self.model._var_abs2meta["output"]
            and "openmdao:indep_var" in self.model._var_abs2meta["output"][source]["tags"]
        )

    def read_design(self) -> Vectors:
        return self._read(self._designvars)

    def read_responses(self) -> Vectors:
        return self._read(self._objs | self._cons)

    def write_design(self, design: Vectors, level: int) -> None:
        self._write(self._designvars, design)
        if self.options["fidelity"] is not None:
            self._problem().set_val(self.options["fidelity"], level)

    def write_result(self, responses: Vectors) -> None:
        """Without running the model, set these responses, and NaN in every other computed output."""
        for source in self.model._var_abs2meta["output"]:
            if not self.is_independent(source):
                self.model._outputs._abs_get_val(source)[:] = np.nan
        self._write(self._responses, responses)
        with self.model._scaled_context_all():
            for group in self.model.system_iter(include_self=True, typ=om.Group):
                group._transfer("nonlinear", "fwd")

    def earlier_outputs(self) -> Outputs | None:
        """As they were recorded with the model's present design, level and responses."""
        outputs, recorded = self.model._outputs, self._filtered_vars_to_record["output"]
        if not all(map(outputs._contains_abs, recorded)):
            return None
        values = {name: outputs._abs_get_val(name, flat=False) for name in recorded}
        sources = {meta["source"] for meta in (self._designvars | self._responses).values()}
        sources.add(self.options["fidelity"] and self.source_of(self.options["fidelity"]))
        known = {name: value for name, value in values.items() if name in sources}
        return self.earlier_cases.find(known, {name: value.shape for name, value in values.items()})

    def write_outputs(self, outputs: Outputs) -> None:
        """By their absolute names."""
        for name, value in outputs.items():
            self.model._outputs._abs_get_val(name, flat=False)[...] = value

    def run_model(self) -> None:
        self.model._clear_iprint()  # An exception leaves the solvers' print prefixes stacked.
        self._run_solve_nonlinear()

    @property
    def has_recorders(self) -> bool:
        return self._rec_mgr.has_recorders()

    @property
    def recorder_databases(self) -> list[sqlite3.Connection]:
        """Of the driver's SQLite recorders."""
        return [each.connection for each in self._rec_mgr if isinstance(each, om.SqliteRecorder) and each.connection]

    @contextmanager
    def recording_in_bulk(self) -> Iterator[None]:
        """Do not wait for the disk after each case. The first one after the block does."""
        before = {each: each.execute("PRAGMA synchronous").fetchone()[0] for each in self.recorder_databases}
        try:
            for connection in before:
                connection.execute("PRAGMA synchronous = OFF")
            yield
        finally:
            for connection, level in before.items():
                connection.execute(f"PRAGMA synchronous = {level:d}")

    def record_case(self, failure: str | None) -> None:
        """Give the model's present state to the recorders."""
        self._outcome = {"success": int(failure is None), "msg": failure or ""}
        with RecordingDebugging(self._get_name(), self._cases, self):
            self._cases += 1  # Unlike iter_count it never restarts, so case names stay unique.
        self.iter_count += 1

    def snapshot(self) -> Snapshot:
        return Snapshot(
            [vector.asarray(copy=True) for vector in self.model.get_nonlinear_vectors()],
            [dict(variables.items()) for variables in self._discrete_variables()],
        )

    def restore(self, snapshot: Snapshot) -> None:
        for vector, values in zip(self.model.get_nonlinear_vectors(), snapshot.vectors, strict=True):
            vector.set_val(values)
        for variables, saved in zip(self._discrete_variables(), snapshot.discrete, strict=True):
            for name, value in saved.items():
                variables[name] = value

    def _size(self, meta: dict) -> int:
        """OpenMDAO gives a discrete variable none."""
        return np.size(self.model._discrete_outputs[meta["source"]]) if meta["discrete"] else meta["size"]

    def _discrete_variables(self) -> list[Any]:
        return [variables for variables in (self.model._discrete_inputs, self.model._discrete_outputs) if variables]

    def _read(self, declared: dict[str, dict]) -> Vectors:
        values = {name: self._get_voi_val(name, meta, {}, driver_units=True) for name, meta in declared.items()}
        return {name: np.ravel(value).astype(float).tolist() for name, value in values.items()}

    def _write(self, declared: dict[str, dict], vectors: Vectors) -> None:
        for name, values in vectors.items():
            meta = declared[name]
            if meta["discrete"]:
                old = self.model._discrete_outputs[meta["source"]]
                new = np.rint(values).astype(int).reshape(np.shape(old))
                self.model._discrete_outputs[meta["source"]] = new if isinstance(old, np.ndarray) else int(new)
                continue
            units = self.model._var_abs2meta["output"][meta["source"]]["units"]
            where = slice(None) if meta["indices"] is None else meta["indices"].as_array()
            flat = self.model._outputs._abs_get_val(meta["source"], flat=True)
            flat[where] = convert_units(np.array(values), meta["units"], units)

    def _run(self) -> Any:
        # The base class would skip components that lie off the path from design variables to responses,
        # among them those that depend on the level alone.
        with SaveOptResult(self):
            self.result.reset()
            self._check_for_invalid_desvar_values()
            self.result.success = not self.run()
        return self.result

    def _get_name(self) -> str:
        return type(self).__name__

    def _get_recorder_metadata(self, case_name: str) -> dict[str, Any]:
        return super()._get_recorder_metadata(case_name) | self._outcome

    def _get_vars_to_record(self, obj: Any = None) -> dict[str, list[str]]:
        recorded = super()._get_vars_to_record(obj)
        if self.options["fidelity"] is not None and (source := self.source_of(self.options["fidelity"])):
            recorded["output"] = sorted({*recorded["output"], source})
        return recorded
