import os
import subprocess
import sys

import numpy as np
import openmdao.api as om
import pytest

from mfopt.driver.change_detection import SIGNATURE
from mfopt.driver.driver import MultiFidelityDriver
from mfopt.driver.evaluator import MODEL_SECONDS
from mfopt.errors import MfoptError
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.OpenMDAOWarning")

SOURCE = '''
import numpy as np
import openmdao.api as om

SHIFT = 0.0
calls = []

def square(value):
    return value**2

class Bowl(om.ExplicitComponent):
    def initialize(self):
        self.options.declare("power", 1)
        self.options.declare("label", "first")

    def setup(self):
        self.add_input("x", [0.5, 0.0])
        self.add_input("target", 0.2)
        self.add_input("table", np.linspace(0, 1, 1000))
        self.add_discrete_input("material", "steel")
        self.add_output("f")

    def compute(self, inputs, outputs, discrete_inputs, discrete_outputs):
        """The objective."""
        calls.append(1)
        self.last_x = inputs["x"].copy()
        offset = (discrete_inputs["material"] in {"steel", "iron", "brass"}) + inputs["table"][500] + SHIFT
        outputs["f"] = self.scale * square(inputs["x"].sum() - inputs["target"]) ** self.options["power"] + offset

def build(driver):
    problem = om.Problem(reports=False, driver=driver)
    bowl = problem.model.add_subsystem("bowl", Bowl(), promotes=["*"])
    bowl.scale = 1.0
    problem.model.add_subsystem("total", om.ExecComp("g = 2 * f"), promotes=["*"])
    problem.model.add_subsystem("unused", om.ExecComp("h = g + price", price=3.0), promotes=["*"])
    problem.model.add_design_var("x", lower=0, upper=1, indices=[0])
    problem.model.add_objective("g")
    problem.setup()
    problem["table"][500] = 0.5
    return problem
'''

CHANGES = [
    ('"target", 0.2', '"target", 0.8', "input 'target' was 0.2 and is now 0.8"),
    ("[0.5, 0.0]", "[0.5, 0.1]", "input 'x'"),
    ("[500] = 0.5", "[500] = 0.501", "input 'table' has different values"),
    ('"material", "steel"', '"material", "titanium"', "input 'material' was 'steel' and is now 'titanium'"),
    ('"power", 1', '"power", 2', "option 'bowl.power' was 1 and is now 2"),
    ("bowl.scale = 1.0", "bowl.scale = 1.5", "attribute 'bowl.scale'"),
    ("SHIFT = 0.0", "SHIFT = 0.1", "constant 'bowl.SHIFT'"),
    ("value**2", "value**4", "'bowl' has different code"),
    ("+ offset\n", "- offset\n", "'bowl' has different code"),
    ("g = 2 * f", "g = 3 * f", "'total' has different expressions"),
]


def run_source(source, store, **options):
    """Return the number of runs of the model."""
    namespace = {"__name__": "user_model"}
    exec(source, namespace)
    namespace["build"](MultiFidelityDriver(store=store, sample_only=True, **{"budget": 4} | options)).run_driver()
    return len(namespace["calls"])


def edit_source(old, new):
    assert SOURCE.count(old) == 1
    return SOURCE.replace(old, new)


@pytest.fixture
def store():
    store = Store(None)
    run_source(SOURCE, store)
    return store


@pytest.mark.parametrize(("old", "new", "message"), CHANGES)
def test_changed_model_is_refused_and_the_original_resumes(store, old, new, message):
    evaluations = store.evaluations()
    for seconds, consequence in [(0.001, "'g' of evaluation 4 was"), (3600.0, "too expensive to repeat")]:
        store.put(MODEL_SECONDS, seconds)
        with pytest.raises(MfoptError, match=f"{message}.*{consequence}"):
            run_source(edit_source(old, new), store, budget=6)
    assert store.evaluations() == evaluations and store.get("budget") == 4
    assert run_source(SOURCE, store, budget=5) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("price=3.0", "price=4.0"),
        ("    return problem", "    problem['x'][0] = 0.7\n    return problem"),
        ('"""The objective."""', '"""Another docstring."""\n        # A comment.\n'),
        ("[500] = 0.5", "[500] = 0.5 + 1e-16"),
    ],
)
def test_irrelevant_change_repeats_no_run(store, old, new):
    store.put(MODEL_SECONDS, 3600.0)
    assert run_source(edit_source(old, new), store, budget=5) == 1


@pytest.mark.parametrize(("old", "new"), [("value**2", "value * value"), ('"label", "first"', '"label", "second"')])
def test_change_that_keeps_the_results_is_checked_once(store, old, new):
    store.put(MODEL_SECONDS, 0.001)
    assert run_source(edit_source(old, new), store) == 4
    assert run_source(edit_source(old, new), store) == 0


def test_expensive_model_resumes_with_ignore_changes(store):
    store.put(MODEL_SECONDS, 3600.0)
    source = edit_source("value**2", "value * value")
    with pytest.raises(MfoptError, match=r"ignore_changes=\['bowl'\]"):
        run_source(source, store)
    assert run_source(source, store, ignore_changes=["bowl"]) == run_source(source, store) == 0


def test_store_without_a_signature_resumes_and_gets_one(store):
    store.put(SIGNATURE, {})
    assert run_source(SOURCE, store, budget=5) == 1
    with pytest.raises(MfoptError, match="'target'"):
        run_source(edit_source(*CHANGES[0][:2]), store)


def test_input_set_between_two_runs_of_one_problem_is_refused():
    namespace = {"__name__": "user_model"}
    exec(SOURCE, namespace)
    problem = namespace["build"](MultiFidelityDriver(budget=3, store=Store(None)))
    problem.run_driver()
    problem.run_driver()
    assert len(namespace["calls"]) == 3
    problem.set_val("target", 0.8)
    with pytest.raises(MfoptError, match="input 'target'"):
        problem.run_driver()


def test_changed_function_of_a_function_component_is_refused():
    def run_function(function, store):
        problem = om.Problem(reports=False, driver=MultiFidelityDriver(budget=2, store=store))
        wrapped = om.ExplicitFuncComp(function)
        problem.model.add_subsystem("function", wrapped, promotes=["*"])
        problem.model.add_design_var("x", lower=0, upper=2)
        problem.model.add_objective("f")
        problem.setup()
        problem.run_driver()

    def compute_sine(x=1.0):
        f = np.sin(x)
        return f

    def compute_cosine(x=1.0):
        f = np.cos(x)
        return f

    run_function(compute_sine, store := Store(None))
    with pytest.raises(MfoptError, match="'function' has different code"):
        run_function(compute_cosine, store)


def test_code_hash_is_the_same_in_another_process():
    script = "from mfopt.driver.fingerprints import hash_code\nprint(hash_code([lambda x: x in {'a', 'b', 'c', 'd'}]))"
    command = [sys.executable, "-c", script]
    outputs = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(outputs) == 1
