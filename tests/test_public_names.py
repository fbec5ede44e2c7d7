"""Every name that the manual shows stays importable from where it is shown, with its keyword arguments."""

import dataclasses
import inspect
import pkgutil
from importlib.util import find_spec

import pytest

import mfopt

PARAMETERS = {
    "mfopt:load_case": "path overrides",
    "mfopt:load_example": "name overrides",
    "mfopt:solve": "case fidelity folder",
    "mfopt:speedline": "case",
    "mfopt:sensitivity": "case fidelity folder samples components",
    "mfopt:Study": "case folder components",
    "mfopt:Study.run": "on_progress report",
    "mfopt:Study.problem": "proxy_only",
    "mfopt:open_study": "folder",
    "mfopt:rank_surrogates": "fidelity models out",
    "mfopt:load_surrogates": "path",
    "mfopt:to_html": "",
    "mfopt.study.case:load_case": "path overrides",
    "mfopt.study.status:status": "folder",
    "mfopt.study.exporting:export_study": "folder",
    "mfopt.search.problem:Problem": "lower upper start budget costs limits objectives integers",
    "mfopt.search.search:Search": "problem seed sample_only max_seconds patience warm_start",
    "mfopt.report.writing:write_report": "",
    "mfopt.geometry.formats.export:write_blade": "machine folder formats",
    "mfopt.flow.integrals:integrate": "",
    "mfopt.proxy.saving:load": "",
    "mfopt.proxy.proxy:Proxy": "machine",
    "mfopt.proxy.proxy:Proxy.field": "surface conditions level points",
    "mfopt.proxy.proxy:Proxy.quantities": "corrected",
    "mfopt.proxy.proxy:Proxy.train": "samples thorough",
    "mfopt.proxy.proxy:Proxy.within": "machine",
    "mfopt.proxy.cloud.studies:search_dropout": "simulations rates seconds arrays",
    "mfopt.proxy.cloud.studies:compare_embedding_sizes": "simulations sizes steps",
    "mfopt.proxy.solo.fit:fit_field": "",
    "mfopt.simulations.training:open_simulations": "",
    "mfopt.simulations.training:train": "",
    "mfopt.simulations.predicting:predict": "",
    "mfopt.simulations.scoring:score": "",
    "mfopt.simulations.compression:fit_file": "",
    "mfopt.simulations.compression:expand": "",
    "mfopt.pump.performance:Duty.of": "pump density viscosity flow",
    "mfopt.pump.performance:ImpellerFlow": "euler_head head",
    "mfopt.surrogates.fidelity:predict": "design point path digest at",
    "mfopt.cfd.embedded.solve:solve": "threads",
    "mfopt.cli.app:main": "",
    "mfopt.report.plugin:register": "",
}
MEMBERS = {
    "mfopt": "Case MfoptError MultiFidelityDriver",
    "mfopt.driver.driver:MultiFidelityDriver": "best baseline pareto feasible stopped_by",
    "mfopt.driver.protocols": "JobPending Rejected",
    "mfopt.search.search:Search": "ask tell best pareto set_prior set_screen",
    "mfopt.proxy.proxy:Proxy": "errors field_errors novelty sample",
    "mfopt.proxy.cloud.proxy": "CloudProxy",
    "mfopt.surrogates.models": "Quadratic Rbf Kriging Network AugmentedNetwork AveragedKriging",
    "mfopt.pump.settings": "Pump",
    "mfopt.pump.shape:Shape": "of",
    "mfopt.pump.performance": "performance breakdown impeller leakage wiesner",
    "mfopt.pump.components": "PumpComponent HeadCurve",
    "mfopt.geometry.blade:Blade": "points",
    "mfopt.geometry.settings": "Machine",
    "mfopt.store.store:Store": "evaluations",
}
POSITIONAL_FIELDS = {
    "mfopt.cfd.conditions:Conditions": "row viscosity spans total_pressure total_temperature swirl control target",
    "mfopt.cfd.grid:Grid": "nodes solid",
    "mfopt.flow.row:Row": "kind blades omega cp gamma",
}


@pytest.mark.parametrize(("path", "names"), PARAMETERS.items(), ids=PARAMETERS)
def test_a_callable_takes_its_documented_keyword_arguments(path, names):
    assert set(names.split()) <= inspect.signature(pkgutil.resolve_name(path)).parameters.keys()


@pytest.mark.parametrize(("path", "names"), MEMBERS.items(), ids=MEMBERS)
def test_a_module_or_class_has_its_documented_members(path, names):
    owner = pkgutil.resolve_name(path)
    assert [name for name in names.split() if not hasattr(owner, name)] == []


@pytest.mark.parametrize(("path", "names"), POSITIONAL_FIELDS.items(), ids=POSITIONAL_FIELDS)
def test_the_classes_that_the_example_solver_builds_keep_their_field_order(path, names):
    expected = names.split()
    assert [field.name for field in dataclasses.fields(pkgutil.resolve_name(path))][: len(expected)] == expected


def test_the_driver_has_its_documented_options():
    names = "fidelity costs budget seed store equality_tolerance integers sample_only max_seconds patience warm_start"
    assert {*names.split(), "on_progress"} <= set(mfopt.MultiFidelityDriver().options)


@pytest.mark.parametrize("module", ["jobs.runner", "cfd.embedded.__main__", "cfd.su2.__main__", "cfd.external.guard"])
def test_the_modules_that_queued_jobs_run_exist(module):
    assert find_spec(f"mfopt.{module}") is not None
