"""Everything beside the design and the level that decides a model's responses, as far as the model shows it."""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import openmdao.api as om
from openmdao.core.component import Component

from mfopt.driver.fingerprints import describe_value, hash_code
from mfopt.driver.internals import ModelAccess

Signature = dict[str, dict[str, Any]]
"""By name in the model, such as `wing.span`, and then by kind, such as `input`: a description of the value."""

INPUT = "input"
CODE = f"code for Python {sys.version_info.major}.{sys.version_info.minor}"
"""Bytecode can be compared only within one version."""
_STUDY_COMPONENTS = "mfopt.components."
"""A study compares their settings and code itself."""


def compute_signature(access: ModelAccess) -> Signature:
    """Describe the fixed inputs, options, attributes and code of the components that the responses depend on."""
    model, (variables, objectives, constraints) = access.model, access.declarations()
    graph = model.compute_sys_graph(comps_only=True)
    paths = {meta["source"].rpartition(".")[0] for meta in (objectives | constraints).values()}
    while upstream := {source for path in paths for source in graph.predecessors(path)} - paths:
        paths |= upstream
    signature: Signature = {}
    state = access.snapshot()
    try:
        # This masks the entries that the driver sets, and leaves the others of a partly varied array.
        access.write_design({name: [0.0] * meta["size"] for name, meta in variables.items()}, 0)
        for component in model.system_iter(typ=Component):
            if component.pathname in paths and not isinstance(component, om.IndepVarComp):
                for name, kind, description in _describe_component(access, component):
                    if description is not None:
                        signature.setdefault(name, {})[kind] = description
    finally:
        access.restore(state)
    return signature


def _describe_component(access: ModelAccess, component: Component) -> Iterator[tuple[str, str, Any]]:
    model, path, connections = access.model, component.pathname, {}
    promoted_names = model.get_io_metadata("input", metadata_keys=(), includes=f"{path}.*", return_rel_names=False)
    for name, meta in promoted_names.items():
        source = model.get_source(name)
        if access.is_independent(source):
            yield meta["prom_name"], INPUT, describe_value(model.get_val(source))
        else:
            connections[name] = source
    if type(component).__module__.startswith(_STUDY_COMPONENTS):
        return
    yield path, "connections", describe_value(connections)
    yield path, "class", type(component).__qualname__
    base_options, base_attributes = _get_base_names()
    options = {name: value for name, value in component.options.items() if name not in base_options}
    for name, value in options.items():
        yield f"{path}.{name}", "option", describe_value(value)
    attributes = {name: value for name, value in vars(component).items() if name not in base_attributes}
    is_openmdaos = type(component).__module__.startswith("openmdao.")
    for name, value in attributes.items():
        if not (is_openmdaos and name.startswith("_")):
            yield f"{path}.{name}", "attribute", describe_value(value, floats_only=True)
    # OpenMDAO has no public access to an ExecComp's expressions, or to the function of a function component.
    yield path, "expressions", describe_value(attributes["_exprs"]) if isinstance(component, om.ExecComp) else None
    functions = [getattr(attributes.get(name), "_f", None) for name in ("_compute", "_apply_nonlinear_func")]
    digest, constants = hash_code(filter(callable, [type(component), *functions, *options.values()]))
    yield path, CODE, digest
    for name, description in constants.items():
        yield f"{path}.{name}", "constant", description


@cache
def _get_base_names() -> tuple[set[str], set[str]]:
    """Return the names of the options and the attributes that every component has."""
    bases = [om.ExplicitComponent(), om.ImplicitComponent()]
    return {name for base in bases for name in base.options}, {name for base in bases for name in vars(base)}
