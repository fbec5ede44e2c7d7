"""What an earlier version stored opens whole, gives the same numbers, and runs no code."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from stored.make import answers

import mfopt
from mfopt.study.exporting import export_study

HERE = Path(__file__).parent
WATCHED = """
import sys
from pathlib import Path

from stored.make import answers
from mfopt.report.writing import write_report
from mfopt.study.exporting import export_study

folder = Path(sys.argv[1])
answers(folder), write_report(folder / "study")  # Libraries may start programs and unpickle as they are imported.
seen = []
risky = ("pickle.find_class", "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "socket.connect")
sys.addaudithook(lambda event, arguments: event in risky and seen.append((event, arguments)))
answers(folder), write_report(folder / "study"), export_study(folder / "study")
assert not seen, seen
"""


@pytest.fixture(params=sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_everything_gives_the_numbers_that_it_gave_then(stored):
    assert answers(stored) == pytest.approx(json.loads((stored / "expected.json").read_text()), rel=1e-4)
    study = mfopt.open_study(stored / "study")
    assert json.loads((stored / "study" / "summary.json").read_text()).items() <= study.summary.items()
    assert len(export_study(stored / "study")["files"]) > 5
    assert "could not be made" not in study.report().read_text()


def test_the_study_resumes_with_no_run_repeated_and_goes_on(stored):
    before, jobs = mfopt.open_study(stored / "study").summary, sorted(stored.glob("study/**/result.json"))
    again = mfopt.Study(mfopt.load_case(stored / "case.yaml"), stored / "study").run(report=False)
    assert (again["best"], again["confirmed"]) == (before["best"], before["confirmed"])
    assert jobs and sorted(stored.glob("study/**/result.json")) == jobs
    case = mfopt.load_case(stored / "case.yaml", ["budget=7", "closing_check=false"])
    more = mfopt.Study(case, stored / "study").run(report=False)
    assert more["spent"] > before["spent"] + 1 and more["best"]["objective"] >= before["best"]["objective"]


def test_the_solver_still_gives_the_stored_results(stored):
    """If it has changed on purpose, raise `EMBEDDED_REVISION`, or a resumed study mixes old with new."""
    best = mfopt.open_study(stored / "study").best
    solved = mfopt.solve(best.as_baseline_of(mfopt.load_case(stored / "case.yaml")))["design"].run.quantities
    for name in ("efficiency", "mass_flow", "pressure_ratio"):
        assert solved[name] == pytest.approx(best.quantities[name], rel=2e-4)


@pytest.mark.slow
def test_opening_unpickles_nothing_and_starts_no_program(stored):
    subprocess.run([sys.executable, "-c", WATCHED, stored], cwd=HERE.parent, check=True)
