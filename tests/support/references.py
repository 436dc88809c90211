"""Plain NumPy definitions of the operations that NumPy lacks or spells differently."""

import math
import statistics

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])
normal_quantile = np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])


def erfinv(y):
    """By bisection, on erfc where erf has no digits left."""
    size, low, high = np.abs(y), np.zeros_like(y), np.full_like(y, 10)
    for _ in range(200):
        middle = (low + high) / 2
        short = np.where(size > 0.5, erfc(middle) > 1 - size, erf(middle) < size)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.sign(y) * np.select([size < 1, size == 1], [low, np.inf], np.nan)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def gelu(x, approximate=False):
    if approximate:
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * erfc(-x / math.sqrt(2)) / 2


def logsumexp(x, axis=None, keepdims=False):
    return np.logaddexp.reduce(x, axis=axis, keepdims=keepdims)


def log_softmax(x, axis=-1):
    return x - logsumexp(x, axis, keepdims=True)


def one_hot(indices, num_classes, axis=-1, dtype=float):
    return np.moveaxis(indices[..., None] == np.arange(num_classes), -1, axis).astype(dtype)


def binary_cross_entropy(scores, targets, from_logits=True, epsilon=1e-7):
    if from_logits:
        return targets * np.logaddexp(0, -scores) + (1 - targets) * np.logaddexp(0, scores)
    p = np.clip(scores, epsilon, 1 - epsilon)
    return -targets * np.log(p) - (1 - targets) * np.log1p(-p)


def categorical_cross_entropy(scores, targets, axis=-1, from_logits=True, epsilon=1e-7):
    if from_logits:
        logs = log_softmax(scores, axis)
    else:
        logs = np.log(np.clip(scores / scores.sum(axis, keepdims=True), epsilon, 1 - epsilon))
    return -np.sum(np.where(targets == 0, 0, targets * logs), axis)


def sparse_categorical_cross_entropy(scores, labels, axis=-1, **options):
    targets = one_hot(labels, scores.shape[axis], axis)
    return categorical_cross_entropy(scores, targets, axis, **options)


def filled(gather):
    """Adds mode="drop" to a NumPy gather: bad indices go to an extra element, the fill value."""

    def reference(x, indices, axis=-1, mode="error", fill_value=0):
        size = x.shape[axis]
        if mode == "drop":
            widths = [(0, k == axis % x.ndim) for k in range(x.ndim)]
            x = np.pad(x, np.array(widths, int), constant_values=fill_value)
            good = (indices >= -size) & (indices < size)
            indices = np.where(good, indices % max(size, 1), size).astype(int)
        return gather(x, indices, axis=axis)

    return reference


def block(x, starts, shape):
    starts = [int(start) + n * (start < 0) for start, n in zip(starts, x.shape, strict=True)]
    return tuple(slice(start, start + n) for start, n in zip(starts, shape, strict=True))


def dynamic_update_slice(x, update, starts):
    result = x.copy()
    result[block(x, starts, update.shape)] = update
    return result


def scatter(x, indices, updates, combine="set", mode="error"):
    join = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}
    indices = np.broadcast_arrays(*(indices if isinstance(indices, tuple) else [indices]))
    updates = np.broadcast_to(updates, indices[0].shape + x.shape[len(indices) :])
    result = x.copy()
    for at in np.ndindex(indices[0].shape):
        to = tuple(index[at] for index in indices)
        if mode == "error" or all(-n <= i < n for i, n in zip(to, x.shape, strict=False)):
            result[to] = updates[at] if combine == "set" else join[combine](result[to], updates[at])
    return result


def argsort(x, axis=-1, descending=False):
    def order(line):
        keys = [(value != value, 0 if value != value else value) for value in line.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    return np.apply_along_axis(order, axis, x) if x.size else np.zeros(x.shape, int)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def gather_nd(x, indices, batch_dims=0, mode="error", fill_value=0):
    row = x.shape[batch_dims + indices.shape[-1] :]
    result = np.full(indices.shape[:-1] + row, fill_value, x.dtype)
    for at in np.ndindex(indices.shape[:-1]):
        whole = at[:batch_dims] + tuple(indices[at])
        if mode == "error" or all(-n <= i < n for i, n in zip(whole, x.shape, strict=False)):
            result[at] = x[whole]
    return result


def scatter_nd(indices, updates, shape, mode="error"):
    positions = tuple(np.moveaxis(indices, -1, 0))
    return scatter(np.zeros(shape, updates.dtype), positions, updates, "add", mode)


def floor_divide(a, b):
    """The standard's, which unlike NumPy's is the plain quotient where an operand is infinite."""
    if np.result_type(a, b).kind != "f":
        return np.floor_divide(a, b)
    return np.where(np.isinf(a) | np.isinf(b), np.divide(a, b), np.floor_divide(a, b))


def bincount(x, weights=None, minlength=0, length=None, mode="error"):
    kept = (x >= 0) & (x < length) if mode == "drop" else slice(None)
    return np.bincount(x[kept], None if weights is None else weights[kept], length or minlength)


def segments(combine):
    def reference(data, ids, num_segments, mode="error"):
        limits = np.iinfo(data.dtype) if data.dtype.kind in "iu" else None
        low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf)
        empty = {"add": 0, "multiply": 1, "max": low, "min": high}[combine]
        start = np.full((num_segments, *data.shape[ids.ndim :]), empty, data.dtype)
        return scatter(start, np.where(ids < 0, num_segments, ids), data, combine, mode)

    return reference


def top_k(x, k):
    indices = argsort(x, descending=True)[..., :k]
    return np.take_along_axis(x, indices, -1), indices


def in_top_k(scores, targets, k):
    pairs = zip(scores, targets, strict=True)
    return np.array([0 <= i < len(row) and row[i] >= np.sort(row)[-k] for row, i in pairs])


def by_pixel(convert):
    """One of `colorsys`'s functions, along the last axis."""
    return lambda x: np.apply_along_axis(lambda pixel: convert(*pixel), -1, x)


def sobel_edges(x):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    down = np.outer([-1.0, 0, 1], [1, 2, 1])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return np.einsum("...ij,kij->...k", patches, [down, down.T])


def space_to_depth(x, block, channels_first=False):
    offsets = list(np.ndindex(block, block))
    if not channels_first:
        return np.concatenate([x[:, i::block, j::block] for i, j in offsets], -1)
    return np.stack([x[:, c, i::block, j::block] for c in range(x.shape[1]) for i, j in offsets], 1)


def depth_to_space(x, block, channels_first=False):
    """Puts each element where `space_to_depth` would take it from."""
    scales = [1, block**-2, block, block] if channels_first else [1, block, block, block**-2]
    result = np.zeros(np.rint(np.multiply(x.shape, scales)).astype(int), x.dtype)
    result.flat[space_to_depth(np.arange(x.size).reshape(result.shape), block, channels_first)] = x
    return result


def stft(x, window, stride, n=None, center=True):
    n = n or len(window)
    padded = np.pad(x, [(0, 0), (n // 2, n // 2)], "reflect") if center else x
    frames = np.lib.stride_tricks.sliding_window_view(padded, n, -1)[:, ::stride]
    spare = n - len(window)
    spectra = np.fft.rfft(frames * np.pad(window, (spare // 2, spare - spare // 2)))
    return spectra.real, spectra.imag


def istft(real, imag, window, stride, center=True):
    """The least-squares solution, for one signal."""
    n = len(window)
    unit = np.eye((len(real) - 1) * stride + n)
    framing = np.concatenate([unit[i * stride :][:n] * window[:, None] for i in range(len(real))])
    signal = np.linalg.lstsq(framing, np.fft.irfft(real + 1j * imag, n).ravel())[0]
    return signal[n // 2 : -(n // 2)] if center else signal


def window(kind, length, periodic=False):
    symmetric = getattr(np, "hanning" if kind == "hann" else kind)
    return symmetric(length + 1)[:-1] if periodic and length > 1 else symmetric(length)


def recurrent(cell, states):
    def reference(inputs, kernel, recurrent_kernel, bias, mask=None, go_backwards=False):
        batch, steps, _ = inputs.shape
        state = [np.zeros((batch, len(recurrent_kernel)))] * states
        outputs = []
        for t in range(steps)[:: -1 if go_backwards else 1]:
            new = cell(inputs[:, t] @ kernel, state[0] @ recurrent_kernel, bias, *state)
            live = True if mask is None else mask[:, t, None]
            state = [np.where(live, a, b) for a, b in zip(new, state, strict=True)]
            outputs.append(state[0])
        return outputs[-1], np.stack(outputs, 1), tuple(state)

    return reference


def lstm_cell(from_input, from_state, bias, _, c):
    i, f, g, o = np.split(from_input + from_state + bias, 4, -1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru_cell(from_input, from_state, bias, h):
    x, s = np.split(from_input + bias[0], 3, -1), np.split(from_state + bias[1], 3, -1)
    z, r = sigmoid(x[0] + s[0]), sigmoid(x[1] + s[1])
    return (z * h + (1 - z) * np.tanh(x[2] + r * s[2]),)


def key_words(seed):
    if np.ndim(seed) == 0:
        seed = [int(seed) & 0xFFFFFFFF, int(seed) >> 32 & 0xFFFFFFFF]
    return np.array(seed).astype(np.uint32)


def philox(key, shape, stream=0):
    """The first 64 bits of Philox4x32-10, with each element's position as its counter."""
    k0, k1 = map(int, key_words(key))
    counters = np.arange(math.prod(shape), dtype=np.uint64).reshape(shape) | stream << 62
    low = 0xFFFFFFFF
    a, b, c, d = counters & low, counters >> 32, counters * 0, counters * 0
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ k0, second & low, first >> 32 ^ d ^ k1, first & low
        k0, k1 = (k0 + 0x9E3779B9) & low, (k1 + 0xBB67AE85) & low
    return a | b << 32


def unit(key, shape, dtype, closed=True, stream=0):
    digits = np.finfo(dtype).nmant + closed
    return ((philox(key, shape, stream) >> 64 - digits) + (0 if closed else 0.5)) / 2**digits


def split_key(key, num=2):
    return philox(key, (num, 1), stream=2).view(np.uint32)


def uniform(key, shape, minval=0.0, maxval=1.0, dtype="float32"):
    return minval + unit(key, shape, dtype) * (maxval - minval)


def normal(key, shape, dtype="float32"):
    if dtype == "float32":
        chance = ((philox(key, shape) & 0xFFFFFFFF) + 0.5) / 2**32
    else:
        chance = unit(key, shape, dtype, closed=False, stream=1)
    return np.sqrt(-2 * np.log(chance)) * np.cos(2 * np.pi * unit(key, shape, dtype))


def truncated_normal(key, shape, lower=-2.0, upper=2.0, dtype="float32"):
    if lower + upper < 0:
        return -truncated_normal(key, shape, -upper, -lower, dtype)
    near, far = erfc(lower / math.sqrt(2)) / 2, erfc(upper / math.sqrt(2)) / 2
    return -normal_quantile(far + unit(key, shape, dtype, closed=False) * (near - far))


def randint(key, shape, maxval, minval=0, dtype="int32"):
    offsets = philox(key, shape) % np.asarray(maxval - minval, np.uint64)
    return (offsets.astype(np.int64) + minval).astype(dtype)


def categorical(key, logits, shape):
    noise = -np.log(-np.log(unit(key, (*shape, len(logits)), "float32", closed=False)))
    return np.argmax(noise + logits, -1)


def dropout(key, x, rate, noise_shape=None):
    dropped = unit(key, noise_shape or x.shape, "float32") < np.float32(rate)
    return np.where(dropped, 0, x / (1 - rate))
