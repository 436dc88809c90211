"""`fit` and its relatives: data, callbacks, retracing and saving."""

import gc
import pickle
import weakref

import keras
import numpy as np
import pytest
from keras import callbacks, layers, ops
from keras_support import assert_same, dense_model, state_of, table, text_model, texts

import keras_tindra
from keras_tindra.src import batches

pytestmark = pytest.mark.usefixtures("device")
X, Y = table()


def fit(model, *data, **options):
    return model.fit(*(data or (X, Y)), **{"batch_size": 8, "verbose": 0, **options}).history


def outcome(model, *data, **options):
    return fit(model, *data, epochs=2, **options), state_of(model)


class Recorder(callbacks.Callback):
    def __init__(self):
        self.begun, self.ended, self.logs = [], [], []

    def on_train_batch_begin(self, batch, logs=None):
        self.begun.append(batch)

    def on_train_batch_end(self, batch, logs=None):
        self.ended.append((batch, int(self.model.optimizer.iterations)))
        self.logs.append(logs)


class Slices(keras.utils.PyDataset):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return X[8 * index : 8 * index + 8], Y[8 * index : 8 * index + 8]


def slices():
    return (Slices()[index] for index in range(7))


@pytest.mark.parametrize("way", ["eagerly", "watched", "grouped", "streamed", "tensors"])
def test_every_way_of_running_gives_the_same_model(way, monkeypatch):
    options = {"validation_split": 0.1, "class_weight": {1: 2.0}}
    expected = outcome(dense_model(0.3), **options)
    grouping = 4 if way == "grouped" else 1
    model = dense_model(0.3, run_eagerly=way == "eagerly", steps_per_execution=grouping)
    if way in ("watched", "grouped"):
        options["callbacks"] = [Recorder()]
    if way == "streamed":
        monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    data = (ops.array(X), ops.array(Y)) if way == "tensors" else (X, Y)
    assert_same(outcome(model, *data, **options), expected, 1e-5)


@pytest.mark.parametrize(
    "make", [slices, Slices, lambda: Slices(workers=2)], ids=["generator", "dataset", "workers"]
)
def test_datasets_behave_as_arrays(make):
    expected, model = dense_model(), dense_model()
    history = fit(expected, shuffle=False, validation_data=(X, Y))
    assert_same(fit(model, make(), shuffle=False, validation_data=make()), history, 1e-6)
    assert_same(model.evaluate(make(), verbose=0), expected.evaluate(X, Y, verbose=0), 1e-6)
    assert_same(model.predict(make(), verbose=0), np.asarray(expected(X)), 1e-6)


def test_single_batches_add_up_to_an_epoch():
    expected, model = dense_model(), dense_model()
    fit(expected, shuffle=False, class_weight={0: 3.0})
    for x, y in slices():
        before = model.test_on_batch(x, y, sample_weight=np.where(y == 0, 3.0, 1.0))
        assert_same(model.train_on_batch(x, y, class_weight={0: 3.0}), before, 1e-6)
    assert_same(state_of(model), state_of(expected), 1e-6)
    assert_same(model.predict_on_batch(X), expected.predict(X, batch_size=7, verbose=0), 1e-6)


def test_masked_steps_count_in_no_metric():
    ids, _ = texts()
    model = keras.Sequential([keras.Input((None,)), layers.Embedding(20, 2, mask_zero=True)])
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=["mae"])
    expected = abs(model.get_weights()[0][ids[ids > 0]]).mean()
    history = fit(model, ids, np.zeros((*ids.shape, 2)), batch_size=len(ids))
    assert history["mae"] == pytest.approx([expected], rel=1e-5)


def test_the_same_seed_gives_the_same_bits():
    assert_same(outcome(text_model(), *texts()), outcome(text_model(), *texts()))


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict", "predict_on_batch"])
def test_an_unbuilt_model_is_built_from_the_data(method):
    model = keras.Sequential([layers.Embedding(20, 4), layers.GRU(3), layers.Dense(1)])
    model.compile("adam", "mse")
    ids, y = texts()
    getattr(model, method)(*((ids,) if "predict" in method else (ids, y)))
    assert [w.shape for w in model.get_weights()][:3] == [(20, 4), (4, 9), (3, 9)]
    assert_same(model.predict(ids, verbose=0), np.asarray(model(ids)), 1e-6)


@pytest.mark.parametrize(
    ("grouping", "begun", "ended"), [(1, range(7), range(7)), (3, [0, 3, 6], [2, 5, 8])]
)
def test_batch_hooks_see_each_call_and_current_state(grouping, begun, ended):
    recorder = Recorder()
    history = fit(dense_model(steps_per_execution=grouping), callbacks=[recorder])
    assert recorder.begun == list(begun)
    assert recorder.ended == [(batch, min(batch + 1, 7)) for batch in ended]
    assert recorder.logs[-1] == pytest.approx({name: xs[0] for name, xs in history.items()})


def test_a_batch_hook_can_stop_training():
    model = dense_model()

    def stop(batch, logs):
        model.stop_training = batch == 2

    history = fit(model, epochs=5, callbacks=[callbacks.LambdaCallback(on_train_batch_end=stop)])
    assert (len(history["loss"]), int(model.optimizer.iterations)) == (1, 3)


def test_prediction_hooks_see_the_outputs():
    seen = []
    hook = callbacks.LambdaCallback(on_predict_batch_end=lambda _, logs: seen.append(logs))
    outputs = dense_model().predict(X, batch_size=16, verbose=0, callbacks=[hook])
    assert_same(np.concatenate([logs["outputs"] for logs in seen]), outputs)


def test_a_new_learning_rate_reaches_the_next_step():
    expected, model = dense_model(), dense_model()
    fit(expected)
    schedule = callbacks.LearningRateScheduler(lambda epoch, rate: 0.0 if epoch else rate)
    fit(model, epochs=3, callbacks=[schedule])
    assert_same(model.get_weights(), expected.get_weights())


def test_early_stopping_and_checkpoints_keep_the_best_weights(tmp_path):
    model, path = dense_model(optimizer=keras.optimizers.Adam(0.05)), tmp_path / "best.keras"
    hooks = [
        callbacks.EarlyStopping(patience=2, restore_best_weights=True),
        callbacks.ModelCheckpoint(path, save_best_only=True),
    ]
    losses = fit(model, epochs=30, validation_data=(X, 1 - Y), callbacks=hooks)["val_loss"]
    assert len(losses) == np.argmin(losses) + 3
    assert model.evaluate(X, 1 - Y, verbose=0)[0] == pytest.approx(min(losses), rel=1e-5)
    assert_same(keras.saving.load_model(path).get_weights(), model.get_weights())


def test_training_resumes_from_a_backup(tmp_path):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    options = {"epochs": 4, "shuffle": False}
    expected, model = dense_model(), dense_model()
    fit(expected, **options)
    hooks = [callbacks.BackupAndRestore(tmp_path), callbacks.LambdaCallback(interrupt)]
    with pytest.raises(KeyboardInterrupt):
        fit(dense_model(), callbacks=hooks, **options)
    assert len(fit(model, callbacks=[callbacks.BackupAndRestore(tmp_path)], **options)["loss"]) == 2
    assert_same(state_of(model), state_of(expected))


@pytest.mark.parametrize("verbose", [1, 2])
@pytest.mark.parametrize("data", [lambda: (X, Y), lambda: (slices(),)], ids=["arrays", "generator"])
def test_the_progress_bar_ends_with_the_logs(capsys, verbose, data):
    history = fit(dense_model(), *data(), verbose=verbose, shuffle=False, validation_data=(X, Y))
    line = capsys.readouterr().out.splitlines()[-1]
    assert "7/7" in line
    for name, (value,) in history.items():
        assert f" {name}: {value:.4f}" in line


@pytest.mark.filterwarnings("ignore:A layer's `trainable`")
@pytest.mark.parametrize("recompile", [False, True])
def test_a_layer_frozen_after_tracing_stays_frozen(recompile):
    model = dense_model()
    fit(model)
    before = model.get_weights()
    model.layers[1].trainable = False
    if recompile:
        model.compile("sgd", "mse")
    fit(model)
    assert_same(model.get_weights()[:2], before[:2])
    assert (model.get_weights()[2] != before[2]).any()


def test_compiling_again_changes_the_loss():
    model = dense_model()
    model.evaluate(X, Y, verbose=0)
    model.compile("sgd", "mae")
    error = abs(model.predict_on_batch(X)[:, 0] - Y).mean()
    assert model.evaluate(X, Y, verbose=0, return_dict=True)["loss"] == pytest.approx(error)


def test_changed_optimizer_settings_take_effect():
    model = dense_model(optimizer="sgd")
    fit(model)
    before = model.get_weights()
    model.optimizer.clipvalue = 1e-30
    fit(model)
    assert_same(model.get_weights(), before, 1e-20)


def test_a_users_train_step_and_logs():
    class Custom(keras.Model):
        def train_step(self, data):
            x, y = data
            weights = self.trainable_weights
            loss, gradients = keras_tindra.variable_grad(
                lambda: self.compute_loss(x, y, self(x, training=True)), weights
            )
            self.optimizer.apply(gradients, weights)
            return {"batch_loss": loss, "rows": x.shape[0], "step": self.optimizer.iterations}

    expected, model = dense_model(), dense_model(kind=Custom)
    fit(expected)
    history = fit(model)
    assert (history["rows"], history["step"], len(history["batch_loss"])) == ([2], [7], 1)
    assert_same(state_of(model), state_of(expected), 1e-6)


def test_only_an_eager_model_may_read_values():
    class Reading(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.seen = layers.Dense(1), []

        def call(self, x):
            self.seen.append(float(x[0, 0]))
            return self.dense(x)

    model = Reading()
    model.compile("sgd", "mse")
    with pytest.raises(TypeError, match="Python cannot read"):
        fit(model)
    model.compile("sgd", "mse", run_eagerly=True)
    assert np.diff(fit(model, epochs=2, shuffle=False)["loss"]) < 0
    assert model.seen[-14:] == 2 * X[::8, 0].tolist()  # Earlier calls built the model.
    assert int(model.optimizer.iterations) == 14


@pytest.mark.parametrize("reads", [False, True])
def test_without_jit_compile_a_step_is_compiled_unless_it_reads_values(reads, recwarn):
    class Branching(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.calls = layers.Dense(1, kernel_initializer="ones"), 0

        def call(self, x):
            self.calls += 1
            y = self.dense(x)
            return -y if reads and y[0, 0] < 0 else y

    expected, model = Branching(), Branching()
    expected.compile("adam", "mse", run_eagerly=True)
    model.compile("adam", "mse", jit_compile=False)
    assert_same(outcome(model), outcome(expected), 1e-5)
    assert (model.calls >= 14) == reads
    assert sum("runs eagerly" in str(warning.message) for warning in recwarn) == reads
    assert_same(model.predict(X, verbose=0), expected.predict(X, verbose=0), 1e-5)


def test_keras_s_geometric_augmentation_is_compiled(recwarn):
    images = np.random.default_rng(0).random((16, 10, 10, 1), "float32")

    def train(**options):
        keras.utils.set_random_seed(0)
        calls = []
        stack = [
            layers.RandomRotation(0.2),
            layers.RandomZoom(0.2),
            layers.RandomTranslation(0.2, 0.2),
            layers.RandomShear(0.2, 0.2),
            layers.RandomPerspective(scale=0.2),
            layers.RandomCrop(7, 8),
            layers.Lambda(lambda x: calls.append(1) or ops.reshape(x[:, :7, :8], (-1, 56))),
            layers.Dense(1),
        ]
        model = keras.Sequential([keras.Input((10, 10, 1)), *stack])
        model.compile(keras.optimizers.SGD(0.01), "mse", **options)
        forget = callbacks.LambdaCallback(on_epoch_begin=lambda *_: calls.clear())
        model.fit(images, images[:, 5, 5], batch_size=4, epochs=3, verbose=0, callbacks=[forget])
        return model.get_weights(), len(calls)

    (weights, calls), (expected, eager_calls) = train(), train(run_eagerly=True)
    assert_same(weights, expected, 1e-4)
    assert (calls, eager_calls) == (0, 4)  # In the last epoch.
    assert not any("runs eagerly" in str(warning.message) for warning in recwarn)


def test_changed_settings_of_a_wrapped_optimizer_take_effect():
    inner = keras.optimizers.SGD(0.1)
    model = dense_model(optimizer=keras.optimizers.LossScaleOptimizer(inner))
    fit(model)
    before, inner.clipvalue = model.get_weights(), 1e-9
    fit(model)
    assert_same(model.get_weights(), before, 1e-7)


def test_loss_scaling_skips_steps_that_overflow_and_then_learns():
    def make(policy, optimizer):
        dense = layers.Dense(1, kernel_initializer="zeros", use_bias=False, dtype=policy)
        model = keras.Sequential([keras.Input((1,)), dense])
        model.compile(optimizer, "mse")
        return model

    # The first gradient is -2 times the scale, and float16 ends just below 2^16.
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.25), 2.0**17)
    scaled, plain = make("mixed_float16", optimizer), make("float32", keras.optimizers.SGD(0.25))
    ones = np.ones((6, 1), "float32")
    fit(scaled, ones, ones, batch_size=1)
    fit(plain, ones[:3], ones[:3], batch_size=1)
    assert float(optimizer.dynamic_scale) == 2.0**14
    assert_same(scaled.get_weights(), plain.get_weights())


def test_a_users_metric_is_reset_in_python_each_epoch():
    class Rows(keras.metrics.Sum):
        resets = 0

        def update_state(self, y_true, y_pred, sample_weight=None):
            super().update_state(ops.ones_like(y_pred))

        def reset_state(self):
            Rows.resets += 1
            super().reset_state()

    assert fit(dense_model(metrics=[Rows("rows")]), epochs=3)["rows"] == [50] * 3
    assert Rows.resets == 3


def test_a_metric_may_have_several_values():
    model = dense_model(metrics=[keras.metrics.Recall([0.0, 1.0], name="recall")])
    assert model.evaluate(X, Y, verbose=0, return_dict=True)["recall"].tolist() == [1, 0]


@pytest.mark.parametrize("how", ["keras", "weights", "pickle"])
def test_a_saved_model_trains_on_as_the_original(tmp_path, how):
    model, data = text_model(), texts()
    fit(model, *data)
    if how == "keras":
        model.save(tmp_path / "model.keras")
        restored = keras.saving.load_model(tmp_path / "model.keras")
    elif how == "weights":
        model.save_weights(tmp_path / "model.weights.h5")
        restored = text_model()
        fit(restored, *texts(seed=1))  # Loaded values must reach a step that is compiled already.
        restored.load_weights(tmp_path / "model.weights.h5")
    else:
        restored = pickle.loads(pickle.dumps(model))
    assert_same(outcome(restored, *data), outcome(model, *data))


def test_a_dropped_model_frees_its_programs():
    model = dense_model()
    fit(model, validation_split=0.2)
    steps = [weakref.ref(model.train_function), weakref.ref(model.test_function)]
    del model
    gc.collect()
    assert [step() for step in steps] == [None, None]


def test_set_random_seed_reaches_a_step_that_is_already_traced(device):
    noise = keras.layers.Lambda(lambda x: x + keras.random.normal(x.shape), output_shape=(2,))
    model = keras.Sequential([keras.Input((2,)), noise])

    def draw(seed):
        keras.utils.set_random_seed(seed)
        return model.predict_on_batch(np.zeros((1, 2))).tolist()

    assert draw(1) == draw(1) != draw(2)
