"""Computations that must come out the same on every Keras backend.

Run as a script, it writes the results of all of them to the file named by its argument.
"""

import pickle
import sys
import warnings
from functools import partial

import keras
import numpy as np
from keras import layers, losses, metrics, ops, optimizers
from keras.optimizers import schedules
from reference_ops import OPS
from reference_signals import SIGNALS

CASES = {f"op-{name}": call for name, call in (OPS | SIGNALS).items()}

# Full, padded on the right, padded on the left, with holes, and empty.
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [1, 0, 1, 0, 1], [0] * 5], bool)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def integers(high, *shape):
    return np.random.default_rng(1).integers(0, high, shape).astype("int32")


def fill(layer):
    """The same weights on every backend, whose random numbers differ."""
    for seed, weight in enumerate(layer.trainable_weights):
        weight.assign(0.4 * normal(*weight.shape, seed=seed))
    return layer


def cases(group, function, **table):
    CASES.update({f"{group}-{name}": partial(function, make) for name, make in table.items()})


class ResidualCell(layers.Layer):
    """A user's cell, with a layer inside it."""

    state_size = output_size = 4

    def build(self, input_shape):
        self.mix = layers.Dense(4, "tanh")
        self.mix.build((None, input_shape[-1] + 4))

    def call(self, inputs, states):
        state = states[0] + self.mix(ops.concatenate([inputs, states[0]], axis=-1))
        return state, [state]


def differentiate(make, mask=None, states=0):
    """A layer's outputs, and their gradients for its weights, input and initial state."""
    layer, x = make(), normal(5, 5, 3)
    initial = [normal(5, 4, seed=7 + i) for i in range(states)]
    layer.build(x.shape)
    weights = [weight.value for weight in fill(layer).trainable_variables]
    fixed = [variable.value for variable in layer.non_trainable_variables]

    def outputs(weights, x, initial):
        options = {"initial_state": initial} if initial else {}
        if mask is not None:
            options["mask"] = ops.array(mask)
        return keras.tree.flatten(layer.stateless_call(weights, fixed, x, **options)[0])

    def score(*arguments):
        return sum(ops.sum(y * normal(*y.shape, seed=3)) for y in outputs(*arguments))

    arguments = weights, ops.array(x), [ops.array(state) for state in initial]
    return outputs(*arguments), ops.grad(score, (0, 1, 2))(*arguments)


ALL = {"return_sequences": True, "return_state": True}
for _name, _cell, _states in [("lstm", layers.LSTM, 2), ("gru", layers.GRU, 1)]:
    cases(_name, differentiate, unmasked=partial(_cell, 4, **ALL))
    cases(
        _name,
        partial(differentiate, mask=MASK),
        last=partial(_cell, 4),
        masked=partial(_cell, 4, **ALL),
        backwards=partial(_cell, 4, go_backwards=True, **ALL),
        zero_output=partial(_cell, 4, zero_output_for_mask=True, **ALL),
        no_bias=partial(_cell, 4, use_bias=False, go_backwards=True),
        activations=partial(_cell, 4, "elu", "hard_sigmoid", **ALL),
        softmax=partial(_cell, 4, "softmax", **ALL),
        centring=partial(_cell, 4, lambda x: x - ops.mean(x)),
        generic=partial(_cell, 4, use_cudnn=False, go_backwards=True, **ALL),
        recurrent_dropout_off=partial(_cell, 4, dropout=0.5, recurrent_dropout=0.5, **ALL),
        bidirectional=lambda cell=_cell: layers.Bidirectional(cell(4, **ALL)),
    )
    cases(
        _name,
        partial(differentiate, mask=MASK, states=_states),
        initial_state=partial(_cell, 4, zero_output_for_mask=True, go_backwards=True, **ALL),
    )
cases(
    "rnn",
    partial(differentiate, mask=MASK),
    simple=partial(layers.SimpleRNN, 4, zero_output_for_mask=True, **ALL),
    reset_before=partial(layers.GRU, 4, reset_after=False, **ALL),
    own_cell=lambda: layers.RNN(ResidualCell(), return_sequences=True),
    stacked=lambda: layers.RNN([layers.LSTMCell(3), layers.LSTMCell(4)], return_sequences=True),
)
cases(
    "layer",
    differentiate,
    bidirectional=lambda: layers.Bidirectional(layers.LSTM(4)),
    dense=partial(layers.Dense, 4, "gelu"),
    einsum=partial(layers.EinsumDense, "abc,cd->abd", (None, 2), bias_axes="d"),
    layer_normalization=layers.LayerNormalization,
    time_distributed=lambda: layers.TimeDistributed(layers.Dense(2)),
    pooling=layers.GlobalMaxPooling1D,
)


def optimize(make):
    optimizer = make()
    variables = [
        keras.Variable(normal(3, 2), name="kernel"),
        keras.Variable(normal(2), name="bias"),
    ]
    for step in range(5):
        optimizer.apply([ops.array(normal(*v.shape, seed=step + 1)) for v in variables], variables)
    return variables, optimizer.variables


for (
    _name
) in "Adadelta Adafactor Adagrad Adam AdamW Adamax Ftrl Lamb Lion Nadam RMSprop SGD".split():  # noqa: SIM905
    cases("optimizer", optimize, **{_name: partial(getattr(optimizers, _name), 0.05)})
cases(
    "optimizer",
    optimize,
    nesterov=partial(optimizers.SGD, 0.1, 0.9, nesterov=True, clipvalue=0.5),
    amsgrad=partial(optimizers.Adam, 0.1, amsgrad=True, clipnorm=0.5),
    centered=partial(optimizers.RMSprop, 0.1, momentum=0.5, centered=True, global_clipnorm=0.5),
    exponential=lambda: optimizers.SGD(schedules.ExponentialDecay(0.1, 2, 0.5, staircase=True)),
    polynomial=lambda: optimizers.SGD(schedules.PolynomialDecay(0.1, 3, cycle=True)),
    piecewise=lambda: optimizers.SGD(schedules.PiecewiseConstantDecay([1, 3], [0.3, 0.2, 0.1])),
    restarts=lambda: optimizers.SGD(schedules.CosineDecayRestarts(0.1, 2)),
)

PROBABILITIES = np.random.default_rng(2).dirichlet(np.ones(4), 12).astype("float32")
LABELS = integers(4, 12)
ONE_HOT = np.eye(4, dtype="float32")[LABELS]
WEIGHTS = abs(normal(12))


def loss_and_gradient(make):
    loss = make()
    y = LABELS if "sparse" in loss.name else ONE_HOT
    score = partial(loss, y, sample_weight=WEIGHTS)
    return score(PROBABILITIES), ops.grad(score)(PROBABILITIES)


def metric_result(make):
    metric = make()
    y = LABELS if "sparse" in metric.name else ONE_HOT
    metric.update_state(y[:6], PROBABILITIES[:6])
    metric.update_state(y[6:], PROBABILITIES[6:], sample_weight=WEIGHTS[6:])
    return metric.result()


def _by_name(module, names):
    return {name: getattr(module, name) for name in names.split()}


cases(
    "loss",
    loss_and_gradient,
    **_by_name(losses, "BinaryCrossentropy BinaryFocalCrossentropy CategoricalCrossentropy Dice"),
    **_by_name(losses, "CategoricalHinge CosineSimilarity Hinge Huber KLDivergence LogCosh"),
    **_by_name(losses, "MeanAbsoluteError MeanSquaredError MeanSquaredLogarithmicError Poisson"),
    sparse=losses.SparseCategoricalCrossentropy,
    ignored=partial(losses.SparseCategoricalCrossentropy, from_logits=True, ignore_class=1),
    smoothed=partial(losses.CategoricalCrossentropy, from_logits=True, label_smoothing=0.1),
)
cases(
    "metric",
    metric_result,
    **_by_name(metrics, "AUC BinaryAccuracy CategoricalAccuracy F1Score FalsePositives Precision"),
    **_by_name(metrics, "R2Score Recall RootMeanSquaredError SparseCategoricalAccuracy"),
    top_k=partial(metrics.SparseTopKCategoricalAccuracy, 2),
    precision_recall=partial(metrics.AUC, curve="PR"),
    multi_label=partial(metrics.AUC, multi_label=True, num_labels=4),
    thresholds=partial(metrics.Recall, [0.1, 0.4]),
    precision_at_recall=partial(metrics.PrecisionAtRecall, 0.5),
    overlap=partial(metrics.OneHotMeanIoU, 4),
)


def train(model, *data, **options):
    """The history of three epochs, and the weights after them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Your input ran out of data|`shuffle=True`")
        history = fill(model).fit(*data, epochs=3, verbose=0, **options).history
    return history, model.get_weights()


def fit_dense(options):
    options = dict(options)
    hidden = layers.Dense(
        8,
        "tanh",
        kernel_regularizer=keras.regularizers.L1L2(0.01, 0.01),
        activity_regularizer="l2",
        kernel_constraint=keras.constraints.MaxNorm(1.0),
    )
    stack = [hidden, layers.BatchNormalization(), layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((5,)), *stack])
    model.compile(
        options.pop("optimizer", lambda: optimizers.SGD(0.1, 0.5))(),
        "sparse_categorical_crossentropy",
        metrics=["accuracy"],
        weighted_metrics=["sparse_categorical_crossentropy"],
        steps_per_execution=options.pop("steps_per_execution", 1),
    )
    return train(model, normal(43, 5), integers(3, 43), batch_size=8, **options)


cases(
    "fit",
    fit_dense,
    shuffled={"validation_split": 0.2, "class_weight": {0: 2.0, 2: 0.5}},
    in_order={"shuffle": False, "sample_weight": abs(normal(43)), "initial_epoch": 1},
    batch_shuffled={
        "shuffle": "batch",
        "validation_data": (normal(30, 5, seed=4), integers(3, 30), abs(normal(30))),
        "validation_freq": 2,
        "validation_steps": 2,
        "validation_batch_size": 7,
    },
    half_passes={"steps_per_epoch": 3},
    running_out={"steps_per_epoch": 4},
    whole_calls={"steps_per_epoch": 1, "steps_per_execution": 2},
    scaled={
        "optimizer": lambda: optimizers.LossScaleOptimizer(
            optimizers.SGD(0.1, gradient_accumulation_steps=2, use_ema=True), dynamic_growth_steps=4
        )
    },
    accumulating={
        "optimizer": lambda: optimizers.SGD(
            schedules.CosineDecay(0.01, 10, warmup_target=0.1, warmup_steps=4),
            gradient_accumulation_steps=2,
            weight_decay=0.1,
        )
    },
    averaging={"optimizer": lambda: optimizers.SGD(0.1, use_ema=True, ema_overwrite_frequency=4)},
)


def fit_text(cell):
    embedding = layers.Embedding(9, 4, mask_zero=True, embeddings_regularizer="l2")
    stack = [keras.Input((None,), dtype="int32"), embedding, cell(6), layers.Dense(1, "sigmoid")]
    model = keras.Sequential(stack)
    scores = ["accuracy", metrics.AUC(name="auc"), metrics.Precision(name="precision")]
    model.compile(optimizers.Adam(0.01), "binary_crossentropy", metrics=scores)
    x, y = integers(9, 20, 5) * np.tile(MASK, (4, 1)), integers(2, 20)
    fitted = train(model, x, y, batch_size=8, class_weight={1: 3.0})
    return fitted, model.predict(x, batch_size=8, verbose=0)


def fit_tagger(cell):
    """The mask must reach the loss."""
    recurrent = cell(4, return_sequences=True)
    if keras.backend.backend() == "jax":  # The reference drops the mask unless it is told.
        recurrent.supports_masking = True
    model = keras.Sequential([keras.Input((5, 2)), layers.Masking(), recurrent, layers.Dense(3)])
    loss = losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("rmsprop", loss)
    return train(model, normal(5, 5, 2) * MASK[..., None], integers(3, 5, 5))


def fit_two_heads(_):
    a, b = keras.Input((2,), name="a"), keras.Input((3,), name="b")
    joined = layers.Concatenate()([a, b])
    heads = {"p": layers.Dense(1, name="p")(joined), "q": layers.Dense(2, name="q")(joined)}
    model = keras.Model({"a": a, "b": b}, heads)
    model.compile("sgd", {"p": "mse", "q": "mae"}, {"p": 1.0, "q": 0.3}, metrics={"p": ["mae"]})
    x, y = {"a": normal(12, 2), "b": normal(12, 3)}, {"p": normal(12, 1), "q": normal(12, 2)}
    fitted = train(model, x, y, batch_size=6)
    return fitted, model.train_on_batch(x, y), model.predict(x, verbose=0)


def fit_generator(_):
    model = keras.Sequential([keras.Input((5,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    batches = ((normal(4, 5, seed=i), normal(4, 1, seed=i + 50)) for i in range(50))
    return train(model, batches, steps_per_epoch=3)


cases("fit", fit_text, lstm=layers.LSTM, gru=layers.GRU)
cases("fit", fit_tagger, tagger=layers.LSTM)
cases("fit", fit_two_heads, two_heads=None)
cases("fit", fit_generator, generator=None)


def compute(name):
    """A case's results, as a flat list of NumPy arrays."""
    keras.utils.clear_session(free_memory=False)
    return [np.asarray(leaf) for leaf in keras.tree.flatten(CASES[name]())]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with open(sys.argv[1], "wb") as file:
        pickle.dump({name: compute(name) for name in CASES}, file)
