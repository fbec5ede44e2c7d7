"""Stands in for qsub, qstat, qdel, bsub, bjobs and bkill: `mock_scheduler.py STATE_FOLDER COMMAND ARGUMENTS...`.

The options and the table of qstat follow the manual pages of OpenPBS and LSF. Jobs run here, at once unless held.
The file ID.record, if a test writes one, is what the scheduler remembers of an ended job.
"""

import getopt
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

state, command, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
QSTAT_HEADER = """
server:
                                                                                       Req'd  Req'd   Elap
Job ID                         Username        Queue           Jobname         SessID   NDS  TSK   Memory Time  S Time
------------------------------ --------------- --------------- --------------- -------- ---- ----- ------ ----- - -----
"""


def submit(name, script, held):
    job = state / f"{os.getpid()}.job"
    job.with_suffix(".sh").write_text(script)
    job.with_suffix(".arguments").write_text(json.dumps(arguments))
    # The job leaves the list when its script has ended, as the trap lets the shell outlive a cancellation.
    life = 'trap : TERM; while [ ! -e "$0" ]; do sleep 0.01; done; sh "$1"; rm "$0"'
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    shell = ["sh", "-c", life, job, job.with_suffix(".sh")]
    pid = None if held else subprocess.Popen(shell, cwd=state, start_new_session=True, **quiet).pid
    job.with_suffix(".new").write_text(json.dumps([job.stem, name, pid]))
    job.with_suffix(".new").rename(job)
    return job.stem


def jobs():
    for job in state.glob("*.job"):
        with suppress(FileNotFoundError):
            yield json.loads(job.read_text())


if command == "qsub":
    options, [script] = getopt.getopt(arguments, "fN:r:VS:o:e:l:q:A:h")
    options = dict(options)
    if options.get("-q", "main") != "main":
        sys.exit("qsub: Unknown queue")
    print(submit(options["-N"], Path(script).read_text(), "-h" in options) + ".pbs-server.cluster.example.com")
elif command == "bsub":
    options, [] = getopt.getopt([word for word in arguments if word != "-rn"], "J:o:n:R:M:W:q:P:H")
    options = dict(options)
    if options.get("-q", "main") != "main":
        sys.exit(f"{options['-q']}: No such queue. Job not submitted.")
    print(f"Job <{submit(options['-J'], sys.stdin.read(), '-H' in options)}> is submitted to default queue <main>.")
elif arguments[:-1] in (["-x", "-f"], ["-a", "-noheader", "-o", "exit_reason"]):
    record = state / f"{arguments[-1].split('.')[0]}.record"
    print(record.read_text() if record.exists() else sys.exit("Unknown job"))
elif command == "qstat":
    assert arguments[:2] == ["-w", "-u"]
    rows = [
        f"{id + '.pbs-server.cluster.example.com':29.29}* {arguments[2]:15.15} {'main':15} {name:15.15} "
        f"{pid or '--':>8} {1:4} {1:5}    --  24:00 {'R 00:00' if pid else 'H   -- '}\n"
        for id, name, pid in jobs()
    ]
    sys.stdout.write(QSTAT_HEADER + "".join(rows) if rows else "")
elif command == "bjobs":
    assert arguments == ["-noheader", "-o", "jobid stat job_name"]
    rows = [f"{id} {'RUN' if pid else 'PSUSP'} {name}\n" for id, name, pid in jobs()]
    sys.stdout.write("".join(rows) or sys.exit("No unfinished job found"))
else:
    [wanted] = arguments
    [(id, _, pid)] = [job for job in jobs() if job[0] == wanted.split(".")[0]] or sys.exit("Job has already finished")
    if pid:
        os.killpg(pid, signal.SIGTERM)
    else:
        (state / f"{id}.job").unlink()
