"""The workloads in plain PyTorch at its best: cuDNN or oneDNN, and the data on the device."""

import gc
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from timing import EngineUnavailableError, Stop
from torch_networks import embedding, network
from workloads import (
    Data,
    Dense,
    Images,
    Recurrent,
    Series,
    Tokens,
    Transformer,
    Workload,
    why_not_in_torch,
)


class Problem(NamedTuple):
    optimizer: Any
    loss: Callable[[Any, Any], Any]  # Of a batch. It also updates the metrics.
    layers: Any
    predict: Callable[[Any], Any]


AUC_THRESHOLDS = 200  # As in Keras.
AUTOCAST_TYPES = {"mixed_bfloat16": torch.bfloat16, "mixed_float16": torch.float16}


def allow_tf32(allowed: bool | None) -> None:
    """None leaves PyTorch's defaults, which allow it in cuDNN and not in matrix products."""
    if allowed is not None:
        torch.backends.cuda.matmul.allow_tf32 = allowed
        torch.backends.cudnn.allow_tf32 = allowed


def _recurrent(workload: Recurrent, device: str, capturable: bool) -> Problem:
    words = embedding(workload.vocabulary, workload.features).to(device)
    cell = getattr(torch.nn, workload.cell)(workload.features, workload.units, device=device)
    head = torch.nn.Linear(workload.units, 1, device=device)
    layers = torch.nn.ModuleList([words, cell, head])
    class_weights = torch.tensor(workload.class_weights, device=device)
    thresholds = torch.linspace(0, 1, AUC_THRESHOLDS, device=device)
    correct = torch.zeros((), device=device)
    above = torch.zeros(2, AUC_THRESHOLDS, device=device)

    def logits_of(x: Any) -> Any:
        _, state = cell(words(x.T))
        return head(state[0][0] if workload.cell == "LSTM" else state[0])[:, 0]

    def loss(x: Any, y: Any) -> Any:
        logits = logits_of(x)
        scores = logits.detach().sigmoid()
        correct.add_(((scores > 0.5) == y).sum())
        weights = None
        if workload.imbalanced:
            labels = y.long()
            above.index_add_(0, labels, (scores[:, None] > thresholds).float())
            weights = class_weights.index_select(0, labels)
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, y, weights)
        return entropy + workload.l2 * words.weight.square().sum() if workload.l2 else entropy

    optimizer = torch.optim.Adam(
        layers.parameters(), workload.learning_rate, eps=1e-7, fused=True, capturable=capturable
    )
    return Problem(optimizer, loss, layers, logits_of)


def _dense(workload: Dense, device: str, capturable: bool) -> Problem:
    model = torch.nn.Sequential()
    for inputs in (workload.features, workload.units):
        model.append(torch.nn.Linear(inputs, workload.units))
        model.append(torch.nn.ReLU())
        model.append(torch.nn.Dropout(workload.dropout))
    model.append(torch.nn.Linear(workload.units, workload.classes)).to(device)
    correct = torch.zeros((), device=device)

    def loss(x: Any, y: Any) -> Any:
        logits = model(x)
        correct.add_((logits.argmax(dim=1) == y).sum())
        return torch.nn.functional.cross_entropy(logits, y.long())

    optimizer = torch.optim.RMSprop(
        model.parameters(), workload.learning_rate, alpha=0.9, eps=1e-7, capturable=capturable
    )
    return Problem(optimizer, loss, model, model)


def _network(
    workload: Images | Tokens | Series, device: str, capturable: bool, compiled: bool
) -> Problem:
    model = network(workload).to(device)
    correct = torch.zeros((), device=device)

    def loss_and_hits(x: Any, y: Any) -> tuple[Any, Any]:
        outputs = model(x)
        if isinstance(workload, Series):
            return torch.nn.functional.mse_loss(outputs, y), None
        entropy = torch.nn.functional.cross_entropy(outputs.flatten(0, -2), y.flatten().long())
        return entropy, (outputs.argmax(dim=1) == y).sum() if isinstance(workload, Images) else None

    # With the loss inside it, the compiler need not store the logits in float32.
    forward = torch.compile(loss_and_hits, dynamic=False) if compiled else loss_and_hits

    def loss(x: Any, y: Any) -> Any:
        value, hits = forward(x, y)
        if hits is not None:
            correct.add_(hits)
        return value

    optimizer = torch.optim.Adam(
        model.parameters(), 1e-4, eps=1e-7, fused=True, capturable=capturable
    )
    return Problem(optimizer, loss, model, model)


class TorchTrainer:
    """Runs each step eagerly, or as one CUDA graph, with or without `torch.compile`.

    So that it can be captured, a step reads nothing on the host, and finds its own batch.
    """

    def __init__(
        self,
        workload: Workload,
        data: Data,
        on_gpu: bool,
        tf32: bool | None,
        as_graph: bool,
        compiled: bool = False,
    ) -> None:
        if reason := why_not_in_torch(workload):
            raise EngineUnavailableError(reason)
        assert not isinstance(workload, Transformer)
        if on_gpu and not torch.cuda.is_available():
            raise EngineUnavailableError("PyTorch finds no GPU")
        device = "cuda" if on_gpu else "cpu"
        allow_tf32(tf32)
        torch.backends.cudnn.benchmark = True
        # A gradient that fades over a long sequence turns subnormal, which stalls a CPU. Tindra's
        # recurrence flushes such values too. Threads inherit this, so it comes before any starts.
        torch.set_flush_denormal(True)
        torch.manual_seed(0)
        self.version = str(torch.__version__)
        if on_gpu:
            self.version += f", cuDNN {torch.backends.cudnn.version()}"
        self.note = ""
        self.loss = float("nan")
        if isinstance(workload, Recurrent):
            problem = _recurrent(workload, device, as_graph)
            if workload.is_padded:
                self.note = "ignores the mask, as packed sequences leave its fastest path"
        elif isinstance(workload, Dense):
            problem = _dense(workload, device, as_graph)
        else:
            problem = _network(workload, device, as_graph, compiled)
        self._optimizer, self._loss_of, self._layers, self._predict = problem
        narrow = AUTOCAST_TYPES.get(getattr(workload, "policy", "float32"))
        self._autocast = partial(torch.autocast, device, narrow, enabled=narrow is not None)
        # Keras scales a float16 loss too. With a fused optimizer, this reads nothing on the host.
        self._scaler = torch.amp.GradScaler(device, 2.0**15, enabled=narrow == torch.float16)
        self._x, self._y = (torch.from_numpy(array).to(device) for array in data)
        self._order = torch.arange(len(self._x), device=device).view(-1, workload.batch)
        self._position = torch.zeros(1, dtype=torch.int64, device=device)
        self._total_loss = torch.zeros((), device=device)
        self._graph = self._capture() if as_graph else None

    def _step(self) -> None:
        rows = self._order.index_select(0, self._position)[0]
        self._position.add_(1)
        self._optimizer.zero_grad()
        with self._autocast():
            loss = self._loss_of(self._x.index_select(0, rows), self._y.index_select(0, rows))
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._total_loss.add_(loss.detach())

    def _capture(self) -> Any:
        # Libraries and the optimizer set themselves up in the first steps, which a graph cannot.
        # Some do so for each stream, so the capture uses the same one.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._position.zero_()
                self._step()
        torch.cuda.current_stream().wait_stream(side)
        self._optimizer.zero_grad()
        gc.collect()  # An earlier workload's graph would spoil the capture if it died during it.
        self._forget_peak()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            self._step()
        return graph

    def _forget_peak(self) -> None:
        """The workspaces that cuDNN tries out in the first step are no part of a later one."""
        if self._x.is_cuda:
            torch.cuda.reset_peak_memory_stats()

    def train(self, steps: int, stop: Stop) -> list[float]:
        if self._graph is None:
            self._forget_peak()
        step = self._step if self._graph is None else self._graph.replay
        order = self._order[:steps]
        ends: list[float] = []
        while not (ends and stop(ends)):
            order.copy_(torch.randperm(order.numel(), device=order.device).view_as(order))
            self._position.zero_()
            self._total_loss.zero_()
            for _ in range(steps):
                step()
            self.loss = self._total_loss.item() / steps
            ends.append(time.monotonic())
        return ends

    def predictor(self) -> Callable[[Any], Any]:
        """From NumPy's rows to their outputs. The model trains no more."""
        self._layers.eval()

        def predict(rows: Any) -> Any:
            with torch.inference_mode():
                return self._predict(torch.from_numpy(rows)).numpy()

        return predict

    def peak_bytes(self) -> int | None:
        return int(torch.cuda.max_memory_allocated()) if self._x.is_cuda else None
