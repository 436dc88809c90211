"""Models as users write them, for test_cli_layers.py, in a Python with Keras.

ordinary_models.py FOLDER NAME...    Saves each model, its data and its predictions. A name is
                                     that of a function here, or of one of keras.applications.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

ROWS = 4
random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=(ROWS, *shape)).astype("float32")


def pixels(*shape):
    return random.uniform(0, 255, (ROWS, *shape)).astype("float32")


def words(steps):
    ids = random.integers(1, 20, (ROWS, steps)).astype("int32")
    ids[0, -2:] = ids[1, 1] = ids[2, 2:] = 0
    return ids


def chain(x, *stack):
    for layer in stack:
        x = layer(x)
    return x


def block(x, memory=None):
    seen = layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x, use_causal_mask=memory is not None)
    x = layers.LayerNormalization()(layers.Add()([x, seen]))
    if memory is not None:
        seen = layers.MultiHeadAttention(2, 3, 5, 0.1)(query=x, value=memory, key=memory)
        x = layers.LayerNormalization()(x + seen)
    fed = chain(x, layers.Dense(16, "gelu"), layers.Dense(8), layers.Dropout(0.1))
    return layers.LayerNormalization()(layers.Add()([x, fed]))


def transformer():
    """An encoder and a decoder, over padded text."""
    source, target = keras.Input((None,), dtype="int32"), keras.Input((5,), dtype="int32")
    table = layers.Embedding(20, 8, mask_zero=True)
    memory = block(block(table(source)))
    decoded = block(table(target), memory)
    pooled = layers.GlobalAveragePooling1D()(memory)
    model = keras.Model([source, target], [layers.Dense(20, "softmax")(decoded), pooled])
    return model, [words(7), words(5)]


def vision_transformer():
    """Patches, a constant table of positions, and the first token's features."""
    x = keras.Input((8, 8, 3))
    h = chain(x, layers.Rescaling(1 / 255), layers.Conv2D(8, 4, 4), layers.Reshape((-1, 8)))
    h = block(h * 8**0.5 + np.sin(np.arange(32, dtype="float32")).reshape(4, 8))
    return keras.Model(x, layers.Dense(3)(h[:, 0])), [pixels(8, 8, 3)]


def attentions():
    """Each kind of attention, with its options."""
    a, b = keras.Input((5,), dtype="int32"), keras.Input((6,), dtype="int32")
    given, image = keras.Input((5, 6), dtype="bool"), keras.Input((3, 4, 2))
    q, v = (layers.Embedding(20, 4, mask_zero=True)(x) for x in (a, b))
    heads = layers.MultiHeadAttention
    outputs = [
        *heads(2, 3)(q, v, attention_mask=given, return_attention_scores=True),
        heads(2, 3, use_bias=False, output_shape=(2, 3))(q, v, layers.Dense(2)(v)),
        heads(2, 3, use_gate=True, sliding_window=2)(q, value=q),
        heads(2, 3)(q, q, attention_mask=np.tri(5, dtype=bool)[None]),
        *heads(2, 3)(image, image, return_attention_scores=True),
        *heads(2, 3, attention_axes=2)(image, image, return_attention_scores=True),
        layers.GroupQueryAttention(3, 4, 2)(q, v, use_causal_mask=True),
        *layers.Attention(use_scale=True)([q, v], return_attention_scores=True),
        layers.Attention(True, "concat", 0.1)([q, v, layers.Dense(4)(v)]),
        layers.GlobalAveragePooling1D()(layers.AdditiveAttention()([q, q], use_causal_mask=True)),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", "d")(q),
        layers.EinsumDense("...x,xy->...y", 3, bias_axes="y")(image),
    ]
    inputs = [words(5), words(6), floats(5, 6) > -0.5, floats(3, 4, 2)]
    return keras.Model([a, b, given, image], outputs), inputs


def tabular():
    """Adapted and given statistics, noise and constraints."""
    x, data = keras.Input((6,)), 3 * floats(6) + 2
    adapted, whole = layers.Normalization(), layers.Normalization(None, invert=True)
    adapted.adapt(data)
    whole.adapt(data)
    h = chain(
        x,
        adapted,
        layers.Normalization(mean=np.arange(6) / 6, variance=np.arange(1, 7)),
        layers.GaussianNoise(0.1),
        layers.Dense(8, kernel_constraint="max_norm", bias_constraint="non_neg"),
        layers.PReLU(),
        layers.GaussianDropout(0.1),
        layers.AlphaDropout(0.1),
        layers.ActivityRegularization(0.01, 0.02),
        layers.RMSNormalization(),
        layers.UnitNormalization(),
        layers.Normalization(mean=0.1, variance=0.2),
        whole,
    )
    model = keras.Model(x, layers.Dense(3, "softmax")(h))
    metrics = ["accuracy", keras.metrics.F1Score("macro")]
    model.compile(keras.optimizers.Nadam(), "categorical_crossentropy", metrics=metrics)
    return model, [data]


def augmented():
    """Every augmentation layer that is the identity outside training."""
    augment = keras.Sequential(
        [
            layers.RandomFlip(),
            layers.RandomCrop(6, 6),
            *(layers.RandomRotation(0.1), layers.RandomZoom(0.1), layers.RandomShear(0.1)),
            *(layers.RandomTranslation(0.1, 0.1), layers.RandomPerspective()),
            *(layers.RandomBrightness(0.1), layers.RandomContrast(0.1), layers.RandomHue(0.1)),
            *(layers.RandomSaturation(0.1), layers.RandomSharpness(0.1), layers.RandomInvert()),
            *(layers.RandomColorJitter(), layers.RandomColorDegeneration(0.1)),
            *(layers.RandomGrayscale(), layers.RandomPosterization(4), layers.RandomErasing()),
            *(layers.RandomGaussianBlur(), layers.RandomElasticTransform(), layers.RandAugment()),
            *(layers.AugMix(), layers.CutMix(), layers.MixUp(), layers.Solarization(0.1, 0.1)),
        ]
    )
    x = keras.Input((8, 8, 3))
    h = chain(x, augment, layers.Rescaling([0.01, 0.02, 0.03], np.array([-1, 0, 1.0])))
    h = chain(
        h, layers.Conv2D(2, 3, activation=layers.LeakyReLU(0.1)), layers.SpatialDropout2D(0.2)
    )
    return keras.Model(x, h), [pixels(8, 8, 3)]


def resampling():
    """Resizing, cropping and repeating, and the norm of groups."""
    x, free = keras.Input((7, 10, 4)), keras.Input((None, None, 2))
    steps, volume = layers.Reshape((70, 4))(x), layers.Reshape((7, 5, 2, 4))(x)
    filters = ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"]
    on_images = [
        *(layers.Resizing(4, 13, name) for name in filters),
        *(layers.UpSampling2D((2, 3), interpolation=name) for name in filters[:3]),
        layers.Resizing(3, 4, antialias=True),
        *(layers.Resizing(5, n, crop_to_aspect_ratio=True) for n in (4, 12)),
        *(layers.Resizing(5, n, pad_to_aspect_ratio=True, fill_value=0.5) for n in (4, 12)),
        *(layers.CenterCrop(4, 5), layers.CenterCrop(9, 6), layers.CenterCrop(7, 6)),
        layers.UpSampling2D(data_format="channels_first"),
        *(layers.Cropping2D(((1, 0), (2, 3))), layers.Cropping2D(1, "channels_first")),
        *(layers.GroupNormalization(2), layers.GroupNormalization(-1, center=False)),
        *(layers.GroupNormalization(5, axis=2), layers.PReLU(shared_axes=[1, 2])),
    ]
    outputs = [layer(x) for layer in on_images]
    outputs += [chain(steps, layers.UpSampling1D(3), layers.Cropping1D((2, 5)))]
    outputs += [chain(volume, layers.UpSampling3D(), layers.SpatialDropout3D(0.1))]
    outputs += [layers.Cropping3D((1, 2, 0))(volume), layers.Resizing(5, 5)(free)]
    outputs += [chain(free, layers.UpSampling2D(), layers.Cropping2D(1))]
    return keras.Model([x, free], outputs), [floats(7, 10, 4), floats(6, 9, 2)]


def operations():
    """Indexing and keras.ops, with positional, keyword and constant arguments."""
    x, ids = keras.Input((4, 6)), keras.Input((4,), dtype="int32")
    positive, table = ops.abs(x) + 0.5, random.normal(size=(6, 3)).astype("float32")
    of_any = "exp expm1 sin cos tan tanh sinh cosh arctan square sign floor ceil round negative erf"
    of_any += " relu relu6 sigmoid silu softplus softsign gelu elu selu leaky_relu log_sigmoid"
    of_any += " hard_sigmoid hard_silu softmax log_softmax stop_gradient zeros_like ones_like"
    of_two = "add subtract multiply divide power maximum minimum mod floor_divide arctan2"
    tests = "equal not_equal less less_equal greater greater_equal logical_and logical_xor"
    each = [getattr(ops, name)(x) for name in of_any.split()]
    each += [getattr(ops, f)(positive) for f in ("sqrt", "rsqrt", "log", "log1p", "reciprocal")]
    each += [getattr(ops, name)(positive, x) for name in of_two.split()]
    each += [ops.cast(getattr(ops, name)(x, 0.1), "float32") for name in tests.split()]
    each += [abs(-x), 1 - x, 2 / positive, x**2, ops.add(x1=x, x2=table[:, 1])]
    each += [ops.where(~(x > 0) | (x > 1), x, 0.5), ops.clip(x, -0.5, 1), ops.cumsum(x, axis=1)]
    each += [ops.flip(x, 1), ops.roll(x, 2, 2), ops.sort(x), ops.normalize(x), ops.softmax(x, 1)]
    each += [ops.gelu(x, False), ops.leaky_relu(x, 0.1), x * ops.convert_to_tensor(table[:, 0])]
    each += [ops.tril(x), ops.nan_to_num(ops.log(x), 2.0), ops.divide_no_nan(x, ops.relu(x))]
    reductions = (ops.sum, ops.mean, ops.max, ops.min, ops.prod, ops.std, ops.var, ops.logsumexp)
    outputs = [
        ops.stack(each, axis=1),
        ops.concatenate([f(x, axis=1, keepdims=True) for f in reductions], 1),
        *(x[:, -1], x[..., 1:5:2], x[:, ::-1, None, 2], x[:, 1:, :-2], ops.argmax(x, -1)),
        *(ops.reshape(x, (-1, 2, 12)), ops.transpose(x, (0, 2, 1)), ops.swapaxes(x, 1, 2)),
        *(ops.squeeze(ops.expand_dims(x, 1), 1), ops.moveaxis(x, 1, -1), ops.tile(x, (1, 2, 1))),
        *(ops.repeat(x, 2, 1), ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=2.0)),
        *(*ops.split(x, 2, -1), ops.split(x, [1, 3], 1)[1], ops.unstack(x, axis=1)[2]),
        *(x @ table, ops.matmul(x, ops.swapaxes(x, 1, 2)), ops.einsum("bij,bkj->bik", x, x)),
        *(
            ops.take(x, np.array([2, 0]), axis=1),
            ops.take_along_axis(x, ids[..., None] % 6, axis=2),
        ),
        *(ops.one_hot(ids, 20), *ops.top_k(x, 2), ops.norm(x, axis=-1), ops.any(x > 1, 1)),
        ops.pad(x, ((0, 0), (1, 1), (0, 0)), "reflect"),
        *(ops.dot(x, table), ops.image.extract_patches(ops.stack([x, positive], -1), 2)),
        ops.nn.depth_to_space(ops.nn.space_to_depth(x[..., None], 2) * np.arange(4.0), 2),
        *(layers.CategoryEncoding(20, mode)(ids) for mode in ("one_hot", "multi_hot", "count")),
        *(layers.Discretization([-1, 0, 0.5], output_mode=m)(x[:, 0]) for m in ("int", "count")),
        keras.activations.relu(x, 0.1, 1.0),
        ops.image.resize(x[..., None], (3, 8)),
    ]
    return keras.Model([x, ids], outputs), [floats(4, 6), words(4)]


def stateful():
    """Two batches of two rows, the second of which goes on from the first."""
    model = keras.Sequential(
        [
            keras.Input((3, 2), batch_size=2),
            layers.LSTM(3, stateful=True, return_sequences=True),
            layers.Bidirectional(layers.GRU(2, stateful=True, return_sequences=True)),
            layers.RNN(layers.SimpleRNNCell(2), stateful=True),
        ]
    )
    return model, [floats(3, 2)]


def cells():
    """RNN over one cell and over a stack, with a mask."""
    ids = keras.Input((6,), dtype="int32")
    x = layers.Embedding(20, 4, mask_zero=True)(ids)

    def stack():
        return [layers.LSTMCell(3), layers.GRUCell(4), layers.SimpleRNNCell(2)]

    *_, h, c = one = layers.RNN(layers.LSTMCell(3), return_state=True)(x)
    outputs = [
        *one,
        layers.RNN(layers.LSTMCell(3), True)(
            x, initial_state=[h, c], mask=keras.ops.not_equal(ids, 0)
        ),
        layers.RNN(stack(), return_sequences=True, go_backwards=True)(x),
        layers.RNN(layers.StackedRNNCells([layers.GRUCell(3), layers.GRUCell(2)]))(x),
        layers.Bidirectional(layers.RNN(stack(), return_sequences=True))(x),
    ]
    return keras.Model(ids, outputs), [words(6)]


def under_policy(name):
    keras.config.set_dtype_policy(name)
    x = keras.Input((6, 6, 3))
    h = chain(x, layers.Rescaling(0.5), layers.Conv2D(8, 3), layers.BatchNormalization())
    h = block(chain(h, layers.PReLU(), layers.GroupNormalization(2), layers.Reshape((-1, 8))))
    model = keras.Model(x, chain(h, layers.LSTM(4), layers.Dense(3)))
    model.compile("adam", "mse")
    keras.config.set_dtype_policy("float32")
    return model, [floats(6, 6, 3)]


def mixed_float16():
    return under_policy("mixed_float16")


def mixed_bfloat16():
    return under_policy("mixed_bfloat16")


def rounding():
    """One product, whose bits show whether the input, the weights and the result are rounded."""
    x = keras.Input((1,))
    return keras.Model(x, layers.Dense(64, use_bias=False, dtype="mixed_bfloat16")(x)), [floats(1)]


def application(name):
    """Its weights keep the signal alive, so that the logits depend on every layer."""
    side = 75 if "ception" in name else 32
    options = {"weights": None, "input_shape": (side, side, 3), "classes": 10}
    model = getattr(keras.applications, name)(**options, classifier_activation=None)
    x = pixels(side, side, 3) * np.linspace(0.3, 1, ROWS, dtype="float32").reshape(-1, 1, 1, 1)
    for weight in model.trainable_weights:
        shape = tuple(weight.shape)
        if len(shape) > 1:
            fan_in = np.prod(shape[:2] if shape[-1] == 1 else shape[:-1])
            weight.assign(random.standard_normal(shape, "float32") * (1.5 / fan_in) ** 0.5)
        else:
            is_offset = weight.name in ("bias", "beta")
            weight.assign(random.uniform(*((-0.1, 0.3) if is_offset else (0.4, 0.8)), shape))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    if norms:
        calibrate(model, np.concatenate([x, pixels(side, side, 3)]))
    for layer in norms:  # A channel that hardly varies would magnify rounding errors.
        variance = layer.moving_variance.numpy()
        layer.moving_variance.assign(variance + 0.1 * variance.mean())
    return model, [x]


def calibrate(model, x):
    import jax

    variables = model.trainable_variables, model.non_trainable_variables
    values = ([v.value for v in group] for group in variables)
    step = jax.jit(lambda *arrays: model.stateless_call(*arrays, training=True)[1])
    for variable, value in zip(variables[1], step(*values, x), strict=True):
        variable.assign(value)


def save(stem):
    if stem.name in globals():
        model, inputs = globals()[stem.name]()
        for weight in model.trainable_weights:
            weight.assign(weight + random.normal(0, 0.3, weight.shape))
    else:
        model, inputs = application(stem.name)
    model.save(f"{stem}.keras")
    x = inputs[0] if len(inputs) == 1 else inputs
    if stem.name == "stateful":  # On JAX, `predict` starts each batch from the same states.
        outputs = [np.concatenate([model(x[:2]), model(x[2:])])]
    else:
        outputs = keras.tree.flatten(model.predict(x, verbose=0))
    np.savez(f"{stem}-keras.npz", *(np.asarray(y, "float32") for y in outputs))
    y = random.random(outputs[0].shape, "float32")
    np.savez(f"{stem}.npz", **{f"x{i}": x for i, x in enumerate(inputs)}, y=y)
    if stem.name in ("tabular", "mixed_float16"):
        logs = model.evaluate(x, y, verbose=0, return_dict=True)
        Path(f"{stem}.json").write_text(json.dumps(logs))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for name in sys.argv[2:]:
        save(Path(sys.argv[1]) / name)
