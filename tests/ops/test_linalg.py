"""tindra.linalg against NumPy, and its gradients against finite differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow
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


def expm(x):
    values, vectors = np.linalg.eig(x)
    return (vectors * np.exp(values)[..., None, :] @ np.linalg.inv(vectors)).real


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
        add("solve_triangular", triangles(2, 130), real(130), unit_diagonal=unit, **options)
        add("solve_triangular", triangles(130), real(130, 40), unit_diagonal=not unit, **options)
add("solve_triangular", triangles(2, 1, 7), real(3, 1, 4, 7, 2), reference=solve_triangular)
CASES["solve_triangular"].append(
    Case(
        "solve_triangular with transposed views",
        lambda a, b: (la.solve_triangular(a.mT, b.mT),),
        lambda a, b: (solve_triangular(a.mT, b.mT),),
        (triangles(130), real(3, 130)),
        False,
    )
)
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


def lu_factor(x):
    lu, count = x.copy(), min(x.shape[-2:])
    pivots = np.zeros((*x.shape[:-2], count), int)
    for index in np.ndindex(x.shape[:-2]):
        a = lu[index]
        for i in range(count):
            best = pivots[index][i] = i + np.argmax(abs(a[i:, i]))
            a[[i, best]] = a[[best, i]]
            a[i + 1 :, i] /= a[i, i]
            a[i + 1 :, i + 1 :] -= np.outer(a[i + 1 :, i], a[i, i + 1 :])
    return lu, pivots


for matrices in [regular(2, 5), regular(5)[:, :3], regular(2, 5)[..., :3].mT, real(2, 0, 3)]:
    add("lu_factor", matrices, reference=lu_factor)
    add(
        "lu_factor",
        matrices,
        smooth=matrices.size > 0,
        reference=lu_factor,
        then=lambda lu, _: (lu,),
    )

for offset in (0, 1, -1, 4, -9):
    add("diagonal", real(2, 3, 4), offset=offset, smooth=offset == 1)
add("diagonal", real(4, 2))
add("trace", real(2, 4, 3), offset=-1, smooth=True)


def squared(*results):
    """The sign of a vector is open."""
    return tuple(x * x for x in results)


def spread(*shape):
    """With singular values far apart, so that the vectors are well determined."""
    u, s, vh = np.linalg.svd(real(*shape), full_matrices=False)
    return u * np.arange(1, 1 + s.shape[-1]) @ vh


def symmetric(*shape):
    q = np.linalg.qr(real(*shape, shape[-1])).Q
    return q * (np.arange(shape[-1]) - 1.5) @ q.mT


def determined(u, s, vh):
    """All but the choice of the vectors that complete a basis."""
    k = s.shape[-1]
    return (
        *squared(u[..., :k], vh[..., :k, :]),
        u[..., :k] @ vh[..., :k, :],
        s,
        u @ u.mT,
        vh.mT @ vh,
    )


def cross(a, b, axis=-1):
    return np.linalg.cross(*np.broadcast_arrays(a, b), axis=axis)


for shape in [(2, 5, 3), (3, 5), (4, 4)]:
    add("qr", spread(*shape), smooth=True)
    add("svd", spread(*shape), full_matrices=False, then=determined, smooth=True)
    add("svd", spread(*shape), then=determined)
    add("svdvals", spread(*shape), smooth=True)
    add("pinv", spread(*shape), smooth=True)
add("qr", spread(4, 2), mode="complete", smooth=True)
add("qr", spread(4, 2), mode="complete", then=lambda q, r: (r,), smooth=True)
add("qr", real(3, 0), mode="complete")
add("qr", real(2, 0, 3))
add("svd", real(3, 0), then=determined)
for shape in [(2, 5), (1,), (6,), (0,)]:
    add("eigh", np.tril(symmetric(*shape)), then=lambda w, v: (w, v * v))
    add("eigvalsh", np.tril(symmetric(*shape)))
SHORT_RANK = np.array([[[1.0, 2, 3], [2, 4, 6]], [[0, 0, 0], [0, 0, 0]], [[4, 0, 0], [0, 1, 0]]])
add("pinv", np.eye(3, 4), smooth=True)
for name in ("pinv", "matrix_rank"):
    add(name, SHORT_RANK, rtol=1e-5)
    add(name, SHORT_RANK, rtol=np.array([0.1, 0.1, 0.5], dtype=np.float32))
add("matrix_rank", np.ones((3, 4)))

for order in (2, 1, 0, 3, 0.5, -1, np.inf, -np.inf):
    add("vector_norm", real(2, 3, 4), axis=(0, 2), ord=order, smooth=order in (2, 3, -1))
add("vector_norm", real(2, 3), keepdims=True)
add("vector_norm", np.zeros((2, 3)), axis=-1, ord=3)
add("vector_norm", real(2, 0), axis=-1, ord=np.inf)
for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
    add("matrix_norm", spread(2, 3, 4), ord=order, keepdims=order in ("fro", 1), smooth=order == 2)
for exponent in (0, 1, 6, -3):
    ours = la.matrix_power, np.linalg.matrix_power
    ours, theirs = (lambda x, f=f, n=exponent: (f(x, n),) for f in ours)
    case = Case(f"matrix_power {exponent}", ours, theirs, (regular(2, 3),), exponent < 0)
    CASES.setdefault("matrix_power", []).append(case)
add("cross", real(2, 1, 3), real(4, 3), smooth=True, reference=cross)
add("cross", real(2, 3, 1), real(3, 4), axis=-2, reference=cross)
add("vecdot", real(2, 3), real(3))
add("outer", real(3), real(4))
add("matmul", real(2, 3, 4), real(4, 2))
add("matrix_transpose", real(2, 3, 4))
add("tensordot", real(2, 3, 4), real(4, 2), axes=1)
add("expm", np.sin(np.arange(18.0) ** 2).reshape(2, 3, 3), smooth=True, reference=expm)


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


def test_every_function_has_cases():
    assert set(CASES) == {name for name in dir(la) if name.islower() and name[0] != "_"}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_values_match_numpy(device, name, dtype):
    if (name, dtype) not in [("cholesky", np.float32), ("solve", np.float64)]:
        skip_if_slow(device)
    cases = CASES[name]
    arguments = [[x.astype(dtype) for x in case.arguments] for case in cases]
    results = in_one_program([case.ours for case in cases], arguments)
    for case, given, ours in zip(cases, arguments, results, strict=True):
        expected = case.reference(*(x.astype(np.float64) for x in given))
        assert_close(ours, expected, 200 * np.finfo(dtype).eps, case.name)
        floats = ours[:1] if name == "lu_factor" else ours
        assert all(np.asarray(x).dtype == dtype or name == "matrix_rank" for x in floats)


def symmetrised(function):
    return lambda x: function((x + x.mT) / 2)


def smooth_cases():
    cases = [case for each in CASES.values() for case in each if case.smooth]
    for upper in (False, True):
        ours = symmetrised(lambda x, upper=upper: (la.cholesky(x, upper=upper),))
        theirs = symmetrised(lambda x, upper=upper: (np.linalg.cholesky(x, upper=upper),))
        cases.append(Case(f"cholesky upper={upper}", ours, theirs, (definite(2, 4),), True))
    for name in ("eigh", "eigvalsh"):
        ours, theirs = symmetrised(CASES[name][0].ours), symmetrised(CASES[name][0].reference)
        cases.append(Case(name, ours, theirs, (symmetric(2, 4),), True))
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
    skip_if_slow(device)
    ours, expected = derivatives(case)
    assert_close(in_one_program([ours], [case.arguments])[0], expected, 1e-5, case.name)


@pytest.mark.parametrize("case", smooth_cases(), ids=lambda case: case.name)
def test_jit_vmap_and_grad_compose(device, case):
    skip_if_slow(device)
    gradient = t.grad(lambda *xs: sum(t.sum(t.sin(y)) for y in case.ours(*xs)))
    *shared, last = (t.asarray(x, dtype=t.float64) for x in case.arguments)
    instances = t.stack([last, last * 1.5, last * 2])
    together = t.jit(t.vmap(lambda x: gradient(*shared, x)))(instances)
    apart = np.stack([np.asarray(gradient(*shared, x)) for x in t.unstack(instances)])
    assert_close([together], [apart], 1e-10, case.name)


@pytest.mark.parametrize("case", smooth_cases(), ids=lambda case: case.name)
def test_forward_derivatives_match_differences(case):
    directions = [real(*x.shape) for x in case.arguments]
    ahead, behind = (along(case.reference, case.arguments, directions, h) for h in (1e-6, -1e-6))
    with t.device("cpu"):
        exact = [
            tuple(t.asarray(x, dtype=t.float64) for x in xs) for xs in (case.arguments, directions)
        ]
        ours = t.jvp(case.ours, *exact)[1]
        expected = [(a - b) / 2e-6 for a, b in zip(ahead, behind, strict=True)]
        assert_close(ours, expected, 1e-6, case.name)


def test_a_gaussian_process_has_its_textbook_gradient(device):
    covariance, y = definite(3, 20), real(3, 20, 1)

    def log_density(k, y):
        factor = la.cholesky(k)
        return -t.sum(la.solve_triangular(factor, y) ** 2) / 2 - t.sum(t.log(la.diagonal(factor)))

    (ours,) = in_one_program([t.grad(log_density)], [[covariance, y]])
    weights = np.linalg.solve(covariance, y)
    assert_close([ours], [(weights * weights.mT - np.linalg.inv(covariance)) / 2], 1e-13, "")
    np.testing.assert_array_equal(ours, ours.mT)


def test_every_factorisation_runs_on_the_device(device):
    x = spread(4, 4)
    functions = [la.slogdet, la.svdvals, lambda x: la.qr(x).R]
    determinant, values, r = in_one_program(functions, [[x]] * 3)
    expected = [*np.linalg.slogdet(x), np.arange(4, 0, -1), np.linalg.qr(x).R]
    assert_close([*determinant, values, r], expected, 1e-13, "")


@pytest.mark.parametrize("n", [3, 150])
def test_only_the_factor_of_an_indefinite_matrix_is_nan(device, n):
    if n > 3:
        skip_if_slow(device)
    x = np.stack([np.eye(n, dtype=np.float32)] * 5)
    x[1, 0, 0], x[2, -1, -1], x[3, -1, 0], x[4, 1, 1] = -1, 0, np.nan, np.inf
    expected = [np.eye(n), *[np.tril(np.full((n, n), np.nan))] * 4]
    np.testing.assert_allclose(la.cholesky(x), expected, rtol=1e-6)


def test_what_is_not_finite_spoils_only_its_own_spectrum(device):
    skip_if_slow(device)
    x = np.stack([np.diag(np.float32([1, 2, 3]))] * 3)
    x[1, 2, 0], x[2, 1, 1] = np.nan, np.inf
    for result in [*la.eigh(x), *la.svd(x)]:
        assert np.isfinite(np.asarray(result)[0]).all()
        assert np.isnan(np.asarray(result)[1:]).all()


def test_vectors_have_their_largest_element_positive(device):
    skip_if_slow(device)
    x = symmetric(4, 5).astype(np.float32)
    for rows in (np.asarray(la.eigh(x).eigenvectors).mT, np.asarray(la.svd(x).Vh)):
        np.testing.assert_array_equal(rows.max(-1), np.abs(rows).max(-1))


def test_qr_of_known_values_stays_on_its_device_and_can_be_differentiated(device):
    x = t.asarray(spread(5, 3), dtype=t.float32)
    for factors in (la.qr(x), t.jit(lambda: tuple(la.qr(x)))()):
        assert {(factor.device, factor.dtype) for factor in factors} == {(device, t.float32)}
        assert_close(factors, np.linalg.qr(np.asarray(x)), 1e-6, "qr")
    skip_if_slow(device)
    assert_close([t.grad(lambda x: t.sum(la.qr(x).R ** 2))(x)], [2 * np.asarray(x)], 1e-5, "qr")


def test_a_shared_matrix_is_solved_with_once():
    a, b = (t.asarray(x, dtype=t.float32) for x in (regular(2, 5), real(7, 2, 5, 3)))
    for function in (la.solve, t.vmap(la.solve, in_axes=(None, 0))):
        assert "triangular_solve float32(2, 5, 5) float32(2, 5, 21)" in t.explain(function, a, b)


def test_the_norm_of_a_zero_vector_has_a_zero_gradient():
    np.testing.assert_array_equal(t.grad(la.vector_norm)(t.zeros(3)), 0)


def test_integers_are_factored_as_floats_and_multiplied_as_integers():
    x = t.asarray([[2, 1], [1, 1]])
    assert {f(x).dtype for f in (la.cholesky, la.inv, la.det, la.pinv, la.svdvals)} == {t.float32}
    assert (la.matrix_power(x, 10).dtype, la.trace(x).dtype) == (t.int32, t.int64)
    assert int(la.matrix_power(x, 10)[0, 0]) == 10946


WIDE, SQUARE, VECTOR = np.ones((2, 3)), np.eye(3), np.ones(2)
SQUARE_ONLY = ["cholesky", "det", "slogdet", "inv", "eigh", "eigvalsh"]
ANY_MATRIX = ["qr", "svd", "svdvals", "pinv", "matrix_rank", "matrix_norm", "diagonal", "trace"]


@pytest.mark.parametrize(
    ("name", "arguments", "options", "words"),
    [
        *((name, [WIDE], {}, r"\(2, 3\).*square") for name in SQUARE_ONLY),
        *((name, [VECTOR], {}, r"\(2,\).*two axes") for name in SQUARE_ONLY + ANY_MATRIX),
        ("solve", [SQUARE, VECTOR], {}, r"\(3, 3\) and \(2,\).*vector of 3"),
        ("cho_solve", [SQUARE, 1.0], {}, r"\(3, 3\) and \(\)"),
        ("solve_triangular", [np.ones((2, 3, 3)), np.ones((4, 3, 1))], {}, r"\(2,\) and \(4,\)"),
        ("matrix_power", [WIDE, 2], {}, "square"),
        ("cross", [WIDE, WIDE], {"axis": 0}, "3 elements"),
        ("outer", [WIDE, VECTOR], {}, "two vectors"),
        ("pinv", [WIDE], {"rtol": VECTOR}, r"tolerances of shape \(2,\)"),
        ("matrix_norm", [WIDE], {"ord": 3}, "order 3"),
        ("matrix_norm", [WIDE], {"ord": "max"}, "fro"),
        ("vector_norm", [WIDE], {"axis": 2}, "axis 2"),
    ],
)
def test_bad_input_is_named(name, arguments, options, words):
    with pytest.raises(ValueError, match=f"^{name}: .*{words}"):
        getattr(la, name)(*arguments, **options)
