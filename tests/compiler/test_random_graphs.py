"""Seeded random graphs give NumPy's results, whether or not the compiler may fuse them."""

import numpy as np
import pytest

import tindra

# More graphs find rarer faults: TINDRA_TEST_GRAPHS=5000 is a good soak after a compiler change.
from random_graphs import LARGE_EXTENTS, Graph, batches, check, next_state, seeds


@batches
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-3)])
def test_fused(device, batch, dtype, tolerance):
    for seed in seeds(device, batch):
        graph = Graph(seed, length=25)
        results = graph.run(tindra, [tindra.asarray(x, dtype=dtype) for x in graph.inputs])
        tindra.evaluate(*results)
        check(results, graph.run(np, graph.inputs), seed, tolerance)


@batches
def test_large(device, batch):
    for seed in seeds(device, batch)[::4]:
        graph = Graph(seed, length=10, extents=LARGE_EXTENTS, most=700_000)
        check(tindra.jit(graph.run)(tindra, graph.inputs), graph.run(np, graph.inputs), seed)


@batches
def test_unfused_agrees_with_fused(device, batch):
    # Every operation is a build of its own, which is slow on a GPU.
    for seed in seeds(device, batch):
        graph = Graph(seed, length=25 if device.name == "cpu" else 5)
        inputs = [tindra.asarray(x) for x in graph.inputs]
        unfused = graph.run(tindra, inputs, after_each=tindra.evaluate)
        check(unfused, graph.run(np, graph.inputs), seed)
        check(tindra.jit(graph.run)(tindra, inputs), [np.asarray(x) for x in unfused], seed)


def check_gradient(loss, graph, seed):
    """Along one random direction."""
    gradients = tindra.jit(tindra.grad(loss))(graph.inputs, tindra, graph)
    directions = [graph.rng.normal(size=x.shape) for x in graph.inputs]
    up, down = (
        loss([x + step * d for x, d in zip(graph.inputs, directions, strict=True)], np, graph)
        for step in [1e-7, -1e-7]
    )
    slope = sum(np.vdot(g, d) for g, d in zip(gradients, directions, strict=True))
    assert slope == pytest.approx((up - down) / 2e-7, rel=1e-4, abs=1e-5), f"seed {seed}"


@batches
def test_gradients(device, batch):
    def loss(inputs, xp, graph):
        return sum(xp.mean(xp.sin(y)) for y in graph.run(xp, inputs))

    for seed in seeds(device, batch):
        check_gradient(loss, Graph(seed, length=12), seed)


def step(graph, variables):
    outputs, state = next_state(tindra, graph, [variable.value for variable in variables])
    for variable, value in zip(variables, state, strict=True):
        variable.assign(value)
    return outputs


@batches
def test_variables_updated_in_place(device, batch):
    for seed in seeds(device, batch):
        graph = Graph(seed, length=8)
        state, variables = graph.inputs, [tindra.Variable(x) for x in graph.inputs]
        compiled = tindra.jit(step)
        for count in [1, 2]:
            for _ in range(count):
                expected, state = next_state(np, graph, state)
            check(compiled.repeat(count, graph, variables), expected, seed)
        check([variable.value for variable in variables], state, seed)


@batches
def test_gradients_through_loops(device, batch):
    def loss(inputs, xp, graph):
        def body(state, scale):
            outputs, state = next_state(xp, graph, [state[0] * scale, state[1], inputs[2]])
            return state, xp.sin(outputs[0])

        scales = np.array([0.5, -1, 0.75])
        if xp is tindra:
            state, emitted = tindra.scan(body, inputs, scales)
        else:
            state, emitted = inputs, []
            for scale in scales:
                state, y = body(state, scale)
                emitted.append(y)
        return xp.mean(xp.asarray(emitted)) + sum(xp.mean(x * x) for x in state)

    for seed in seeds(device, batch)[::2]:
        check_gradient(loss, Graph(seed, length=4), seed)
