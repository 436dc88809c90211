// Following an element's position through views.
#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "ir/node.h"

namespace tindra::compiler {

// A row-major position in an array: an offset plus a multiple of each of some variables. Variable i
// runs over [0, ranges[i]), and missing strides are zero. A reshape leaves a position as it is.
struct Index {
  int64_t offset = 0;
  Shape strides;

  [[nodiscard]] int64_t stride(std::size_t i) const { return i < strides.size() ? strides[i] : 0; }
  void add(const Index& other, int64_t scale);
  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the comparisons that this generates.
  auto operator<=>(const Index&) const = default;
};

// The position that is variable `i` itself.
Index variable(std::size_t i);

// Where each element of an array of `shape` lies in another, which is row-major.
struct View {
  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

// Of a Transpose, a Broadcast or a Slice.
View view_of(const ir::Node& node);

// The same view with as few axes as can be.
View coalesce(const View& view);

// The coordinates in `shape` of `index`, unless one of them is not linear in the variables.
std::optional<std::vector<Index>> coordinates(const Index& index, const Shape& ranges,
                                              const Shape& shape);

// The position that `view` reads for these coordinates.
Index position_in(const View& view, const std::vector<Index>& coordinates);

}  // namespace tindra::compiler
