"""Jobs that go wrong under `python -m mfopt run`."""

import pytest
from studies import alive

pytestmark = pytest.mark.slow

REASONS = {
    "hang": "time limit",
    "crash": "exit code 1",
    "nan": "not a finite number",
    "half": "incomplete or malformed",
    "unconverged": "did not converge",
}


def test_each_kind_of_bad_job_is_a_failure_with_its_reason_and_the_study_goes_on(desk):
    desk.write(fidelities={"fine": desk.fidelity("fine", 1, time_limit=4)}, budget=9, launcher={"slots": 1})
    desk.order(dict(enumerate(REASONS, 3)))
    printed, errors = desk.run()
    summary = desk.check_finished()
    assert [failure["id"] for failure in summary["failures"]] == [3, 4, 5, 6, 7]
    for failure, reason in zip(summary["failures"], REASONS.values(), strict=True):
        assert reason in failure["reason"] and failure["reason"] in errors and failure["reason"] in printed
    assert summary["evaluations"]["fine"]["done"] == 4
    assert not alive(desk.starts()[2][1]) and not alive((desk.controls / "orphan").read_text())


def test_a_failed_baseline_stops_the_study_with_the_log_and_is_really_tried_again(desk):
    desk.write(budget=5)
    desk.order({"all": "crash"})
    errors = desk.run(code=1)[1]
    assert "The baseline failed at fidelity" in errors and "negative volume" in errors
    failed = [name for name, _ in desk.starts()]
    assert len(failed) <= 2
    desk.order({})
    desk.run()
    assert desk.check_finished(run_twice=failed)["failures"] == []
    for name in failed:
        assert "negative volume" in (desk.folder / "jobs" / f"{name}.failed-1" / "log.txt").read_text()


@pytest.mark.parametrize(("budget", "failures"), [(30, 6), (7, 3)])
def test_a_study_whose_first_designs_all_fail_stops_early_and_retries_them(desk, budget, failures):
    desk.write(fidelities={"fine": desk.fidelity("fine", 1)}, budget=budget, launcher={"slots": 1})
    desk.order({1: "solve", "all": "unconverged"})
    errors = desk.run(code=1)[1]
    assert f"The first {failures} designs" in errors and "did not converge" in errors
    failed = [name for name, _ in desk.starts()[1:]]
    assert len(failed) == failures
    desk.order({})
    desk.run("--set", "budget=8")
    assert desk.check_finished(run_twice=failed)["failures"] == []


def test_a_licence_outage_stops_the_run_with_the_log_and_costs_nothing(desk):
    desk.write(fidelities={"fine": desk.fidelity("fine", 1)}, budget=3, launcher={"slots": 1})
    desk.order({1: "solve", 2: "solve", "all": "no licence"})
    assert "no licence is free" in desk.run(code=1)[1]
    assert desk.ask("status", desk.folder)["spent"] == 2
    desk.order({})
    desk.run()
    assert desk.check_finished(run_twice=[desk.starts()[2][0]])["failures"] == []
