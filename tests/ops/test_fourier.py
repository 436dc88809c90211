"""Fourier transforms and frames, against NumPy's."""

import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow
from tindra import fourier

RANDOM = np.random.default_rng(0)
# One stage, two, three, a direct prime, Bluestein's, and his after a stage.
LENGTHS = [1, 2, 7, 64, 65, 400, 8192, 67, 257, 2 * 263, 67 * 71]


def assert_parts(parts, expected, tolerance):
    real, imag = map(np.asarray, parts)
    assert real.shape == imag.shape == expected.shape
    np.testing.assert_allclose(real + 1j * imag, expected, 0, tolerance * abs(expected).max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", LENGTHS)
def test_transforms_of_any_length(device, n, dtype):
    skip_if_slow(device, unless=(n, dtype) == (65, np.float32))
    real, imag = RANDOM.normal(size=(2, 2, 3, n)).astype(dtype)
    z, tolerance = real + 1j * imag.astype(float), 10 * np.finfo(dtype).eps
    forward, backward = t.jit(lambda *x: (fourier.fft(*x), fourier.ifft(*x)))(real, imag)
    assert_parts(forward, np.fft.fft(z), tolerance)
    assert_parts(backward, np.fft.ifft(z), tolerance)
    assert np.asarray(forward[0]).dtype == dtype


@pytest.mark.parametrize("n", [None, 1, 2, 9, 70, 131, 300, 311])
def test_real_transforms_cut_and_pad(on_cpu, n):
    real, imag = RANDOM.normal(size=(2, 3, 70))
    assert_parts(fourier.rfft(real, n), np.fft.rfft(real, n), 1e-14)
    expected = np.fft.irfft(real + 1j * imag, n)
    np.testing.assert_allclose(fourier.irfft(real, imag, n), expected, atol=1e-14)


@pytest.mark.parametrize("n", [12, 100, 257])
def test_gradients_are_the_adjoint_transform(on_cpu, n):
    x, a, b = RANDOM.normal(size=(3, 4, n))

    def product(x, a, b):
        real, imag = fourier.fft(x, 2 * x)
        return t.sum(a * real + b * imag)

    adjoint = n * np.fft.ifft(a + 1j * b)
    found = t.jit(t.vmap(t.grad(product)))(x, a, b)
    np.testing.assert_allclose(found, adjoint.real + 2 * adjoint.imag, atol=1e-12)


def test_a_program_grows_with_the_logarithm_of_the_length(on_cpu):
    def lines(n):
        return len(t.explain(fourier.fft, t.zeros(n), t.zeros(n)).splitlines())

    assert lines(2**16) < 2 * lines(2**8)


def test_types_and_empty_batches(on_cpu):
    assert fourier.rfft(np.arange(4))[0].dtype == t.float32
    assert fourier.fft(t.zeros((0, 100)), t.zeros((0, 100)))[0].shape == (0, 100)
    # The sum on the way is past float16's range.
    large = t.full(128, 1000, dtype=t.float16)
    real, _ = fourier.ifft(large, large)
    assert real.dtype == t.float16
    assert float(real[0]) == 1000


@pytest.mark.parametrize(("length", "stride"), [(4, 2), (3, 5), (11, 1), (5, 3)])
def test_frames_and_their_transpose(device, length, stride):
    skip_if_slow(device)
    x = RANDOM.normal(size=(2, 11)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x, length, -1)[:, ::stride]
    np.testing.assert_array_equal(fourier.frame(x, length, stride), frames)
    total = np.zeros((2, (frames.shape[1] - 1) * stride + length))
    for i in range(frames.shape[1]):
        total[:, i * stride : i * stride + length] += frames[:, i]
    np.testing.assert_allclose(fourier.overlap_add(frames, stride), total, 1e-6)


def test_a_short_signal_has_no_frames(on_cpu):
    frames = fourier.frame(t.ones((2, 3)), 4, 1)
    assert np.asarray(frames).shape == (2, 0, 4)
    assert np.asarray(fourier.overlap_add(frames, 1)).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fourier.fft(t.ones(3), t.ones(4)), r"fft: received parts of shapes \(3,\) and"),
        (lambda: fourier.rfft(t.ones(())), "rfft: received a scalar"),
        (lambda: fourier.irfft(t.ones(1), t.ones(1)), "irfft: received a length of 0"),
        (lambda: fourier.frame(t.ones(3), 2, 0), "frame: received a stride of 0"),
        (lambda: fourier.overlap_add(t.ones(3), 1), "overlap_add: received shape"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("rows", "n"), [(19, 2 * 3 * 5 * 61), (11, 945), (1, 1500), (5, 3**9)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_radix_and_way_through_the_rows(on_cpu, rows, n, dtype):
    real, imag = RANDOM.normal(size=(2, rows, n - 7)).astype(dtype)
    tolerance = 4 * np.finfo(dtype).eps
    assert_parts(fourier.rfft(real, n), np.fft.rfft(real.astype(float), n), tolerance)
    for count in [n // 3, n - 7]:
        z = (real + 1j * imag.astype(float))[:, :count]
        signal = fourier.irfft(real[:, :count], imag[:, :count], n)
        assert_parts((signal, 0 * signal), np.fft.irfft(z, n), tolerance)


@pytest.mark.parametrize("n", [10, 11, 134])
def test_real_transforms_have_the_gradients_of_their_matrices(device, n):
    skip_if_slow(device, unless=n == 10)
    x, (a, b) = RANDOM.normal(size=n), RANDOM.normal(size=(2, n // 2 + 1))
    forward, eye = np.fft.rfft(np.eye(n)), np.eye(len(a))
    found = t.grad(lambda x: t.sum(t.stack(fourier.rfft(x)) * np.stack([a, b])))(x)
    np.testing.assert_allclose(found, forward.real @ a + forward.imag @ b, atol=1e-12)
    found = t.grad(lambda parts: t.sum(fourier.irfft(*parts, n) * x))((a, b))
    expected = [np.fft.irfft(unit * eye, n) @ x for unit in (1, 1j)]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_long_transform_in_stages_keeps_its_accuracy(device):
    skip_if_slow(device)
    x = RANDOM.normal(size=2**15).astype(np.float32)
    assert_parts(fourier.rfft(x), np.fft.rfft(x.astype(float)), 4 * np.finfo(np.float32).eps)


def test_a_nan_stays_in_its_row(on_cpu):
    x = RANDOM.normal(size=(5, 32))
    x[2, 3] = np.nan
    assert np.isnan(fourier.rfft(x)[0].numpy()).any(1).tolist() == [0, 0, 1, 0, 0]
