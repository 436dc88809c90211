"""The workloads in plain PyTorch at its best: cuDNN, data on the GPU, and each step one graph."""

import time
from collections.abc import Callable
from typing import Any

import torch

from timing import EngineUnavailableError, Stop
from workloads import BATCH, Data, Dense, Recurrent, Workload

# An optimizer, and a function from a batch to its loss that also updates the metrics.
Problem = tuple[Any, Callable[[Any, Any], Any]]

AUC_THRESHOLDS = 200  # As in Keras.


def use_full_precision() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False


def _recurrent(workload: Recurrent) -> Problem:
    embedding = torch.nn.Embedding(workload.vocabulary, workload.features)
    torch.nn.init.uniform_(embedding.weight, -0.05, 0.05)
    cell = getattr(torch.nn, workload.cell)(workload.features, workload.units)
    head = torch.nn.Linear(workload.units, 1)
    layers = torch.nn.ModuleList([embedding, cell, head]).cuda()
    class_weights = torch.tensor(workload.class_weights).cuda()
    thresholds = torch.linspace(0, 1, AUC_THRESHOLDS).cuda()
    correct = torch.zeros(()).cuda()
    above = torch.zeros(2, AUC_THRESHOLDS).cuda()

    def loss(x: Any, y: Any) -> Any:
        _, state = cell(embedding(x.T))
        logits = head(state[0][0] if workload.cell == "LSTM" else state[0])[:, 0]
        labels = y.long()
        with torch.no_grad():
            scores = logits.sigmoid()
            correct.add_(((scores > 0.5) == labels).sum())
            above.index_add_(0, labels, (scores[:, None] > thresholds).float())
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, y, class_weights[labels]
        )
        return entropy + workload.l2 * embedding.weight.square().sum()

    optimizer = torch.optim.Adam(
        layers.parameters(), workload.learning_rate, eps=1e-7, fused=True, capturable=True
    )
    return optimizer, loss


def _dense(workload: Dense) -> Problem:
    model = torch.nn.Sequential()
    for inputs in (workload.features, workload.units):
        model.append(torch.nn.Linear(inputs, workload.units))
        model.append(torch.nn.ReLU())
        model.append(torch.nn.Dropout(workload.dropout))
    model.append(torch.nn.Linear(workload.units, workload.classes)).cuda()
    correct = torch.zeros(()).cuda()

    def loss(x: Any, y: Any) -> Any:
        logits = model(x)
        correct.add_((logits.argmax(dim=1) == y).sum())
        return torch.nn.functional.cross_entropy(logits, y.long())

    optimizer = torch.optim.RMSprop(
        model.parameters(), workload.learning_rate, alpha=0.9, eps=1e-7, capturable=True
    )
    return optimizer, loss


class TorchGraphTrainer:
    def __init__(self, workload: Workload, data: Data) -> None:
        if not torch.cuda.is_available():
            raise EngineUnavailableError("PyTorch finds no GPU")
        use_full_precision()
        torch.manual_seed(0)
        self.version = f"{torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
        self.note = ""
        self.loss = float("nan")
        if isinstance(workload, Recurrent):
            self._optimizer, self._loss_of = _recurrent(workload)
            if workload.is_padded:
                self.note = "ignores the mask, as a graph cannot hold packed sequences"
        else:
            self._optimizer, self._loss_of = _dense(workload)
        self._x, self._y = (torch.from_numpy(array).cuda() for array in data)
        self._order = torch.arange(workload.batches * BATCH).cuda().view(-1, BATCH)
        self._position = torch.zeros(1, dtype=torch.int64).cuda()
        self._total_loss = torch.zeros(()).cuda()
        self._graph = self._capture()

    def _step(self) -> None:
        rows = self._order.index_select(0, self._position)[0]
        self._position.add_(1)
        self._optimizer.zero_grad()
        loss = self._loss_of(self._x.index_select(0, rows), self._y.index_select(0, rows))
        loss.backward()
        self._optimizer.step()
        self._total_loss.add_(loss.detach())

    def _capture(self) -> Any:
        # Libraries and the optimizer set themselves up in the first steps, which a graph cannot.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._step()
        torch.cuda.current_stream().wait_stream(side)
        self._optimizer.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._step()
        return graph

    def train(self, steps: int, stop: Stop) -> list[float]:
        ends: list[float] = []
        while not (ends and stop(ends)):
            shuffled = torch.randperm(steps * BATCH, device=self._order.device)
            self._order[:steps] = shuffled.view(steps, BATCH)
            self._position.zero_()
            self._total_loss.zero_()
            for _ in range(steps):
                self._graph.replay()
            self.loss = self._total_loss.item() / steps
            ends.append(time.monotonic())
        return ends

    def peak_bytes(self) -> int | None:
        return int(torch.cuda.max_memory_reserved())
