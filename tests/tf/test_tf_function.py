"""What is compiled, and what runs on the host while it does."""

import keras
import numpy as np
import pytest
import tf_programs

import tindra
import tindra.tf as tf
from keras_tindra import variable_grad


@pytest.mark.filterwarnings("error:.*cannot be compiled")
@pytest.mark.parametrize("name", ["raw_loop", "vae", "gan", "tapes", "autograph", "masked_lstm"])
def test_programs_compile(tmp_path, name):
    tf_programs.outcome(tf, name, tmp_path)


def test_what_cannot_be_traced_runs_eagerly_after_one_warning():
    calls = tf.Variable(0)

    @tf.function
    def positive(x):
        calls.assign_add(1)
        return tf.boolean_mask(x, x > 0)

    with pytest.warns(UserWarning, match="positive cannot be compiled") as warnings:
        results = [positive(tf.constant(x)).numpy().tolist() for x in ([1, -1], [2, 3])]
    assert (results, len(warnings), int(calls)) == ([[1], [2, 3]], 1, 2)


def test_python_runs_once_and_tf_print_each_time(capsys):
    @tf.function
    def f(x):
        print("tracing", tf.inside_function(), tf.executing_eagerly())
        tf.print("x is", x)

    for i in range(2):
        f(tf.range(3) + i)
    tindra.current_device().synchronize()
    output, errors = capsys.readouterr()
    assert set(output.splitlines()) == {"tracing True False"}
    assert errors.endswith("x is [0 1 2]\nx is [1 2 3]\n")
    tf.config.run_functions_eagerly(True)
    try:
        f(tf.range(3))
    finally:
        tf.config.run_functions_eagerly(False)
    assert capsys.readouterr().out == "tracing False True\n"


def test_a_cell_written_with_tf_operations_is_fused(device):
    class Cell(keras.layers.Layer):
        state_size = output_size = 8

        def build(self, shape):
            self.kernel = self.add_weight(shape=(shape[-1], 16))
            self.recurrent = self.add_weight(shape=(8, 16))

        def call(self, x, states):
            gates = tf.matmul(x, self.kernel) + tf.matmul(states[0], self.recurrent)
            keep, new = tf.split(gates, 2, axis=1)
            state = tf.sigmoid(keep) * states[0] + tf.maximum(tf.tanh(new), -0.5)
            return state, [state]

    layer, x = keras.layers.RNN(Cell()), tf.random.normal((4, 6, 3))
    layer(x)

    def gradients(x):
        with tf.GradientTape() as tape:
            y = layer(x)
        return tape.gradient(y, layer.weights)

    plan = tindra.explain(gradients, x).lower()
    assert "recurrence" in plan
    assert "scan" not in plan


def test_py_func_is_a_metric_as_it_was_written():
    def auc(y_true, y_pred):
        return tf.py_func(tf_programs.area_under_curve, (y_true, y_pred), tf.double)

    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 5, 2)) * (np.arange(5) < rng.integers(1, 6, (16, 1)))[..., None]
    y, layers = np.arange(16)[:, None] % 2, keras.layers
    model = keras.Sequential([layers.Masking(), layers.LSTM(3), layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy", metrics=[auc])
    model.fit(x, y, verbose=0)
    expected = tf_programs.area_under_curve(y, model.predict(x, verbose=0))
    assert model.evaluate(x, y, verbose=0)[1] == pytest.approx(expected)


def test_a_loop_trains_on_each_device_from_a_pipeline_on_the_cpu(device):
    weight, noise = tf.Variable(0.0), keras.layers.GaussianNoise(0.01, seed=0)
    rows = tf.data.Dataset.from_tensor_slices(np.full((20, 2), 3, "float32"))

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x - weight + tf.random.normal([], stddev=0.01)) ** 2)
        weight.assign_sub(0.25 * tape.gradient(loss, weight))

    for x in rows.map(lambda x: noise(x, training=True), 2).prefetch(1):
        step(x)
    assert float(weight) == pytest.approx(3, abs=0.1)
    assert weight.device == device
    assert weight.device.endswith("CPU:0") == (device.name == "cpu")
    assert device.name == "cpu" or tf.config.list_logical_devices("GPU")


def test_a_step_without_a_tape_finds_its_model_built():
    class Line(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")

        def call(self, x):
            return self.dense(x)

        def train_step(self, data):
            weights = self.trainable_weights
            loss, gradients = variable_grad(lambda: tf.reduce_sum(self(data[0])), weights)
            self.optimizer.apply(gradients, weights)
            return {"loss": loss}

    model = Line()
    model.compile(keras.optimizers.SGD(1.0), run_eagerly=True)
    model.fit(np.ones((1, 1)), np.ones(1), verbose=0)
    assert model.dense.kernel.numpy().tolist() == [[-1]]


def test_settings_and_scopes_that_change_no_result():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.experimental.set_memory_growth(cpu, True)
    tf.config.experimental.enable_op_determinism()
    tf.config.optimizer.set_jit(True)
    tf.compat.v1.logging.set_verbosity(tf.compat.v1.logging.ERROR)
    assert tf.config.experimental.get_device_details(cpu)["device_name"]
    assert tf.test.is_gpu_available() == bool(tf.test.gpu_device_name())
    scope = tf.device(cpu)
    for strategy in tf.distribute.get_strategy(), tf.distribute.OneDeviceStrategy("/cpu:0"):
        with scope, strategy.scope(), tf.name_scope("a"), tf.control_dependencies([tf.no_op()]):
            tf.test.TestCase().assertAllClose(strategy.run(tf.square, [3.0]), 9)
    assert "if_stmt" in tf.autograph.to_code(tf_programs.area_under_curve)


@pytest.mark.parametrize("compile_", [tf.function, tindra.jit])
def test_a_compiled_function_serves_as_a_lambda_layer(compile_):
    double = compile_(lambda x, training=False: x * (3 if training else 2))
    layer = tf.keras.layers.Lambda(double)
    assert layer(np.ones(2)).numpy().tolist() == [2, 2]
    assert layer(np.ones(2), training=True).numpy().tolist() == [3, 3]
