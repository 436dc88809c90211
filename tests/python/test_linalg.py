"""tindra.linalg against NumPy, and its gradients against finite differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import tindra as t
from tindra import linalg as la

RANDOM = np.random.default_rng(0)


def real(*shape):
    return RANDOM.normal(size=shape)


def regular(*shape):
    """Square, with a small condition number, and needing pivots."""
    n = shape[-1]
    return (real(*shape, n) / np.sqrt(max(n, 1)) + 3 * np.eye(n))[..., RANDOM.permutation(n), :]


def triangles(*shape):
    """Square, with two triangles that each have a small condition number."""
    return real(*shape, shape[-1]) / max(shape[-1], 1) + 2 * np.eye(shape[-1])


def definite(*shape):
    x = regular(*shape)
    return x @ x.mT


@dataclass
class Case:
    name: str
    ours: Callable
    reference: Callable
    arguments: tuple
    smooth: bool


CASES = {}


def add(name, *arguments, smooth=False, reference=None, then=None, **options):
    """`then` turns results that are not unique into ones that are."""

    def calling(function):
        def call(*arrays):
            results = function(*arrays, **options)
            results = tuple(results) if isinstance(results, tuple) else (results,)
            return then(*results) if then else results

        return call

    ours, theirs = getattr(la, name), reference or getattr(np.linalg, name)
    label = f"{name} of {[x.shape for x in arguments]} with {options}"
    CASES.setdefault(name, []).append(
        Case(label, calling(ours), calling(theirs), arguments, smooth)
    )


def solve_triangular(a, b, lower=True, transpose=False, unit_diagonal=False):
    a = np.tril(a) if lower else np.triu(a)
    a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a) if unit_diagonal else a
    return np.linalg.solve(a.mT if transpose else a, b)


def cho_solve(factor, b, upper=False):
    lower = np.tril(factor.mT if upper else factor)
    return np.linalg.solve(lower @ lower.mT, b)


for shape in [(1,), (37, 3), (2, 11), (2, 64), (2, 150), (0,), (0, 3)]:
    add("cholesky", np.tril(definite(*shape)))
add("cholesky", np.triu(definite(2, 1, 20)), upper=True)

for lower in (True, False):
    for transpose in (True, False):
        options = {"lower": lower, "transpose": transpose, "reference": solve_triangular}
        unit = lower == transpose
        add("solve_triangular", triangles(2, 3), real(2, 3, 2), smooth=True, **options)
        add("solve_triangular", triangles(4), real(4), smooth=True, unit_diagonal=True, **options)
        add("solve_triangular", triangles(2, 61), real(2, 61, 19), unit_diagonal=unit, **options)
        add("solve_triangular", triangles(100), real(100, 1), **options)
add("solve_triangular", triangles(2, 1, 7), real(3, 1, 4, 7, 2), reference=solve_triangular)
add("solve_triangular", triangles(20), real(20, 70), reference=solve_triangular)
add("solve_triangular", triangles(3), real(3, 0), reference=solve_triangular)
add("cho_solve", triangles(2, 3), real(3), smooth=True, reference=cho_solve)
add("cho_solve", triangles(3), real(2, 3, 2), upper=True, reference=cho_solve)

add("solve", regular(2, 4), real(3, 1, 4, 2), smooth=True)
add("solve", regular(2, 40), real(40))
add("solve", regular(150), real(150, 2))
add("solve", regular(0), real(0, 2))
for name in ("inv", "det", "slogdet"):
    add(name, regular(3, 4), smooth=True)
    add(name, regular(1))
    add(name, regular(2, 0))
    add(name, regular(2, 21))
add("det", np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]]))
add("slogdet", np.array([[0.0, 2], [0, 1]]))
add("slogdet", regular(2, 131))

for offset in (0, 1, -1, 4, -9):
    add("diagonal", real(2, 3, 4), offset=offset, smooth=offset == 1)
add("diagonal", real(4, 2))
add("trace", real(2, 4, 3), offset=-1, smooth=True)

add("qr", real(2, 5, 3))


def assert_close(ours, expected, tolerance, name):
    assert len(ours) == len(expected), name
    for x, y in zip(ours, expected, strict=True):
        assert x.shape == np.shape(y), name
        scale = np.max(np.abs(y), initial=1, where=np.isfinite(y))
        np.testing.assert_allclose(np.asarray(x), y, rtol=0, atol=tolerance * scale, err_msg=name)


def in_one_program(functions, arguments):
    """A build costs far more than a run."""
    return t.jit(lambda all_: [f(*x) for f, x in zip(functions, all_, strict=True)])(
        [[t.asarray(x, dtype=x.dtype) for x in each] for each in arguments]
    )


add("matmul", real(2, 3, 4), real(4, 2))
add("matrix_transpose", real(2, 3, 4))
add("tensordot", real(2, 3, 4), real(4, 2), axes=1)


def test_every_function_has_cases():
    assert set(CASES) == {name for name in la.__all__ if name.islower()}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_values_match_numpy(device, name, dtype):
    cases = CASES[name]
    arguments = [[x.astype(dtype) for x in case.arguments] for case in cases]
    results = in_one_program([case.ours for case in cases], arguments)
    for case, given, ours in zip(cases, arguments, results, strict=True):
        expected = case.reference(*(x.astype(np.float64) for x in given))
        assert_close(ours, expected, 200 * np.finfo(dtype).eps, case.name)
        assert all(np.asarray(x).dtype == dtype or name == "matrix_rank" for x in ours)


def symmetrised(function):
    return lambda x: function((x + x.mT) / 2)


def smooth_cases():
    cases = [case for each in CASES.values() for case in each if case.smooth]
    for upper in (False, True):
        ours = symmetrised(lambda x, upper=upper: (la.cholesky(x, upper=upper),))
        theirs = symmetrised(lambda x, upper=upper: (np.linalg.cholesky(x, upper=upper),))
        cases.append(Case(f"cholesky upper={upper}", ours, theirs, (definite(2, 4),), True))
    return cases


def along(function, arguments, directions, step):
    return function(*(x + step * v for x, v in zip(arguments, directions, strict=True)))


def dot(xs, ys):
    return sum(
        (x * y).sum() if isinstance(x, np.ndarray | np.generic) else t.sum(x * y)
        for x, y in zip(xs, ys, strict=True)
    )


def derivatives(case):
    """Ours and NumPy's differences: the gradient, and a second derivative along two directions."""
    weights = [real(*np.shape(y)) for y in case.reference(*case.arguments)]
    u, v = ([real(*x.shape) for x in case.arguments] for _ in range(2))

    def exact(arrays):
        return [t.asarray(x, dtype=t.float64) for x in arrays]

    def ours(*arguments):
        first = t.grad(lambda xs: dot(case.ours(*xs), exact(weights)))
        second = t.grad(lambda xs: dot(first(xs), exact(u)))
        return [*first(list(arguments)), dot(second(list(arguments)), exact(v))]

    def value(*arguments):
        return dot(case.reference(*arguments), weights)

    def slope(directions, step):
        return lambda *xs: (
            (along(value, xs, directions, step) - along(value, xs, directions, -step)) / (2 * step)
        )

    expected = [np.zeros_like(x) for x in case.arguments]
    for i, gradient in enumerate(expected):
        for index in np.ndindex(gradient.shape):
            basis = [np.zeros_like(x) for x in case.arguments]
            basis[i][index] = 1
            gradient[index] = slope(basis, 1e-6)(*case.arguments)
    ahead, behind = (along(slope(u, 5e-5), case.arguments, v, step) for step in (5e-5, -5e-5))
    return ours, [*expected, (ahead - behind) / 1e-4]


@pytest.mark.parametrize("case", smooth_cases(), ids=lambda case: case.name)
def test_two_derivatives_match_differences(device, case):
    ours, expected = derivatives(case)
    assert_close(in_one_program([ours], [case.arguments])[0], expected, 1e-5, case.name)
