"""Short programs on the rules of tapes, functions, variables and files. See `tf_programs`."""

import numpy as np


def error_of(f):
    try:
        f()
    except Exception as error:
        return type(error).__name__
    return None


def tapes(tf, rng, folder):
    x, w = tf.constant([1.0, 2.0]), tf.Variable([3.0, -1.0])
    frozen, count, unused = tf.Variable(2.0, trainable=False), tf.Variable(2), tf.Variable(1.0)

    def rules(x):
        with tf.GradientTape(persistent=True) as tape:
            square = w * w
            y = tf.reduce_sum(square * x * frozen * tf.cast(count, tf.float32))
            with tape.stop_recording():
                constant = w * 5
            z = constant * w
        sources = {"x": x, "w": w, "square": square, "others": [frozen, count, unused]}
        watched = len([v for v in tape.watched_variables() if v.dtype == tf.float32])
        return [tape.gradient(y, sources), tape.gradient(z, w), tape.gradient(y * 2, w), watched]

    def nested(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = tf.sin(x * w) ** 3
            slope, by_weight = inner.gradient(y, [x, w])
            total = slope * by_weight
        return slope, outer.gradient(total, [x, w], output_gradients=tf.constant([1.0, 0.5]))

    def chosen(x):
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(frozen)
            y = w * frozen * x
        return tape.gradient(y, [w, frozen])

    def assigned(x):
        with tf.GradientTape() as tape:
            before = w * w
            unused.assign(tf.reduce_sum(w * x))
            y = before + unused * 3
        return tape.gradient(y, [w, unused])

    def jacobians(x):
        batch = tf.stack([x, x * 2, x - 3])
        with tf.GradientTape(persistent=True) as outer:
            outer.watch(batch)
            with tf.GradientTape() as inner:
                y = tf.tanh(batch * w)[:, ::-1] * batch
                loss = tf.reduce_sum(y**2)
            slope = inner.gradient(loss, w)
        return (
            outer.jacobian(y, [w, unused]),
            outer.batch_jacobian(y, batch),
            outer.jacobian(slope, w),
        )

    def through_loops(x):
        with tf.GradientTape() as tape:
            state = x
            for _ in tf.range(3):
                state = tf.tanh(state * w) if state[0] > 0.997 else state * w
            y = tf.recompute_grad(lambda a: tf.sin(a * w))(state)
        return tape.gradient(y, w)

    def copied(x):
        with tf.GradientTape() as tape:
            forgotten = w * 7
            tape.reset()
            product = w * x
            copy = tf.identity(product)
            y = 2 * product + 3 * copy + forgotten
        return tape.gradient(y, [product, copy, w])

    @tf.custom_gradient
    def scaled(a):
        return a * w, lambda upstream, variables: (upstream * w, [upstream * a * 10])

    def with_rule(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = scaled(x) ** 2
        return tape.gradient(y, [x, w])

    with tf.GradientTape() as tape:
        y = w * w
    tape.gradient(y, w)
    parts = rules, nested, chosen, assigned, jacobians, through_loops, copied, with_rule
    return [(f(x), tf.function(f)(x)) for f in parts], error_of(lambda: tape.gradient(y, w))


def autograph(tf, rng, folder):
    total = tf.Variable(0.0)

    def sign_of(x):
        if x > 0:
            return 1.0
        if x < 0 and x > -100:
            return -1.0
        return 0.0

    def collatz(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    def skipping(rows):
        found = 0.0
        for row in rows:
            if not row[0] > 0 or row[1] > 1.5:
                continue
            if found > 1.5:
                break
            found += row[0]
            total.assign_add(sign_of(row[1]))
        return found, total

    def unrolled_rnn(rows):
        states, state = tf.TensorArray(tf.float32, size=tf.shape(rows)[0]), tf.zeros([2])
        for i in tf.range(tf.shape(rows)[0]):
            state = tf.tanh(state + rows[i])
            if state[0] > 0:  # noqa: SIM108
                states = states.write(i, state)
            else:
                states = states.write(i, -state)
        return states.stack()

    def python_loops(rows):
        parts = {"sum": 0.0}
        for i, scale in enumerate([1.0, 2.0]):
            parts["sum"] += rows[i] * scale
        i = tf.constant(0)
        while i < 300:
            i, rows = i + 1, rows * 0.99
        return parts, rows

    def counted(n):
        thirds, x = 0, tf.ones(2)
        for i in tf.range(1, n + 1):
            if i % 3 == 0:
                thirds += 1
            elif i > 7:
                break
        for i in range(n, 0, -2):
            x = x * 2 + float(i)
        return thirds, x

    rows = tf.constant(rng.normal(size=(12, 2)), tf.float32)
    calls = [(sign_of, tf.constant(x)) for x in (2.0, -2.0, -200.0)] + [(collatz, tf.constant(27))]
    calls += [(f, rows) for f in (skipping, unrolled_rnn, python_loops)]
    calls += [(counted, tf.constant(n)) for n in (0, 5, 20)]
    return [tf.function(f)(x) for f, x in calls]


def functions(tf, rng, folder):
    traces = []

    @tf.function
    def scaled(x, factor=2, variable=None):
        traces.append(factor)
        return x * factor + (0 if variable is None else variable)

    class Lazy(tf.Module):
        w = None

        @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
        def __call__(self, x):
            if self.w is None:
                self.w = tf.Variable(tf.random.uniform([], 2.0, 2.0001))
            self.w.assign_add(1.0)
            return x * self.w

    @tf.function
    def add_up(dataset):
        total = tf.constant(0, tf.int64)
        for x in dataset:
            total += x
        return total

    x, a, b, one, other = tf.ones(2), tf.Variable(1.0), tf.Variable(1.0), Lazy(), Lazy()
    results = [scaled(x), scaled(x + 1), scaled(x, 3), scaled(np.ones(2, "float32"))]
    results += [scaled(x, variable=a), scaled(x, variable=b.assign(5.0) * 1), scaled(x, variable=b)]
    results += [one([1, 2]), one([1.0]), one([1.0]), other(x), error_of(lambda: one([[1.0]]))]
    numbers, draw = iter(tf.data.Dataset.range(5)), tf.function(lambda: tf.random.normal([]))
    take = tf.function(lambda iterator: next(iterator) * 2)
    results += [add_up(tf.data.Dataset.range(5)), take(numbers), take(numbers), draw() != draw()]
    return results, traces[:2]


def variables(tf, rng, folder):
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="v")
    before, copy = v.read_value(), tf.Variable(v)
    v[0, 1].assign(9.0)
    v[:, 0].assign([5.0, 6.0])
    v.scatter_nd_add([[1, 1]], [0.5])
    v.assign_sub(tf.ones((2, 2)))
    for kind in "update", "add", "sub", "max", "min":
        getattr(v, f"scatter_{kind}")(tf.IndexedSlices([[len(kind), 3.5]], [1]))
    averages = tf.train.ExponentialMovingAverage(0.9, num_updates=5)
    for _ in range(2):
        copy.assign_add(tf.ones((2, 2)))
        averages.apply([copy])
    results = [
        averages.average(copy),
        before,
        copy,
        v.name,
        v.shape,
        v.dtype,
        v + 1,
        2 * v,
        v @ v,
        np.ones(2) * v,
        v > 4,
    ]
    clipped = tf.Variable([0.1, 2.0], constraint=lambda x: tf.maximum(x, 0.0))
    tf.keras.optimizers.SGD(1.0).apply_gradients([(tf.ones(2), clipped)])
    layer = tf.keras.layers.Dense(1, kernel_initializer=tf.constant_initializer(2.0))
    results += [clipped, layer(v), tf.reduce_sum(layer.kernel), tf.keras.losses.mse(v, copy)]
    layer.trainable = False
    with tf.GradientTape() as tape:
        y = layer(v)
    results.append(tape.gradient(y, layer.weights))
    return results, error_of(lambda: v.assign([1.0])), f"{tf.Variable(1.5).numpy():.2f}"


def checkpoints(tf, rng, folder):
    x = tf.constant(rng.normal(size=(4, 3)), tf.float32)

    def start():
        layers = [tf.keras.layers.Dense(n, kernel_initializer="ones") for n in (2, 1)]
        model, optimizer = tf.keras.Sequential(layers), tf.keras.optimizers.Adam(0.1)
        state = tf.train.Checkpoint(step=tf.Variable(0), model=model, optimizer=optimizer)

        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(model(x) ** 2)
            optimizer.apply(tape.gradient(loss, model.weights), model.weights)
            state.step.assign_add(1)
            return loss

        return state, tf.train.CheckpointManager(state, str(folder), max_to_keep=2), step

    state, manager, step = start()
    names = [manager.latest_checkpoint]
    for _ in range(3):
        step()
        names.append(manager.save().removeprefix(str(folder)))
    expected = [step(), step()]
    state, manager, step = start()
    state.model(x)
    state.optimizer.build(state.model.weights)
    state.restore(tf.train.latest_checkpoint(str(folder))).assert_existing_objects_matched()
    return names, len(manager.checkpoints), expected, [step(), step()], state.step


def tables_from_files(tf, rng, folder):
    path = str(folder / "table.csv")
    tf.io.write_file(path, 'age,fare,town,lived\n22,7.25,"Bath, UK",0\n38,,Ely,1\n26,8,,1\n')
    lines = tf.data.TextLineDataset([path, path]).skip(1)
    experimental, options = tf.data.experimental, {"num_epochs": 1, "shuffle": False}
    with tf.io.gfile.GFile(str(folder / "words.txt"), "w") as file:
        file.write("Ely\nBath\n")
    lookup = tf.keras.layers.StringLookup(vocabulary=str(folder / "words.txt"))
    return [
        lines,
        lines.take(3).map(lambda line: tf.io.decode_csv(line, [0, 1.5, "?", 0])),
        experimental.CsvDataset(path, [tf.int64, ""], header=True, select_cols=[0, 2]),
        experimental.make_csv_dataset(path, 2, label_name="lived", **options),
        tf.data.FixedLengthRecordDataset(str(folder / "words.txt"), 4, 1),
        lookup(["Bath", "York"]),
    ]


def python_in_a_model(tf, rng, folder):
    def squared_error(y_true, y_pred):
        error = tf.py_function(
            lambda a, b: tf.reduce_mean((a - b) ** 2), [y_true, y_pred], "float32"
        )
        return tf.reshape(error, ())

    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile("sgd", squared_error, metrics=[squared_error])
    x, y = rng.normal(size=(2, 4, 1))
    return [np.array(values) for values in model.fit(x, y, epochs=3, verbose=0).history.values()]


def strategies(tf, rng, folder):
    strategy = tf.distribute.MirroredStrategy()
    with strategy.scope():
        w, optimizer = tf.Variable([1.0, -1.0]), tf.keras.optimizers.SGD(0.1)
    rows = tf.data.Dataset.from_tensor_slices(rng.normal(size=(8, 2)).astype("float32")).batch(4)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.nn.compute_average_loss(tf.reduce_sum(x * w, 1) ** 2, global_batch_size=4)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        return loss

    @tf.function
    def shared_step(x):
        return strategy.reduce(tf.distribute.ReduceOp.SUM, strategy.run(step, (x,)), axis=None)

    with tf.device("/CPU:0"):
        losses = [shared_step(x) for x in strategy.experimental_distribute_dataset(rows)]
    return losses, w.read_value(), tuple(tf.config.list_physical_devices("CPU")[0])


def checkpoints_by_name(tf, rng, folder):
    def model_of(names, values, rate):
        model = tf.keras.Model()
        for name, value in zip(names, values, strict=True):
            start = tf.keras.initializers.Constant(value)
            setattr(model, name, tf.keras.layers.Dense(1, kernel_initializer=start))
            getattr(model, name).build((1, 1))
        model.critic_optimizer = tf.keras.optimizers.SGD(rate)
        return model

    rows, step = iter(tf.data.Dataset.range(9)), tf.Variable(0)
    state = tf.train.Checkpoint(model_of(["a", "b"], [1, 2], 0.5), rows=rows)
    manager = tf.train.CheckpointManager(
        state, str(folder), None, step_counter=step, checkpoint_interval=2
    )
    saved = []
    for _ in range(4):
        step.assign(tf.cast(next(rows), tf.int32))
        saved.append(manager.save() is not None)
    swapped, part = model_of(["b", "a"], [0, 0], 0.1), model_of(["b"], [0], 0.1)
    tf.train.Checkpoint(swapped, rows=rows).restore(manager.latest_checkpoint)
    tf.train.Checkpoint(b=part.b).restore(manager.latest_checkpoint).expect_partial()
    found = swapped.a.kernel, swapped.b.kernel, part.b.kernel
    return saved, next(rows), [x * 1 for x in (*found, swapped.critic_optimizer.learning_rate)]


def looking_changes_nothing(tf, rng, folder):
    numbers = iter(range(7))
    once = tf.data.Dataset.from_generator(lambda: numbers, tf.int32, ()).map(tf.square)
    kinds = [once.element_spec.dtype.name, once.map(tf.negative).element_spec.dtype.name]
    w, frozen = tf.Variable(2.0, name="w"), tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        y = w * frozen
    return kinds, list(once), tape.gradient(y, w), [x.name for x in tape.watched_variables()]


def values_as_sources(tf, rng, folder):
    layer, x = tf.keras.layers.Dense(1, kernel_initializer="ones"), tf.constant([[1.0, 2.0]])
    layer.build(x.shape)

    def slopes():
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(layer.kernel.value)
            y = layer(x) * tf.reduce_sum(inside := layer.kernel.value)
        return tape.gradient(y, [w.value for w in layer.weights]), tape.gradient(y, inside)

    return slopes(), tf.function(slopes)()


PROGRAMS = (
    tapes,
    autograph,
    functions,
    variables,
    checkpoints,
    tables_from_files,
    python_in_a_model,
    strategies,
    values_as_sources,
    looking_changes_nothing,
    checkpoints_by_name,
)
