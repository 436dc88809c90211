"""What is trained: each workload's sizes, and synthetic data of its shapes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Data = tuple[NDArray[Any], NDArray[Any]]

BATCH = 128


@dataclass(frozen=True)
class Recurrent:
    """Embedding, a recurrent layer and one sigmoid, with Adam, class weights, accuracy and AUC."""

    cell: Literal["LSTM", "GRU"]
    shortest: int
    length: int = 2384
    vocabulary: int = 23472
    features: int = 32
    units: int = 100
    l2: float = 0.01
    learning_rate: float = 1e-4
    positive_share: float = 0.25
    batches: int = 11872 // BATCH

    @property
    def is_padded(self) -> bool:
        return self.shortest < self.length

    @property
    def class_weights(self) -> tuple[float, float]:
        return 0.5 / (1 - self.positive_share), 0.5 / self.positive_share

    def data(self) -> Data:
        rng = np.random.default_rng(0)
        rows = self.batches * BATCH
        ids = rng.integers(1, self.vocabulary, (rows, self.length), dtype=np.int32)
        lengths = rng.integers(self.shortest, self.length, rows, endpoint=True)
        ids[np.arange(self.length) < self.length - lengths[:, None]] = 0
        return ids, (rng.random(rows) < self.positive_share).astype(np.float32)


@dataclass(frozen=True)
class Dense:
    """Two hidden layers with dropout on rows shaped like MNIST's, with RMSprop and accuracy."""

    features: int = 784
    units: int = 512
    classes: int = 10
    dropout: float = 0.2
    learning_rate: float = 1e-3
    batches: int = 60000 // BATCH

    def data(self) -> Data:
        rng = np.random.default_rng(0)
        x = rng.random((self.batches * BATCH, self.features), dtype=np.float32)
        # Labels that can be learnt. On noise the units die, and their updates turn subnormal.
        return x, x[:, : self.classes].argmax(axis=1).astype(np.int32)


Workload = Recurrent | Dense

WORKLOADS: dict[str, Workload] = {
    "lstm": Recurrent("LSTM", shortest=298),
    "lstm-full": Recurrent("LSTM", shortest=2384),
    "gru": Recurrent("GRU", shortest=298),
    "mlp": Dense(),
}
