"""One pass over the data, with the batch hooks of the callbacks."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.callbacks import BackupAndRestore, CallbackList, ModelCheckpoint, ProgbarLogger
from keras.src.utils.python_utils import is_default

from keras_tindra.src import ranks
from keras_tindra.src.batches import Batches, StreamedBatches
from keras_tindra.src.harmless import are_harmless
from keras_tindra.src.steps import MetricStep, Step
from keras_tindra.src.turns import turns
from tindra import Array

_SECONDS_PER_REDRAW = 0.05
_METHODS = {"train": "fit", "test": "evaluate", "predict": "predict"}

# Predictions stay on the device until there are this many, because each read waits for it.
_HELD_BYTES = 32 << 20
_HELD_BATCHES = 64


def _needs_every_batch(callback: Any, mode: str) -> bool:
    kind = type(callback)
    if kind is ProgbarLogger:
        return False
    if kind in (ModelCheckpoint, BackupAndRestore) and callback.save_freq == "epoch":
        return False
    hooks = [f"on_{mode}_batch_begin", f"on_{mode}_batch_end"]
    if mode == "train":
        hooks += ["on_batch_begin", "on_batch_end"]
    return not all(is_default(getattr(callback, hook, None)) for hook in hooks)


def may_change_data(callbacks: CallbackList) -> bool:
    return ranks.on_any("fit or evaluate", not are_harmless(callbacks))


class _BatchHooks:
    """The batch hooks for one of "train", "test" and "predict", and who listens to them."""

    def __init__(self, callbacks: CallbackList, mode: str) -> None:
        self.begin = getattr(callbacks, f"on_{mode}_batch_begin")
        self.end = getattr(callbacks, f"on_{mode}_batch_end")
        watched = type(callbacks) is not CallbackList or any(
            _needs_every_batch(callback, mode) for callback in callbacks.callbacks
        )
        self.watched = ranks.on_any(_METHODS[mode], watched)
        bar = getattr(callbacks, "_progbar", None)
        self._has_bar = bar and bar.verbose == 1 and not (mode == "test" and bar._called_in_fit)
        self._drawn_at = perf_counter()

    def stops(self, is_asked: bool) -> bool:
        """Ranks stop together. Unless watched, each pauses at steps of its own, so none may."""
        if not ranks.has_ranks():
            return is_asked
        return self.watched and ranks.on_any("the end of a batch", is_asked)

    def bar_is_due(self) -> bool:
        if not self._has_bar or perf_counter() - self._drawn_at < _SECONDS_PER_REDRAW:
            return False
        self._drawn_at = perf_counter()
        return True


def run_epoch(
    step: MetricStep,
    batches: Batches,
    callbacks: CallbackList,
    mode: str,
    steps_per_execution: int,
    stopped: Callable[[], bool],
) -> dict[str, Any]:
    """Trains or tests, and returns the logs. Reading them raises any error that a step met."""
    hooks = _BatchHooks(callbacks, mode)
    was_stopped = ranks.on_any(_METHODS[mode], stopped())
    size = steps_per_execution if hooks.watched or was_stopped else None
    steps, last, outcome = batches.steps, 0, None
    for first, last, run in batches.calls(step, size):
        if hooks.watched:
            hooks.begin(first)
            step.refresh()
        outcome = run(hooks.watched)
        if hooks.watched or (last + 1 != steps and hooks.bar_is_due()):
            batches.prefetch()
            # Keras numbers a short last call as if it were whole.
            hooks.end(first + size - 1 if size else last, step.read(outcome))
        if hooks.stops(stopped()) or (was_stopped and not hooks.watched):
            break
    if outcome is None:
        return {}
    logs = step.read_metrics() if outcome.are_metrics else step.read(outcome)
    if steps is None and not hooks.watched:
        hooks.end(last, logs)  # The progress bar learns the length of an epoch from this.
    return logs


def read_outputs(outputs: Any) -> Any:
    return tree.map_structure(lambda x: x.numpy() if isinstance(x, Array) else x, outputs)


def _joined(batches: list[Any]) -> Any:
    def join(*parts: Any) -> Any:
        return None if parts[0] is None else np.concatenate([np.atleast_1d(x) for x in parts])

    return tree.map_structure(join, *batches)


def run_predictions(
    step: Step,
    batches: StreamedBatches,
    callbacks: CallbackList,
    steps_per_execution: int,
    stopped: Callable[[], bool],
) -> Any:
    """The outputs of all batches, as NumPy arrays."""
    hooks = _BatchHooks(callbacks, "predict")
    steps = batches.steps
    done: list[Any] = []
    held: list[Any] = []
    held_bytes = 0
    for first, group in batches.groups(steps_per_execution if hooks.watched else 1):
        if hooks.watched:
            hooks.begin(first)
        with turns:
            ranks.compare_data("predict", group)
            if hooks.watched:
                step.refresh()
            outputs = [step(batch) for batch in group]
        held += outputs
        arrays = [x for x in tree.flatten(outputs) if isinstance(x, Array)]
        held_bytes += sum(x.size * x.dtype.itemsize for x in arrays)
        if hooks.watched or held_bytes > _HELD_BYTES or len(held) >= _HELD_BATCHES:
            batches.prefetch()
            done += read_outputs(held)
            held, held_bytes = [], 0
        if hooks.watched:
            hooks.end(first + steps_per_execution - 1, {"outputs": _joined(done[first:])})
        elif steps is None or hooks.bar_is_due():
            hooks.end(first)
        if hooks.stops(stopped()):
            break
    done += read_outputs(held)
    if not done:
        raise ValueError("The data holds no batches")
    return _joined(done)
