"""A loop's convolutions of one input become one."""

import numpy as np
from numpy.testing import assert_allclose

import tindra as t


def test_the_gates_of_a_convolutional_cell_share_a_convolution(device):
    rng = np.random.default_rng(0)
    xs, kernels = rng.normal(size=(3, 2, 6, 5, 4)), rng.normal(size=(4, 3, 3, 4, 4)) / 6

    def loss(kernels, xs, fuse):
        def step(h, x):
            a, b, c = (t.nn.conv(h, kernels[i], padding="same") for i in (2, 0, 1))
            dilated = t.nn.conv(h, kernels[3], padding="same", dilation=2)
            return t.nn.sigmoid(a) * t.tanh(b + x) + c * dilated, None

        return t.sum(t.square(t.scan(step, xs[0], xs, fuse=fuse)[0]))

    def slope(fuse):
        return t.jit(t.value_and_grad(lambda k, x: loss(k, x, fuse)))

    arrays = [t.asarray(x, dtype=t.float32) for x in (kernels, xs)]
    assert "(12, 1, 3, 3, 4)" in slope(True).explain(*arrays)
    assert "(12, 1, 3, 3, 4)" not in slope(False).explain(*arrays)
    for joined, apart in zip(slope(True)(*arrays), slope(False)(*arrays), strict=True):
        assert_allclose(joined.numpy(), apart.numpy(), atol=1e-5 * abs(apart.numpy()).max())
