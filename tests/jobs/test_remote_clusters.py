"""Jobs on another Slurm cluster or PBS server than the default one."""

import pytest

from mfopt.errors import MfoptError
from mfopt.jobs.schedulers import SCHEDULERS
from mfopt.jobs.settings import Resources

slurm_only = pytest.mark.parametrize("cluster", [pytest.param("slurm", marks=pytest.mark.slow)], indirect=True)
# Real --clusters needs an accounting database. This makes the local Slurm visible only as the cluster "remote".
AS_REMOTE_CLUSTER = """
case "$*" in *--clusters?remote*) ;; *) exit 0;; esac
for word; do
    shift
    case $word in --clusters|--clusters=*|remote*) ;; *) set -- "$@" "$word";; esac
done
"$@" | sed 's/^Submitted batch job [0-9]*$/& on cluster remote/'
"""


@slurm_only
@pytest.mark.parametrize("receipt", ["current", "earlier release", "lost"])
def test_a_job_on_another_slurm_cluster_is_tracked_and_cancelled(cluster, receipt):
    cluster.misbehave(cluster.programs, AS_REMOTE_CLUSTER)
    job = cluster.job("true", options=["--hold", "--clusters=remote,other"])
    cluster.launcher.submit(job)
    job_id, cluster_name = cluster.read_job_id(job).split(";")
    assert cluster_name == "remote"
    if receipt == "earlier release":
        (job.folder / "attempt-1/receipt.json").write_text('"remote"')
    elif receipt == "lost":
        (job.folder / "attempt-1/receipt.json").unlink()
    cluster.launcher = cluster.new_launcher()
    assert cluster.states_for(3, job) == {"queued"}
    cluster.launcher.cancel(job.folder)
    states = {entry.id: entry.state for entry in SCHEDULERS["slurm"]().entries("remote")}
    assert states[job_id] == "CANCELLED"


@slurm_only
def test_an_unknown_slurm_cluster_is_refused(cluster):
    with pytest.raises(MfoptError, match="refused the job"):
        cluster.launcher.submit(cluster.job("true", options=["-M", "no-such-cluster"]))


@pytest.mark.parametrize(
    ("kind", "resources", "expected"),
    [
        ("slurm", {"options": ["-M", "a"]}, "a"),
        ("slurm", {"options": ["--hold", "-Ma,b"]}, "a,b"),
        ("slurm", {"options": ["--clusters", "a", "--mem=1G"]}, "a"),
        ("slurm", {"options": ["--cluster=a"]}, "a"),
        ("slurm", {"options": ["--cluster-constraint=a", "-m", "block"]}, "from-environment"),
        ("pbs", {"queue": "main@server2"}, "server2"),
        ("pbs", {"queue": "main"}, None),
    ],
)
def test_the_cluster_is_known_before_the_scheduler_confirms_the_job(kind, resources, expected, monkeypatch):
    monkeypatch.setenv("SBATCH_CLUSTERS", "from-environment")
    assert SCHEDULERS[kind]().get_cluster({"resources": Resources(**resources).model_dump()}, None) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Submitted batch job 77\n", "77"),
        ("Submitted batch job 77 on cluster X\n", "77;X"),
        ("Your account has 12 hours left\n77;X\n", "77;X"),
    ],
)
def test_the_job_id_is_read_from_each_form_of_sbatch_output(output, expected):
    assert SCHEDULERS["slurm"]().job_id_from_submit_output(output) == expected
