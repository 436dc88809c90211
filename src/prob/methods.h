// What the files of Distribution's methods share with each other and with the combinators.
#pragma once

#include "ops/tail_integrals.h"
#include "prob/events.h"
#include "prob/operands.h"
#include "tindra/distributions.h"

namespace tindra::distributions {

using Definition = Distribution::Definition;
using Kind = Support::Kind;
using special::LogTails;

// The type of a result from the parameters of `d` and from `operands`.
DType result_float(const Definition& d, std::vector<Operand> operands = {});

[[noreturn]] inline void lacks(const Definition& d, Name method, Name reason = {}) {
  fail<UnsupportedError>(d.name, " has no ", method, reason);
}

// The shape of the outcomes in `value`, once they are broadcast with the batch. It checks `value`.
Shape outcomes_shape(const Definition& d, Name method, const Shape& value);
// What the definition of `d` gave for `method`, broadcast to `shape`.
Array fitted(const Definition& d, Name method, const Array& result, const Shape& shape);

// Both tails from the smaller, which is the one that has all its digits.
inline LogTails from_smaller(const Array& lower, const Array& upper) {
  const Array is_upper = upper < lower;
  return special::from_one_tail(is_upper, tindra::where(is_upper, upper, lower));
}

// The log masses of 0 to `count` - 1, along a new last axis.
Array log_masses(const Distribution& d, int64_t count);

// Matrices with the vectors of `x` as their diagonals.
inline Array diagonal_matrices(const Array& x) {
  const int64_t n = x.shape().back();
  return tindra::where(eye(n, n, 0, DType::Bool), expand_dims(x, -1), 0);
}

}  // namespace tindra::distributions
