// How the ranks hold an array.
#pragma once

#include <optional>

#include "ir/node.h"

namespace tindra::compiler {

struct Sharding {
  enum class Kind : std::uint8_t {
    Whole,    // Each has all of it.
    Cut,      // Each has the elements that belong to its rows of a batch.
    Partial,  // It is the sum of what they have.
  };

  Kind kind = Kind::Whole;
  // Element i of a Cut, in row-major order, belongs to row `i / stride % rows`. So a reshape, or
  // taking one index of the first axis, leaves the sharding as it is.
  int64_t rows = 0, stride = 0;

  static Sharding partial() { return {Kind::Partial}; }
  [[nodiscard]] bool is_whole() const { return kind == Kind::Whole; }
  [[nodiscard]] bool is_cut() const { return kind == Kind::Cut; }
  [[nodiscard]] bool is_partial() const { return kind == Kind::Partial; }
  bool operator==(const Sharding&) const = default;
};

// The rows of a Cut within one axis, which may merge others with them: it is (any, rows, inner).
struct AxisCut {
  std::size_t axis;
  int64_t rows, inner;
};

// Nothing if `sharding` is no Cut, or its rows do not lie within one axis.
std::optional<AxisCut> locate(const Sharding& sharding, const Shape& shape);
Sharding cut_along(const AxisCut& cut, const Shape& shape);

// One rank of several. Rows are dealt out in order, and as evenly as can be.
struct Rank {
  int rank = 0, ranks = 1;

  [[nodiscard]] int64_t first_row(int64_t rows) const { return rows * rank / ranks; }
  [[nodiscard]] int64_t own_rows(int64_t rows) const {
    return rows * (rank + 1) / ranks - first_row(rows);
  }

  // The type of what this rank holds.
  [[nodiscard]] ir::Type held(const ir::Type& type, const Sharding& sharding) const;
  // What it holds of `whole` in that sharding.
  [[nodiscard]] ir::Value part_of(const ir::Value& whole, const Sharding& sharding) const;
  // From what it holds of a Cut to what it holds of the same array as a Partial.
  [[nodiscard]] ir::Value as_partial(const ir::Value& own, const Sharding& sharding,
                                     const Shape& shape) const;
  // Where it holds each index of the first axis, of `extent`, which `cut` divides; or -1.
  [[nodiscard]] ir::Value own_positions(const ir::Value& indices, const AxisCut& cut,
                                        int64_t extent) const;
};

}  // namespace tindra::compiler
