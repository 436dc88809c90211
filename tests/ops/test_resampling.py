"""Resampling, against its definitions in NumPy."""

import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow
from tindra import image

RANDOM = np.random.default_rng(0)
FILTERS = {
    "linear": lambda d: np.interp(d, [0, 1], [1, 0]),
    "cubic": lambda d: np.select(
        [d < 1, d < 2], [np.polyval([3, -5, 0, 2], d) / 2, np.polyval([-1, 5, -8, 4], d) / 2]
    ),
    "lanczos3": lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3),
    "lanczos5": lambda d: np.sinc(d) * np.sinc(d / 5) * (d < 5),
}


def resampled(line, count, scale, translation, name, antialias=True):
    result = np.zeros(count)
    for i in range(count):
        source = (i + 0.5 - translation) / scale
        distances = abs(np.arange(len(line)) + 0.5 - source) * (min(scale, 1) if antialias else 1)
        if 0 <= source <= len(line):
            result[i] = np.average(line, weights=FILTERS[name](distances))
    return result


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("name", FILTERS)
def test_resize(device, name, antialias):
    skip_if_slow(device, unless=name == "cubic" and antialias)
    expected = x = RANDOM.normal(size=(5, 2, 17)).astype(np.float32)
    for axis, count in [(0, 12), (2, 6)]:
        scale = count / x.shape[axis]
        expected = np.apply_along_axis(resampled, axis, expected, count, scale, 0, name, antialias)
    found = image.resize(x, (12, 2, 6), filter=name, antialias=antialias)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_nearest_filter_keeps_values_and_types(on_cpu):
    x = np.arange(10, dtype=np.uint8).reshape(2, 5)
    found = np.asarray(image.resize(x, (4, 3), filter="nearest"))
    np.testing.assert_array_equal(found, x[[0, 0, 1, 1]][:, [0, 2, 4]], strict=True)


@pytest.mark.parametrize("name", FILTERS)
def test_scale_and_translate_with_its_gradients(on_cpu, name):
    x, weights, at = RANDOM.normal(size=9), RANDOM.normal(size=8), np.array([0.62, 1.13])

    def ours(at):
        return t.sum(weights * image.scale_and_translate(x, 8, 0, at[:1], at[1:], filter=name))

    def theirs(at):
        return weights @ resampled(x, 8, *at, name)

    value, gradient = t.jit(t.value_and_grad(ours))(at)
    np.testing.assert_allclose(value, theirs(at), 1e-12)
    slopes = [(theirs(at + step) - theirs(at - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(gradient, slopes, 1e-6)


@pytest.mark.parametrize("extent", [1, 2, 5])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_coordinates_continue_as_padding_does(device, mode, extent):
    skip_if_slow(device, unless=(mode, extent) == ("symmetric", 5))
    x, points = RANDOM.normal(size=extent).astype(np.float32), np.linspace(-13.1, 17.3, 50)
    padded = np.pad(x, 20, mode, **({"constant_values": 7} if mode == "constant" else {}))
    options = {"mode": mode, "fill_value": 7}
    linear = image.map_coordinates(x, [points.astype(np.float32)], **options)
    np.testing.assert_allclose(linear, np.interp(points + 20, range(len(padded)), padded), 0, 2e-5)
    nearest = image.map_coordinates(x, [points.astype(np.float32)], filter="nearest", **options)
    np.testing.assert_array_equal(nearest, padded[np.rint(points).astype(int) + 20])


def test_a_batch_of_planes_is_read_exactly_with_its_slopes(on_cpu):
    slopes = RANDOM.normal(size=(2, 3, 1, 1, 2))
    i, j = np.mgrid[:4, :5][..., None]
    planes, each = slopes[0] * i + slopes[1] * j, np.arange(3)[:, None]
    at = RANDOM.uniform(0, 3, (2, 3, 6))

    def read(planes, at):
        return image.map_coordinates(planes, [each, at[0], at[1]])

    np.testing.assert_allclose(read(planes, at), np.sum(slopes[:, :, 0] * at[..., None], 0))
    by_value, by_position = t.jit(t.grad(lambda pair: t.sum(read(*pair))))((planes, at))
    np.testing.assert_allclose(by_position, slopes.sum(-1)[..., 0] + 0 * at)
    np.testing.assert_allclose(np.sum(np.asarray(by_value) * i, (1, 2, 3)), 2 * at[0].sum(-1))


def test_halves_round_away_from_zero(on_cpu):
    x = np.array([-3, -2, 2, 3], np.int8)
    assert image.map_coordinates(x, [np.array([0.5, 2.5])]).tolist() == [-3, 3]
    assert image.map_coordinates(x, [[-0.5, 0.5, 2.5]], filter="nearest").tolist() == [0, -2, 3]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_wild_coordinates_read_nothing_stray(on_cpu, mode):
    points = np.array([1e30, -1e30, np.nan], np.float32)
    found = image.map_coordinates(t.ones((3, 3)), [points, points], mode=mode, fill_value=1)
    np.testing.assert_array_equal(found, [1, 1, np.nan])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: image.resize(x, (4,)), r"resize: received the new shape \(4,\)"),
        (lambda x: image.resize(x[:0], (4, 3)), "expected elements to make"),
        (lambda x: image.resize(x, (4, 4), filter="box"), "resize: received 'box'"),
        (lambda x: image.scale_and_translate(x, (4, 4), 0, [1], [0]), "only along the axes"),
        (lambda x: image.scale_and_translate(x, (4, 3), 0, [1, 1], [0]), "a scale of shape"),
        (lambda x: image.map_coordinates(x, [x, x, x]), "received 3 arrays of coordinates"),
        (lambda x: image.map_coordinates(x, [x], filter="cubic"), "received a wider filter"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(t.ones((2, 3)))
