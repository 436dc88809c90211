"""Whole programs in the styles of tutorials, which run unchanged on TensorFlow and on `tindra.tf`.

Each takes its weights and its noise from NumPy, so the two must give the same numbers. None
trains an Embedding with Adam, which on TensorFlow squares a repeated id's gradients one by one.
"""

import numpy as np
import tf_guides
from tf_cases import plain


def fix_weights(model, rng):
    for weight in model.trainable_variables:
        weight.assign(rng.normal(0, 0.3, tuple(weight.shape)).astype("float32"))
    return model


def floats(rng, *shape):
    return rng.normal(size=shape).astype("float32")


def logs_of(history):
    return {name: np.array(values, "float32") for name, values in history.history.items()}


def raw_loop(tf, rng, folder):
    class Dense(tf.Module):
        def __init__(self, inputs, units, name=None):
            super().__init__(name=name)
            self.w = tf.Variable(floats(rng, inputs, units) / 3, name="w")
            self.b = tf.Variable(tf.zeros([units]), name="b")

        def __call__(self, x):
            return tf.matmul(x, self.w) + self.b

    class Network(tf.Module):
        def __init__(self):
            self.layers = [Dense(6, 8), Dense(8, 3)]
            self.steps = tf.Variable(0, trainable=False)

        @tf.function
        def __call__(self, x):
            return self.layers[1](tf.nn.relu(self.layers[0](x)))

    net, optimizer = Network(), tf.optimizers.Adam(0.05)
    accuracy = tf.keras.metrics.SparseCategoricalAccuracy()
    rows = tf.data.Dataset.from_tensor_slices((floats(rng, 40, 6), rng.integers(0, 3, 40)))

    def step(x, y):
        with tf.GradientTape() as tape:
            logits = net(x)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
        gradients = tape.gradient(loss, net.trainable_variables)
        gradients, _ = tf.clip_by_global_norm(gradients, 1.0)
        optimizer.apply_gradients(zip(gradients, net.trainable_variables, strict=True))
        accuracy.update_state(y, logits)
        net.steps.assign_add(1)
        return loss

    losses = [f(x, y) for f in (tf.function(step), step) for x, y in rows.batch(16).repeat(2)]
    return losses, accuracy.result(), net.variables, [module.name for module in net.submodules]


def vae(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers

    class Autoencoder(keras.Model):
        def __init__(self):
            super().__init__()
            self.encoder = keras.Sequential(
                [keras.Input((4, 4, 1)), layers.Conv2D(3, 3, 2, "same"), layers.Flatten()]
            )
            self.encoder.add(layers.Dense(4))
            self.decoder = keras.Sequential([keras.Input((2,)), layers.Dense(8, tf.nn.relu)])
            self.decoder.add(layers.Reshape((2, 2, 2)))
            self.decoder.add(layers.Conv2DTranspose(1, 3, 2, "same"))
            self.tracker = keras.metrics.Mean("loss")

        def train_step(self, data):
            x, noise = data
            with tf.GradientTape() as tape:
                mean, log_variance = tf.split(self.encoder(x), num_or_size_splits=2, axis=1)
                logits = self.decoder(mean + tf.exp(0.5 * log_variance) * noise)
                errors = tf.nn.sigmoid_cross_entropy_with_logits(labels=x, logits=logits)
                divergence = tf.square(mean) + tf.exp(log_variance) - log_variance - 1
                loss = tf.reduce_mean(
                    tf.reduce_sum(errors, axis=[1, 2, 3]) + tf.reduce_sum(divergence, 1) / 2
                )
            weights = self.trainable_weights
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            self.tracker.update_state(loss)
            return {"loss": self.tracker.result()}

    model = fix_weights(Autoencoder(), rng)
    model.compile(keras.optimizers.Adam(0.01))
    data = rng.uniform(size=(20, 4, 4, 1)).astype("float32"), floats(rng, 20, 2)
    history = model.fit(tf.data.Dataset.from_tensor_slices(data).batch(8), epochs=3, verbose=0)
    return logs_of(history), model.decoder(tf.ones((1, 2)))


def gan(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers

    def network(inputs, outputs):
        parts = [keras.Input((inputs,)), layers.Dense(6, "tanh"), layers.Dense(outputs)]
        return fix_weights(keras.Sequential(parts), rng)

    class Adversaries(keras.Model):
        def __init__(self):
            super().__init__()
            self.generator, self.critic = network(2, 3), network(3, 1)
            self.optimizers = keras.optimizers.SGD(0.05), keras.optimizers.RMSprop(0.01)

        def penalty(self, real, fake):
            share = tf.linspace(0.0, 1.0, 8)[: tf.shape(real)[0], tf.newaxis]
            between = real + share * (fake - real)
            with tf.GradientTape() as tape:
                tape.watch(between)
                score = self.critic(between)
            slopes = tf.norm(tape.gradient(score, [between])[0], axis=1)
            return tf.reduce_mean((slopes - 1.0) ** 2)

        def train_step(self, data):
            real, noise = data
            with tf.GradientTape() as first, tf.GradientTape() as second:
                fake = self.generator(noise, training=True)
                fooled = tf.reduce_mean(self.critic(fake))
                losses = -fooled, fooled - tf.reduce_mean(self.critic(real))
                losses = losses[0], losses[1] + 10 * self.penalty(real, fake)
            parts = self.generator, self.critic
            for i, tape in enumerate([first, second]):
                weights = parts[i].trainable_weights
                self.optimizers[i].apply(tape.gradient(losses[i], weights), weights)
            return {"generator": losses[0], "critic": losses[1]}

    model = Adversaries()
    model.compile()
    history = model.fit(floats(rng, 16, 3), floats(rng, 16, 2), 8, 3, 0, shuffle=False)
    return logs_of(history), model.generator.weights


def text_from_folders(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers
    for kind, words in {"bad": "Dull awful slow film", "good": "Fine great café film"}.items():
        (folder / kind).mkdir()
        for i in range(8):
            text = " ".join(rng.choice(words.split(), 2 + i % 4)) + "!<br />The end."
            (folder / kind / f"{i}.txt").write_text(text, encoding="utf-8")
    raw = keras.utils.text_dataset_from_directory(folder, batch_size=6, shuffle=False)

    def standardize(text):
        text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
        return tf.strings.regex_replace(text, "[[:punct:]]", "")

    vectorize = layers.TextVectorization(12, standardize, output_sequence_length=6)
    vectorize.adapt(raw.map(lambda text, label: text))
    ids = raw.map(lambda text, label: (vectorize(tf.expand_dims(text, -1)), label))
    parts = [layers.Embedding(12, 4, mask_zero=True), layers.LSTM(3), layers.Dense(1)]
    model = fix_weights(keras.Sequential([keras.Input((6,)), *parts]), rng)
    loss = tf.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.1), loss)
    first = model.fit(ids.cache().prefetch(tf.data.AUTOTUNE), epochs=2, verbose=0)
    whole = keras.Sequential([vectorize, model])
    whole.compile("sgd", loss)
    second = whole.fit(raw, epochs=2, verbose=0, class_weight={0: 2.0, 1: 0.5})
    text = keras.Input((1,), dtype=tf.string)
    keras.Model(text, model(vectorize(text))).save(folder / "whole.keras")
    loaded = keras.models.load_model(folder / "whole.keras", {"standardize": standardize})
    samples = tf.constant(["A great film", "awful"])
    predictions = [each.predict(samples, verbose=0) for each in (whole, loaded)]
    return raw.class_names, logs_of(first), logs_of(second), predictions


def character_generation(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers
    text = "the rain in spain stays mainly in the plain. " * 3
    to_ids = layers.StringLookup(vocabulary=sorted(set(text)), mask_token=None)
    to_chars = layers.StringLookup(vocabulary=to_ids.get_vocabulary(), invert=True)
    ids = tf.data.Dataset.from_tensor_slices(to_ids(tf.strings.unicode_split(text, "UTF-8")))
    pairs = ids.batch(9, drop_remainder=True).map(lambda row: (row[:-1], row[1:])).batch(5)

    class Writer(keras.Model):
        def __init__(self, size):
            super().__init__()
            self.embedding = layers.Embedding(size, 5)
            self.gru = layers.GRU(8, return_sequences=True, return_state=True)
            self.dense = layers.Dense(size)

        def call(self, x, state=None, return_state=False):
            x, state = self.gru(self.embedding(x), initial_state=state)
            return (self.dense(x), state) if return_state else self.dense(x)

    model = Writer(to_ids.vocabulary_size())
    model(next(iter(pairs))[0])
    loss = tf.losses.SparseCategoricalCrossentropy(from_logits=True)
    fix_weights(model, rng).compile(keras.optimizers.SGD(0.5, 0.9), loss)
    history = model.fit(pairs, epochs=4, verbose=0)

    @tf.function
    def one_step(chars, state):
        x = to_ids(tf.strings.unicode_split(chars, "UTF-8")).to_tensor()
        logits, state = model(x, state=state, return_state=True)
        return to_chars(tf.argmax(logits[:, -1, :], axis=-1)), state

    pieces, state = [tf.constant(["the r", "in sp"])], tf.zeros((2, 8))
    for _ in range(5):
        piece, state = one_step(pieces[-1], state)
        pieces.append(piece)
    return logs_of(history), tf.strings.join(pieces)


def forecasting(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers
    series = np.sin(np.arange(60) / 3)[:, None] + 0.1 * rng.normal(size=(60, 2))

    def split_window(window):
        inputs, labels = window[:, :5, :], tf.stack([window[:, 5:, 0]], axis=-1)
        inputs.set_shape([None, 5, None])
        return inputs, labels

    train = keras.utils.timeseries_dataset_from_array(series.astype("float32"), None, 6, 1, 1, 16)
    held = tf.data.Dataset.from_tensor_slices(series[30:]).window(6, 1, drop_remainder=True)
    held = held.flat_map(lambda window: window.batch(6)).batch(8).map(split_window).prefetch(1)
    scaled = layers.Lambda(lambda x: tf.expand_dims(x, axis=-1) * 2.0)
    parts = [layers.Conv1D(3, 2, padding="causal"), layers.LSTM(4), layers.Dense(1), scaled]
    model = fix_weights(keras.Sequential([keras.Input((5, 2)), *parts]), rng)
    model.compile(keras.optimizers.SGD(0.05, 0.9), keras.losses.Huber(), metrics=["mae"])
    history = model.fit(train.map(split_window), epochs=2, validation_data=held, verbose=0)
    return logs_of(history), model.predict(held, verbose=0)


def image_pipeline(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers
    for i in range(6):
        pixels = rng.integers(0, 256, (9 + i, 12 - i, 3), "uint8")
        tf.io.write_file(str(folder / "ab"[i % 2] / f"{i}.png"), tf.io.encode_png(pixels))

    def load(path):
        label = tf.argmax(tf.strings.split(path, "/")[-2] == np.array(["a", "b"]))
        image = tf.image.decode_png(tf.io.read_file(path), channels=3)
        image = tf.image.resize(tf.image.convert_image_dtype(image, tf.float32), [8, 8])
        return tf.image.flip_left_right(image), label

    files = tf.data.Dataset.list_files(str(folder / "*/*.png"), shuffle=False)
    images = files.map(load, num_parallel_calls=2).batch(4).prefetch(2)
    inputs = keras.Input((8, 8, 3))
    features = layers.Conv2D(4, 3, activation="relu")(inputs)
    pooled = layers.GlobalAveragePooling2D()(layers.BatchNormalization()(features))
    model = fix_weights(keras.Model(inputs, layers.Dense(2, "softmax")(pooled)), rng)
    model.compile("sgd", "sparse_categorical_crossentropy")
    history = model.fit(images, epochs=2, verbose=0)
    with tf.GradientTape() as tape:  # Grad-CAM asks for the gradient of an intermediate value.
        maps, scores = keras.Model(inputs, [features, model.output])(next(iter(images))[0])
        best = scores[:, tf.argmax(scores[0])]
    ways = [{}, {"label_mode": "categorical", "crop_to_aspect_ratio": True}]
    ways += [{"label_mode": "binary", "pad_to_aspect_ratio": True, "interpolation": "nearest"}]
    loaded = [
        keras.utils.image_dataset_from_directory(folder, image_size=(5, 6), shuffle=False, **way)
        for way in ways
    ]
    return logs_of(history), tape.gradient(best, maps), loaded


def graph_network(tf, rng, folder):
    keras = tf.keras
    edges = tf.constant(rng.integers(0, 10, (30, 2)))

    class Attention(keras.layers.Layer):
        def build(self, shape):
            self.kernel = self.add_weight(shape=(shape[-1], 4))
            self.score = self.add_weight(shape=(8, 1))

        def call(self, nodes):
            states, count = tf.matmul(nodes, self.kernel), tf.shape(nodes)[0]
            pairs = tf.reshape(tf.gather(states, edges), (tf.shape(edges)[0], -1))
            weights = tf.math.exp(tf.clip_by_value(tf.nn.leaky_relu(pairs @ self.score), -2, 2))
            totals = tf.math.unsorted_segment_sum(weights, edges[:, 0], count)
            messages = tf.gather(states, edges[:, 1]) * weights / tf.gather(totals, edges[:, 0])
            return tf.nn.elu(tf.math.unsorted_segment_sum(messages, edges[:, 0], count))

    def labelled_loss(y, logits):
        known = tf.not_equal(y, 0)  # The shapes below depend on the data.
        y, logits = tf.boolean_mask(y, known), tf.boolean_mask(logits, known)
        return tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, logits, True))

    model = fix_weights(keras.Sequential([keras.Input((5,)), Attention(), Attention()]), rng)
    model.compile(keras.optimizers.Adam(0.02), labelled_loss)
    data = tf.data.Dataset.from_tensors((floats(rng, 10, 5), rng.integers(0, 4, 10)))
    return logs_of(model.fit(data.repeat(), steps_per_epoch=2, epochs=2, verbose=0))


def policy_gradients(tf, rng, folder):
    keras = tf.keras
    policy = fix_weights(keras.Sequential([keras.Input((1,)), keras.layers.Dense(2)]), rng)
    optimizer, position = keras.optimizers.SGD(0.1), [0.0]

    def move(action):
        position[0] += (0.4 if action else -0.3) + rng.normal(0, 0.3)
        return np.float32([position[0]]), np.float32(position[0]), np.int32(abs(position[0]) > 1)

    def discounted(rewards):
        returns, total = tf.TensorArray(tf.float32, size=tf.shape(rewards)[0]), tf.constant(0.0)
        for i in tf.range(tf.shape(rewards)[0]):
            total = tf.ensure_shape(rewards[::-1][i] + 0.9 * total, ())
            returns = returns.write(i, total)
        return returns.stack()[::-1]

    @tf.function
    def episode(state):
        chosen = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        rewards = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        with tf.GradientTape() as tape:
            for t in tf.range(8):
                logits = policy(tf.expand_dims(state, 0))[0]
                action = tf.argmax(logits)
                kinds = [tf.float32, tf.float32, tf.int32]
                state, reward, done = tf.numpy_function(move, [action], kinds)
                state.set_shape([1])
                chosen = chosen.write(t, tf.nn.log_softmax(logits)[action])
                rewards = rewards.write(t, reward)
                if tf.cast(done, tf.bool):
                    break
            loss = -tf.reduce_sum(chosen.stack() * discounted(rewards.stack()))
        optimizer.apply(tape.gradient(loss, policy.weights), policy.weights)
        return loss

    losses = []
    for _ in range(3):
        position[0] = 0.0
        losses.append(episode(tf.zeros([1])))
    with tf.GradientTape() as tape:  # The eager style reads values while the tape records.
        chances = tf.nn.softmax(policy(tf.ones((1, 1))))
        log_chance = tf.math.log(chances[0, np.argmax(np.squeeze(chances))])
    return losses, tape.gradient(log_chance, policy.weights), float(log_chance) < 0


def area_under_curve(y_true, y_score):
    """Stands for scikit-learn's `roc_auc_score`, which like it refuses a single class."""
    positive, negative = y_score[y_true == 1], y_score[y_true == 0]
    if not (positive.size and negative.size):
        raise ValueError("Only one class is present")
    return float(np.mean(positive[:, None] > negative))


def masked_lstm(tf, rng, folder):
    keras, layers = tf.keras, tf.keras.layers
    py_func = getattr(tf, "py_func", tf.numpy_function)  # TensorFlow 2 has renamed it.

    def auc(y_true, y_pred):
        return tf.reshape(py_func(area_under_curve, (y_true, y_pred), tf.double), ())

    x = floats(rng, 24, 6, 2) * (np.arange(6) < rng.integers(2, 7, (24, 1)))[..., None]
    parts = [keras.Input((6, 2)), layers.Masking(), layers.LSTM(4), layers.Dense(1, "sigmoid")]
    model = fix_weights(keras.Sequential(parts), rng)
    model.compile("adam", "binary_crossentropy", metrics=[auc])
    return logs_of(model.fit(x, np.arange(24)[:, None] % 2, 8, 2, 0, shuffle=False))


def saturated_classifiers(tf, rng, folder):
    """With raw pixels the probabilities round to 0 and 1, so the loss must come from the logits."""
    keras, layers = tf.keras, tf.keras.layers
    pixels, labels = rng.integers(0, 256, (16, 6), "uint8"), np.arange(16) % 2
    ways = [
        (layers.Dense(2, tf.nn.softmax), "sparse_categorical_crossentropy"),
        (layers.Dense(2, "softmax"), keras.losses.SparseCategoricalCrossentropy(from_logits=True)),
        (layers.Dense(1, "sigmoid"), "binary_crossentropy"),
    ]
    logs = []
    for layer, loss in ways:
        model = fix_weights(keras.Sequential([keras.Input((6,)), layer]), rng)
        model.compile(keras.optimizers.SGD(1e-4), loss, metrics=["accuracy"])
        logs.append(logs_of(model.fit(pixels, labels, epochs=2, shuffle=False, verbose=0)))
    return logs


def older_train_step(tf, rng, folder):
    class Regression(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = tf.keras.layers.Dense(1, kernel_initializer="ones")

        def call(self, x):
            return self.dense(x)

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = self.compiled_loss(data[1], predicted := self(data[0]))
            self.optimizer.apply(tape.gradient(loss, self.weights), self.weights)
            self.compiled_metrics.update_state(data[1], predicted)
            return {metric.name: metric.result() for metric in self.metrics}

    model, data = Regression(), (floats(rng, 12, 3), floats(rng, 12, 1))
    model.compile("adam", "mse", metrics=["mae"])
    history = model.fit(*data, 4, 3, 0, shuffle=False, validation_data=data)
    model.dense.kernel[1].assign([5.0])
    return logs_of(history), model.dense.kernel.shape, model.weights


def structured_data(tf, rng, folder):
    keras = tf.keras
    columns = {
        "age": floats(rng, 12),
        "town": ["Ely", "Bath", "Ely"] * 4,
        "rooms": [1, 1, 1, 5] * 3,
    }
    rows = tf.data.Dataset.from_tensor_slices((columns, floats(rng, 12)))
    train, held = rows.take(9).batch(4), rows.skip(9).batch(4)
    kinds = {
        "age": "float_normalized",
        "town": "string_categorical",
        "rooms": "integer_categorical",
    }
    space = keras.utils.FeatureSpace(kinds)
    space.adapt(train.map(lambda x, y: x))
    scores = keras.layers.Dense(1)(space.get_encoded_features())
    model = fix_weights(keras.Model(space.get_inputs(), scores), rng)
    model.compile("sgd", "mse")
    return logs_of(model.fit(train, epochs=2, validation_data=held, verbose=0))


def spectrograms(tf, rng, folder):
    for i in range(4):
        sound = tf.audio.encode_wav(floats(rng, 60 + i, 1) / 9, 8000)
        tf.io.write_file(str(folder / "ab"[i % 2] / f"{i}.wav"), sound)
    options = {"batch_size": 3, "output_sequence_length": 62, "shuffle": False}
    sounds = tf.keras.utils.audio_dataset_from_directory(folder, **options)
    return sounds.map(lambda x, y: (tf.abs(tf.signal.stft(x[..., 0], 15, 8)), y))


_ALL = [raw_loop, vae, gan, text_from_folders, character_generation, forecasting, image_pipeline]
_ALL += [graph_network, policy_gradients, masked_lstm, saturated_classifiers, older_train_step]
_ALL += [structured_data, spectrograms, *tf_guides.PROGRAMS]
PROGRAMS = {f.__name__: f for f in _ALL}


def outcome(tf, name, folder):
    return plain(tf, PROGRAMS[name](tf, np.random.default_rng(0), folder))
