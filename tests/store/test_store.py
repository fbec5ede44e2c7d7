import json
import math
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfopt.errors import MfoptError
from mfopt.store.records import Evaluation, Run
from mfopt.store.store import Store


@contextmanager
def other_process(folder, code):
    """Run `code` with `store` open on the folder, and kill -9 it at the end of the block."""
    script = f"import sys, time\nfrom mfopt.store.store import Store\nstore = Store(sys.argv[1])\n{code}"
    with subprocess.Popen([sys.executable, "-uc", script, folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_evaluations_keep_their_state_in_a_moved_folder(tmp_path):
    store = Store(tmp_path / "old")
    ids = [store.add_evaluation({"x": [i]}, level=i % 2, cost=0.25).id for i in range(5)]
    store.finish_evaluation(ids[0], {"f": [1.5]})
    store.fail_evaluation(ids[1], "diverged")
    store.fail_evaluation(ids[2], "invalid blade", cost=0)
    store.fail_evaluation(ids[3], "reboot")
    store.reopen_evaluation(ids[3])
    store.close()
    moved = (tmp_path / "old").rename(tmp_path / "new?#%20 é")
    assert Store(moved).evaluations() == [
        Evaluation(1, {"x": [0.0]}, 0, "done", {"f": [1.5]}, 0.25, None),
        Evaluation(2, {"x": [1.0]}, 1, "failed", {}, 0.25, "diverged"),
        Evaluation(3, {"x": [2.0]}, 0, "failed", {}, 0.0, "invalid blade"),
        Evaluation(4, {"x": [3.0]}, 1, "pending", {}, 0.25, None),
        Evaluation(5, {"x": [4.0]}, 0, "pending", {}, 0.25, None),
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats()), st.floats(min_value=0))
def test_floats_come_back_exactly(values, cost):
    store = Store(None)
    store.finish_evaluation(store.add_evaluation({"x": values}, 0, cost).id, {"f": values})
    [stored] = store.evaluations()
    assert [v.hex() for v in stored.design["x"] + stored.responses["f"]] == [v.hex() for v in values * 2]
    assert stored.cost == cost


def test_numpy_numbers_are_stored_as_numbers():
    store = Store(None)
    store.add_evaluation({"x": np.float32([0.5])}, np.int64(1), np.float32(2))
    store.add_run("a", "fine", "design")
    store.finish_run("a", {"loss": np.float32(0.25)}, np.float32(3), np.int64(7))
    assert store.evaluations() == [Evaluation(1, {"x": [0.5]}, 1, "pending", {}, 2.0, None)]
    assert store.run("a") == Run("a", "fine", "design", "done", {"loss": 0.25}, None, 3.0, 7)


def test_runs_keep_their_order_and_adding_one_again_changes_nothing():
    store = Store(None)
    for key in ["z", "1e5", "m", "a"]:
        store.add_run(key, "coarse", "design")
    store.finish_run("z", {"efficiency": 0.9}, 2.5, 100)
    store.fail_run("1e5", "exit code 3", 1.0)
    store.forget_run("m")
    store.add_run("z", "coarse", "design")
    assert store.run("m") is None
    assert store.runs() == [
        Run("z", "coarse", "design", "done", {"efficiency": 0.9}, None, 2.5, 100),
        Run("1e5", "coarse", "design", "failed", {}, "exit code 3", 1.0, 0),
        Run("a", "coarse", "design", "pending", {}, None, 0.0, 0),
    ]


def test_a_result_for_an_unknown_run_is_not_dropped_silently():
    with pytest.raises(KeyError, match="nope"):
        Store(None).finish_run("nope", {}, 0, 0)


def test_a_reader_sees_a_claimed_study_and_cannot_change_it(tmp_path):
    store = Store(tmp_path)
    with store.claim():
        reader = Store.read(tmp_path)
        assert reader.get("retrainings", 0) == 0
        store.put("retrainings", 3)
        with pytest.raises(MfoptError, match="readonly"):
            reader.put("retrainings", 4)
        assert reader.get("retrainings") == 3


def test_reading_a_missing_study_creates_nothing(tmp_path):
    with pytest.raises(MfoptError, match="holds no study"):
        Store.read(tmp_path / "typo")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("open_store", [Store, Store.read])
def test_a_newer_format_and_a_foreign_file_are_refused(tmp_path, open_store):
    with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(MfoptError, match=r"format version 2.*Upgrade"):
        open_store(tmp_path)
    (tmp_path / "study.db").write_text("my notes " * 100)
    with pytest.raises(MfoptError, match="not a database"):
        open_store(tmp_path)
    assert (tmp_path / "study.db").read_text() == "my notes " * 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"machine": {"rpm": 2, "hub": [1, 2]}}, "machine.rpm was 1 .* now 2"),
        ({"machine": {"rpm": 1, "hub": [1, 3]}}, "machine.hub.1 was 2 .* now 3"),
        ({"machine": {"rpm": 1, "hub": [1]}}, r"machine.hub was \[1, 2\] .* now \[1\]"),
        ({"machine": {"hub": [1, 2]}}, "machine.rpm was 1 .* now not set"),
        ({"fluid": "air"}, 'fluid was not set .* now "air"'),
    ],
)
def test_changed_settings_are_refused_by_key_and_not_stored(change, message):
    store = Store(None)
    physics = {"machine": {"rpm": 1, "hub": (1, 2)}, "limit": math.nan}
    store.require_same("physics", physics)
    with pytest.raises(MfoptError, match=message):
        store.require_same("physics", physics | change)
    store.require_same("physics", {"limit": math.nan, "machine": {"hub": (1.0, 2.0), "rpm": 1.0}})


def test_a_claim_holds_until_its_outermost_block_ends(tmp_path):
    first, second = Store(tmp_path), Store(tmp_path)
    with first.claim():
        with first.claim():
            pass
        with pytest.raises(MfoptError, match="Another run"), second.claim():
            pass
    with second.claim(), pytest.raises(MfoptError, match="Another run"), first.claim():
        pass


def test_kill_9_lifts_a_claim_even_while_a_child_lives(tmp_path):
    code = """
import subprocess
with store.claim():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3)"], close_fds=False)
    print("claimed")
    time.sleep(60)
"""
    with other_process(tmp_path, code) as driver:
        driver.stdout.readline()
        with pytest.raises(MfoptError, match="Another run"), Store(tmp_path).claim():
            pass
    with Store(tmp_path).claim():
        pass


def test_kill_9_while_writing_loses_no_acknowledged_write(tmp_path):
    code = "while True: print(store.add_evaluation({'x': [0.1] * 500}, 0, 1).id)"
    for delay in np.random.default_rng(0).uniform(0, 0.03, 8):
        with other_process(tmp_path, code) as driver:
            first = driver.stdout.readline()
            time.sleep(delay)
            driver.kill()
            acknowledged = int([first, *driver.stdout.read().split()][-1])
        stored = Store.read(tmp_path).evaluations()
        assert len(stored) >= acknowledged
        assert all(evaluation.design == {"x": [0.1] * 500} for evaluation in stored)


def test_a_disk_that_takes_no_more_gives_a_message_and_loses_nothing(tmp_path):
    code = """
import json, resource
from mfopt.errors import MfoptError
resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
try:
    while True:
        last = store.add_evaluation({"x": [0.1] * 500}, 0, 1).id
except MfoptError as error:
    print(json.dumps([last, str(error)]))
"""
    with other_process(tmp_path, code) as driver:
        last, message = json.loads(driver.stdout.readline())
    assert "disk is not full" in message
    assert Store(tmp_path).add_evaluation({}, 0, 1).id == last + 1 > 2


def test_a_claimed_store_sees_each_change_and_shares_nothing_afterwards(tmp_path):
    store, other = Store(tmp_path), Store(tmp_path)
    with store.claim():
        id = store.add_evaluation({"x": [0]}, 0, 1).id
        assert store.evaluations()[0].state == "pending"
        other.finish_evaluation(id, {"f": [2]})
        [done] = store.evaluations()
        assert done.responses == {"f": [2]}
    done.design["x"][0] = 5
    assert store.evaluations()[0].design == {"x": [0]}
