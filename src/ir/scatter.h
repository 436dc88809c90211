// Replacing blocks of an array, which the compiler does in place where it can.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// `x` with each of `blocks` in its place. They have one more axis than `x`, the first, and as many
// int64 `offsets`: the row-major position in `x` of each block's first element, or a negative
// number to leave that block out. Blocks must fit along every axis, and must not overlap.
Value scatter_blocks(const Value& x, const Value& blocks, const Value& offsets);
// The blocks of `x` that are at those places, as an array of `shape`. One that is left out is
// zeros.
Value gather_blocks(const Value& x, const Shape& shape, const Value& offsets);

// For each of a vector of int64 `indices`, the position of the last that equals it, or -1 if it is
// outside [0, rows). The cost does not grow with `rows`.
Value last_equal(const Value& indices, int64_t rows);
// Offsets that keep only the last of equal `indices`, given that vector, for rows `stride` apart.
Value offsets_of_last(const Value& indices, const Value& last, int64_t stride);

}  // namespace tindra::ir
