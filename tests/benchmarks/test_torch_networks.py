"""The plain PyTorch forms against the Keras ones. They need PyTorch, as the peers' Python has."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from workloads import WORKLOADS, Images, Recurrent, Tokens

torch = pytest.importorskip("torch")

NETWORKS = ["resnet50-64", "mobilenet", "vit", "gpt", "tagger", "forecast"]


def tiny(name: str) -> Any:
    workload = replace(WORKLOADS[name], batch=2, batches=2)
    if isinstance(workload, Images):
        return replace(workload, shape=(64, 64, 3))
    if isinstance(workload, Tokens):
        return replace(workload, length=5, vocabulary=50, classes=7)
    if isinstance(workload, Recurrent):
        return replace(workload, shortest=5, length=5, vocabulary=50)
    return replace(workload, shape=(5, 32))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_weights_and_the_outputs_have_the_sizes_of_those_in_keras(name: str) -> None:
    import keras_networks
    import torch_networks

    workload = WORKLOADS[name]
    theirs, ours = keras_networks.network(workload), torch_networks.network(workload)
    expected = sum(math.prod(weight.shape) for weight in theirs.trainable_weights)
    if name == "resnet50-64":
        biases = [layer.bias for layer in theirs.layers if hasattr(layer, "filters")]
        expected -= sum(bias.shape[0] for bias in biases)
    counts = [weight.numel() for path, weight in ours.named_parameters() if "bias_hh" not in path]
    assert sum(counts) == expected

    x, _ = replace(workload, batch=1, batches=1).data()
    outputs = ours.to("meta")(torch.from_numpy(x).to("meta"))
    assert outputs.shape[1:] == theirs.output_shape[1:]


@pytest.mark.parametrize("name", [*NETWORKS, "vit-bf16", "tagger-f16", "lstm-256-f16", "lstm"])
def test_the_loss_falls(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    from torch_trainer import TorchTrainer

    # On most CPUs oneDNN has no float16 LSTM.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", not name.endswith("-f16"))
    workload = tiny(name)
    trainer = TorchTrainer(workload, workload.data(), on_gpu=False, tf32=None, as_graph=False)
    trainer.train(1, lambda _: True)
    first = trainer.loss
    trainer.train(1, lambda ends: len(ends) == 4)
    assert trainer.loss < first


@pytest.mark.parametrize("name", ["vit", "gpt-bf16"])
def test_a_transformer_compiles_as_one_graph(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    from torch_trainer import TorchTrainer

    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend="eager"))
    workload, losses = tiny(name), []
    for compiled in False, True:
        trainer = TorchTrainer(workload, workload.data(), False, None, False, compiled)
        trainer.train(2, lambda _: True)
        losses.append(trainer.loss)
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
