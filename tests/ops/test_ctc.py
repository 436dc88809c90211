"""CTC, against sums over every path and a prefix search in plain Python."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

import tindra as t
from slow_devices import skip_if_slow
from tindra import ctc

LOGITS = np.random.default_rng(0).normal(size=(5, 5, 3))
LENGTHS = np.array([5, 4, 3, 0, 9])


def chances(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def spelling(path, blank):
    return tuple(label for label, _ in itertools.groupby(path) if label != blank)


def spellings(logits, blank):
    """The probability of each."""
    p, found = chances(logits), defaultdict(float)
    for path in itertools.product(range(p.shape[1]), repeat=len(p)):
        found[spelling(path, blank)] += p[range(len(p)), list(path)].prod()
    return found


def prefix_search(logits, width, blank):
    beams = {(): (1.0, 0.0)}
    for p in chances(logits):
        found = defaultdict(lambda: np.zeros(2))
        for prefix, (in_blank, in_label) in beams.items():
            found[prefix][0] += (in_blank + in_label) * p[blank]
            for label in set(range(len(p))) - {blank}:
                repeats = prefix[-1:] == (label,)
                found[prefix][1] += in_label * p[label] * repeats
                found[(*prefix, label)][1] += (in_blank + in_label * (not repeats)) * p[label]
        beams = dict(sorted(found.items(), key=lambda item: -item[1].sum())[:width])
    return {prefix: sum(scores) for prefix, scores in beams.items()}


def unpadded(labels):
    labels = labels.tolist()
    size = sum(label >= 0 for label in labels)
    assert set(labels[size:]) <= {-1}
    return tuple(labels[:size])


@pytest.mark.parametrize("blank", [0, -1])
def test_the_loss_and_its_gradient(device, blank):
    skip_if_slow(device)
    labels = np.array([[1, 1, 2], [2, 1, -9], [9, 9, 9], [1, 1, 1], [2, 1, 2]]) + blank
    sizes = np.array([3, 2, 0, 0, 3])
    direction = np.random.default_rng(1).normal(size=LOGITS.shape)

    def theirs(logits):
        rows = zip(logits, LENGTHS, labels, sizes, strict=True)
        return -np.log([spellings(x[:n], blank % 3)[tuple(y[:m])] for x, n, y, m in rows])

    def ours(logits):
        losses = ctc.loss(logits, LENGTHS, labels, sizes, blank=blank)
        return t.sum(losses), losses

    (_, losses), gradient = t.jit(t.value_and_grad(ours, has_aux=True))(LOGITS)
    np.testing.assert_allclose(losses, theirs(LOGITS), atol=1e-12)
    slopes = (theirs(LOGITS + 1e-6 * direction) - theirs(LOGITS - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(np.sum(np.asarray(gradient) * direction, (1, 2)), slopes, atol=1e-7)


def test_impossible_labels_and_padding_leave_gradients_finite(on_cpu):
    logits = np.zeros((2, 3, 4), np.float32)
    logits[:, 2], logits[:, :, 3] = np.nan, -np.inf

    def losses(x):
        return ctc.loss(x, [2, 2], [[1, 1], [1, 2]], [2, 2])

    np.testing.assert_allclose(losses(logits), [np.inf, np.log(9)], 1e-6)
    expected = np.zeros_like(logits)
    expected[1, :2, :3] = 1 / 3 - np.eye(3)[1:]
    np.testing.assert_allclose(t.grad(lambda x: t.sum(losses(x)))(logits), expected, atol=1e-6)


def test_a_long_row_does_not_underflow(on_cpu):
    # The paths for one label are its runs.
    found = ctc.loss(t.zeros((1, 2000, 5)), [2000], [[3]], [1])
    np.testing.assert_allclose(found, [2000 * np.log(5) - np.log(2000 * 2001 / 2)], 1e-4)


def test_no_labels_or_no_steps(on_cpu):
    none = np.zeros((1, 0), np.int32)
    np.testing.assert_allclose(ctc.loss(t.zeros((1, 3, 2)), [3], none, [0]), [np.log(8)], 1e-6)
    assert ctc.loss(t.zeros((1, 0, 2)), [0], [[1]], [1]).tolist() == [np.inf]
    assert ctc.beam_search(t.zeros((1, 0, 2)), [0], 2, count=2)[1].tolist() == [[0, -np.inf]]


def test_greedy_decoding(device):
    skip_if_slow(device)
    labels, scores = t.jit(lambda x: ctc.greedy_decode(x, LENGTHS, blank=1))(LOGITS)
    unmerged, _ = ctc.greedy_decode(LOGITS, LENGTHS, blank=1, merge_repeated=False)
    for i, n in enumerate(LENGTHS):
        path = LOGITS[i, :n].argmax(-1)
        assert unpadded(labels[i]) == spelling(path, 1)
        assert unpadded(unmerged[i]) == tuple(path[path != 1])
        np.testing.assert_allclose(scores[i], LOGITS[i, :n].max(-1).sum())


def assert_found(labels, scores, expected):
    best = sorted(expected.items(), key=lambda item: -item[1])
    best = [(prefix, p) for prefix, p in best if p > 0]
    best += [((), 0)] * (scores.shape[0] - len(best))
    assert [unpadded(row) for row in np.asarray(labels)] == [prefix for prefix, _ in best]
    np.testing.assert_allclose(np.exp(np.asarray(scores)), [p for _, p in best], 1e-10)


def test_a_wide_beam_finds_every_spelling(device):
    skip_if_slow(device)
    labels, scores = t.jit(lambda x: ctc.beam_search(x, LENGTHS, 40, count=40))(LOGITS)
    for i, n in enumerate(LENGTHS):
        assert_found(labels[i], scores[i], spellings(LOGITS[i, :n], 0))


@pytest.mark.parametrize("width", [1, 3, 8])
def test_a_narrow_beam_prunes_as_a_prefix_search_does(on_cpu, width):
    logits = np.random.default_rng(width).normal(size=(8, 30, 3))
    labels, scores = ctc.beam_search(logits, [30] * 8, width, count=width, blank=2)
    for i, row in enumerate(logits):
        assert_found(labels[i], scores[i], prefix_search(row, width, 2))


def test_errors(on_cpu):
    x = t.zeros((1, 4, 3))
    with pytest.raises(IndexError, match=r"ctc\.loss"):
        ctc.loss(x, [4], [[3]], [1]).tolist()
    with pytest.raises(ValueError, match=r"received lengths of shape \(2,\), expected \(1,\)"):
        ctc.loss(x, [4, 4], [[1]], [1])
    with pytest.raises(ValueError, match="received the blank 3, expected one of 3 classes"):
        ctc.greedy_decode(x, [4], blank=3)
    with pytest.raises(ValueError, match="received a count of 3, expected one from 1 to the width"):
        ctc.beam_search(x, [4], 2, count=3)
