"""Factorisations and Fourier transforms that are large enough for NVIDIA's libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tindra as t

RNG = np.random.default_rng(0)
pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture
def run(device):
    if not device.name.startswith("cuda"):
        pytest.skip("only CUDA has these libraries")

    def call(function, *operands):
        compiled = t.jit(function)
        assert "the vendor's" in compiled.explain(*operands).split("Kernels")[0]
        results = compiled(*operands)
        return [x.numpy() for x in results] if isinstance(results, tuple) else results.numpy()

    return call


def assert_near(got, expected, dtype, units=100):
    assert_allclose(got, expected, rtol=0, atol=units * np.finfo(dtype).eps * abs(expected).max())


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_eigh(run, dtype, scale):
    x = (RNG.normal(size=(3, 130, 130)) * scale).astype(dtype)
    x[2, 5, 0] = np.nan
    values, vectors = run(lambda x: tuple(t.linalg.eigh(x)), x)
    assert np.isnan(values[2]).all()
    whole = np.tril(x[:2]).astype(float) + np.tril(x[:2], -1).mT
    assert_near(values[:2], np.linalg.eigvalsh(whole), dtype)
    assert_near(vectors[:2] * values[:2, None] @ vectors[:2].mT, whole, dtype, 400)


@pytest.mark.parametrize(
    ("m", "n", "rank"), [(300, 100, 100), (90, 200, 90), (128, 128, 3), (70, 70, 0)]
)
def test_svd(run, dtype, m, n, rank):
    x = (RNG.normal(size=(2, m, rank)) @ RNG.normal(size=(2, rank, n))).astype(dtype)
    u, s, vt = run(lambda x: tuple(t.linalg.svd(x, full_matrices=False)), x)
    assert_near(s, np.linalg.svd(x.astype(float), compute_uv=False), dtype)
    assert_near(u * s[:, None] @ vt, x, dtype, 400)
    for rows in (u.mT, vt):
        assert_near(
            rows @ rows.mT, np.broadcast_to(np.eye(min(m, n)), (2, *[min(m, n)] * 2)), dtype
        )


@pytest.mark.parametrize(
    ("m", "n", "mode"), [(400, 300, "reduced"), (400, 300, "complete"), (260, 390, "reduced")]
)
def test_qr(run, dtype, m, n, mode):
    x = RNG.normal(size=(2, m, n)).astype(dtype)
    got = run(lambda x: tuple(t.linalg.qr(x, mode=mode)), x)
    for ours, theirs in zip(got, np.linalg.qr(x.astype(float), mode), strict=True):
        assert_near(ours, theirs, dtype, 5000)


def test_solve_and_determinant(run, dtype):
    x = (RNG.normal(size=(2, 600, 600)) + 60 * np.eye(600)[RNG.permutation(600)]).astype(dtype)
    x[1, 0] *= -1
    solved, sign, log = run(lambda x: (t.linalg.solve(x, x[:, :3].mT), *t.linalg.slogdet(x)), x)
    wide = x.astype(float)
    assert_near(solved, np.linalg.solve(wide, wide[:, :3].mT), dtype)
    assert_near(
        np.stack([sign * 1e4, log]), np.stack(np.linalg.slogdet(wide)) * [[1e4], [1]], dtype
    )


def test_cholesky(run, dtype):
    x = (RNG.normal(size=(1100, 1100)) + 100 * np.eye(1100)).astype(dtype)
    whole = np.tril(x).astype(float) + np.tril(x, -1).T
    assert_near(run(t.linalg.cholesky, x), np.linalg.cholesky(whole), dtype)
    for bad in [-1, np.nan]:
        x[700, 700] = bad
        assert (np.isnan(run(t.linalg.cholesky, x)) == np.tri(1100, dtype=bool)).all()


@pytest.mark.parametrize("n", [None, 509, 700])
@pytest.mark.parametrize("name", ["rfft", "irfft", "fft", "ifft"])
def test_fourier(run, dtype, name, n):
    x = RNG.normal(size=(600, 512)).astype(dtype)
    x = x if name == "rfft" else x + 1j * x[::-1]
    got = run(lambda x: getattr(t.fft, name)(x, n=n), x)
    assert_near(got, getattr(np.fft, name)(x.astype(np.result_type(x, float)), n), dtype, 20)
