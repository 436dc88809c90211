"""A step follows the model's settings, may read values when eager, and names what cannot learn."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers, ops
from keras_support import assert_same

import tindra

pytestmark = pytest.mark.usefixtures("device")
X = np.ones((4, 2), "float32")
WEIGHTS = [0.0]


class Scale(layers.Layer):
    factor = 1.0

    def __init__(self):
        super().__init__()
        self.traces = 0

    def call(self, x):
        self.traces += 1
        return x * self.factor


class Listed(layers.Layer):
    def __init__(self):
        super().__init__()
        self.factors = [0.0]

    def call(self, x):
        return x * self.factors[0]


def model_of(*stack, loss="mae", rate=0.0, **options):
    first = layers.Dense(1, kernel_initializer="ones", name="first")
    model = keras.Sequential([keras.Input((2,)), first, *stack])
    model.compile(keras.optimizers.SGD(rate), loss, **options)
    return model


def test_a_changed_setting_takes_effect():
    dropout, loss = layers.Dropout(0.999999), keras.losses.Huber(1.0)
    model = model_of(dropout, loss=loss)
    assert model.train_on_batch(X, np.zeros(4)) == 0
    dropout.rate = 0.0
    assert model.train_on_batch(X, np.zeros(4)) == 1.5
    loss._fn_kwargs = {"delta": 2.0}
    assert model.train_on_batch(X, np.zeros(4)) == 2
    assert model.predict_on_batch(X)[0] == 2
    model.layers[0].activation = ops.negative
    assert model.predict_on_batch(X)[0] == -2


def test_a_batch_hook_may_change_a_setting():
    model = model_of(scale := Scale())
    hook = callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: setattr(scale, "factor", 1.0 + batch)
    )
    logs = model.fit(X, np.zeros(4), batch_size=1, callbacks=[hook], verbose=0).history
    assert logs["loss"] == [2 * np.mean([1, 2, 3, 4])]


class Weighted(keras.losses.Loss):
    def __init__(self, settings):
        super().__init__()
        self.settings = settings

    def call(self, y_true, y_pred):
        return self.settings["weights"][0] * y_pred


@pytest.mark.parametrize("holder", ["layer", "loss", "closure", "global"])
def test_a_callback_may_change_an_item_of_a_list(holder):
    weights = WEIGHTS if holder == "global" else [0]
    if holder == "layer":
        model = model_of(layer := Listed())
        weights = layer.factors
    elif holder == "loss":
        model = model_of(loss=Weighted({"weights": weights}))
    elif holder == "closure":
        model = model_of(loss=lambda _, y: weights[0] * y)
    else:
        model = model_of(loss=lambda _, y: WEIGHTS[0] * y)
    hook = callbacks.LambdaCallback(on_epoch_begin=lambda n, _: weights.__setitem__(0, n + 1.0))
    logs = model.fit(X, np.zeros(4), epochs=3, callbacks=[hook], verbose=0).history
    assert logs["loss"] == [2, 4, 6]


def test_what_a_step_does_not_read_or_sets_itself_causes_no_trace():
    model = model_of(scale := Scale())
    hook = callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: setattr(scale, "epoch", epoch))
    options = {"validation_data": (X, X[:, 0]), "callbacks": [hook], "verbose": 0}
    model.fit(X, X[:, 0], **options)
    traces = scale.traces
    model.fit(X, X[:, 0], epochs=3, **options)
    assert scale.traces == traces


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {"jit_compile": False}], ids=str)
@pytest.mark.filterwarnings("ignore:The model's step cannot be compiled")
def test_an_eager_metric_may_read_values(options):
    def largest(y_true, y_pred):
        return float(np.max(np.asarray(y_pred) - ops.convert_to_numpy(y_true)))

    model = model_of(metrics=[largest], **options)
    logs = model.fit(X, np.zeros(4), validation_data=(X, np.ones(4)), verbose=0).history
    assert (logs["largest"], logs["val_largest"]) == ([2], [1])


def read_out(x):
    return ops.convert_to_tensor(ops.convert_to_numpy(x))


@pytest.mark.parametrize(("cut", "eagerly"), [(ops.stop_gradient, False), (read_out, True)])
def test_fit_names_the_weights_that_no_gradient_reaches(cut, eagerly):
    last = layers.Dense(1, kernel_initializer="ones", name="last")
    model = model_of(layers.Lambda(cut, (1,)), last, rate=0.5, run_eagerly=eagerly)
    with pytest.warns(UserWarning, match="first/kernel.*first/bias") as caught:
        model.fit(X, np.zeros(4), verbose=0)
    assert "last" not in str(caught[0].message)
    assert_same(last.get_weights(), [np.array([[0.0]]), np.array([-0.5])])


def test_a_transform_takes_a_keras_variable():
    variable = keras.Variable(np.array([1.0, 2.0], "float32"))
    assert tindra.grad(lambda x: ops.sum(x * x))(variable).tolist() == [2, 4]


def test_the_instances_of_a_map_have_their_own_draws():
    generator = keras.random.SeedGenerator(0)

    def draws(seed):
        row = lambda x: x + keras.random.uniform((), seed=seed)  # noqa: E731
        return np.asarray(
            ops.vectorized_map(lambda x: ops.vectorized_map(row, x), ops.zeros((30, 30)))
        )

    values = np.stack([draws(generator), draws(generator)])
    assert len(np.unique(values)) > 1790
    assert_same([values.mean(), values.var()], [1 / 2, 1 / 12], 0.02)
    assert np.unique(draws(5)).tolist() == [float(keras.random.uniform((), seed=5))]


def test_a_variable_has_numpys_methods_and_suits_its_functions():
    values = np.array([[1.25, 2.0, 4.0], [8.0, 16.0, 32.0]], "float32")
    variable = keras.Variable(values)
    uses = [
        lambda x: x.sum(),
        lambda x: x.mean(axis=0),
        lambda x: x.reshape(3, 2).T,
        lambda x: x.round(1),
        lambda x: x.size + x.argmax(),
        lambda x: np.sum(x, axis=1) + np.mean(a=x),
        lambda x: np.concatenate([x, np.transpose(x).T]),
    ]
    for use in uses:
        assert_same(np.asarray(use(variable)), np.asarray(use(values)), 1e-6)
