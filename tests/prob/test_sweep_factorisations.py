"""Factorisations of matrices that are singular, have repeated values or are far from 1 in size."""

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg

import tindra as td
from slow_devices import skip_if_slow
from tindra import linalg


def slope(f):
    return td.grad(lambda x: td.sum(f(x)))


def curvature(f, direction):
    return slope(lambda x: slope(f)(x) * direction)


def rotation(n, seed):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, n)))[0]


@mp.workdps(60)
def cofactors(a, direction):
    """With their derivative in that direction. The determinant is linear in each element."""

    def at(step):
        moved = mp.matrix(a.tolist()) + step * mp.matrix(direction.tolist())
        return mp.det(moved) * mp.inverse(moved).T

    step = mp.mpf(10) ** -10
    up, down = at(step), at(-step)
    return np.array([x.tolist() for x in ((up + down) / 2, (up - down) / (2 * step))], float)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 6])
def test_determinants_of_every_rank(device, n, dtype):
    skip_if_slow(device)
    rng = np.random.default_rng(n)
    products = [rng.integers(-2, 3, (n, k)) @ rng.integers(-2, 3, (k, n)) for k in range(n + 1)]
    stack = np.array([*products, np.eye(n, k=1), np.eye(n, k=-2)], dtype)
    direction = rng.normal(size=(n, n)).astype(dtype)
    found = td.jit(lambda a: [slope(linalg.det)(a), curvature(linalg.det, direction)(a)])(stack)
    for a, *ours in zip(stack, *map(np.asarray, found), strict=True):
        expected = cofactors(a, direction)
        allowed = 1e3 * np.finfo(dtype).eps * (1 + abs(expected).max())
        np.testing.assert_allclose(ours, expected, atol=allowed)


@pytest.mark.parametrize("diagonal", [[1e-25, 1e-25, 1], [1e30, 1e30, 1, 1e-30, 1e-30]])
def test_determinants_whose_steps_leave_the_range(on_cpu, diagonal):
    a = np.diag(np.float32(diagonal))
    value, gradient = td.value_and_grad(linalg.det)(a)
    np.testing.assert_allclose(value, np.float32(np.prod(diagonal)), 1e-5)
    np.testing.assert_allclose(
        gradient, np.diag(np.prod(diagonal) / np.array(diagonal)), 1e-5, 1e-40
    )


def through_eigh(f):
    def function(a):
        values, vectors = linalg.eigh(a)
        return vectors * f(values) @ vectors.mT

    return function


def through_svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u * s @ vh


def polar(a):
    u, _, vh = linalg.svd(a, full_matrices=False)
    return u @ vh


def numerical_slope(f, a, weights):
    steps = 1e-6 * np.eye(a.size).reshape(-1, *a.shape)
    return np.reshape([np.sum((f(a + h) - f(a - h)) * weights) / 2e-6 for h in steps], a.shape)


def symmetric(a):
    return (a + a.T) / 2


def projector(vectors):
    return vectors @ vectors.T


# Ours, SciPy's, the values, and whether the derivative must be found.
REPEATED = {
    "identity": (through_eigh(lambda w: w), symmetric, [1, 1, 1], False),
    "null space": (through_eigh(lambda w: w), symmetric, [0, 0, 1], False),
    "expm": (through_eigh(td.exp), lambda a: scipy.linalg.expm(symmetric(a)), [0.1, 0.1, 2], False),
    "svd": (through_svd, lambda a: a, [1, 1, 2], False),
    "polar": (polar, lambda a: scipy.linalg.polar(a)[0], [1, 1, 1], True),
    "leading vector": (
        lambda a: projector(linalg.eigh(a)[1][:, 2:]) * linalg.eigh(a)[0][2],
        lambda a: (
            projector(np.linalg.eigh(symmetric(a))[1][:, 2:]) * np.linalg.eigvalsh(symmetric(a))[2]
        ),
        [0, 0, 2],
        True,
    ),
    "eigenspace": (
        lambda a: projector(linalg.eigh(a)[1][:, :2]),
        lambda a: projector(np.linalg.eigh(symmetric(a))[1][:, :2]),
        [1, 1, 2],
        True,
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", REPEATED)
def test_repeated_values_give_the_right_derivative_or_nan(device, name, dtype):
    skip_if_slow(device)
    ours, theirs, values, is_found = REPEATED[name]
    weights = np.random.default_rng(0).normal(size=(3, 3)).astype(dtype)
    reverse = td.jit(slope(lambda a: ours(a) * weights))
    forward = td.jit(lambda a: td.sum(td.jvp(ours, [a], [symmetric(weights)])[1] * weights))
    for q in np.eye(3), *(rotation(3, seed) for seed in range(5)):
        a = q * values @ q.T
        expected = numerical_slope(theirs, a, weights)
        found, along = np.asarray(reverse(a.astype(dtype))), float(forward(a.astype(dtype)))
        if is_found or not np.isnan(found).any():
            np.testing.assert_allclose(found, expected, atol=1e-4)
        assert np.isnan(along) or along == pytest.approx(
            np.sum(expected * symmetric(weights)), abs=1e-4
        )


# Each function f(s a) is s to this power times f(a).
HOMOGENEOUS = {
    "cholesky": (linalg.cholesky, np.linalg.cholesky, 0.5),
    "inv": (linalg.inv, np.linalg.inv, -1),
    "pinv": (linalg.pinv, np.linalg.pinv, -1),
    "Q": (lambda a: linalg.qr(a)[0], lambda a: np.linalg.qr(a)[0], 0),
    "R": (lambda a: linalg.qr(a)[1], lambda a: np.linalg.qr(a)[1], 1),
    "LU": (lambda a: td.triu(linalg.lu_factor(a)[0]), lambda a: scipy.linalg.lu(a)[2], 1),
    "eigenvalues": (linalg.eigvalsh, np.linalg.eigvalsh, 1),
    "eigenvectors": (lambda a: linalg.eigh(a)[1] ** 2, lambda a: np.linalg.eigh(a)[1] ** 2, 0),
    "singular values": (linalg.svdvals, np.linalg.svdvals, 1),
    "singular vectors": (lambda a: linalg.svd(a)[0] ** 2, lambda a: np.linalg.svd(a)[0] ** 2, 0),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", HOMOGENEOUS)
def test_every_size_that_the_results_fit(device, name, dtype):
    skip_if_slow(device)
    ours, theirs, degree = HOMOGENEOUS[name]
    rng, q = np.random.default_rng(1), rotation(3, 1)
    a, direction = q * [1, 2, 4] @ q.T, symmetric(rng.normal(size=(3, 3)))
    weights = rng.normal(size=theirs(a).shape)
    low, middle, high = (np.sum(theirs(a + h * direction) * weights) for h in (-1e-4, 0, 1e-4))
    expected = [middle, (high - low) / 2e-4, (high - 2 * middle + low) / 1e-8]

    def f(x):
        return td.sum(ours(x) * weights.astype(dtype))

    def along(g):
        return lambda x: td.sum(slope(g)(x) * direction.astype(dtype))

    orders = td.jit(lambda x: [f(x), along(f)(x), along(along(f))(x)])
    reach = np.log10(np.finfo(dtype).max) - 4
    for decades in np.linspace(-reach, reach, 13):
        for order, found in enumerate(orders((a * 10**decades).astype(dtype))):
            power = decades * (degree - order)
            if abs(power) <= reach:
                assert float(found) / 10**power == pytest.approx(expected[order], rel=2e-3), (
                    decades,
                    order,
                )
