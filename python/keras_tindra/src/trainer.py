"""`fit`, `evaluate`, `predict` and their single-batch forms.

A step is ordinary code that assigns variables. `tindra.jit` follows those assignments and makes
them in place, so no state is passed around and callbacks always see current values.
"""

import warnings
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend import config
from keras.src.backend.common import KerasTensor, StatelessScope
from keras.src.callbacks import CallbackList
from keras.src.trainers.data_adapters import data_adapter_utils
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight
from keras.src.trainers.trainer import BaseTrainer
from keras.src.utils.traceback_utils import filter_traceback

import tindra
from keras_tindra.src import (
    attention_layers,
    downloads,
    generation,
    labels,
    layer,
    metrics,
    rank_files,
    ranks,
    saving,
    without_tensorflow,
)
from keras_tindra.src.adapters import Wide, make_iterator, rows_of, split_rows
from keras_tindra.src.advice import explaining_indices
from keras_tindra.src.batches import Batches, StreamedBatches, open_batches, to_tensors
from keras_tindra.src.gradients import variable_grad
from keras_tindra.src.host_data import rounds_to_other_integers
from keras_tindra.src.loops import may_change_data, read_outputs, run_epoch, run_predictions
from keras_tindra.src.steps import MetricStep, Step, baked_settings, may_read_values
from keras_tindra.src.symbolic import compute_output_spec
from keras_tindra.src.tf_trainer import OlderMethods, builds_as_it_runs
from keras_tindra.src.turns import turns
from keras_tindra.src.wrapping import holding
from tindra import Array

# Keras loads this module after those that these amend, and before it publishes their names.
labels.install()
layer.install()
metrics.install()
saving.install()
without_tensorflow.install()
ranks.share_random_state()
if ranks.has_ranks():
    downloads.install()


class Trainer(OlderMethods, BaseTrainer):  # type: ignore[misc]
    """The part of `keras.Model` that depends on the backend."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        attention_layers.offer_to_keras_hub()
        generation.amend(cls)

    def __init__(self) -> None:
        super().__init__()
        if ranks.has_ranks():
            rank_files.install()
        # `compile` sets these back to None.
        self.train_function: MetricStep | None = None
        self.test_function: MetricStep | None = None
        self.predict_function: Step | None = None
        self._validation_batches: Batches | None = None

    def train_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)

        def objective() -> tuple[Array, Any]:
            y_pred = self._call_in_mode(x, training=True)
            loss = self._compute_loss(x, y, y_pred, sample_weight, training=True)
            return tindra.sum(self.optimizer.scale_loss(loss)), (loss, y_pred)

        if weights := self.trainable_weights:
            (_, (loss, y_pred)), gradients = variable_grad(objective, weights, has_aux=True)
            self.optimizer.apply(gradients, weights)
        else:
            warnings.warn("The model has no trainable weights, so nothing is learned", stacklevel=2)
            _, (loss, y_pred) = objective()
        self._track_batch_loss(loss, x)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def test_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self._call_in_mode(x, training=False)
        self._track_batch_loss(self._compute_loss(x, y, y_pred, sample_weight, training=False), x)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._call_in_mode(unpack_x_y_sample_weight(data)[0], training=False)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        with holding(labels.ignored_classes, labels.ignored_by(self.loss)):
            return super().compute_metrics(x, y, y_pred, sample_weight)

    def make_train_function(self, force: bool = False) -> MetricStep:
        settings = [*baked_settings(self, training=True), len(self.metrics_variables)]
        if force or self.train_function is None or not self.train_function.is_current(settings):
            self.train_function = MetricStep(self, self.train_step, settings)
        return self.train_function.refresh()

    def make_test_function(self, force: bool = False) -> MetricStep:
        settings = [*baked_settings(self, training=False), len(self.metrics_variables)]
        if force or self.test_function is None or not self.test_function.is_current(settings):
            self.test_function = MetricStep(self, self.test_step, settings)
        return self.test_function.refresh()

    def make_predict_function(self, force: bool = False) -> Step:
        settings = baked_settings(self, training=False)
        if force or self.predict_function is None or not self.predict_function.is_current(settings):
            self.predict_function = Step(self, self.predict_step, settings)
        return self.predict_function.refresh()

    @filter_traceback  # type: ignore[untyped-decorator]
    @explaining_indices
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> Any:
        self._assert_can_train("fit")
        if (limit := config.max_epochs()) and limit < epochs:
            warnings.warn(f"Limiting epochs to {limit}", stacklevel=4)
            epochs = limit
        data, rows, val_rows = (x, y, sample_weight), None, None
        if validation_split and validation_data is None:
            validation_data, (rows, val_rows) = data, split_rows(data, validation_split)
        batches = self._open(
            *data,
            class_weight,
            rows=rows,
            are_scored=False,
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
        )
        self._prepare(batches)
        callbacks = self._callback_list(callbacks, verbose, batches, epochs, add_history=True)
        if is_watched := may_change_data(callbacks):
            batches.watch()
        try:
            if validation_data is not None:
                held = unpack_x_y_sample_weight(validation_data)
                val_size = validation_batch_size or batch_size
                self._validation_batches = self._open(
                    *held,
                    rows=val_rows,
                    bytes_taken=batches.bytes_on_device,
                    are_scored=True,
                    batch_size=val_size,
                    steps_per_epoch=validation_steps,
                )
                if is_watched:
                    self._validation_batches.watch()
                val_x, val_y, val_weight = held if val_rows is None else rows_of(held, val_rows)

            self.stop_training = False
            logs: dict[str, Any] = {}
            callbacks.on_train_begin()
            # BackupAndRestore sets `_initial_epoch` when training begins.
            first_epoch = ranks.from_first("fit", self._initial_epoch or initial_epoch)
            ranks.start_alike("fit", self, with_optimizer=True)
            for epoch in range(first_epoch, epochs):
                logs = self._train_epoch(epoch, batches, callbacks)
                if validation_data is not None and self._should_eval(epoch, validation_freq):
                    # Through `evaluate`, which a model may override.
                    results = self.evaluate(
                        x=val_x,
                        y=val_y,
                        sample_weight=val_weight,
                        batch_size=val_size,
                        steps=validation_steps,
                        callbacks=callbacks,
                        return_dict=True,
                        _use_cached_eval_dataset=True,
                    )
                    logs.update({f"val_{name}": value for name, value in results.items()})
                callbacks.on_epoch_end(epoch, logs)
                if ranks.on_any("the end of an epoch", self.stop_training):
                    self.stop_training = True
                    break
        finally:
            self._validation_batches = None
        if epochs > 0:
            self.optimizer.finalize_variable_values(self.trainable_weights)
        callbacks.on_train_end(logs=logs)
        # Callbacks may have assigned since the last step.
        ranks.start_alike("the end of fit", self)
        return self.history

    @filter_traceback  # type: ignore[untyped-decorator]
    @explaining_indices
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        self._assert_compile_called("evaluate")
        batches = self._validation_batches if kwargs.pop("_use_cached_eval_dataset", 0) else None
        if kwargs:
            raise ValueError(f"evaluate: received unknown arguments {sorted(kwargs)}")
        batches = batches or self._open(
            x, y, sample_weight, are_scored=True, batch_size=batch_size, steps_per_epoch=steps
        )
        self._prepare(batches)
        callbacks = self._callback_list(callbacks, verbose, batches)
        if batches is not self._validation_batches and may_change_data(callbacks):
            batches.watch()
        self.stop_evaluating = False
        callbacks.on_test_begin()
        batches.follow_changes()
        step = self.make_test_function()
        step.reset_metrics()
        logs = run_epoch(
            step, batches, callbacks, "test", self.steps_per_execution, lambda: self.stop_evaluating
        )
        callbacks.on_test_end(logs)
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @filter_traceback  # type: ignore[untyped-decorator]
    @explaining_indices
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        # Each row is used once, and streamed batches need no program for each number of rows.
        wide = self._wide()
        iterator = self._iterator(x, wide=wide, batch_size=batch_size, steps_per_epoch=steps)
        batches = StreamedBatches(iterator, wide)
        if not self.built:
            sample = unpack_x_y_sample_weight(batches.sample())[0]
            batches.rewind()
            with turns:
                self._build_for_prediction(sample)
        callbacks = self._callback_list(callbacks, verbose, batches)
        self.stop_predicting = False
        callbacks.on_predict_begin()
        with turns:
            step = self.make_predict_function()
        outputs = run_predictions(
            step, batches, callbacks, self.steps_per_execution, lambda: self.stop_predicting
        )
        callbacks.on_predict_end()
        return outputs

    @explaining_indices
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        self._assert_can_train("train_on_batch")
        if class_weight is not None:
            if sample_weight is not None:
                raise ValueError("train_on_batch takes class_weight or sample_weight, not both")
            sample_weight = data_adapter_utils.class_weight_to_sample_weights(y, class_weight)
        batch = self._prepare_batch(x, y, sample_weight)
        return self._run_one_batch(self.make_train_function(), batch, return_dict)

    @explaining_indices
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._assert_compile_called("test_on_batch")
        batch = self._prepare_batch(x, y, sample_weight)
        return self._run_one_batch(self.make_test_function(), batch, return_dict)

    @explaining_indices
    def predict_on_batch(self, x: Any) -> Any:
        def wide(array: Any) -> bool:
            return self._wide()(array)  # It visits every layer, and only float64 data asks.

        x = to_tensors(x, wide)
        with turns:
            self._build_for_prediction(x)
            ranks.compare_data("predict_on_batch", x)
            outputs = self.make_predict_function()((x,))
        return read_outputs(outputs)

    def _iterator(self, *data: Any, **options: Any) -> Any:
        return make_iterator(*data, steps_per_call=self.steps_per_execution, **options)

    def _open(self, *data: Any, are_scored: bool, bytes_taken: int = 0, **options: Any) -> Batches:
        wide = self._wide()
        iterator = self._iterator(*data, wide=wide, **options)
        return open_batches(iterator, bytes_taken, wide=wide, are_scored=are_scored)

    def _wide(self) -> Wide:
        """Data is narrowed to `floatx`, but not for work in float64, nor if that changes an id."""
        layers = self._flatten_layers()
        parts = [*layers, *tree.flatten(self.loss)]
        if any(getattr(part, "dtype", None) == "float64" for part in parts):
            return lambda _: True
        takes_ids = any(map(layer.takes_ids, layers))
        return lambda x: takes_ids and rounds_to_other_integers(np.asarray(x))

    def _call_in_mode(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _track_batch_loss(self, loss: Array, x: Any) -> None:
        rows = next(leaf for leaf in tree.flatten(x) if leaf is not None).shape[0]
        self._loss_tracker.update_state(loss, sample_weight=rows)

    def _assert_can_train(self, method: str) -> None:
        self._assert_compile_called(method)
        if self.optimizer is None:
            raise ValueError(f"{method} needs an optimizer, but the model was compiled without one")

    def _prepare(self, batches: Batches) -> None:
        """Makes all variables, from shapes alone, so that no trace has to."""
        parts = [self.optimizer, self._compile_loss, self._compile_metrics, *self._flatten_layers()]
        if not all(part is None or part.built for part in parts):
            self._build_for_training(batches.sample())
        batches.rewind()

    def _prepare_batch(self, *parts: Any) -> Any:
        batch = to_tensors(parts, self._wide())
        self._build_for_training(batch)
        return batch

    def _build_for_training(self, batch: Any) -> None:
        if builds_as_it_runs(self):
            return
        try:
            self._symbolic_build(data_batch=batch)
        except (RuntimeError, TypeError) as error:
            if not may_read_values(self):
                if isinstance(error, TypeError):
                    raise
                # Keras advises building by hand, which would not help: give the cause instead.
                raise (error.__context__ or error) from None
            # What reads values cannot be built from shapes. The first step builds the metrics.
            self._build_from_values(unpack_x_y_sample_weight(batch)[0])
            if self.optimizer is not None and not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)

    def _build_from_values(self, x: Any) -> None:
        with StatelessScope():
            self._call_in_mode(x, training=False)

    def _build_for_prediction(self, x: Any) -> None:
        if self.built:
            return
        if may_read_values(self):
            self._build_from_values(x)
            return
        spec = tree.map_structure(lambda a: KerasTensor(a.shape, a.dtype), x, none_is_leaf=False)
        compute_output_spec(self._call_in_mode, spec, training=False)

    def _callback_list(
        self, callbacks: Any, verbose: Any, batches: Batches, epochs: int = 1, **options: bool
    ) -> CallbackList:
        if isinstance(callbacks, CallbackList):
            return callbacks
        params = {"verbose": verbose, "epochs": epochs, "steps": batches.steps}
        return CallbackList(callbacks, model=self, add_progbar=verbose != 0, **options, **params)

    def _train_epoch(self, epoch: int, batches: Batches, callbacks: CallbackList) -> dict[str, Any]:
        self.make_train_function().reset_metrics()
        callbacks.on_epoch_begin(epoch)
        batches.follow_changes()
        step = self.make_train_function()  # That hook may have frozen a layer or compiled again.
        return run_epoch(
            step, batches, callbacks, "train", self.steps_per_execution, lambda: self.stop_training
        )

    def _run_one_batch(self, step: MetricStep, batch: Any, return_dict: bool) -> Any:
        batch = ranks.first_if_unlike("train_on_batch or test_on_batch", batch)
        step.reset_metrics()
        logs = step.read(step(batch))
        return logs if return_dict else self._flatten_metrics_in_order(logs)
