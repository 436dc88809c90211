"""Drawing candidate classes on the host, and the losses that score only those."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import Array, _core, nn
from tindra.tf._documenting import documented, name_functions
from tindra.tf._function import NeedsValues
from tindra.tf._tensors import host, op, tensor


class Candidates(NamedTuple):
    sampled_candidates: Array
    true_expected_count: Array
    sampled_expected_count: Array


def _sampler(quantile: Callable[[Any, int], Any], chance: Callable[[Any, int], Any]) -> Any:
    def sample(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: Any = None,
    ) -> Candidates:
        from tindra.tf.random import host_words  # It exports these samplers.

        if _core.is_tracing():
            raise NeedsValues("Candidates are drawn on the host")
        tensor(true_classes).set_shape([None, num_true])
        if unique and num_sampled > range_max:
            raise ValueError(f"Received num_sampled={num_sampled}, more than {range_max} classes")
        generator, drawn = np.random.default_rng(host_words(seed)), list[int]()
        while missing := num_sampled - len(set(drawn) if unique else drawn):
            drawn += quantile(generator.random(missing), range_max).astype(np.int64).tolist()
        kept = np.array(list(dict.fromkeys(drawn)) if unique else drawn, np.int64)

        def expected(classes: Any) -> Any:
            p = chance(classes, range_max)
            counts = p * num_sampled if len(drawn) == num_sampled else 1 - (1 - p) ** len(drawn)
            return tensor(counts, tindra.float32)

        return Candidates(tensor(kept), expected(host(true_classes)), expected(kept))

    return op(sample)


log_uniform_candidate_sampler = documented(
    _sampler(
        lambda u, count: np.expm1(u * np.log1p(count)),
        lambda k, count: np.log1p(1 / (k + 1)) / np.log1p(count),
    ),
    "Draws `num_sampled` classes below `range_max` by Zipf's law, from `seed`, with no repeats "
    "if `unique`. It also gives their expected counts, and those of the `num_true` "
    "`true_classes`.",
)
uniform_candidate_sampler = documented(
    _sampler(lambda u, count: u * count, lambda k, count: np.full(k.shape, 1 / count)),
    "Draws `num_sampled` classes evenly below `range_max`, from `seed`, with no repeats if "
    "`unique`. It also gives their expected counts, and those of the `num_true` `true_classes`.",
)


def _sampled_loss(score: Callable[[Array, Array], Array], removes_hits: bool) -> Any:
    def loss(
        weights: Any,
        biases: Any,
        labels: Any,
        inputs: Any,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Any = None,
        remove_accidental_hits: bool = removes_hits,
    ) -> Array:
        table, offsets, true, x = map(tensor, (weights, biases, labels, inputs))
        drawn = sampled_values or log_uniform_candidate_sampler(
            true, num_true, num_sampled, True, num_classes
        )
        false, true_count, false_count = map(tensor, drawn)
        right = tindra.vecdot(table[true], x[:, None]) + offsets[true] - tindra.log(true_count)
        wrong = x @ table[false].T + offsets[false] - tindra.log(false_count)
        if remove_accidental_hits:
            wrong = tindra.where((true[..., None] == false).any(1), wrong.dtype.min, wrong)
        targets = [tindra.full_like(right, 1 / num_true), tindra.zeros_like(wrong)]
        return score(tindra.concat([right, wrong], axis=1), tindra.concat(targets, axis=1))

    return op(loss)


nce_loss = documented(
    _sampled_loss(lambda x, targets: nn.binary_cross_entropy(x, targets).sum(1), False),
    "The noise-contrastive loss of `inputs` and their `num_true` `labels`, against "
    "`num_sampled` of the `num_classes` rows of `weights` and `biases`. `sampled_values` gives "
    "the candidates, and `remove_accidental_hits` drops those that are true.",
)
sampled_softmax_loss = documented(
    _sampled_loss(nn.categorical_cross_entropy, True),
    "The softmax loss of `inputs` and their `num_true` `labels`, among `num_sampled` of the "
    "`num_classes` rows of `weights` and `biases`. `sampled_values` gives the candidates, and "
    "`remove_accidental_hits` drops those that are true.",
)


name_functions(globals())
