"""A failure of the infrastructure costs no budget and teaches the search nothing."""

import pytest
from subsonic import case_with

import mfopt
from mfopt.cfd import outages
from mfopt.cfd.outages import OutageError, find_outage_line
from mfopt.store.store import Store

SCRIPT = """
home=$(dirname "$0"); echo x >> "$home/calls"; call=$(wc -l < "$home/calls")
if {condition}; then echo "{message}"; exit {exit_code}; fi
digits=$(cksum < blade.stl | cut -c1-3)
printf "efficiency = 0.90$digits\\nmass_flow = 13\\npressure_ratio = 1.2\\nconverged = yes\\n" > result.txt
"""
UNTIL_REPAIRED = '[ $call -gt 2 ] && [ ! -e "$home/repaired" ]'
STUDY = {"launcher": {"slots": 1}, "proxy": False, "closing_check": False, "sample_only": True, "budget": 6}


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(outages, "RETRY_DELAYS", (0, 0))


def run_study(directory, condition, message="", exit_code=1, **keys):
    (directory / "run.sh").write_text(SCRIPT.format(condition=condition, message=message, exit_code=exit_code))
    case = case_with(directory, {"command": ["sh", "run.sh"]}, **STUDY | keys)
    return mfopt.Study(case, directory / "study").run(report=False)


def list_results(directory):
    return [(entry.design, entry.state, entry.responses) for entry in Store.read(directory / "study").evaluations()]


@pytest.fixture(scope="module")
def undisturbed_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("undisturbed")
    run_study(directory, "false")
    return list_results(directory)


@pytest.mark.parametrize(
    ("log", "is_outage"),
    [
        ("Cannot connect to license server system. (-15,570:115)\nexiting", True),
        ("FlexNet Licensing error:-4,132", True),
        ("Licensed number of users already reached.", True),
        ("iteration 900\nLost connection to the licence server", True),
        ("cp: cannot stat 'mesh': Stale file handle", True),
        ("Licensed to the Turbine Company\nerror: bad mesh", False),
        ("You should have received the GNU General Public License. If not, see\nabort", False),
        ("waiting for a licence\nlicence checked out\nerror: bad mesh", False),
        ("no licence yet\niteration 1\nfloating point exception", False),
    ],
)
def test_a_log_shows_an_outage_only_if_the_solver_did_not_get_past_it(log, is_outage):
    assert bool(find_outage_line(log)) == is_outage


@pytest.mark.parametrize(
    ("message", "exit_code", "slots"),
    [("licence server unreachable", 1, 1), ("status 0x2f", 3, 1), ("status 0x2f", 0, 2)],
)
def test_an_outage_stops_the_study_and_a_resume_ends_as_if_undisturbed(
    tmp_path, undisturbed_results, message, exit_code, slots
):
    with pytest.raises(OutageError, match=f"(?s)fidelity 'top'.*log.txt:\n{message}\n.*no cost"):
        run_study(tmp_path, UNTIL_REPAIRED, message, exit_code, launcher={"slots": slots})
    summary = mfopt.open_study(tmp_path / "study").summary
    assert (summary["spent"], summary["failures"]) == (2, [])
    (tmp_path / "repaired").touch()
    run_study(tmp_path, UNTIL_REPAIRED, message, exit_code)
    assert list_results(tmp_path) == undisturbed_results


def test_a_short_outage_is_retried_with_no_stop(tmp_path, undisturbed_results):
    run_study(tmp_path, "[ $call = 3 ] || [ $call = 4 ]", exit_code=75)
    assert list_results(tmp_path) == undisturbed_results


def test_crashes_in_a_row_are_the_designs_if_a_solved_design_still_works(tmp_path):
    summary = run_study(tmp_path, "[ $call -ge 3 ] && [ $call -le 5 ]", "bad mesh")
    assert [failure["id"] for failure in summary["failures"]] == [3, 4, 5]
    assert len((tmp_path / "calls").read_text().split()) == summary["spent"] + 1
    assert not list(tmp_path.glob("study/jobs/*.control"))


def test_the_user_can_charge_a_supposed_outage_to_the_design(tmp_path):
    arguments = tmp_path, "[ $call -ge 3 ] && [ $call -le 6 ]", "licence error: too many cells"
    with pytest.raises(OutageError, match=r"put a file named failed\.txt"):
        run_study(*arguments)
    [pending] = [run for run in Store.read(tmp_path / "study").runs() if run.state == "pending"]
    (tmp_path / "study" / "jobs" / pending.key / "failed.txt").touch()
    assert [failure["id"] for failure in run_study(*arguments)["failures"]] == [3]


@pytest.mark.parametrize("error", [RuntimeError("licence server unreachable"), KeyError("0x2f")])
def test_an_outage_of_a_python_fidelity_costs_nothing(tmp_path, error):
    state = {"calls": 0, "is_repaired": False}

    def solve(design, point):
        state["calls"] += 1
        if state["calls"] > 2 and not state["is_repaired"]:
            raise error
        return {"efficiency": 0.9, "mass_flow": 13, "pressure_ratio": 1.2}

    case = case_with(tmp_path, "python", **STUDY)
    with pytest.raises(OutageError, match=error.args[0]):
        mfopt.Study(case, tmp_path / "study", {"top": solve}).run(report=False)
    assert mfopt.open_study(tmp_path / "study").summary["spent"] == 2
    state["is_repaired"] = True
    summary = mfopt.Study(case, tmp_path / "study", {"top": solve}).run(report=False)
    assert (summary["evaluations"]["top"]["done"], summary["failures"]) == (6, [])
