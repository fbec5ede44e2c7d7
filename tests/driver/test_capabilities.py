import numpy as np
import openmdao.api as om
import pytest
from openmdao.test_suite.test_examples.beam_optimization.beam_group import BeamGroup

from mfopt.driver.driver import MultiFidelityDriver
from mfopt.errors import MfoptError
from mfopt.store.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::openmdao.utils.om_warnings.OpenMDAOWarning")


class Formulas(om.ExplicitComponent):
    """Each output is a function of x (..., size) and the level."""

    def __init__(self, size, **formulas):
        super().__init__()
        self.size, self.formulas = size, formulas

    def setup(self):
        self.add_input("x", np.zeros(self.size))
        self.add_input("level", 1.0)
        for name, formula in self.formulas.items():
            self.add_output(name, formula(np.zeros(self.size), 1))

    def compute(self, inputs, outputs):
        for name, formula in self.formulas.items():
            outputs[name] = formula(inputs["x"], inputs["level"][0])


class Screened(Formulas):
    def screen(self, designs):
        x = designs["x"]
        return {"g": self.formulas["g"](x, 1), "valid": np.where(x[:, 1] < -0.5, np.nan, 0.0)}


def bowl(x, level=1):
    return np.sum((x - 0.5) ** 2) + 0.1 * (1 - level) * x[0]


def study(component=None, bound=1, objectives=None, g=None, **options):
    problem = om.Problem(reports=False)
    problem.model.add_subsystem("c", component or Formulas(2, f=bowl), promotes=["*"])
    problem.model.add_design_var("x", lower=-bound, upper=bound)
    for name, scaler in (objectives or {"f": 1}).items():
        problem.model.add_objective(name, scaler=scaler)
    if g:
        problem.model.add_constraint("g", **g)
    problem.driver = MultiFidelityDriver(**options)
    problem.setup()
    problem.run_driver()
    return problem.driver


def designs(driver):
    return np.array([evaluation.design["x"] for evaluation in driver.store.evaluations()])


def test_the_front_of_two_objectives_is_traced_and_the_best_loses_nothing_to_the_baseline():
    component = Formulas(2, f=bowl, gain=lambda x, _: -np.sum((x - [-0.5, 0.5]) ** 2))
    driver = study(component, objectives={"f": 1, "gain": -1}, budget=16)
    x = np.array([each.design["x"] for each in driver.pareto])
    on_front = x[abs(x[:, 1] - 0.5) < 0.05, 0]  # The true front joins the two centres.
    assert len(on_front) >= 8 and np.diff([-0.5, *sorted(on_front), 0.5]).max() < 0.25
    assert driver.best in driver.pareto and driver.best.responses["gain"] >= driver.baseline.responses["gain"]
    assert driver.best.responses["f"][0] < 0.2  # At most 0.086 is possible without a loss of gain.


def test_an_array_of_three_objectives_is_taken_with_two_levels():
    component = Formulas(2, f=lambda x, level: [bowl(x - shift, level) for shift in ([0, 0], [-1, 0], [0, -1])])
    driver = study(component, fidelity="level", costs=[0.3, 1], budget=8)
    assert len(driver.pareto) >= 4 and {each.level for each in driver.pareto} == {1}


@pytest.mark.parametrize("levels", [{}, {"fidelity": "level", "costs": [0.1, 1]}])
def test_a_small_integer_space_runs_out_with_no_design_twice(levels):
    driver = study(Formulas(2, f=lambda x, level: bowl(x - 0.4, level)), bound=1.5, integers=["x"], **levels)
    runs = [(*each.design["x"], each.level) for each in driver.store.evaluations()]
    assert len(runs) == len(set(runs))
    assert {run[:2] for run in runs if run[2] == driver.best.level} == {(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)}
    assert driver.best.design["x"] == [1, 1] and driver.stopped_by == "exhausted"


class Blades(om.ExplicitComponent):
    def setup(self):
        self.add_discrete_input("count", 20)
        self.add_input("chord", 1.0)
        self.add_output("f")

    def compute(self, inputs, outputs, discrete_inputs, discrete_outputs):
        count = discrete_inputs["count"]
        assert isinstance(count, int)
        outputs["f"] = (count - 31.3) ** 2 / 100 + (inputs["chord"] - count / 20) ** 2


def test_a_discrete_input_is_a_design_variable_beside_a_continuous_one():
    problem = om.Problem(reports=False, driver=MultiFidelityDriver(budget=14))
    problem.model.add_subsystem("c", Blades(), promotes=["*"])
    problem.model.add_design_var("count", lower=10, upper=40)
    problem.model.add_design_var("chord", lower=0.5, upper=2)
    problem.model.add_objective("f")
    problem.driver.add_recorder(om.SqliteRecorder("./cases.sql"))
    problem.setup()
    problem.run_driver()
    assert problem["count"] == 31 and problem["chord"] == pytest.approx(1.55, abs=0.02)


def test_samples_fill_the_box_at_the_top_and_a_later_run_goes_on_from_them(tmp_path):
    options = {"fidelity": "level", "costs": [0.3, 1], "store": tmp_path, "patience": 3}
    driver = study(sample_only=True, budget=17, **options)
    samples = driver.store.evaluations()
    assert [each.level for each in samples] == [1] * 17 and driver.stopped_by == "budget"
    assert (np.histogram2d(*designs(driver)[1:].T, bins=4, range=[(-1, 1)] * 2)[0] == 1).all()
    driver = study(budget=20, **options)
    assert driver.store.evaluations()[:17] == samples and driver.best.responses["f"][0] < 1e-3


def test_time_and_patience_stop_a_study_and_the_store_says_which(tmp_path):
    driver = study(max_seconds=0, store=tmp_path)
    assert driver.store.evaluations() == [driver.baseline] and Store.read(tmp_path).get("stopped_by") == "time"
    driver = study(patience=3, budget=40, store=tmp_path)
    assert driver.stopped_by == "no progress" and len(designs(driver)) < 15 and driver.best.responses["f"][0] < 1e-3


def test_a_warm_start_with_other_bounds_and_a_changed_model_finds_the_optimum_at_once(tmp_path):
    study(Formulas(5, f=bowl), budget=24, sample_only=True, store=tmp_path / "old")
    before = (tmp_path / "old" / "study.db").read_bytes()
    changed = {"f": lambda x, _: 1.2 * bowl(x - 0.02) + 7}
    warm, cold = (study(Formulas(5, **changed), 0.8, budget=3, warm_start=old) for old in ([tmp_path / "old"], []))
    assert 0 <= warm.best.responses["f"][0] - 7 < min(0.1, (cold.best.responses["f"][0] - 7) / 4)
    assert len(designs(warm)) == 3 and (tmp_path / "old" / "study.db").read_bytes() == before
    with pytest.raises(MfoptError, match=r"same design variables, but x\.size is 5"):
        study(warm_start=[tmp_path / "old"])


def test_a_misleading_warm_start_is_outweighed():
    old = study(Formulas(2, f=lambda x, _: bowl(-x)), budget=12, sample_only=True)
    assert study(budget=14, warm_start=[old.store]).best.responses["f"][0] < 0.01


@pytest.mark.parametrize("limit", [{"upper": -0.2}, {"equals": -0.2}])
def test_only_the_baseline_may_break_a_screened_constraint(limit):
    driver = study(Screened(2, f=bowl, g=lambda x, _: x.sum(axis=-1)), g=limit, budget=10)
    _, *others = driver.store.evaluations()
    assert len(others) == 9 and all(driver.feasible(each) for each in others) and designs(driver)[:, 1].min() >= -0.5
    assert driver.best.design["x"] == pytest.approx([-0.1, -0.1], abs=0.02)


def test_a_screen_that_nothing_passes_ends_the_study_at_the_baseline():
    driver = study(Screened(2, f=bowl, g=lambda x, _: x.sum(axis=-1)), g={"upper": -3})
    assert len(designs(driver)) == 1 and driver.stopped_by == "exhausted"


def test_a_hundred_constraint_entries_are_met():
    turns = np.linspace(0, 2 * np.pi, 100)
    circle = Formulas(2, f=bowl, g=lambda x, _: x[0] * np.cos(turns) + x[1] * np.sin(turns))
    driver = study(circle, g={"upper": 0.4}, budget=12)
    assert driver.feasible(driver.best) and driver.best.design["x"] == pytest.approx([0.4 / 2**0.5] * 2, abs=0.02)


@pytest.mark.parametrize("cheapest", [0, 1e-4])
def test_a_free_level_is_run_some_tens_of_times(cheapest):
    driver = study(Formulas(1, f=bowl), fidelity="level", costs=[cheapest, 1], budget=5)
    assert 10 < len(designs(driver)) < 50 and driver.best.responses["f"][0] < 1e-3


def test_a_small_equality_is_held_relatively_but_an_older_study_keeps_its_limits():
    def run(store):
        component = Formulas(2, f=bowl, g=lambda x, _: x[0])
        return study(component, g={"equals": 0.01}, budget=1, store=store).store.get("driver")

    meaning, older = run(None), Store(None)
    assert meaning["constraints"]["g"]["upper"] == pytest.approx([0.01001])
    meaning["constraints"]["g"] |= {"lower": [0.01 - 0.001], "upper": [0.01 + 0.001]}
    older.put("driver", meaning)
    assert run(older) == meaning


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"integers": ["y"]}, "integers names 'y', but the design variables are x"),
        ({"integers": ["x"], "bound": 0.5}, "room to vary"),
        ({"warm_start": ["nowhere"]}, "nowhere holds no study"),
        ({"component": Formulas(2, f=lambda x, _: np.ones(4))}, "one, two or three objectives"),
    ],
)
def test_bad_input_gets_a_clear_message(arguments, message):
    with pytest.raises(MfoptError, match=message):
        study(**arguments)


@pytest.mark.slow
def test_openmdaos_beam_is_solved_from_a_hundred_times_its_volume():
    problem = om.Problem(BeamGroup(E=1.0, L=1.0, b=0.1, volume=0.01, num_elements=5), reports=False)
    problem.driver = MultiFidelityDriver()
    problem.setup()
    assert problem.run_driver().success
    moments = -np.diff(np.linspace(1, 0, 6) ** 3) / 3  # Each element's integral of the squared bending moment.
    heights = 0.1 * moments**0.25 / np.mean(moments**0.25)
    assert problem["compliance_comp.compliance"] == pytest.approx(np.sum(moments * 120 / heights**3), rel=0.02)
