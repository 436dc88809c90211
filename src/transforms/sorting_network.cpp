#include "transforms/sorting_network.h"

#include <bit>

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// Up to this length, comparing all pairs at once costs less than the launches of a network.
constexpr int64_t kMostRanked = 64;

// Elements, and the position that each started from. That breaks ties, so any method is stable.
struct Items {
  Value keys, positions;
};

Value comes_before(const Items& a, const Items& b) {
  Value less = binary(Op::Less, a.keys, b.keys);
  Value tied = binary(Op::Equal, a.keys, b.keys);
  if (is_floating(a.keys->dtype())) {
    const Value a_nan = binary(Op::NotEqual, a.keys, a.keys);
    const Value b_nan = binary(Op::NotEqual, b.keys, b.keys);
    less = binary(Op::Or, less, binary(Op::Less, a_nan, b_nan));
    tied = binary(Op::Or, tied, binary(Op::And, a_nan, b_nan));
  }
  return select(tied, binary(Op::Less, a.positions, b.positions), less);
}

// Each element's place is the number of those that come before it. Both take (length, lines).
Value by_ranks(const Value& keys) {
  const int64_t length = keys->shape()[0], lines = keys->shape()[1];
  const Shape pairs{length, length, lines};
  const auto spread = [&](const Value& x, int64_t first, int64_t second) {
    return broadcast(reshape(x, {first, second, x->size() / length}), pairs);
  };
  const Value positions = cast(iota(length), DType::Int32);
  const Items down{spread(keys, length, 1), spread(positions, length, 1)};
  const Items across{spread(keys, 1, length), spread(positions, 1, length)};
  const Value ranks = reduce(Op::Add, cast(comes_before(down, across), DType::Int32), {0});
  const Value lands = binary(Op::Equal, spread(ranks, length, 1), across.positions);
  return reduce(Op::Add, select(lands, down.positions, like(down.positions, 0)), {0});
}

// A bitonic network in which every exchange puts the lesser item first. The first round of a merge
// pairs mirror images within a block, and the later ones items `gap` apart. Absent items count as
// greatest and so never move, which makes it right for any length.
Value by_network(const Value& keys) {
  const Shape& shape = keys->shape();
  const int64_t length = shape[0];
  const auto number = [](int64_t n) { return integer_constant(DType::Int64, n); };
  const auto by_line = [&](const Value& x) { return broadcast(reshape(x, {length, 1}), shape); };
  const Value own = iota(length);
  const DType narrow = length <= INT32_MAX ? DType::Int32 : DType::Int64;
  const Values initial{keys, by_line(cast(own, narrow)), number(1), number(1)};
  const Values carry = parameters_like(initial);
  const Items mine{carry[0], carry[1]};
  const Value &half = carry[2], &gap = carry[3];

  const Value block = binary(Op::Add, half, half);
  const Value bits = select(binary(Op::Equal, gap, half), binary(Op::Sub, block, number(1)), gap);
  const Value paired = binary(Op::Xor, own, broadcast(bits, {length}));
  const Value other =
      select(binary(Op::Less, paired, broadcast(number(length), {length})), paired, own);
  const Items theirs{gather(mine.keys, other), gather(mine.positions, other)};
  const Value takes =
      binary(Op::Equal, comes_before(theirs, mine), by_line(binary(Op::Less, own, other)));
  const Value merged = binary(Op::Equal, gap, number(1));
  const Values next{select(takes, theirs.keys, mine.keys),
                    select(takes, theirs.positions, mine.positions), select(merged, block, half),
                    select(merged, block, binary(Op::ShiftRight, gap, number(1)))};
  const auto merges = static_cast<int64_t>(std::bit_width(static_cast<std::uint64_t>(length - 1)));
  return scan({merges * (merges + 1) / 2}, initial, {}, carry, next)[1];
}

}  // namespace

Value decompose_argsort(const Node& node) {
  const Shape& s = node.inputs[0]->shape();
  const int64_t count = node.shape()[1];
  const Value keys = reshape(transpose(node.inputs[0], {1, 0, 2}), {s[1], s[0] * s[2]});
  const Value order = s[1] <= kMostRanked ? by_ranks(keys) : by_network(keys);
  const Value last = count < s[1] ? slice_axis(order, 0, s[1] - count, count) : order;
  return cast(transpose(reshape(last, {count, s[0], s[2]}), {1, 0, 2}), DType::Int64);
}

}  // namespace tindra::transforms
