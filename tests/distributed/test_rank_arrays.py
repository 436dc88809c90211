"""Collectives, split batches and chains, under both kinds of MPI."""

import os
import pickle

import pytest
from launching import APART, IN_CLUSTER, KINDS, launch, script
from numpy.testing import assert_array_equal

# More graphs find rarer faults: TINDRA_TEST_GRAPHS=2000 is a good soak after a change.
GRAPHS = int(os.environ.get("TINDRA_TEST_GRAPHS", "100"))


@pytest.mark.parametrize(("kind", "ranks"), [(None, 1), ("openmpi", 3), ("mpich", 2)])
def test_collectives_match_numpy(kind, ranks):
    done = launch(kind, ranks, *script("collectives"))
    assert done.stdout == f"checked by {ranks}\n"
    if kind:
        where = " on 2 machines" if IN_CLUSTER else ""
        assert done.stderr.startswith(f"tindra: {ranks} ranks{where}, through {KINDS[kind]}\n")
        assert done.stderr.count("tindra: using cpu") == 1


@pytest.mark.parametrize(("kind", "ranks"), [("openmpi", 2), ("mpich", 3), ("openmpi", 4)])
def test_split_batches_give_the_results_of_one_process(kind, ranks):
    assert launch(kind, ranks, *script("split_graphs", GRAPHS)).stdout == f"checked by {ranks}\n"


def test_one_rank_splits_batches_on_each_device(device):
    """On an NVIDIA card, its sums go through NCCL."""
    done = launch("openmpi", 1, *script("split_graphs", 5), TINDRA_DEVICE=device.name)
    assert done.stdout == "checked by 1\n"
    assert ("through NCCL" in done.stderr) == device.name.startswith("cuda")


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_on_a_card_split_batches_through_nccl(nccl, ranks):
    done = launch(APART, ranks, *script("split_graphs", 5), **nccl)
    assert done.stdout == f"checked by {ranks}\n"


def test_collectives_on_a_card_match_numpy(nccl):
    assert launch(APART, 2, *script("collectives"), **nccl).stdout == "checked by 2\n"


def draws_of(kind, ranks, folder):
    folder.mkdir()
    launch(kind, ranks, *script("chains", folder))
    return [pickle.loads(path.read_bytes()) for path in folder.iterdir()]


def test_a_chain_does_not_depend_on_the_number_of_ranks(tmp_path):
    (expected,) = draws_of(None, 1, tmp_path / "1")
    assert expected[5]["x"].shape == (5, 70, 3)
    for kind, ranks in ("mpich", 2), ("openmpi", 3):
        every = draws_of(kind, ranks, tmp_path / kind)
        assert len(every) == ranks
        for got in every:
            for chains, arrays in expected.items():
                for name, array in arrays.items():
                    assert_array_equal(got[chains][name], array, f"{name} of {chains} chains")
