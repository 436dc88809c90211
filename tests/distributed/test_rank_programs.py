"""C++ programs and the command as ranks, and how a process becomes one."""

import json
import sys

import numpy as np
import pytest
from launching import APART, BUILD, launch, source
from numpy.testing import assert_allclose

from saved_models import arrays_in

DRIVER, COMMAND = BUILD / "tests/tindra_nn_driver", BUILD / "cli/tindra"
MAPS = "print(any(name in open('/proc/self/maps').read() for name in ('libmpi', 'libnccl')))"


def assert_same_weights(path, expected_path):
    got, expected = (
        {
            name: x
            for name, x in arrays_in(model).items()
            if name.startswith(("layers", "optimizer"))
        }
        for model in (path, expected_path)
    )
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        assert_allclose(got[name], array, 1e-3, 1e-4, err_msg=name)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    for task in "make", "resume":
        launch(None, 1, DRIVER, task, folder)
    return folder


@pytest.mark.parametrize(("kind", "ranks"), [("mpich", 2), ("openmpi", 3)])
def test_a_cpp_program_needs_no_change(kind, ranks, alone, tmp_path):
    launch(kind, ranks, DRIVER, "make", tmp_path)
    assert launch(kind, ranks, DRIVER, "resume", tmp_path).stdout.count("Epoch 12/12 - ") == 1
    for name in "made_graph", "final", "best":
        assert_same_weights(tmp_path / f"{name}.keras", alone / f"{name}.keras")
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in alone.iterdir()}


def test_the_command_trains_and_predicts_as_one_process_does(alone, tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "data.npz", x=rng.integers(0, 9, (33, 5)), y=rng.integers(0, 2, 33))
    np.save(tmp_path / "x.npy", rng.integers(0, 9, (10, 5)))
    reports = []
    for kind, ranks in (None, 1), ("openmpi", 3):
        train = ["train", alone / "made_text.keras", "data.npz", "--out", f"{ranks}.keras"]
        train += ["--epochs=2", "--batch-size=8", "--class-weight=balanced", "--json"]
        done = launch(kind, ranks, COMMAND, *train, "--checkpoint=run.keras", folder=tmp_path)
        reports.append(json.loads(done.stdout)["history"][-1])
        predict = ["predict", f"{ranks}.keras", "x.npy", "--out", f"{ranks}.npy"]
        launch(kind, ranks, COMMAND, *predict, folder=tmp_path)
    assert reports[1] == pytest.approx(reports[0], rel=1e-4)
    assert_allclose(np.load(tmp_path / "3.npy"), np.load(tmp_path / "1.npy"), atol=1e-4)


def test_bench_counts_its_ranks():
    bench = [COMMAND, "bench", "mlp", "--num-batches=3", "--num-warmup-batches=1", "--json"]
    one, two = (json.loads(launch(*how, *bench).stdout) for how in [(None, 1), ("mpich", 2)])
    assert two["settings"] == {**one["settings"], "ranks": 2}
    assert two["runs"][0]["results"] == pytest.approx(one["runs"][0]["results"], rel=1e-3)
    assert "--repeats" in launch("mpich", 2, *bench, "--repeats=2", succeeds=False).stderr


@pytest.mark.parametrize("workload", ["mlp", "lstm", "lstm-512"])
def test_bench_on_a_card_gives_the_results_of_one_process(nccl, workload):
    # With three steps the last stretch is one step, however long they take.
    bench = [COMMAND, "bench", workload, "--num-batches=3", "--num-warmup-batches=3", "--json"]
    one, two = (json.loads(launch(*how, *bench, **nccl).stdout) for how in [(None, 1), (APART, 2)])
    assert two["runs"][0]["results"] == pytest.approx(one["runs"][0]["results"], rel=1e-3)


def test_one_process_loads_no_library_for_ranks():
    program = source(f"assert float(ranks.all_reduce(2.0)) == 2\n{MAPS}")
    assert launch(None, 1, *program).stdout == "False\n"
    done = launch(None, 1, *program, TINDRA_DISTRIBUTE="data")
    assert done.stdout == "False\n"
    assert "1 rank, since neither mpirun nor srun" in done.stderr
    assert launch("mpich", 2, *program, TINDRA_DISTRIBUTE="").stdout.count("False") == 2


def test_a_wrong_setting_or_library_is_named():
    def error(kind, **settings):
        return launch(kind, 2, *source(""), succeeds=False, **settings).stderr

    assert "TINDRA_DISTRIBUTE is 'model', expected 'data'" in error(None, TINDRA_DISTRIBUTE="model")
    assert "apt install openmpi-bin" in error("mpich", TINDRA_MPI_LIBRARY="libabsent.so")
    assert "neither Open MPI nor" in error("mpich", TINDRA_MPI_LIBRARY="libm.so.6")
    wrong = error("openmpi", TINDRA_MPI_LIBRARY="libmpich.so.12")
    assert "the launcher started 2 processes, but MPICH counts 1" in wrong


def test_a_rank_that_ends_early_is_named():
    done = launch("mpich", 2, *source("if ranks.rank() == 0: ranks.barrier()"), succeeds=False)
    assert "rank 0 is at a barrier, but rank 1 has ended" in done.stderr


def test_the_children_of_a_rank_are_no_ranks(tmp_path):
    (tmp_path / "parent.py").write_text(
        """import os, subprocess, sys
from tindra import distributed
child = [sys.executable, "-c", "from tindra import distributed; print(distributed.size())"]
print(subprocess.check_output(child, env=os.environ, text=True), end="", flush=True)
if os.fork() == 0:
    sys.exit(distributed.size())
print(os.waitstatus_to_exitcode(os.wait()[1]), int(distributed.all_reduce(1)))"""
    )
    done = launch("openmpi", 2, sys.executable, "-m", "tindra", tmp_path / "parent.py")
    assert done.stdout == "1\n1 2\n"


def test_a_package_that_python_runs_joins_as_it_is_imported(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/__init__.py").write_text("import tindra")
    (tmp_path / "study/train.py").write_text("import os; print('TINDRA_DISTRIBUTE' in os.environ)")
    done = launch("mpich", 2, sys.executable, "-m", "study.train", folder=tmp_path)
    assert done.stdout == "False\n"


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_a_rank_that_raises_is_not_held_by_its_workers(worker):
    program = source(
        f"""import multiprocessing, threading, time
if ranks.rank() == 1:
    {worker}(target=time.sleep, args=[900]).start()
    raise RuntimeError("a fault of the user's own")
ranks.barrier()"""
    )
    done = launch("mpich", 2, *program, succeeds=False)
    assert "a fault of the user's own" in done.stderr
    assert "rank 1 failed, so all 2 ranks stop" in done.stderr
