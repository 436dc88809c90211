"""What is trained: each workload's sizes, and synthetic data of its shapes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Data = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Recurrent:
    """Embedding, a recurrent layer and one sigmoid, with Adam and accuracy."""

    cell: Literal["LSTM", "GRU", "peephole"]
    shortest: int
    length: int = 2384
    vocabulary: int = 23472
    features: int = 32
    units: int = 100
    recurrent_dropout: float = 0.0
    l2: float = 0.01
    learning_rate: float = 1e-4
    positive_share: float = 0.25
    masked: bool = True
    policy: str = "float32"
    imbalanced: bool = True  # Whether it trains with class weights and tracks AUC.
    batch: int = 128
    batches: int = 11872 // 128

    @property
    def is_padded(self) -> bool:
        return self.shortest < self.length

    @property
    def class_weights(self) -> tuple[float, float]:
        return 0.5 / (1 - self.positive_share), 0.5 / self.positive_share

    def data(self) -> Data:
        rng = np.random.default_rng(0)
        rows = self.batches * self.batch
        ids = rng.integers(1, self.vocabulary, (rows, self.length), dtype=np.int32)
        lengths = rng.integers(self.shortest, self.length, rows, endpoint=True)
        for row, length in zip(ids, lengths, strict=True):
            row[: self.length - length] = 0
        return ids, (rng.random(rows) < self.positive_share).astype(np.float32)


@dataclass(frozen=True)
class Dense:
    """Two hidden layers with dropout on rows shaped like MNIST's, with RMSprop and accuracy."""

    features: int = 784
    units: int = 512
    classes: int = 10
    dropout: float = 0.2
    learning_rate: float = 1e-3
    batch: int = 128
    batches: int = 60000 // 128

    def data(self) -> Data:
        rng = np.random.default_rng(0)
        x = rng.random((self.batches * self.batch, self.features), dtype=np.float32)
        # Labels that can be learnt. On noise the units die, and their updates turn subnormal.
        return x, x[:, : self.classes].argmax(axis=1).astype(np.int32)


@dataclass(frozen=True)
class Images:
    """A convolutional classifier, with Adam and accuracy."""

    network: Literal["convnet", "resnet50", "mobilenet", "vit"]
    shape: tuple[int, int, int]
    classes: int
    batch: int
    batches: int
    policy: str = "float32"

    def data(self) -> Data:
        rng = np.random.default_rng(0)
        x = rng.random((self.batches * self.batch, *self.shape), dtype=np.float32)
        return x, x.reshape(len(x), -1)[:, : self.classes].argmax(axis=1).astype(np.int32)


@dataclass(frozen=True)
class Transformer:
    """An encoder that classifies texts, with Adam and accuracy."""

    layers: int = 4
    width: int = 256
    heads: int = 4
    length: int = 256
    vocabulary: int = 20000
    classes: int = 2
    batch: int = 32
    batches: int = 25000 // 32
    policy: str = "float32"

    def data(self) -> Data:
        rows = self.batches * self.batch
        ids = np.random.default_rng(0).integers(0, self.vocabulary, (rows, self.length), np.int32)
        return ids, ids[:, 0] % self.classes


@dataclass(frozen=True)
class Tokens:
    """A loss at every token, with Adam: a causal language model, or a BiLSTM that tags words."""

    network: Literal["gpt", "tagger"]
    length: int
    vocabulary: int
    classes: int
    batch: int
    batches: int
    policy: str = "float32"

    def data(self) -> Data:
        shape = self.batches * self.batch, self.length
        ids = np.random.default_rng(0).integers(0, self.vocabulary, shape, np.int32)
        return ids, ids % self.classes


@dataclass(frozen=True)
class Series:
    """Regression on sequences of vectors or of frames, with Adam."""

    network: Literal["forecast", "normcell", "convlstm"]
    shape: tuple[int, ...]
    units: int
    batch: int
    batches: int
    policy: str = "float32"

    def data(self) -> Data:
        x = np.random.default_rng(0).random((self.batches * self.batch, *self.shape), np.float32)
        return x, x[..., :1] if self.network == "convlstm" else x[:, -1, :1]


Workload = Recurrent | Dense | Images | Transformer | Tokens | Series


def is_transformer(workload: Workload) -> bool:
    return isinstance(workload, Transformer) or getattr(workload, "network", "") in ("vit", "gpt")


def why_not_in_torch(workload: Workload) -> str | None:
    """Why it has no form in plain PyTorch, if it has none."""
    network = getattr(workload, "network", "")
    if isinstance(workload, Transformer) or network in ("convnet", "normcell", "convlstm"):
        return "it is written only in Keras"
    if isinstance(workload, Recurrent) and workload.cell == "peephole":
        return "torch.nn.LSTM has no peepholes"
    if isinstance(workload, Recurrent) and workload.recurrent_dropout:
        return "torch.nn.LSTM has no recurrent dropout"
    return None


def _sized(batch: int, length: int, features: int, units: int) -> Recurrent:
    """A bare LSTM, with nothing around it that cuDNN lacks."""
    return Recurrent(
        "LSTM",
        shortest=length,
        length=length,
        vocabulary=20000,
        features=features,
        units=units,
        l2=0.0,
        positive_share=0.5,
        masked=False,
        imbalanced=False,
        batch=batch,
        batches=25000 // batch,
    )


_LSTM = Recurrent("LSTM", shortest=298)

# Each changes one thing in the baseline, and is reported relative to it.
BASELINE = "lstm"
VARIANTS = {
    "lstm-dropout": replace(_LSTM, recurrent_dropout=0.2),
    "lstm-peephole": replace(_LSTM, cell="peephole"),
    "lstm-long": replace(
        _LSTM, shortest=10 * _LSTM.shortest, length=10 * _LSTM.length, batches=_LSTM.batches // 10
    ),
}

_RESNET = Images("resnet50", (224, 224, 3), 1000, batch=32, batches=64)

NETWORKS: dict[str, Workload] = {
    "convnet": Images("convnet", (28, 28, 1), 10, batch=128, batches=60000 // 128),
    "resnet50": _RESNET,
    "resnet50-bf16": replace(_RESNET, policy="mixed_bfloat16"),
    "transformer": Transformer(),
    "transformer-bf16": Transformer(policy="mixed_bfloat16"),
}

_PHOTO = 224, 224, 3
_ORDINARY: dict[str, Images | Tokens | Series] = {
    "resnet50-64": Images("resnet50", _PHOTO, 100, batch=64, batches=16),
    "mobilenet": Images("mobilenet", _PHOTO, 100, batch=64, batches=16),
    "vit": Images("vit", _PHOTO, 100, batch=64, batches=16),
    "gpt": Tokens("gpt", 1024, 50304, classes=50304, batch=8, batches=64),
    "tagger": Tokens("tagger", 80, 30000, classes=17, batch=256, batches=64),
    "forecast": Series("forecast", (365, 32), units=192, batch=1024, batches=12),
    "normcell": Series("normcell", (300, 32), units=128, batch=64, batches=64),
    "convlstm": Series("convlstm", (19, 64, 64, 1), units=48, batch=8, batches=32),
}

# Networks that users commonly bring.
ORDINARY: dict[str, Workload] = {
    **_ORDINARY,
    **{
        f"{name}-bf16": replace(_ORDINARY[name], policy="mixed_bfloat16")
        for name in ("resnet50-64", "vit", "gpt")
    },
    **{
        f"{name}-f16": replace(_ORDINARY[name], policy="mixed_float16")
        for name in ("tagger", "forecast")
    },
    "lstm-256-f16": replace(_sized(64, 256, 256, 256), policy="mixed_float16"),
    "lstm-512-f16": replace(_sized(64, 256, 512, 512), policy="mixed_float16"),
    "lstm-1024-f16": replace(_sized(64, 128, 1024, 1024), policy="mixed_float16"),
}

WORKLOADS: dict[str, Workload] = {
    BASELINE: _LSTM,
    "lstm-full": replace(_LSTM, shortest=_LSTM.length),
    "gru": replace(_LSTM, cell="GRU"),
    "lstm-64": _sized(32, 200, 128, 64),
    "lstm-128": _sized(32, 200, 128, 128),
    "lstm-256": _sized(64, 256, 256, 256),
    "lstm-512": _sized(64, 256, 512, 512),
    "lstm-1024": _sized(64, 128, 1024, 1024),
    "mlp": Dense(),
    **VARIANTS,
    **NETWORKS,
    **ORDINARY,
}
