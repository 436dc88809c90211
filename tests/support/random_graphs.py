"""Seeded random graphs, which can be built in Tindra and in NumPy alike."""

import math
import os

import numpy as np
import pytest

import references as ref
import tindra
from slow_devices import skip_if_slow

# More graphs find rarer faults: TINDRA_TEST_GRAPHS=5000 is a good soak after a compiler change.
CPU_GRAPHS = int(os.environ.get("TINDRA_TEST_GRAPHS", "200"))
BATCHES = 4
EXTENTS = [1, 2, 3, 4, 6, 17, 40]
# These cross the sizes at which kernels tile their work and share it between threads or blocks.
LARGE_EXTENTS = [1, 3, 33, 130, 1031, 5000]


class Graph:
    """Steps `(f, operands)`, where `f(xp, *values)` works with NumPy or Tindra as `xp`."""

    def __init__(self, seed, length, extents=EXTENTS, most=30_000):
        self.rng = np.random.default_rng(seed)
        shape = self.rng.choice(extents, self.rng.integers(1, 4))
        while shape.prod() > most:
            shape = shape[1:]
        self.inputs = [self.rng.normal(size=shape) for _ in range(3)]
        self.values = list(self.inputs)
        self.steps = []
        makers = [self.unary, self.binary, self.binary, self.view, self.view, self.reduction]
        makers += [self.gather, self.segment, self.concat, self.matmul]
        while len(self.steps) < length:
            # Mostly recent values, for depth; sometimes any, for sharing.
            first = len(self.values) - 1 - min(self.rng.geometric(0.4) - 1, len(self.values) - 1)
            f, *others = self.pick(makers)(self.values[first])
            value = np.asarray(f(np, *(self.values[i] for i in [first, *others])))
            if 0 < value.size <= most and value.ndim <= 4 and np.abs(value).max() < 1e3:
                self.steps.append((f, [first, *others]))
                self.values.append(value)
        used = {i for _, operands in self.steps for i in operands}
        self.outputs = [
            i for i in range(3, len(self.values)) if i not in used or self.rng.random() < 0.1
        ]

    def run(self, xp, inputs, after_each=lambda value: None):
        values = list(inputs)
        for f, operands in self.steps:
            values.append(f(xp, *(values[i] for i in operands)))
            after_each(values[-1])
        return [values[i] for i in self.outputs]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def partner(self, suits):
        return self.pick([i for i, value in enumerate(self.values) if suits(value.shape)])

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def unary(self, x):
        options = [
            lambda xp, a: xp.tanh(a),
            lambda xp, a: xp.sin(a) * 2 - 0.25,
            lambda xp, a: xp.sqrt(a * a + 1),
            lambda xp, a: xp.exp(-a * a),
            lambda xp, a: -a / 3,
        ]
        return (self.pick(options),)

    def binary(self, x):
        def broadcasts(shape):
            return all(
                a == b or 1 in (a, b) for a, b in zip(shape[::-1], x.shape[::-1], strict=False)
            )

        options = [
            lambda xp, a, b: a + b,
            lambda xp, a, b: a - 0.5 * b,
            lambda xp, a, b: a * b,
            lambda xp, a, b: a / (b * b + 1),
            lambda xp, a, b: xp.where(a > 0.123, a - 0.123, b * (a - 0.123)),
        ]
        return self.pick(options), self.partner(broadcasts)

    def view(self, x):
        order = tuple(map(int, self.rng.permutation(x.ndim)))
        divisor = self.pick([d for d in range(1, 41) if x.size % d == 0])
        cuts = [np.s_[:], np.s_[::-1], np.s_[1:], np.s_[::2], np.s_[-2::-3], 0, -1]
        key = tuple(self.pick(cuts) for _ in x.shape)
        copies = self.pick(EXTENTS)
        options = [
            lambda xp, a: xp.permute_dims(a, order),
            lambda xp, a: xp.reshape(a, (divisor, -1)),
            lambda xp, a: xp.reshape(a, (-1, 1, divisor)),
            lambda xp, a: a[key],
            lambda xp, a: xp.broadcast_to(a[..., None], (*x.shape, copies)),
            lambda xp, a: xp.pad(a[None], (1, 0)),
        ]
        return (self.pick(options),)

    def reduction(self, x):
        if x.ndim == 0:
            return self.view(x)
        axis, keep = self.axis(x), self.pick([True, False])
        axes = tuple({axis, self.axis(x)})
        options = [
            lambda xp, a: xp.sum(a, axis=axes, keepdims=keep),
            lambda xp, a: xp.max(a, axis=axis, keepdims=keep),
            lambda xp, a: a - 0.5 * xp.mean(a, axis=axes, keepdims=True),
            lambda xp, a: xp.cumulative_sum(a, axis=axis),
        ]
        return (self.pick(options),)

    def gather(self, x):
        if x.ndim == 0:
            return self.view(x)
        axis = self.axis(x)
        indices = self.rng.integers(-x.shape[axis], x.shape[axis], self.pick([(), (5,), (2, 3)]))
        return (lambda xp, a: xp.take(a, indices, axis=axis),)

    def segment(self, x):
        if x.ndim == 0:
            return self.view(x)
        count = self.pick(EXTENTS)
        ids = self.rng.integers(-1, count + 1, len(x))
        sums = {np: ref.segments("add"), tindra: tindra.segment_sum}
        return (lambda xp, a: sums[xp](a, ids, count, mode="drop"),)

    def concat(self, x):
        if x.ndim == 0:
            return self.view(x)
        axis = self.axis(x)

        def joins(shape):
            return len(shape) == x.ndim and all(np.delete(np.equal(shape, x.shape), axis))

        return lambda xp, a, b: xp.concat([a, b], axis=axis), self.partner(joins)

    def matmul(self, x):
        if x.ndim == 0:
            return self.view(x)
        k = x.shape[-1]
        other = self.partner(lambda shape: math.prod(shape) % k == 0)
        options = [
            lambda xp, a, b: a @ xp.reshape(b, (k, -1))[:, :40] / k,
            lambda xp, a, b: a @ xp.reshape(b, (-1, k))[:40].mT / k,
        ]
        return self.pick(options), other


def seeds(device, batch):
    """One batch of seeds. The slower a back end builds its programs, the fewer it gets."""
    share = {"cpu": 1, "cuda": 8}.get(device.name.partition(":")[0], 40)
    return range(batch, max(CPU_GRAPHS // share, BATCHES), BATCHES)


def few_seeds(device, batch):
    """For graphs that a transform only rewrites. PoCL builds slowly, and gets just the first."""
    skip_if_slow(device, unless=batch == 0)
    return seeds(device, batch)


def check(actuals, expecteds, seed, tolerance=1e-9):
    for actual, expected in zip(actuals, expecteds, strict=True):
        assert actual.shape == expected.shape, f"seed {seed}"
        scale = max(np.abs(expected).max(), 1)
        np.testing.assert_allclose(
            np.asarray(actual), expected, 0, tolerance * scale, err_msg=f"seed {seed}"
        )


batches = pytest.mark.parametrize("batch", range(BATCHES))


def next_state(xp, graph, state):
    """The outputs, and a new state whose parts are made of each other's old values."""
    outputs = graph.run(xp, state)
    shape, size = state[0].shape, state[0].size
    flat = xp.reshape(outputs[-1], (-1,))
    mixed = xp.reshape(xp.tile(flat, (size // flat.size + 1,))[:size], shape)
    return outputs, [xp.tanh(state[0] + mixed), xp.flip(state[1]) * 0.5 + state[2], state[0]]
