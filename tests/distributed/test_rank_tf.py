"""A TensorFlow program under mpirun reaches what it does in one process."""

import sys

import numpy as np
from launching import HERE, launch


def test_a_strategy_on_ranks_gives_the_weights_of_one_process(tmp_path):
    command = sys.executable, "-m", "tindra", HERE / "scripts/tf_training.py"
    launch(None, 1, *command, 1, folder=tmp_path)
    expected = np.load(tmp_path / "kernel-0.npy")
    launch("openmpi", 2, *command, 2, folder=tmp_path)
    for rank in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"kernel-{rank}.npy"), expected, 1e-4)
