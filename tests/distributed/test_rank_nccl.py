"""The NCCL path: on a card if there is one, and on a stand-in for its driver."""

import runpy

import pytest
from launching import APART, HERE, environment, launch, source

PRETEND = runpy.run_path(HERE.parent / "cli/pretend_cuda.py")
STEPS = """
weight = td.Variable(np.ones((4, 4), "float32"))
def loss(w, x):
    y = td.take(w, ranks.split(x), axis=0)
    return td.sum(td.tanh(y - td.mean(y, axis=0) / 2))
step = td.jit(lambda x: weight.assign(weight.value - 0.1 * td.grad(loss)(weight.value, x)))
step.repeat(10, np.arange(8) % 4)
print(np.asarray(weight.value).round(4).tolist(), flush=True)
"""


@pytest.fixture(scope="module")
def pretend(tmp_path_factory):
    if not PRETEND["NVRTC"].exists():
        pytest.skip("there is no NVRTC")
    folder = tmp_path_factory.mktemp("driver")
    settings = PRETEND["build_driver"](folder, (HERE / "pretend_nccl.c").read_text())
    # Laid out as NCCL's wheel, and ahead of a real one, because wheels are searched first.
    wheel = folder / "nvidia/nccl/lib"
    wheel.mkdir(parents=True)
    (wheel / "libnccl.so.2").symlink_to(folder / "libcuda.so.1")
    settings["PYTHONPATH"] = f"{folder}:{environment()['PYTHONPATH']}"
    return {**settings, "TINDRA_DEVICE": "cuda:0", "TINDRA_CACHE_DIR": str(folder / "cache")}


def test_sums_are_recorded_with_the_step_and_joined_to_it(pretend):
    done = launch("mpich", 1, *source(STEPS), **pretend)
    assert "add their arrays through NCCL" in done.stderr
    # The mean, its cotangent, the gradient and the fault: once directly and once recorded.
    assert done.stdout.endswith("9 sums, 4 recorded, 9 replays\n")


def test_nccl_is_passed_over_with_a_reason(pretend):
    def message(ranks, succeeds=True, **settings):
        return launch(
            "mpich", ranks, *source(STEPS), succeeds=succeeds, **pretend, **settings
        ).stderr

    assert "NCCL cannot be used: on rank 0, it gave a wrong sum" in message(1, PRETEND_BAD_LINK="1")
    assert "two ranks have the same GPU" in message(2, succeeds=False, TINDRA_COLLECTIVES="nccl")
    assert "NCCL" not in message(2, TINDRA_COLLECTIVES="mpi")
    assert "expected 'nccl', 'mpi'" in message(1, succeeds=False, TINDRA_COLLECTIVES="gloo")


def test_a_rank_on_which_nccl_fails_stops_those_that_wait_for_it(pretend):
    done = launch("mpich", 2, *source(STEPS), succeeds=False, PRETEND_LOST_RANK="1", **pretend)
    assert "on rank 1, NCCL failed" in done.stderr
    assert "TINDRA_COLLECTIVES=mpi" in done.stderr


def test_a_link_that_nccl_reports_lost_stops_the_ranks(pretend):
    program = source(f"{STEPS}import time; time.sleep(900)")
    broken = {"PRETEND_BROKEN_LINK": "1", "TINDRA_COLLECTIVES": "nccl"}
    done = launch(APART, 2, *program, succeeds=False, **broken, **pretend)
    assert "NCCL broke off" in done.stderr


def test_a_wait_for_nccl_names_the_rank_that_is_silent(pretend):
    program = source(f"{STEPS}import time; time.sleep(12 * ranks.rank())")
    silent = {"PRETEND_SILENCE": "12", "TINDRA_COLLECTIVES": "nccl"}
    done = launch(APART, 2, *program, **silent, **pretend)
    assert "rank 0 has waited 10 s at a sum on its card for rank 1" in done.stderr


def test_ranks_whose_sockets_are_cut_stop_on_a_card(nccl):
    program = source(
        f"""import contextlib, os, socket
before = set(os.listdir("/proc/self/fd"))
{STEPS}
for name in set(os.listdir("/proc/self/fd")) - before:
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(int(name))) as link:
        if link.family != socket.AF_UNIX and link.getpeername():
            link.shutdown(socket.SHUT_RDWR)
step.repeat(10, np.arange(8) % 4)
print(weight.value)"""
    )
    assert "NCCL broke off" in launch(APART, 2, *program, succeeds=False, **nccl).stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_nccl_is_not_called_by_a_replayed_step_on_a_card(nccl, ranks, tmp_path):
    logs = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "COLL", "NCCL_DEBUG_FILE": "%p.log"}
    done = launch(APART, ranks, *source(STEPS), folder=tmp_path, **nccl, **logs)
    assert "add their arrays through NCCL" in done.stderr
    assert done.stdout == launch(None, 1, *source(STEPS)).stdout
    # The known sum at the start, and the step's four directly and recorded, in ten steps.
    counts = [log.read_text().count("AllReduce: opCount") for log in tmp_path.glob("*.log")]
    assert counts == [9] * ranks


def test_ranks_may_end_while_their_card_has_sums_to_do(nccl):
    assert launch(APART, 2, *source(f"{STEPS}step.repeat(50, np.arange(8) % 4)"), **nccl).stdout
