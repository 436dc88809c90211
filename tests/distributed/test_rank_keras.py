"""Keras scripts under mpirun reach what they do in one process, and survive a lost rank."""

import json
import pickle
import shutil
import zipfile

import pytest
from launching import APART, IN_CLUSTER, launch, script, source
from numpy.testing import assert_allclose, assert_array_equal

MODELS = ["text", "tagger", "images", "streamed"]


def train(kind, ranks, folder, models=MODELS, **settings):
    done = launch(kind, ranks, *script("keras_models", folder, *models), **settings)
    every = [pickle.loads(path.read_bytes()) for path in folder.glob("results-*")]
    assert len(every) == ranks
    return done, every


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return train(None, 1, tmp_path_factory.mktemp("alone"))[1][0]


def check(every, expected):
    for model, results in every[0].items():
        assert results.keys() == expected[model].keys()
        for name, got in results.items():
            assert_allclose(got, expected[model][name], 2e-4, 2e-5, err_msg=f"{model}: {name}")
            for other in every[1:]:
                assert_array_equal(other[model][name], got, f"{model}: {name}")


@pytest.mark.parametrize(("kind", "ranks"), [("openmpi", 2), ("mpich", 3), ("openmpi", 4)])
def test_ranks_reach_the_weights_and_metrics_of_one_process(kind, ranks, alone, tmp_path):
    done, every = train(kind, ranks, tmp_path)
    check(every, alone)
    assert done.stdout.count("Epoch 1/2") == len(MODELS)
    assert "different data" not in done.stderr
    assert "every rank gathers" not in done.stderr


def test_ranks_on_another_device_go_through_the_host(device, alone, tmp_path):
    if device.name == "cpu":
        pytest.skip("the other tests run on the CPU")
    settings = {"TINDRA_DEVICE": device.name, "TINDRA_COLLECTIVES": "mpi"}
    check(train("openmpi", 2, tmp_path, ["streamed"], **settings)[1], alone)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_ranks_on_a_card_train_through_nccl(nccl, ranks, alone, tmp_path):
    done, every = train(APART, ranks, tmp_path, **nccl)
    assert "add their arrays through NCCL" in done.stderr
    check(every, alone)


def printed(done, word):
    (line,) = (line for line in done.stdout.splitlines() if line.startswith(word))
    return json.loads(line.removeprefix(word))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return launch(None, 1, *script("keras_run"), folder=tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("openmpi", "kill", "rank 1 with PID"),
        ("mpich", "kill", "rank 1 ended abruptly"),
        ("openmpi", "raise", "failed, so all 2 ranks stop"),
        ("mpich", "raise", "a fault of the user's own"),
    ],
)
def test_a_lost_rank_ends_the_run_and_a_restart_resumes(kind, fault, message, unbroken, tmp_path):
    broken = launch(kind, 2, *script("keras_run", fault), folder=tmp_path, succeeds=False)
    if IN_CLUSTER and fault == "kill":
        message = "task 1: Killed"
    assert message in broken.stdout + broken.stderr
    if (kind, fault) == ("mpich", "kill"):  # As if rank 0 had been stopped in a later backup.
        for name in "latest.weights.h5", "training_metadata.json":
            shutil.copy(tmp_path / "backup" / name, tmp_path / "backup" / f"{name}.bkp")
        (tmp_path / "backup/training_metadata.json").write_text("")
    resumed = launch(kind, 2, *script("keras_run"), folder=tmp_path)
    assert resumed.stdout.startswith("Epoch 3/4")
    assert_allclose(printed(resumed, "weights"), printed(unbroken, "weights"), 1e-4, 1e-6)
    epochs = [line.split(",")[0] for line in (tmp_path / "log.csv").read_text().splitlines()]
    assert epochs == ["epoch", "0", "1", "2", "3"]
    assert len(list((tmp_path / "checkpoints").iterdir())) == 4
    assert not (tmp_path / "backup").exists()


@pytest.mark.parametrize(
    ("fault", "message"), [("kill", "rank 1 with PID"), ("raise", "failed, so all 2 ranks stop")]
)
def test_a_rank_lost_to_nccl_ends_the_run(nccl, fault, message, unbroken, tmp_path):
    broken = launch(APART, 2, *script("keras_run", fault), folder=tmp_path, succeeds=False, **nccl)
    assert message in broken.stdout + broken.stderr
    resumed = launch(APART, 2, *script("keras_run"), folder=tmp_path, **nccl)
    assert resumed.stdout.startswith("Epoch 3/4")
    assert_allclose(printed(resumed, "weights"), printed(unbroken, "weights"), 1e-4, 1e-6)


def test_one_rank_may_stop_the_training_of_all(tmp_path):
    assert printed(launch("mpich", 2, *script("keras_run", "stop"), folder=tmp_path), "steps") == 10


def test_ranks_whose_models_differ_are_refused(tmp_path):
    done = launch("openmpi", 2, *script("keras_run", "differ"), folder=tmp_path, succeeds=False)
    assert (
        "the ranks' models differ: rank 0 has 'Dense with weights of [(3, 5), (5,)]' "
        "where rank 1 has 'Dense with weights of [(3, 6), (6,)]'"
    ) in done.stderr
    assert "Epoch" not in done.stdout


def test_ranks_whose_data_differ_are_refused(tmp_path):
    done = launch("mpich", 2, *script("keras_run", "data"), folder=tmp_path, succeeds=False)
    assert "ValueError: fit or evaluate: the ranks were given different data" in done.stderr


def test_a_model_that_rank_0_alone_saves_is_not_lost(tmp_path):
    program = source(
        """import keras
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
if ranks.rank() == 0: model.save("model.keras")"""
    )
    done = launch("mpich", 2, *program, folder=tmp_path, succeeds=False)
    assert "rank 0 is at the writing of a file, but rank 1 has ended" in done.stderr
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert "model.weights.h5" in archive.namelist()


def test_ranks_with_other_memory_and_generators_follow_rank_0(tmp_path):
    def run(kind, ranks):
        (tmp_path / str(ranks)).mkdir()
        return launch(kind, ranks, *script("unlike_ranks"), folder=tmp_path / str(ranks))

    one, three = run(None, 1), run("mpich", 3)
    assert_allclose(printed(three, "results"), printed(one, "results"), 1e-4, 1e-6)
    assert "so all use rank 0's" in three.stderr
