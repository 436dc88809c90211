/// Connectionist temporal classification. A path has a class at each step, and spells the labels
/// that are left once its repeats are merged and its blanks removed.
///
/// `logits` has the shape (batch, steps, classes), and `lengths` says how many steps of each row
/// count. `blank` is a class, counted from the end if negative. Scores are at least float32.
#pragma once

#include <cstdint>

#include "tindra/array.h"

namespace tindra::ctc {

/// For each row, minus the logarithm of the probability of all paths that spell the first
/// `label_lengths` of its `labels`. If no path does, it is infinite and its gradient is zero. A
/// label that counts and is no class is an IndexError.
Array loss(const Array& logits, const Array& lengths, const Array& labels,
           const Array& label_lengths, std::int64_t blank = 0);

struct Decoded {
  Array labels;  ///< As int32, followed by -1 up to the number of steps.
  Array scores;
};

/// What the likeliest path spells, as (batch, steps), and the sum of its logits, as (batch).
/// Without `merge_repeated` only its blanks are removed.
Decoded greedy_decode(const Array& logits, const Array& lengths, std::int64_t blank = 0,
                      bool merge_repeated = true);

/// The `count` likeliest spellings of a search that keeps `width` prefixes at each step, best
/// first, as (batch, count, steps), and their log-probabilities, as (batch, count). If there are
/// fewer, the rest are empty and score minus infinity.
Decoded beam_search(const Array& logits, const Array& lengths, std::int64_t width,
                    std::int64_t count = 1, std::int64_t blank = 0);

}  // namespace tindra::ctc
