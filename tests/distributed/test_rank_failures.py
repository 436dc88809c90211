"""Ranks that stall or leave are named, and a wait for them can be interrupted."""

import concurrent.futures

import pytest
from launching import IN_CLUSTER, KINDS, launch, source

# The late rank goes on once the others have had time to speak.
STALLS = {
    "sleeps": (3, "if ranks.rank() == 1: time.sleep(12.5)\nprint(int(ranks.all_reduce(1)))"),
    "is last": (2, "if ranks.rank() == 0: time.sleep(12.5)"),
    "stops in a step": (
        2,
        """def pause(x):
    if ranks.rank() == 1: time.sleep(12.5)
    return x
print(int(td.jit(lambda x: ranks.all_reduce(td.callback(pause, x, x)))(td.asarray(1))))""",
    ),
}
LATE_START = """import os, time
if "1" in (os.environ.get("PMI_RANK"), os.environ.get("PMIX_RANK")): time.sleep(14)
"""


@pytest.fixture(scope="module")
def stalled():
    """Each case's finished job. They run side by side, as they mostly sleep."""
    jobs = {name: (size, source(f"import time\n{text}")) for name, (size, text) in STALLS.items()}
    python, flag, text = source("print(ranks.size())")
    jobs["starts late"] = 2, (python, flag, LATE_START + text)
    with concurrent.futures.ThreadPoolExecutor(1 if IN_CLUSTER else 8) as pool:
        return {
            (kind, name): pool.submit(launch, kind, size, *command)
            for kind in KINDS
            for name, (size, command) in jobs.items()
        }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("case", "message", "output"),
    [
        ("sleeps", "rank 0 has waited 10 s at a step for rank 1, which", "3\n"),
        ("is last", "rank 1 has waited 10 s at the end for rank 0, which", ""),
        ("stops in a step", "rank 0 has waited 10 s at a sum for rank 1, which", "2\n"),
        ("starts late", "rank 0 has waited 10 s for rank 1 to start", "2\n"),
    ],
)
def test_a_slow_rank_is_named_once_and_waited_for(stalled, kind, case, message, output):
    done = stalled[kind, case].result()
    assert message in done.stderr
    assert done.stderr.count("has waited") == 1
    assert done.stdout == output


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rest", ["ranks.barrier()", "time.sleep(900)", "pass"])
def test_a_job_that_lost_a_rank_fails(kind, rest):
    program = source(f"import os, time\nif ranks.rank() == 1: os._exit(0)\n{rest}")
    done = launch(kind, 3, *program, succeeds=False)
    assert ("task 1" if IN_CLUSTER and kind == "openmpi" else "rank 1 ") in done.stderr
    assert done.stderr.count("ended abruptly") <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_ends_a_wait_for_another_rank(kind):
    program = source(
        """import os, signal, subprocess, time
signal.signal(signal.SIGINT, signal.default_int_handler)
if ranks.rank() == 1: time.sleep(15)
subprocess.Popen(["sh", "-c", f"sleep 0.5; kill -INT {os.getpid()}"])
ranks.barrier()"""
    )
    done = launch(kind, 2, *program, succeeds=False)
    assert "KeyboardInterrupt" in done.stderr
    assert "has waited" not in done.stderr
