"""Exported models against Tindra, in ONNX Runtime and in LiteRT's interpreter."""

import os
import sys
from functools import partial

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import run_code
from reference_cases import CASES, MASK, fill, normal
from whole_networks import draw, transformer

import exported
import tindra
from exported import SUFFIXES, assert_agree, load, operators
from tindra.export import ExportError

APPLICATIONS = """
    MobileNetV3Small ResNet50 ResNet50V2 MobileNetV2 EfficientNetB0 EfficientNetV2B0 DenseNet121
    InceptionV3 Xception ConvNeXtTiny
""".split()  # noqa: SIM905


@pytest.fixture(params=SUFFIXES)
def export(request, tmp_path):
    def write(model, **options):
        path = tmp_path / f"model.{SUFFIXES[request.param]}"
        model.export(path, format=request.param, verbose=False, **options)
        return path

    write.format = request.param
    return write


def check(model, path, *batches):
    run = load(path)
    for inputs in batches:
        expected = model.predict_on_batch(inputs if len(inputs) > 1 else inputs[0])
        assert_agree(run(*inputs), keras.tree.flatten(expected))


def of_layers(shape, *stack):
    y = x = keras.Input(shape)
    for layer in stack:
        y = layer(y)
    return fill(keras.Model(x, y))


# The layers that are compared with JAX, with their masks and initial states.
SEQUENCE_CASES = {
    name: case
    for name, case in CASES.items()
    if name.split("-")[0] in ("lstm", "gru", "rnn", "layer")
}


@pytest.mark.parametrize("name", SEQUENCE_CASES)
def test_recurrent_layers(name, export):
    case = SEQUENCE_CASES[name]
    x, options = keras.Input((None, 3)), {}
    if "mask" in case.keywords:
        options["mask"] = keras.Input((None,), dtype="bool")
    if case.keywords.get("states"):
        options["initial_state"] = [keras.Input((4,)) for _ in range(case.keywords["states"])]
    inputs = [x, *keras.tree.flatten(list(options.values()))]
    outputs = case.args[0]()(x, **options)
    model = fill(keras.Model(inputs if options else x, outputs))

    def batch(mask):
        states = [normal(len(mask), 4, seed=i) for i in (1, 2)]
        return [normal(*mask.shape, 3), mask, *states][: len(inputs)]

    path = export(model)
    check(model, path, batch(MASK), batch(normal(2, 9) > 0), batch(np.ones((1, 1), bool)))
    if export.format == "onnx" and name.endswith(("masked", "backwards", "state", "last", "bias")):
        assert operators(path).count(name.split("-")[0].upper()) == 1
        assert "Loop" not in operators(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"go_backwards": True, "zero_output_for_mask": True, "activation": "relu"},
        {"use_bias": False, "return_sequences": False},
    ],
)
@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("op", ["RNN", "GRU"])
def test_a_simple_rnn_and_a_gru_that_resets_first_are_one_operator(
    op, is_masked, options, tmp_path
):
    x, state, mask = keras.Input((None, 3)), keras.Input((4,)), keras.Input((None,), dtype="bool")
    kind = layers.SimpleRNN if op == "RNN" else partial(layers.GRU, reset_after=False)
    layer = kind(4, return_state=True, **{"return_sequences": True, **options})
    inputs = [x, state, mask][: 2 + is_masked]
    outputs = layer(x, initial_state=[state], mask=mask if is_masked else None)
    model, path = fill(keras.Model(inputs, outputs)), tmp_path / "model.onnx"
    model.export(path, format="onnx", verbose=False)
    masks = MASK, normal(3, 9) > 0, np.array([[False], [True]])
    batches = ([normal(*m.shape, 3), normal(len(m), 4, seed=1), m][: len(inputs)] for m in masks)
    check(model, path, *batches)
    assert (operators(path).count(op), operators(path).count("Loop")) == (1, 0)


def test_inputs_may_differ_in_their_first_axes(export):
    a, b = keras.Input((3,)), keras.Input((3,))
    mean = layers.Lambda(lambda b: ops.sum(b, axis=0, keepdims=True) / b.shape[0], (3,))(b)
    x, y = normal(2, 3), normal(5, 3, seed=1)
    assert_agree(load(export(keras.Model([a, b], a - mean)))(x, y), [x - y.mean(0)])


IMAGE, SEQUENCE = (None, None, 4), (None, 4)
WINDOWS = {
    "same": (
        IMAGE,
        partial(layers.Conv2D, 3, 3, 2, "same"),
        partial(layers.Conv2D, 2, 4, 2, "same"),
    ),
    "valid": (IMAGE, partial(layers.Conv2D, 6, (3, 2), (2, 1), groups=2, activation="relu6")),
    "dilated": (IMAGE, partial(layers.Conv2D, 3, 3, padding="same", dilation_rate=2)),
    "padded": (
        IMAGE,
        partial(layers.ZeroPadding2D, ((1, 2), (0, 1))),
        partial(layers.Conv2D, 3, 3, 2),
    ),
    "separable": (IMAGE, partial(layers.SeparableConv2D, 3, 3, depth_multiplier=2)),
    "transposed": (IMAGE, partial(layers.Conv2DTranspose, 3, 3, 2, "same", activation="gelu")),
    "max_pool": (IMAGE, partial(layers.MaxPooling2D, 3, 2, "same"), layers.GlobalAveragePooling2D),
    "average_pool": (IMAGE, partial(layers.AveragePooling2D, 3, 2, "same"), layers.MaxPooling2D),
    "resampled": (IMAGE, layers.UpSampling2D, partial(layers.Cropping2D, 1)),
    "resized": ((8, 6, 3), partial(layers.Resizing, 5, 9), layers.PReLU),
    "group_norm": (IMAGE, partial(layers.GroupNormalization, 2), layers.RMSNormalization),
    "channels_first": ((4, 9, 8), partial(layers.Conv2D, 3, 3, data_format="channels_first")),
    "causal": (SEQUENCE, partial(layers.Conv1D, 3, 3, padding="causal", dilation_rate=2)),
    "one_axis": (
        SEQUENCE,
        partial(layers.Conv1DTranspose, 3, 2, 3),
        partial(layers.AveragePooling1D, 2),
    ),
    "after_dense": (SEQUENCE, partial(layers.Dense, 3, "relu"), partial(layers.Conv1D, 2, 2)),
    "each_step": ((None, 6, 2), lambda: layers.TimeDistributed(layers.Conv1D(2, 3))),
    "looped": ((None, 6, 2), lambda: layers.TimeDistributed(layers.LSTM(2))),
    "three_axes": ((5, None, 6, 2), partial(layers.Conv3D, 3, 2, activation="silu")),
    "conv_lstm": ((None, 6, 5, 2), partial(layers.ConvLSTM2D, 3, 3, return_sequences=True)),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_convolutional_layers(name, export):
    shape, *makers = WINDOWS[name]
    model = of_layers(shape, *(make() for make in makers))
    sizes = [(2, 12, 9), (1, 7, 14)]
    batches = [[normal(b, *(n or rest[i % 2] for i, n in enumerate(shape)))] for b, *rest in sizes]
    check(model, export(model), *batches)


ATTENTION = {
    "multi_head": partial(layers.MultiHeadAttention, 2, 4, value_dim=3),
    "dropout": partial(layers.MultiHeadAttention, 2, 4, dropout=0.5),
    "grouped": partial(layers.GroupQueryAttention, 4, 4, 2),
    "dot": layers.Attention,
    "additive": layers.AdditiveAttention,
}


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("name", ATTENTION)
def test_attention_between_sequences_of_two_lengths(name, is_causal, export):
    ids = [keras.Input((None,), dtype="int32") for _ in range(2)]
    pair = list(map(layers.Embedding(4, 8, mask_zero=True), ids))
    arguments = [pair] if name in ("dot", "additive") else pair
    model = fill(keras.Model(ids, ATTENTION[name]()(*arguments, use_causal_mask=is_causal)))
    draw_ids = partial(np.random.default_rng(0).integers, 0, 4, dtype=np.int32)
    batches = [draw_ids((2, 7)), draw_ids((2, 3))], [draw_ids((5, 4)), draw_ids((5, 5)) * MASK]
    check(model, export(model), *batches)


def test_a_transformer_is_made_of_the_operators_that_runtimes_optimise(export):
    model, ids = transformer()
    path = export(model, input_signature=[keras.InputSpec("int32", (None, 24))])
    check(model, path, [ids], [ids[:1]])
    counts = {"Attention": 2, "LayerNormalization": 4, "Gelu": 2}
    if export.format == "litert":
        counts = {"SOFTMAX": 2, "GELU": 2, "BATCH_MATMUL": 4}
    assert {name: operators(path).count(name) for name in counts} == counts


@pytest.mark.parametrize("name", APPLICATIONS[: 10 if os.environ.get("TINDRA_TEST_ALL") else 1])
def test_applications(name, tmp_path):
    make = getattr(keras.applications, name)
    model = make(weights=None, input_shape=(96, 96, 3), classes=10, classifier_activation=None)
    random = np.random.default_rng(1)
    for weight in model.trainable_weights:
        # With offsets near 0, a deep random network magnifies float32's rounding past 1e-4.
        weight.assign(draw(weight, random) + (weight.name == "beta"))
    images = random.uniform(0, 255, (3, 96, 96, 3)).astype("float32")
    for layer in model.layers:  # Statistics that fit the images keep the outputs dependent on them.
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum, layer.epsilon = 0.0, 0.1
    tindra.jit(partial(model, training=True))(images)
    scores = model.predict_on_batch(images)
    assert np.ptp(scores, axis=0).max() > 1e-3 * abs(scores).max()
    for format, suffix in SUFFIXES.items():
        path = tmp_path / f"model.{suffix}"
        model.export(path, format=format, verbose=False)
        check(model, path, [images], [images[:1]])
        path.unlink()


BERT = """
import sys
from pathlib import Path
import keras, keras_hub, numpy as np, onnx
from exported import SUFFIXES, assert_agree, load

model = keras_hub.models.BertBackbone(100, 2, 2, 32, 64, max_sequence_length=128)
random = np.random.default_rng(0)
for weight in model.weights:
    weight.assign(weight.numpy() + random.normal(0, 0.2, weight.shape))
paths = [Path(sys.path[0], f"bert.{suffix}") for suffix in SUFFIXES.values()]
for format, path in zip(SUFFIXES, paths):
    model.export(path, format=format, verbose=False)
    run = load(path)
    for shape in (3, 20), (1, 7):
        names = [x.name for x in onnx.load(paths[0]).graph.input]
        highs = {name: 100 if name == "token_ids" else 2 for name in names}
        inputs = {key: random.integers(0, high, shape, "int32") for key, high in highs.items()}
        outputs, expected = run(*inputs.values()), model.predict_on_batch(inputs)
        assert_agree(outputs, [expected[name] for name in outputs])
        print(len(outputs))
"""


def test_keras_hubs_bert(tmp_path):
    folders = [os.environ.get(f"TINDRA_TEST_{name}") for name in ("OLDER_KERAS", "KERAS_HUB")]
    if not all(folders):
        pytest.skip("TINDRA_TEST_OLDER_KERAS and TINDRA_TEST_KERAS_HUB do not both name folders")
    path = os.pathsep.join([*folders, os.path.dirname(exported.__file__), *sys.path])
    assert run_code(tmp_path, BERT, PYTHONPATH=path, TINDRA_DEVICE="cpu").split() == ["2"] * 4


def test_normalisation_and_activation_join_the_convolution(export):
    stack = layers.Conv2D(3, 3), layers.BatchNormalization(), layers.ReLU()
    model = of_layers((8, 8, 2), *stack)
    path = export(model)
    check(model, path, [normal(2, 8, 8, 2)])
    onnx = ["Transpose", "Conv", "Transpose", "Relu", "Identity"]
    assert operators(path) == (onnx if export.format == "onnx" else ["CONV_2D"])


def test_names_are_kept(export):
    a, b = keras.Input((3,), name="t0"), keras.Input((2,), name='größe "b"')
    y = layers.Dense(2, name="score")(a) + b
    path = export(keras.Model([a, b], {"sum": y, "same": b}))
    assert set(load(path)(normal(4, 3), normal(4, 2))) == {"sum", "same"}
    assert b.name.encode() in path.read_bytes()
    assert list(load(export(keras.Model(a, layers.Dense(2, name="p")(a))))(normal(1, 3))) == ["p"]


def test_a_subclassed_model_and_a_mixed_policy(export):
    class Twice(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(3, dtype="mixed_float16")

        def call(self, x):
            return ops.cast(self.dense(self.dense(x)), "float32")

    model, x = Twice(), normal(2, 3)
    with pytest.raises(ValueError, match="is not built"):
        export(model)
    model(x)
    kernel, bias = fill(model).get_weights()
    assert_agree(load(export(model))(x), [(x @ kernel + bias) @ kernel + bias])


class OnHost(layers.Layer):
    state_size = 3

    def call(self, x, states=None):
        y = tindra.callback(np.sin, x, x)
        return y if states is None else (y + states[0], [y + states[0]])


REFUSED = {
    "callback": lambda: OnHost(name="culprit"),
    "callback into": lambda: layers.RNN(OnHost(), name="culprit"),
    "random numbers": lambda: layers.Lambda(
        lambda x: x + keras.random.normal(x.shape, seed=1), (None, 3), name="culprit"
    ),
    "keeps no state": lambda: layers.GRU(2, stateful=True, name="culprit"),
    "open axis": lambda: layers.Lambda(lambda x: x * (600 % x.shape[1]), (None, 3), name="culprit"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_layer_and_leaves_the_old_file(cause, export):
    path = export(of_layers((3,), layers.Dense(2)))
    before = path.read_bytes()
    x = keras.Input((None, 3), batch_size=2)
    inner = keras.Sequential([layers.Dense(3), REFUSED[cause](), layers.Dense(2)])
    with pytest.raises(ExportError, match=f"'culprit'.*{cause}"):
        export(keras.Model(x, inner(x)), input_signature=[x])
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


class Special(layers.Layer):
    def call(self, x):
        return 2 * x if ops.shape(x)[1] == 32 else x


APART = {
    r"\(\d+, 32, 3\) apart from others, through `return 2 \* x if": lambda: Special(name="culprit"),
    r"\(\d+, 1, 3\) apart": lambda: layers.Lambda(
        lambda x: ops.reshape(ops.softmax(ops.squeeze(x), axis=1), x.shape),
        (None, 3),
        name="culprit",
    ),
    r"\(\d+, 6001, 3\) apart": lambda: layers.Lambda(
        lambda x: x + ops.sum(x[:, 6000:7000:2], 1, True), (None, 3), name="culprit"
    ),
}


@pytest.mark.parametrize("cause", APART, ids=["test", "squeeze", "slice"])
def test_the_layer_that_treats_a_size_apart_is_named(cause, tmp_path):
    inner = keras.Sequential([layers.Dense(3), APART[cause](), layers.Dense(2)])
    x = keras.Input((None, 3), batch_size=2)
    with pytest.raises(ExportError, match=f"'culprit'.*{cause}"):
        keras.Model(x, inner(x)).export(tmp_path / "m.onnx", format="onnx", input_signature=[x])


def test_a_loaded_lambda_is_the_users_code(tmp_path):
    layer = layers.Lambda(lambda x: 2 * x if int(x.shape[1]) == 32 else x, (None, 3))
    keras.Sequential([keras.Input((None, 3)), layer]).save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras", safe_mode=False)
    with pytest.raises(ExportError, match="into a plain number"):
        model.export(tmp_path / "m.onnx", format="onnx")


def test_settings_that_tindra_lacks_are_refused(tmp_path):
    model = of_layers((3,), layers.Dense(2))
    with pytest.raises(TypeError, match="optimizations"):
        model.export(tmp_path / "m.tflite", format="litert", optimizations=["DEFAULT"])
    with pytest.raises(NotImplementedError, match="format='onnx'"):
        model.export(tmp_path / "m")
    assert not list(tmp_path.iterdir())
