"""A model's train, test and predict steps as compiled programs."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from keras.src import tree
from keras.src.backend import config
from keras.src.random.seed_generator import global_seed_generator

import tindra
from keras_tindra.src import labels, ranks, tf_package
from keras_tindra.src.advice import in_keras_terms
from keras_tindra.src.feed import Cursor
from keras_tindra.src.logs import Logs
from keras_tindra.src.python_values import PythonValues
from keras_tindra.src.tensors import Variable
from keras_tindra.src.wrapping import holding

_GEOMETRIC = {
    f"Random{kind}" for kind in ("Crop", "Perspective", "Rotation", "Shear", "Translation", "Zoom")
}
_FALLBACK = "The model's step cannot be compiled, so it runs eagerly, which is much slower. "


def _can_be_traced(layer: Any) -> bool:
    """Keras rules out these image layers too, but here they read no values."""
    kind = type(layer)
    is_geometric = kind.__module__.startswith("keras.") and kind.__name__ in _GEOMETRIC
    return layer.supports_jit or is_geometric


def runs_eagerly(model: Any) -> bool:
    return bool(model.run_eagerly) or not all(map(_can_be_traced, model._flatten_layers()))


def may_read_values(model: Any) -> bool:
    """Other backends let a model that has `jit_compile=False` read them too.

    TensorFlow's graphs can branch on values and take shapes from them, so its programs may as well.
    """
    return runs_eagerly(model) or not model.jit_compile or tf_package.is_used_by_program()


def baked_settings(model: Any, training: bool) -> list[Any]:
    """The Python-side state that a trace depends on and that users change between calls."""
    settings = [model.run_eagerly, model.jit_compile, config.floatx(), config.epsilon()]
    layers, seen = [model], {id(model)}
    for layer in layers:  # Every prediction comes here, and Keras's own walk is slow.
        settings += [layer, layer.trainable, layer.supports_jit]
        for variable in layer._trainable_variables + layer._non_trainable_variables:
            settings += [variable.cell, variable.trainable]
        for inner in layer._layers:
            if id(inner) not in seen:
                seen.add(id(inner))
                layers.append(inner)
    if training:
        settings += _optimizer_settings(model.optimizer)
    return settings


def _optimizer_settings(optimizer: Any) -> list[Any]:
    rate = getattr(optimizer, "_learning_rate", None)
    settings = [optimizer, rate.cell if isinstance(rate, Variable) else rate]
    for name, value in vars(optimizer).items():
        if name[0] != "_" and (value is None or type(value) in (bool, int, float)):
            settings.append(value)
    for inner in _inner_optimizers(optimizer):
        settings += _optimizer_settings(inner)
    return settings


def _inner_optimizers(optimizer: Any) -> list[Any]:
    """Those that a LossScaleOptimizer or a MultiOptimizer wraps."""
    inner = getattr(optimizer, "inner_optimizer", None)
    return list(getattr(optimizer, "_inner_optimizers", [])) if inner is None else [inner]


class Outcome(NamedTuple):
    """What a train or test step returned."""

    logs: Logs | None  # None if no one asked for them and the metrics can give them instead.
    are_metrics: bool  # Whether they have the names of the model's metrics.


class _Mode:
    """Whether a step's programs run eagerly, or are to once one of them cannot be traced."""

    def __init__(self, model: Any) -> None:
        self.eager = runs_eagerly(model)
        self.may_become_eager = may_read_values(model)


class _Program:
    """A function, compiled as long as `mode` allows."""

    def __init__(self, function: Callable[..., Any], mode: _Mode) -> None:
        @functools.wraps(function)
        def traced(*arguments: Any) -> Any:
            try:
                with in_keras_terms():
                    return function(*arguments)
            except Exception:
                mode.eager = mode.may_become_eager  # A real fault shows again in an eager run.
                raise

        self._function, self._compiled, self._mode = function, tindra.jit(traced), mode

    def __call__(self, *arguments: Any) -> Any:
        return self.repeat(1, *arguments)

    def repeat(self, count: int, *arguments: Any) -> Any:
        cause = None
        if not self._mode.eager:
            try:
                return self._compiled.repeat(count, *arguments)
            except Exception as error:
                if not self._mode.eager:
                    raise
                cause = f"The cause is this {type(error).__name__}: {error}"
        try:
            for _ in range(count):
                result = self._function(*arguments)
        except Exception:
            if cause:  # Tracing was not at fault, so the next call tries it again.
                self._mode.eager = False
            raise
        if cause:
            warnings.warn(_FALLBACK + cause, stacklevel=2)
        return result


class Step:
    """One of the model's `*_step` methods, compiled unless the model must run eagerly."""

    def __init__(self, model: Any, function: Callable[[Any], Any], settings: list[Any]) -> None:
        self._settings = settings
        self._unseeded: Any = None  # The generator that a trace drew from for want of a seed.
        global_seed_generator()  # It has a variable, which must be older than any trace.
        self._model = model
        self._function = function
        self._mode = _Mode(model)
        self._python_values = PythonValues()
        self._has_run_eagerly = False
        self._make_programs()

    def __call__(self, batch: Any) -> Any:
        return self._on_batch(batch)

    def is_current(self, settings: list[Any]) -> bool:
        """Whether its traces hold. Each thread and each `set_random_seed` has a new generator."""
        return settings == self._settings and self._unseeded in (None, global_seed_generator())

    def refresh(self) -> Self:
        """Drops its traces if an attribute that they read, such as a dropout rate, has changed."""
        if self._python_values.forget_if_changed():
            self._make_programs()
        return self

    def _make_programs(self) -> None:
        self._on_batch = self._compile(self._call)

    def _compile(self, function: Callable[..., Any]) -> _Program:
        return _Program(function, self._mode)

    def _call(self, batch: Any) -> Any:
        with holding(labels.ignored_in_step, set()):
            return self._call_eagerly(batch) if self._mode.eager else self._trace(batch)

    def _share_of(self, batch: Any) -> Any:
        return ranks.split(batch)

    def _trace(self, batch: Any) -> Any:
        generator = global_seed_generator()

        def draw(*args: Any, **kwargs: Any) -> Any:
            self._unseeded = generator
            return type(generator).next(generator, *args, **kwargs)

        try:
            generator.next = draw
            with self._python_values.recording():
                return self._function(self._share_of(batch))
        finally:
            vars(generator).pop("next", None)
            self._model._clear_losses()  # They have no value outside the trace.

    def _call_eagerly(self, batch: Any) -> Any:
        """Computes all that the step assigned at once, and takes it back if the step fails."""
        if ranks.has_ranks() and not self._has_run_eagerly:
            self._has_run_eagerly = True
            ranks.begin_eager_steps(self._model)
        optimizer = getattr(self._model, "optimizer", None)
        variables = [*self._model.variables, *self._model.metrics_variables]
        cells = [variable.cell for variable in variables + getattr(optimizer, "variables", [])]
        before = [cell.value for cell in cells]
        try:
            with in_keras_terms():
                result = self._function(batch)
            arrays = [x for x in tree.flatten(result) if isinstance(x, tindra.Array)]
            tindra.evaluate(*arrays, *[cell.value for cell in cells])
            tindra.current_device().synchronize()
        except BaseException:
            for cell, value in zip(cells, before, strict=True):
                cell.assign(value)
            raise
        return result


class MetricStep(Step):
    """A train or test step, and the programs that reset and read the metrics that it updates."""

    def __init__(self, model: Any, function: Callable[[Any], Any], settings: list[Any]) -> None:
        super().__init__(model, function, settings)
        # A user's own reset may do things that a trace would do only once.
        plain = _resets_are_keras_own(model)
        self.reset_metrics = self._compile(model.reset_metrics) if plain else model.reset_metrics
        # A cursor lasts as long as a program that reads it.
        self._cursors: WeakValueDictionary[Hashable, Cursor] = WeakValueDictionary()

    def __call__(self, batch: Any, with_logs: bool = True) -> Outcome:
        outcome: Outcome = self._on_batch(batch, with_logs)
        return outcome

    def cursor(self, signature: Hashable, shuffled: bool) -> Cursor:
        """The same cursor for data of the same signature, so that its programs serve again."""
        cursor = self._cursors.get(signature)
        if cursor is None:
            cursor = self._cursors[signature] = Cursor(shuffled)
        return cursor

    def repeat(self, count: int, cursor: Cursor, data: Any, rows: int, with_logs: bool) -> Outcome:
        """Queues `count` steps, each on the next `rows` rows of `data`."""
        outcome: Outcome = self._on_feed.repeat(count, cursor, data, rows, with_logs)
        return outcome

    def read_metrics(self) -> dict[str, Any]:
        logs: Logs = self._metrics()
        return logs.read()

    def read(self, outcome: Outcome) -> dict[str, Any]:
        """The logs of the latest step."""
        return self.read_metrics() if outcome.logs is None else outcome.logs.read()

    def _make_programs(self) -> None:
        self._on_batch = self._compile(self._run_batch)
        self._on_feed = self._compile(self._run_feed)
        self._metrics = self._compile(self._pack_metrics)

    def _pack_metrics(self) -> Logs:
        with contextlib.nullcontext() if self._mode.eager else self._python_values.recording():
            return Logs.pack(self._model.get_metrics_result())

    def _run_feed(self, cursor: Cursor, data: Any, rows: int, with_logs: bool) -> Outcome:
        return self._run_batch(cursor.batch_of(data, rows), with_logs)

    def _run_batch(self, batch: Any, with_logs: bool) -> Outcome:
        if _is_empty(batch):  # Its means are NaN, which would stay in the model for good.
            return Outcome(None, are_metrics=True)
        logs = self._call(batch) or {}
        if not isinstance(logs, Mapping):
            raise TypeError(f"The step returned {type(logs).__name__}, expected a dict of logs")
        are_metrics = logs.keys() == self._model.get_metrics_result().keys()
        # Leaving out the logs spares each step the results of its metrics, such as an AUC.
        return Outcome(Logs.pack(logs) if with_logs or not are_metrics else None, are_metrics)


def _is_empty(batch: Any) -> bool:
    return {x.shape[:1] for x in tree.flatten(batch) if x is not None} == {(0,)}


def _resets_are_keras_own(model: Any) -> bool:
    resets, metrics = [model.reset_metrics], list(model.metrics)
    while metrics:
        metric = metrics.pop()
        resets.append(metric.reset_state)
        metrics += getattr(metric, "metrics", [])
    return all(str(getattr(reset, "__module__", "")).startswith("keras.") for reset in resets)
