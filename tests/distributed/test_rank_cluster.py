"""What only srun and several machines show. `make test-cluster` provides them."""

import json
import os
import subprocess

import numpy as np
import pytest
from launching import BUILD, IN_CLUSTER, environment, launch, script, source
from numpy.testing import assert_allclose

pytestmark = pytest.mark.skipif(not IN_CLUSTER, reason="`make test-cluster` runs it")

# Each node has a different folder at this path.
OWN_DISK = os.environ.get("TINDRA_TEST_CLUSTER")
SUM = source("print(int(ranks.all_reduce(1)))")


def test_srun_without_a_plugin_says_what_to_add():
    def run(tasks):
        return subprocess.run(
            ["srun", "--mpi=none", "-n", str(tasks), *SUM],
            env=environment(TINDRA_DISTRIBUTE="data"),
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    assert run(1).stdout == "1\n"
    several = run(2)
    assert several.returncode != 0
    assert "add --mpi=pmix for Open MPI" in several.stderr


def test_mpich_ends_over_tcp():
    # Without the pause before MPI_Finalize, most such jobs never do.
    for _ in range(6):
        assert launch("mpich", 3, *SUM).stdout == "3\n"


def test_keras_resumes_with_no_shared_disk(tmp_path):
    def weights(done):
        return json.loads(done.stdout.partition("weights")[2])

    launch("openmpi", 2, *script("keras_run", "kill"), folder=OWN_DISK, succeeds=False)
    resumed = launch("openmpi", 2, *script("keras_run"), folder=OWN_DISK)
    assert resumed.stdout.startswith("Epoch 3/4")
    unbroken = launch(None, 1, *script("keras_run"), folder=tmp_path)
    assert_allclose(weights(resumed), weights(unbroken), 1e-4, 1e-6)


def test_a_checkpoint_that_one_node_lacks_is_refused(tmp_path):
    launch(None, 1, BUILD / "tests/tindra_nn_driver", "make", tmp_path)
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "data.npz", x=rng.integers(0, 9, (33, 5)), y=rng.integers(0, 2, 33))
    train = [BUILD / "cli/tindra", "train", tmp_path / "made_text.keras", tmp_path / "data.npz"]
    train += ["--out=out.keras", "--checkpoint=run.keras", "--epochs=1000000"]
    # `timeout` stops the first run long before its end.
    launch("mpich", 2, "timeout", "-s", "KILL", 3, *train, folder=OWN_DISK, succeeds=False)
    done = launch("mpich", 2, *train, folder=OWN_DISK, succeeds=False)
    assert "rank 1 has 'resumed after 0 epochs and 0 steps'" in done.stderr
